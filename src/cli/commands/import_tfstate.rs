//! `pravo state import-tfstate`.

use std::collections::BTreeMap;
use std::fs::{self, OpenOptions, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use pravo_cue::LoadOptions;
use serde_json::json;

use super::Outcome;
use crate::adopt::{Adoption, Estate};
use crate::cli::args::{self, ImportTfstate, Mirrors};
use crate::cli::context::Context;
use crate::cli::error::{CliError, Code};
use crate::cli::render::count;
use crate::install::{self, LOCK_FILE, Requirements, Setup};
use crate::plan::{self, Action, Options, RefreshMode};
use crate::runtime::{RunError, Runtime, Stage};
use crate::spec::Spec;
use crate::state::State;

/// The file being generated. Unless it is kept, a failure leaves none behind.
struct Draft {
    path: PathBuf,
    package: String,
    kept: bool,
}

pub async fn import_tfstate(
    context: &Context,
    args: &ImportTfstate,
    shared: &args::State,
) -> Outcome {
    let estate = read_estate(&args.file)?;
    let loading = context.load_options(&shared.tags);
    let generate = args.generate.as_deref();
    let mut draft = generate
        .map(|name| Draft::new(&context.root, name))
        .transpose()?;
    if draft.is_some() {
        initialise(context, &args.mirrors, &loading).await?;
    }
    let mut adoption = Adoption::new(estate, &Spec::new(context.load(&loading)?)?.graph());
    if let Some(draft) = &draft {
        draft.write(&adoption.providers_text(&draft.package))?;
        initialise(context, &args.mirrors, &loading).await?;
    }

    let (runtime, state) = context.open(&loading, None).await?;
    state.meta().await?;
    let view = state.view().await?;
    let conflicts = adoption.conflicts(&view);
    if !conflicts.is_empty() && !args.force {
        return Err(CliError::other(format!(
            "the state already has {}; --force overwrites them, and forgets their objects",
            conflicts.join(", ")
        )));
    }
    let converting = async {
        adoption.convert(&runtime, &view).await?;
        match &draft {
            Some(draft) => adoption.generate(&runtime, &draft.package).await.map(Some),
            None => Ok(None),
        }
    };
    let generated = runtime.interrupts.unless(Stage::Drain, converting).await;
    runtime.shut_down().await;
    let mut secrets = Vec::new();
    if let (Some(generated), Some(draft)) = (generated.ok_or(RunError::Interrupted)??, &draft) {
        secrets = generated.secrets;
        if !secrets.is_empty() {
            draft.make_private()?;
        }
        draft.write(&generated.text)?;
    }

    let (runtime, state) = context.open(&loading, None).await?;
    let state = shared.locking.apply_to(context, state);
    let graph = runtime.spec.graph();
    // Records that nothing declares get destroyed, so the file stays once there may be any.
    draft.iter_mut().for_each(|draft| draft.kept = true);
    let recorded = adoption
        .record(&graph, &state, &view, &context.origin)
        .await;
    let mut warnings = std::mem::take(&mut adoption.warnings);
    if let Some(name) = generate.filter(|_| !secrets.is_empty()) {
        warnings.push(format!(
            "{name} holds secrets in plain text, or the text around them; \
             look at these before you commit it:{}",
            bullets(&secrets)
        ));
    }
    warnings.iter().for_each(|warning| context.ui.warn(warning));
    recorded.map_err(|error| {
        let mut error = CliError::from(error);
        error.message += "\nSome records may be missing; run the command again with --force and \
                          without --generate before you apply.";
        error
    })?;

    let mut pending: BTreeMap<String, String> = (adoption.doomed(&graph).into_iter())
        .map(|(addr, why)| (addr, why.to_owned()))
        .collect();
    let checked = add_planned(&runtime, &state, &mut pending).await;
    runtime.shut_down().await;
    let report = Report {
        adoption: &adoption,
        generated: generate,
        secrets,
        pending,
        unchecked: checked.err().map(|error| error.to_string()),
    };
    report.print(context);
    Ok(Code::Success)
}

fn read_estate(file: &Path) -> Result<Estate, CliError> {
    let failed = |cause: String| CliError::other(format!("{}: {cause}", file.display()));
    let bytes = fs::read(file).map_err(|error| failed(error.to_string()))?;
    let lock = fs::read_to_string(file.with_file_name(".terraform.lock.hcl")).unwrap_or_default();
    Estate::parse(&bytes, &lock).map_err(|error| failed(error.to_string()))
}

async fn initialise(
    context: &Context,
    mirrors: &Mirrors,
    loading: &LoadOptions,
) -> Result<(), CliError> {
    let requirements = Requirements::scan(&context.root, loading)?;
    let init = async |setup: &Setup| install::init(setup, &requirements, false).await;
    let initialised = mirrors.run(context, init).await?;
    (initialised.warnings.iter()).for_each(|warning| context.ui.warn(warning));
    Ok(())
}

/// Adds what a plan would change, going by the records alone.
async fn add_planned(
    runtime: &Runtime,
    state: &State,
    pending: &mut BTreeMap<String, String>,
) -> Result<(), RunError> {
    let options = Options {
        refresh: RefreshMode::False,
        ..Options::default()
    };
    let plan = plan::plan(runtime, state, &options).await?.plan;
    for change in plan.changes.values().filter(|change| change.is_shown()) {
        let fate = match change.action {
            Action::Create => "it will be created".to_owned(),
            Action::Update => "it will be updated".to_owned(),
            Action::Delete => "it will be destroyed".to_owned(),
            Action::Replace if change.requires_replace.is_empty() => {
                "it will be replaced".to_owned()
            }
            Action::Replace => format!(
                "it will be replaced because of {}",
                change.requires_replace.join(", ")
            ),
            Action::Read | Action::NoOp => continue,
        };
        pending.entry(change.addr.clone()).or_insert(fate);
    }
    Ok(())
}

struct Report<'a> {
    adoption: &'a Adoption,
    generated: Option<&'a str>,
    secrets: Vec<String>,
    /// What the next plan does, by address.
    pending: BTreeMap<String, String>,
    /// Why no plan could be made.
    unchecked: Option<String>,
}

impl Report<'_> {
    fn print(&self, context: &Context) {
        let (ui, omissions) = (&context.ui, self.adoption.omissions());
        let addresses: BTreeMap<&str, String> = self.adoption.estate().addresses().collect();
        if ui.json {
            ui.print_json(&json!({
                "imported": addresses,
                "generated": self.generated,
                "not_carried_over": omissions,
                "secrets": self.secrets,
                "pending": self.pending,
                "unchecked": self.unchecked,
            }));
        }
        ui.say(format!("Imported {}.", count(addresses.len(), "resource")));
        for (origin, addr) in addresses.iter().filter(|(origin, addr)| **origin != **addr) {
            ui.say(format!("  {origin} -> {addr}"));
        }
        if !omissions.is_empty() {
            ui.say(format!("\nNot carried over:{}", bullets(omissions)));
        }
        if let Some(name) = self.generated {
            ui.say(format!(
                "\nWrote {name}. A state does not hold prevent_destroy, ignore_changes, \
                 replace_triggered_by or provisioners, so the file has none."
            ));
        }
        if !self.pending.is_empty() {
            let fates = self
                .pending
                .iter()
                .map(|(addr, fate)| format!("{addr}: {fate}"));
            let fates = bullets(&fates.collect::<Vec<_>>());
            ui.warn(&format!("the next plan is not empty:{fates}"));
        }
        match &self.unchecked {
            Some(cause) => ui.warn(&format!(
                "no plan could be made, so the next one may change or destroy anything; \
                 read it before you apply: {cause}"
            )),
            None if self.pending.is_empty() => ui.say(
                "\nThe specification matches the records. Run \"pravo plan\" to compare them with \
                 the infrastructure.",
            ),
            None => {}
        }
    }
}

impl Draft {
    fn new(root: &Path, name: &str) -> Result<Self, CliError> {
        let is_loaded =
            name.ends_with(".cue") && !name.starts_with(['.', '_']) && name != LOCK_FILE;
        if !is_loaded || name.contains('/') {
            return Err(CliError::other(format!(
                "--generate takes the name of a file in the root, such as main.cue, not {name:?}"
            )));
        }
        let (path, package) = (root.join(name), package_of(root));
        let created = OpenOptions::new().write(true).create_new(true).open(&path);
        created.map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => {
                CliError::other(format!("{name} exists; --generate writes only a new file"))
            }
            _ => CliError::other(format!("{name}: {error}")),
        })?;
        let draft = Self {
            path,
            package,
            kept: false,
        };
        draft.write(&format!("package {}\n", draft.package))?;
        Ok(draft)
    }

    fn write(&self, text: &str) -> Result<(), CliError> {
        fs::write(&self.path, text).map_err(|error| self.failed(&error))
    }

    fn make_private(&self) -> Result<(), CliError> {
        fs::set_permissions(&self.path, Permissions::from_mode(0o600)).map_err(|e| self.failed(&e))
    }

    fn failed(&self, error: &std::io::Error) -> CliError {
        CliError::other(format!("{}: {error}", self.path.display()))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.kept {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// The package of the files that the root has already.
fn package_of(root: &Path) -> String {
    let mut files = fs::read_dir(root).into_iter().flatten().flatten();
    let package = files.find_map(|file| {
        let name = file.file_name().into_string().ok()?;
        let is_loaded = name.ends_with(".cue") && !name.starts_with(['.', '_']);
        let text = is_loaded.then(|| fs::read_to_string(file.path()).ok())??;
        let clause = text
            .lines()
            .find_map(|line| line.trim().strip_prefix("package "))?;
        clause.split_whitespace().next().map(str::to_owned)
    });
    package.unwrap_or_else(|| "main".to_owned())
}

fn bullets(lines: &[String]) -> String {
    lines.iter().flat_map(|line| ["\n  - ", line]).collect()
}

//! `pravo init` and `pravo gen`.

use pravo_providers::Source;
use serde_json::{Map, Value as Json, json};

use super::Outcome;
use crate::cli::args::{Init, Tags};
use crate::cli::context::Context;
use crate::cli::environment;
use crate::cli::error::{CliError, Code};
use crate::cli::ui::Ui;
use crate::frontend::Root;
use crate::frontend::cue::{CueRoot, Generated};
use crate::frontend::hcl::{Found, HclRoot, InitError, InitNote, InitRequest, Initialised};
use crate::install::Versions;
use crate::workspace::{Notice, Operator};

pub async fn init(context: &Context, args: &Init) -> Outcome {
    let versions = if args.upgrade {
        Versions::Newest
    } else {
        Versions::Locked
    };
    match context.files(&args.tags) {
        Root::Cue(files) => init_cue(context, args, &files, versions).await?,
        Root::Hcl(files) => init_hcl(context, args, &files, versions).await?,
    }
    context.ui.end_section();
    (context.ui).say("pravo has been initialised. Run \"pravo plan\" to see what it would do.");
    Ok(Code::Success)
}

async fn init_cue(
    context: &Context,
    args: &Init,
    files: &CueRoot,
    versions: Versions,
) -> Result<(), CliError> {
    let ui = &context.ui;
    let cue_modules = files.fetch_modules(&environment::variables()).await?;
    if !cue_modules.is_empty() {
        ui.say("CUE modules:");
    }
    for (module, version) in &cue_modules {
        ui.say(format!("  {module} {version}"));
    }
    let mut scan = files.scan()?;
    if scan.lacks_packages {
        ui.say(
            "Configuration does not load yet; generating schemas for the declared providers first.",
        );
    }
    let installing = args.mirrors.run(context, async |setup| {
        let modules = files.install_modules(setup, &mut scan, versions).await?;
        Ok::<_, InitError>((
            modules,
            files.init(setup, &scan.requirements, versions).await?,
        ))
    });
    let (modules, initialised) = installing.await?;
    list_modules(ui, &modules);
    for warning in &initialised.warnings {
        ui.notice(Notice::Install(warning));
    }
    report(ui, &initialised.generated);
    Ok(())
}

async fn init_hcl(
    context: &Context,
    args: &Init,
    files: &HclRoot,
    versions: Versions,
) -> Result<(), CliError> {
    let ui = &context.ui;
    let request = InitRequest {
        versions,
        backend_config: &args.backend_config,
        reconfigure: args.reconfigure,
    };
    let installing = (args.mirrors).run(context, async |setup| files.init(setup, &request).await);
    let Initialised {
        modules,
        providers,
        notes,
        warnings,
    } = installing.await?;
    for warning in &warnings {
        ui.notice(Notice::Install(warning));
    }
    notes.iter().for_each(|note| ui.warn(&note_text(note)));
    let entries = modules.iter().map(|module| {
        let entry = json!({"version": module.version, "directory": module.directory});
        (module.key.clone(), entry)
    });
    ui.result(&json!({
        "providers": versions_json(&providers),
        "modules": entries.collect::<Map<_, _>>(),
    }));
    list_modules(ui, &modules);
    list_providers(ui, &providers);
    Ok(())
}

fn note_text(note: &InitNote) -> String {
    match note {
        InitNote::ArgumentsOfOpenTofu(names) => format!(
            "the backend takes {} from what \"tofu init\" was given here; elsewhere, pass \
             --backend-config",
            names.join(", ")
        ),
        InitNote::OpenTofuDiffers(name) => format!(
            "\"tofu init\" was given another {name} than the backend block has, and pravo goes by \
             the block; to use that state, pass the same --backend-config"
        ),
        InitNote::IncompleteBackend(name) => format!(
            "the backend has no {name}, so only a saved plan can be applied here; pass \
             --backend-config {name}=VALUE"
        ),
        InitNote::OtherModulePath(module) => format!(
            "the module {} reads path.module, which is {} here and is under .terraform for \
             OpenTofu. If a plan shows that path changing, apply it once, or run \"tofu get\", \
             whose copy pravo then uses",
            module.key, module.directory
        ),
    }
}

pub async fn generate(context: &Context, tags: &Tags) -> Outcome {
    let files = context.cue_files(tags, "it has no generated packages")?;
    let requirements = files.scan()?.requirements;
    let generated = files
        .generate(context.workspace.setup(), requirements)
        .await?;
    report(&context.ui, &generated);
    context.ui.end_section();
    context.ui.say("The packages are up to date.");
    Ok(Code::Success)
}

fn report(ui: &Ui, Generated { created, providers }: &Generated) {
    ui.result(&json!({"providers": versions_json(providers)}));
    if let Some(file) = created {
        ui.say(format!("Created {file}"));
    }
    list_providers(ui, providers);
}

fn versions_json(providers: &[(Source, String)]) -> Map<String, Json> {
    let entry = |(source, version): &(Source, String)| (source.to_string(), json!(version));
    providers.iter().map(entry).collect()
}

fn list_providers(ui: &Ui, providers: &[(Source, String)]) {
    if !providers.is_empty() {
        ui.say("Providers:");
    }
    for (source, version) in providers {
        ui.say(format!("  {} {version}", source.short()));
    }
}

fn list_modules(ui: &Ui, modules: &[Found]) {
    if !modules.is_empty() {
        ui.say("Modules:");
    }
    for module in modules {
        let version = module.version.as_ref().map(|version| format!(" {version}"));
        let (key, directory) = (&module.key, &module.directory);
        ui.say(format!(
            "  {key}{} in {directory}",
            version.unwrap_or_default()
        ));
    }
}

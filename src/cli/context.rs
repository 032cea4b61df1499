//! What every command starts from: its workspace, made from the flags and the environment.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use pravo_providers::Installer;
use tokio::runtime::Handle;
use tracing::level_filters::LevelFilter;

use super::args::{Cli, Command, Elsewhere, Tags};
use super::environment::{self, variable};
use super::error::CliError;
use super::ui::Ui;
use super::{command_line, identity};
use crate::frontend::cue::CueRoot;
use crate::frontend::{Inputs, Root};
use crate::graph::Language;
use crate::install::Setup;
use crate::state::{LockMode, Timing};
use crate::time::parse_duration;
use crate::workspace::{Environment, OpenState, StateUse, Workspace};
use crate::world::RealWorld;

const DEFAULT_LEASE: Duration = Duration::from_secs(60);
const DEFAULT_STORE_RETRY: Duration = Duration::from_secs(40);

/// A store's clock is good to a second, so a shorter lease could not be judged.
const SHORTEST_LEASE: Duration = Duration::from_secs(1);

pub struct Context {
    pub ui: Rc<Ui>,
    pub workspace: Workspace,
    /// The command line as it was typed.
    pub arguments: Vec<OsString>,
}

impl Context {
    pub fn new(
        Cli { global, command }: &Cli,
        arguments: &[OsString],
        ui: Rc<Ui>,
        log_level: LevelFilter,
        runtime: Handle,
    ) -> Result<Self, CliError> {
        // Before `-C`: paths in the environment are relative to where it was set.
        let installer = installer()?;
        let mut variables = environment::variables();
        variables.started_in = std::env::current_dir().ok();
        if let Some(directory) = &global.chdir {
            std::env::set_current_dir(directory).map_err(|error| {
                CliError::other(format!("cannot change to {}: {error}", directory.display()))
            })?;
        }
        let root = absolute(Path::new("."))?;
        ui.language.set(Language::of(&root));
        let timing = Timing {
            lease: duration_variable("PRAVO_LEASE", DEFAULT_LEASE, SHORTEST_LEASE)?,
            store_retry: duration_variable(
                "PRAVO_STORE_RETRY",
                DEFAULT_STORE_RETRY,
                Duration::ZERO,
            )?,
        };
        let label = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        let (actor, reason) = (label(&global.actor), label(&global.reason));
        let import_id = match command {
            Command::Import(import) => Some(import.id.as_str()),
            _ => None,
        };
        let logged = command_line::for_the_log(arguments, import_id);
        let invocation = identity::invocation(&logged, actor.as_deref(), reason.as_deref());
        let environment = Environment {
            setup: Setup {
                root,
                installer,
                config: Default::default(),
                verbose_logs: log_level >= LevelFilter::DEBUG,
                runtime,
            },
            world: Arc::new(RealWorld),
            timing,
            named_actor: actor.map(|_| invocation.actor.clone()),
            invocation,
            variables,
            typed_root: (global.chdir.as_ref()).map(|it| it.to_string_lossy().into_owned()),
        };
        Ok(Self {
            workspace: Workspace::new(environment, ui.clone()),
            arguments: arguments.to_vec(),
            ui,
        })
    }

    pub fn files(&self, tags: &Tags) -> Root {
        self.workspace.files(&self.inputs(tags))
    }

    /// For a command that has no meaning in an HCL root. `instead` says what to do there.
    pub fn cue_files(&self, tags: &Tags, instead: &str) -> Result<CueRoot, CliError> {
        match self.files(tags) {
            Root::Cue(root) => Ok(root),
            Root::Hcl(_) => Err(CliError::other(format!("this is an HCL root; {instead}"))),
        }
    }

    /// The state that `--state` names, or else the root's.
    pub async fn open_state(
        &self,
        elsewhere: &Elsewhere,
        tags: &Tags,
        purpose: StateUse,
        lock_mode: LockMode,
    ) -> Result<OpenState<'_>, CliError> {
        let Some(location) = &elsewhere.state else {
            let inputs = self.inputs(tags);
            return Ok(self
                .workspace
                .open_state(&inputs, purpose, lock_mode)
                .await?);
        };
        let open = self
            .workspace
            .open_state_at(location, purpose, lock_mode)
            .await?;
        self.ui.language.set(open.language());
        Ok(open)
    }

    /// What the flags pass to the root.
    pub fn inputs(&self, tags: &Tags) -> Inputs {
        let injected = || identity::injected_vars(self.workspace.root(), self.workspace.world());
        Inputs {
            tags: tags.tags.clone(),
            vars: tags.inject_vars.then(injected),
            assignments: tags.variables.0.clone(),
            workspace: tags.workspace.clone(),
            saved: None,
        }
    }
}

fn installer() -> Result<Installer, CliError> {
    let home = match variable("PRAVO_HOME") {
        Some(home) => absolute(Path::new(&home))?,
        None => (std::env::home_dir().map(|home| home.join(".pravo")))
            .ok_or_else(|| CliError::other("there is no home directory; set PRAVO_HOME"))?,
    };
    let mirrors = variable("PRAVO_PLUGIN_DIR").unwrap_or_default();
    let mirrors = std::env::split_paths(&mirrors).filter(|path| !path.as_os_str().is_empty());
    Ok(Installer {
        home,
        plugin_dirs: mirrors
            .map(|path| absolute(&path))
            .collect::<Result<_, _>>()?,
        cache_dirs: Installer::standard_cache_dirs(),
        registry: variable("PRAVO_REGISTRY"),
        network_mirror: variable("PRAVO_PROVIDER_MIRROR"),
        listener: None,
    })
}

fn absolute(path: &Path) -> Result<PathBuf, CliError> {
    std::path::absolute(path).map_err(|e| CliError::other(format!("{}: {e}", path.display())))
}

fn duration_variable(name: &str, default: Duration, least: Duration) -> Result<Duration, CliError> {
    let Some(text) = variable(name) else {
        return Ok(default);
    };
    match parse_duration(&text) {
        Some(duration) if duration >= least => Ok(duration),
        Some(_) => Err(CliError::other(format!(
            "{name} is {text}; the least is {least:?}"
        ))),
        None => Err(CliError::other(format!(
            "{name} is {text:?}, which is not a duration such as 60s or 5m"
        ))),
    }
}

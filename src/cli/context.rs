//! What every command starts from: the root, the environment, and ways to open things.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pravo_backends::{Client, FileStore, Store};
use pravo_cue::{Evaluator, LoadOptions, Program};
use pravo_providers::Installer;
use tokio::runtime::Handle;
use tracing::level_filters::LevelFilter;

use super::args::{Global, Tags};
use super::error::{CliError, Code};
use super::host::{RealHost, Stores};
use super::identity::{self, variable};
use super::signals;
use super::ui::Ui;
use crate::encryption::Keyring;
use crate::events::log_phase;
use crate::install::{LOCK_FILE, Requirements, Setup, Toolchain};
use crate::plan::{PlanFile, Saved};
use crate::runtime::{Interrupts, Runtime};
use crate::spec::generated::{PRAVO_PACKAGE_FILE, package_file, stand_in};
use crate::spec::{Settings, Spec, SpecError, StateSettings};
use crate::state::{Access, Origin, State, Timing};
use crate::time::parse_duration;
use crate::world::{RealWorld, World};

const DEFAULT_LEASE: Duration = Duration::from_secs(60);
const DEFAULT_STORE_RETRY: Duration = Duration::from_secs(40);

/// A store's clock is good to a second, so a shorter lease could not be judged.
const SHORTEST_LEASE: Duration = Duration::from_secs(1);

pub struct Context {
    pub ui: Rc<Ui>,
    pub root: PathBuf,
    pub world: Arc<dyn World>,
    pub origin: Origin,
    /// The actor, if one was given.
    pub actor: Option<String>,
    /// The command line as it was typed.
    pub arguments: Vec<OsString>,
    pub setup: Setup,
    pub stores: Stores,
}

impl Context {
    pub fn new(
        global: &Global,
        arguments: &[OsString],
        ui: Rc<Ui>,
        log_level: LevelFilter,
        runtime: Handle,
    ) -> Result<Self, CliError> {
        // Before `-C`: paths in the environment are relative to where it was set.
        let installer = installer()?;
        if let Some(directory) = &global.chdir {
            std::env::set_current_dir(directory).map_err(|error| {
                CliError::other(format!("cannot change to {}: {error}", directory.display()))
            })?;
        }
        let root = absolute(Path::new("."))?;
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
        let origin = identity::origin(arguments, actor.as_deref(), reason.as_deref());
        let world: Arc<dyn World> = Arc::new(RealWorld);
        Ok(Self {
            actor: actor.map(|_| origin.actor.clone()),
            setup: Setup {
                root: root.clone(),
                installer,
                verbose_logs: log_level >= LevelFilter::DEBUG,
                runtime,
            },
            stores: Stores {
                root: root.clone(),
                world: world.clone(),
                timing,
                keyring: Keyring::default(),
            },
            arguments: arguments.to_vec(),
            ui,
            root,
            world,
            origin,
        })
    }

    pub fn load_options(&self, tags: &Tags) -> LoadOptions {
        LoadOptions {
            tags: tags.tags.clone(),
            vars: (tags.inject_vars).then(|| identity::injected_vars(&self.root, &*self.world)),
            exclude: vec![LOCK_FILE.to_owned()],
        }
    }

    pub fn load(&self, options: &LoadOptions) -> Result<Program, CliError> {
        let started = Instant::now();
        let program = Program::load(&self.root, options);
        log_phase("load the files", started);
        program.map_err(|errors| {
            let error = SpecError::load(&errors);
            let requirements = Requirements::scan(&self.root, options);
            if requirements.is_ok_and(|found| self.lacks_packages(&found)) {
                let hint = "Run \"pravo init\" to generate the packages that the root imports.";
                return CliError::new(Code::Specification, format!("{error}\n{hint}"));
            }
            if !self.has_cue_files() {
                let hint = "A root is a directory of .cue files. To start from a state of OpenTofu, \
                            run \"pravo state import-tfstate FILE --generate main.cue\".";
                return CliError::new(Code::Specification, format!("{error}\n{hint}"));
            }
            error.into()
        })
    }

    fn has_cue_files(&self) -> bool {
        let mut entries = self.root.read_dir().into_iter().flatten().flatten();
        entries.any(|entry| entry.path().extension() == Some("cue".as_ref()))
    }

    /// Whether a generated package that the root imports is missing.
    pub fn lacks_packages(&self, requirements: &Requirements) -> bool {
        let module = pravo_cue::module_root(&self.root).unwrap_or_else(|| self.root.clone());
        let own = requirements
            .imports_pravo
            .then(|| PathBuf::from(PRAVO_PACKAGE_FILE));
        let mut packages = requirements.sources().map(package_file).chain(own);
        packages.any(|file| !module.join(file).exists())
    }

    /// The state alone, which stays within reach while the rest of the root does not evaluate.
    pub async fn state(&self, tags: &Tags, access: Access) -> Result<State, CliError> {
        let settings = self.settings(tags)?;
        let state = self
            .stores
            .open(&settings.state, &settings.encryption, access)
            .await?;
        state.meta().await?;
        Ok(state)
    }

    pub fn settings(&self, tags: &Tags) -> Result<Settings, CliError> {
        Ok(Settings::read(&mut self.evaluator(tags)?)?)
    }

    /// For the settings alone, which need no `pravo init`.
    fn evaluator(&self, tags: &Tags) -> Result<Evaluator, CliError> {
        let options = self.load_options(tags);
        let program = Program::load_with_stand_ins(&self.root, &options, stand_in)
            .or_else(|_| self.load(&options))?;
        Ok(Evaluator::new(Rc::new(program)))
    }

    /// A saved plan, opened with the root's keys if it is encrypted.
    pub async fn saved_plan(&self, name: &str) -> Result<(PlanFile, Saved), CliError> {
        let file = self.plan_file(name, &Tags::default()).await?;
        let keyring = || {
            let keys = Settings::encryption(&mut self.evaluator(&Tags::default())?)?;
            Ok::<_, CliError>(self.stores.keyring.with(keys))
        };
        let saved = file.load(keyring).await?;
        Ok((file, saved))
    }

    /// The root, ready to be planned or applied. From here on a signal is a request to stop.
    pub async fn open(
        &self,
        options: &LoadOptions,
        parallelism: Option<NonZeroUsize>,
    ) -> Result<(Runtime, State), CliError> {
        let spec = Spec::undiscovered(self.load(options)?)?;
        let Settings {
            state, encryption, ..
        } = &spec.settings;
        let state = self
            .stores
            .open(state, encryption, Access::AsConfigured)
            .await;
        state.iter().for_each(State::read_ahead);
        // A fault in the root comes before one in reaching the state.
        spec.discover()?;
        let toolchain = Toolchain::new(self.setup.clone(), Requirements::of(&spec.graph()))?;
        for warning in toolchain.outdated_packages(&spec) {
            self.ui.warn(&warning);
        }
        let state = state?;
        let host = Rc::new(RealHost {
            toolchain,
            stores: self.stores.clone(),
        });
        let interrupts = Interrupts::default();
        signals::forward_to(&interrupts)?;
        let mut runtime = Runtime::new(spec, host, self.world.clone(), self.ui.clone(), interrupts);
        runtime.parallelism = parallelism.map_or(runtime.parallelism, NonZeroUsize::get);
        Ok((runtime, state))
    }

    /// `name` is a path, or an `s3://` or `gs://` URL.
    pub async fn plan_file(&self, name: &str, tags: &Tags) -> Result<PlanFile, CliError> {
        let (store, key) = match name.split_once("://") {
            Some((scheme, place)) => self.bucket_of(name, scheme, place, tags).await?,
            None => self.directory_of(name)?,
        };
        let client = Client::new(store, self.stores.timing.store_retry);
        Ok(PlanFile::new(name.to_owned(), client, key))
    }

    async fn bucket_of(
        &self,
        url: &str,
        scheme: &str,
        place: &str,
        tags: &Tags,
    ) -> Result<(Arc<dyn Store>, String), CliError> {
        let backend = [("s3", "s3"), ("gs", "gcs")]
            .into_iter()
            .find(|(known, _)| *known == scheme);
        let place = place
            .split_once('/')
            .filter(|(bucket, _)| !bucket.is_empty());
        let (Some((_, backend)), Some((bucket, path))) = (backend, place) else {
            return Err(CliError::other(format!(
                "{url} is neither s3://BUCKET/KEY nor gs://BUCKET/KEY"
            )));
        };
        let (folder, key) = path.rsplit_once('/').unwrap_or(("", path));
        let mut evaluator = self.evaluator(tags)?;
        let settings = StateSettings::for_bucket(&mut evaluator, backend, bucket, folder)?;
        Ok((self.stores.connect(&settings).await?, key.to_owned()))
    }

    fn directory_of(&self, name: &str) -> Result<(Arc<dyn Store>, String), CliError> {
        let path = self.root.join(name);
        // Marks must go to the file itself, not replace a link to it.
        let path = path.canonicalize().unwrap_or(path);
        let key = path.file_name().and_then(|key| key.to_str());
        let (Some(directory), Some(key), false) = (path.parent(), key, path.is_dir()) else {
            return Err(CliError::other(format!(
                "{name:?} is a directory, not a plan file"
            )));
        };
        Ok((
            Arc::new(FileStore::new(directory.to_owned())),
            key.to_owned(),
        ))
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

//! The installed providers of one root: their binaries, checked against the lock, and schemas.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use pravo_providers::{
    CachedSchema, Executable, InstallConfig, Installer, LaunchOptions, Provider, ProviderSchema,
    SchemaCache, Source,
};
use tokio::runtime::Handle;
use tokio::sync::OnceCell;

use super::{LockFile, Requirements, SetupError};

/// What counts as the version of a provider that runs from a path.
pub(super) const DEV_VERSION: &str = "dev";

/// Where providers come from, and how they run.
#[derive(Clone)]
pub struct Setup {
    pub root: PathBuf,
    pub installer: Installer,
    /// What OpenTofu's CLI configuration says. Only the commands that install read it.
    pub config: InstallConfig,
    pub verbose_logs: bool,
    /// The runtime that drives the connections to the providers.
    pub runtime: Handle,
}

/// A provider that is ready to run, with all that it offers.
pub struct InstalledProvider {
    pub source: Source,
    pub version: String,
    pub schema: ProviderSchema,
}

/// The providers of one root. Each is looked up, and its schema read, at most once.
pub struct Toolchain {
    setup: Setup,
    requirements: Requirements,
    lock: LockFile,
    located: RefCell<BTreeMap<Source, Rc<Located>>>,
}

struct Located {
    executable: Executable,
    version: String,
    schema: OnceCell<Arc<CachedSchema>>,
}

impl Setup {
    fn launch_options(&self, source: &Source) -> LaunchOptions {
        LaunchOptions {
            name: Some(source.short()),
            working_dir: Some(self.root.clone()),
            verbose_logs: self.verbose_logs,
            ..LaunchOptions::default()
        }
    }

    pub(super) async fn schema(
        &self,
        source: &Source,
        executable: &Executable,
    ) -> Result<CachedSchema, SetupError> {
        let cache = SchemaCache::new(&self.installer.home);
        Ok(cache
            .get_or_fetch(executable, self.launch_options(source))
            .await?)
    }
}

impl Toolchain {
    /// Fails unless each required provider is installed. It starts none of them.
    pub fn new(
        setup: Setup,
        requirements: Requirements,
        lock: LockFile,
    ) -> Result<Self, SetupError> {
        let toolchain = Self {
            lock,
            setup,
            requirements,
            located: RefCell::default(),
        };
        for source in toolchain.sources() {
            toolchain.locate(source)?;
        }
        Ok(toolchain)
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.requirements.sources()
    }

    pub fn version(&self, source: &Source) -> Result<String, SetupError> {
        Ok(self.locate(source)?.version.clone())
    }

    /// The provider's version and its whole schema. [`Self::schema`] is cheaper for a few types.
    pub async fn describe(&self, source: &Source) -> Result<InstalledProvider, SetupError> {
        Ok(InstalledProvider {
            source: source.clone(),
            version: self.version(source)?,
            schema: self.schema(source).await?.load_all()?,
        })
    }

    pub async fn schema(&self, source: &Source) -> Result<Arc<CachedSchema>, SetupError> {
        let located = self.locate(source)?;
        let fetch = async || {
            self.setup
                .schema(source, &located.executable)
                .await
                .map(Arc::new)
        };
        Ok(located.schema.get_or_try_init(fetch).await?.clone())
    }

    /// Starts the provider with `variables` added to its environment.
    pub async fn launch(
        &self,
        source: &Source,
        variables: &[(&str, &str)],
    ) -> Result<Arc<dyn Provider>, SetupError> {
        let (binary, mut options) = self.how_to_launch(source).await?;
        let variables = variables.iter();
        (options.environment).extend(variables.map(|&(name, value)| (name.into(), value.into())));
        Ok(pravo_providers::launch_on(self.setup.runtime.clone(), &binary, options).await?)
    }

    /// The provider's binary, and the options to launch it with.
    pub async fn how_to_launch(
        &self,
        source: &Source,
    ) -> Result<(PathBuf, LaunchOptions), SetupError> {
        let options = LaunchOptions {
            schema: Some(self.schema(source).await?),
            ..self.setup.launch_options(source)
        };
        Ok((self.locate(source)?.executable.path.clone(), options))
    }

    fn locate(&self, source: &Source) -> Result<Rc<Located>, SetupError> {
        if let Some(located) = self.located.borrow().get(source) {
            return Ok(located.clone());
        }
        let required = self
            .requirements
            .providers
            .get(source)
            .cloned()
            .unwrap_or_default();
        let (executable, version) = if let Some(path) = &required.path {
            let executable = Executable::from_path(source, &self.setup.root.join(path))?;
            (executable, DEV_VERSION.to_owned())
        } else {
            let locked = self.lock.pinned(source, &required)?;
            (
                self.setup.installer.locate(source, locked)?,
                locked.version.to_string(),
            )
        };
        let located = Rc::new(Located {
            executable,
            version,
            schema: OnceCell::new(),
        });
        self.located
            .borrow_mut()
            .insert(source.clone(), located.clone());
        Ok(located)
    }
}

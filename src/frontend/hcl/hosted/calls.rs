//! Installing, pinning and loading the modules that a root of another language names.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use pravo_hcl::module::Module;
use pravo_hcl::{Expression, Host, Span};
use sha2::{Digest, Sha256};

use crate::collect::CollectBTree;
use crate::frontend::ProcessEnvironment;
use crate::frontend::cue::LoadError;
use crate::frontend::hcl::InitError;
use crate::frontend::hcl::error::spec_error;
use crate::frontend::hcl::files::Files;
use crate::frontend::hcl::init::install_missing;
use crate::frontend::hcl::modules::{Fetcher, Found, Installed};
use crate::frontend::hcl::providers;
use crate::frontend::hcl::root::{Top, Walked};
use crate::frontend::hcl::tree::ModuleTree;
use crate::graph::{Position, SpecError};
use crate::install::{LockFile, ModulePin, Requirements, Setup, SetupError, Versions};

/// A module as a root asks for it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ModuleName {
    pub source: String,
    pub version: Option<String>,
}

/// The modules that a root names, each with a place at which it does.
pub struct Calls {
    pub root: PathBuf,
    pub environment: ProcessEnvironment,
    pub names: BTreeMap<ModuleName, Position>,
}

/// Those modules, loaded.
pub struct Modules {
    pub(super) files: Rc<Files>,
    pub(super) environment: ProcessEnvironment,
    pub(super) trees: BTreeMap<ModuleName, Rc<ModuleTree>>,
    /// A module that does nothing but call them all.
    caller: Option<ModuleTree>,
    /// Those that are not local.
    pub found: Vec<Found>,
}

#[derive(Debug, thiserror::Error)]
pub enum ModulesError {
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Spec(#[from] SpecError),
    #[error(transparent)]
    Setup(Box<SetupError>),
}

impl Calls {
    /// Installs what is missing, in the versions that `lock` pins, and brings the pins up to date.
    pub async fn install(
        &self,
        setup: &Setup,
        lock: &mut LockFile,
        versions: Versions,
    ) -> Result<Modules, InitError> {
        let mut fetcher = Fetcher::new(setup, Installed::read(&self.files()));
        if versions == Versions::Newest {
            lock.modules.clear();
            fetcher.installed.begin_upgrade();
        } else {
            fetcher.installed.pins.clone_from(&lock.modules);
            // The pin may be newer than the copy here, so only a new download can be at fault.
            let mut present = self.top()?.walk(&fetcher.installed)?.found;
            present.retain(|found| !is_altered(&fetcher.installed.pin(found, &self.root), lock));
            fetcher.keep_only(&present)?;
        }
        let (walked, _) = install_missing(&mut fetcher, || self.top()).await?;
        let pins = (walked.found.iter()).map(|found| fetcher.installed.pin(found, &self.root));
        let pins: Vec<_> = pins.collect();
        if let Some((key, _)) = pins.iter().find(|pin| is_altered(pin, lock)) {
            return Err(altered(key, lock).into());
        }
        lock.modules = pins.into_iter().collect_btree();
        Ok(self.loaded(walked))
    }

    /// Fails unless each module is installed, and is what `lock` pins.
    pub fn load(&self, lock: &LockFile) -> Result<Modules, ModulesError> {
        let mut installed = Installed::read(&self.files());
        installed.pins.clone_from(&lock.modules);
        let walked = self.top()?.walk(&installed)?.complete()?;
        for pin in (walked.found.iter()).map(|found| installed.pin(found, &self.root)) {
            let error = match lock.modules.get(&pin.0) {
                Some(pinned) if *pinned == pin.1 => continue,
                _ if is_altered(&pin, lock) => altered(&pin.0, lock),
                _ => SetupError::ModuleNotLocked {
                    file: lock.name,
                    module: pin.0,
                },
            };
            return Err(ModulesError::Setup(Box::new(error)));
        }
        Ok(self.loaded(walked))
    }

    fn files(&self) -> Files {
        Files::new(&self.root, &self.environment)
    }

    /// What a module's directory and its pin are called. It stays the same when the constraints on
    /// the version are edited, unless the root asks for one source with several.
    fn key(&self, name: &ModuleName) -> String {
        let is_alone = (self.names.keys()).all(|it| it == name || it.source != name.source);
        let version = name.version.as_deref().filter(|_| !is_alone);
        let digest = Sha256::digest(format!("{} {version:?}", name.source));
        // A URL may hold a password before its last step, and a query after it.
        let path = name.source.split('?').next().unwrap_or_default();
        let steps: Vec<&str> = path.split('/').filter(|step| !step.is_empty()).collect();
        let word = match steps[..] {
            [_, module, _] if !path.contains([':', '.']) => module,
            [.., last] => last,
            [] => "",
        };
        let word = word.replace(|next: char| !next.is_ascii_alphanumeric(), "-");
        let word = word.trim_start_matches(|next: char| !next.is_ascii_alphabetic());
        let word = Some(word).filter(|word| !word.is_empty());
        format!("{}-{}", word.unwrap_or("module"), hex::encode(&digest[..4]))
    }

    fn top(&self) -> Result<Top, SpecError> {
        let keys = self.names.keys().map(|name| self.key(name));
        let blocks = keys.map(|key| format!("module {key:?} {{ source = \"./\" }}\n"));
        let caller = Module::load(&OneFile(blocks.collect()), Path::new("."));
        let mut caller = caller.map_err(spec_error)?;
        for (name, at) in &self.names {
            let span = Span::at(&at.file, at.line as usize, at.column as usize);
            let literal = |text: &String| Expression::literal(text.as_str().into(), span.clone());
            if let Some(call) = caller.calls.get_mut(self.key(name).as_str()) {
                call.source = literal(&name.source);
                call.version = name.version.as_ref().map(literal);
                call.span = span;
            }
        }
        Ok(Top::of_module(self.files(), caller))
    }

    fn loaded(&self, walked: Walked) -> Modules {
        walked.files.seal();
        let tree = |name| walked.root.children.get(self.key(name).as_str()).cloned();
        let trees = (self.names.keys()).filter_map(|name| Some((name.clone(), tree(name)?)));
        Modules {
            trees: trees.collect_btree(),
            files: Rc::new(walked.files),
            environment: self.environment.clone(),
            caller: Some(walked.root),
            found: walked.found,
        }
    }
}

impl Modules {
    pub fn none(root: &Path, environment: &ProcessEnvironment) -> Self {
        let files = Files::new(root, environment);
        files.seal();
        Self {
            files: Rc::new(files),
            environment: environment.clone(),
            trees: BTreeMap::new(),
            caller: None,
            found: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.trees.is_empty()
    }

    /// Every provider that they use or require.
    pub fn requirements(&self) -> Requirements {
        (self.caller.as_ref())
            .map(providers::requirements)
            .unwrap_or_default()
    }
}

/// Whether the lock has the same version from the same source, with other content.
fn is_altered((key, found): &(String, ModulePin), lock: &LockFile) -> bool {
    lock.modules.get(key).is_some_and(|pin| {
        (&pin.source, &pin.version) == (&found.source, &found.version) && pin.hash != found.hash
    })
}

fn altered(key: &str, lock: &LockFile) -> SetupError {
    SetupError::ModuleAltered {
        file: lock.name,
        module: key.to_owned(),
    }
}

/// A directory with one file, which has this text.
struct OneFile(String);

impl Host for OneFile {
    fn read_file(&self, _: &Path) -> io::Result<Vec<u8>> {
        Ok(self.0.clone().into_bytes())
    }

    fn read_directory(&self, _: &Path) -> io::Result<Vec<String>> {
        Ok(vec!["main.tf".to_owned()])
    }
}

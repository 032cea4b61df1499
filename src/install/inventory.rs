//! The providers that a root asks for or has locked, whether or not they are ready to run.

use std::collections::BTreeSet;

use pravo_providers::{Executable, InstallError, Source};
use serde::Serialize;

use super::toolchain::DEV_VERSION;
use super::{LockFile, Requirements, Setup};

/// One provider, and whether it is ready to run.
#[derive(Serialize)]
pub struct Listed {
    pub source: Source,
    pub version: Option<String>,
    pub constraints: Option<String>,
    pub path: Option<String>,
    /// Whether the root requires it. If not, only the lock file names it.
    pub imported: bool,
    pub status: Status,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Installed,
    NotInstalled,
    NotLocked,
    /// The constraints do not allow the locked version.
    Outdated,
    /// What is installed does not have a hash of the lock file, or cannot be read.
    Damaged,
}

/// Lists the providers by source. It starts none of them, and uses no network.
pub fn inventory(setup: &Setup, requirements: &Requirements, lock: &LockFile) -> Vec<Listed> {
    let sources = requirements.sources().chain(lock.providers.keys());
    let list = |source: &Source| {
        let imported = requirements.providers.get(source);
        let required = imported.cloned().unwrap_or_default();
        let locked = lock.providers.get(source).map(|pin| &pin.locked);
        let (version, status) = match (&required.path, locked) {
            (Some(path), _) => {
                let found = Executable::from_path(source, &setup.root.join(path));
                let status = found.map_or(Status::NotInstalled, |_| Status::Installed);
                (Some(DEV_VERSION.to_owned()), status)
            }
            (None, None) => (None, Status::NotLocked),
            (None, Some(locked)) if !required.allows(&locked.version) => {
                (Some(locked.version.to_string()), Status::Outdated)
            }
            (None, Some(locked)) => {
                let found = setup.installer.locate(source, locked);
                (Some(locked.version.to_string()), status_of(found))
            }
        };
        Listed {
            source: source.clone(),
            version,
            constraints: required.version,
            path: required.path,
            imported: imported.is_some(),
            status,
        }
    };
    BTreeSet::from_iter(sources).into_iter().map(list).collect()
}

fn status_of(found: Result<Executable, InstallError>) -> Status {
    match found {
        Ok(_) => Status::Installed,
        Err(error) if error.is_not_installed() => Status::NotInstalled,
        Err(_) => Status::Damaged,
    }
}

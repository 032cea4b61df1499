//! `pravo init`: install the providers, then write their packages and the lock file.

use futures::future::try_join_all;
use pravo_providers::{Constraints, Executable, Locked, Source};

use super::lock_file::{LockFile, Pin};
use super::packages::{self, Generated, Package};
use super::requirements::Requirement;
use super::toolchain::DEV_VERSION;
use super::{Requirements, Setup, SetupError};
use crate::spec::generated::provider_package;

pub struct Initialised {
    pub generated: Generated,
    pub warnings: Vec<String>,
}

/// Writes nothing in the root unless every provider is there.
pub async fn init(
    setup: &Setup,
    requirements: &Requirements,
    upgrade: bool,
) -> Result<Initialised, SetupError> {
    let mut lock = LockFile::read(&setup.root)?;
    let fetched = try_join_all(requirements.providers.iter().map(|(source, required)| {
        let locked = lock.providers.get(source).map(|pin| &pin.locked);
        fetch(setup, source, required, locked, upgrade)
    }));
    let fetched = fetched.await?;

    // A provider that is no longer imported stays pinned: records may still need it to be destroyed.
    let mut warnings = Vec::new();
    for (source, pin) in &lock.providers {
        if !requirements.providers.contains_key(source) {
            let exact = Constraints::exactly(&pin.locked.version);
            let installed = setup.installer.install(source, &exact, Some(&pin.locked));
            let installed = installed.await;
            warnings.extend(installed.err().map(|error| error.to_string()));
        }
    }

    let mut packages = Vec::new();
    for (package, pin) in fetched {
        let source = package.source.clone();
        lock.providers.extend(pin.map(|pin| (source, pin)));
        packages.push(package);
    }
    let generated = packages::write(&setup.root, packages)?;
    lock.write(&setup.root)?;
    Ok(Initialised {
        generated,
        warnings,
    })
}

async fn fetch(
    setup: &Setup,
    source: &Source,
    required: &Requirement,
    locked: Option<&Locked>,
    upgrade: bool,
) -> Result<(Package, Option<Pin>), SetupError> {
    let (executable, version, pin) = if let Some(path) = &required.path {
        let executable = Executable::from_path(source, &setup.root.join(path))?;
        (executable, DEV_VERSION.to_owned(), None)
    } else {
        let installer = &setup.installer;
        let installed = match locked {
            _ if upgrade => {
                installer
                    .upgrade(source, &required.constraints(), locked)
                    .await?
            }
            // Asking for the very version keeps a prerelease too.
            Some(old) if required.allows(&old.version) => {
                installer
                    .install(source, &Constraints::exactly(&old.version), locked)
                    .await?
            }
            _ => {
                installer
                    .install(source, &required.constraints(), None)
                    .await?
            }
        };
        let version = installed.locked.version.to_string();
        let pin = Pin {
            locked: with_other_platforms(installed.locked, locked),
            constraints: required.version.clone().unwrap_or_default(),
        };
        (installed.executable, version, Some(pin))
    };
    let schema = setup.schema(source, &executable).await?.load_all()?;
    let package = Package {
        source: source.clone(),
        text: provider_package(source, &version, &schema),
        version,
    };
    Ok((package, pin))
}

/// An upgrade that finds nothing new keeps the hashes that colleagues have added.
fn with_other_platforms(mut new: Locked, old: Option<&Locked>) -> Locked {
    let is_same = |old: &&Locked| {
        let mut archives = new.hashes.iter().filter(|hash| hash.starts_with("zh:"));
        // An archive that the old entry does not list may have replaced one that it does.
        let is_repacked = old.hashes.iter().any(|hash| hash.starts_with("zh:"))
            && archives.any(|hash| !old.hashes.contains(hash));
        old.version == new.version
            && old.hashes.iter().any(|hash| new.hashes.contains(hash))
            && !is_repacked
    };
    if let Some(old) = old.filter(is_same) {
        new.hashes.extend(old.hashes.iter().cloned());
        new.hashes.sort();
        new.hashes.dedup();
    }
    new
}

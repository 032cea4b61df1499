//! `pravo providers lock`: the hashes of the locked versions for other platforms.

use std::collections::BTreeSet;

use futures::future::{join_all, try_join_all};
use pravo_providers::{Locked, Platform, Source};

use super::lock_file::LockFile;
use super::{Requirements, Setup, SetupError};

/// What was done to one provider's entry.
pub struct Extended {
    pub source: Source,
    pub locked: Locked,
    pub platforms: Vec<Platform>,
    pub added: usize,
    pub warnings: Vec<String>,
}

/// With no `platforms` named, it takes those of the supported ones that each provider has.
/// Changes no version, and writes nothing unless every provider succeeds.
pub async fn lock_platforms(
    setup: &Setup,
    requirements: &Requirements,
    platforms: &[Platform],
) -> Result<Vec<Extended>, SetupError> {
    let mut lock = LockFile::read(&setup.root)?;
    for (source, required) in &requirements.providers {
        if required.path.is_none() {
            lock.fitting(source, required)?;
        }
    }
    let pins = lock.providers.iter();
    let extended = pins.map(async |(source, pin)| {
        match extend(setup, source, &pin.locked, platforms).await {
            // It stays pinned only in case a record needs it.
            Err(error) if !requirements.providers.contains_key(source) => Ok(Extended {
                source: source.clone(),
                locked: pin.locked.clone(),
                platforms: Vec::new(),
                added: 0,
                warnings: vec![error.to_string()],
            }),
            extended => extended,
        }
    });
    let extended = try_join_all(extended).await?;
    for (pin, extended) in lock.providers.values_mut().zip(&extended) {
        pin.locked = extended.locked.clone();
    }
    if !extended.is_empty() {
        lock.write(&setup.root)?;
    }
    Ok(extended)
}

async fn extend(
    setup: &Setup,
    source: &Source,
    locked: &Locked,
    named: &[Platform],
) -> Result<Extended, SetupError> {
    let wanted = BTreeSet::from_iter(match named {
        [] => Platform::supported(),
        named => named.to_vec(),
    });
    let answers = wanted
        .iter()
        .map(|platform| setup.installer.hashes_for(source, locked, platform));
    let answers = join_all(answers).await;

    let (mut found, mut platforms, mut missing) = (BTreeSet::new(), Vec::new(), Vec::new());
    for (platform, answer) in wanted.into_iter().zip(answers) {
        match answer {
            Ok(hashes) => {
                found.extend(hashes);
                platforms.push(platform);
            }
            Err(error) if error.is_missing_platform() && named.is_empty() => missing.push(error),
            Err(error) => return Err(error.into()),
        }
    }
    if platforms.is_empty()
        && let Some(error) = missing.pop()
    {
        return Err(error.into());
    }
    let mut warnings: Vec<String> = missing.iter().map(ToString::to_string).collect();
    let known = BTreeSet::from_iter(locked.hashes.iter().cloned());
    if found.is_disjoint(&known) {
        warnings.push(format!(
            "provider {}: no hash that was found is in the lock file yet, so nothing shows that \
             these packages belong with the locked ones",
            source.short()
        ));
    }
    Ok(Extended {
        source: source.clone(),
        locked: Locked {
            version: locked.version.clone(),
            hashes: found.union(&known).cloned().collect(),
        },
        platforms,
        added: found.difference(&known).count(),
        warnings,
    })
}

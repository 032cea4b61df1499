//! Packages in filesystem mirrors. Caches have the same layout: under `HOST/NAMESPACE/TYPE`, either
//! `VERSION/OS_ARCH/` or `terraform-provider-TYPE_VERSION_OS_ARCH.zip`.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::error::{At, Problem};
use super::{Platform, Source, Version};

pub(super) struct Candidate {
    pub version: Version,
    /// An archive, or a directory that holds its files.
    pub path: PathBuf,
}

/// The packages of `source` for `platform`, in the order of `mirrors`.
pub(super) fn candidates(
    mirrors: &[PathBuf],
    source: &Source,
    platform: &Platform,
) -> Result<Vec<Candidate>, Problem> {
    let mut found = Vec::new();
    for mirror in mirrors {
        for host in source.mirrored_hosts() {
            let directory = mirror.join(source.directory_under(host));
            let entries = match fs::read_dir(&directory) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
                {
                    continue;
                }
                entries => entries.at(&directory)?,
            };
            let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
            // Archives go first: they can be checked by either kind of hash.
            paths.sort_by_key(|path| (path.is_dir(), path.clone()));
            found.extend(
                paths
                    .iter()
                    .filter_map(|path| candidate(path, source, platform)),
            );
        }
    }
    Ok(found)
}

/// The versions for this platform, oldest first.
pub(super) fn versions(mirrors: &[PathBuf], source: &Source) -> Result<Vec<Version>, Problem> {
    let mut versions: Vec<_> = candidates(mirrors, source, &Platform::current())?
        .into_iter()
        .map(|candidate| candidate.version)
        .collect();
    versions.sort();
    versions.dedup();
    Ok(versions)
}

fn candidate(path: &Path, source: &Source, platform: &Platform) -> Option<Candidate> {
    let name = path.file_name()?.to_str()?;
    if let Some(rest) = name.strip_prefix(&format!("{}_", source.file_prefix())) {
        let version = rest
            .strip_suffix(&format!("_{platform}.zip"))?
            .parse()
            .ok()?;
        return Some(Candidate {
            version,
            path: path.to_owned(),
        });
    }
    let unpacked = path.join(platform.to_string());
    unpacked.is_dir().then_some(Candidate {
        version: name.parse().ok()?,
        path: unpacked,
    })
}

//! Installing modules under `.pravo/modules`.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use pravo_hcl::functions::clean_path;
use pravo_providers::{DownloadError, Version};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::source::{Archive, Package, RemoteSource};
use super::{Found, Installed, OWN_MODULES, Wanted, archive, git};
use crate::files::FileError;
use crate::frontend::hcl::files::Files;
use crate::install::Setup;

/// How many times one source may point to another.
const MOST_POINTERS: usize = 5;

#[derive(Debug, thiserror::Error)]
#[error("cannot install the module {key}, called at {place}: {problem}")]
pub struct ModuleError {
    key: String,
    place: String,
    problem: Box<Problem>,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error(transparent)]
    Download(#[from] DownloadError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("its archive cannot be unpacked: {0}")]
    Archive(io::Error),
    #[error("its archive has the checksum sha256:{0}, not the one in its source")]
    Checksum(String),
    #[error("its server points to a source that cannot be used. {0}")]
    Pointer(String),
    #[error("the download has no directory {0:?}, or several that match")]
    NoDirectory(String),
}

/// Fetches each package once, however many calls want it.
pub struct Fetcher<'a> {
    setup: &'a Setup,
    pub installed: Installed,
    /// It is made for the first download, with the lock that keeps another `pravo init` out.
    staging: Option<(TempDir, File)>,
    downloads: Vec<(Package, PathBuf)>,
}

impl<'a> Fetcher<'a> {
    pub fn new(setup: &'a Setup, installed: Installed) -> Self {
        Self {
            setup,
            installed,
            staging: None,
            downloads: Vec::new(),
        }
    }

    /// Returns whether anything was downloaded, which an upgrade may find no need for.
    pub(in crate::frontend::hcl) async fn install(
        &mut self,
        wanted: &Wanted,
        files: &Files,
    ) -> Result<bool, ModuleError> {
        let installed = self.try_to_install(wanted, files).await;
        installed.map_err(|problem| ModuleError {
            key: wanted.key.clone(),
            place: wanted.span.to_string(),
            problem: Box::new(problem),
        })
    }

    /// Removes what pravo has installed and no call uses any more.
    pub fn keep_only(&mut self, used: &[Found]) -> Result<(), FileError> {
        let is_used = |key: &String| used.iter().any(|it| it.is_own() && it.key == *key);
        let unused = self.installed.own_keys().filter(|key| !is_used(key));
        for key in Vec::from_iter(unused.cloned()) {
            self.uninstall(&key)?;
        }
        Ok(())
    }

    async fn try_to_install(&mut self, wanted: &Wanted, files: &Files) -> Result<bool, Problem> {
        let Setup {
            installer, config, ..
        } = self.setup;
        let (mut source, mut version) = (wanted.source.clone(), None::<Version>);
        if let Package::Registry(address) = &source.package {
            let release = installer
                .find_module(config, address, &wanted.version)
                .await?;
            version = Some(release.version);
            let present = self.installed.fitting(wanted, files);
            if present.is_some_and(|present| present.version == version) {
                self.installed.confirm(&wanted.key);
                return Ok(false);
            }
            source = follow(&source, &release.location)?;
        }
        for _ in 0..MOST_POINTERS {
            if let Package::Pointer(url) = &source.package {
                source = follow(
                    &source,
                    &pravo_providers::module_location(url.as_str()).await?,
                )?;
            }
        }
        let download = self.download(&source.package).await?;
        let inner = find_directory(&download, &source.subdirectory)?;

        // The entry goes first and comes last, so a half-copied module never counts as installed.
        self.uninstall(&wanted.key)?;
        let package = format!("{OWN_MODULES}/{}", wanted.key);
        let target = self.setup.root.join(&package);
        let mut names = Vec::new();
        match source.package {
            Package::Directory(_) => symlink(&download, &target)?,
            _ => copy_tree(&download, &target, Path::new(""), &mut names)?,
        }
        // What git keeps for itself differs from one clone to the next.
        names.retain(|name| !name.split('/').any(|step| step == ".git"));
        names.sort();
        (self.installed).add(
            wanted,
            version,
            clean_path(&format!("{package}/{inner}")),
            names,
        );
        self.installed.write(&self.setup.root)?;
        Ok(true)
    }

    fn uninstall(&mut self, key: &str) -> Result<(), FileError> {
        self.installed.remove(key);
        self.installed.write(&self.setup.root)?;
        let path = self.setup.root.join(OWN_MODULES).join(key);
        match fs::remove_dir_all(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(FileError { path, error }),
            _ => Ok(()),
        }
    }

    /// The directory that holds the package's files.
    async fn download(&mut self, package: &Package) -> Result<PathBuf, Problem> {
        if let Some((_, path)) = self.downloads.iter().find(|(done, _)| done == package) {
            return Ok(path.clone());
        }
        let staging = self.staging()?;
        let target = staging.join(self.downloads.len().to_string());
        match package {
            Package::Directory(path) => return Ok(path.into()),
            Package::Git(repository) => git::check_out(repository, &target).await?,
            Package::Archive(archive) => fetch_archive(archive, &staging, &target).await?,
            Package::Registry(_) | Package::Pointer(_) => {
                return Err(Problem::Pointer("It only points further.".to_owned()));
            }
        }
        self.downloads.push((package.clone(), target.clone()));
        Ok(target)
    }

    fn staging(&mut self) -> Result<PathBuf, FileError> {
        let path = self.setup.root.join(OWN_MODULES);
        let prepare = || {
            fs::create_dir_all(&path)?;
            let lock = File::create(path.join(".lock"))?;
            lock.lock()?;
            Ok((TempDir::new_in(&path)?, lock))
        };
        let staging = match self.staging.take() {
            Some(staging) => staging,
            None => prepare().map_err(|error| FileError { path, error })?,
        };
        Ok(self.staging.insert(staging).0.path().to_owned())
    }
}

/// The source that a server gives for `source`.
fn follow(source: &RemoteSource, location: &str) -> Result<RemoteSource, Problem> {
    let mut next: RemoteSource = location.parse().map_err(Problem::Pointer)?;
    if matches!(next.package, Package::Directory(_)) {
        return Err(Problem::Pointer(
            "It is a directory of this machine.".into(),
        ));
    }
    next.subdirectory = clean_path(&format!("{}/{}", next.subdirectory, source.subdirectory));
    Ok(next)
}

async fn fetch_archive(archive: &Archive, staging: &Path, target: &Path) -> Result<(), Problem> {
    let mut file = tempfile::tempfile_in(staging)?;
    pravo_providers::download(archive.url.as_str(), &file, archive::LARGEST.0).await?;
    if let Some(expected) = &archive.sha256 {
        let mut bytes = Vec::new();
        file.rewind()?;
        io::copy(&mut file, &mut bytes)?;
        let found = hex::encode(Sha256::digest(bytes));
        if found != *expected {
            return Err(Problem::Checksum(found));
        }
    }
    file.rewind()?;
    archive::unpack(file, archive.format, target).map_err(Problem::Archive)
}

/// A step may have a `*`, as for the one directory at the top of an archive of a repository.
fn find_directory(package: &Path, pattern: &str) -> Result<String, Problem> {
    let missing = || Problem::NoDirectory(pattern.to_owned());
    let mut found = ".".to_owned();
    for step in pattern.split('/') {
        let name = match step.split_once('*') {
            None => step.to_owned(),
            Some((start, end)) => {
                let entries = fs::read_dir(package.join(&found)).map_err(|_| missing())?;
                let names = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
                let matches = |name: &String| name.starts_with(start) && name.ends_with(end);
                let [name] =
                    (Vec::from_iter(names.filter(matches)).try_into()).map_err(|_| missing())?;
                name
            }
        };
        found = format!("{found}/{name}");
    }
    match package.join(&found).is_dir() {
        true => Ok(found),
        false => Err(missing()),
    }
}

/// Each call gets a copy of its own, because a module may write into its `path.module`. The
/// name of each file, after `prefix`, is added to `names`.
fn copy_tree(from: &Path, to: &Path, prefix: &Path, names: &mut Vec<String>) -> io::Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (kind, copy) = (entry.file_type()?, to.join(entry.file_name()));
        let name = prefix.join(entry.file_name());
        if kind.is_symlink() {
            symlink(fs::read_link(entry.path())?, copy)?;
        } else if kind.is_dir() {
            copy_tree(&entry.path(), &copy, &name, names)?;
        } else {
            fs::copy(entry.path(), copy)?;
            names.push(name.to_string_lossy().into_owned());
        }
    }
    Ok(())
}

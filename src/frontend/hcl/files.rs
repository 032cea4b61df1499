//! The disk as a root sees it, and a record of what loading the root has read.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use pravo_hcl::{FileKind, Host, limits};
use sha2::{Digest, Sha256};

use super::modules::OWN_MODULES;
use crate::files::Limit;
use crate::frontend::ProcessEnvironment;

pub(super) const FILE_LIMIT: Limit = Limit(limits::FILE_BYTES as u64);

/// Relative paths start at the root. It has no clock and no randomness.
pub struct Files {
    root: PathBuf,
    started_in: PathBuf,
    home: Option<PathBuf>,
    /// Where OpenTofu keeps its own data for this root, which is only ever read.
    data_directory: PathBuf,
    /// What was read before [`seal`](Self::seal), by portable name.
    loaded: RefCell<BTreeMap<String, Vec<u8>>>,
    /// The portable names of the modules that were loaded from OpenTofu's copies.
    borrowed: RefCell<BTreeSet<PathBuf>>,
    is_sealed: Cell<bool>,
}

impl Files {
    pub(super) fn new(root: &Path, environment: &ProcessEnvironment) -> Self {
        Self {
            root: root.to_owned(),
            started_in: environment.started_in.clone().unwrap_or(root.to_owned()),
            home: environment.get("HOME").map(PathBuf::from),
            data_directory: (environment.get("TF_DATA_DIR").unwrap_or(".terraform")).into(),
            loaded: RefCell::default(),
            borrowed: RefCell::default(),
            is_sealed: Cell::new(false),
        }
    }

    /// A hash of the name and every byte of each file that loading has read.
    pub fn fingerprint(&self) -> String {
        let mut digest = Sha256::new();
        self.each_file(&mut |name, bytes| {
            for part in [name.as_bytes(), bytes] {
                digest.update((part.len() as u64).to_be_bytes());
                digest.update(part);
            }
        });
        hex::encode(digest.finalize())
    }

    /// Calls `visit` with the portable name and the content of each file that loading has read.
    pub fn each_file(&self, visit: &mut dyn FnMut(&str, &[u8])) {
        for (name, bytes) in self.loaded.borrow().iter() {
            visit(name, bytes);
        }
    }

    /// A name for `path` that is the same in every checkout, whichever tool has installed the
    /// module that holds it.
    pub fn portable_name(&self, path: &Path) -> String {
        let path = path.strip_prefix(&self.root).unwrap_or(path);
        let path = path.strip_prefix(".").unwrap_or(path);
        let name = match path.strip_prefix(self.modules_of_opentofu()) {
            Ok(rest) => Path::new(OWN_MODULES).join(rest),
            Err(_) => path.to_owned(),
        };
        name.to_string_lossy().into_owned()
    }

    /// Where this checkout has what is called by a [portable name](Self::portable_name).
    pub fn path_of(&self, name: &str) -> PathBuf {
        let name = Path::new(name);
        let is_borrowed = (self.borrowed.borrow().iter()).any(|module| name.starts_with(module));
        match name.strip_prefix(OWN_MODULES) {
            Ok(rest) if is_borrowed => self.modules_of_opentofu().join(rest),
            _ => name.to_owned(),
        }
    }

    fn modules_of_opentofu(&self) -> PathBuf {
        let theirs = self.of_opentofu("modules");
        theirs
            .strip_prefix(&self.root)
            .unwrap_or(&theirs)
            .to_owned()
    }

    /// From now on, what is read is not recorded.
    pub(super) fn seal(&self) {
        self.is_sealed.set(true);
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// The value of `path.cwd`, which `-C` does not change.
    pub(super) fn started_in(&self) -> pravo_hcl::Value {
        self.started_in.to_string_lossy().as_ref().into()
    }

    /// Opening a pipe would wait for a writer.
    fn ensure_regular(&self, path: &Path) -> io::Result<()> {
        match self.file_kind(path)? {
            Some(FileKind::Other) => Err(io::Error::new(
                ErrorKind::Unsupported,
                "it is not a regular file",
            )),
            _ => Ok(()),
        }
    }

    /// The path of a file in `.terraform`.
    pub(super) fn of_opentofu(&self, name: &str) -> PathBuf {
        self.data_directory.join(name)
    }

    /// Reads a file or a pipe that belongs to this machine, and so is no part of the fingerprint.
    pub(super) fn read_unrecorded(&self, path: &Path) -> io::Result<Vec<u8>> {
        FILE_LIMIT.read(&self.root.join(path))
    }
}

impl Host for Files {
    fn read_file(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.ensure_regular(path)?;
        let bytes = self.read_unrecorded(path)?;
        if !self.is_sealed.get() {
            (self.loaded.borrow_mut()).insert(self.portable_name(path), bytes.clone());
            let inside = path.strip_prefix(self.modules_of_opentofu()).ok();
            let key = inside.and_then(|rest| rest.components().next());
            (self.borrowed.borrow_mut()).extend(key.map(|key| Path::new(OWN_MODULES).join(key)));
        }
        Ok(bytes)
    }

    fn scan_file(&self, path: &Path, visit: &mut dyn FnMut(&[u8])) -> io::Result<()> {
        // What loading reads is kept whole, for the fingerprint.
        if !self.is_sealed.get() {
            return self.read_file(path).map(|bytes| visit(&bytes));
        }
        self.ensure_regular(path)?;
        let (mut file, mut buffer) = (File::open(self.root.join(path))?, vec![0; 64 << 10]);
        while let length @ 1.. = file.read(&mut buffer)? {
            visit(&buffer[..length]);
        }
        Ok(())
    }

    fn file_kind(&self, path: &Path) -> io::Result<Option<FileKind>> {
        match fs::metadata(self.root.join(path)) {
            Ok(found) if found.is_file() => Ok(Some(FileKind::File)),
            Ok(found) if found.is_dir() => Ok(Some(FileKind::Directory)),
            Ok(_) => Ok(Some(FileKind::Other)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn read_directory(&self, path: &Path) -> io::Result<Vec<String>> {
        let entries = fs::read_dir(self.root.join(path))?;
        (entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))).collect()
    }

    fn working_directory(&self) -> io::Result<PathBuf> {
        Ok(self.root.clone())
    }

    fn home_directory(&self) -> Option<PathBuf> {
        self.home.clone()
    }
}

/// `None` for a file that is not there.
pub(super) fn if_present(read: io::Result<Vec<u8>>) -> io::Result<Option<Vec<u8>>> {
    match read {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}

//! The files, the clock and the randomness that functions see.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;
use pravo_hcl::{FileKind, FunctionError, Host};
use sha2::{Digest, Sha256};

use super::memo::{Signal, Tracker};
use crate::frontend::hcl::files::Files;
use crate::graph::{FileAspect, FileRead, Occasion};
use crate::world::World;

/// It keeps a digest of all that it is asked about the disk.
pub struct Outside {
    pub tracker: Rc<Tracker>,
    files: Rc<Files>,
    world: Arc<dyn World>,
    /// `None` while the root is only being checked.
    occasion: Rc<(Signal, Cell<Option<Occasion>>)>,
    reads: RefCell<BTreeMap<(String, FileAspect), String>>,
}

impl Outside {
    pub fn new(files: Rc<Files>, world: Arc<dyn World>) -> Self {
        Self {
            tracker: Rc::default(),
            files,
            world,
            occasion: Rc::default(),
            reads: RefCell::default(),
        }
    }

    /// A copy whose reads of files are listed apart, and so are no inputs of the plan.
    pub fn apart(&self) -> Self {
        Self {
            tracker: self.tracker.clone(),
            files: self.files.clone(),
            world: self.world.clone(),
            occasion: self.occasion.clone(),
            reads: RefCell::default(),
        }
    }

    pub fn occasion(&self) -> Option<Occasion> {
        let (signal, occasion) = &*self.occasion;
        self.tracker.note(signal);
        occasion.get()
    }

    /// True if that outdates a value.
    pub fn enter(&self, new: Occasion) -> bool {
        let (signal, occasion) = &*self.occasion;
        occasion.replace(Some(new)) != Some(new) && signal.change()
    }

    pub fn reads(&self) -> Vec<FileRead> {
        let reads = self.reads.borrow().clone().into_iter();
        (reads.map(|((path, aspect), digest)| FileRead {
            path,
            aspect,
            digest,
        }))
        .collect()
    }

    /// The paths among `reads` at which the disk now has something else.
    pub fn changed_among(&self, reads: &[FileRead]) -> Vec<String> {
        let changed = reads.iter().filter(|read| !self.confirms(read));
        changed.map(|read| read.path.clone()).collect()
    }

    /// Whether looking again finds what `read` found.
    fn confirms(&self, read: &FileRead) -> bool {
        let (again, path) = (self.apart(), &self.files.path_of(&read.path));
        match read.aspect {
            FileAspect::Content => drop(again.scan_file(path, &mut |_| {})),
            FileAspect::Kind => drop(again.file_kind(path)),
            FileAspect::Matches => drop(again.find_files(&path.to_string_lossy())),
        }
        again.reads().iter().any(|now| now.digest == read.digest)
    }

    /// `found` is `None` if looking failed.
    fn note(&self, path: &Path, aspect: FileAspect, found: Option<&[u8]>) {
        self.note_digest(path, aspect, found.map(Sha256::new_with_prefix));
    }

    fn note_digest(&self, path: &Path, aspect: FileAspect, found: Option<Sha256>) {
        let digest = found.map(|found| hex::encode(&found.finalize()[..16]));
        let mut reads = self.reads.borrow_mut();
        let read = reads.entry((self.files.portable_name(path), aspect));
        read.or_insert(digest.unwrap_or_default());
    }

    fn is_applying(&self) -> bool {
        self.occasion().is_some_and(|occasion| occasion.is_applying)
    }
}

impl Host for Outside {
    fn read_file(&self, path: &Path) -> io::Result<Vec<u8>> {
        let content = self.files.read_file(path);
        self.note(path, FileAspect::Content, content.as_deref().ok());
        content
    }

    fn scan_file(&self, path: &Path, visit: &mut dyn FnMut(&[u8])) -> io::Result<()> {
        let mut digest = Sha256::new();
        let scanned = self.files.scan_file(path, &mut |piece| {
            digest.update(piece);
            visit(piece);
        });
        self.note_digest(path, FileAspect::Content, scanned.is_ok().then_some(digest));
        scanned
    }

    fn file_kind(&self, path: &Path) -> io::Result<Option<FileKind>> {
        let kind = self.files.file_kind(path);
        let word = kind
            .as_ref()
            .ok()
            .copied()
            .flatten()
            .map(|kind| match kind {
                FileKind::File => "file",
                FileKind::Directory => "directory",
                FileKind::Other => "other",
            });
        self.note(path, FileAspect::Kind, word.map(str::as_bytes));
        kind
    }

    fn find_files(&self, pattern: &str) -> Result<BTreeSet<String>, FunctionError> {
        let paths = self.files.find_files(pattern)?;
        let names = (paths.iter()).map(|path| self.files.portable_name(Path::new(path)));
        let names = serde_json::Value::from_iter(names).to_string();
        self.note(
            Path::new(pattern),
            FileAspect::Matches,
            Some(names.as_bytes()),
        );
        Ok(paths)
    }

    fn working_directory(&self) -> io::Result<PathBuf> {
        self.files.working_directory()
    }

    fn home_directory(&self) -> Option<PathBuf> {
        self.files.home_directory()
    }

    fn plan_time(&self) -> Option<Timestamp> {
        self.occasion().map(|occasion| occasion.planned_at)
    }

    fn now(&self) -> Option<Timestamp> {
        self.is_applying().then(|| self.world.now())
    }

    fn random_bytes(&self) -> Option<[u8; 16]> {
        let secret = self.is_applying().then(|| self.world.secret())?;
        secret.first_chunk().copied()
    }
}

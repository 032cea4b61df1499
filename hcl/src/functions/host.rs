//! How functions reach the world outside of the configuration.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::files::glob;
use crate::FunctionError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Directory,
    /// A device, pipe or socket.
    Other,
}

/// Files, the clock and randomness. Functions use nothing else, so a host can record every file
/// that a plan depends on. A relative path starts at the root module's directory. The default
/// methods give no files, and leave the time and random values unknown.
pub trait Host {
    fn read_file(&self, _path: &Path) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::NotFound.into())
    }

    /// Gives `visit` a file's content piece by piece, so that a host need not limit its size.
    fn scan_file(&self, path: &Path, visit: &mut dyn FnMut(&[u8])) -> io::Result<()> {
        self.read_file(path).map(|bytes| visit(&bytes))
    }

    /// What is at a path, after symbolic links, or `None` if nothing is.
    fn file_kind(&self, _path: &Path) -> io::Result<Option<FileKind>> {
        Ok(None)
    }

    /// The names in a directory, in any order.
    fn read_directory(&self, _path: &Path) -> io::Result<Vec<String>> {
        Err(io::ErrorKind::NotFound.into())
    }

    /// The regular files that match a pattern of `fileset`. A host that records reads can note
    /// this answer instead of the directories behind it, in which other files may come and go.
    fn find_files(&self, pattern: &str) -> Result<BTreeSet<String>, FunctionError> {
        glob::files(self, pattern)
    }

    fn working_directory(&self) -> io::Result<PathBuf> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn home_directory(&self) -> Option<PathBuf> {
        None
    }

    /// When the plan was made, or `None` while only validating.
    fn plan_time(&self) -> Option<Timestamp> {
        None
    }

    /// The time during an apply, and `None` before it.
    fn now(&self) -> Option<Timestamp> {
        None
    }

    /// Random bytes during an apply, and `None` before it.
    fn random_bytes(&self) -> Option<[u8; 16]> {
        None
    }
}

/// A host with no files, clock or randomness.
pub struct NoHost;

impl Host for NoHost {}

//! Replacing a file in one step, and reading one that may be of any size.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// A file of up to this size is left to its parser, which says more exactly what is wrong with it.
const SMALL: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{}: {error}", .path.display())]
pub struct FileError {
    pub path: PathBuf,
    pub error: io::Error,
}

/// The most bytes that a file may have, in whole mebibytes.
#[derive(Clone, Copy, Debug)]
pub struct Limit(pub u64);

/// A kind of file that holds one JSON object, and that may be large.
pub struct JsonFormat {
    /// With its article.
    pub name: &'static str,
    pub limit: Limit,
    /// One of these stands near the start of every such file.
    pub signatures: &'static [&'static str],
}

impl Limit {
    /// Reads a file, a pipe or a device, and stops at the limit.
    pub fn read(self, path: &Path) -> io::Result<Vec<u8>> {
        self.read_rest(&File::open(path)?, Vec::new())
    }

    fn read_rest(self, file: &File, mut bytes: Vec<u8>) -> io::Result<Vec<u8>> {
        self.check(file.metadata()?.len())?;
        let room = (self.0 + 1).saturating_sub(bytes.len() as u64);
        file.take(room).read_to_end(&mut bytes)?;
        self.check(bytes.len() as u64)?;
        Ok(bytes)
    }

    fn check(self, size: u64) -> io::Result<()> {
        if size <= self.0 {
            return Ok(());
        }
        let message = format!("it is larger than the limit of {self}");
        Err(io::Error::new(io::ErrorKind::FileTooLarge, message))
    }
}

impl std::fmt::Display for Limit {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0 >> 30 {
            0 => write!(formatter, "{} MiB", self.0 >> 20),
            gibibytes => write!(formatter, "{gibibytes} GiB"),
        }
    }
}

impl JsonFormat {
    /// Reads a file, a pipe or a device, unless [`Self::screen`] refuses it.
    pub fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let file = File::open(path)?;
        self.limit.read_rest(&file, self.screen(&file)?)
    }

    /// Refuses a large file by its size, its first bytes or its last. Returns the first bytes.
    pub fn screen(&self, file: &File) -> io::Result<Vec<u8>> {
        // A pipe or a device has no size here.
        let size = file.metadata()?.len();
        self.limit.check(size)?;
        let mut head = Vec::new();
        file.take(SMALL + 1).read_to_end(&mut head)?;
        if head.len() as u64 <= SMALL {
            return Ok(head);
        }
        if !self.may_start_with(&head) {
            return Err(self.mismatch("start"));
        }
        let mut tail = [0; 256];
        if let Some(offset) = size.checked_sub(tail.len() as u64) {
            file.read_exact_at(&mut tail, offset)?;
            if !matches!(tail.trim_ascii_end(), [] | [.., b'}']) {
                return Err(self.mismatch("end"));
            }
        }
        Ok(head)
    }

    fn may_start_with(&self, head: &[u8]) -> bool {
        let text = String::from_utf8_lossy(head);
        text.trim_start().starts_with('{') && self.signatures.iter().any(|it| text.contains(it))
    }

    fn mismatch(&self, verb: &str) -> io::Error {
        let message = format!("it is not {}: it does not {verb} as one", self.name);
        io::Error::new(io::ErrorKind::InvalidData, message)
    }
}

/// Replaces the file in one step, so that a command running beside this one never reads half.
pub fn write_if_changed(path: &Path, text: &str) -> Result<(), FileError> {
    if std::fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    let write = || {
        // Writing to the target keeps a symbolic link in place. The file also keeps its mode.
        let path = &path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let directory = path.parent().unwrap_or(Path::new("."));
        std::fs::create_dir_all(directory)?;
        let mut file = tempfile::Builder::new()
            .permissions(std::fs::Permissions::from_mode(0o666))
            .tempfile_in(directory)?;
        file.write_all(text.as_bytes())?;
        if let Ok(old) = path.metadata() {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.persist(path)?;
        Ok(())
    };
    write().map_err(|error| FileError {
        path: path.to_owned(),
        error,
    })
}

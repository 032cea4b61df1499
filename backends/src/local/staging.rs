//! The hidden file that serves both as the write lock of a path and as the temporary file for its
//! next content.
//!
//! Only the process that created the staging file and holds its file lock may write the path. It
//! finishes by renaming or removing the file, so nothing is left behind. If it is killed, the file
//! remains but is unlocked, and the next writer removes it.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};
use sha2::{Digest, Sha256};

use super::if_present;

pub(super) const HIDDEN_PREFIX: &str = ".pravo-";

/// A writer holds the lock for about one sync, so a longer wait means that it has been suspended.
const MAX_WAIT: Duration = Duration::from_secs(10);
const MIN_PAUSE: Duration = Duration::from_micros(200);
const MAX_PAUSE: Duration = Duration::from_millis(10);

/// The path of a hidden file beside `path`. It is named by a digest, so that its name fits the file
/// system's limit however long the name of `path` is.
pub(super) fn hidden_sibling(path: &Path, purpose: &str) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // Where the file system ignores case, two spellings of one file must share a lock.
    let digest = Sha256::digest(name.to_lowercase());
    let digest = hex::encode(&digest[..16]);
    path.with_file_name(format!("{HIDDEN_PREFIX}{digest}.{purpose}"))
}

/// A locked file that this process created. It is removed when dropped, unless it was published.
pub(super) struct StagingFile {
    file: File,
    path: Option<PathBuf>,
}

impl StagingFile {
    /// Creates and locks the staging file of `target`, waiting while another writer has it.
    #[expect(
        clippy::disallowed_methods,
        reason = "this blocks a thread while it waits for another process"
    )]
    pub(super) fn acquire(target: &Path) -> io::Result<Self> {
        let path = hidden_sibling(target, "lock");
        let started = Instant::now();
        let mut pause = MIN_PAUSE;
        loop {
            if let Some(staged) = Self::try_acquire(&path)? {
                return Ok(staged);
            }
            if started.elapsed() > MAX_WAIT {
                let cause = format!("another process holds the file lock {}", path.display());
                return Err(io::Error::new(ErrorKind::TimedOut, cause));
            }
            thread::sleep(pause);
            pause = MAX_PAUSE.min(pause * 2);
        }
    }

    fn try_acquire(path: &Path) -> io::Result<Option<Self>> {
        let created = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(path);
        match created {
            Ok(file) => Ok(try_lock_at(&file, path)?.then(|| Self {
                file,
                path: Some(path.to_owned()),
            })),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                // A file that another process left is removed rather than reused, because it has
                // that process's owner and permissions.
                let flags = OFlags::RDWR | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
                let opened = rustix::fs::open(path, flags, Mode::empty()).map_err(io::Error::from);
                if let Some(file) = if_present(opened)?.map(File::from)
                    && try_lock_at(&file, path)?
                {
                    fs::remove_file(path)?;
                }
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    pub(super) fn file(&self) -> &File {
        &self.file
    }

    /// Renames the file to `target`. The file stays locked until `self` is dropped.
    pub(super) fn publish(&mut self, target: &Path) -> io::Result<()> {
        if let Some(path) = &self.path {
            fs::rename(path, target)?;
        }
        self.path = None;
        Ok(())
    }
}

impl Drop for StagingFile {
    fn drop(&mut self) {
        if let Some(path) = &self.path {
            // If this fails, the next writer removes it.
            let _ = fs::remove_file(path);
        }
    }
}

/// Tries to lock `file`, and checks that an earlier holder of the lock has not renamed or removed
/// it.
fn try_lock_at(file: &File, path: &Path) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => is_same_file(file, path),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Whether `path` still names `file`. Comparing inode numbers is safe, because the number of an
/// open file cannot be reused.
pub(super) fn is_same_file(file: &File, path: &Path) -> io::Result<bool> {
    let opened = file.metadata()?;
    let named = if_present(fs::symlink_metadata(path))?;
    Ok(named.is_some_and(|named| (named.dev(), named.ino()) == (opened.dev(), opened.ino())))
}

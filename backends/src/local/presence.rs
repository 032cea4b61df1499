//! Tells a dead process from a slow one.
//!
//! A process holds a lock on a marker file, and the kernel releases that lock when the process
//! dies. A marker that exists but is not locked was therefore left by a dead process.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::if_present;
use super::staging::{StagingFile, hidden_sibling, is_same_file};

/// Holds the lock on a marker. The file is closed on `exec`, so a child process cannot keep the
/// lock after its parent has died.
pub(super) struct Announcement {
    marker: PathBuf,
    lock: StagingFile,
}

impl Drop for Announcement {
    fn drop(&mut self) {
        // This process is still alive, and an unlocked marker would say that it had died.
        if is_same_file(self.lock.file(), &self.marker).unwrap_or(false) {
            let _ = fs::remove_file(&self.marker);
        }
    }
}

fn marker(path: &Path) -> PathBuf {
    hidden_sibling(path, "alive")
}

pub(super) fn announce(path: &Path) -> io::Result<Announcement> {
    let marker = marker(path);
    // The file is locked before it is renamed to the marker, so it never looks abandoned.
    let mut lock = StagingFile::acquire(&marker)?;
    lock.publish(&marker)?;
    Ok(Announcement { marker, lock })
}

pub(super) fn is_abandoned(path: &Path) -> io::Result<bool> {
    let marker = marker(path);
    let Some(file) = if_present(File::open(&marker))? else {
        return Ok(false);
    };
    match file.try_lock_shared() {
        // A live owner removes the marker before it releases the lock, so the owner is dead only if
        // the marker is still there.
        Ok(()) => is_same_file(&file, &marker),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

pub(super) fn remove_marker_if_abandoned(path: &Path) -> io::Result<()> {
    if is_abandoned(path)? {
        if_present(fs::remove_file(marker(path)))?;
    }
    Ok(())
}

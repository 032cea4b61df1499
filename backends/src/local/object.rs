//! Reads, writes and removes one file.
//!
//! A version is a digest of the content. A tag comes from the inode, size and modification time, so
//! that a listing need not open any file. Those alone could be the same for two writes, because
//! inodes are reused and the kernel's timestamps are coarse. So a writer sets the modification time
//! itself, and fills the digits below the millisecond from the digest.
//!
//! The writer also makes the last digit odd. An even last digit shows that the file system or a
//! copy has lost those digits, and the tag is then the digest of the content.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{Mode, OFlags};
use sha2::{Digest, Sha256};

use super::if_present;
use super::staging::StagingFile;
use crate::{Condition, Generation, Object, Put, Tag, Version};

pub(super) fn read(path: &Path) -> io::Result<Option<Object>> {
    // Without NONBLOCK, opening a named pipe would wait for a writer.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let opened = rustix::fs::open(path, flags, Mode::empty()).map_err(io::Error::from);
    let Some(mut file) = if_present(opened)?.map(File::from) else {
        return Ok(None);
    };
    let metadata = file.metadata()?;
    require_regular(&metadata)?;
    let mut body = Vec::new();
    file.read_to_end(&mut body)?;
    let generation = generation(&metadata, &Sha256::digest(&body));
    Ok(Some(Object { body, generation }))
}

pub(super) fn write(path: &Path, body: &[u8], condition: &Condition) -> io::Result<Put> {
    // Only a regular file may be replaced. The rename would replace even a device such as
    // /dev/null.
    if let Some(metadata) = if_present(fs::metadata(path))? {
        require_regular(&metadata)?;
    }
    let mut staged = StagingFile::acquire(path)?;
    if *condition != Condition::Always {
        let current = read(path)?;
        let holds = match (condition, &current) {
            (Condition::At(version), Some(object)) => object.generation.version == *version,
            (Condition::Absent, None) => true,
            _ => false,
        };
        if !holds {
            // This may be the retry of a write that failed to sync the directory. The client will
            // read the body back and report success, so the write must be durable first.
            if current.is_some_and(|object| object.body == body) {
                sync_parent(path)?;
            }
            return Ok(Put::Refused);
        }
    }

    let digest = Sha256::digest(body);
    let mut file = staged.file();
    file.write_all(body)?;
    file.set_modified(modification_time(&digest))?;
    file.sync_all()?;
    let generation = generation(&file.metadata()?, &digest);
    staged.publish(path)?;
    Ok(match sync_parent(path) {
        Ok(()) => Put::Done(generation),
        Err(error) => Put::Unknown(format!("syncing the directory failed: {error}")),
    })
}

pub(super) fn remove(path: &Path) -> io::Result<()> {
    // The lock keeps the removal from happening between a writer's check and its rename.
    let Some(staged) = if_present(StagingFile::acquire(path))? else {
        return Ok(());
    };
    let removed = if_present(fs::remove_file(path))?;
    drop(staged);
    removed.map_or(Ok(()), |()| sync_parent(path))
}

/// Returns the tag of a file, or `None` if the modification time does not have the writer's digits
/// and the tag must be computed from the content.
pub(super) fn tag_from_metadata(metadata: &Metadata) -> Option<Tag> {
    let (seconds, nanoseconds) = (metadata.mtime(), metadata.mtime_nsec());
    let (inode, size) = (metadata.ino(), metadata.len());
    (nanoseconds % 2 == 1).then(|| Tag(format!("{inode:x}-{seconds:x}.{nanoseconds:x}-{size:x}")))
}

pub(super) fn parent(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

pub(super) fn sync_parent(path: &Path) -> io::Result<()> {
    match File::open(parent(path))?.sync_all() {
        // Some network and virtual file systems cannot sync a directory.
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::InvalidInput | ErrorKind::Unsupported
            ) =>
        {
            Ok(())
        }
        result => result,
    }
}

fn require_regular(metadata: &Metadata) -> io::Result<()> {
    if metadata.is_file() {
        Ok(())
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

fn generation(metadata: &Metadata, digest: &[u8]) -> Generation {
    let digest = hex::encode(digest);
    Generation {
        tag: tag_from_metadata(metadata).unwrap_or_else(|| Tag(digest.clone())),
        version: Version(digest),
    }
}

/// The current time, with digits from `digest` below the millisecond and an odd last digit.
#[expect(
    clippy::disallowed_methods,
    reason = "this machine's clock is the store's clock"
)]
fn modification_time(digest: &[u8]) -> SystemTime {
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    let digits = u32::from_le_bytes([digest[0], digest[1], digest[2], digest[3]]) % 1_000_000;
    UNIX_EPOCH
        + Duration::new(
            now.as_secs(),
            now.subsec_millis() * 1_000_000 + (digits | 1),
        )
}

//! Listing a directory while other processes write to it.

use std::collections::BTreeMap;
use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::path::Path;

use jiff::Timestamp;

use super::staging::HIDDEN_PREFIX;
use super::{if_present, object};
use crate::{Children, Entry, key};

const MAX_PASSES: usize = 5;

/// Lists the files at any depth below `root` whose keys start with `prefix`, except hidden ones.
pub(super) fn tree(root: &Path, prefix: &str) -> io::Result<Vec<Entry>> {
    let start = prefix.rfind('/').map_or("", |slash| &prefix[..=slash]);
    let mut directories = vec![start.to_owned()];
    let mut entries = Vec::new();
    while let Some(directory) = directories.pop() {
        for (name, found) in contents(&root.join(&directory))? {
            let key = directory.clone() + &name;
            if name.starts_with('.') || !key.starts_with(prefix) {
                continue;
            }
            match followed(&found)? {
                Some(metadata) if metadata.is_dir() => directories.push(key + "/"),
                Some(metadata) => entries.extend(entry(root, key, &metadata)?),
                None => {}
            }
        }
    }
    entries.sort_unstable_by(|left, right| left.key.cmp(&right.key));
    Ok(entries)
}

/// Lists the files directly in `directory` whose names start with `prefix`, except the store's own
/// temporary files.
pub(super) fn files(directory: &Path, prefix: &str) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for (name, found) in contents(directory)? {
        if name.starts_with(prefix)
            && !name.starts_with(HIDDEN_PREFIX)
            && let Some(metadata) = followed(&found)?
        {
            entries.extend(entry(directory, name, &metadata)?);
        }
    }
    Ok(entries)
}

/// Names what lies directly in `directory`. A link to a directory is left out, since following such
/// links may never end.
pub(super) fn children(directory: &Path) -> io::Result<Children> {
    let mut children = Children::default();
    let names = contents(directory)?.into_keys();
    for name in names.filter(|it| key::is_valid(it)) {
        let path = directory.join(&name);
        if if_present(fs::symlink_metadata(&path))?.is_some_and(|found| found.is_dir()) {
            children.folders.insert(name);
        } else if path.is_file() {
            children.objects.insert(name);
        }
    }
    Ok(children)
}

/// Reads what is in a directory, by name.
///
/// Some file systems, such as btrfs and tmpfs, can skip a name that is replaced by a rename while
/// the directory is being read. So this returns the union of at least two passes, and makes more
/// while the directory keeps changing.
fn contents(directory: &Path) -> io::Result<BTreeMap<String, DirEntry>> {
    let changed_at = || if_present(fs::metadata(directory).and_then(|found| found.modified()));
    let mut contents = BTreeMap::new();
    for pass in 1..=MAX_PASSES {
        let before = changed_at()?;
        let Some(reader) = if_present(fs::read_dir(directory))? else {
            break;
        };
        for found in reader {
            let found = found?;
            // A name that is not UTF-8 cannot be a key, so it is skipped.
            if let Ok(name) = found.file_name().into_string() {
                contents.insert(name, found);
            }
        }
        if pass > 1 && changed_at()? == before {
            break;
        }
    }
    Ok(contents)
}

/// The entry's current metadata, following a link. Asking the open directory spares the system a
/// walk of the whole path for each file.
fn followed(found: &DirEntry) -> io::Result<Option<Metadata>> {
    match if_present(found.metadata())? {
        Some(link) if link.is_symlink() => if_present(fs::metadata(found.path())),
        other => Ok(other),
    }
}

fn entry(root: &Path, key: String, metadata: &Metadata) -> io::Result<Option<Entry>> {
    if !metadata.is_file() {
        return Ok(None);
    }
    let tag = match object::tag_from_metadata(metadata) {
        Some(tag) => Some(tag),
        None => object::read(&root.join(&key))?.map(|object| object.generation.tag),
    };
    let modified = Timestamp::try_from(metadata.modified()?).map_err(io::Error::other)?;
    Ok(tag.map(|tag| Entry { key, tag, modified }))
}

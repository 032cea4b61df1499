//! The rules for keys. Every store applies the same ones, so that objects can be copied from any
//! store to any other.

use crate::{Error, Failure, Store};

const MAX_KEY_BYTES: usize = 1024;
const MAX_SEGMENT_BYTES: usize = 255;

pub(crate) fn check(store: &impl Store, key: &str) -> Result<(), Error> {
    to_result(store, key, problem(key))
}

/// Checks the prefix of a listing, whose last segment may be incomplete or empty.
pub(crate) fn check_prefix(store: &impl Store, prefix: &str) -> Result<(), Error> {
    if prefix.is_empty() {
        return Ok(());
    }
    let segments = prefix.strip_suffix('/').unwrap_or(prefix);
    to_result(store, prefix, problem(segments))
}

pub(crate) fn is_valid(key: &str) -> bool {
    problem(key).is_none()
}

fn to_result(store: &impl Store, key: &str, problem: Option<&str>) -> Result<(), Error> {
    problem.map_or(Ok(()), |problem| {
        Err(Error::Key(Failure::new(store.location(), key, problem)))
    })
}

fn problem(key: &str) -> Option<&'static str> {
    if key.len() > MAX_KEY_BYTES {
        return Some("it is longer than 1024 bytes");
    }
    // Buckets send their listings as XML, which cannot carry control characters.
    if key.chars().any(char::is_control) {
        return Some("it contains a control character");
    }
    key.split('/').find_map(|segment| {
        if segment.is_empty() {
            Some("it has an empty segment")
        } else if segment.starts_with('.') {
            // This rules out `..`, and reserves hidden names for the local store's own files.
            Some("a segment starts with a dot")
        } else if segment.len() > MAX_SEGMENT_BYTES {
            Some("a segment is longer than 255 bytes")
        } else {
            None
        }
    })
}

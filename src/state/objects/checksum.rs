//! A checksum that is stored as the first field of a JSON object.
//!
//! It shows damage that leaves valid JSON. That includes the fields of an encrypted state that are
//! readable and writable without a key, such as a node's lock. The first release wrote one only
//! for sealed objects, so any other may lack it.

use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::Objects;
use crate::state::error::StateError;

/// The first release takes the checksum of some objects for a field that it does not know, and
/// writes it back among those, where it means nothing.
pub const FIELD: &str = "check";

const START: &[u8] = b"{\"check\":\"";
const END: &[u8] = b"\",";
const DIGITS: usize = 32;

/// Inserts a digest of `json` as its first field. `json` must be an object that has fields.
pub fn add(json: &[u8]) -> Vec<u8> {
    let fields = &json[1..];
    [START, digest(fields).as_bytes(), END, fields].concat()
}

/// Whether `body` has a checksum, and matches it.
pub fn holds(body: &[u8]) -> bool {
    verified_fields(body).is_some()
}

/// All that follows the checksum, if that is right.
fn verified_fields(body: &[u8]) -> Option<&[u8]> {
    let (stored, rest) = body.strip_prefix(START)?.split_at_checked(DIGITS)?;
    (rest.strip_prefix(END)).filter(|fields| digest(fields).as_bytes() == stored)
}

/// The digest of the object that has `fields` after its opening brace.
fn digest(fields: &[u8]) -> String {
    let digest = Sha256::new_with_prefix("{").chain_update(fields);
    hex::encode(&digest.finalize()[..DIGITS / 2])
}

/// Parses a body and verifies its checksum. A body that has none is damaged if `needs_checksum`
/// is true of its content.
pub fn parse<T: DeserializeOwned>(
    objects: &Objects,
    key: &str,
    body: &[u8],
    needs_checksum: impl Fn(&T) -> bool,
) -> Result<T, StateError> {
    let mismatch = || objects.damaged(key, "its content does not match its checksum");
    if !body.starts_with(START) {
        let value = objects.parse(key, body)?;
        return (!needs_checksum(&value))
            .then_some(value)
            .ok_or_else(mismatch);
    }
    let fields = verified_fields(body).ok_or_else(mismatch)?;
    objects.parse(key, &[b"{", fields].concat())
}

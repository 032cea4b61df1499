//! How deep a value may be if it is to be stored.

use pravo_providers::Value;
use serde_json::Value as Json;

use super::{Problem, RunError};
use crate::graph::Addr;

/// States and plans are read with a JSON parser that stops at 128 levels, and put a few of their own
/// around an object.
const MOST_LEVELS: usize = 105;

/// Refuses a value that could be written to the state, and never be read again.
pub(super) fn check_depth(addr: &Addr, value: &Value) -> Result<(), RunError> {
    match stored_levels(value) {
        ..=MOST_LEVELS => Ok(()),
        _ => Err(RunError::node(addr, Problem::NestedTooDeeply)),
    }
}

fn stored_levels(value: &Value) -> usize {
    let deepest = match value {
        Value::List(items) => items.iter().map(stored_levels).max(),
        Value::Map(entries) => entries.values().map(stored_levels).max(),
        Value::Dynamic(ty, inner) => Some(stored_levels(inner).max(json_levels(&ty.to_json()))),
        _ => return 0,
    };
    1 + deepest.unwrap_or(0)
}

fn json_levels(json: &Json) -> usize {
    let deepest = match json {
        Json::Array(items) => items.iter().map(json_levels).max(),
        Json::Object(entries) => entries.values().map(json_levels).max(),
        _ => return 0,
    };
    1 + deepest.unwrap_or(0)
}

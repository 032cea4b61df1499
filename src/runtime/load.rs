//! Whether a run is small enough to let its providers trade memory for speed.

use pravo_providers::Value;

/// Providers keep some memory for each call, so their heaps grow with the size of the root.
const MOST_NODES: usize = 2_000;
/// A provider holds some ten copies of a value while it works on it.
const MOST_BYTES: usize = 1 << 20;

/// How much a provider is going to hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Load {
    /// So little that it may collect its garbage less often than usual.
    #[default]
    Light,
    Heavy,
}

impl Load {
    pub(super) fn of_nodes(count: usize) -> Self {
        match count {
            ..=MOST_NODES => Self::Light,
            _ => Self::Heavy,
        }
    }

    pub(super) fn of_value(value: &Value) -> Self {
        match bytes_of_text(value) {
            ..=MOST_BYTES => Self::Light,
            _ => Self::Heavy,
        }
    }
}

fn bytes_of_text(value: &Value) -> usize {
    match value.untagged() {
        Value::String(text) => text.len(),
        Value::List(items) => items.iter().map(bytes_of_text).sum(),
        Value::Map(entries) => entries.values().map(bytes_of_text).sum(),
        _ => 0,
    }
}

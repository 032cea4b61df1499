//! Fields written by a later release, which a rewrite must keep.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};

type Fields = BTreeMap<String, serde_json::Value>;

/// A node has five of these and they are nearly always empty, so each takes only a pointer's room.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Fields")]
pub struct Unrecognised(Option<Box<Fields>>);

impl Unrecognised {
    pub fn new() -> Self {
        Self(None)
    }

    pub fn remove(&mut self, name: &str) {
        if let Some(mut fields) = self.0.take() {
            fields.remove(name);
            *self = Self::from(*fields);
        }
    }
}

impl From<Fields> for Unrecognised {
    fn from(fields: Fields) -> Self {
        Self((!fields.is_empty()).then(|| Box::new(fields)))
    }
}

impl Serialize for Unrecognised {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.as_deref().into_iter().flatten())
    }
}

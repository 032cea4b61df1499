//! The attributes of a recorded object, which are most of a state.

use std::fmt;
use std::sync::Arc;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value as Json};

/// Enough room for a small object, so that its buffers need not grow.
const USUAL_BYTES: usize = 1024;
const USUAL_ENTRIES: usize = 16;

/// A JSON object, kept as text. That takes a fifth of the memory of a parsed one, and a plan looks
/// at each only once. Cloning it copies no text.
#[derive(Clone)]
pub struct Attributes {
    text: Arc<str>,
    id: Option<Arc<str>>,
}

impl Attributes {
    /// The `id` attribute, which most types have.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// Each name and its value, in the order in which they were given.
    pub fn entries(&self) -> Vec<(String, Json)> {
        let entries = serde_json::Deserializer::from_str(&self.text).deserialize_map(Entries);
        entries.expect("attributes come from the parser, or have had their depth checked")
    }

    pub fn to_map(&self) -> Map<String, Json> {
        self.entries().into_iter().collect()
    }
}

impl FromIterator<(String, Json)> for Attributes {
    fn from_iter<I: IntoIterator<Item = (String, Json)>>(entries: I) -> Self {
        let (mut text, mut id) = (Vec::with_capacity(USUAL_BYTES), None);
        let entries = entries.into_iter().inspect(|(name, value)| {
            if name == "id" {
                id = value.as_str().map(Arc::from);
            }
        });
        let written = serde_json::Serializer::new(&mut text).collect_map(entries);
        written.expect("writing to memory cannot fail");
        let text = str::from_utf8(&text).expect("JSON is UTF-8").into();
        Self { text, id }
    }
}

impl Default for Attributes {
    fn default() -> Self {
        Self::from_iter([])
    }
}

/// The order of the names does not count.
impl PartialEq for Attributes {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text || self.to_map() == other.to_map()
    }
}

impl fmt::Debug for Attributes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl Serialize for Attributes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.entries())
    }
}

impl<'de> Deserialize<'de> for Attributes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries).map(Self::from_iter)
    }
}

/// Reads an object as a list, which spares hashing its names.
struct Entries;

impl<'de> Visitor<'de> for Entries {
    type Value = Vec<(String, Json)>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut entries = Vec::with_capacity(USUAL_ENTRIES);
        while let Some(entry) = map.next_entry()? {
            entries.push(entry);
        }
        Ok(entries)
    }
}

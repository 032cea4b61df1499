//! The attributes of a recorded object, which are most of a state.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

/// A JSON object, kept as text. That takes a fifth of the memory of a parsed one, and a plan looks
/// at each only once. Cloning it copies no text.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Map<String, Json>", into = "Map<String, Json>")]
pub struct Attributes {
    text: Arc<str>,
    id: Option<Arc<str>>,
}

impl Attributes {
    /// The `id` attribute, which most types have.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    pub fn parse(&self) -> Map<String, Json> {
        let parsed = serde_json::from_str(&self.text);
        parsed.expect("attributes come from the parser, or have had their depth checked")
    }
}

impl From<Map<String, Json>> for Attributes {
    fn from(attributes: Map<String, Json>) -> Self {
        let text = serde_json::to_string(&attributes).expect("JSON has only string keys");
        Self {
            text: text.into(),
            id: attributes.get("id").and_then(Json::as_str).map(Arc::from),
        }
    }
}

impl From<Attributes> for Map<String, Json> {
    fn from(attributes: Attributes) -> Self {
        attributes.parse()
    }
}

impl Default for Attributes {
    fn default() -> Self {
        Map::new().into()
    }
}

/// The order of the keys does not count.
impl PartialEq for Attributes {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text || self.parse() == other.parse()
    }
}

impl fmt::Debug for Attributes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

//! The attributes of a recorded object, which are most of a state.

mod packing;

use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value as Json};

/// Begins a value that is a string. No other kind of JSON starts with it.
const STRING_MARK: char = '"';
const NULL: &str = "null";

/// A JSON object, packed into one text. That takes a fifth of the memory of a parsed one, and its
/// strings can be read without parsing. Cloning it copies no text.
#[derive(Clone, Default)]
pub struct Attributes {
    /// Names and values in turn. A string is there as it is, after [`STRING_MARK`], and any other
    /// value as JSON.
    text: Arc<str>,
    /// Where each name ends in `text`, and where its value does.
    ends: Arc<[(usize, usize)]>,
}

/// The value of one attribute.
pub enum Attribute<'a> {
    String(&'a str),
    Other(Json),
}

impl Attributes {
    /// The `id` attribute, which most types have. If the name is repeated the last one counts, as it
    /// does in [`Self::to_map`].
    pub fn id(&self) -> Option<&str> {
        let (_, id) = self.strings().filter(|(name, _)| *name == "id").last()?;
        Some(id)
    }

    /// Each name and its value, in the order in which they were given.
    pub fn entries(&self) -> impl Iterator<Item = (&str, Attribute<'_>)> {
        self.packed().map(|(name, value)| (name, unpack(value)))
    }

    /// Those of the entries whose value is a string.
    pub fn strings(&self) -> impl Iterator<Item = (&str, &str)> {
        (self.packed()).filter_map(|(name, value)| Some((name, value.strip_prefix(STRING_MARK)?)))
    }

    pub fn to_map(&self) -> Map<String, Json> {
        let entries = self.entries();
        (entries.map(|(name, value)| (name.to_owned(), value.into()))).collect()
    }

    fn packed(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut start = 0;
        self.ends.iter().map(move |&(name_end, value_end)| {
            let name = &self.text[start..name_end];
            start = value_end;
            (name, &self.text[name_end..value_end])
        })
    }
}

fn unpack(value: &str) -> Attribute<'_> {
    match value.strip_prefix(STRING_MARK) {
        Some(text) => Attribute::String(text),
        None if value == NULL => Attribute::Other(Json::Null),
        None => Attribute::Other(
            (value.parse()).expect("values come from the parser, or have had their depth checked"),
        ),
    }
}

impl From<Attribute<'_>> for Json {
    fn from(attribute: Attribute<'_>) -> Self {
        match attribute {
            Attribute::String(text) => text.into(),
            Attribute::Other(json) => json,
        }
    }
}

/// The order of the names does not count.
impl PartialEq for Attributes {
    fn eq(&self, other: &Self) -> bool {
        (self.text == other.text && self.ends == other.ends) || self.to_map() == other.to_map()
    }
}

impl fmt::Debug for Attributes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", Json::Object(self.to_map()))
    }
}

impl Serialize for Attribute<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::String(text) => serializer.serialize_str(text),
            Self::Other(json) => json.serialize(serializer),
        }
    }
}

impl Serialize for Attributes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.entries())
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    const EVERY_KIND: &str = concat!(
        r#"{"z":null,"":"","id":"\"é\n","text":"null","flag":true,"small":-1,"fraction":0.1,"#,
        r#""exact":1.00000000000000000001,"large":18446744073709551616,"#,
        r#""negative":-18446744073709551616,"huge":1000000000000000000000000000000000000000000,"#,
        r#""list":["a",[1.5]],"map":{"b":{},"a":"\""}}"#
    );

    #[test]
    fn every_kind_of_value_comes_back_as_it_was_given() {
        let json: Map<String, Json> = serde_json::from_str(EVERY_KIND).unwrap();
        for attributes in [
            serde_json::from_str(EVERY_KIND).unwrap(),
            Attributes::deserialize(Json::Object(json.clone())).unwrap(),
            Attributes::from_iter(json.clone()),
        ] {
            assert_eq!(serde_json::to_string(&attributes).unwrap(), EVERY_KIND);
            assert_eq!(attributes.to_map(), json);
            let strings = [("", ""), ("id", "\"é\n"), ("text", "null")];
            assert!(attributes.strings().eq(strings));
            assert_eq!(attributes.id(), Some("\"é\n"));
        }
    }

    #[test]
    fn objects_are_equal_by_their_entries_and_not_by_their_text() {
        let parse = |text| serde_json::from_str::<Attributes>(text).unwrap();
        assert_eq!(parse(r#"{"a":1,"b":2}"#), parse(r#"{"b":2, "a":1}"#));
        assert_ne!(parse(r#"{"a":12}"#), parse(r#"{"a1":2}"#));
        assert_eq!(parse("{}"), Attributes::default());
    }
}

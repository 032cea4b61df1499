//! Packing an object into [`Attributes`], from its entries or while it is parsed.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

use super::{Attributes, NULL, STRING_MARK};

/// Enough room for a small object, so that its buffers need not grow.
const USUAL_BYTES: usize = 1024;
const USUAL_ENTRIES: usize = 32;

impl FromIterator<(String, Json)> for Attributes {
    fn from_iter<I: IntoIterator<Item = (String, Json)>>(entries: I) -> Self {
        let (mut text, mut ends) = (String::with_capacity(USUAL_BYTES), Vec::new());
        for (name, value) in entries {
            text.push_str(&name);
            let name_end = text.len();
            AppendValue(&mut text).json(&value);
            ends.push((name_end, text.len()));
        }
        let (text, ends) = (text.into(), ends.into());
        Self { text, ends }
    }
}

impl<'de> Deserialize<'de> for Attributes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Packing)
    }
}

/// Packs an object as it is read, with no copy of its names and strings in between.
struct Packing;

impl<'de> Visitor<'de> for Packing {
    type Value = Attributes;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Attributes, A::Error> {
        let mut text = String::with_capacity(USUAL_BYTES);
        let mut ends = Vec::with_capacity(USUAL_ENTRIES);
        while map.next_key_seed(AppendName(&mut text))?.is_some() {
            let name_end = text.len();
            map.next_value_seed(AppendValue(&mut text))?;
            ends.push((name_end, text.len()));
        }
        let (text, ends) = (text.into(), ends.into());
        Ok(Attributes { text, ends })
    }
}

struct AppendName<'a>(&'a mut String);

impl<'de> DeserializeSeed<'de> for AppendName<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for AppendName<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a name")
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<(), E> {
        self.0.push_str(name);
        Ok(())
    }
}

struct AppendValue<'a>(&'a mut String);

impl AppendValue<'_> {
    fn string(self, text: &str) {
        self.0.push(STRING_MARK);
        self.0.push_str(text);
    }

    fn json(self, value: &Json) {
        match value {
            Json::String(text) => self.string(text),
            Json::Null => self.0.push_str(NULL),
            Json::Number(number) => self.0.push_str(number.as_str()),
            _ => self.0.push_str(&value.to_string()),
        }
    }

    fn plain<E>(self, value: impl Into<Json>) -> Result<(), E> {
        self.json(&value.into());
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for AppendValue<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for AppendValue<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any JSON value")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        self.string(text);
        Ok(())
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        self.plain(())
    }

    fn visit_bool<E: Error>(self, flag: bool) -> Result<(), E> {
        self.plain(flag)
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<(), E> {
        self.plain(number)
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<(), E> {
        self.plain(number)
    }

    fn visit_u128<E: Error>(self, number: u128) -> Result<(), E> {
        self.plain(serde_json::Number::from(number))
    }

    fn visit_i128<E: Error>(self, number: i128) -> Result<(), E> {
        self.plain(serde_json::Number::from(number))
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<(), E> {
        self.plain(number)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<(), A::Error> {
        self.plain(Json::deserialize(SeqAccessDeserializer::new(items))?)
    }

    /// A number that no native type holds exactly comes as a map too.
    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<(), A::Error> {
        self.plain(Json::deserialize(MapAccessDeserializer::new(entries))?)
    }
}

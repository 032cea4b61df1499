//! Lets serde read a [`Value`].
//!
//! Serde's own messages quote the value that they reject, which could be a secret. So this
//! deserializer checks each type itself, and its errors say only what was expected and where.
//!
//! A section is a struct with `deny_unknown_fields`. Its serde name says what belongs in it, such
//! as "a setting of a role", and is used in the message about an unknown setting.

use serde::de::value::{SeqDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, MapAccess, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

use super::{Mistake, SettingsError, Value};

type Outcome<T> = Result<T, SettingsError>;

impl<'de> Deserializer<'de> for &Value {
    type Error = SettingsError;

    /// Every setting is a string, unless one of the other methods reads it.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        visitor.visit_str(self.as_text().ok_or(Mistake::NotText)?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        match self {
            Value::Bool(flag) => visitor.visit_bool(*flag),
            _ => Err(Mistake::NotABool.into()),
        }
    }

    /// A setting is optional only in that it may be left out. A null does not stand for that.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        visitor.visit_some(self)
    }

    /// Every list among the settings holds strings, and at least one.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        let texts: Option<Vec<&str>> = match self {
            Value::List(items) if !items.is_empty() => items.iter().map(Value::as_text).collect(),
            _ => None,
        };
        visitor.visit_seq(SeqDeserializer::new(
            texts.ok_or(Mistake::NotAList)?.into_iter(),
        ))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _variants: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        visitor.visit_enum(StrDeserializer::new(
            self.as_text().ok_or(Mistake::NotText)?,
        ))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        let Value::Section(entries) = self else {
            return Err(Mistake::NotASection.into());
        };
        if let Some((key, _)) = entries.iter().find(|(_, value)| *value == Value::Unset) {
            return Err(SettingsError::at(key, Mistake::Unset));
        }
        // Unknown settings go first, since a misspelt name often explains the other mistakes.
        let is_known = |(key, _): &&(String, Value)| fields.contains(&key.as_str());
        let (known, mut entries): (Vec<_>, Vec<_>) = entries.iter().partition(is_known);
        entries.extend(known);
        visitor.visit_map(Section {
            name,
            entries: entries.into_iter(),
            current: None,
        })
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct tuple tuple_struct map identifier
    }
}

/// Hands out the settings of one section, and adds the setting's name to each error.
struct Section<'a> {
    name: &'static str,
    entries: std::vec::IntoIter<&'a (String, Value)>,
    current: Option<&'a (String, Value)>,
}

impl<'de> MapAccess<'de> for Section<'_> {
    type Error = SettingsError;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Outcome<Option<K::Value>> {
        self.current = self.entries.next();
        let Some((key, _)) = self.current else {
            return Ok(None);
        };
        let key: Outcome<_> = seed.deserialize(StrDeserializer::new(key));
        key.map(Some).map_err(|mut error| {
            if let Mistake::UnknownSetting { expected, .. } = &mut error.problem {
                *expected = self.name;
            }
            error
        })
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Outcome<S::Value> {
        let (key, value) = self.current.expect("serde asks for a key before its value");
        seed.deserialize(value).map_err(|error| error.under(key))
    }
}

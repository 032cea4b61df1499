//! Values as providers see them, their types, and their encodings.

mod convert;
mod json;
mod msgpack;
mod number;
mod path;
mod plain;
mod types;

use std::collections::BTreeMap;

pub use convert::normalize;
pub use number::{Number, NumberError};
pub use path::{AttributePath, PathError, Step};
pub use types::Type;

/// A value whose type is kept beside it, in a schema.
///
/// Decoding and conforming put sets in a canonical order, so that `==` compares what a provider
/// would. Two unknowns are equal here, though nothing is known of what they will become.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    #[default]
    Null,
    Unknown,
    Bool(bool),
    Number(Number),
    String(String),
    /// A list, a set or a tuple.
    List(Vec<Value>),
    /// A map or an object.
    Map(BTreeMap<String, Value>),
    /// A value in a place where the schema allows any type, with the type that it has.
    Dynamic(Box<Type>, Box<Value>),
}

impl Value {
    /// A map or an object with these entries.
    pub fn map<K: Into<String>>(entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        let entries = entries.into_iter().map(|(key, value)| (key.into(), value));
        // Collecting a map compiles a sort for each type of iterator, so all go through one.
        Self::Map(BTreeMap::from_iter(Vec::from_iter(entries)))
    }

    /// The value itself, without the type that [`Value::Dynamic`] attaches to it.
    pub fn untagged(&self) -> &Self {
        match self {
            Self::Dynamic(_, value) => value.untagged(),
            value => value,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.untagged(), Self::Null)
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.untagged(), Self::Unknown)
    }

    /// Whether there is no unknown at any depth.
    pub fn is_wholly_known(&self) -> bool {
        match self {
            Self::Unknown => false,
            Self::List(items) => items.iter().all(Self::is_wholly_known),
            Self::Map(entries) => entries.values().all(Self::is_wholly_known),
            Self::Dynamic(_, value) => value.is_wholly_known(),
            _ => true,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self.untagged() {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        match self.untagged() {
            Self::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&BTreeMap<String, Value>> {
        match self.untagged() {
            Self::Map(entries) => Some(entries),
            _ => None,
        }
    }

    /// An attribute of an object or an element of a map.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.as_map()?.get(key)
    }

    /// The value at `path`. Whatever lies inside an unknown is unknown.
    pub fn at(&self, path: &AttributePath) -> Option<&Self> {
        path.steps()
            .iter()
            .try_fold(self, |value, step| match step {
                _ if value.is_unknown() => Some(value.untagged()),
                Step::Key(key) => value.get(key),
                Step::Index(index) => value.as_list()?.get(*index),
            })
    }

    /// Where the unknowns are.
    pub fn unknown_paths(&self) -> Vec<AttributePath> {
        match self.untagged() {
            Self::Unknown => vec![AttributePath::default()],
            value => value
                .children()
                .flat_map(|(step, child)| {
                    let paths = child.unknown_paths().into_iter();
                    paths.map(move |path| path.under(step.clone()))
                })
                .collect(),
        }
    }

    pub(crate) fn ensure_known(&self) -> Result<(), ValueError> {
        match self.unknown_paths().into_iter().next() {
            None => Ok(()),
            Some(path) => Err(ValueError {
                path,
                message: "the value is not known yet".to_owned(),
            }),
        }
    }

    /// Like [`Value::get`], with null for what is absent.
    pub(crate) fn field(&self, key: &str) -> &Self {
        self.get(key).unwrap_or(&Self::Null)
    }

    /// One step down: null for what is absent, and unknown inside an unknown.
    pub(crate) fn child(&self, step: &Step) -> &Self {
        match step {
            _ if self.is_unknown() => &Self::Unknown,
            Step::Key(key) => self.field(key),
            Step::Index(index) => self
                .as_list()
                .and_then(|items| items.get(*index))
                .unwrap_or(&Self::Null),
        }
    }

    /// Whether both are lists of one length, or maps with the same keys.
    pub(crate) fn has_same_children(&self, other: &Self) -> bool {
        match (self.untagged(), other.untagged()) {
            (Self::List(left), Self::List(right)) => left.len() == right.len(),
            (Self::Map(left), Self::Map(right)) => left.keys().eq(right.keys()),
            _ => false,
        }
    }

    /// The elements of a list or the entries of a map.
    pub fn children(&self) -> impl Iterator<Item = (Step, &Self)> {
        let items = self.as_list().into_iter().flatten().enumerate();
        let entries = self.as_map().into_iter().flatten();
        items
            .map(|(index, item)| (Step::Index(index), item))
            .chain(entries.map(|(key, value)| (Step::Key(key.clone()), value)))
    }

    pub(crate) fn replace_unknowns_with_null(&mut self) {
        match self {
            Self::Unknown => *self = Self::Null,
            Self::List(items) => items.iter_mut().for_each(Self::replace_unknowns_with_null),
            Self::Map(entries) => entries
                .values_mut()
                .for_each(Self::replace_unknowns_with_null),
            Self::Dynamic(_, value) => value.replace_unknowns_with_null(),
            _ => {}
        }
    }

    /// A set in canonical order. Elements with unknowns stay distinct, as they may yet differ.
    pub(crate) fn set(mut items: Vec<Self>) -> Self {
        items.sort();
        items.dedup_by(|left, right| left == right && left.is_wholly_known());
        Self::List(items)
    }

    /// Attaches a type, unless it says nothing.
    pub(crate) fn tagged(actual: Type, value: Self) -> Self {
        match actual {
            Type::Dynamic => value,
            actual => Self::Dynamic(Box::new(actual), Box::new(value)),
        }
    }

    /// What kind of value this is, for messages. Messages never hold the value: it may be secret.
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Unknown => "an unknown value",
            Self::Bool(_) => "a bool",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::List(_) => "a list",
            Self::Map(_) => "a struct",
            Self::Dynamic(_, value) => value.kind(),
        }
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<i64> for Value {
    fn from(value: i64) -> Self {
        Self::Number(value.into())
    }
}

impl From<&str> for Value {
    fn from(value: &str) -> Self {
        Self::String(value.to_owned())
    }
}

impl From<String> for Value {
    fn from(value: String) -> Self {
        Self::String(value)
    }
}

/// A value that does not fit its type or its encoding. Displays as `PATH: message`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path}{}{message}", if path.is_empty() { "" } else { ": " })]
pub struct ValueError {
    pub path: AttributePath,
    pub message: String,
}

impl ValueError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self {
            path: AttributePath::default(),
            message: message.into(),
        }
    }

    pub(crate) fn expected(expected: &Type, found: &str) -> Self {
        Self::new(format!("expected {}, found {found}", expected.kind()))
    }

    /// The same error, seen from the value that holds the faulty one.
    pub(crate) fn under(mut self, step: impl Into<Step>) -> Self {
        self.path = self.path.under(step.into());
        self
    }
}

//! Fitting a value to a type. The decoders share its rules for collections and strings.

use std::collections::BTreeMap;

use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::plain::parse_number;
use super::{Type, Value, ValueError};

impl Type {
    /// Gives an untyped value this type: absent attributes become null, sets are put in order,
    /// strings are normalised, and dynamic values are tagged with the type that they have.
    /// Primitives convert to and from strings, as they do in OpenTofu.
    pub fn conform(&self, value: Value) -> Result<Value, ValueError> {
        match (self, value) {
            (_, value @ (Value::Null | Value::Unknown)) => Ok(value),
            (Self::Dynamic, value) => match Self::infer(&value) {
                Self::Dynamic => self.conform(value.untagged().clone()),
                actual => {
                    let value = actual.conform(value)?;
                    Ok(Value::tagged(actual, value))
                }
            },
            (_, Value::Dynamic(_, value)) => self.conform(*value),
            (Self::Bool, value @ Value::Bool(_)) => Ok(value),
            (Self::Number, Value::Number(number)) => Ok(Value::Number(number.as_it_returns())),
            (Self::String, Value::String(text)) => Ok(Value::String(normalize(text))),
            (Self::String, Value::Number(number)) => Ok(number.to_string().into()),
            (Self::String, Value::Bool(value)) => Ok(value.to_string().into()),
            (Self::Number, Value::String(text)) => parse_number(&text)
                .map(|number| Value::Number(number.as_it_returns()))
                .map_err(|_| ValueError::expected(self, "a string")),
            (Self::Bool, Value::String(text)) => text
                .parse()
                .map(Value::Bool)
                .map_err(|_| ValueError::expected(self, "a string")),
            (_, Value::List(items)) => {
                let element = self.common_element(&items)?;
                self.build_list(items, |expected, item| {
                    conform_element(expected, element.as_ref(), item)
                })
            }
            (_, Value::Map(entries)) => {
                let element = self.common_element(entries.values())?;
                self.build_map(entries, |expected, entry| {
                    conform_element(expected, element.as_ref(), entry)
                })
            }
            (_, value) => Err(ValueError::expected(self, value.kind())),
        }
    }

    /// The one type that the elements take when this is a collection of any type.
    fn common_element<'a>(
        &self,
        elements: impl IntoIterator<Item = &'a Value>,
    ) -> Result<Option<Self>, ValueError> {
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element)
                if **element == Self::Dynamic =>
            {
                (elements.into_iter().map(Self::infer))
                    .try_fold(Self::Dynamic, unify)
                    .map(Some)
                    .ok_or_else(|| ValueError::new("all elements must have the same type"))
            }
            _ => Ok(None),
        }
    }

    /// Makes a list, a set or a tuple of this type, reading each item with `read`.
    pub(super) fn build_list<T>(
        &self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        read: impl Fn(&Self, T) -> Result<Value, ValueError>,
    ) -> Result<Value, ValueError> {
        let items = items.into_iter();
        let types = self.item_types(items.len())?;
        let items = (items.zip(types).enumerate())
            .map(|(index, (item, expected))| {
                read(expected, item).map_err(|error| error.under(index))
            })
            .collect::<Result<_, _>>()?;
        Ok(if matches!(self, Self::Set(_)) {
            Value::set(items)
        } else {
            Value::List(items)
        })
    }

    /// The types of the items of a list of this length, if this type allows such a list.
    pub(super) fn item_types(
        &self,
        length: usize,
    ) -> Result<impl Iterator<Item = &Self>, ValueError> {
        match self {
            Self::Tuple(elements) if elements.len() != length => Err(ValueError::new(format!(
                "expected {} elements, found {length}",
                elements.len()
            ))),
            Self::List(_) | Self::Set(_) | Self::Tuple(_) => {
                Ok((0..length).filter_map(|index| self.item(index)))
            }
            _ => Err(ValueError::expected(self, "a list")),
        }
    }

    /// Makes a map or an object of this type, reading each entry with `read`.
    pub(super) fn build_map<T>(
        &self,
        entries: impl IntoIterator<Item = (String, T)>,
        read: impl Fn(&Self, T) -> Result<Value, ValueError>,
    ) -> Result<Value, ValueError> {
        if !matches!(self, Self::Map(_) | Self::Object(_)) {
            return Err(ValueError::expected(self, "a struct"));
        }
        let mut map = BTreeMap::new();
        for (key, entry) in entries {
            let key = normalize(key);
            let expected = self
                .entry(&key)
                .ok_or_else(|| ValueError::no_such_attribute(&key))?;
            let value = read(expected, entry).map_err(|error| error.under(&key))?;
            map.insert(key, value);
        }
        if let Self::Object(attributes) = self
            && attributes.len() != map.len()
        {
            for name in attributes.keys() {
                map.entry(name.clone()).or_default();
            }
        }
        Ok(Value::Map(map))
    }

    /// The entries to encode for a map or an object of this type: for an object, every attribute.
    pub(super) fn typed_entries<'a>(
        &'a self,
        entries: &'a BTreeMap<String, Value>,
    ) -> Result<Vec<(&'a String, &'a Self, &'a Value)>, ValueError> {
        match self {
            Self::Map(element) => Ok(entries
                .iter()
                .map(|(key, value)| (key, &**element, value))
                .collect()),
            Self::Object(attributes) => {
                match entries.keys().find(|key| !attributes.contains_key(*key)) {
                    Some(stray) => Err(ValueError::no_such_attribute(stray)),
                    None => Ok((attributes.iter())
                        .map(|(name, expected)| {
                            (name, expected, entries.get(name).unwrap_or(&Value::Null))
                        })
                        .collect()),
                }
            }
            _ => Err(ValueError::expected(self, "a struct")),
        }
    }
}

impl ValueError {
    pub(crate) fn no_such_attribute(name: &str) -> Self {
        Self::new("the schema has no such attribute").under(name)
    }
}

fn conform_element(
    expected: &Type,
    common: Option<&Type>,
    value: Value,
) -> Result<Value, ValueError> {
    match common {
        Some(common) => Ok(Value::tagged(common.clone(), common.conform(value)?)),
        None => expected.conform(value),
    }
}

/// A type that values of both types convert to.
fn unify(left: Type, right: Type) -> Option<Type> {
    use Type::{Bool, Dynamic, List, Map, Number, Object, String, Tuple};
    Some(match (left, right) {
        (left, right) if left == right => left,
        (Dynamic, other) | (other, Dynamic) => other,
        (String, Bool | Number) | (Bool | Number, String) => String,
        (Tuple(left), Tuple(right)) if left.len() == right.len() => Tuple(
            left.into_iter()
                .zip(right)
                .map(|(left, right)| unify(left, right))
                .collect::<Option<_>>()?,
        ),
        (Tuple(left), Tuple(right)) => {
            Type::list(left.into_iter().chain(right).try_fold(Dynamic, unify)?)
        }
        (List(element), Tuple(elements)) => {
            Type::list(elements.into_iter().try_fold(*element, unify)?)
        }
        (Object(left), Object(right)) if left.keys().eq(right.keys()) => Object(
            (left.into_iter().zip(right.into_values()))
                .map(|((name, left), right)| Some((name, unify(left, right)?)))
                .collect::<Option<_>>()?,
        ),
        (Object(left), Object(right)) => Type::map(
            left.into_values()
                .chain(right.into_values())
                .try_fold(Dynamic, unify)?,
        ),
        (Map(element), Object(attributes)) => {
            Type::map(attributes.into_values().try_fold(*element, unify)?)
        }
        _ => return None,
    })
}

/// The text as a provider is given it: providers compare strings in Unicode's composed form.
pub fn normalize(text: String) -> String {
    if text.is_ascii() || is_nfc(&text) {
        text
    } else {
        text.nfc().collect()
    }
}

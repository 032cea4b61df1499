//! What the families of functions share.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHasher};
use unicode_normalization::char::is_combining_mark;
use unicode_segmentation::UnicodeSegmentation;

use crate::{Call, Data, Function, FunctionError, Parameter, Type, Value, limits};

pub(super) type Outcome<T = Value> = Result<T, FunctionError>;

pub(super) fn string(name: &str) -> Parameter {
    Parameter::new(name, Type::String)
}

pub(super) fn number(name: &str) -> Parameter {
    Parameter::new(name, Type::Number)
}

pub(super) fn any(name: &str) -> Parameter {
    Parameter::new(name, Type::Any)
}

pub(super) fn list(name: &str, element: Type) -> Parameter {
    Parameter::new(name, Type::list(element))
}

/// A parameter that also takes nulls and unknowns, with or without a type.
pub(super) fn anything(name: &str) -> Parameter {
    any(name).allow_null().allow_unknown().allow_untyped()
}

/// A function that takes strings with these names, and never returns null.
pub(super) fn of_strings(
    name: &'static str,
    parameters: &[&str],
    returns: Type,
    body: fn(&Call<'_>) -> Outcome,
) -> Function {
    let function = Function::new(name, returns, body).never_null();
    (parameters.iter()).fold(function, |function, name| function.parameter(string(name)))
}

/// Fails because of the argument at an index.
pub(super) fn refuse<T>(index: usize, message: impl ToString) -> Outcome<T> {
    Err(FunctionError::argument(index, message))
}

/// Fails because an argument has the wrong type.
pub(super) fn require<T>(index: usize, wanted: &str, found: &Type) -> Outcome<T> {
    refuse(index, format!("{wanted} is required, not {}", found.name()))
}

/// Fails over an argument for which OpenTofu might have a result, so that `try` does not hide it.
pub(super) fn past_limit<T>(index: usize, message: impl ToString) -> Outcome<T> {
    Err(FunctionError {
        argument: Some(index),
        ..FunctionError::limit(message)
    })
}

/// Checks the size of a result before it is built.
pub(super) fn reserve(size: usize) -> Outcome<()> {
    if size as u64 <= limits::VALUE_SIZE {
        return Ok(());
    }
    let limit = limits::VALUE_SIZE >> 20;
    Err(FunctionError::limit(format!(
        "the result would be larger than the limit of {limit} MiB"
    )))
}

/// Checks how deep a decoder is within its input.
pub(super) fn descend(depth: u32) -> Outcome<u32> {
    if depth < limits::VALUE_DEPTH {
        return Ok(depth + 1);
    }
    let limit = limits::VALUE_DEPTH;
    past_limit(
        0,
        format!("it nests deeper than the limit of {limit} levels"),
    )
}

/// The string that decoding the first argument gave. OpenTofu would carry on with any bytes, and
/// damage them when it stores them.
pub(super) fn decoded_text(bytes: Vec<u8>) -> Outcome {
    match String::from_utf8(bytes) {
        Ok(text) => Ok(text.into()),
        Err(_) => past_limit(0, "the result is not UTF-8, and a string holds only text"),
    }
}

/// The grapheme clusters of a text by the rules of Unicode 15, which OpenTofu follows. Later
/// versions also join an Indic consonant to the sign before it, and that is undone here.
pub(super) fn clusters(text: &str) -> impl Iterator<Item = &str> {
    let is_consonant = |c: char| c.is_alphabetic() && format!("a{c}").graphemes(true).count() == 2;
    text.graphemes(true).flat_map(move |mut rest| {
        std::iter::from_fn(move || {
            let mut pairs = rest.chars().zip(rest.char_indices().skip(1));
            let joint = pairs.find(|&(sign, (_, next))| {
                (is_combining_mark(sign) || sign == '\u{200d}') && is_consonant(next)
            });
            let cluster;
            (cluster, rest) = rest.split_at(joint.map_or(rest.len(), |(_, (offset, _))| offset));
            Some(cluster).filter(|cluster| !cluster.is_empty())
        })
    })
}

pub(super) fn unknown(call: &Call<'_>) -> Outcome {
    Ok(Value::unknown(call.return_type.clone()))
}

pub(super) fn element_of(collection: &Type) -> Type {
    collection.element().cloned().unwrap_or(Type::Any)
}

/// A list, set or tuple, whichever the function's return type is.
pub(super) fn sequence(call: &Call<'_>, elements: impl IntoIterator<Item = Value>) -> Value {
    match call.return_type {
        Type::List(_) => Value::list(element_of(call.return_type), elements),
        Type::Set(_) => Value::set(element_of(call.return_type), elements),
        _ => Value::tuple(elements),
    }
}

/// Like [`sequence`], for elements of several arguments. If one of those is empty, the return type
/// may leave the elements' type open, and the elements then decide it.
pub(super) fn combined(call: &Call<'_>, elements: Vec<Value>) -> Outcome {
    if elements.is_empty() || !call.return_type.element().is_some_and(Type::has_any) {
        return Ok(sequence(call, elements));
    }
    match (Value::common_type(&elements), call.return_type) {
        (Some(element), Type::Set(_)) => Ok(Value::set(element, elements)),
        (Some(element), _) => Ok(Value::list(element, elements)),
        (None, _) => Err(FunctionError::new("the elements have no common type")),
    }
}

pub(super) fn converted(call: &Call<'_>, index: usize, ty: &Type) -> Outcome {
    (call.arguments[index].convert(ty))
        .map_err(|error| FunctionError::conversion(index, &error, &error))
}

pub(super) fn types_of(values: &[Value]) -> Vec<Type> {
    values.iter().map(Value::ty).collect()
}

/// Wholly known values, among which an equal one is found in constant time.
#[derive(Default)]
pub(super) struct Seen<'a>(FxHashMap<u64, Vec<&'a Value>>);

impl<'a> Seen<'a> {
    pub fn of(values: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut seen = Self::default();
        for value in values {
            seen.insert(value);
        }
        seen
    }

    pub fn contains(&self, value: &Value) -> bool {
        let mut alike = self.0.get(&hash(value)).into_iter().flatten();
        alike.any(|other| other.known_equal(value) == Some(true))
    }

    /// Adds a value, and tells whether it is new.
    pub fn insert(&mut self, value: &'a Value) -> bool {
        let is_new = !self.contains(value);
        if is_new {
            self.0.entry(hash(value)).or_default().push(value);
        }
        is_new
    }
}

fn hash(value: &Value) -> u64 {
    let mut hasher = FxHasher::default();
    match value.data() {
        Data::Bool(truth) => truth.hash(&mut hasher),
        Data::String(text) => text.hash(&mut hasher),
        Data::Number(number) if number.is_integer() => number.to_bigint().hash(&mut hasher),
        Data::Number(number) => number.to_string().hash(&mut hasher),
        Data::Set(elements) => hasher.write_u64(elements.iter().fold(0, |sum, e| sum ^ hash(e))),
        _ => {
            let keys = value.as_map().into_iter().flat_map(|map| map.keys());
            keys.for_each(|key| key.hash(&mut hasher));
            (value.children()).for_each(|child| hasher.write_u64(hash(child)));
        }
    }
    hasher.finish()
}

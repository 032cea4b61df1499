//! Functions of maps and objects.

use std::collections::BTreeMap;

use super::support::{
    Outcome, any, anything, converted, element_of, list, refuse, require, sequence, string,
    types_of, unknown,
};
use crate::{Call, Data, Function, FunctionError, Marks, Parameter, Str, Type, Value};

const MAPPING: &str = "a map or object";

pub(super) fn functions() -> Vec<Function> {
    let lists = || Type::map(Type::list(Type::String));
    vec![
        Function::generic("keys", keys_type, keys)
            .parameter(any("inputMap").allow_unknown().allow_marked())
            .never_null(),
        Function::generic("values", values_type, values)
            .parameter(any("mapping").allow_marked())
            .never_null(),
        Function::generic("lookup", lookup_type, lookup)
            .parameter(any("inputMap").allow_marked())
            .parameter(string("key").allow_marked())
            .variadic(anything("default").allow_marked()),
        Function::generic("merge", merge_type, merge)
            .variadic(any("maps").allow_null().allow_untyped().allow_marked())
            .never_null(),
        Function::new("transpose", lists(), transpose)
            .parameter(Parameter::new("values", lists()))
            .never_null(),
        Function::generic("zipmap", zip_type, zip)
            .parameter(list("keys", Type::String).allow_marked())
            .parameter(any("values").allow_marked())
            .never_null(),
    ]
}

/// A map or an object, whichever the function's return type is.
fn mapping(call: &Call<'_>, entries: impl IntoIterator<Item = (Str, Value)>) -> Value {
    match call.return_type {
        Type::Map(_) => Value::map(element_of(call.return_type), entries),
        _ => Value::object(entries),
    }
}

fn keys_type(arguments: &[Value]) -> Outcome<Type> {
    match arguments[0].ty() {
        Type::Map(_) => Ok(Type::list(Type::String)),
        Type::Object(object) => Ok(Type::tuple(vec![Type::String; object.attributes().len()])),
        other => require(0, MAPPING, &other),
    }
}

fn keys(call: &Call<'_>) -> Outcome {
    let map = &call.arguments[0];
    let keys = match map.ty() {
        Type::Object(object) => Value::tuple(object.attributes().keys().cloned().map(Value::from)),
        _ if !map.is_known() => unknown(call)?,
        _ => sequence(call, map.pairs().map(|(key, _)| key)),
    };
    Ok(keys.with_marks(map.marks()))
}

fn values_type(arguments: &[Value]) -> Outcome<Type> {
    match arguments[0].ty() {
        Type::Map(element) => Ok(Type::List(element)),
        Type::Object(object) => Ok(Type::tuple(object.attributes().values().cloned())),
        other => require(0, MAPPING, &other),
    }
}

fn values(call: &Call<'_>) -> Outcome {
    let map = &call.arguments[0];
    Ok(sequence(call, map.children().cloned()).with_marks(map.marks()))
}

fn no_such_key<T>(key: &str) -> Outcome<T> {
    refuse(
        1,
        format!("there is no key {key:?}, and no default is given"),
    )
}

fn lookup_type(arguments: &[Value]) -> Outcome<Type> {
    if arguments.len() > 3 {
        return refuse(3, "too many arguments: it takes two or three");
    }
    let default = arguments.get(2);
    match (arguments[0].ty(), arguments[1].as_str()) {
        (Type::Map(element), _) => match default.map(|default| default.convert(&element)) {
            Some(Err(error)) => {
                let message = format!("it must have the elements' type: {error}");
                Err(FunctionError::conversion(2, &error, message))
            }
            _ => Ok(Type::clone(&element)),
        },
        (Type::Object(_), None) => Ok(Type::Any),
        (Type::Object(object), Some(key)) => {
            let ty = object.get(key).cloned().or_else(|| default.map(Value::ty));
            ty.map_or_else(|| no_such_key(key), Ok)
        }
        (other, _) => require(0, MAPPING, &other),
    }
}

fn lookup(call: &Call<'_>) -> Outcome {
    let key = call.string(1)?;
    let found = match call.map(0)?.get(key) {
        Some(found) => found.clone(),
        None if call.arguments.len() == 3 => converted(call, 2, call.return_type)?,
        None => return no_such_key(key),
    };
    Ok(found.with_marks(call.arguments[0].marks() | call.arguments[1].marks()))
}

/// Arguments of one type give that type, and any others an object.
fn merge_type(arguments: &[Value]) -> Outcome<Type> {
    let types = types_of(arguments);
    for (index, ty) in types.iter().enumerate() {
        if *ty == Type::Any {
            return Ok(Type::Any);
        } else if !ty.is_mapping() {
            return require(index, MAPPING, ty);
        }
    }
    if let Some(first) = types.first()
        && types.iter().all(|ty| ty == first)
    {
        return Ok(first.clone());
    }
    let mut attributes = BTreeMap::new();
    for (argument, ty) in arguments.iter().zip(types) {
        match (argument.data(), ty) {
            (Data::Null(_), _) => {}
            (_, Type::Object(object)) => attributes.extend(object.attributes().clone()),
            (Data::Map(map), _) => attributes.extend(map.iter().map(|(k, v)| (k.clone(), v.ty()))),
            _ => return Ok(Type::Any),
        }
    }
    Ok(Type::object(attributes))
}

fn merge(call: &Call<'_>) -> Outcome {
    let (mut entries, mut marks) = (Vec::new(), Marks::NONE);
    for (index, map) in call.arguments.iter().enumerate() {
        if map.is_null() {
            continue;
        }
        marks |= map.marks();
        // The type rule checks nothing after a null of no type, so an empty list passes there.
        if map.known_length() != Some(0) {
            entries.extend(call.map(index)?.clone());
        }
    }
    let merged = mapping(call, entries);
    match merged.ty().conforms_to(call.return_type) {
        true => Ok(merged.with_marks(marks)),
        false => refuse(0, "every object is null"),
    }
}

fn transpose(call: &Call<'_>) -> Outcome {
    if !call.arguments[0].is_wholly_known() {
        return unknown(call);
    }
    let mut transposed = BTreeMap::<Str, Vec<Value>>::new();
    for (key, list) in call.map(0)? {
        if list.is_null() || list.children().any(Value::is_null) {
            return refuse(0, format!("the list of {key:?} is null, or holds a null"));
        }
        for element in list.children().filter_map(Value::as_str) {
            let keys = transposed.entry(element.clone()).or_default();
            keys.push(key.clone().into());
        }
    }
    let entries = transposed.into_iter();
    let entries = entries.map(|(key, list)| (key, Value::list(Type::String, list)));
    Ok(mapping(call, entries))
}

/// Pairs wholly known keys with values or their types.
fn zipped<T: Clone>(keys: &Value, values: &[T]) -> Outcome<Vec<(Str, T)>> {
    let (count, wanted) = (keys.children().count(), values.len());
    if count != wanted {
        return refuse(0, format!("there are {count} keys for {wanted} values"));
    }
    let pairs = keys.children().zip(values).enumerate();
    let pairs = pairs.map(|(index, (key, value))| match key.as_str() {
        Some(key) => Ok((key.clone(), value.clone())),
        None => refuse(0, format!("element {index} is null")),
    });
    pairs.collect()
}

fn zip_type(arguments: &[Value]) -> Outcome<Type> {
    match arguments[1].ty() {
        Type::List(element) => Ok(Type::Map(element)),
        Type::Tuple(_) if !arguments[0].is_wholly_known() => Ok(Type::Any),
        Type::Tuple(types) => Ok(Type::object(zipped(&arguments[0], &types)?)),
        other => require(1, "a list or tuple", &other),
    }
}

fn zip(call: &Call<'_>) -> Outcome {
    let (keys, marks) = (&call.arguments[0], call.arguments[1].marks());
    if !keys.is_wholly_known() {
        return Ok(unknown(call)?.with_marks(marks | keys.marks()));
    }
    Ok(mapping(call, zipped(keys, call.slice(1)?)?).with_marks(marks | keys.deep_marks()))
}

//! Reading the fields of an evaluated struct.

use pravo_cue::{Input, Shape};

use super::error::invalid;
use crate::graph::SpecError;

/// The field `name`, unless it is missing or only a type.
pub(super) fn field<'a>(fields: &'a [(String, Input)], name: &str) -> Option<&'a Input> {
    declared(fields, name).filter(|input| !matches!(input.shape, Shape::Unset))
}

/// The field `name` even if it is only a type, as it is when its tag was not given.
pub(super) fn declared<'a>(fields: &'a [(String, Input)], name: &str) -> Option<&'a Input> {
    let (_, input) = fields.iter().find(|(label, _)| label == name)?;
    Some(input)
}

/// The field `name`, if it is a string.
pub(super) fn text<'a>(fields: &'a [(String, Input)], name: &str) -> Option<&'a str> {
    match &field(fields, name)?.shape {
        Shape::String(text) => Some(text),
        _ => None,
    }
}

/// A string that must be known before anything runs, if it is declared at all. Errors call the
/// struct `owner`.
pub(super) fn literal(
    owner: &str,
    fields: &[(String, Input)],
    name: &str,
) -> Result<Option<String>, SpecError> {
    match declared(fields, name) {
        None => Ok(None),
        Some(input) => match &input.shape {
            Shape::String(text) => Ok(Some(text.clone())),
            _ => Err(not_literal(owner, name, "string", input)),
        },
    }
}

/// A bool that must be known before anything runs. It is false if it is not declared.
pub(super) fn flag(owner: &str, fields: &[(String, Input)], name: &str) -> Result<bool, SpecError> {
    match declared(fields, name) {
        None => Ok(false),
        Some(input) => match input.shape {
            Shape::Bool(flag) => Ok(flag),
            _ => Err(not_literal(owner, name, "bool", input)),
        },
    }
}

/// The error for a field that is not a concrete value of the `wanted` type.
pub(super) fn not_literal(owner: &str, name: &str, wanted: &str, input: &Input) -> SpecError {
    let problem = format!("must be a concrete {wanted}, known before anything runs");
    invalid(format!("{owner}.{name}"), problem, input.position.as_ref())
}

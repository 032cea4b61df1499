//! Which parts of a value are hidden from whoever reads it.

use pravo_providers::{AttributePath, Step, Value};
use serde_json::{Value as Json, json};

use crate::runtime::parse_paths;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Secrets {
    Masked,
    Shown,
}

impl Secrets {
    pub fn paths(self, sensitive: &[String]) -> Vec<AttributePath> {
        match self {
            Self::Masked => parse_paths(sensitive),
            Self::Shown => Vec::new(),
        }
    }

    /// The paths to mask in a value that is sensitive either as a whole or not at all.
    pub fn whole(self, sensitive: bool) -> Vec<AttributePath> {
        let masked = sensitive && self == Self::Masked;
        masked.then(AttributePath::default).into_iter().collect()
    }
}

/// Plain JSON, with a marker in place of each known value at a `masked` path.
pub fn to_json(value: &Value, masked: &[AttributePath]) -> Json {
    to_json_at(value, &AttributePath::default(), masked)
}

fn to_json_at(value: &Value, path: &AttributePath, masked: &[AttributePath]) -> Json {
    let child = |step: Step, child: &Value| to_json_at(child, &path.join(step), masked);
    match value.untagged() {
        Value::Null | Value::Unknown => value.to_plain_json(),
        _ if masked.contains(path) => json!({"$sensitive": true}),
        _ if !masked.iter().any(|secret| secret.starts_with(path)) => value.to_plain_json(),
        Value::List(items) => items
            .iter()
            .enumerate()
            .map(|(i, v)| child(i.into(), v))
            .collect(),
        Value::Map(entries) => Json::Object(
            entries
                .iter()
                .map(|(k, v)| (k.clone(), child(k.into(), v)))
                .collect(),
        ),
        _ => value.to_plain_json(),
    }
}

//! A value in the three shapes that OpenTofu gives it: what is known, what is unknown, and what is
//! sensitive. In the last two, an object leaves out the entries that are false and a list does not.

use crc::{CRC_64_GO_ISO, Crc};
use pravo_providers::{AttributePath, Block, Nesting, Step, Type, Value};
use serde_json::Value as Json;

use crate::collect::CollectBTree;
use crate::runtime::parse_paths;

/// Puts a set of the given type in OpenTofu's order, which is that of its language.
pub type SetOrder = fn(&Value, &Type) -> Value;

/// `value` with each set in it in that order. A set that does not fit its type stays as it is.
pub(super) fn with_sorted_sets(value: &Value, of: &Type, order: SetOrder) -> Value {
    match (value, of) {
        (Value::Dynamic(actual, inner), _) => Value::Dynamic(
            actual.clone(),
            Box::new(with_sorted_sets(inner, actual, order)),
        ),
        (Value::List(_), Type::Set(_)) => {
            let sorted = order(value, of);
            let canonical = |set: &Value| of.conform(set.clone()).ok();
            match canonical(value) {
                Some(same) if canonical(&sorted).as_ref() == Some(&same) => sorted,
                _ => value.clone(),
            }
        }
        (Value::List(_) | Value::Map(_), _) => {
            let children = value.children().map(|(step, child)| {
                let sorted =
                    with_sorted_sets(child, type_at(of, &step).unwrap_or(&Type::Dynamic), order);
                (step, sorted)
            });
            match value {
                Value::Map(entries) => Value::map(entries.keys().zip(children.map(|(_, it)| it))),
                _ => Value::List(children.map(|(_, it)| it).collect()),
            }
        }
        _ => value.clone(),
    }
}

fn type_at<'t>(container: &'t Type, step: &Step) -> Option<&'t Type> {
    match (container, step) {
        (Type::List(of) | Type::Set(of) | Type::Map(of), _) => Some(of),
        (Type::Object(fields), Step::Key(name)) => fields.get(name),
        (Type::Tuple(items), Step::Index(index)) => items.get(*index),
        _ => None,
    }
}

/// Where OpenTofu lists `path` among several paths into a value of the type `root`. It orders them
/// by a signed CRC-64 of their attribute names, in which each index and map key counts as `#`.
pub(super) fn path_order(path: &AttributePath, root: &Type) -> i64 {
    const CRC: Crc<u64> = Crc::<u64>::new(&CRC_64_GO_ISO);
    let (mut digest, mut container) = (CRC.digest(), root);
    for step in path.steps() {
        digest.update(match (step, container) {
            (Step::Index(_), _) | (_, Type::Map(_)) => b"#",
            (Step::Key(name), _) => name.as_bytes(),
        });
        container = type_at(container, step).unwrap_or(&Type::Dynamic);
    }
    digest.finalize().cast_signed()
}

/// The value without its unknown entries, and with null for its unknown elements.
pub(super) fn known_parts(value: &Value) -> Json {
    match value.untagged() {
        Value::Unknown => Json::Null,
        Value::List(items) => items.iter().map(known_parts).collect(),
        Value::Map(entries) => (entries.iter())
            .filter(|(_, entry)| !entry.is_unknown())
            .map(|(key, entry)| (key.clone(), known_parts(entry)))
            .collect(),
        scalar => scalar.to_plain_json(),
    }
}

pub(super) fn unknown_marks(value: &Value) -> Json {
    marks_inside(value, |_, child| unknown_marks(child)).unwrap_or(value.is_unknown().into())
}

/// Marks the `paths` of `value`, and the attributes that `schema` calls sensitive, set or not.
pub(super) fn sensitive_marks(value: &Value, paths: &[String], schema: Option<&Block>) -> Json {
    let mut paths = parse_paths(paths);
    paths.retain(|path| value.at(path).is_some());
    let top = AttributePath::default();
    if let Some(block) = schema {
        add_sensitive_attributes(block, value, &top, &mut paths);
    }
    marks_at(value, schema.map(Block::value_type).as_ref(), &top, &paths)
}

fn marks_at(value: &Value, of: Option<&Type>, at: &AttributePath, paths: &[AttributePath]) -> Json {
    if paths.contains(at) {
        return true.into();
    }
    let of = match value {
        Value::Dynamic(actual, _) => Some(&**actual),
        _ => of,
    };
    let inside = marks_inside(value, |step, child| {
        let of = of.and_then(|of| type_at(of, &step));
        marks_at(child, of, &at.join(step), paths)
    });
    // An unknown collection has the shape of an empty one.
    inside.unwrap_or_else(|| match of.filter(|_| value.is_unknown()) {
        Some(Type::List(_) | Type::Set(_) | Type::Tuple(_)) => Json::Array(Vec::new()),
        Some(Type::Map(_) | Type::Object(_)) => Json::Object(serde_json::Map::new()),
        _ => false.into(),
    })
}

/// The marks of the elements or entries of `value`. `None` if it is neither a list nor a map.
fn marks_inside(value: &Value, mark: impl Fn(Step, &Value) -> Json) -> Option<Json> {
    if let Some(items) = value.as_list() {
        let items = items.iter().enumerate();
        return Some(items.map(|(index, it)| mark(index.into(), it)).collect());
    }
    let entries = value.as_map()?.iter();
    let entries = entries.map(|(key, entry)| (key.clone(), mark(key.into(), entry)));
    Some(entries.filter(|(_, mark)| *mark != false).collect())
}

/// Adds the paths of the attributes that `block` calls sensitive, even of those that are null.
pub(super) fn add_sensitive_attributes(
    block: &Block,
    object: &Value,
    at: &AttributePath,
    paths: &mut Vec<AttributePath>,
) {
    for (name, attribute) in &block.attributes {
        let Some(value) = object.get(name) else {
            continue;
        };
        let at = at.join(name);
        match attribute.nested() {
            _ if attribute.sensitive => paths.push(at),
            None => {}
            Some(nested) if matches!(nested.nesting, Nesting::Single | Nesting::Group) => {
                add_sensitive_attributes(&nested.block, value, &at, paths);
            }
            Some(nested) => {
                let before = paths.len();
                for (step, object) in value.children() {
                    add_sensitive_attributes(&nested.block, object, &at.join(step), paths);
                }
                // The elements of a set have no paths, so a mark in one is a mark on all.
                if nested.nesting == Nesting::Set && paths.len() > before {
                    paths.push(at);
                }
            }
        }
    }
}

/// The type that the value would have as a literal.
pub(super) fn implied_type(value: &Value) -> Type {
    match value {
        Value::Null | Value::Unknown => Type::Dynamic,
        Value::Bool(_) => Type::Bool,
        Value::Number(_) => Type::Number,
        Value::String(_) => Type::String,
        Value::List(items) => Type::Tuple(items.iter().map(implied_type).collect()),
        Value::Map(entries) => Type::Object(
            (entries
                .iter()
                .map(|(key, it)| (key.clone(), implied_type(it))))
            .collect_btree(),
        ),
        Value::Dynamic(actual, _) => Type::clone(actual),
    }
}

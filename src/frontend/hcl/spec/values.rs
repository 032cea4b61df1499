//! Between the values of the language and those of providers.

use pravo_hcl::{Data, Marks, Number, Str, Type, Value};
use pravo_providers::{self as providers, AttributePath, Step};

use crate::collect::CollectBTree;

pub fn to_provider_type(ty: &Type) -> providers::Type {
    match ty {
        Type::Any => providers::Type::Dynamic,
        Type::Bool => providers::Type::Bool,
        Type::Number => providers::Type::Number,
        Type::String => providers::Type::String,
        Type::List(element) => providers::Type::list(to_provider_type(element)),
        Type::Set(element) => providers::Type::set(to_provider_type(element)),
        Type::Map(element) => providers::Type::map(to_provider_type(element)),
        Type::Tuple(items) => providers::Type::Tuple(items.iter().map(to_provider_type).collect()),
        Type::Object(object) => providers::Type::Object(
            (object.attributes().iter())
                .map(|(name, ty)| (name.to_string(), to_provider_type(ty)))
                .collect_btree(),
        ),
    }
}

pub fn from_provider_type(ty: &providers::Type) -> Type {
    match ty {
        providers::Type::Dynamic => Type::Any,
        providers::Type::Bool => Type::Bool,
        providers::Type::Number => Type::Number,
        providers::Type::String => Type::String,
        providers::Type::List(element) => Type::list(from_provider_type(element)),
        providers::Type::Set(element) => Type::set(from_provider_type(element)),
        providers::Type::Map(element) => Type::map(from_provider_type(element)),
        providers::Type::Tuple(items) => Type::tuple(items.iter().map(from_provider_type)),
        providers::Type::Object(attributes) => Type::object(
            (attributes.iter()).map(|(name, ty)| (name.as_str(), from_provider_type(ty))),
        ),
    }
}

/// `value` without its marks. Wherever `declared` allows any type, it is tagged with its own.
pub fn to_provider(value: &Value, declared: &Type) -> providers::Value {
    if *declared == Type::Any && !value.is_untyped() {
        return tagged(value);
    }
    match value.data() {
        Data::Null(_) => providers::Value::Null,
        Data::Unknown(_) => providers::Value::Unknown,
        Data::Bool(truth) => (*truth).into(),
        Data::String(text) => text.as_str().into(),
        Data::Number(number) => {
            let digits = number.to_string();
            (digits.parse()).map_or(providers::Value::String(digits), providers::Value::Number)
        }
        Data::List(items) | Data::Set(items) | Data::Tuple(items) => providers::Value::List(
            (items.iter().enumerate())
                .map(|(index, item)| to_provider(item, item_type(declared, index)))
                .collect(),
        ),
        Data::Map(entries) | Data::Object(entries) => providers::Value::map(
            (entries.iter())
                .map(|(key, entry)| (key.as_str(), to_provider(entry, entry_type(declared, key)))),
        ),
    }
}

/// `value` with its type, even if it has none yet.
pub fn tagged(value: &Value) -> providers::Value {
    let ty = value.ty();
    let inner = match ty {
        Type::Any if value.is_null() => providers::Value::Null,
        Type::Any => providers::Value::Unknown,
        _ => to_provider(value, &ty),
    };
    providers::Value::Dynamic(Box::new(to_provider_type(&ty)), Box::new(inner))
}

/// A result under its declared type. A record may be older than the schema, so a part that does not
/// fit is unknown, and nothing is computed from it until its provider has upgraded it.
pub fn from_provider(value: &providers::Value, declared: &Type) -> Value {
    use providers::Value as Given;
    let fitted =
        |value: Value| (value.convert(declared)).unwrap_or(Value::unknown(declared.clone()));
    match (value, declared) {
        (Given::Dynamic(actual, inner), Type::Any) => {
            from_provider(inner, &from_provider_type(actual))
        }
        (Given::Dynamic(_, inner), _) => from_provider(inner, declared),
        (Given::Null, _) => Value::null(declared.clone()),
        (Given::Unknown, _) => Value::unknown(declared.clone()),
        (Given::String(text), Type::String) => text.as_str().into(),
        (Given::String(text), _) => fitted(text.as_str().into()),
        (Given::Bool(truth), _) => fitted((*truth).into()),
        (Given::Number(number), _) => match number.as_str().parse::<Number>() {
            Ok(number) => fitted(number.into()),
            Err(_) => Value::unknown(declared.clone()),
        },
        (Given::List(items), _) if declared.is_sequence() || *declared == Type::Any => {
            let items = items.iter().enumerate();
            let items = items.map(|(index, item)| from_provider(item, item_type(declared, index)));
            let items: Vec<Value> = items.collect();
            match (declared, common_type(declared, &items)) {
                (Type::List(_), Some(element)) => Value::list(element, items),
                (Type::Set(_), Some(element)) => Value::set(element, items),
                _ => Value::tuple(items),
            }
        }
        (Given::Map(entries), Type::Object(object)) => {
            Value::object(object.attributes().iter().map(|(name, ty)| {
                let entry = entries.get(name.as_str()).unwrap_or(&Given::Null);
                (name.clone(), from_provider(entry, ty))
            }))
        }
        (Given::Map(entries), Type::Map(_) | Type::Any) => {
            let element = declared.element().unwrap_or(&Type::Any);
            let values = entries.values().map(|entry| from_provider(entry, element));
            let values: Vec<Value> = values.collect();
            let keys = entries.keys().map(String::as_str);
            match common_type(declared, &values) {
                Some(element) => Value::map(element, keys.zip(values)),
                None => Value::object(keys.zip(values)),
            }
        }
        (Given::List(_) | Given::Map(_), _) => Value::unknown(declared.clone()),
    }
}

/// The element type that these values give a collection. `None` if they cannot form one.
fn common_type(collection: &Type, elements: &[Value]) -> Option<Type> {
    let declared = collection.element()?;
    if declared.has_any() && !elements.is_empty() {
        Value::common_type(elements)
    } else {
        Some(declared.clone())
    }
}

fn item_type(sequence: &Type, index: usize) -> &Type {
    match sequence {
        Type::Tuple(items) => items.get(index),
        other => other.element(),
    }
    .unwrap_or(&Type::Any)
}

fn entry_type<'t>(mapping: &'t Type, key: &Str) -> &'t Type {
    match mapping {
        Type::Object(object) => object.get(key),
        other => other.element(),
    }
    .unwrap_or(&Type::Any)
}

/// The steps to the children of `value`, in their order.
fn steps(value: &Value) -> impl Iterator<Item = Step> {
    let indexes = (0..value.as_slice().unwrap_or_default().len()).map(Step::Index);
    let keys = value.as_map().into_iter().flatten();
    indexes.chain(keys.map(|(key, _)| key.as_str().into()))
}

/// The same container around changed children.
pub fn map_parts(value: &Value, mut change: impl FnMut(Step, &Value) -> Value) -> Value {
    let mut steps = steps(value);
    value.map_children(|child| steps.next().map_or(child.clone(), |it| change(it, child)))
}

/// The outermost parts of `value` that have `mark`.
pub fn marked_paths(value: &Value, mark: Marks) -> Vec<AttributePath> {
    fn collect(value: &Value, mark: Marks, at: &AttributePath, paths: &mut Vec<AttributePath>) {
        if value.marks().contains(mark) {
            return paths.push(at.clone());
        }
        for (step, child) in steps(value).zip(value.children()) {
            if child.deep_marks().contains(mark) {
                collect(child, mark, &at.join(step), paths);
            }
        }
    }
    let mut paths = Vec::new();
    if value.deep_marks().contains(mark) {
        collect(value, mark, &AttributePath::default(), &mut paths);
    }
    paths
}

/// Marks the part of `value` that `path` leads to, if it has one.
pub fn mark_at(value: &Value, path: &[Step], mark: Marks) -> Value {
    let [step, rest @ ..] = path else {
        return value.clone().with_marks(mark);
    };
    map_parts(value, |own, child| match own == *step {
        true => mark_at(child, rest, mark),
        false => child.clone(),
    })
}

/// A set of type `ty` with its elements, and those of the sets in it, in the language's order.
pub fn sorted_set(set: &providers::Value, ty: &providers::Type) -> providers::Value {
    let own = from_provider_type(ty);
    to_provider(&from_provider(set, &own), &own)
}

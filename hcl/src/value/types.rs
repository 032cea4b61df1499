//! Types, and type constraints: types that hold `any` or optional attributes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use super::{Measure, Str};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Type {
    /// As a constraint, this accepts every type. As the type of a value, it is not decided yet:
    /// only a null or an unknown has it.
    Any,
    Bool,
    Number,
    String,
    List(Arc<Type>),
    Set(Arc<Type>),
    Map(Arc<Type>),
    Tuple(Arc<Vec<Type>>),
    Object(Arc<ObjectType>),
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct ObjectType {
    attributes: BTreeMap<Str, Type>,
    optional: BTreeSet<Str>,
    measure: Measure,
    has_any: bool,
    has_optional: bool,
}

impl ObjectType {
    pub fn attributes(&self) -> &BTreeMap<Str, Type> {
        &self.attributes
    }

    pub fn get(&self, name: &str) -> Option<&Type> {
        self.attributes.get(name)
    }

    /// Whether a conversion to this type fills in a null where the attribute is absent.
    pub fn is_optional(&self, name: &str) -> bool {
        self.optional.contains(name)
    }

    pub(crate) fn has_same_names(&self, other: &Self) -> bool {
        self.attributes.keys().eq(other.attributes.keys())
    }
}

impl Type {
    pub fn list(element: Type) -> Self {
        Self::List(Arc::new(element))
    }

    pub fn set(element: Type) -> Self {
        Self::Set(Arc::new(element))
    }

    pub fn map(element: Type) -> Self {
        Self::Map(Arc::new(element))
    }

    pub fn tuple(elements: impl IntoIterator<Item = Type>) -> Self {
        Self::Tuple(Arc::new(elements.into_iter().collect()))
    }

    pub fn object<K: Into<Str>>(attributes: impl IntoIterator<Item = (K, Type)>) -> Self {
        let attributes = attributes.into_iter().map(|(name, ty)| (name.into(), ty));
        // Collecting a map compiles a sort for each type of iterator, so all go through one.
        let attributes = BTreeMap::from_iter(Vec::from_iter(attributes));
        Self::object_with_optional(attributes, BTreeSet::new())
    }

    pub fn object_with_optional(attributes: BTreeMap<Str, Type>, optional: BTreeSet<Str>) -> Self {
        Self::Object(Arc::new(ObjectType {
            measure: Measure::around(attributes.values().map(Type::measure)),
            has_any: attributes.values().any(Type::has_any),
            has_optional: !optional.is_empty() || attributes.values().any(Type::has_optional),
            attributes,
            optional,
        }))
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::Bool | Self::Number | Self::String)
    }

    /// Whether this is a list, set or map.
    pub fn is_collection(&self) -> bool {
        self.element().is_some()
    }

    /// Whether this is a list, set or tuple.
    pub fn is_sequence(&self) -> bool {
        matches!(self, Self::List(_) | Self::Set(_) | Self::Tuple(_))
    }

    /// Whether this is a map or an object.
    pub fn is_mapping(&self) -> bool {
        matches!(self, Self::Map(_) | Self::Object(_))
    }

    /// The element type of a list, set or map.
    pub fn element(&self) -> Option<&Type> {
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => Some(element),
            _ => None,
        }
    }

    /// The same kind of collection with another element type. Other types stay as they are.
    pub(crate) fn with_element(&self, element: Type) -> Type {
        match self {
            Self::List(_) => Self::list(element),
            Self::Set(_) => Self::set(element),
            Self::Map(_) => Self::map(element),
            other => other.clone(),
        }
    }

    /// The types directly inside this one.
    pub(crate) fn members(&self) -> Vec<Type> {
        match self {
            Self::Tuple(elements) => elements.to_vec(),
            Self::Object(object) => object.attributes.values().cloned().collect(),
            other => Vec::from_iter(other.element().cloned()),
        }
    }

    /// Whether `any` occurs at some depth.
    pub fn has_any(&self) -> bool {
        match self {
            Self::Any => true,
            Self::Tuple(elements) => elements.iter().any(Self::has_any),
            Self::Object(object) => object.has_any,
            other => other.element().is_some_and(Self::has_any),
        }
    }

    fn has_optional(&self) -> bool {
        match self {
            Self::Tuple(elements) => elements.iter().any(Self::has_optional),
            Self::Object(object) => object.has_optional,
            other => other.element().is_some_and(Self::has_optional),
        }
    }

    /// The type with every attribute required, as the type of a value has them.
    pub fn without_optional(&self) -> Type {
        if !self.has_optional() {
            return self.clone();
        }
        match self {
            Self::Tuple(elements) => Self::tuple(elements.iter().map(Self::without_optional)),
            Self::Object(object) => Self::object(
                (object.attributes.iter()).map(|(name, ty)| (name.clone(), ty.without_optional())),
            ),
            Self::List(element) | Self::Set(element) | Self::Map(element) => {
                self.with_element(element.without_optional())
            }
            other => other.clone(),
        }
    }

    /// Whether this type is `constraint`, apart from the places where that says `any`.
    pub fn conforms_to(&self, constraint: &Type) -> bool {
        match (self, constraint) {
            (_, Self::Any) => true,
            (Self::List(a), Self::List(b))
            | (Self::Set(a), Self::Set(b))
            | (Self::Map(a), Self::Map(b)) => a.conforms_to(b),
            (Self::Tuple(a), Self::Tuple(b)) => {
                a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.conforms_to(b))
            }
            (Self::Object(a), Self::Object(b)) => {
                let mut pairs = a.attributes.values().zip(b.attributes.values());
                a.has_same_names(b) && pairs.all(|(a, b)| a.conforms_to(b))
            }
            _ => self == constraint,
        }
    }

    /// A short name for messages, such as `list of string` or `object`.
    pub fn name(&self) -> String {
        match self {
            Self::Any => "any type".into(),
            Self::List(element) => format!("list of {}", element.name()),
            Self::Set(element) => format!("set of {}", element.name()),
            Self::Map(element) => format!("map of {}", element.name()),
            Self::Tuple(_) => "tuple".into(),
            Self::Object(_) => "object".into(),
            primitive => primitive.to_string(),
        }
    }

    pub(super) fn measure(&self) -> Measure {
        match self {
            Self::Tuple(elements) => Measure::around(elements.iter().map(Self::measure)),
            Self::Object(object) => object.measure,
            Self::List(element) | Self::Set(element) | Self::Map(element) => {
                Measure::around([element.measure()])
            }
            _ => Measure::LEAF,
        }
    }
}

/// Types display as they are written in a `variable` block.
impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => out.write_str("any"),
            Self::Bool => out.write_str("bool"),
            Self::Number => out.write_str("number"),
            Self::String => out.write_str("string"),
            Self::List(element) => write!(out, "list({element})"),
            Self::Set(element) => write!(out, "set({element})"),
            Self::Map(element) => write!(out, "map({element})"),
            Self::Tuple(elements) => {
                let elements: Vec<_> = elements.iter().map(Self::to_string).collect();
                write!(out, "tuple([{}])", elements.join(", "))
            }
            Self::Object(object) => {
                let attributes = object.attributes.iter().map(|(name, ty)| {
                    let key = super::display::Key(name);
                    match object.is_optional(name) {
                        true => format!("{key} = optional({ty})"),
                        false => format!("{key} = {ty}"),
                    }
                });
                write!(out, "object({{{}}})", Vec::from_iter(attributes).join(", "))
            }
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

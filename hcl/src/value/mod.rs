//! Values and their types.

mod attributes;
mod convert;
mod decimal;
mod display;
mod equality;
mod marks;
mod number;
mod set;
mod text;
mod types;
mod unify;
mod unknown;

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

pub(crate) use display::Quoted;
pub(crate) use text::is_printable;

pub use attributes::Attributes;
pub use convert::{ConversionError, Step};
pub use decimal::Decimal;
pub use marks::Marks;
pub use number::{Number, NumberError};
pub use text::Str;
pub use types::{ObjectType, Type};
pub use unify::{unify, unify_safely};
pub use unknown::{Bound, Refinements, Unknown};

use crate::limits;

/// An immutable value, which is cheap to clone.
///
/// `==` compares structure: types, marks and the facts about unknowns. The language's own
/// equality is [`Value::equals`]. Accessors such as [`Value::as_str`] ignore marks, so whoever
/// computes a result from them must add the marks to it.
#[derive(Clone, PartialEq)]
pub struct Value {
    data: Data,
    marks: Marks,
}

/// What a value is, apart from its own marks.
#[derive(Clone, PartialEq)]
pub enum Data {
    Null(Type),
    Unknown(Arc<Unknown>),
    Bool(bool),
    Number(Number),
    String(Str),
    List(Elements),
    /// The elements are distinct, in iteration order, and have no marks: the set has those.
    Set(Elements),
    Tuple(Elements),
    Map(Entries),
    Object(Entries),
}

/// The elements of a list, set or tuple. This dereferences to a slice.
#[derive(Clone)]
pub struct Elements(Arc<Container<Vec<Value>>>);

/// The entries of a map or object. This dereferences to [`Attributes`].
#[derive(Clone)]
pub struct Entries(Arc<Container<Attributes>>);

/// Contents with a summary of them, so that no question about the whole has to walk the parts.
struct Container<T> {
    contents: T,
    /// The type of the whole. Tuples and objects work it out when it is first needed.
    ty: OnceLock<Type>,
    marks: Marks,
    wholly_known: bool,
    measure: Measure,
}

/// How much there is to walk in a value or type, counting shared parts each time they occur.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Measure {
    depth: u32,
    size: u64,
}

impl Measure {
    const LEAF: Self = Self {
        depth: 0,
        size: limits::ELEMENT_SIZE,
    };

    fn around(parts: impl IntoIterator<Item = Self>) -> Self {
        let empty = Self {
            depth: 1,
            ..Self::LEAF
        };
        parts.into_iter().fold(empty, |whole, part| Self {
            depth: whole.depth.max(part.depth + 1),
            size: whole.size.saturating_add(part.size),
        })
    }
}

impl<T> Container<T> {
    fn new(
        contents: T,
        ty: Option<Type>,
        parts: impl Fn(&T, &mut dyn FnMut(&Value, usize)),
    ) -> Self {
        let (mut marks, mut wholly_known) = (Marks::NONE, true);
        let mut measure = ty.as_ref().map_or(Measure::around([]), Type::measure);
        parts(&contents, &mut |value, key_bytes| {
            marks |= value.deep_marks();
            wholly_known &= value.is_wholly_known();
            let part = value.measure();
            measure.depth = measure.depth.max(part.depth + 1);
            measure.size =
                (measure.size.saturating_add(part.size)).saturating_add(key_bytes as u64);
        });
        let ty = ty.map(OnceLock::from).unwrap_or_default();
        Self {
            contents,
            ty,
            marks,
            wholly_known,
            measure,
        }
    }
}

impl Elements {
    fn new(values: Vec<Value>, ty: Option<Type>) -> Self {
        Self(Arc::new(Container::new(values, ty, |values, visit| {
            values.iter().for_each(|value| visit(value, 0));
        })))
    }

    fn ty(&self) -> &Type {
        self.0
            .ty
            .get_or_init(|| Type::tuple(self.iter().map(Value::ty)))
    }
}

impl Entries {
    fn new(entries: Attributes, ty: Option<Type>) -> Self {
        Self(Arc::new(Container::new(entries, ty, |entries, visit| {
            entries
                .iter()
                .for_each(|(key, value)| visit(value, key.len()));
        })))
    }

    fn ty(&self) -> &Type {
        let attributes = self.iter().map(|(name, value)| (name.clone(), value.ty()));
        self.0.ty.get_or_init(|| Type::object(attributes))
    }
}

impl Deref for Elements {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0.contents
    }
}

impl Deref for Entries {
    type Target = Attributes;

    fn deref(&self) -> &Attributes {
        &self.0.contents
    }
}

impl PartialEq for Elements {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || (**self == **other && (!self.is_empty() || self.ty() == other.ty()))
    }
}

impl PartialEq for Entries {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || (**self == **other && (!self.is_empty() || self.ty() == other.ty()))
    }
}

impl Value {
    pub fn null(ty: Type) -> Self {
        Data::Null(ty).into()
    }

    pub fn unknown(ty: Type) -> Self {
        let refinements = Refinements::default();
        Data::Unknown(Arc::new(Unknown { ty, refinements })).into()
    }

    pub fn string(text: impl Into<Str>) -> Self {
        Data::String(text.into()).into()
    }

    pub fn tuple(elements: impl IntoIterator<Item = Value>) -> Self {
        Data::Tuple(Elements::new(elements.into_iter().collect(), None)).into()
    }

    /// An object. Of two attributes with one name, the later wins.
    pub fn object<K: Into<Str>>(attributes: impl IntoIterator<Item = (K, Value)>) -> Self {
        let attributes = attributes
            .into_iter()
            .map(|(name, value)| (name.into(), value));
        Data::Object(Entries::new(attributes.collect(), None)).into()
    }

    /// A list. Every element must have the type `element`, or be a null or unknown of no type.
    pub fn list(element: Type, elements: impl IntoIterator<Item = Value>) -> Self {
        let elements = elements
            .into_iter()
            .map(|value| value.or_typed(&element))
            .collect();
        Data::List(Elements::new(elements, Some(Type::list(element)))).into()
    }

    /// A set, on the same terms as a list. Equal elements are dropped, and the marks of all
    /// elements move to the set.
    pub fn set(element: Type, elements: impl IntoIterator<Item = Value>) -> Self {
        let mut marks = Marks::NONE;
        let elements = elements.into_iter().map(|value| {
            marks |= value.deep_marks();
            value.deeply_unmarked().or_typed(&element)
        });
        let elements = set::arrange(elements.collect());
        Self::from(Data::Set(Elements::new(elements, Some(Type::set(element))))).with_marks(marks)
    }

    /// A map, on the same terms as a list. Of two entries with one key, the later wins.
    pub fn map<K: Into<Str>>(element: Type, entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        let entries = entries.into_iter();
        let entries = entries
            .map(|(key, value)| (key.into(), value.or_typed(&element)))
            .collect();
        Data::Map(Entries::new(entries, Some(Type::map(element)))).into()
    }

    /// The element type of a collection of these values, or `None` if their types differ. Values
    /// of no type go with any other.
    pub fn common_type<'a>(values: impl IntoIterator<Item = &'a Value>) -> Option<Type> {
        let mut types = values
            .into_iter()
            .map(Value::ty)
            .filter(|ty| *ty != Type::Any);
        let first = types.next().unwrap_or(Type::Any);
        types.all(|ty| ty == first).then_some(first)
    }

    fn or_typed(self, ty: &Type) -> Self {
        match &self.data {
            Data::Null(Type::Any) => Self::null(ty.clone()).with_marks(self.marks),
            Data::Unknown(_) if self.is_untyped() => {
                Self::unknown(ty.clone()).with_marks(self.marks)
            }
            _ => self,
        }
    }

    pub fn data(&self) -> &Data {
        &self.data
    }

    pub fn ty(&self) -> Type {
        match &self.data {
            Data::Null(ty) => ty.clone(),
            Data::Unknown(unknown) => unknown.ty.clone(),
            Data::Bool(_) => Type::Bool,
            Data::Number(_) => Type::Number,
            Data::String(_) => Type::String,
            Data::List(elements) | Data::Set(elements) | Data::Tuple(elements) => {
                elements.ty().clone()
            }
            Data::Map(entries) | Data::Object(entries) => entries.ty().clone(),
        }
    }

    /// Whether this is a null or an unknown whose type is [`Type::Any`].
    pub fn is_untyped(&self) -> bool {
        match &self.data {
            Data::Null(ty) => *ty == Type::Any,
            Data::Unknown(unknown) => unknown.ty == Type::Any,
            _ => false,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Null(_))
    }

    /// Whether the value itself is known. Its elements may not be.
    pub fn is_known(&self) -> bool {
        !matches!(self.data, Data::Unknown(_))
    }

    /// Whether there is no unknown at any depth.
    pub fn is_wholly_known(&self) -> bool {
        match &self.data {
            Data::List(elements) | Data::Set(elements) | Data::Tuple(elements) => {
                elements.0.wholly_known
            }
            Data::Map(entries) | Data::Object(entries) => entries.0.wholly_known,
            _ => self.is_known(),
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self.data {
            Data::Bool(truth) => Some(truth),
            _ => None,
        }
    }

    pub fn as_number(&self) -> Option<&Number> {
        match &self.data {
            Data::Number(number) => Some(number),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&Str> {
        match &self.data {
            Data::String(text) => Some(text),
            _ => None,
        }
    }

    /// The elements of a list, set or tuple.
    pub fn as_slice(&self) -> Option<&[Value]> {
        match &self.data {
            Data::List(elements) | Data::Set(elements) | Data::Tuple(elements) => Some(elements),
            _ => None,
        }
    }

    /// The entries of a map or object.
    pub fn as_map(&self) -> Option<&Attributes> {
        match &self.data {
            Data::Map(entries) | Data::Object(entries) => Some(entries),
            _ => None,
        }
    }

    /// The values directly inside this one, in order. Other values than containers have none.
    pub fn children(&self) -> impl Iterator<Item = &Value> {
        let entries = self.as_map().into_iter().flat_map(Attributes::values);
        self.as_slice().unwrap_or_default().iter().chain(entries)
    }

    /// The keys and values that `for` visits: an index, a name, or for a set the element again.
    pub fn pairs(&self) -> impl Iterator<Item = (Value, &Value)> {
        let is_set = matches!(self.data, Data::Set(_));
        let elements = self.as_slice().unwrap_or_default().iter().enumerate();
        let entries = self.as_map().into_iter().flatten();
        elements
            .map(move |(index, value)| (if is_set { value.clone() } else { index.into() }, value))
            .chain(entries.map(|(key, value)| (key.clone().into(), value)))
    }

    /// The marks on the value as a whole.
    pub fn marks(&self) -> Marks {
        self.marks
    }

    /// The marks on the value and on everything in it.
    pub fn deep_marks(&self) -> Marks {
        self.marks | self.inner_marks()
    }

    fn inner_marks(&self) -> Marks {
        match &self.data {
            Data::List(elements) | Data::Tuple(elements) => elements.0.marks,
            Data::Map(entries) | Data::Object(entries) => entries.0.marks,
            _ => Marks::NONE,
        }
    }

    /// Adds marks to the value as a whole.
    #[must_use]
    pub fn with_marks(mut self, marks: Marks) -> Self {
        self.marks |= marks;
        self
    }

    /// The value without the marks on the whole. Its elements keep theirs.
    #[must_use]
    pub fn unmarked(&self) -> Self {
        self.data.clone().into()
    }

    /// The value without marks at any depth.
    #[must_use]
    pub fn deeply_unmarked(&self) -> Self {
        match self.inner_marks().is_empty() {
            true => self.unmarked(),
            false => self.map_children(Self::deeply_unmarked).unmarked(),
        }
    }

    /// The same container, with the same marks, around changed children. In a list, set or map
    /// the change must keep their type.
    #[must_use]
    pub fn map_children(&self, mut change: impl FnMut(&Value) -> Value) -> Self {
        let element = |ty: &Type| ty.element().cloned().unwrap_or(Type::Any);
        let changed = match &self.data {
            Data::List(list) => Self::list(element(list.ty()), list.iter().map(change)),
            Data::Set(set) => Self::set(element(set.ty()), set.iter().map(change)),
            Data::Tuple(tuple) => Self::tuple(tuple.iter().map(change)),
            Data::Map(map) => Self::map(
                element(map.ty()),
                map.iter().map(|(k, v)| (k.clone(), change(v))),
            ),
            Data::Object(object) => {
                Self::object(object.iter().map(|(k, v)| (k.clone(), change(v))))
            }
            _ => return self.clone(),
        };
        changed.with_marks(self.marks)
    }

    /// The bytes of all text in the value, plus [`limits::ELEMENT_SIZE`] for each of its parts.
    pub fn size(&self) -> u64 {
        self.measure().size
    }

    /// How deep containers nest in the value or its type.
    pub fn depth(&self) -> u32 {
        self.measure().depth
    }

    fn measure(&self) -> Measure {
        match &self.data {
            Data::Null(ty) => ty.measure(),
            Data::Unknown(unknown) => unknown.ty.measure(),
            Data::Bool(_) | Data::Number(_) => Measure::LEAF,
            Data::String(text) => Measure {
                depth: 0,
                size: limits::ELEMENT_SIZE + text.len() as u64,
            },
            Data::List(elements) | Data::Set(elements) | Data::Tuple(elements) => {
                elements.0.measure
            }
            Data::Map(entries) | Data::Object(entries) => entries.0.measure,
        }
    }
}

impl From<Data> for Value {
    fn from(data: Data) -> Self {
        Self {
            data,
            marks: Marks::NONE,
        }
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Data::Bool(truth).into()
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        Data::Number(number).into()
    }
}

impl From<i64> for Value {
    fn from(integer: i64) -> Self {
        Number::from(integer).into()
    }
}

impl From<usize> for Value {
    fn from(integer: usize) -> Self {
        Number::from(integer).into()
    }
}

impl From<Str> for Value {
    fn from(text: Str) -> Self {
        Self::string(text)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::string(text)
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::string(text)
    }
}

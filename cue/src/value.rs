//! The results of expressions.

use std::fmt;
use std::ops::{BitAnd, BitOr};
use std::rc::Rc;

use crate::arena::id;
use crate::number::Number;
use crate::source::Place;
use crate::stdlib::Function;
use crate::syntax::ast::Operator;

id!(
    /// A field, a list element or an intermediate value of one evaluation.
    VertexId
);

/// A set of basic types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Kind(u8);

impl Kind {
    pub const NONE: Self = Self(0);
    pub const NULL: Self = Self(1);
    pub const BOOL: Self = Self(2);
    pub const INT: Self = Self(4);
    pub const FLOAT: Self = Self(8);
    pub const STRING: Self = Self(16);
    pub const BYTES: Self = Self(32);
    pub const LIST: Self = Self(64);
    pub const STRUCT: Self = Self(128);
    pub const NUMBER: Self = Self::INT.or(Self::FLOAT);
    pub const TEXT: Self = Self::STRING.or(Self::BYTES);
    pub const COMPOSITE: Self = Self::LIST.or(Self::STRUCT);
    pub const ANY: Self = Self(u8::MAX);

    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn is_within(self, other: Self) -> bool {
        self.without(other) == Self::NONE
    }

    pub fn names(self) -> Vec<&'static str> {
        const NAMES: [&str; 8] = [
            "null", "bool", "int", "float", "string", "bytes", "list", "struct",
        ];
        let number = Self::NUMBER.is_within(self);
        let rest = if number {
            self.without(Self::NUMBER)
        } else {
            self
        };
        let named = (0..8)
            .filter(|bit| rest.0 >> bit & 1 == 1)
            .map(|bit| NAMES[bit]);
        named.chain(number.then_some("number")).collect()
    }
}

impl BitAnd for Kind {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Kind {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.or(other)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.names().as_slice() {
            _ if *self == Self::ANY => formatter.write_str("_"),
            [] => formatter.write_str("_|_"),
            [name] => formatter.write_str(name),
            names => write!(formatter, "({})", names.join("|")),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    Number(Number),
    String(Rc<str>),
    Bytes(Rc<[u8]>),
    /// A struct, a list, or a field whose value is not concrete.
    Vertex(VertexId),
    Type(Kind),
    Constraint(Rc<Constraint>),
    Function(&'static Function),
}

#[derive(Debug)]
pub(crate) struct Constraint {
    pub rule: Rule,
    pub place: Place,
}

#[derive(Debug)]
pub(crate) enum Rule {
    Bound(Operator, Value),
    /// A call that lacks its first argument.
    Validator {
        function: &'static Function,
        arguments: Vec<Value>,
        places: Vec<Place>,
    },
}

impl Constraint {
    /// Whether it is `matchN` or `matchIf`.
    pub fn takes_schemas(&self) -> bool {
        matches!(&self.rule, Rule::Validator { function, .. } if function.name.starts_with("match"))
    }
}

impl Value {
    pub fn is_scalar(&self) -> bool {
        matches!(
            self,
            Self::Null | Self::Bool(_) | Self::Number(_) | Self::String(_) | Self::Bytes(_)
        )
    }

    /// The kinds it allows. For a vertex only the evaluator knows more.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Null => Kind::NULL,
            Self::Bool(_) => Kind::BOOL,
            Self::Number(number) if number.is_float() => Kind::FLOAT,
            Self::Number(_) => Kind::INT,
            Self::String(_) => Kind::STRING,
            Self::Bytes(_) => Kind::BYTES,
            Self::Type(kind) => *kind,
            Self::Vertex(_) | Self::Function(_) => Kind::ANY,
            Self::Constraint(constraint) => match &constraint.rule {
                Rule::Bound(Operator::NotEqual, Self::Null) => Kind::ANY.without(Kind::NULL),
                Rule::Bound(Operator::Match | Operator::NotMatch, _) => Kind::STRING,
                Rule::Bound(_, Self::Number(_)) => Kind::NUMBER,
                Rule::Bound(_, limit) => limit.kind(),
                Rule::Validator { function, .. } => function.parameters[0].kind,
            },
        }
    }

    /// Whether two scalars are the same. Here 1 equals 1.0.
    pub fn equals(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(left), Self::Bool(right)) => left == right,
            (Self::Number(left), Self::Number(right)) => left.compare(right).is_eq(),
            (Self::String(left), Self::String(right)) => left == right,
            (Self::Bytes(left), Self::Bytes(right)) => left == right,
            _ => false,
        }
    }
}

/// Implements `From` for a type, once for each source.
macro_rules! convert {
    ($target:ty: $($source:ty => $make:expr),* $(,)?) => {$(
        impl From<$source> for $target {
            fn from(value: $source) -> Self {
                $make(value)
            }
        }
    )*};
}
pub(crate) use convert;

convert! {
    Value:
    bool => Self::Bool,
    Number => Self::Number,
    i64 => |value| Self::Number(Number::integer(value)),
    usize => |value| Self::Number(Number::integer(value)),
    &str => |text: &str| Self::String(text.into()),
    String => |text: String| Self::String(text.into()),
    Vec<u8> => |bytes: Vec<u8>| Self::Bytes(bytes.into()),
}

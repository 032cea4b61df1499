//! Errors as values. Their text is put together only when they are shown.

use std::borrow::Cow;
use std::rc::Rc;

use smallvec::SmallVec;

use super::vertex::{Reads, VertexId};
use crate::compile::ir::Code;
use crate::labels::Label;
use crate::source::Place;
use crate::value::{Kind, Value, convert};

pub(crate) type Outcome<T> = Result<T, Rc<Failure>>;

/// Of two failures in one value, the greater counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Severity {
    /// More conjuncts could mend it.
    Incomplete,
    /// It waits for the result of a node.
    Unknown,
    Fatal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Other,
    /// The vertex is a type or a constraint where a value is needed.
    NotConcrete(VertexId),
    /// The struct has no such field.
    Undefined(VertexId, Label),
    NotAllowed,
    /// It needs a value that is still being evaluated.
    Cycle(VertexId),
    /// It needs a field that a running comprehension may declare.
    Promised,
    /// The value would contain itself.
    Structure,
    Validator,
    /// A call of `error`.
    User,
    /// It only holds its `causes`.
    Several,
}

#[derive(Clone)]
pub(crate) struct Failure {
    pub severity: Severity,
    pub cause: Cause,
    /// The vertex whose path is shown.
    pub at: VertexId,
    pub message: Vec<Part>,
    /// Where it arose, outermost first.
    pub places: SmallVec<[Place; 2]>,
    /// Where the values that it is about were written.
    pub involved: SmallVec<[Place; 4]>,
    pub reads: Reads,
    /// Further errors, shown after this one.
    pub causes: Vec<Rc<Failure>>,
}

/// A piece of a message.
#[derive(Clone)]
pub(crate) enum Part {
    Text(Cow<'static, str>),
    /// Text that may quote a value, and is left out where values are masked.
    Detail(String),
    Value(Value),
    Code(Code),
    Label(Label),
    Kind(Kind),
}

convert! {
    Part:
    &'static str => |text| Self::Text(Cow::Borrowed(text)),
    String => |text| Self::Text(Cow::Owned(text)),
    usize => |count: usize| Self::Text(Cow::Owned(count.to_string())),
    Value => Self::Value,
    &Value => |value: &Value| Self::Value(value.clone()),
    VertexId => |vertex| Self::Value(Value::Vertex(vertex)),
    &Code => |code: &Code| Self::Code(code.clone()),
    Label => Self::Label,
    Kind => Self::Kind,
}

/// Builds the parts of a message from text, values, expressions, labels and kinds.
macro_rules! message {
    ($($part:expr),* $(,)?) => {
        vec![$($crate::eval::Part::from($part)),*]
    };
}
pub(crate) use message;

impl Failure {
    pub fn is_fatal(&self) -> bool {
        self.severity == Severity::Fatal
    }

    pub fn is_unknown(&self) -> bool {
        self.severity == Severity::Unknown
    }

    pub fn because(mut self, cause: Cause) -> Self {
        self.cause = cause;
        self
    }

    pub fn placed(mut self, places: impl IntoIterator<Item = Place>) -> Self {
        self.places.extend(places);
        self
    }

    pub fn involving(mut self, places: impl IntoIterator<Item = Place>) -> Self {
        self.involved.extend(places);
        self
    }

    pub fn located(mut self, vertex: VertexId) -> Self {
        self.at = vertex;
        self
    }

    pub fn raise<T>(self) -> Outcome<T> {
        Err(Rc::new(self))
    }

    /// The same failure with words in front, and one more place.
    pub fn wrapped(&self, prefix: &[Part], place: Place) -> Self {
        let mut wrapped = self.clone();
        if self.cause == Cause::Several {
            wrapped.causes = self
                .causes
                .iter()
                .map(|cause| Rc::new(cause.wrapped(prefix, place)))
                .collect();
        } else if self.message.len() < 64 {
            wrapped.message.splice(0..0, prefix.iter().cloned());
            wrapped.places.insert(0, place);
        }
        wrapped
    }
}

//! Expressions as the evaluator runs them: names are resolved, literals decoded.

use std::cell::OnceCell;
use std::rc::Rc;

use super::scope::Scope;
use super::unit::Unit;
use crate::Errors;
use crate::labels::Label;
use crate::source::Place;
use crate::syntax::ast::{Operator, Presence, Span};
use crate::value::{Value, VertexId};

pub(crate) type Code = Rc<Expression>;

pub(crate) struct Expression {
    pub place: Place,
    pub end: Place,
    pub form: Form,
}

/// `up` counts environments, outwards from the one in which the expression is evaluated.
pub(crate) enum Form {
    Value(Value),
    Bottom,
    Struct(Struct),
    Deferred(Box<Deferred>),
    List(List),
    Field {
        up: u32,
        label: Label,
    },
    /// An alias of a field whose label is the expression in `slot`.
    DynamicAlias {
        up: u32,
        slot: usize,
    },
    Let {
        up: u32,
        slot: usize,
    },
    /// The value of a loop, of a `let` clause, or of an alias.
    Variable {
        up: u32,
    },
    /// The key of a loop or of a pattern.
    Key {
        up: u32,
    },
    Package(usize),
    Select {
        base: Code,
        label: Label,
        place: Place,
    },
    Index {
        base: Code,
        index: Code,
    },
    Slice {
        base: Code,
        low: Option<Code>,
        high: Option<Code>,
    },
    Call {
        function: Code,
        arguments: Box<[Code]>,
    },
    Unary(Operator, Code),
    Binary(Code, Box<[(Operator, Code)]>),
    /// A comparison with `_|_`, which is true if the operand's existence is as `expected`.
    Exists {
        operand: Code,
        expected: bool,
    },
    Interpolation {
        bytes: bool,
        parts: Box<[Code]>,
    },
    Conjunction(Box<[Code]>),
    /// Each alternative with its mark.
    Disjunction(Box<[(bool, Code)]>),
    /// `X=value`: opens an environment whose variable is the vertex that receives the value.
    Alias(Code),
    Comprehension {
        clauses: Box<[Clause]>,
        body: Code,
    },
    DynamicField {
        label: Code,
        presence: Presence,
        value: Code,
    },
    /// If `binds`, the value is evaluated in an environment for the key and the field.
    Pattern {
        pattern: Code,
        value: Code,
        binds: bool,
    },

    // The rest is made during evaluation only.
    Closed(Code),
    Unknown,
    /// The evaluated content of a vertex, as a validator checks it against a schema.
    Data(VertexId),
    /// A field of a node, as its readers see it.
    NodeField(VertexId, Label),
    /// The data of a value inside a node, with whatever is not concrete unknown.
    Snapshot(VertexId),
}

#[derive(Default)]
pub(crate) struct Struct {
    pub members: Box<[Member]>,
    /// It has a `...`.
    pub open: bool,
    /// It embeds a value, directly or through a comprehension.
    pub embeds: bool,
    /// It cannot stand for a scalar or a list, as `{#unit: "m", 3}` does.
    pub certain: bool,
    /// It holds what was read from a node, so a `$kind` in it declares no other.
    pub is_read: bool,
}

pub(crate) enum Member {
    Field {
        label: Label,
        presence: Presence,
        place: Place,
        value: Code,
    },
    /// A comprehension, a dynamic field, a pattern or an embedded value.
    Other(Code),
}

pub(crate) struct List {
    pub elements: Box<[Code]>,
    /// What further elements must be; `None` if there can be none.
    pub rest: Option<Code>,
}

pub(crate) enum Clause {
    For(Code),
    If(Code),
    Let(Code),
}

/// A struct that is parsed and compiled on first use.
pub(crate) struct Deferred {
    pub(super) unit: Rc<Unit>,
    pub(super) span: Span,
    pub(super) scope: Rc<Scope>,
    pub(super) code: OnceCell<Result<Code, Errors>>,
}

impl Clause {
    pub fn operand(&self) -> &Code {
        let (Self::For(code) | Self::If(code) | Self::Let(code)) = self;
        code
    }
}

impl Struct {
    /// A literal of plain fields, made during evaluation.
    pub fn of(fields: impl IntoIterator<Item = (Label, Presence, Code)>) -> Form {
        let members = fields
            .into_iter()
            .map(|(label, presence, value)| Member::Field {
                label,
                presence,
                place: value.place,
                value,
            });
        Form::Struct(Self {
            members: members.collect(),
            certain: true,
            ..Self::default()
        })
    }
}

impl List {
    pub fn of(elements: impl IntoIterator<Item = Code>) -> Form {
        Form::List(Self {
            elements: elements.into_iter().collect(),
            rest: None,
        })
    }
}

impl Form {
    /// Marks a literal as holding what was read from a node.
    pub fn read(mut self) -> Self {
        if let Self::Struct(literal) = &mut self {
            literal.is_read = true;
        }
        self
    }

    /// An expression that has no text of its own.
    pub fn at(self, place: Place) -> Code {
        Rc::new(Expression {
            place,
            end: Place::NONE,
            form: self,
        })
    }
}

impl Expression {
    pub fn is_reference(&self) -> bool {
        matches!(
            self.form,
            Form::Field { .. }
                | Form::DynamicAlias { .. }
                | Form::Let { .. }
                | Form::Variable { .. }
                | Form::Package(_)
                | Form::Select { .. }
                | Form::Index { .. }
        )
    }

    /// Whether the reference names a definition or something inside one.
    pub fn is_definition(&self) -> bool {
        match &self.form {
            Form::Field { label, .. } => label.is_definition(),
            Form::Select { base, label, .. } => label.is_definition() || base.is_definition(),
            Form::Index { base, .. } => base.is_definition(),
            _ => false,
        }
    }

    /// Whether it is made of scalars, types and bounds alone.
    pub fn is_constant(&self) -> bool {
        match &self.form {
            Form::Value(value) => !matches!(value, Value::Vertex(_)),
            Form::Conjunction(parts) => parts.iter().all(|part| part.is_constant()),
            Form::Disjunction(parts) => parts.iter().all(|(_, part)| part.is_constant()),
            _ => false,
        }
    }

    /// Whether it is a scalar, a type or a choice among those, and so cannot fail by itself.
    pub fn is_sound(&self) -> bool {
        match &self.form {
            Form::Disjunction(parts) => {
                !parts.is_empty() && parts.iter().all(|(_, part)| part.plain_value().is_some())
            }
            _ => self.plain_value().is_some(),
        }
    }

    /// Its value, if it is just a scalar or a type.
    pub fn plain_value(&self) -> Option<&Value> {
        match &self.form {
            Form::Value(value) if value.is_scalar() || matches!(value, Value::Type(_)) => {
                Some(value)
            }
            _ => None,
        }
    }

    /// Whether it shows a struct or a list without anything being looked up.
    pub fn is_composite(&self) -> bool {
        match &self.form {
            Form::Struct(_) | Form::Deferred(_) | Form::List(_) => true,
            Form::Alias(inner) | Form::Closed(inner) => inner.is_composite(),
            Form::Conjunction(parts) => parts.iter().any(|part| part.is_composite()),
            Form::Disjunction(parts) => parts.iter().any(|(_, part)| part.is_composite()),
            _ => false,
        }
    }

    /// Whether it is a member of a struct that only declares fields.
    pub fn declares_fields(&self) -> bool {
        match &self.form {
            Form::DynamicField { .. } | Form::Pattern { .. } => true,
            Form::Comprehension { body, .. } => body.declares_fields(),
            Form::Struct(literal) => !literal.embeds,
            _ => false,
        }
    }
}

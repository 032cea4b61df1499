//! The syntax tree.
//!
//! It holds no text, only spans. Comments are listed per file in source order, and line breaks
//! are whatever lies between two spans, so the tree and its text together lose nothing.

/// A range of bytes in a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn text(self, source: &str) -> &str {
        &source[self.start as usize..self.end as usize]
    }
}

#[derive(Debug, Default)]
pub(crate) struct File {
    /// Attributes ahead of the package clause, or ahead of everything if there is none.
    pub attributes: Vec<Span>,
    pub package: Option<Package>,
    pub imports: Vec<ImportGroup>,
    pub declarations: Vec<Declaration>,
    /// Each `//` comment, without its line break.
    pub comments: Vec<Span>,
}

#[derive(Debug)]
pub(crate) struct Package {
    pub span: Span,
    pub name: Span,
}

/// One `import` keyword and what follows it.
#[derive(Debug)]
pub(crate) struct ImportGroup {
    pub span: Span,
    pub parenthesized: bool,
    pub imports: Vec<Import>,
}

#[derive(Debug)]
pub(crate) struct Import {
    pub span: Span,
    pub name: Option<Span>,
    /// The string literal, with its quotes.
    pub path: Span,
}

/// A member of a struct or file, or an element of a list.
#[derive(Debug)]
pub(crate) struct Declaration {
    /// Without the comma that may follow.
    pub span: Span,
    pub kind: DeclarationKind,
}

#[derive(Debug)]
pub(crate) enum DeclarationKind {
    Field(Box<Field>),
    /// An embedding, or a plain list element.
    Embedding(Expression),
    Let {
        name: Span,
        value: Expression,
    },
    /// The body is a struct.
    Comprehension {
        clauses: Vec<Clause>,
        body: Expression,
    },
    Ellipsis(Option<Expression>),
    Attribute,
}

#[derive(Debug)]
pub(crate) struct Field {
    /// `X` in `X=label: value`.
    pub alias: Option<Span>,
    pub label: Label,
    pub presence: Presence,
    pub value: Expression,
    pub attributes: Vec<Span>,
}

#[derive(Debug)]
pub(crate) struct Label {
    pub span: Span,
    pub kind: LabelKind,
}

#[derive(Debug)]
pub(crate) enum LabelKind {
    Identifier,
    /// A string literal, with or without interpolations.
    String(Expression),
    /// `(expression)`
    Dynamic(Expression),
    /// `[expression]` or `[alias=expression]`
    Pattern {
        alias: Option<Span>,
        pattern: Expression,
    },
}

/// How firmly a field is there. Unification keeps the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Presence {
    Regular,
    Required,
    Optional,
}

#[derive(Debug)]
pub(crate) enum Clause {
    For {
        key: Option<Span>,
        value: Span,
        source: Expression,
    },
    If(Expression),
    Let {
        name: Span,
        value: Expression,
    },
}

#[derive(Debug)]
pub(crate) struct Expression {
    pub span: Span,
    pub kind: ExpressionKind,
}

#[derive(Debug)]
pub(crate) enum ExpressionKind {
    Bottom,
    /// Also `_`, `null`, `true` and `false`.
    Identifier,
    Number,
    /// A string or bytes literal. Each interpolation's span runs from its backslash to its
    /// closing parenthesis.
    String(Vec<(Span, Expression)>),
    /// `braces` is false for the `b: c` of `a: b: c`, which has exactly one field.
    Struct {
        declarations: Vec<Declaration>,
        braces: bool,
    },
    /// A struct whose text was skipped; see [`Depth`](super::Depth).
    Deferred,
    List(Vec<Declaration>),
    Parenthesized(Box<Expression>),
    /// The label is an identifier or a string literal.
    Selector {
        base: Box<Expression>,
        label: Span,
    },
    Index {
        base: Box<Expression>,
        index: Box<Expression>,
    },
    Slice {
        base: Box<Expression>,
        low: Option<Box<Expression>>,
        high: Option<Box<Expression>>,
    },
    Call {
        function: Box<Expression>,
        arguments: Vec<Expression>,
    },
    Unary {
        operator: Operator,
        operand: Box<Expression>,
    },
    /// Operators of one precedence, applied from the left. Each comes with its offset.
    /// The chain is flat so that a long one does not nest.
    Binary {
        first: Box<Expression>,
        rest: Vec<(Operator, Expression)>,
    },
    /// `X=value`, as the value of a field.
    Alias {
        name: Span,
        value: Box<Expression>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Disjoin,
    Unify,
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Match,
    NotMatch,
    Add,
    Subtract,
    /// As a prefix, the mark of a default.
    Multiply,
    Divide,
    Not,
    /// `div`, `mod`, `quo` or `rem` between operands, an old form of the function.
    Word(&'static str),
}

impl Operator {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Disjoin => "|",
            Self::Unify => "&",
            Self::Or => "||",
            Self::And => "&&",
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::Match => "=~",
            Self::NotMatch => "!~",
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Not => "!",
            Self::Word(word) => word,
        }
    }

    /// How tightly it binds between two operands, from 1 to 7; 0 if it cannot stand there.
    pub fn precedence(self) -> u8 {
        match self {
            Self::Not => 0,
            Self::Disjoin => 1,
            Self::Unify => 2,
            Self::Or => 3,
            Self::And => 4,
            Self::Add | Self::Subtract => 6,
            Self::Multiply | Self::Divide | Self::Word(_) => 7,
            _ => 5,
        }
    }
}

//! What the evaluator and its host hand to each other.

use crate::{Address, Position};

/// A value that the host gives to the evaluator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Data {
    Null,
    Bool(bool),
    /// Decimal text. It is an integer if it has neither a point nor an exponent.
    Number(String),
    String(String),
    List(Vec<Data>),
    Struct(Vec<(String, Data)>),
    Unknown,
}

/// Names one address for the life of an evaluator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub(crate) u32);

impl NodeId {
    /// A small number, fit to index a vector. Ids follow first use, not declaration order.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The nodes of a program, in declaration order.
#[derive(Clone, Debug, Default)]
pub struct Discovery {
    pub nodes: Vec<Node>,
    pub pending: Vec<Pending>,
    pub moved: Vec<MovedGroup>,
}

/// A struct that is no node, and has a `$from`.
#[derive(Clone, Debug)]
pub struct MovedGroup {
    pub address: Address,
    /// `None` unless it is a concrete string.
    pub from: Option<String>,
    pub position: Option<Position>,
}

/// A place that could hold nodes, and whose content depends on an unknown value.
#[derive(Clone, Debug)]
pub struct Pending {
    pub address: Address,
    pub waits_for: Vec<Read>,
    pub position: Option<Position>,
}

/// A struct with a concrete `$kind`.
#[derive(Clone, Debug)]
pub struct Node {
    pub id: NodeId,
    pub address: Address,
    pub kind: String,
    pub position: Option<Position>,
    /// The `$kind` struct from which the definition that carries this node's `$kind` was selected.
    pub selected_from: Origin,
    /// The node that this one is a copy of.
    pub made_from: Option<NodeId>,
}

/// Where a node's definition came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    None,
    Node(NodeId),
    /// The path of a definition, import or hidden field that is no node.
    Undeclared(String),
    /// The path of a required field that nobody gave.
    NotSupplied(String),
}

/// A node's own regular fields.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    pub fields: Vec<(String, Input)>,
    /// Everything the node reads, also to exist at all. No duplicates, and never the node itself.
    pub reads: Vec<Read>,
    /// Structs with `$kind` inside the node that are not references to nodes.
    pub nested: Vec<Address>,
}

/// One value inside a node.
#[derive(Clone, Debug)]
pub struct Input {
    pub shape: Shape,
    /// What this value itself was computed from; its children list their own.
    pub reads: Vec<Read>,
    pub position: Option<Position>,
}

/// What is known of a value.
#[derive(Clone, Debug)]
pub enum Shape {
    Null,
    Bool(bool),
    Number(String),
    String(String),
    Bytes(Vec<u8>),
    List(Vec<Input>),
    Struct(Vec<(String, Input)>),
    /// It depends on a result that has not been given.
    Unknown,
    /// A bare type or constraint, `[...T]` and `{[string]: T}` included.
    Unset,
    /// Not concrete through a plain field or a template: the path of that field, or the reason.
    Incomplete(String),
}

/// Why a value is not concrete.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gap {
    /// It needs a field whose `@tag` was not given.
    MissingTag(String),
    /// It selects a field that a struct does not have.
    UndefinedField {
        /// As it is written, or masked if it was computed from what a node gave.
        name: String,
        /// The path of the struct, if it has one. It may hold keys from the results of nodes.
        owner: Option<String>,
        /// The struct's most similar field, which may be such a key too.
        suggestion: Option<String>,
        position: Option<Position>,
    },
}

/// A use of a node's value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Read {
    pub node: NodeId,
    /// The node's top-level field, or `None` for the node as a whole.
    pub field: Option<String>,
}

/// How [`Evaluator::print`](crate::Evaluator::print) writes a value.
#[derive(Clone, Copy, Debug, Default)]
pub struct PrintOptions {
    /// Fail unless the value is concrete.
    pub concrete: bool,
    /// Show optional fields.
    pub optional: bool,
}

//! The values being evaluated, and the small records that they point to.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::failure::Failure;
use super::order::Standing;
use crate::NodeId;
use crate::arena::{Arena, id};
use crate::compile::ir::Code;
use crate::labels::Label;
use crate::source::Place;
use crate::syntax::ast::Presence;
pub(crate) use crate::value::VertexId;
use crate::value::{Constraint, Kind, Value};

/// Ties an index to the records that it points to.
macro_rules! index {
    ($name:ident => $target:ty) => {
        impl $name {
            #[inline]
            pub fn push(arena: &mut Arena<$target>, entry: $target) -> Self {
                Self(arena.push(entry))
            }
        }

        impl std::ops::Index<$name> for Arena<$target> {
            type Output = $target;

            #[inline]
            fn index(&self, id: $name) -> &$target {
                self.at(id.0)
            }
        }

        impl std::ops::IndexMut<$name> for Arena<$target> {
            #[inline]
            fn index_mut(&mut self, id: $name) -> &mut $target {
                self.at_mut(id.0)
            }
        }
    };
}

id!(EnvironmentId);
id!(GroupId);
id!(TrailId);
id!(EdgeId);
id!(
    /// A set of reads; none is the empty set.
    Reads
);

index!(VertexId => Vertex);
index!(EnvironmentId => Environment);
index!(GroupId => super::closedness::Group);
index!(TrailId => super::references::Trail);
index!(EdgeId => Edge);
index!(Reads => super::reads::ReadSet);

/// One instance of a scope.
#[derive(Clone, Copy, Default)]
pub(crate) struct Environment {
    pub parent: EnvironmentId,
    /// The struct whose fields are in scope, or the value of a variable. None if it is not known.
    pub vertex: VertexId,
    pub key: Label,
    /// The vertex of the nearest struct.
    pub owner: VertexId,
}

/// A link in the list of the vertices that have looked at one.
#[derive(Clone, Copy, Default)]
pub(crate) struct Edge {
    pub dependent: VertexId,
    pub next: EdgeId,
}

/// Whether a conjunct takes effect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Effect {
    #[default]
    Certain,
    /// Its guard is false. It only records that the guard had a say.
    Withheld,
    /// Its guard is unknown.
    Possible,
    /// Something unknown may unify with this field and all below it.
    Shadow,
}

/// How a conjunct came to be where it is.
#[derive(Clone, Copy, Default)]
pub(crate) struct Context {
    pub environment: EnvironmentId,
    pub group: GroupId,
    pub trail: TrailId,
    pub reads: Reads,
    /// The place among the regular fields that the conjunct was copied from.
    pub mirror: VertexId,
    /// The choice, counted from 1, of which it is the chosen alternative.
    pub choice: u16,
    /// It came through a reference that repeats an earlier one.
    pub cyclic: bool,
    /// Since the last reference it has passed a pattern, an optional field or a `...`.
    pub conditional: bool,
    /// Since the last reference it has passed a guard or a loop that could have stopped it.
    pub guarded: bool,
    pub effect: Effect,
    /// As a shadow it makes defaults unknown, but leaves alone which fields and elements there are.
    pub keeps_shape: bool,
    /// The place of the first reference that it came through, which orders its fields.
    pub anchor: Place,
    pub standing: Standing,
}

/// An expression that is part of a value.
#[derive(Clone)]
pub(crate) struct Conjunct {
    pub code: Code,
    pub context: Context,
}

impl Context {
    pub fn with(self, code: &Code) -> Conjunct {
        Conjunct {
            code: code.clone(),
            context: self,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Fresh,
    /// The index of its frame on the stack.
    Working(u32),
    Done,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Flags(u16);

impl Flags {
    pub const HAS_KIND: Self = Self(1);
    /// A comprehension of its parent names it.
    pub const AWAITED: Self = Self(1 << 1);
    /// Whether the field exists depends on an unknown.
    pub const UNDECIDED: Self = Self(1 << 2);
    /// Its parent was reset, and has not declared it again yet.
    pub const RETIRED: Self = Self(1 << 3);
    pub const WAS_RESET: Self = Self(1 << 4);
    pub const VALIDATED: Self = Self(1 << 5);
    /// It holds data read from a node.
    pub const SNAPSHOT: Self = Self(1 << 6);
    /// A trial that left some of its conjuncts for later.
    pub const PARTIAL: Self = Self(1 << 7);
    /// Its value was chosen among alternatives.
    pub const CHOSEN: Self = Self(1 << 8);
    /// The path to it consists of regular fields and elements.
    pub const REGULAR_PATH: Self = Self(1 << 9);
    pub const IN_DEFINITION: Self = Self(1 << 10);
    /// A conjunct that waits for an unknown may yet conflict with its value.
    pub const CONTESTED: Self = Self(1 << 11);
    /// One of its conjuncts led back to it. [`Engine::loop_of`](super::Engine::loop_of) says how.
    pub const LOOPS: Self = Self(1 << 12);

    /// The flags that evaluating a vertex sets.
    pub const EVALUATED: Self = Self(
        Self::HAS_KIND.0
            | Self::VALIDATED.0
            | Self::SNAPSHOT.0
            | Self::PARTIAL.0
            | Self::CHOSEN.0
            | Self::CONTESTED.0
            | Self::LOOPS.0,
    );

    pub fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    pub fn set(&mut self, flag: Self) {
        self.0 |= flag.0;
    }

    pub fn clear(&mut self, flag: Self) {
        self.0 &= !flag.0;
    }
}

/// A field, a list element or an intermediate value.
pub(crate) struct Vertex {
    pub parent: VertexId,
    pub label: Label,
    /// For the trial of an alternative, the vertex that it stands in for.
    pub base: VertexId,
    pub depth: u16,
    /// `None` for a field that only a comprehension might declare.
    pub presence: Option<Presence>,
    pub flags: Flags,
    pub state: State,
    pub conjuncts: SmallVec<[Conjunct; 1]>,
    pub dependents: EdgeId,

    pub kind: Kind,
    pub scalar: Option<Value>,
    /// Where the scalar was written, or else the narrowest type.
    pub scalar_place: Place,
    pub failure: Option<Rc<Failure>>,
    /// What its own value, or its set of fields, was computed from.
    pub reads: Reads,
    /// The vertex that holds its value instead: the one alternative left, or the running trial.
    pub forward: VertexId,
    /// The last reference through which a type or a constraint arrived.
    pub via: TrailId,
    pub body: Option<Box<Body>>,
    pub extra: Option<Box<Extra>>,
}

/// A struct literal that is part of a vertex.
pub(crate) struct Literal {
    pub code: Code,
    pub group: GroupId,
    pub anchor: Place,
    pub standing: Standing,
}

/// A pattern constraint, whose conjunct is the whole declaration.
#[derive(Clone)]
pub(crate) struct Pattern {
    pub matcher: Value,
    pub conjunct: Conjunct,
}

#[derive(Default)]
pub(crate) struct Body {
    /// In order of first mention.
    pub fields: Vec<(Label, VertexId)>,
    /// For a struct with too many fields to scan.
    index: Option<Box<Index>>,
    pub literals: SmallVec<[Literal; 2]>,
    pub elements: Vec<VertexId>,
    /// The list has exactly these elements.
    pub length_is_fixed: bool,
    /// The struct takes no fields but those it has and those its patterns match.
    pub closed: bool,
    /// The id of the node that it is, once that has been asked for.
    pub node: Option<NodeId>,
}

#[derive(Default)]
struct Index(FxHashMap<Label, VertexId>);

/// What few vertices have.
#[derive(Default)]
pub(crate) struct Extra {
    pub constraints: Vec<Rc<Constraint>>,
    pub patterns: Vec<Pattern>,
    /// What list elements must be, from which index on.
    pub tails: Vec<(usize, Conjunct)>,
    /// The alternatives left, if more than one, and whether each is a default.
    pub alternatives: Vec<(VertexId, bool)>,
    /// Computed labels, with the place of the expression that each came from.
    pub dynamic: Vec<(Label, Place)>,
    /// The groups of validators such as `matchN`, which decide for themselves what is allowed.
    pub opened: Vec<GroupId>,
    /// The conjuncts that could not be evaluated.
    pub suspended: Vec<Conjunct>,
    /// The node that it shows as a whole.
    pub view_of: VertexId,
    /// The node that it is a copy of.
    pub copy_of: VertexId,
}

impl Body {
    const SCAN_LIMIT: usize = 32;

    #[inline]
    pub fn field(&self, label: Label) -> Option<VertexId> {
        match (label.index(), &self.index) {
            (Some(index), _) => self.elements.get(index).copied(),
            (None, None) => self
                .fields
                .iter()
                .find(|(known, _)| *known == label)
                .map(|(_, field)| *field),
            (None, Some(index)) => index.0.get(&label).copied(),
        }
    }

    pub fn insert(&mut self, label: Label, field: VertexId) {
        if label.index().is_some() {
            return self.elements.push(field);
        }
        self.fields.push((label, field));
        if let Some(index) = &mut self.index {
            index.0.insert(label, field);
        } else if self.fields.len() > Self::SCAN_LIMIT {
            self.index = Some(Box::new(Index(self.fields.iter().copied().collect())));
        }
    }
}

impl Default for Vertex {
    fn default() -> Self {
        Self::new(VertexId::NONE, Label::NONE, 0)
    }
}

/// Adds to a vector that seldom gets a second entry, without making room for four.
pub(super) fn push_sparingly<T>(entries: &mut Vec<T>, entry: T) {
    if entries.is_empty() {
        entries.reserve_exact(1);
    }
    entries.push(entry);
}

impl Vertex {
    pub fn new(parent: VertexId, label: Label, depth: u16) -> Self {
        Self {
            parent,
            label,
            base: VertexId::NONE,
            depth,
            presence: Some(Presence::Regular),
            flags: Flags::default(),
            state: State::Fresh,
            conjuncts: SmallVec::new(),
            dependents: EdgeId::NONE,
            kind: Kind::ANY,
            scalar: None,
            scalar_place: Place::NONE,
            failure: None,
            reads: Reads::NONE,
            forward: VertexId::NONE,
            via: TrailId::NONE,
            body: None,
            extra: None,
        }
    }

    /// Forgets what evaluation found, and gives up the children.
    pub fn clear(&mut self) -> Option<Box<Body>> {
        self.state = State::Fresh;
        self.flags.clear(Flags::EVALUATED);
        self.kind = Kind::ANY;
        self.scalar = None;
        self.failure = None;
        self.reads = Reads::NONE;
        self.forward = VertexId::NONE;
        self.via = TrailId::NONE;
        self.extra = None;
        self.body.take()
    }

    pub fn is_regular(&self) -> bool {
        self.presence == Some(Presence::Regular)
    }

    pub fn is_working(&self) -> bool {
        matches!(self.state, State::Working(_))
    }

    pub fn is_composite(&self) -> bool {
        self.kind == Kind::STRUCT || self.kind == Kind::LIST
    }

    pub fn is_concrete(&self) -> bool {
        self.scalar.is_some()
            || (self.is_composite() && self.body.is_some() && self.alternatives().is_empty())
    }

    #[inline]
    pub fn field(&self, label: Label) -> Option<VertexId> {
        self.body.as_ref()?.field(label)
    }

    pub fn fields(&self) -> &[(Label, VertexId)] {
        self.body.as_ref().map_or(&[], |body| &body.fields)
    }

    pub fn elements(&self) -> &[VertexId] {
        self.body.as_ref().map_or(&[], |body| &body.elements)
    }

    /// Elements, then fields of every sort.
    pub fn children(&self) -> Vec<VertexId> {
        let mut children = Vec::with_capacity(self.elements().len() + self.fields().len());
        children.extend_from_slice(self.elements());
        children.extend(self.fields().iter().map(|(_, field)| *field));
        children
    }

    pub fn literals(&self) -> &[Literal] {
        self.body.as_ref().map_or(&[], |body| &body.literals)
    }

    pub fn constraints(&self) -> &[Rc<Constraint>] {
        self.extra.as_ref().map_or(&[], |extra| &extra.constraints)
    }

    pub fn patterns(&self) -> &[Pattern] {
        self.extra.as_ref().map_or(&[], |extra| &extra.patterns)
    }

    pub fn tails(&self) -> &[(usize, Conjunct)] {
        self.extra.as_ref().map_or(&[], |extra| &extra.tails)
    }

    pub fn alternatives(&self) -> &[(VertexId, bool)] {
        self.extra.as_ref().map_or(&[], |extra| &extra.alternatives)
    }

    pub fn suspended(&self) -> &[Conjunct] {
        self.extra.as_ref().map_or(&[], |extra| &extra.suspended)
    }

    pub fn view_of(&self) -> VertexId {
        self.extra
            .as_ref()
            .map_or(VertexId::NONE, |extra| extra.view_of)
    }

    pub fn is_open_list(&self) -> bool {
        self.kind == Kind::LIST && self.body.as_ref().is_some_and(|body| !body.length_is_fixed)
    }

    pub fn is_closed(&self) -> bool {
        self.body.as_ref().is_some_and(|body| body.closed)
    }

    pub fn body_mut(&mut self) -> &mut Body {
        self.body.get_or_insert_default()
    }

    pub fn extra_mut(&mut self) -> &mut Extra {
        self.extra.get_or_insert_default()
    }
}

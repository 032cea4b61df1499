//! The evaluator. `README.md` describes its model.

pub(crate) mod builtins;
mod calls;
mod check;
mod closedness;
mod comprehensions;
mod constraints;
mod disjunctions;
mod equality;
mod expand;
mod failure;
mod invalidate;
mod lists;
mod lookup;
mod loops;
mod nodes;
mod operators;
mod order;
mod reads;
mod references;
mod shortcuts;
mod structs;
mod undecided;
mod vertex;

use std::rc::Rc;

use rustc_hash::FxHashMap;

pub(crate) use self::check::Demand;
use self::closedness::Group;
use self::expand::Frame;
pub(crate) use self::failure::{Cause, Failure, Outcome, Part, Severity, message};
pub(crate) use self::loops::{Loop, LoopKind};
use self::nodes::Nodes;
pub(crate) use self::reads::ReadSet;
use self::references::Trail;
pub(crate) use self::vertex::{
    Conjunct, Context, Effect, EnvironmentId, Flags, Reads, TrailId, Vertex, VertexId,
};
use self::vertex::{Edge, Environment};
use crate::arena::Arena;
use crate::compile::ir::{Code, Form};
use crate::labels::{Label, Labels};
use crate::source::Place;
use crate::value::Value;
use crate::{Program, limits};

/// All the state of one evaluation of a program.
pub(crate) struct Engine {
    pub program: Rc<Program>,
    pub vertices: Arena<Vertex>,
    pub environments: Arena<Environment>,
    pub trails: Arena<Trail>,
    pub read_sets: Arena<ReadSet>,
    groups: Arena<Group>,
    edges: Arena<Edge>,
    /// The root of each package; the first is that of the program.
    pub roots: Vec<VertexId>,
    /// Whether structs with `$kind` are nodes.
    pub hosted: bool,
    /// Whether it is an error to constrain an optional field that a closed struct lacks.
    pub refuses_optional: bool,
    pub nodes: Nodes,

    /// The frames of the vertices being evaluated, followed by spare ones.
    frames: Vec<Frame>,
    active_frames: usize,
    nesting: usize,
    /// The vertex for which expressions are being evaluated.
    pub current: VertexId,
    /// What the expression being evaluated has read so far.
    pub reads: Reads,
    /// Grows whenever something is decided that more conjuncts could have decided otherwise.
    assumptions: usize,
    /// Grows whenever a field is looked for and not found.
    absences: usize,

    /// The values of `let` and of operands, by expression and environment.
    temporaries: FxHashMap<(usize, EnvironmentId), VertexId>,
    /// The fields selected from large definitions, by the environment and label of the definition.
    catalogue: FxHashMap<(EnvironmentId, Label, Label), VertexId>,
    /// The former children of vertices that were reset, to be used again.
    retired: FxHashMap<(VertexId, Label), VertexId>,
    /// The labels that were computed from what nodes gave, which may be secret, and their reads.
    pub computed_labels: FxHashMap<Label, Reads>,
    /// How each vertex that is flagged [`Flags::LOOPS`] led back to itself.
    loops: FxHashMap<VertexId, Loop>,
    pub regexes: FxHashMap<Rc<str>, Rc<regex::Regex>>,
    steps_left: usize,
    /// The limit that was passed. From then on nothing is evaluated.
    pub halted: Option<Rc<Failure>>,
}

impl Engine {
    pub fn new(program: Rc<Program>) -> Self {
        let mut engine = Self {
            program: program.clone(),
            vertices: Arena::new(),
            environments: Arena::new(),
            trails: Arena::new(),
            read_sets: Arena::new(),
            groups: Arena::new(),
            edges: Arena::new(),
            roots: Vec::new(),
            hosted: false,
            refuses_optional: false,
            nodes: Nodes::default(),
            frames: Vec::new(),
            active_frames: 0,
            nesting: 0,
            current: VertexId::NONE,
            reads: Reads::NONE,
            assumptions: 0,
            absences: 0,
            temporaries: FxHashMap::default(),
            catalogue: FxHashMap::default(),
            retired: FxHashMap::default(),
            computed_labels: FxHashMap::default(),
            loops: FxHashMap::default(),
            regexes: FxHashMap::default(),
            steps_left: 0,
            halted: None,
        };
        for package in &program.packages {
            let root = engine.temporary(
                VertexId::NONE,
                package
                    .files
                    .iter()
                    .map(|file| Context::default().with(file)),
            );
            engine.roots.push(root);
        }
        let root = engine.root();
        engine.vertices[root].flags.set(Flags::REGULAR_PATH);
        engine.begin_request();
        engine
    }

    pub fn root(&self) -> VertexId {
        self.roots[0]
    }

    pub fn labels(&self) -> &Labels {
        &self.program.tables.labels
    }

    /// Renews the allowance of steps.
    pub fn begin_request(&mut self) {
        self.steps_left =
            limits::STEPS + limits::STEPS_PER_BYTE * self.program.tables.sources.written_size();
        self.reads = Reads::NONE;
    }

    /// Counts work, and fails once there has been too much.
    #[inline]
    pub fn spend(&mut self, steps: usize, place: Place) -> Outcome<()> {
        match self.steps_left.checked_sub(steps) {
            Some(left) if self.halted.is_none() => {
                self.steps_left = left;
                Ok(())
            }
            _ => Err(self.halt(
                "evaluation takes too many steps: the value expands too far",
                place,
            )),
        }
    }

    #[cold]
    pub fn halt(&mut self, reason: impl Into<Part>, place: Place) -> Rc<Failure> {
        if let Some(failure) = &self.halted {
            return failure.clone();
        }
        let nearby = self
            .lineage(self.current)
            .flat_map(|vertex| self.places(vertex));
        let place = std::iter::once(place)
            .chain(nearby)
            .find(|place| *place != Place::NONE);
        let failure = self.fatal(vec![reason.into()]).placed(place);
        self.halted.insert(Rc::new(failure)).clone()
    }

    pub fn failure(&self, severity: Severity, message: Vec<Part>) -> Failure {
        Failure {
            severity,
            cause: Cause::Other,
            at: self.current,
            message,
            places: Default::default(),
            involved: Default::default(),
            reads: self.reads,
            causes: Vec::new(),
        }
    }

    pub fn fatal(&self, message: Vec<Part>) -> Failure {
        self.failure(Severity::Fatal, message)
    }

    pub fn incomplete(&self, message: Vec<Part>) -> Failure {
        self.failure(Severity::Incomplete, message)
    }

    pub fn unknown(&self) -> Failure {
        self.failure(
            Severity::Unknown,
            message!["value is not known until apply"],
        )
    }

    /// A value that is no field of its parent.
    pub fn temporary(
        &mut self,
        parent: VertexId,
        conjuncts: impl IntoIterator<Item = Conjunct>,
    ) -> VertexId {
        let mut vertex = Vertex::new(
            parent,
            Label::NONE,
            self.vertices[parent].depth.saturating_add(1),
        );
        conjuncts
            .into_iter()
            .for_each(|conjunct| vertex.conjuncts.push(conjunct));
        VertexId::push(&mut self.vertices, vertex)
    }

    /// A temporary value for an expression that was made during evaluation.
    pub fn synthesize(&mut self, form: Form, context: Context, place: Place) -> VertexId {
        let context = Context {
            trail: context.trail,
            cyclic: context.cyclic,
            ..Context::default()
        };
        self.temporary(
            self.current,
            [Conjunct {
                code: form.at(place),
                context,
            }],
        )
    }

    /// The unification of some values.
    pub fn unify(&mut self, values: &[Value], context: Context, place: Place) -> VertexId {
        let parts = values
            .iter()
            .map(|value| Form::Value(value.clone()).at(place));
        self.synthesize(Form::Conjunction(parts.collect()), context, place)
    }

    /// The one vertex that stands for an expression in an environment.
    pub(super) fn operand_vertex(&mut self, code: &Code, context: Context) -> VertexId {
        let key = (Rc::as_ptr(code) as usize, context.environment);
        if let Some(&known) = self.temporaries.get(&key) {
            return known;
        }
        // The value is shared, so it must not seem to lie inside whichever node asks first.
        let owner = self.environments[context.environment].owner;
        let near = !owner.is_some() || self.is_within(self.current, owner);
        let Context {
            environment,
            trail,
            cyclic,
            ..
        } = context;
        let conjunct = Context {
            environment,
            trail,
            cyclic,
            ..Context::default()
        }
        .with(code);
        let vertex = self.temporary(if near { self.current } else { owner }, [conjunct]);
        self.temporaries.insert(key, vertex);
        vertex
    }

    /// An environment in which the fields of `vertex` are in scope.
    pub fn struct_environment(&mut self, parent: EnvironmentId, vertex: VertexId) -> EnvironmentId {
        let owner = if vertex.is_some() {
            vertex
        } else {
            self.environments[parent].owner
        };
        EnvironmentId::push(
            &mut self.environments,
            Environment {
                parent,
                vertex,
                key: Label::NONE,
                owner,
            },
        )
    }

    pub fn variable_environment(
        &mut self,
        parent: EnvironmentId,
        key: Label,
        vertex: VertexId,
    ) -> EnvironmentId {
        let owner = self.environments[parent].owner;
        EnvironmentId::push(
            &mut self.environments,
            Environment {
                parent,
                vertex,
                key,
                owner,
            },
        )
    }

    pub fn outer(&self, environment: EnvironmentId, up: u32) -> EnvironmentId {
        (0..up).fold(environment, |inner, _| self.environments[inner].parent)
    }

    /// The vertex itself, or the one that it is a trial of.
    pub fn canonical(&self, vertex: VertexId) -> VertexId {
        let base = self.vertices[vertex].base;
        if base.is_some() { base } else { vertex }
    }

    /// The vertex, its parent, and so on.
    pub fn lineage(&self, vertex: VertexId) -> impl Iterator<Item = VertexId> + '_ {
        std::iter::successors(Some(vertex), |&child| Some(self.vertices[child].parent))
            .take_while(|ancestor| ancestor.is_some())
    }

    pub fn is_within(&self, vertex: VertexId, ancestor: VertexId) -> bool {
        let (depth, ancestor) = (self.vertices[ancestor].depth, self.canonical(ancestor));
        let level = self
            .lineage(vertex)
            .find(|&candidate| self.vertices[candidate].depth <= depth);
        level.is_some_and(|candidate| self.canonical(candidate) == ancestor)
    }

    /// The places of the conjuncts of a vertex.
    pub fn places(&self, vertex: VertexId) -> Vec<Place> {
        self.vertices[vertex]
            .conjuncts
            .iter()
            .map(|conjunct| conjunct.code.place)
            .collect()
    }
}

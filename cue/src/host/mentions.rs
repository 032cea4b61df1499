//! Lists reads, and looks into the expressions that could not be evaluated.
//!
//! Such an expression reads whatever it could come to read, so that a plan knows every edge
//! that the apply will have. The same walk tells whether it could give a node.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::compile::ir::{Code, Form, Member};
use crate::eval::{
    Conjunct, Context, Effect, Engine, EnvironmentId, Flags, ReadSet, Reads, VertexId,
};
use crate::labels::Label;
use crate::value::Value;
use crate::{NodeId, Read, limits};

pub(super) type FieldRead = (NodeId, Label);

/// So many sets are quicker to visit twice than to remember.
const FEW_SETS: usize = 16;

/// What an unevaluated value could turn out to be.
#[derive(Default)]
pub(super) struct Prospect {
    pub holds_nodes: bool,
    /// It refers to something that is not there, and could be anything.
    pub is_blind: bool,
}

struct Walk<'a> {
    engine: &'a mut Engine,
    /// The vertex on whose behalf things are looked up.
    asker: VertexId,
    pending: SmallVec<[Reads; 8]>,
    seen_sets: FxHashSet<Reads>,
    seen_vertices: FxHashSet<(VertexId, bool)>,
    reads: Vec<FieldRead>,
    prospect: Prospect,
    /// A loop variable without a value is used as a value, and some loop runs over nodes.
    uses_variable: bool,
    mentions_nodes: bool,
}

impl Engine {
    fn walk<T>(&mut self, asker: VertexId, work: impl FnOnce(&mut Walk<'_>) -> T) -> T {
        self.on_behalf(asker, |engine| {
            work(&mut Walk {
                engine,
                asker,
                pending: SmallVec::new(),
                seen_sets: FxHashSet::default(),
                seen_vertices: FxHashSet::default(),
                reads: Vec::new(),
                prospect: Prospect::default(),
                uses_variable: false,
                mentions_nodes: false,
            })
        })
    }

    /// The reads in some sets, and in and below some vertices, sorted and without duplicates.
    pub(super) fn list_reads(
        &mut self,
        asker: VertexId,
        sets: &[Reads],
        vertices: &[VertexId],
    ) -> Vec<FieldRead> {
        if vertices.is_empty() && sets.iter().all(|set| !set.is_some()) {
            return Vec::new();
        }
        if vertices.is_empty()
            && let Some(reads) = self.list_few_reads(sets)
        {
            return reads;
        }
        self.walk(asker, |walk| {
            walk.pending.extend_from_slice(sets);
            vertices
                .iter()
                .for_each(|vertex| walk.vertex(*vertex, false));
            walk.drain();
            walk.reads.sort_unstable();
            walk.reads.dedup();
            std::mem::take(&mut walk.reads)
        })
    }

    /// The reads in sets that are small and mention no expression, as those of most values are.
    fn list_few_reads(&self, sets: &[Reads]) -> Option<Vec<FieldRead>> {
        let mut pending: SmallVec<[Reads; 8]> = SmallVec::from_slice(sets);
        let mut reads = Vec::new();
        for _ in 0..FEW_SETS {
            let Some(set) = pending.pop() else {
                reads.sort_unstable();
                reads.dedup();
                return Some(reads);
            };
            match self.read_sets[set] {
                ReadSet::Empty => {}
                ReadSet::Field(node, label) => reads.push((node, label)),
                ReadSet::Union(left, right) => pending.extend_from_slice(&[left, right]),
                ReadSet::Mentions(..) => break,
            }
        }
        None
    }

    /// The reads that an unknown vertex has made, without those that it merely may come to make.
    pub(super) fn awaited_reads(&self, vertex: VertexId) -> Vec<FieldRead> {
        let target = &self.vertices[vertex];
        let mut pending: Vec<Reads> = target
            .suspended()
            .iter()
            .map(|conjunct| conjunct.context.reads)
            .collect();
        pending.extend(target.failure.iter().map(|failure| failure.reads));
        let (mut seen, mut reads) = (FxHashSet::default(), Vec::new());
        while let Some(set) = pending.pop() {
            match self.read_sets[set] {
                _ if !set.is_some() || !seen.insert(set) => {}
                ReadSet::Field(node, label) => reads.push((node, label)),
                ReadSet::Union(left, right) => pending.extend([left, right]),
                ReadSet::Mentions(..) | ReadSet::Empty => {}
            }
        }
        reads.sort_unstable();
        reads.dedup();
        reads
    }

    #[inline]
    pub(super) fn public_reads(&self, reads: &[FieldRead]) -> Vec<Read> {
        if reads.is_empty() {
            return Vec::new();
        }
        let field = |label: Label| (label != Label::NONE).then(|| self.labels().text(label));
        reads
            .iter()
            .map(|&(node, label)| Read {
                node,
                field: field(label),
            })
            .collect()
    }

    /// What the suspended conjuncts of a vertex, and the values `others`, could be.
    pub(super) fn prospect(&mut self, vertex: VertexId, others: &[VertexId]) -> Prospect {
        self.walk(vertex, |walk| {
            walk.suspended(vertex, true);
            walk.templates(vertex);
            others.iter().for_each(|other| walk.vertex(*other, true));
            if walk.uses_variable {
                walk.drain();
                walk.prospect.holds_nodes |= walk.mentions_nodes;
            }
            std::mem::take(&mut walk.prospect)
        })
    }
}

fn within(environment: EnvironmentId) -> Context {
    Context {
        environment,
        ..Context::default()
    }
}

impl Walk<'_> {
    fn drain(&mut self) {
        while let Some(set) = self.pending.pop() {
            if !set.is_some() {
                continue;
            }
            match self.engine.read_sets[set].clone() {
                ReadSet::Field(node, label) => self.reads.push((node, label)),
                ReadSet::Empty => {}
                _ if !self.seen_sets.insert(set) => {}
                ReadSet::Union(left, right) => self.pending.extend([left, right]),
                ReadSet::Mentions(code, environment) => {
                    self.code(&code, within(environment), false)
                }
            }
        }
    }

    fn collect(&mut self) {
        self.pending.push(std::mem::take(&mut self.engine.reads));
    }

    fn found_node(&mut self, is_value: bool) {
        self.mentions_nodes = true;
        self.prospect.holds_nodes |= is_value;
    }

    fn suspended(&mut self, vertex: VertexId, is_value: bool) {
        for Conjunct { code, context } in self.engine.vertices[vertex].suspended().to_vec() {
            self.pending.push(context.reads);
            self.code(&code, within(context.environment), is_value);
        }
    }

    /// What any field or element that the vertex gains will be.
    fn templates(&mut self, vertex: VertexId) {
        let target = &self.engine.vertices[vertex];
        let patterns = target.patterns().iter().map(|pattern| &pattern.conjunct);
        let tails = target.tails().iter().map(|(_, tail)| tail);
        let is_blind = self.prospect.is_blind;
        for Conjunct { code, context } in patterns.chain(tails).cloned().collect::<Vec<_>>() {
            self.code(&code, within(context.environment), true);
        }
        // A template may refer to fields that only its instances have.
        self.prospect.is_blind = is_blind;
    }

    /// `is_value` says that the vertex could become part of the value, and is not just an operand.
    fn vertex(&mut self, vertex: VertexId, is_value: bool) {
        if !self.seen_vertices.insert((vertex, is_value)) || self.engine.halted.is_some() {
            return;
        }
        let holder = self.engine.expand(vertex);
        self.collect();
        if self.engine.is_foreign_node(holder) {
            self.reads.push((self.engine.node_id(holder), Label::NONE));
            return self.found_node(is_value);
        }
        if self.engine.canonical(holder) != self.engine.canonical(self.asker)
            && self.engine.is_within(self.asker, holder)
        {
            return;
        }
        let target = &self.engine.vertices[holder];
        self.pending.push(target.reads);
        let mut inner: Vec<VertexId> = target
            .alternatives()
            .iter()
            .map(|(alternative, _)| *alternative)
            .collect();
        // A node that is shown as a whole has been read as a whole.
        if !target.view_of().is_some() || target.literals().len() > 1 {
            inner.extend(target.children().into_iter().filter(|&child| {
                let field = &self.engine.vertices[child];
                field.label.is_data() && (field.is_regular() || field.flags.has(Flags::UNDECIDED))
            }));
        }
        if target.view_of().is_some() || target.flags.has(Flags::HAS_KIND) {
            self.found_node(is_value);
        }
        if is_value {
            self.suspended(holder, true);
        }
        limits::with_stack(|| {
            inner
                .into_iter()
                .for_each(|child| self.vertex(child, is_value))
        });
    }

    fn code(&mut self, code: &Code, context: Context, is_value: bool) {
        if self.engine.spend(1, code.place).is_ok() {
            limits::with_stack(|| self.form(code, context, is_value));
        }
    }

    fn form(&mut self, code: &Code, context: Context, is_value: bool) {
        match &code.form {
            _ if code.is_reference() => {
                let candidates = self.candidates(code, context, is_value);
                candidates
                    .into_iter()
                    .for_each(|candidate| self.vertex(candidate, is_value));
            }
            Form::Value(Value::Vertex(vertex)) | Form::Data(vertex) => {
                self.vertex(*vertex, is_value)
            }
            Form::Struct(literal) => {
                let environment = self
                    .engine
                    .struct_environment(context.environment, VertexId::NONE);
                let context = Context {
                    environment,
                    ..context
                };
                for member in &literal.members {
                    match member {
                        Member::Field {
                            label: Label::KIND, ..
                        } => self.found_node(is_value),
                        // A hidden field or a definition may be referred to by a regular one.
                        Member::Field { value, label, .. } => {
                            self.code(value, context, is_value && !label.is_definition())
                        }
                        Member::Other(inner) => self.code(inner, context, is_value),
                    }
                }
            }
            Form::Deferred(deferred) => {
                if let Ok(code) = self.engine.program.tables.compile_deferred(deferred) {
                    self.code(&code, context, is_value);
                }
            }
            Form::List(list) => list
                .elements
                .iter()
                .for_each(|element| self.code(element, context, is_value)),
            Form::Conjunction(parts) => parts
                .iter()
                .for_each(|part| self.code(part, context, is_value)),
            Form::Disjunction(parts) => parts
                .iter()
                .for_each(|(_, part)| self.code(part, context, is_value)),
            Form::Closed(inner) => self.code(inner, context, is_value),
            Form::Alias(inner) => {
                let environment = self.engine.variable_environment(
                    context.environment,
                    Label::NONE,
                    VertexId::NONE,
                );
                self.code(
                    inner,
                    Context {
                        environment,
                        ..context
                    },
                    is_value,
                );
            }
            Form::Comprehension { clauses, body } => {
                let instances = self.engine.possible_instances(clauses, context);
                self.collect();
                for instance in instances
                    .into_iter()
                    .filter(|instance| instance.effect != Effect::Withheld)
                {
                    self.pending.push(instance.reads);
                    self.code(
                        body,
                        Context {
                            environment: instance.environment,
                            ..context
                        },
                        is_value,
                    );
                }
            }
            Form::DynamicField { label, value, .. } => {
                self.code(label, context, false);
                self.code(value, context, is_value);
            }
            Form::Pattern {
                pattern,
                value,
                binds,
            } => {
                self.code(pattern, context, false);
                let mut inner = context;
                if *binds {
                    inner.environment = self.engine.variable_environment(
                        context.environment,
                        Label::NONE,
                        VertexId::NONE,
                    );
                }
                self.code(value, inner, is_value);
            }
            Form::Call {
                function,
                arguments,
            } => {
                let passes_through = match &function.form {
                    Form::Value(Value::Function(function)) => {
                        function.gives_schema || function.rearranges_lists()
                    }
                    _ => true,
                };
                arguments
                    .iter()
                    .for_each(|argument| self.code(argument, context, is_value && passes_through));
            }
            Form::Slice { base, low, high } => {
                self.code(base, context, is_value);
                low.iter()
                    .chain(high)
                    .for_each(|limit| self.code(limit, context, false));
            }
            Form::Unary(_, operand) | Form::Exists { operand, .. } => {
                self.code(operand, context, false)
            }
            Form::Binary(first, rest) => {
                self.code(first, context, false);
                rest.iter()
                    .for_each(|(_, operand)| self.code(operand, context, false));
            }
            Form::Interpolation { parts, .. } => parts
                .iter()
                .for_each(|part| self.code(part, context, false)),
            _ => {}
        }
    }

    /// The vertices that a reference could name once its indexes are known.
    fn candidates(&mut self, code: &Code, context: Context, is_value: bool) -> Vec<VertexId> {
        let resolved = self.engine.resolve(code, context);
        self.collect();
        let failure = match resolved {
            Ok(vertex) => return vec![vertex],
            Err(failure) => failure,
        };
        let (base, label) = match &code.form {
            Form::Select { base, label, .. } => (base, Some(*label)),
            Form::Index { base, index } => {
                self.code(index, context, false);
                let label = self.engine.index_label(index, context, code.place).ok();
                self.collect();
                (base, label)
            }
            form => {
                self.uses_variable |= is_value && matches!(form, Form::Variable { .. });
                self.prospect.is_blind |= is_value && !failure.is_unknown();
                return Vec::new();
            }
        };
        let mut found = Vec::new();
        for parent in limits::with_stack(|| self.candidates(base, context, is_value)) {
            let holder = self.engine.default_of(parent);
            let is_open = self.engine.vertices[holder].failure.is_some()
                || !self.engine.vertices[holder].is_concrete();
            match label.map(|label| self.engine.field_of(parent, label, code.place)) {
                Some(Ok(child)) => found.push(child),
                Some(Err(failure)) if !is_open => {
                    self.prospect.is_blind |= is_value && !failure.is_unknown()
                }
                None if !is_open && !self.engine.is_foreign_node(holder) => {
                    found.extend(self.engine.data_children(holder))
                }
                _ => self.vertex(parent, is_value && !self.engine.is_node(holder)),
            }
            self.collect();
        }
        found
    }
}

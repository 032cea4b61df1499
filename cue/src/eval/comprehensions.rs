//! Runs `for`, `if` and `let` clauses.

use std::hash::{BuildHasher, BuildHasherDefault};
use std::rc::Rc;

use rustc_hash::{FxHashSet, FxHasher};

use super::lookup::Path;
use super::{Cause, Conjunct, Context, Effect, Engine, Failure, Outcome, Reads, VertexId, message};
use crate::compile::ir::{Clause, Code, Form, Member};
use crate::labels::Label;
use crate::limits;
use crate::source::Place;
use crate::syntax::ast::Presence;
use crate::value::{Kind, Value};

enum Progress {
    Waiting,
    Running,
    /// With the version of the vertex at the time.
    Failed(Rc<Failure>, usize),
    Finished,
}

/// A comprehension among the conjuncts of a vertex.
pub(super) struct Comprehension {
    pub conjunct: Conjunct,
    progress: Progress,
    /// Digests of the loop keys for which its body has been added.
    yielded: Vec<u64>,
    undecided: Vec<Conjunct>,
    fills_in: bool,
    /// It has had its turn after waiting for another comprehension.
    waited: bool,
}

impl Comprehension {
    pub fn new(conjunct: Conjunct) -> Self {
        Self {
            conjunct,
            progress: Progress::Waiting,
            yielded: Vec::new(),
            undecided: Vec::new(),
            fills_in: false,
            waited: false,
        }
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.progress, Progress::Finished)
    }
}

/// What running the clauses gives.
#[derive(Default)]
struct Instances {
    /// Each with the digest of its loop keys. Their effect says whether the guards hold.
    found: Vec<(Context, u64)>,
    reads: Reads,
}

/// Whether a body declares something at the path, as far as its text shows.
fn affects(body: &Code, path: &Path<'_>, is_top: bool) -> bool {
    limits::with_stack(|| match &body.form {
        Form::Comprehension { body, .. } => affects(body, path, is_top),
        Form::Struct(literal) => literal.members.iter().any(|member| match member {
            Member::Field { label, value, .. } => {
                *label == path.label && path.rest.is_none_or(|rest| affects(value, rest, false))
            }
            Member::Other(inner) => affects(inner, path, is_top),
        }),
        _ => !is_top,
    })
}

fn may_yield_nothing(clause: &Clause) -> bool {
    match clause {
        Clause::If(condition) => !condition.is_constant(),
        Clause::For(source) => !source.is_composite(),
        Clause::Let(_) => false,
    }
}

impl Engine {
    /// Runs the waiting comprehensions of a vertex, or those of them that declare `path`.
    pub(super) fn run_comprehensions(&mut self, vertex: VertexId, path: Option<&Path<'_>>) -> bool {
        let mut ran = false;
        let mut index = 0;
        while let Some(comprehension) = self.frame(vertex).comprehensions.get(index) {
            let is_due = matches!(comprehension.progress, Progress::Waiting)
                && path.is_none_or(|path| affects(&comprehension.conjunct.code, path, true));
            if is_due {
                if self.has_fatal(vertex) || self.frame(vertex).choices.is_open() {
                    break;
                }
                self.run_comprehension(vertex, index);
                self.run_tasks(vertex);
                ran = true;
            }
            index += 1;
        }
        ran
    }

    /// Whether a comprehension that was interrupted for another one may yet declare the path.
    pub(super) fn is_promised(&mut self, vertex: VertexId, path: &Path<'_>) -> bool {
        let frame = self.frame(vertex);
        let Some((_, interrupted)) = frame.running.split_last() else {
            return false;
        };
        interrupted
            .iter()
            .any(|&index| affects(&frame.comprehensions[index].conjunct.code, path, true))
    }

    /// False if an instance that was added before is no longer there.
    fn run_comprehension(&mut self, vertex: VertexId, index: usize) -> bool {
        let comprehension = &mut self.frame(vertex).comprehensions[index];
        comprehension.progress = Progress::Running;
        let Conjunct { code, context } = comprehension.conjunct.clone();
        let Form::Comprehension { clauses, body } = &code.form else {
            return true;
        };
        self.on_behalf(vertex, |engine| {
            let mut instances = Instances::default();
            let (absences, first_edge) = (engine.absences, engine.edges.next_index());
            engine.frame(vertex).running.push(index);
            let outcome = engine.clauses(clauses, context, 0, &mut instances);
            engine.frame(vertex).running.pop();
            if instances
                .found
                .iter()
                .any(|(instance, _)| instance.effect == Effect::Possible)
            {
                engine.note_attempt(vertex, &code, first_edge);
            }
            // `if x == _|_ {x: 1}` may fill in a field that is there but not concrete.
            let is_test = |clause: &Clause| match &clause.operand().form {
                Form::Binary(test, rest) => {
                    rest.is_empty()
                        && matches!(
                            test.form,
                            Form::Exists {
                                expected: false,
                                ..
                            }
                        )
                }
                _ => false,
            };
            let fills_in = absences == engine.absences && clauses.iter().all(is_test);
            engine.note_reads(vertex, instances.reads);
            let frame = engine.frame(vertex);
            let comprehension = &mut frame.comprehensions[index];
            if let Err(failure) = outcome {
                comprehension.progress = Progress::Failed(failure.clone(), frame.version);
                if failure.is_fatal() {
                    engine.fail(vertex, failure);
                }
                return true;
            }
            comprehension.progress = Progress::Finished;
            let (certain, undecided): (Vec<_>, Vec<_>) = instances
                .found
                .into_iter()
                .partition(|(instance, _)| instance.effect == Effect::Certain);
            comprehension.undecided = undecided
                .into_iter()
                .map(|(instance, _)| instance.with(body))
                .collect();
            let keys = certain.iter().map(|(_, key)| *key).collect();
            let mut earlier: FxHashSet<u64> = std::mem::replace(&mut comprehension.yielded, keys)
                .into_iter()
                .collect();
            for (instance, key) in certain {
                if !earlier.remove(&key) {
                    engine.add(vertex, body, instance);
                }
            }
            let comprehension = &mut engine.frame(vertex).comprehensions[index];
            comprehension.fills_in |= fills_in && !comprehension.yielded.is_empty();
            earlier.is_empty() || comprehension.fills_in
        })
    }

    pub(super) fn retry_comprehensions(&mut self, vertex: VertexId) -> bool {
        let frame = self.frame(vertex);
        let mut retried = false;
        for comprehension in &mut frame.comprehensions {
            if let Progress::Failed(failure, tried) = &comprehension.progress
                && (*tried != frame.version
                    || (failure.cause == Cause::Promised
                        && !std::mem::replace(&mut comprehension.waited, true)))
            {
                comprehension.progress = Progress::Waiting;
                retried = true;
            }
        }
        retried
    }

    /// Runs the comprehensions again if something that they read has changed since, so that
    /// their order does not matter. They may gain instances, but not lose any.
    pub(super) fn review_comprehensions(&mut self, vertex: VertexId, reviews: &mut usize) -> bool {
        self.release_observers(vertex);
        let frame = self.frame(vertex);
        let count = frame.comprehensions.len();
        if !std::mem::take(&mut frame.stale) || count == 0 {
            return false;
        }
        *reviews += 1;
        let initial = frame.version;
        for index in 0..count {
            let before = self.frame(vertex).version;
            let kept = self.run_comprehension(vertex, index);
            let frame = self.frame(vertex);
            let place = frame.comprehensions[index].conjunct.code.place;
            let reason = if !kept {
                "circular dependency in evaluation of conditionals: a condition changed after evaluation"
            } else if frame.version != before && *reviews > count.min(16) + 1 {
                "adding fields not allowed as field set was already referenced"
            } else {
                continue;
            };
            self.fail(
                vertex,
                Rc::new(self.fatal(message![reason]).placed([place])),
            );
        }
        self.frame(vertex).version != initial
    }

    pub(super) fn suspend_comprehensions(&mut self, vertex: VertexId) {
        for index in 0..self.frame(vertex).comprehensions.len() {
            let frame = self.frame(vertex);
            let comprehension = &mut frame.comprehensions[index];
            frame.undecided.append(&mut comprehension.undecided);
            if let Progress::Failed(failure, _) = &comprehension.progress {
                let (conjunct, failure) = (comprehension.conjunct.clone(), failure.clone());
                self.suspend(vertex, conjunct, failure);
            }
        }
    }

    /// A guard that gave nothing may have run on a default that an unknown has since put in doubt.
    pub(super) fn reopen_guards(&mut self, vertex: VertexId) {
        let mut reopened = FxHashSet::default();
        while std::mem::take(&mut self.frame(vertex).stale) {
            for index in 0..self.frame(vertex).comprehensions.len() {
                let comprehension = &self.frame(vertex).comprehensions[index];
                let Conjunct { code, context } = comprehension.conjunct.clone();
                let gave_nothing = comprehension.is_finished() && comprehension.yielded.is_empty();
                if let Form::Comprehension { clauses, body } = &code.form
                    && gave_nothing
                    && !reopened.contains(&index)
                {
                    let instances = self
                        .on_behalf(vertex, |engine| engine.possible_instances(clauses, context));
                    for open in instances.iter().filter(|i| i.effect == Effect::Possible) {
                        self.frame(vertex).undecided.push(open.with(body));
                        reopened.insert(index);
                    }
                }
            }
            if self.frame(vertex).undecided.is_empty() {
                return;
            }
            self.apply_undecided(vertex);
        }
    }

    pub(super) fn list_comprehension(
        &mut self,
        clauses: &[Clause],
        context: Context,
    ) -> Outcome<Vec<Context>> {
        let outer = self.reads;
        let mut instances = Instances::default();
        let outcome = self.clauses(clauses, context, 0, &mut instances);
        self.reads = self.union(outer, instances.reads);
        outcome?;
        let contexts = instances.found.into_iter().map(|(instance, _)| instance);
        let contexts: Vec<Context> = contexts
            .filter(|instance| instance.effect != Effect::Withheld)
            .collect();
        if contexts
            .iter()
            .any(|instance| instance.effect == Effect::Possible)
        {
            return self.unknown().raise();
        }
        Ok(contexts)
    }

    /// The instances that a comprehension has or may come to have.
    pub fn possible_instances(&mut self, clauses: &[Clause], context: Context) -> Vec<Context> {
        let mut instances = Instances::default();
        let outcome = self.clauses(clauses, context, 0, &mut instances);
        self.reads = instances.reads;
        match outcome {
            Ok(()) => instances
                .found
                .into_iter()
                .map(|(instance, _)| instance)
                .collect(),
            Err(_) => vec![self.skip_clauses(clauses, context, Effect::Possible)],
        }
    }

    fn clauses(
        &mut self,
        clauses: &[Clause],
        context: Context,
        key: u64,
        out: &mut Instances,
    ) -> Outcome<()> {
        let Some((clause, rest)) = clauses.split_first() else {
            out.found.push((context, key));
            return self.spend(limits::STEPS_PER_FIELD, Place::NONE);
        };
        self.spend(1, clause.operand().place)?;
        self.reads = Reads::NONE;
        let entries = match clause {
            Clause::Let(value) => {
                let vertex = self.operand_vertex(value, context);
                Ok(vec![(Label::NONE, vertex)])
            }
            Clause::For(source) => self.entries(source, context),
            Clause::If(condition) => self.condition(condition, context).map(|holds| {
                if holds {
                    vec![(Label::NONE, VertexId::NONE)]
                } else {
                    Vec::new()
                }
            }),
        };
        out.reads = self.union(out.reads, self.reads);
        let context = Context {
            reads: self.union(context.reads, self.reads),
            ..context
        };
        let entries = match entries {
            Err(failure) if failure.is_unknown() => {
                out.found
                    .push((self.skip_clauses(clauses, context, Effect::Possible), key));
                return Ok(());
            }
            entries => entries?,
        };
        if entries.is_empty() && context.reads.is_some() {
            out.found
                .push((self.skip_clauses(clauses, context, Effect::Withheld), key));
        }
        for (label, vertex) in entries {
            let mut inner = context;
            inner.guarded |= may_yield_nothing(clause);
            if vertex.is_some() {
                // A recursion that is driven by finite data is not a cycle.
                let is_data = label != Label::NONE
                    && self.vertices[vertex]
                        .conjuncts
                        .iter()
                        .any(|conjunct| !conjunct.context.cyclic);
                inner.cyclic &= !is_data;
                inner.environment = self.variable_environment(context.environment, label, vertex);
            }
            let key = BuildHasherDefault::<FxHasher>::default().hash_one((key, label, 1u8));
            limits::with_stack(|| self.clauses(rest, inner, key, out))?;
        }
        Ok(())
    }

    /// The context of a body whose clauses do not run: their variables have no value.
    pub(super) fn skip_clauses(
        &mut self,
        clauses: &[Clause],
        mut context: Context,
        effect: Effect,
    ) -> Context {
        for clause in clauses {
            if effect == Effect::Possible {
                context.reads =
                    self.with_mentions(context.reads, clause.operand(), context.environment);
            }
            if !matches!(clause, Clause::If(_)) {
                context.environment =
                    self.variable_environment(context.environment, Label::NONE, VertexId::NONE);
            }
        }
        Context { effect, ..context }
    }

    fn condition(&mut self, code: &Code, context: Context) -> Outcome<bool> {
        let value = self.evaluate_operand(code, context)?;
        let kind = self.kind_of(&value);
        match value {
            Value::Bool(holds) => Ok(holds),
            _ if kind.overlaps(Kind::BOOL) => self
                .not_concrete(&value, message!["incomplete bool: ", &value])
                .raise(),
            _ => self
                .fatal(message![
                    "cannot use ",
                    value,
                    " (type ",
                    kind,
                    ") as type bool"
                ])
                .placed([code.place])
                .raise(),
        }
    }

    fn entries(&mut self, source: &Code, context: Context) -> Outcome<Vec<(Label, VertexId)>> {
        let vertex = self.resolve(source, context)?;
        let holder = self.default_of(vertex);
        if self.vertices[holder].is_working() {
            self.note_source(source, vertex);
            self.run_tasks(holder);
            self.run_comprehensions(holder, None);
        }
        let value = self.value_of(holder, source)?;
        let kind = self.kind_of(&value);
        let holder = match value {
            Value::Vertex(holder) if self.vertices[holder].is_concrete() => holder,
            _ if kind.overlaps(Kind::COMPOSITE) => {
                let message = message![
                    "cannot range over ",
                    source,
                    " (incomplete type ",
                    kind,
                    ")"
                ];
                return self
                    .incomplete(message)
                    .because(Cause::NotConcrete(vertex))
                    .placed([source.place])
                    .raise();
            }
            _ => {
                let message = message![
                    "cannot range over ",
                    source,
                    " (found ",
                    kind,
                    ", want list or struct)"
                ];
                return self.fatal(message).placed([source.place]).raise();
            }
        };
        self.assumptions += 1;
        if holder == self.current && self.vertices[holder].is_working() {
            self.frame(holder).is_frozen = true;
        }
        let target = &self.vertices[holder];
        if target.kind == Kind::LIST {
            return Ok(target
                .elements()
                .iter()
                .enumerate()
                .map(|(index, element)| (Label::element(index), *element))
                .collect());
        }
        let mut entries = Vec::with_capacity(target.fields().len());
        for &(label, field) in target
            .fields()
            .iter()
            .filter(|(label, _)| label.is_regular())
        {
            match self.vertices[field].presence {
                Some(Presence::Regular) => entries.push((label, field)),
                Some(Presence::Required) => {
                    let failure = self.incomplete(message![
                        "missing required field in for comprehension: ",
                        label
                    ]);
                    return failure
                        .placed(self.label_places(holder, label))
                        .placed([source.place])
                        .raise();
                }
                _ => {}
            }
        }
        Ok(entries)
    }
}

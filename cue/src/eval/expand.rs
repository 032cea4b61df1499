//! Evaluates one vertex from its conjuncts, without evaluating its children.

use std::collections::VecDeque;
use std::rc::Rc;

use super::comprehensions::Comprehension;
use super::disjunctions::Choices;
use super::order::Standing;
use super::references::Followed;
use super::undecided::Attempt;
use super::vertex::{Edge, EdgeId, State};
use super::{
    Cause, Conjunct, Context, Effect, Engine, Failure, Flags, Outcome, Part, Reads, Severity,
    VertexId, message,
};
use crate::compile::ir::{Code, Form};
use crate::labels::Label;
use crate::limits;
use crate::source::Place;
use crate::value::{Kind, Value};

/// The state of a vertex while it is being evaluated.
#[derive(Default)]
pub(super) struct Frame {
    /// References and other expressions.
    pub tasks: VecDeque<Conjunct>,
    /// Patterns and dynamic fields.
    pub declarations: VecDeque<Conjunct>,
    pub comprehensions: Vec<Comprehension>,
    /// The comprehensions whose clauses are being evaluated, outermost first.
    pub running: Vec<usize>,
    /// The conjuncts that failed for want of something, and the version at which they did.
    pub postponed: Vec<(Conjunct, Rc<Failure>, usize)>,
    /// References that repeat, and count only if something else feeds the vertex too.
    pub cyclic: Vec<(VertexId, Conjunct)>,
    pub is_fed: bool,
    pub followed: Vec<Followed>,
    /// The nodes that the vertex shows as a whole.
    pub shown: Vec<VertexId>,
    /// The target of the reference that is all there is to the vertex.
    pub original: VertexId,
    /// One of its own comprehensions has run over its fields, so it can have no more.
    pub is_frozen: bool,
    pub choices: Choices,
    /// Conjuncts that do not take effect for certain.
    pub undecided: Vec<Conjunct>,
    /// The evaluations of its conjuncts that met an unknown.
    pub attempts: Vec<Attempt>,
    /// Whether there are nodes below it, once that has been asked.
    pub is_group: Option<bool>,
    /// What last narrowed the kind.
    pub kind_source: Option<(Part, Place)>,
    /// Its scalar came from the alternative on trial, which messages name as the later value.
    pub is_source_chosen: bool,
    pub embeds_top: bool,
    /// Grows with everything that is added to the vertex.
    pub version: usize,
    /// Who looked at the vertex before it was finished, and the version they first saw.
    pub early: Vec<VertexId>,
    pub early_version: usize,
    /// Something that it has used was reset since.
    pub stale: bool,
    /// Likewise, since the postponed conjuncts were last tried.
    pub may_retry: bool,
}

impl Frame {
    fn clear(&mut self) {
        self.tasks.clear();
        self.declarations.clear();
        self.comprehensions.clear();
        self.postponed.clear();
        self.cyclic.clear();
        self.followed.clear();
        self.shown.clear();
        self.choices.clear();
        self.undecided.clear();
        self.early.clear();
        self.attempts.clear();
        self.is_group = None;
        (self.kind_source, self.original, self.is_frozen) = (None, VertexId::NONE, false);
        (self.may_retry, self.is_source_chosen) = (false, false);
        (self.is_fed, self.embeds_top, self.stale) = (false, false, false);
        (self.version, self.early_version) = (0, 0);
    }
}

impl Engine {
    /// The frame of a vertex that is being evaluated.
    #[inline]
    pub(super) fn frame(&mut self, vertex: VertexId) -> &mut Frame {
        let index = match self.vertices[vertex].state {
            State::Working(index) => index as usize,
            // There is always a spare frame, and it is cleared before its next use.
            _ => self.active_frames,
        };
        &mut self.frames[index]
    }

    /// Records that the current vertex depends on `vertex`.
    #[inline]
    pub(super) fn touch(&mut self, vertex: VertexId) {
        let dependent = self.current;
        if !dependent.is_some() || dependent == vertex {
            return;
        }
        let next = self.vertices[vertex].dependents;
        if self.edges[next].dependent != dependent {
            let edge = EdgeId::push(&mut self.edges, Edge { dependent, next });
            self.vertices[vertex].dependents = edge;
        }
    }

    /// Brings back a vertex whose parent was reset.
    #[inline]
    pub(super) fn revive(&mut self, vertex: VertexId) {
        if self.vertices[vertex].flags.has(Flags::RETIRED) {
            limits::with_stack(|| self.expand(self.vertices[vertex].parent));
        }
    }

    /// Evaluates a vertex, and gives the one that holds its value.
    #[inline]
    pub fn expand(&mut self, vertex: VertexId) -> VertexId {
        let target = &self.vertices[vertex];
        let is_ready = target.state == State::Done && !target.flags.has(Flags::RETIRED);
        if is_ready && !target.forward.is_some() {
            self.touch(vertex);
            return vertex;
        }
        self.expand_and_follow(vertex)
    }

    fn expand_and_follow(&mut self, vertex: VertexId) -> VertexId {
        self.revive(vertex);
        if self.vertices[vertex].state == State::Fresh
            && !self.take_constants(vertex)
            && !self.share_disjunction(vertex)
        {
            self.evaluate(vertex, Choices::default());
        }
        self.touch(vertex);
        let forward = self.vertices[vertex].forward;
        if !forward.is_some() {
            return vertex;
        }
        if self.vertices[vertex].is_working() && !self.is_inside_trial(forward) {
            self.observe_early(vertex);
        }
        self.absorb(self.vertices[vertex].reads);
        self.expand(forward)
    }

    /// Runs `work` on behalf of a vertex, apart from whatever is being evaluated now.
    pub fn on_behalf<T>(&mut self, vertex: VertexId, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (
            std::mem::replace(&mut self.current, vertex),
            std::mem::take(&mut self.reads),
        );
        self.nesting += 1;
        if self.nesting > limits::EVALUATION_DEPTH {
            let place = self.places(vertex).first().copied().unwrap_or_default();
            self.halt(
                "evaluation is nested too deeply: too many values wait for one another",
                place,
            );
        }
        let result = limits::with_stack(|| work(self));
        self.nesting -= 1;
        (self.current, self.reads) = outer;
        result
    }

    /// Evaluates a fresh vertex. For a trial, `choices` says which alternatives to take, and the
    /// result says which disjunctions are still open.
    pub(super) fn evaluate(&mut self, vertex: VertexId, choices: Choices) -> Choices {
        let index = self.active_frames;
        self.active_frames += 1;
        if self.frames.len() <= self.active_frames {
            self.frames
                .resize_with(self.active_frames + 1, Frame::default);
        }
        self.frames[index].clear();
        self.frames[index].choices = choices;
        self.vertices[vertex].state = State::Working(index as u32);
        self.on_behalf(vertex, |engine| {
            if engine.vertices[vertex].depth > limits::VALUE_DEPTH {
                let place = engine.places(vertex).first().copied().unwrap_or_default();
                engine.halt(
                    "value is nested too deeply, or is a structural cycle",
                    place,
                );
            }
            let mut next = 0;
            while let Some(conjunct) = engine.vertices[vertex].conjuncts.get(next).cloned() {
                let is_alone = engine.vertices[vertex].conjuncts.len() == 1;
                let standing = if is_alone {
                    Standing::Alone
                } else {
                    Standing::Declared
                };
                engine.add(
                    vertex,
                    &conjunct.code,
                    Context {
                        standing,
                        ..conjunct.context
                    },
                );
                next += 1;
            }
            engine.drive(vertex);
            engine.finish(vertex);
            engine.adopt_failure(vertex);
            engine.release_observers(vertex);
        });
        self.vertices[vertex].state = State::Done;
        self.active_frames -= 1;
        std::mem::take(&mut self.frames[index].choices)
    }

    /// Unifies an expression into a vertex, at once if that needs no lookup, and else as a task.
    pub(super) fn add(&mut self, vertex: VertexId, code: &Code, context: Context) {
        if let Err(failure) = self.spend(1, code.place) {
            return self.fail(vertex, failure);
        }
        if context.effect != Effect::Certain {
            return self.frame(vertex).undecided.push(context.with(code));
        }
        if context.mirror.is_some() && self.show_mirrored_node(vertex, code, context) {
            return;
        }
        match &code.form {
            Form::Value(Value::Vertex(_)) => self.frame(vertex).tasks.push_back(context.with(code)),
            Form::Value(value) => self.add_value(vertex, value, context, code.place),
            Form::Struct(literal) => {
                limits::with_stack(|| self.add_struct(vertex, code, literal, context))
            }
            Form::Conjunction(parts) => {
                let context = Context {
                    standing: context.standing.part(Standing::Operand),
                    ..context
                };
                limits::with_stack(|| {
                    parts
                        .iter()
                        .for_each(|part| self.add(vertex, part, context))
                });
            }
            Form::Disjunction(alternatives) => {
                self.add_disjunction(vertex, code, alternatives, context)
            }
            Form::Alias(inner) => {
                let environment =
                    self.variable_environment(context.environment, Label::NONE, vertex);
                self.add(
                    vertex,
                    inner,
                    Context {
                        environment,
                        ..context
                    },
                );
            }
            Form::Closed(inner) => {
                let group = self.open_close_group(vertex, context.group);
                self.add(vertex, inner, Context { group, ..context });
            }
            Form::Deferred(deferred) => match self.program.tables.compile_deferred(deferred) {
                Ok(code) => self.add(vertex, &code, context),
                Err(errors) => self.fail(vertex, Rc::new(self.fatal(message![errors.to_string()]))),
            },
            Form::Comprehension { body, .. } => {
                self.reserve_fields(vertex, body);
                self.frame(vertex)
                    .comprehensions
                    .push(Comprehension::new(context.with(code)));
            }
            Form::DynamicField { .. } | Form::Pattern { .. } => {
                self.frame(vertex)
                    .declarations
                    .push_back(context.with(code));
            }
            _ => self.frame(vertex).tasks.push_back(context.with(code)),
        }
    }

    /// Keeps the graver of this failure and any that the vertex has.
    pub(super) fn fail(&mut self, vertex: VertexId, failure: Rc<Failure>) {
        let slot = &mut self.vertices[vertex].failure;
        if slot
            .as_ref()
            .is_none_or(|known| known.severity < failure.severity)
        {
            *slot = Some(failure);
        }
    }

    #[inline]
    pub fn has_fatal(&self, vertex: VertexId) -> bool {
        self.vertices[vertex]
            .failure
            .as_ref()
            .is_some_and(|failure| failure.is_fatal())
    }

    fn run(&mut self, vertex: VertexId, conjunct: Conjunct) {
        self.on_behalf(vertex, |engine| {
            engine.reads = conjunct.context.reads;
            let first_edge = engine.edges.next_index();
            let Err(failure) = engine.perform(vertex, &conjunct.code, conjunct.context) else {
                return;
            };
            engine.note_reads(vertex, engine.reads);
            if failure.is_fatal() {
                return engine.fail(vertex, failure);
            }
            if failure.is_unknown() {
                engine.note_attempt(vertex, &conjunct.code, first_edge);
            }
            let frame = engine.frame(vertex);
            frame.postponed.push((conjunct, failure, frame.version));
        });
    }

    fn perform(&mut self, vertex: VertexId, code: &Code, context: Context) -> Outcome<()> {
        self.spend(1, code.place)?;
        match &code.form {
            Form::List(list) => self.add_list(vertex, code, list, context),
            Form::DynamicField {
                label,
                presence,
                value,
            } => self.add_dynamic_field(vertex, label, *presence, value, context),
            Form::Pattern { pattern, .. } => self.add_pattern(vertex, code, pattern, context),
            Form::NodeField(node, label) => {
                self.add_node_field(vertex, *node, *label, code, context)
            }
            Form::Data(source) => self.add_data(vertex, *source, code, context),
            Form::Snapshot(source) => self.add_snapshot(vertex, *source, code, context),
            Form::Value(Value::Vertex(target)) => {
                self.add_reference(vertex, *target, code, context)
            }
            _ if code.is_reference() => {
                let target = self.resolve(code, context)?;
                self.add_reference(
                    vertex,
                    target,
                    code,
                    Context {
                        reads: self.reads,
                        ..context
                    },
                )
            }
            _ => {
                let value = match &code.form {
                    Form::Call {
                        function,
                        arguments,
                    } => limits::with_stack(|| self.call(function, arguments, context, false))?,
                    _ => self.evaluate_operand(code, context)?,
                };
                let context = Context {
                    reads: self.reads,
                    ..context
                };
                match value {
                    Value::Vertex(target) => {
                        return self.add_reference(vertex, target, code, context);
                    }
                    _ => self.add_value(vertex, &value, context, code.place),
                }
                Ok(())
            }
        }
    }

    /// Runs whatever is waiting, comprehensions aside.
    pub(super) fn run_tasks(&mut self, vertex: VertexId) {
        while !self.has_fatal(vertex) {
            let frame = self.frame(vertex);
            if let Some(conjunct) = frame.tasks.pop_front() {
                self.run(vertex, conjunct);
            } else if let Some((target, conjunct)) = frame.cyclic.pop_if(|_| frame.is_fed) {
                self.on_behalf(vertex, |engine| {
                    engine.copy_conjuncts(vertex, target, &conjunct.code, conjunct.context)
                });
            } else if let Some(conjunct) = frame.declarations.pop_front() {
                self.run(vertex, conjunct);
            } else {
                return;
            }
        }
    }

    fn drive(&mut self, vertex: VertexId) {
        let (mut reviews, mut retries) = (0, 0);
        loop {
            self.run_tasks(vertex);
            if self.has_fatal(vertex) || self.frame(vertex).choices.is_open() {
                return;
            }
            let progressed = self.run_comprehensions(vertex, None)
                || self.take_conditional_repeat(vertex)
                || self.copy_late_conjuncts(vertex)
                || self.retry_postponed(vertex, &mut retries)
                || self.review_comprehensions(vertex, &mut reviews);
            if !progressed {
                return;
            }
        }
    }

    fn retry_postponed(&mut self, vertex: VertexId, retries: &mut usize) -> bool {
        self.release_observers(vertex);
        let frame = self.frame(vertex);
        if frame.postponed.is_empty() && frame.comprehensions.is_empty() && !frame.may_retry {
            return false;
        }
        let version = frame.version;
        // In a cycle without a solution each attempt resets the others, so attempts are counted.
        let is_forced = std::mem::take(&mut frame.may_retry) && *retries < 2;
        *retries += usize::from(is_forced);
        let due = frame
            .postponed
            .extract_if(.., |(_, _, tried)| is_forced || *tried != version);
        let due: Vec<Conjunct> = due.map(|(conjunct, ..)| conjunct).collect();
        let retried = !due.is_empty();
        due.into_iter()
            .for_each(|conjunct| self.run(vertex, conjunct));
        retried || self.retry_comprehensions(vertex)
    }

    /// A field that only names another has its error, which is then reported once.
    fn adopt_failure(&mut self, vertex: VertexId) {
        let original = self.frame(vertex).original;
        if !original.is_some() || self.vertices[vertex].flags.has(Flags::SNAPSHOT) {
            return;
        }
        self.expand(original);
        let failure = self.vertices[original].failure.clone();
        let own = self.vertices[vertex]
            .failure
            .as_ref()
            .map(|own| own.severity);
        let applies = |failure: &Rc<Failure>| match failure.severity {
            Severity::Fatal => failure.cause != Cause::Structure,
            Severity::Incomplete => own == Some(Severity::Incomplete),
            Severity::Unknown => false,
        };
        if let Some(failure) = failure.filter(applies) {
            self.vertices[vertex].failure = Some(failure);
        }
    }

    fn finish(&mut self, vertex: VertexId) {
        if self.has_fatal(vertex) {
            return;
        }
        if self.frame(vertex).choices.is_open() {
            if self.vertices[vertex].base.is_some() {
                self.vertices[vertex].flags.set(Flags::PARTIAL);
                self.check_bounds(vertex);
                self.check_closedness(vertex);
                return self.note_remaining_work(vertex);
            }
            if !self.dismiss_disjunction(vertex) {
                return self.choose(vertex);
            }
        }
        if let Some((target, reference)) = self.frame(vertex).cyclic.first().cloned() {
            let failure = self.structural_cycle(vertex, target, &reference);
            return self.fail(vertex, Rc::new(failure));
        }
        let mut postponed = std::mem::take(&mut self.frame(vertex).postponed);
        for (conjunct, failure, _) in postponed.drain(..) {
            self.suspend(vertex, conjunct, failure);
        }
        self.frame(vertex).postponed = postponed;
        self.suspend_comprehensions(vertex);
        let embeds_top = self.frame(vertex).embeds_top;
        let target = &mut self.vertices[vertex];
        let undetermined =
            target.kind == Kind::ANY && target.constraints().is_empty() && target.failure.is_none();
        if undetermined && !embeds_top && !target.literals().is_empty() {
            target.kind = Kind::STRUCT;
        }
        self.apply_undecided(vertex);
        if self.hosted {
            self.reopen_guards(vertex);
        }
        self.check_bounds(vertex);
        self.check_closedness(vertex);
        if !self.vertices[vertex].is_composite() {
            self.run_validators(vertex);
        }
    }

    /// Notes that the current vertex has seen `vertex` unfinished.
    pub(super) fn observe_early(&mut self, vertex: VertexId) {
        let observer = self.current;
        let frame = self.frame(vertex);
        if frame.early.is_empty() {
            frame.early_version = frame.version;
        }
        if frame.early.last() != Some(&observer) {
            frame.early.push(observer);
        }
    }

    /// Resets whoever saw less of the vertex than there is now.
    pub(super) fn release_observers(&mut self, vertex: VertexId) {
        let frame = self.frame(vertex);
        if !frame.early.is_empty() && frame.early_version != frame.version {
            let observers = std::mem::take(&mut frame.early);
            self.invalidate(observers);
        }
    }

    /// The failure of needing a value that is still being worked out.
    pub(super) fn cycle<T>(&mut self, vertex: VertexId, code: &Code) -> Outcome<T> {
        self.observe_early(vertex);
        self.incomplete(message!["cycle with field: ", code])
            .because(Cause::Cycle(self.canonical(vertex)))
            .placed([code.place])
            .raise()
    }

    #[inline]
    pub(super) fn note_reads(&mut self, vertex: VertexId, reads: Reads) {
        if reads.is_some() {
            self.vertices[vertex].reads = self.union(self.vertices[vertex].reads, reads);
        }
    }
}

//! Spreads the effect of conjuncts that wait for an unknown value.
//!
//! Such a conjunct may later declare fields or override defaults, so whatever it could change is
//! unknown too. A field that is concrete without it keeps its value: the conjunct can only agree
//! or fail.

use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use super::vertex::push_sparingly;
use super::{Conjunct, Context, Effect, Engine, Failure, Flags, Outcome, VertexId};
use crate::compile::ir::{Code, Form, Member, Struct};
use crate::labels::Label;
use crate::limits;
use crate::source::Place;
use crate::syntax::ast::Presence;
use crate::value::{Kind, Value};

/// An evaluation of an expression that met an unknown.
pub(super) struct Attempt {
    text: RangeInclusive<Place>,
    /// The edges that it made, which tell what it looked at.
    edges: Range<u32>,
}

impl Engine {
    pub(super) fn note_attempt(&mut self, vertex: VertexId, code: &Code, first_edge: u32) {
        let attempt = Attempt {
            text: code.place..=code.end.max(code.place),
            edges: first_edge..self.edges.next_index(),
        };
        self.frame(vertex).attempts.push(attempt);
    }

    /// Whether the expression at a place, or a guard around it, has looked at a child.
    fn has_looked_at(&mut self, vertex: VertexId, place: Place, child: VertexId) -> bool {
        let mut edge = self.vertices[child].dependents;
        while edge.is_some() {
            let made = |attempt: &Attempt| {
                attempt.text.contains(&place) && attempt.edges.contains(&edge.0)
            };
            if self.frame(vertex).attempts.iter().any(made) {
                return true;
            }
            edge = self.edges[edge].next;
        }
        false
    }

    /// Whether there are nodes below a vertex that is being finished. The data beside them keeps
    /// its shape, as it decides which nodes exist and what the unknown itself is computed from.
    fn is_group(&mut self, vertex: VertexId) -> bool {
        if !self.is_discoverable(vertex) || self.is_node(vertex) {
            return false;
        }
        if let Some(known) = self.frame(vertex).is_group {
            return known;
        }
        let is_group = !self.vertices[vertex].parent.is_some()
            || self.on_behalf(VertexId::NONE, |engine| engine.holds_node(vertex));
        let frame = self.frame(vertex);
        frame.is_group = Some(is_group);
        // The children that were evaluated for this have seen the vertex unfinished.
        frame.version += 1;
        is_group
    }

    /// Fails if a constraint has failed, or if one of its alternatives is unknown.
    pub(super) fn require_decided(&mut self, constraint: &Value) -> Outcome<()> {
        let Value::Vertex(vertex) = constraint else {
            return Ok(());
        };
        let holder = self.expand(*vertex);
        self.absorb(self.vertices[holder].reads);
        let target = &self.vertices[holder];
        let unknown = target.alternatives().iter().find_map(|(alternative, _)| {
            self.vertices[*alternative]
                .failure
                .clone()
                .filter(|failure| failure.is_unknown())
        });
        target.failure.clone().or(unknown).map_or(Ok(()), Err)
    }

    /// Gives up on a conjunct.
    pub(super) fn suspend(&mut self, vertex: VertexId, conjunct: Conjunct, failure: Rc<Failure>) {
        self.note_circular(vertex, &conjunct.code, &failure);
        if failure.is_unknown() {
            let reads = self.with_mentions(
                conjunct.context.reads,
                &conjunct.code,
                conjunct.context.environment,
            );
            self.note_reads(vertex, reads);
            let reads = self.vertices[vertex].reads;
            self.shadow_children(
                vertex,
                &conjunct.code,
                Context {
                    reads,
                    keeps_shape: false,
                    ..conjunct.context
                },
            );
        }
        push_sparingly(&mut self.vertices[vertex].extra_mut().suspended, conjunct);
        self.fail(vertex, failure);
    }

    /// Whether an unknown may declare fields that are not named anywhere.
    pub fn may_gain_fields(&self, vertex: VertexId) -> bool {
        let vertex = &self.vertices[vertex];
        vertex
            .failure
            .as_ref()
            .is_some_and(|failure| failure.is_unknown())
            && (!vertex.suspended().is_empty() || vertex.body.is_none())
    }

    /// Gives the children what an unknown conjunct could do to them. True if they keep their shape.
    fn shadow_children(&mut self, vertex: VertexId, code: &Code, context: Context) -> bool {
        if self.vertices[vertex].body.is_none() {
            return context.keeps_shape;
        }
        let has_label = matches!(code.form, Form::DynamicField { .. } | Form::Pattern { .. });
        let outlined = match &code.form {
            Form::DynamicField { value, .. }
            | Form::Pattern {
                value,
                binds: false,
                ..
            } => {
                let (reads, operand) = (self.reads, self.operand_vertex(value, context));
                let holder = self.expand(operand);
                self.reads = reads;
                Some(holder)
            }
            _ => None,
        };
        let children = self.vertices[vertex].children().into_iter();
        let children: Vec<(VertexId, bool)> = children
            .map(|child| (child, self.vertices[child].dependents.is_some()))
            .collect();
        let keeps_shape = context.keeps_shape || self.is_group(vertex);
        let shadow = match outlined {
            Some(holder) => self.outline(holder, keeps_shape, code.place),
            None => Form::Unknown.at(code.place),
        };
        let context = Context {
            effect: Effect::Shadow,
            mirror: VertexId::NONE,
            ..context
        };
        let mut guarded = Vec::new();
        let mut undoes_guards = false;
        for (child, is_read) in children {
            let field = &self.vertices[child];
            let (label, has_choice) = (field.label, !field.alternatives().is_empty());
            let is_awaited = field.flags.has(Flags::AWAITED);
            // The host needs its instructions whole before anything is known.
            let keeps_shape =
                keeps_shape || (label.is_regular() && self.labels().name(label).starts_with('$'));
            let is_reached = match label {
                _ if label.is_data() => label != Label::KIND,
                _ if has_label || keeps_shape => false,
                _ => {
                    !label.is_definition()
                        || field
                            .conjuncts
                            .iter()
                            .all(|conjunct| conjunct.code.is_constant())
                }
            };
            // What the unknown itself was computed from cannot wait for it.
            if !is_reached
                || (is_read && (keeps_shape || self.has_looked_at(vertex, code.place, child)))
            {
                continue;
            }
            let was_stale = std::mem::take(&mut self.frame(vertex).stale);
            self.give(
                child,
                Context {
                    keeps_shape,
                    ..context
                }
                .with(&shadow),
            );
            undoes_guards |= is_read && has_choice && self.frame(vertex).stale;
            self.frame(vertex).stale |= was_stale;
            guarded.extend((is_awaited && !keeps_shape).then_some(child));
        }
        // The guards of the vertex have run on a default that is now unknown.
        for child in guarded.into_iter().filter(|_| undoes_guards) {
            let context = Context {
                reads: context.reads,
                ..Context::default()
            };
            self.give(child, context.with(&Form::Unknown.at(code.place)));
        }
        keeps_shape
    }

    /// What a value under an unknown label could change in a field that turns out to have it.
    /// A struct without patterns can change only the fields that it has. A node would be pending,
    /// and changes none.
    fn outline(&self, holder: VertexId, keeps_shape: bool, place: Place) -> Code {
        let target = &self.vertices[holder];
        let unknown = Form::Unknown.at(place);
        let is_plain = target.kind == Kind::STRUCT
            && target.is_concrete()
            && target.failure.is_none()
            && (keeps_shape || target.patterns().is_empty());
        if target.flags.has(Flags::HAS_KIND) {
            Struct::of([]).at(place)
        } else if is_plain {
            let fields = target.fields().iter().map(|&(label, field)| {
                let presence = self.vertices[field].presence.unwrap_or(Presence::Optional);
                (label, presence, unknown.clone())
            });
            Struct::of(fields).at(place)
        } else {
            unknown
        }
    }

    pub(super) fn apply_undecided(&mut self, vertex: VertexId) {
        while let Some(Conjunct { code, context }) = self.frame(vertex).undecided.pop() {
            if self.spend(1, code.place).is_ok() {
                self.apply_one(vertex, &code, context);
            }
        }
    }

    fn apply_one(&mut self, vertex: VertexId, code: &Code, context: Context) {
        let target = &mut self.vertices[vertex];
        let is_idle =
            context.effect == Effect::Shadow && code.is_composite() && target.body.is_none();
        if context.effect != Effect::Withheld && !is_idle && target.scalar.is_some() {
            target.flags.set(Flags::CONTESTED);
        }
        let target = &self.vertices[vertex];
        let is_struct = !target.literals().is_empty();
        let is_container = target.body.is_some();
        match (&code.form, context.effect) {
            (_, Effect::Shadow) if target.flags.has(Flags::HAS_KIND) && self.is_node(vertex) => {}
            _ if is_idle => {}
            (Form::Struct(literal), _) if is_struct => {
                let environment = self.struct_environment(context.environment, VertexId::NONE);
                let context = Context {
                    environment,
                    mirror: VertexId::NONE,
                    ..context
                };
                for member in &literal.members {
                    match member {
                        Member::Field {
                            label,
                            presence,
                            value,
                            ..
                        } => {
                            self.declare_undecided(vertex, *label, *presence, context.with(value));
                        }
                        Member::Other(inner) => {
                            limits::with_stack(|| self.apply_one(vertex, inner, context))
                        }
                    }
                }
            }
            (Form::Conjunction(parts), _) => {
                limits::with_stack(|| {
                    parts
                        .iter()
                        .for_each(|part| self.apply_one(vertex, part, context))
                });
            }
            (Form::Comprehension { clauses, body }, effect) => {
                let context = self.skip_clauses(clauses, context, effect);
                self.apply_one(vertex, body, context);
            }
            (_, Effect::Withheld) => self.note_reads(vertex, context.reads),
            (Form::Unknown, Effect::Shadow) if is_container => {
                let keeps_shape = self.shadow_children(vertex, code, context);
                let target = &self.vertices[vertex];
                if !keeps_shape && (target.kind != Kind::LIST || target.is_open_list()) {
                    self.leave_open(vertex, context.with(code));
                } else if self.is_bare_container(vertex) {
                    self.become_unknown(vertex, context);
                }
            }
            (_, Effect::Shadow) if is_container => {}
            (_, Effect::Shadow) if target.scalar.is_some() && !target.base.is_some() => {}
            (_, Effect::Shadow) => self.become_unknown(vertex, context),
            _ if self.vertices[vertex].scalar.is_some() => {
                let reads = self.with_mentions(context.reads, code, context.environment);
                self.note_reads(vertex, reads);
            }
            _ => self.suspend(vertex, context.with(code), Rc::new(self.unknown())),
        }
    }

    fn become_unknown(&mut self, vertex: VertexId, context: Context) {
        self.note_reads(vertex, context.reads);
        self.fail(vertex, Rc::new(self.unknown()));
    }

    /// Makes a struct or list unknown, as a shadow may add to it. What it has can still be selected.
    fn leave_open(&mut self, vertex: VertexId, shadow: Conjunct) {
        self.become_unknown(vertex, shadow.context);
        push_sparingly(&mut self.vertices[vertex].extra_mut().suspended, shadow);
    }

    fn declare_undecided(
        &mut self,
        vertex: VertexId,
        label: Label,
        presence: Presence,
        conjunct: Conjunct,
    ) {
        let context = conjunct.context;
        let existing = self.vertices[vertex].field(label);
        let is_there = existing.is_some_and(|child| self.vertices[child].is_regular());
        if context.effect == Effect::Shadow && !is_there {
            let adds_field = label.is_regular() && presence != Presence::Optional;
            if adds_field && !context.keeps_shape && !self.is_group(vertex) {
                self.leave_open(vertex, conjunct);
            }
            return;
        }
        if !is_there {
            self.note_reads(vertex, context.reads);
        }
        self.declare(vertex, label, None, conjunct);
        if !is_there && context.effect == Effect::Possible && presence != Presence::Optional {
            let child = self.child(vertex, label);
            self.vertices[child].flags.set(Flags::UNDECIDED);
            if label.is_regular() {
                self.become_unknown(vertex, context);
            }
        }
    }

    /// Whether a list or struct is only a type, such as `[...string]` or `{[string]: int}`.
    pub fn is_bare_container(&self, vertex: VertexId) -> bool {
        let target = &self.vertices[vertex];
        if target.kind == Kind::LIST {
            return target.is_open_list() && target.elements().is_empty();
        }
        let is_type = |code: &Code| match &code.form {
            Form::Struct(literal) => {
                let is_pattern = |member: &Member| matches!(member, Member::Other(inner) if matches!(inner.form, Form::Pattern { .. }));
                (literal.open || !literal.members.is_empty())
                    && literal.members.iter().all(is_pattern)
            }
            _ => false,
        };
        target
            .literals()
            .iter()
            .all(|literal| is_type(&literal.code))
    }
}

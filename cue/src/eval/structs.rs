//! Hands the fields of struct literals to the children of a vertex.

use std::rc::Rc;

use super::order::Standing;
use super::vertex::{EdgeId, Literal, Pattern, State, push_sparingly};
use super::{Conjunct, Context, Engine, Flags, Outcome, Part, Reads, Vertex, VertexId, message};
use crate::compile::ir::{Code, Form, Member, Struct};
use crate::labels::Label;
use crate::limits;
use crate::syntax::ast::Presence;
use crate::value::{Kind, Value};

impl Engine {
    pub(super) fn add_struct(
        &mut self,
        vertex: VertexId,
        code: &Code,
        literal: &Struct,
        context: Context,
    ) {
        if literal.certain {
            self.narrow(vertex, Kind::STRUCT, || Part::from(code), code.place);
        }
        if let Err(failure) =
            self.spend(literal.members.len() * limits::STEPS_PER_FIELD, code.place)
        {
            return self.fail(vertex, failure);
        }
        if literal.is_read {
            self.vertices[vertex].flags.set(Flags::SNAPSHOT);
        }
        self.note_reads(vertex, context.reads);
        let frame = self.frame(vertex);
        frame.is_fed |= !context.cyclic && (literal.certain || !literal.embeds);
        frame.version += 1;
        let group = if literal.embeds {
            self.open_literal_group(vertex, context.group)
        } else {
            context.group
        };
        let environment = self.struct_environment(context.environment, vertex);
        let body = self.vertices[vertex].body_mut();
        body.literals.push(Literal {
            code: code.clone(),
            group,
            anchor: context.anchor,
            standing: context.standing,
        });
        // The largest literal is often a schema that names all the fields of the others.
        let missing = literal.members.len().saturating_sub(body.fields.len());
        body.fields.reserve_exact(missing);
        let standing = context.standing.part(Standing::Declared);
        let context = Context {
            environment,
            group,
            standing,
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
                    if !literal.is_read {
                        self.note_kind(vertex, *label, *presence);
                    }
                    self.declare(vertex, *label, Some(*presence), context.with(value));
                }
                Member::Other(inner)
                    if inner.declares_fields() && !matches!(inner.form, Form::Struct(_)) =>
                {
                    self.add(vertex, inner, context);
                }
                Member::Other(inner) => {
                    let group = self.open_embedding_group(vertex, group);
                    self.add(vertex, inner, Context { group, ..context });
                }
            }
        }
    }

    fn note_kind(&mut self, vertex: VertexId, label: Label, presence: Presence) {
        if label == Label::KIND && presence == Presence::Regular {
            self.vertices[vertex].flags.set(Flags::HAS_KIND);
        }
    }

    /// The child with this label, which is made if there is none, as a field that is not there.
    pub(super) fn child(&mut self, vertex: VertexId, label: Label) -> VertexId {
        match self.vertices[vertex].field(label) {
            Some(child) => child,
            None => self.new_child(vertex, label),
        }
    }

    fn new_child(&mut self, vertex: VertexId, label: Label) -> VertexId {
        let parent = &self.vertices[vertex];
        let mut child = Vertex::new(vertex, label, parent.depth.saturating_add(1));
        child.presence = None;
        let is_reserved =
            label == Label::KIND || (label == Label::SETTINGS && !parent.parent.is_some());
        if parent.flags.has(Flags::REGULAR_PATH) && label.is_data() && !is_reserved {
            child.flags.set(Flags::REGULAR_PATH);
        }
        if parent.flags.has(Flags::IN_DEFINITION) || label.is_definition() {
            child.flags.set(Flags::IN_DEFINITION);
        }
        // Environments may still point to the child from before a reset, so it keeps its id.
        let former = parent
            .flags
            .has(Flags::WAS_RESET)
            .then(|| self.retired.remove(&(vertex, label)))
            .flatten();
        let id = match former.filter(|&former| self.vertices[former].state == State::Fresh) {
            Some(former) => {
                child.flags.set(Flags::WAS_RESET);
                child.dependents = self.vertices[former].dependents;
                self.vertices[former] = child;
                former
            }
            None => VertexId::push(&mut self.vertices, child),
        };
        self.vertices[vertex].body_mut().insert(label, id);
        id
    }

    /// Gives a conjunct to a field or an element.
    pub(super) fn declare(
        &mut self,
        vertex: VertexId,
        label: Label,
        presence: Option<Presence>,
        mut conjunct: Conjunct,
    ) {
        let child = self.child(vertex, label);
        let before = self.vertices[child].presence;
        if let Some(presence) = presence {
            self.vertices[child].presence =
                Some(before.map_or(presence, |known| known.min(presence)));
        }
        conjunct.context.conditional |= presence == Some(Presence::Optional);
        conjunct.context.mirror = self.mirrored_child(conjunct.context.mirror, label);
        self.give(child, conjunct);
        if before.is_none() && presence.is_some() && label.is_regular() {
            if self.frame(vertex).is_frozen {
                let message = message![
                    "adding field ",
                    label,
                    " not allowed as field set was already referenced"
                ];
                self.fail(
                    vertex,
                    Rc::new(self.fatal(message).placed(self.places(child))),
                );
            }
            for index in 0..self.vertices[vertex].patterns().len() {
                let pattern = self.vertices[vertex].patterns()[index].clone();
                self.apply_pattern(&pattern, child);
            }
        }
    }

    pub(super) fn give(&mut self, child: VertexId, mut conjunct: Conjunct) {
        (conjunct.context.choice, conjunct.context.standing) = (0, Standing::Declared);
        let target = &mut self.vertices[child];
        if !target.is_working() {
            target.conjuncts.push(conjunct);
            if target.state == State::Done || target.dependents != EdgeId::NONE {
                self.invalidate(vec![child]);
            }
            return;
        }
        target.conjuncts.push(conjunct.clone());
        self.on_behalf(child, |engine| {
            engine.add(child, &conjunct.code, conjunct.context)
        });
    }

    /// Marks the fields that the body of a comprehension names, so that reading one runs it first.
    pub(super) fn reserve_fields(&mut self, vertex: VertexId, body: &Code) {
        match &body.form {
            Form::Comprehension { body, .. } => self.reserve_fields(vertex, body),
            Form::Struct(literal) => {
                for member in &literal.members {
                    match member {
                        Member::Field { label, .. } => {
                            let child = self.child(vertex, *label);
                            self.vertices[child].flags.set(Flags::AWAITED);
                        }
                        Member::Other(inner) => {
                            limits::with_stack(|| self.reserve_fields(vertex, inner))
                        }
                    }
                }
            }
            _ => {}
        }
    }

    pub(super) fn dynamic_label(&mut self, code: &Code, context: Context) -> Outcome<Label> {
        let value = self.evaluate_operand(code, context)?;
        let kind = self.kind_of(&value);
        let failure = match &value {
            Value::String(name) => {
                return Ok(self.note_label(self.labels().regular(name), code, context));
            }
            _ if kind.overlaps(Kind::STRING) => self.not_concrete(
                &value,
                message![
                    "key value of dynamic field must be concrete, found ",
                    &value
                ],
            ),
            _ if kind == Kind::INT => self.fatal(message!["integer fields not supported"]),
            _ => self.fatal(message![
                "invalid index ",
                &value,
                " (invalid type ",
                kind,
                ")"
            ]),
        };
        failure.placed([code.place]).raise()
    }

    pub(super) fn add_dynamic_field(
        &mut self,
        vertex: VertexId,
        label: &Code,
        presence: Presence,
        value: &Code,
        context: Context,
    ) -> Outcome<()> {
        let name = self.dynamic_label(label, context)?;
        self.narrow(vertex, Kind::STRUCT, || Part::from("{...}"), label.place);
        self.note_reads(vertex, self.reads);
        self.frame(vertex).version += 1;
        self.note_kind(vertex, name, presence);
        self.vertices[vertex]
            .extra_mut()
            .dynamic
            .push((name, label.place));
        self.declare(
            vertex,
            name,
            Some(presence),
            Context {
                reads: self.reads,
                ..context
            }
            .with(value),
        );
        Ok(())
    }

    pub(super) fn add_pattern(
        &mut self,
        vertex: VertexId,
        code: &Code,
        pattern: &Code,
        context: Context,
    ) -> Outcome<()> {
        let matcher = match &pattern.form {
            Form::Value(value) => value.clone(),
            _ => {
                let shared = if pattern.is_constant() {
                    Context::default()
                } else {
                    context
                };
                let operand = self.operand_vertex(pattern, shared);
                let operand = self.expand(operand);
                self.require_decided(&Value::Vertex(operand))?;
                Value::Vertex(operand)
            }
        };
        let pattern = Pattern {
            matcher,
            conjunct: Context {
                reads: self.reads,
                ..context
            }
            .with(code),
        };
        self.note_reads(vertex, self.reads);
        push_sparingly(
            &mut self.vertices[vertex].extra_mut().patterns,
            pattern.clone(),
        );
        self.frame(vertex).version += 1;
        for (label, child) in self.vertices[vertex].fields().to_vec() {
            if label.is_regular() && self.vertices[child].presence.is_some() {
                self.apply_pattern(&pattern, child);
            }
        }
        Ok(())
    }

    fn apply_pattern(&mut self, pattern: &Pattern, child: VertexId) {
        let Form::Pattern { value, binds, .. } = &pattern.conjunct.code.form else {
            return;
        };
        let label = self.vertices[child].label;
        if !self.matches_label(&pattern.matcher, label) {
            return;
        }
        let mut context = Context {
            conditional: true,
            ..pattern.conjunct.context
        };
        // The template applies only because of what the label was computed from.
        if self.computed_labels.contains_key(&label)
            && let Some(declaration) = self.vertices[child].conjuncts.first()
        {
            context.reads = self.union(context.reads, declaration.context.reads);
        }
        context.mirror = self.mirrored_child(context.mirror, label);
        if *binds {
            context.environment = self.variable_environment(context.environment, label, child);
        }
        self.give(child, context.with(value));
    }

    pub(super) fn matches_label(&mut self, matcher: &Value, label: Label) -> bool {
        if let Value::Type(kind) = matcher {
            return kind.overlaps(Kind::STRING);
        }
        let name = Value::String(self.labels().name(label));
        let reads = std::mem::replace(&mut self.reads, Reads::NONE);
        let matches = self.admits(matcher, &name);
        self.reads = reads;
        matches
    }
}

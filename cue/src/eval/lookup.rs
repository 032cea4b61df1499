//! Finds the vertex that a reference names.

use std::rc::Rc;

use super::vertex::State;
use super::{
    Cause, Conjunct, Context, Effect, Engine, Failure, Flags, Outcome, Part, Vertex, VertexId,
    message,
};
use crate::compile::ir::{Code, Form, Member};
use crate::labels::Label;
use crate::limits;
use crate::source::Place;
use crate::syntax::ast::Presence;
use crate::value::{Kind, Value};

/// From this many fields on, a definition is not expanded just to select from it.
const CATALOGUE_SIZE: usize = 32;

/// The labels that a reference goes on to select. They tell which comprehensions matter to it.
#[derive(Clone, Copy)]
pub(super) struct Path<'a> {
    pub label: Label,
    pub rest: Option<&'a Path<'a>>,
}

impl Engine {
    /// The vertex of an expression, which need not have been evaluated.
    pub fn resolve(&mut self, code: &Code, context: Context) -> Outcome<VertexId> {
        self.resolve_towards(code, context, None)
    }

    fn resolve_towards(
        &mut self,
        code: &Code,
        context: Context,
        rest: Option<&Path<'_>>,
    ) -> Outcome<VertexId> {
        let scope = |engine: &Self, up: u32| engine.outer(context.environment, up);
        match &code.form {
            Form::Field { up, label } => {
                let owner = self.environments[scope(self, *up)].vertex;
                let path = Path {
                    label: *label,
                    rest,
                };
                let target = self.in_scope(owner, &path, code.place)?;
                self.note_unfinished_list(code, target);
                Ok(target)
            }
            Form::DynamicAlias { up, slot } => {
                let environment = scope(self, *up);
                let name = self.operand_vertex(
                    &self.program.tables.slot(*slot),
                    Context {
                        environment,
                        ..context
                    },
                );
                let label =
                    self.dynamic_label(&Form::Value(Value::Vertex(name)).at(code.place), context)?;
                self.in_scope(
                    self.environments[environment].vertex,
                    &Path { label, rest },
                    code.place,
                )
            }
            Form::Let { up, slot } => {
                let environment = scope(self, *up);
                let asker =
                    std::mem::replace(&mut self.current, self.environments[environment].owner);
                let vertex = self.operand_vertex(
                    &self.program.tables.slot(*slot),
                    Context {
                        environment,
                        ..context
                    },
                );
                self.current = asker;
                Ok(vertex)
            }
            Form::Variable { up } => match self.environments[scope(self, *up)].vertex {
                VertexId::NONE => self.unknown().raise(),
                vertex => Ok(vertex),
            },
            Form::Package(package) => Ok(self.roots[*package]),
            Form::Value(Value::Vertex(vertex)) => Ok(*vertex),
            Form::Select { base, label, place } => {
                let path = Path {
                    label: *label,
                    rest,
                };
                let parent =
                    limits::with_stack(|| self.resolve_towards(base, context, Some(&path)))?;
                self.select(parent, &path, base, *place)
            }
            Form::Index { base, index } => {
                let parent = limits::with_stack(|| self.resolve_towards(base, context, None));
                let label = self.index_label(index, context, code.place);
                let (parent, label) = self.both(parent, label)?;
                self.select(parent, &Path { label, rest }, base, index.place)
            }
            _ => Ok(self.operand_vertex(code, context)),
        }
    }

    pub fn index_label(&mut self, index: &Code, context: Context, place: Place) -> Outcome<Label> {
        let value = self.evaluate_operand(index, context)?;
        let kind = self.kind_of(&value);
        let failure = match &value {
            Value::String(name) => {
                return Ok(self.note_label(self.labels().regular(name), index, context));
            }
            Value::Number(number) if !number.is_float() && number.is_negative() => self
                .fatal(message![
                    "invalid index ",
                    &value,
                    " (index must be non-negative)"
                ])
                .placed([place]),
            Value::Number(number) if !number.is_float() => {
                let label =
                    Label::element(number.to_i64().map_or(usize::MAX, |index| index as usize));
                return Ok(self.note_label(label, index, context));
            }
            _ if kind.overlaps(Kind::INT | Kind::STRING) => self.not_concrete(
                &value,
                message![
                    "invalid non-ground value ",
                    &value,
                    " (must be concrete ",
                    kind,
                    ")"
                ],
            ),
            _ => self.fatal(message![
                "invalid index ",
                &value,
                " (invalid type ",
                kind,
                ")"
            ]),
        };
        failure.placed([index.place]).raise()
    }

    fn in_scope(&mut self, owner: VertexId, path: &Path<'_>, place: Place) -> Outcome<VertexId> {
        if !owner.is_some() {
            return self.unknown().raise();
        }
        let vertex = &self.vertices[owner];
        if vertex.state == State::Fresh || vertex.flags.has(Flags::RETIRED) {
            self.expand(owner);
        }
        // The scope of a disjunction's own literal moves on to the alternative that was chosen.
        let owner = if self.vertices[owner].flags.has(Flags::CHOSEN) {
            self.default_of(owner)
        } else {
            owner
        };
        if self.hosted && !path.label.is_definition() && self.is_foreign_node(owner) {
            return self.node_field(owner, path.label, place);
        }
        self.lookup(owner, path, place)
    }

    /// Evaluates a vertex, and gives its default if it has exactly one.
    pub fn default_of(&mut self, vertex: VertexId) -> VertexId {
        let holder = self.expand(vertex);
        let mut defaults = self.vertices[holder]
            .alternatives()
            .iter()
            .filter(|(_, is_default)| *is_default);
        let (Some(&(default, _)), None) = (defaults.next(), defaults.next()) else {
            return holder;
        };
        self.assumptions += 1;
        self.absorb(self.vertices[holder].reads);
        self.expand(default)
    }

    pub(super) fn unresolved(&self, vertex: VertexId, place: Place) -> Failure {
        let kind = self.vertices[vertex].kind;
        self.incomplete(message![
            "unresolved disjunction ",
            vertex,
            " (type ",
            kind,
            ")"
        ])
        .because(Cause::NotConcrete(vertex))
        .placed([place])
    }

    fn select(
        &mut self,
        parent: VertexId,
        path: &Path<'_>,
        base: &Code,
        place: Place,
    ) -> Outcome<VertexId> {
        if let Some(entry) = self.catalogue_entry(parent, path.label) {
            return Ok(entry);
        }
        if self.hosted
            && let Some(part) = self.part_of_node(parent, path.label)
        {
            return Ok(part);
        }
        let holder = self.default_of(parent);
        if self.hosted && !path.label.is_definition() && self.is_foreign_node(holder) {
            return self.node_field(holder, path.label, place);
        }
        let vertex = &self.vertices[holder];
        let (kind, reads) = (vertex.kind, vertex.reads);
        if let Some(failure) = vertex
            .failure
            .clone()
            .filter(|failure| !failure.is_unknown())
        {
            self.absorb(reads);
            return Err(failure);
        }
        if !vertex.alternatives().is_empty() {
            self.absorb(reads);
            return self.unresolved(holder, base.place).raise();
        }
        if vertex.body.is_none() && !vertex.is_working() && vertex.failure.is_none() {
            self.absorb(reads);
            let failure = if kind.overlaps(Kind::COMPOSITE) {
                let (open, close) = if path.label.index().is_some() {
                    ("[", "]")
                } else {
                    (".", "")
                };
                let message = message![
                    base,
                    open,
                    path.label,
                    close,
                    " undefined as ",
                    base,
                    " is incomplete (type ",
                    kind,
                    ")"
                ];
                self.incomplete(message).because(Cause::NotConcrete(parent))
            } else {
                self.fatal(message![
                    "invalid operand ",
                    base,
                    " (found ",
                    kind,
                    ", want list or struct)"
                ])
            };
            return failure.placed([base.place]).raise();
        }
        if path.label.index().is_some() {
            self.absorb(reads);
        }
        self.lookup(holder, path, place)
    }

    /// Selects from a large definition that is one plain literal without declaring all its fields.
    /// Each copy of a provider has such a catalogue of types, and uses few of them.
    fn catalogue_entry(&mut self, vertex: VertexId, label: Label) -> Option<VertexId> {
        let target = &self.vertices[vertex];
        if target.state != State::Fresh
            || !target.label.is_definition()
            || target.flags.has(Flags::RETIRED)
        {
            return None;
        }
        let first = target.conjuncts.first()?.clone();
        let Form::Struct(literal) = &first.code.form else {
            return None;
        };
        let is_same = |other: &Conjunct| {
            Rc::ptr_eq(&other.code, &first.code) && other.context.effect == Effect::Certain
        };
        if literal.members.len() < CATALOGUE_SIZE || !target.conjuncts.iter().all(is_same) {
            return None;
        }
        let key = (first.context.environment, target.label, label);
        if !self.catalogue.contains_key(&key) {
            let mut values = Vec::new();
            for member in &literal.members {
                match member {
                    Member::Field { label: other, .. } if *other != label => {}
                    Member::Field {
                        presence: Presence::Regular,
                        value,
                        ..
                    } => values.push(value),
                    _ => return None,
                }
            }
            let [value] = values[..] else { return None };
            let mut entry = Vertex::new(vertex, label, target.depth.saturating_add(1));
            entry.flags.set(Flags::IN_DEFINITION);
            for Conjunct { context, .. } in target.conjuncts.clone() {
                let environment = self.struct_environment(context.environment, vertex);
                entry.conjuncts.push(
                    Context {
                        environment,
                        ..context
                    }
                    .with(value),
                );
            }
            self.catalogue
                .insert(key, VertexId::push(&mut self.vertices, entry));
        }
        self.touch(vertex);
        self.catalogue.get(&key).copied()
    }

    /// Finds a child of an evaluated or half-evaluated vertex.
    pub(super) fn lookup(
        &mut self,
        vertex: VertexId,
        path: &Path<'_>,
        place: Place,
    ) -> Outcome<VertexId> {
        let label = path.label;
        if self.vertices[vertex].is_working() {
            self.run_tasks(vertex);
            let child = self.vertices[vertex].field(label);
            if child.is_some_and(|child| self.vertices[child].flags.has(Flags::AWAITED)) {
                if self.is_promised(vertex, path) {
                    self.observe_early(vertex);
                    let failure = self.incomplete(message!["cycle with field: ", label]);
                    return failure.because(Cause::Promised).placed([place]).raise();
                }
                self.run_comprehensions(vertex, Some(path));
            }
            if !self.vertices[vertex]
                .field(label)
                .is_some_and(|child| self.vertices[child].is_regular())
            {
                self.run_comprehensions(vertex, None);
            }
            if self.frame(vertex).choices.is_open() {
                self.observe_early(vertex);
            }
        }
        let child = self.vertices[vertex].field(label);
        let presence = child.and_then(|child| self.vertices[child].presence);
        match (child, presence) {
            (Some(child), Some(Presence::Regular)) => return Ok(child),
            (Some(child), Some(Presence::Required)) if self.is_missing_node(child) => {
                return Ok(child);
            }
            _ => {}
        }
        self.touch(vertex);
        self.absorb(self.vertices[vertex].reads);
        let parent = &self.vertices[vertex];
        let undecided = child.filter(|&child| self.vertices[child].flags.has(Flags::UNDECIDED));
        let unset_input = presence.is_some() && parent.flags.has(Flags::SNAPSHOT);
        if undecided.is_some() || unset_input || self.may_gain_fields(vertex) {
            return self.unknown().raise();
        }
        self.missing(vertex, label, presence)
            .placed([place])
            .raise()
    }

    fn missing(&mut self, vertex: VertexId, label: Label, presence: Option<Presence>) -> Failure {
        self.absences += 1;
        let working = self.vertices[vertex].is_working();
        if working {
            self.observe_early(vertex);
        }
        let parent = &self.vertices[vertex];
        let (message, is_final) = match (presence, label.index()) {
            (Some(Presence::Required), _) => (message!["required field missing: ", label], false),
            (Some(_), _) => (message!["cannot reference optional field: ", label], false),
            (None, Some(index)) => {
                let index = Part::Detail(index.to_string());
                let message = message![
                    "index out of range [",
                    index,
                    "] with length ",
                    parent.elements().len()
                ];
                (message, !parent.is_open_list())
            }
            (None, None) => {
                let is_final = parent.kind == Kind::LIST || !parent.kind.overlaps(Kind::STRUCT);
                (
                    message!["undefined field: ", label],
                    label.is_regular() && (is_final || !self.allows(vertex, label)),
                )
            }
        };
        let failure = if is_final && !working {
            self.fatal(message)
        } else {
            self.incomplete(message)
        };
        failure.because(Cause::Undefined(vertex, label))
    }

    /// The child of a vertex, as a reader sees it.
    pub fn field_of(&mut self, vertex: VertexId, label: Label, place: Place) -> Outcome<VertexId> {
        let base = Form::Value(Value::Vertex(vertex)).at(place);
        self.select(vertex, &Path { label, rest: None }, &base, place)
    }
}

//! Describes the fields of a node: what is known of each, and what it was computed from.

use std::rc::Rc;

use super::mentions::FieldRead;
use super::report::ERROR_LIMIT;
use crate::compile::ir::{Code, Form};
use crate::eval::{
    Cause, Conjunct, Demand, Effect, Engine, Failure, Flags, Reads, Vertex, VertexId,
};
use crate::labels::Label;
use crate::source::Place;
use crate::syntax::ast::Presence;
use crate::value::{Kind, Value};
use crate::{Address, Errors, Input, Inputs, NodeId, Shape, limits};

/// Which fields of a node are wanted.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Selection {
    #[default]
    All,
    /// Those that start with `$`.
    Instructions,
    /// The others, but for those that are unset and read nothing.
    Arguments,
}

impl Selection {
    fn includes(self, name: &str) -> bool {
        self == Self::All || (self == Self::Instructions) == name.starts_with('$')
    }
}

#[derive(Default)]
struct Survey {
    node: Option<NodeId>,
    selection: Selection,
    reads: Vec<FieldRead>,
    /// Something inside the node read it from outside.
    reads_itself: bool,
    nested: Vec<Address>,
    failures: Vec<Rc<Failure>>,
}

impl Engine {
    pub(super) fn inputs(&mut self, node: NodeId, selection: Selection) -> Result<Inputs, Errors> {
        let blank = || Survey {
            node: Some(node),
            selection,
            ..Survey::default()
        };
        let mut survey = blank();
        let inputs = self.survey_node(node, &mut survey);
        let reads_itself = survey.reads_itself
            || inputs
                .as_ref()
                .is_err_and(|errors| errors.reads().iter().any(|read| read.node == node));
        let Some(result) = self.nodes.result(node).filter(|_| reads_itself) else {
            return inputs;
        };
        self.set_result(node, None);
        let inputs = self.survey_node(node, &mut blank());
        self.set_result(node, Some(result));
        inputs
    }

    pub(super) fn named_input(
        &mut self,
        node: NodeId,
        name: &str,
    ) -> Result<Option<Input>, Errors> {
        let vertex = self.locate(node)?;
        let field = self.vertices[vertex].field(self.labels().regular(name));
        if !field.is_some_and(|field| self.may_be_there(field)) {
            return Ok(None);
        }
        let mut fields = self.inputs(node, Selection::All)?.fields.into_iter();
        Ok(fields.find_map(|(label, input)| (label == name).then_some(input)))
    }

    fn may_be_there(&self, field: VertexId) -> bool {
        self.vertices[field].is_regular() || self.vertices[field].flags.has(Flags::UNDECIDED)
    }

    pub(super) fn top_level_input(&mut self, name: &str) -> Result<Option<Input>, Errors> {
        let root = self.default_of(self.root());
        if let Some(failure) = self.vertices[root]
            .failure
            .clone()
            .filter(|failure| !failure.is_unknown())
        {
            return Err(self.report(&[failure]));
        }
        let field = self.vertices[root].field(self.labels().regular(name));
        let Some(field) = field.filter(|&field| self.may_be_there(field)) else {
            return Ok(None);
        };
        let mut survey = Survey {
            failures: self.failures(field, Demand::NoConflict, ERROR_LIMIT),
            ..Survey::default()
        };
        let input = self.input(field, &mut survey);
        if survey.failures.is_empty() {
            Ok(Some(input))
        } else {
            Err(self.report(&survey.failures))
        }
    }

    /// The vertex now at the address of a node. Choices among alternatives on the way are read.
    fn locate(&mut self, node: NodeId) -> Result<VertexId, Errors> {
        let path = self.nodes.path(node).cloned().unwrap_or_default();
        let mut vertex = self.default_of(self.root());
        for label in path {
            let Some(child) = self.vertices[vertex]
                .field(label)
                .filter(|&child| self.vertices[child].is_regular())
            else {
                break;
            };
            vertex = self.default_of(child);
        }
        if self.is_node(vertex) && self.node_id(vertex) == node {
            return Ok(vertex);
        }
        let failure = match self.vertices[vertex].failure.clone() {
            Some(failure) => failure,
            None => Rc::new(
                self.fatal(crate::eval::message!["the node is no longer declared here"])
                    .located(vertex),
            ),
        };
        Err(self.report(&[failure]))
    }

    fn survey_node(&mut self, node: NodeId, survey: &mut Survey) -> Result<Inputs, Errors> {
        self.reads = Reads::NONE;
        let vertex = self.locate(node)?;
        let sets = [self.reads, self.vertices[vertex].reads];
        let failures = self.failures(vertex, Demand::NoConflict, ERROR_LIMIT);
        let own = self.vertices[vertex]
            .failure
            .clone()
            .filter(|failure| !failure.is_unknown());
        if !failures.is_empty() || own.is_some() {
            return Err(self.report(&if failures.is_empty() {
                Vec::from_iter(own)
            } else {
                failures
            }));
        }
        let is_hidden = |field: &VertexId| {
            let field = &self.vertices[*field];
            field.is_regular() && field.label.is_hidden() && !field.label.is_definition()
        };
        let hidden: Vec<VertexId> = self.vertices[vertex]
            .fields()
            .iter()
            .map(|(_, field)| *field)
            .filter(is_hidden)
            .collect();
        let reads = self.list_reads(vertex, &sets, &hidden);
        self.record(reads, survey);

        let fields = self.selected_fields(vertex, survey);
        if !survey.failures.is_empty() {
            return Err(self.report(&survey.failures));
        }
        survey.reads.sort_unstable();
        survey.reads.dedup();
        Ok(Inputs {
            fields,
            reads: self.public_reads(&survey.reads),
            nested: std::mem::take(&mut survey.nested),
        })
    }

    fn selected_fields(&mut self, node: VertexId, survey: &mut Survey) -> Vec<(String, Input)> {
        let (count, selection) = (self.vertices[node].fields().len(), survey.selection);
        let mut fields = Vec::with_capacity(if selection == Selection::All {
            count
        } else {
            4
        });
        let may_gain_fields = self.may_gain_fields(node);
        for index in 0..count {
            let Some(&(label, field)) = self.vertices[node].fields().get(index) else {
                break;
            };
            let Vertex {
                presence, flags, ..
            } = self.vertices[field];
            let is_undecided = flags.has(Flags::UNDECIDED);
            let is_absent = matches!(presence, None | Some(Presence::Optional))
                && !is_undecided
                && !may_gain_fields;
            if !label.is_regular() || is_absent {
                continue;
            }
            let name = self.labels().name(label);
            let is_wanted = selection.includes(&name);
            let input = match presence {
                Some(Presence::Regular) if !is_wanted => {
                    self.skim(field, survey);
                    continue;
                }
                Some(Presence::Regular)
                    if selection == Selection::Arguments && self.is_left_open(field) =>
                {
                    continue;
                }
                Some(Presence::Regular) => self.input(field, survey),
                _ if is_undecided => self.unknown_input(field, field, survey),
                Some(_) if may_gain_fields && !name.starts_with('$') => {
                    self.unknown_input(field, node, survey)
                }
                Some(Presence::Required) => {
                    self.note_missing(field, survey);
                    continue;
                }
                _ => continue,
            };
            let is_void = matches!(input.shape, Shape::Unset) && input.reads.is_empty();
            if is_wanted && !(is_void && selection == Selection::Arguments) {
                fields.push((String::from(&*name), input));
            }
        }
        fields
    }

    /// Whether a field is plainly unset: it has nothing but the types that a definition gives it.
    fn is_left_open(&self, field: VertexId) -> bool {
        let target = &self.vertices[field];
        let [Conjunct { code, context }] = target.conjuncts.as_slice() else {
            return false;
        };
        let is_type = |code: &Code| matches!(code.plain_value(), Some(Value::Type(_)));
        let is_open = match &code.form {
            Form::Disjunction(parts) => {
                code.is_sound()
                    && parts.iter().all(|(is_default, _)| !is_default)
                    && parts.iter().any(|(_, part)| is_type(part))
            }
            _ => is_type(code),
        };
        let link = &self.trails[context.trail];
        is_open
            && !context.reads.is_some()
            && !context.mirror.is_some()
            && context.effect == Effect::Certain
            && (!context.trail.is_some() || (link.is_definition && link.site != field))
    }

    fn record(&self, mut reads: Vec<FieldRead>, survey: &mut Survey) -> Vec<FieldRead> {
        let count = reads.len();
        if count == 0 {
            return reads;
        }
        reads.retain(|(node, _)| Some(*node) != survey.node);
        survey.reads_itself |= reads.len() < count;
        survey.reads.extend_from_slice(&reads);
        reads
    }

    /// An unknown value has no children to list reads, so it lists all that are below `source`.
    fn unknown_input(&mut self, vertex: VertexId, source: VertexId, survey: &mut Survey) -> Input {
        let reads = match self.vertices[source].flags.has(Flags::HAS_KIND) && source != vertex {
            true => self.list_reads(source, &[self.vertices[source].reads], &[]),
            false => self.list_reads(vertex, &[], &[vertex]),
        };
        let reads = self.record(reads, survey);
        let shape = match reads.is_empty() {
            true => Shape::Incomplete("a computed attribute of the node itself".to_owned()),
            false => Shape::Unknown,
        };
        Input {
            shape,
            reads: self.public_reads(&reads),
            position: self.position(vertex),
        }
    }

    fn input(&mut self, vertex: VertexId, survey: &mut Survey) -> Input {
        self.reads = Reads::NONE;
        let holder = self.default_of(vertex);
        let sets = [self.reads, self.vertices[holder].reads];
        let paid = self.spend_on_copy(holder, Place::NONE);
        let target = &self.vertices[holder];
        let shape = match (target.failure.clone(), &target.scalar) {
            _ if paid.is_err() => Shape::Unset,
            (Some(failure), _) if failure.is_unknown() => {
                return self.unknown_input(vertex, vertex, survey);
            }
            (Some(failure), _) => Shape::Incomplete(self.reason(&failure)),
            (None, Some(Value::Bool(value))) => Shape::Bool(*value),
            (None, Some(Value::Number(number))) => Shape::Number(number.to_literal()),
            (None, Some(Value::String(text))) => Shape::String(String::from(&**text)),
            (None, Some(Value::Bytes(bytes))) => Shape::Bytes(bytes.to_vec()),
            (None, Some(_)) => Shape::Null,
            (None, None) if !target.is_concrete() => self
                .source_of(vertex)
                .map_or(Shape::Unset, Shape::Incomplete),
            (None, None) if self.is_bare_container(holder) => Shape::Unset,
            (None, None) => limits::with_stack(|| self.composite(holder, survey)),
        };
        let reads = self.list_reads(vertex, &sets, &[]);
        let reads = self.record(reads, survey);
        Input {
            shape,
            reads: self.public_reads(&reads),
            position: self.position(vertex),
        }
    }

    /// Finds the reads, nested nodes and missing fields that [`Self::input`] would, and no more.
    fn skim(&mut self, vertex: VertexId, survey: &mut Survey) {
        if let [only] = self.vertices[vertex].conjuncts.as_slice()
            && !only.context.reads.is_some()
            && !only.context.mirror.is_some()
            && only.code.is_sound()
        {
            return;
        }
        self.reads = Reads::NONE;
        let holder = self.default_of(vertex);
        let target = &self.vertices[holder];
        let sets = [self.reads, target.reads];
        let reads = match &target.failure {
            Some(failure) if failure.is_unknown() => self.list_reads(vertex, &[], &[vertex]),
            None if target.scalar.is_none()
                && target.is_concrete()
                && !self.is_bare_container(holder) =>
            {
                self.note_if_nested(holder, survey);
                for child in self.vertices[holder].children() {
                    let field = &self.vertices[child];
                    match field.presence.filter(|_| field.label.is_data()) {
                        Some(Presence::Regular) => limits::with_stack(|| self.skim(child, survey)),
                        Some(Presence::Required) => self.note_missing(child, survey),
                        _ => {}
                    }
                }
                self.list_reads(vertex, &sets, &[])
            }
            _ => self.list_reads(vertex, &sets, &[]),
        };
        self.record(reads, survey);
    }

    /// What is missing depends on its struct's set of fields, not on the field that was seen last.
    fn note_missing(&mut self, field: VertexId, survey: &mut Survey) {
        self.reads = self.vertices[self.vertices[field].parent].reads;
        survey.failures.push(Rc::new(self.missing_required(field)));
    }

    fn note_if_nested(&self, holder: VertexId, survey: &mut Survey) {
        let target = &self.vertices[holder];
        if target.flags.has(Flags::HAS_KIND) && !target.view_of().is_some() {
            survey.nested.push(self.address(holder));
        }
    }

    fn composite(&mut self, holder: VertexId, survey: &mut Survey) -> Shape {
        let target = &self.vertices[holder];
        if target.kind == Kind::LIST {
            return Shape::List(
                target
                    .elements()
                    .to_vec()
                    .into_iter()
                    .map(|element| self.input(element, survey))
                    .collect(),
            );
        }
        self.note_if_nested(holder, survey);
        let mut fields = Vec::new();
        for field in self.ordered_fields(holder) {
            let label = self.vertices[field].label;
            match self.vertices[field].presence.filter(|_| label.is_regular()) {
                Some(Presence::Regular) => {
                    fields.push((self.labels().text(label), self.input(field, survey)))
                }
                Some(Presence::Required) => self.note_missing(field, survey),
                _ => {}
            }
        }
        Shape::Struct(fields)
    }

    fn reason(&mut self, failure: &Failure) -> String {
        if let Some(cause) = failure.causes.iter().find(|cause| !cause.is_fatal()) {
            return limits::with_stack(|| self.reason(cause));
        }
        match failure.cause {
            Cause::NotConcrete(culprit) if self.vertices[culprit].label != Label::NONE => self
                .source_of(culprit)
                .unwrap_or_else(|| self.name_source(culprit)),
            Cause::Undefined(parent, label) => match self.vertices[parent].field(label) {
                Some(field) => self.name_source(field),
                None => format!(
                    "{}.{}",
                    self.reference_path(parent),
                    self.masked_label(label)
                )
                .trim_start_matches('.')
                .to_owned(),
            },
            _ => self.message(failure, true),
        }
    }

    /// The field from which a type or constraint came, unless that is a definition.
    fn source_of(&mut self, vertex: VertexId) -> Option<String> {
        let holder = self.expand(vertex);
        let trails = [self.vertices[holder].via, self.vertices[vertex].via];
        let link = *self
            .trail(*trails.iter().find(|trail| trail.is_some())?)
            .next()?;
        let is_own = self.canonical(vertex) == link.site;
        let is_attribute = is_own
            && self.vertices[self.vertices[link.target].parent]
                .flags
                .has(Flags::HAS_KIND);
        if link.is_definition && !is_attribute {
            return None;
        }
        // A struct that was taken whole leads to its own field of the same name.
        let below = self
            .lineage(vertex)
            .take_while(|&inner| self.canonical(inner) != link.site);
        let below: Vec<Label> = below.map(|inner| self.vertices[inner].label).collect();
        let mut source = link.target;
        for label in below.into_iter().rev() {
            let parent = self.default_of(source);
            // The fields that a template or a node leaves open are left open in its copies too.
            if self.vertices[parent].flags.has(Flags::HAS_KIND) {
                return None;
            }
            source = self.vertices[parent].field(label)?;
        }
        (self.vertices[source].label != Label::NONE).then(|| self.name_source(source))
    }

    fn name_source(&self, field: VertexId) -> String {
        let path = self.reference_path(field);
        let mut outer = self
            .lineage(field)
            .skip(1)
            .filter(|&outer| self.vertices[outer].parent.is_some());
        match outer.find(|&outer| self.vertices[outer].flags.has(Flags::HAS_KIND)) {
            Some(template)
                if !self.is_node(template) && !self.vertices[template].view_of().is_some() =>
            {
                format!(
                    "{path}, a computed attribute of the template {}",
                    self.reference_path(template)
                )
            }
            _ => path,
        }
    }
}

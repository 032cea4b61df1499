//! Finds out why a value is not concrete: a tag that was not given, or a field that is not there.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use crate::compile::ir::Form;
use crate::eval::{Cause, Conjunct, Effect, Engine, Failure, Part, VertexId};
use crate::labels::Label;
use crate::{Address, Errors, Gap, Segment, suggest};

/// A field whose `@tag` was not given.
pub(super) struct MissingTag {
    pub field: VertexId,
    name: String,
}

impl Engine {
    pub(super) fn gap_at(&mut self, address: &Address) -> Option<Gap> {
        let mut vertex = self.root();
        for segment in address.segments() {
            let label = match segment {
                Segment::Field(name) => self.labels().regular(name),
                Segment::Index(index) => Label::element(*index),
            };
            let holder = self.default_of(vertex);
            vertex = self.vertices[holder].field(label)?;
        }
        let holder = self.default_of(vertex);
        match self.vertices[holder].failure.clone() {
            Some(failure) => self.gap_behind(&failure),
            None if self.vertices[holder].is_concrete() => None,
            None => Some(Gap::MissingTag(self.missing_tag(vertex)?.name)),
        }
    }

    fn gap_behind(&mut self, mut failure: &Failure) -> Option<Gap> {
        while let Some(cause) = failure.causes.iter().find(|cause| !cause.is_fatal()) {
            failure = cause;
        }
        match failure.cause {
            Cause::NotConcrete(culprit) => Some(Gap::MissingTag(self.missing_tag(culprit)?.name)),
            Cause::Undefined(parent, label)
                if label.index().is_none() && self.vertices[parent].field(label).is_none() =>
            {
                let place = failure.places.last().copied().unwrap_or_default();
                Some(Gap::UndefinedField {
                    name: self.masked_label(label),
                    owner: self.owner_path(parent),
                    suggestion: self.similar_key(parent, label),
                    position: self.program.tables.sources.position(place),
                })
            }
            _ => None,
        }
    }

    /// The path by which a struct can be referred to. An operand, and what is in one, has none.
    fn owner_path(&self, owner: VertexId) -> Option<String> {
        let is_unnamed = |vertex: &VertexId| self.vertices[*vertex].label == Label::NONE;
        let top = self.lineage(owner).find(is_unnamed)?;
        let path = self.reference_path(owner);
        match &self.vertices[top].conjuncts.first()?.code.form {
            Form::NodeField(node, label) => {
                let (node, label) = (self.reference_path(*node), self.masked_label(*label));
                let dot = if path.is_empty() || path.starts_with('[') {
                    ""
                } else {
                    "."
                };
                Some(format!("{node}.{label}{dot}{path}"))
            }
            _ => (self.roots.contains(&self.canonical(top)) && !path.is_empty()).then_some(path),
        }
    }

    fn similar_key(&self, owner: VertexId, label: Label) -> Option<String> {
        if self.computed_labels.contains_key(&label) {
            return None;
        }
        let known = self.declared_labels(owner).into_iter();
        let known = known.filter(|known| known.is_regular() == label.is_regular());
        suggest::closest(
            &self.labels().written(label),
            known.map(|known| self.labels().written(known)),
        )
    }

    /// The vertex itself, or a field that it is unified with by reference, if that lacks its tag.
    pub(super) fn missing_tag(&mut self, vertex: VertexId) -> Option<MissingTag> {
        if !self.program.tables.lacks_tags() {
            return None;
        }
        let (mut fields, mut seen) = (vec![vertex], FxHashSet::from_iter([vertex]));
        while let Some(field) = fields.pop() {
            let mut conjuncts = self.vertices[field].conjuncts.to_vec();
            conjuncts.retain(|conjunct| conjunct.context.effect == Effect::Certain);
            while let Some(Conjunct { code, context }) = conjuncts.pop() {
                self.spend(1, code.place).ok()?;
                if let Some(name) = self.program.tables.missing_tag(code.place) {
                    return Some(MissingTag { field, name });
                }
                if let Form::Conjunction(parts) = &code.form {
                    conjuncts.extend(parts.iter().map(|part| context.with(part)));
                } else if code.is_reference() {
                    let target = self.on_behalf(field, |engine| engine.resolve(&code, context));
                    fields.extend(target.ok().filter(|target| seen.insert(*target)));
                }
            }
        }
        None
    }

    /// [`Self::report`], with the name of the tag in each error that comes from a missing one.
    pub(super) fn report_to_host(&mut self, failures: &[Rc<Failure>]) -> Errors {
        let named = |failure: &Rc<Failure>| match self.gap_behind(failure) {
            Some(Gap::MissingTag(name)) if !failure.is_fatal() => {
                let mut failure = Failure::clone(failure);
                let advice = format!(" (the tag {name} is missing)");
                failure.message.push(Part::from(advice));
                Rc::new(failure)
            }
            _ => failure.clone(),
        };
        let failures: Vec<_> = failures.iter().map(named).collect();
        self.report(&failures)
    }
}

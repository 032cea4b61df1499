//! Turns failures into errors that can be shown.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::describe::MASK;
use crate::compile::ir::{Form, Member};
use crate::error::Diagnostic;
use crate::eval::{Cause, Engine, Failure, Part, Reads, Severity, VertexId};
use crate::labels::Label;
use crate::value::Value;
use crate::{Address, Errors, Position, Segment, suggest};

/// How many errors are collected before the search for more ends.
pub(super) const ERROR_LIMIT: usize = 100;

impl Engine {
    fn path_labels(&self, vertex: VertexId) -> Vec<Label> {
        let labels = self
            .lineage(vertex)
            .map(|ancestor| self.vertices[ancestor].label);
        let mut labels: Vec<Label> = labels.filter(|label| *label != Label::NONE).collect();
        labels.reverse();
        labels
    }

    /// What the name of a field was computed from, if it is not simply written in the source.
    fn name_reads(&self, field: VertexId) -> Option<Reads> {
        let (label, parent) = (
            self.vertices[field].label,
            &self.vertices[self.vertices[field].parent],
        );
        if !label.is_regular() {
            return None;
        }
        // The keys of a result, or of what a function has decoded from one, have no text.
        let is_key = parent.reads.is_some()
            && parent.literals().iter().any(|literal| {
                match &literal.code.form {
            Form::Struct(built) if literal.code.end <= literal.code.place => built.members.iter()
                .any(|member| matches!(member, Member::Field { label: key, .. } if *key == label)),
            _ => false,
        }
            });
        self.computed_labels
            .get(&label)
            .copied()
            .or(is_key.then_some(parent.reads))
    }

    /// The path as CUE's errors have it: `servers.0.name`.
    fn error_path(&self, vertex: VertexId, masked: bool) -> String {
        let mut names: Vec<String> = self
            .lineage(vertex)
            .filter(|&field| self.vertices[field].label != Label::NONE)
            .map(|field| {
                if masked && self.name_reads(field).is_some() {
                    MASK.to_owned()
                } else {
                    self.labels().written(self.vertices[field].label)
                }
            })
            .collect();
        names.reverse();
        if names.len() > 40 {
            names.splice(10..names.len() - 10, ["(...)".to_owned()]);
        }
        names.join(".")
    }

    /// The path as it would be written in a reference: `rnd.#Provider`, `servers[0].name`.
    /// Computed names are masked.
    pub(super) fn reference_path(&self, vertex: VertexId) -> String {
        let root = self.lineage(vertex).last().map(|root| self.canonical(root));
        let package = self.roots.iter().position(|known| Some(*known) == root);
        let mut path = package
            .map(|package| self.program.packages[package].name.clone())
            .unwrap_or_default();
        for label in self.path_labels(vertex) {
            match label.index() {
                Some(index) => path.push_str(&format!("[{index}]")),
                None => path.extend([
                    if path.is_empty() { "" } else { "." },
                    &self.masked_label(label),
                ]),
            }
        }
        path
    }

    pub(super) fn address(&self, vertex: VertexId) -> Address {
        let segment = |label: Label| match label.index() {
            Some(index) => Segment::Index(index),
            None => Segment::Field(self.labels().text(label)),
        };
        self.path_labels(vertex)
            .into_iter()
            .map(segment)
            .collect::<Vec<_>>()
            .into()
    }

    /// Where a value was written, in the user's own files if possible.
    pub(super) fn position(&self, vertex: VertexId) -> Option<Position> {
        let sources = &self.program.tables.sources;
        let conjuncts = &self.vertices[vertex].conjuncts;
        let mut places = conjuncts.iter().map(|conjunct| conjunct.code.place);
        let first = places.clone().next()?;
        let written = places.find(|place| conjuncts.len() == 1 || !sources.is_generated(*place));
        sources.position(written.unwrap_or(first))
    }

    pub(super) fn report(&mut self, failures: &[Rc<Failure>]) -> Errors {
        let mut errors = Errors(Vec::new());
        self.report_into(failures, None, &mut FxHashSet::default(), &mut errors);
        errors
    }

    /// Errors about values come first, by path; errors of expressions follow, by position.
    fn report_into(
        &mut self,
        failures: &[Rc<Failure>],
        severity: Option<Severity>,
        seen: &mut FxHashSet<*const Failure>,
        errors: &mut Errors,
    ) {
        let mut pending: Vec<&Rc<Failure>> = failures.iter().rev().collect();
        let mut found = Vec::new();
        while let Some(failure) = pending
            .pop()
            .filter(|_| errors.0.len() + found.len() < ERROR_LIMIT)
        {
            if failure.cause == Cause::Several {
                pending.extend(failure.causes.iter().rev());
            } else if seen.insert(Rc::as_ptr(failure)) {
                let severity = severity.unwrap_or(failure.severity);
                let diagnostic = Diagnostic {
                    incomplete: severity != Severity::Fatal,
                    ..self.diagnostic(failure)
                };
                let place = failure.places.first().copied().unwrap_or_default();
                let path: Vec<_> = self.address(failure.at).segments().to_vec();
                found.push((
                    (place, path, diagnostic.message.clone()),
                    diagnostic,
                    severity,
                    failure,
                ));
            }
        }
        found.sort_by(|left, right| left.0.cmp(&right.0));
        for (_, diagnostic, severity, failure) in found {
            errors.merge(Errors(vec![diagnostic]));
            self.report_into(&failure.causes, Some(severity), seen, errors);
        }
    }

    pub(super) fn message(&mut self, failure: &Failure, masked: bool) -> String {
        failure
            .message
            .iter()
            .map(|part| self.describe(part, masked))
            .collect()
    }

    fn diagnostic(&mut self, failure: &Failure) -> Diagnostic {
        let mut positions = Vec::new();
        let mut involved = failure.involved.clone();
        involved.sort();
        for position in failure
            .places
            .iter()
            .chain(&involved)
            .filter_map(|place| self.program.tables.sources.position(*place))
        {
            if !positions.contains(&position) {
                positions.push(position);
            }
        }
        let quoted = failure.message.iter().filter_map(|part| match part {
            Part::Value(Value::Vertex(vertex)) => Some(*vertex),
            _ => None,
        });
        let mut quoted: Vec<VertexId> = quoted.collect();
        let mut sets = vec![failure.reads, self.vertices[failure.at].reads];
        sets.extend(
            self.vertices[failure.at]
                .conjuncts
                .iter()
                .map(|conjunct| conjunct.context.reads),
        );
        if failure.cause == Cause::NotAllowed {
            sets.clear();
            quoted.clear();
        }
        sets.extend(
            self.lineage(failure.at)
                .filter_map(|field| self.name_reads(field)),
        );
        sets.extend(failure.message.iter().filter_map(|part| match part {
            Part::Label(label) => self.computed_labels.get(label).copied(),
            _ => None,
        }));
        let reads = if self.hosted {
            self.list_reads(failure.at, &sets, &quoted)
        } else {
            Vec::new()
        };
        Diagnostic {
            path: self.error_path(failure.at, false),
            masked_path: Some(self.error_path(failure.at, true)),
            message: self.message(failure, false),
            masked: Some(self.message(failure, true)),
            positions,
            suggestion: self.suggestion(failure),
            incomplete: false,
            reads: self.public_reads(&reads),
        }
    }

    fn suggestion(&self, failure: &Failure) -> Option<String> {
        let (parent, label) = match failure.cause {
            Cause::NotAllowed => (
                self.vertices[failure.at].parent,
                self.vertices[failure.at].label,
            ),
            // The keys of a result are data, and may be secret.
            Cause::Undefined(parent, _)
                if self.vertices[parent]
                    .flags
                    .has(crate::eval::Flags::SNAPSHOT) =>
            {
                return None;
            }
            Cause::Undefined(parent, label) if label.index().is_none() => (parent, label),
            _ => return None,
        };
        let known = self.declared_labels(parent);
        let is_computed = |label: &Label| self.computed_labels.contains_key(label);
        if known.contains(&label) || is_computed(&label) {
            return None;
        }
        let known = known
            .into_iter()
            .filter(|known| known.is_regular() == label.is_regular() && !is_computed(known));
        suggest::closest(
            &self.labels().written(label),
            known.map(|known| self.labels().written(known)),
        )
    }

    pub(super) fn similar_top_level_field(&mut self, name: &str) -> Option<String> {
        let root = self.default_of(self.root());
        let known = self.declared_labels(root).into_iter();
        suggest::closest(name, known.map(|known| self.labels().written(known)))
    }
}

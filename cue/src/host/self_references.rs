//! Refuses values that refer to themselves, which the host would take for ones that are not set.

use std::rc::Rc;

use super::report::ERROR_LIMIT;
use crate::eval::{Engine, Failure, Loop, LoopKind, Part, VertexId, message};
use crate::labels::Label;
use crate::{NodeId, limits};

const CYCLE: &str = "it refers to itself through a cycle of references, and so has no value. Give \
                     one field of the cycle a value. If an outer field of the same name was meant, \
                     give that another name with an alias or let";

impl Engine {
    /// The failures of the values at and below `vertex` that refer to themselves.
    pub(super) fn self_references(&mut self, vertex: VertexId) -> Vec<Rc<Failure>> {
        let mut found = Vec::new();
        if self.has_met_loops() {
            self.visit_data(vertex, &mut found, &mut |engine, inner| {
                engine.self_reference(inner, LoopKind::Cycle)
            });
        }
        found
    }

    /// The failure of a vertex with a loop of at least the kind `least`, unless it does no harm.
    pub(super) fn self_reference(
        &mut self,
        vertex: VertexId,
        least: LoopKind,
    ) -> Option<Rc<Failure>> {
        let value = self.expand(vertex);
        let Loop { kind, place } = self.loop_of(vertex).filter(|found| found.kind >= least)?;
        let failure = self.vertices[value].failure.as_ref();
        if failure.is_some_and(|failure| failure.is_fatal()) {
            return None;
        }
        let is_harmless = match kind {
            LoopKind::Cycle => self.may_be_given(vertex),
            LoopKind::OverOwnName => false,
            // A default or a struct would stand in silence for the outer field that was meant.
            LoopKind::OwnName => self.vertices[value].scalar.is_some(),
        };
        if is_harmless {
            return None;
        }
        let words = match self.program.tables.own_name(place) {
            None => Part::from(CYCLE),
            Some(label) => {
                let name = self.labels().written(label);
                Part::from(format!(
                    "it refers to itself, because {name} here means this very field. To reach an \
                     outer {name}, give that another name where it is declared, with an alias \
                     (Outer={name}: ...) or with let (let Outer = {name})"
                ))
            }
        };
        Some(Rc::new(
            self.fatal(vec![words]).located(vertex).placed([place]),
        ))
    }

    /// Whether something has given a vertex a value, or an unknown may yet do so.
    fn may_be_given(&mut self, vertex: VertexId) -> bool {
        let holder = self.default_of(vertex);
        let target = &self.vertices[holder];
        let is_data = |child: VertexId| {
            self.vertices[child].is_regular() && self.vertices[child].label.is_data()
        };
        match &target.failure {
            Some(failure) => failure.is_unknown(),
            None => {
                target.scalar.is_some()
                    || (target.is_concrete()
                        && !target.is_open_list()
                        && target.literals().is_empty())
                    || target.children().into_iter().any(is_data)
            }
        }
    }

    /// The failures of a node's attributes that wait for nothing but the node's own result. They
    /// reach it through a field outside the node, where it looks like any other node.
    pub(super) fn waits_for_itself(&mut self, node: VertexId, id: NodeId) -> Vec<Rc<Failure>> {
        let mut found = Vec::new();
        if self.vertices[node].failure.is_some() {
            return found;
        }
        for (label, field) in self.vertices[node].fields().to_vec() {
            let is_attribute = label.is_regular() && !self.labels().name(label).starts_with('$');
            if !is_attribute || !self.vertices[field].is_regular() {
                continue;
            }
            self.visit_data(field, &mut found, &mut |engine, inner| {
                let awaited = engine.own_awaited_fields(inner, node, id)?;
                let words = match awaited.contains(&label) {
                    true => message![CYCLE],
                    false => message![
                        "it refers to ",
                        *awaited.first()?,
                        " of its own node, which has no value until the node has been applied"
                    ],
                };
                let places = engine.reference_places(inner).into_iter();
                let places = places.chain(engine.places(inner).last().copied()).take(1);
                Some(Rc::new(engine.fatal(words).located(inner).placed(places)))
            });
        }
        found
    }

    /// The fields of `node` that an unknown value waits for, directly or not. It is `None` if any
    /// other node could end the wait.
    fn own_awaited_fields(
        &mut self,
        vertex: VertexId,
        node: VertexId,
        id: NodeId,
    ) -> Option<Vec<Label>> {
        let holder = self.default_of(vertex);
        self.vertices[holder]
            .failure
            .as_ref()
            .filter(|failure| failure.is_unknown())?;
        let (mut pending, mut awaited) = (vec![vertex], Vec::new());
        while let Some(next) = pending.pop() {
            for (read, label) in self.list_reads(next, &[], &[next]) {
                if read != id || label == Label::NONE {
                    return None;
                }
                if !awaited.contains(&label) {
                    awaited.push(label);
                    pending.extend(self.vertices[node].field(label));
                }
            }
        }
        Some(awaited)
    }

    /// Puts a vertex to `judge` and, if it passes, its regular fields and elements.
    fn visit_data(
        &mut self,
        vertex: VertexId,
        found: &mut Vec<Rc<Failure>>,
        judge: &mut impl FnMut(&mut Self, VertexId) -> Option<Rc<Failure>>,
    ) {
        let conjuncts = &self.vertices[vertex].conjuncts;
        let is_constant = conjuncts.iter().all(|conjunct| conjunct.code.is_constant());
        if is_constant || found.len() >= ERROR_LIMIT || self.halted.is_some() {
            return;
        }
        if let Some(failure) = judge(self, vertex) {
            return found.push(failure);
        }
        let holder = self.default_of(vertex);
        // Another node answers for its own fields.
        if self.vertices[holder].view_of().is_some() {
            return;
        }
        for child in self.vertices[holder].children() {
            if self.vertices[child].is_regular() && self.vertices[child].label.is_data() {
                limits::with_stack(|| self.visit_data(child, found, judge));
            }
        }
    }
}

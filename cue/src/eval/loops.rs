//! Remembers which vertices have led back to themselves.
//!
//! To CUE such a reference adds nothing, or leaves the value incomplete. A host would take that for
//! a value that was not set, so it has to be told. Nothing here changes a value.

use super::{Cause, Engine, Failure, Flags, Severity, VertexId};
use crate::compile::ir::{Code, Form};
use crate::source::Place;

#[derive(Clone, Copy)]
pub(crate) struct Loop {
    pub kind: LoopKind,
    /// The reference that led back.
    pub place: Place,
}

/// The greater a kind is, the surer it is to be a mistake.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LoopKind {
    /// Any cycle, such as `a: b, b: a` or `a: a + 1`. Another conjunct may well settle it.
    Cycle,
    /// `x: {for k, v in x {...}}` or `x: list.Concat([x, y])`.
    OverOwnName,
    /// `x: x`, which can never add anything.
    OwnName,
}

impl Engine {
    pub fn has_met_loops(&self) -> bool {
        !self.loops.is_empty()
    }

    /// How an evaluated vertex, or one of its alternatives, led back to it.
    pub fn loop_of(&self, vertex: VertexId) -> Option<Loop> {
        let is_current = self.vertices[vertex].flags.has(Flags::LOOPS);
        self.loops.get(&vertex).copied().filter(|_| is_current)
    }

    /// Notes a reference that adds nothing, because it has come back to where it started.
    pub(super) fn note_idle_reference(&mut self, vertex: VertexId, reference: &Code) {
        let kind = match self.is_own_name(reference) {
            true => LoopKind::OwnName,
            false => LoopKind::Cycle,
        };
        self.note_loop(vertex, kind, reference.place);
    }

    /// Notes a `for` clause of the current vertex, if its source names that very vertex.
    pub(super) fn note_source(&mut self, source: &Code, target: VertexId) {
        if self.canonical(target) == self.canonical(self.current) && self.is_own_name(source) {
            self.note_loop(target, LoopKind::OverOwnName, source.place);
        }
    }

    /// Notes a reference from inside a list to that very list, at a time when it still looks empty.
    #[inline]
    pub(super) fn note_unfinished_list(&mut self, reference: &Code, target: VertexId) {
        let list = &self.vertices[target];
        if list.is_working() && list.is_open_list() && self.is_own_name(reference) {
            self.note_loop(target, LoopKind::OverOwnName, reference.place);
        }
    }

    /// Notes a conjunct that was given up on, if that was for want of the vertex's own value.
    pub(super) fn note_circular(&mut self, vertex: VertexId, code: &Code, failure: &Failure) {
        let is_circular = match failure.cause {
            Cause::Cycle(_) => true,
            Cause::NotConcrete(other) | Cause::Undefined(other, _) => {
                self.canonical(other) == self.canonical(vertex)
            }
            _ => false,
        };
        if is_circular && failure.severity == Severity::Incomplete {
            let mut places = failure.places.iter().copied().chain([code.place]);
            let named = places.find(|place| self.program.tables.own_name(*place).is_some());
            self.note_loop(vertex, LoopKind::Cycle, named.unwrap_or(code.place));
        }
    }

    fn is_own_name(&self, code: &Code) -> bool {
        matches!(code.form, Form::Field { .. })
            && self.program.tables.own_name(code.place).is_some()
    }

    fn note_loop(&mut self, vertex: VertexId, kind: LoopKind, place: Place) {
        let vertex = self.canonical(vertex);
        if self.hosted && self.loop_of(vertex).is_none_or(|known| known.kind < kind) {
            self.vertices[vertex].flags.set(Flags::LOOPS);
            self.loops.insert(vertex, Loop { kind, place });
        }
    }
}

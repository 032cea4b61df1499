//! Unifies a vertex with the target of a reference, and finds cycles on the way.
//!
//! A reference adds the conjuncts of its target, not its value, so that names inside a struct
//! bind to the copy.

use smallvec::SmallVec;

use super::order::Standing;
use super::vertex::{GroupId, State, Vertex};
use super::{
    Cause, Conjunct, Context, Engine, Failure, Flags, Outcome, Severity, TrailId, VertexId, message,
};
use crate::compile::ir::Code;
use crate::labels::Label;
use crate::limits;
use crate::source::Place;

/// A reference that was followed, and a link to the ones before it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Trail {
    pub earlier: TrailId,
    pub target: VertexId,
    /// The vertex that the conjuncts were added to.
    pub site: VertexId,
    pub place: Place,
    pub is_definition: bool,
    /// It stood in a pattern, an optional field or a `...`.
    conditional: bool,
    /// It stood under a guard or a loop that could have stopped it.
    guarded: bool,
    /// It repeats an earlier reference, and nothing else fed its site.
    unfed: bool,
}

/// A target whose conjuncts a vertex has taken.
pub(super) struct Followed {
    target: VertexId,
    /// The group and the choice in which the reference stood.
    origin: (GroupId, u16),
    context: Context,
    count: usize,
    grafts: SmallVec<[(GroupId, GroupId); 2]>,
}

enum Repeat {
    None,
    /// The reference leads back to where it started, and adds nothing.
    Reference,
    Structure,
}

impl Engine {
    pub fn trail(&self, trail: TrailId) -> impl Iterator<Item = &Trail> {
        let links = std::iter::successors(Some(trail), |&link| Some(self.trails[link].earlier));
        links
            .take_while(|link| link.is_some())
            .map(|link| &self.trails[link])
    }

    pub(super) fn add_reference(
        &mut self,
        vertex: VertexId,
        target: VertexId,
        code: &Code,
        mut context: Context,
    ) -> Outcome<()> {
        self.revive(target);
        let target = self.canonical(target);
        if target == self.canonical(vertex) {
            self.note_idle_reference(vertex, code);
            return Ok(());
        }
        self.touch(target);
        if self.add_by_value(vertex, target, context)? {
            return Ok(());
        }
        if self.hosted && self.vertices[target].flags.has(Flags::REGULAR_PATH) {
            if self.is_enclosing_dependency(vertex, target) {
                return Ok(());
            }
            let inner = self.mirror_of(vertex, target);
            context.mirror = self.better_mirror(context.mirror, inner);
            if context.mirror.is_some() && self.show_mirrored_node(vertex, code, context) {
                return Ok(());
            }
        }
        match self.repeat(vertex, target, code.place, context) {
            Repeat::None => self.copy_conjuncts(vertex, target, code, context),
            Repeat::Reference => self.note_idle_reference(vertex, code),
            Repeat::Structure => self.frame(vertex).cyclic.push((
                target,
                Context {
                    cyclic: true,
                    ..context
                }
                .with(code),
            )),
        }
        Ok(())
    }

    /// Takes just the value of a target that nothing can bind to, which keeps chains linear.
    fn add_by_value(
        &mut self,
        vertex: VertexId,
        target: VertexId,
        context: Context,
    ) -> Outcome<bool> {
        let source = &self.vertices[target];
        if source.state != State::Done
            && source
                .conjuncts
                .iter()
                .any(|conjunct| conjunct.code.is_composite())
        {
            return Ok(false);
        }
        // A hidden field of a node may use the node's own fields, which readers see otherwise.
        if self.hosted && source.label.is_hidden() && self.is_foreign_node(source.parent) {
            return Ok(false);
        }
        let outer = std::mem::take(&mut self.reads);
        let holder = self.expand(target);
        self.absorb(self.vertices[holder].reads);
        let reads = std::mem::replace(&mut self.reads, outer);
        let source = &self.vertices[holder];
        if source.state != State::Done
            || self.vertices[target].state != State::Done
            || source.body.is_some()
        {
            return Ok(false);
        }
        match (source.failure.clone(), source.scalar.clone()) {
            (Some(failure), _)
                if failure.severity != Severity::Incomplete
                    && failure.cause != Cause::Structure =>
            {
                self.absorb(reads);
                Err(failure)
            }
            (None, Some(value)) => {
                let place = source.scalar_place;
                let reads = self.union(context.reads, reads);
                self.add_value(vertex, &value, Context { reads, ..context }, place);
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    fn repeat(
        &mut self,
        vertex: VertexId,
        target: VertexId,
        place: Place,
        context: Context,
    ) -> Repeat {
        let (site, trail) = (self.canonical(vertex), context.trail);
        if self.is_below(vertex, target, |_| true) {
            return Repeat::Structure;
        }
        let mut verdict = Repeat::None;
        let (mut length, mut rounds) = (0, 0);
        let mut guarded = context.guarded;
        for (index, link) in self.trail(trail).enumerate() {
            length = index;
            rounds += usize::from(self.is_round(link, site, target, place));
            if rounds > limits::ROUNDS {
                verdict = Repeat::Structure;
                break;
            }
            let is_guarded_since = guarded;
            guarded |= link.guarded;
            if link.target != target {
                continue;
            }
            if link.site == site {
                verdict = Repeat::Reference;
                break;
            }
            // The guard may end the recursion. If it does not, the count of rounds will. On the
            // way through an alternative it is the cycle that ends it, by ruling that out.
            if is_guarded_since && self.is_below(vertex, link.site, |inner| !inner.base.is_some()) {
                continue;
            }
            // A value that was passed into the earlier instance is not part of the target.
            let passed_in = link.place != place
                && self.trail(trail).take(index).any(|later| {
                    later.target != link.site && self.is_within(later.target, link.site)
                });
            if !passed_in {
                verdict = Repeat::Structure;
                break;
            }
        }
        let _ = self.spend(length / 64, place);
        verdict
    }

    /// Whether a link is an earlier round of a reference. Each round of some cycles has a new
    /// operand as its target, and only the place repeats.
    fn is_round(&self, link: &Trail, site: VertexId, target: VertexId, place: Place) -> bool {
        let is_operand = |vertex: VertexId| {
            let vertex = &self.vertices[vertex];
            vertex.label == Label::NONE && vertex.parent.is_some()
        };
        link.place == place
            && place != Place::NONE
            && link.site != site
            && (link.target == target || self.lineage(link.target).any(is_operand))
    }

    /// The failure of a reference that repeats where nothing else feeds the vertex.
    pub(super) fn structural_cycle(
        &self,
        vertex: VertexId,
        target: VertexId,
        reference: &Conjunct,
    ) -> Failure {
        let (site, place) = (self.canonical(vertex), reference.code.place);
        let rounds = self
            .trail(reference.context.trail)
            .filter(|link| self.is_round(link, site, target, place));
        let message = if rounds.count() > limits::ROUNDS {
            message![
                "structural cycle, or a recursion of more than ",
                limits::ROUNDS,
                " rounds"
            ]
        } else {
            message!["structural cycle"]
        };
        self.fatal(message)
            .because(Cause::Structure)
            .involving([place])
    }

    /// Whether fields and elements that pass a test, and no operand, lead from `outer` to a vertex.
    fn is_below(&self, vertex: VertexId, outer: VertexId, passes: fn(&Vertex) -> bool) -> bool {
        self.lineage(vertex)
            .map(|inner| &self.vertices[inner])
            .take_while(|inner| inner.label != Label::NONE && passes(inner))
            .any(|inner| self.canonical(inner.parent) == outer)
    }

    /// Takes a repeated reference that nothing feeds, if it only repeats because a pattern or an
    /// optional field met a field that is there. Such a recursion ends with the data.
    pub(super) fn take_conditional_repeat(&mut self, vertex: VertexId) -> bool {
        let Some((target, conjunct)) = self.frame(vertex).cyclic.last().cloned() else {
            return false;
        };
        let context = conjunct.context;
        let mut since = self
            .trail(context.trail)
            .take_while(|link| link.target != target);
        let is_conditional = context.conditional || since.any(|link| link.conditional);
        drop(since);
        let repeats = self
            .trail(context.trail)
            .filter(|link| link.target == target && link.unfed)
            .count();
        if !is_conditional || repeats >= 2 {
            return false;
        }
        self.frame(vertex).cyclic.pop();
        self.copy_conjuncts(vertex, target, &conjunct.code, context);
        true
    }

    pub(super) fn copy_conjuncts(
        &mut self,
        vertex: VertexId,
        target: VertexId,
        code: &Code,
        context: Context,
    ) {
        let origin = (context.group, context.choice);
        let is_definition = code.is_definition();
        let frame = self.frame(vertex);
        let unfed = context.cyclic && !frame.is_fed;
        if frame.followed.iter().rev().take(64).any(|known| {
            known.target == target
                && known.origin == origin
                && (known.context.group != origin.0) == is_definition
        }) {
            return self.note_reads(vertex, context.reads);
        }
        let link = Trail {
            earlier: context.trail,
            target,
            site: self.canonical(vertex),
            place: code.place,
            is_definition,
            conditional: context.conditional,
            guarded: context.guarded,
            unfed,
        };
        let trail = TrailId::push(&mut self.trails, link);
        let group = if is_definition {
            self.open_definition_group(vertex, context.group)
        } else {
            context.group
        };
        let mut context = Context {
            trail,
            group,
            conditional: false,
            guarded: false,
            ..context
        };
        match context.standing {
            Standing::Alone => self.frame(vertex).original = target,
            Standing::Copied { .. } => {}
            // What a function builds stands in the place of the call.
            _ if !code.is_reference() => context.standing = Standing::Built,
            standing => {
                let is_first = context.anchor == Place::NONE;
                context.standing = Standing::Copied {
                    as_operand: is_first && standing == Standing::Operand,
                };
                context.anchor = if is_first { code.place } else { context.anchor };
            }
        }
        let followed = &mut self.frame(vertex).followed;
        followed.push(Followed {
            target,
            origin,
            context,
            count: 0,
            grafts: SmallVec::new(),
        });
        let index = followed.len() - 1;
        self.copy_rest(vertex, index);
    }

    /// Takes the conjuncts of a followed target that have not been taken yet.
    fn copy_rest(&mut self, vertex: VertexId, index: usize) -> bool {
        let followed = &mut self.frame(vertex).followed[index];
        let (target, outer, first) = (followed.target, followed.context, followed.count);
        self.revive(target);
        let conjuncts = self.vertices[target]
            .conjuncts
            .get(first..)
            .unwrap_or_default();
        if conjuncts.is_empty() {
            return false;
        }
        let conjuncts: SmallVec<[Conjunct; 4]> = conjuncts.iter().cloned().collect();
        let followed = &mut self.frame(vertex).followed[index];
        followed.count += conjuncts.len();
        let mut grafts = std::mem::take(&mut followed.grafts);
        let is_alone = matches!(outer.standing, Standing::Alone | Standing::Built);
        let standing = if is_alone && first + conjuncts.len() > 1 {
            Standing::Declared
        } else {
            outer.standing
        };
        for Conjunct { code, context: own } in conjuncts {
            let context = Context {
                // What the vertex itself has fed to the target keeps its history, or it could do so forever.
                trail: if first > 0 && self.trail(own.trail).any(|link| link.target == target) {
                    own.trail
                } else {
                    outer.trail
                },
                anchor: if outer.standing == Standing::Alone
                    || (is_alone && outer.anchor == Place::NONE)
                {
                    own.anchor
                } else {
                    outer.anchor
                },
                standing,
                environment: own.environment,
                group: self.graft(own.group, outer.group, &mut grafts),
                reads: self.union(outer.reads, own.reads),
                mirror: self.better_mirror(outer.mirror, own.mirror),
                effect: own.effect,
                keeps_shape: own.keeps_shape,
                ..outer
            };
            self.add(vertex, &code, context);
        }
        self.frame(vertex).followed[index].grafts = grafts;
        true
    }

    pub(super) fn copy_late_conjuncts(&mut self, vertex: VertexId) -> bool {
        let count = self.frame(vertex).followed.len();
        (0..count).any(|index| self.copy_rest(vertex, index))
    }
}

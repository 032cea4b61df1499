//! What a transaction wants to write, what its plan assumed, and whether that still holds.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::View;
use crate::collect::CollectBTree;
use crate::graph::Addr;
use crate::state::conflict::{ChangedNode, Conflict};
use crate::state::format::{CallId, Meta, PlanId, ReadTime, StoredNode, TxnKind, is_zero};

/// A node as a plan saw it. The default is a node that was never written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Expected {
    pub revision: u64,
    /// Which count of revisions that is. See [`StoredNode::era`].
    #[serde(default, skip_serializing_if = "is_zero")]
    pub era: u64,
    /// The calls that were unsettled. A call in flight raises the revision by one both when it is
    /// fenced and when its result arrives late, so the revision cannot tell which of them happened.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unsettled: Vec<CallId>,
}

/// The nodes that a transaction needs, each with the state in which it expects to find it.
#[derive(Clone, Debug)]
pub struct Claim {
    pub kind: TxnKind,
    pub plan: PlanId,
    /// The lineage of the state that the plan was made against, if there was a state.
    pub lineage: Option<String>,
    /// When the plan read the state. `None` for work that can be neither saved nor repeated.
    pub read_time: Option<ReadTime>,
    /// The nodes to lock.
    pub writes: BTreeMap<Addr, Expected>,
    /// The nodes whose values the plan used. They are checked and not locked.
    pub reads: BTreeMap<Addr, Expected>,
    /// The nodes among `writes` that are destroyed or replaced.
    pub destroys: BTreeSet<Addr>,
    /// The nodes that the plan knew to depend on those in `destroys`.
    pub dependents: BTreeMap<Addr, Expected>,
    /// The nodes are only written again as they are, so the history needs no copy of them.
    pub keeps_records: bool,
}

impl Expected {
    /// The node `addr` as `view` shows it.
    pub fn in_view(view: &View, addr: &Addr) -> Self {
        view.node(addr)
            .map(|node| Self::of(node))
            .unwrap_or_default()
    }

    /// The same for each of `addrs`.
    pub fn of_each(view: &View, addrs: Vec<&Addr>) -> BTreeMap<Addr, Self> {
        let expected = |addr: &Addr| (addr.clone(), Self::in_view(view, addr));
        addrs.into_iter().map(expected).collect_btree()
    }

    fn of(node: &StoredNode) -> Self {
        let calls = node.unsettled.iter().map(|intent| intent.call.clone());
        Self {
            revision: node.revision,
            // A node that has only been locked is as good as one that was never written.
            era: if node.revision == 0 { 0 } else { node.era },
            unsettled: calls.collect(),
        }
    }

    /// How `node` has changed, if it is neither as `plan` saw it nor as `plan` itself left it.
    pub(super) fn difference(
        &self,
        addr: &Addr,
        node: Option<&StoredNode>,
        plan: &PlanId,
    ) -> Option<ChangedNode> {
        let found = node.map(Self::of).unwrap_or_default();
        let own_stamp = node.and_then(|node| node.stamp_of(plan));
        if found == *self || own_stamp.is_some_and(|stamp| stamp.revision == found.revision) {
            return None;
        }
        let latest_call = node.and_then(|node| node.unsettled.last());
        let new_call = latest_call.filter(|intent| !self.unsettled.contains(&intent.call));
        Some(ChangedNode {
            addr: addr.clone(),
            found: found.revision,
            expected: self.revision,
            call: new_call.map(|intent| intent.in_doubt(addr)),
        })
    }
}

impl Claim {
    /// A claim on no nodes, which fits any state.
    pub fn new(kind: TxnKind, plan: PlanId) -> Self {
        Self {
            kind,
            plan,
            lineage: None,
            read_time: None,
            writes: BTreeMap::new(),
            reads: BTreeMap::new(),
            destroys: BTreeSet::new(),
            dependents: BTreeMap::new(),
            keeps_records: false,
        }
    }

    /// A conflict if the plan was made against another state than the one that `meta` describes,
    /// or before its horizon.
    pub fn lineage_conflict(&self, meta: Option<&Meta>, location: &str) -> Option<Conflict> {
        if let Some(expected) = &self.lineage
            && meta.is_none_or(|meta| meta.lineage != *expected)
        {
            let location = location.to_owned();
            return Some(Conflict::LineageDiffers { location });
        }
        let collected = meta?.collected.as_ref()?;
        let horizon = collected.horizon;
        (collected.outdates(self.read_time?)).then_some(Conflict::BeforeHorizon { horizon })
    }

    /// The reasons why the plan no longer fits `view`, as far as they can be told before locking.
    ///
    /// A written or dependent node that somebody holds is not reported. The attempt to lock will
    /// name its holder, which is the more useful answer.
    pub fn conflicts(&self, view: &View) -> Vec<Conflict> {
        let written = self.writes.iter().filter(|(addr, _)| !view.is_held(addr));
        let changed = written.filter_map(|(addr, expected)| self.difference(addr, expected, view));
        let dependents = self.new_dependents(view);
        let free_dependents = dependents.filter(|(addr, _)| !view.is_held(addr));
        (changed.map(Conflict::Changed))
            .chain(self.changed_inputs(view))
            .chain(free_dependents.map(new_dependent))
            .collect()
    }

    /// The reasons why the plan does not fit a view that was read with its locks held. Locking has
    /// checked the written nodes. This is the last check, so nothing that others hold is excused.
    pub(super) fn conflicts_once_locked(&self, view: &View) -> Vec<Conflict> {
        let in_flight = self.reads.keys().filter(|addr| view.is_in_flight(addr));
        self.changed_inputs(view)
            .chain(in_flight.map(|addr| Conflict::InputInFlight { addr: addr.clone() }))
            .chain(self.new_dependents(view).map(new_dependent))
            .collect()
    }

    fn difference(&self, addr: &Addr, expected: &Expected, view: &View) -> Option<ChangedNode> {
        expected.difference(addr, view.node(addr).map(AsRef::as_ref), &self.plan)
    }

    fn changed_inputs(&self, view: &View) -> impl Iterator<Item = Conflict> {
        (self.reads.iter())
            .filter_map(move |(addr, expected)| self.difference(addr, expected, view))
            .map(Conflict::InputChanged)
    }

    /// The nodes that depend on one that the plan destroys, and that the plan did not see as they
    /// are now. Each comes with that dependency.
    fn new_dependents<'a>(&'a self, view: &'a View) -> impl Iterator<Item = (&'a Addr, &'a Addr)> {
        view.nodes().filter_map(move |node| {
            let addr = &node.addr;
            let dependency = view.edges(node).find(|edge| self.destroys.contains(edge))?;
            let is_known = self.writes.contains_key(addr)
                || (self.dependents.get(addr))
                    .is_some_and(|expected| self.difference(addr, expected, view).is_none());
            (!is_known).then_some((addr, dependency))
        })
    }
}

fn new_dependent((addr, dependency): (&Addr, &Addr)) -> Conflict {
    Conflict::NewDependent {
        addr: addr.clone(),
        dependency: dependency.clone(),
    }
}

//! The stored object that holds one node's record and its lock.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    CallId, Deposed, Intent, Outdated, PlanId, Position, Record, Reservation, Trail, TxnId,
    Unrecognised, is_false, is_zero,
};
use crate::graph::Addr;

/// Everything that the state has at one address. The record and the lock share an object so that
/// one conditional write both checks the lock and stores a result.
///
/// Once a node has no object it stays as a tombstone, which keeps its revision and its stamp, so
/// that a plan that has been applied cannot be applied again. Only a collection removes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredNode {
    /// Unique to each write, so that no two bodies are equal.
    pub write: String,
    pub addr: Addr,
    /// Zero until the first record. It keeps counting across replacement and destruction.
    pub revision: u64,
    /// Counts the writes, including those that leave the revision as it is.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub serial: u64,
    /// How many collections the state had had when the node was first written. After its tombstone
    /// has been collected an address counts revisions anew, and this tells the two counts apart.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub era: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record: Option<Record>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deposed: Vec<Deposed>,
    /// The last transaction to lock the node. It holds the node only while it is live.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holder: Option<TxnId>,
    /// This and the call in flight are boxed because few nodes have either.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reservation: Option<Box<Reservation>>,
    /// The call that the holder is making, or is about to make.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_flight: Option<Box<Intent>>,
    /// Calls that were started and whose results nobody recorded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unsettled: Vec<Intent>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stamp: Option<Stamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trail: Option<Trail>,
    /// A revision, and a time by which the node had it. A collection notes this when it copies a
    /// tombstone, since the store dates the copy anew.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unchanged_since: Option<Box<(u64, Timestamp)>>,
    /// On a tombstone, where its record went. Otherwise, the target of a move that has begun.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_to: Option<Addr>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub moved_from: Vec<MovedFrom>,
    /// The objects of other nodes whose replacement a change to this one has triggered.
    #[serde(default, skip_serializing_if = "Outdated::is_empty")]
    pub outdates: Outdated,
    /// `record` and `deposed` as an encrypted state stores them. In memory this is set only for a
    /// reader that has no key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sealed: Option<String>,
    /// The sealed record must be read again. A fence normally says so by clearing `refreshed_at`,
    /// which it cannot do without a key, so the next reader that has one does it.
    #[serde(default, skip_serializing_if = "is_false")]
    pub unread: bool,
    #[serde(flatten)]
    pub unrecognised: Unrecognised,
}

/// Which plan last changed a node, and how far it got.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub plan: PlanId,
    pub txn: TxnId,
    /// The revision at which the plan left the node.
    pub revision: u64,
    #[serde(rename = "progress")]
    pub checkpoint: Checkpoint,
    #[serde(flatten)]
    pub unrecognised: Unrecognised,
}

/// How far a plan's change of one node has got. A change that is not complete can be resumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Checkpoint {
    /// The record has been moved to this address, or imported.
    Placed,
    /// The old object has been destroyed.
    Destroyed,
    /// The new object exists, and all that is left is to destroy the deposed ones.
    Made,
    Complete,
}

/// A note on the target of a move, which names the source as it was when it was moved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MovedFrom {
    pub addr: Addr,
    pub revision: u64,
    pub plan: PlanId,
    pub txn: TxnId,
    #[serde(flatten)]
    pub unrecognised: Unrecognised,
}

impl StoredNode {
    /// What an address reads as before anything has been written there.
    pub fn empty(addr: &Addr) -> Self {
        Self {
            write: String::new(),
            addr: addr.clone(),
            revision: 0,
            serial: 0,
            era: 0,
            record: None,
            deposed: Vec::new(),
            holder: None,
            reservation: None,
            in_flight: None,
            unsettled: Vec::new(),
            stamp: None,
            trail: None,
            unchanged_since: None,
            moved_to: None,
            moved_from: Vec::new(),
            outdates: Outdated::new(),
            sealed: None,
            unread: false,
            unrecognised: Unrecognised::new(),
        }
    }

    pub(in crate::state) fn position(&self) -> Position {
        Position {
            revision: self.revision,
            serial: self.serial,
        }
    }

    /// Drops the lock and the notes of moves, from a node as a view shows it, which is about to be
    /// written somewhere else. The view has resolved every move, and the notes name revisions that
    /// may come to mean something else.
    pub(in crate::state) fn detach(&mut self) {
        self.holder = None;
        self.moved_from.clear();
        if self.is_occupied() {
            self.moved_to = None;
        }
    }

    /// Whether the node has an object, or may have one because a call is unsettled.
    pub fn is_occupied(&self) -> bool {
        self.records().next().is_some() || !self.unsettled.is_empty()
    }

    /// The transaction that completed the change that `plan` has for this node.
    pub fn completed_by(&self, plan: &PlanId) -> Option<&TxnId> {
        let stamp = self.stamp_of(plan)?;
        (stamp.checkpoint == Checkpoint::Complete).then_some(&stamp.txn)
    }

    /// The node's stamp if `plan` left it, even if the revision has risen since.
    pub fn stamp_of(&self, plan: &PlanId) -> Option<&Stamp> {
        self.stamp.as_ref().filter(|stamp| stamp.plan == *plan)
    }

    /// The current record and those of the deposed objects.
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        let deposed = self.deposed.iter().map(|deposed| &deposed.record);
        self.record.iter().chain(deposed)
    }

    /// Everything that this node depends on, or may depend on if one of its calls took effect.
    pub fn dependencies(&self) -> impl Iterator<Item = &Addr> {
        let recorded = self.records().flat_map(|record| &record.dependencies);
        recorded.chain(self.open_calls().flat_map(|intent| &intent.dependencies))
    }

    /// Takes the call in flight as one that took effect, or may have.
    pub(in crate::state) fn end_call(&mut self) -> Option<Intent> {
        let intent = *self.in_flight.take()?;
        self.outdates.extend(intent.outdates.clone());
        Some(intent)
    }

    /// Gives up on the call in flight, if any, and makes the next plan read the node.
    pub(in crate::state) fn unsettle(&mut self) {
        if let Some(record) = &mut self.record {
            record.refreshed_at = None;
        }
        self.unread = self.sealed.is_some();
        if let Some(intent) = self.end_call() {
            self.unsettled.push(intent);
            self.revision += 1;
        }
    }

    /// Points each edge at the address that `renamed` gives for it, and raises the revision.
    pub(in crate::state) fn relink<'a>(&mut self, renamed: impl Fn(&Addr) -> Option<&'a Addr>) {
        let deposed = self.deposed.iter_mut().map(|deposed| &mut deposed.record);
        let records = self.record.iter_mut().chain(deposed);
        let recorded = records.map(|record| &mut record.dependencies);
        let intended = (self.unsettled.iter_mut()).map(|intent| &mut intent.dependencies);
        for edges in recorded.chain(intended) {
            for edge in edges.iter_mut() {
                *edge = renamed(edge).unwrap_or(edge).clone();
            }
            edges.sort();
            edges.dedup();
        }
        self.revision += 1;
    }

    /// Drops every object and unsettled call, so that the node is no longer occupied.
    pub(super) fn clear(&mut self) {
        self.record = None;
        self.deposed.clear();
        self.unsettled.clear();
    }

    /// Whether `call` is in flight or unsettled on this node.
    pub(in crate::state) fn awaits_result_of(&self, call: &CallId) -> bool {
        self.open_calls().any(|intent| intent.call == *call)
    }

    /// The call in flight, and those that are unsettled.
    pub(in crate::state) fn open_calls(&self) -> impl Iterator<Item = &Intent> {
        self.in_flight.as_deref().into_iter().chain(&self.unsettled)
    }
}

impl MovedFrom {
    /// Whether `source` is the very revision that was moved, and so is out of date.
    pub(in crate::state) fn supersedes(&self, source: &StoredNode) -> bool {
        self.addr == source.addr && self.revision == source.revision
    }

    /// Turns the source of this move into a tombstone that points at `target`.
    pub(in crate::state) fn make_tombstone(&self, source: &mut StoredNode, target: &Addr) {
        source.clear();
        source.revision += 1;
        source.reservation = None;
        source.moved_to = Some(target.clone());
        source.stamp = Some(Stamp {
            plan: self.plan.clone(),
            txn: self.txn.clone(),
            revision: source.revision,
            checkpoint: Checkpoint::Complete,
            unrecognised: Unrecognised::new(),
        });
    }
}

//! Deciding what a collection removes, and what it has to keep.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;

use crate::graph::Addr;
use crate::state::error::StateError;
use crate::state::format::{LogEntry, Meta, NodeFolder, StoredNode, TxnId};
use crate::state::objects::{NodeKey, Side, StoredKey};
use crate::state::protocol::{State, View};

/// Everything from before a horizon that nothing needs.
pub struct Garbage {
    /// In whole seconds, by the store's clock.
    pub horizon: Timestamp,
    pub tombstones: BTreeSet<Addr>,
    pub transactions: Vec<TxnId>,
    /// How many nodes an earlier collection left in other folders when it was cut off.
    pub leftovers: usize,
    pub(super) history: Vec<(TxnId, Side)>,
    /// The nodes of every folder, but for those in `fences`.
    pub(super) stored: Vec<StoredKey>,
    /// The keys that a revoked transaction locked, whose process may be asleep and not dead. Some
    /// stores take a conditional write of a missing key for a creation, so deleting these would
    /// give the sleeper its locks back. They are emptied instead.
    pub(super) fences: Vec<StoredKey>,
    /// The other nodes, as they are to be written to a new folder.
    pub(super) kept: Vec<StoredNode>,
    pub(super) meta: Meta,
}

impl Garbage {
    /// Reads the nodes and the whole log, and fails if any of them is damaged.
    pub(super) async fn find(state: &State, horizon: Timestamp) -> Result<Self, StateError> {
        let objects = &state.objects;
        let meta = (state.meta().await?).ok_or_else(|| StateError::NoState(state.location()))?;
        let view = state.view().await?;
        state.outputs().await?;
        let (tombstones, kept) = sort_nodes(state, &view, horizon).await?;

        let listing = objects.log().list().await?;
        let log = (objects
            .log()
            .read_each(listing.iter().map(|it| &it.txn).collect()))
        .await?;
        if let Some((_, damage)) = log.damaged.into_iter().next() {
            return Err(damage.into());
        }
        let is_old = |txn: &TxnId, written_at: Timestamp| {
            txn.second().is_some_and(|began| began <= horizon) && is_by(written_at, horizon)
        };
        let open = open_transactions(state, &kept).await?;
        let mut history = objects.history().list().await?;
        history.retain(|it| is_old(&it.txn, it.written_at) && !open.contains(&it.txn));
        let holders = view.nodes().filter_map(|node| node.holder.as_ref());
        let mut needed: HashSet<&TxnId> = kept.iter().flat_map(last_writers).collect();
        needed.extend(holders.filter(|_| tombstones.is_empty()));
        needed.extend(
            log.entries
                .iter()
                .filter(|it| it.may_wake())
                .map(|it| &it.id),
        );
        needed.extend(&open);
        let unneeded = |txn: &TxnId| !needed.contains(txn);
        let old = listing.iter().filter(|it| is_old(&it.txn, it.written_at));
        let transactions = old.map(|it| it.txn.clone()).filter(unneeded).collect();

        let fenced = fenced_keys(&log.entries);
        let stored = objects.folders().list().await?.into_iter();
        let (fences, stored): (_, Vec<StoredKey>) = stored.partition(|key| fenced.contains(key));
        Ok(Self {
            horizon,
            tombstones,
            transactions,
            history: history.into_iter().map(|it| (it.txn, it.side)).collect(),
            leftovers: stored
                .iter()
                .filter(|key| key.folder != meta.folder)
                .count(),
            stored,
            fences,
            kept,
            meta,
        })
    }

    /// How many objects of the history go.
    pub fn history_objects(&self) -> usize {
        self.history.len()
    }

    pub fn is_empty(&self) -> bool {
        self.tombstones.is_empty()
            && self.transactions.is_empty()
            && self.history.is_empty()
            && self.leftovers == 0
    }

    /// Whether the collection would shut out the releases that know only the first format.
    pub fn raises_format(&self) -> bool {
        !self.tombstones.is_empty() && self.meta.is_of_first_format()
    }
}

/// The tombstones to drop, and the other nodes.
async fn sort_nodes(
    state: &State,
    view: &View,
    horizon: Timestamp,
) -> Result<(BTreeSet<Addr>, Vec<StoredNode>), StateError> {
    let written_at: BTreeMap<NodeKey, Timestamp> = state.objects.nodes().written_at().await?;
    let now = state.objects.store_time().await?;
    let on_edges: HashSet<&Addr> = view.nodes().flat_map(|node| view.edges(node)).collect();
    let applied: HashSet<Timestamp> = view.records().map(|(_, it)| it.applied_at).collect();
    let is_needed = |node: &StoredNode| {
        node.is_occupied()
            || view.is_held(&node.addr)
            || (node.reservation.as_ref()).is_some_and(|reservation| reservation.until > now)
            // It leads an edge on to the new address of a record.
            || (node.moved_to.is_some() && on_edges.contains(&node.addr))
            // It names an object whose replacement is still owed.
            || node.outdates.values().any(|object| applied.contains(object))
    };
    let (mut tombstones, mut kept) = (BTreeSet::new(), Vec::new());
    for node in view.nodes() {
        let noted =
            (node.unchanged_since.as_deref().copied()).filter(|(at, _)| *at == node.revision);
        let listed = written_at.get(&NodeKey::of(&node.addr)).copied();
        let since = noted.map(|(_, since)| since).or(listed);
        if !is_needed(node) && since.is_some_and(|since| is_by(since, horizon)) {
            tombstones.insert(node.addr.clone());
            continue;
        }
        let mut node = StoredNode::clone(node);
        node.detach();
        let since = since.filter(|_| !node.is_occupied());
        node.unchanged_since = since.map(|since| Box::new((node.revision, since)));
        kept.push(node);
    }
    Ok((tombstones, kept))
}

/// The transactions whose business is not finished. They keep their history as well.
async fn open_transactions(
    state: &State,
    kept: &[StoredNode],
) -> Result<HashSet<TxnId>, StateError> {
    let leases = state.objects.leases().list().await?;
    let results = state.objects.saved_results().all().await?.sound()?;
    let calls = kept.iter().flat_map(StoredNode::open_calls);
    let reservations = kept.iter().flat_map(|node| &node.reservation);
    Ok((leases.into_iter().map(|lease| lease.txn))
        .chain(results.into_iter().map(|result| result.intent.txn))
        .chain(calls.map(|call| call.txn.clone()))
        .chain(reservations.map(|reservation| reservation.txn.clone()))
        .collect())
}

/// The transactions that say who made a node what it is, however long ago that was.
fn last_writers(node: &StoredNode) -> impl Iterator<Item = &TxnId> {
    let of_records = node.records().flat_map(|record| &record.txn);
    of_records.chain(node.last_change())
}

fn fenced_keys(log: &[LogEntry]) -> BTreeSet<StoredKey> {
    let sleepers = log.iter().filter(|entry| entry.may_wake() && entry.ran);
    let keys = sleepers.flat_map(|entry| {
        let folder =
            (entry.epoch.as_ref()).map_or_else(NodeFolder::default, |it| it.folder.clone());
        entry.writes.iter().map(move |addr| StoredKey {
            folder: folder.clone(),
            name: NodeKey::of(addr),
        })
    });
    keys.collect()
}

/// Some stores tell the time of a write only to the second, so all are compared that way.
fn is_by(written_at: Timestamp, horizon: Timestamp) -> bool {
    written_at.as_second() <= horizon.as_second()
}

//! Finding the entries of the log and the objects of the history that are damaged, and putting
//! each together again from the others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::evidence::Evidence;
use super::{Cure, Fault};
use crate::collect::CollectBTree;
use crate::graph::Addr;
use crate::state::error::StateError;
use crate::state::format::{LogAction, LogEntry, Phase, StoredNode, TxnId};
use crate::state::objects::{Image, Objects, Side};
use crate::state::protocol::View;

pub async fn entry_faults(
    objects: &Objects,
    view: &View,
    evidence: &Evidence,
) -> Result<Vec<Fault>, StateError> {
    let log = objects.log();
    let mut damaged = BTreeMap::from_iter(evidence.damaged_entries.iter().cloned());
    damaged.extend(view.damaged_holders().iter().cloned());
    // Each suspect is read again, since it may have been written after the log was.
    for txn in mentioned(view, evidence) {
        let is_known = evidence.entries.contains_key(txn) || damaged.contains_key(txn);
        if !is_known && !evidence.meta.may_have_collected(txn) && log.read(txn).await?.is_none() {
            damaged.insert(txn.clone(), log.damaged(txn, "it is missing"));
        }
    }
    for entry in evidence
        .finished_entries()
        .filter(|it| it.phase.holds_locks())
    {
        if (log.read(&entry.id).await?).is_some_and(|now| now.entry.write == entry.write) {
            let cause = "it says that the transaction is running, and that has no lease";
            damaged.insert(entry.id.clone(), log.damaged(&entry.id, cause));
        }
    }
    let faults = damaged.into_iter().map(|(txn, damage)| Fault {
        cure: Cure::Entry(Box::new(rebuild_entry(&txn, view, evidence))),
        damage,
    });
    Ok(faults.collect())
}

/// The transactions that other objects name.
fn mentioned<'a>(view: &'a View, evidence: &'a Evidence) -> BTreeSet<&'a TxnId> {
    let by_nodes = view.nodes().flat_map(|node| {
        let stamped = node.stamp.as_ref().map(|stamp| &stamp.txn);
        (node.holder.iter().chain(node.last_change())).chain(stamped)
    });
    let changes = evidence.entries.values().flat_map(|entry| &entry.changes);
    (by_nodes.chain(changes.flat_map(|change| &change.previous)))
        .chain(evidence.images.keys().map(|(txn, _)| txn))
        .collect()
}

/// The history has a copy of the entry. If that does not say how the transaction ended, it counts
/// as revoked, and so is fenced in case it is still alive.
fn rebuild_entry(txn: &TxnId, view: &View, evidence: &Evidence) -> LogEntry {
    let copy = |side| evidence.image(txn, side)?.entry.clone();
    let found = copy(Side::After).or(evidence.entries.get(txn).cloned());
    let mut entry = found.or_else(|| copy(Side::Before)).unwrap_or_else(|| {
        let mut entry = LogEntry::stand_in(txn, "its entry was lost");
        entry.writes.extend(view.locked_by(txn).cloned());
        entry
    });
    if entry.phase.holds_locks() || entry.phase == Phase::Revoked {
        (entry.phase, entry.ran) = (Phase::Revoked, true);
        entry.epoch = entry.epoch.or(Some(evidence.meta.epoch()));
        entry.revoked_by.get_or_insert("a repair".to_owned());
    }
    let written = evidence
        .image(txn, Side::After)
        .into_iter()
        .flat_map(Image::newest);
    let changes = written.filter_map(|node| node.change_by(txn, LogAction::Record));
    entry
        .with_changes(&Vec::from_iter(changes))
        .unwrap_or(entry)
}

pub fn history_faults(objects: &Objects, view: &View, evidence: &Evidence) -> Vec<Fault> {
    let mut damaged = BTreeMap::new();
    for (place, read) in &evidence.images {
        damaged.extend(read.as_ref().err().map(|it| (place.clone(), it.clone())));
    }
    for entry in evidence.finished_entries().filter(|it| it.epoch.is_some()) {
        for side in [Side::Before, Side::After] {
            let mut revisions = logged_revisions(entry, side);
            let cause = match evidence.images.get(&(entry.id.clone(), side)) {
                None if revisions.next().is_some() => "it is missing",
                // Those who fence a transaction may see revisions of different moments.
                Some(Ok(image))
                    if !image.is_rebuilt
                        && entry.phase != Phase::Revoked
                        && revisions.any(|(addr, at)| image.get(addr, at).is_none()) =>
                {
                    "it lacks revisions that the log lists"
                }
                _ => continue,
            };
            let damage = objects.history().damaged(&entry.id, side, cause);
            damaged.insert((entry.id.clone(), side), damage);
        }
    }
    if damaged.is_empty() {
        return Vec::new();
    }
    let images = evidence.images.values().flatten();
    let copies = images.flat_map(Image::nodes).chain(view.nodes());
    let copies = copies.map(|node| ((&node.addr, node.revision, node.last_change()), node));
    let copies: BTreeMap<_, &Arc<StoredNode>> = copies.collect_btree();
    let faults = damaged.into_iter().map(|((txn, side), damage)| {
        let entry = evidence.entries.get(&txn);
        let changes = entry.into_iter().flat_map(|entry| &entry.changes);
        let nodes = changes.filter_map(|change| match side {
            Side::Before => copies.get(&(&change.addr, change.from, change.previous.as_ref())),
            Side::After => copies.get(&(&change.addr, change.to, Some(&txn))),
        });
        let mut image = Image::new(entry.cloned(), nodes.map(|node| Arc::clone(node)));
        image.is_rebuilt = true;
        let image = Box::new(image);
        let txn = txn.clone();
        let cure = Cure::History { txn, side, image };
        Fault { damage, cure }
    });
    faults.collect()
}

/// The revisions that one of a transaction's two objects must have.
fn logged_revisions(entry: &LogEntry, side: Side) -> impl Iterator<Item = (&Addr, u64)> {
    let revisions = entry.changes.iter().map(move |change| match side {
        Side::Before => (&change.addr, change.from),
        Side::After => (&change.addr, change.to),
    });
    revisions.filter(|(_, revision)| *revision > 0)
}

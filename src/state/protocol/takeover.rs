//! Taking locks away from a transaction: revoke it, fence its nodes, and delete its lease.

use std::collections::HashSet;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use super::history;
use crate::graph::Addr;
use crate::state::error::StateError;
use crate::state::format::{
    LogAction, LogEntry, LoggedChange, Phase, StoredNode, TxnId, Unrecognised,
};
use crate::state::objects::{
    CONCURRENT_REQUESTS, Image, Objects, Side, VersionedEntry, VersionedNode,
};

/// The nodes of a revoked transaction, once it can no longer write them.
#[derive(Default)]
pub struct Fenced {
    /// Those that it still held.
    pub taken: Vec<Arc<StoredNode>>,
    /// Those that it was the last to change, whoever fenced them.
    changed: Vec<Arc<StoredNode>>,
}

impl Fenced {
    /// Whether `txn` locked a node that somebody else has fenced, and that does not show its work.
    fn has_lost_sight_of_some(&self, txn: &LogEntry) -> bool {
        let seen = self
            .taken
            .iter()
            .chain(&self.changed)
            .map(|node| &node.addr);
        HashSet::<&Addr>::from_iter(seen).len() < txn.writes.len()
    }

    /// Whoever fenced a node may have died before logging it. Once the node has been changed again,
    /// only the history shows what `txn` did to it.
    async fn add_changed_from_history(
        &mut self,
        objects: &Objects,
        txn: &TxnId,
    ) -> Result<(), StateError> {
        let image = match objects.history().read(txn, Side::After).await {
            Err(StateError::Store(error)) if error.is_transient() => return Err(error.into()),
            // Locks must be freed even if the history is damaged, or may not be read.
            read => read.ok().flatten().unwrap_or_default(),
        };
        let known: HashSet<Addr> = self.changed.iter().map(|node| node.addr.clone()).collect();
        let others = image.newest().filter(|node| !known.contains(&node.addr));
        self.changed.extend(others.cloned());
        Ok(())
    }
}

/// Runs all three steps, and returns the nodes that were fenced. Each step is safe to repeat.
pub async fn take_over(
    objects: &Objects,
    txn: VersionedEntry,
    by: &str,
) -> Result<Vec<StoredNode>, StateError> {
    let (id, is_resumed) = (txn.entry.id.clone(), txn.entry.needs_fence());
    let revoked = revoke(objects, txn, by, Phase::holds_locks).await?;
    if revoked.entry.phase != Phase::Revoked {
        // It ended by itself after all, and its lease stays until the snapshot has its work.
        return Ok(Vec::new());
    }
    let mut fenced = fence(objects, &revoked.entry).await?;
    if is_resumed && fenced.has_lost_sight_of_some(&revoked.entry) {
        fenced.add_changed_from_history(objects, &id).await?;
    }
    log_fenced(objects, revoked, &fenced).await?;
    if !fenced.changed.is_empty()
        && let Err(error) = objects.snapshot().catch_up().await
    {
        tracing::info!("the snapshot is left for the next plan to rewrite: {error}");
    }
    objects.leases().delete(&id).await?;
    Ok(fenced.taken.into_iter().map(Arc::unwrap_or_clone).collect())
}

/// Revokes a rival that is still locking, which needs no fence because it has changed nothing.
/// Returns false if the rival began to run first.
pub async fn preempt(
    objects: &Objects,
    rival: VersionedEntry,
    by: &str,
) -> Result<bool, StateError> {
    let rival = revoke(objects, rival, by, |phase| phase == Phase::Locking).await?;
    Ok(!rival.entry.ran)
}

/// Rewrites each node that a revoked transaction still holds, and completes its history. Every
/// conditional write that the transaction makes afterwards fails, however long it was paused.
///
/// This does nothing for a transaction that needs no fence.
pub async fn fence(objects: &Objects, txn: &LogEntry) -> Result<Fenced, StateError> {
    if !txn.needs_fence() {
        return Ok(Fenced::default());
    }
    let found: Vec<VersionedNode> = stream::iter(&txn.writes)
        .map(|addr| objects.nodes().fetch(addr))
        .buffered(CONCURRENT_REQUESTS)
        .try_collect()
        .await?;
    // What it recorded goes into the history while its locks still keep others from writing.
    let is_its_work = |node: &&Arc<StoredNode>| node.last_change() == Some(&txn.id);
    let recorded = found.iter().map(|found| &found.node).filter(is_its_work);
    let mut image = Image::new(Some(txn.clone()), recorded.cloned());
    history::keep(objects, &txn.id, Side::After, &image).await?;

    let fence = |old: &StoredNode| {
        (old.holder.as_ref() == Some(&txn.id)).then(|| {
            let mut node = old.clone();
            node.holder = None;
            node.unsettle();
            if node.revision > old.revision {
                node.attribute_to(&txn.id, old);
            }
            node
        })
    };
    let taken: Vec<Arc<StoredNode>> = stream::iter(found)
        .map(|found| objects.nodes().update_from(found, fence))
        .buffered(CONCURRENT_REQUESTS)
        .try_filter_map(async |fenced| Ok(fenced.map(|fenced| fenced.node)))
        .try_collect()
        .await?;
    let kept = image.nodes().count();
    (taken.iter().filter(is_its_work)).for_each(|node| image.add(node.clone()));
    if image.nodes().count() > kept {
        history::keep(objects, &txn.id, Side::After, &image).await?;
    }
    let changed = image.newest().cloned().collect();
    Ok(Fenced { taken, changed })
}

/// Revokes `txn` if it is in a phase that `is_revocable`, and returns its entry as it is then.
pub async fn revoke(
    objects: &Objects,
    txn: VersionedEntry,
    by: &str,
    is_revocable: fn(Phase) -> bool,
) -> Result<VersionedEntry, StateError> {
    let revoked = objects.log().update(txn, |entry| {
        is_revocable(entry.phase).then(|| LogEntry {
            phase: Phase::Revoked,
            revoked_by: Some(by.to_owned()),
            ended: Some(objects.world().now()),
            ..entry.clone()
        })
    });
    revoked.await
}

/// A killed process cannot log what it wrote or left in flight, so whoever fences it does.
async fn log_fenced(
    objects: &Objects,
    revoked: VersionedEntry,
    fenced: &Fenced,
) -> Result<(), StateError> {
    let txn = &revoked.entry.id;
    let change = |node: &Arc<StoredNode>| {
        let is_unsettled = node.unsettled.iter().any(|intent| intent.txn == *txn);
        let action = if is_unsettled {
            LogAction::Unsettled
        } else {
            LogAction::Record
        };
        node.change_by(txn, action)
    };
    // A release that keeps no trail leaves only its stamp.
    let stamped = |node: &Arc<StoredNode>| {
        let stamp = node.stamp.as_ref().filter(|stamp| stamp.txn == *txn)?;
        (node.last_change() != Some(txn)).then(|| LoggedChange {
            action: LogAction::Record,
            addr: node.addr.clone(),
            from: stamp.revision.saturating_sub(1),
            to: stamp.revision,
            previous: None,
            unrecognised: Unrecognised::new(),
        })
    };
    let changes = fenced.changed.iter().filter_map(change);
    let changes = Vec::from_iter(changes.chain(fenced.taken.iter().filter_map(stamped)));
    let add_changes = |entry: &LogEntry| entry.with_changes(&changes);
    objects.log().update(revoked, add_changes).await.map(drop)
}

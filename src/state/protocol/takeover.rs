//! Taking locks away from a transaction: revoke it, fence its nodes, and delete its lease.

use futures::{StreamExt, TryStreamExt, stream};

use crate::state::error::StateError;
use crate::state::format::{LogAction, LogEntry, LoggedChange, Phase, StoredNode};
use crate::state::objects::{CONCURRENT_REQUESTS, Objects, VersionedEntry};

/// Runs all three steps, and returns the nodes that were fenced. Each step is safe to repeat.
pub async fn take_over(
    objects: &Objects,
    txn: VersionedEntry,
    by: &str,
) -> Result<Vec<StoredNode>, StateError> {
    let id = txn.entry.id.clone();
    let revoked = revoke(objects, txn, by, Phase::holds_locks).await?;
    let fenced = fence(objects, &revoked.entry).await?;
    log_fenced(objects, revoked, &fenced).await?;
    objects.leases().delete(&id).await?;
    Ok(fenced)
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

/// Rewrites each node that a revoked transaction still holds, and returns those. Every conditional
/// write that the transaction makes afterwards fails, however long it was paused.
///
/// This does nothing for a transaction that needs no fence.
pub async fn fence(objects: &Objects, txn: &LogEntry) -> Result<Vec<StoredNode>, StateError> {
    if !txn.needs_fence() {
        return Ok(Vec::new());
    }
    let fence = |node: &StoredNode| {
        (node.holder.as_ref() == Some(&txn.id)).then(|| {
            let mut node = node.clone();
            node.holder = None;
            node.unsettle();
            node
        })
    };
    stream::iter(&txn.writes)
        .map(|addr| objects.nodes().update(addr, fence))
        .buffered(CONCURRENT_REQUESTS)
        .try_filter_map(async |fenced| Ok(fenced.map(|fenced| StoredNode::clone(&fenced.node))))
        .try_collect()
        .await
}

/// Revokes `txn` if it is in a phase that `is_revocable`, and returns its entry as it is then.
async fn revoke(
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
    fenced: &[StoredNode],
) -> Result<(), StateError> {
    let txn = &revoked.entry.id;
    let change = |node: &StoredNode| {
        let (action, to) = if node.unsettled.iter().any(|intent| intent.txn == *txn) {
            (LogAction::Unsettled, node.revision)
        } else {
            let stamp = node.stamp.as_ref().filter(|stamp| stamp.txn == *txn)?;
            (LogAction::Record, stamp.revision)
        };
        Some(LoggedChange {
            action,
            addr: node.addr.clone(),
            from: to.saturating_sub(1),
            to,
        })
    };
    let changes: Vec<LoggedChange> = fenced.iter().filter_map(change).collect();
    let add_changes = |entry: &LogEntry| entry.with_changes(&changes);
    objects.log().update(revoked, add_changes).await.map(drop)
}

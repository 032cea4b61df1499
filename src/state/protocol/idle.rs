//! Telling from the log that no other transaction has run since the nodes were listed. That spares
//! an apply the second listing of a large state.
//!
//! The log is listed, then the leases, and then the nodes. A transaction has its lease from before
//! its entry until it has ended or been fenced. So if there is no lease, the nodes show the work of
//! each transaction in that log. The apply lists the log again once it has its locks, which is when
//! it would list the nodes. A transaction that is not in that listing has written nothing by then.

use super::holders::Leases;
use super::{Claim, State};
use crate::state::error::StateError;
use crate::state::format::{Record, StoredNode, TxnId};
use crate::state::objects::{FoundNodes, ListedEntry, Objects, SnapshotTags};

/// What a state looked like at a time when it had no lease at all, not even a stale one.
pub struct SeenIdle {
    log: Vec<ListedEntry>,
    /// A transaction also rewrites the snapshot, which gives it away if its entry gets lost.
    snapshot: SnapshotTags,
    /// A copy into the state writes nodes outside any transaction, but flags `meta.json` first.
    meta_write: String,
}

impl SeenIdle {
    /// `None` if there is a lease, or if the log is so long that listing it would save little.
    pub async fn observe(objects: &Objects) -> Result<Option<Self>, StateError> {
        let Some(meta) = objects.meta().known().await? else {
            return Ok(None);
        };
        let (Some(log), snapshot) = list_log_and_snapshot(objects).await? else {
            return Ok(None);
        };
        let is_idle = objects.leases().list().await?.is_empty();
        Ok(is_idle.then(|| Self {
            log,
            snapshot,
            meta_write: meta.write.clone(),
        }))
    }

    /// Whether `own` is the only transaction that has begun since.
    async fn is_followed_only_by(
        &self,
        objects: &Objects,
        own: &TxnId,
    ) -> Result<bool, StateError> {
        let (Some(log), snapshot) = list_log_and_snapshot(objects).await? else {
            return Ok(false);
        };
        let others = log.iter().filter(|listed| listed.txn != *own);
        Ok(others.eq(&self.log) && snapshot == self.snapshot)
    }
}

/// The nodes for the transaction `own`, which has its locks, and has read `meta.json` and `leases`
/// since it began. `None` if they have to be listed.
pub async fn nodes_if_alone(
    state: &State,
    claim: &Claim,
    own: &TxnId,
    leases: &Leases,
) -> Result<Option<FoundNodes>, StateError> {
    let (objects, seen) = (&state.objects, state.seen_idle().take());
    let has_same_meta =
        |seen: &SeenIdle| (state.cached_meta()).is_some_and(|meta| meta.write == seen.meta_write);
    let Some(seen) = seen.filter(|seen| has_same_meta(seen) && leases.are_only_of(own)) else {
        return Ok(None);
    };
    // A plan stores what it has read without a transaction. Drift raises a revision that the claim
    // may rely on, and a read lifts the mark that a destruction would have to set again.
    let is_unread = |node: &StoredNode| node.record.as_ref().is_some_and(Record::is_unread);
    let unread = objects.nodes().cached_where(is_unread);
    let relied_on = claim.reads.keys().chain(claim.dependents.keys());
    let addrs = relied_on.chain(&unread);
    let addrs = (addrs.filter(|addr| !claim.writes.contains_key(*addr))).collect();
    // Rereading would fall back on a listing, and the log would be listed for nothing.
    if !objects.nodes().are_few(&addrs) {
        return Ok(None);
    }
    let (is_alone, nodes) = tokio::try_join!(
        seen.is_followed_only_by(objects, own),
        objects.nodes().all_rereading(&addrs)
    )?;
    Ok(is_alone.then_some(nodes))
}

/// The log is `None` if it has more than one page.
async fn list_log_and_snapshot(
    objects: &Objects,
) -> Result<(Option<Vec<ListedEntry>>, SnapshotTags), StateError> {
    tokio::try_join!(objects.log().list_if_short(), objects.snapshot().tags())
}

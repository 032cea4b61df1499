//! Telling from the log that no other transaction has run since the nodes were listed. That spares
//! an apply the second listing of a large state.
//!
//! The log is listed, then the leases, and then the nodes. A transaction has its lease from before
//! its entry until after its last write. So if there is no lease, the nodes show all the work of
//! each transaction in that log. The apply lists the log again once it has written its own entry.
//! Any other transaction is either in that listing, or has yet to list the leases and find ours.

use crate::state::error::StateError;
use crate::state::format::{Meta, TxnId};
use crate::state::objects::{ListedEntry, Objects, SnapshotTags};

/// What a state looked like at a time when no transaction was running.
pub struct SeenIdle {
    log: Vec<ListedEntry>,
    /// A transaction also rewrites the snapshot, which gives it away if its entry gets lost.
    snapshot: SnapshotTags,
    /// An import or a copy writes nodes outside any transaction, and flags `meta.json` first.
    meta_write: String,
}

impl SeenIdle {
    /// `None` if there is a lease, or if the log is so long that listing it would save little.
    pub async fn observe(objects: &Objects) -> Result<Option<Self>, StateError> {
        let Some(meta) = objects.meta().known().await? else {
            return Ok(None);
        };
        let (Some(log), snapshot) = list(objects).await? else {
            return Ok(None);
        };
        let is_idle = objects.leases().list().await?.is_empty();
        Ok(is_idle.then(|| Self {
            log,
            snapshot,
            meta_write: meta.write.clone(),
        }))
    }

    /// Whether `own`, whose entry has been written, is the only transaction that has begun since.
    pub async fn is_followed_only_by(
        &self,
        objects: &Objects,
        own: &TxnId,
    ) -> Result<bool, StateError> {
        let (Some(log), snapshot) = list(objects).await? else {
            return Ok(false);
        };
        let others = log.iter().filter(|listed| listed.txn != *own);
        Ok(others.eq(&self.log) && snapshot == self.snapshot)
    }

    /// Whether `meta.json` is as it was.
    pub fn had_meta(&self, meta: &Meta) -> bool {
        self.meta_write == meta.write
    }
}

async fn list(objects: &Objects) -> Result<(Option<Vec<ListedEntry>>, SnapshotTags), StateError> {
    tokio::try_join!(objects.log().list_if_short(), objects.snapshot().tags())
}

//! Clearing away leases that hold nothing, each of which would cost every plan a request.

use std::time::Duration;

use super::View;
use super::holders::Leases;
use crate::state::error::StateError;
use crate::state::format::{LogEntry, TxnId};
use crate::state::objects::{ListedLease, Objects};
use crate::time::elapsed;

/// The leases that a transaction saw before it read its view, and that no holder has.
#[derive(Default)]
pub struct Leftovers {
    ended: Vec<TxnId>,
    unlogged: Vec<ListedLease>,
    /// How long a lease with no entry must have been silent. Only its entry could say how long it
    /// was meant to last, so this is the length of our own.
    patience: Duration,
}

impl Leftovers {
    pub fn among(leases: Leases, view: &View, patience: Duration) -> Self {
        // What is left of a transaction is the evidence of damage, until that has been repaired.
        if view.damage().next().is_some() {
            return Self::default();
        }
        Self {
            ended: leases.ended.into_iter().map(|entry| entry.id).collect(),
            unlogged: leases.unlogged,
            patience,
        }
    }

    /// Brings the snapshot up to date, also with the work of the ended transactions, and then
    /// deletes the leases. Only the first of those can fail.
    pub async fn update_snapshot_and_clear(&self, objects: &Objects) -> Result<(), StateError> {
        let objects = objects.with_short_retries();
        if !self.ended.is_empty() {
            // The view has their nodes, and they may have written outputs as well.
            objects.outputs().read().await?;
        }
        objects.snapshot().catch_up().await?;
        if let Err(error) = self.clear(&objects).await {
            tracing::info!("leases that hold nothing were left behind: {error}");
        }
        Ok(())
    }

    async fn clear(&self, objects: &Objects) -> Result<(), StateError> {
        for txn in &self.ended {
            objects.leases().delete(txn).await?;
        }
        for ListedLease { txn, renewed_at } in &self.unlogged {
            let is_silent = elapsed(*renewed_at, objects.store_time().await?) > self.patience;
            if !is_silent && !objects.leases().is_abandoned(txn).await? {
                continue;
            }
            // Its process may only be asleep, and must not go on without a lease. So it gets an
            // entry that is revoked from the start, unless it has written its own by now.
            let mut revoked = LogEntry::stand_in(txn, "it stopped before it had begun");
            revoked.revoked_by = Some("a later transaction".to_owned());
            let entry = objects.log().create(revoked).await?.entry;
            // If it has run since the listing, the snapshot may lack its work.
            if entry.has_released_nodes() && !entry.ran {
                objects.leases().delete(txn).await?;
            }
        }
        Ok(())
    }
}

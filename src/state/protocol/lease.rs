//! Keeping our own lease, which is the heartbeat that shows others that we are alive.

use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::state::error::StateError;
use crate::state::format::TxnId;
use crate::state::objects::{Objects, ProcessMark};

const RENEWALS_PER_LEASE: u32 = 6;

/// Stores report modification times in whole seconds, rounded down.
pub const CLOCK_RESOLUTION: Duration = Duration::from_secs(1);

/// A lease that is being renewed. Dropping it stops the renewals and leaves the lease to go stale.
pub struct Lease {
    txn: TxnId,
    stop: oneshot::Sender<()>,
    renewer: JoinHandle<()>,
    _process_mark: ProcessMark,
}

impl Lease {
    pub async fn acquire(
        objects: &Objects,
        txn: &TxnId,
        length: Duration,
    ) -> Result<Self, StateError> {
        let process_mark = objects.leases().create(txn).await?;
        let (stop, stopped) = oneshot::channel();
        let interval = length / RENEWALS_PER_LEASE;
        // Renewal has a task of its own, so that evaluation on the command's thread cannot
        // starve it.
        let renewer = tokio::spawn(renew(objects.clone(), txn.clone(), interval, stopped));
        Ok(Self {
            txn: txn.clone(),
            stop,
            renewer,
            _process_mark: process_mark,
        })
    }

    /// Deletes the lease. The transaction must have ended, and been fenced if it needs that,
    /// because readers take a transaction with no lease to hold nothing.
    pub async fn release(self, objects: &Objects) {
        drop(self.stop);
        // Wait for the renewer, since a renewal that landed after the delete would bring the lease
        // back.
        let _ = self.renewer.await;
        let objects = objects.with_short_retries();
        if let Err(error) = objects.leases().delete(&self.txn).await {
            tracing::info!("the lease was left behind, and holds nothing: {error}");
        }
    }
}

async fn renew(
    objects: Objects,
    txn: TxnId,
    interval: Duration,
    mut stopped: oneshot::Receiver<()>,
) {
    while tokio::time::timeout(interval, &mut stopped).await.is_err() {
        // Each renewal is one attempt with a time limit. If it fails, the next one is the retry.
        let renewal = objects.leases().renew(&txn);
        match tokio::time::timeout(interval.max(CLOCK_RESOLUTION), renewal).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::info!("renewing the lease: {error}"),
            Err(_) => tracing::info!("renewing the lease: the store did not answer"),
        }
    }
}

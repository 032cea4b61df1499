//! Finding out who holds locks, and judging by the store's clock whether they are still alive.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, TryStreamExt, stream};

use super::lease::CLOCK_RESOLUTION;
use super::takeover;
use crate::graph::Addr;
use crate::state::error::{Damage, StateError};
use crate::state::format::{LogEntry, Phase, StoredNode, TxnId};
use crate::state::objects::{CONCURRENT_REQUESTS, ListedLease, Objects, Side, VersionedEntry};
use crate::state::rejection::{Hold, Rejection};
use crate::time::elapsed;

/// A transaction that holds locks, or that was revoked and may not have been fenced yet.
#[derive(Clone, Debug)]
pub struct Holder {
    pub(super) logged: VersionedEntry,
    /// The time since it last renewed its lease. `None` if the lease is missing.
    pub silent_for: Option<Duration>,
    /// Whether anybody may take its locks: its lease ran out or is missing, its process is dead,
    /// or it was revoked.
    pub stale: bool,
}

/// The leases of a state at about one moment, each list oldest first.
#[derive(Clone, Default)]
pub struct Leases {
    pub holders: Vec<Holder>,
    /// Transactions that have ended, and have not yet deleted their leases or never will.
    pub ended: Vec<LogEntry>,
    /// Leases with no entry in the log. That of a transaction that is just beginning is safe to
    /// ignore, because the transaction has yet to list the leases itself.
    pub unlogged: Vec<ListedLease>,
    /// Leases whose entries cannot be read, so that nobody can tell what they hold.
    pub damaged: Vec<(TxnId, Damage)>,
}

impl Leases {
    /// Whether the lease of `txn` is the only one.
    pub fn are_only_of(&self, txn: &TxnId) -> bool {
        matches!(&self.holders[..], [only] if only.entry().id == *txn)
            && self.ended.is_empty()
            && self.unlogged.is_empty()
            && self.damaged.is_empty()
    }

    pub fn ensure_sound(&self) -> Result<(), StateError> {
        (self.damaged.first()).map_or(Ok(()), |(_, damage)| Err(damage.clone().into()))
    }
}

/// The locks of a state.
#[derive(Clone, Copy)]
pub struct Locks<'a>(pub(super) &'a Objects);

impl Holder {
    pub fn entry(&self) -> &LogEntry {
        &self.logged.entry
    }

    /// The rejection for a transaction that needs `addr`, which this one is using.
    pub(in crate::state) fn blocks(&self, addr: &Addr, how: Hold) -> Rejection {
        Rejection::Held {
            addr: addr.clone(),
            how,
            holder: Box::new(self.entry().clone()),
        }
    }

    /// The rejection for a command that needs the whole state at `location` to itself.
    pub(in crate::state) fn blocks_state(&self, location: String) -> Rejection {
        Rejection::StateInUse {
            location,
            holder: Box::new(self.entry().clone()),
        }
    }
}

impl Locks<'_> {
    /// Every holder that has a lease, oldest first.
    pub async fn holders(self) -> Result<Vec<Holder>, StateError> {
        let leases = self.leases().await?;
        leases.ensure_sound().map(|()| leases.holders)
    }

    /// Every lease, by what its transaction is doing.
    pub(in crate::state) async fn leases(self) -> Result<Leases, StateError> {
        self.leases_with_own_entry(None).await
    }

    /// The same for a transaction that has its `own` entry at hand, which is not read again. If it
    /// has been revoked meanwhile, it learns that from its next write of the entry.
    pub(super) async fn leases_with_own_entry(
        self,
        own: Option<&VersionedEntry>,
    ) -> Result<Leases, StateError> {
        let listing = self.0.leases().list().await?;
        let reads = listing.iter().map(|lease| async move {
            match own.filter(|own| own.entry.id == lease.txn) {
                Some(own) => Ok(Some(own.clone())),
                None => self.0.log().read(&lease.txn).await,
            }
        });
        let entries = join_all(reads).await;
        let mut leases = Leases::default();
        for (lease, entry) in listing.into_iter().zip(entries) {
            match entry {
                Ok(Some(logged)) if logged.entry.has_released_nodes() => {
                    leases.ended.push(logged.entry);
                }
                Ok(Some(logged)) => leases
                    .holders
                    .push(self.assess(logged, Some(&lease)).await?),
                Ok(None) => leases.unlogged.push(lease),
                Err(error) => leases.damaged.push((lease.txn, error.into_damage()?)),
            }
        }
        Ok(leases)
    }

    /// `None` if the transaction is unknown, or holds nothing and needs no fence.
    pub async fn holder(self, txn: &TxnId) -> Result<Option<Holder>, StateError> {
        let log = self.0.log();
        if log.is_known_to_have_ended(txn) {
            return Ok(None);
        }
        let logged = match log.read(txn).await {
            Ok(None) => return Ok(None),
            Ok(Some(logged)) if logged.entry.has_released_nodes() => {
                log.remember_ended(txn);
                return Ok(None);
            }
            Ok(Some(logged)) => Ok(logged),
            Err(error) => Err(error.into_damage()?),
        };
        let leases = self.0.leases().list().await?;
        match (logged, leases.iter().find(|lease| lease.txn == *txn)) {
            // A lease goes only after the locks, so this holds nothing, whatever its entry said.
            (Err(_), None) => Ok(None),
            // The entry was put back to an older version, and is left as it is for a repair.
            (Ok(logged), None) if self.has_ended_by_its_history(&logged.entry).await => Ok(None),
            (logged, lease) => self.assess(logged?, lease).await.map(Some),
        }
    }

    /// Whether a transaction that seems to be running has stored the history that it writes after
    /// its last change.
    async fn has_ended_by_its_history(self, entry: &LogEntry) -> bool {
        if !entry.phase.holds_locks() {
            return false;
        }
        let image = self.0.history().read(&entry.id, Side::After).await;
        let copy = image.ok().flatten().and_then(|image| image.entry);
        copy.is_some_and(|copy| copy.has_released_nodes())
    }

    /// Finds out, all at once, which of `txns` have ended, so that [`Self::holder`] need not ask
    /// about them. It is left to that to report a failure.
    pub(super) async fn note_ended(self, txns: impl Iterator<Item = TxnId>) {
        let log = self.0.log();
        let note = async |txn: TxnId| {
            if matches!(log.read(&txn).await, Ok(Some(found)) if found.entry.has_released_nodes()) {
                log.remember_ended(&txn);
            }
        };
        let unknown = txns.filter(|txn| !log.is_known_to_have_ended(txn));
        (stream::iter(unknown).for_each_concurrent(CONCURRENT_REQUESTS, note)).await;
    }

    /// The holder of the node `addr`. `None` if it is not locked.
    pub async fn holder_of(self, addr: &Addr) -> Result<Option<Holder>, StateError> {
        match &self.0.nodes().fetch(addr).await?.node.holder {
            Some(txn) => self.holder(txn).await,
            None => Ok(None),
        }
    }

    /// The nodes that `holder` has locked so far. A damaged one is left out.
    pub async fn held_by(self, holder: &Holder) -> Result<Vec<Arc<StoredNode>>, StateError> {
        let entry = holder.entry();
        stream::iter(&entry.writes)
            .map(|addr| self.0.nodes().fetch(addr))
            .buffered(CONCURRENT_REQUESTS)
            .filter(|fetched| std::future::ready(!matches!(fetched, Err(StateError::Damaged(_)))))
            .map_ok(|fetched| fetched.node)
            .try_filter(|node| std::future::ready(node.holder.as_ref() == Some(&entry.id)))
            .try_collect()
            .await
    }

    /// Whether trying again now would meet the same obstacle. This only reads.
    pub async fn still_blocks(self, rejection: &Rejection) -> Result<bool, StateError> {
        Ok(match rejection {
            Rejection::Held { holder, .. } | Rejection::StateInUse { holder, .. } => {
                let holder = self.holder(&holder.id).await?;
                holder.is_some_and(|holder| !holder.stale)
            }
            Rejection::Reserved { addr, .. } => {
                let node = self.0.nodes().fetch(addr).await?.node;
                let now = self.0.store_time().await?;
                (node.reservation.as_ref()).is_some_and(|reservation| reservation.until > now)
            }
            Rejection::Preempted { .. } => false,
        })
    }

    /// Frees every node of `holder`, whether it is stale or not, and returns those that had to be
    /// fenced, as they are now. `by` tells the log who did it.
    ///
    /// It is safe to repeat this, and to finish it for somebody who died half-way.
    pub async fn take_over(self, holder: &Holder, by: &str) -> Result<Vec<StoredNode>, StateError> {
        takeover::take_over(self.0, holder.logged.clone(), by).await
    }

    /// Revokes `holder` if it is stale or still locking, and returns false if it is neither. Its
    /// nodes are left for the next transaction to fence, so this works when one of them is damaged.
    pub(in crate::state) async fn revoke_unless_running(
        self,
        holder: &Holder,
        by: &str,
    ) -> Result<bool, StateError> {
        let logged = holder.logged.clone();
        if !holder.stale {
            return takeover::preempt(self.0, logged, by).await;
        }
        takeover::revoke(self.0, logged, by, Phase::holds_locks).await?;
        Ok(true)
    }

    /// Decides whether a transaction that has not released its nodes is stale.
    async fn assess(
        self,
        logged: VersionedEntry,
        lease: Option<&ListedLease>,
    ) -> Result<Holder, StateError> {
        let Some(lease) = lease else {
            return Ok(Holder {
                logged,
                silent_for: None,
                stale: true,
            });
        };
        let silent_for = elapsed(lease.renewed_at, self.0.store_time().await?);
        // With a shorter limit, the store's rounding could make a live holder look stale.
        let limit = Duration::from_millis(logged.entry.lease_ms).max(2 * CLOCK_RESOLUTION);
        let stale = !logged.entry.phase.holds_locks()
            || silent_for > limit
            || self.0.leases().is_abandoned(&lease.txn).await?;
        Ok(Holder {
            logged,
            silent_for: Some(silent_for),
            stale,
        })
    }
}

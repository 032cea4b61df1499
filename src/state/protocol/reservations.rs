//! Reserving nodes for a plan that is under review, and ending reservations.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use super::{Claim, State, Transaction, View, transact};
use crate::graph::Addr;
use crate::state::error::StateError;
use crate::state::format::{Invocation, Reservation, StoredNode, TxnId, TxnKind, Unrecognised};
use crate::state::objects::{CONCURRENT_REQUESTS, VersionedNode};
use crate::time::show_time;

/// The reservations of a state.
#[derive(Clone, Copy)]
pub struct Reservations<'a>(pub(super) &'a State);

impl Reservations<'_> {
    /// Reserves all the nodes that `claim` writes, or none. Returns the time at which the
    /// reservation lapses.
    pub async fn reserve(
        self,
        claim: &Claim,
        invocation: &Invocation,
        length: Duration,
    ) -> Result<Timestamp, StateError> {
        let since = self.0.objects.store_time().await?;
        let until = since.checked_add(length).unwrap_or(Timestamp::MAX);
        // Only the writes are claimed. Reserving destroys nothing, so it need not wait for those
        // who read the nodes.
        let claim = Claim {
            writes: claim.writes.clone(),
            keeps_records: true,
            ..Claim::new(TxnKind::Plan, claim.plan.clone())
        };
        let reserve = async |txn: &Transaction| {
            let reservation = Reservation {
                txn: txn.id().clone(),
                plan: claim.plan.clone(),
                actor: invocation.actor.clone(),
                reason: invocation.reason.clone(),
                command: invocation.command.clone(),
                since,
                until,
                unrecognised: Unrecognised::new(),
            };
            let mark =
                |node: &mut StoredNode| node.reservation = Some(Box::new(reservation.clone()));
            let writes = stream::iter(claim.writes.keys()).map(|addr| txn.write(addr, mark));
            let written: Vec<_> = writes.buffered(CONCURRENT_REQUESTS).collect().await;
            written.into_iter().collect::<Result<(), _>>()?;
            Ok(format!("reserved until {}", show_time(until)))
        };
        transact(self.0, &claim, invocation, reserve).await?;
        Ok(until)
    }

    /// The reservations in `view` that have not lapsed, with their nodes' addresses.
    pub async fn in_force(self, view: &View) -> Result<Vec<(Addr, Reservation)>, StateError> {
        let now = self.0.objects.store_time().await?;
        let reserved = view.nodes().filter_map(|node| {
            let reservation = node.reservation.as_deref()?;
            (reservation.until > now).then(|| (node.addr.clone(), reservation.clone()))
        });
        Ok(reserved.collect())
    }

    /// The nodes that `txn` reserved. There are none unless it was a plan.
    pub async fn reserved_by(self, txn: &TxnId) -> Result<Vec<Addr>, StateError> {
        let logged = self.0.objects.log().read(txn).await?;
        let plan = logged.filter(|logged| logged.entry.kind == TxnKind::Plan);
        Ok(plan.into_iter().flat_map(|it| it.entry.writes).collect())
    }

    /// Ends the reservations of `addrs`, or only those that `made_by` made, and returns the
    /// addresses that it released. This takes no lock.
    pub async fn cancel(
        self,
        addrs: &[Addr],
        made_by: Option<&TxnId>,
    ) -> Result<Vec<Addr>, StateError> {
        let cancel = |node: &StoredNode| {
            let reservation = node.reservation.as_ref()?;
            let is_meant = made_by.is_none_or(|txn| *txn == reservation.txn);
            is_meant.then(|| StoredNode {
                reservation: None,
                ..node.clone()
            })
        };
        let written: Vec<VersionedNode> = stream::iter(addrs)
            .map(|addr| self.0.objects.nodes().update(addr, cancel))
            .buffered(CONCURRENT_REQUESTS)
            .try_filter_map(async |written| Ok(written))
            .try_collect()
            .await?;
        if let Some(first) = written.first() {
            self.0.objects.meta().ensure_not_left_behind(first).await?;
        }
        Ok(written.iter().map(|it| it.node.addr.clone()).collect())
    }
}

//! P9, as far as single writes show it: what a transaction writes follows what its plan changes.

use std::collections::BTreeMap;

use super::Ledger;
use crate::graph::Addr;
use crate::state::{LogEntry, StoredNode, TxnId, TxnKind};

/// How often an apply may write one node besides its lock and the intent and result of each call:
/// to move it, to rewrite its record, or to have it read again.
const MOST_SIDE_WRITES: usize = 3;

/// What each transaction has written so far.
#[derive(Default)]
pub(super) struct Costs {
    runners: BTreeMap<TxnId, usize>,
    side_writes: BTreeMap<(TxnId, Addr), usize>,
    /// The writes of nodes that are within the allowance of some transaction.
    allowed: usize,
}

impl Ledger {
    /// How many writes of nodes the plans that were applied so far account for.
    pub fn writes_for_changes(&self) -> usize {
        self.costs.allowed
    }

    pub(super) fn check_claim(&mut self, runner: usize, txn: &LogEntry) {
        self.costs.runners.entry(txn.id.clone()).or_insert(runner);
        let planned = self.plans.get(&txn.plan).map(|plan| &plan.addrs);
        let follows_plan = planned.is_none_or(|planned| txn.writes.is_subset(planned));
        self.require(follows_plan, || {
            format!("P9: {} locks what its plan does not change", txn.id)
        });
    }

    pub(super) fn count_write(&mut self, runner: usize, old: &StoredNode, new: &StoredNode) {
        let is_applying = |id: &&TxnId| {
            let txn = &self.txns[*id];
            matches!(txn.kind, TxnKind::Apply | TxnKind::Destroy)
                && txn.phase.holds_locks()
                && self.costs.runners[*id] == runner
        };
        let Some(txn) = new.holder.as_ref().filter(is_applying) else {
            return;
        };
        self.costs.allowed += 1;
        if old.holder != new.holder || old.in_flight != new.in_flight {
            return;
        }
        let key = (txn.clone(), new.addr.clone());
        let count = self.costs.side_writes.entry(key).or_default();
        *count += 1;
        let count = *count;
        self.require(count <= MOST_SIDE_WRITES, || {
            format!("P9: {txn} wrote {} {count} times with no call", new.addr)
        });
    }
}

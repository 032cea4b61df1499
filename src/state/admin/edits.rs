//! Forgetting and renaming records, under the same locks as an apply.

use std::collections::BTreeSet;

use crate::graph::{Addr, join};
use crate::state::error::StateError;
use crate::state::format::{Checkpoint, Edit, Invocation, LogAction, PlanId, TxnKind};
use crate::state::protocol::{Claim, Expected, State, Transaction, View, transact};

/// Forgets the nodes' records, deposed objects and unsettled calls. The real objects stay.
pub async fn forget(
    state: &State,
    addrs: &[Addr],
    invocation: &Invocation,
) -> Result<(), StateError> {
    let view = state.view().await?;
    if let Some(addr) = addrs.iter().find(|addr| !view.is_occupied(addr)) {
        return Err(StateError::NotRecorded(addr.clone()));
    }
    let claim = edit_claim(state, &view, addrs);
    let forget = async |txn: &Transaction| {
        for addr in claim.writes.keys() {
            txn.rewrite(addr, LogAction::Forget, &Edit::Forget, Checkpoint::Complete)
                .await?;
        }
        Ok(format!("forgot {}", join(addrs, ", ")))
    };
    transact(state, &claim, invocation, forget).await
}

/// Moves a record to another address, and points the edges that led to it there.
pub async fn rename(
    state: &State,
    from: &Addr,
    to: &Addr,
    invocation: &Invocation,
) -> Result<(), StateError> {
    let view = state.view().await?;
    if !view.is_occupied(from) {
        return Err(StateError::NotRecorded(from.clone()));
    }
    if view.is_occupied(to) {
        return Err(StateError::AlreadyRecorded(to.clone()));
    }
    let dependents: Vec<&Addr> = (view.nodes())
        .filter(|node| view.edges(node).any(|dependency| dependency == from))
        .map(|node| &node.addr)
        .collect();
    // An edge that was recorded before an earlier move still has the address of that time.
    let leads_here = |addr: &&Addr| view.forwarded(addr).any(|each| each == from);
    let spellings: Vec<&Addr> = view
        .nodes()
        .map(|node| &node.addr)
        .filter(leads_here)
        .collect();
    let claim = Claim {
        destroys: BTreeSet::from([from.clone()]),
        ..edit_claim(state, &view, dependents.iter().copied().chain([from, to]))
    };
    let rename = async |txn: &Transaction| {
        txn.move_node(from, to, Checkpoint::Complete).await?;
        for addr in &dependents {
            txn.write_logged(addr, LogAction::Relink, |node| node.relink(&spellings, to))
                .await?;
        }
        Ok(format!("moved {from} to {to}"))
    };
    transact(state, &claim, invocation, rename).await
}

/// A claim to write `addrs`, which is stale unless they are still as `view` shows them.
pub fn edit_claim<'a>(
    state: &State,
    view: &View,
    addrs: impl IntoIterator<Item = &'a Addr>,
) -> Claim {
    let expected = |addr: &Addr| (addr.clone(), Expected::in_view(view, addr));
    Claim {
        writes: addrs.into_iter().map(expected).collect(),
        ..Claim::new(TxnKind::Edit, PlanId::for_edit(state.objects.world()))
    }
}

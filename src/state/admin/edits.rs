//! Forgetting and renaming records, under the same locks as an apply.

use std::collections::{BTreeMap, BTreeSet};

use super::repair::put_back_node;
use super::verify::stand_ins;
use crate::collect::CollectBTree;
use crate::graph::{Addr, join};
use crate::state::error::StateError;
use crate::state::format::{Checkpoint, Edit, Invocation, LogAction, PlanId, TxnKind};
use crate::state::objects::DamagedNode;
use crate::state::protocol::{Claim, Expected, State, Transaction, View, transact};

/// Forgets the records, deposed objects and unsettled calls of nodes or of whole groups, and
/// returns the nodes. The real objects stay. This also works on a node that is damaged.
pub async fn forget(
    state: &State,
    addrs: &[Addr],
    invocation: &Invocation,
) -> Result<Vec<Addr>, StateError> {
    let mut view = state.partial_view().await?;
    let is_damaged = |addr: &Addr| view.damaged_nodes().iter().any(|it| it.is_under(addr));
    let is_unknown = |addr: &&Addr| view.occupied_under(addr).next().is_none() && !is_damaged(addr);
    if let Some(addr) = addrs.iter().find(is_unknown) {
        return Err(StateError::NotRecorded(addr.clone()));
    }
    // A damaged node is rebuilt first, so that it can be locked and its revisions keep counting.
    let is_named = |node: &&DamagedNode| addrs.iter().any(|addr| node.is_under(addr));
    let rebuilt = stand_ins(state, view.damaged_nodes().iter().filter(is_named)).await?;
    for node in &rebuilt {
        put_back_node(state, node, invocation).await?;
    }
    if !rebuilt.is_empty() {
        view = state.partial_view().await?;
    }
    let nodes = addrs.iter().flat_map(|addr| view.occupied_under(addr));
    let nodes = Vec::from_iter(nodes.chain(rebuilt.iter().map(|node| &node.addr)));
    let claim = edit_claim(state, &view, nodes.iter().copied());
    let forget = async |txn: &Transaction| {
        for addr in claim.writes.keys() {
            txn.rewrite(addr, LogAction::Forget, &Edit::Forget, Checkpoint::Complete)
                .await?;
        }
        Ok(format!("forgot {}", join(addrs, ", ")))
    };
    transact(state, &claim, invocation, forget).await?;
    let mut seen = BTreeSet::new();
    let once = nodes.into_iter().filter(|addr| seen.insert(*addr));
    Ok(once.cloned().collect())
}

/// Moves a record, or each record of a group, to another address, and points the edges that led to
/// it there. Returns the new address of each.
pub async fn rename(
    state: &State,
    from: &Addr,
    to: &Addr,
    invocation: &Invocation,
) -> Result<BTreeMap<Addr, Addr>, StateError> {
    let view = state.view().await?;
    let target = |addr: &Addr| addr.regrouped(from, to).unwrap_or_else(|| to.clone());
    let moves = view
        .occupied_under(from)
        .map(|addr| (addr.clone(), target(addr)));
    let moves: BTreeMap<Addr, Addr> = moves.collect_btree();
    if moves.is_empty() {
        return Err(StateError::NotRecorded(from.clone()));
    }
    if let Some(taken) = moves.values().find(|to| view.is_occupied(to)) {
        return Err(StateError::AlreadyRecorded(taken.clone()));
    }
    // An edge that was recorded before an earlier move still has the address of that time.
    let renamed = |edge: &Addr| view.forwarded(edge).find_map(|addr| moves.get(addr));
    let dependents: Vec<&Addr> = (view.nodes())
        .filter(|node| node.dependencies().any(|edge| renamed(edge).is_some()))
        .map(|node| &node.addr)
        .collect();
    let written = (dependents.iter().copied().chain(moves.keys())).chain(moves.values());
    let claim = Claim {
        destroys: moves.keys().cloned().collect(),
        ..edit_claim(state, &view, written)
    };
    let rename = async |txn: &Transaction| {
        for (from, to) in &moves {
            txn.move_node(from, to, Checkpoint::Complete).await?;
        }
        for addr in &dependents {
            let (addr, action) = match moves.get(addr) {
                Some(moved) => (moved, LogAction::Move),
                None => (*addr, LogAction::Relink),
            };
            (txn.write_logged(addr, action, |node| node.relink(renamed))).await?;
        }
        Ok(format!("moved {from} to {to}"))
    };
    transact(state, &claim, invocation, rename).await?;
    Ok(moves)
}

/// A claim to write `addrs`, which is stale unless they are still as `view` shows them.
pub fn edit_claim<'a>(
    state: &State,
    view: &View,
    addrs: impl IntoIterator<Item = &'a Addr>,
) -> Claim {
    Claim {
        writes: Expected::of_each(view, Vec::from_iter(addrs)),
        ..Claim::new(TxnKind::Edit, PlanId::for_edit(state.objects.world()))
    }
}

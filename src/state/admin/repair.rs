//! Writing the objects that a check has put together in place of damaged ones.

use super::edits::edit_claim;
use super::verify::{Cure, Fault, open_afresh};
use crate::graph::{Addr, join};
use crate::state::error::StateError;
use crate::state::format::{Invocation, LogAction, LogEntry, StoredNode};
use crate::state::objects::{FoundNode, NodeKey, Overwrite};
use crate::state::protocol::{State, Transaction, probe_if_locking, transact};
use crate::state::rejection::Hold;

/// Mends those of `faults` that can be. Each write is made only if the object is still damaged, so
/// this is safe beside other commands, and to run again.
pub async fn repair(
    state: &State,
    faults: &[Fault],
    invocation: &Invocation,
) -> Result<(), StateError> {
    let cures = faults.iter().map(|fault| &fault.cure);
    if let Some(Cure::Meta(copy)) = cures.clone().next() {
        let state = state.uncached();
        // The damaged object no longer says which form of ETag the store's conditions take.
        probe_if_locking(&state).await?;
        return state.objects.meta().put_back(copy).await;
    }
    let state = &open_afresh(state).await?.0;
    let objects = &state.objects;
    objects.snapshot().load().await?;
    // Entries come first, since they say who holds the nodes.
    for cure in cures.clone() {
        if let Cure::Entry(copy) = cure {
            put_back_entry(state, copy).await?;
        }
    }
    let mut repaired = Vec::new();
    for cure in cures.clone() {
        match cure {
            Cure::Node(copy) => repaired.extend(put_back_node(state, copy, invocation).await?),
            Cure::Outputs(copy) => objects.outputs().put_back(copy).await?,
            Cure::History { txn, side, image } => {
                objects.history().reseal(txn, *side, Some(image)).await?;
            }
            Cure::SavedResult(copy) => drop(objects.saved_results().save_in_store(copy).await?),
            _ => {}
        }
    }
    if !repaired.is_empty() {
        log_repair(state, &repaired, invocation).await?;
    }
    // A node that is still damaged keeps whatever copy the snapshot has of it.
    state.partial_view().await?;
    state.outputs().await?;
    if cures.clone().any(|cure| matches!(cure, Cure::Snapshot)) {
        objects.snapshot().replace().await
    } else {
        objects.snapshot().catch_up().await
    }
}

/// A transaction that is put back as revoked is fenced by the next one that needs its nodes.
async fn put_back_entry(state: &State, copy: &LogEntry) -> Result<(), StateError> {
    let leases = state.objects.leases().list().await?;
    let has_lease = leases.iter().any(|lease| lease.txn == copy.id);
    let is_outdated = |found: &LogEntry| found.phase.holds_locks() && !has_lease;
    state.objects.log().put_back(copy, is_outdated).await
}

/// Returns the node's address, unless it turned out to be sound by now.
pub(super) async fn put_back_node(
    state: &State,
    copy: &StoredNode,
    invocation: &Invocation,
) -> Result<Option<Addr>, StateError> {
    let (addr, nodes) = (&copy.addr, state.objects.nodes());
    // The copy has no holder, so writing it takes the node from whoever had locked it.
    let (locks, by) = (state.locks(), invocation.command_and_actor());
    let holders = locks.holders().await?;
    for holder in holders.iter().filter(|it| it.entry().writes.contains(addr)) {
        if !locks.revoke_unless_running(holder, &by).await? {
            return Err(holder.blocks(addr, Hold::Locked).into());
        }
    }
    let decide = |found: Option<FoundNode>| match found.and_then(|found| found.decoded) {
        Some(found) if found.position() >= copy.position() => Overwrite::Keep,
        _ => Overwrite::Write(Box::new(copy.clone())),
    };
    let written = nodes.overwrite(&NodeKey::of(addr), decide).await?;
    Ok(written.map(|_| addr.clone()))
}

/// Gives each node a new revision, so that the log shows the repair and no earlier plan fits it.
async fn log_repair(
    state: &State,
    addrs: &[Addr],
    invocation: &Invocation,
) -> Result<(), StateError> {
    let claim = edit_claim(state, &state.partial_view().await?, addrs);
    let log = async |txn: &Transaction| {
        for addr in addrs {
            (txn.write_logged(addr, LogAction::Repair, |node| node.revision += 1)).await?;
        }
        Ok(format!("repaired {}", join(addrs, ", ")))
    };
    match transact(state, &claim, invocation, log).await {
        // The nodes are sound either way, and somebody is already at work on one.
        Err(StateError::Rejected(_) | StateError::Stale(_)) => Ok(()),
        logged => logged,
    }
}

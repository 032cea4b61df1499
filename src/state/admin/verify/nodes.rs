//! Finding the nodes that are damaged, and working out what each should be.

use super::evidence::Evidence;
use super::{Cure, Fault};
use crate::graph::Addr;
use crate::state::error::StateError;
use crate::state::format::{CallId, Intent, Outdated, StoredNode, TxnId, Unrecognised, Verb};
use crate::state::objects::{DamagedNode, Objects};
use crate::state::protocol::{State, View};
use crate::world::World;

/// Reads the nodes, and checks them against the log as well as the snapshot.
pub async fn checked_view(state: &State, evidence: &Evidence) -> Result<View, StateError> {
    let mut view = state.partial_view().await?;
    for entry in evidence.current_entries() {
        for change in &entry.changes {
            (view.check_node(&state.objects, entry, &change.addr, change.to)).await?;
        }
    }
    Ok(view)
}

pub fn faults(objects: &Objects, view: &View, evidence: &Evidence) -> Vec<Fault> {
    let fault = |damaged: &DamagedNode| Fault {
        damage: damaged.damage.clone(),
        cure: match rebuild(damaged, evidence, objects.world()) {
            Some(Rebuilt {
                node,
                is_lost: false,
            }) => Cure::Node(Box::new(node)),
            lost => Cure::NoCopyOfNode(lost.map(|lost| lost.node.addr)),
        },
    };
    view.damaged_nodes().iter().map(fault).collect()
}

/// What to write in place of a damaged node.
pub struct Rebuilt {
    pub node: StoredNode,
    /// It had a record, and there is no copy of that.
    pub is_lost: bool,
}

/// The newest copy of a node, unlocked and marked to be read. If the copy may lack a result, it
/// gets an unsettled call, so that every plan tells people to check the provider.
///
/// `None` if not even the address is known.
pub fn rebuild(damaged: &DamagedNode, evidence: &Evidence, world: &dyn World) -> Option<Rebuilt> {
    let addr = evidence.addr_of(damaged)?;
    let copies = damaged.copy.iter().chain(evidence.copies_of(&addr));
    let copy = copies.max_by_key(|copy| copy.position());
    let mut node = copy.map_or_else(|| StoredNode::empty(&addr), |it| StoredNode::clone(it));
    let (logged, unfinished) = (evidence.last_revision(&addr), unfinished(evidence, &addr));
    let is_behind = node.revision < logged || (copy.is_none() && unfinished.is_none());
    node.holder = None;
    node.unsettle();
    if is_behind || unfinished.is_some() {
        let mut writers = evidence
            .current_entries()
            .filter(|it| it.writes.contains(&addr));
        let txn = unfinished.or(writers.by_ref().last().map(|entry| &entry.id));
        let txn = txn
            .cloned()
            .unwrap_or_else(|| TxnId::new(world.now(), world));
        node.unsettled.push(unknown_call(&node, txn, world));
        node.revision = node.revision.max(logged) + 1;
    }
    Some(Rebuilt {
        is_lost: copy.is_none() && is_behind && !evidence.was_only_locked(&addr),
        node,
    })
}

/// A transaction that locked `addr`, and has not yet said what it did with it.
fn unfinished<'a>(evidence: &'a Evidence, addr: &Addr) -> Option<&'a TxnId> {
    let mut writers = evidence
        .current_entries()
        .filter(|it| it.writes.contains(addr));
    let unfinished =
        writers.find(|it| !it.has_released_nodes() && evidence.leased.contains(&it.id));
    unfinished.map(|entry| &entry.id)
}

fn unknown_call(node: &StoredNode, txn: TxnId, world: &dyn World) -> Intent {
    Intent {
        call: CallId::new(world),
        txn,
        action: (node.record.as_ref()).map_or(Verb::Create, |_| Verb::Update),
        dependencies: Vec::new(),
        outdates: Outdated::new(),
        since: world.now(),
        unrecognised: Unrecognised::new(),
    }
}

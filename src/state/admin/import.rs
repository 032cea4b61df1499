//! Recording objects that were made elsewhere, under the same locks as an apply.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};

use super::edits::edit_claim;
use crate::graph::Addr;
use crate::state::error::StateError;
use crate::state::format::{
    Checkpoint, Deposed, Invocation, KnownTfstate, LogAction, Meta, NewOutput, PlanId, Record,
    StoredNode, TxnKind,
};
use crate::state::objects::CONCURRENT_REQUESTS;
use crate::state::protocol::{Claim, State, Transaction, View, transact};

/// The objects to record at one address.
#[derive(Clone, Debug, Default)]
pub struct Imported {
    pub record: Option<Record>,
    pub deposed: Vec<Deposed>,
    /// The deposed objects that the node has already are forgotten.
    pub drops_deposed: bool,
}

/// Replaces whatever record `view` shows at each address, and drops the node's unsettled calls.
/// `summary` describes the import in the log.
///
/// `source` is the digest of the foreign state that the objects come from, if they do. Nothing can
/// then be planned until [`finish_import`], since half an estate would be planned as half new.
pub async fn import(
    state: &State,
    view: &View,
    nodes: &BTreeMap<Addr, Imported>,
    summary: &str,
    source: Option<&str>,
    invocation: &Invocation,
) -> Result<(), StateError> {
    state.make_ready(state.meta().await?.as_ref()).await?;
    let claim = Claim {
        kind: TxnKind::Import,
        ..edit_claim(state, view, nodes.keys())
    };
    let import = async |txn: &Transaction| {
        if source.is_some() {
            mark_importing(state, source, None).await?;
        }
        let writes = stream::iter(nodes).map(|(addr, imported)| {
            txn.write_logged(addr, LogAction::Import, |node| imported.apply(node, txn))
        });
        // Every write is awaited, also after one has failed, so that none outlives the locks.
        let written: Vec<_> = writes.buffer_unordered(CONCURRENT_REQUESTS).collect().await;
        written.into_iter().collect::<Result<(), _>>()?;
        Ok(summary.to_owned())
    };
    transact(state, &claim, invocation, import).await
}

/// What becomes of the recorded outputs that an import does not bring.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OtherOutputs {
    Kept,
    Removed,
}

/// Records the outputs of a foreign state.
pub async fn import_outputs(
    state: &State,
    outputs: &BTreeMap<Addr, NewOutput>,
    others: OtherOutputs,
) -> Result<(), StateError> {
    let plan = PlanId::for_edit(state.objects.world());
    let merging = state.merge_outputs(async |recorded| {
        let names = recorded.iter().map(|(name, _)| name.clone());
        let surplus: Vec<Addr> = names
            .filter(|it| others == OtherOutputs::Removed && !outputs.contains_key(it))
            .collect();
        surplus.iter().for_each(|name| recorded.remove(name, &plan));
        (outputs.iter()).for_each(|(name, new)| recorded.set(name, new.clone(), None));
        Ok::<_, StateError>(())
    });
    merging.await.map(drop)
}

/// Opens the state again, once all that a foreign state had is recorded. `tfstate` is given if that
/// was the one in the root's backend.
pub async fn finish_import(
    state: &State,
    tfstate: Option<&KnownTfstate>,
) -> Result<(), StateError> {
    mark_importing(state, None, tfstate).await?;
    state.keep_snapshot_current().await;
    Ok(())
}

/// Notes that the records are to count, whatever `tfstate` says.
pub async fn note_tfstate(state: &State, tfstate: &KnownTfstate) -> Result<(), StateError> {
    let note = |found: Option<&Meta>| {
        let mut meta = (found.cloned()).ok_or_else(|| StateError::NoState(state.location()))?;
        meta.tfstate = Some(tfstate.clone());
        Ok(Some(meta))
    };
    state.objects.meta().update(note).await?;
    state.keep_snapshot_current().await;
    Ok(())
}

/// Fills a new state that no other process can reach, and so takes no lock and keeps no log. The
/// state counts as not probed, which keeps a plan from writing to it.
pub async fn fill_stand_in(
    state: &State,
    lineage: &str,
    nodes: &BTreeMap<Addr, Imported>,
    outputs: &BTreeMap<Addr, NewOutput>,
) -> Result<(), StateError> {
    let objects = &state.objects;
    let key = objects.encryption().new_key()?;
    let mut meta = Meta::new(key.as_ref().map(|key| key.wrapped.clone()), objects.world());
    lineage.clone_into(&mut meta.lineage);
    objects.meta().overwrite(meta).await?;
    objects.encryption().switch_to(key);
    for (addr, imported) in nodes {
        let node = StoredNode {
            revision: 1,
            record: imported.record.clone(),
            deposed: imported.deposed.clone(),
            ..StoredNode::empty(addr)
        };
        let absent = objects.nodes().cached(addr);
        objects.nodes().swap(&absent, node).await?;
    }
    import_outputs(state, outputs, OtherOutputs::Removed).await
}

async fn mark_importing(
    state: &State,
    source: Option<&str>,
    tfstate: Option<&KnownTfstate>,
) -> Result<(), StateError> {
    let mark = |found: Option<&Meta>| {
        let unmarked = found.filter(|meta| meta.importing.as_deref() != source);
        Ok(unmarked.cloned().map(|mut meta| {
            meta.importing = source.map(str::to_owned);
            meta.tfstate = tfstate.cloned().or(meta.tfstate);
            meta
        }))
    };
    state.objects.meta().update(mark).await
}

impl Imported {
    fn apply(&self, node: &mut StoredNode, txn: &Transaction) {
        node.record = self.record.clone().map(|record| Record {
            txn: Some(txn.id().clone()),
            ..record
        });
        let is_replaced = |old: &Deposed| self.deposed.iter().any(|new| new.key == old.key);
        (node.deposed).retain(|old| !self.drops_deposed && !is_replaced(old));
        node.deposed.extend(self.deposed.iter().cloned());
        node.unsettled.clear();
        node.moved_to = None;
        node.revision += 1;
        txn.stamp(node, Checkpoint::Complete);
    }
}

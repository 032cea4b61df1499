//! Recording objects that were made elsewhere, under the same locks as an apply.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};

use super::edits::edit_claim;
use crate::graph::Addr;
use crate::state::error::StateError;
use crate::state::format::{
    Checkpoint, Deposed, Invocation, LogAction, Record, StoredNode, TxnKind,
};
use crate::state::objects::CONCURRENT_REQUESTS;
use crate::state::protocol::{Claim, State, Transaction, View, transact};

/// The objects to record at one address.
#[derive(Clone, Debug, Default)]
pub struct Imported {
    pub record: Option<Record>,
    pub deposed: Vec<Deposed>,
}

/// Replaces whatever record `view` shows at each address, and drops the node's unsettled calls.
/// Deposed objects that are there already stay. `summary` describes the import in the log.
pub async fn import(
    state: &State,
    view: &View,
    nodes: &BTreeMap<Addr, Imported>,
    summary: &str,
    invocation: &Invocation,
) -> Result<(), StateError> {
    state.make_ready(state.meta().await?.as_ref()).await?;
    let claim = Claim {
        kind: TxnKind::Import,
        ..edit_claim(state, view, nodes.keys())
    };
    let import = async |txn: &Transaction| {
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

impl Imported {
    fn apply(&self, node: &mut StoredNode, txn: &Transaction) {
        node.record = self.record.clone().map(|record| Record {
            txn: Some(txn.id().clone()),
            ..record
        });
        let is_replaced = |old: &Deposed| self.deposed.iter().any(|new| new.key == old.key);
        node.deposed.retain(|old| !is_replaced(old));
        node.deposed.extend(self.deposed.iter().cloned());
        node.unsettled.clear();
        node.moved_to = None;
        node.revision += 1;
        txn.stamp(node, Checkpoint::Complete);
    }
}

//! Writing the records of earlier revisions again, under the same locks as an apply.

use std::sync::Arc;

use futures::{StreamExt, stream};

use super::edits::edit_claim;
use super::history;
use crate::graph::Addr;
use crate::state::error::StateError;
use crate::state::format::{Checkpoint, Invocation, LogAction, Record, StoredNode, TxnId};
use crate::state::objects::CONCURRENT_REQUESTS;
use crate::state::protocol::{Claim, Expected, State, Transaction, View, transact};

/// What is to be brought back.
#[derive(Clone, Debug)]
pub enum RestorePoint {
    Revision(Addr, u64),
    /// Each node that the transaction changed, as the transaction found it.
    Before(TxnId),
}

/// A restore that can be shown, and then carried out.
pub struct Restore {
    /// The nodes whose records are not already as wanted.
    pub nodes: Vec<NodeRestore>,
    /// The state that `nodes` were compared with. Taking the locks checks that it is still so.
    pub view: View,
    point: RestorePoint,
}

pub struct NodeRestore {
    pub current: Arc<StoredNode>,
    pub wanted: Arc<StoredNode>,
    /// Somebody has changed the node after the transaction that is being undone.
    pub has_changed_since: bool,
}

impl Restore {
    pub async fn prepare(state: &State, point: RestorePoint) -> Result<Self, StateError> {
        let view = state.view().await?;
        let current = |addr: &Addr| {
            let found = view.node(addr).cloned();
            found.unwrap_or_else(|| Arc::new(StoredNode::empty(addr)))
        };
        let mut nodes = Vec::new();
        match &point {
            RestorePoint::Revision(addr, revision) => nodes.push(NodeRestore {
                current: current(addr),
                wanted: history::revision(state, addr, *revision).await?,
                has_changed_since: false,
            }),
            RestorePoint::Before(txn) => {
                for change in history::changes_of(state, txn).await?.1 {
                    let (current, revision) = (current(&change.logged.addr), change.logged.from);
                    let addr = change.logged.addr;
                    let not_kept = StateError::RevisionNotKept { addr, revision };
                    nodes.push(NodeRestore {
                        wanted: change.before.ok_or(not_kept)?,
                        // After a collection, a new record may have the revision of an old one.
                        has_changed_since: current.revision != change.logged.to
                            || current
                                .stamp
                                .as_ref()
                                .is_some_and(|stamp| stamp.txn != *txn),
                        current,
                    });
                }
            }
        }
        nodes.retain(|node| !node.is_as_wanted());
        Ok(Self { nodes, view, point })
    }

    /// Gives each node a new revision with the wanted records, and marks them to be read.
    pub async fn run(&self, state: &State, invocation: &Invocation) -> Result<(), StateError> {
        let restore = async |txn: &Transaction| {
            let writes = stream::iter(&self.nodes).map(|restore| {
                let apply = |node: &mut StoredNode| restore.apply(node, txn);
                txn.write_logged(&restore.current.addr, LogAction::Restore, apply)
            });
            // Every write is awaited, also after one has failed, so that none outlives the locks.
            let written: Vec<_> = writes.buffer_unordered(CONCURRENT_REQUESTS).collect().await;
            written.into_iter().collect::<Result<(), _>>()?;
            Ok(match &self.point {
                RestorePoint::Revision(addr, revision) => {
                    format!("restored revision {revision} of {addr}")
                }
                RestorePoint::Before(txn) => format!("restored the records from before {txn}"),
            })
        };
        transact(state, &self.claim(state), invocation, restore).await
    }

    /// To whoever builds on a record, giving it another object is the same as replacing it.
    fn claim(&self, state: &State) -> Claim {
        let (view, addrs) = (&self.view, self.nodes.iter().map(|node| &node.current.addr));
        let mut claim = edit_claim(state, view, addrs);
        claim.destroys = claim.writes.keys().cloned().collect();
        let depends =
            |node: &&Arc<StoredNode>| view.edges(node).any(|it| claim.destroys.contains(it));
        let dependents = view.nodes().filter(depends).map(|node| &node.addr);
        claim.dependents = Expected::of_each(view, dependents.collect());
        claim
    }
}

impl NodeRestore {
    fn is_as_wanted(&self) -> bool {
        let essence = |record: &Record| {
            let Record {
                type_name,
                object,
                dependencies,
                tainted,
                ..
            } = record.clone();
            (type_name, object, dependencies, tainted)
        };
        let (current, wanted) = (&self.current, &self.wanted);
        current.record.is_some() == wanted.record.is_some()
            && (current.records().map(essence)).eq(wanted.records().map(essence))
    }

    /// The node's unsettled calls stay, since a restore says nothing of what became of them.
    fn apply(&self, node: &mut StoredNode, txn: &Transaction) {
        // What is secret now was secret then, even if nobody had said so yet.
        let is_protected = node.record.as_ref().is_some_and(|it| it.prevent_destroy);
        let secrets = node.record.take().map(|record| record.sensitive);
        node.record = self.wanted.record.clone().map(|mut record| {
            record.sensitive.extend(secrets.into_iter().flatten());
            record.sensitive.sort();
            record.sensitive.dedup();
            Record {
                // With no hash, the next plan asks the provider even if it reads nothing.
                config_hash: None,
                refreshed_at: None,
                updated_at: txn.state().objects.world().now(),
                // Only a declaration lifts the protection.
                prevent_destroy: is_protected || record.prevent_destroy,
                ..record
            }
        });
        node.deposed.clone_from(&self.wanted.deposed);
        node.moved_to = None;
        node.revision += 1;
        txn.stamp(node, Checkpoint::Complete);
    }
}

//! A running transaction: its intents, its results, and the end that frees its nodes.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::lease::Lease;
use super::leftovers::Leftovers;
use super::{Ended, State, history, takeover};
use crate::graph::Addr;
use crate::state::error::{LostLock, StateError, Whereabouts};
use crate::state::format::{
    CallId, Checkpoint, Edit, Intent, LogAction, LogEntry, LoggedChange, Outdated, Phase, PlanId,
    Record, Stamp, StoredNode, TxnId, Unrecognised, Unrecorded, Verb,
};
use crate::state::objects::{Attempt, Image, Side, VersionedEntry, VersionedNode};

/// How long a result may exist only in memory. If the store has not taken it by then, a copy is
/// saved on this machine while the write goes on.
const SAVE_LOCALLY_AFTER: Duration = Duration::from_secs(1);

/// A transaction that has all of its locks. It must be finished with [`Transaction::end`] or
/// [`Transaction::conclude`]. If it is dropped, its locks stay until they are stale, as they do
/// after a crash.
pub struct Transaction {
    state: State,
    logged: VersionedEntry,
    lease: Lease,
    /// The locked nodes, as this transaction last wrote them.
    nodes: RefCell<BTreeMap<Addr, VersionedNode>>,
    /// What the log will list when the transaction ends.
    changes: RefCell<BTreeMap<Addr, LoggedChange>>,
    failed: RefCell<BTreeSet<Addr>>,
    /// What the history will have when it ends.
    revisions: RefCell<Vec<Arc<StoredNode>>>,
    /// Locked nodes that another transaction has marked to be read. They stay marked.
    marked_by_others: RefCell<BTreeSet<Addr>>,
    /// The leases of others, which it clears away when it ends.
    leftovers: Leftovers,
    store_failed: Cell<bool>,
}

impl Transaction {
    pub(super) fn new(
        state: State,
        logged: VersionedEntry,
        lease: Lease,
        nodes: BTreeMap<Addr, VersionedNode>,
        leftovers: Leftovers,
    ) -> Self {
        Self {
            state,
            logged,
            lease,
            nodes: RefCell::new(nodes),
            changes: RefCell::default(),
            failed: RefCell::default(),
            revisions: RefCell::default(),
            marked_by_others: RefCell::default(),
            leftovers,
            store_failed: Cell::new(false),
        }
    }

    pub fn id(&self) -> &TxnId {
        &self.logged.entry.id
    }

    pub(super) fn plan(&self) -> &PlanId {
        &self.logged.entry.plan
    }

    /// A node that this transaction locked, as it last wrote it.
    pub fn node(&self, addr: &Addr) -> Option<Arc<StoredNode>> {
        Some(self.nodes.borrow().get(addr)?.node.clone())
    }

    /// The state that the transaction runs in. Once a write has failed for a whole retry period,
    /// this is a handle that gives up quickly, so that clean-up does not wait as long again.
    pub fn state(&self) -> State {
        if self.store_failed.get() {
            self.state.with_short_retries()
        } else {
            self.state.clone()
        }
    }

    /// Stores that a call is about to be made. The provider may be called only if this succeeds.
    pub async fn intend(
        &self,
        addr: &Addr,
        action: Verb,
        dependencies: Vec<Addr>,
        outdates: Outdated,
    ) -> Result<Intent, StateError> {
        let world = self.state.objects.world();
        let intent = Intent {
            call: CallId::new(world),
            txn: self.id().clone(),
            action,
            dependencies,
            outdates,
            since: world.now(),
            unrecognised: Unrecognised::new(),
        };
        let written = self.write(addr, |node| node.in_flight = Some(Box::new(intent.clone())));
        written.await.map(|()| intent)
    }

    /// Clears the intent of a call that was not made, or is known to have changed nothing.
    pub async fn withdraw(&self, addr: &Addr) -> Result<(), StateError> {
        self.write(addr, |node| node.in_flight = None).await
    }

    /// Stores that the result of the call in flight is unknown.
    pub async fn unsettle(&self, addr: &Addr) -> Result<(), StateError> {
        self.write_logged(addr, LogAction::Unsettled, StoredNode::unsettle)
            .await
    }

    /// Notes the objects that a change outdates, for a change that has no intent to carry them.
    pub async fn outdate(&self, addr: &Addr, objects: Outdated) -> Result<(), StateError> {
        self.write(addr, |node| node.outdates.extend(objects)).await
    }

    /// Makes the next plan read the node. Its revision stays, so this needs no lock, and works on
    /// a node that another transaction holds.
    pub async fn mark_unread(&self, addr: &Addr) -> Result<(), StateError> {
        if self.node(addr).is_some() {
            return self.write(addr, forget_read).await;
        }
        let mark = |node: &StoredNode| {
            node.record.as_ref()?.refreshed_at?;
            let mut node = node.clone();
            forget_read(&mut node);
            Some(node)
        };
        let nodes = self.state.objects.nodes();
        nodes.update_from(nodes.cached(addr), mark).await.map(drop)
    }

    /// Records a change that needed no intent, because it changed no real object.
    pub async fn rewrite(
        &self,
        addr: &Addr,
        action: LogAction,
        edit: &Edit,
        checkpoint: Checkpoint,
    ) -> Result<(), StateError> {
        let apply = |node: &mut StoredNode| self.apply(node, edit, None, Some(checkpoint));
        self.write_logged(addr, action, apply).await
    }

    /// Records the result of the call that `intent` announced. If that fails, the result is saved
    /// on its own for `pravo state recover`, and the error says where.
    ///
    /// `checkpoint` is `None` for a result that is not what was planned. The node is then not
    /// stamped, so the plan is stale from here on.
    pub async fn record(
        &self,
        addr: &Addr,
        intent: &Intent,
        action: LogAction,
        edit: Edit,
        checkpoint: Option<Checkpoint>,
    ) -> Result<(), StateError> {
        let result = Unrecorded {
            addr: addr.clone(),
            intent: intent.clone(),
            revision: self.revision(addr),
            edit,
            unrecognised: Unrecognised::new(),
        };
        let call = Some(&intent.call);
        let apply = |node: &mut StoredNode| self.apply(node, &result.edit, call, checkpoint);
        let mut write = std::pin::pin!(self.write_logged(addr, action, apply));
        let prompt_outcome = tokio::time::timeout(SAVE_LOCALLY_AFTER, &mut write).await;
        if matches!(prompt_outcome, Ok(Ok(()))) {
            return Ok(());
        }
        let saved_results = self.state.objects.saved_results();
        let local = saved_results.save_locally(&result).await;
        let outcome = match prompt_outcome {
            Ok(outcome) => outcome,
            Err(_) => write.await,
        };
        let Err(error) = outcome else {
            saved_results.delete_locally(&result).await;
            return Ok(());
        };
        let objects = self.state().objects;
        let shared = objects.saved_results().save_in_store(&result).await;
        if !error.is_lock_lost()
            && let Err(marking) = self.unsettle(addr).await
        {
            tracing::info!("{addr} stays in flight: {marking}");
        }
        Err(StateError::Unrecorded {
            addr: addr.clone(),
            source: Box::new(error),
            kept: whereabouts(&result, [local, shared]),
        })
    }

    /// Has the log say, once the transaction ends, that the changes of these nodes failed.
    pub fn note_failures(&self, addrs: &BTreeSet<Addr>) {
        self.failed.borrow_mut().extend(addrs.iter().cloned());
    }

    /// Ends the transaction in `phase`. That one write frees all of its nodes.
    ///
    /// Fails with [`StateError::LockLost`] if the transaction was revoked while it ran.
    pub async fn end(self, phase: Phase, summary: &str) -> Result<(), StateError> {
        self.conclude(phase, summary).await?.release_lease().await;
        Ok(())
    }

    /// The same, except that on success the caller releases the lease.
    pub async fn conclude(self, phase: Phase, summary: &str) -> Result<Ended, StateError> {
        let state = self.state();
        let objects = &state.objects;
        let changes: Vec<LoggedChange> = self.changes.take().into_values().collect();
        let (ended, failed) = (objects.world().now(), self.failed.take());
        let end = |entry: &LogEntry| LogEntry {
            phase,
            ended: Some(ended),
            summary: Some(summary.to_owned()),
            changes: changes.clone(),
            failed: failed.clone(),
            ..entry.clone()
        };
        // If this fails the locks stay, and whoever takes them over completes the history.
        let image = Image::new(Some(end(&self.logged.entry)), self.revisions.take());
        history::keep(objects, &self.logged.entry.id, Side::After, &image).await?;
        let ran = self.logged.entry.ran;
        let update = objects
            .log()
            .update(self.logged, |entry| match entry.phase {
                Phase::Locking | Phase::Running => Some(end(entry)),
                Phase::Revoked if !entry.stopped => Some(LogEntry {
                    stopped: true,
                    ..entry.with_changes(&changes).unwrap_or(entry.clone())
                }),
                _ => None,
            });
        // The snapshot copies only what is in the store already, so it need not wait for the end.
        let copy = async {
            if ran && let Err(error) = objects.snapshot().catch_up().await {
                tracing::info!("the snapshot will be tried once more: {error}");
            }
        };
        let (updated, ()) = tokio::join!(update, copy);
        let entry = updated?.entry;
        // If we were revoked, the lease may go only after the fence. Whoever revoked us may have
        // died before fencing, so we do it ourselves.
        takeover::fence(objects, &entry).await?;
        objects.log().remember_ended(&entry.id);
        // The lease also stays until the snapshot has our work. While it is there, readers check
        // the nodes against our entry, and the next writer does this in our place.
        let copied = if entry.ran {
            self.leftovers.update_snapshot_and_clear(objects).await
        } else {
            Ok(())
        };
        if entry.needs_fence() {
            self.lease.release(objects).await;
            return Err(StateError::LockLost(LostLock::Transaction(entry.id)));
        }
        if let Err(error) = &copied {
            tracing::info!("the lease was left behind, and holds nothing: {error}");
        }
        Ok(Ended {
            state,
            nodes: self.nodes.into_inner(),
            lease: Cell::new(copied.is_ok().then_some(self.lease)),
        })
    }

    /// Notes on `node` how far this transaction's plan has got with it. A complete change also
    /// ends the node's reservation.
    pub(in crate::state) fn stamp(&self, node: &mut StoredNode, checkpoint: Checkpoint) {
        node.stamp = Some(Stamp {
            plan: self.plan().clone(),
            txn: self.id().clone(),
            revision: node.revision,
            checkpoint,
            unrecognised: Unrecognised::new(),
        });
        if checkpoint == Checkpoint::Complete {
            node.reservation = None;
        }
    }

    /// Like [`Self::write`], and lists the node in the log. A node that is written several times
    /// is listed once, with the last action and the revisions before the first and after the last.
    pub(in crate::state) async fn write_logged(
        &self,
        addr: &Addr,
        action: LogAction,
        change: impl FnOnce(&mut StoredNode),
    ) -> Result<(), StateError> {
        let old = self.locked(addr)?.node;
        let attributed = |node: &mut StoredNode| {
            change(node);
            node.attribute_to(self.id(), &old);
        };
        self.write(addr, attributed).await?;
        let written = self.locked(addr)?.node;
        let logged = written.change_by(self.id(), action);
        (self.changes.borrow_mut()).extend(logged.map(|logged| (addr.clone(), logged)));
        self.revisions.borrow_mut().push(written);
        Ok(())
    }

    /// Changes a locked node. One conditional write both checks the lock and stores the change.
    pub(in crate::state) async fn write(
        &self,
        addr: &Addr,
        change: impl FnOnce(&mut StoredNode),
    ) -> Result<(), StateError> {
        let held = self.locked(addr)?;
        let mut node = StoredNode::clone(&held.node);
        change(&mut node);
        let written = self.swap_while_held(held, node).await;
        if written.is_err() {
            self.store_failed.set(true);
        }
        let written = written?.ok_or_else(|| lock_lost(addr))?;
        self.nodes.borrow_mut().insert(addr.clone(), written);
        Ok(())
    }

    /// The node as this transaction last wrote it. Fails if the transaction never locked it.
    pub(super) fn locked(&self, addr: &Addr) -> Result<VersionedNode, StateError> {
        let held = self.nodes.borrow().get(addr).cloned();
        held.ok_or_else(|| lock_lost(addr))
    }

    fn revision(&self, addr: &Addr) -> u64 {
        self.node(addr).map_or(0, |node| node.revision)
    }

    fn apply(
        &self,
        node: &mut StoredNode,
        edit: &Edit,
        call: Option<&CallId>,
        checkpoint: Option<Checkpoint>,
    ) {
        edit.apply(node, call);
        node.end_call();
        if let Some(checkpoint) = checkpoint {
            node.unsettled.clear();
            self.stamp(node, checkpoint);
        }
    }

    /// Writes `node` over `held`. Returns `None` if the lock was taken away first.
    async fn swap_while_held(
        &self,
        mut held: VersionedNode,
        mut node: StoredNode,
    ) -> Result<Option<VersionedNode>, StateError> {
        let (objects, addr) = (self.state().objects, node.addr.clone());
        let attempt = async || {
            if self.marked_by_others.borrow().contains(&addr) {
                forget_read(&mut node);
            }
            if let Some(written) = objects.nodes().swap(&held, node.clone()).await? {
                return Ok(Attempt::Done(Some(written)));
            }
            let found = objects.nodes().fetch(&addr).await?;
            if found.node.holder.as_ref() != Some(self.id()) {
                // We have been fenced. Our write may still have landed just before the fence, with
                // its reply lost. The stamp shows that.
                let landed = node.stamp != held.node.stamp && found.node.stamp == node.stamp;
                return Ok(Attempt::Done(landed.then(|| held.with_node(node.clone()))));
            }
            // The node is still ours, which leaves three causes. One is that somebody is destroying
            // an object that may be the same as ours, and has marked the node to be read.
            if found.node.record.as_ref().is_some_and(Record::is_unread) {
                self.marked_by_others.borrow_mut().insert(addr.clone());
            }
            // Another is that an earlier write of ours landed after we had given up on it. If that
            // recorded something, it must stand.
            if found.node.revision > held.node.revision {
                return Ok(Attempt::Done(Some(found)));
            }
            // The last is that somebody cancelled the reservation, which needs no lock.
            if held.node.reservation.is_some() && found.node.reservation.is_none() {
                node.reservation = None;
            }
            held = found;
            Ok(Attempt::Retry)
        };
        objects.nodes().retry(&addr, attempt).await
    }
}

fn forget_read(node: &mut StoredNode) {
    if let Some(record) = &mut node.record {
        record.refreshed_at = None;
    }
}

fn lock_lost(addr: &Addr) -> StateError {
    StateError::LockLost(LostLock::Node(addr.clone()))
}

/// Where `result` is after the attempts to save it, each of which gave a location or failed.
fn whereabouts(result: &Unrecorded, attempts: [Result<String, StateError>; 2]) -> Whereabouts {
    if attempts.iter().any(Result::is_ok) {
        let copies = attempts.into_iter().flatten().collect();
        return Whereabouts::Saved { copies };
    }
    let object_id = result.edit.record().and_then(|record| record.object.id());
    Whereabouts::Lost {
        object_id: object_id.map(str::to_owned),
        causes: attempts.into_iter().filter_map(Result::err).collect(),
    }
}

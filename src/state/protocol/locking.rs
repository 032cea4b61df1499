//! From a claim to a running transaction: begin, lock, and check the inputs.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashSet};

use futures::{StreamExt, stream};

use super::early_leases::EarlyLeases;
use super::holders::Leases;
use super::lease::Lease;
use super::leftovers::Leftovers;
use super::{
    Claim, Expected, Holder, LockMode, State, Transaction, View, collector, history, idle, moves,
    takeover,
};
use crate::graph::Addr;
use crate::state::conflict::Conflict;
use crate::state::error::StateError;
use crate::state::format::{
    Invocation, LogEntry, Meta, Phase, StoredNode, TxnId, TxnKind, Unrecognised,
};
use crate::state::objects::{
    Attempt, CONCURRENT_REQUESTS, Image, Side, VersionedEntry, VersionedNode,
};
use crate::state::rejection::{Hold, Rejection};

/// See [`State::begin`].
pub async fn begin(
    state: &State,
    claim: &Claim,
    invocation: &Invocation,
) -> Result<(Transaction, View), StateError> {
    // Contents that were read ahead would not show this transaction's writes.
    state.read_ahead.cancel();
    let entry = new_entry(state, claim, invocation);
    let lease = Lease::acquire(&state.objects, &entry.id, state.lease_length).await?;
    let logged = state.objects.log().create(entry).await?;
    let locker = Locker {
        state,
        claim,
        own: &logged,
        released: RefCell::default(),
        checking_holder: tokio::sync::Mutex::new(()),
    };
    match locker.run().await {
        Ok(Running {
            logged,
            nodes,
            view,
            leftovers,
        }) => {
            let txn = Transaction::new(state.clone(), logged, lease, nodes, leftovers);
            Ok((txn, view))
        }
        Err(error) => {
            let phase = match error {
                StateError::Rejected(_) | StateError::Stale(_) => Phase::Rejected,
                _ => Phase::Failed,
            };
            let state = state.with_short_retries();
            let failed =
                Transaction::new(state, logged, lease, BTreeMap::new(), Leftovers::default());
            if let Err(ending) = failed.end(phase, &error.to_string()).await {
                tracing::info!("ending a transaction that never ran: {ending}");
            }
            Err(error)
        }
    }
}

/// Runs `work` in a transaction of its own, creating the state if need be, and ends the
/// transaction whether `work` succeeds or not. `work` returns the summary for the log.
pub async fn transact(
    state: &State,
    claim: &Claim,
    invocation: &Invocation,
    work: impl AsyncFnOnce(&Transaction) -> Result<String, StateError>,
) -> Result<(), StateError> {
    state.make_ready(state.meta().await?.as_ref()).await?;
    let (txn, _) = state.begin(claim, invocation).await?;
    let done = work(&txn).await;
    let ended = match &done {
        Ok(summary) if claim.kind == TxnKind::Plan => txn.end(Phase::Planned, summary).await,
        Ok(summary) => txn.end(Phase::Applied, summary).await,
        Err(error) => txn.end(Phase::Failed, &error.to_string()).await,
    };
    done.and(ended)
}

fn new_entry(state: &State, claim: &Claim, invocation: &Invocation) -> LogEntry {
    let world = state.objects.world();
    let started = world.now();
    LogEntry {
        write: String::new(),
        id: TxnId::new(started, world),
        kind: claim.kind,
        phase: Phase::Locking,
        invocation: invocation.clone(),
        plan: claim.plan.clone(),
        started,
        ended: None,
        lease_ms: u64::try_from(state.lease_length.as_millis()).unwrap_or(u64::MAX),
        ran: false,
        epoch: None,
        stopped: false,
        unlocked: state.lock_mode == LockMode::Ignored,
        writes: claim.writes.keys().cloned().collect(),
        reads: claim.reads.keys().cloned().collect(),
        destroys: claim.destroys.clone(),
        revoked_by: None,
        summary: None,
        changes: Vec::new(),
        failed: Default::default(),
        unrecognised: Unrecognised::new(),
    }
}

/// A transaction that is not in the phase that it put itself in has been revoked.
fn ensure_in_phase(own: &LogEntry, phase: Phase) -> Result<(), StateError> {
    if own.phase == phase {
        return Ok(());
    }
    let by = own.revoked_by.clone();
    Err(Rejection::Preempted { by }.into())
}

type LockedNodes = BTreeMap<Addr, VersionedNode>;

/// Takes one transaction from `locking` to `running`.
struct Locker<'a> {
    state: &'a State,
    claim: &'a Claim,
    /// Our own entry in the log.
    own: &'a VersionedEntry,
    /// Transactions that are known not to be in our way. That is final, so it is safe to cache.
    released: RefCell<HashSet<TxnId>>,
    /// Held while a holder is looked up. Many nodes share a last holder, and taking turns means
    /// that only the first of them asks the store about it.
    checking_holder: tokio::sync::Mutex<()>,
}

/// What a transaction starts to run with.
struct Running {
    logged: VersionedEntry,
    nodes: LockedNodes,
    view: View,
    leftovers: Leftovers,
}

/// Whether a node that nobody holds can be locked.
enum Lockable {
    /// This is the node as it must be written.
    Yes(Box<StoredNode>),
    /// It is reserved, or is not as the plan expects.
    No(StateError),
}

impl<'a> Locker<'a> {
    async fn run(&self) -> Result<Running, StateError> {
        ensure_in_phase(&self.own.entry, Phase::Locking)?;
        // We wrote our lease and now read `meta.json`. A rekey, a copy or a collection marks
        // `meta.json` and then lists the leases. So at least one of us sees the other.
        let (meta, rivals, (), ()) = tokio::join!(
            collector::unmarked_meta(self.state, &self.own.entry),
            self.list_rivals(),
            self.state.locks().note_ended(self.last_holders()),
            // A lock that raced with one of those writes would be refused, and cost a retry.
            self.state.finish_writing_back()
        );
        let meta = meta?;
        if let Some(conflict) = (self.claim).lineage_conflict(meta.as_ref(), &self.state.location())
        {
            return Err(StateError::Stale(vec![conflict]));
        }
        let nodes = self.lock_all().await?;
        let (view, leftovers) = self.check_inputs(rivals?).await?;
        let running = |entry: &LogEntry| LogEntry {
            phase: Phase::Running,
            ran: true,
            epoch: meta.as_ref().map(Meta::epoch),
            ..entry.clone()
        };
        let start_running =
            |entry: &LogEntry| (entry.phase == Phase::Locking).then(|| running(entry));
        let recorded = nodes.values().map(|locked| locked.node.clone());
        let recorded = recorded.filter(|node| node.revision > 0 && !self.claim.keeps_records);
        let image = Image::new(Some(running(&self.own.entry)), recorded);
        // Both must land before the first change, in either order.
        let objects = &self.state.objects;
        let (logged, kept) = tokio::join!(
            objects.log().update(self.own.clone(), start_running),
            history::keep(objects, &self.own.entry.id, Side::Before, &image)
        );
        let logged = logged?;
        ensure_in_phase(&logged.entry, Phase::Running)?;
        kept.map(|()| Running {
            logged,
            nodes,
            view,
            leftovers,
        })
    }

    /// We wrote our entry and now list the leases, and so does each rival. So of two transactions,
    /// at least one sees the other, whether or not either has its locks yet.
    async fn list_rivals(&self) -> Result<EarlyLeases<'a>, StateError> {
        EarlyLeases::list(self.state, Some(self.own)).await
    }

    /// Who last held the nodes that we are about to lock, as far as the cache knows.
    fn last_holders(&self) -> impl Iterator<Item = TxnId> {
        let (nodes, addrs) = (self.state.objects.nodes(), self.claim.writes.keys());
        let holders = addrs.filter_map(|addr| nodes.cached(addr).node.holder.clone());
        BTreeSet::from_iter(holders).into_iter()
    }

    /// After the first failure no more attempts are started, but those under way are awaited.
    async fn lock_all(&self) -> Result<LockedNodes, StateError> {
        let given_up = Cell::new(false);
        let mut outcomes = stream::iter(&self.claim.writes)
            .take_while(|_| std::future::ready(!given_up.get()))
            .map(|(addr, expected)| self.lock(addr, expected))
            .buffered(CONCURRENT_REQUESTS);
        let (mut nodes, mut conflicts, mut failure) = (BTreeMap::new(), Vec::new(), None);
        while let Some(outcome) = outcomes.next().await {
            given_up.set(given_up.get() || outcome.is_err());
            match outcome {
                Ok(locked) => drop(nodes.insert(locked.node.addr.clone(), locked)),
                Err(StateError::Stale(found)) => conflicts.extend(found),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        match failure {
            Some(error) => Err(error),
            None if conflicts.is_empty() => Ok(nodes),
            None => Err(StateError::Stale(conflicts)),
        }
    }

    async fn lock(&self, addr: &Addr, expected: &Expected) -> Result<VersionedNode, StateError> {
        let nodes = self.state.objects.nodes();
        // Starting from the cached copy saves a read. That is safe only for a conditional write,
        // which is refused if the copy is out of date.
        let mut cached = self.enforces_locks().then(|| nodes.cached(addr));
        let attempt = async || {
            let current = match cached.take() {
                Some(cached) => cached,
                None => nodes.fetch(addr).await?,
            };
            self.try_lock(addr, current, expected).await
        };
        nodes.retry(addr, attempt).await
    }

    async fn try_lock(
        &self,
        addr: &Addr,
        current: VersionedNode,
        expected: &Expected,
    ) -> Result<Attempt<VersionedNode>, StateError> {
        let nodes = self.state.objects.nodes();
        if let Some(holder) = &current.node.holder {
            if *holder == self.own.entry.id {
                return Ok(Attempt::Done(current));
            }
            if !self.was_released_by(holder, addr).await? {
                return Ok(Attempt::Retry);
            }
        }
        match self.check_lockable(&current.node, expected).await? {
            Lockable::Yes(node) => Ok(Attempt::done_if(nodes.swap(&current, *node).await?)),
            // Our copy may be from before the last holder let go. So we give up only if a fresh
            // read shows the same node.
            Lockable::No(reason) if nodes.fetch(addr).await?.node == current.node => Err(reason),
            Lockable::No(_) => Ok(Attempt::Retry),
        }
    }

    async fn check_lockable(
        &self,
        free: &StoredNode,
        expected: &Expected,
    ) -> Result<Lockable, StateError> {
        let (own, objects) = (&self.own.entry, &self.state.objects);
        if let Some(reservation) = &free.reservation
            && !reservation.admits(own)
            && self.enforces_locks()
            && reservation.until > objects.store_time().await?
        {
            let rejection = Rejection::Reserved {
                addr: free.addr.clone(),
                reservation: reservation.clone(),
            };
            return Ok(Lockable::No(rejection.into()));
        }
        let mut node = free.clone();
        moves::resolve_interrupted(objects, &mut node).await?;
        let difference = |node: &StoredNode| expected.difference(&free.addr, Some(node), &own.plan);
        // With locks ignored, the plan may have seen a live holder's call in flight. Unsettling
        // that call below changes the node, which must not make the plan stale.
        let overrides_holder = !self.enforces_locks() && difference(&node).is_none();
        // A call is still in flight if its holder ended without being able to write the node, or
        // is being overridden.
        if node.in_flight.is_some() {
            node.unsettle();
        }
        node.holder = Some(own.id.clone());
        Ok(match difference(&node).filter(|_| !overrides_holder) {
            Some(changed) => Lockable::No(StateError::Stale(vec![Conflict::Changed(changed)])),
            None => Lockable::Yes(Box::new(node)),
        })
    }

    /// Whether `txn`, the last holder of `addr`, was already out of our way. If it was not, this
    /// displaces it and returns false, since the node must then be read again. It fails with a
    /// rejection if `txn` cannot be displaced.
    async fn was_released_by(&self, txn: &TxnId, addr: &Addr) -> Result<bool, StateError> {
        let _turn = self.checking_holder.lock().await;
        if self.released.borrow().contains(txn) {
            return Ok(true);
        }
        let holder = self.state.locks().holder(txn).await?;
        let holder = holder.filter(|holder| !self.ignores(holder));
        if let Some(holder) = &holder
            && !self.displace(holder).await?
        {
            return Err(holder.blocks(addr, Hold::Locked).into());
        }
        self.released.borrow_mut().insert(txn.clone());
        Ok(holder.is_none())
    }

    /// Tries to get `holder` out of our way, and returns whether it is. A stale holder is taken
    /// over. A live one gives way only if it is younger than we are and is still locking, which
    /// gives every race a winner.
    async fn displace(&self, holder: &Holder) -> Result<bool, StateError> {
        let (own, other) = (&self.own.entry, holder.entry());
        if holder.stale {
            let locks = self.state.locks();
            return locks.take_over(holder, &own.describe()).await.map(|_| true);
        }
        if other.phase == Phase::Locking && (own.started, &own.id) < (other.started, &other.id) {
            let rival = holder.logged.clone();
            return takeover::preempt(&self.state.objects, rival, &own.describe()).await;
        }
        Ok(false)
    }

    /// Checks what the claim relies on and has not locked, and returns the view that it checked.
    ///
    /// The leases are listed before the nodes. So a rival is either still among the holders, or
    /// has already written all that it ever will, which the view then shows.
    async fn check_inputs(
        &self,
        mut rivals: EarlyLeases<'a>,
    ) -> Result<(View, Leftovers), StateError> {
        let own = &self.own.entry;
        // Locking took time, and nobody is displaced or blamed on the word of an old listing.
        if !self.has_no_conflicts(&rivals.leases) {
            rivals = self.list_rivals().await?;
            self.displace_conflicting(&rivals.leases).await?;
            // Displacing has changed the leases, so `read_view` must list them again.
            rivals.mark_outdated();
        }
        let mut view = self.read_view(&rivals).await?;
        // An edit that relies on nothing but its own nodes can be made beside damage to others.
        if own.kind != TxnKind::Edit || !own.reads.is_empty() || !own.destroys.is_empty() {
            view = view.whole()?;
        }
        let conflicts = match self.state.lock_mode {
            LockMode::Enforced => self.claim.conflicts_once_locked(&view),
            LockMode::Ignored => self.claim.conflicts(&view),
        };
        if conflicts.is_empty() {
            let leftovers = Leftovers::among(rivals.leases, &view, self.state.lease_length);
            Ok((view, leftovers))
        } else {
            Err(StateError::Stale(conflicts))
        }
    }

    /// The holders among `leases` that we have to respect.
    fn others<'l>(&self, leases: &'l Leases) -> impl Iterator<Item = &'l Holder> {
        let holders = leases.holders.iter();
        holders.filter(|holder| holder.entry().id != self.own.entry.id && !self.ignores(holder))
    }

    /// Whether every other holder is alive, and neither destroys what we read nor the reverse.
    fn has_no_conflicts(&self, leases: &Leases) -> bool {
        let is_harmless = |it: &Holder| !it.stale && self.clash_with(it.entry()).is_none();
        leases.damaged.is_empty() && self.others(leases).all(is_harmless)
    }

    /// Displaces the holders that we clash with, and the stale ones that hold what we read.
    async fn displace_conflicting(&self, leases: &Leases) -> Result<(), StateError> {
        leases.ensure_sound()?;
        for holder in self.others(leases) {
            let other = holder.entry();
            if let Some((addr, how)) = self.clash_with(other) {
                if !self.displace(holder).await? {
                    return Err(holder.blocks(addr, how).into());
                }
            } else if holder.stale && !other.writes.is_disjoint(&self.own.entry.reads) {
                self.displace(holder).await?;
            }
        }
        Ok(())
    }

    /// Reads the nodes, by listing them unless the state has been idle.
    async fn read_view(&self, rivals: &EarlyLeases<'a>) -> Result<View, StateError> {
        let (own, leases) = (&self.own.entry.id, &rivals.leases);
        let nodes = match idle::nodes_if_alone(self.state, self.claim, own, leases).await? {
            Some(nodes) => nodes,
            None => self.state.objects.nodes().all().await?,
        };
        let leases = rivals.for_nodes(&nodes).await?;
        Ok(View::with_leases(self.state, nodes, leases).await?.0)
    }

    /// A node that one of the two transactions destroys and the other reads.
    fn clash_with<'e>(&'e self, other: &'e LogEntry) -> Option<(&'e Addr, Hold)> {
        let (own, nodes) = (&self.own.entry, self.state.objects.nodes());
        // Another part of our own plan may still be running after it has finished the replacement
        // that we depend on. That is no clash.
        let is_finished = |addr: &Addr| {
            other.plan == own.plan && nodes.cached(addr).node.completed_by(&own.plan).is_some()
        };
        let mut destroyed_inputs = other.destroys.intersection(&own.reads);
        if let Some(addr) = destroyed_inputs.find(|addr| !is_finished(addr)) {
            return Some((addr, Hold::BeingDestroyed));
        }
        let addr = other.reads.intersection(&own.destroys).next()?;
        Some((addr, Hold::BeingBuiltOn))
    }

    fn enforces_locks(&self) -> bool {
        self.state.lock_mode == LockMode::Enforced
    }

    /// With locks ignored, live holders are passed over. Stale ones are still taken over.
    fn ignores(&self, holder: &Holder) -> bool {
        !self.enforces_locks() && !holder.stale
    }
}

//! All nodes at about one moment, as a plan sees them.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::early_leases::EarlyLeases;
use super::holders::Leases;
use super::{Holder, State};
use crate::graph::Addr;
use crate::state::error::{Damage, StateError};
use crate::state::format::{LogEntry, Mode, Record, StoredNode, TxnId};
use crate::state::objects::{DamagedNode, FoundNodes, NodeKey, Objects, VersionedNode};

/// Every node of a state, shown as the next transaction to lock it will find it.
///
/// The nodes of a stale holder appear as they will be once fenced, and a move that was cut short
/// appears finished. So the clean-up after a crash does not make a plan from this view stale.
#[derive(Clone, Default)]
pub struct View {
    /// Sorted by address.
    nodes: IndexMap<Addr, ViewedNode, FxBuildHasher>,
    /// The nodes that say where they have moved to. They are few, so most edges need no search.
    moved: FxHashSet<Addr>,
    /// These are not among `nodes`.
    damaged_nodes: Vec<DamagedNode>,
    /// Transactions that have a lease and no readable entry, so that their locks cannot be shown.
    damaged_holders: Vec<(TxnId, Damage)>,
}

#[derive(Clone)]
struct ViewedNode {
    /// As it is in the store.
    stored: VersionedNode,
    /// As the view shows it.
    shown: Arc<StoredNode>,
    lock: LockStatus,
}

#[derive(Clone, Copy, PartialEq)]
enum LockStatus {
    Free,
    Live,
    Stale,
}

impl ViewedNode {
    fn new(stored: VersionedNode, lock: LockStatus) -> Self {
        let mut shown = stored.node.clone();
        if lock == LockStatus::Stale || (lock == LockStatus::Free && shown.in_flight.is_some()) {
            Arc::make_mut(&mut shown).unsettle();
        }
        Self {
            stored,
            shown,
            lock,
        }
    }
}

impl View {
    /// The view of the nodes that `reading` gives.
    pub(super) async fn read(
        state: &State,
        reading: impl Future<Output = Result<FoundNodes, StateError>>,
    ) -> Result<Self, StateError> {
        // The snapshot usually names every holder, so the leases need not wait for the nodes.
        let early_leases = async {
            state.objects.snapshot().load().await.ok()?;
            EarlyLeases::list(state, None).await.ok()
        };
        let (nodes, early) = tokio::try_join!(biased; reading, async { Ok(early_leases.await) })?;
        let leases = match early {
            Some(early) => early.for_nodes(&nodes).await?,
            None => state.locks().leases().await?,
        };
        Ok(Self::with_leases(state, nodes, leases).await?.0)
    }

    /// The view of `nodes`, which have just been read, and the leases that it goes by.
    pub(super) async fn of(state: &State, nodes: FoundNodes) -> Result<(Self, Leases), StateError> {
        // The holders are read after the nodes. A lease is deleted only after its locks are
        // released, so a holder that a node names and this list lacks has let go of the node.
        let leases = state.locks().leases().await?;
        Self::with_leases(state, nodes, leases).await
    }

    /// The same for a caller that has listed the leases since each holder that `nodes` name began.
    pub(super) async fn with_leases(
        state: &State,
        nodes: FoundNodes,
        mut leases: Leases,
    ) -> Result<(Self, Leases), StateError> {
        let mut viewed = IndexMap::with_capacity_and_hasher(nodes.sound.len(), FxBuildHasher);
        for mut stored in nodes.sound {
            // A call in flight with no holder usually means that the holder finished between the
            // two reads. Only if the node has not changed was the call really abandoned.
            while stored.node.in_flight.is_some()
                && lock_status(&stored.node, &leases.holders) == LockStatus::Free
            {
                let again = state.objects.nodes().fetch(&stored.node.addr).await?;
                if again.node.write == stored.node.write {
                    break;
                }
                stored = again;
                if stored.node.in_flight.is_some() {
                    leases = state.locks().leases().await?;
                }
            }
            let lock = lock_status(&stored.node, &leases.holders);
            viewed.insert(stored.node.addr.clone(), ViewedNode::new(stored, lock));
        }
        viewed.sort_unstable_keys();
        let mut view = Self {
            nodes: viewed,
            moved: FxHashSet::default(),
            damaged_nodes: nodes.damaged,
            damaged_holders: Vec::new(),
        };
        view.check_against(&state.objects, &leases).await?;
        view.finish_moves();
        let moved = view.nodes().filter(|node| node.moved_to.is_some());
        view.moved = moved.map(|node| node.addr.clone()).collect();
        Ok((view, leases))
    }

    /// The view, unless anything that it should show is damaged.
    pub(super) fn whole(self) -> Result<Self, StateError> {
        let first = self.damage().next().cloned();
        first.map_or(Ok(self), |damage| Err(damage.into()))
    }

    /// What a [partial view](State::partial_view) could not read.
    pub fn damage(&self) -> impl Iterator<Item = &Damage> {
        let of_holders = self.damaged_holders.iter().map(|(_, damage)| damage);
        (self.damaged_nodes.iter().map(|node| &node.damage)).chain(of_holders)
    }

    /// The addresses of the damaged nodes that had an object, or may have had one.
    pub fn damaged_records(&self) -> impl Iterator<Item = Addr> {
        let damaged = self.damaged_nodes.iter();
        let occupied = damaged.filter(|node| node.copy.as_ref().is_none_or(|it| it.is_occupied()));
        occupied.filter_map(DamagedNode::addr)
    }

    /// Fails if the node `addr` is damaged.
    pub fn ensure_sound(&self, addr: &Addr) -> Result<(), StateError> {
        let mut damaged = self.damaged_nodes.iter();
        match damaged.find(|node| node.key == NodeKey::of(addr)) {
            Some(node) => Err(node.damage.clone().into()),
            None => Ok(()),
        }
    }

    pub(in crate::state) fn damaged_nodes(&self) -> &[DamagedNode] {
        &self.damaged_nodes
    }

    pub(in crate::state) fn damaged_holders(&self) -> &[(TxnId, Damage)] {
        &self.damaged_holders
    }

    /// The node at `addr`, which may be a tombstone.
    pub fn node(&self, addr: &Addr) -> Option<&Arc<StoredNode>> {
        self.nodes.get(addr).map(|viewed| &viewed.shown)
    }

    pub fn record(&self, addr: &Addr) -> Option<&Record> {
        self.node(addr)?.record.as_ref()
    }

    /// Sorted by address, tombstones included.
    pub fn nodes(&self) -> impl Iterator<Item = &Arc<StoredNode>> {
        self.nodes.values().map(|viewed| &viewed.shown)
    }

    /// The current records, sorted by address. Deposed objects are left out.
    pub fn records(&self) -> impl Iterator<Item = (&Addr, &Record)> {
        let nodes = self.nodes();
        nodes.filter_map(|node| Some((&node.addr, node.record.as_ref()?)))
    }

    /// A node that already manages the object of `new`: one with its type, provider and id.
    pub fn owner_of(&self, new: &Record) -> Option<&Addr> {
        let id = new.object.id()?;
        let (addr, _) = self.records().find(|(_, old)| {
            old.mode == Mode::Managed
                && (&old.type_name, &old.provider_key) == (&new.type_name, &new.provider_key)
                && old.object.id() == Some(id)
        })?;
        Some(addr)
    }

    /// Whether no node has ever had a record or a call.
    pub fn is_blank(&self) -> bool {
        let is_blank = |node: &Arc<StoredNode>| node.revision == 0 && !node.is_occupied();
        self.damaged_nodes.is_empty() && self.nodes().all(is_blank)
    }

    /// Whether there is an object at `addr`, or may be one.
    pub fn is_occupied(&self, addr: &Addr) -> bool {
        self.node(addr).is_some_and(|node| node.is_occupied())
    }

    /// The occupied nodes that `addr` stands for: itself, and all that are inside it.
    pub fn occupied_under<'a>(&'a self, addr: &'a Addr) -> impl Iterator<Item = &'a Addr> {
        let from_here = self.nodes[self.nodes.partition_point(|other, _| other < addr)..].iter();
        let alike = from_here.take_while(|(other, _)| other.as_str().starts_with(addr.as_str()));
        let under = alike.filter(move |(other, _)| *other == addr || other.is_inside(addr));
        under.filter_map(|(addr, viewed)| viewed.shown.is_occupied().then_some(addr))
    }

    /// The nodes that name `txn` as their last holder.
    pub(in crate::state) fn locked_by<'a>(
        &'a self,
        txn: &'a TxnId,
    ) -> impl Iterator<Item = &'a Addr> {
        let locked = self
            .nodes()
            .filter(move |node| node.holder.as_ref() == Some(txn));
        locked.map(|node| &node.addr)
    }

    /// The nodes that `holder` has locked so far, as they are stored. So a call that was in flight
    /// when it went stale is still in flight.
    pub fn held_by(&self, holder: &Holder) -> Vec<Arc<StoredNode>> {
        let entry = holder.entry();
        let claimed = entry.writes.iter().filter_map(|addr| self.nodes.get(addr));
        let stored = claimed.map(|viewed| &viewed.stored.node);
        let held = stored.filter(|node| node.holder.as_ref() == Some(&entry.id));
        held.cloned().collect()
    }

    /// What `node` depends on. An edge that was recorded before its target moved yields both the
    /// old address and the new one.
    pub fn edges<'a>(&'a self, node: &'a StoredNode) -> impl Iterator<Item = &'a Addr> {
        node.dependencies()
            .flat_map(|dependency| self.forwarded(dependency))
    }

    /// `addr`, and each address that its record has moved on to.
    pub fn forwarded<'a>(&'a self, addr: &'a Addr) -> impl Iterator<Item = &'a Addr> {
        let moved_to = move |addr: &&Addr| {
            let moved = self.moved.get(*addr)?;
            let tombstone = self.node(moved).filter(|node| !node.is_occupied())?;
            tombstone.moved_to.as_ref()
        };
        // The limit ends a cycle of tombstones that point at each other.
        std::iter::successors(Some(addr), moved_to).take(self.nodes.len() + 1)
    }

    /// Whether a transaction that is not stale has locked the node.
    pub fn is_held(&self, addr: &Addr) -> bool {
        (self.nodes.get(addr)).is_some_and(|viewed| viewed.lock == LockStatus::Live)
    }

    /// Whether a call on the node may be running, or died with a holder that nobody has fenced.
    pub(super) fn is_in_flight(&self, addr: &Addr) -> bool {
        self.nodes.get(addr).is_some_and(|viewed| {
            viewed.lock != LockStatus::Free && viewed.stored.node.in_flight.is_some()
        })
    }

    /// The node as it is stored, if it has no holder, no call in flight and no move under way.
    pub(super) fn idle_node(&self, addr: &Addr) -> Option<&VersionedNode> {
        let ViewedNode { stored, lock, .. } = self.nodes.get(addr)?;
        let is_idle = *lock == LockStatus::Free
            && stored.node.in_flight.is_none()
            && stored.node.moved_to.is_none();
        is_idle.then_some(stored)
    }

    /// Shows a newer copy of a node that nobody holds.
    pub(super) fn replace_idle_node(&mut self, stored: VersionedNode) {
        let addr = stored.node.addr.clone();
        (self.nodes).insert_sorted(addr, ViewedNode::new(stored, LockStatus::Free));
    }

    /// A transaction keeps its lease until the snapshot has its work. Until then, its entry is what
    /// shows that one of its nodes is lost, and its nodes are what shows that its entry is.
    async fn check_against(
        &mut self,
        objects: &Objects,
        leases: &Leases,
    ) -> Result<(), StateError> {
        let dead = leases.holders.iter().filter(|holder| holder.stale);
        for entry in dead.map(Holder::entry).filter(|entry| entry.ran) {
            for addr in &entry.writes {
                self.check_node(objects, entry, addr, 0).await?;
            }
        }
        for entry in &leases.ended {
            for change in &entry.changes {
                (self.check_node(objects, entry, &change.addr, change.to)).await?;
            }
        }
        self.damaged_holders = leases.damaged.clone();
        for txn in leases.unlogged.iter().map(|lease| lease.txn.clone()) {
            // An entry is written before any lock, and each holder that the nodes name began before
            // the leases were listed.
            if self.locked_by(&txn).next().is_some()
                && (objects.meta().read().await?).is_some_and(|it| !it.may_have_collected(&txn))
            {
                let damage = objects.log().damaged(&txn, "it is missing");
                self.damaged_holders.push((txn, damage));
            }
        }
        Ok(())
    }

    /// Notes the node `addr` as damaged if it is behind the revision at which `entry` left it.
    pub(in crate::state) async fn check_node(
        &mut self,
        objects: &Objects,
        entry: &LogEntry,
        addr: &Addr,
        least: u64,
    ) -> Result<(), StateError> {
        let seen = self.nodes.get(addr).map(|viewed| &viewed.stored.node);
        if seen.is_some_and(|node| node.revision >= least) || self.ensure_sound(addr).is_err() {
            return Ok(());
        }
        // The view may be older than the entry, so only a new read can tell.
        let fetched = objects.nodes().fetch(addr).await?;
        let found = fetched.is_stored().then_some(fetched.node.revision);
        if found < Some(least) && (objects.meta().read().await?).is_some_and(|it| entry.ran_in(&it))
        {
            self.nodes.shift_remove(addr);
            let damaged = objects.nodes().damaged(addr, found, least);
            self.damaged_nodes.push(damaged);
        }
        Ok(())
    }

    /// Shows the source of a move as a tombstone if its target was written, even if the mover
    /// stopped before it could write the tombstone.
    fn finish_moves(&mut self) {
        let targets = self.nodes().filter(|node| !node.moved_from.is_empty());
        for target in targets.cloned().collect::<Vec<_>>() {
            for moved in &target.moved_from {
                if let Some(source) = self.nodes.get_mut(&moved.addr)
                    && moved.supersedes(&source.shown)
                {
                    moved.make_tombstone(Arc::make_mut(&mut source.shown), &target.addr);
                }
            }
        }
    }
}

fn lock_status(node: &StoredNode, holders: &[Holder]) -> LockStatus {
    let mut holders = holders.iter();
    match holders.find(|holder| node.holder.as_ref() == Some(&holder.entry().id)) {
        None => LockStatus::Free,
        Some(holder) if holder.stale => LockStatus::Stale,
        Some(_) => LockStatus::Live,
    }
}

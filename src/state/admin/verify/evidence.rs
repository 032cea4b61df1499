//! Reading the log and the history, which are what the nodes are checked against.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{StreamExt, stream};

use crate::graph::Addr;
use crate::state::error::{Damage, StateError};
use crate::state::format::{LogEntry, Meta, StoredNode, TxnId};
use crate::state::objects::{CONCURRENT_REQUESTS, DamagedNode, Image, NodeKey, Objects, Side};

/// The log, the leases and the history, read in that order. A transaction deletes its lease last,
/// so one that has an entry here and no lease has left all of its other traces too.
pub struct Evidence {
    pub meta: Meta,
    pub entries: BTreeMap<TxnId, LogEntry>,
    pub damaged_entries: Vec<(TxnId, Damage)>,
    pub leased: BTreeSet<TxnId>,
    pub images: BTreeMap<(TxnId, Side), Result<Image, Damage>>,
}

impl Evidence {
    pub async fn read(objects: &Objects, meta: Meta) -> Result<Self, StateError> {
        let log = objects.log().newest(None).await?;
        let leases = objects.leases().list().await?;
        let mut reads = stream::iter(objects.history().list().await?)
            .map(async |it| (objects.history().read(&it.txn, it.side).await, it))
            .buffer_unordered(CONCURRENT_REQUESTS);
        let mut images = BTreeMap::new();
        while let Some((read, listed)) = reads.next().await {
            let read = match read {
                Ok(image) => image.map(Ok),
                Err(error) => Some(Err(error.into_damage()?)),
            };
            images.extend(read.map(|read| ((listed.txn, listed.side), read)));
        }
        let entries = log.entries.into_iter();
        Ok(Self {
            meta,
            entries: entries.map(|entry| (entry.id.clone(), entry)).collect(),
            damaged_entries: log.damaged,
            leased: leases.into_iter().map(|lease| lease.txn).collect(),
            images,
        })
    }

    /// The transactions that worked on the nodes that the state has now.
    pub fn current_entries(&self) -> impl Iterator<Item = &LogEntry> {
        let entries = self.entries.values();
        entries.filter(|entry| entry.ran && entry.ran_in(&self.meta))
    }

    /// The transactions that have nothing left to write, and that no collection may have touched.
    pub fn finished_entries(&self) -> impl Iterator<Item = &LogEntry> {
        self.entries.values().filter(|entry| {
            !self.leased.contains(&entry.id) && !self.meta.may_have_collected(&entry.id)
        })
    }

    pub fn image(&self, txn: &TxnId, side: Side) -> Option<&Image> {
        self.images.get(&(txn.clone(), side))?.as_ref().ok()
    }

    /// The address of a damaged node, which the log may know if nothing else does.
    pub fn addr_of(&self, damaged: &DamagedNode) -> Option<Addr> {
        let mut written = self.entries.values().flat_map(|entry| &entry.writes);
        let logged = || {
            written
                .find(|addr| NodeKey::of(addr) == damaged.key)
                .cloned()
        };
        damaged.addr().or_else(logged)
    }

    /// Whether the log knows `addr` only from transactions that gave up while locking. Those leave a
    /// node with no record, of which neither the history nor the snapshot need have a copy.
    pub fn was_only_locked(&self, addr: &Addr) -> bool {
        let claimants = || self.entries.values().filter(|it| it.writes.contains(addr));
        claimants().next().is_some() && claimants().all(|entry| !entry.ran)
    }

    /// The highest revision that the log has for `addr`.
    pub fn last_revision(&self, addr: &Addr) -> u64 {
        let changes = self.current_entries().flat_map(|entry| &entry.changes);
        let own = changes.filter(|change| change.addr == *addr);
        own.map(|change| change.to).max().unwrap_or(0)
    }

    /// Every copy of the present node `addr` in the history.
    pub fn copies_of<'a>(&'a self, addr: &'a Addr) -> impl Iterator<Item = &'a Arc<StoredNode>> {
        let writers = self.current_entries().filter(|it| it.writes.contains(addr));
        let sides = writers.flat_map(|it| [Side::Before, Side::After].map(|side| (&it.id, side)));
        let images = sides.filter_map(|(txn, side)| self.image(txn, side));
        images
            .flat_map(Image::nodes)
            .filter(move |node| node.addr == *addr)
    }
}

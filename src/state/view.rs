//! All nodes at about one moment, as a plan sees them.

use std::collections::BTreeMap;
use std::sync::{Arc, MutexGuard, PoisonError};
use std::time::Instant;

use futures::{StreamExt, stream};

use super::nodes::Stored;
use super::{CONCURRENT_REQUESTS, Holder, Meta, Mode, Node, Outputs, Record, State, StateError};
use crate::events::log_phase;

/// What a plan is made against, and an apply is checked against.
pub struct Contents {
    pub meta: Option<Meta>,
    pub view: View,
    pub outputs: Outputs,
}

pub(super) type EarlyRead = tokio::task::JoinHandle<Result<Contents, StateError>>;

#[derive(Clone, Default)]
pub struct View {
    nodes: BTreeMap<String, Seen>,
}

#[derive(Clone)]
struct Seen {
    stored: Stored,
    /// As it will be once a dead holder is fenced.
    node: Arc<Node>,
    hold: Hold,
}

#[derive(Clone, Copy, PartialEq)]
enum Hold {
    Free,
    Live,
    Stale,
}

impl View {
    pub fn node(&self, addr: &str) -> Option<&Arc<Node>> {
        self.nodes.get(addr).map(|seen| &seen.node)
    }

    pub fn record(&self, addr: &str) -> Option<&Record> {
        self.node(addr)?.record.as_ref()
    }

    /// Sorted by address, tombstones included.
    pub fn nodes(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.nodes.values().map(|seen| &seen.node)
    }

    pub fn records(&self) -> impl Iterator<Item = (&str, &Record)> {
        let nodes = self.nodes();
        nodes.filter_map(|node| Some((node.addr.as_str(), node.record.as_ref()?)))
    }

    /// A node whose record has the type, the provider and the id of `new`.
    pub fn owner_of(&self, new: &Record) -> Option<&str> {
        let id = new.object.id()?;
        let (addr, _) = self.records().find(|(_, old)| {
            old.mode == Mode::Managed
                && (&old.type_name, &old.provider_key) == (&new.type_name, &new.provider_key)
                && old.object.id() == Some(id)
        })?;
        Some(addr)
    }

    pub fn is_occupied(&self, addr: &str) -> bool {
        self.node(addr).is_some_and(|node| node.is_occupied())
    }

    /// What `node` stands on. An edge that was recorded before a move leads to both addresses.
    pub fn edges<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a str> {
        let forward = |addr: &&str| {
            self.node(addr)
                .filter(|n| !n.is_occupied())?
                .moved_to
                .as_deref()
        };
        let chain = move |base: &'a String| std::iter::successors(Some(base.as_str()), forward);
        node.dependencies()
            .flat_map(move |base| chain(base).take(self.nodes.len() + 1))
    }

    pub fn is_held(&self, addr: &str) -> bool {
        (self.nodes.get(addr)).is_some_and(|seen| seen.hold == Hold::Live)
    }

    /// A call may be running, or may have died with a holder that nobody has fenced.
    pub(super) fn is_in_flight(&self, addr: &str) -> bool {
        (self.nodes.get(addr))
            .is_some_and(|seen| seen.hold != Hold::Free && seen.stored.node.in_flight.is_some())
    }

    /// Reads the source of a move that was cut short as the tombstone that it is.
    fn finish_moves(&mut self) {
        let targets = self.nodes().filter(|node| !node.moved_from.is_empty());
        for target in targets.cloned().collect::<Vec<_>>() {
            for moved in &target.moved_from {
                let source = self.nodes.get_mut(&moved.addr).map(|seen| &mut seen.node);
                if let Some(source) = source.filter(|source| moved.supersedes(source)) {
                    moved.entomb(Arc::make_mut(source), &target.addr);
                }
            }
        }
    }

    fn insert(&mut self, stored: Stored, hold: Hold) {
        let mut node = stored.node.clone();
        if hold == Hold::Stale || (hold == Hold::Free && node.in_flight.is_some()) {
            Arc::make_mut(&mut node).unsettle();
        }
        let seen = Seen { stored, node, hold };
        self.nodes.insert(seen.node.addr.clone(), seen);
    }
}

impl State {
    pub async fn view(&self) -> Result<View, StateError> {
        let nodes = self.all_nodes().await?;
        // Read second: a lease outlives its locks, so a holder missing here has let go.
        let mut holders = self.holders().await?;
        let mut view = View::default();
        for mut stored in nodes {
            // Usually its holder finished between the two reads.
            while stored.node.in_flight.is_some() && hold(&stored.node, &holders) == Hold::Free {
                let again = self.fetch_node(&stored.node.addr).await?;
                if again.node.write == stored.node.write {
                    break;
                }
                stored = again;
                if stored.node.in_flight.is_some() {
                    holders = self.holders().await?;
                }
            }
            let hold = hold(&stored.node, &holders);
            view.insert(stored, hold);
        }
        view.finish_moves();
        Ok(view)
    }

    /// The three are read at once.
    pub async fn contents(&self) -> Result<Contents, StateError> {
        let started = self.early().take();
        match started {
            Some(task) => task
                .await
                .unwrap_or_else(|e| std::panic::resume_unwind(e.into_panic())),
            None => self.read_contents().await,
        }
    }

    /// Starts on the next [`State::contents`] on another thread, while the caller evaluates.
    pub fn read_ahead(&self) {
        let state = self.clone();
        let task = tokio::spawn(async move { state.read_contents().await });
        *self.early() = Some(task);
    }

    pub(super) fn early(&self) -> MutexGuard<'_, Option<EarlyRead>> {
        self.early.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn read_contents(&self) -> Result<Contents, StateError> {
        let started = Instant::now();
        let (meta, view, outputs) = tokio::join!(self.meta(), self.view(), self.outputs());
        log_phase("read the state", started);
        Ok(Contents {
            meta: meta?,
            view: view?,
            outputs: outputs?,
        })
    }

    /// Stores what a plan read, where nobody holds or has changed the node. A record that newly
    /// differs from the real object moves the revision. Failure is no error: a plan must work
    /// with credentials that only read.
    pub async fn write_back(&self, view: &mut View, reads: Vec<(String, Record)>) {
        let old = |addr: &str| {
            let seen = view.nodes.get(addr).filter(|seen| seen.is_idle())?;
            seen.stored.node.record.as_ref()
        };
        let confirms = |(addr, record): &(String, Record)| {
            old(addr).is_some_and(|old| old.is_confirmed_by(record))
        };
        // The time of a read only spares another, so the snapshot is safe enough a place for many.
        let are_many = reads.iter().filter(|read| confirms(read)).count() > CONCURRENT_REQUESTS;
        let mut changed = Vec::new();
        for (addr, record) in reads {
            let Some(seen) = view.nodes.get(&addr).filter(|seen| seen.is_idle()) else {
                continue;
            };
            let mut node = Node::clone(&seen.stored.node);
            let Some(old) = node.record.take() else {
                continue;
            };
            let is_same = old.is_confirmed_by(&record);
            node.revision += u64::from(old.drifted_at != record.drifted_at);
            node.record = Some(record);
            if !(is_same && are_many) {
                changed.push((seen.stored.clone(), node));
            } else if let Some(stored) = self.cache.amend(&seen.stored, node) {
                view.insert(stored, Hold::Free);
            }
        }
        let state = self.impatient();
        let mut writes = stream::iter(changed)
            .map(async |(over, node)| state.swap_node(&over, node).await)
            .buffer_unordered(CONCURRENT_REQUESTS);
        while let Some(written) = writes.next().await {
            match written {
                Ok(Some(stored)) => view.insert(stored, Hold::Free),
                Ok(None) => {}
                Err(error) => {
                    return tracing::info!("refreshed records were not written back: {error}");
                }
            }
        }
    }
}

impl Seen {
    fn is_idle(&self) -> bool {
        let node = &self.stored.node;
        self.hold == Hold::Free && node.in_flight.is_none() && node.moved_to.is_none()
    }
}

fn hold(node: &Node, holders: &[Holder]) -> Hold {
    let mut holders = holders.iter();
    match holders.find(|holder| node.holder.as_ref() == Some(&holder.entry().id)) {
        None => Hold::Free,
        Some(holder) if holder.stale => Hold::Stale,
        Some(_) => Hold::Live,
    }
}

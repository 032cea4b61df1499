//! The newest copy that this process has seen of `meta.json`, of each node and of the outputs.
//!
//! The cache saves requests, and it is also what damage is noticed by. Nothing in it ever goes
//! back, so an object that is read after its cached copy and is behind it has been tampered with.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pravo_backends::Generation;
use rustc_hash::FxHashMap;
use tokio::sync::watch;

use super::keys::NodeKey;
use super::listing;
use crate::graph::Addr;
use crate::state::format::{Meta, NodeFolder, Outputs, Position, StoredNode, TxnId};

/// What `meta.json` said when it was last read. `None` if there was no state.
pub type KnownMeta = Option<Arc<Meta>>;

/// A node with the version at which it was read or written, which a conditional write starts from.
#[derive(Clone, Debug)]
pub struct VersionedNode {
    pub node: Arc<StoredNode>,
    /// `None` if the store has no object for the node.
    pub(super) generation: Option<Arc<Generation>>,
    pub(super) folder: NodeFolder,
}

#[derive(Default)]
pub(super) struct Cache {
    contents: Mutex<CacheContents>,
    /// Held while `meta.json` is read, so that those who only need to know it wait and do not ask.
    pub reading_meta: tokio::sync::Mutex<()>,
    /// The same for the snapshot.
    pub reading_snapshot: tokio::sync::Mutex<()>,
    /// The last stretch ends that the head of a snapshot gave. Outdated ones cost only requests.
    pub stretch_ends: watch::Sender<Vec<String>>,
}

/// Everything but `ended` belongs to the epoch of `meta`, and is dropped when another begins.
#[derive(Default)]
pub(super) struct CacheContents {
    /// `None` until it has been read.
    pub meta: Option<KnownMeta>,
    pub by_key: FxHashMap<NodeKey, VersionedNode>,
    pub outputs: Option<Arc<Outputs>>,
    /// Transactions that hold nothing and need no fence. That is final, so it is safe to cache.
    pub ended: HashSet<TxnId>,
    /// `None` until the snapshot has been read, and again once somebody else has written it.
    pub snapshot: Option<SnapshotLag>,
}

/// How far the stored snapshot is behind the cache.
#[derive(Default)]
pub(super) struct SnapshotLag {
    pub full: StoredPart,
    pub recent: StoredPart,
    /// The id of the full part, if that is usable.
    pub full_id: Option<String>,
    /// Keys whose entry in the full part is missing or outdated.
    pub not_in_full: HashSet<NodeKey>,
    /// Those of them for which the recent part has no current entry either.
    pub not_in_either: HashSet<NodeKey>,
    /// One of those has a revision that neither part has.
    pub lacks_revision: bool,
    /// The serial of the newest copy of `meta.json` in either part.
    pub meta: u64,
    pub outputs: Position,
}

/// One part of the snapshot, as it was last read or written.
#[derive(Clone, Default)]
pub(super) struct StoredPart {
    /// `None` if it is missing.
    pub generation: Option<Generation>,
    /// It is there, and is damaged, under another key or from another epoch.
    pub is_unusable: bool,
}

impl VersionedNode {
    pub(super) fn new(node: Arc<StoredNode>, generation: Generation, folder: NodeFolder) -> Self {
        Self {
            node,
            generation: Some(Arc::new(generation)),
            folder,
        }
    }

    pub(super) fn absent(addr: &Addr, folder: NodeFolder) -> Self {
        Self {
            node: Arc::new(StoredNode::empty(addr)),
            generation: None,
            folder,
        }
    }

    /// Other content at the same version.
    pub fn with_node(&self, node: StoredNode) -> Self {
        Self {
            node: Arc::new(node),
            ..self.clone()
        }
    }

    /// Whether the store has an object for the node.
    pub fn is_stored(&self) -> bool {
        self.generation.is_some()
    }
}

impl Cache {
    pub fn lock(&self) -> MutexGuard<'_, CacheContents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl CacheContents {
    pub fn known_meta(&self) -> Option<&Meta> {
        self.meta.as_ref()?.as_deref()
    }

    pub fn folder(&self) -> NodeFolder {
        folder_of(self.known_meta())
    }

    /// Where to divide a listing of the nodes, going by those that are cached.
    pub fn stretch_ends(&self) -> Vec<String> {
        listing::stretch_ends(self.by_key.keys().map(NodeKey::as_str).collect())
    }

    /// Whether what was read under `meta` still belongs in the cache.
    pub fn is_in_epoch_of(&self, meta: Option<&Meta>) -> bool {
        match (self.known_meta(), meta) {
            (Some(known), Some(meta)) => known.epoch().is(&meta.epoch()),
            (known, meta) => folder_of(known) == folder_of(meta),
        }
    }

    /// Takes note of a `meta.json` that was just read or written. Replies can overtake each other,
    /// so an older one is passed over.
    pub fn learn_meta(&mut self, meta: Option<&Meta>) {
        if let Some(known) = self.known_meta()
            && meta.is_none_or(|meta| meta.lineage == known.lineage && meta.serial < known.serial)
        {
            return;
        }
        if !self.is_in_epoch_of(meta) {
            (self.by_key, self.outputs, self.snapshot) = Default::default();
        }
        self.meta = Some(meta.cloned().map(Arc::new));
    }

    /// Caches a node that was just read or written, unless a newer copy is there.
    pub fn remember(&mut self, key: NodeKey, new: &VersionedNode) {
        let old = self.by_key.get(&key);
        let is_older = old.is_some_and(|old| new.node.position() < old.node.position());
        if is_older || new.folder != self.folder() {
            return;
        }
        if let Some(lag) = &mut self.snapshot
            && old.is_none_or(|old| old.generation != new.generation)
        {
            lag.mark_outdated(&key);
            lag.lacks_revision |= new.node.revision > old.map_or(0, |old| old.node.revision);
        }
        self.by_key.insert(key, new.clone());
    }

    /// Replaces the cached content of a node and keeps its version. Returns `None`, and changes
    /// nothing, if the cache no longer has the version of `over`.
    pub fn amend(&mut self, over: &VersionedNode, node: StoredNode) -> Option<VersionedNode> {
        let key = NodeKey::of(&node.addr);
        let current = self.by_key.get_mut(&key);
        let current = current.filter(|current| current.generation == over.generation)?;
        current.node = Arc::new(node);
        if let Some(lag) = &mut self.snapshot {
            lag.mark_outdated(&key);
        }
        Some(current.clone())
    }

    /// Caches the outputs, unless a newer copy is there.
    pub fn remember_outputs(&mut self, outputs: Arc<Outputs>) {
        if outputs.position() >= self.outputs_position() {
            self.outputs = Some(outputs);
        }
    }

    pub fn outputs_position(&self) -> Position {
        (self.outputs.as_deref()).map_or_else(Position::default, Outputs::position)
    }
}

impl SnapshotLag {
    pub fn mark_outdated(&mut self, key: &NodeKey) {
        self.not_in_full.insert(key.clone());
        self.not_in_either.insert(key.clone());
    }
}

/// Where the nodes are, or will be once there is a state.
pub fn folder_of(meta: Option<&Meta>) -> NodeFolder {
    meta.map(|meta| meta.folder.clone()).unwrap_or_default()
}

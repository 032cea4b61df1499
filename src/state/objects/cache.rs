//! The last copy that this process has seen of each node.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pravo_backends::Generation;
use tokio::sync::OnceCell;

use super::keys;
use crate::graph::Addr;
use crate::state::format::{StoredNode, TxnId};

/// A node with the version at which it was read or written, which a conditional write starts from.
#[derive(Clone, Debug)]
pub struct VersionedNode {
    pub node: Arc<StoredNode>,
    /// `None` if the store has no object for the node.
    pub(super) generation: Option<Arc<Generation>>,
}

#[derive(Default)]
pub(super) struct Cache {
    contents: Mutex<CacheContents>,
    /// Set once the snapshot has been read, or found missing.
    pub seeded: OnceCell<()>,
}

#[derive(Default)]
pub(super) struct CacheContents {
    pub by_key: HashMap<String, VersionedNode>,
    /// Transactions that hold nothing and need no fence. That is final, so it is safe to cache.
    pub ended: HashSet<TxnId>,
    pub snapshot: SnapshotLag,
}

/// How far the stored snapshot is behind the cached nodes.
#[derive(Default)]
pub(super) struct SnapshotLag {
    /// The write id of the snapshot's full part, if there is one.
    pub full_id: Option<String>,
    /// Keys whose entry in the full part is missing or outdated.
    pub not_in_full: HashSet<String>,
    /// Those of them for which the recent part has no current entry either.
    pub not_in_either: HashSet<String>,
}

impl VersionedNode {
    pub(super) fn new(node: Arc<StoredNode>, generation: Generation) -> Self {
        let generation = Some(Arc::new(generation));
        Self { node, generation }
    }

    pub(super) fn absent(addr: &Addr) -> Self {
        Self {
            node: Arc::new(StoredNode::empty(addr)),
            generation: None,
        }
    }

    /// Other content at the same version.
    pub fn with_node(&self, node: StoredNode) -> Self {
        Self {
            node: Arc::new(node),
            generation: self.generation.clone(),
        }
    }
}

impl Cache {
    pub fn lock(&self) -> MutexGuard<'_, CacheContents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Caches a node that was just read or written.
    pub fn remember(&self, key: String, node: StoredNode, generation: Generation) -> VersionedNode {
        let versioned = VersionedNode::new(Arc::new(node), generation);
        let mut cached = self.lock();
        cached.snapshot.mark_outdated(&key);
        cached.by_key.insert(key, versioned.clone());
        versioned
    }

    /// Replaces the cached content of a node and keeps its version. Returns `None`, and changes
    /// nothing, if the cache no longer has the version of `over`.
    pub fn amend(&self, over: &VersionedNode, node: StoredNode) -> Option<VersionedNode> {
        let (key, cached) = (keys::node(&node.addr), &mut *self.lock());
        let current = cached.by_key.get_mut(&key);
        let current = current.filter(|current| current.generation == over.generation)?;
        current.node = Arc::new(node);
        cached.snapshot.mark_outdated(&key);
        Some(current.clone())
    }
}

impl SnapshotLag {
    fn mark_outdated(&mut self, key: &str) {
        self.not_in_full.insert(key.to_owned());
        self.not_in_either.insert(key.to_owned());
    }
}

//! Reading and writing nodes, through the cache.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};

use super::cas::{Attempt, compare_and_swap};
use super::codec::{self, Codec};
use super::{CONCURRENT_REQUESTS, Objects, VersionedNode, keys};
use crate::graph::Addr;
use crate::state::error::StateError;
use crate::state::format::StoredNode;

/// The objects under `nodes/`.
#[derive(Clone, Copy)]
pub struct Nodes<'a>(pub(super) &'a Objects);

/// The key of an object under `nodes/`. Unlike an address, it can name an object that is damaged.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeKey(String);

/// A node that [`Nodes::overwrite`] found in the store.
pub struct FoundNode {
    /// As it is stored. It has an address and a revision even if it is under another key.
    pub raw: StoredNode,
    /// With its records, if it is intact and opens with this state's keys.
    pub decoded: Option<StoredNode>,
}

/// What [`Nodes::overwrite`] is to do with an object.
pub enum Overwrite {
    Keep,
    Delete,
    Write(Box<StoredNode>),
}

impl NodeKey {
    pub fn of(addr: &Addr) -> Self {
        Self(keys::node(addr))
    }
}

impl Nodes<'_> {
    /// The last copy seen, with no request. It may be out of date, but a conditional write that
    /// starts from it is then refused.
    pub fn cached(self, addr: &Addr) -> VersionedNode {
        let cached = self.0.cache.lock().by_key.get(&keys::node(addr)).cloned();
        cached.unwrap_or_else(|| VersionedNode::absent(addr))
    }

    /// Changes the cached copy of a node, and so the next snapshot, but not the node's own object.
    /// Returns `None`, and changes nothing, if the cache no longer has the version of `over`.
    pub fn amend_cached(self, over: &VersionedNode, node: StoredNode) -> Option<VersionedNode> {
        self.0.cache.amend(over, node)
    }

    /// Reads a node from the store. One that was never written reads as empty.
    pub async fn fetch(self, addr: &Addr) -> Result<VersionedNode, StateError> {
        let found = self.fetch_key(keys::node(addr)).await?;
        Ok(found.unwrap_or_else(|| VersionedNode::absent(addr)))
    }

    /// Every node, in no particular order. Only those whose tag in the listing differs from that
    /// of the cached copy are fetched.
    pub async fn all(self) -> Result<Vec<VersionedNode>, StateError> {
        let (listing, ()) = tokio::join!(
            self.0.client.list(keys::NODES),
            self.0.snapshot().seed_cache()
        );
        let (mut nodes, mut outdated) = (Vec::new(), Vec::new());
        {
            let mut cached = self.0.cache.lock();
            let mut known = std::mem::take(&mut cached.by_key);
            // Editors and file browsers leave files of their own in a directory.
            let entries = listing?.into_iter();
            for entry in entries.filter(|entry| entry.key.ends_with(".json")) {
                let current = known.remove(&entry.key).filter(|known| {
                    (known.generation.as_ref()).is_some_and(|at| at.tag == entry.tag)
                });
                match current {
                    Some(current) => {
                        nodes.push(current.clone());
                        cached.by_key.insert(entry.key, current);
                    }
                    None => outdated.push(entry.key),
                }
            }
        }
        let fetched: Vec<Option<VersionedNode>> = stream::iter(outdated)
            .map(|key| self.fetch_key(key))
            .buffer_unordered(CONCURRENT_REQUESTS)
            .try_collect()
            .await?;
        nodes.extend(fetched.into_iter().flatten());
        Ok(nodes)
    }

    /// The keys of everything under `nodes/`, whether it is a node or not.
    pub async fn keys(self) -> Result<BTreeSet<NodeKey>, StateError> {
        let listing = self.0.client.list(keys::NODES).await?.into_iter();
        Ok(listing.map(|entry| NodeKey(entry.key)).collect())
    }

    /// Writes `node` if `over` is still current. `None` means that somebody else wrote last.
    pub async fn swap(
        self,
        over: &VersionedNode,
        mut node: StoredNode,
    ) -> Result<Option<VersionedNode>, StateError> {
        node.write = self.0.world.unique();
        let key = keys::node(&node.addr);
        let body = Codec::load(self.0).await?.encode_node(&key, &node);
        let written = self.0.swap(&key, &body, over.generation.as_deref()).await?;
        Ok(written.map(|generation| self.0.cache.remember(key, node, generation)))
    }

    /// Repeats `attempt` on the node `addr` until it is done. This is for a caller that needs more
    /// control than [`Self::update`] gives over when the node is read.
    pub async fn retry<T>(
        self,
        addr: &Addr,
        attempt: impl AsyncFnMut() -> Result<Attempt<T>, StateError>,
    ) -> Result<T, StateError> {
        compare_and_swap(self.0, &keys::node(addr), attempt).await
    }

    /// Writes what `change` makes of the node's current content, and returns that. `change` runs
    /// again whenever somebody else writes in between. If it returns `None`, so does this.
    pub async fn update(
        self,
        addr: &Addr,
        change: impl Fn(&StoredNode) -> Option<StoredNode>,
    ) -> Result<Option<VersionedNode>, StateError> {
        let attempt = async || {
            let current = self.fetch(addr).await?;
            let Some(changed) = change(&current.node) else {
                return Ok(Attempt::Done(None));
            };
            let written = self.swap(&current, changed).await?;
            Ok(Attempt::done_if(written.map(Some)))
        };
        self.retry(addr, attempt).await
    }

    /// Like [`Self::update`] for an object that may be damaged or under another key, and without
    /// the cache. `decide` gets `None` if the object is missing or is not a node at all.
    pub async fn overwrite(
        self,
        NodeKey(key): &NodeKey,
        decide: impl Fn(Option<FoundNode>) -> Overwrite,
    ) -> Result<(), StateError> {
        let codec = Codec::load(self.0).await?;
        let attempt = async || {
            let object = self.0.client.get(key).await?;
            let found = object.as_ref().and_then(|object| {
                Some(FoundNode {
                    raw: serde_json::from_slice(&object.body).ok()?,
                    decoded: codec.decode_node(key, &object.body).ok(),
                })
            });
            match decide(found) {
                Overwrite::Keep => Ok(Attempt::Done(())),
                Overwrite::Delete => Ok(Attempt::Done(self.0.client.delete(key).await?)),
                Overwrite::Write(mut node) => {
                    node.write = self.0.world.unique();
                    let body = codec.encode_node(key, &node);
                    let over = object.as_ref().map(|object| &object.generation);
                    let written = self.0.swap(key, &body, over).await?;
                    Ok(Attempt::done_if(written.map(drop)))
                }
            }
        };
        compare_and_swap(self.0, key, attempt).await
    }

    async fn fetch_key(self, key: String) -> Result<Option<VersionedNode>, StateError> {
        let read = codec::read(self.0, &key, |codec, body| codec.decode_node(&key, body));
        let Some((node, generation)) = read.await? else {
            self.0.cache.lock().by_key.remove(&key);
            return Ok(None);
        };
        Ok(Some(self.0.cache.remember(key, node, generation)))
    }
}

//! Reading and writing single nodes, through the cache.

mod many;

use std::sync::Arc;

use rustc_hash::FxHashSet;

pub use self::many::{FEW_NODES, FoundNodes, Listed};
use super::cache::folder_of;
use super::cas::{Attempt, compare_and_swap};
use super::codec::{self, Codec};
use super::{NodeKey, Objects, VersionedNode};
use crate::graph::Addr;
use crate::state::error::{Damage, StateError};
use crate::state::format::{Meta, NodeFolder, StoredNode, TxnId};

/// The objects in the state's present folder of nodes.
#[derive(Clone, Copy)]
pub struct Nodes<'a>(pub(super) &'a Objects);

/// A node that is missing, cannot be read, or has been put back to an older version.
#[derive(Clone, Debug)]
pub struct DamagedNode {
    pub key: NodeKey,
    pub damage: Damage,
    /// The newest sound copy that is known.
    pub copy: Option<Arc<StoredNode>>,
}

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

impl DamagedNode {
    /// Whether it is the node `addr`, or is known to be inside that group.
    pub fn is_under(&self, addr: &Addr) -> bool {
        self.key == NodeKey::of(addr) || self.addr().is_some_and(|own| own.is_inside(addr))
    }

    /// `None` only if there is no copy, and the address is too long for its key to tell it.
    pub fn addr(&self) -> Option<Addr> {
        let of_copy = self.copy.as_ref().map(|copy| copy.addr.clone());
        of_copy.or_else(|| self.key.addr())
    }
}

impl Nodes<'_> {
    /// The last copy seen, with no request. It may be out of date, but a conditional write that
    /// starts from it is then refused.
    pub fn cached(self, addr: &Addr) -> VersionedNode {
        let cached = self.0.cache.lock();
        let found = cached.by_key.get(&NodeKey::of(addr)).cloned();
        found.unwrap_or_else(|| VersionedNode::absent(addr, cached.folder()))
    }

    /// The transactions that the cached nodes name as their last holders. This makes no request.
    pub fn cached_holders(self) -> FxHashSet<TxnId> {
        let cached = self.0.cache.lock();
        let holders = cached.by_key.values().flat_map(|it| &it.node.holder);
        FxHashSet::<&TxnId>::from_iter(holders)
            .into_iter()
            .cloned()
            .collect()
    }

    /// The addresses of the cached nodes that `is_wanted` accepts. This makes no request.
    pub fn cached_where(self, is_wanted: impl Fn(&StoredNode) -> bool) -> Vec<Addr> {
        let cached = self.0.cache.lock();
        let wanted = cached.by_key.values().filter(|it| is_wanted(&it.node));
        wanted.map(|it| it.node.addr.clone()).collect()
    }

    /// Changes the cached copy of a node, and so the next snapshot, but not the node's own object.
    /// Returns `None`, and changes nothing, if the cache no longer has the version of `over`.
    pub fn amend_cached(self, over: &VersionedNode, node: StoredNode) -> Option<VersionedNode> {
        self.0.cache.lock().amend(over, node)
    }

    /// Reads a node from the store. One that was never written reads as empty.
    pub async fn fetch(self, addr: &Addr) -> Result<VersionedNode, StateError> {
        let key = NodeKey::of(addr);
        loop {
            let known = self.0.meta().known().await?;
            let folder = folder_of(known.as_deref());
            match self.fetch_from(&folder, &key).await {
                Err(StateError::Damaged(_)) if self.0.meta().has_changed(&known).await? => {}
                found => return Ok(found?.unwrap_or_else(|| VersionedNode::absent(addr, folder))),
            }
        }
    }

    /// Says what is wrong with the node `addr`, for a caller that has other evidence than the
    /// cache.
    pub fn damaged(self, addr: &Addr, found: Option<u64>, recorded: u64) -> DamagedNode {
        let (key, cached) = (NodeKey::of(addr), self.0.cache.lock());
        let cause = behind(found, recorded);
        DamagedNode {
            damage: self.0.damage(&key.within(&cached.folder()), cause),
            copy: cached.by_key.get(&key).map(|copy| copy.node.clone()),
            key,
        }
    }

    /// Writes `node` if `over` is still current. `None` means that somebody else wrote last.
    pub async fn swap(
        self,
        over: &VersionedNode,
        mut node: StoredNode,
    ) -> Result<Option<VersionedNode>, StateError> {
        node.write = self.0.world.unique();
        node.serial = node.serial.max(over.node.serial) + 1;
        node.extend_trail(&over.node);
        if !over.is_stored() && node.revision == 0 {
            node.era = (self.0.cache.lock().known_meta()).map_or(0, Meta::collections);
        }
        let name = NodeKey::of(&node.addr);
        let (key, body) = (
            name.within(&over.folder),
            Codec::load(self.0).await?.encode_node(&node),
        );
        let written = self.0.swap(&key, &body, over.generation.as_deref()).await?;
        Ok(written.map(|generation| {
            let written = VersionedNode::new(Arc::new(node), generation, over.folder.clone());
            self.0.cache.lock().remember(name, &written);
            written
        }))
    }

    /// Repeats `attempt` on the node `addr` until it is done. This is for a caller that needs more
    /// control than [`Self::update`] gives over when the node is read.
    pub async fn retry<T>(
        self,
        addr: &Addr,
        attempt: impl AsyncFnMut() -> Result<Attempt<T>, StateError>,
    ) -> Result<T, StateError> {
        let key = NodeKey::of(addr).within(&self.0.cache.lock().folder());
        compare_and_swap(self.0, &key, attempt).await
    }

    /// Writes what `change` makes of the node's current content, and returns that. `change` runs
    /// again whenever somebody else writes in between. If it returns `None`, so does this.
    pub async fn update(
        self,
        addr: &Addr,
        change: impl Fn(&StoredNode) -> Option<StoredNode>,
    ) -> Result<Option<VersionedNode>, StateError> {
        self.update_from(self.fetch(addr).await?, change).await
    }

    /// Like [`Self::update`], for a caller that has just fetched the node.
    pub async fn update_from(
        self,
        fetched: VersionedNode,
        change: impl Fn(&StoredNode) -> Option<StoredNode>,
    ) -> Result<Option<VersionedNode>, StateError> {
        let (addr, mut fetched) = (fetched.node.addr.clone(), Some(fetched));
        let attempt = async || {
            let current = match fetched.take() {
                Some(fetched) => fetched,
                None => self.fetch(&addr).await?,
            };
            let Some(changed) = change(&current.node) else {
                return Ok(Attempt::Done(None));
            };
            let written = self.swap(&current, changed).await?;
            Ok(Attempt::done_if(written.map(Some)))
        };
        self.retry(&addr, attempt).await
    }

    /// Like [`Self::update`] for an object that may be damaged or under another key. `decide` gets
    /// `None` if the object is missing or is not a node at all. Returns what it wrote, if anything.
    pub async fn overwrite(
        self,
        name: &NodeKey,
        decide: impl Fn(Option<FoundNode>) -> Overwrite,
    ) -> Result<Option<VersionedNode>, StateError> {
        let folder = folder_of(self.0.meta().known().await?.as_deref());
        let (key, codec) = (name.within(&folder), Codec::load(self.0).await?);
        let attempt = async || {
            let object = self.0.client.get(&key).await?;
            if let Some(object) = &object {
                self.0.neighbours().ensure_own(name, &object.body)?;
            }
            let found = object.as_ref().and_then(|object| {
                Some(FoundNode {
                    raw: self.0.parse(&key, &object.body).ok()?,
                    decoded: codec.decode_node(name, &key, &object.body).ok(),
                })
            });
            match decide(found) {
                Overwrite::Keep => Ok(Attempt::Done(None)),
                Overwrite::Delete => {
                    self.0.client.delete(&key).await?;
                    Ok(Attempt::Done(None))
                }
                Overwrite::Write(node) => {
                    let over = VersionedNode {
                        generation: object.map(|object| Arc::new(object.generation)),
                        ..VersionedNode::absent(&node.addr, folder.clone())
                    };
                    Ok(Attempt::done_if(self.swap(&over, *node).await?.map(Some)))
                }
            }
        };
        compare_and_swap(self.0, &key, attempt).await
    }

    /// Reads a node, and checks that it is no older than the copy that was cached before the read.
    async fn fetch_from(
        self,
        folder: &NodeFolder,
        name: &NodeKey,
    ) -> Result<Option<VersionedNode>, StateError> {
        let key = name.within(folder);
        let least = (self.0.cache.lock().by_key.get(name)).map(|copy| copy.node.position());
        let read = codec::read(self.0, &key, |codec, body| {
            self.0.neighbours().ensure_own(name, body)?;
            codec.decode_node(name, &key, body)
        });
        let found = read.await?;
        let position = found.as_ref().map(|(node, _)| node.position());
        if let Some(least) = least.filter(|least| position < Some(*least)) {
            let cause = behind(position.map(|found| found.revision), least.revision);
            return Err(self.0.damaged(&key, cause));
        }
        Ok(found.map(|(node, generation)| {
            let found = VersionedNode::new(Arc::new(node), generation, folder.clone());
            self.0.cache.lock().remember(name.clone(), &found);
            found
        }))
    }
}

/// What is wrong with a node that has the revision `found`, or is missing.
fn behind(found: Option<u64>, recorded: u64) -> String {
    match found {
        None => format!("it is missing, and revision {recorded} was recorded"),
        Some(found) if found == recorded => "it has been put back to an older version".to_owned(),
        Some(found) => {
            format!(
                "it has been put back to revision {found}, and revision {recorded} was recorded"
            )
        }
    }
}

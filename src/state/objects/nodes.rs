//! Reading and writing nodes, through the cache.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::pin::pin;
use std::sync::Arc;

use futures::future::{BoxFuture, maybe_done};
use futures::{FutureExt, StreamExt, stream};
use jiff::Timestamp;
use pravo_backends::Entry;
use tokio::sync::oneshot;

use super::cache::{KnownMeta, folder_of};
use super::cas::{Attempt, compare_and_swap};
use super::codec::{self, Codec};
use super::listing::{BegunListing, KEYS_IN_A_PAGE};
use super::{CONCURRENT_REQUESTS, NodeKey, Objects, VersionedNode, keys};
use crate::graph::Addr;
use crate::state::error::{Damage, StateError};
use crate::state::format::{Meta, NodeFolder, StoredNode, TxnId};

/// Reading this many nodes one by one costs less than a listing, whose replies are large.
pub const FEW_NODES: usize = 8;

/// The objects in the state's present folder of nodes.
#[derive(Clone, Copy)]
pub struct Nodes<'a>(pub(super) &'a Objects);

/// The nodes that were asked for, in no particular order.
#[derive(Default)]
pub struct FoundNodes {
    pub sound: Vec<VersionedNode>,
    pub damaged: Vec<DamagedNode>,
}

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

impl FoundNodes {
    /// Whether the last holder of each sound node is among `txns`.
    pub fn names_only(&self, txns: &HashSet<TxnId>) -> bool {
        let mut holders = self.sound.iter().flat_map(|found| &found.node.holder);
        holders.all(|txn| txns.contains(txn))
    }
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

impl<'a> Nodes<'a> {
    /// The last copy seen, with no request. It may be out of date, but a conditional write that
    /// starts from it is then refused.
    pub fn cached(self, addr: &Addr) -> VersionedNode {
        let cached = self.0.cache.lock();
        let found = cached.by_key.get(&NodeKey::of(addr)).cloned();
        found.unwrap_or_else(|| VersionedNode::absent(addr, cached.folder()))
    }

    /// The transactions that the cached nodes name as their last holders. This makes no request.
    pub fn cached_holders(self) -> HashSet<TxnId> {
        let cached = self.0.cache.lock();
        let holders = cached.by_key.values().flat_map(|it| &it.node.holder);
        HashSet::<&TxnId>::from_iter(holders)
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

    /// Every node. Only those whose tag in the listing differs from that of the cached copy are
    /// fetched, and those that are cached and not listed.
    pub async fn all(self) -> Result<FoundNodes, StateError> {
        self.all_after(None).await
    }

    /// The same. If the listing has several pages, `before_long_listing` is run to its end, and all
    /// of the listing is made after that. Otherwise it is not run.
    pub async fn all_after(
        self,
        mut before_long_listing: Option<BoxFuture<'_, ()>>,
    ) -> Result<FoundNodes, StateError> {
        loop {
            let (known, listing) = self.list_and_load(&mut before_long_listing).await?;
            let (mut found, outdated) = self.compare_with_cache(&known, listing);
            let asked = outdated.len();
            let fetched = self.fetch_each(&known, outdated).await?;
            // A collection may be deleting this folder. The snapshot shows that as missing nodes,
            // and with no snapshot only `meta.json` can.
            let is_in_doubt = fetched.sound.len() < asked || !self.0.snapshot().is_usable();
            found.sound.extend(fetched.sound);
            found.damaged = fetched.damaged;
            let is_empty = found.sound.is_empty() && found.damaged.is_empty();
            if known.is_none() && !is_empty {
                self.0.meta().ensure_present().await?;
                continue;
            }
            if is_in_doubt && known.is_some() {
                let has_changed = self.0.meta().has_changed(&known).await?;
                if has_changed && !found.damaged.is_empty() {
                    continue;
                }
            }
            if self.0.cache.lock().is_in_epoch_of(known.as_deref()) {
                return Ok(found);
            }
        }
    }

    /// Every cached node, once those of `addrs` have been read again. That is all nodes as they are
    /// now only if the caller knows that no other has changed. If a listing takes fewer requests,
    /// this is [`Self::all`].
    pub async fn all_rereading(self, addrs: &BTreeSet<&Addr>) -> Result<FoundNodes, StateError> {
        if !self.are_few(addrs) {
            return self.all().await;
        }
        let known = self.0.meta().known().await?;
        let names = addrs.iter().map(|addr| NodeKey::of(addr)).collect();
        if !self.fetch_each(&known, names).await?.damaged.is_empty() {
            return self.all().await;
        }
        Ok(FoundNodes {
            sound: self.0.cache.lock().by_key.values().cloned().collect(),
            damaged: Vec::new(),
        })
    }

    /// Whether reading `addrs` one by one costs less than a listing.
    pub fn are_few(self, addrs: &BTreeSet<&Addr>) -> bool {
        addrs.len() <= FEW_NODES + self.0.cache.lock().by_key.len() / KEYS_IN_A_PAGE
    }

    /// The node `addr` and the nodes inside that group, without reading any other.
    pub async fn under(self, addr: &Addr) -> Result<FoundNodes, StateError> {
        let known = self.0.meta().known().await?;
        let folder = keys::folder_prefix(&folder_of(known.as_deref()));
        let prefix = format!("{folder}{}", keys::name_prefix(addr));
        let listing = named(&folder, self.0.client.list(&prefix).await?);
        let mut names: Vec<NodeKey> = listing.map(|(name, _)| name).collect();
        names.retain(|name| name.is_of_a_node() && name.may_be_under(addr));
        let mut found = if names.len() > CONCURRENT_REQUESTS && self.0.snapshot().is_readable() {
            self.all().await?
        } else {
            self.fetch_each(&known, names).await?
        };
        (found.sound).retain(|found| found.node.addr == *addr || found.node.addr.is_inside(addr));
        found.damaged.retain(|found| found.key.may_be_under(addr));
        Ok(found)
    }

    /// When each node was last written, by the store's clock. This reads none of them.
    pub async fn written_at(self) -> Result<BTreeMap<NodeKey, Timestamp>, StateError> {
        let (known, begun) = self.begin_listing().await?;
        let listing = begun
            .finish(async { self.0.cache.lock().stretch_ends() })
            .await?;
        let folder = keys::folder_prefix(&folder_of(known.as_deref()));
        let nodes = named(&folder, listing).filter(|(name, _)| name.is_of_a_node());
        Ok(nodes.map(|(name, entry)| (name, entry.modified)).collect())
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

    /// Lists the nodes while the snapshot is being loaded.
    async fn list_and_load(
        self,
        before_long_listing: &mut Option<BoxFuture<'_, ()>>,
    ) -> Result<(KnownMeta, Vec<Entry>), StateError> {
        let (still_loading, has_loaded) = oneshot::channel::<()>();
        let loading = self.0.snapshot().load().inspect(|_| drop(still_loading));
        let ends = async {
            tokio::select! {
                biased;
                _ = has_loaded => self.0.cache.lock().stretch_ends(),
                ends = self.0.snapshot().stretch_ends() => ends,
            }
        };
        let listing = async {
            let (known, mut begun) = self.begin_listing().await?;
            if let Some(first) = before_long_listing.take_if(|_| begun.has_more_pages()) {
                first.await;
                begun.start_over();
            }
            Ok::<_, StateError>((known, begun.finish(ends).await?))
        };
        let (listed, loaded) = tokio::join!(listing, loading);
        listed.and_then(|listed| loaded.map(|()| listed))
    }

    /// Only `meta.json` says which folder to list. Most states are still in their first, so the
    /// listing of that begins while it is being read.
    async fn begin_listing(self) -> Result<(KnownMeta, BegunListing<'a>), StateError> {
        let client = &self.0.client;
        let mut of_first = pin!(maybe_done(BegunListing::new(client, keys::NODES.into())));
        let mut reading = pin!(self.0.meta().known());
        let known = tokio::select! {
            biased;
            known = &mut reading => known?,
            () = &mut of_first => reading.await?,
        };
        let folder = folder_of(known.as_deref());
        let listing = if folder.is_first() {
            of_first.as_mut().await;
            of_first.take_output().expect("the listing was awaited")
        } else {
            BegunListing::new(client, keys::folder_prefix(&folder)).await
        };
        Ok((known, listing?))
    }

    /// The cached nodes that `listing` shows to be current, and the keys that have to be fetched.
    fn compare_with_cache(
        self,
        known: &KnownMeta,
        listing: Vec<Entry>,
    ) -> (FoundNodes, Vec<NodeKey>) {
        let folder = keys::folder_prefix(&folder_of(known.as_deref()));
        let cached = self.0.cache.lock();
        let (mut found, mut outdated) = (FoundNodes::default(), Vec::new());
        let mut listed = HashSet::with_capacity(cached.by_key.len());
        for (name, entry) in named(&folder, listing) {
            let Some((cached_name, copy)) = cached.by_key.get_key_value(&name) else {
                outdated.extend(name.is_of_a_node().then_some(name));
                continue;
            };
            listed.insert(cached_name);
            if (copy.generation.as_ref()).is_some_and(|at| at.tag == entry.tag) {
                found.sound.push(copy.clone());
            } else {
                outdated.push(name);
            }
        }
        if listed.len() < cached.by_key.len() {
            let unlisted = cached.by_key.keys().filter(|name| !listed.contains(name));
            outdated.extend(unlisted.cloned());
            outdated.sort();
        }
        (found, outdated)
    }

    async fn fetch_each(
        self,
        known: &KnownMeta,
        names: Vec<NodeKey>,
    ) -> Result<FoundNodes, StateError> {
        let folder = &folder_of(known.as_deref());
        let mut fetches = stream::iter(names)
            .map(|key| async move { (self.fetch_from(folder, &key).await, key) })
            .buffer_unordered(CONCURRENT_REQUESTS);
        let mut found = FoundNodes::default();
        while let Some((fetched, key)) = fetches.next().await {
            match fetched {
                Ok(node) => found.sound.extend(node),
                Err(StateError::AmongAnother { .. }) => {}
                Err(error) => found.damaged.push(DamagedNode {
                    damage: error.into_damage()?,
                    copy: (self.0.cache.lock().by_key.get(&key)).map(|copy| copy.node.clone()),
                    key,
                }),
            }
        }
        found.damaged.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(found)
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

/// Each entry of a listing of `folder`, with its name in it.
fn named(folder: &str, listing: Vec<Entry>) -> impl Iterator<Item = (NodeKey, Entry)> {
    let entries = listing.into_iter();
    entries.filter_map(move |entry| Some((NodeKey::listed(entry.key.strip_prefix(folder)?), entry)))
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

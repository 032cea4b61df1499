//! Reading many nodes in few requests, by comparing a listing with the cache.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;

use futures::future::{BoxFuture, OptionFuture, maybe_done};
use futures::{FutureExt, StreamExt, stream};
use jiff::Timestamp;
use pravo_backends::Entry;
use rustc_hash::{FxBuildHasher, FxHashSet};
use tokio::sync::oneshot;

use super::{DamagedNode, Nodes};
use crate::collect::CollectBTree;
use crate::graph::Addr;
use crate::state::error::StateError;
use crate::state::objects::cache::{KnownMeta, folder_of};
use crate::state::objects::listing::{BegunListing, KEYS_IN_A_PAGE};
use crate::state::objects::{CONCURRENT_REQUESTS, NodeKey, VersionedNode, keys};

/// Reading this many nodes one by one costs less than a listing, whose replies are large.
pub const FEW_NODES: usize = 8;

/// The nodes that were asked for, in no particular order.
#[derive(Default)]
pub struct FoundNodes {
    pub sound: Vec<VersionedNode>,
    pub damaged: Vec<DamagedNode>,
}

/// Work that a long listing is to wait for.
type Prelude<'a> = Option<BoxFuture<'a, ()>>;

/// Whether a listing waited for its prelude.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Listed {
    /// The prelude ran to its end, and all of the listing was made after that.
    AfterPrelude,
    /// The prelude may have been begun, but counts for nothing.
    WithoutWaiting,
}

impl<'a> Nodes<'a> {
    /// Every node. Only those whose tag in the listing differs from that of the cached copy are
    /// fetched, and those that are cached and not listed.
    pub async fn all(self) -> Result<FoundNodes, StateError> {
        Ok(self.all_after(None).await?.0)
    }

    /// The same. A listing that has several pages waits for `prelude`.
    pub async fn all_after(
        self,
        mut prelude: Prelude<'_>,
    ) -> Result<(FoundNodes, Listed), StateError> {
        // A listing that is made again comes later still, so it is the first that counts.
        let mut first_listed = None;
        loop {
            let (known, listing, listed) = self.list_and_load(prelude.take()).await?;
            let listed = *first_listed.get_or_insert(listed);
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
                return Ok((found, listed));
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
        Ok(nodes
            .map(|(name, entry)| (name, entry.modified))
            .collect_btree())
    }

    /// Lists the nodes while the snapshot is being loaded.
    async fn list_and_load(
        self,
        prelude: Prelude<'_>,
    ) -> Result<(KnownMeta, Vec<Entry>, Listed), StateError> {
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
            let (known, begun, listed) = self.begin_listing_after(prelude).await?;
            Ok::<_, StateError>((known, begun.finish(ends).await?, listed))
        };
        let (listed, loaded) = tokio::join!(listing, loading);
        listed.and_then(|listed| loaded.map(|()| listed))
    }

    /// Begins a listing. If it has more pages, it starts over once `prelude` is done.
    async fn begin_listing_after(
        self,
        prelude: Prelude<'_>,
    ) -> Result<(KnownMeta, BegunListing<'a>, Listed), StateError> {
        let has_prelude = prelude.is_some();
        let mut prelude = pin!(maybe_done(OptionFuture::from(prelude)));
        // A bucket sends the head of a large snapshot sooner than it lists a full page.
        let head_start = async {
            self.0.snapshot().stretch_ends().await;
            prelude.as_mut().await;
            std::future::pending().await
        };
        let (known, mut begun) = tokio::select! {
            biased;
            begun = self.begin_listing() => begun?,
            never = head_start => never,
        };
        if !(has_prelude && begun.has_more_pages()) {
            return Ok((known, begun, Listed::WithoutWaiting));
        }
        prelude.await;
        begun.start_over();
        Ok((known, begun, Listed::AfterPrelude))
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
        let mut listed = FxHashSet::with_capacity_and_hasher(cached.by_key.len(), FxBuildHasher);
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
}

/// Each entry of a listing of `folder`, with its name in it.
fn named(folder: &str, listing: Vec<Entry>) -> impl Iterator<Item = (NodeKey, Entry)> {
    let entries = listing.into_iter();
    entries.filter_map(move |entry| Some((NodeKey::listed(entry.key.strip_prefix(folder)?), entry)))
}

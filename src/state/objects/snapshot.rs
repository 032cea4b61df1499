//! Compressed copies of the nodes, so that a runner opens the state in a few requests.
//!
//! The full part has all nodes. The recent part has those that changed since the full one was
//! written, so that a small apply uploads little. Both are only a cache: an entry is used only if a
//! listing shows the same tag for its node, so every failure here costs time and nothing else.

use std::collections::{BTreeSet, HashSet};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::sync::Arc;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use pravo_backends::{Condition, Generation, Tag, Version};
use serde::{Deserialize, Serialize};

use super::cache::CacheContents;
use super::codec::Codec;
use super::{Access, Objects, VersionedNode, keys};
use crate::state::error::StateError;
use crate::state::format::{FORMAT, StoredNode, TxnId, encode};

/// How many nodes the snapshot may lack before it is rewritten. Each costs every reader a request.
const TOLERATED_LAG: usize = 2;

/// The full part is rewritten once more than one node in this many has changed.
const RECENT_SHARE: usize = 8;

const BUFFER: usize = 64 << 10;

/// The objects `snapshot` and `snapshot.recent`.
#[derive(Clone, Copy)]
pub struct Snapshot<'a>(pub(super) &'a Objects);

/// Which part of the snapshot to write.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rewrite {
    Full,
    /// The recent part if there is a full one and few nodes have changed, and else the full one.
    RecentIfSmall,
}

#[derive(Serialize, Deserialize)]
struct Part {
    format: u32,
    /// The write id of the full part. In a recent part, it names the full part that it adds to.
    #[serde(rename = "whole")]
    full_id: String,
    /// The holders of `nodes` that have ended, whose log entries a reader need not fetch.
    ended: BTreeSet<TxnId>,
    /// Stored one to a line after the fields above, so that the whole text is never in memory.
    #[serde(skip)]
    nodes: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    tag: String,
    version: String,
    node: Arc<StoredNode>,
}

impl Snapshot<'_> {
    /// Rewrites a part of the snapshot if enough has changed. A failure is only logged.
    pub async fn keep_current(self) {
        let lag = self.0.cache.lock().snapshot.not_in_either.len();
        if !self.0.cache.seeded.initialized() || lag <= TOLERATED_LAG {
            return;
        }
        let objects = self.0.with_short_retries();
        let rewrite = async {
            // This fails if the state was rekeyed while the command ran. The cached nodes must not
            // then be stored under the old key, or in the clear.
            objects.meta().open().await?;
            objects.snapshot().write(Rewrite::RecentIfSmall).await
        };
        if let Err(error) = rewrite.await {
            tracing::info!("the snapshot was not rewritten: {error}");
        }
    }

    /// Writes the cached nodes as a new snapshot, and leaves nothing of an earlier one.
    pub async fn replace(self) -> Result<(), StateError> {
        self.0.client.delete(keys::RECENT_SNAPSHOT).await?;
        self.write(Rewrite::Full).await
    }

    /// Fills the cache from the snapshot. Only the first call reads anything.
    pub(super) async fn seed_cache(self) {
        self.0.cache.seeded.get_or_init(|| self.read()).await;
    }

    async fn read(self) {
        let (full, recent) = tokio::join!(
            self.read_part(keys::SNAPSHOT),
            self.read_part(keys::RECENT_SNAPSHOT)
        );
        let Some(full) = full else { return };
        let mut cached = self.0.cache.lock();
        cached.by_key.reserve(full.nodes.len());
        if let Some(recent) = recent.filter(|recent| recent.full_id == full.full_id) {
            let changed = (recent.nodes.iter()).map(|entry| keys::node(&entry.node.addr));
            cached.snapshot.not_in_full.extend(changed);
            recent.seed(&mut cached);
        }
        cached.snapshot.full_id = Some(full.full_id.clone());
        full.seed(&mut cached);
    }

    async fn read_part(self, key: &str) -> Option<Part> {
        let object = self.0.with_short_retries().client.get(key).await.ok()??;
        let packed = Codec::load(self.0).await.ok()?.unseal(key, &object.body);
        let part = packed.ok().and_then(|packed| Part::unpack(&packed));
        if part.is_none() && self.0.encryption().access() != Access::LocksOnly {
            tracing::info!("{key} is unreadable; reading its nodes one by one");
        }
        part
    }

    async fn write(self, rewrite: Rewrite) -> Result<(), StateError> {
        let (key, part) = self.next_part(rewrite);
        let packed = part.pack().expect("state objects have only string keys");
        let body = Codec::load(self.0).await?.seal(key, packed);
        self.0.client.put(key, &body, &Condition::Always).await?;
        Ok(())
    }

    /// The part to write and its key. The cache counts it as written from here on.
    fn next_part(self, rewrite: Rewrite) -> (&'static str, Part) {
        let cached = &mut *self.0.cache.lock();
        let lag = &mut cached.snapshot;
        lag.not_in_either.clear();
        if rewrite == Rewrite::RecentIfSmall
            && lag.not_in_full.len() * RECENT_SHARE <= cached.by_key.len()
            && let Some(full_id) = lag.full_id.clone()
        {
            let nodes = (lag.not_in_full.iter()).filter_map(|key| cached.by_key.get(key));
            let part = Part::new(full_id, nodes, &cached.ended);
            return (keys::RECENT_SNAPSHOT, part);
        }
        let full_id = lag.full_id.insert(self.0.world.unique()).clone();
        lag.not_in_full.clear();
        let part = Part::new(full_id, cached.by_key.values(), &cached.ended);
        (keys::SNAPSHOT, part)
    }
}

impl Part {
    fn new<'a>(
        full_id: String,
        nodes: impl Iterator<Item = &'a VersionedNode>,
        ended: &HashSet<TxnId>,
    ) -> Self {
        let entry = |versioned: &VersionedNode| {
            let generation = versioned.generation.as_ref()?;
            Some(Entry {
                tag: generation.tag.0.clone(),
                version: generation.version.0.clone(),
                node: versioned.node.clone(),
            })
        };
        let mut nodes: Vec<Entry> = nodes.filter_map(entry).collect();
        nodes.sort_unstable_by(|a, b| a.node.addr.cmp(&b.node.addr));
        let holders = nodes.iter().filter_map(|entry| entry.node.holder.as_ref());
        let ended = holders.filter(|txn| ended.contains(*txn)).cloned();
        Self {
            format: FORMAT,
            full_id,
            ended: ended.collect(),
            nodes,
        }
    }

    /// Adds the part's nodes to the cache. A node that is cached already is newer, and stays.
    fn seed(self, cached: &mut CacheContents) {
        cached.ended.extend(self.ended);
        for Entry { tag, version, node } in self.nodes {
            let generation = Generation {
                version: Version(version),
                tag: Tag(tag),
            };
            let slot = cached.by_key.entry(keys::node(&node.addr));
            slot.or_insert(VersionedNode::new(node, generation));
        }
    }

    fn pack(&self) -> std::io::Result<Vec<u8>> {
        let encoder = GzEncoder::new(Vec::new(), Compression::new(2));
        let mut writer = BufWriter::with_capacity(BUFFER, encoder);
        writer.write_all(&encode(self))?;
        for entry in &self.nodes {
            writer.write_all(&encode(entry))?;
        }
        writer.into_inner()?.finish()
    }

    fn unpack(body: &[u8]) -> Option<Self> {
        let mut lines = BufReader::with_capacity(BUFFER, GzDecoder::new(body)).lines();
        let mut part: Self = serde_json::from_str(&lines.next()?.ok()?).ok()?;
        let nodes = lines.map(|line| serde_json::from_str(&line.ok()?).ok());
        part.nodes = nodes.collect::<Option<_>>()?;
        (part.format == FORMAT).then_some(part)
    }
}

//! One part of the snapshot: its stored form, and what it adds to the cache.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::sync::Arc;

use futures::{StreamExt, stream};
use pravo_backends::{Generation, Tag, Version};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::state::format::{FIRST_FORMAT, Meta, Outputs, StoredNode, TxnId, encode};
use crate::state::objects::cache::{CacheContents, SnapshotLag};
use crate::state::objects::{NodeKey, VersionedNode, lines, result_of};

/// A batch takes about a third of a millisecond to parse.
const NODES_IN_A_BATCH: usize = 64;
const CONCURRENT_BATCHES: usize = 8;

type Line = io::Result<Vec<u8>>;

#[derive(Serialize, Deserialize)]
pub struct Part {
    format: u32,
    /// Unique to each write, so that no two bodies are equal.
    #[serde(default)]
    write: String,
    /// The id of the full part. In a recent part, it names the full part that it adds to.
    #[serde(rename = "whole")]
    pub full_id: String,
    /// The holders of `nodes` that have ended, whose log entries a reader need not fetch.
    ended: BTreeSet<TxnId>,
    /// The first release stores no copy of this, nor of the outputs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub meta: Option<Arc<Meta>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    outputs: Option<Arc<Outputs>>,
    /// Where to divide a listing of the nodes. Only a large full part has these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stretch_ends: Vec<String>,
    /// Stored one to a line after the fields above.
    #[serde(skip)]
    nodes: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    tag: String,
    version: String,
    node: Arc<StoredNode>,
}

impl Part {
    /// A part with `nodes`, and with everything else that `cached` knows of the state.
    pub fn new<'a>(
        write: String,
        full_id: String,
        nodes: impl Iterator<Item = &'a VersionedNode>,
        cached: &CacheContents,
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
        let ended = holders.filter(|txn| cached.ended.contains(*txn)).cloned();
        Self {
            format: FIRST_FORMAT,
            write,
            full_id,
            ended: ended.collect(),
            meta: cached.meta.clone().flatten(),
            outputs: cached.outputs.clone(),
            stretch_ends: Vec::new(),
            nodes,
        }
    }

    pub fn pack(&self) -> Vec<u8> {
        lines::pack(std::iter::once(encode(self)).chain(self.nodes.iter().map(encode)))
    }

    /// `None` if `body` is damaged.
    pub fn unpack(body: &[u8]) -> Option<Self> {
        let mut lines = lines::unpack(body);
        let mut part = Self::parse_head(lines.next()?)?;
        part.nodes = parse_nodes(lines)?;
        Some(part)
    }

    /// The same, with the nodes parsed in small tasks. Any idle thread can then help, and other
    /// tasks and their sockets do not wait until a large part is done.
    ///
    /// `on_head` gets the part before its nodes are unpacked, which is also before damage may show.
    pub async fn unpack_in_parallel(body: &[u8], on_head: impl FnOnce(&Self)) -> Option<Self> {
        let mut lines = lines::unpack(body);
        let mut part = Self::parse_head(lines.next()?)?;
        on_head(&part);
        let mut batches = (stream::iter(lines).chunks(NODES_IN_A_BATCH))
            .map(|batch| result_of(tokio::spawn(async { parse_nodes(batch) })))
            .buffered(CONCURRENT_BATCHES);
        while let Some(nodes) = batches.next().await {
            part.nodes.extend(nodes?);
        }
        Some(part)
    }

    fn parse_head(line: Line) -> Option<Self> {
        parse(line).filter(|head: &Self| head.format == FIRST_FORMAT)
    }

    /// They are used before the checksum is known, so they may be anything.
    pub fn has_usable_stretch_ends(&self) -> bool {
        let ends = &self.stretch_ends;
        !ends.is_empty()
            && ends.is_sorted()
            && ends.iter().all(|it| NodeKey::listed(it).is_of_a_node())
    }

    /// Whether it describes the objects that the state has under `meta`.
    pub fn is_of(&self, meta: &Meta) -> bool {
        match &self.meta {
            Some(own) => own.epoch().is(&meta.epoch()),
            None => meta.folder.is_first() && meta.copying_from.is_none(),
        }
    }
}

fn parse_nodes(lines: impl IntoIterator<Item = Line>) -> Option<Vec<Entry>> {
    lines.into_iter().map(parse).collect()
}

/// Checking a whole line for UTF-8 is quicker than checking each of its strings.
fn parse<T: DeserializeOwned>(line: Line) -> Option<T> {
    serde_json::from_str(str::from_utf8(&line.ok()?).ok()?).ok()
}

/// Gives the cache the newest of its own copies and those of the two parts, and returns how far
/// the parts are behind that.
pub fn absorb(cached: &mut CacheContents, full: Option<Part>, recent: Option<Part>) -> SnapshotLag {
    let own = std::mem::take(&mut cached.by_key);
    cached.by_key.reserve(own.len());
    let mut lag = SnapshotLag {
        full_id: full.as_ref().map(|full| full.full_id.clone()),
        ..SnapshotLag::default()
    };
    if let Some(full) = full {
        cached.by_key.reserve(full.nodes.len());
        add_part(cached, &mut lag, full, |_, _| true);
    }
    if let Some(recent) = recent {
        // A recent part that was written beside another full one may still have newer nodes.
        let is_later = lag.full_id.as_ref() == Some(&recent.full_id);
        let mut newer = HashSet::new();
        add_part(cached, &mut lag, recent, |new, old| {
            let (position, old) = (new.position(), old.map(StoredNode::position));
            let is_newer = Some(position) > old || (is_later && Some(position) == old);
            newer.extend(is_newer.then(|| NodeKey::of(&new.addr)));
            is_newer
        });
        lag.not_in_full = newer;
    }
    for (key, own) in own {
        let stored = cached.by_key.get(&key).map(|stored| &stored.node);
        if stored.is_none_or(|it| it.position() <= own.node.position() && *it != own.node) {
            lag.lacks_revision |= own.node.revision > stored.map_or(0, |it| it.revision);
            lag.mark_outdated(&key);
            cached.by_key.insert(key, own);
        }
    }
    lag
}

/// `replaces` gets each node of the part, and the copy of it that is cached so far.
fn add_part(
    cached: &mut CacheContents,
    lag: &mut SnapshotLag,
    part: Part,
    mut replaces: impl FnMut(&StoredNode, Option<&StoredNode>) -> bool,
) {
    cached.ended.extend(part.ended);
    lag.meta = lag.meta.max(part.meta.map_or(0, |meta| meta.serial));
    if let Some(outputs) = part.outputs {
        lag.outputs = lag.outputs.max(outputs.position());
        cached.remember_outputs(outputs);
    }
    let folder = cached.folder();
    for Entry { tag, version, node } in part.nodes {
        let key = NodeKey::of(&node.addr);
        if replaces(&node, cached.by_key.get(&key).map(|old| &*old.node)) {
            let generation = Generation {
                version: Version(version),
                tag: Tag(tag),
            };
            let copy = VersionedNode::new(node, generation, folder.clone());
            cached.by_key.insert(key, copy);
        }
    }
}

//! Storing what a plan read from providers, without taking locks.

use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::{StreamExt, stream};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use super::View;
use crate::graph::Addr;
use crate::state::format::{Record, StoredNode};
use crate::state::objects::{CONCURRENT_REQUESTS, Objects, VersionedNode, result_of};

/// A node as it was read, and what is to be written over it.
type Write = (VersionedNode, StoredNode);

/// Writes that go on while their plan is shown and its transaction begins. Clones share them.
#[derive(Clone, Default)]
pub struct BackgroundWrites(Arc<Mutex<Option<JoinHandle<()>>>>);

impl BackgroundWrites {
    async fn start(&self, objects: Objects, writes: Vec<Write>) {
        self.finish().await;
        let task = tokio::spawn(async move {
            swap_all(&objects, writes).await;
        });
        *self.0.lock().await = Some(task);
    }

    /// If this is cancelled, the writes go on and nobody waits for them.
    pub async fn finish(&self) {
        let mut running = self.0.lock().await;
        if let Some(task) = running.take() {
            result_of(task).await;
        }
    }
}

/// See [`State::write_back`](super::State::write_back). If no read found anything new, the writes
/// are left to `background`, if there is one.
pub async fn write_back(
    objects: &Objects,
    view: &mut View,
    reads: Vec<(Addr, Record)>,
    background: Option<&BackgroundWrites>,
) {
    // While a collection's mark is there, a new revision could be stored and yet not be relied on,
    // which would make this very plan stale.
    if (objects.meta().cached().flatten()).is_some_and(|meta| meta.collector.is_some()) {
        return;
    }
    let found_nothing_new = |(addr, read): &&(Addr, Record)| {
        let old = view
            .idle_node(addr)
            .and_then(|old| old.node.record.as_ref());
        old.is_some_and(|old| old.is_confirmed_by(read))
    };
    // A read that found nothing new changes only `refreshed_at`, whose one use is to let a later
    // plan skip the read. When there are many of those, they are not worth a write each, and go
    // only into the cache and so into the snapshot. If that is lost, they are merely read sooner.
    let unchanged = reads.iter().filter(found_nothing_new).count();
    let many_unchanged = unchanged > CONCURRENT_REQUESTS;
    let background = background.filter(|_| unchanged == reads.len());
    let mut to_write = Vec::new();
    for (addr, mut read) in reads {
        let Some(stored) = view.idle_node(&addr) else {
            continue;
        };
        let mut node = StoredNode::clone(&stored.node);
        let Some(old) = node.record.take() else {
            continue;
        };
        (read.object.unrecognised).clone_from(&old.object.unrecognised);
        let is_unchanged = old.is_confirmed_by(&read);
        node.revision += u64::from(old.drifted_at != read.drifted_at);
        node.record = Some(read);
        if !(is_unchanged && many_unchanged) {
            to_write.push((stored.clone(), node));
        } else if let Some(amended) = objects.nodes().amend_cached(stored, node) {
            view.replace_idle_node(amended);
        }
    }
    if to_write.is_empty() {
        return;
    }
    let objects = objects.with_short_retries();
    match background {
        Some(background) => background.start(objects, to_write).await,
        None => store(&objects, view, to_write).await,
    }
}

/// Returns the nodes that were written. After a failure no more writes begin, but those in flight
/// are waited for.
async fn swap_all(objects: &Objects, writes: Vec<Write>) -> Vec<VersionedNode> {
    let has_failed = AtomicBool::new(false);
    let mut swaps = stream::iter(writes)
        .take_while(|_| ready(!has_failed.load(Ordering::Relaxed)))
        .map(|(over, node)| async move { objects.nodes().swap(&over, node).await })
        .buffer_unordered(CONCURRENT_REQUESTS);
    let mut written = Vec::new();
    while let Some(outcome) = swaps.next().await {
        match outcome {
            Ok(stored) => written.extend(stored),
            Err(error) => {
                if !has_failed.swap(true, Ordering::Relaxed) {
                    tracing::info!("refreshed records were not written back: {error}");
                }
            }
        }
    }
    written
}

async fn store(objects: &Objects, view: &mut View, writes: Vec<Write>) {
    let mut with_new_revision = Vec::new();
    for stored in swap_all(objects, writes).await {
        match is_new_revision(view, &stored) {
            true => with_new_revision.push(stored),
            false => view.replace_idle_node(stored),
        }
    }
    // A plan must not expect a revision that a collection is leaving behind, since another change
    // could later get the same number.
    if let Some(written) = with_new_revision.first() {
        match objects.meta().ensure_not_left_behind(written).await {
            Ok(()) => (with_new_revision.into_iter()).for_each(|it| view.replace_idle_node(it)),
            Err(error) => tracing::info!("drift may not have been stored: {error}"),
        }
    }
}

fn is_new_revision(view: &View, stored: &VersionedNode) -> bool {
    (view.node(&stored.node.addr)).is_none_or(|old| old.revision != stored.node.revision)
}

//! Storing what a plan read from providers, without taking locks.

use std::sync::Arc;

use futures::future::join_all;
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
    /// There must be no more `writes` than may be in flight at once.
    async fn start(&self, objects: Objects, writes: Vec<Write>) {
        self.finish().await;
        let task = tokio::spawn(async move {
            let swaps =
                (writes.iter()).map(|(over, node)| objects.nodes().swap(over, node.clone()));
            if let Some(error) = join_all(swaps).await.into_iter().find_map(Result::err) {
                tracing::info!("the times of reading were not stored: {error}");
            }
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
    let objects = objects.with_short_retries();
    match background {
        Some(background) => background.start(objects, to_write).await,
        None => store(&objects, view, to_write).await,
    }
}

async fn store(objects: &Objects, view: &mut View, to_write: Vec<Write>) {
    let mut writes = stream::iter(to_write)
        .map(async |(over, node)| objects.nodes().swap(&over, node).await)
        .buffer_unordered(CONCURRENT_REQUESTS);
    let mut with_new_revision = Vec::new();
    while let Some(written) = writes.next().await {
        match written {
            Ok(Some(stored)) if is_new_revision(view, &stored) => with_new_revision.push(stored),
            Ok(Some(stored)) => view.replace_idle_node(stored),
            Ok(None) => {}
            Err(error) => {
                tracing::info!("refreshed records were not written back: {error}");
                break;
            }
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

//! Copying a whole state to another store. A copy that is cut off resumes when it is run again.

use futures::{StreamExt, TryStreamExt, stream};

use super::exclusive::{ensure_idle, idle_view};
use crate::state::error::StateError;
use crate::state::format::{Meta, StoredNode};
use crate::state::objects::{Access, CONCURRENT_REQUESTS, FoundNode, NodeKey, Overwrite};
use crate::state::protocol::{State, View, probe_if_locking};

/// Whether a copy counts as the same state as its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lineage {
    /// It does, as a backup should.
    Keep,
    /// It is a state in its own right, for which the plans of the source are stale.
    New,
}

/// What a copy does if its destination already holds a state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfOccupied {
    Refuse,
    Overwrite,
}

/// Copies everything but locks and reservations, and returns the number of records. The
/// destination is unusable until the copy has finished.
pub async fn copy(
    from: &State,
    to: &State,
    lineage: Lineage,
    if_occupied: IfOccupied,
) -> Result<usize, StateError> {
    let source = (from.meta().await?).ok_or_else(|| StateError::NoState(from.location()))?;
    let mut view = idle_view(from).await?;
    // These are read only so that damage in the source stops the copy before it writes anything.
    from.outputs().await?;
    from.objects.saved_results().in_store().await?;
    // The destination's own saved results may be all that is known of an object. They are read
    // while its old key is still in place, and saved again below under the new one.
    let overwritten = to.with_keys(to.keyring().clone(), Access::Rekeying);
    let results = overwritten.objects.saved_results().in_store().await;
    let mut results = results.unwrap_or_default();

    close_destination(to, &source, lineage, if_occupied).await?;
    loop {
        let outputs = from.outputs().await?;
        copy_nodes(&view, to).await?;
        to.objects.outputs().overwrite(outputs.clone()).await?;
        // Nothing locks the source, so the copy is consistent only if the source did not change
        // meanwhile. If it did, the copy is made again.
        let again = idle_view(from).await?;
        if again.nodes().eq(view.nodes()) && from.outputs().await? == outputs {
            break;
        }
        view = again;
    }
    from.objects.log().copy_to(to.objects.log()).await?;
    results.extend(from.objects.saved_results().in_store().await?);
    for result in results {
        to.objects.saved_results().save_in_store(&result).await?;
    }
    // Reading the view fills the cache, which the snapshot is made from.
    to.view().await?;
    to.objects.snapshot().replace().await?;
    reopen_destination(to).await?;
    Ok(view.records().count())
}

/// Gives the destination a new `meta.json` that marks the copy as unfinished, which keeps every
/// other command out.
async fn close_destination(
    to: &State,
    source: &Meta,
    lineage: Lineage,
    if_occupied: IfOccupied,
) -> Result<(), StateError> {
    let objects = &to.objects;
    let may_overwrite = if_occupied == IfOccupied::Overwrite;
    let has_nodes = !objects.nodes().keys().await?.is_empty();
    let ensure_writable = |found: Option<&Meta>| {
        let is_resumed =
            found.is_some_and(|meta| meta.copying_from.as_ref() == Some(&source.lineage));
        if is_resumed || may_overwrite || (found.is_none() && !has_nodes) {
            return Ok(());
        }
        Err(StateError::Occupied(to.location()))
    };
    let is_damaged = match objects.meta().read().await {
        Err(StateError::Damaged { .. }) if may_overwrite => true,
        found => ensure_writable(found?.as_ref()).map(|()| false)?,
    };
    ensure_idle(to).await?;
    let key = objects.encryption().new_key()?;
    let probed = probe_if_locking(to).await?;
    let mut meta = Meta::new(key.as_ref().map(|key| key.wrapped.clone()), objects.world());
    meta.probed = probed;
    meta.copying_from = Some(source.lineage.clone());
    if lineage == Lineage::Keep {
        meta.lineage.clone_from(&source.lineage);
    }
    if is_damaged {
        objects.meta().overwrite(meta).await?;
    } else {
        let replace = |found: Option<&Meta>| ensure_writable(found).map(|()| Some(meta.clone()));
        objects.meta().update(replace).await?;
    }
    objects.encryption().switch_to(key);
    // A transaction that began before the state was closed, or that seems to have died in it, must
    // not write over the copy. Its nodes are still under the old key, so they are fenced unopened.
    let keyless = to.with_keys(to.keyring().clone(), Access::LocksOnly);
    for holder in to.locks().holders().await? {
        let by = "a copy into this state";
        keyless.locks().take_over(&holder, by).await?;
    }
    Ok(())
}

async fn reopen_destination(to: &State) -> Result<(), StateError> {
    let reopen = |found: Option<&Meta>| {
        let mut meta = (found.cloned()).ok_or_else(|| StateError::NoState(to.location()))?;
        meta.copying_from = None;
        Ok(Some(meta))
    };
    to.objects.meta().update(reopen).await
}

/// Writes every node of `view` to the destination, and empties its other nodes.
async fn copy_nodes(view: &View, to: &State) -> Result<(), StateError> {
    let nodes = to.objects.nodes();
    let mut surplus = nodes.keys().await?;
    let mut wanted = Vec::new();
    for node in view.nodes() {
        let key = NodeKey::of(&node.addr);
        surplus.remove(&key);
        wanted.push((key, Some(&**node)));
    }
    wanted.extend(surplus.into_iter().map(|key| (key, None)));
    stream::iter(wanted)
        .map(async |(key, source)| nodes.overwrite(&key, |found| copy_of(source, found)).await)
        .buffer_unordered(CONCURRENT_REQUESTS)
        .try_collect()
        .await
}

/// What to store where the source has `source` and the destination has `found`. A node that only
/// the destination has becomes a tombstone, and an object that is not a node is deleted.
fn copy_of(source: Option<&StoredNode>, found: Option<FoundNode>) -> Overwrite {
    let mut node = match (source, &found) {
        (Some(source), _) => source.clone(),
        (None, Some(found)) => StoredNode::empty(&found.raw.addr),
        (None, None) => return Overwrite::Delete,
    };
    (node.holder, node.reservation) = (None, None);
    // The view has already resolved every move, so the notes of moves are not needed. They must
    // not be kept either, because they name revisions, which may change below.
    node.moved_from.clear();
    if node.is_occupied() {
        node.moved_to = None;
    }
    if let Some(found) = found {
        node.write = found.raw.write;
        if found.decoded.as_ref() == Some(&node) {
            return Overwrite::Keep;
        }
        node.revision = node.revision.max(found.raw.revision + 1);
    }
    Overwrite::Write(Box::new(node))
}

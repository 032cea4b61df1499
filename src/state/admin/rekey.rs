//! Putting a state under a new key, or under none.
//!
//! `meta.json` holds both keys from before the first object changes until after the last, so a
//! rekey that is cut off at any point can be finished. Meanwhile that mark closes the state to
//! every other command.

use futures::{StreamExt, TryStreamExt, stream};

use super::edits::edit_claim;
use super::exclusive::{clear_out_others, idle_view};
use crate::graph::Addr;
use crate::state::error::StateError;
use crate::state::format::{Invocation, Meta, NodeFolder, Outputs, Rekey, Unrecognised};
use crate::state::objects::{Access, CONCURRENT_REQUESTS, Objects, Side};
use crate::state::protocol::{Claim, State, Transaction, transact};

/// What a rekey found and what it left.
#[derive(Clone, Copy, Debug)]
pub struct Rekeyed {
    pub was_encrypted: bool,
    pub is_encrypted: bool,
    pub records: usize,
}

/// Brings the state under a new key for the keyring's holders, or into the clear if it has none.
pub async fn rekey(state: &State, invocation: &Invocation) -> Result<Rekeyed, StateError> {
    let state = &state.with_keys(state.keyring().clone(), Access::Rekeying);
    let missing = || StateError::NoState(state.location());
    let was_encrypted = state.meta().await?.ok_or_else(missing)?.key.is_some();
    let is_encrypted = state.keyring().is_on();
    let mut finished_own_rekey = false;
    loop {
        let meta = state.meta().await?.ok_or_else(missing)?;
        let is_as_wanted = if is_encrypted {
            finished_own_rekey
        } else {
            meta.key.is_none()
        };
        if meta.rekey.is_none() && is_as_wanted {
            return Ok(Rekeyed {
                was_encrypted,
                is_encrypted,
                records: state.view().await?.records().count(),
            });
        }
        // A rekey that is resumed may lead to a key for other holders than the keyring's, so a
        // fresh one follows it.
        finished_own_rekey = run_round(state, &meta, invocation).await? && meta.rekey.is_none();
    }
}

/// Begins a rekey, or resumes the one in `meta`, and returns whether it finished. It does not if
/// nodes appeared before the state was closed. The next round then locks those too.
async fn run_round(
    state: &State,
    meta: &Meta,
    invocation: &Invocation,
) -> Result<bool, StateError> {
    let objects = &state.objects;
    let rekey = match &meta.rekey {
        Some(begun) => begun.clone(),
        None => Rekey {
            id: objects.world().unique(),
            key: (objects.encryption().new_key()?).map(|key| key.wrapped.clone()),
            unrecognised: Unrecognised::new(),
        },
    };
    // Everything is read first, so that damage stops the rekey before it closes the state.
    let view = idle_view(state).await?;
    state.outputs().await?;
    objects.saved_results().all().await?.sound()?;
    // A repair has to wait for a rekey that has begun, so that one goes on regardless.
    if meta.rekey.is_none() {
        stream::iter(objects.history().list().await?)
            .map(async |it| objects.history().ensure_resealable(&it.txn, it.side).await)
            .buffer_unordered(CONCURRENT_REQUESTS)
            .try_collect::<()>()
            .await?;
    }
    let addrs: Vec<&Addr> = view.nodes().map(|node| &node.addr).collect();
    let mut finished = false;
    let work = async |txn: &Transaction| {
        close(state, &rekey, meta, txn).await?;
        let view = state.view().await?;
        let mut occupied = view.nodes().filter(|node| node.is_occupied());
        if occupied.any(|node| txn.node(&node.addr).is_none()) {
            return Ok("began a rekey".to_owned());
        }
        // Writing a node unchanged seals it under the new key.
        let writes = stream::iter(&addrs).map(|addr| txn.write(addr, |_| {}));
        let written: Vec<_> = writes.buffer_unordered(CONCURRENT_REQUESTS).collect().await;
        written.into_iter().collect::<Result<(), _>>()?;
        reseal_outputs(state, &rekey).await?;
        objects.saved_results().reseal().await?;
        reseal_the_past(objects, &meta.folder).await?;
        objects.snapshot().replace().await?;
        reopen(state, &rekey).await?;
        finished = true;
        Ok(match rekey.key {
            Some(_) => "encrypted under a new key".to_owned(),
            None => "decrypted".to_owned(),
        })
    };
    let claim = Claim {
        keeps_records: true,
        ..edit_claim(state, &view, addrs.iter().copied())
    };
    transact(state, &claim, invocation, work).await?;
    Ok(finished)
}

/// Marks `meta.json` with `rekey` if its keys are still as `seen`, and makes sure that `txn` is the
/// only transaction left.
///
/// A transaction writes its lease and then reads `meta.json`. This does the reverse, so at least
/// one of the two sees the other. The mark is never taken back after a failure, because somebody
/// else may have resumed the rekey by then.
async fn close(
    state: &State,
    rekey: &Rekey,
    seen: &Meta,
    txn: &Transaction,
) -> Result<(), StateError> {
    let mark = |found: Option<&Meta>| match found {
        Some(meta) if meta.rekey.as_ref() == Some(rekey) => Ok(None),
        Some(meta) if meta.rekey.is_none() && seen.rekey.is_none() && meta.key == seen.key => {
            let mut meta = meta.clone();
            meta.rekey = Some(rekey.clone());
            Ok(Some(meta))
        }
        _ => Err(rekeyed_by_another(state)),
    };
    state.objects.meta().update(mark).await?;
    ensure_under_way(state, rekey).await?;
    clear_out_others(state, txn.id(), "a rekey").await
}

/// Nothing may stay readable with the old key: not the history, and not the nodes that a collection
/// was cut off before it could delete.
async fn reseal_the_past(objects: &Objects, folder: &NodeFolder) -> Result<(), StateError> {
    // One that was revoked as it began to run may still be about to store the nodes as it found them.
    let log = objects.log().newest(None).await?.entries;
    for sleeper in log
        .iter()
        .filter(|it| it.may_wake() && it.changes.is_empty())
    {
        objects
            .history()
            .create_empty(&sleeper.id, Side::Before)
            .await?;
    }
    stream::iter(objects.history().list().await?)
        .map(async |it| objects.history().reseal(&it.txn, it.side, None).await)
        .buffer_unordered(CONCURRENT_REQUESTS)
        .try_collect::<()>()
        .await?;
    let stored = objects.folders().list().await?;
    // If this rekey has been overtaken, a later collection may have made another folder live.
    match objects.meta().read().await? {
        Some(meta) if meta.folder == *folder && meta.collector.is_none() => {}
        _ => return Ok(()),
    }
    stream::iter(stored.iter().filter(|key| key.folder != *folder))
        .map(|key| objects.folders().blank(key))
        .buffer_unordered(CONCURRENT_REQUESTS)
        .try_collect()
        .await
}

/// This writes even if there are no outputs. An apply that was fenced in the middle of a merge
/// then has its conditional write refused, and cannot store outputs under the old key.
async fn reseal_outputs(state: &State, rekey: &Rekey) -> Result<(), StateError> {
    let unchanged = async |outputs: &Outputs| {
        // This check must come between the read and the write. If somebody else finishes the rekey
        // after it, they rewrite the outputs, and our write is refused.
        ensure_under_way(state, rekey).await?;
        Ok(Some(outputs.clone()))
    };
    state.objects.outputs().update(unchanged).await.map(drop)
}

/// Fails unless `meta.json` is still marked with `rekey`. This also loads both of its keys.
async fn ensure_under_way(state: &State, rekey: &Rekey) -> Result<(), StateError> {
    match state.meta().await? {
        Some(meta) if meta.rekey.as_ref() == Some(rekey) => Ok(()),
        _ => Err(rekeyed_by_another(state)),
    }
}

/// Makes the new key the state's only one, unless somebody else has finished the rekey already.
async fn reopen(state: &State, rekey: &Rekey) -> Result<(), StateError> {
    let finish = |found: Option<&Meta>| {
        let marked = found.filter(|meta| meta.rekey.as_ref() == Some(rekey));
        Ok(marked.cloned().map(|mut meta| {
            (meta.key, meta.rekey) = (rekey.key.clone(), None);
            meta
        }))
    };
    state.objects.meta().update(finish).await
}

fn rekeyed_by_another(state: &State) -> StateError {
    StateError::Rekeyed {
        location: state.location(),
    }
}

//! Getting a state ready for its first transaction.

use super::{LockMode, State};
use crate::state::error::StateError;
use crate::state::format::Meta;

/// See [`State::make_ready`].
pub async fn make_ready(state: &State, known: Option<&Meta>) -> Result<(), StateError> {
    let objects = &state.objects;
    let is_ready = |meta: &Meta| meta.probed || state.lock_mode == LockMode::Ignored;
    let key = match known {
        Some(meta) if is_ready(meta) => return Ok(()),
        Some(_) => None,
        None => objects.encryption().new_key()?,
    };
    let probed = probe_if_locking(state).await?;
    let new_meta = || Meta::new(key.as_ref().map(|key| key.wrapped.clone()), objects.world());
    let update = objects.meta().update(|found| {
        if found.is_some_and(is_ready) {
            return Ok(None);
        }
        let mut meta = found.cloned().unwrap_or_else(new_meta);
        meta.probed = probed;
        Ok(Some(meta))
    });
    update.await
}

/// Tests the store's conditional writes, unless locks are ignored and so nothing relies on them.
/// Returns whether it did.
pub async fn probe_if_locking(state: &State) -> Result<bool, StateError> {
    match state.lock_mode {
        LockMode::Enforced => state.objects.probe().run().await.map(|()| true),
        LockMode::Ignored => Ok(false),
    }
}

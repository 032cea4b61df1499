//! Checks for the commands that need a whole state to themselves.

use crate::state::error::StateError;
use crate::state::protocol::{State, View};

/// Fails with a rejection if any transaction is live.
pub async fn ensure_idle(state: &State) -> Result<(), StateError> {
    let holders = state.locks().holders().await?;
    match holders.iter().find(|holder| !holder.stale) {
        Some(holder) => Err(holder.blocks_state(state.location()).into()),
        None => Ok(()),
    }
}

/// Reads a view, and then checks that no transaction is live.
pub async fn idle_view(state: &State) -> Result<View, StateError> {
    let view = state.view().await?;
    ensure_idle(state).await.map(|()| view)
}

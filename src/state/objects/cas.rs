//! The one loop that retries a conditional write after another writer got there first.

use std::time::Duration;

use super::Objects;
use crate::state::error::StateError;

/// A store that refuses more writes in a row than this probably refuses them all.
const MOST_RETRIES: u64 = 40;

/// Losing a race once or twice is usual, so the first retries do not wait.
const IMMEDIATE_RETRIES: u64 = 2;

/// The longest possible wait grows by this much with each retry.
const BACKOFF_STEP_MS: u64 = 10;

/// How one attempt at a conditional write ended.
pub enum Attempt<T> {
    /// The write landed, or turned out not to be needed.
    Done(T),
    /// The object is not as the attempt assumed, so the next one must start from a fresh copy.
    Retry,
}

impl<T> Attempt<T> {
    /// Done if the write landed, which `written` shows by having a value.
    pub fn done_if(written: Option<T>) -> Self {
        written.map_or(Self::Retry, Self::Done)
    }
}

/// Runs `attempt`, which reads and conditionally writes the object at `key`, until it is done or
/// fails. Rivals wait for random times between attempts so that they stop colliding.
pub(super) async fn compare_and_swap<T, E: From<StateError>>(
    objects: &Objects,
    key: &str,
    mut attempt: impl AsyncFnMut() -> Result<Attempt<T>, E>,
) -> Result<T, E> {
    let mut retries = 0;
    loop {
        if let Attempt::Done(value) = attempt().await? {
            return Ok(value);
        }
        retries += 1;
        if retries > MOST_RETRIES {
            return Err(always_refused(objects, key).into());
        }
        if retries > IMMEDIATE_RETRIES {
            let random = u64::from_str_radix(&objects.world.unique(), 16).unwrap_or_default();
            let wait = Duration::from_millis(random % (retries * BACKOFF_STEP_MS));
            tokio::time::sleep(wait).await;
        }
    }
}

pub(super) fn always_refused(objects: &Objects, key: &str) -> StateError {
    StateError::AlwaysRefused {
        location: objects.location(),
        key: key.to_owned(),
    }
}

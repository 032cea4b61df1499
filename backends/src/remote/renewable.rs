//! Credentials that are loaded again before they expire, and when the server rejects them.
//!
//! The caches of the clouds' own libraries will not do. They read their files only once, and after
//! a failed renewal they wait for minutes or for ever, while a result waits to be recorded.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use super::RequestError;

/// Leaves a credential helper time to ask a person.
const LOAD_TIMEOUT: Duration = Duration::from_secs(60);
const LONGEST_HEAD_START: Duration = Duration::from_secs(5 * 60);
/// Keys with no expiry may still be rotated.
const RELOAD_WITHOUT_EXPIRY: Duration = Duration::from_secs(15 * 60);
const PAUSE_WHILE_USABLE: Duration = Duration::from_secs(10);
const PAUSE_WHILE_UNUSABLE: Duration = Duration::from_secs(1);

pub(crate) trait Source: Send + Sync + 'static {
    type Credentials: Clone + Send;

    /// Starts from nothing, so that a rewritten file is seen. The error is a cause, in words.
    fn load(&self) -> impl Future<Output = Result<Loaded<Self::Credentials>, String>> + Send;
}

pub(crate) struct Loaded<C> {
    pub credentials: C,
    pub expiry: Option<SystemTime>,
}

pub(crate) struct Renewable<S: Source> {
    source: S,
    held: Mutex<Held<S::Credentials>>,
    /// Locked for as long as a renewal runs.
    renewal: Arc<tokio::sync::Mutex<()>>,
}

/// Times are on the wall clock, which also runs while a laptop sleeps.
struct Held<C> {
    loaded: Loaded<C>,
    loaded_at: SystemTime,
    is_rejected: bool,
    tried_at: SystemTime,
    /// Why the latest renewal failed, if it did.
    failure: Option<String>,
}

impl<S: Source> Renewable<S> {
    /// Loads at once, so that having no credentials is not taken for a network failure.
    pub(crate) async fn load(source: S) -> Result<Arc<Self>, String> {
        let held = Held::new(load(&source).await?, SystemTime::now());
        Ok(Arc::new(Self {
            source,
            held: Mutex::new(held),
            renewal: Arc::default(),
        }))
    }

    pub(crate) fn current(&self) -> S::Credentials {
        self.held().loaded.credentials.clone()
    }

    /// Waits for a renewal only when the current credentials are of no use.
    pub(crate) async fn fresh(self: &Arc<Self>) -> Result<S::Credentials, RequestError> {
        let now = SystemTime::now();
        if let Ok(turn) = Arc::clone(&self.renewal).try_lock_owned()
            && self.held().is_due(now)
        {
            // A task of its own, so that a caller who gives up does not cancel it.
            let this = Arc::clone(self);
            tokio::spawn(async move {
                this.renew().await;
                drop(turn);
            });
        }
        if !self.held().is_usable(now) {
            drop(self.renewal.lock().await);
        }
        let held = self.held();
        match &held.failure {
            Some(cause) if !held.is_usable(now) => Err(RequestError::RenewalFailed(cause.clone())),
            // What the source has just given is for the server to judge: our clock may be wrong.
            _ => Ok(held.loaded.credentials.clone()),
        }
    }

    pub(crate) fn reject(&self) {
        self.held().is_rejected = true;
    }

    async fn renew(&self) {
        let outcome = load(&self.source).await;
        let (mut held, now) = (self.held(), SystemTime::now());
        match outcome {
            Ok(loaded) => *held = Held::new(loaded, now),
            Err(cause) => {
                tracing::debug!(cause, "the credentials were not renewed");
                held.tried_at = now;
                held.failure = Some(cause);
            }
        }
    }

    fn held(&self) -> MutexGuard<'_, Held<S::Credentials>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn load<S: Source>(source: &S) -> Result<Loaded<S::Credentials>, String> {
    let outcome = tokio::time::timeout(LOAD_TIMEOUT, Box::pin(source.load())).await;
    outcome.unwrap_or_else(|_| Err(format!("none were loaded in {LOAD_TIMEOUT:?}")))
}

impl<C> Held<C> {
    fn new(loaded: Loaded<C>, now: SystemTime) -> Self {
        Self {
            loaded,
            loaded_at: now,
            is_rejected: false,
            tried_at: now,
            failure: None,
        }
    }

    fn is_usable(&self, now: SystemTime) -> bool {
        !self.is_rejected && self.loaded.expiry.is_none_or(|expiry| now < expiry)
    }

    fn is_due(&self, now: SystemTime) -> bool {
        // A clock that was set back must not hold up a renewal.
        let since = |earlier| now.duration_since(earlier).unwrap_or(Duration::MAX);
        if !self.is_usable(now) {
            return since(self.tried_at) >= PAUSE_WHILE_UNUSABLE;
        }
        let keep_for = self.loaded.expiry.map_or(RELOAD_WITHOUT_EXPIRY, |expiry| {
            let lifetime = expiry.duration_since(self.loaded_at).unwrap_or_default();
            lifetime - LONGEST_HEAD_START.min(lifetime / 2)
        });
        since(self.loaded_at) >= keep_for && since(self.tried_at) >= PAUSE_WHILE_USABLE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
    }

    fn loaded_at_zero(expiry: Option<u64>) -> Held<()> {
        let (credentials, expiry) = ((), expiry.map(at));
        Held::new(
            Loaded {
                credentials,
                expiry,
            },
            at(0),
        )
    }

    fn first_due(held: &Held<()>, from: u64) -> Option<u64> {
        (from..4000).find(|second| held.is_due(at(*second)))
    }

    #[test]
    fn renewal_starts_ahead_of_the_expiry() {
        for (expiry, due) in [
            (Some(3600), 3300),
            (Some(60), 30),
            (Some(4), 4),
            (None, 900),
        ] {
            assert_eq!(first_due(&loaded_at_zero(expiry), 0), Some(due));
        }
    }

    #[test]
    fn a_failed_renewal_is_tried_again_sooner_once_nothing_is_usable() {
        let mut held = loaded_at_zero(Some(3600));
        held.tried_at = at(3300);
        assert_eq!(first_due(&held, 3300), Some(3310));
        held.is_rejected = true;
        assert_eq!(first_due(&held, 3300), Some(3301));
    }
}

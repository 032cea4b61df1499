//! A cache of credentials, which loads them again before they expire and when the server rejects
//! them.
//!
//! It replaces the caches in the clouds' own libraries. Those read their files only once, and after
//! a failed renewal they wait for minutes or for ever, while the caller may have a result that it
//! must store.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use super::RequestError;

/// This is long because a credential helper may prompt the user.
const LOAD_TIMEOUT: Duration = Duration::from_secs(60);
/// Renewal starts this long before the expiry, or halfway through the lifetime if that is later.
const MAX_RENEWAL_MARGIN: Duration = Duration::from_secs(5 * 60);
/// Credentials that have no expiry are reloaded too, because they may have been rotated.
const RELOAD_WITHOUT_EXPIRY: Duration = Duration::from_secs(15 * 60);
/// The least time between attempts at a renewal while the cached credentials still work.
const PAUSE_WHILE_USABLE: Duration = Duration::from_secs(10);
/// The least time between attempts once they have expired or been rejected.
const PAUSE_WHILE_UNUSABLE: Duration = Duration::from_secs(1);

pub(crate) trait CredentialSource: Send + Sync + 'static {
    type Credentials: Clone + Send;

    /// Loads credentials without reusing anything from an earlier load, so that a rewritten file is
    /// noticed. The error is a message for the user.
    fn load(&self) -> impl Future<Output = Result<Loaded<Self::Credentials>, String>> + Send;
}

pub(crate) struct Loaded<C> {
    pub credentials: C,
    pub expiry: Option<SystemTime>,
}

pub(crate) struct CredentialCache<S: CredentialSource> {
    source: S,
    cached: Mutex<Cached<S::Credentials>>,
    /// This is locked while a renewal runs, so that only one runs at a time and callers can wait
    /// for it.
    renewal: Arc<tokio::sync::Mutex<()>>,
}

/// The cached credentials. The times are on the wall clock, because a monotonic clock may stop
/// while a laptop sleeps, and credentials expire all the same.
struct Cached<C> {
    loaded: Loaded<C>,
    loaded_at: SystemTime,
    is_rejected: bool,
    tried_at: SystemTime,
    /// Why the latest renewal failed, if it did.
    failure: Option<String>,
}

impl<S: CredentialSource> CredentialCache<S> {
    /// Loads the credentials immediately, so that their absence is reported as such rather than as
    /// a network failure of the first request.
    pub(crate) async fn load(source: S) -> Result<Arc<Self>, String> {
        let cached = Cached::new(load(&source).await?, wall_clock());
        Ok(Arc::new(Self {
            source,
            cached: Mutex::new(cached),
            renewal: Arc::default(),
        }))
    }

    /// Returns the cached credentials without checking whether they are still usable.
    pub(crate) fn current(&self) -> S::Credentials {
        self.cached().loaded.credentials.clone()
    }

    /// Returns credentials for a request, and starts a renewal if one is due. It waits for that
    /// renewal only if the cached credentials have expired or been rejected.
    pub(crate) async fn fresh(self: &Arc<Self>) -> Result<S::Credentials, RequestError> {
        let now = wall_clock();
        if let Ok(guard) = Arc::clone(&self.renewal).try_lock_owned()
            && self.cached().is_renewal_due(now)
        {
            // The renewal runs in its own task, so that it goes on if the caller is cancelled.
            let this = Arc::clone(self);
            tokio::spawn(async move {
                this.renew().await;
                drop(guard);
            });
        }
        if !self.cached().is_usable(now) {
            drop(self.renewal.lock().await);
        }
        let cached = self.cached();
        match &cached.failure {
            Some(cause) if !cached.is_usable(now) => {
                Err(RequestError::RenewalFailed(cause.clone()))
            }
            // Credentials that were just loaded are used even if they look expired, because our
            // clock may be wrong. The server will reject them if they are.
            _ => Ok(cached.loaded.credentials.clone()),
        }
    }

    /// Records that the server rejected the credentials, so that they are renewed before the next
    /// use.
    pub(crate) fn reject(&self) {
        self.cached().is_rejected = true;
    }

    async fn renew(&self) {
        let outcome = load(&self.source).await;
        let (mut cached, now) = (self.cached(), wall_clock());
        match outcome {
            Ok(loaded) => *cached = Cached::new(loaded, now),
            Err(cause) => {
                tracing::debug!(cause, "the credentials were not renewed");
                cached.tried_at = now;
                cached.failure = Some(cause);
            }
        }
    }

    fn cached(&self) -> MutexGuard<'_, Cached<S::Credentials>> {
        self.cached.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[expect(clippy::disallowed_methods, reason = "credentials expire in real time")]
fn wall_clock() -> SystemTime {
    SystemTime::now()
}

async fn load<S: CredentialSource>(source: &S) -> Result<Loaded<S::Credentials>, String> {
    let outcome = tokio::time::timeout(LOAD_TIMEOUT, Box::pin(source.load())).await;
    outcome.unwrap_or_else(|_| Err(format!("none were loaded in {LOAD_TIMEOUT:?}")))
}

impl<C> Cached<C> {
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

    fn is_renewal_due(&self, now: SystemTime) -> bool {
        // A clock that was set back must not hold up a renewal.
        let since = |earlier| now.duration_since(earlier).unwrap_or(Duration::MAX);
        if !self.is_usable(now) {
            return since(self.tried_at) >= PAUSE_WHILE_UNUSABLE;
        }
        let keep_for = self.loaded.expiry.map_or(RELOAD_WITHOUT_EXPIRY, |expiry| {
            let lifetime = expiry.duration_since(self.loaded_at).unwrap_or_default();
            lifetime - MAX_RENEWAL_MARGIN.min(lifetime / 2)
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

    fn loaded_at_zero(expiry: Option<u64>) -> Cached<()> {
        let (credentials, expiry) = ((), expiry.map(at));
        Cached::new(
            Loaded {
                credentials,
                expiry,
            },
            at(0),
        )
    }

    fn first_due(cached: &Cached<()>, from: u64) -> Option<u64> {
        (from..4000).find(|second| cached.is_renewal_due(at(*second)))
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
        let mut cached = loaded_at_zero(Some(3600));
        cached.tried_at = at(3300);
        assert_eq!(first_due(&cached, 3300), Some(3310));
        cached.is_rejected = true;
        assert_eq!(first_due(&cached, 3300), Some(3301));
    }
}

//! Retries calls to a store, and works out whether a write took effect when its reply was lost.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use jiff::Timestamp;
use tokio::time::Instant;

use crate::{
    Children, Condition, Entry, Error, EtagForm, Failure, Object, Page, Presence, Put, Store,
};

/// How long calls are retried until the store has answered once. A store that has never answered is
/// more likely to be misconfigured than briefly down, and the user should hear that promptly.
const RETRY_BEFORE_FIRST_ANSWER: Duration = Duration::from_secs(2);
const MIN_DELAY: Duration = Duration::from_millis(50);
const MAX_DELAY: Duration = Duration::from_secs(2);

/// A [`Store`] whose calls are retried while their failures are transient.
#[derive(Clone)]
pub struct Client {
    store: Arc<dyn Store>,
    retry_for: Duration,
    /// Whether the store has answered any call of this client or of its clones.
    has_answered: Arc<AtomicBool>,
}

impl Client {
    /// Wraps `store`. No attempt at a call starts later than `retry_for` after the first.
    pub fn new(store: Arc<dyn Store>, retry_for: Duration) -> Self {
        Self {
            store,
            retry_for,
            has_answered: Arc::default(),
        }
    }

    /// See [`Store::location`].
    pub fn location(&self) -> String {
        self.store.location()
    }

    /// Reads an object, or returns `None` if the key is missing.
    pub async fn get(&self, key: &str) -> Result<Option<Object>, Error> {
        self.request(key, || self.store.get(key)).await
    }

    /// Lists every object whose key starts with `prefix`, sorted by key.
    pub async fn list(&self, prefix: &str) -> Result<Vec<Entry>, Error> {
        self.request(prefix, || self.store.list(prefix)).await
    }

    /// See [`Store::list_page`].
    pub async fn list_page(
        &self,
        prefix: &str,
        after: Option<&str>,
    ) -> Result<Option<Page>, Error> {
        self.request((prefix, after), || self.store.list_page(prefix, after))
            .await
    }

    /// See [`Store::children`].
    pub async fn children(&self, folder: &str) -> Result<Children, Error> {
        self.request(folder, || self.store.children(folder)).await
    }

    /// Writes `body` to `key` if `condition` holds.
    ///
    /// `body` must differ from every other body ever written to `key`, because after a lost reply
    /// the client recognises its own write by reading the object back.
    ///
    /// - [`Put::Done`]: the write took effect.
    /// - [`Put::Refused`]: it did not take effect, and never will.
    /// - [`Put::Unknown`]: another writer's body is there now, and ours may have been stored before
    ///   it.
    /// - An error: the store kept failing. The write may have taken effect, or may still do so.
    pub async fn put(&self, key: &str, body: &[u8], condition: &Condition) -> Result<Put, Error> {
        let in_doubt = AtomicBool::new(false);
        // After a lost reply the write is sent again. Only reading the object back would prove
        // nothing, because the lost request can still arrive after the read. Once a second request
        // has succeeded or been refused, the condition no longer holds, so the first one can no
        // longer take effect.
        let attempt = || async {
            match self.store.put(key, body, condition).await? {
                Put::Unknown(cause) => {
                    in_doubt.store(true, Ordering::Relaxed);
                    let failure = Failure::new(self.location(), key, cause);
                    Err(Error::Unconfirmed(failure))
                }
                known => Ok(known),
            }
        };
        let outcome = self.request((key, body), attempt).await?;
        if outcome != Put::Refused || !in_doubt.load(Ordering::Relaxed) {
            return Ok(outcome);
        }
        // The refusal may have been caused by an earlier attempt of our own.
        Ok(match self.get(key).await? {
            Some(object) if object.body == body => Put::Done(object.generation),
            _ => Put::Unknown(format!(
                "the reply to a write of {key} in {} was lost, and another writer has changed it",
                self.location()
            )),
        })
    }

    /// Like [`Client::put`], for a store that may want its ETags in the other [`EtagForm`].
    ///
    /// If the write is refused although the object is still at its version, it is sent again in the
    /// other form. The form that is accepted is used for all later writes to the store. This does
    /// not show that the store refuses an outdated version in that form.
    pub async fn put_finding_form(
        &self,
        key: &str,
        body: &[u8],
        condition: &Condition,
    ) -> Result<Put, Error> {
        let mut outcome = self.put(key, body, condition).await;
        let (Some(form), Condition::At(version)) = (self.unconfirmed_form(), condition) else {
            return outcome;
        };
        let was_unquoted = form.is_unquoted();
        let is_current = |object: Object| object.generation.version == *version;
        if outcome == Ok(Put::Refused) && self.get(key).await?.is_some_and(is_current) {
            form.set_unquoted(!was_unquoted);
            outcome = self.put(key, body, condition).await;
        }
        match outcome {
            Ok(Put::Done(_)) => form.confirm(),
            _ => form.set_unquoted(was_unquoted),
        }
        outcome
    }

    /// Whether conditional writes name an ETag without its quotes.
    pub fn unquotes_etags(&self) -> bool {
        self.store.etag_form().is_some_and(EtagForm::is_unquoted)
    }

    /// Goes by what [`Client::unquotes_etags`] returned in an earlier process, unless this one has
    /// found the form for itself.
    pub fn recall_etag_form(&self, is_unquoted: bool) {
        if let Some(form) = self.unconfirmed_form() {
            form.set_unquoted(is_unquoted);
        }
    }

    fn unconfirmed_form(&self) -> Option<&EtagForm> {
        self.store.etag_form().filter(|form| !form.is_confirmed())
    }

    /// Deletes an object. Deleting a missing key succeeds.
    pub async fn delete(&self, key: &str) -> Result<(), Error> {
        self.request(key, || self.store.delete(key)).await
    }

    /// See [`Store::now`].
    pub async fn now(&self) -> Result<Timestamp, Error> {
        self.request((), || self.store.now()).await
    }

    /// See [`Store::announce`].
    pub async fn announce(&self, key: &str) -> Result<Option<Presence>, Error> {
        self.retry(key, || self.store.announce(key)).await
    }

    /// See [`Store::is_abandoned`].
    pub async fn is_abandoned(&self, key: &str) -> Result<bool, Error> {
        self.retry(key, || self.store.is_abandoned(key)).await
    }

    /// Retries a call that always reaches the store, so that its success counts as an answer.
    async fn request<T, F>(&self, arguments: impl Hash, call: impl FnMut() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let value = self.retry(arguments, call).await?;
        self.has_answered.store(true, Ordering::Relaxed);
        Ok(value)
    }

    /// Retries a call with exponential backoff while its errors are transient.
    async fn retry<T, F>(&self, arguments: impl Hash, call: impl FnMut() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        // The jitter is seeded from the arguments of the call rather than at random, so that a
        // simulation can be replayed. Competing writers have different bodies, so their retries
        // still spread out.
        let mut seed = DefaultHasher::new();
        arguments.hash(&mut seed);
        let delays = ExponentialBuilder::new()
            .with_min_delay(MIN_DELAY)
            .with_max_delay(MAX_DELAY)
            .without_max_times()
            .with_jitter()
            .with_jitter_seed(seed.finish());
        let started = Instant::now();
        call.retry(delays)
            .when(Error::is_transient)
            .adjust(|error, delay| {
                if matches!(error, Error::Unavailable(_)) {
                    self.has_answered.store(true, Ordering::Relaxed);
                }
                let left = self.retry_limit().saturating_sub(started.elapsed());
                Some(delay?.min(left)).filter(|delay| !delay.is_zero())
            })
            .notify(|error, delay| tracing::debug!(%error, ?delay, "retrying"))
            .await
    }

    fn retry_limit(&self) -> Duration {
        if self.has_answered.load(Ordering::Relaxed) {
            self.retry_for
        } else {
            self.retry_for.min(RETRY_BEFORE_FIRST_ANSWER)
        }
    }
}

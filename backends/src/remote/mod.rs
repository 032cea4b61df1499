//! What the stores in buckets share: names, timeouts, the server's clock, and the meaning of
//! replies.

mod clock;
mod place;
mod renewable;
mod request_error;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use md5::{Digest, Md5};

use crate::{Condition, Error, Failure, Put, Tag, key};
use clock::Clock;
pub(crate) use place::{Place, is_endpoint};
pub(crate) use renewable::{Loaded, Renewable, Source};
use request_error::CredentialHistory;
pub(crate) use request_error::{CodeClass, RequestError, causes, error_chain};

/// Short enough for several attempts at a renewal within one lease.
const TIMEOUT: Duration = Duration::from_secs(10);
/// Until the server has replied once, silence more likely means a wrong endpoint.
const FIRST_TIMEOUT: Duration = Duration::from_secs(5);
/// A write gets one more second for each this many bytes.
const SLOWEST_UPLOAD: u64 = 64 * 1024;

/// A folder in a bucket, and what the replies of its server have shown so far.
#[derive(Debug)]
pub(crate) struct Remote {
    location: String,
    folder: String,
    timeout: Option<Duration>,
    clock: Clock,
    has_replied: AtomicBool,
    has_accepted_credentials: AtomicBool,
}

impl Remote {
    /// `problem` is what is wrong with the settings that only this kind of store has.
    pub(crate) fn new(
        place: Place<'_>,
        timeout: Option<Duration>,
        problem: Option<&str>,
    ) -> Result<Self, Error> {
        let no_time = (timeout == Some(Duration::ZERO)).then_some("timeout must not be zero");
        if let Some(problem) = place.problem().or(no_time).or(problem) {
            return Err(Error::Settings(Failure::new(place.location(), "", problem)));
        }
        Ok(Self {
            location: place.location(),
            folder: place.folder(),
            timeout,
            clock: Clock::default(),
            has_replied: AtomicBool::new(false),
            has_accepted_credentials: AtomicBool::new(false),
        })
    }

    pub(crate) fn location(&self) -> String {
        self.location.clone()
    }

    /// The name in the bucket of a key, or of a prefix of keys.
    pub(crate) fn path(&self, key: &str) -> String {
        format!("{}{key}", self.folder)
    }

    /// `None` for what no store would have written, such as a console's folder marker.
    pub(crate) fn key<'a>(&self, path: &'a str) -> Option<&'a str> {
        let key = path.strip_prefix(&self.folder);
        key.filter(|key| key::is_valid(key))
    }

    /// Takes note of the head of a reply.
    pub(crate) fn observe(&self, status: u16, date: Option<&str>) {
        self.has_replied.store(true, Ordering::Relaxed);
        if matches!(status, 200..300 | 404 | 412) {
            self.has_accepted_credentials.store(true, Ordering::Relaxed);
        }
        // A server error may come from a gateway with a clock of its own.
        if let Some(date) = date.filter(|_| status < 500) {
            self.clock.set(date);
        }
    }

    /// The server's time. `ask` makes any request, and runs only if no recent reply had a date.
    pub(crate) async fn now(
        &self,
        ask: impl Future<Output = Result<(), Error>>,
    ) -> Result<Timestamp, Error> {
        if let Some(now) = self.clock.now() {
            return Ok(now);
        }
        ask.await?;
        let now = self.clock.now();
        now.ok_or_else(|| self.lacks("", "Date header"))
    }

    /// Bounds one wait on the server, in which `upload` bytes are sent.
    pub(crate) async fn wait<T>(
        &self,
        upload: usize,
        reply: impl Future<Output = Result<T, RequestError>>,
    ) -> Result<T, RequestError> {
        let limit = match self.timeout {
            Some(timeout) => timeout,
            None if self.has_replied.load(Ordering::Relaxed) => TIMEOUT,
            None => FIRST_TIMEOUT,
        };
        let limit = limit.saturating_add(Duration::from_secs(upload as u64 / SLOWEST_UPLOAD));
        let outcome = tokio::time::timeout(limit, reply).await;
        outcome.unwrap_or_else(|_| Err(RequestError::NoReply(format!("no reply in {limit:?}"))))
    }

    /// What became of a write that did not succeed.
    pub(crate) fn failed_write(
        &self,
        key: &str,
        condition: &Condition,
        error: &RequestError,
    ) -> Result<Put, Error> {
        if *condition != Condition::Always && error.is_failed_condition() {
            Ok(Put::Refused)
        } else if error.may_have_written() {
            Ok(Put::Unknown(error.to_string()))
        } else {
            Err(self.error(key, error))
        }
    }

    pub(crate) fn error(&self, key: &str, error: &RequestError) -> Error {
        self.error_with(key, error, error)
    }

    /// The kind of error that `error` is, in other words.
    pub(crate) fn error_with(
        &self,
        key: &str,
        error: &RequestError,
        cause: impl std::fmt::Display,
    ) -> Error {
        let history = if self.has_accepted_credentials.load(Ordering::Relaxed) {
            CredentialHistory::AcceptedBefore
        } else {
            CredentialHistory::NeverAccepted
        };
        error.variant(history)(Failure::new(&self.location, key, cause))
    }

    pub(crate) fn lacks(&self, key: &str, what: &str) -> Error {
        let cause = format!("the server's reply has no {what}");
        Error::Failed(Failure::new(&self.location, key, cause))
    }

    pub(crate) fn no_credentials(&self, cause: String) -> Error {
        Error::Credentials(Failure::new(&self.location, "", cause))
    }
}

/// Some servers quote an ETag in a header and not in a listing.
pub(crate) fn tag(entity_tag: &str) -> Tag {
    Tag(entity_tag.trim_matches('"').to_owned())
}

/// The value of `Content-MD5`, by which a server can refuse a body that was damaged on its way.
pub(crate) fn content_md5(body: &[u8]) -> String {
    BASE64_STANDARD.encode(Md5::digest(body))
}

//! What the S3 and GCS stores have in common: object names, timeouts, the server's clock, the
//! renewal of credentials, and the meaning of HTTP statuses.

mod address;
mod clock;
mod credential_cache;
mod paging;
mod request_error;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use md5::{Digest, Md5};

use crate::{Condition, Error, Failure, Put, Tag, key};
pub(crate) use address::{BucketAddress, is_endpoint};
use clock::ServerClock;
pub(crate) use credential_cache::{CredentialCache, CredentialSource, Loaded};
pub(crate) use paging::{Ending, PageBuilder, Scope};
use request_error::CredentialHistory;
pub(crate) use request_error::{CodeClass, RequestError, causes, error_chain};

/// The default timeout. It is short enough for a caller to make several attempts at renewing a
/// lease before the lease runs out.
const TIMEOUT: Duration = Duration::from_secs(10);
/// The default timeout until the server has replied once. It is shorter because silence at that
/// point more likely means a wrong endpoint.
const FIRST_TIMEOUT: Duration = Duration::from_secs(5);
/// The slowest upload that is allowed for. The timeout of a write grows with its body at this rate.
const MIN_UPLOAD_BYTES_PER_SECOND: u64 = 64 * 1024;

/// A folder in a bucket, and what has been learnt from its server's replies: whether it answers,
/// whether it accepts the credentials, and what time it has.
#[derive(Debug)]
pub(crate) struct Remote {
    location: address::Location,
    folder: String,
    timeout: Option<Duration>,
    clock: ServerClock,
    has_replied: AtomicBool,
    has_accepted_credentials: AtomicBool,
}

impl Remote {
    /// Checks the settings that all buckets have. `problem` is what the caller found wrong with the
    /// settings of its own kind of store, and is reported if the common ones are valid.
    pub(crate) fn new(
        address: BucketAddress<'_>,
        timeout: Option<Duration>,
        problem: Option<&str>,
    ) -> Result<Self, Error> {
        let zero_timeout = (timeout == Some(Duration::ZERO)).then_some("timeout must not be zero");
        if let Some(problem) = address.problem().or(zero_timeout).or(problem) {
            return Err(Error::Settings(Failure::new(
                address.location().to_string(),
                "",
                problem,
            )));
        }
        Ok(Self {
            location: address.location(),
            folder: address.folder(),
            timeout,
            clock: ServerClock::default(),
            has_replied: AtomicBool::new(false),
            has_accepted_credentials: AtomicBool::new(false),
        })
    }

    pub(crate) fn location(&self) -> String {
        self.location.to_string()
    }

    pub(crate) fn location_of(&self, key: &str) -> String {
        self.location.join(key).to_string()
    }

    /// The full name in the bucket of a key, or of a prefix of keys.
    pub(crate) fn path(&self, key: &str) -> String {
        format!("{}{key}", self.folder)
    }

    /// The key of the object with this full name. Returns `None` for a name that no store would
    /// have written, such as the marker that a web console creates for a folder.
    pub(crate) fn key<'a>(&self, path: &'a str) -> Option<&'a str> {
        let key = path.strip_prefix(&self.folder);
        key.filter(|key| key::is_valid(key))
    }

    /// Records the status and the `Date` header of a reply. Stores call this for every reply.
    pub(crate) fn observe(&self, status: u16, date: Option<&str>) {
        self.has_replied.store(true, Ordering::Relaxed);
        if matches!(status, 200..300 | 404 | 412) {
            self.has_accepted_credentials.store(true, Ordering::Relaxed);
        }
        // A server error may come from a gateway with a clock of its own.
        if let Some(date) = date.filter(|_| status < 500) {
            self.clock.record(date);
        }
    }

    /// Returns the server's time. `request` may be any request to the server, and is sent only if
    /// no recent reply had a date.
    pub(crate) async fn now(
        &self,
        request: impl Future<Output = Result<(), Error>>,
    ) -> Result<Timestamp, Error> {
        if let Some(now) = self.clock.now() {
            return Ok(now);
        }
        request.await?;
        let now = self.clock.now();
        now.ok_or_else(|| self.incomplete_reply("", "Date header"))
    }

    /// Waits for `reply` until the timeout, which is extended for the bytes that are being
    /// uploaded.
    pub(crate) async fn with_timeout<T>(
        &self,
        upload_bytes: usize,
        reply: impl Future<Output = Result<T, RequestError>>,
    ) -> Result<T, RequestError> {
        let limit = match self.timeout {
            Some(timeout) => timeout,
            None if self.has_replied.load(Ordering::Relaxed) => TIMEOUT,
            None => FIRST_TIMEOUT,
        };
        let limit = limit.saturating_add(Duration::from_secs(
            upload_bytes as u64 / MIN_UPLOAD_BYTES_PER_SECOND,
        ));
        let outcome = tokio::time::timeout(limit, reply).await;
        outcome.unwrap_or_else(|_| Err(RequestError::NoReply(format!("no reply in {limit:?}"))))
    }

    /// Decides whether a write that did not succeed was refused, may have taken effect, or failed.
    pub(crate) fn failed_write_outcome(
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
        self.error_with_cause(key, error, error)
    }

    /// Like [`Remote::error`], but with `cause` as the message.
    pub(crate) fn error_with_cause(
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
        error.variant(history)(Failure::new(self.location(), key, cause))
    }

    /// The error for a successful reply from which `what` is missing.
    pub(crate) fn incomplete_reply(&self, key: &str, what: &str) -> Error {
        let cause = format!("the server's reply has no {what}");
        Error::Failed(Failure::new(self.location(), key, cause))
    }

    pub(crate) fn invalid_settings(&self, cause: String) -> Error {
        Error::Settings(Failure::new(self.location(), "", cause))
    }

    pub(crate) fn no_credentials(&self, cause: String) -> Error {
        Error::Credentials(Failure::new(self.location(), "", cause))
    }
}

/// Turns an ETag into a tag. Quotes are removed, because some servers quote an ETag in a header but
/// not in a listing.
pub(crate) fn tag(entity_tag: &str) -> Tag {
    Tag(entity_tag.trim_matches('"').to_owned())
}

/// The value of the `Content-MD5` header, which lets a server refuse a body that was damaged in
/// transit.
pub(crate) fn content_md5(body: &[u8]) -> String {
    BASE64_STANDARD.encode(Md5::digest(body))
}

/// Some editors start a file with this mark, which the parsers of JSON and PEM do not expect.
pub(crate) fn without_byte_order_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

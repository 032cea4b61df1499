//! The errors of all stores, grouped by what the caller can do about them.

use std::fmt;

/// Where a call failed, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The store, as [`Store::location`](crate::Store::location) names it.
    pub location: String,
    /// The key, or the prefix of a listing. It is empty when the call had neither.
    pub key: String,
    pub cause: String,
}

impl Failure {
    pub(crate) fn new(location: impl Into<String>, key: &str, cause: impl fmt::Display) -> Self {
        Self {
            location: location.into(),
            key: key.to_owned(),
            cause: cause.to_string(),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.key.is_empty() {
            write!(formatter, "{} in ", self.key.escape_debug())?;
        }
        write!(formatter, "{}: {}", self.location, self.cause)
    }
}

/// A failed call. The message includes the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("invalid settings for {0}")]
    Settings(Failure),
    #[error("invalid key {0}")]
    Key(Failure),
    #[error("no usable credentials for {0}")]
    Credentials(Failure),
    /// The credentials have expired. This is transient, because the next attempt may have new ones.
    #[error("expired credentials for {0}")]
    CredentialsExpired(Failure),
    #[error("no bucket for {0}")]
    MissingBucket(Failure),
    #[error("access denied to {0}")]
    Denied(Failure),
    /// No complete reply came from the store.
    #[error("cannot reach {0}")]
    Unreachable(Failure),
    /// The store answered that it cannot serve the call now.
    #[error("no service for {0}")]
    Unavailable(Failure),
    /// The last attempt at a write got no clear reply, so it may have taken effect.
    #[error("cannot confirm the write of {0}")]
    Unconfirmed(Failure),
    /// Any other failure. Retrying is not expected to help.
    #[error("cannot use {0}")]
    Failed(Failure),
}

impl Error {
    /// Whether the same call may succeed later without anyone changing anything.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::CredentialsExpired(_)
                | Self::Unreachable(_)
                | Self::Unavailable(_)
                | Self::Unconfirmed(_)
        )
    }

    /// Whether the caller lacks permission, as with read-only credentials or a read-only directory.
    pub fn is_denied(&self) -> bool {
        matches!(self, Self::Denied(_))
    }
}

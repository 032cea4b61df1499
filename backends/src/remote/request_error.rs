//! Why a request to a bucket failed, and what follows from that for the caller.
//!
//! This file knows only what HTTP statuses mean. Each store translates its own vendor's error codes
//! into a [`CodeClass`].

use std::error::Error as StandardError;
use std::iter;

use crate::{Error, Failure};

/// What the error code in a reply says, where the HTTP status alone would not tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CodeClass {
    MissingKey,
    MissingBucket,
    ExpiredCredentials,
    /// The server does not recognise the caller, as opposed to forbidding the call.
    InvalidCredentials,
    /// The same request may succeed later, even if the status says that it is wrong.
    Transient,
    /// The same request will fail again, even if the status suggests a retry.
    Permanent,
    /// The code is absent or adds nothing, so the status decides.
    Other,
}

/// Why one attempt at a request did not succeed.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum RequestError {
    /// The request could not be built.
    #[error("{0}")]
    NotSent(String),
    /// The request was not sent, because its credentials could not be renewed.
    #[error("{0}")]
    RenewalFailed(String),
    /// No complete reply arrived, so the server may or may not have acted on the request.
    #[error("{0}")]
    NoReply(String),
    /// The reply had a successful status, but not the content that this kind of store sends.
    #[error("{0}")]
    MalformedReply(String),
    /// The server replied with an error status.
    #[error("{cause}")]
    Http {
        status: u16,
        code: String,
        class: CodeClass,
        cause: String,
    },
}

impl RequestError {
    pub(crate) fn http(status: u16, code: &str, class: CodeClass, message: Option<&str>) -> Self {
        let summary = format!("HTTP {status} {code}").trim_end().to_owned();
        Self::Http {
            status,
            code: code.to_owned(),
            class,
            cause: match message {
                Some(message) => format!("{summary}: {message}"),
                None => summary,
            },
        }
    }

    pub(crate) fn status(&self) -> Option<u16> {
        match self {
            Self::Http { status, .. } => Some(*status),
            _ => None,
        }
    }

    pub(crate) fn has_code(&self, expected: &str) -> bool {
        matches!(self, Self::Http { code, .. } if code == expected)
    }

    fn has_class(&self, expected: CodeClass) -> bool {
        matches!(self, Self::Http { class, .. } if *class == expected)
    }

    /// The status alone is not enough, because a missing bucket and a wrong endpoint also give 404.
    pub(crate) fn is_missing_key(&self) -> bool {
        self.status() == Some(404) && self.has_class(CodeClass::MissingKey)
    }

    pub(crate) fn is_missing_bucket(&self) -> bool {
        self.has_class(CodeClass::MissingBucket)
    }

    /// Whether this means, in reply to a conditional write, that the condition did not hold. A
    /// missing key counts, because it cannot be at the version that the write asked for.
    pub(super) fn is_failed_condition(&self) -> bool {
        self.status() == Some(412) || self.is_missing_key()
    }

    /// Whether authentication failed, as opposed to a known caller lacking a permission.
    pub(crate) fn rejects_credentials(&self) -> bool {
        self.status() == Some(401)
            || self.has_class(CodeClass::ExpiredCredentials)
            || self.has_class(CodeClass::InvalidCredentials)
    }

    /// Whether a write that ended in this error may have been stored all the same.
    pub(super) fn may_have_written(&self) -> bool {
        match self {
            Self::NotSent(_) | Self::RenewalFailed(_) => false,
            Self::NoReply(_) | Self::MalformedReply(_) => true,
            // Even a 503 may come from a gateway that had already passed the request on.
            Self::Http { status, .. } => is_server_error_or_timeout(*status),
        }
    }

    /// The variant of [`Error`] that reports this to the caller.
    ///
    /// Credentials that the server accepted earlier and rejects now are taken to have expired,
    /// whatever reason it gives, so that the call is retried with renewed ones.
    pub(super) fn variant(&self, history: CredentialHistory) -> fn(Failure) -> Error {
        let (status, class) = match self {
            Self::NotSent(_) | Self::MalformedReply(_) => return Error::Failed,
            Self::RenewalFailed(_) => return Error::CredentialsExpired,
            Self::NoReply(_) => return Error::Unreachable,
            Self::Http { status, class, .. } => (*status, *class),
        };
        match (status, class) {
            (_, CodeClass::MissingBucket) => Error::MissingBucket,
            (_, CodeClass::ExpiredCredentials) => Error::CredentialsExpired,
            (401, _) | (_, CodeClass::InvalidCredentials) => match history {
                CredentialHistory::AcceptedBefore => Error::CredentialsExpired,
                CredentialHistory::NeverAccepted => Error::Credentials,
            },
            (_, CodeClass::Permanent) => Error::Failed,
            (409 | 429, _) | (_, CodeClass::Transient) => Error::Unavailable,
            (403, _) => Error::Denied,
            _ if is_server_error_or_timeout(status) => Error::Unavailable,
            _ => Error::Failed,
        }
    }
}

/// Whether the server has accepted this store's credentials in any earlier request.
#[derive(Clone, Copy)]
pub(super) enum CredentialHistory {
    NeverAccepted,
    AcceptedBefore,
}

/// 501 is left out, because it is how a server says that it has no conditional writes.
fn is_server_error_or_timeout(status: u16) -> bool {
    matches!(status, 408 | 499 | 500 | 502..)
}

/// Yields an error and then each of its sources in turn.
pub(crate) fn error_chain<'a>(
    error: &'a (dyn StandardError + 'static),
) -> impl Iterator<Item = &'a (dyn StandardError + 'static)> {
    iter::successors(Some(error), |&error| error.source())
}

/// Puts the messages of an error and its sources on one line. Many errors quote their source, so a
/// message that is already part of an earlier one is left out.
pub(crate) fn causes(error: &(dyn StandardError + 'static)) -> String {
    let mut causes: Vec<String> = Vec::new();
    for cause in error_chain(error).map(ToString::to_string) {
        if !causes.iter().any(|earlier| earlier.contains(&cause)) {
            causes.push(cause);
        }
    }
    let words: Vec<_> = causes
        .join(": ")
        .split_whitespace()
        .map(str::to_owned)
        .collect();
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::CodeClass::*;
    use super::CredentialHistory::*;
    use super::*;

    #[test]
    fn a_reply_is_judged_by_its_code_where_that_adds_to_its_status() {
        type Variant = fn(Failure) -> Error;
        let cases: [(_, _, _, Variant); 13] = [
            (404, MissingBucket, NeverAccepted, Error::MissingBucket),
            (404, Other, NeverAccepted, Error::Failed),
            (
                400,
                ExpiredCredentials,
                NeverAccepted,
                Error::CredentialsExpired,
            ),
            (403, InvalidCredentials, NeverAccepted, Error::Credentials),
            (
                403,
                InvalidCredentials,
                AcceptedBefore,
                Error::CredentialsExpired,
            ),
            (401, Other, NeverAccepted, Error::Credentials),
            (401, Other, AcceptedBefore, Error::CredentialsExpired),
            (403, Other, AcceptedBefore, Error::Denied),
            (403, Transient, AcceptedBefore, Error::Unavailable),
            (409, Other, AcceptedBefore, Error::Unavailable),
            (409, Permanent, AcceptedBefore, Error::Failed),
            (501, Other, AcceptedBefore, Error::Failed),
            (503, Other, AcceptedBefore, Error::Unavailable),
        ];
        let failure = || Failure::new("store", "key", "cause");
        for (status, class, history, expected) in cases {
            let variant = RequestError::http(status, "", class, None).variant(history);
            assert_eq!(
                variant(failure()),
                expected(failure()),
                "{status} {class:?}"
            );
        }
    }
}

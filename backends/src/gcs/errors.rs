//! Classifies the errors of the HTTP client and of `object_store`, and the error codes of GCS.

use super::xml::element;
use crate::remote::{CodeClass, RequestError, causes, error_chain};

/// Recovers the error that the transport reported through `object_store`. If there is none, the
/// request succeeded and `object_store` could not understand the reply.
pub(super) fn classify(error: &object_store::Error) -> RequestError {
    let reported = error_chain(error).find_map(|cause| cause.downcast_ref().cloned());
    reported.unwrap_or_else(|| RequestError::MalformedReply(causes(error)))
}

pub(super) fn from_http_client(error: reqwest::Error) -> RequestError {
    let variant = if error.is_builder() {
        RequestError::NotSent
    } else {
        RequestError::NoReply
    };
    variant(causes(&error.without_url()))
}

pub(super) fn from_reply(status: u16, xml: &str) -> RequestError {
    // `Details` names the permission that is missing, where `Message` says only that one is.
    let message = element(xml, "Details").or_else(|| element(xml, "Message"));
    let message = message.map(|text| Vec::from_iter(text.split_whitespace()).join(" "));
    let code = element(xml, "Code").unwrap_or_default();
    RequestError::http(status, code, class_of(code), message.as_deref())
}

/// The XML API is modelled on S3 and uses many of its codes.
fn class_of(code: &str) -> CodeClass {
    match code {
        "NoSuchKey" => CodeClass::MissingKey,
        "NoSuchBucket" => CodeClass::MissingBucket,
        "ExpiredToken" | "TokenRefreshRequired" => CodeClass::ExpiredCredentials,
        "InvalidAccessKeyId" | "InvalidToken" | "SignatureDoesNotMatch" => {
            CodeClass::InvalidCredentials
        }
        // The request arrived late or damaged, so nothing was stored.
        "RequestTimeTooSkewed" | "RequestTimeout" | "IncompleteBody" | "BadDigest" => {
            CodeClass::Transient
        }
        "SlowDown" => CodeClass::Transient,
        _ => CodeClass::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_gives_its_details() {
        let xml = "<Error><Code>AccessDenied</Code><Message>No.</Message>\
            <Details>lacks storage.objects.list</Details></Error>";
        let expected = "HTTP 403 AccessDenied: lacks storage.objects.list";
        assert_eq!(from_reply(403, xml).to_string(), expected);
        let indented = "<Error><Code> A </Code><Message>\n  One\n  line.\n</Message></Error>";
        assert_eq!(
            from_reply(400, indented).to_string(),
            "HTTP 400 A: One line."
        );
        assert_eq!(from_reply(502, "<html>").to_string(), "HTTP 502");
    }
}

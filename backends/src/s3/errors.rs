//! Classifies the errors of the AWS SDK and the error codes of S3.

use std::error::Error as StandardError;

use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};

use crate::remote::{CodeClass, RequestError, causes};

pub(super) fn classify<E>(error: &SdkError<E>) -> RequestError
where
    E: ProvideErrorMetadata + StandardError + 'static,
{
    let response = match error {
        SdkError::ConstructionFailure(_) => return RequestError::NotSent(causes(error)),
        SdkError::ServiceError(service) if !service.raw().status().is_success() => service.raw(),
        _ => return RequestError::NoReply(causes(error.source().unwrap_or(error))),
    };
    let status = response.status().as_u16();
    let mut message = error.message().map(str::to_owned);
    // These statuses are how S3 answers a request that was sent to the wrong region.
    if let Some(region) = response.headers().get("x-amz-bucket-region")
        && matches!(status, 301 | 307 | 400)
    {
        let start = message.map(|text| text + " ").unwrap_or_default();
        message = Some(format!("{start}(the bucket is in region {region})"));
    }
    let code = error.code().unwrap_or_default();
    RequestError::http(status, code, class_of(code), message.as_deref())
}

fn class_of(code: &str) -> CodeClass {
    match code {
        // S3 also answers `If-Match` on a missing key with this code, rather than with 412.
        "NoSuchKey" => CodeClass::MissingKey,
        "NoSuchBucket" => CodeClass::MissingBucket,
        "ExpiredToken" | "TokenRefreshRequired" => CodeClass::ExpiredCredentials,
        "InvalidAccessKeyId" | "InvalidToken" | "InvalidTokenId" | "SignatureDoesNotMatch" => {
            CodeClass::InvalidCredentials
        }
        // The name belongs to another account, so this conflict will not go away.
        "BucketAlreadyExists" => CodeClass::Permanent,
        // The SDK corrects its clock from the reply, so the next signature will be accepted.
        "RequestTimeTooSkewed" => CodeClass::Transient,
        // The body did not arrive as it was sent, so nothing was stored.
        "RequestTimeout" | "IncompleteBody" | "BadDigest" => CodeClass::Transient,
        // Throttling can come with a 400. These are the codes that the SDK would have retried if
        // its retries were on, and the one that S3 passes on from KMS.
        "SlowDown"
        | "Throttling"
        | "ThrottlingException"
        | "KMS.ThrottlingException"
        | "RequestLimitExceeded"
        | "RequestThrottled"
        | "BandwidthLimitExceeded" => CodeClass::Transient,
        _ => CodeClass::Other,
    }
}

//! Hooks into the SDK's requests and replies.

use std::sync::Arc;

use aws_sdk_s3::config::interceptors::{
    AfterDeserializationInterceptorContextRef, BeforeDeserializationInterceptorContextRef,
    BeforeTransmitInterceptorContextMut,
};
use aws_sdk_s3::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_s3::error::BoxError;
use aws_smithy_runtime_api::client::connection::CaptureSmithyConnection;

use super::Checksum;
use crate::remote::{Remote, content_md5};

/// Passes the status and date of every reply to the [`Remote`].
#[derive(Debug)]
pub(super) struct ObserveReplies(pub Arc<Remote>);

impl Intercept for ObserveReplies {
    fn name(&self) -> &'static str {
        "ObserveReplies"
    }

    fn read_after_transmit(
        &self,
        context: &BeforeDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let response = context.response();
        let date = response.headers().get("date");
        self.0.observe(response.status().as_u16(), date);
        Ok(())
    }
}

/// Implements the checksum settings `None` and `Md5`, which the SDK does not have.
///
/// The SDK never sends `Content-MD5`, and it always sends CRC32 on calls for which S3 requires a
/// checksum. Servers that reject CRC32 expect MD5 on those calls.
#[derive(Debug)]
pub(super) struct LegacyChecksum(pub Option<Checksum>);

impl Intercept for LegacyChecksum {
    fn name(&self) -> &'static str {
        "LegacyChecksum"
    }

    fn modify_before_signing(
        &self,
        context: &mut BeforeTransmitInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let Some(checksum @ (Checksum::None | Checksum::Md5)) = self.0 else {
            return Ok(());
        };
        let request = context.request_mut();
        let headers = request.headers_mut();
        headers.remove("x-amz-sdk-checksum-algorithm");
        let is_required = headers.remove("x-amz-checksum-crc32").is_some();
        if is_required || checksum == Checksum::Md5 {
            let body = request.body().bytes().ok_or("the body is not in memory")?;
            let digest = content_md5(body);
            request.headers_mut().try_insert("content-md5", digest)?;
        }
        Ok(())
    }
}

/// Keeps the connection of a failed write from being reused.
///
/// MinIO leaves the body of such a write unread and closes the connection without saying so. The
/// next write on that connection would get no reply, and so have an unknown outcome. That would
/// happen just when another writer is competing for the key, which is when the outcome is hardest
/// to work out.
#[derive(Debug)]
pub(super) struct CloseAfterFailure;

impl Intercept for CloseAfterFailure {
    fn name(&self) -> &'static str {
        "CloseAfterFailure"
    }

    fn read_after_transmit(
        &self,
        context: &BeforeDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if !context.response().status().is_success()
            && let Some(capture) = config.load::<CaptureSmithyConnection>()
            && let Some(connection) = capture.get()
        {
            connection.poison();
        }
        Ok(())
    }
}

/// Turns a listing whose body ends early into an error.
///
/// S3 may break off after it has answered 200, and the SDK would then return the keys up to that
/// point as if they were all.
#[derive(Debug)]
pub(super) struct WholeListing;

impl Intercept for WholeListing {
    fn name(&self) -> &'static str {
        "WholeListing"
    }

    fn read_after_deserialization(
        &self,
        context: &AfterDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let body = context.response().body().bytes().unwrap_or_default();
        let is_closed = body.trim_ascii_end().ends_with(b"</ListBucketResult>");
        if context.output_or_error().is_ok() && !is_closed {
            return Err("the server's reply is not a whole listing".into());
        }
        Ok(())
    }
}

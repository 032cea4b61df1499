//! Creates a missing bucket, with versioning on and public access blocked.

use std::sync::atomic::{AtomicBool, Ordering};

use aws_sdk_s3::types::{
    BucketVersioningStatus, CreateBucketConfiguration, PublicAccessBlockConfiguration,
    VersioningConfiguration,
};
use tokio::sync::Mutex;

use super::connection::Connection;
use super::interceptors::{CloseAfterFailure, LegacyChecksum};
use crate::Error;
use crate::remote::RequestError;

pub(super) struct BucketCreator {
    /// Whether a missing bucket may be created. This becomes false once the bucket has been seen,
    /// because a bucket that vanishes later must be reported rather than read as empty.
    is_allowed: AtomicBool,
    /// The task that is creating the bucket holds this lock, so that other writes wait for it.
    stage: Mutex<CreationStage>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CreationStage {
    NotStarted,
    /// The bucket may exist, but without versioning or the block on public access.
    Started,
    Done,
}

impl BucketCreator {
    pub(super) fn new(is_allowed: bool) -> Self {
        Self {
            is_allowed: AtomicBool::new(is_allowed),
            stage: Mutex::new(CreationStage::NotStarted),
        }
    }

    /// Runs a request. Returns `None` instead of an error if the bucket is missing and may be
    /// created.
    pub(super) async fn allow_missing_bucket<T>(
        &self,
        request: impl Future<Output = Result<T, RequestError>>,
    ) -> Result<Option<T>, RequestError> {
        // The flag is read before the request, because another task may create the bucket and clear
        // the flag while the reply is on its way.
        let may_be_missing = self.is_allowed.load(Ordering::Relaxed);
        let outcome = request.await;
        if outcome
            .as_ref()
            .err()
            .is_none_or(RequestError::is_missing_key)
        {
            self.is_allowed.store(false, Ordering::Relaxed);
        }
        match outcome {
            Err(error) if may_be_missing && error.is_missing_bucket() => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    pub(super) async fn create(&self, connection: &Connection) -> Result<(), Error> {
        let mut stage = self.stage.lock().await;
        if *stage != CreationStage::Done {
            *stage = CreationStage::Started;
            Box::pin(create_and_configure(connection)).await?;
            *stage = CreationStage::Done;
            self.is_allowed.store(false, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Finishes a creation that failed halfway. The bucket exists by then, so later writes would
    /// succeed and nothing else would complete its configuration.
    pub(super) async fn resume(&self, connection: &Connection) -> Result<(), Error> {
        if *self.stage.lock().await == CreationStage::Started {
            self.create(connection).await?;
        }
        Ok(())
    }
}

/// Every step is idempotent, so several processes can safely run this at the same time.
async fn create_and_configure(connection: &Connection) -> Result<(), Error> {
    let report = |what: &str, outcome: Result<(), RequestError>| {
        outcome.map_err(|error| {
            let cause = format!("{what}: {error}");
            connection.remote.error_with_cause("", &error, cause)
        })
    };
    report("creating the bucket", create_bucket(connection).await)?;
    report(
        "the bucket was created, but its versioning is still to be turned on",
        enable_versioning(connection).await,
    )?;
    report(
        "the bucket was created, but public access to it is still to be blocked",
        block_public_access(connection).await,
    )
}

async fn create_bucket(connection: &Connection) -> Result<(), RequestError> {
    let client = &connection.client;
    // S3 rejects `us-east-1` as a location constraint, and requires one for every other region.
    let region = client.config().region().map(AsRef::<str>::as_ref);
    let configuration = region
        .filter(|region| *region != "us-east-1")
        .map(|region| {
            let configuration = CreateBucketConfiguration::builder();
            configuration.location_constraint(region.into()).build()
        });
    let request = client
        .create_bucket()
        .bucket(&connection.settings.bucket)
        .set_create_bucket_configuration(configuration)
        .customize()
        .interceptor(CloseAfterFailure);
    match connection.send(0, request.send()).await {
        Err(error) if !error.has_code("BucketAlreadyOwnedByYou") => Err(error),
        _ => Ok(()),
    }
}

async fn enable_versioning(connection: &Connection) -> Result<(), RequestError> {
    let versioning = VersioningConfiguration::builder().status(BucketVersioningStatus::Enabled);
    let request = (connection.client.put_bucket_versioning())
        .bucket(&connection.settings.bucket)
        .versioning_configuration(versioning.build())
        .set_checksum_algorithm(connection.checksum_algorithm())
        .customize()
        .interceptor(LegacyChecksum(connection.settings.checksum))
        .interceptor(CloseAfterFailure);
    connection.send(0, request.send()).await.map(drop)
}

async fn block_public_access(connection: &Connection) -> Result<(), RequestError> {
    let everything = PublicAccessBlockConfiguration::builder()
        .block_public_acls(true)
        .ignore_public_acls(true)
        .block_public_policy(true)
        .restrict_public_buckets(true);
    let request = (connection.client.put_public_access_block())
        .bucket(&connection.settings.bucket)
        .public_access_block_configuration(everything.build())
        .set_checksum_algorithm(connection.checksum_algorithm())
        .customize()
        .interceptor(LegacyChecksum(connection.settings.checksum))
        .interceptor(CloseAfterFailure);
    // A new bucket is private on every server. The block only guards against later mistakes, so it
    // is skipped where it is not supported. MinIO does not know the request, and rejects it as a
    // malformed request to create a bucket.
    let is_unsupported = |error: &RequestError| {
        matches!(error.status(), Some(405 | 501)) || error.has_code("MalformedXML")
    };
    match connection.send(0, request.send()).await {
        Err(error) if !is_unsupported(&error) => Err(error),
        _ => Ok(()),
    }
}

//! Making a missing bucket, versioned and private.

use std::sync::atomic::{AtomicBool, Ordering};

use aws_sdk_s3::types::{
    BucketVersioningStatus, CreateBucketConfiguration, PublicAccessBlockConfiguration,
    VersioningConfiguration,
};
use tokio::sync::Mutex;

use super::connection::Connection;
use super::interceptors::{CloseAfterFailure, OlderChecksum};
use crate::Error;
use crate::remote::RequestError;

pub(super) struct Creation {
    /// Off once the bucket has been seen: one that then vanishes is not an empty state.
    is_allowed: AtomicBool,
    /// Held by whoever is making the bucket.
    progress: Mutex<Progress>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    NotBegun,
    /// The bucket may exist without its settings.
    Begun,
    Done,
}

impl Creation {
    pub(super) fn new(is_allowed: bool) -> Self {
        Self {
            is_allowed: AtomicBool::new(is_allowed),
            progress: Mutex::new(Progress::NotBegun),
        }
    }

    /// Runs a request. `None` means that the bucket is missing and may be made.
    pub(super) async fn unless_missing<T>(
        &self,
        request: impl Future<Output = Result<T, RequestError>>,
    ) -> Result<Option<T>, RequestError> {
        // Read first, since the bucket may be made while the reply is on its way.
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

    pub(super) async fn run(&self, connection: &Connection) -> Result<(), Error> {
        let mut progress = self.progress.lock().await;
        if *progress != Progress::Done {
            *progress = Progress::Begun;
            Box::pin(create(connection)).await?;
            *progress = Progress::Done;
            self.is_allowed.store(false, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Finishes a creation that failed halfway, which no later write would have a reason to do.
    pub(super) async fn resume(&self, connection: &Connection) -> Result<(), Error> {
        if *self.progress.lock().await == Progress::Begun {
            self.run(connection).await?;
        }
        Ok(())
    }
}

/// Every step can be repeated, so racing processes need not agree on who takes it.
async fn create(connection: &Connection) -> Result<(), Error> {
    let report = |what: &str, outcome: Result<(), RequestError>| {
        outcome.map_err(|error| {
            let cause = format!("{what}: {error}");
            connection.remote.error_with("", &error, cause)
        })
    };
    report("creating the bucket", make(connection).await)?;
    report(
        "the bucket was created, but its versioning is still to be turned on",
        keep_versions(connection).await,
    )?;
    report(
        "the bucket was created, but public access to it is still to be blocked",
        block_public_access(connection).await,
    )
}

async fn make(connection: &Connection) -> Result<(), RequestError> {
    let client = &connection.client;
    // S3 refuses to be told of its first region, and must be told of any other.
    let region = client.config().region().map(AsRef::<str>::as_ref);
    let placement = region
        .filter(|region| *region != "us-east-1")
        .map(|region| {
            let placement = CreateBucketConfiguration::builder();
            placement.location_constraint(region.into()).build()
        });
    let request = client
        .create_bucket()
        .bucket(&connection.settings.bucket)
        .set_create_bucket_configuration(placement)
        .customize()
        .interceptor(CloseAfterFailure);
    match connection.send(0, request.send()).await {
        Err(error) if !error.has_code("BucketAlreadyOwnedByYou") => Err(error),
        _ => Ok(()),
    }
}

async fn keep_versions(connection: &Connection) -> Result<(), RequestError> {
    let versioning = VersioningConfiguration::builder().status(BucketVersioningStatus::Enabled);
    let request = (connection.client.put_bucket_versioning())
        .bucket(&connection.settings.bucket)
        .versioning_configuration(versioning.build())
        .set_checksum_algorithm(connection.checksum_algorithm())
        .customize()
        .interceptor(OlderChecksum(connection.settings.checksum))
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
        .interceptor(OlderChecksum(connection.settings.checksum))
        .interceptor(CloseAfterFailure);
    // A new bucket is private on any store, and only some have this guard against a later mistake.
    // MinIO takes the request for a malformed one that creates a bucket.
    let is_unsupported = |error: &RequestError| {
        matches!(error.status(), Some(405 | 501)) || error.has_code("MalformedXML")
    };
    match connection.send(0, request.send()).await {
        Err(error) if !is_unsupported(&error) => Err(error),
        _ => Ok(()),
    }
}

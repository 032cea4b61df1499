//! The settings that change what is sent to S3: checksums, encryption, timeouts, a new bucket.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use pravo_backends::Condition::{Absent, Always, At};
use pravo_backends::{
    Checksum, Client, Encryption, Error, Put, S3Settings, S3Store, Store, Version,
};
use pravo_harness::{Action, Backend, Bucket, KMS_KEY, Proxy, Request};

use crate::s3::settings;
use crate::{RETRY_FOR, body, keys, write};

const CHECKSUM_HEADERS: [&str; 7] = [
    "content-md5",
    "x-amz-checksum-crc32",
    "x-amz-checksum-crc32c",
    "x-amz-checksum-crc64nvme",
    "x-amz-checksum-sha1",
    "x-amz-checksum-sha256",
    "x-amz-trailer",
];

/// A store that may create its bucket, which does not exist yet.
async fn auto_creating_store(
    backend: Backend,
    change: impl FnOnce(&mut S3Settings),
) -> (S3Store, Proxy, Bucket) {
    let (proxy, bucket) = (Proxy::before(backend), Bucket::missing(backend));
    let mut settings = settings(&bucket, &proxy.endpoint());
    settings.auto_create = true;
    change(&mut settings);
    (S3Store::connect(settings).await.unwrap(), proxy, bucket)
}

async fn write_on_every_condition(store: &S3Store) {
    let version = write(store, "a", b"1", &Absent).await.version;
    write(store, "a", b"2", &At(version)).await;
    write(store, "a", b"3", &Always).await;
    assert_eq!(body(store, "a").await.unwrap(), b"3");
}

fn puts(proxy: &Proxy, fragment: &str) -> Vec<Request> {
    let mut requests = proxy.requests();
    requests.retain(|request| request.method == "PUT" && request.target.contains(fragment));
    assert!(!requests.is_empty(), "no PUT of {fragment}");
    requests
}

fn checksums(request: &Request) -> Vec<&'static str> {
    let names = CHECKSUM_HEADERS.into_iter();
    names
        .filter(|name| request.header(name).is_some())
        .collect()
}

fn is_versioned(bucket: &Bucket) -> bool {
    bucket
        .configuration("versioning")
        .contains("<Status>Enabled</Status>")
}

#[tokio::test]
async fn every_write_carries_the_chosen_checksum_and_no_other() {
    for (checksum, header) in [
        (Checksum::None, None),
        (Checksum::Md5, Some("content-md5")),
        (Checksum::Crc32, Some("x-amz-checksum-crc32")),
        (Checksum::Crc32c, Some("x-amz-checksum-crc32c")),
        (Checksum::Crc64Nvme, Some("x-amz-checksum-crc64nvme")),
        (Checksum::Sha1, Some("x-amz-checksum-sha1")),
        (Checksum::Sha256, Some("x-amz-checksum-sha256")),
    ] {
        let (store, proxy, _bucket) = auto_creating_store(Backend::Minio, |settings| {
            settings.checksum = Some(checksum)
        })
        .await;
        write_on_every_condition(&store).await;
        for request in puts(&proxy, "/team/state/a") {
            assert_eq!(checksums(&request), header.as_slice(), "{checksum:?}");
        }
        // S3 requires some checksum on these two requests.
        for request in [
            puts(&proxy, "?versioning"),
            puts(&proxy, "?publicAccessBlock"),
        ]
        .concat()
        {
            assert_eq!(
                checksums(&request),
                [header.unwrap_or("content-md5")],
                "{checksum:?}"
            );
        }
    }
}

#[tokio::test]
async fn every_write_asks_for_the_chosen_encryption() {
    let kms = |key_id: Option<&str>| {
        Some(Encryption::Kms {
            key_id: key_id.map(str::to_owned),
        })
    };
    for (encryption, expected) in [
        (None, [None, None]),
        (Some(Encryption::S3), [Some("AES256"), None]),
        (kms(None), [Some("aws:kms"), None]),
        (kms(Some(KMS_KEY)), [Some("aws:kms"), Some(KMS_KEY)]),
    ] {
        let (store, proxy, _bucket) =
            auto_creating_store(Backend::Minio, |settings| settings.encryption = encryption).await;
        write_on_every_condition(&store).await;
        for request in puts(&proxy, "/team/state/a") {
            let names = [
                "x-amz-server-side-encryption",
                "x-amz-server-side-encryption-aws-kms-key-id",
            ];
            assert_eq!(names.map(|name| request.header(name)), expected);
        }
    }
}

#[tokio::test]
async fn the_timeout_bounds_a_read_and_a_write() {
    let timeout = Some(Duration::from_millis(200));
    let (store, proxy, _bucket) =
        auto_creating_store(Backend::Minio, |settings| settings.timeout = timeout).await;
    proxy.set_rule(|_| Action::Stall);
    let error = store.get("a").await.unwrap_err();
    assert!(error.to_string().ends_with("no reply in 200ms"), "{error}");
    let unknown = Put::Unknown("no reply in 200ms".to_owned());
    assert_eq!(store.put("a", b"x", &Absent).await, Ok(unknown));
}

#[tokio::test]
async fn a_bucket_to_be_created_reads_as_empty_until_the_first_write() {
    let (store, _proxy, bucket) = auto_creating_store(Backend::Minio, |_| ()).await;
    store.now().await.unwrap();
    assert_eq!(body(&store, "a").await, None);
    assert!(keys(&store, "").await.is_empty());
    store.delete("a").await.unwrap();
    let version = At(Version("\"abc\"".to_owned()));
    assert_eq!(store.put("a", b"x", &version).await, Ok(Put::Refused));
    assert!(!bucket.exists());

    write(&store, "a", b"x", &Absent).await;
    assert!(is_versioned(&bucket));
}

#[tokio::test]
#[ignore = "run by scripts/test --localstack"]
async fn on_localstack_a_new_bucket_is_in_its_region_and_blocks_public_access() {
    let region = Some("eu-west-1".to_owned());
    let (store, proxy, bucket) =
        auto_creating_store(Backend::LocalStack, |settings| settings.region = region).await;
    write(&store, "a", b"x", &Absent).await;
    assert!(is_versioned(&bucket));
    assert!(bucket.configuration("location").contains("eu-west-1"));
    assert_eq!(puts(&proxy, "?publicAccessBlock").len(), 1);
    assert_eq!(
        bucket
            .configuration("publicAccessBlock")
            .matches(">true<")
            .count(),
        4
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_processes_create_one_bucket_and_one_of_them_wins_the_key() {
    let bucket = Bucket::missing(Backend::Minio);
    let mut settings = settings(&bucket, &bucket.endpoint());
    settings.auto_create = true;
    let racers = (0..6_u8).map(async |racer| {
        let store = S3Store::connect(settings.clone()).await.unwrap();
        let client = Client::new(Arc::new(store), RETRY_FOR);
        client.put("a", &[racer], &Absent).await.unwrap()
    });
    let outcomes = join_all(racers).await;
    let winners = outcomes.iter().filter(|put| matches!(put, Put::Done(_)));
    assert_eq!(winners.count(), 1, "{outcomes:?}");
    assert!(is_versioned(&bucket));
}

#[tokio::test]
async fn nothing_is_written_until_a_new_bucket_is_versioned() {
    let (store, proxy, bucket) = auto_creating_store(Backend::Minio, |_| ()).await;
    proxy.set_rule(|request| {
        if request.target.contains("?versioning") {
            Action::Fail(403, "AccessDenied")
        } else {
            Action::Forward
        }
    });
    for _ in 0..2 {
        let error = store.put("a", b"x", &Absent).await.unwrap_err();
        assert!(
            error
                .to_string()
                .contains("its versioning is still to be turned on"),
            "{error}"
        );
    }
    assert!(bucket.keys().is_empty());
    proxy.clear_rule();
    write(&store, "a", b"x", &Absent).await;
    assert!(is_versioned(&bucket));
}

#[tokio::test]
async fn a_bucket_that_exists_keeps_its_configuration() {
    let bucket = Bucket::create();
    let mut settings = settings(&bucket, &bucket.endpoint());
    settings.auto_create = true;
    write(
        &S3Store::connect(settings).await.unwrap(),
        "a",
        b"x",
        &Absent,
    )
    .await;
    assert!(!is_versioned(&bucket));
}

#[tokio::test]
async fn a_bucket_that_vanishes_is_neither_empty_nor_created_again() {
    let bucket = Bucket::create();
    let mut settings = settings(&bucket, &bucket.endpoint());
    settings.auto_create = true;
    let store = S3Store::connect(settings).await.unwrap();
    assert_eq!(body(&store, "a").await, None);
    bucket.remove();
    assert!(matches!(store.get("a").await, Err(Error::MissingBucket(_))));
    assert!(matches!(
        store.put("a", b"x", &Absent).await,
        Err(Error::MissingBucket(_))
    ));
    assert!(!bucket.exists());
}

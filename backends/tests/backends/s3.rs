//! How the S3 store handles replies and failures, tested on MinIO and through a proxy that injects
//! faults.

use std::sync::Arc;

use jiff::fmt::rfc2822::DateTimePrinter;
use jiff::{SignedDuration, Timestamp};
use pravo_backends::Condition::{Absent, At};
use pravo_backends::{Client, Error, Put, S3Settings, S3Store, Store, Version};
use pravo_harness::{
    ACCESS_KEY, Action, Bucket, Proxy, REGION, Reply, Responder, SECRET_KEY, closed_endpoint,
};

use crate::{RETRY_FOR, error_of_each_call, inject_once, keys, outcome_name, skip_wait_for, write};

/// The keys and the region are given, so that the SDK does not look for them on this machine.
pub fn settings(bucket: &Bucket, endpoint: &str) -> S3Settings {
    S3Settings {
        bucket: bucket.name().to_owned(),
        prefix: "/team/state/".to_owned(),
        region: Some(REGION.to_owned()),
        endpoint: Some(endpoint.to_owned()),
        access_key: Some(ACCESS_KEY.to_owned()),
        secret_key: Some(SECRET_KEY.to_owned()),
        ..S3Settings::default()
    }
}

async fn behind_proxy() -> (S3Store, Proxy, Bucket) {
    let (proxy, bucket) = (Proxy::start(), Bucket::create());
    let store = S3Store::connect(settings(&bucket, &proxy.endpoint())).await;
    (store.unwrap(), proxy, bucket)
}

async fn client_with(change: impl FnOnce(&mut S3Settings)) -> Client {
    let bucket = Bucket::create();
    let mut settings = settings(&bucket, &bucket.endpoint());
    change(&mut settings);
    let store = S3Store::connect(settings).await.unwrap();
    Client::new(Arc::new(store), RETRY_FOR)
}

#[tokio::test]
async fn objects_live_under_the_prefix_and_folder_markers_are_not_objects() {
    let (store, _proxy, bucket) = behind_proxy().await;
    write(&store, "nodes/a%22.json", b"x", &Absent).await;
    assert_eq!(bucket.get("team/state/nodes/a%22.json"), b"x");
    bucket.put("team/state/folder/", b"");
    assert_eq!(crate::keys(&store, "").await, ["nodes/a%22.json"]);
}

#[tokio::test]
async fn a_missing_bucket_is_named_and_is_not_an_absent_key() {
    let client = client_with(|settings| settings.bucket = "no-such-bucket".to_owned()).await;
    for error in error_of_each_call(&client).await {
        assert!(matches!(error, Error::MissingBucket(_)), "{error}");
        assert!(error.to_string().contains("s3://no-such-bucket/team/state"));
    }
}

#[tokio::test]
async fn wrong_credentials_are_not_taken_for_read_only_ones() {
    let wrong = || Some("wrong-wrong".to_owned());
    for client in [
        client_with(|settings| settings.access_key = wrong()).await,
        client_with(|settings| settings.secret_key = wrong()).await,
    ] {
        for error in error_of_each_call(&client).await {
            assert!(matches!(error, Error::Credentials(_)), "{error}");
            assert!(!error.is_denied() && !error.to_string().contains("wrong-wrong"));
        }
    }
}

#[tokio::test]
async fn a_closed_or_silent_endpoint_is_named_promptly() {
    let silent = Proxy::start();
    silent.set_rule(|_| Action::Stall);
    let test = async {
        for endpoint in [closed_endpoint(), silent.endpoint()] {
            let client = client_with(|settings| settings.endpoint = Some(endpoint.clone())).await;
            for error in error_of_each_call(&client).await {
                assert!(error.is_transient(), "{error}");
                assert!(error.to_string().contains(&endpoint), "{error}");
            }
        }
    };
    skip_wait_for(&silent, test).await;
}

#[tokio::test]
async fn bad_settings_are_named_and_the_secret_is_not() {
    type Change = fn(&mut S3Settings);
    let changes: [(&str, Change); 6] = [
        ("bucket must", |settings| settings.bucket.clear()),
        ("prefix must", |settings| settings.prefix.push_str("../a")),
        ("endpoint must", |settings| {
            settings.endpoint = Some("127.0.0.1".to_owned())
        }),
        ("region must", |settings| {
            settings.region = Some("a\nb".to_owned())
        }),
        ("access_key must", |settings| {
            settings.access_key = Some("a\n".to_owned())
        }),
        ("set together", |settings| settings.access_key = None),
    ];
    let bucket = Bucket::create();
    for (expected, change) in changes {
        let mut settings = settings(&bucket, &bucket.endpoint());
        change(&mut settings);
        assert!(!format!("{settings:?}").contains(SECRET_KEY));
        let error = S3Store::connect(settings).await.err().unwrap();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[tokio::test]
async fn each_failed_write_is_one_request_with_the_right_meaning() {
    let (store, proxy, _bucket) = behind_proxy().await;
    let cases = [
        (412, "PreconditionFailed", "refused"),
        (409, "ConditionalRequestConflict", "transient"),
        (429, "TooManyRequests", "transient"),
        (400, "ExpiredToken", "transient"),
        (400, "RequestTimeout", "transient"),
        (400, "IncompleteBody", "transient"),
        (400, "BadDigest", "transient"),
        (400, "ThrottlingException", "transient"),
        (400, "KMS.ThrottlingException", "transient"),
        (400, "KMS.DisabledException", "permanent"),
        (500, "InternalError", "unknown"),
        (503, "SlowDown", "unknown"),
        (504, "", "unknown"),
        (403, "AccessDenied", "denied"),
        (501, "NotImplemented", "permanent"),
        (404, "", "permanent"),
    ];
    for (status, code, expected) in cases {
        inject_once(&proxy, Action::Fail(status, code));
        let outcome_name = outcome_name(store.put("a", b"x", &Absent).await);
        assert_eq!(outcome_name, expected, "{status} {code}");
    }
    assert_eq!(proxy.requests().len(), cases.len());
}

#[tokio::test]
async fn a_machine_whose_clock_is_wrong_signs_with_the_time_of_the_server() {
    let server = Responder::start(|request| {
        let now = Timestamp::now() + SignedDuration::from_hours(3);
        let oldest = now - SignedDuration::from_mins(15);
        let oldest = oldest.strftime("%Y%m%dT%H%M%SZ").to_string();
        let reply = if request.header("x-amz-date").unwrap() < oldest.as_str() {
            Reply::new(403, "<Error><Code>RequestTimeTooSkewed</Code></Error>")
        } else {
            Reply::new(200, "").with_header("ETag", "\"1\"")
        };
        let date = DateTimePrinter::new().timestamp_to_rfc9110_string(&now);
        reply.with_header("Date", &date.unwrap())
    });
    let store = S3Store::connect(settings(&Bucket::create(), &server.endpoint())).await;
    let client = Client::new(Arc::new(store.unwrap()), RETRY_FOR);
    let outcome = client.put("a", b"x", &Absent).await;
    assert!(matches!(outcome, Ok(Put::Done(_))), "{outcome:?}");
    assert_eq!(server.requests().len(), 2);
}

#[tokio::test]
async fn a_refusal_does_not_put_the_next_write_in_doubt() {
    let bucket = Bucket::create();
    let store = S3Store::connect(settings(&bucket, &bucket.endpoint())).await;
    let store = store.unwrap();
    write(&store, "a", b"x", &Absent).await;
    for _ in 0..50 {
        assert_eq!(store.put("a", b"y", &Absent).await, Ok(Put::Refused));
    }
}

#[tokio::test]
async fn if_match_on_a_missing_key_is_refused() {
    let (store, proxy, _bucket) = behind_proxy().await;
    inject_once(&proxy, Action::Fail(404, "NoSuchKey"));
    let version = At(Version("\"abc\"".to_owned()));
    assert_eq!(store.put("a", b"x", &version).await, Ok(Put::Refused));
    assert_eq!(proxy.requests()[0].header("if-match"), Some("\"abc\""));
}

#[tokio::test]
async fn a_server_that_is_not_s3_does_not_look_like_an_empty_store() {
    let (store, proxy, _bucket) = behind_proxy().await;
    for status in [200, 404] {
        proxy.set_rule(move |_| Action::Fail(status, ""));
        assert!(store.get("a").await.is_err());
        assert!(store.list("").await.is_err());
    }
}

#[tokio::test]
async fn the_client_gets_a_write_through_any_one_fault() {
    let (store, proxy, bucket) = behind_proxy().await;
    let client = Client::new(Arc::new(store), RETRY_FOR);
    let mut condition = Absent;
    for action in [
        Action::ForwardThenFail(500, "InternalError"),
        Action::ForwardThenFail(503, "SlowDown"),
        Action::LoseReply,
        Action::Fail(503, "SlowDown"),
        Action::Fail(409, "ConditionalRequestConflict"),
        Action::Fail(429, "TooManyRequests"),
    ] {
        inject_once(&proxy, action);
        let body = format!("{action:?}").into_bytes();
        match client.put("a", &body, &condition).await {
            Ok(Put::Done(generation)) => condition = At(generation.version),
            outcome => panic!("{action:?} gave {outcome:?}"),
        }
        assert_eq!(bucket.get("team/state/a"), body);
    }
}

#[tokio::test]
async fn the_time_costs_a_request_only_when_there_was_no_reply() {
    let (store, proxy, _bucket) = behind_proxy().await;
    let before = Timestamp::now();
    let first = store.now().await.unwrap();
    assert!(first.as_second() >= before.as_second());
    write(&store, "a", b"x", &Absent).await;
    assert!(store.now().await.unwrap() <= Timestamp::now());
    assert_eq!(proxy.requests().len(), 2);
}

#[tokio::test]
async fn a_listing_that_breaks_off_after_a_200_is_not_a_short_one() {
    const START: &str = "<ListBucketResult><IsTruncated>false</IsTruncated>\
        <Contents><Key>team/state/a</Key><ETag>1</ETag>\
        <LastModified>2020-01-01T00:00:00Z</LastModified></Contents>";
    let server = Responder::start(|request| {
        let prefix = request.parameter("prefix").unwrap();
        let is_whole = prefix.ends_with('a');
        let end = if is_whole {
            "</ListBucketResult>\n"
        } else {
            ""
        };
        Reply::new(200, format!("{START}{end}"))
    });
    let store = S3Store::connect(settings(&Bucket::create(), &server.endpoint())).await;
    let store = store.unwrap();
    assert_eq!(keys(&store, "a").await, ["a"]);
    let error = store.list("").await.unwrap_err();
    assert!(error.is_transient(), "{error}");
    assert!(error.to_string().contains("not a whole listing"), "{error}");
}

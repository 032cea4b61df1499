//! How the GCS store handles replies and failures, tested on the emulator and through a proxy that
//! injects faults.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use pravo_backends::Condition::{Absent, Always, At};
use pravo_backends::{Client, Error, GcsSettings, GcsStore, Put, Store};
use pravo_harness::{Action, Backend, Bucket, Proxy, Reply, Responder, closed_endpoint};

use crate::{RETRY_FOR, error_of_each_call, inject_once, keys, outcome_name, skip_wait_for, write};

pub fn settings(bucket: &Bucket, endpoint: &str) -> GcsSettings {
    GcsSettings {
        bucket: bucket.name().to_owned(),
        prefix: "/team/state/".to_owned(),
        endpoint: Some(endpoint.to_owned()),
        anonymous: true,
        ..GcsSettings::default()
    }
}

async fn behind_proxy() -> (GcsStore, Proxy, Bucket) {
    let (proxy, bucket) = (Proxy::before(Backend::Gcs), Bucket::on(Backend::Gcs));
    let store = GcsStore::connect(settings(&bucket, &proxy.endpoint())).await;
    (store.unwrap(), proxy, bucket)
}

async fn client(settings: GcsSettings) -> Client {
    let store = GcsStore::connect(settings).await.unwrap();
    Client::new(Arc::new(store), RETRY_FOR)
}

#[tokio::test]
async fn objects_live_under_the_prefix_by_their_own_names() {
    let (store, _proxy, bucket) = behind_proxy().await;
    write(&store, "nodes/a%22~.json", b"x", &Absent).await;
    assert_eq!(bucket.keys(), ["team/state/nodes/a%22~.json"]);
    bucket.put("team/state/", b"");
    bucket.put("team/state/nodes/", b"");
    assert_eq!(keys(&store, "nodes/").await, ["nodes/a%22~.json"]);
}

#[tokio::test]
async fn a_condition_is_a_generation_which_the_same_body_does_not_bring_back() {
    let (store, proxy, _bucket) = behind_proxy().await;
    let first = write(&store, "a", b"x", &Absent).await;
    let second = write(&store, "a", b"x", &At(first.version.clone())).await;
    assert_eq!(first.tag, second.tag);
    let outdated = At(first.version.clone());
    assert_eq!(store.put("a", b"y", &outdated).await, Ok(Put::Refused));

    let requests = proxy.requests();
    let condition = |index: usize| requests[index].header("x-goog-if-generation-match");
    assert_eq!(condition(0), Some("0"));
    assert_eq!(condition(1), Some(first.version.0.as_str()));
    assert_eq!(requests[0].header("cache-control"), Some("no-store"));
}

#[tokio::test]
async fn an_anonymous_store_sends_no_token() {
    let (store, proxy, _bucket) = behind_proxy().await;
    write(&store, "a", b"x", &Always).await;
    store.get("a").await.unwrap();
    store.list("").await.unwrap();
    store.delete("a").await.unwrap();
    let requests = proxy.requests();
    let tokens: Vec<_> = requests
        .iter()
        .map(|sent| sent.header("authorization"))
        .collect();
    assert_eq!(tokens, [None; 4]);
}

#[tokio::test]
async fn a_missing_bucket_is_named_and_is_not_an_absent_key() {
    let bucket = Bucket::missing(Backend::Gcs);
    let client = client(settings(&bucket, &bucket.endpoint())).await;
    for error in error_of_each_call(&client).await {
        assert!(matches!(error, Error::MissingBucket(_)), "{error}");
        let url = format!("gs://{}/team/state", bucket.name());
        assert!(error.to_string().contains(&url), "{error}");
    }
}

#[tokio::test]
async fn a_closed_or_silent_endpoint_is_named_promptly() {
    let silent = Proxy::before(Backend::Gcs);
    silent.set_rule(|_| Action::Stall);
    let test = async {
        for endpoint in [closed_endpoint(), silent.endpoint()] {
            let client = client(settings(&Bucket::missing(Backend::Gcs), &endpoint)).await;
            for error in error_of_each_call(&client).await {
                assert!(error.is_transient(), "{error}");
                assert!(error.to_string().contains(&endpoint), "{error}");
            }
        }
    };
    skip_wait_for(&silent, test).await;
}

#[tokio::test]
async fn bad_settings_are_named() {
    type Change = fn(&mut GcsSettings);
    let changes: [(&str, Change); 7] = [
        ("bucket must", |settings| settings.bucket.clear()),
        ("prefix must", |settings| settings.prefix.push_str("../a")),
        ("prefix must", |settings| settings.prefix.push('\n')),
        ("endpoint must", |settings| {
            settings.endpoint = Some("http://127.0.0.1:port".to_owned())
        }),
        ("endpoint must", |settings| {
            settings.endpoint = Some("http://127.0.0.1/?a".to_owned())
        }),
        ("timeout must", |settings| {
            settings.timeout = Some(Duration::ZERO)
        }),
        ("not be set together", |settings| {
            settings.credentials = Some("key.json".into())
        }),
    ];
    for (expected, change) in changes {
        let mut settings = settings(&Bucket::missing(Backend::Gcs), &closed_endpoint());
        change(&mut settings);
        let error = GcsStore::connect(settings).await.err().unwrap();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[tokio::test]
async fn each_failed_write_is_one_request_with_the_right_meaning() {
    let (store, proxy, _bucket) = behind_proxy().await;
    let cases = [
        (Action::Fail(401, "AuthenticationRequired"), "permanent"),
        (Action::Fail(412, "PreconditionFailed"), "refused"),
        // `object_store` would report this one as an object that exists.
        (Action::Fail(409, "Conflict"), "transient"),
        (Action::Fail(429, "SlowDown"), "transient"),
        (Action::Fail(408, ""), "unknown"),
        (Action::Fail(503, "ServiceUnavailable"), "unknown"),
        (Action::Fail(200, ""), "unknown"),
        (Action::LoseReply, "unknown"),
        (Action::Fail(403, "AccessDenied"), "denied"),
        (Action::Fail(404, ""), "permanent"),
    ];
    for (action, expected) in cases {
        inject_once(&proxy, action);
        assert_eq!(
            outcome_name(store.put("a", b"x", &Absent).await),
            expected,
            "{action:?}"
        );
    }
    assert_eq!(proxy.requests().len(), cases.len());
}

#[tokio::test]
async fn a_server_that_is_not_gcs_does_not_look_like_an_empty_store() {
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
        Action::ForwardThenFail(503, "ServiceUnavailable"),
        Action::LoseReply,
        Action::Fail(503, "ServiceUnavailable"),
        Action::Fail(429, "SlowDown"),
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
    assert!(store.now().await.unwrap().as_second() >= before.as_second());
    write(&store, "a", b"x", &Absent).await;
    assert!(store.now().await.unwrap() <= Timestamp::now());
    assert_eq!(proxy.requests().len(), 2);
}

#[tokio::test]
async fn the_time_is_the_servers_and_not_ours() {
    let server = Responder::start(|_| {
        let listing = "<ListBucketResult></ListBucketResult>";
        Reply::new(200, listing).with_header("Date", "Sat, 01 Jan 2000 00:00:00 GMT")
    });
    let settings = settings(&Bucket::missing(Backend::Gcs), &server.endpoint());
    let now = client(settings).await.now().await.unwrap();
    assert!(now.to_string().starts_with("2000-01-01T00:00"), "{now}");
}

#[tokio::test]
async fn a_write_carries_its_checksum_and_is_sent_again_if_it_arrived_damaged() {
    let (store, proxy, bucket) = behind_proxy().await;
    let client = Client::new(Arc::new(store), RETRY_FOR);
    inject_once(&proxy, Action::Fail(400, "BadDigest"));
    client.put("a", b"x", &Absent).await.unwrap();
    assert_eq!(bucket.get("team/state/a"), b"x");
    let requests = proxy.requests();
    let digests = Vec::from_iter(requests.iter().map(|sent| sent.header("content-md5")));
    assert_eq!(digests, [Some("ndTkYSaMgDT1yFZOFVxnpg=="); 2]);
}

//! Ways in which stores have broken other tools, played by a proxy in front of each kind of bucket.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use pravo_harness::{Action, Backend, KMS_KEY, Proxy, Request, Sandbox};

use crate::support::cloud::{Cloud, Things};
use crate::support::roots::{assert_recorded, assert_unlocked};
use crate::support::stores::{self, PROMPTLY, WEB};

in_every_bucket!(
    a_write_that_was_stored_and_answered_with_500_is_recognised,
    a_write_whose_reply_was_lost_is_recognised,
    a_conflict_is_tried_again_and_is_no_holder,
    a_store_that_ignores_conditions_is_refused,
    a_store_that_refuses_every_replacement_is_refused,
    a_limit_of_one_write_a_second_loses_nothing,
);

const CHAIN: Things<'_> = &[("db", ""), ("web", "value: db.id")];

#[track_caller]
fn behind_proxy(backend: Backend, things: Things<'_>) -> (Cloud, Proxy) {
    let (sandbox, proxy) = Sandbox::behind_proxy(backend);
    (Cloud::in_sandbox(sandbox, things), proxy)
}

/// Plays `fault` on each request that `is_hit`, and counts them.
fn play(
    proxy: &Proxy,
    fault: Action,
    mut is_hit: impl FnMut(&Request) -> bool + Send + 'static,
) -> impl Fn() -> usize {
    let hits = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&hits);
    proxy.set_rule(move |request| {
        if is_hit(request) {
            counter.fetch_add(1, Ordering::Relaxed);
            fault
        } else {
            Action::Forward
        }
    });
    move || hits.load(Ordering::Relaxed)
}

#[track_caller]
fn assert_chain_applies(cloud: &Cloud) {
    cloud
        .pravo("apply --auto-approve")
        .succeeds()
        .omits("check the provider");
    assert_eq!(
        (cloud.started("create db"), cloud.started("create web")),
        (1, 1)
    );
    assert_recorded(cloud, &["db", "web"]);
    assert_unlocked(cloud);
    cloud.pravo("plan --detailed-exitcode").succeeds();
}

#[track_caller]
fn assert_refused(cloud: &Cloud, reason: &str) {
    let outcome = cloud
        .pravo("apply --auto-approve")
        .exits(1)
        .mentions(reason);
    assert!(
        outcome.elapsed < PROMPTLY,
        "{:?} for {outcome}",
        outcome.elapsed
    );
    assert_eq!(cloud.started("create db"), 0);
    assert_eq!(cloud.bucket().keys(), [""; 0]);
}

fn every_first_try_meets(backend: Backend, fault: Action) {
    let (cloud, proxy) = behind_proxy(backend, CHAIN);
    let mut seen = HashSet::new();
    let hits = play(&proxy, fault, move |request| {
        request.writes("") && seen.insert((request.path(), request.body.clone()))
    });
    assert_chain_applies(&cloud);
    assert!(hits() >= 6, "each node is locked, begun and recorded");
}

fn a_write_that_was_stored_and_answered_with_500_is_recognised(backend: Backend) {
    every_first_try_meets(backend, Action::ForwardThenFail(500, "InternalError"));
}

fn a_write_whose_reply_was_lost_is_recognised(backend: Backend) {
    every_first_try_meets(backend, Action::LoseReply);
}

fn a_conflict_is_tried_again_and_is_no_holder(backend: Backend) {
    every_first_try_meets(backend, Action::Fail(409, "ConditionalRequestConflict"));
}

fn a_store_that_ignores_conditions_is_refused(backend: Backend) {
    let (cloud, proxy) = behind_proxy(backend, CHAIN);
    let hits = play(&proxy, Action::StripConditions, |request| {
        request.writes("")
    });
    assert_refused(&cloud, "does not honour conditional writes");
    assert!(hits() < 20, "{} writes", hits());
}

fn replaces_a_version(request: &Request) -> bool {
    let generation = request.header("x-goog-if-generation-match");
    request.header("if-match").is_some() || generation.is_some_and(|number| number != "0")
}

fn a_store_that_refuses_every_replacement_is_refused(backend: Backend) {
    let (cloud, proxy) = behind_proxy(backend, CHAIN);
    let hits = play(
        &proxy,
        Action::Fail(412, "PreconditionFailed"),
        replaces_a_version,
    );
    assert_refused(&cloud, "does not honour conditional writes");
    assert!(hits() < 20, "{} writes", hits());
}

#[test]
fn a_store_that_starts_to_refuse_every_replacement_is_not_tried_for_ever() {
    let (cloud, proxy) = behind_proxy(Backend::Minio, &[("web", r#"value: "1""#)]);
    cloud.pravo("apply --auto-approve").succeeds();
    cloud.declare(&[("web", r#"value: "2""#)]);
    let hits = play(
        &proxy,
        Action::Fail(412, "PreconditionFailed"),
        replaces_a_version,
    );
    cloud
        .pravo("apply --auto-approve")
        .exits(1)
        .mentions("conditional writes");
    assert_eq!(cloud.started("update web"), 0);
    assert!(hits() < 200, "{} writes", hits());
}

fn a_limit_of_one_write_a_second_loses_nothing(backend: Backend) {
    let (cloud, proxy) = behind_proxy(backend, CHAIN);
    let mut written: HashMap<String, Instant> = HashMap::new();
    let hits = play(&proxy, Action::Fail(429, "SlowDown"), move |request| {
        if request.method == "GET" {
            return false;
        }
        let latest = written.get(&request.path());
        let is_too_soon = latest.is_some_and(|at| at.elapsed() < Duration::from_secs(1));
        if !is_too_soon {
            written.insert(request.path(), Instant::now());
        }
        is_too_soon
    });
    assert_chain_applies(&cloud);
    assert!(hits() > 0);
    let is_left_over = |key: &String| {
        ["leases/", "probes/", "unrecorded/"]
            .iter()
            .any(|folder| key.starts_with(folder))
    };
    assert_eq!(cloud.state(".").into_keys().find(is_left_over), None);
}

#[test]
fn a_holder_that_lets_go_between_our_refusal_and_our_read_is_no_obstacle() {
    let (mut cloud, proxy) = behind_proxy(Backend::Minio, WEB);
    cloud.pravo("plan --out change.plan").succeeds();
    // The SDK puts this name in each request, which tells the two processes apart.
    cloud.set_variable("AWS_SDK_UA_APP_ID", "latecomer");
    let is_late = |request: &Request| {
        let agent = request.header("x-amz-user-agent").unwrap_or_default();
        agent.contains("latecomer") && request.path().ends_with("nodes/web.json")
    };
    let stalled = play(&proxy, Action::Stall, move |request| {
        is_late(request) && request.writes("")
    });
    let mut latecomer = cloud.spawn("apply change.plan");
    latecomer.wait_for("it tried to lock the node", |_| stalled() > 0);

    cloud.unset_variable("AWS_SDK_UA_APP_ID");
    let holder = cloud.spawn_held("apply change.plan", &["create web"], "fail");
    let stalled = play(&proxy, Action::Stall, move |request| {
        is_late(request) && request.reads("")
    });
    latecomer.wait_for("it was refused, and asked why", |_| stalled() > 0);
    cloud.release("create web");
    holder.finish().exits(1).mentions("Injected failure");

    cloud.inject("create web", "");
    proxy.clear_rule();
    latecomer.finish().succeeds().omits("locked by");
    assert_recorded(&cloud, &["web"]);
    assert_unlocked(&cloud);
}

/// The store turns away each write that `offends`, and does so until the root has `setting`.
#[track_caller]
fn assert_setting_satisfies(
    setting: &str,
    refusal: (u16, &'static str),
    offends: fn(&Request) -> bool,
) {
    let (mut cloud, proxy) = stores::behind_proxy(Backend::Minio, "", CHAIN);
    let fault = Action::Fail(refusal.0, refusal.1);
    let hits = play(&proxy, fault, move |request| {
        request.writes("") && offends(request)
    });
    assert_refused(&cloud, refusal.1);

    let before = hits();
    cloud.set_state_settings(setting);
    cloud.declare(CHAIN);
    assert_chain_applies(&cloud);
    assert_eq!(hits(), before);
    for kind in ["probes/", "meta.json", "leases/", "txn/", "nodes/"] {
        let is_written = |request: &Request| request.writes(kind) && !offends(request);
        assert!(
            proxy.requests().iter().any(is_written),
            "no write of {kind}"
        );
    }
}

#[test]
fn a_bucket_that_demands_a_checksum() {
    assert_setting_satisfies(
        r#"checksum: "sha256""#,
        (400, "InvalidRequest"),
        |request| request.header("x-amz-checksum-sha256").is_none(),
    );
}

#[test]
fn a_bucket_that_demands_md5() {
    assert_setting_satisfies(
        r#"checksum: "md5""#,
        (400, "MissingContentMD5"),
        |request| request.header("content-md5").is_none(),
    );
}

#[test]
fn a_store_that_rejects_checksums() {
    assert_setting_satisfies(r#"checksum: "none""#, (501, "NotImplemented"), |request| {
        let names = [
            "x-amz-checksum-crc32",
            "x-amz-sdk-checksum-algorithm",
            "x-amz-trailer",
        ];
        names.iter().any(|name| request.header(name).is_some())
    });
}

#[test]
fn a_bucket_that_demands_encryption() {
    assert_setting_satisfies(
        r#"encryption: "AES256""#,
        (403, "AccessDenied"),
        |request| request.header("x-amz-server-side-encryption") != Some("AES256"),
    );
}

#[test]
fn a_bucket_that_demands_its_own_key() {
    let setting = format!("kms_key_id: {KMS_KEY:?}");
    assert_setting_satisfies(&setting, (403, "AccessDenied"), |request| {
        request.header("x-amz-server-side-encryption") != Some("aws:kms")
            || request.header("x-amz-server-side-encryption-aws-kms-key-id") != Some(KMS_KEY)
    });
}

#[test]
fn a_plan_that_could_not_store_a_drift_has_the_hash_of_one_that_can() {
    let (cloud, proxy) = behind_proxy(Backend::Minio, &[("db", "value: \"one\"")]);
    cloud.pravo("apply --auto-approve").succeeds();
    let thing = "cloud/things/db-1.json";
    cloud.write(thing, cloud.read(thing).replace("one", "two"));
    let refused = play(&proxy, Action::Fail(403, "AccessDenied"), |request| {
        request.writes("")
    });
    let plan = crate::support::specs::json(&cloud, "plan --refresh=all");
    assert!(refused() > 0);
    proxy.clear_rule();
    let hash = plan["hash"].as_str().unwrap();
    cloud
        .pravo(&format!("apply --refresh=all --check {hash}"))
        .succeeds();
}

//! Providers and stores that fail during an apply: every result is recorded or named.

use std::collections::HashSet;

use pravo_harness::{Action, Backend, Proxy, Sandbox};

use crate::support::cloud::{Cloud, Things, unknown, unrecorded};
use crate::support::roots::{assert_recorded, assert_unlocked, marks};

on_every_backend!(
    a_failure_starts_no_other_node,
    a_refused_creation_is_not_named,
    a_creation_that_fails_with_a_state_is_recorded,
    a_crash_leaves_a_creation_unknown,
    an_update_that_fails_with_no_state_is_unknown,
    a_destruction_that_fails_with_no_state_is_unknown,
    a_provider_that_plans_differently_stops_the_apply,
);

const BEFORE: Things<'_> = &[("web", r#"value: "1", $lifecycle: refresh: "never""#)];
const AFTER: Things<'_> = &[("web", r#"value: "2", $lifecycle: refresh: "never""#)];

fn behind_proxy(things: Things<'_>) -> (Cloud, Proxy) {
    let proxy = Proxy::start();
    (
        Cloud::in_sandbox(Sandbox::through(&proxy.endpoint()), things),
        proxy,
    )
}

/// Applies `BEFORE`, then declares `change` and saves its plan as `change.plan`.
#[track_caller]
fn prepare(cloud: &Cloud, change: Things<'_>) {
    cloud.pravo("apply --auto-approve").succeeds();
    cloud.declare(change);
    cloud.pravo("plan --out change.plan").succeeds();
    assert!(cloud.node("web")["record"]["refreshed_at"].is_string());
}

/// After `prepare` and another apply that left the record of `web` in doubt.
#[track_caller]
fn assert_marked(cloud: &Cloud) {
    let node = cloud.node("web");
    assert_eq!(node["revision"], 2);
    assert!(node["record"].is_object() && node["record"]["refreshed_at"].is_null());
    assert_unlocked(cloud);
    cloud.pravo("state log").succeeds().mentions("unsettled");
    cloud
        .pravo("apply change.plan")
        .exits(3)
        .mentions("web changed in state");

    // Now nothing but the mark gives the plan a reason to read the node.
    cloud.declare(BEFORE);
    let reads = cloud.started("read web");
    cloud.pravo("plan").succeeds();
    assert_eq!(cloud.started("read web"), reads + 1);
}

fn a_failure_starts_no_other_node(backend: Backend) {
    let cloud = Cloud::new(
        backend,
        &[("bad", ""), ("slow", ""), ("next", "value: slow.id")],
    );
    cloud.inject("create bad", "gate=go fail");
    let mut apply = cloud.spawn_held("apply --auto-approve --json", &["create slow"], "");
    cloud.write("cloud/go", "");
    apply.wait_for_output(r#""phase":"error""#);
    cloud.pravo("state locks").succeeds().mentions("slow");
    cloud.release("create slow");
    apply
        .finish()
        .exits(1)
        .mentions("Injected failure: create bad");
    assert_eq!(cloud.started("create next"), 0);
    assert_recorded(&cloud, &["slow"]);
    assert_unlocked(&cloud);
}

fn a_refused_creation_is_not_named(backend: Backend) {
    let cloud = Cloud::new(backend, BEFORE);
    cloud.pravo("plan --out change.plan").succeeds();
    cloud.inject("create web", "fail");
    cloud
        .pravo("apply change.plan")
        .exits(1)
        .mentions("Error: web: Injected failure: create web")
        .omits("check the provider");
    assert_recorded(&cloud, &[]);
    cloud
        .pravo("state log")
        .succeeds()
        .mentions("failed")
        .omits("unsettled");

    cloud.inject("create web", "");
    cloud.pravo("apply change.plan").succeeds();
    assert_recorded(&cloud, &["web"]);
}

fn a_creation_that_fails_with_a_state_is_recorded(backend: Backend) {
    let cloud = Cloud::new(backend, BEFORE);
    cloud.inject("create web", "partial");
    cloud
        .pravo("apply --auto-approve")
        .exits(1)
        .mentions("Injected failure: create web")
        .omits("check the provider");
    cloud.pravo("state show web").succeeds().mentions("web-1");
    cloud.pravo("plan --detailed-exitcode").exits(2);
}

fn a_crash_leaves_a_creation_unknown(backend: Backend) {
    let cloud = Cloud::new(backend, BEFORE);
    cloud.inject("create web", "crash-after");
    cloud
        .pravo("apply --auto-approve")
        .exits(1)
        .mentions(&unknown("creation", "web"));
    assert!(cloud.exists("cloud/things/web-1.json"));
    assert_recorded(&cloud, &[]);
    assert_unlocked(&cloud);
    cloud
        .pravo("plan")
        .succeeds()
        .mentions(&unknown("creation", "web"));
}

fn an_update_that_fails_with_no_state_is_unknown(backend: Backend) {
    let cloud = Cloud::new(backend, BEFORE);
    prepare(&cloud, AFTER);
    cloud.inject("update web", "fail");
    cloud
        .pravo("apply --auto-approve")
        .exits(1)
        .mentions(&unknown("update", "web"));
    assert_marked(&cloud);
}

fn a_destruction_that_fails_with_no_state_is_unknown(backend: Backend) {
    let cloud = Cloud::new(backend, BEFORE);
    prepare(&cloud, &[]);
    cloud.inject("delete web", "fail");
    cloud
        .pravo("apply --auto-approve")
        .exits(1)
        .mentions(&unknown("destruction", "web"));
    assert_marked(&cloud);
}

fn a_provider_that_plans_differently_stops_the_apply(backend: Backend) {
    let cloud = Cloud::new(backend, &[("db", ""), ("web", "$depends_on: [db]")]);
    cloud.inject("plan web", "output=reviewed");
    cloud.pravo("plan --out change.plan").succeeds();
    cloud.inject("plan web", "output=different");
    cloud
        .pravo("apply change.plan")
        .exits(3)
        .mentions("web")
        .mentions("output");
    assert_eq!(cloud.started("create web"), 0);
    assert_recorded(&cloud, &["db"]);
    assert_eq!(marks(&cloud, "change.plan"), 1);
    assert_unlocked(&cloud);
}

#[test]
fn a_reviewed_update_never_becomes_a_replacement() {
    let cloud = Cloud::new(Backend::Directory, BEFORE);
    prepare(&cloud, AFTER);
    cloud.inject("plan web", "replace");
    cloud.pravo("apply change.plan").exits(3).mentions("web");
    assert_eq!(
        (cloud.started("update web"), cloud.started("delete web")),
        (0, 0)
    );
}

#[test]
fn a_creation_that_cannot_be_recorded_is_named_and_kept() {
    let (mut cloud, proxy) = behind_proxy(BEFORE);
    cloud.set_variable("PRAVO_STORE_RETRY", "1s");
    let apply = cloud.spawn_held("apply --auto-approve", &["create web"], "");
    proxy.set_rule(|request| {
        if request.writes("nodes/web.json") {
            Action::Fail(503, "SlowDown")
        } else {
            Action::Forward
        }
    });
    cloud.release("create web");
    let message = unrecorded("creation", "web");
    let text = apply.finish().exits(1).mentions(&message).text();
    let (earlier, _) = text.split_once(&message).unwrap();
    assert!(
        earlier.contains("Error: web") && earlier.contains("SlowDown"),
        "{text}"
    );

    let is_kept = cloud.state(".").iter().any(|(key, body)| {
        key.starts_with("unrecorded/") && String::from_utf8_lossy(body).contains("web-1")
    });
    assert!(is_kept, "the result is not under unrecorded/");
}

#[test]
fn an_update_that_cannot_be_recorded_marks_its_record() {
    let (mut cloud, proxy) = behind_proxy(BEFORE);
    prepare(&cloud, AFTER);
    cloud.set_variable("PRAVO_STORE_RETRY", "1s");
    proxy.set_rule(|request| {
        let has_result = String::from_utf8_lossy(&request.body).contains("web:2");
        if request.writes("nodes/web.json") && has_result {
            Action::Fail(503, "SlowDown")
        } else {
            Action::Forward
        }
    });
    cloud
        .pravo("apply --auto-approve")
        .exits(1)
        .mentions(&unrecorded("update", "web"));
    proxy.clear_rule();
    assert_marked(&cloud);
}

#[test]
fn a_result_outlasts_a_brief_outage() {
    let (cloud, proxy) = behind_proxy(BEFORE);
    let mut apply = cloud.spawn_held("apply --auto-approve", &["create web"], "");
    let before_outage = proxy.requests().len();
    proxy.set_rule(|_| Action::Fail(503, "SlowDown"));
    cloud.release("create web");
    apply.wait_for("it tried the write three times", |_| {
        let requests = proxy.requests().into_iter().skip(before_outage);
        requests
            .filter(|request| request.writes("nodes/web.json"))
            .count()
            >= 3
    });
    proxy.clear_rule();
    apply.finish().succeeds().omits("check the provider");
    assert_recorded(&cloud, &["web"]);
}

#[test]
fn an_apply_goes_on_when_every_write_lands_and_is_answered_with_500() {
    let (cloud, proxy) = behind_proxy(&[("db", ""), ("web", "value: db.id")]);
    let mut seen = HashSet::new();
    proxy.set_rule(move |request| {
        if request.writes("") && seen.insert((request.target.clone(), request.body.clone())) {
            Action::ForwardThenFail(500, "InternalError")
        } else {
            Action::Forward
        }
    });
    cloud.pravo("apply --auto-approve").succeeds();
    assert_eq!(
        (cloud.started("create db"), cloud.started("create web")),
        (1, 1)
    );
    assert_recorded(&cloud, &["db", "web"]);
    assert_unlocked(&cloud);
}

#[test]
fn a_destroy_settles_an_unknown_creation_whose_input_is_gone() {
    let cloud = Cloud::new(Backend::Directory, &[("web", "")]);
    cloud.inject("create web", "crash");
    cloud.pravo("apply --auto-approve").exits(1);
    cloud.declare(&[("db", ""), ("web", "value: db.id")]);
    cloud.pravo("destroy --auto-approve").succeeds();
    cloud.pravo("plan").succeeds().omits("in flight");
}

#[test]
fn no_more_nodes_than_the_parallelism_are_in_flight_while_results_wait() {
    let (cloud, proxy) = behind_proxy(&[("a", ""), ("b", ""), ("c", "")]);
    let mut apply = cloud.spawn_held("apply --auto-approve --parallelism 1", &["create a"], "");
    proxy.set_rule(|request| match request.writes("nodes/a.json") {
        true => Action::Stall,
        false => Action::Forward,
    });
    cloud.release("create a");
    apply.wait_for("it planned b again", |_| {
        cloud.journalled("plan b done") == 2
    });
    let locks = cloud.pravo("state locks").succeeds().text();
    assert_eq!(
        (
            locks.matches("in flight").count(),
            cloud.started("create b")
        ),
        (1, 0)
    );
    proxy.clear_rule();
    apply.finish().succeeds();
}

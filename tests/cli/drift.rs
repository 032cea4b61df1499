//! `pravo drift`.

use std::fs;

use pravo_harness::Backend;
use serde_json::json;

use crate::support::cloud::{Cloud, Things};
use crate::support::roots::json_values;

on_every_backend!(drift_is_shown_and_marked);

#[track_caller]
fn applied(backend: Backend, things: Things<'_>) -> Cloud {
    let cloud = Cloud::new(backend, things);
    cloud.pravo("apply --auto-approve").succeeds();
    cloud
}

#[track_caller]
fn tamper(cloud: &Cloud, name: &str, old: &str, new: &str) {
    let path = format!("cloud/things/{name}-1.json");
    let text = cloud.read(&path);
    assert!(text.contains(old), "{text}");
    cloud.write(&path, text.replace(old, new));
}

fn drift_is_shown_and_marked(backend: Backend) {
    let web = ("web", r#"value: "small", secret: "hunter2""#);
    let cloud = applied(backend, &[web, ("db", ""), ("calm", "")]);
    let calm = cloud.pravo("drift").succeeds();
    calm.prints_abridged("...\nNo drift. 0 of 3 resources changed outside pravo.");

    tamper(&cloud, "web", "\"small\"", "\"large\"");
    tamper(&cloud, "web", "hunter2", "hunter3");
    fs::remove_file(cloud.path("cloud/things/db-1.json")).unwrap();
    // What is declared but not applied is no drift, and is not looked at.
    cloud.declare(&[web, ("db", ""), ("calm", "value: \"2\""), ("new", "")]);
    let plans = || ["web", "db", "calm", "new"].map(|name| cloud.started(&format!("plan {name}")));
    let mut planned = plans();
    cloud.pravo("drift").exits(2).prints_abridged(
        r#"
...
Drift. 2 of 3 resources changed outside pravo:

  # db (fault_thing) no longer exists

  # web (fault_thing) has changed
  ~ web: {
        id:     "web-1"
  ~     secret: (sensitive) -> (sensitive)
  ~     value:  "small" -> "large"
        # (3 unchanged attributes hidden)
    }"#,
    );
    // Only what differs is put to its provider, to tell whether a plan would undo it.
    planned[0] += 1;
    assert_eq!(plans(), planned);
    let revisions = || ["web", "db", "calm"].map(|addr| cloud.node(addr)["revision"].clone());
    assert_eq!(revisions(), [2, 2, 1]);

    let again = cloud.pravo("drift").exits(2);
    again.mentions("# web (fault_thing) has changed, as was found at <time>");
    assert_eq!(revisions(), [2, 2, 1]);

    // The marks alone make the next apply mend both.
    let apply = cloud
        .pravo("apply --auto-approve --refresh=false")
        .succeeds();
    apply.mentions("Plan: 2 to add, 2 to change, 0 to destroy.");
    cloud.pravo("drift").succeeds().mentions("No drift. 0 of 4");
}

#[test]
fn due_records_are_read_oldest_first() {
    let things = [
        ("kept", r#"$lifecycle: refresh: "1d""#),
        ("first", ""),
        ("second", "value: first.id"),
        ("third", "value: second.id"),
    ];
    let cloud = applied(Backend::Directory, &things);
    let reads = || things.map(|(name, _)| cloud.started(&format!("read {name}")));
    cloud.pravo("drift --limit 1").exits(1).mentions("--due");

    let some = cloud.pravo("drift --due --limit 2").succeeds();
    some.mentions("No drift. 0 of 2 resources changed outside pravo.\n\nStill due: 1 resource.");
    assert_eq!(reads(), [0, 1, 1, 0]);
    tamper(&cloud, "third", "\"second-1\"", "\"other\"");
    cloud.pravo("drift --due --limit 1").exits(2);
    assert_eq!(reads(), [0, 1, 1, 1]);
    let next = cloud.pravo("drift --due --limit 2").succeeds();
    next.mentions("Still marked from an earlier read: third.");
    cloud
        .pravo("drift --due")
        .exits(2)
        .mentions("1 of 3 resources");
    assert_eq!(reads(), [0, 3, 3, 2]);
}

#[test]
fn a_failed_read_does_not_lose_the_others() {
    let cloud = applied(Backend::Directory, &[("bad", ""), ("web", "value: \"1\"")]);
    cloud.inject("read bad", "fail");
    let failed = cloud.pravo("drift").exits(1).omits("No drift");
    failed.mentions("Could not be read: 1 resource.\nError: bad: Injected failure: read bad");
    tamper(&cloud, "web", "\"1\"", "\"2\"");
    cloud
        .pravo("drift")
        .exits(1)
        .mentions("Drift. 1 of 1 resource");
    assert_eq!(cloud.node("web")["revision"], 2);
}

#[test]
fn a_resource_that_an_apply_holds_is_left_to_it() {
    let cloud = applied(Backend::Directory, &[("web", ""), ("db", "")]);
    cloud.declare(&[("web", "value: \"2\""), ("db", "")]);
    let apply = cloud.spawn_held("apply --auto-approve", &["update web"], "");
    let drift = cloud.pravo("drift").succeeds().mentions("0 of 1 resource");
    drift.mentions("Not read, because an apply is at work: web.");
    cloud.release("update web");
    apply.finish().succeeds();
}

#[test]
fn providers_and_ages_are_evaluated_from_the_records() {
    let cloud = Cloud::new(Backend::Directory, &[("base", "")]);
    let more = r#"package demo

import "pravo.dev/providers/pravo.test/pravo/fault"

$inner: fault.#Provider & {$path: "fault-provider", directory: base.id}
inside: $inner.#Resource.fault_thing & {name: "inside"}
keyed: (base.id): $fault.#Resource.fault_thing & {name: "keyed", $lifecycle: refresh: "1d"}
"#;
    cloud.pravo("apply --auto-approve").succeeds();
    cloud.write("more.cue", more);
    cloud.pravo("apply --auto-approve").succeeds();
    cloud.pravo("drift").succeeds().mentions("0 of 3 resources");
    fs::remove_file(cloud.path("base-1/things/inside-1.json")).unwrap();
    let drift = cloud
        .pravo("drift --due")
        .exits(2)
        .mentions("1 of 2 resources");
    drift.mentions("# inside (fault_thing) no longer exists");
}

#[test]
fn json_masks_secrets_unless_asked() {
    let cloud = applied(Backend::Directory, &[("web", r#"secret: "hunter2""#)]);
    let report = |flags: &str| {
        let drift = cloud.pravo(&format!("drift --json {flags}")).exits(2);
        json_values(&drift.stdout).pop().unwrap()["drifted"][0].clone()
    };
    tamper(&cloud, "web", "hunter2", "hunter3");
    let masked = report("");
    assert_eq!(
        (&masked["addr"], &masked["marked"]),
        (&json!("web"), &json!(true))
    );
    assert_eq!(masked["after"]["secret"], json!({"$sensitive": true}));
    assert!(!masked.to_string().contains("hunter"));
    assert_eq!(report("--show-sensitive")["after"]["secret"], "hunter3");
}

#[test]
fn a_root_without_a_state_gets_none() {
    let cloud = Cloud::new(Backend::Directory, &[("web", "")]);
    let drift = cloud.pravo("drift").succeeds();
    drift.prints("No drift. 0 of 0 resources changed outside pravo.");
    assert!(!cloud.exists("pravo.state"));
}

//! `state locks` and `state unlock`, as an operator uses them during an apply.

use pravo_harness::Backend;

use crate::support::cloud::{Cloud, Things};
use crate::support::roots::{assert_unlocked, json_values};

const CHAIN: Things<'_> = &[("db", ""), ("web", "value: db.output")];

#[test]
fn locks_tell_an_operator_all_in_one_look() {
    let mut cloud = Cloud::new(Backend::Directory, CHAIN);
    cloud.set_variable("CI_JOB_URL", "https://ci.example/jobs/7");
    let mut watch = cloud.spawn("state locks --watch");
    watch.wait_for_output("No locks or reservations held.");
    let apply = cloud.spawn_held(
        "apply --auto-approve --actor alice --reason hotfix",
        &["create db"],
        "",
    );
    watch.wait_for_output("db  (creation in flight for ");

    let text = cloud.pravo("state locks").succeeds().text();
    let facts = [
        "<txn> holds 2 nodes",
        "  actor:    alice",
        "  reason:   hotfix",
        "  command:  pravo apply --auto-approve",
        "  host:     ",
        "  job:      https://ci.example/jobs/7",
        "  since:    ",
        "  renewed:  ",
        "  to clear: pravo state unlock --txn <txn> --force",
        "  nodes:",
        "    db  (creation in flight for ",
        "    web",
    ];
    assert!(
        text.lines().count() == facts.len()
            && text
                .lines()
                .zip(facts)
                .all(|(line, fact)| line.starts_with(fact)),
        "{text}"
    );
    let holder = json_values(&cloud.pravo("state locks --json").stdout).remove(0)[0].clone();
    assert_eq!(holder["pid"], apply.id());
    assert_eq!(
        holder["nodes"][0],
        serde_json::json!({"addr": "db", "in_flight": "create"})
    );

    cloud
        .pravo("state unlock --stale")
        .succeeds()
        .prints("No stale locks.");
    cloud
        .pravo("state unlock nothing")
        .exits(1)
        .mentions("nothing is not locked");
    cloud
        .pravo("state rm db")
        .exits(1)
        .mentions("db is not in the state");
    cloud
        .pravo("state pull backup")
        .exits(4)
        .mentions("is locked by");
    cloud
        .pravo(&format!("force-unlock {}", holder["txn"].as_str().unwrap()))
        .succeeds()
        .mentions("Unlocked web");
    assert_unlocked(&cloud);
}

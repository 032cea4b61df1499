//! Several processes on one state and one plan file, and processes that die holding locks.

use std::fs;

use pravo_harness::{Backend, Process, Sandbox, Signal, wait_until};

use crate::support::cloud::{Cloud, Things, unknown};
use crate::support::roots::{assert_recorded, assert_unlocked, marks};

on_every_backend!(
    disjoint_parts_run_at_once_and_an_overlapping_one_is_rejected,
    a_plan_file_replaced_during_a_part_is_not_marked,
    the_locks_of_a_killed_apply_go_stale,
    an_apply_that_was_taken_over_exits_4,
    a_holder_that_resumes_leaves_its_successor_alone,
);

const THINGS: Things<'_> = &[("east", ""), ("north", ""), ("west", "")];
const CHAIN: Things<'_> = &[
    ("db", r#"value: "1", $lifecycle: refresh: "never""#),
    ("web", r#"value: db.output, $lifecycle: refresh: "never""#),
];

#[track_caller]
fn wait_until_stale(sandbox: &Sandbox) {
    wait_until("the locks are stale", || {
        sandbox
            .pravo("state locks")
            .succeeds()
            .stdout
            .contains("[stale]")
    });
}

/// The id and the parent's id of each process that is not a zombie.
fn living_processes(sandbox: &Sandbox) -> Vec<(u32, u32)> {
    let table = sandbox.shell("ps -A -o pid= -o ppid= -o stat=").succeeds();
    let rows = table.stdout.lines().filter_map(|line| {
        let columns: Vec<_> = line.split_whitespace().collect();
        let ids = (columns[0].parse().unwrap(), columns[1].parse().unwrap());
        (!columns[2].starts_with('Z')).then_some(ids)
    });
    rows.collect()
}

fn disjoint_parts_run_at_once_and_an_overlapping_one_is_rejected(backend: Backend) {
    let cloud = Cloud::new(backend, THINGS);
    cloud.pravo("plan --out change.plan").succeeds();
    let part = |name: &str, actor: &str| {
        let arguments = format!("apply change.plan --only {name} --actor {actor}");
        cloud.spawn_held(&arguments, &[&format!("create {name}")], "")
    };
    let (east, west) = (part("east", "alice"), part("west", "bob"));
    let pid = |process: &Process| format!("pid {}", process.id());

    cloud
        .pravo("apply change.plan --only north,east")
        .exits(4)
        .mentions("apply rejected: east is locked by ")
        .mentions(&pid(&east))
        .mentions("alice");
    cloud
        .pravo("apply --auto-approve")
        .exits(4)
        .mentions(" is locked by ");
    assert_eq!(cloud.started("create north"), 0);

    let locks = || {
        cloud
            .pravo("state locks")
            .succeeds()
            .omits("[stale]")
            .omits("north")
    };
    locks()
        .mentions("east")
        .mentions("alice")
        .mentions("west")
        .mentions("bob");

    cloud.release("create east");
    cloud.release("create west");
    east.finish().succeeds();
    west.finish().succeeds();
    assert_recorded(&cloud, &["east", "west"]);
    assert_unlocked(&cloud);

    // `show` may ask the state, so look for the marks in the file itself.
    let transactions = ["east", "west"].map(|name| cloud.node(name)["record"]["txn"].clone());
    for transaction in transactions {
        assert!(
            cloud
                .read("change.plan")
                .contains(transaction.as_str().unwrap())
        );
    }
    assert_eq!(marks(&cloud, "change.plan"), 2);

    let north = part("north", "carol");
    cloud
        .pravo("state locks")
        .succeeds()
        .mentions("north")
        .mentions("carol")
        .omits("alice")
        .omits("east");
    cloud.release("create north");
    north.finish().succeeds();
    assert_eq!(
        THINGS
            .iter()
            .map(|(name, _)| cloud.started(&format!("create {name}")))
            .collect::<Vec<_>>(),
        [1; 3]
    );
}

fn a_plan_file_replaced_during_a_part_is_not_marked(backend: Backend) {
    let cloud = Cloud::new(backend, THINGS);
    cloud.pravo("plan --out change.plan").succeeds();
    cloud.pravo("plan --out other.plan").succeeds();
    let apply = cloud.spawn_held("apply change.plan --only east", &["create east"], "");
    fs::copy(cloud.path("other.plan"), cloud.path("change.plan")).unwrap();
    cloud.release("create east");
    apply.finish().mentions("change.plan was replaced");
    assert_eq!(cloud.read("change.plan"), cloud.read("other.plan"));
    assert_recorded(&cloud, &["east"]);
    assert_unlocked(&cloud);
}

fn the_locks_of_a_killed_apply_go_stale(backend: Backend) {
    let mut cloud = Cloud::new(backend, CHAIN);
    // In a directory a file lock shows the death at once, whatever the lease.
    let lease = if backend == Backend::Minio {
        "2s"
    } else {
        "1h"
    };
    cloud.set_variable("PRAVO_LEASE", lease);
    cloud.pravo("apply --auto-approve").succeeds();
    cloud.declare(&[("db", &CHAIN[0].1.replace('1', "2")), CHAIN[1]]);
    let mut apply = cloud.spawn_held("apply --auto-approve", &["update db"], "");
    let mut providers = living_processes(&cloud);
    providers.retain(|(_, parent)| *parent == apply.id());
    assert!(!providers.is_empty());

    apply.signal(Signal::KILL);
    apply.wait_for_exit();
    wait_until("no provider is left", || {
        let living = living_processes(&cloud);
        !providers
            .iter()
            .any(|(provider, _)| living.iter().any(|(id, _)| id == provider))
    });
    wait_until_stale(&cloud);
    cloud
        .pravo("state locks")
        .succeeds()
        .mentions("db")
        .mentions("web");

    // Now nothing but the stale locks gives the plan a reason to read the nodes.
    cloud.declare(CHAIN);
    let reads = || [cloud.started("read db"), cloud.started("read web")];
    let before = reads();
    cloud
        .pravo("plan")
        .succeeds()
        .mentions(&unknown("update", "db"));
    assert_eq!(reads(), before.map(|count| count + 1));

    cloud.declare(&[("db", &CHAIN[0].1.replace('1', "3")), CHAIN[1]]);
    cloud.release("update db");
    cloud
        .pravo("apply --auto-approve")
        .succeeds()
        .mentions("Resources: 0 added, 2 changed, 0 destroyed.");
    assert_unlocked(&cloud);
    cloud
        .pravo("plan --detailed-exitcode")
        .succeeds()
        .omits("in flight");
}

fn an_apply_that_was_taken_over_exits_4(backend: Backend) {
    let mut cloud = Cloud::new(backend, CHAIN);
    cloud.set_variable("PRAVO_LEASE", "2s");
    let apply = cloud.spawn_held("apply --auto-approve", &["create db"], "");
    apply.signal(Signal::STOP);
    wait_until_stale(&cloud);
    cloud
        .pravo("state unlock --stale")
        .succeeds()
        .mentions("Unlocked db");
    let fenced = cloud.node("db");

    apply.signal(Signal::CONT);
    cloud.release("create db");
    apply.finish().exits(4).mentions("lock lost");
    assert_eq!(cloud.node("db"), fenced);
    assert_eq!(cloud.started("create web"), 0);
}

fn a_holder_that_resumes_leaves_its_successor_alone(backend: Backend) {
    let mut cloud = Cloud::new(backend, CHAIN);
    cloud.set_variable("PRAVO_LEASE", "2s");
    let paused = cloud.spawn_held("apply --auto-approve", &["create db"], "");
    paused.signal(Signal::STOP);
    wait_until_stale(&cloud);
    cloud.unset_variable("PRAVO_LEASE");
    cloud.inject("create db", "gate=successor");
    let mut successor = cloud.spawn("apply --auto-approve");
    successor.wait_for("it took over", |_| cloud.started("create db") == 2);
    let held = [cloud.node("db"), cloud.node("web")];

    paused.signal(Signal::CONT);
    cloud.release("create db");
    paused.finish().exits(4).mentions("lock lost");
    assert_eq!([cloud.node("db"), cloud.node("web")], held);

    cloud.write("cloud/successor", "");
    successor.finish().succeeds().mentions("2 added");
    assert_eq!(cloud.started("create web"), 1);
    assert_unlocked(&cloud);
}

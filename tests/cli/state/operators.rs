//! What an operator does to a state: watching and clearing locks, recovering, editing and copying.

use pravo_harness::{Action, Backend, Sandbox, Signal, wait_until};

use crate::support::cloud::{Cloud, Things, unknown};
use crate::support::roots::{
    PAIR, TRIO, applied, assert_recorded, assert_unlocked, initialised, json_values,
};

on_every_backend!(
    a_forced_unlock_is_recovered_from,
    a_lock_timeout_waits_and_says_for_whom,
    a_change_that_outlasts_three_leases_is_never_stale,
    records_are_moved_and_forgotten,
);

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

fn a_forced_unlock_is_recovered_from(backend: Backend) {
    let cloud = Cloud::new(backend, CHAIN);
    let apply = cloud.spawn_held("apply --auto-approve", &["create db"], "");
    cloud.pravo("state unlock web").exits(4).mentions("--force");
    cloud
        .pravo("state unlock web --force")
        .succeeds()
        .mentions(&unknown("creation", "db"));
    cloud.release("create db");
    apply
        .finish()
        .exits(4)
        .mentions("lock lost")
        .mentions("pravo state recover");
    assert_recorded(&cloud, &[]);

    cloud
        .shell("echo no | pravo state recover")
        .exits(1)
        .mentions("db-1");
    assert_recorded(&cloud, &[]);
    // Another machine has only the copy in the store.
    std::fs::remove_dir_all(cloud.path(".pravo")).unwrap();
    cloud
        .pravo("state recover --auto-approve")
        .succeeds()
        .mentions("Recovered db");
    cloud
        .pravo("state recover")
        .succeeds()
        .prints("No unrecorded results.");
    cloud
        .pravo("apply --auto-approve")
        .succeeds()
        .mentions("1 added")
        .omits("in flight");
    assert_eq!(cloud.started("create db"), 1);
}

#[test]
fn a_result_is_not_adopted_over_a_later_one() {
    let cloud = Cloud::new(Backend::Directory, &CHAIN[..1]);
    let apply = cloud.spawn_held("apply --auto-approve", &["create db"], "");
    cloud.pravo("state unlock db --force").succeeds();
    cloud.inject("create db", "");
    cloud.pravo("apply --auto-approve").succeeds();
    let later = cloud.node("db");
    cloud.release("create db");
    apply.finish().exits(4);
    cloud
        .pravo("state recover --auto-approve")
        .succeeds()
        .mentions("It is not adopted")
        .mentions("\"db-");
    assert_eq!(cloud.node("db"), later);
}

#[test]
fn a_result_outlives_a_bucket_that_was_down() {
    let (sandbox, proxy) = Sandbox::behind_proxy(Backend::Minio);
    let mut cloud = Cloud::in_sandbox(sandbox, CHAIN);
    cloud.set_variable("PRAVO_STORE_RETRY", "1s");
    cloud.set_variable("PRAVO_LEASE", "3s");
    let apply = cloud.spawn_held("apply --auto-approve", &["create db"], "");
    proxy.set_rule(|_| Action::Fail(503, "ServiceUnavailable"));
    cloud.release("create db");
    apply
        .finish()
        .exits(1)
        .mentions("Error: db: ")
        .mentions("pravo state recover");
    proxy.clear_rule();
    wait_until("the lock is stale", || {
        cloud.pravo("state locks").stdout.contains("[stale]")
    });
    cloud
        .pravo("state recover --auto-approve")
        .succeeds()
        .mentions("Recovered db");
    cloud
        .pravo("apply --auto-approve")
        .succeeds()
        .mentions("1 added");
    assert_eq!(cloud.started("create db"), 1);
}

fn a_lock_timeout_waits_and_says_for_whom(backend: Backend) {
    let cloud = Cloud::new(backend, CHAIN);
    let first = cloud.spawn_held("apply --auto-approve --actor alice", &["create db"], "");
    cloud
        .pravo("apply --auto-approve --lock-timeout 300ms")
        .exits(4)
        .mentions("Waiting: db is locked by")
        .mentions("alice");
    let mut second = cloud.spawn("apply --auto-approve --lock-timeout 5m");
    second.wait_for_output("Waiting: db is locked by");
    cloud.release("create db");
    first.finish().succeeds();
    second
        .finish()
        .succeeds()
        .mentions("planning again")
        .mentions("No changes.");
    assert_eq!(cloud.started("create db"), 1);
}

fn a_change_that_outlasts_three_leases_is_never_stale(backend: Backend) {
    let mut cloud = Cloud::new(backend, CHAIN);
    cloud.set_variable("PRAVO_LEASE", "4s");
    let apply = cloud.spawn_held("apply --auto-approve", &["create db"], "");
    let started = std::time::Instant::now();
    while started.elapsed().as_secs() < 12 {
        cloud.pravo("apply --auto-approve").exits(4);
        std::thread::sleep(std::time::Duration::from_secs(2));
    }
    cloud.pravo("state locks").succeeds().omits("[stale]");
    cloud.release("create db");
    apply.finish().succeeds();
}

#[test]
fn a_hangup_lets_work_in_flight_finish() {
    let cloud = Cloud::new(Backend::Directory, CHAIN);
    let mut apply = cloud.spawn_held("apply --auto-approve", &["create db"], "on-stop=fail");
    apply.signal_group(Signal::HUP);
    apply.wait_for_output("Interrupted.");
    apply.signal(Signal::HUP);
    cloud.release("create db");
    apply
        .finish()
        .exits(1)
        .mentions("1 of 2 tasks were not started");
    assert_recorded(&cloud, &["db"]);
    assert_unlocked(&cloud);
}

#[test]
fn without_locks_an_unfit_store_is_usable_and_the_log_says_so() {
    let (sandbox, proxy) = Sandbox::behind_proxy(Backend::Minio);
    sandbox.write_root(".", PAIR);
    sandbox.pravo("init").succeeds();
    sandbox
        .pravo("state probe")
        .succeeds()
        .mentions("honours conditional writes");
    assert!(sandbox.state(".").is_empty());
    proxy.set_rule(|request| match request.header("if-match") {
        Some(_) => Action::Fail(412, "PreconditionFailed"),
        None => Action::Forward,
    });
    sandbox
        .pravo("state probe")
        .exits(1)
        .mentions("conditional writes");
    sandbox
        .pravo("apply --auto-approve --lock=false")
        .succeeds()
        .mentions("Warning: --lock=false");
    sandbox
        .pravo("state log")
        .succeeds()
        .mentions("ran without locks");
    // The state exists now, but the store has still not passed.
    sandbox.write_root(".", TRIO);
    sandbox
        .pravo("apply --auto-approve")
        .exits(1)
        .mentions("does not honour conditional writes");
    assert_recorded(&sandbox, &["base", "port"]);
}

#[test]
fn without_locks_an_apply_goes_past_a_holder() {
    let cloud = Cloud::new(Backend::Directory, &CHAIN[..1]);
    let holder = cloud.spawn_held("apply --auto-approve", &["create db"], "");
    cloud.inject("create db", "");
    cloud.pravo("apply --auto-approve --lock=false").succeeds();
    cloud.release("create db");
    holder.finish().exits(4).mentions("lock lost");
}

fn records_are_moved_and_forgotten(backend: Backend) {
    let sandbox = applied(backend, PAIR);
    sandbox
        .pravo("state mv base port")
        .exits(1)
        .mentions("port is already in the state");
    sandbox
        .pravo("state mv absent other")
        .exits(1)
        .mentions("absent is not in the state");
    sandbox
        .pravo("state mv base a..b")
        .exits(1)
        .mentions("not an address");
    sandbox.pravo("state mv base roots.first").succeeds();
    sandbox
        .pravo("state graph")
        .succeeds()
        .prints("port -> roots.first");
    sandbox.write_root(
        ".",
        &PAIR
            .replace("base: ", "roots: first: ")
            .replace("base.result", "roots.first.result"),
    );
    sandbox.pravo("plan --detailed-exitcode").succeeds();
    sandbox.pravo("state rm port").succeeds();
    assert_recorded(&sandbox, &["roots.first"]);
    sandbox
        .pravo("state log")
        .succeeds()
        .mentions("edit  applied")
        .mentions("forget port r2 -> r3");
}

#[test]
fn a_state_travels_from_a_directory_to_s3_to_gcs_and_back() {
    let source = format!(
        "{}n: pravo.#Output & {{value: port.result}}\n",
        PAIR.replace("import ", "import \"pravo.dev/pravo\"\nimport ")
    );
    let mut here = applied(Backend::Directory, &source);
    for backend in [Backend::Minio, Backend::Gcs, Backend::Directory] {
        here.pravo("plan --destroy --out down.plan").succeeds();
        here.pravo("state pull copy")
            .succeeds()
            .mentions("Copied 2 records");
        here.pravo("state pull copy").exits(1).mentions("--force");
        let there = initialised(backend, &source);
        let push = format!("state push {}", here.path("copy").display());
        there.pravo(&push).succeeds();
        there.pravo("plan --full --detailed-exitcode").succeeds();
        there.pravo("output n").succeeds().prints("20093");
        there
            .pravo("state log")
            .succeeds()
            .mentions("create base r0 -> r1");
        there.pravo(&push).exits(1).mentions("already a state");
        assert_unlocked(&there);
        here = there;
    }
}

#[test]
fn a_push_that_is_cut_off_resumes_and_the_half_is_never_used() {
    let source = applied(Backend::Directory, TRIO);
    let (mut sandbox, proxy) = Sandbox::behind_proxy(Backend::Minio);
    sandbox.set_variable("PRAVO_STORE_RETRY", "200ms");
    sandbox.write_root(".", TRIO);
    sandbox.pravo("init").succeeds();
    proxy.set_rule(|request| {
        if request.writes("nodes/port.json") {
            Action::Fail(503, "SlowDown")
        } else {
            Action::Forward
        }
    });
    let push = format!("state push {}", source.path("pravo.state").display());
    sandbox.pravo(&push).exits(1);
    proxy.clear_rule();
    sandbox
        .pravo("apply --auto-approve")
        .exits(1)
        .mentions("has not finished");
    sandbox.pravo(&push).succeeds();
    sandbox.pravo("plan --detailed-exitcode").succeeds();
}

#[test]
fn a_backup_is_restored_over_a_damaged_state_and_its_plans_are_stale() {
    let sandbox = applied(Backend::Minio, PAIR);
    sandbox.pravo("state pull backup").succeeds();
    sandbox.write_root(".", TRIO);
    sandbox.pravo("apply --auto-approve").succeeds();
    sandbox.pravo("plan --destroy --out down.plan").succeeds();
    sandbox.write_state(".", "nodes/base.json", b"{");
    sandbox
        .pravo("state locks")
        .succeeds()
        .mentions("No locks")
        .mentions("nodes/base.json");
    sandbox.pravo("state push backup --force").succeeds();
    assert_recorded(&sandbox, &["base", "port"]);
    sandbox
        .pravo("state show port")
        .succeeds()
        .mentions("20093");
    sandbox
        .pravo("apply down.plan")
        .exits(3)
        .mentions("lineage");
}

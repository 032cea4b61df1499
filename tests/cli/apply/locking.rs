//! How an apply waits for locks, keeps them, and does without them.

use pravo_harness::{Action, Backend, Sandbox};

use crate::support::cloud::{Cloud, Things};
use crate::support::roots::{PAIR, TRIO, assert_recorded};

on_every_backend!(
    a_lock_timeout_waits_and_says_for_whom,
    a_change_that_outlasts_three_leases_is_never_stale,
);

const CHAIN: Things<'_> = &[("db", ""), ("web", "value: db.output")];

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

//! The three stages of interrupting an apply.

use std::fs::{self, File};
use std::io::Write;
use std::thread;
use std::time::{Duration, Instant};

use pravo_harness::{Action, Backend, Process, Proxy, Sandbox, Signal};

use crate::support::cloud::{Cloud, Things, unknown};
use crate::support::roots::{assert_recorded, assert_unlocked, marks};

on_every_backend!(
    the_first_signal_waits_for_work_in_flight,
    a_signal_to_the_whole_group_spares_the_providers,
    the_second_signal_records_what_a_stopped_provider_reached,
    a_provider_that_stops_with_no_state_is_named,
    the_third_signal_does_not_wait,
);

const THINGS: Things<'_> = &[("db", ""), ("queue", ""), ("web", "value: db.id")];
const CHAIN: Things<'_> = &[("db", ""), ("web", "value: db.output")];
const IN_FLIGHT: &[&str] = &["create db", "create queue"];
const WAITING: &str =
    "Interrupted. Waiting for 2 operations; interrupt again to ask the providers to stop.";

/// An apply whose providers have been asked to stop, with two creations in flight.
#[track_caller]
fn interrupted_twice(cloud: &Cloud, on_stop: &str) -> Process {
    let mut apply = cloud.spawn_held("apply --auto-approve", IN_FLIGHT, on_stop);
    apply.signal(Signal::INT);
    apply.wait_for_output(WAITING);
    apply.signal(Signal::TERM);
    apply.wait_for("the provider was told to stop", |_| {
        cloud.journalled("stop") > 0
    });
    apply
}

fn the_first_signal_waits_for_work_in_flight(backend: Backend) {
    let cloud = Cloud::new(backend, THINGS);
    cloud.pravo("plan --out change.plan").succeeds();
    let mut apply = cloud.spawn_held("apply change.plan", IN_FLIGHT, "");
    apply.signal(Signal::INT);
    apply.wait_for_output(WAITING);
    IN_FLIGHT.iter().for_each(|call| cloud.release(call));
    apply
        .finish()
        .exits(1)
        .mentions("interrupted: 1 of 3 tasks were not started")
        .omits("its result is unknown");

    assert_eq!(
        (cloud.started("create web"), cloud.journalled("stop")),
        (0, 0)
    );
    assert_recorded(&cloud, &["db", "queue"]);
    assert_unlocked(&cloud);
    cloud.pravo("state log").succeeds().mentions("interrupted");
    assert_eq!(marks(&cloud, "change.plan"), 2);

    cloud
        .pravo("apply change.plan")
        .succeeds()
        .mentions("Resources: 1 added");
    assert_eq!(cloud.started("create db"), 1);
}

fn a_signal_to_the_whole_group_spares_the_providers(backend: Backend) {
    let cloud = Cloud::new(backend, &THINGS[..2]);
    let mut apply = cloud.spawn_held("apply --auto-approve", IN_FLIGHT, "");
    apply.signal_group(Signal::TERM);
    apply.wait_for_output(WAITING);
    IN_FLIGHT.iter().for_each(|call| cloud.release(call));
    apply
        .finish()
        .omits("were not started")
        .omits("its result is unknown");
    assert_recorded(&cloud, &["db", "queue"]);
    assert_unlocked(&cloud);
}

fn the_second_signal_records_what_a_stopped_provider_reached(backend: Backend) {
    let cloud = Cloud::new(backend, THINGS);
    interrupted_twice(&cloud, "on-stop=partial")
        .finish()
        .exits(1)
        .omits("its result is unknown");
    assert_recorded(&cloud, &["db", "queue"]);
    cloud.pravo("state show db").succeeds().mentions("db-1");
    assert_unlocked(&cloud);
}

fn a_provider_that_stops_with_no_state_is_named(backend: Backend) {
    let cloud = Cloud::new(backend, THINGS);
    interrupted_twice(&cloud, "on-stop=fail")
        .finish()
        .exits(1)
        .mentions(&unknown("creation", "db"))
        .mentions(&unknown("creation", "queue"));
    assert_recorded(&cloud, &[]);
    assert_unlocked(&cloud);
}

fn the_third_signal_does_not_wait(backend: Backend) {
    let cloud = Cloud::new(backend, THINGS);
    let mut apply = interrupted_twice(&cloud, "on-stop=ignore");
    cloud.release("create queue");
    apply.wait_for_output("queue: Creation complete");
    let signalled = Instant::now();
    apply.signal(Signal::INT);
    apply
        .finish()
        .exits(1)
        .mentions(&unknown("creation", "db"))
        .omits(&unknown("creation", "queue"));
    assert!(signalled.elapsed() < Duration::from_secs(15));

    assert_recorded(&cloud, &["queue"]);
    assert_unlocked(&cloud);
    cloud.pravo("state log").succeeds().mentions("unsettled");
    cloud
        .pravo("plan")
        .succeeds()
        .mentions(&unknown("creation", "db"));
}

#[test]
#[ignore = "run by scripts/test --long; src/apply/tests.rs has it on a paused clock"]
fn long_a_provider_that_does_not_stop_gets_thirty_seconds() {
    let cloud = Cloud::new(Backend::Directory, THINGS);
    let apply = interrupted_twice(&cloud, "on-stop=ignore");
    let asked = Instant::now();
    apply.finish().exits(1).mentions(&unknown("creation", "db"));
    assert!(
        (25..45).contains(&asked.elapsed().as_secs()),
        "{:?}",
        asked.elapsed()
    );
    assert_unlocked(&cloud);
}

#[test]
#[ignore = "run by scripts/test --long; src/apply/tests.rs has it on a paused clock"]
fn long_after_the_third_signal_a_stalled_store_gets_twenty_seconds() {
    let proxy = Proxy::start();
    let mut cloud = Cloud::in_sandbox(Sandbox::through(&proxy.endpoint()), THINGS);
    cloud.set_variable("PRAVO_STORE_RETRY", "10m");
    let apply = interrupted_twice(&cloud, "on-stop=ignore");
    proxy.set_rule(|_| Action::Stall);
    let signalled = Instant::now();
    apply.signal(Signal::INT);
    apply
        .finish()
        .exits(1)
        .mentions("not answer")
        .mentions(&unknown("creation", "db"));
    assert!(
        (15..30).contains(&signalled.elapsed().as_secs()),
        "{:?}",
        signalled.elapsed()
    );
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
fn a_signal_just_after_planning_again_stops_the_apply() {
    const LOCK: &str = "pravo.lock.cue";
    let cloud = Cloud::new(Backend::Directory, &CHAIN[..1]);
    let holder = cloud.spawn_held("apply --auto-approve", &["create db"], "");
    // Only the second apply knows `web`, so its second plan still has something to create.
    cloud.declare(CHAIN);
    let mut apply = cloud.spawn("apply --auto-approve --lock-timeout 5m");
    apply.wait_for_output("Waiting: db is locked by");

    // Opening the root reads the providers' lock file, so a FIFO in its place holds the process
    // between its two plans. Opening a FIFO blocks until its other end is opened too.
    let (locked_versions, fifo) = (cloud.read(LOCK), cloud.path(LOCK));
    cloud
        .shell(&format!("mv {LOCK} lock.saved && mkfifo {LOCK}"))
        .succeeds();
    let opening = thread::spawn(move || File::options().write(true).open(fifo).unwrap());
    cloud.release("create db");
    holder.finish().succeeds();
    apply.wait_for_output("planning again");
    apply.wait_for("it opened the lock file again", |_| opening.is_finished());
    let mut writer = opening.join().unwrap();
    fs::rename(cloud.path("lock.saved"), cloud.path(LOCK)).unwrap();
    writer.write_all(locked_versions.as_bytes()).unwrap();
    apply.signal(Signal::TERM);
    // The process reads on only when the FIFO is closed, which is after the signal.
    drop(writer);

    apply.finish().exits(1).mentions("interrupted");
    assert_eq!(cloud.started("create web"), 0);
    assert_recorded(&cloud, &["db"]);
    assert_unlocked(&cloud);
}

//! One saved plan and many runners, each with its own checkout and home.

use std::fs;
use std::os::unix::fs::symlink;

use pravo_harness::{Backend, Outcome, Process, Sandbox, Signal};

use crate::support::cloud::{Cloud, unknown};
use crate::support::roots::{assert_recorded, assert_unlocked, json_values, marks};

struct Fleet {
    /// Where the plan is made, and where the cloud is.
    origin: Cloud,
    runners: Vec<Sandbox>,
    services: usize,
}

impl Fleet {
    /// One network, and services that stand on it and have an output each.
    fn new(backend: Backend, runners: usize, services: usize) -> Self {
        let origin = Cloud::new(backend, &[("network", "")]);
        let last = services - 1;
        origin.write(
            "services.cue",
            format!(
                r#"package demo

import (
	"list"
	"pravo.dev/pravo"
)

services: _

for i in list.Range(0, {services}, 1) {{
	services: "s\(i)": $fault.#Resource.fault_thing & {{name: "s\(i)", value: network.id}}
	ids: "s\(i)": pravo.#Output & {{value: services["s\(i)"].id}}
}}
ends: pravo.#Output & {{value: [services.s0.id, services.s{last}.id]}}
"#
            ),
        );
        fs::create_dir_all(origin.path("cloud")).unwrap();
        let runner = |_| {
            let mut runner = Sandbox::new(Backend::Directory).with_empty_cache();
            runner.set_variable("PRAVO_LEASE", "6s");
            for file in ["main.cue", "services.cue", "settings.cue"] {
                runner.write(file, origin.read(file));
            }
            for shared in ["cloud", "fault-provider"] {
                symlink(origin.path(shared), runner.path(shared)).unwrap();
            }
            runner.pravo("init").succeeds();
            runner
        };
        let runners = (0..runners).map(runner).collect();
        Self {
            origin,
            runners,
            services,
        }
    }

    /// Saves a plan under `name`. Each runner gets its own copy of one that is no URL.
    fn plan(&self, flags: &str, name: &str) {
        self.origin
            .pravo(&format!("plan {flags} --out {name}"))
            .succeeds();
        for runner in self.runners.iter().filter(|_| !name.contains("://")) {
            runner.write(name, self.origin.read(name));
        }
    }

    fn start(&self, index: usize, plan: &str) -> Process {
        let (number, count) = (index + 1, self.runners.len());
        self.runners[index].spawn(&format!("apply {plan} --part {number}/{count}"))
    }

    fn run_all(&self, plan: &str) -> Vec<Outcome> {
        let running: Vec<Process> = (0..self.runners.len())
            .map(|i| self.start(i, plan))
            .collect();
        running.into_iter().map(Process::finish).collect()
    }

    #[track_caller]
    fn assert_done_once(&self, operation: &str, plan: &str) {
        let services = (0..self.services).map(|index| format!("s{index}"));
        for name in services.chain(["network".to_owned()]) {
            assert_eq!(
                self.origin.journalled(&format!("{operation} {name} done")),
                1,
                "{operation} {name}"
            );
        }
        assert_eq!(marks(&self.origin, plan), self.services + 1);
        let outputs = json_values(&self.origin.pravo("output --json").succeeds().stdout).remove(0);
        if operation == "create" {
            assert_eq!(outputs.as_object().unwrap().len(), self.services + 1);
            assert_eq!(outputs["ends"][1], format!("s{}-1", self.services - 1));
        } else {
            assert_eq!(outputs, serde_json::json!({}));
            assert_recorded(&self.origin, &[]);
        }
        assert_unlocked(&self.origin);
    }
}

fn eight_runners_build_and_destroy(backend: Backend, scheme: Option<&str>, services: usize) {
    let fleet = Fleet::new(backend, 8, services);
    let folder = scheme.map(|scheme| format!("{scheme}://{}/plans/", fleet.origin.bucket().name()));
    for (flags, file, operation) in [
        ("", "up.plan", "create"),
        ("--destroy", "down.plan", "delete"),
    ] {
        let plan = folder.clone().unwrap_or_default() + file;
        fleet.plan(flags, &plan);
        let split = fleet
            .origin
            .pravo(&format!("show {plan} --parts 8 --json"))
            .succeeds();
        let matrix = json_values(&split.stdout).remove(0);
        let sizes: Vec<_> = matrix["include"]
            .as_array()
            .unwrap()
            .iter()
            .map(|part| part["changes"].clone())
            .collect();
        assert_eq!(sizes, [services / 8; 8]);
        for outcome in fleet.run_all(&plan) {
            outcome.succeeds();
        }
        fleet.assert_done_once(operation, &plan);
        if scheme.is_some() {
            let stored = json_values(
                std::str::from_utf8(&fleet.origin.bucket().get(&format!("plans/{file}"))).unwrap(),
            );
            assert_eq!(
                stored[0]["marks"]["changes"].as_object().unwrap().len(),
                services + 1
            );
        }
    }
}

#[test]
fn eight_runners_share_a_plan_in_a_bucket() {
    eight_runners_build_and_destroy(Backend::Minio, Some("s3"), 200);
}

#[test]
fn eight_runners_each_have_a_copy_of_the_plan() {
    eight_runners_build_and_destroy(Backend::Minio, None, 16);
}

#[test]
fn eight_runners_share_a_plan_on_gcs() {
    eight_runners_build_and_destroy(Backend::Gcs, Some("gs"), 16);
}

#[test]
#[ignore = "run by scripts/test --long"]
fn long_eight_runners_apply_two_hundred_changes_in_each_other_way() {
    eight_runners_build_and_destroy(Backend::Minio, None, 200);
    eight_runners_build_and_destroy(Backend::Gcs, Some("gs"), 200);
    eight_runners_build_and_destroy(Backend::Gcs, None, 200);
}

#[test]
fn the_split_is_printed() {
    let fleet = Fleet::new(Backend::Directory, 0, 4);
    fleet.plan("", "up.plan");
    fleet
        .origin
        .pravo("show up.plan --parts 2")
        .succeeds()
        .prints(
            "
Shared, applied by the first runner to need them: 1 change
  network

Part 1/2: 2 changes
  services.s0
  services.s2

Part 2/2: 2 changes
  services.s1
  services.s3
",
        );
    for part in ["0/2", "3/2", "1/0", "1", "a/b"] {
        fleet
            .origin
            .pravo(&format!("apply up.plan --part {part}"))
            .exits(1)
            .mentions("--part");
    }
    // More parts than there is work, one at a time and last first.
    for number in (1..=6).rev() {
        fleet
            .origin
            .pravo(&format!("apply up.plan --part {number}/6"))
            .succeeds();
    }
    fleet.assert_done_once("create", "up.plan");
}

#[test]
fn a_runner_that_failed_is_run_again() {
    let fleet = Fleet::new(Backend::Minio, 3, 6);
    fleet.plan("", "up.plan");
    fleet.origin.inject("create s1", "fail");
    let mut outcomes = fleet.run_all("up.plan");
    let text = outcomes
        .remove(1)
        .exits(1)
        .mentions("Failed: services.s1")
        .text();
    // The part's other change may or may not have begun by then.
    let endings = [
        "1 succeeded, 1 failed, 0 skipped",
        "0 succeeded, 1 failed, 1 skipped",
    ];
    assert!(
        endings.iter().any(|ending| text.ends_with(ending)),
        "{text}"
    );
    for outcome in outcomes {
        outcome.succeeds();
    }
    fleet.origin.inject("create s1", "");
    fleet.start(1, "up.plan").finish().succeeds();
    fleet.assert_done_once("create", "up.plan");
}

#[test]
fn a_killed_runner_stops_no_other_and_its_calls_are_named() {
    let fleet = Fleet::new(Backend::Minio, 3, 6);
    fleet.plan("", "up.plan");
    fleet.origin.inject("create s0", "gate=never");
    fleet.origin.inject("create s1", "gate=release-create-s1");
    let [mut doomed, held, free] = [0, 1, 2].map(|index| fleet.start(index, "up.plan"));
    doomed.wait_for("both calls", |_| {
        fleet.origin.started("create s0") + fleet.origin.started("create s1") == 2
    });
    doomed.signal(Signal::KILL);
    fleet.origin.release("create s1");
    held.finish().succeeds();
    free.finish().succeeds();

    let named = unknown("creation", "services.s0");
    fleet.start(0, "up.plan").finish().exits(3).mentions(&named);
    fleet.origin.pravo("plan").succeeds().mentions(&named);
    assert_eq!(fleet.origin.started("create s0"), 1);
}

#[test]
fn those_who_wait_for_a_runner_that_dies_in_a_shared_call_name_it() {
    let fleet = Fleet::new(Backend::Minio, 2, 4);
    fleet.plan("", "up.plan");
    fleet.origin.inject("create network", "gate=never");
    let mut doomed = fleet.start(0, "up.plan");
    doomed.wait_for("the shared call", |_| {
        fleet.origin.started("create network") > 0
    });
    let mut waiter = fleet.start(1, "up.plan");
    waiter.wait_for_output("Waiting: network is locked by");
    doomed.signal(Signal::KILL);
    waiter
        .finish()
        .exits(3)
        .mentions(&unknown("creation", "network"));
    assert_eq!(fleet.origin.started("create network"), 1);
}

#[test]
fn one_who_waits_takes_over_from_a_runner_that_dies_before_its_call() {
    let fleet = Fleet::new(Backend::Minio, 2, 4);
    fleet.plan("", "up.plan");
    let planned = fleet.origin.started("plan network");
    fleet.origin.inject("plan network", "gate=never");
    let mut doomed = fleet.start(0, "up.plan");
    doomed.wait_for("the second plan", |_| {
        fleet.origin.started("plan network") > planned
    });
    fleet.origin.inject("plan network", "");
    doomed.signal(Signal::KILL);
    let heir = fleet.start(1, "up.plan");
    heir.finish()
        .succeeds()
        .mentions("network: Creation complete");
    fleet.start(0, "up.plan").finish().succeeds();
    fleet.assert_done_once("create", "up.plan");
}

#[test]
fn a_plan_in_a_bucket_that_is_missing_or_misnamed_is_named() {
    let cloud = Cloud::new(Backend::Minio, &[("web", "")]);
    let absent = format!("s3://{}/absent.plan", cloud.bucket().name());
    for url in [
        &*absent,
        "s3://no-such-bucket/a.plan",
        "s3://bucket",
        "ftp://bucket/a.plan",
    ] {
        cloud.pravo(&format!("apply {url}")).exits(1).mentions(url);
    }
}

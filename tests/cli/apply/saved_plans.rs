//! What a saved plan promises, with real providers.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use pravo_harness::{Backend, Sandbox};
use serde_json::{Value, json};

use crate::support::roots::{
    PAIR, TRIO, applied, assert_recorded, initialised, json_values, marks, planned,
};

on_every_backend!(
    a_change_is_applied_once_whatever_copies_exist,
    a_copy_does_not_bring_back_what_was_destroyed,
    a_write_to_one_of_its_nodes_makes_a_plan_stale,
    a_write_to_what_it_reads_makes_a_plan_stale,
    an_unrelated_write_leaves_a_plan_valid,
    a_plan_that_only_changes_outputs_is_applied,
    an_output_that_reads_no_resource_goes_with_the_last_one,
    a_data_source_is_not_read_again,
);

const WITH_OUTPUTS: &str = r#"package demo

import (
	"pravo.dev/pravo"
	rnd "pravo.dev/providers/hashicorp/random"
)

$random: rnd.#Provider

base: $random.#Resource.random_integer & {min: 1, max: 9, seed: "base"}
solo: $random.#Resource.random_integer & {min: 1, max: 99, seed: "solo"}

fixed: pravo.#Output & {value: "text"}
"#;

#[track_caller]
fn outputs(sandbox: &Sandbox) -> Value {
    json_values(&sandbox.pravo("output --json").succeeds().stdout).remove(0)
}

#[test]
fn a_plan_file_is_private_and_names_no_absolute_path() {
    let sandbox = planned(Backend::Directory, PAIR);
    let mode = || {
        sandbox
            .path("change.plan")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    assert_eq!(mode(), 0o600);
    sandbox.pravo("apply change.plan --only base").succeeds();
    assert_eq!(mode(), 0o600);
    let directory = sandbox.path("").parent().unwrap().display().to_string();
    assert!(!sandbox.read("change.plan").contains(&directory));
}

#[test]
fn a_plan_carries_its_tags() {
    let source = PAIR.replace("max: 9,", "max: limit,") + "limit: int @tag(limit,type=int)\n";
    let sandbox = initialised(Backend::Directory, &source);
    sandbox
        .pravo("plan -t limit=8 --out change.plan")
        .succeeds();
    sandbox
        .pravo("apply change.plan")
        .succeeds()
        .mentions("port: Creation complete after 0s [id=20061]");
}

fn a_change_is_applied_once_whatever_copies_exist(backend: Backend) {
    let sandbox = planned(backend, PAIR);
    fs::copy(sandbox.path("change.plan"), sandbox.path("copy.plan")).unwrap();
    sandbox.pravo("apply change.plan --only base").succeeds();
    sandbox
        .pravo("apply copy.plan")
        .succeeds()
        .omits("base: Creating...")
        .mentions("port: Creation complete after 0s [id=20093]");
    for file in ["change.plan", "copy.plan"] {
        sandbox
            .pravo(&format!("apply {file}"))
            .succeeds()
            .omits("Creating...");
    }
    assert_recorded(&sandbox, &["base", "port"]);
}

fn a_copy_does_not_bring_back_what_was_destroyed(backend: Backend) {
    let sandbox = planned(backend, PAIR);
    fs::copy(sandbox.path("change.plan"), sandbox.path("copy.plan")).unwrap();
    sandbox.pravo("apply change.plan").succeeds();
    sandbox.pravo("destroy --auto-approve").succeeds();
    (sandbox.pravo("apply copy.plan").exits(3))
        .mentions("base changed in state")
        .omits("Creating...");
    assert_recorded(&sandbox, &[]);
}

fn a_write_to_one_of_its_nodes_makes_a_plan_stale(backend: Backend) {
    let sandbox = planned(backend, PAIR);
    sandbox.pravo("apply --auto-approve").succeeds();
    sandbox
        .pravo("apply change.plan")
        .exits(3)
        .mentions("Error: saved plan is stale; run \"pravo plan\" again:")
        .mentions("  - base changed in state (revision 1, plan expected 0)")
        .omits("Creating...");
    sandbox
        .pravo("show change.plan")
        .succeeds()
        .mentions("Warning: this plan can no longer be applied:");
}

fn a_write_to_what_it_reads_makes_a_plan_stale(backend: Backend) {
    let sandbox = applied(backend, PAIR);
    let reader = "reader: $random.#Resource.random_integer & {min: base.result, max: 99}\n";
    sandbox.write_root(".", &format!("{PAIR}{reader}"));
    sandbox.pravo("plan --out change.plan").succeeds();
    sandbox
        .pravo("plan --replace base --out rival.plan")
        .succeeds();
    sandbox.pravo("apply rival.plan --only base").succeeds();
    sandbox
        .pravo("apply change.plan")
        .exits(3)
        .mentions("base changed in state")
        .mentions("the plan reads it");
    assert_recorded(&sandbox, &["base", "port"]);
}

fn an_unrelated_write_leaves_a_plan_valid(backend: Backend) {
    let sandbox = applied(backend, TRIO);
    sandbox
        .pravo("plan --replace port --out change.plan")
        .succeeds();
    sandbox
        .pravo("apply --auto-approve --replace solo")
        .succeeds();
    sandbox
        .pravo("apply change.plan")
        .succeeds()
        .mentions("port: Replacement complete after 0s [id=20061]");
    assert_eq!(marks(&sandbox, "change.plan"), 1);
}

fn a_plan_that_only_changes_outputs_is_applied(backend: Backend) {
    let sandbox = applied(backend, WITH_OUTPUTS);
    let added = format!("{WITH_OUTPUTS}number: pravo.#Output & {{value: base.result}}\n");
    for (source, expected) in [
        (&*added, json!({"fixed": "text", "number": 9})),
        (WITH_OUTPUTS, json!({"fixed": "text"})),
    ] {
        sandbox.write_root(".", source);
        sandbox.pravo("plan --out change.plan").succeeds();
        assert_ne!(outputs(&sandbox), expected);
        sandbox
            .pravo("apply change.plan")
            .succeeds()
            .mentions("Apply complete! Resources: 0 added, 0 changed, 0 destroyed.");
        assert_eq!(outputs(&sandbox), expected);

        let recorded = sandbox.state(".").remove("outputs.json").unwrap();
        sandbox
            .pravo("apply change.plan")
            .succeeds()
            .omits("Apply complete!");
        assert_eq!(sandbox.state(".")["outputs.json"], recorded);
    }
}

fn an_output_that_reads_no_resource_goes_with_the_last_one(backend: Backend) {
    let sandbox = applied(backend, WITH_OUTPUTS);
    sandbox.pravo("plan --destroy --out down.plan").succeeds();
    sandbox.pravo("apply down.plan --only solo").succeeds();
    assert_eq!(outputs(&sandbox), json!({"fixed": "text"}));
    sandbox.pravo("apply down.plan").succeeds();
    assert_eq!(outputs(&sandbox), json!({}));

    sandbox.pravo("apply --auto-approve").succeeds();
    assert_eq!(outputs(&sandbox), json!({"fixed": "text"}));
    sandbox
        .shell("echo yes | pravo destroy")
        .succeeds()
        .mentions("Do you really want to destroy all resources?");
    assert_eq!(outputs(&sandbox), json!({}));
    assert_recorded(&sandbox, &[]);
}

fn a_data_source_is_not_read_again(backend: Backend) {
    let sandbox = initialised(
        backend,
        r#"package demo

import loc "pravo.dev/providers/hashicorp/local"

$local: loc.#Provider

source: $local.#Data.local_file & {filename: "source.txt"}
copy:   $local.#Resource.local_file & {filename: "copy.txt", content: source.content}
"#,
    );
    sandbox.write("source.txt", "as reviewed");
    sandbox.pravo("plan --out change.plan").succeeds();
    // Reading it again would now fail.
    fs::remove_file(sandbox.path("source.txt")).unwrap();
    sandbox.pravo("apply change.plan").succeeds();
    assert_eq!(sandbox.read("copy.txt"), "as reviewed");
}

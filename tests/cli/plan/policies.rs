//! `plan --policy`, and the policies in `examples/policies`.

use std::fs;

use pravo_harness::Backend::Directory;
use pravo_harness::{Sandbox, tools};

use crate::support::cloud::Cloud;
use crate::support::roots::{PAIR, TRIO, assert_recorded, initialised};

fn with_example_policies(sandbox: &Sandbox) {
    for entry in fs::read_dir(tools::repository().join("examples/policies")).unwrap() {
        let entry = entry.unwrap();
        sandbox.write(
            &format!("policy/{}", entry.file_name().display()),
            fs::read(entry.path()).unwrap(),
        );
    }
}

#[test]
fn the_example_against_destroying_lets_additions_pass() {
    let sandbox = initialised(Directory, PAIR);
    with_example_policies(&sandbox);
    let plan = "plan --policy policy/no-destroys.cue --out change.plan";
    sandbox.pravo(plan).succeeds().mentions("is satisfied.");
    sandbox.pravo("apply change.plan").succeeds();
    fs::remove_file(sandbox.path("change.plan")).unwrap();
    sandbox.write_root(".", TRIO);
    sandbox
        .pravo(plan)
        .exits(5)
        .mentions("must be replaced")
        .mentions("base would be destroyed");
    assert!(!sandbox.exists("change.plan"));
    sandbox
        .pravo("destroy --auto-approve --policy policy/no-destroys.cue")
        .exits(5);
    assert_recorded(&sandbox, &["base", "port"]);
}

#[test]
fn the_example_limit_counts_what_stands_on_a_change() {
    let cloud = Cloud::new(Directory, &[("hub", r#"value: "1""#)]);
    with_example_policies(&cloud);
    let spokes = (0..20).map(|i| {
        format!("s{i}: $fault.#Resource.fault_thing & {{name: \"s{i}\", value: hub.id}}\n")
    });
    cloud
        .pravo("plan --policy policy/blast-radius.cue")
        .succeeds();
    cloud.write(
        "spokes.cue",
        "package demo\n".to_owned() + &spokes.collect::<String>(),
    );
    cloud.pravo("apply --auto-approve").succeeds();
    cloud.declare(&[("hub", r#"value: "2""#)]);
    cloud
        .pravo("plan --policy policy/blast-radius.cue")
        .exits(5)
        .mentions("1 to change")
        .mentions("invalid value 21");
}

#[test]
fn the_example_for_tags_wants_each_of_them() {
    let sandbox = initialised(Directory, PAIR);
    with_example_policies(&sandbox);
    // No small provider has `tags`, and `keepers` is a map of strings too.
    sandbox.write(
        "policy/tags.cue",
        sandbox
            .read("policy/required-tags.cue")
            .replace("\"tags\"", "\"keepers\""),
    );
    let root = |keepers: &str| format!("{PAIR}base: {keepers}\nport: {keepers}\n");
    for (keepers, code) in [
        (r#"keepers: {owner: "a", environment: "b"}"#, 0),
        (r#"keepers: {owner: "a"}"#, 5),
        ("{}", 5),
    ] {
        sandbox.write_root(".", &root(keepers));
        let plan = sandbox.pravo("plan --policy policy/tags.cue").exits(code);
        assert_eq!(
            plan.text().contains("base lacks the tag environment"),
            code == 5,
            "{plan}"
        );
    }
    sandbox
        .pravo("plan --policy policy/required-tags.cue")
        .succeeds();
}

#[test]
fn a_policy_sees_a_secret_and_does_not_print_it() {
    let cloud = Cloud::new(Directory, &[("web", r#"secret: "hunter2""#)]);
    cloud.write(
        "policy/right.cue",
        "changes: [...{after: secret: =~\"^hunter\"}]\n",
    );
    cloud.write(
        "policy/wrong.cue",
        "changes: [...{after: secret: =~\"^x\"}]\n",
    );
    cloud.write(
        "policy/misspelt.cue",
        "changes: [...{actoin: \"create\"}]\n",
    );
    cloud.pravo("plan --policy policy/right.cue").succeeds();
    cloud
        .pravo("plan --policy policy/wrong.cue")
        .exits(5)
        .mentions("after.secret")
        .omits("hunter2");
    cloud
        .pravo("plan --policy policy/misspelt.cue")
        .exits(5)
        .mentions("actoin: field not allowed");
}

//! What stands between a plan and its apply: hashes, reservations, policies and comments.

use std::fs;

use pravo_harness::Backend::{self, Directory};
use pravo_harness::{Sandbox, tools, wait_until};

use crate::support::cloud::Cloud;
use crate::support::roots::{
    PAIR, TRIO, applied, assert_recorded, assert_unlocked, initialised, json_values,
};

on_every_backend!(a_reservation_keeps_others_out_until_its_owner_applies);

#[track_caller]
fn hash(sandbox: &Sandbox, flags: &str) -> String {
    let plan = sandbox.pravo(&format!("plan {flags}")).succeeds();
    let line = plan
        .stdout
        .lines()
        .find_map(|line| line.strip_prefix("Plan hash: "));
    line.unwrap().to_owned()
}

#[test]
fn a_hash_names_the_changes_and_not_who_planned_them_or_when() {
    let sandbox = applied(Directory, PAIR);
    sandbox.write_root(".", TRIO);
    let approved = hash(&sandbox, "--actor alice");
    assert_eq!(hash(&sandbox, "--actor bob --refresh=all"), approved);
    assert_ne!(hash(&sandbox, "--destroy"), approved);

    sandbox.write_root(".", &TRIO.replace("max: 99", "max: 98"));
    sandbox
        .pravo(&format!("apply --check {approved}"))
        .exits(3)
        .mentions(&approved)
        .omits("Creating");
    sandbox.write_root(".", TRIO);
    sandbox
        .pravo(&format!("apply --check {approved}"))
        .succeeds()
        .omits("Enter a value")
        .mentions("3 added");
    sandbox.pravo(&format!("apply --check {approved}")).exits(3);
}

#[test]
fn with_no_answer_the_last_line_is_the_command_that_applies_the_plan() {
    let sandbox = initialised(Directory, &format!("{PAIR}note: string @tag(note)\n"));
    let unanswered = sandbox
        .shell("pravo apply -t \"note=it's here\" < /dev/null")
        .exits(1);
    let command = unanswered.stdout.lines().last().unwrap();
    assert!(
        command.starts_with("pravo apply -t ") && command.contains(" --check "),
        "{command}"
    );
    assert_recorded_with_tag(&sandbox, "");
    sandbox.shell(command).succeeds();
    assert_recorded_with_tag(&sandbox, "base\nport");
}

#[track_caller]
fn assert_recorded_with_tag(sandbox: &Sandbox, listing: &str) {
    sandbox
        .pravo("state list -t note=any")
        .succeeds()
        .prints(listing);
}

#[test]
fn the_detailed_exit_code_tells_changes_from_none() {
    let sandbox = initialised(Directory, PAIR);
    sandbox.pravo("plan --detailed-exitcode").exits(2);
    sandbox.pravo("apply --auto-approve").succeeds();
    sandbox.pravo("plan --detailed-exitcode").succeeds();
}

fn a_reservation_keeps_others_out_until_its_owner_applies(backend: Backend) {
    let sandbox = initialised(backend, PAIR);
    sandbox
        .pravo("plan --reserve 1h --actor alice --reason review --out up.plan")
        .succeeds()
        .mentions("Reserved 2 nodes until ");
    let refusal = "rejected: base is reserved by alice (pravo plan --reserve 1h";
    sandbox
        .pravo("plan --reserve 1h --actor bob")
        .exits(4)
        .mentions(&format!("plan {refusal}"));
    sandbox
        .pravo("apply --auto-approve --actor bob")
        .exits(4)
        .mentions(&format!("apply {refusal}"));
    sandbox.pravo("plan --actor bob").succeeds();
    sandbox
        .pravo("state locks")
        .succeeds()
        .mentions("reserved 2 nodes")
        .mentions("alice")
        .mentions("review");
    sandbox
        .pravo("state log")
        .succeeds()
        .mentions("plan  planned");

    // Whoever has the plan is its owner too.
    sandbox
        .pravo("apply up.plan --only base --actor runner")
        .succeeds();
    sandbox
        .pravo("state locks")
        .succeeds()
        .mentions("reserved 1 node")
        .omits("base");
    sandbox
        .pravo("apply --auto-approve --actor alice")
        .succeeds();
    assert_unlocked(&sandbox);
}

#[test]
fn a_reservation_ends_by_unlock_and_by_expiry() {
    let sandbox = initialised(Directory, PAIR);
    sandbox.pravo("plan --reserve 1h --actor alice").succeeds();
    sandbox
        .pravo("state unlock base")
        .succeeds()
        .prints("Unlocked base");
    let locks = json_values(&sandbox.pravo("state locks --json").stdout).remove(0);
    sandbox
        .shell(locks[0]["clear"].as_str().unwrap())
        .succeeds()
        .prints("Unlocked port");
    assert_unlocked(&sandbox);

    sandbox.pravo("plan --reserve 1s --actor alice").succeeds();
    wait_until("it expires", || {
        !sandbox.pravo("state locks").stdout.contains("alice")
    });
    sandbox.pravo("apply --auto-approve --actor bob").succeeds();
    assert_recorded(&sandbox, &["base", "port"]);
}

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

#[test]
fn values_cannot_break_out_of_a_comment_or_command_a_runner() {
    let value = r#"value: "\n````\n# Approved <img src=x> \u001b[2J\n::error::x ##[group]""#;
    let cloud = Cloud::new(Directory, &[("web", value)]);
    cloud
        .shell("pravo plan --out up.plan --reason $'```\\n::stop-commands::x'")
        .succeeds()
        .omits("##[")
        .omits("\x1b");
    let comment = cloud
        .pravo("show up.plan --markdown")
        .succeeds()
        .omits("##[")
        .omits("\x1b")
        .stdout;
    let mut fence: Option<&str> = None;
    for line in comment.lines() {
        assert!(!line.trim_start().starts_with("::"), "{comment}");
        let ticks = &line[..line.len() - line.trim_start_matches('`').len()];
        match fence {
            Some(open) if line.contains(open) => {
                assert_eq!(line, open, "{comment}");
                fence = None;
            }
            Some(_) => {}
            None if ticks.len() >= 3 => fence = Some(ticks),
            None => assert!(
                !line.contains("Approved") && !line.contains("stop-commands"),
                "{comment}"
            ),
        }
    }
    assert!(fence.is_none() && comment.contains("Approved"), "{comment}");
    assert!(
        comment.starts_with("### Plan: 1 to add, 0 to change, 0 to destroy."),
        "{comment}"
    );
    let document = json_values(&cloud.pravo("show up.plan --json").omits("##[").stdout).remove(0);
    assert!(
        document["plan"]["changes"][0]["after"]["value"]
            .as_str()
            .unwrap()
            .ends_with("::error::x ##[group]")
    );
}

#[test]
fn a_comment_fits_and_keeps_what_destroys() {
    let cloud = Cloud::new(Directory, &[("zulu", "")]);
    cloud.pravo("apply --auto-approve").succeeds();
    let fields = format!("value: \"{}\"", "é".repeat(3000));
    let names: Vec<String> = (0..150).map(|index| format!("a{index}")).collect();
    cloud.declare(
        &names
            .iter()
            .map(|name| (&**name, &*fields))
            .collect::<Vec<_>>(),
    );
    cloud.pravo("plan --out big.plan").succeeds();
    let comment = cloud.pravo("show big.plan --markdown").succeeds();
    let comment = comment
        .mentions("# zulu (fault_thing) will be destroyed")
        .mentions("Cut short or left out");
    assert!(comment.stdout.len() < 65_536);
}

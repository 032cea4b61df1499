//! What a pipeline approves a plan by: its exit code and its hash.

use pravo_harness::Backend::Directory;
use pravo_harness::Sandbox;

use crate::support::roots::{PAIR, TRIO, applied, initialised};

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

//! The flags of `pravo apply`, its prompt, and the exit codes that need no fault.

use pravo_harness::Backend::Directory;
use pravo_harness::Signal;

use crate::support::roots::{
    PAIR, TRIO, applied, assert_recorded, assert_unlocked, initialised, json_values, planned,
};

#[test]
fn planning_flags_are_refused_with_a_plan_file() {
    let sandbox = planned(Directory, PAIR);
    for (flag, name) in [
        ("--refresh=false", "-refresh"),
        ("--refresh=age", "-refresh"),
        ("--full", "-full"),
        ("--replace base", "-replace"),
        ("-t size=1", "-t"),
        ("--tag size=1", "-t"),
        ("-T", "-T"),
    ] {
        sandbox
            .pravo(&format!("apply change.plan {flag}"))
            .exits(1)
            .mentions(name);
    }
    assert_recorded(&sandbox, &[]);
}

#[test]
fn usage_errors_exit_1() {
    let sandbox = initialised(Directory, PAIR);
    for (flags, named) in [
        ("--only base", "-only"),
        ("--refresh=sometimes", "sometimes"),
        ("--no-such-flag", "no-such-flag"),
        ("absent.plan", "absent.plan"),
    ] {
        sandbox
            .pravo(&format!("apply --auto-approve {flags}"))
            .exits(1)
            .mentions(named);
    }
    assert_recorded(&sandbox, &[]);
}

#[test]
fn only_yes_approves() {
    let sandbox = initialised(Directory, PAIR);
    for answer in ["y", "YES", "yes please", ""] {
        sandbox
            .shell(&format!("echo '{answer}' | pravo apply"))
            .exits(1)
            .mentions("Error: apply cancelled");
    }
    sandbox.pravo("apply").exits(1).omits("Creating...");
    assert_recorded(&sandbox, &[]);
    assert_unlocked(&sandbox);
}

#[test]
fn an_interrupt_at_the_prompt_leaves_nothing() {
    let sandbox = initialised(Directory, PAIR);
    let mut apply = sandbox.spawn("apply");
    apply.wait_for_output("Enter a value:");
    apply.signal(Signal::INT);
    apply.wait_for_exit();
    apply.finish().exits(1);
    assert_recorded(&sandbox, &[]);
    assert_unlocked(&sandbox);
}

#[test]
fn a_plan_overtaken_at_the_prompt_is_stale() {
    let sandbox = initialised(Directory, PAIR);
    let mut apply = sandbox.spawn("apply");
    apply.wait_for_output("Enter a value:");
    sandbox.pravo("apply --auto-approve").succeeds();
    apply.type_line("yes");
    apply
        .finish()
        .exits(3)
        .mentions("base changed in state")
        .omits("Creating...");
    assert_unlocked(&sandbox);
}

#[test]
fn json_without_approval_prints_the_plan_and_then_an_error() {
    let sandbox = initialised(Directory, PAIR);
    let outcome = sandbox
        .shell("echo yes | pravo apply --json 2> /dev/null")
        .exits(1);
    let values = json_values(&outcome.stdout);
    let [.., plan, error] = &values[..] else {
        panic!("no plan and error from {outcome}");
    };
    let document = plan.get("plan").unwrap_or(plan);
    assert_eq!(document["summary"]["add"], 2);
    assert_eq!(
        (&error["kind"], &error["code"]),
        (&"error".into(), &1.into())
    );
    assert!(error["message"].as_str().unwrap().contains("-auto-approve"));
    assert_recorded(&sandbox, &[]);
}

#[test]
fn the_last_json_line_of_a_part_names_the_file_and_what_remains() {
    let sandbox = planned(Directory, PAIR);
    let outcome = sandbox
        .pravo("apply change.plan --only base --json")
        .succeeds();
    assert_eq!(
        json_values(&outcome.stdout).last().unwrap()["kind"],
        "apply"
    );
    outcome.mentions(concat!(
        r#"{"added":1,"changed":0,"destroyed":0,"kind":"apply","outputs":{},"phase":"done","#,
        r#""planfile":"change.plan","remaining":1,"txn":"<txn>"}"#
    ));
}

#[test]
fn only_is_repeatable_or_comma_separated() {
    for selection in [
        "--only base,port",
        "--only port --only base",
        "-only base,port",
    ] {
        let sandbox = planned(Directory, TRIO);
        sandbox
            .pravo(&format!("apply change.plan {selection}"))
            .succeeds()
            .mentions("Applying 2 of 3 remaining changes from change.plan.");
        assert_recorded(&sandbox, &["base", "port"]);
    }
}

#[test]
fn only_refuses_a_node_that_the_plan_left_alone() {
    let sandbox = applied(Directory, TRIO);
    sandbox
        .pravo("plan --replace solo --out change.plan")
        .succeeds();
    sandbox
        .pravo("apply change.plan --only base")
        .exits(1)
        .prints("Error: base is not part of the saved plan");
}

#[test]
fn every_policy_must_be_usable_and_hold() {
    let sandbox = planned(Directory, PAIR);
    sandbox.write("policy/holds.cue", "summary: destroy: 0\n");
    sandbox.write("policy/fails.cue", "summary: add: 0\n");
    sandbox.write("policy/broken.cue", "summary: {\n");
    sandbox.write("policy/misspelt.cue", "summary: destory: 0\n");
    for name in ["fails", "broken", "misspelt", "absent"] {
        let policies = format!("--policy policy/holds.cue --policy policy/{name}.cue");
        sandbox
            .pravo(&format!("apply change.plan {policies}"))
            .exits(5)
            .mentions(&format!("policy/{name}.cue"));
    }
    assert_recorded(&sandbox, &[]);
}

#[test]
fn a_specification_that_does_not_load_or_evaluate_exits_6() {
    let sandbox = initialised(Directory, PAIR);
    for addition in ["broken: {", "base: min: 2", "other: undeclared"] {
        sandbox.write_root(".", &format!("{PAIR}{addition}\n"));
        sandbox
            .pravo("apply --auto-approve")
            .exits(6)
            .mentions("main.cue:");
    }
    assert!(sandbox.state(".").is_empty());
}

#[test]
fn the_log_shows_the_transaction_that_an_apply_named() {
    let sandbox = initialised(Directory, PAIR);
    let output = sandbox.pravo("apply --auto-approve").succeeds().stdout;
    let (_, rest) = output.split_once("[txn ").unwrap();
    let (transaction, _) = rest.split_once(']').unwrap();
    let log = sandbox
        .pravo("state log")
        .succeeds()
        .mentions("applied")
        .mentions("create base r0 -> r1");
    assert!(log.stdout.contains(transaction), "{log}");
}

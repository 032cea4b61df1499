//! What newcomers type by mistake costs nothing, and gets advice.

use pravo_harness::{Backend, Sandbox, Signal};

use crate::support::cloud::{Cloud, unknown};
use crate::support::roots::{PAIR, applied, initialised};

#[test]
fn the_habits_of_opentofu_get_advice() {
    let sandbox = Sandbox::new(Backend::Directory);
    for (command, advice) in [
        ("plan -refresh-only", "pravo drift"),
        ("apply -var x=1", "-t KEY=VALUE"),
        ("refresh", "pravo drift"),
        ("destroy --only db", "pravo plan --destroy --out <file>"),
        ("plan --part 1/2", "pravo apply <file> --part"),
    ] {
        sandbox.pravo(command).exits(1).mentions(advice);
    }
    sandbox.pravo("plan").exits(6).mentions("import-tfstate");
    sandbox.pravo("init").exits(6).mentions(".tf files");
}

#[test]
fn a_plan_is_not_saved_over_the_specification() {
    let sandbox = initialised(Backend::Directory, PAIR);
    sandbox.pravo("plan --out main.cue").exits(1);
    assert_eq!(sandbox.read("main.cue"), PAIR);
    sandbox
        .shell("pravo plan --out 'my plan'")
        .mentions("pravo apply 'my plan'");
}

#[test]
fn misspelt_names_get_suggestions() {
    let sandbox = applied(Backend::Directory, PAIR);
    sandbox
        .pravo("state show prot")
        .exits(1)
        .mentions("Did you mean port?");
    for (command, code, meant) in [
        ("plan --replace prot", 1, "port"),
        ("why prot", 0, "port"),
        ("schema random_pat", 6, "random_pet"),
    ] {
        let advice = format!("Did you mean {meant}?");
        sandbox.pravo(command).exits(code).mentions(&advice);
    }
    sandbox.write_root(".", &format!("{PAIR}$setting: state: path: \"shared\"\n"));
    sandbox
        .pravo("plan")
        .exits(6)
        .mentions("$setting: did you mean $settings?");
    sandbox.write_root(".", &format!("{PAIR}$testing: size: 1\n"));
    sandbox.pravo("plan").succeeds();
}

#[test]
fn after_a_kill_the_log_and_the_node_say_what_happened() {
    let cloud = Cloud::new(Backend::Directory, &[("db", ""), ("web", "value: db.id")]);
    let mut killed = cloud.spawn_held("apply --auto-approve", &["create web"], "");
    killed.signal(Signal::KILL);
    killed.wait_for_exit();
    cloud.pravo("state unlock --stale").succeeds();
    cloud
        .pravo("state log")
        .mentions("record db r0 -> r1")
        .mentions("unsettled web");
    cloud
        .pravo("state show web")
        .exits(1)
        .mentions(&unknown("creation", "web"));
}

#[test]
fn the_syntax_of_hcl_gets_advice() {
    let sandbox = Sandbox::new(Backend::Directory);
    for (text, advice) in [
        ("size = 1", "X: expr for a field"),
        ("locals {}", "':' after a label"),
        ("resource \"random_pet\" \"a\" {}", "':' after a label"),
    ] {
        sandbox.write("main.cue", format!("package main\n{text}\n"));
        sandbox.pravo("validate").exits(6).mentions(advice);
    }
}

#[test]
fn the_state_is_within_reach_of_a_checkout_that_has_had_no_init() {
    let settings = "package demo\nimport \"pravo.dev/pravo\"\n\
                    $settings: pravo.#Settings & {state: path: \"elsewhere\"}\n";
    let sandbox = applied(Backend::Directory, PAIR);
    std::fs::rename(sandbox.path("pravo.state"), sandbox.path("elsewhere")).unwrap();
    sandbox.write("settings.cue", settings);
    std::fs::remove_dir_all(sandbox.path("cue.mod")).unwrap();

    sandbox.pravo("state list").succeeds().mentions("port");
    sandbox.pravo("state locks").succeeds();
    sandbox.pravo("plan").exits(6).mentions("pravo init");
}

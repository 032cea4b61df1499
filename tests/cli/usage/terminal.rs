//! Colour, reminders, help and completions.

use pravo_harness::{Backend, Sandbox};

use crate::support::cloud::Cloud;

#[test]
fn colour_is_only_for_those_who_want_it() {
    let mut cloud = Cloud::new(Backend::Directory, &[("web", r#"value: "\u001b[31m""#)]);
    let plain = cloud.pravo("plan").succeeds().omits("\x1b").text();
    cloud.set_variable("CLICOLOR_FORCE", "1");
    let coloured = cloud
        .pravo("plan")
        .mentions("\x1b[32m  + web: {\x1b[0m")
        .text();
    let styles = regex::Regex::new("\x1b\\[\\d+m").unwrap();
    assert_eq!(styles.replace_all(&coloured, ""), plain);
    cloud.pravo("show none").mentions("\x1b[31mError:\x1b[0m");
    for command in [
        "plan --no-color",
        "-no-color show none",
        "plan --json",
        "--no-color --help",
    ] {
        cloud.pravo(command).omits("\x1b");
    }
    cloud.set_variable("NO_COLOR", "1");
    cloud.pravo("plan").omits("\x1b");
}

#[test]
fn a_log_hears_of_a_slow_call() {
    let cloud = Cloud::new(Backend::Directory, &[("web", "")]);
    let mut apply = cloud.spawn_held("apply --auto-approve", &["create web"], "");
    apply.wait_for_output("\nweb: Still creating... [");
    cloud.release("create web");
    apply.finish().succeeds().omits("Applying:");
}

#[test]
fn help_has_examples_and_a_typo_gets_a_suggestion() {
    let sandbox = Sandbox::new(Backend::Directory);
    let help = sandbox.pravo("state unlock --help").succeeds();
    help.mentions("Examples:\n  pravo state unlock --stale");
    sandbox.pravo("aply").exits(1).mentions("'apply'");
    sandbox.pravo("state lokcs").exits(1).mentions("'locks'");
    sandbox
        .pravo("apply --auto-aprove")
        .exits(1)
        .mentions("'--auto-approve'");
    let version = concat!("pravo ", env!("CARGO_PKG_VERSION"));
    sandbox.pravo("version").succeeds().mentions(version);
}

#[test]
fn bash_completes_a_command() {
    let script = r#"eval "$(pravo completions bash)"
        COMP_WORDS=(pravo state rek) COMP_CWORD=2
        _pravo pravo rek state
        echo "${COMPREPLY[@]}""#;
    Sandbox::new(Backend::Directory)
        .shell(script)
        .succeeds()
        .prints("rekey");
}

//! A standard output that takes nothing fails the command, unless its reader has only gone away.

use pravo_harness::Backend::Directory;

use crate::support::roots::{PAIR, applied, assert_recorded, assert_unlocked, initialised};

const COMPLAINT: &str = "Error: cannot write to standard output: ";

const COMMANDS: [&str; 12] = [
    "output --json",
    "state list",
    "state show base --json",
    "plan",
    "plan --destroy --detailed-exitcode",
    "eval",
    "version",
    "--version",
    "--help",
    "help state",
    "completions bash",
    "state locks --watch",
];

/// Only Linux has a full device. A file that is open for reading refuses writes everywhere.
const UNWRITABLE: &[&str] = &[
    #[cfg(target_os = "linux")]
    "> /dev/full",
    "1< main.cue",
];

#[test]
fn every_command_exits_1_and_says_why() {
    let sandbox = applied(Directory, PAIR);
    for redirection in UNWRITABLE {
        for command in COMMANDS {
            let outcome = sandbox.shell(&format!("pravo {command} {redirection}"));
            let text = outcome.exits(1).text();
            assert_eq!(text.matches(COMPLAINT).count(), 1, "{command}: {text}");
        }
    }
}

#[test]
fn an_apply_runs_to_its_end_first() {
    for redirection in UNWRITABLE {
        let sandbox = initialised(Directory, PAIR);
        let apply = sandbox.shell(&format!("pravo apply --auto-approve {redirection}"));
        apply.exits(1).mentions(COMPLAINT);
        assert_recorded(&sandbox, &["base", "port"]);
        assert_unlocked(&sandbox);
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let sandbox = initialised(Directory, PAIR);
    // Descriptor 3 is a reader only for as long as it takes to open the writer.
    let closed = "rm -f pipe; mkfifo pipe; exec 3<> pipe 4> pipe 3<&-";
    for (command, code) in [
        ("plan --detailed-exitcode", 2),
        ("apply --auto-approve", 0),
        ("output --json", 0),
        ("--help", 0),
        ("completions bash", 0),
    ] {
        let outcome = sandbox.shell(&format!("{closed}\npravo {command} >&4"));
        outcome.exits(code).prints("");
    }
    assert_recorded(&sandbox, &["base", "port"]);
}

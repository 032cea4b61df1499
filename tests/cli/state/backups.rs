//! `state pull` and `state push` over something that is already there.

use pravo_harness::Backend;

use crate::support::roots::{PAIR, TRIO, applied, assert_recorded};

#[test]
fn a_damaged_source_leaves_the_destination_alone() {
    let sandbox = applied(Backend::Directory, PAIR);
    sandbox.pravo("state pull backup").succeeds();
    sandbox.write("backup/outputs.json", "{");
    let before = sandbox.state(".");
    sandbox
        .pravo("state push backup --force")
        .exits(1)
        .mentions("outputs.json");
    assert!(sandbox.state(".") == before);
}

#[test]
fn a_push_repairs_the_state_and_names_what_it_drops() {
    let sandbox = applied(Backend::Directory, PAIR);
    sandbox.pravo("state pull backup").succeeds();
    sandbox.write_root(".", TRIO);
    sandbox.pravo("apply --auto-approve").succeeds();
    sandbox
        .pravo("state push backup --force")
        .succeeds()
        .mentions("no record of solo");
    sandbox.write_state(".", "meta.json", b"x");
    sandbox.pravo("state push backup").exits(1);
    sandbox.pravo("state push backup --force").succeeds();
    assert_recorded(&sandbox, &["base", "port"]);
}

#[test]
fn a_pull_keeps_out_of_other_files() {
    let sandbox = applied(Backend::Directory, PAIR);
    sandbox.write("notes/outputs.json", "precious");
    for place in ["notes", "notes --force", "."] {
        sandbox
            .pravo(&format!("state pull {place}"))
            .exits(1)
            .mentions("holds other files");
    }
    assert_eq!(sandbox.read("notes/outputs.json"), "precious");
}

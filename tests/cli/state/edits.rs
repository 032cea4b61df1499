//! `state mv` and `state rm`.

use pravo_harness::Backend;

use crate::support::roots::{PAIR, applied, assert_recorded};

on_every_backend!(records_are_moved_and_forgotten);

fn records_are_moved_and_forgotten(backend: Backend) {
    let sandbox = applied(backend, PAIR);
    sandbox
        .pravo("state mv base port")
        .exits(1)
        .mentions("port is already in the state");
    sandbox
        .pravo("state mv absent other")
        .exits(1)
        .mentions("absent is not in the state");
    sandbox
        .pravo("state mv base a..b")
        .exits(1)
        .mentions("not an address");
    sandbox.pravo("state mv base roots.first").succeeds();
    sandbox
        .pravo("state graph")
        .succeeds()
        .prints("port -> roots.first");
    sandbox.write_root(
        ".",
        &PAIR
            .replace("base: ", "roots: first: ")
            .replace("base.result", "roots.first.result"),
    );
    sandbox.pravo("plan --detailed-exitcode").succeeds();
    sandbox.pravo("state rm port").succeeds();
    assert_recorded(&sandbox, &["roots.first"]);
    sandbox
        .pravo("state log")
        .succeeds()
        .mentions("edit  applied")
        .mentions("forget port r2 -> r3");
}

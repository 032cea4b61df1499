//! `state pull` and `state push`: between stores, and over something that is already there.

use pravo_harness::{Action, Backend, Sandbox};

use crate::support::roots::{PAIR, TRIO, applied, assert_recorded, assert_unlocked, initialised};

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

#[test]
fn a_state_travels_from_a_directory_to_s3_to_gcs_and_back() {
    let source = format!(
        "{}n: pravo.#Output & {{value: port.result}}\n",
        PAIR.replace("import ", "import \"pravo.dev/pravo\"\nimport ")
    );
    let mut here = applied(Backend::Directory, &source);
    for backend in [Backend::Minio, Backend::Gcs, Backend::Directory] {
        here.pravo("plan --destroy --out down.plan").succeeds();
        here.pravo("state pull copy")
            .succeeds()
            .mentions("Copied 2 records");
        here.pravo("state pull copy").exits(1).mentions("--force");
        let there = initialised(backend, &source);
        let push = format!("state push {}", here.path("copy").display());
        there.pravo(&push).succeeds();
        there.pravo("plan --full --detailed-exitcode").succeeds();
        there.pravo("output n").succeeds().prints("20093");
        there
            .pravo("state log")
            .succeeds()
            .mentions("create base r0 -> r1");
        there.pravo(&push).exits(1).mentions("already a state");
        assert_unlocked(&there);
        here = there;
    }
}

#[test]
fn a_push_that_is_cut_off_resumes_and_the_half_is_never_used() {
    let source = applied(Backend::Directory, TRIO);
    let (mut sandbox, proxy) = Sandbox::behind_proxy(Backend::Minio);
    sandbox.set_variable("PRAVO_STORE_RETRY", "200ms");
    sandbox.write_root(".", TRIO);
    sandbox.pravo("init").succeeds();
    proxy.set_rule(|request| {
        if request.writes("nodes/port.json") {
            Action::Fail(503, "SlowDown")
        } else {
            Action::Forward
        }
    });
    let push = format!("state push {}", source.path("pravo.state").display());
    sandbox.pravo(&push).exits(1);
    proxy.clear_rule();
    sandbox
        .pravo("apply --auto-approve")
        .exits(1)
        .mentions("has not finished");
    sandbox.pravo(&push).succeeds();
    sandbox.pravo("plan --detailed-exitcode").succeeds();
}

#[test]
fn a_backup_is_restored_over_a_damaged_state_and_its_plans_are_stale() {
    let sandbox = applied(Backend::Minio, PAIR);
    sandbox.pravo("state pull backup").succeeds();
    sandbox.write_root(".", TRIO);
    sandbox.pravo("apply --auto-approve").succeeds();
    sandbox.pravo("plan --destroy --out down.plan").succeeds();
    sandbox.write_state(".", "nodes/base.json", b"{");
    sandbox
        .pravo("state locks")
        .succeeds()
        .mentions("No locks")
        .mentions("nodes/base.json");
    sandbox.pravo("state push backup --force").succeeds();
    assert_recorded(&sandbox, &["base", "port"]);
    sandbox
        .pravo("state show port")
        .succeeds()
        .mentions("20093");
    sandbox
        .pravo("apply down.plan")
        .exits(3)
        .mentions("lineage");
}

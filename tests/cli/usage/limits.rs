//! A file that cannot be what it was named as is refused without being read whole.

use std::fs::File;
use std::os::unix::fs::symlink;

use pravo_harness::Backend::Directory;
use pravo_harness::Sandbox;

use crate::support::roots::{PAIR, initialised, planned};

const GIB: u64 = 1 << 30;
const TFSTATE: &str = r#"{"version": 4, "outputs": {"a": {"value": 1}}}"#;

/// Zeros follow `start`, and take no room on the disk.
fn write_sparse(sandbox: &Sandbox, name: &str, start: &str, size: u64) {
    sandbox.write(name, start);
    let file = File::options().write(true).open(sandbox.path(name));
    file.unwrap().set_len(size).unwrap();
}

#[test]
fn a_huge_plan_file() {
    let sandbox = planned(Directory, PAIR);
    let plan = sandbox.read("change.plan");
    for (start, size, cause) in [
        ("", GIB, "it does not start as one"),
        (r#"{"log": ""#, GIB, "it does not start as one"),
        (&plan, GIB, "it does not end as one"),
        (&plan, 5 * GIB, "it is larger than the limit of 4 GiB"),
    ] {
        write_sparse(&sandbox, "junk", start, size);
        for command in ["show junk", "apply junk"] {
            let refusal = sandbox.pravo(command).exits(1);
            refusal.mentions("junk").mentions(cause);
        }
    }
    let endless = sandbox.pravo("show /dev/zero").exits(1);
    endless.mentions("/dev/zero").mentions("regular file");
    sandbox.pravo("plan --out junk").succeeds();
}

#[test]
fn a_large_plan_file_still_opens() {
    let sandbox = planned(Directory, PAIR);
    let padding = format!("{}\"marks\":", " ".repeat(2 << 20));
    let plan = sandbox.read("change.plan");
    sandbox.write("change.plan", plan.replace("\"marks\":", &padding));
    let apply = sandbox.pravo("apply change.plan").succeeds();
    apply.mentions("2 added");
}

#[test]
fn a_huge_tfstate_or_lock_file() {
    let sandbox = initialised(Directory, PAIR);
    let import = |name: &str| sandbox.pravo(&format!("state import-tfstate {name}"));
    for (start, size, cause) in [
        ("", GIB, "it does not start as one"),
        (r#"{"log": ""#, GIB, "it does not start as one"),
        (TFSTATE, GIB, "it does not end as one"),
        (TFSTATE, 3 * GIB, "it is larger than the limit of 2 GiB"),
    ] {
        write_sparse(&sandbox, "junk", start, size);
        import("junk").exits(1).mentions("junk").mentions(cause);
    }
    let endless = import("/dev/zero").exits(1);
    endless.mentions("/dev/zero: it is not a state of OpenTofu or Terraform");

    sandbox.write("old/state", TFSTATE);
    let lock = "old/.terraform.lock.hcl";
    let refusal = format!("{lock}: it is larger than the limit of 4 MiB");
    write_sparse(&sandbox, lock, "", GIB);
    import("old/state").exits(1).mentions(&refusal);
    std::fs::remove_file(sandbox.path(lock)).unwrap();
    symlink("/dev/zero", sandbox.path(lock)).unwrap();
    import("old/state").exits(1).mentions(&refusal);
    assert!(sandbox.state(".").is_empty());
}

#[test]
fn a_large_tfstate_is_read_from_a_file_or_a_pipe() {
    let sandbox = initialised(Directory, PAIR);
    let padding = format!(",{}", " ".repeat(2 << 20));
    sandbox.write("state", TFSTATE.replace(',', &padding));
    for source in ["state", "<(cat state)"] {
        let import = sandbox.shell(&format!("pravo state import-tfstate {source}"));
        import.succeeds().mentions("Imported 0 resources");
    }
}

#[test]
fn a_huge_or_empty_policy() {
    let sandbox = planned(Directory, PAIR);
    write_sparse(&sandbox, "policy/junk", "", GIB);
    sandbox.write("policy/empty", "");
    sandbox.write("policy/comments", "// summary: add: 0\npackage policy\n");
    for (name, cause) in [
        ("policy/junk", "it is larger than the limit of 32 MiB"),
        ("/dev/zero", "it is larger than the limit of 32 MiB"),
        ("policy/empty", "it has no constraint"),
        ("policy/comments", "it has no constraint"),
        ("/dev/null", "it has no constraint"),
    ] {
        for command in ["plan", "apply change.plan", "destroy --auto-approve"] {
            let refusal = sandbox.pravo(&format!("{command} --policy {name}"));
            refusal
                .exits(5)
                .mentions(&format!("the policy {name} cannot be used: {cause}"));
        }
    }
    assert!(sandbox.state(".").is_empty());
}

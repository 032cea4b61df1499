//! What a root's functions and paths see of the disk.

use std::fs::File;

use super::{applied_output, recorded_output, root};

#[test]
fn path_cwd_is_where_the_command_was_started() {
    let sandbox = root(r#"output "o" { value = [basename(path.cwd), abspath(".") == path.cwd] }"#);
    sandbox.write("elsewhere/file", "");
    (sandbox.shell("cd elsewhere && pravo -C .. apply --auto-approve")).succeeds();
    assert_eq!(
        recorded_output(&sandbox, ""),
        serde_json::json!(["elsewhere", false])
    );
}

#[test]
fn a_file_of_any_size_can_be_hashed_and_is_an_input_of_the_plan() {
    let sandbox = root(r#"output "o" { value = filemd5("large.zip") }"#);
    let file = File::create(sandbox.path("large.zip")).unwrap();
    file.set_len((64 << 20) + 1).unwrap();
    sandbox.pravo("plan --out p").succeeds();
    file.set_len(0).unwrap();
    sandbox.pravo("apply p").exits(3).mentions("large.zip");
    assert_eq!(
        applied_output(&sandbox, ""),
        "d41d8cd98f00b204e9800998ecf8427e"
    );
}

#[test]
fn try_does_not_hide_the_refusal_of_a_device() {
    let sandbox = root(r#"output "o" { value = try(file("/dev/null"), "fallback") }"#);
    sandbox
        .pravo("plan")
        .exits(6)
        .mentions("not a regular file");
}

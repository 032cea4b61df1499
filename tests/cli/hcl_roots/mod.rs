//! An HCL root as a directory: its variables, modules, backend and lock file.

mod backends;
mod files;
mod lock_file;
mod modules;
mod saved_plans;
mod variables;

use pravo_harness::{Backend, Sandbox};
use serde_json::Value;

fn root(main: &str) -> Sandbox {
    let sandbox = Sandbox::new(Backend::Directory);
    sandbox.write("main.tf", main);
    sandbox
}

/// The value of the output `o` after an apply with `flags`.
#[track_caller]
fn applied_output(sandbox: &Sandbox, flags: &str) -> Value {
    (sandbox.pravo(&format!("apply --auto-approve {flags}"))).succeeds();
    recorded_output(sandbox, flags)
}

#[track_caller]
fn recorded_output(sandbox: &Sandbox, flags: &str) -> Value {
    let shown = sandbox.pravo(&format!("output --json {flags}")).succeeds();
    serde_json::from_str::<Value>(&shown.stdout).unwrap()["o"].take()
}

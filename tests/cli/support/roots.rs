//! Specifications that several modules use, and ways to look at their state.

use pravo_harness::{Backend, Sandbox};
use serde_json::Value;

/// `port` reads `base`. They come out as 9 and 20093.
pub const PAIR: &str = r#"package demo

import rnd "pravo.dev/providers/hashicorp/random"

$random: rnd.#Provider

base: $random.#Resource.random_integer & {min: 1, max: 9, seed: "base"}

port: $random.#Resource.random_integer & {
	min:  20000 + base.result
	max:  20100
	seed: "port"
}
"#;

/// After `PAIR`, this replaces `base` and `port` and adds `solo`.
pub const TRIO: &str = r#"package demo

import rnd "pravo.dev/providers/hashicorp/random"

$random: rnd.#Provider

base: $random.#Resource.random_integer & {min: 1, max: 8, seed: "base"}

port: $random.#Resource.random_integer & {
	min:  20000 + base.result
	max:  20100
	seed: "port"
}

solo: $random.#Resource.random_integer & {min: 1, max: 99, seed: "solo"}
"#;

#[track_caller]
pub fn initialised(backend: Backend, source: &str) -> Sandbox {
    let sandbox = Sandbox::new(backend);
    sandbox.write_root(".", source);
    sandbox.pravo("init").succeeds();
    sandbox
}

#[track_caller]
pub fn applied(backend: Backend, source: &str) -> Sandbox {
    let sandbox = initialised(backend, source);
    sandbox.pravo("apply --auto-approve").succeeds();
    sandbox
}

/// `source` with its first plan saved as `change.plan`.
#[track_caller]
pub fn planned(backend: Backend, source: &str) -> Sandbox {
    let sandbox = initialised(backend, source);
    sandbox.pravo("plan --out change.plan").succeeds();
    sandbox
}

#[track_caller]
pub fn assert_recorded(sandbox: &Sandbox, addresses: &[&str]) {
    let listing = sandbox.pravo("state list").succeeds();
    assert_eq!(listing.stdout.lines().collect::<Vec<_>>(), addresses);
}

#[track_caller]
pub fn assert_unlocked(sandbox: &Sandbox) {
    sandbox
        .pravo("state locks")
        .succeeds()
        .prints("No locks or reservations held.");
}

/// How many changes `show` marks as applied.
#[track_caller]
pub fn marks(sandbox: &Sandbox, plan_file: &str) -> usize {
    let shown = sandbox.pravo(&format!("show {plan_file}")).succeeds();
    shown
        .text()
        .matches("(already applied in txn <txn>)")
        .count()
}

/// The values in `output`, which must hold nothing but JSON.
#[track_caller]
pub fn json_values(output: &str) -> Vec<Value> {
    let values = serde_json::Deserializer::from_str(output).into_iter();
    match values.collect() {
        Ok(values) => values,
        Err(error) => panic!("{error} in:\n{output}"),
    }
}

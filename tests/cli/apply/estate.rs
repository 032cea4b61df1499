//! An estate of independent services, through its whole life, written out and as a comprehension.

use std::fs;

use pravo_harness::{Backend, Sandbox};

use crate::support::roots::{assert_recorded, initialised};

on_every_backend!(written_out, as_a_comprehension);

const SERVICES: usize = 4;
const RESOURCES: usize = SERVICES * 5;

const HEAD: &str = r#"package estate

import (
	loc "pravo.dev/providers/hashicorp/local"
	nul "pravo.dev/providers/hashicorp/null:null_"
	rnd "pravo.dev/providers/hashicorp/random"
)

$local:  loc.#Provider
$null:   nul.#Provider
$random: rnd.#Provider
"#;

/// Five resources in four layers. `name` and `release` are CUE expressions.
fn service(name: &str, release: &str) -> String {
    format!(
        r#"{{
	socket: $random.#Resource.random_integer & {{min: 1024, max: 65535, seed: {name}}}
	nonce:  $random.#Resource.random_id & {{byte_length: 4}}
	rollout: $null.#Resource.null_resource & {{
		triggers: {{build: {release}, address: ":\(socket.result)", salt: nonce.hex}}
	}}
	unit: $local.#Resource.local_file & {{
		filename: "units/\({name}).txt"
		content:  "\(rollout.id) on \(socket.result)"
	}}
	check: $null.#Resource.null_resource & {{triggers: sum: unit.content_sha256}}
}}
"#
    )
}

/// Each service's quoted name and release. Only the first is at `first_release`.
fn releases(first_release: u8) -> impl Iterator<Item = (String, String)> {
    (0..SERVICES).map(move |index| {
        let release = if index == 0 { first_release } else { 1 };
        (format!("\"app{index}\""), format!("\"v{release}\""))
    })
}

fn written_out(backend: Backend) {
    live_through(backend, |first_release| {
        releases(first_release).fold(HEAD.to_owned(), |source, (name, release)| {
            format!("{source}apps: {name}: {}", service(&name, &release))
        })
    });
}

fn as_a_comprehension(backend: Backend) {
    live_through(backend, |first_release| {
        let table = releases(first_release).fold(HEAD.to_owned(), |source, (name, release)| {
            format!("{source}builds: {name}: {release}\n")
        });
        let body = service("name", "release");
        format!("{table}apps: {{\nfor name, release in builds {{\n(name): {body}}}\n}}\n")
    });
}

fn live_through(backend: Backend, source: impl Fn(u8) -> String) {
    let sandbox = initialised(backend, &source(1));
    let units = || fs::read_dir(sandbox.path("units")).unwrap().count();
    let assert_empty_plan = |flags: &str| {
        sandbox
            .pravo(&format!("plan --detailed-exitcode {flags}"))
            .succeeds()
            .mentions("No changes.")
    };

    sandbox
        .pravo("apply --auto-approve")
        .succeeds()
        .mentions(&format!(
            "Resources: {RESOURCES} added, 0 changed, 0 destroyed."
        ));
    assert_eq!(units(), SERVICES);
    assert_empty_plan("-v").omits("provider started");
    assert_empty_plan("--full --refresh=all");

    sandbox.write_root(".", &source(2));
    let before = sandbox.read("units/app0.txt");
    sandbox
        .pravo("apply --auto-approve")
        .succeeds()
        .mentions("Resources: 3 added, 0 changed, 3 destroyed.");
    assert_ne!(sandbox.read("units/app0.txt"), before);
    assert_empty_plan("");

    sandbox
        .pravo("destroy --auto-approve")
        .succeeds()
        .mentions(&format!(
            "Resources: 0 added, 0 changed, {RESOURCES} destroyed."
        ));
    assert_eq!(units(), 0);
    assert_recorded(&sandbox, &[]);
}

#[test]
fn a_large_apply_replaces_the_provider_of_its_plan_once() {
    let sandbox = Sandbox::new(Backend::Directory);
    sandbox.write("main.tf", r#"resource "null_resource" "n" { count = 301 }"#);
    sandbox.pravo("init").succeeds();
    let applied = sandbox.pravo("apply --auto-approve -v").succeeds();
    assert_eq!(applied.stderr.matches("provider started").count(), 2);
    applied.mentions("301 added");
}

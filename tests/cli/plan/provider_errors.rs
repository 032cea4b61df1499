//! The positions in the root at which providers' errors point.

use pravo_harness::Backend;
use regex::Regex;

use crate::support::roots::initialised;

#[test]
fn each_error_of_a_provider_points_at_its_attribute() {
    let source = r#"package demo

import tls "pravo.dev/providers/hashicorp/tls"

$tls: tls.#Provider

key: $tls.#Resource.tls_private_key & {
	algorithm:   "ROT13"
	ecdsa_curve: "P1"
}
"#;
    let sandbox = initialised(Backend::Directory, source);
    let text = sandbox.pravo("plan").exits(1).text();
    for (attribute, position) in [("algorithm", "8:15"), ("ecdsa_curve", "9:15")] {
        let pattern = format!(r"key: [^\n]*\(at {attribute}\)[^\n]*\n    ./main.cue:{position}");
        assert!(Regex::new(&pattern).unwrap().is_match(&text), "{text}");
    }
}

#[test]
fn an_error_found_only_by_the_apply_points_at_its_attribute() {
    let source = r#"package demo

import (
	rnd "pravo.dev/providers/hashicorp/random"
	tls "pravo.dev/providers/hashicorp/tls"
)

$random: rnd.#Provider
$tls:    tls.#Provider

pet: $random.#Resource.random_pet
key: $tls.#Resource.tls_private_key & {algorithm: pet.id}
"#;
    let sandbox = initialised(Backend::Directory, source);
    let failed = sandbox.pravo("apply --auto-approve").exits(1);
    failed
        .mentions("(at algorithm)")
        .mentions("\n    ./main.cue:12:51\n");
}

#[test]
fn an_error_in_a_providers_own_configuration_points_into_its_block() {
    let source = r#"package demo

import tls "pravo.dev/providers/hashicorp/tls"

$tls: tls.#Provider & {
	proxy: [{
		url: "no scheme"
	}]
}

key: $tls.#Resource.tls_private_key & {algorithm: "ED25519"}
"#;
    let sandbox = initialised(Backend::Directory, source);
    let failed = sandbox.pravo("plan").exits(1);
    failed
        .mentions("(at proxy[0].url)")
        .mentions("\n    ./main.cue:7:8");
}

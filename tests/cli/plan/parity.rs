//! For a series of edits on the tls and time providers, pravo and OpenTofu plan the same.

use pravo_harness::{Backend, tools};

use crate::support::roots::initialised;
use crate::support::specs::assert_settled;
use crate::support::tofu::{self, agreed_actions, edit};

const OURS: &str = r#"package demo

import (
	"pravo.dev/pravo"
	"pravo.dev/providers/hashicorp/time"
	"pravo.dev/providers/hashicorp/tls"
)

$time: time.#Provider
$tls:  tls.#Provider

expiry: $time.#Resource.time_offset & {base_rfc3339: "2030-01-01T00:00:00Z", offset_days: 7}
key:    $tls.#Resource.tls_private_key & {algorithm: "ECDSA", ecdsa_curve: "P256"}
certificate: $tls.#Resource.tls_self_signed_cert & {
	private_key_pem:       key.private_key_pem
	validity_period_hours: 48
	early_renewal_hours:   1
	allowed_uses: ["cert_signing"]
	subject: [{common_name: "example.test"}]
}
for name in ["a", "b"] {
	stamps: (name): $time.#Resource.time_static & {
		triggers: {of: certificate.id, until: expiry.rfc3339}
	}
}
until: pravo.#Output & {value: expiry.rfc3339}
pem:   pravo.#Output & {value: key.private_key_pem, sensitive: true}
"#;

const THEIRS: &str = r#"
resource "time_offset" "expiry" {
  base_rfc3339 = "2030-01-01T00:00:00Z"
  offset_days  = 7
}
resource "tls_private_key" "key" {
  algorithm   = "ECDSA"
  ecdsa_curve = "P256"
}
resource "tls_self_signed_cert" "certificate" {
  private_key_pem       = tls_private_key.key.private_key_pem
  validity_period_hours = 48
  early_renewal_hours   = 1
  allowed_uses          = ["cert_signing"]
  subject {
    common_name = "example.test"
  }
}
resource "time_static" "stamps" {
  for_each = toset(["a", "b"])
  triggers = { of = tls_self_signed_cert.certificate.id, until = time_offset.expiry.rfc3339 }
}
output "until" { value = time_offset.expiry.rfc3339 }
output "pem" {
  value     = tls_private_key.key.private_key_pem
  sensitive = true
}
"#;

#[test]
fn both_tools_plan_the_same_actions_and_values() {
    let sandbox = initialised(Backend::Directory, OURS);
    sandbox.write("tofu/main.tf", THEIRS);
    tofu::initialise(&sandbox, &tools::plugins());
    let step = |old: &str, new: &str, expected: &str| {
        edit(&sandbox, "main.cue", old, new);
        edit(&sandbox, "tofu/main.tf", old, new);
        assert_eq!(agreed_actions(&sandbox, &[]).join(", "), expected);
        sandbox.pravo("apply change.plan").succeeds();
        assert_settled(&sandbox);
    };
    step(
        "P256",
        "P256",
        "create certificate, create expiry, create key, create stamps.a, create stamps.b",
    );
    step(" 1\n", " 2\n", "update certificate");
    step(
        " 7",
        " 9",
        "update expiry, replace stamps.a, replace stamps.b",
    );
    step(r#""b"]"#, r#""c"]"#, "delete stamps.b, create stamps.c");
    step(
        "P256",
        "P384",
        "replace certificate, replace key, replace stamps.a, replace stamps.c",
    );
    // Several causes of one replacement are listed in an order that is not the alphabet's.
    for file in ["main.cue", "tofu/main.tf"] {
        edit(&sandbox, file, " 48", " 72");
        edit(&sandbox, file, "cert_signing", "digital_signature");
    }
    step(
        "example.test",
        "other.test",
        "replace certificate, replace stamps.a, replace stamps.c",
    );
}

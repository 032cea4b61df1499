//! `why`, `plan --include-skipped`, diffs, and the positions in providers' errors.

use pravo_harness::Backend;
use regex::Regex;
use serde_json::json;

use crate::support::cloud::Cloud;
use crate::support::roots::{PAIR, TRIO, applied, initialised, json_values};

/// What `why` answers, without the progress lines above it, and with no hash or age.
#[track_caller]
fn why(sandbox: &pravo_harness::Sandbox, arguments: &str) -> String {
    let text = sandbox.pravo(&format!("why {arguments}")).succeeds().text();
    let varying = Regex::new(r"\b[0-9a-f]{8} -> [0-9a-f]{8}\b|\b[0-9m]+s old").unwrap();
    let answer = text.rsplit("\n\n").next().unwrap();
    varying.replace_all(answer, "<varies>").into_owned()
}

#[test]
fn why_gives_the_reasons_of_changes() {
    let sandbox = applied(Backend::Directory, PAIR);
    sandbox.write_root(".", TRIO);
    insta::assert_snapshot!(why(&sandbox, "base port solo absent"), @r"
    base: replace
      - the specification changed since the last apply (hash <varies>)
      - the provider cannot change max in place; replacement required
      - refreshed because the record is older than its refresh age; no drift
      reaches: port
    port: replace
      - inputs depend on values known only after apply: base
      - the provider cannot change min in place; replacement required
      - refreshed because the record is older than its refresh age; no drift
    solo: create
      - not in the state: a new resource
    absent: not in the specification or the state
    ");
    let answer = sandbox.pravo("why solo absent --refresh false --json");
    assert_eq!(
        json_values(&answer.succeeds().stdout),
        [json!([
            {
                "addr": "solo", "action": "create", "dependents": [], "found": true,
                "reasons": ["not in the state: a new resource"],
            },
            {"addr": "absent", "action": "", "reasons": [], "dependents": [], "found": false},
        ])]
    );
}

#[test]
fn why_gives_the_reasons_of_skipped_nodes() {
    let things = [
        ("old", ""),
        ("fresh", r#"$lifecycle: refresh: "1d""#),
        ("watched", r#"$lifecycle: refresh: "always""#),
    ];
    let cloud = Cloud::new(Backend::Directory, &things);
    cloud.pravo("apply --auto-approve").succeeds();
    insta::assert_snapshot!(why(&cloud, "old,fresh watched"), @r"
    old: no-op
      - skipped: nothing the provider saw has changed
      - not read: the plan did not reach it; the record is <varies>, its refresh age is 0s
    fresh: no-op
      - skipped: nothing the provider saw has changed
      - refresh skipped: the record is within its refresh age
    watched: no-op
      - skipped: nothing the provider saw has changed
      - refreshed because the record is older than its refresh age; no drift
    ");
    insta::assert_snapshot!(why(&cloud, "old fresh --full --replace old --refresh=false"), @r"
    old: replace
      - -full: every resource is planned
      - replacement requested with -replace
      - not read: -refresh=false
    fresh: no-op
      - -full: every resource is planned
      - not read: -refresh=false
    ");

    std::fs::remove_file(cloud.path("cloud/things/old-1.json")).unwrap();
    cloud.declare(&things[..2]);
    insta::assert_snapshot!(why(&cloud, "old fresh watched --refresh"), @r"
    old: create
      - refresh found the real state differs from the state (drift)
    fresh: no-op
      - skipped: nothing the provider saw has changed
      - refreshed because -refresh=all reads every record; no drift
    watched: delete
      - removed from the specification: the state still records it
    ");
}

#[test]
fn why_knows_every_kind_of_node() {
    let cloud = Cloud::new(Backend::Directory, &[("web", "")]);
    cloud.pravo("apply --auto-approve").succeeds();
    cloud.declare(&[("site", r#"$from: "web""#)]);
    let more = r#"package demo

import "pravo.dev/pravo"

token: $fault.#Ephemeral.fault_token & {name: "t"}
joined: $fault.#Function.join & {args: ["-", "a", "b"]}
found: $fault.#Data.fault_lookup & {name: joined.result}
shown: pravo.#Output & {value: found.name}
"#;
    cloud.write("more.cue", more);
    insta::assert_snapshot!(why(&cloud, "web token joined found shown"), @r"
    web: move
      - its record moves to site
    token: open
      - an ephemeral resource is opened in every run
    joined: call
      - a function is called in every run
      reaches: found
    found: read
      - not in the state: a new resource
    shown: create
      - not in the state: a new output
    ");
}

#[test]
fn skipped_nodes_are_shown_on_request_and_never_saved() {
    let things = [("quiet", r#"$lifecycle: refresh: "never""#), ("new", "")];
    let cloud = Cloud::new(Backend::Directory, &things[..1]);
    cloud.pravo("apply --auto-approve").succeeds();
    cloud.declare(&things);
    cloud.pravo("plan").succeeds().omits("quiet");
    let plan = cloud.pravo("plan --include-skipped --out change.plan");
    plan.succeeds().prints_abridged(
        "
pravo will leave these alone:

  # quiet (fault_thing) is unchanged
    # (skipped: nothing the provider saw has changed)
    # (refresh skipped: the record is within its refresh age)

pravo will perform the following actions:

  # new (fault_thing) will be created
...
Graph: planned 1 of 2, 1 unchanged and skipped, 1 within refresh age.
...",
    );
    assert!(!cloud.read("change.plan").contains("quiet"));

    let plan = cloud.pravo("plan --include-skipped --json").succeeds();
    let document = json_values(&plan.stdout).pop().unwrap();
    assert_eq!(document["summary"]["add"], 1);
    assert_eq!(
        document["changes"][1],
        json!({
            "addr": "quiet", "mode": "managed", "type": "fault_thing", "name": "quiet",
            "action": "no-op", "provider": "fault", "skipped": true,
            "reasons": [
                "skipped: nothing the provider saw has changed",
                "refresh skipped: the record is within its refresh age",
            ],
        })
    );
}

#[test]
fn a_plan_shows_only_what_changed_inside_a_set() {
    let rules = |ports: &str| format!("rule: [for each in [{ports}] {{port: each}}]");
    let cloud = Cloud::new(Backend::Directory, &[("web", &rules("22, 80, 443"))]);
    cloud.pravo("apply --auto-approve").succeeds();
    cloud.declare(&[("web", &rules("443, 80, 53, 22"))]);
    let plan = cloud.pravo("plan").succeeds();
    let plan = plan.mentions("  +         {\n  +             port: 53\n            },");
    plan.mentions("unchanged element")
        .omits("port: 22")
        .omits("port: 80")
        .omits("port: 443");
}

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

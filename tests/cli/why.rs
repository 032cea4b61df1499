//! `pravo why`.

use pravo_harness::Backend;
use regex::Regex;
use serde_json::json;

use crate::support::cloud::Cloud;
use crate::support::roots::{PAIR, TRIO, applied, json_values};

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
      - not read: --refresh=false
    fresh: no-op
      - -full: every resource is planned
      - not read: --refresh=false
    ");

    std::fs::remove_file(cloud.path("cloud/things/old-1.json")).unwrap();
    cloud.declare(&things[..2]);
    insta::assert_snapshot!(why(&cloud, "old fresh watched --refresh"), @r"
    old: create
      - refresh found the real state differs from the state (drift)
    fresh: no-op
      - skipped: nothing the provider saw has changed
      - refreshed because --refresh=all reads every record; no drift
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

//! Every command reads an address in the same way, and prints it in its canonical spelling.
//!
//! Each test types `pets."us"`, whose quotes are needless, for the resource at `pets.us`.

use pravo_harness::{Outcome, Sandbox};
use serde_json::json;

use crate::support::cloud::Cloud;
use crate::support::roots::{assert_recorded, assert_unlocked};
use crate::support::specs::{actions, json, record};

const PETS: &str = r#"
pets: us: #Thing & {name: "us"}
pets: eu: #Thing & {name: "eu"}
"#;

/// Runs a command that must name `pets.us`, and must not repeat how it was typed.
#[track_caller]
fn names_it_canonically(sandbox: &Sandbox, arguments: &str, code: i32) -> Outcome {
    let outcome = sandbox.pravo(arguments).exits(code);
    outcome.mentions("pets.us").omits(r#"pets."us""#)
}

#[test]
fn why_takes_any_spelling() {
    let cloud = Cloud::specified(PETS);
    names_it_canonically(&cloud, r#"why pets."us""#, 0).mentions("pets.us: create");
}

#[test]
fn why_replace_takes_any_spelling() {
    let cloud = Cloud::applied(PETS);
    names_it_canonically(&cloud, r#"why pets.us --replace pets."us""#, 0)
        .mentions("pets.us: replace");
}

#[test]
fn plan_replace_takes_any_spelling() {
    let cloud = Cloud::applied(PETS);
    names_it_canonically(&cloud, r#"plan --replace pets."us""#, 0);
    assert_eq!(
        actions(&cloud, r#"--replace pets."us""#),
        ["replace pets.us"]
    );
    assert_eq!(
        actions(&cloud, r#"--replace pets."us","pets".eu"#),
        ["replace pets.eu", "replace pets.us"]
    );
}

#[test]
fn apply_replace_takes_any_spelling() {
    let cloud = Cloud::applied(PETS);
    names_it_canonically(&cloud, r#"apply --auto-approve --replace pets."us""#, 0)
        .mentions("1 added, 0 changed, 1 destroyed");
    assert_eq!(record(&cloud, "pets.us")["attributes"]["id"], "us-2");
}

#[test]
fn apply_only_takes_any_spelling() {
    let cloud = Cloud::specified(PETS);
    cloud.pravo("plan --out change.plan").succeeds();
    names_it_canonically(&cloud, r#"apply change.plan --only pets."us""#, 0);
    assert_recorded(&cloud, &["pets.us"]);
}

#[test]
fn import_takes_any_spelling() {
    let cloud = Cloud::applied(PETS);
    cloud.pravo("state rm pets.us").succeeds();
    names_it_canonically(&cloud, r#"import pets."us" us-1"#, 0).mentions("Imported pets.us");
    assert_recorded(&cloud, &["pets.eu", "pets.us"]);
}

#[test]
fn state_show_takes_any_spelling() {
    let cloud = Cloud::applied(PETS);
    let canonical = cloud
        .pravo("state show pets.us")
        .succeeds()
        .mentions("us-1");
    cloud
        .pravo(r#"state show pets."us""#)
        .succeeds()
        .prints(&canonical.text());
    assert_eq!(record(&cloud, r#"pets."us""#)["addr"], "pets.us");
}

#[test]
fn state_dependents_takes_any_spelling() {
    let vet = r#"vet: #Thing & {name: "vet", value: pets.us.id}"#;
    let cloud = Cloud::applied(&format!("{PETS}{vet}"));
    cloud
        .pravo(r#"state dependents pets."us""#)
        .succeeds()
        .prints("vet");
}

#[test]
fn state_mv_takes_any_spelling_of_its_source() {
    let cloud = Cloud::applied(PETS);
    cloud
        .pravo(r#"state mv pets."us" pets.ca"#)
        .succeeds()
        .prints("Moved pets.us to pets.ca");
    assert_recorded(&cloud, &["pets.ca", "pets.eu"]);
}

#[test]
fn state_mv_takes_any_spelling_of_its_destination() {
    let cloud = Cloud::applied(PETS);
    let rename = r#"state mv pets.eu pets."us""#;
    names_it_canonically(&cloud, rename, 1).mentions("pets.us is already in the state");
    cloud.pravo("state rm pets.us").succeeds();
    cloud
        .pravo(rename)
        .succeeds()
        .prints("Moved pets.eu to pets.us");
    assert_recorded(&cloud, &["pets.us"]);
}

#[test]
fn state_rm_takes_any_spelling() {
    let cloud = Cloud::applied(PETS);
    names_it_canonically(&cloud, r#"state rm pets."us""#, 0).mentions("Removed pets.us");
    assert_recorded(&cloud, &["pets.eu"]);
    assert_eq!(
        json(&cloud, r#"state rm pets."eu""#),
        json!({"removed": ["pets.eu"]})
    );
}

#[test]
fn state_unlock_takes_any_spelling_of_a_locked_node() {
    let cloud = Cloud::specified(PETS);
    let _holder = cloud.spawn_held("apply --auto-approve", &["create us"], "");
    names_it_canonically(&cloud, r#"state unlock pets."us" --force"#, 0)
        .mentions("Unlocked pets.us");
    assert_unlocked(&cloud);
}

#[test]
fn state_unlock_takes_any_spelling_of_a_reserved_node() {
    let cloud = Cloud::specified(PETS);
    cloud.pravo("plan --reserve 1h --actor alice").succeeds();
    cloud
        .pravo(r#"state unlock pets."us""#)
        .succeeds()
        .prints("Unlocked pets.us");
}

#[test]
fn an_address_that_is_not_found_is_named_canonically() {
    let cloud = Cloud::applied(r#"pets: eu: #Thing & {name: "eu"}"#);
    for command in [
        r#"state show pets."us""#,
        r#"state dependents pets."us""#,
        r#"state rm pets."us""#,
        r#"state mv pets."us" pets.ca"#,
        r#"state unlock pets."us""#,
        r#"plan --replace pets."us""#,
        r#"import pets."us" eu-1"#,
    ] {
        names_it_canonically(&cloud, command, 1);
    }
}

//! `$import` and `pravo import`.

use serde_json::json;

use crate::support::cloud::Cloud;
use crate::support::roots::{assert_recorded, assert_unlocked};
use crate::support::specs::{actions, apply, assert_settled, record};

/// The cloud holds `a-1`, which no state records.
fn with_stray_object(source: &str) -> Cloud {
    let cloud = Cloud::applied(r#"a: #Thing & {name: "a", value: "1"}"#);
    std::fs::remove_dir_all(cloud.path("pravo.state")).unwrap();
    cloud.specify(source);
    cloud
}

#[test]
fn the_plan_reads_the_object_and_the_apply_records_it() {
    let source = r#"a: #Thing & {name: "a", value: "1", $import: "a-1"}
        b: #Thing & {name: "b", value: a.id}"#;
    let cloud = with_stray_object(source);
    cloud
        .pravo("plan")
        .succeeds()
        .mentions(r#"# a will be imported from id "a-1""#)
        .mentions(r#"value:  "a-1""#)
        .mentions("1 imported");
    assert_recorded(&cloud, &[]);
    assert_eq!(cloud.change_to(source), ["create b"]);
    assert_settled(&cloud);
    assert_eq!(cloud.journalled("import a-1 done"), 1);
}

#[test]
fn an_imported_object_is_recorded_even_if_its_update_fails() {
    let source = r#"a: #Thing & {name: "a", value: "2", $import: "a-1"}"#;
    let cloud = with_stray_object(source);
    cloud.inject("update a", "partial");
    cloud.pravo("apply --auto-approve").exits(1);
    assert_eq!(record(&cloud, "a")["attributes"]["id"], "a-1");
    assert_eq!(cloud.started("create a"), 1);
}

#[test]
fn an_import_may_need_a_replacement() {
    let source = r#"a: #Thing & {name: "b", $import: "a-1"}"#;
    let cloud = with_stray_object(source);
    assert_eq!(cloud.change_to(source), ["delete a", "create b"]);
    assert_settled(&cloud);
}

#[test]
fn a_missing_object_fails_the_plan() {
    let cloud = with_stray_object(r#"a: #Thing & {name: "a", $import: "a-9"}"#);
    cloud
        .pravo("plan")
        .exits(1)
        .mentions(r#"a: there is no object "a-9" to import"#);
}

#[test]
fn the_command_records_at_once_and_leaves_the_comparison_to_a_plan() {
    let cloud = with_stray_object(
        r#"base: #Thing & {name: "base"}
        a: #Thing & {name: "a", value: base.id}"#,
    );
    cloud
        .pravo("import a a-1")
        .succeeds()
        .mentions(r#"Imported a from id "a-1"."#);
    let imported = record(&cloud, "a");
    assert_eq!(imported["attributes"]["value"], "1");
    assert_eq!(imported["config_hash"], "");
    assert_eq!(imported["dependencies"], json!(["base"]));
    cloud
        .pravo("state log")
        .succeeds()
        .mentions("import  applied")
        .mentions("import a r0 -> r1");
    assert_unlocked(&cloud);
    assert_eq!(actions(&cloud, ""), ["update a", "create base"]);
    apply(&cloud);
    assert_settled(&cloud);
}

#[test]
fn the_command_wants_a_declared_resource_without_a_record() {
    let cloud = with_stray_object(
        r#"a: #Thing & {name: "a"}
        twin: #Thing & {name: "a"}
        found: $fault.#Data.fault_lookup & {name: "a"}"#,
    );
    for (arguments, message) in [
        ("nowhere a-1", "nowhere: it is not declared"),
        (
            "found a-1",
            "found: only a managed resource can be imported",
        ),
        ("a a-9", r#"a: there is no object "a-9" to import"#),
        ("a-b a-1", "is not an address"),
    ] {
        let outcome = cloud.pravo(&format!("import {arguments}"));
        outcome.exits(1).mentions(message);
    }
    assert!(!cloud.exists("pravo.state"));
    cloud.pravo("import a a-1").succeeds();
    cloud
        .pravo("import a a-1")
        .exits(1)
        .mentions("a: it is already in the state");
    cloud
        .pravo("import twin a-1")
        .succeeds()
        .mentions("a records an object with the same id");
}

#[test]
fn the_command_respects_a_lock() {
    let cloud = with_stray_object(r#"a: #Thing & {name: "b"}"#);
    let holder = cloud.spawn_held("apply --auto-approve", &["create b"], "");
    cloud
        .pravo("import a a-1")
        .exits(4)
        .mentions("a is locked by");
    cloud.release("create b");
    holder.finish().succeeds();
}

#[test]
fn the_command_settles_a_creation_whose_result_was_lost() {
    let cloud = Cloud::specified(r#"a: #Thing & {name: "a"}"#);
    cloud.inject("create a", "crash-after");
    cloud.pravo("apply --auto-approve").exits(1);
    cloud.pravo("plan").succeeds().mentions("was in flight");
    cloud.pravo("import a a-1").succeeds();
    cloud
        .pravo("plan --detailed-exitcode")
        .succeeds()
        .omits("was in flight");
}

#[test]
fn an_object_is_not_imported_and_destroyed_by_one_plan() {
    let (a, b) = (
        r#"a: #Thing & {name: "a"}"#,
        r#"b: #Thing & {name: "a", $import: "a-1"}"#,
    );
    let cloud = Cloud::applied(a);
    cloud.specify(&format!("{a}\n{b}"));
    let plan = cloud.pravo("plan").succeeds();
    plan.mentions("b: a records an object with the same id");
    cloud.specify(b);
    let refused = cloud.pravo("apply --auto-approve").exits(1);
    refused.mentions(r#"add $from: "a" to b"#);
    assert!(cloud.exists("cloud/things/a-1.json"));
}

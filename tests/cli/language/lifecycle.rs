//! `$lifecycle` and `$depends_on`: updates, both orders of replacement, and what a failure leaves.

use serde_json::json;

use crate::support::cloud::Cloud;
use crate::support::roots::assert_recorded;
use crate::support::specs::{actions, apply, assert_settled, record};

const CREATE_FIRST: &str = "$lifecycle: create_before_destroy: true";

/// `web` stands on `net`, and a new name replaces either.
fn pair(net: &str, net_fields: &str, web: &str, web_fields: &str) -> String {
    format!(
        "net: #Thing & {{name: \"{net}\", {net_fields}}}\n\
         web: #Thing & {{name: \"{web}\", value: net.id, {web_fields}}}"
    )
}

#[test]
fn an_update_keeps_the_object() {
    let cloud = Cloud::applied(r#"a: #Thing & {name: "a", value: "1"}"#);
    cloud.specify(r#"a: #Thing & {name: "a", value: "2"}"#);
    cloud
        .pravo("apply --auto-approve")
        .succeeds()
        .mentions("# a (fault_thing) will be updated in-place")
        .mentions("a: Modifying... [id=a-1]")
        .mentions("a: Modifications complete after 0s [id=a-1]");
    assert_eq!(cloud.thing("a-1")["value"], "2");
    assert_settled(&cloud);
}

#[test]
fn dependents_go_before_what_they_stand_on() {
    let cloud = Cloud::applied(&pair("n1", "", "w1", ""));
    assert_eq!(
        cloud.change_to(&pair("n2", "", "w2", "")),
        ["delete w1", "delete n1", "create n2", "create w2"]
    );
    assert_eq!(cloud.change_to(""), ["delete w2", "delete n2"]);
}

#[test]
fn the_old_object_can_stay_until_its_readers_have_moved() {
    let cloud = Cloud::applied(&pair("n1", CREATE_FIRST, "w", ""));
    assert_eq!(
        cloud.change_to(&pair("n2", CREATE_FIRST, "w", "")),
        ["create n2", "update w", "delete n1"]
    );
    cloud
        .pravo("apply --auto-approve --replace net")
        .succeeds()
        .mentions("net: Destroying previous instance... [id=n2-1]");
    assert_settled(&cloud);
}

#[test]
fn creating_first_spreads_to_dependencies() {
    let cloud = Cloud::applied(&pair("n1", "", "w1", CREATE_FIRST));
    assert_eq!(
        cloud.change_to(&pair("n2", "", "w2", CREATE_FIRST)),
        ["create n2", "create w2", "delete w1", "delete n1"]
    );
}

#[test]
fn a_failed_creation_leaves_the_old_object_current() {
    let cloud = Cloud::applied(&pair("n1", CREATE_FIRST, "w", ""));
    cloud.specify(&pair("n2", CREATE_FIRST, "w", ""));
    cloud.inject("create n2", "fail");
    cloud.pravo("apply --auto-approve").exits(1);
    let net = record(&cloud, "net");
    assert_eq!(net["attributes"]["id"], "n1-1");
    assert_eq!(net["deposed"], json!([]));
}

#[test]
fn deposed_objects_are_destroyed_later() {
    let named = |name: &str| format!("a: #Thing & {{name: \"{name}\", {CREATE_FIRST}}}");
    let cloud = Cloud::applied(&named("one"));
    for (old, new) in [("one", "two"), ("two", "three")] {
        cloud.inject(&format!("delete {old}"), "fail");
        cloud.specify(&named(new));
        cloud.pravo("apply --auto-approve").exits(1);
    }
    assert_eq!(record(&cloud, "a")["deposed"].as_array().unwrap().len(), 2);
    cloud
        .pravo("plan --detailed-exitcode")
        .exits(2)
        .mentions("0 to add, 0 to change, 2 to destroy");
    cloud.inject("delete one", "");
    cloud.inject("delete two", "");
    assert_eq!(
        cloud.change_to(&named("three")),
        ["delete one", "delete two"]
    );
    assert_settled(&cloud);
}

#[test]
fn a_deposed_object_goes_with_its_declaration() {
    let cloud = Cloud::applied(&pair("n", "", "w1", CREATE_FIRST));
    cloud.inject("delete w1", "fail");
    cloud.specify(&pair("n", "", "w2", CREATE_FIRST));
    cloud.pravo("apply --auto-approve").exits(1);
    cloud.inject("delete w1", "sleep=200");
    assert_eq!(cloud.change_to(""), ["delete w2", "delete w1", "delete n"]);
    assert_recorded(&cloud, &[]);
}

#[test]
fn a_half_made_object_is_replaced() {
    let source = r#"a: #Thing & {name: "a"}"#;
    let cloud = Cloud::specified(source);
    cloud.inject("create a", "partial");
    cloud.pravo("apply --auto-approve").exits(1);
    assert_eq!(record(&cloud, "a")["tainted"], true);
    cloud.inject("create a", "");
    assert_eq!(cloud.change_to(source), ["delete a", "create a"]);
    assert_settled(&cloud);
}

#[test]
fn prevent_destroy_outlives_the_declaration() {
    let named = |name: &str, flag: bool| {
        format!("a: #Thing & {{name: \"{name}\", $lifecycle: prevent_destroy: {flag}}}")
    };
    let refused = "destroy refused: $lifecycle.prevent_destroy is set on a";
    let cloud = Cloud::applied(&named("a", false));
    assert_eq!(cloud.change_to(&named("a", true)), [""; 0]);
    cloud.pravo("plan --destroy").exits(1).mentions(refused);
    cloud.specify(&named("b", true));
    cloud.pravo("plan").exits(1).mentions(
        "a: replacement requires destroying the resource, but $lifecycle.prevent_destroy is set",
    );
    cloud.specify("");
    cloud.pravo("plan").exits(1).mentions(refused);
    cloud.change_to(&named("a", false));
    assert_eq!(cloud.change_to(""), ["delete a"]);
}

#[test]
fn ignored_changes_count_again_once_they_are_not_ignored() {
    let ignoring = |value: &str, paths: &str| {
        format!(
            "a: #Thing & {{name: \"a\", value: \"{value}\", $lifecycle: ignore_changes: [{paths}]}}\n\
             b: #Thing & {{name: \"b\", value: a.value}}"
        )
    };
    let cloud = Cloud::applied(&ignoring("1", r#""value""#));
    assert_eq!(cloud.change_to(&ignoring("2", r#""value""#)), [""; 0]);
    assert_eq!(cloud.change_to(&ignoring("3", r#""*""#)), [""; 0]);
    assert_settled(&cloud);
    assert_eq!(
        cloud.change_to(&ignoring("3", "")),
        ["update a", "update b"]
    );
    cloud.specify(&ignoring("3", r#""vaule""#));
    cloud.pravo("plan").exits(1).mentions("vaule");
}

#[test]
fn a_trigger_is_a_node_or_one_attribute() {
    let source = |value: &str, secret: &str| {
        format!(
            r#"a: #Thing & {{name: "a", value: "{value}", secret: "{secret}"}}
            part: #Thing & {{name: "part", $lifecycle: replace_triggered_by: [a.value]}}
            whole: #Thing & {{name: "whole", $lifecycle: replace_triggered_by: [a]}}"#
        )
    };
    let cloud = Cloud::applied(&source("1", "x"));
    assert_settled(&cloud);
    cloud.specify(&source("1", "y"));
    assert_eq!(actions(&cloud, ""), ["update a", "replace whole"]);
    cloud.specify(&source("2", "x"));
    assert_eq!(
        actions(&cloud, ""),
        ["update a", "replace part", "replace whole"]
    );
    apply(&cloud);
    assert_settled(&cloud);
}

#[test]
fn depends_on_takes_nodes_and_containers() {
    let source = r#"
        last: #Thing & {name: "last", $depends_on: [group]}
        group: {
            a: #Thing & {name: "a", faults: {create: "sleep=100"}}
            b: #Thing & {name: "b", $depends_on: [a]}
        }"#;
    let cloud = Cloud::specified("");
    assert_eq!(
        cloud.change_to(source),
        ["create a", "create b", "create last"]
    );
    assert_eq!(
        record(&cloud, "last")["dependencies"],
        json!(["group.a", "group.b"])
    );
    assert_eq!(cloud.change_to(""), ["delete last", "delete b", "delete a"]);
}

#[test]
fn an_address_in_quotes_is_no_dependency() {
    let cloud = Cloud::specified("");
    for field in ["$depends_on", "$lifecycle: replace_triggered_by"] {
        cloud.specify(&format!(
            "a: #Thing & {{name: \"a\"}}\nb: #Thing & {{name: \"b\", {field}: [\"a\"]}}"
        ));
        let place = field.replace(": ", ".");
        cloud
            .pravo("validate")
            .exits(6)
            .mentions(&format!("b.{place}[0]: it refers to no node"))
            .mentions("main.cue:7");
    }
}

#[test]
fn a_drift_mark_makes_the_plan_read_again() {
    let cloud = Cloud::applied(r#"a: #Thing & {name: "a"}"#);
    let (file, thing) = ("cloud/things/a-1.json", cloud.thing("a-1"));
    std::fs::remove_file(cloud.path(file)).unwrap();
    assert_eq!(actions(&cloud, "--refresh=all"), ["create a"]);
    assert_eq!(actions(&cloud, "--refresh=false"), ["create a"]);
    cloud.write(file, thing.to_string());
    assert_eq!(actions(&cloud, ""), [""; 0]);
}

#[test]
fn an_old_record_is_upgraded_and_a_newer_one_refused() {
    let cloud = Cloud::applied(r#"a: #Thing & {name: "a", value: "1"}"#);
    let mut node = cloud.node("a");
    let object = &mut node["record"]["object"];
    object["attributes"]["content"] = object["attributes"]["value"].take();
    object["schema_version"] = json!(0);
    object["identity"] = json!({"thing": "a-1"});
    object["identity_version"] = json!(0);
    node["record"]["provider_version"] = json!("0.1.0");
    cloud.write_state(".", "nodes/a.json", node.to_string().as_bytes());
    assert_eq!(actions(&cloud, "--refresh=false"), [""; 0]);
    cloud
        .pravo("apply --auto-approve --refresh=false")
        .succeeds();
    let mut node = cloud.node("a");
    let object = &mut node["record"]["object"];
    assert_eq!(object["attributes"]["value"], "1");
    assert_eq!(object["identity"], json!({"id": "a-1"}));

    object["schema_version"] = json!(2);
    cloud.write_state(".", "nodes/a.json", node.to_string().as_bytes());
    cloud
        .pravo("plan --full")
        .exits(1)
        .mentions("written by a newer provider");
}

#[test]
fn a_meta_field_whose_tag_is_missing_is_an_error() {
    let cloud = Cloud::applied(r#"a: #Thing & {name: "a"}"#);
    for field in [
        "$lifecycle: prevent_destroy: bool @tag(protect,type=bool)",
        "$import: string @tag(id)",
    ] {
        cloud.specify(&format!("a: #Thing & {{name: \"a\", {field}}}"));
        let refused = cloud.pravo("destroy --auto-approve").exits(6);
        refused.mentions("must be a concrete");
    }
}

#[test]
fn a_trigger_that_is_no_resource_is_warned_of() {
    let cloud = Cloud::specified(
        r#"e: pravo.#Env & {name: "E", default: "1"}
        a: #Thing & {name: "a", $lifecycle: replace_triggered_by: [e.value]}"#,
    );
    let plan = cloud.pravo("plan").succeeds();
    plan.mentions("a: replace_triggered_by does nothing, as e is no resource");
}

//! `pravo.#Function`: the functions of OpenTofu in a CUE root.

use serde_json::json;

use crate::support::cloud::Cloud;
use crate::support::specs::{apply, assert_settled, json};

#[test]
fn a_function_waits_for_its_arguments_and_its_files_are_inputs_of_a_plan() {
    let cloud = Cloud::specified(
        r#"
base: $fault.#Resource.fault_thing & {name: "base"}
page: pravo.#Function.templatefile & {args: ["page.tpl", {id: base.id}]}
motd: pravo.#Function.file & {args: ["motd"]}
subnets: [for index in [0, 1] {pravo.#Function.cidrsubnet & {args: ["10.0.0.0/16", 8, index]}}]
tags: pravo.#Function.merge & {args: [{a: 1, b: 1}, {b: 2}]}
all: pravo.#Output & {value: [page.result, motd.result, subnets[1].result, tags.result]}"#,
    );
    cloud.write("page.tpl", "I am ${id}");
    cloud.write("motd", "one");
    cloud.pravo("plan --out p").succeeds();
    cloud.write("motd", "two");
    cloud.write("page.tpl", "I am ${id}.");
    let stale = cloud.pravo("apply p").exits(3);
    stale.mentions("Changed: motd, page.tpl");
    cloud.write("page.tpl", "I am ${id}");
    apply(&cloud);
    let all = json!(["I am base-1", "two", "10.0.1.0/24", {"a": 1, "b": 2}]);
    assert_eq!(json(&cloud, "output")["all"], all);
    assert_settled(&cloud);
    let shown = cloud.pravo("eval -e page.result").succeeds();
    shown.prints("\"I am base-1\"");
}

#[test]
fn validate_calls_those_whose_arguments_it_knows() {
    let cloud = Cloud::specified(
        r#"
zones: pravo.#Function.range & {args: [2]}
nets: [for zone in zones.result {pravo.#Function.cidrsubnet & {args: ["10.0.0.0/32", 8, zone]}}]"#,
    );
    insta::assert_snapshot!(cloud.pravo("validate").exits(6).text(), @r#"
    Error: nets[0]: cidrsubnet refuses args[1]: an address of 32 bits has no /40:
        ./main.cue:9:70
    "#);
}

#[test]
fn what_is_computed_from_a_secret_is_one() {
    let cloud = Cloud::specified(
        r#"
hidden: pravo.#Function.sensitive & {args: ["swordfish-1234"]}
loud: pravo.#Function.upper & {args: [hidden.result]}
web: $fault.#Resource.fault_thing & {name: "web", value: loud.result}"#,
    );
    for command in [
        "plan",
        "apply --auto-approve",
        "state show web",
        "eval -e loud.result",
    ] {
        cloud.pravo(command).succeeds().omits("SWORDFISH");
    }
    assert_eq!(cloud.thing("web-1")["value"], "SWORDFISH-1234");
    crate::support::tofu::edit(&cloud, "main.cue", "upper", "tonumber");
    cloud
        .pravo("plan")
        .exits(6)
        .mentions("tonumber")
        .omits("swordfish");
}

#[test]
fn a_rebase_refuses_an_edit_to_a_file_behind_an_unknown_value() {
    let cloud = Cloud::specified(
        r#"
base: $fault.#Resource.fault_thing & {name: "base"}
page: pravo.#Function.templatefile & {args: ["page.tpl", {id: base.id}]}
motd: pravo.#Function.file & {args: ["motd"]}
web: $fault.#Resource.fault_thing & {name: "web", value: "\(page.result) \(motd.result)"}"#,
    );
    let files = [("page.tpl", "I am ${id}"), ("motd", "one")];
    (files.iter()).for_each(|(name, text)| cloud.write(name, text));
    cloud.pravo("plan --out p").succeeds();
    for (name, text) in files {
        cloud.write(name, "edited");
        (cloud.pravo("apply p --rebase").exits(3)).mentions("no longer evaluates");
        cloud.write(name, text);
    }
    cloud.write("main.cue", cloud.read("main.cue") + "\n// A remark.\n");
    cloud.pravo("apply p --rebase").succeeds();
}

#[test]
fn a_bare_type_in_an_argument_is_refused() {
    let cloud = Cloud::specified(
        r#"policy: pravo.#Function.jsonencode & {args: [{Effect: "Allow", Resource: string}]}"#,
    );
    (cloud.pravo("plan").exits(1)).mentions("policy.args[0].Resource");
}

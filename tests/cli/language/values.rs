//! Values that tools tend to confuse or to leak, and plans that travel.

use pravo_harness::{Backend, Sandbox};
use serde_json::json;

use crate::support::cloud::Cloud;
use crate::support::roots::{self, PAIR, assert_recorded};
use crate::support::specs::{actions, apply, assert_settled, json, record};

fn root(body: &str) -> String {
    format!(
        r#"package demo
        import "pravo.dev/providers/hashicorp/random"
        import "pravo.dev/providers/hashicorp/null:null_"
        $random: random.#Provider
        $null: null_.#Provider
        {body}"#
    )
}

#[test]
fn set_elements_that_differ_only_by_unknowns_both_stay() {
    let cloud = Cloud::specified(
        r#"x: #Thing & {name: "x"}
        y: #Thing & {name: "y"}
        a: #Thing & {name: "a", rule: [{port: 1, note: x.id}, {port: 1, note: y.id}]}
        same: #Thing & {name: "same", rule: [{port: 1, note: x.id}, {port: 1, note: x.id}]}"#,
    );
    let unknown = json!({"note": {"$unknown": true}, "port": 1});
    let plan = json(&cloud, "plan");
    assert_eq!(
        plan["changes"][0]["after"]["rule"],
        json!([unknown, unknown])
    );
    apply(&cloud);
    assert_eq!(cloud.thing("a-1")["rule"].as_array().unwrap().len(), 2);
    assert_eq!(cloud.thing("same-1")["rule"].as_array().unwrap().len(), 1);
    assert_settled(&cloud);
}

#[test]
fn null_the_empty_string_and_absence_stay_distinct() {
    let with = |entries: &str| {
        root(&format!(
            "a: $null.#Resource.null_resource & {{triggers: {{{entries}}}}}\n\
             pet: $random.#Resource.random_pet & {{keepers: {{key: null}}, separator: \"\"}}"
        ))
    };
    let sandbox = roots::applied(Backend::Directory, &with("key: null"));
    let pet = record(&sandbox, "pet");
    assert_eq!(pet["attributes"]["keepers"], json!({"key": null}));
    assert_eq!(pet["attributes"]["separator"], "");
    assert_settled(&sandbox);
    sandbox.write_root(".", &with(r#"key: """#));
    assert_eq!(actions(&sandbox, ""), ["replace a"]);
    apply(&sandbox);
    assert_settled(&sandbox);
    sandbox.write_root(".", &with(""));
    assert_eq!(actions(&sandbox, ""), ["replace a"]);
}

#[test]
fn an_interpolated_password_is_hidden_on_both_sides() {
    let with = |url: &str| {
        root(&format!(
            "password: $random.#Resource.random_password & {{length: 20, special: false}}\n\
             a: $null.#Resource.null_resource & {{triggers: {{url: \"{url}\"}}}}"
        ))
    };
    let sandbox = roots::applied(Backend::Directory, &with(r"old:\(password.result)"));
    let password = record(&sandbox, "password")["attributes"]["result"].take();
    let password = password.as_str().unwrap();
    for url in [r"new:\(password.result)", "public"] {
        sandbox.write_root(".", &with(url));
        sandbox
            .pravo("plan --out change.plan")
            .succeeds()
            .mentions("must be replaced")
            .mentions("(sensitive)")
            .omits(password);
        for command in [
            "plan --json",
            "plan --destroy",
            "plan --replace password",
            "show change.plan",
            "state show a",
            "eval",
        ] {
            sandbox.pravo(command).succeeds().omits(password);
        }
    }
}

#[test]
fn a_plan_applies_in_another_directory_and_home() {
    let planner = roots::initialised(Backend::Minio, PAIR);
    planner.pravo("plan --out change.plan").succeeds();
    let mut applier = Sandbox::new(Backend::Directory).with_empty_cache();
    applier.set_variable("USER", "another");
    for file in [
        "main.cue",
        "settings.cue",
        "pravo.lock.cue",
        "cue.mod/module.cue",
        "change.plan",
    ] {
        applier.write(&format!("elsewhere/{file}"), planner.read(file));
    }
    applier.pravo("-C elsewhere init").succeeds();
    applier.pravo("-C elsewhere apply change.plan").succeeds();
    assert_recorded(&planner, &["base", "port"]);
    assert_settled(&planner);
}

#[test]
fn a_long_binary_fraction_applies() {
    let cloud =
        Cloud::applied(r#"a: #Thing & {name: "a", settings: size: 1000000000 / 1073741824}"#);
    assert_settled(&cloud);
}

#[test]
fn a_map_with_an_unknown_entry_keeps_its_order_from_plan_to_apply() {
    let pet = "$random.#Resource.random_pet";
    let head = PAIR.split("base:").next().unwrap();
    let source = format!(
        "{head}a: {pet}\nb: {pet} & {{keepers: {{z: \"1\", m: a.id}}}}\n\
         each: [for key, _ in b.keepers {{{pet} & {{prefix: key}}}}]\n"
    );
    assert_settled(&roots::applied(Backend::Directory, &source));
}

#[test]
fn a_value_too_deep_to_be_read_back_is_not_stored() {
    let output = |depth: usize| format!("o: pravo.#Output & {{value: {}1}}", "a: ".repeat(depth));
    let cloud = Cloud::specified(&output(130));
    let refused = cloud.pravo("apply --auto-approve").exits(6);
    refused.mentions("o.value: it is nested more than 100 levels deep");
    cloud.specify(&output(99));
    cloud
        .pravo("plan --out deep.plan")
        .exits(1)
        .mentions("nested too deeply");
    cloud.pravo("apply --auto-approve").succeeds();
    assert_settled(&cloud);
}

#[test]
fn copies_of_a_large_text_are_bounded() {
    let cloud = Cloud::specified("");
    cloud.specify_with_providers(
        r#"import "list"
        $fault: fault.#Provider & {$path: "fault-provider", directory: "cloud"}
        o: pravo.#Output & {value: list.Repeat(["a" * 10000000], 10000)}"#,
    );
    for command in ["plan", "eval -e o"] {
        cloud.pravo(command).exits(6).mentions("too many steps");
    }
}

#[test]
fn an_attribute_that_refers_to_itself_is_a_mistake_in_the_specification() {
    let cloud = Cloud::specified(
        r#"#S: {value: *"0600" | string, f: #Thing & {name: "k", value: value}}
        s: #S"#,
    );
    for command in ["validate", "plan", "apply --auto-approve"] {
        cloud
            .pravo(command)
            .exits(6)
            .mentions("s.f.value: it refers to itself")
            .mentions("let Outer = value")
            .mentions("main.cue:");
    }
    assert_eq!(cloud.started("create k"), 0);
    cloud.pravo("eval -e s.f.value").succeeds().prints("string");
}

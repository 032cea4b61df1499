//! Data sources, ephemeral resources, functions, variables and remote outputs.

use serde_json::json;

use crate::support::cloud::Cloud;
use crate::support::roots::assert_recorded;
use crate::support::specs::{actions, apply, assert_settled, assert_state_lacks, json, record};

const TOKEN: &str = "token: $fault.#Ephemeral.fault_token & {name: \"t\"}\n";
const SECRET: &str = "secret: pravo.#SecretEnv & {name: \"SECRET\"}\n";

#[test]
fn a_data_source_waits_for_a_dependency_that_changes() {
    let source = |value: &str| {
        format!(
            r#"a: #Thing & {{name: "a", value: "{value}"}}
            found: $fault.#Data.fault_lookup & {{name: "a", $depends_on: [a]}}
            copy: #Thing & {{name: "copy", value: found.value}}"#
        )
    };
    let cloud = Cloud::specified(&source("1"));
    cloud.pravo("plan").succeeds().mentions(
        "# found (fault_lookup) will be read (configuration depends on values known after apply)",
    );
    assert_eq!(cloud.started("lookup a"), 0);
    apply(&cloud);
    assert_settled(&cloud);
    assert_eq!(cloud.change_to(&source("2")), ["update a", "update copy"]);
    assert_eq!(cloud.thing("copy-1")["value"], "2");
    cloud.pravo("destroy --auto-approve").succeeds();
    assert_recorded(&cloud, &[]);
}

#[test]
fn a_new_answer_reaches_its_readers_unless_the_old_one_is_within_age() {
    let source = r#"found: $fault.#Data.fault_lookup & {name: "a"}
        copy: #Thing & {name: "copy", value: found.value}
        "#;
    let cloud = Cloud::applied(r#"a: #Thing & {name: "a", value: "1"}"#);
    std::fs::remove_dir_all(cloud.path("pravo.state")).unwrap();
    cloud.change_to(source);
    let mut thing = cloud.thing("a-1");
    thing["value"] = json!("2");
    cloud.write("cloud/things/a-1.json", thing.to_string());

    cloud.specify(&format!(
        "{source}$settings: pravo.#Settings & {{refresh: \"1h\"}}"
    ));
    assert_eq!(actions(&cloud, ""), [""; 0]);
    assert_eq!(
        actions(&cloud, "--refresh=all"),
        ["update copy", "read found"]
    );
    assert_eq!(cloud.change_to(source), ["update copy"]);
    assert_settled(&cloud);
}

#[test]
fn resources_can_be_keyed_by_a_result() {
    let set = |key: &str| {
        format!(
            r#"a: #Thing & {{name: "a"}}
            joined: $fault.#Function.join & {{args: ["-", "x", "y"]}}
            set: {{for key in [{key}] {{(key): #Thing & {{name: "of-\(key)"}}}}}}"#
        )
    };
    let cloud = Cloud::specified(&set("a.id"));
    cloud
        .pravo("plan")
        .exits(1)
        .mentions("set: which resources it holds depends on a.id");
    cloud.change_to(&set("joined.result"));
    assert_recorded(&cloud, &["a", r#"set."x-y""#]);
    cloud.specify(&set("joined.result, a.id"));
    cloud.pravo("plan --out next.plan").succeeds();
    cloud.pravo("apply next.plan").succeeds();
    assert_recorded(&cloud, &["a", r#"set."a-1""#, r#"set."x-y""#]);
    assert_settled(&cloud);
    cloud.pravo("destroy --auto-approve").succeeds();
    assert_recorded(&cloud, &[]);
}

#[test]
fn an_ephemeral_is_opened_in_each_phase_and_never_stored() {
    let cloud = Cloud::specified(&format!(
        "{TOKEN}a: #Thing & {{name: \"a\", password: token.value}}"
    ));
    cloud
        .pravo("plan --out change.plan --show-sensitive")
        .succeeds()
        .mentions("token: Opening...")
        .mentions("1 ephemeral opened")
        .omits("token-for-t");
    assert!(!cloud.read("change.plan").contains("token-for-t"));
    cloud.pravo("apply change.plan").succeeds();
    assert_eq!(cloud.read("cloud/passwords/a-1"), "token-for-t");
    assert_eq!(cloud.journalled("open t done"), 2);
    assert_eq!(cloud.journalled("close t done"), 2);
    assert_state_lacks(&cloud, "token-for-t");
    assert_settled(&cloud);
}

#[test]
fn an_ephemeral_waits_for_its_inputs_is_renewed_and_is_closed_after_a_failure() {
    let cloud = Cloud::specified(
        r#"a: #Thing & {name: "a"}
        token: $fault.#Ephemeral.fault_token & {name: a.id, renew_after_ms: 50}
        b: #Thing & {name: "b", password: token.value}"#,
    );
    cloud.pravo("plan").succeeds().omits("Opening");
    let mut applying = cloud.spawn_held("apply --auto-approve", &["create b"], "fail");
    applying.wait_for("it renewed", |_| cloud.journalled("renew a-1 done") > 0);
    cloud.release("create b");
    applying.finish().exits(1);
    assert_eq!(cloud.journalled("close a-1 done"), 1);
}

#[test]
fn a_value_that_must_not_be_stored_cannot_be_laundered() {
    let mut cloud = Cloud::specified("");
    cloud.set_variable("SECRET", "hunter2");
    let thing = |value: &str| format!("a: #Thing & {{name: \"a\", value: {value}}}\n");
    let cases = [
        (thing("token.value"), "a.value: references token"),
        (thing(r#""x\(secret.value)""#), "a.value: references secret"),
        (
            thing("plain") + "plain: secret.value",
            "a.value: references secret",
        ),
        (
            thing("call.result") + r#"call: $fault.#Function.join & {args: ["", secret.value]}"#,
            "a.value: references secret",
        ),
        (
            thing("other.value") + r#"other: pravo.#Env & {name: "UNSET", default: secret.value}"#,
            "a.value: references secret",
        ),
        (
            thing("b.password") + r#"b: #Thing & {name: "b", password: secret.value}"#,
            "a.value: references secret",
        ),
        (
            "out: pravo.#Output & {value: secret.value}".to_owned(),
            "out.value: references secret",
        ),
        (
            "found: $fault.#Data.fault_lookup & {name: secret.value}".to_owned(),
            "found.name: references secret",
        ),
        (
            r#"set: {for key in [secret.value] {(key): #Thing & {name: "a"}}}"#.to_owned(),
            "set: references secret",
        ),
    ];
    for (source, message) in cases {
        cloud.specify(&format!("{TOKEN}{SECRET}{source}"));
        cloud.pravo("validate").succeeds();
        cloud
            .pravo("plan")
            .exits(1)
            .mentions(&format!(
                "{message}, but ephemeral values may only be used in write-only attributes"
            ))
            .omits("hunter2");
    }
}

#[test]
fn a_function_runs_once_its_arguments_are_known() {
    let source = |part: &str| {
        format!(
            r#"a: #Thing & {{name: "a"}}
            joined: $fault.#Function.join & {{args: ["+", a.id, "{part}"]}}
            b: #Thing & {{name: "b", value: joined.result}}"#
        )
    };
    let cloud = Cloud::applied(&source("x"));
    assert_eq!(cloud.thing("b-1")["value"], "a-1+x");
    assert_eq!(record(&cloud, "b")["dependencies"], json!(["a"]));
    cloud
        .pravo("plan --detailed-exitcode")
        .succeeds()
        .mentions("1 functions called");
    cloud.specify(&source(""));
    cloud.pravo("plan").exits(1).mentions("Error: joined: ");
}

#[test]
fn variables_are_read_by_every_run() {
    let mut cloud = Cloud::specified(&format!(
        r#"{SECRET}size: pravo.#Env & {{name: "SIZE"}}
        tier: pravo.#Env & {{name: "TIER", default: "free"}}
        a: #Thing & {{name: "a", value: "\(size.value) \(tier.value)", password: secret.value}}"#
    ));
    cloud.pravo("validate").succeeds();
    cloud.set_variable("SIZE", "1");
    cloud
        .pravo("plan")
        .exits(1)
        .prints("Error: secret: the environment variable SECRET is not set");
    cloud.set_variable("SECRET", "hunter2");
    cloud.unset_variable("SIZE");
    cloud
        .pravo("plan")
        .exits(1)
        .prints("Error: size: the environment variable SIZE is not set, and there is no default");

    cloud.set_variable("SIZE", "1");
    cloud.pravo("plan --out change.plan").succeeds();
    cloud.set_variable("SIZE", "2");
    cloud.pravo("apply change.plan").exits(3);
    assert_eq!(cloud.started("create a"), 0);
    apply(&cloud);
    assert_eq!(cloud.thing("a-1")["value"], "2 free");
    assert_eq!(cloud.read("cloud/passwords/a-1"), "hunter2");
    assert_state_lacks(&cloud, "hunter2");
    cloud.set_variable("TIER", "paid");
    assert_eq!(actions(&cloud, ""), ["update a"]);
}

#[test]
fn remote_outputs_leave_out_the_sensitive_ones() {
    let cloud = Cloud::applied(
        r#"zone: pravo.#Output & {value: {name: "eu", size: 2}}
        key: pravo.#Output & {value: "hunter2", sensitive: true}"#,
    );
    std::fs::rename(cloud.path("pravo.state"), cloud.path("other.state")).unwrap();
    let reading = |path: &str, output: &str| {
        format!(
            r#"other: pravo.#RemoteOutputs & {{state: path: "{path}"}}
            a: #Thing & {{name: "a", value: other.outputs.{output}}}
            all: pravo.#Output & {{value: other.outputs}}"#
        )
    };
    cloud.change_to(&reading("other.state", "zone.name"));
    assert_eq!(cloud.thing("a-1")["value"], "eu");
    assert_eq!(
        json(&cloud, "output all"),
        json!({"zone": {"name": "eu", "size": 2}})
    );
    assert_settled(&cloud);

    cloud.specify(&reading("other.state", "key"));
    let outcome = cloud.pravo("plan");
    assert!(!outcome.status.success(), "{outcome}");
    outcome
        .mentions(
            "other.outputs has no field key (other leaves out the outputs that are sensitive)",
        )
        .omits("hunter2");
    cloud.specify(&reading("misspelt.state", "zone.name"));
    cloud
        .pravo("plan")
        .exits(1)
        .mentions("other: there is no state at");
}

#[test]
fn resources_that_a_variable_decides_on_are_kept() {
    let variable = "e: pravo.#Env & {name: \"E\"}\n";
    let site = "#Site: {on: bool | *false, if on {x: #Thing & {name: \"x\"}}}\n";
    for set in [
        "set: [Name=string]: #Thing & {name: Name}, set: (e.value): {}",
        "set: #Site & {if e.value != \"\" {on: true}}",
        "set: #Site & {x: on: true}[e.value]",
        "set: {x?: #Thing & {name: \"x\"}, if e.value != \"\" {x: {}}}",
    ] {
        let mut cloud = Cloud::applied("set: x: #Thing & {name: \"x\"}");
        cloud.set_variable("E", "x");
        assert_eq!(
            cloud.change_to(&format!("{variable}{site}{set}")),
            [""; 0],
            "{set}"
        );
        assert_recorded(&cloud, &["set.x"]);
    }
}

#[test]
fn a_default_does_not_hide_a_variable() {
    let mut cloud = Cloud::specified(
        r#"stage: pravo.#Env & {name: "STAGE", value: *"dev" | "prod"}
        a: #Thing & {name: "a", value: stage.value}"#,
    );
    cloud.set_variable("STAGE", "prod");
    apply(&cloud);
    assert_eq!(cloud.thing("a-1")["value"], "prod");
}

#[test]
fn a_variable_that_breaks_its_constraint_stops_the_plan() {
    let mut cloud = Cloud::specified(
        r#"stage: pravo.#Env & {name: "STAGE", value: "dev" | "prod"}
        key: pravo.#SecretEnv & {name: "KEY", value: =~"^k-"}
        a: #Thing & {name: "a", value: stage.value, password: key.value}"#,
    );
    for (stage, key, broken) in [("qa", "k-hunter2", "STAGE"), ("dev", "hunter2", "KEY")] {
        cloud.set_variable("STAGE", stage);
        cloud.set_variable("KEY", key);
        cloud
            .pravo("plan")
            .exits(1)
            .mentions(&format!(
                "the environment variable {broken} is not as the specification"
            ))
            .omits("hunter2");
    }
    cloud.set_variable("KEY", "k-hunter2");
    assert_eq!(actions(&cloud, ""), ["create a"]);
}

#[test]
fn a_renewal_that_fails_is_tried_again() {
    let cloud = Cloud::specified(
        r#"token: $fault.#Ephemeral.fault_token & {name: "t", renew_after_ms: 50}
        b: #Thing & {name: "b", password: token.value}"#,
    );
    cloud.pravo("plan --out next.plan").succeeds();
    cloud.write("cloud/journal", "");
    cloud.inject("renew t", "fail");
    let mut applying = cloud.spawn_held("apply next.plan", &["create b"], "");
    applying.wait_for("it failed", |_| cloud.journalled("renew t failed") > 0);
    cloud.inject("renew t", "");
    applying.wait_for("it renewed", |_| cloud.journalled("renew t done") > 0);
    cloud.release("create b");
    applying.finish().succeeds();
}

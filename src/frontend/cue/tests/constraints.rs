//! What a root requires of variables, of remote outputs and of its own outputs.

use pravo_providers::Value;
use serde_json::json;

use super::{CueSpec, assert_mentions, config, refusal, root, supply};
use crate::graph::{Spec, addr};

fn check(spec: &CueSpec, result: serde_json::Value) -> Result<(), String> {
    let (graph, result) = (spec.graph(), Value::from_plain_json(&result).unwrap());
    let node = graph.get(&addr("a")).unwrap();
    let checked = spec.check_result(node, &config(spec, "a").unwrap(), &result);
    checked.map_err(|error| error.to_string())
}

#[test]
fn a_variable_must_meet_its_constraints() {
    for constraint in [
        r#"*"dev" | "prod""#,
        r#"=~"^p""#,
        "strings.MinRunes(4)",
        r#""prod""#,
        "plain",
    ] {
        let text =
            format!(r#"plain: !="qa", a: pravo.#Env & {{name: "STAGE", value: {constraint}}}"#);
        let spec = root(&text).unwrap();
        assert_eq!(check(&spec, json!({"value": "prod"})), Ok(()));
        let error = check(&spec, json!({"value": "qa"})).unwrap_err();
        assert_mentions(
            &error,
            &["a: the environment variable STAGE", "\"qa\"", "main.cue:8:"],
        );
    }
}

#[test]
fn a_secret_that_breaks_a_constraint_is_not_printed() {
    for constraint in [
        r#""a" | "b""#,
        r#"=~"^p""#,
        "strings.MinRunes(40)",
        r#"!="zq7""#,
    ] {
        let text = format!(r#"a: pravo.#SecretEnv & {{name: "KEY", value: {constraint}}}"#);
        let error = check(&root(&text).unwrap(), json!({"value": "zq7"})).unwrap_err();
        assert_mentions(&error, &["a: the environment variable KEY", "main.cue:8:"]);
        assert!(!error.contains("zq7"), "{error}");
    }
}

#[test]
fn a_constraint_may_wait_for_another_node() {
    let spec = root(r#"d: Lookup, a: pravo.#Env & {name: "E", value: !=d.id}"#).unwrap();
    assert_eq!(check(&spec, json!({"value": "7"})), Ok(()));
    supply(&spec, "d", json!({"id": "7"}), &[]);
    assert_mentions(
        &check(&spec, json!({"value": "7"})).unwrap_err(),
        &["a.value"],
    );
}

#[test]
fn remote_outputs_must_be_there_and_meet_their_constraints() {
    let text =
        r#"a: pravo.#RemoteOutputs & {state: path: "p", outputs: {zone: string, size!: >1}}"#;
    let spec = root(text).unwrap();
    let given = |outputs| check(&spec, json!({"outputs": outputs}));
    assert_eq!(given(json!({"zone": "z", "size": 2, "more": true})), Ok(()));
    for (outputs, path) in [
        (json!({"zone": "z", "size": 1}), "a.outputs.size"),
        (json!({"zone": 1, "size": 2}), "a.outputs.zone"),
        (json!({"size": 2}), "a.outputs.zone"),
        (json!({"zone": "z"}), "a.outputs.size"),
    ] {
        assert_mentions(&given(outputs).unwrap_err(), &[path, "main.cue:8:"]);
    }
}

#[test]
fn an_output_is_clear_only_if_it_is_known_not_to_be_sensitive() {
    let bare = refusal("a: pravo.#Output & {value: 1, sensitive: bool}");
    assert_mentions(
        &bare,
        &["a.sensitive: must be a concrete bool", "main.cue:8:"],
    );

    let spec = root(r#"d: Lookup, a: pravo.#Output & {value: 1, sensitive: d.id == "1"}"#).unwrap();
    assert_eq!(config(&spec, "a").unwrap().sensitive.len(), 1);
    supply(&spec, "d", json!({"id": "2"}), &[]);
    assert_eq!(config(&spec, "a").unwrap().sensitive, []);
}

#[test]
fn a_constraint_does_not_decide_which_nodes_exist() {
    for (text, result) in [
        (
            r#"a: pravo.#Env & {name: "E", value: *"dev" | "prod"}
            set: {if a.value == "prod" {x: File}}"#,
            json!({"value": "prod"}),
        ),
        (
            r#"a: pravo.#RemoteOutputs & {state: path: "p", outputs: zone: string}
            plain: a.outputs.x, set: {for key, _ in a.outputs {(key): File}}"#,
            json!({"outputs": {"zone": "z", "x": "y"}}),
        ),
    ] {
        let spec = root(text).unwrap();
        assert_eq!(spec.graph().pending.len(), 1, "{text}");
        supply(&spec, "a", result, &[]);
        spec.discover().unwrap();
        assert!(spec.graph().get(&addr("set.x")).is_some(), "{text}");
    }
}

//! What the error of a value that is not concrete says it lacks.

use serde_json::json;

use super::{CueSpec, assert_mentions, config, refusal, root, supply};

/// The error that a plan would find in the node `a`.
fn failure(spec: &CueSpec) -> String {
    let error = config(spec, "a").err().expect("the node should fail");
    assert!(!error.is_invalid_specification(), "{error}");
    error.to_string()
}

#[test]
fn a_missing_tag_is_named() {
    for text in [
        "e: string @tag(stage)\na: File & {name: e}",
        "e: string @tag(stage)\na: File & {name: \"x-\\(e)\"}",
        "e: string @tag(stage)\nb: e, a: File & {mode: strings.ToUpper(b)}",
        "e: \"dev\" | \"prod\" @tag(stage)\na: File & {name: e}",
        "#in: e: string @tag(stage)\na: File & {name: #in.e}",
        "t: e: string @tag(stage)\na: File & {tags: t}",
        "e: string @tag(stage)\na: File & {name: {dev: \"d\"}[e]}",
        "\na: pravo.#Output & {value: string @tag(stage)}",
    ] {
        let expected = [
            "which is not concrete (is a -t tag missing?)",
            "main.cue:",
            "needs the tag stage: pass -t stage=VALUE",
        ];
        assert_mentions(&failure(&root(text).unwrap()), &expected);
    }
}

#[test]
fn a_choice_that_nobody_made_is_not_taken_for_null() {
    let spec = root(r#"e: "dev" | "prod", a: File & {name: e}"#).unwrap();
    assert_mentions(
        &failure(&spec),
        &["a.name: value depends on e, which is not concrete"],
    );
}

#[test]
fn an_instruction_a_setting_or_a_guard_names_its_missing_tag() {
    for text in [
        "a: File & {$lifecycle: prevent_destroy: bool @tag(t,type=bool)}",
        "a: File & {$import: string @tag(t)}",
        "a: pravo.#Output & {value: 1, sensitive: bool @tag(t,type=bool)}",
        "$settings: state: path: string @tag(t)",
        "p: string @tag(t)\n$settings: state: path: \"states/\\(p)\"",
        "on: bool @tag(t,type=bool)\nset: {if on {a: File}}",
    ] {
        assert_mentions(&refusal(text), &["the tag t", "main.cue:"]);
    }
}

#[test]
fn a_misspelt_key_is_named_with_its_place() {
    for decoded in [
        r#"yaml.Unmarshal("db: {host: h}")"#,
        r#"json.Unmarshal('{"db": {"host": "h"}}')"#,
        r#"{db: host: "h"}"#,
    ] {
        let spec = root(&format!(
            "c: {decoded}\n_h: c.db.hots\na: File & {{name: \"x\\(_h)\"}}"
        ));
        assert_eq!(
            failure(&spec.unwrap()),
            "a.name: c.db has no field hots:\n    ./main.cue:9:10\nDid you mean host?"
        );
    }
}

#[test]
fn the_keys_of_a_secret_are_not_suggested() {
    let spec = root("d: Lookup\nc: json.Unmarshal(d.id)\na: File & {name: c.tokn}").unwrap();
    supply(&spec, "d", json!({"id": r#"{"token": "x"}"#}), &["id"]);
    assert_eq!(
        failure(&spec),
        "a.name: the value that it selects from has no field tokn:\n    ./main.cue:10:20"
    );
}

#[test]
fn a_remote_output_that_is_not_there_is_named() {
    let text =
        "net: pravo.#RemoteOutputs & {state: path: \"p\"}\na: File & {name: net.outputs.zoen}";
    let spec = root(text).unwrap();
    supply(&spec, "net", json!({"outputs": {"zone": "z"}}), &[]);
    assert_eq!(
        failure(&spec),
        "a.name: net.outputs has no field zoen (net leaves out the outputs that are sensitive):\n    \
         ./main.cue:9:30\nDid you mean zone?"
    );
}

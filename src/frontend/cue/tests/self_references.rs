//! Values that refer to themselves.

use serde_json::json;

use super::{assert_mentions, config, refusal, root, supply};

#[test]
fn an_attribute_that_names_itself_is_refused_with_its_place_and_the_cure() {
    for (text, path) in [
        (
            r#"#S: {mode: *"0600" | string, f: File & {mode: mode}}, s: #S"#,
            "s.f.mode",
        ),
        (r#"name: "n", f: File & {name: name}"#, "f.name"),
        (
            r#"name: "n", f: File & {if name != _|_ {name: name}}"#,
            "f.name",
        ),
        (r#"name: "n", f: File & {name: *name | "d"}"#, "f.name"),
        (r#"name: "n", f: File & {name: "x-\(name)"}"#, "f.name"),
        (
            r#"name: "n", f: File & {name: strings.ToUpper(name)}"#,
            "f.name",
        ),
        (r#"name: File, f: File & {name: name.id}"#, "f.name"),
        (
            r#"mode: "1", _T: File & {mode: *"2" | string}, f: _T & {mode: mode}"#,
            "f.mode",
        ),
        (r#"tags: a: "b", f: File & {tags: tags}"#, "f.tags"),
        (
            r#"tags: a: "b", f: File & {tags: tags & {c: "d"}}"#,
            "f.tags",
        ),
        (
            r#"tags: a: "b", f: File & {tags: {tags, c: "d"}}"#,
            "f.tags",
        ),
        (
            r#"tags: a: "b", f: File & {tags: {for k, v in tags {(k): v}}}"#,
            "f.tags",
        ),
        (
            r#"zones: ["a"], f: File & {zones: [for z in zones {z}]}"#,
            "f.zones",
        ),
        (
            r#"zones: ["a"], f: File & {zones: [...string], zones: list.Concat([zones, ["b"]])}"#,
            "f.zones",
        ),
        (
            r#"zones: ["a"], f: File & {zones: [...string], zones: list.SortStrings(zones)}"#,
            "f.zones",
        ),
        (r#"env: "e", f: File & {tags: env: env}"#, "f.tags.env"),
        (
            "port: 1, f: File & {rules: [{port: port}]}",
            "f.rules.0.port",
        ),
        ("rule: port: 1, f: File & {rule: rule}", "f.rule"),
        (r#"region: "r", $cloud: region: region"#, "$cloud.region"),
        (
            r#"ignore_changes: ["*"], f: File & {$lifecycle: ignore_changes: ignore_changes}"#,
            "f.$lifecycle.ignore_changes",
        ),
        (
            "$lifecycle: prevent_destroy: true, f: File & {$lifecycle: $lifecycle}",
            "f.$lifecycle",
        ),
        (
            "sensitive: true, o: pravo.#Output & {value: 1, sensitive: sensitive}",
            "o.sensitive",
        ),
        (
            r#"path: "p", $settings: state: path: path"#,
            "$settings.state.path",
        ),
        (r#"m: "1", _in: m: m, f: File & {mode: _in.m}"#, "f.mode"),
        (
            r#"#S: {m: *"2" | string, f: File & {mode: "0\(m)"}}, m: "1", s: #S & {m: m}"#,
            "s.m",
        ),
    ] {
        let expected = format!("{path}: it refers to itself, because");
        assert_mentions(
            &refusal(text),
            &[&expected, "an alias", "let", "main.cue:8:"],
        );
    }
}

#[test]
fn a_longer_cycle_is_refused() {
    for text in [
        "f: File & {name: value, value: name}",
        r#"f: File & {name: "a\(value)", value: "b\(name)"}"#,
        "f: File & {name: f.name}",
        "f: File & {let n = name, name: n}",
        "x: y, y: x, f: File & {name: x}",
        "x: f.name, f: File & {name: x}",
        "x: f.value, y: f.name, f: File & {name: x, value: y}",
    ] {
        let expected = "f.name: it refers to itself through a cycle";
        assert_mentions(
            &refusal(text),
            &[expected, "an alias or let", "main.cue:8:"],
        );
    }
    let own = refusal("x: f.id, f: File & {name: x}");
    assert_mentions(
        &own,
        &["f.name: it refers to id of its own node", "main.cue:8:"],
    );
}

#[test]
fn the_cures_work_and_a_cycle_that_has_a_value_is_left_alone() {
    for text in [
        r#"Outer=name: "n", f: File & {name: Outer}"#,
        r#"name: "n", let Outer = name, f: File & {name: Outer}"#,
        r#"name: "n", f: File & {"name": name}"#,
        r#"f: File & {name: value, value: name, value: "n"}"#,
        r#"f: File & {name: value, value: name, value: *"n" | string}"#,
        r#"f: File & {name: "n", name: strings.ToLower(name)}"#,
        r#"f: File & {name: tags.b, tags: {a: "n", if tags.a == "n" {b: tags.a}}}"#,
        r#"f: File & {name: "n", zones: ["a"], zones: list.SortStrings(zones)}"#,
        r#"x: f.value, f: File & {name: x, value: "n"}"#,
        r#"[=~"^[fg]$"]: name: f.name, f: File & {name: "n"}, g: File"#,
    ] {
        let spec = root(text).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!(
            config(&spec, "f").unwrap().value.get("name"),
            Some(&"n".into()),
            "{text}"
        );
    }
}

#[test]
fn a_result_can_settle_a_cycle_or_reveal_one() {
    let spec = root(
        r#"d: Lookup, name: "n", x: b.value
        a: File & {name: value, value: name, value: d.id}
        b: File & {name: x, value: d.id}
        c: File & {if d.id != "" {name: name}}"#,
    )
    .unwrap();
    supply(&spec, "d", json!({"id": "7"}), &[]);
    for node in ["a", "b"] {
        assert_eq!(
            config(&spec, node).unwrap().value.get("name"),
            Some(&"7".into())
        );
    }
    let error = config(&spec, "c").err().unwrap();
    assert!(error.is_invalid_specification());
    assert_mentions(&error.to_string(), &["c.name: it refers to itself"]);
}

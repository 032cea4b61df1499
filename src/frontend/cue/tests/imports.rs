//! `$import` as a part of a configuration.

use serde_json::json;

use super::{config, root, supply};
use crate::graph::{ImportId, Spec, SpecError, addr};
use crate::redaction;

fn known(id: &str) -> Option<ImportId> {
    Some(ImportId::Known(id.to_owned()))
}

#[test]
fn an_id_waits_for_what_it_reads() {
    let spec = root(
        r#"found: Lookup, e: pravo.#Env & {name: "E"}
        a: File & {$import: "\(e.value)/\(found.id)"}"#,
    )
    .unwrap();
    let graph = spec.graph();
    let edges = &graph.get(&addr("a")).unwrap().depends_on;
    assert_eq!(*edges, ["$cloud", "e", "found"].map(addr));
    assert_eq!(config(&spec, "a").unwrap().import, Some(ImportId::Unknown));
    supply(&spec, "found", json!({"id": "7"}), &[]);
    supply(&spec, "e", json!({"value": "x"}), &[]);
    assert_eq!(config(&spec, "a").unwrap().import, known("x/7"));
}

#[test]
fn a_guard_decides_whether_there_is_an_id() {
    let spec = root(r#"found: Lookup, a: File & {if found.id != "" {$import: found.id}}"#).unwrap();
    assert_eq!(config(&spec, "a").unwrap().import, Some(ImportId::Unknown));
    for (id, expected) in [("", None), ("7", known("7"))] {
        supply(&spec, "found", json!({"id": id}), &[]);
        assert_eq!(config(&spec, "a").unwrap().import, expected);
    }
}

#[test]
fn an_id_is_no_part_of_the_hash() {
    let spec =
        root(r#"found: Lookup, a: File, b: File & {$import: "b"}, c: File & {$import: found.id}"#);
    let (spec, mut hashes) = (spec.unwrap(), Vec::new());
    for (name, import) in [
        ("a", None),
        ("b", known("b")),
        ("c", Some(ImportId::Unknown)),
    ] {
        let config = config(&spec, name).unwrap();
        assert_eq!(config.import, import);
        hashes.push(config.hash(spec.graph().get(&addr(name)).unwrap()).unwrap());
    }
    assert!(hashes.iter().all(|hash| *hash == hashes[0]), "{hashes:?}");
}

#[test]
fn an_ephemeral_id_is_refused_and_a_sensitive_one_is_struck_out() {
    let spec = root(
        r#"s: pravo.#SecretEnv & {name: "S"}, found: Lookup
        a: File & {$import: s.value}
        b: File & {$import: strings.ToUpper(found.id)}"#,
    )
    .unwrap();
    supply(&spec, "s", json!({"value": "unstorable-id-51"}), &[]);
    let leak = config(&spec, "a").err().unwrap().to_string();
    assert!(
        leak.starts_with("a.$import: references s, but ephemeral"),
        "{leak}"
    );

    supply(&spec, "found", json!({"id": "masked-id-52"}), &["id"]);
    assert_eq!(config(&spec, "b").unwrap().import, known("MASKED-ID-52"));
    assert!(!redaction::scrub("no MASKED-ID-52").contains("MASKED"));
}

#[test]
fn an_id_that_is_no_string_is_an_error_with_its_position() {
    for id in ["7", "string", "null", "plain, plain: string"] {
        let error = root(&format!("a: File\na: $import: {id}")).err().unwrap();
        assert!(error.is_invalid_specification());
        assert!(error.to_string().contains("main.cue:9:"), "{id}: {error}");
    }
    let spec = root("found: Lookup\na: File & {$import: found.id}").unwrap();
    supply(&spec, "found", json!({"id": null}), &[]);
    let Err(SpecError::Evaluation(text)) = config(&spec, "a") else {
        panic!("null was taken as an id");
    };
    assert!(
        text.contains("a.$import") && text.contains("main.cue:9:"),
        "{text}"
    );
}

mod imports;

use pravo_providers::{Attribute, AttributePath, Block, ProviderSchema, Schema, Type, Value};

use super::*;
use crate::graph::{Config, Spec, SpecError, Supply, addr};

fn schema() -> ProviderSchema {
    let text = || Type::String;
    let rule = Type::Object([("port".to_owned(), Type::Number)].into());
    let block = Block::new([
        ("id", Attribute::computed(text())),
        ("name", Attribute::optional(text())),
        ("value", Attribute::optional(text())),
        (
            "mode",
            Attribute {
                optional: true,
                ..Attribute::computed(text())
            },
        ),
        ("tags", Attribute::optional(Type::map(text()))),
        ("zones", Attribute::optional(Type::list(text()))),
        ("rules", Attribute::optional(Type::list(rule.clone()))),
        ("rule", Attribute::optional(rule)),
    ]);
    let typed = |name: &str| {
        let schema = Schema {
            name: name.to_owned(),
            block: block.clone(),
            ..Schema::default()
        };
        [(name.to_owned(), schema)].into()
    };
    ProviderSchema {
        provider: Block::new([("region", Attribute::optional(text()))]),
        resources: typed("cloud_file"),
        data_sources: typed("cloud_lookup"),
        ..ProviderSchema::default()
    }
}

/// A root with a provider, its resource type `File` and its data source `Lookup`. `text` starts on line 8.
fn root(text: &str) -> Result<CueSpec, SpecError> {
    let text = format!(
        r#"package demo
        import ("encoding/json", "encoding/yaml", "list", "strings")
        import ("pravo.dev/pravo", "pravo.dev/providers/test/cloud")
        $cloud: cloud.#Provider
        let File = $cloud.#Resource.cloud_file
        let Lookup = $cloud.#Data.cloud_lookup
        #Used: [File, Lookup, pravo.#Env, json.Marshal(1), yaml.Marshal(1), list.MinItems(0), strings.MinRunes(0)]
{text}
"#
    );
    let providers = [("test/cloud".parse().unwrap(), schema())];
    CueSpec::new(&CueProgram::from_source(&text, &providers)?)
}

fn config(spec: &CueSpec, node: &str) -> Result<Config, SpecError> {
    spec.config(spec.graph().get(&addr(node)).unwrap())
}

/// Gives a node a result, whose top-level fields `sensitive` are to be masked.
fn supply(spec: &CueSpec, node: &str, result: serde_json::Value, sensitive: &[&str]) {
    let sensitive = sensitive
        .iter()
        .map(|name| AttributePath::default().join(*name));
    spec.supply(
        spec.graph().get(&addr(node)).unwrap(),
        &config(spec, node).unwrap(),
        &Value::from_plain_json(&result).unwrap(),
        &sensitive.collect::<Vec<_>>(),
        Supply::Override,
    );
}

fn spec(text: &str) -> Result<CueSpec, SpecError> {
    let text = format!("package demo\n{text}\n");
    CueSpec::new(&CueProgram::from_source(&text, &[])?)
}

#[test]
fn a_wrong_setting_is_reported_at_its_line() {
    for (text, path, line) in [
        ("$settings: 1", "$settings", 2),
        (
            "$settings: {\nstate: {\npath: \"\"\n}\n}",
            "$settings.state",
            3,
        ),
        (
            "$settings: state: {\npath: string\n}",
            "$settings.state.path",
            3,
        ),
        (
            "$settings: state: {\n\n\"a-b\": 1\n}",
            "$settings.state.\"a-b\"",
            4,
        ),
        ("\n$setting: refresh: \"1h\"", "$setting", 3),
    ] {
        let Err(SpecError::Invalid {
            path: found,
            position,
            ..
        }) = spec(text)
        else {
            panic!("{text} was not refused as invalid");
        };
        assert_eq!((&*found, position.unwrap().line), (path, line), "{text}");
    }
}

#[test]
fn the_root_itself_is_neither_a_node_nor_movable() {
    let root = spec("$kind: \"output\"\ninner: {$kind: \"output\", value: 1}").unwrap();
    let graph = root.graph();
    let addrs: Vec<_> = graph.nodes().iter().map(|node| &node.addr).collect();
    assert_eq!(addrs, [&addr("inner")]);

    let message = spec("$from: \"old\"").err().unwrap().to_string();
    assert!(
        message.starts_with("$from: the root itself cannot move"),
        "{message}"
    );
}

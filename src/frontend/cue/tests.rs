use super::*;
use crate::graph::{Spec, SpecError, addr};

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

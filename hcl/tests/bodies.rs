//! Bodies as values, in both syntaxes and with `dynamic` blocks.

use std::sync::Arc;

use pravo_hcl::{AttributeSpec, BlockSpec, Body, Decoder, Diagnostics, Nesting, Spec, Type};

use crate::reference::scope;

/// A body with blocks `b`, each with a string `x`, a number `y` and a list of blocks `inner`.
fn spec(nesting: Nesting) -> Arc<Spec> {
    let optional = |ty| AttributeSpec {
        ty,
        required: false,
        allows_blocks: false,
    };
    let block = |nesting, spec| BlockSpec {
        nesting,
        spec: Arc::new(spec),
        min_items: 0,
        max_items: Some(3),
    };
    let inner = Spec::new([("z".into(), optional(Type::String))].into(), [].into());
    let attributes = [
        ("x".into(), optional(Type::String)),
        ("y".into(), optional(Type::Number)),
    ];
    let each = Spec::new(
        attributes.into(),
        [("inner".into(), block(Nesting::List, inner))].into(),
    );
    Arc::new(Spec::new(
        [].into(),
        [("b".into(), block(nesting, each))].into(),
    ))
}

fn parse(text: &str) -> Result<Body, Diagnostics> {
    Body::parse(
        if text.starts_with('{') {
            "a.json"
        } else {
            "a.tf"
        },
        text.replace(';', "\n"),
    )
}

fn decode(spec: &Arc<Spec>, text: &str) -> String {
    let decoded = parse(text).and_then(|body| Decoder::new(&body, spec)?.evaluate(&scope()));
    decoded.map_or_else(
        |errors| format!("! {}", errors[0].summary),
        |value| {
            assert!(value.ty().conforms_to(spec.ty()), "{value:?}");
            value
                .as_map()
                .unwrap()
                .get("b")
                .unwrap()
                .to_string()
                .replace("(known after apply)", "?")
                .replace("inner = [], ", "")
                .replace(", y = null", "")
        },
    )
}

#[test]
fn blocks_form_values_by_their_nesting() {
    use Nesting::{Group, List, Map, Set, Single};
    for (nesting, text, expected) in [
        (Single, "", "null"),
        (Group, "", "{x = null}"),
        (Single, "b { x = 1 }", r#"{x = "1"}"#),
        (Single, "b {};b {}", "! Wrong number of blocks"),
        (List, "", "[]"),
        (List, "b { x = 2 };b { x = 1 }", r#"[{x = "2"}, {x = "1"}]"#),
        (
            List,
            r#"{"b": [{"x": 2}, {"x": "${1}"}]}"#,
            r#"[{x = "2"}, {x = "1"}]"#,
        ),
        (List, "b {};b {};b {};b {}", "! Wrong number of blocks"),
        (List, "b { y = true }", "! Incorrect type for \"y\""),
        (List, "b = []", "! Unsupported argument"),
        (
            Set,
            "b { x = 2 };b { x = 1 };b { x = 2 }",
            r#"[{x = "1"}, {x = "2"}]"#,
        ),
        (Set, "b { x = var.secret }", "(sensitive value)"),
        (Map, "b k {}", "{k = {x = null}}"),
        (Map, r#"{"b": {"k": {}}}"#, "{k = {x = null}}"),
        (Map, "b k {};b k {}", "! Wrong number of blocks"),
    ] {
        assert_eq!(decode(&spec(nesting), text), expected, "{nesting:?} {text}");
    }
}

#[test]
fn dynamic_blocks_expand_in_place() {
    use Nesting::{List, Map, Single};
    let dynamic = |for_each: &str, content: &str| {
        format!("dynamic b {{;for_each = {for_each};content {{;{content};}};}};")
    };
    let nested =
        "dynamic inner {;for_each = b.value;iterator = i;content { z = \"${b.key}${i.value}\" };}";
    for (nesting, text, expected) in [
        (
            List,
            dynamic("var.set", "x = b.key") + "b {}",
            r#"[{x = "a"}, {x = "b"}, {x = null}]"#,
        ),
        (
            List,
            dynamic("var.lists", nested),
            r#"[{inner = [{z = "a1"}], x = null}, {x = null}]"#,
        ),
        (
            List,
            r#"{"dynamic": {"b": {"for_each": [7], "content": {"x": "${b.value}"}}}}"#.into(),
            r#"[{x = "7"}]"#,
        ),
        (List, dynamic("[]", "x = [][0]"), "[]"),
        (
            List,
            dynamic("[]", "misspelt = 1"),
            "! Unsupported argument",
        ),
        (List, dynamic("null", ""), "! Invalid dynamic for_each"),
        (List, dynamic("\"a\"", ""), "! Invalid dynamic for_each"),
        (List, dynamic("var.ul", "x = [][0]") + "b {}", "?"),
        (Single, dynamic("var.ul", "x = 1"), "{x = ?}"),
        (Single, dynamic("[]", "x = 1"), "null"),
        (
            List,
            dynamic("var.secrets", "x = 1"),
            "[{x = (sensitive value)}]",
        ),
        (
            Map,
            dynamic("[1];labels = [b.value]", ""),
            r#"{"1" = {x = null}}"#,
        ),
        (
            Map,
            dynamic("[1];labels = [var.secret]", ""),
            "! Invalid label",
        ),
        (Map, dynamic("[1]", ""), "! Missing required argument"),
        (
            List,
            "dynamic b { for_each = [] }".into(),
            "! Invalid dynamic block",
        ),
        (
            List,
            dynamic("[]", "").replace("dynamic b", "dynamic c"),
            "! Unsupported block type",
        ),
    ] {
        assert_eq!(
            decode(&spec(nesting), &text),
            expected,
            "{nesting:?} {text}"
        );
    }
}

#[test]
fn an_older_providers_list_of_objects_may_be_written_as_blocks() {
    let ty = Type::list(Type::object([("x", Type::String), ("y", Type::Number)]));
    let spec = Arc::new(Spec::new(
        [(
            "b".into(),
            AttributeSpec {
                ty,
                required: true,
                allows_blocks: true,
            },
        )]
        .into(),
        [].into(),
    ));
    for (text, expected) in [
        ("b { x = 1 }", r#"[{x = "1"}]"#),
        ("dynamic b {;for_each = [];content {};}", "null"),
        ("b = []", "[]"),
        ("b = [{x = 1, y = null}]", r#"[{x = "1"}]"#),
        ("b = [{x = 1}]", "! Incorrect type for \"b\""),
        (r#"{"b": []}"#, "[]"),
        ("b = [];b {}", "! Unsupported argument"),
        ("", "! Missing required argument"),
    ] {
        assert_eq!(decode(&spec, text), expected, "{text}");
    }
}

#[test]
fn an_override_replaces_all_blocks_of_a_kind_and_iterators_are_no_references() {
    let base = parse("b { x = gone.a };b {}").unwrap();
    let body = base.overridden_by(
        &parse("dynamic b {;for_each = b.outer;content { x = [b.value, var.list[b.key]] };}")
            .unwrap(),
    );
    let uses = Decoder::new(&body, &spec(Nesting::List)).unwrap().uses();
    let references = uses
        .references
        .iter()
        .map(|reference| reference.narrow(&scope()).to_string());
    assert_eq!(Vec::from_iter(references), ["b.outer", "var.list"]);
}

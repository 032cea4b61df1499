//! Discovery, and the inputs of a node.

use pravo_cue::{Data, Origin, PrintOptions};

use crate::estate::{Estate, number, show, text};

#[test]
fn discovery_follows_regular_fields_and_elements_in_order() {
    let estate = Estate::new(
        r#"z: #thing, a: b: #thing, list: [#thing, {inner: #thing}], pets: "eu-west": #thing
        _hidden: #thing, #definition: #thing, optional?: #thing, map: [string]: #thing
        $settings: x: #thing"#,
    );
    assert_eq!(
        estate.addresses(),
        ["z", "a.b", "list[0]", "list[1].inner", "pets.\"eu-west\""]
    );
    assert_eq!(estate.node("z").kind, "resource");
    assert_eq!(
        estate.node("z").position.as_ref().unwrap().to_string(),
        "./main.cue:5:4"
    );
}

#[test]
fn a_node_knows_the_struct_that_its_definition_came_from() {
    let estate = Estate::new(
        r#"direct: $toy.#Resource.thing
        _types: $toy.#Resource, hidden: _types.thing
        let Provider = $toy, bound: Provider.#Resource.thing
        _alias: $toy, aliased: _alias.#Resource.thing
        bare: toy.#Provider.#Resource.thing
        #Module: {provider!: toy.#Provider, item: provider.#Resource.thing}
        given: #Module & {provider: $toy}
        omitted: #Module
        #Quiet: {_provider: toy.#Provider, item: _provider.#Resource.thing}
        quiet: #Quiet & {_provider: $toy}"#,
    );
    let toy = estate.node("$toy").id;
    for address in ["direct", "hidden", "bound", "aliased", "quiet.item"] {
        assert_eq!(
            estate.node(address).selected_from,
            Origin::Node(toy),
            "{address}"
        );
    }
    assert_eq!(estate.node("$toy").selected_from, Origin::None);
    assert_eq!(
        estate.node("bare").selected_from,
        Origin::Undeclared("toy.#Provider".into())
    );
    assert_eq!(
        estate.node("given.item").selected_from,
        Origin::Node(estate.node("given.provider").id)
    );
    assert_eq!(estate.node("given.provider").made_from, Some(toy));
    assert_eq!(
        estate.node("omitted.item").selected_from,
        Origin::NotSupplied("omitted.provider".into())
    );
}

#[test]
fn a_copy_takes_the_declaration_and_not_the_result() {
    let mut estate = Estate::new(
        "pet: #thing & {size: 1}, copy: pet, group: a: #thing, twin: group, _via: pet, far: _via",
    );
    estate.give("pet", &[("id", text("x"))]);
    for (copy, original) in [("copy", "pet"), ("twin.a", "group.a"), ("far", "pet")] {
        assert_eq!(
            estate.node(copy).made_from,
            Some(estate.node(original).id),
            "{copy}"
        );
        assert_eq!(estate.value(copy, "id"), "unset");
        assert_eq!(estate.reads(copy), "");
    }
    assert_eq!(estate.value("copy", "size"), "1");
    assert_eq!(estate.node("pet").made_from, None);
}

#[test]
fn types_are_unset_unless_they_come_through_a_plain_field() {
    let mut estate = Estate::new(
        r#"env: string, common: {owner: string}, #Name: =~"^a", _template: #thing & {size: >0}
        direct: #thing & {name: env, tags: common}
        computed: #thing & {name: "x-\(env)", input: [...string]}
        typed: #thing & {name: #Name, tags: _, input: {}}
        stamped: _template & {name: _template.id}"#,
    );
    assert_eq!(estate.value("direct", "name"), "incomplete(env)");
    assert_eq!(
        estate.value("direct", "tags"),
        "{owner: incomplete(common.owner)}"
    );
    assert_eq!(estate.value("computed", "name"), "incomplete(env)");
    assert_eq!(
        estate.value("stamped", "name"),
        "incomplete(_template.id, a computed attribute of the template _template)"
    );
    assert_eq!(estate.value("typed", "input"), "{}");
    assert_eq!(estate.value("direct", "input"), "absent");
    for (address, field) in [
        ("computed", "input"),
        ("typed", "name"),
        ("typed", "tags"),
        ("typed", "zones"),
        ("stamped", "size"),
        ("stamped", "id"),
    ] {
        assert_eq!(estate.value(address, field), "unset", "{address}.{field}");
    }
}

#[test]
fn errors_inside_a_node_are_its_own() {
    let mut estate = Estate::new(
        "typo: #thing & {nmae: \"x\"}\nuser: #thing & {name: \"\\(typo.id)\"}\nneedy: #thing & {name!: _}",
    );
    assert_eq!(
        estate.try_inputs("typo").unwrap_err().to_string(),
        "typo.nmae: field not allowed:\n    ./main.cue:5:17\n    did you mean name?"
    );
    let through = estate.try_inputs("user").unwrap_err().to_string();
    assert!(
        through.starts_with("typo.nmae: invalid interpolation: field not allowed:"),
        "{through}"
    );
    let missing = estate.try_inputs("needy").unwrap_err();
    assert!(
        missing.is_incomplete()
            && missing
                .to_string()
                .starts_with("needy.name: field is required but not present")
    );
}

#[test]
fn misspelt_types_and_attributes_get_a_suggestion() {
    assert_eq!(
        Estate::refusal("a: $toy.#Resource.thign & {size: 1}"),
        "a: undefined field: thign:\n    ./main.cue:5:19\n    did you mean thing?"
    );
    let errors = Estate::new("a: #thing\nb: #thing & {size: a.reslt}")
        .try_inputs("b")
        .unwrap_err();
    assert_eq!(
        errors.to_string(),
        "b.size: undefined field: reslt:\n    ./main.cue:6:22\n    did you mean result?"
    );
}

#[test]
fn nodes_are_never_left_out_silently() {
    for (body, reason) in [
        ("flag: bool, if flag {a: #thing}", "incomplete bool"),
        ("a: #thing | null", "incomplete value"),
        (
            "names: _, a: {for name in names {(name): #thing}}",
            "cannot range over names",
        ),
        (
            "name: string, a: (name): #thing",
            "key value of dynamic field",
        ),
        ("table: {}, a: table.missing", "undefined field: missing"),
        (
            "key: string, _table: x: #thing, a: _table[key]",
            "non-ground value",
        ),
        (
            "name: string, a: [string]: #thing, a: (name): {}",
            "key value of dynamic field",
        ),
        ("a: $kind: string", "incomplete value string"),
        ("a!: #thing", "field is required"),
        ("_hidden: 1 & 2", "conflicting values"),
    ] {
        let refusal = Estate::refusal(body);
        assert!(refusal.contains(reason), "{body}: {refusal}");
    }
    let harmless =
        Estate::new(r#"a: string, b: "\(a)", c: 1 | 2, d: _, e: {x: 1}[a], f: [...string]"#);
    assert!(harmless.addresses().is_empty());
}

#[test]
fn an_alternative_with_a_node_is_not_dropped_for_a_missing_value() {
    let mut estate = Estate::new(r#"env: string, a: *{b: #thing & {name: "\(env)"}} | null"#);
    assert_eq!(estate.value("a.b", "name"), "incomplete(env)");
}

#[test]
fn nodes_inside_a_chosen_alternative_follow_results() {
    let mut estate = Estate::new(
        r#"#Module: {sort: "big", a: #thing, b: #thing & {name: a.id}} | {sort: "small"}
        m: #Module & {sort: "big"}, r: #thing & {input: [m.a.id, m.b.name]}"#,
    );
    assert_eq!(estate.addresses(), ["m.a", "m.b", "r"]);
    assert_eq!(
        [estate.reads("m.b"), estate.reads("r")],
        ["m.a.id", "m.a.id m.b.name"]
    );
    estate.give("m.a", &[("id", text("i"))]);
    assert_eq!(estate.value("r", "input"), "['i', 'i']");
}

#[test]
fn data_from_a_result_neither_hides_a_node_nor_makes_one() {
    let mut estate = Estate::new(
        "n: #thing, merged: #thing & n.tags, group: {n.tags, inner: #thing}, data: n.input",
    );
    assert_eq!(estate.addresses(), ["n", "merged", "group.inner"]);
    assert_eq!(
        [
            estate.value("merged", "name"),
            estate.value("merged", "size")
        ],
        ["unknown", "unknown"]
    );
    let field = |name: &str, value| Data::Struct(vec![(name.to_owned(), value)]);
    estate.give(
        "n",
        &[
            ("tags", field("name", text("x"))),
            ("input", field("deep", field("$kind", text("resource")))),
        ],
    );
    estate.rediscover();
    assert_eq!(estate.addresses(), ["n", "merged", "group.inner"]);
    assert_eq!(
        [
            estate.value("merged", "name"),
            estate.value("merged", "size")
        ],
        ["'x'", "unset"]
    );
}

#[test]
fn a_struct_with_a_kind_inside_a_node_is_nested_unless_it_is_a_reference() {
    let mut estate = Estate::new("a: #thing, b: #thing & {input: {good: a, bad: #thing}}");
    let nested: Vec<String> = estate
        .inputs("b")
        .nested
        .iter()
        .map(ToString::to_string)
        .collect();
    assert_eq!(nested, ["b.input.bad"]);
}

#[test]
fn a_node_never_sees_its_own_result() {
    let mut estate = Estate::new(
        r#"_name: a.name, a: #thing & {name: "own", input: ["\(_name)", a.name, name]}"#,
    );
    estate.give("a", &[("name", text("other"))]);
    assert_eq!(estate.value("a", "input"), "['own', 'own', 'own']");
    assert_eq!(estate.reads("a"), "");
}

#[test]
fn settings_are_read_as_a_field() {
    let mut estate = Estate::new(r#"$settings: {refresh: *"always" | string, path: string}"#);
    assert_eq!(
        show(&estate.evaluator.field("$settings").unwrap().unwrap()),
        "{refresh: 'always', path: unset}"
    );
    assert!(estate.evaluator.field("absent").unwrap().is_none());
}

#[test]
fn a_node_prints_with_its_comments_and_then_with_its_result() {
    let mut estate = Estate::new(r#"a: #thing & {size: 2, name: "x"}"#);
    let before = "// Identity.\n$kind: \"resource\"\n$type: \"thing\"\n// Given by the provider.\nid:     string | null\nname:   \"x\"\nresult: number | null\nsize:   2\nzones: [...string] | null\n";
    assert_eq!(
        estate
            .evaluator
            .print(Some("a"), &PrintOptions::default())
            .unwrap(),
        before
    );
    assert!(
        estate
            .evaluator
            .export_json(Some("a"))
            .unwrap_err()
            .is_incomplete()
    );

    estate.give(
        "a",
        &[
            ("id", text("i")),
            ("result", number(7)),
            ("zones", Data::Null),
        ],
    );
    let exported: serde_json::Value =
        serde_json::from_str(&estate.evaluator.export_json(Some("a")).unwrap()).unwrap();
    assert_eq!(
        (&exported["id"], &exported["size"]),
        (&"i".into(), &2.into())
    );
    assert_eq!(
        estate
            .evaluator
            .print(Some("a.result + 1"), &PrintOptions::default())
            .unwrap(),
        "8\n"
    );
}

#[test]
fn a_place_that_may_gain_nodes_from_a_template_or_a_default_waits() {
    let site = "#Site: {on: bool | *false, if on {inner: #thing}}";
    for (body, node) in [
        ("s: [string]: #thing, s: (n.id): {}", "s.x"),
        ("s: [string]: #thing, s: {if n.id == \"x\" {x: {}}}", "s.x"),
        (
            "s: [...#thing] & [for _ in [n.id] if n.id == \"x\" {}]",
            "s[0]",
        ),
        ("s: {x?: #thing, if n.id == \"x\" {x: {}}}", "s.x"),
        ("s: #Site & {if n.id == \"x\" {on: true}}", "s.inner"),
    ] {
        let mut estate = Estate::new(&format!("{site}, n: #thing, {body}"));
        let pending = estate.pending();
        assert!(
            !pending.is_empty() && pending.iter().all(|place| place.ends_with("for n.id")),
            "{body}: {pending:?}"
        );
        estate.give("n", &[("id", text("x"))]);
        estate.rediscover();
        assert_eq!(estate.addresses(), ["n", node], "{body}");
    }
}

#[test]
fn an_incomplete_value_names_its_source_through_alternatives() {
    let mut estate = Estate::new("_m: {a: 1}, r: #thing & {result: _m.b}");
    assert_eq!(estate.value("r", "result"), "incomplete(_m.b)");
}

//! Which nodes a value reads.

use crate::estate::{Estate, number, text};

const SOURCES: &str = r#"a: #thing & {size: 1, name: "a"}, b: #thing & {size: 2}, pets: {x: #thing & {size: 3}, y: #thing & {size: 4}}"#;

fn reads_of(body: &str) -> String {
    let mut estate = Estate::new(&format!("{SOURCES}\n{body}"));
    let first = estate.reads("r");
    assert_eq!(
        estate.reads("r"),
        first,
        "the reads differ when the values are cached"
    );
    first
}

#[test]
fn reads_are_recorded_through_whatever_lies_between() {
    for (body, expected) in [
        ("r: #thing & {size: a.size}", "a.size"),
        (r#"r: #thing & {name: "\(a.id)\(b.id)"}"#, "a.id b.id"),
        ("let S = a.size + 1, r: #thing & {size: S}", "a.size"),
        (
            "_s: a.size, plain: _s * 2, r: #thing & {size: plain}",
            "a.size",
        ),
        ("_net: a, r: #thing & {name: _net.id}", "a.id"),
        ("_all: pets, r: #thing & {name: _all.x.id}", "pets.x.id"),
        (
            "#F: {#in: _, out: #in.id}, r: #thing & {name: (#F & {#in: a}).out}",
            "a.id",
        ),
        ("r: #thing & {if a.size > 0 {size: 1}}", "a.size"),
        (
            "r: #thing & {size: *1 | int, if a.size > 5 {size: 2}}",
            "a.size",
        ),
        ("if a.size > 0 {r: #thing}", "a.size"),
        (r#"for n in [a.size] {("r"): #thing & {size: n}}"#, "a.size"),
        (r#"({a: "r"}[a.name]): #thing"#, "a.name"),
        (
            "r: #thing & {input: [for p in pets {p.size}]}",
            "pets.x.size pets.y.size",
        ),
        (
            "r: #thing & {input: [for k, _ in pets {k}], size: len(pets)}",
            "",
        ),
        ("r: #thing & {input: [if a.size > 5 {1}, 2][0]}", "a.size"),
        (
            "_pick: *{k: 9, v: 1} | {k: 1, v: 2}, _pick: k: a.size, r: #thing & {size: _pick.v}",
            "a.size",
        ),
        (
            "f: {in: _, out: in}, _x: f & {in: a}, r: #thing & {name: _x.out.id}",
            "a.id",
        ),
        (
            "f: {in: _, out: in}, _x: f & {in: pets}, r: #thing & {name: _x.out.x.id}",
            "pets.x.id",
        ),
        (
            "twin: pets, _x: twin, r: #thing & {name: _x.x.id}",
            "twin.x.id",
        ),
        ("r: #thing & {_unused: b.id}", "b.id"),
    ] {
        assert_eq!(reads_of(body), expected, "{body}");
    }
}

#[test]
fn naming_a_node_or_a_container_reads_each_node_whole() {
    let whole = |body| {
        reads_of(body)
            .split(' ')
            .filter(|read| ["a", "b", "pets.x", "pets.y"].contains(read))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(whole("r: #thing & {$depends_on: [a]}"), "a");
    assert_eq!(whole("r: #thing & {$depends_on: [pets]}"), "pets.x pets.y");
    assert_eq!(
        whole("r: #thing & {$depends_on: [for p in pets {p}]}"),
        "pets.x pets.y"
    );
    assert_eq!(whole("_both: [a, b], r: #thing & {input: _both}"), "a b");
}

#[test]
fn a_container_does_not_count_for_a_node_inside_it() {
    let mut estate =
        Estate::new("group: {a: #thing, b: #thing & {$depends_on: [group], name: group.a.id}}");
    assert_eq!(estate.reads("group.b"), "group.a.id");
}

#[test]
fn reads_are_direct() {
    assert_eq!(
        reads_of("m: #thing & {size: a.size + 1}, r: #thing & {size: m.size}"),
        "m.size"
    );
    assert_eq!(
        reads_of("m: #thing & {input: {k: a.id}}, r: #thing & {input: m.input}"),
        "m.input"
    );
}

#[test]
fn an_unknown_reads_all_that_it_may_come_to_read() {
    assert_eq!(
        reads_of("r: #thing & {if a.result > 1 {name: b.id}}"),
        "a.result b.id"
    );
    assert_eq!(
        reads_of("r: #thing & {input: [for z in a.zones {z + b.id}]}"),
        "a.zones b.id"
    );
    assert_eq!(
        reads_of("r: #thing & {name: pets[a.id].id}"),
        "a.id pets.x.id pets.y.id"
    );
    assert_eq!(
        reads_of("r: #thing & {input: [for p in pets if p.result > 1 {p.id}]}"),
        "pets.x.id pets.x.result pets.y.id pets.y.result"
    );
}

#[test]
fn a_guard_elsewhere_is_not_read() {
    assert_eq!(
        reads_of("if b.size > 1 {pets: z: #thing}, r: #thing & {size: pets.x.size}"),
        "pets.x.size"
    );
}

#[test]
fn each_value_lists_only_its_own_reads() {
    let mut estate = Estate::new(&format!(
        "{SOURCES}\nr: #thing & {{tags: {{secret: a.name, open: \"x\"}}}}"
    ));
    let tags = estate.input("r", "tags").unwrap();
    let pravo_cue::Shape::Struct(fields) = &tags.shape else {
        panic!("{tags:?}")
    };
    let reads: Vec<String> = fields
        .iter()
        .map(|(_, field)| estate.show_reads(&field.reads))
        .collect();
    assert_eq!(
        (tags.reads.len(), reads),
        (0, vec!["a.name".to_owned(), String::new()])
    );
}

#[test]
fn nodes_that_read_each_other_return_their_reads() {
    for fields in [
        "name: OTHER.id",
        "size: OTHER.size + 1",
        "input: OTHER",
        "$depends_on: [OTHER]",
        "if OTHER.size > 1 {size: 2}",
    ] {
        let body = format!(
            "p: #thing & {{{}}}, q: #thing & {{{}}}",
            fields.replace("OTHER", "q"),
            fields.replace("OTHER", "p")
        );
        let mut estate = Estate::new(&body);
        assert!(
            estate.reads("p").starts_with('q') && estate.reads("q").starts_with('p'),
            "{fields}"
        );
    }
}

#[test]
fn an_error_names_the_reads_behind_its_values_and_can_hide_them() {
    let mut estate =
        Estate::new(r#"a: #thing, b: #thing & {name: a.id & =~"^x", size: a.result & <5}"#);
    estate.give("a", &[("id", text("hunter2")), ("result", number(4321))]);
    let errors = estate.try_inputs("b").unwrap_err();
    assert!(errors.to_string().contains("hunter2") && errors.to_string().contains("4321"));
    assert!(
        !errors.masked().contains("hunter2") && !errors.masked().contains("4321"),
        "{}",
        errors.masked()
    );
    assert_eq!(estate.show_reads(&errors.reads()), "a.id a.result");
}

#[test]
fn an_error_can_hide_labels_that_were_computed_from_a_result() {
    for fields in [
        "size: #m[_key]",
        "input: {(_key): 1 & 2}",
        "input: {(_key): {}, [string]: x: 1 & 2}",
        "input: #m & {(_key): 1}",
        "input: {for k, _ in {(_key): 1} {(k): 1 & 2}}",
        "input: a.tags & {[string]: int}",
    ] {
        let mut estate = Estate::new(&format!(
            r#"a: #thing, _key: a.id + "2", #m: {{hunter: 1}}, b: #thing & {{{fields}}}"#
        ));
        let tags = pravo_cue::Data::Struct(vec![("hunter2".into(), text("x"))]);
        estate.give("a", &[("id", text("hunter")), ("tags", tags)]);
        let errors = estate.try_inputs("b").unwrap_err();
        assert!(errors.to_string().contains("hunter2"), "{errors}");
        assert!(!errors.masked().contains("hunter"), "{}", errors.masked());
        assert!(
            estate.show_reads(&errors.reads()).starts_with("a."),
            "{fields}"
        );
    }
}

#[test]
fn an_incomplete_value_hides_labels_that_were_computed_from_a_result() {
    for map in ["{}", "{(a.id): int}"] {
        let mut estate = Estate::new(&format!(
            "a: #thing, _m: {map}, b: #thing & {{size: _m[a.id]}}"
        ));
        estate.give("a", &[("id", text("hunter2"))]);
        assert_eq!(estate.value("b", "size"), "incomplete(_m.(hidden))");
    }
}

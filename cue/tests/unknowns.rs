//! Values that wait for a result are unknown, never guessed, and right once it is there.

use pravo_cue::Data;

use crate::estate::{Estate, number, text};

fn give_result(estate: &mut Estate) {
    let zones = Data::List(vec![text("p"), text("q")]);
    estate.give(
        "n",
        &[
            ("id", text("k")),
            ("result", number(7)),
            ("zones", zones),
            ("name", Data::Null),
        ],
    );
}

#[test]
fn whatever_is_computed_from_an_unknown_is_unknown() {
    for (expression, before, after) in [
        ("n.result + 1", "unknown", "8"),
        (r#""a-\(n.id)""#, "unknown", "'a-k'"),
        ("*(n.result + 1) | 5", "unknown", "8"),
        ("*(n.result & <3) | 5", "unknown", "5"),
        ("*5 | n.result", "5", "5"),
        ("(*1 | int) & n.result", "unknown", "7"),
        ("n.id != _|_", "unknown", "true"),
        ("n.name == null", "unknown", "true"),
        ("n.id & string", "unknown", "'k'"),
        ("n.result & >3", "unknown", "7"),
        ("len(n.zones)", "unknown", "2"),
        ("n.zones[1]", "unknown", "'q'"),
        ("[n.id, n.size]", "[unknown, 1]", "['k', 1]"),
        ("len([n.id, 1])", "2", "2"),
        ("[n.id] == [\"k\"]", "unknown", "true"),
        ("[for z in n.zones {z}]", "unknown", "['p', 'q']"),
        ("[if n.result > 5 {1}, 2][0]", "unknown", "1"),
        ("{a: 1, if n.result > 5 {b: 2}}", "unknown", "{a: 1, b: 2}"),
        ("{a: 1, if n.result > 5 {b: 2}}.a", "1", "1"),
        ("{a: 1, if n.result > 5 {b: 2}}.b != _|_", "unknown", "true"),
        (
            "{a: *1 | int, if n.result > 5 {a: 2}}",
            "{a: unknown}",
            "{a: 2}",
        ),
        (
            "{a: b: *1 | int, if n.result > 5 {a: b: 2}}.a.b",
            "unknown",
            "2",
        ),
        ("{k: *1 | int, (n.id): 2}.k", "unknown", "2"),
        ("{k: v: *1 | int, (n.id): v: 2}.k.v", "unknown", "2"),
        ("({k: *1 | int} & {[n.id]: 2}).k", "unknown", "2"),
        ("len(({t: a: 1} & {k: t: b: 2}[n.id]).t)", "unknown", "2"),
        ("({t: a: 1} & {k: t: b: 2}[n.id]).t.a", "1", "1"),
        ("({t: a: 1} & {k: t: b: 2}[n.id]).t.b", "unknown", "2"),
        (
            "len(({t: [1, ...]} & {k: t: [1, 2]}[n.id]).t)",
            "unknown",
            "2",
        ),
        ("len(({t: [1]} & {k: t: [1]}[n.id]).t)", "1", "1"),
        ("len({k: a: 1, (n.id): b: 2}.k)", "unknown", "2"),
        ("len({k: a: 1, (n.id): a: 1}.k)", "1", "1"),
        (
            "{a: *1 | int, if a > 0 {c: 1}, {k: a: 3}[n.id]}.a",
            "unknown",
            "3",
        ),
        (
            "{a: *1 | int, c: *0 | int, if a < 2 {c: 1}, {k: a: 3}[n.id]}.c",
            "unknown",
            "0",
        ),
        (r#"{a: *"" | string, {k: b: 3}[n.id + a]}.a"#, "''", "''"),
        ("({_a: *1 | int} & {k: _a: 3}[n.id])._a", "unknown", "3"),
        ("({#a: *1 | int} & {k: #a: 3}[n.id]).#a", "unknown", "3"),
        ("{_a: *1 | int, (n.id): 3}._a", "1", "1"),
        ("{k: x: *1 | int, (n.id): [string]: 3}.k.x", "unknown", "3"),
        (r#"{[*"a" | n.id]: 3, k: *1 | int}.k"#, "unknown", "3"),
        ("2 & matchN(n.result - 6, [int])", "2", "2"),
        ("2 & matchN(*0 | n.result - 6, [int])", "2", "2"),
        ("{k: 1}[n.id]", "unknown", "1"),
        (
            "((*{t: 1, v: <5} | {t: 2, v: >=5}) & {v: n.result}).t",
            "unknown",
            "2",
        ),
        ("({v: n.result} & {v: <5}) != _|_", "unknown", "false"),
        ("({v: n.result} & matchN(1, [{v: >5}])).v", "unknown", "7"),
        ("or(n.zones) & \"p\"", "unknown", "'p'"),
    ] {
        let mut estate = Estate::new(&format!(
            "n: #thing & {{size: 1}}, r: #thing & {{input: {expression}}}"
        ));
        assert_eq!(estate.value("r", "input"), before, "{expression}");
        give_result(&mut estate);
        assert_eq!(estate.value("r", "input"), after, "{expression}");
        let id = estate.node("n").id;
        estate.evaluator.set_result(id, None);
        assert_eq!(
            estate.value("r", "input"),
            before,
            "{expression}, without the result again"
        );
    }
}

#[test]
fn a_field_under_an_unknown_guard_is_unknown() {
    let mut estate = Estate::new(
        r#"n: #thing, r: #thing & {size: 1, if n.result > 5 {name: "big"}, if n.result < 5 {input: 1}}"#,
    );
    assert_eq!(
        [
            estate.value("r", "name"),
            estate.value("r", "input"),
            estate.value("r", "size")
        ],
        ["unknown", "unknown", "1"]
    );
    give_result(&mut estate);
    assert_eq!(
        [estate.value("r", "name"), estate.value("r", "input")],
        ["'big'", "absent"]
    );
}

#[test]
fn a_constraint_on_an_unknown_is_checked_once_it_is_known() {
    let mut estate = Estate::new("n: #thing, r: #thing & {size: n.result & <3}");
    assert_eq!(estate.value("r", "size"), "unknown");
    give_result(&mut estate);
    assert!(
        estate
            .try_inputs("r")
            .unwrap_err()
            .to_string()
            .starts_with("r.size: invalid value 7 (out of bound <3)")
    );
}

#[test]
fn a_result_replaces_a_field_and_may_itself_hold_unknowns() {
    let mut estate = Estate::new(
        r#"n: #thing & {name: "own"}, r: #thing & {input: [n.name, n.tags.a, n.tags.b]}"#,
    );
    assert_eq!(estate.value("r", "input"), "['own', unknown, unknown]");
    let tags = Data::Struct(vec![("a".into(), text("x")), ("b".into(), Data::Unknown)]);
    estate.give("n", &[("name", text("given")), ("tags", tags)]);
    assert_eq!(estate.value("r", "input"), "['given', 'x', unknown]");
}

#[test]
fn nodes_that_depend_on_an_unknown_are_pending() {
    for (body, pending, found) in [
        (
            "set: {for z in n.zones {(z): #thing}}",
            "set waits for n.zones",
            vec!["set.p", "set.q"],
        ),
        (
            "set: [for z in n.zones {#thing}]",
            "set waits for n.zones",
            vec!["set[0]", "set[1]"],
        ),
        (
            "if n.result > 5 {extra: #thing & {name: n.id}}",
            "extra waits for n.result",
            vec!["extra"],
        ),
        ("set: (n.id): #thing", "set waits for n.id", vec!["set.k"]),
        (
            "_kinds: k: #thing, one: _kinds[n.id]",
            "one waits for n.id",
            vec!["one"],
        ),
        (
            "_set: {for z in n.zones {(z): #thing}}, set: {for k, v in _set {(k): v}}",
            "set waits for n.zones",
            vec!["set.p", "set.q"],
        ),
    ] {
        let mut estate = Estate::new(&format!("n: #thing\n{body}"));
        assert_eq!(
            (estate.pending(), estate.addresses()),
            (vec![pending.to_owned()], vec!["n".to_owned()]),
            "{body}"
        );
        let id = estate.node("n").id;
        give_result(&mut estate);
        estate.rediscover();
        assert_eq!(
            (estate.pending().len(), estate.node("n").id),
            (0, id),
            "{body}"
        );
        assert_eq!(estate.addresses()[1..], found, "{body}");
        assert!(
            estate
                .reads(found[0])
                .contains(pending.rsplit(' ').next().unwrap()),
            "{body}"
        );
    }
}

#[test]
fn unknown_data_outside_nodes_is_not_pending() {
    let estate = Estate::new(
        r#"n: #thing, pets: {a: #thing}
        id: n.id, zones: n.zones, upper: [for z in n.zones {z + "!"}], byZone: {for z in n.zones {(z): z}}
        big: [for p in pets if p.result > 5 {p.id}], picked: pets[n.id].id, if n.result > 5 {label: "big"}"#,
    );
    assert_eq!(estate.pending(), Vec::<String>::new());
}

#[test]
fn nodes_beside_an_unknown_loop_keep_their_inputs() {
    let mut estate =
        Estate::new(r#"size: *1 | int, n: #thing & {input: size}, for z in n.zones {(z): #thing}"#);
    assert_eq!(estate.value("n", "input"), "1");
    assert_eq!(estate.value("n", "id"), "unset");
}

#[test]
fn a_struct_that_an_unknown_may_add_to_is_unknown_and_reads_it() {
    for body in [
        "_c: {tags: {}} & _pre[n.id], r: #thing & {tags: _c.tags}",
        "c: {tags: {}} & _pre[n.id], r: #thing & {tags: c.tags}",
        "r: #thing & {tags: {}} & _pre[n.id]",
    ] {
        let mut estate = Estate::new(&format!("n: #thing, _pre: k: tags: b: \"2\", {body}"));
        assert_eq!(estate.value("r", "tags"), "unknown", "{body}");
        assert_eq!(estate.reads("r"), "n.id", "{body}");
        give_result(&mut estate);
        assert_eq!(estate.value("r", "tags"), "{b: '2'}", "{body}");
    }
}

#[test]
fn data_beside_nodes_keeps_its_shape() {
    for unknown in ["for z in n.zones {(z): z}", "if n.result > 5 {_more}"] {
        let group =
            format!("names: a: {{}}, set: {{for k, _ in names {{(k): #thing}}}}, {unknown}");
        for (body, node) in [
            (group.clone(), "set.a"),
            (format!("g: {{{group}}}"), "g.set.a"),
        ] {
            let mut estate = Estate::new(&format!("n: #thing, _more: x: 1, {body}"));
            assert_eq!(estate.addresses(), ["n", node], "{body}");
            assert_eq!(
                (estate.pending().len(), estate.reads(node)),
                (0, String::new()),
                "{body}"
            );
        }
    }
}

#[test]
fn a_guard_that_ran_on_a_default_waits_for_what_may_override_it() {
    let mut estate = Estate::new(
        r#"n: #thing
        #Size: {big: bool | *false, size: *1 | int, if big {size: 2}}
        _chosen: #Size & {if n.result > 5 {big: true}}
        r: #thing & {input: _chosen.size}"#,
    );
    assert_eq!(estate.value("r", "input"), "unknown");
    give_result(&mut estate);
    assert_eq!(estate.value("r", "input"), "2");
}

#[test]
fn a_default_that_an_unknown_could_equal_does_not_decide_an_outer_choice() {
    for choice in ["_n | >=1", "*(_n | >=1) | 2", "(_n | >=1) & (1 | 2 | 3)"] {
        let body = format!("n: #thing, _n: *1 | n.result, r: #thing & {{input: {choice}}}");
        let mut estate = Estate::new(&body);
        assert_eq!(estate.value("r", "input"), "unknown", "{choice}");
        estate.give("n", &[("result", number(2))]);
        assert_eq!(estate.value("r", "input"), "1", "{choice}");
        estate.give("n", &[("result", number(1))]);
        assert_ne!(estate.value("r", "input"), "1", "{choice}");
    }
}

//! Which edits change the digest of a value that is not known yet.

use crate::support::evaluator;

const NODES: &str = r#"
import ("strings", "list", "encoding/json")
#Imported: [strings.ToLower("A"), list.Sum([]), json.Marshal(1)]
#Node: {$kind: "resource", id: string, name?: string, x?: _, y?: _, rules: [...{id: string}]}
a: #Node & {name: "a", _label: "\(a.id)-hidden"}
c: #Node
b: #Node
"#;

fn formula(text: &str) -> Option<[u8; 32]> {
    let mut evaluator = evaluator(&format!("{NODES}{text}")).unwrap();
    let nodes = evaluator.discover().unwrap().nodes;
    let node = nodes.iter().find(|node| node.address.to_string() == "b");
    evaluator.formula(node.unwrap().id, "x").unwrap()
}

/// In each, `ONE` can reach `b.x`, and `TWO` cannot.
const PROGRAMS: [&str; 20] = [
    r#"b: {x: "\(a.id)ONE", y: "TWO"}"#,
    r#"b: x: a.id + _s.p, _s: {p: "ONE", q: "TWO"}"#,
    r#"b: x: [a.id, {k: c.id + "ONE"}] // TWO"#,
    r#"b: x: strings.Join([a.id, "ONE"], ","), z: "TWO""#,
    r#"b: x: json.Marshal({ONE: a.id, _h: "TWO"})"#,
    r#"b: x: list.Concat([[a.id], ["ONE"]]), z: "TWO""#,
    r#"b: x: [for r in a.rules {r.id + "ONE"}], z: "TWO""#,
    r#"b: x: [for s in _all {s.v + a.id}], _all: [{v: "ONE", w: "TWO"}]"#,
    r#"b: x: {for r in a.rules {(r.id): _v}}, _v: "ONE", z: "TWO""#,
    r#"b: x: _t[a.id].v, _t: {k: {v: "ONE"}}, z: "TWO""#,
    r#"b: x: (#T & {in: a.id}).out, #T: {in: *"d" | string, out: in + "ONE"}, z: "TWO""#,
    r#"b: x: _d & a.id, _d: *"p" | "ONE", z: "TWO""#,
    r#"b: {if a.id == "ONE" {x: 1}}, z: "TWO""#,
    r#"b: {if a.id == "" {_p: "ONE", x: _p}}, z: "TWO""#,
    r#"b: {x: *1 | int, if a.id == "" {x: len("ONE" + a.name)}}, z: "TWO""#,
    r#"b: x: _g.v, _g: {v: *"p" | string, if a.id == "" {v: "ONE"}}, z: "TWO""#,
    r#"b: x: _g.v, _g: {k: a.id} & (*{k: "p", v: 1} | {k: string, v: "ONE"}), z: "TWO""#,
    r#"b: x: c._own, c: {_own: a.id + "ONE", y: "TWO"}"#,
    r#"b: x: [c, c][len(a.id)]._own, c: {_own: "ONE", y: "TWO"}"#,
    r#"for k, v in {ONE: 1} {b: x: a.id + k}, z: "TWO""#,
];

#[test]
fn a_digest_covers_what_can_reach_the_value_and_nothing_else() {
    for program in PROGRAMS {
        let own = formula(program);
        assert!(own.is_some(), "{program}");
        assert_ne!(formula(&program.replace("ONE", "NEW")), own, "{program}");
        assert_eq!(formula(&program.replace("TWO", "NEW")), own, "{program}");
    }
}

#[test]
fn unknowns_are_told_apart_by_where_they_come_from() {
    let sources = [
        "a.id",
        "c.id",
        "c.name",
        "a._label",
        "a.rules[0].id",
        "a.rules[1].id",
    ];
    let mut digests = Vec::from(sources.map(|source| formula(&format!("b: x: {source}"))));
    digests.sort();
    digests.dedup();
    assert_eq!(digests.len(), sources.len());
}

#[test]
fn a_value_under_an_unknown_guard_of_the_whole_program_has_no_digest() {
    assert_eq!(formula(r#"if a.id == "" {b: x: 1}"#), None);
}

#[test]
fn a_value_that_may_read_a_definition_of_a_node_has_no_digest() {
    for read in ["n.#D", "(n & {#D: _, _v: #D})._v"] {
        let program = format!(r#"c: #D: "ONE", b: x: [for r in a.rules for n in [c] {{{read}}}]"#);
        assert_eq!(formula(&program), None, "{read}");
    }
}

//! Values whose exact text matters, against the reference.

use pravo_cue::{Address, Segment, label, quote};

use crate::support::{export, reference_export};

fn assert_agree(programs: &[&str]) {
    for program in programs {
        let theirs =
            reference_export(program).unwrap_or_else(|errors| panic!("{program}\n{errors}"));
        assert_eq!(export(program), Ok(theirs), "{program}");
    }
}

#[test]
fn numbers_keep_their_kind_and_scale() {
    assert_agree(&[
        "a: [1, 1.0, 1.50, 1e3, 1.5e-10, 0.000001, 0.0000001, .5, 1_000, 0x1F, 0o17, 0b11, 1.5K, 2Ki, -0.0]",
        r#"a: [for x in [0 / 1, 0.0 / 1, 0.00 / 5, 0 / 1.0, 0.0 / 1.0, 0 / 1e3, 0.0 / -1] {"\(x)"}]"#,
        "a: [4 / 2, 1 / 3, 2 / 3, 100 / 10, 1000 / 1, 6.0 / 2.00, 0 / 1, 2.50 * 2, 0.1 + 0.2, 1 - 1.0]",
        "a: [99999999999999999999 * 99999999999999999999, 10000000000000000000000000000000001 + 4]",
        "a: [1 == 1.0, [1] == [1.0], (1 & 1.0) == _|_, (4 / 2 & int) == _|_, 1.0 & >=1, \"\\(1.0) \\(1e3)\"]",
        "a: [div(-7, 2), mod(-7, 2), quo(-7, 2), rem(-7, 2), 7 div 2]",
    ]);
}

#[test]
fn a_deciding_left_operand_excuses_the_type_of_the_right() {
    assert_agree(&["a: [true || 1, false && \"x\", true || {b: 1}, false || true]"]);
}

#[test]
fn a_default_inside_an_alternative_counts_against_every_other() {
    let ambiguous = "a: (*1 | 2) & (1 | (*2 | 3))";
    assert!(reference_export(ambiguous).is_err());
    assert_eq!(
        export(ambiguous),
        Err("a: incomplete value 1 | 2".to_owned())
    );
    assert_agree(&[
        "a: (*1 | 2) & (1 | (*4 | 3))",
        "a: (1 | (*2 | 3)) & (1 | 2)",
    ]);
}

#[test]
fn a_scalar_passes_a_choice_of_types_only_if_one_allows_it() {
    assert_agree(&[
        "a: (string | null) & \"x\", b: (*1 | 2 | string) & 2, c: (number | null) & 1.50, d: int & number & 3",
        "a: [((1 | null) & 1.0) == _|_, ((1 | 2) & 3) == _|_, ((float | null) & 1) == _|_]",
    ]);
}

#[test]
fn a_guard_or_an_alternative_ends_a_recursion() {
    assert_agree(&[
        "#X: {D=d: int, if d > 0 {n: #X & {d: D - 1}}}, x: #X & {d: 12}",
        "#X: {c: *false | bool, if c {n: #Y}}, #Y: {m: #X}, x: #X & {c: true}",
        "#X: {I=in: _, if I.n != _|_ {sub: #X & {in: I.n}}}, x: #X & {in: n: n: n: {}}",
        "import \"list\"\n#X: {k: int, for i in list.Range(0, k, 1) {\"n\\(i)\": #X & {k: i}}}, x: #X & {k: 3}",
        "#X: {c: *true | bool, if c {l: #X | *null, r: #X | *null}}, x: #X",
    ]);
    let endless = "#X: {D=d: int, if d > 0 {l: #X & {d: D}, r: #X & {d: D}}}, x: #X & {d: 1}";
    assert!(export(endless).unwrap_err().contains("structural cycle"));
}

#[test]
fn a_comprehension_in_a_list_needs_no_comma_at_the_end_of_its_line() {
    assert_agree(&["a: [\n\tif true {1}\n\tfor v in [2] {v}\n\t3,\n]"]);
}

#[test]
fn a_closed_struct_rules_out_an_alternative_that_requires_another_field() {
    assert_agree(&["#A: {a?: 1}, x: #A & (*{b!: 1} | {a: 1})"]);
}

#[test]
fn a_bound_can_exclude_a_list_or_a_struct() {
    assert_agree(&["a: !=[] & [1], b: !={} & {c: 1}"]);
}

#[test]
fn strings_and_bytes_decode_alike() {
    assert_agree(&[
        r####"a: ["\a\b\f\n\r\t\v\/\\\"", "\u00e9\U0001F600", "\ud83d\ude00", "<&>\u2028", #"\n\#t"\#(1)"#, '\x00\377\'', 'a\("b")']"####,
        "a: \"\"\"\n\tone\n\n\t  \"two\" \\(1 + 1)\n\tthree\n\t\"\"\"\nb: '''\n  x\n  '''\nc: \"\"\"\n\"\"\"",
        r#"a: ["é" =~ "^\\w$", "a-b" =~ "^[\\w-]+$", "a{" =~ "a{", "[" =~ "[[]", "a.b" =~ "^\\Qa.b\\E$", "x y" =~ "\\by", "&" =~ "[&&]"]"#,
    ]);
}

#[test]
fn marshalled_fields_come_in_the_order_of_the_reference() {
    let values = [
        "p & q",
        "q & {z: 1, c: 1}",
        "{p, q}",
        "{zz: 1, q}",
        "{z: 1, {m: 1}, a: 1}",
        "{z: 1, if true {y: 1}, a: 1}",
        "{for k in [\"y\", \"c\", \"m\"] {(k): 1}}",
        "{z: 1, (\"m\"): 1, a: 1}",
        "#Schema & {c: 1, z: 1}",
        "{#Schema, c: 1, z: 1}",
        "split",
        "split & {}",
        "(nested & {y: b: 1}).y",
        "[for k, _ in p & q {k}]",
        "*{y: 1, x: 1} | null",
        "close({y: 1, x: 1})",
    ];
    let marshalled: Vec<String> = values
        .iter()
        .map(|value| format!("json.Marshal({value})"))
        .collect();
    let head = "import \"encoding/json\"\np: z: 1\nq: b: 1\n#Schema: {z?: 1, m?: 1, c?: 1, d: 1}\nsplit: t: 1\nsplit: e: 1\nnested: y: w: 1";
    assert_agree(&[&format!("{head}\nout: [{}]", marshalled.join(", "))]);
}

#[test]
fn addresses_print_and_parse_alike() {
    for text in [
        "a",
        "api.config",
        "servers[0]",
        "pets.\"eu-west\"",
        "$aws",
        "a[1][2].\"_b\".\"x.y\\\"\\n\"",
        "\"\"",
    ] {
        assert_eq!(text.parse::<Address>().unwrap().to_string(), text);
    }
    assert_eq!(
        "\"a\"[3]".parse::<Address>().unwrap().segments(),
        [Segment::Field("a".into()), Segment::Index(3)]
    );
    for text in [
        "",
        "a.",
        "a..b",
        "a[",
        "a[-1]",
        "a[0]b",
        "a-b",
        "_a",
        "\"a",
        "\"a\"b",
        "\"\\(x)\"",
    ] {
        assert!(text.parse::<Address>().is_err(), "{text}");
    }
}

#[test]
fn quoted_text_reads_back_and_shows_no_control_character() {
    let text = "a\"b\\(c)\n\u{1b}[0m\u{7f}\u{202e}é";
    assert_eq!(quote(text), r#""a\"b\\(c)\n\u001b[0m\u007f\u202eé""#);
    let exported: serde_json::Value =
        serde_json::from_str(&export(&format!("{}: {}", label(text), quote(text))).unwrap())
            .unwrap();
    assert_eq!(exported[text], text);
    assert_eq!(
        [label("name"), label("#name"), label("1st")],
        ["name", "\"#name\"", "\"1st\""]
    );
}

#[test]
fn alternatives_from_one_text_differ_by_what_its_names_mean() {
    assert_agree(&[
        r#"#L: {t: _, out: [...t]}, a: (#L & {t: int}).out | (#L & {t: string}).out, a: *["s"] | [1]"#,
        r#"#L: {t: _, out: [string]: t}, a: (#L & {t: int}).out | (#L & {t: string}).out, a: *{k: "s"} | {k: 1}"#,
        r#"a: or([for t in [[...int], [...string]] {k: t}]), a: *{k: ["s"]} | {k: [1]}"#,
    ]);
    // The reference takes these two for one.
    let optional = r#"#L: {t: _, out: k?: t}, a: (#L & {t: int}).out | (#L & {t: string}).out, a: *{k: "s"} | {k: 1}"#;
    assert_eq!(export(optional), export(r#"a: k: "s""#));
    let ambiguous = r#"a: or([for t in ["a", "b"] {#k: t, v: 1}])"#;
    assert!(export(ambiguous).is_err() && reference_export(ambiguous).is_err());
}

#[test]
fn repeated_alternatives_with_patterns_are_merged() {
    let repeats = "a: _d\n".repeat(24);
    let program =
        format!("_t: int\n_d: *{{[string]: _t, x: 1}} | {{[string]: _t, y: 1}}\n{repeats}");
    assert_eq!(export(&program), export("a: x: 1"));
}

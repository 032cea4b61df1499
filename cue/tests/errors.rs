//! The text of errors, against the reference.

use crate::support::{export, reference_export};

#[test]
fn common_errors_read_as_the_reference_has_them() {
    let programs = [
        "a: 1\na: 2",
        "a: 1 & 1.0",
        "a: int & \"x\"",
        "a: {b: 1} & 3",
        "a: b: [1, \"x\"]\na: b: [...int]",
        "#Port: int\nport: #Port & \"80\"",
        "port: >1024\nport: 80",
        "name: =~\"^[a-z]+$\" & \"A\"",
        "a: >3 & <1",
        "a: uint8 & 300",
        "#A: {size?: int}\na: #A & {colour: 1}",
        "#A: {size?: int}\na: #A & {z: 1, y: 2}\nb: 1 & 2",
        "a: close({x: 1}) & {other: 2}",
        "a: (\"a\" | \"b\") & \"c\"",
        "a: 1 | 2",
        "a: int",
        "a: int\nb: a + 1",
        "a: \"\\(b)\"\nb: int",
        "a: {x!: int}",
        "a: {_x!: int}",
        "a: 'x' =~ \"x\"",
        "a: \"x\" =~ 1",
        "a: !=[] & []",
        "__a: 1",
        "a: [string]: X={b: 1}",
        "a: {#x!: int}",
        "a: {x: 1}\nb: a.other",
        "a: {x?: 1}\nb: a.x",
        "\"odd key\": b: nowhere",
        "a: [1, 2] & [1]",
        "a: [1, 2][3]",
        "a: 1 + \"x\"",
        "a: 1 / 0",
        "a: div(1, 0)",
        "a: len(1)",
        "a: [1] + [2]",
        "a: {for x in 1 {b: 2}}",
        "a: {(1): 2}",
        "a: error(\"say why\")",
        "a: _|_",
        "a: \"\\(null)\"",
        "import \"strings\"\na: strings.MinRunes(3) & \"a\"",
        "import \"strings\"\na: strings.ToUpper(1)",
        "import \"strings\"\na: 1",
        "let x = 1\na: 1",
        "a: {b: 1",
        "a: 1 2",
        "a: [1\n2]",
        "a: \"open",
        "a: 1 +",
        "a: *1",
    ];
    let differences = programs.iter().filter_map(|program| {
        let text = format!("{program}\n");
        let (ours, theirs) = (
            export(&text).unwrap_err(),
            reference_export(&text).unwrap_err(),
        );
        (ours != theirs).then(|| format!("{program}\n-- ours\n{ours}\n-- theirs\n{theirs}\n\n"))
    });
    let differences: String = differences.collect();
    assert!(differences.is_empty(), "{differences}");
}

#[test]
fn a_suggestion_comes_last_and_only_for_a_near_name() {
    let error = |field: &str| {
        export(&format!(
            "#A: {{filename?: 1, max?: 1}}\na: #A & {{{field}: 1}}"
        ))
        .unwrap_err()
    };
    assert_eq!(
        error("filnename"),
        "a.filnename: field not allowed:\n    ./main.cue:2:10\n    did you mean filename?"
    );
    assert!(error("mx").ends_with("did you mean max?"));
    assert!(error("colour").ends_with("./main.cue:2:10"));
}

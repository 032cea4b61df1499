//! Input that is large or deep either works or fails with a position, on an ordinary thread.

use pravo_cue::{LoadOptions, Program};

use crate::estate::{Estate, number};
use crate::support::{directory, export};

fn assert_refused(program: &str, reason: &str) {
    let error = export(program).expect_err(reason);
    assert!(
        error.contains(reason) && error.contains("./main.cue:"),
        "{reason}: {error:.300}"
    );
}

/// `x0` is `first`, and each further field is `step` with `X` for the one before.
fn chain(first: &str, step: &str, length: usize) -> String {
    let steps = (1..=length).map(|index| {
        format!(
            "_x{index}: {}\n",
            step.replace('X', &format!("_x{}", index - 1))
        )
    });
    format!(
        "out: _x{length}\n_x0: {first}\n{}",
        steps.collect::<String>()
    )
}

#[test]
fn nesting_is_limited() {
    let shapes = [
        ("(", ")"),
        ("[", "]"),
        ("{a: ", "}"),
        ("a: ", ""),
        ("-", ""),
        ("\"\\(", ")\""),
        ("(1 & ", ")"),
        ("(1 | ", ")"),
        ("[", "][0]"),
    ];
    for (open, close) in shapes {
        let nest = |depth| format!("x: {}1{}", open.repeat(depth), close.repeat(depth));
        assert!(export(&nest(300)).is_ok(), "{open}");
        assert!(
            export(&nest(990)).map_or_else(
                |error| error.contains("./main.cue:"),
                |json| json.contains('1')
            ),
            "{open}"
        );
        assert_refused(&nest(100_000), "nested more than 1000 levels");
    }
    assert_refused(
        &format!("x: y{}", ".a".repeat(100_000)),
        "nested more than 1000 levels",
    );
    assert_refused(&chain("1", "[X]", 1100), "nested too deeply");
}

#[test]
fn long_chains_and_wide_expressions_work() {
    assert!(
        export(&chain("0", "X + 1", 10_000))
            .unwrap()
            .contains("10000")
    );
    assert!(
        export(&format!("x: 0{}", " + 1".repeat(100_000)))
            .unwrap()
            .contains("100000")
    );
    let alternatives: Vec<String> = (0..3000).map(|index| index.to_string()).collect();
    assert!(
        export(&format!("x: 2999\nx: {}", alternatives.join(" | ")))
            .unwrap()
            .contains("2999")
    );
    assert_refused(&chain("0", "X + 1", 30_000), "nested too deeply");
}

#[test]
fn expansion_is_limited() {
    assert_refused(&chain("\"0123456789\"", "X + X", 60), "string is longer");
    assert_refused(
        &chain("\"0123456789\"", "\"\\(X)\\(X)\"", 60),
        "string is longer",
    );
    assert_refused("x: \"ab\" * 9999999999999999999999", "string is longer");
    assert_refused(&chain("10", "X * X", 60), "exponent out of range");
    assert_refused("x: 1e999999999", "out of range");
    assert_refused(
        &chain("1", &format!("[{}]", "X,".repeat(100)), 9),
        "too many steps",
    );
}

#[test]
fn file_size_is_limited() {
    let root = directory(&[("main.cue", "a: 1\n")]);
    let file = std::fs::OpenOptions::new()
        .write(true)
        .open(root.path().join("main.cue"))
        .unwrap();
    file.set_len(200 << 20).unwrap();
    let errors = Program::load(root.path(), &LoadOptions::default())
        .err()
        .unwrap();
    assert_eq!(
        errors.to_string(),
        "file is larger than 128 MiB:\n    ./main.cue:1:1"
    );
}

#[test]
fn results_flow_down_a_chain_of_two_thousand_nodes() {
    let links = (1..2000).map(|index| {
        format!(
            "n{index}: #thing & {{size: n{0}.size + n{0}.result}}\n",
            index - 1
        )
    });
    let mut estate = Estate::new(&format!(
        "n0: #thing & {{size: 0}}\n{}",
        links.collect::<String>()
    ));
    assert_eq!(estate.value("n1999", "size"), "unknown");
    for node in estate.discovery.nodes.clone() {
        estate
            .evaluator
            .set_result(node.id, Some(vec![("result".to_owned(), number(1))]));
    }
    assert_eq!(estate.value("n1999", "size"), "1999");
}

#[test]
fn large_regular_expressions_count_in_steps() {
    // The strings use up most of the steps, which spares the test the compiling of many patterns.
    let program = |pattern: &str| {
        format!(
            r#"import ("list", "strings")
            a: [for i in list.Range(0, 5, 1) {{len(strings.Repeat("{}", 60000))}}]
            b: [for i in list.Range(0, 100, 1) {{"a" =~ "\(i){pattern}"}}]"#,
            "x".repeat(1000)
        )
    };
    assert_eq!(export(&program("a")).err(), None);
    assert_refused(&program(".{1000}"), "too many steps");
}

#[test]
fn a_finite_chain_is_no_cycle() {
    let program = r#"import "list"
        _s: {"0": {n: 0}, for i in list.Range(1, 110, 1) {"\(i)": {let p = _s["\(i-1)"], n: p.n + 1}}}
        _s["109"].n"#;
    assert_eq!(export(program).as_deref(), Ok("109\n"));
}

#[test]
fn a_structural_cycle_has_a_position_and_names_the_limit_that_it_met() {
    assert_eq!(
        export("a: b: a").unwrap_err(),
        "a.b: structural cycle:\n    ./main.cue:1:7"
    );
    assert_refused(
        "#X: {D=d: int, if d > 0 {n: #X & {d: D - 1}}}, x: #X & {d: 120}",
        "more than 100 rounds",
    );
}

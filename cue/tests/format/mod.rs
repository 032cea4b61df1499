//! The formatter. Each `.txt` file here holds inputs, separated by lines of `====`.

use std::fs;

use pravo_cue::format;

use crate::reference::cue;

fn formatted(source: &str) -> String {
    let output = format("a.cue", source).unwrap_or_else(|errors| panic!("{errors}\nin\n{source}"));
    assert_eq!(
        format("a.cue", &output).unwrap(),
        output,
        "a second pass changes it"
    );
    output
}

fn agrees_with_the_reference(inputs: &str) {
    let directory = tempfile::tempdir().unwrap();
    let inputs: Vec<(String, &str)> = (0..)
        .map(|index| format!("{index}.cue"))
        .zip(inputs.split("====\n"))
        .collect();
    for (name, source) in &inputs {
        fs::write(directory.path().join(name), source).unwrap();
    }
    cue(directory.path(), &["fmt", "--files", "."]).unwrap();
    for (name, source) in inputs {
        let expected = fs::read_to_string(directory.path().join(name)).unwrap();
        assert_eq!(formatted(source), expected, "for\n{source}");
    }
}

#[test]
fn spacing_agrees_with_the_reference() {
    agrees_with_the_reference(include_str!("spacing.txt"));
}

#[test]
fn line_breaks_agree_with_the_reference() {
    agrees_with_the_reference(include_str!("lines.txt"));
}

#[test]
fn comments_agree_with_the_reference() {
    agrees_with_the_reference(include_str!("comments.txt"));
}

#[test]
fn a_comment_survives_at_every_place_where_one_may_stand() {
    let source = r#"package p , import ( x "a" , "b" ) , X = [ N = string ] ? : a : Y = { let z = - f ( 1 , [ 2 , ... int ] ) . b [ 1 : 2 ] , for k , v in ( ( z ) ) if v { ( k ) : "\( v + 1 )" @a() } , ... } | 1"#;
    let mut places = 0;
    for (offset, _) in source.match_indices(' ') {
        for comment in [" // note\n", "\n// note\n", "\n\n// note\n\n"] {
            let commented = format!("{}{comment}{}", &source[..offset], &source[offset..]);
            match format("a.cue", &commented) {
                Ok(_) => {
                    assert_eq!(
                        formatted(&commented).matches("// note\n").count(),
                        1,
                        "{commented}"
                    );
                    places += 1;
                }
                Err(errors) => assert!(errors.to_string().contains("\n    a.cue:"), "{errors}"),
            }
        }
    }
    assert!(places > 100, "only {places} inputs parsed");
}

#[test]
fn what_the_reference_would_move_or_break_stays_in_place() {
    for source in [
        "a: 1 + // one\n\t2 + // two\n\t3\n",
        "if a {// why\n\tb: 1\n}\n",
        "a: [{\n\tb: 1\n\t// more\n}]\n",
        "import (\"a\", \"b\")\n",
        "a: < -1\n",
        "a: > =~\"b\"\n",
    ] {
        assert_eq!(formatted(source), source);
    }
}

#[test]
fn a_byte_order_mark_and_carriage_returns_are_dropped() {
    let source = "\u{feff}a:1 // one\r\nb: \"\"\"\r\n  x\r\n  \"\"\"\r\n";
    assert_eq!(formatted(source), "a: 1 // one\nb: \"\"\"\n\tx\n\t\"\"\"\n");
    assert_eq!(formatted(" \n\n"), "");
}

#[test]
fn a_syntax_error_has_a_position() {
    let error = |source| format("a.cue", source).unwrap_err().to_string();
    assert_eq!(
        error("\u{feff}\u{feff} a: 1\n"),
        "illegal byte order mark:\n    a.cue:1:4"
    );
    assert_eq!(
        error("a: 1\nb: }\n"),
        "expected operand, found '}':\n    a.cue:2:4"
    );
    assert_eq!(
        error("a: \"\"\"\n x\n  \"\"\"\n"),
        "non-matching whitespace for multiline string:\n    a.cue:2:1"
    );
    assert_eq!(
        error("a: \"\"\"\n\\\r\"x\n\"\"\""),
        "unknown escape sequence:\n    a.cue:2:2"
    );
}

#[test]
fn deep_nesting_is_formatted_or_refused_without_overflow() {
    let nested = |depth| format!("a: {}1{}\n", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(formatted(&nested(900)), nested(900));
    assert!(
        format("a.cue", &nested(100_000))
            .unwrap_err()
            .to_string()
            .contains("nested")
    );
}

//! Strings as CUE, in the form that is easiest to read.

use super::notation::quote;

/// Text, or an expression to interpolate.
pub enum Part<'a> {
    Text(&'a str),
    Expression(String),
}

/// The lines of a long string stand at the margin, for the formatter to indent.
pub fn string(parts: &[Part<'_>]) -> String {
    let spell = |text: &dyn Fn(&str) -> String, opening: &str| -> String {
        let part = |part: &Part<'_>| match part {
            Part::Text(plain) => text(plain),
            Part::Expression(code) => format!("{opening}({code})"),
        };
        parts.iter().map(part).collect()
    };
    let raw = spell(&str::to_owned, "");
    let is_visible = |c: char| (!c.is_control() || c == '\n') && c != '\u{feff}';
    let is_plain = raw.chars().all(is_visible) && !raw.contains("\"\"\"");
    if is_plain && raw.contains('\n') && !raw.contains(" \n") && !raw.ends_with(' ') {
        let body = spell(&|text| text.replace('\\', "\\\\"), "\\");
        return format!("\"\"\"\n{body}\n\"\"\"");
    }
    let needs_escapes = raw.contains(['"', '\\']);
    let confuses = raw.starts_with('"') || raw.ends_with(['"', '\\']) || raw.contains(['#', '\n']);
    if is_plain && needs_escapes && !confuses {
        return format!("#\"{}\"#", spell(&str::to_owned, "\\#"));
    }
    let escape = |text: &str| {
        let quoted = quote(text);
        quoted[1..quoted.len() - 1].to_owned()
    };
    format!("\"{}\"", spell(&escape, "\\"))
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use pravo_cue::{Evaluator, LoadOptions, Program};

    use super::*;

    #[test]
    fn every_form_evaluates_to_its_text_once_formatted() {
        let texts = [
            "",
            "a",
            "\"",
            "\\",
            "\n",
            "a\n",
            "\n\na",
            "a\n  b\n\n",
            " \n",
            "a\r\nb",
            "\t\n\t",
            "{\"a\": \"b\\n\"}",
            "\"#",
            "\\#(x)",
            "\\(x)",
            "\"\"",
            "a\n\"\"\"",
            "a\n\"",
            "a\\\n",
            "\u{feff}\u{0}é",
            "// a\n// b",
        ];
        for (before, after) in texts.iter().flat_map(|a| texts.iter().map(move |b| (a, b))) {
            let parts = [
                Part::Text(before),
                Part::Expression("x".into()),
                Part::Text(after),
            ];
            let cases = [
                (&parts[..], format!("{before}-{after}")),
                (&parts[..1], (*before).into()),
            ];
            for (parts, expected) in cases {
                let source = format!("x: \"-\"\na: {{\nb: [{}]\n}}\n", string(parts));
                let source = pravo_cue::format("a.cue", &source).expect(&source);
                let program = Program::from_sources(&[("a.cue", &source)], &LoadOptions::default());
                let json = Evaluator::new(Rc::new(program.unwrap())).export_json(Some("a.b[0]"));
                let found: String = serde_json::from_str(&json.unwrap()).unwrap();
                assert_eq!(found, expected, "{source}");
            }
        }
    }
}

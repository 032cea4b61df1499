//! The standard library. Each `.txt` file here holds one expression a line, which must give what
//! the reference gives: the same JSON text, and an integer exactly when that does. A prefix asks
//! for something else:
//!
//! - `~ ` the same numbers to 13 digits
//! - `! ` the same error message
//! - `? ` an error in both, however worded

mod limits;
mod unknowns;

use std::fmt::Write;
use std::fs;
use std::rc::Rc;

use pravo_cue::{Evaluator, LoadOptions, Program};
use serde_json::Value;

use crate::reference::cue;

const PACKAGES: [&str; 25] = [
    "crypto/ed25519",
    "crypto/hmac",
    "crypto/md5",
    "crypto/sha1",
    "crypto/sha256",
    "crypto/sha512",
    "encoding/base64",
    "encoding/csv",
    "encoding/hex",
    "encoding/json",
    "encoding/openapi",
    "encoding/yaml",
    "list",
    "math",
    "math/bits",
    "net",
    "path",
    "regexp",
    "strconv",
    "strings",
    "struct",
    "text/tabwriter",
    "text/template",
    "time",
    "uuid",
];

macro_rules! cases {
    ($($name:ident),*) => {
        const CASES: &[&str] = &[$(include_str!(concat!(stringify!($name), ".txt"))),*];

        mod agrees_with_the_reference {$(
            #[test]
            fn $name() {
                super::compare(include_str!(concat!(stringify!($name), ".txt")));
            }
        )*}
    };
}

cases!(
    crypto, encoding, list, math, net, openapi, path, regexp, strconv, strings, structs, text,
    time, yaml
);

fn short_name(package: &str) -> &str {
    package.rsplit('/').next().unwrap()
}

/// Each `package.Member` in a text.
fn selections(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"._#".contains(c));
    words.filter_map(|word| word.split('.').zip(word.split('.').skip(1)).next())
}

fn with_imports(body: &str) -> String {
    let used = |package: &&str| selections(body).any(|(name, _)| name == short_name(package));
    let imports = PACKAGES
        .into_iter()
        .filter(used)
        .map(|package| format!("import \"{package}\"\n"));
    imports.collect::<String>() + body
}

fn evaluator(body: &str) -> Result<Evaluator, String> {
    let program = Program::from_sources(&[("a.cue", &with_imports(body))], &LoadOptions::default());
    Ok(Evaluator::new(Rc::new(
        program.map_err(|errors| errors.to_string())?,
    )))
}

fn export(body: &str) -> Result<Value, String> {
    let json = evaluator(body)?
        .export_json(None)
        .map_err(|errors| errors.to_string())?;
    Ok(serde_json::from_str(&json).unwrap())
}

fn export_by_reference(source: &str) -> Result<Value, String> {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("a.cue"), source).unwrap();
    let json = cue(directory.path(), &["export", "--all-errors", "a.cue"])?;
    Ok(serde_json::from_str(&json).unwrap())
}

struct Case<'a> {
    name: String,
    mark: &'a str,
    expression: &'a str,
}

impl Case<'_> {
    fn must_fail(&self) -> bool {
        matches!(self.mark, "!" | "?")
    }

    fn source(&self) -> String {
        let Self {
            name, expression, ..
        } = self;
        if self.must_fail() {
            return format!("{name}: {expression}\n");
        }
        format!("{name}: {{result: {expression}, isInteger: (result & int) != _|_}}\n")
    }

    /// The message about this case in a report, without its path and positions.
    fn message<'r>(&self, report: &'r str) -> Option<&'r str> {
        let mut lines = report.lines().filter_map(|line| line.split_once(": "));
        let (_, message) = lines.find(|(path, _)| path.split('.').next() == Some(&self.name))?;
        Some(message.trim_end_matches(':'))
    }
}

/// A message may go on to give a detail that the reference leaves out.
fn says_as_much(ours: &str, expected: Option<&str>) -> bool {
    let rest = expected.and_then(|expected| ours.strip_prefix(expected));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(": "))
}

fn batch(cases: &[Case]) -> Result<Value, String> {
    export_by_reference(&with_imports(
        &cases.iter().map(Case::source).collect::<String>(),
    ))
}

fn compare(lines: &str) {
    let cases = lines.lines().enumerate().map(|(index, line)| {
        let marked = line
            .split_once(' ')
            .filter(|(mark, _)| ["!", "?", "~"].contains(mark));
        let (mark, expression) = marked.unwrap_or(("", line));
        Case {
            name: format!("line{}", index + 1),
            mark,
            expression,
        }
    });
    let (mut failing, passing): (Vec<_>, Vec<_>) = cases.partition(Case::must_fail);
    let mut differences = String::new();
    let mut differ = |case: &Case, how: String| {
        writeln!(differences, "{}: {}\n{how}", case.name, case.expression).unwrap();
    };
    let expected = batch(&passing).unwrap();
    for case in &passing {
        let name = &case.name;
        match export(&case.source()) {
            Ok(ours) => difference(&ours[name], &expected[name], case.mark == "~", "")
                .into_iter()
                .for_each(|how| differ(case, how)),
            Err(error) => differ(case, error),
        }
    }
    // The reference holds some errors back while there are others, so this takes a few rounds.
    while !failing.is_empty() {
        let report = batch(&failing).expect_err("these cases must fail");
        let mut reported: Vec<_> = failing
            .extract_if(.., |case| case.message(&report).is_some())
            .collect();
        if reported.is_empty() {
            // Some of its errors have no path, and can be attributed only to a case on its own.
            reported.extend(failing.pop());
            batch(&reported).expect_err(reported[0].expression);
        }
        for case in reported {
            let expected = case.message(&report);
            match export(&case.source()) {
                Err(ours)
                    if case
                        .message(&ours)
                        .is_some_and(|ours| case.mark == "?" || says_as_much(ours, expected)) => {}
                ours => differ(&case, format!("  ours:   {ours:?}\n  theirs: {expected:?}")),
            }
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

/// The first place where two values differ, in field order and the spelling of numbers too.
fn difference(ours: &Value, theirs: &Value, roughly: bool, path: &str) -> Option<String> {
    let inner = |ours, theirs, step| difference(ours, theirs, roughly, &format!("{path}.{step}"));
    let same = match (ours, theirs) {
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            return (0..ours.len()).find_map(|at| inner(&ours[at], &theirs[at], at.to_string()));
        }
        (Value::Object(ours), Value::Object(theirs)) if ours.keys().eq(theirs.keys()) => {
            return ours
                .keys()
                .find_map(|key| inner(&ours[key], &theirs[key], key.clone()));
        }
        (Value::Number(ours), Value::Number(theirs)) if roughly => {
            let (ours, theirs) = (ours.as_f64().unwrap(), theirs.as_f64().unwrap());
            (ours - theirs).abs() <= 1e-13 * theirs.abs()
        }
        (Value::Object(_), _) => false,
        _ => ours == theirs,
    };
    (!same).then(|| format!("  at {path}\n  ours:   {ours}\n  theirs: {theirs}"))
}

#[test]
fn every_member_of_every_package_has_a_case() {
    let mut source = PACKAGES
        .map(|package| format!("import \"{package}\"\n"))
        .concat();
    source += "members: {\n";
    for name in PACKAGES.map(short_name) {
        writeln!(source, "\"{name}\": [for member, _ in {name} {{member}}]").unwrap();
    }
    let listing = export_by_reference(&(source + "}")).unwrap();
    let passing = CASES
        .iter()
        .flat_map(|cases| cases.lines())
        .filter(|line| !line.starts_with(['!', '?']));
    let used: Vec<_> = passing.flat_map(selections).collect();
    for name in PACKAGES.map(short_name) {
        for member in listing["members"][name].as_array().unwrap() {
            assert!(
                used.contains(&(name, member.as_str().unwrap())),
                "no case for {name}.{member}"
            );
        }
    }
}

#[test]
fn openapi_takes_descriptions_from_comments() {
    let body =
        "schemas: {\n// About A.\n//\n//   More.\n#A: {\n// About c.\nb: c: int\n// Lost.\nd: #B\n}\n// About B.\n#B: int\n}
        text: openapi.MarshalSchema({version: \"3.0.0\"}, schemas)";
    assert_eq!(
        export(body).unwrap(),
        export_by_reference(&with_imports(body)).unwrap()
    );
}

#[test]
fn openapi_refuses_the_schemas_that_it_cannot_describe() {
    for schema in [
        "int | string",
        "{#B, a: 1}",
        "#B & {}",
        "null | #B",
        "[int]",
        "{#C: 1}",
        "{[=~\"a\"]: 1}",
        "!=1",
    ] {
        let call =
            format!("a: openapi.MarshalSchema({{version: \"3.0.0\"}}, {{#A: {schema}, #B: {{}}}})");
        assert!(
            export(&call)
                .unwrap_err()
                .contains("is not supported by pravo"),
            "{schema}"
        );
    }
}

#[test]
fn packages_that_are_left_out_are_refused_by_name() {
    for package in [
        "tool/exec",
        "tool/file",
        "tool/http",
        "encoding/toml",
        "html",
    ] {
        let error = export(&format!(
            "import \"{package}\"\na: {}.Member",
            short_name(package)
        ));
        let error = error.unwrap_err();
        assert!(
            error.contains(&format!("\"{package}\"")) && error.contains("not supported"),
            "{error}"
        );
    }
}

/// Where the reference is plainly wrong or crashes, the true value is given instead.
#[test]
fn known_faults_of_the_reference_are_not_copied() {
    for (expression, expected) in [
        ("math.Floor(1e40) == 1e40", true),
        ("math.MultipleOf(1e50, 3)", false),
        ("uuid.Valid(uuid.ns.DNS)", true),
        (r#"net.AddIP([1, 2, 3, 4], 1) == "1.2.3.5""#, true),
        (
            r#"yaml.Unmarshal("123456789012345678901") == 123456789012345678901"#,
            true,
        ),
    ] {
        assert_eq!(
            export(&format!("a: {expression}")).unwrap()["a"],
            expected,
            "{expression}"
        );
    }
}

/// Where the reference makes something up, there is an error instead.
#[test]
fn what_has_no_answer_is_an_error() {
    for (expression, reason) in [
        ("math.Sqrt(-1)", "invalid operation"),
        ("math.Log(0)", "the result is infinite"),
        (r#"strconv.ParseFloat("inf", 64)"#, "value out of range"),
        (r#"strconv.ParseNumber("1x")"#, "invalid syntax"),
        ("net.IPCIDR(1)", "cannot use 1"),
        ("list.Sort([2, 1], {x: _, y: _, less: 1})", "as bool"),
        ("list.Sort([2, 1], list.Comparer)", "incomplete value bool"),
        ("time.Unix(999999999999, 0)", "outside the years"),
        (
            r##"template.Execute(#"{{printf "%#g" 1.5}}"#, 1)"##,
            "%#g of float64 is not supported",
        ),
    ] {
        let error = export(&format!("a: {expression}")).unwrap_err();
        assert!(error.contains(reason), "{expression}: {error}");
    }
}

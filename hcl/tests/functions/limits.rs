//! What functions refuse, and how they say so.

use super::root::Root;

/// Checks that each call fails with a message, which `try` and `can` do not hide.
fn assert_beyond(root: &Root, cases: &[(&str, &str)]) {
    for (call, message) in cases {
        let error = root
            .evaluate(&format!("try({call}, null)"))
            .expect_err(call);
        assert!(error.to_string().contains(message), "{call}: {error}");
    }
}

#[test]
fn expansion_past_a_limit_is_refused() {
    const SIZE: &str = "larger than the limit of 256 MiB";
    let root = Root::new();
    let level = |n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(10));
    root.write(
        "aliases.yaml",
        "a0: &a0 x\n".to_owned() + &String::from_iter((1..12).map(level)),
    );
    root.write("deep.txt", "[".repeat(100_000));
    root.write("dashes.txt", "- ".repeat(1000));
    assert_beyond(
        &root,
        &[
            ("setproduct(range(1000), range(1000), range(1000))", SIZE),
            ("indent(1e12, \"a\\nb\")", SIZE),
            (
                "replace(format(\"%99999d\", 1), \"\", format(\"%99999d\", 1))",
                SIZE,
            ),
            ("join(format(\"%999999d\", 1), range(1000))", SIZE),
            ("yamldecode(file(\"aliases.yaml\"))", SIZE),
            (
                "format(\"%99999999999999999999s\", 1)",
                "above the limit of 1000000",
            ),
            ("format(\"%.1000001f\", 1)", "above the limit of 1000000"),
            ("jsondecode(file(\"deep.txt\"))", "limit of 256 levels"),
            ("yamldecode(file(\"deep.txt\"))", "limit of 256 levels"),
            ("yamldecode(file(\"dashes.txt\"))", "limit of 256 levels"),
            ("jsondecode(\"1e999999\")", "out of range"),
            ("tonumber(\"12345e67890\")", "out of range"),
            ("sum([\"1e99999\"])", "out of range"),
            ("format(\"%d\", \"1e99999\")", "out of range"),
            ("lookup(tomap({a = 1}), \"b\", \"1e99999\")", "out of range"),
            ("parseint(format(\"%099999d\", 1), 10)", "over 65536 digits"),
            (
                "fileset(\".\", replace(\"...........\", \".\", \"{a,b}\"))",
                "limit of 1024 patterns",
            ),
            (
                "regex(\"${replace(format(\"%999d\", 1), \" \", \"(\")}${replace(format(\"%999d\", 1), \" \", \")\")}\", \"\")",
                "too deeply nested",
            ),
        ],
    );
}

#[test]
fn what_tofu_would_get_wrong_or_only_tofu_has_is_refused() {
    assert_beyond(
        &Root::new(),
        &[
            ("urldecode(\"%ff\")", "not UTF-8"),
            (
                "cidrsubnet(\"10.0.0.0/8\", 8, -1)",
                "8 new bits leave no subnet -1",
            ),
            ("cidrhost(\"::ffff:10.0.0.0/120\", 1)", "write 10.0.0.0/24"),
            (
                "textencodebase64(\"a\", \"IBM037\")",
                "does not support the encoding",
            ),
        ],
    );
}

#[test]
fn an_error_names_the_argument_and_the_cause() {
    let root = Root::new();
    for (call, message) in [
        (
            "cidrsubnet(\"10.0.0.0/24\", 2, 4)",
            "\"netnum\" of cidrsubnet: 2 new bits leave no subnet 4",
        ),
        (
            "format(\"%d\", 1.5)",
            "\"args\" of format: for %d, a whole number is required",
        ),
        (
            "jsondecode(\"[1,\\n ?]\")",
            "at line 2, column 2 of the JSON, a value is expected",
        ),
        (
            "yamldecode(\"a: 1\\nb\")",
            "on line 2 of the YAML, a key has no colon after it",
        ),
        (
            "csvdecode(\"a,b\\n1\")",
            "on line 2 of the CSV, there are 1 fields for 2 columns",
        ),
        (
            "file(\"none\")",
            "\"path\" of file: there is no file \"none\"",
        ),
        ("lookup({}, \"\\u001b\")", "there is no key \"\\u{1b}\""),
    ] {
        let error = root.evaluate(call).expect_err(call).to_string();
        assert!(error.contains(message), "{call}: {error}");
    }
}

#[test]
fn an_error_never_shows_a_sensitive_value() {
    let root = Root::new();
    for call in [
        "file(S)",
        "parseint(S, 10)",
        "cidrhost(S, 1)",
        "lookup({}, S)",
        "timeadd(S, \"1h\")",
        "templatestring(\"$${tonumber(a)}\", { a = S })",
        "templatestring(\"$${${S}}\", {})",
    ] {
        let call = call.replace('S', "sensitive(strrev(\"terces\"))");
        let error = root.evaluate(&call).expect_err(&call).to_string();
        assert!(!error.contains("secret"), "{call}: {error}");
    }
}

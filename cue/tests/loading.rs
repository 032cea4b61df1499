//! Packages, imports, tags and encodings.

use std::path::Path;
use std::rc::Rc;

use pravo_cue::{Evaluator, LoadOptions, Program, module_root, scan};

use crate::support::{directory, evaluator, export, reference};

const MODULE: (&str, &str) = (
    "cue.mod/module.cue",
    "module: \"example.com/m@v0\"\nlanguage: version: \"v0.16.1\"\n",
);

fn load(directory: &Path, options: &LoadOptions) -> Result<String, String> {
    let program = Program::load(directory, options).map_err(|errors| errors.to_string())?;
    Evaluator::new(Rc::new(program))
        .export_json(None)
        .map_err(|errors| errors.to_string())
}

fn refusal(files: &[(&str, &str)]) -> String {
    load(directory(files).path(), &LoadOptions::default()).unwrap_err()
}

fn tagged(tags: &[&str]) -> LoadOptions {
    let pairs = tags
        .iter()
        .map(|tag| tag.split_once('=').unwrap_or((tag, "")));
    LoadOptions {
        tags: pairs
            .map(|(name, value)| (name.into(), value.into()))
            .collect(),
        ..LoadOptions::default()
    }
}

#[test]
fn packages_load_as_with_the_reference() {
    let root = directory(&[
        MODULE,
        ("shared.cue", "package app\nabove: 1\n_own: 2"),
        (
            "app/a.cue",
            "package app\nimport (\n\"example.com/m/lib\"\nv \"other.org/x-y:vendored\"\n)\nz: lib.#T & {_own: 3}\nw: v",
        ),
        (
            "app/b.cue",
            "package app\nlet lib = 4\nb: [above, _own, z.out, lib]",
        ),
        ("app/_skipped.cue", "package app\nabove: 0"),
        ("app/c_test.cue", "package app\nabove: 0"),
        ("app/d.cue", "@ignore()\npackage app\nabove: 0"),
        ("lib/lib.cue", "package lib\n#T: {_own: 5, out: _own}"),
        ("lib/other.cue", "package other\n#T: 1"),
        ("cue.mod/gen/other.org/x-y/g.cue", "package vendored\ng: 1"),
        (
            "cue.mod/pkg/other.org/x-y/p.cue",
            "package vendored\np: g + 1",
        ),
        (
            "cue.mod/usr/other.org/x-y/u.cue",
            "package vendored\nu: p + 1",
        ),
    ]);
    let app = root.path().join("app");
    assert_eq!(
        load(&app, &LoadOptions::default()).unwrap(),
        reference(&app, &["export"]).unwrap()
    );
    assert_eq!(module_root(&app), root.path().canonicalize().ok());
    let program = Program::load(&app, &LoadOptions::default()).unwrap();
    let paths: Vec<&str> = program
        .files()
        .map(|(path, _)| path)
        .filter(|path| !path.contains("x-y"))
        .collect();
    assert_eq!(paths, ["../lib/lib.cue", "../shared.cue", "a.cue", "b.cue"]);
}

#[test]
fn an_expression_names_the_fields_that_embeddings_and_comprehensions_make() {
    let source = "{a: 1}\nif true {b: 2}\nfor k in [\"c\"] {(k): 3}\nif false {d: 4}\n";
    let root = directory(&[("main.cue", source)]);
    let both = |expression| {
        let ours = evaluator(source).unwrap().export_json(Some(expression));
        let arguments = ["export", "main.cue", "-e", expression];
        (ours.ok(), reference(root.path(), &arguments).ok())
    };
    let sum = Some("6\n".to_owned());
    assert_eq!(both("a + b + c"), (sum.clone(), sum));
    assert_eq!(both("d"), (None, None));
}

#[test]
fn tags_inject_as_with_the_reference() {
    let main = r#"package p
        env: *"dev" | string @tag(env,short=prod|test)
        count: *0 | int @tag(count,type=int)
        deep: ratio: *0 | number @tag(ratio,type=number)
        on: *false | bool @tag(on,type=bool)"#;
    let root = directory(&[
        ("main.cue", main),
        ("extra.cue", "@if(extra && !prod)\npackage p\nmore: 1"),
    ]);
    let cases: [&[&str]; 9] = [
        &[],
        &["env=a b", "count=-3", "ratio=1.50", "on=true"],
        &["prod"],
        &["extra"],
        &["extra", "prod"],
        &["count=x"],
        &["count=1.5"],
        &["on=maybe"],
        &["env=a", "env=b"],
    ];
    for tags in cases {
        let arguments: Vec<&str> = ["export"]
            .into_iter()
            .chain(tags.iter().flat_map(|tag| ["-t", tag]))
            .collect();
        assert_eq!(
            load(root.path(), &tagged(tags)).ok(),
            reference(root.path(), &arguments).ok(),
            "{tags:?}"
        );
    }
    assert_eq!(
        load(root.path(), &tagged(&["k=v"])),
        reference(root.path(), &["export", "-t", "k=v"])
    );
}

#[test]
fn variables_fill_tags_that_were_not_given() {
    let root = directory(&[(
        "main.cue",
        "package p\n*\"none\" | _os, _os: string @tag(system,var=os)\n_os",
    )]);
    let vars = Some([("os".to_owned(), "plan9".to_owned())].into());
    assert_eq!(
        load(
            root.path(),
            &LoadOptions {
                vars: vars.clone(),
                ..tagged(&[])
            }
        )
        .unwrap(),
        "\"plan9\"\n"
    );
    assert_eq!(
        load(
            root.path(),
            &LoadOptions {
                vars,
                ..tagged(&["system=x"])
            }
        )
        .unwrap(),
        "\"x\"\n"
    );
    assert_eq!(load(root.path(), &tagged(&[])).unwrap(), "\"none\"\n");
}

#[test]
fn what_cannot_be_loaded_is_named() {
    let main = |text| {
        refusal(&[
            MODULE,
            ("main.cue", text),
            ("a/a.cue", "package a\nimport \"example.com/m/a\"\nx: a.y"),
        ])
    };
    assert!(
        main("import \"tool/exec\"")
            .starts_with("builtin package \"tool/exec\" is undefined or not supported")
    );
    assert!(
        main("import \"example.org/far\"").starts_with("cannot find package \"example.org/far\"")
    );
    assert!(main("import \"example.com/m/../x\"").starts_with("invalid import path"));
    assert!(main("import \"example.com/m/a\"").starts_with("package import cycle not allowed"));
    assert!(main("@experiment(try)\npackage p").starts_with("experiment \"try\" is not supported"));
    assert!(main("a: [{b: 1 @tag(b)}]").contains("@tag not allowed within lists"));
    assert_eq!(
        refusal(&[("a.cue", "package p"), ("b.cue", "x: 1")]),
        "b.cue has no package clause; the other files are package p"
    );
    assert!(
        refusal(&[("a.cue", "package p"), ("b.cue", "package q")])
            .starts_with("found packages \"p\" (a.cue) and \"q\"")
    );
    assert_eq!(
        refusal(&[("notes.txt", "")]),
        "no CUE files in this directory"
    );
}

#[test]
fn excluded_files_are_not_read() {
    let root = directory(&[("a.cue", "package p\na: 1"), ("lock.cue", "not CUE {")]);
    assert!(
        load(
            root.path(),
            &LoadOptions {
                exclude: vec!["lock.cue".into()],
                ..LoadOptions::default()
            }
        )
        .is_ok()
    );
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    for clean in [
        "a: 1 // note\nb: \"\"\"\n\tx\n\n\ty\n\tz\n\t\"\"\"\nc: [\n\t1,\n]\n",
        "a: 1 & 2\nb: 3 & 4\n",
    ] {
        assert_eq!(
            export(&format!("\u{feff}{}", clean.replace('\n', "\r\n"))),
            export(clean)
        );
    }
}

#[test]
fn other_encodings_are_named() {
    let root = directory(&[]);
    let refusal = |bytes: Vec<u8>| {
        std::fs::write(root.path().join("main.cue"), bytes).unwrap();
        load(root.path(), &LoadOptions::default()).unwrap_err()
    };
    for text in ["\u{feff}a: 1", "a: 1"] {
        assert!(
            refusal(text.encode_utf16().flat_map(u16::to_le_bytes).collect()).contains("UTF-16")
        );
        assert!(
            refusal(text.encode_utf16().flat_map(u16::to_be_bytes).collect()).contains("UTF-16")
        );
    }
    assert_eq!(
        refusal(b"// all\ra: 1\r".to_vec()),
        "lines end in a carriage return alone; save the file with LF or CRLF:\n    ./main.cue:1:7"
    );
    assert_eq!(
        refusal(b"a: 1\nb: \"\xe9\"".to_vec()),
        "illegal UTF-8 encoding:\n    ./main.cue:2:5"
    );
}

#[test]
fn a_large_generated_package_is_read_only_where_it_is_used() {
    let filler = (0..3000).map(|index| {
        format!("t{index}: {{\n// a {{ comment\nx: \"}}\\(\"}}\")\" @a({{}})\nbroken: 1 & 2\n}}\n")
    });
    let package = format!(
        "package big\n#P: {{size: *1 | int, #R: {{\n{}used: {{n: size, name?: string}}\n}}}}",
        filler.collect::<String>()
    );
    let run = |body: &str| {
        let main = format!("import \"x.org/big\"\n_p: big.#P & {{size: 2}}\n{body}");
        load(
            directory(&[
                ("cue.mod/gen/x.org/big/g.cue", &package),
                ("main.cue", &main),
            ])
            .path(),
            &LoadOptions::default(),
        )
    };
    assert_eq!(run("_p.#R.used.n").unwrap(), "2\n");
    assert_eq!(run("_p.#R.t7.x").unwrap(), "\"}}\"\n");
    assert_eq!(run("len(_p.#R)").unwrap(), "3001\n");
    assert!(
        run("a: _p.#R.used & {nmae: 1}")
            .unwrap_err()
            .ends_with("did you mean name?")
    );
    assert!(
        run("a: _p.#R.usde")
            .unwrap_err()
            .ends_with("did you mean used?")
    );
    assert!(
        run("a: _p.#R.t7")
            .unwrap_err()
            .contains("conflicting values")
    );
    assert!(
        run("_p: #R: used: name: \"x\"\na: _p.#R.used & {name: \"y\"}")
            .unwrap_err()
            .contains("conflicting values")
    );
}

#[test]
fn a_scan_finds_uses_of_packages_that_do_not_exist() {
    let root = directory(&[
        MODULE,
        (
            "a.cue",
            "package p\nimport (\nn \"x.org/null:null_\"\n\"example.com/m/lib\"\n)\n$a: n.#Provider & {$version: \"1\"}\n$b: n.#Provider\nc: lib.c",
        ),
        ("b.cue", "package p\n$b: $path: \"bin\""),
        (
            "lib/lib.cue",
            "package lib\nimport \"x.org/time\"\nc: {time.#Provider, $version: \"2\"}",
        ),
    ]);
    let found = scan(root.path(), &LoadOptions::default()).unwrap();
    let imports: Vec<&str> = found
        .imports
        .iter()
        .map(|import| import.path.as_str())
        .collect();
    assert_eq!(imports, ["x.org/null", "example.com/m/lib", "x.org/time"]);
    let providers = found
        .uses
        .iter()
        .filter(|found| found.selector == "#Provider");
    let providers: Vec<String> = providers
        .map(|found| format!("{} {} {:?}", found.position, found.import, found.literals))
        .collect();
    assert_eq!(
        providers,
        [
            r#"./a.cue:6:5 x.org/null [("$version", "1")]"#,
            r#"./a.cue:7:5 x.org/null [("$path", "bin")]"#,
            r#"./lib/lib.cue:3:5 x.org/time [("$version", "2")]"#,
        ]
    );
}

#[test]
fn a_scan_follows_vendored_packages_but_not_generated_ones() {
    let root = directory(&[
        MODULE,
        ("a.cue", "package p\nimport \"x.org/lib\"\na: lib.a"),
        (
            "cue.mod/pkg/x.org/lib/a.cue",
            "package lib\nimport \"x.org/time\"\na: time.#Provider",
        ),
        (
            "cue.mod/usr/x.org/lib/b.cue",
            "package lib\nimport \"x.org/tls\"\nb: tls.#Provider",
        ),
        ("cue.mod/gen/x.org/time/a.cue", "not CUE {"),
    ]);
    let found = scan(root.path(), &LoadOptions::default()).unwrap();
    let imports: Vec<&str> = found.uses.iter().map(|found| &*found.import).collect();
    assert_eq!(imports, ["x.org/lib", "x.org/time", "x.org/tls"]);
}

//! The rules of this folder, which the compiler does not check.

use std::fs;
use std::path::PathBuf;

use pravo_harness::tools;
use regex::Regex;

use crate::support::sources::rust_files;

fn top() -> PathBuf {
    tools::repository().join("tests/cli")
}

/// Cargo ignores a file that no module declares, so its tests would silently never run.
#[test]
fn no_file_is_left_out() {
    let main = top().join("main.rs");
    for file in rust_files(&top()).into_iter().filter(|file| *file != main) {
        let module = if file.ends_with("mod.rs") {
            file.parent().unwrap()
        } else {
            &file
        };
        let parent = match module.parent().unwrap() {
            folder if folder == top() => main.clone(),
            folder => folder.join("mod.rs"),
        };
        let declaration = format!("mod {};", module.file_stem().unwrap().display());
        let text = fs::read_to_string(parent).unwrap_or_default();
        assert!(
            text.lines()
                .any(|line| line.trim_start_matches("pub ") == declaration),
            "{} is not a module",
            file.display()
        );
    }
}

/// A module that exports nothing cannot lend its helpers to another.
#[test]
fn only_support_shares_helpers() {
    let export = Regex::new(r"(?m)^\s*pub[ (].*").unwrap();
    let support = top().join("support");
    for file in rust_files(&top()) {
        if !file.starts_with(&support) {
            let text = fs::read_to_string(&file).unwrap();
            let exported = export.find(&text).map(|found| found.as_str());
            assert_eq!(exported, None, "{} exports a helper", file.display());
        }
    }
}

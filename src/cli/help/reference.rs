//! `docs/commands.md`, and the checks that keep it and the examples true.

#![expect(
    clippy::disallowed_methods,
    reason = "the test rewrites the page when asked to"
)]

use clap::Command;

use super::{examples, grammar, parse};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");

const OPENING: &str = "# Commands

This page is the help of each command. `PRAVO_WRITE_DOCS=1 scripts/test --lib reference` writes it from the code.

A long flag takes one dash or two. The global flags go with every command. [Planning and applying](applying.md#exit-codes)
has the exit codes.
";

/// Every command with its words, the root first.
fn commands() -> Vec<(String, Command)> {
    fn descend(command: &Command, words: &str, found: &mut Vec<(String, Command)>) {
        found.push((words.to_owned(), command.clone()));
        for inner in command.get_subcommands().filter(|c| c.get_name() != "help") {
            descend(
                inner,
                format!("{words} {}", inner.get_name()).trim_start(),
                found,
            );
        }
    }
    let (mut root, mut found) = (grammar(), Vec::new());
    root.build();
    descend(&root, "", &mut found);
    found
}

#[test]
fn every_command_has_examples_that_parse_and_every_argument_has_help() {
    for (words, command) in commands() {
        assert!(!examples(&words).is_empty(), "{words} has no example");
        for (typed, _) in examples(&words) {
            assert!(typed.starts_with(&format!("pravo {words}")), "{typed}");
            let arguments: Vec<_> = typed.split(' ').map(Into::into).collect();
            parse(grammar(), &arguments, clap::ColorChoice::Never)
                .unwrap_or_else(|error| panic!("{typed}: {error}"));
        }
        for argument in command.get_arguments() {
            assert!(
                argument.get_help().is_some(),
                "{words}: {argument} has no help"
            );
        }
    }
}

#[test]
fn the_reference_is_current() {
    let mut page = OPENING.to_owned();
    for (words, mut command) in commands() {
        let help = command.render_help().to_string();
        let paragraphs = help.trim_end().split("\n\n");
        let own = paragraphs.filter(|text| words.is_empty() || !text.starts_with("Global flags:"));
        let (title, own) = (format!("pravo {words}"), own.collect::<Vec<_>>());
        page += &format!(
            "\n## {}\n\n```text\n{}\n```\n",
            title.trim_end(),
            own.join("\n\n")
        );
    }
    if std::env::var_os("PRAVO_WRITE_DOCS").is_some() {
        std::fs::write(PAGE, &page).unwrap();
    }
    let written = std::fs::read_to_string(PAGE).unwrap_or_default();
    assert!(
        written == page,
        "run PRAVO_WRITE_DOCS=1 scripts/test --lib reference"
    );
}

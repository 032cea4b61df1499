//! The grammar with its examples, which help, completions and the reference are all made from.

mod habits;
#[cfg(test)]
mod reference;

use std::ffi::OsString;

use clap::builder::styling::Styles;
use clap::{ColorChoice, Command, CommandFactory, FromArgMatches};

pub use self::habits::check_cue_flags;
use super::args::Cli;

/// Paragraphs, each but the first under the `[words]` of its command.
const EXAMPLES: &str = include_str!("examples.txt");

pub fn grammar() -> Command {
    with_examples(Cli::command(), "")
}

/// Parses with `plain`, the grammar without examples. Only an error or a request for help builds the
/// full one.
pub fn parse(
    plain: Command,
    arguments: &[OsString],
    colour: ColorChoice,
) -> Result<Cli, clap::Error> {
    habits::check(arguments)?;
    let matches_of = |grammar: Command| grammar.color(colour).try_get_matches_from(arguments);
    // To clap a request for help is an error, and only help needs the examples.
    let matches = matches_of(plain).or_else(|_| matches_of(grammar()));
    let matches = matches.map_err(|error| habits::explain_selection(arguments, error))?;
    Cli::from_arg_matches(&matches)
}

fn with_examples(command: Command, words: &str) -> Command {
    let examples = examples(words);
    let width = examples
        .iter()
        .map(|(typed, _)| typed.len())
        .max()
        .unwrap_or(0);
    let heading = *Styles::default().get_header();
    let mut text = format!("{heading}Examples:{heading:#}");
    for (typed, remark) in examples {
        text += &match remark {
            Some(remark) => format!("\n  {typed:width$}  # {remark}"),
            None => format!("\n  {typed}"),
        };
    }
    command.after_help(text).mut_subcommands(|inner| {
        let words = format!("{words} {}", inner.get_name());
        with_examples(inner, words.trim_start())
    })
}

/// Each command line, and the remark beside it.
fn examples(words: &str) -> Vec<(&'static str, Option<&'static str>)> {
    let heading = format!("[{words}]\n");
    let mut paragraphs = EXAMPLES.split("\n\n");
    let paragraph = match words {
        "" => paragraphs.next(),
        _ => paragraphs.find_map(|paragraph| paragraph.strip_prefix(&heading)),
    };
    let example = |line: &'static str| match line.split_once(" # ") {
        Some((typed, remark)) => (typed, Some(remark)),
        None => (line, None),
    };
    paragraph.unwrap_or_default().lines().map(example).collect()
}

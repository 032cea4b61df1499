//! Source text to its canonical layout, which is that of `cue fmt`.
//!
//! The author decides where lines break; the formatter decides indentation, alignment, commas
//! and most spaces. [`declaration`] and [`expression`] walk the tree and say what may stand
//! before each token. [`writer`] settles that against the source and carries every comment
//! along, and [`page`] aligns the result.

mod declaration;
mod expression;
mod literal;
mod page;
mod writer;

use crate::syntax::{Depth, SyntaxError, parse_file};
use crate::{Errors, Position, limits};
use writer::{Formatted, Writer};

const PASSES: usize = 8;

/// Formats one file. The result has no byte order mark and its lines end in a line feed.
pub fn format(file_name: &str, source: &str) -> Result<String, Errors> {
    if source.len() > limits::FILE_SIZE {
        let message = format!("{file_name} is larger than {} bytes", limits::FILE_SIZE);
        return Err(Errors::single(message, None));
    }
    // A second mark is an error, which it would no longer be once it came first.
    let lines = source
        .strip_prefix('\u{feff}')
        .filter(|rest| !rest.starts_with('\u{feff}'))
        .unwrap_or(source)
        .split('\n');
    let mut source = lines
        .map(|line| line.trim_end_matches('\r'))
        .collect::<Vec<_>>()
        .join("\n");
    let mut formatted = lay_out(&source).map_err(|error| locate(file_name, &source, error))?;
    // The caller overwrites the user's file, so the result is read back first. That also settles
    // the rare layout that depends on a line break which the pass before made or removed.
    for _ in 0..PASSES {
        if formatted.text == source {
            return Ok(source);
        }
        source = formatted.text;
        match lay_out(&source) {
            Ok(again) if again.content == formatted.content => formatted = again,
            _ => break,
        }
    }
    let message = format!("{file_name}: cannot be formatted without changing its meaning");
    Err(Errors::single(message, None))
}

fn lay_out(source: &str) -> Result<Formatted, SyntaxError> {
    let file = parse_file(source, Depth::Whole)?;
    let mut writer = Writer::new(source, &file.comments);
    writer.file(&file)?;
    Ok(writer.finish())
}

fn locate(file_name: &str, source: &str, error: SyntaxError) -> Errors {
    let before = &source.as_bytes()[..source.len().min(error.offset as usize)];
    Errors::single(error.message, Some(Position::after(file_name, before)))
}

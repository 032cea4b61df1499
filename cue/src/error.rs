//! Errors as they are shown: a path, a rule and positions.

use std::fmt;

use crate::Read;

/// A place in a file. Lines and columns count from 1, columns in bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

impl Position {
    /// The position that follows the bytes `before`, in a text that is not part of a program.
    pub(crate) fn after(file: &str, before: &[u8]) -> Self {
        let start = memchr::memrchr(b'\n', before).map_or(0, |end| end + 1);
        Self {
            file: file.to_owned(),
            line: memchr::memchr_iter(b'\n', before).count() as u32 + 1,
            column: (before.len() - start) as u32 + 1,
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}:{}", self.file, self.line, self.column)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Diagnostic {
    pub path: String,
    /// The path without the names that were computed from what nodes gave.
    pub masked_path: Option<String>,
    pub message: String,
    /// The message without concrete values, if it quotes any.
    pub masked: Option<String>,
    pub positions: Vec<Position>,
    pub suggestion: Option<String>,
    pub incomplete: bool,
    pub reads: Vec<Read>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>, position: Option<Position>) -> Self {
        Self {
            message: message.into(),
            positions: Vec::from_iter(position),
            ..Self::default()
        }
    }

    fn write(&self, mask: bool, out: &mut impl fmt::Write) -> fmt::Result {
        let path = self
            .masked_path
            .as_ref()
            .filter(|_| mask)
            .unwrap_or(&self.path);
        let message = self
            .masked
            .as_ref()
            .filter(|_| mask)
            .unwrap_or(&self.message);
        if !path.is_empty() {
            write!(out, "{path}: ")?;
        }
        out.write_str(message)?;
        if !self.positions.is_empty() {
            out.write_char(':')?;
        }
        for position in &self.positions {
            write!(out, "\n    {position}")?;
        }
        match &self.suggestion {
            Some(name) => write!(out, "\n    did you mean {name}?"),
            None => Ok(()),
        }
    }
}

/// One or more errors. They display in CUE's form, without a final line break.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Errors(pub(crate) Vec<Diagnostic>);

impl Errors {
    pub(crate) fn single(message: impl Into<String>, position: Option<Position>) -> Self {
        Self(vec![Diagnostic::new(message, position)])
    }

    /// Whether every error is a value that is not concrete yet, and none is a conflict.
    pub fn is_incomplete(&self) -> bool {
        self.0.iter().all(|diagnostic| diagnostic.incomplete)
    }

    /// The reads behind the values that the errors quote.
    pub fn reads(&self) -> Vec<Read> {
        let mut reads: Vec<Read> = self
            .0
            .iter()
            .flat_map(|diagnostic| diagnostic.reads.iter().cloned())
            .collect();
        reads.sort();
        reads.dedup();
        reads
    }

    /// The displayed text with concrete values and computed labels left out.
    pub fn masked(&self) -> String {
        let mut text = String::new();
        let _ = self.write(true, &mut text);
        text
    }

    /// Whether both display the same paths, messages, suggestions and positions, leaving aside the
    /// positions in the file named `file`.
    pub fn eq_ignoring_positions_in(&self, other: &Errors, file: &str) -> bool {
        let is_elsewhere = |position: &&Position| position.file != file;
        let same = |(ours, theirs): (&Diagnostic, &Diagnostic)| {
            let our_positions = ours.positions.iter().filter(is_elsewhere);
            ours.path == theirs.path
                && ours.message == theirs.message
                && ours.suggestion == theirs.suggestion
                && our_positions.eq(theirs.positions.iter().filter(is_elsewhere))
        };
        self.0.len() == other.0.len() && self.0.iter().zip(&other.0).all(same)
    }

    /// Adds the errors of `other` that are not here yet.
    pub fn merge(&mut self, other: Errors) {
        for diagnostic in other.0 {
            let same = |known: &Diagnostic| {
                known.path == diagnostic.path
                    && known.message == diagnostic.message
                    && known.positions == diagnostic.positions
            };
            if !self.0.iter().any(same) {
                self.0.push(diagnostic);
            }
        }
    }

    fn write(&self, mask: bool, out: &mut impl fmt::Write) -> fmt::Result {
        for (index, diagnostic) in self.0.iter().enumerate() {
            if index > 0 {
                out.write_char('\n')?;
            }
            diagnostic.write(mask, out)?;
        }
        Ok(())
    }
}

impl fmt::Display for Errors {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(false, formatter)
    }
}

impl std::error::Error for Errors {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_positions_in_the_named_file_are_ignored() {
        let error = |message: &str, file: &str, before: &str| {
            Errors::single(message, Some(Position::after(file, before.as_bytes())))
        };
        let same = |left: Errors, right| left.eq_ignoring_positions_in(&right, "plan");
        assert!(same(error("a", "plan", ""), error("a", "plan", "x")));
        assert!(!same(error("a", "plan", ""), error("b", "plan", "")));
        assert!(!same(error("a", "policy", ""), error("a", "policy", "x")));

        let mut two = error("a", "plan", "");
        two.merge(error("b", "plan", ""));
        assert!(!same(error("a", "plan", ""), two));
    }
}

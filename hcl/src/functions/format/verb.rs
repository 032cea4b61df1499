//! The syntax of a verb: `%`, flags, a width, a precision, a value's position, and a letter.

use std::fmt;

use crate::functions::support::{Outcome, past_limit, refuse};

/// The greatest width or precision, which is also Go's for numbers.
const WIDEST: usize = 1_000_000;

pub(super) struct Verb<'a> {
    source: &'a str,
    flags: &'a str,
    pub width: usize,
    pub precision: Option<usize>,
    /// Which value to format, counted from zero, if not the next one.
    pub index: Option<usize>,
    pub letter: char,
}

impl<'a> Verb<'a> {
    /// Reads a verb from the text after its `%`, and gives what follows it.
    pub fn parse(text: &'a str) -> Outcome<(Self, &'a str)> {
        let malformed = || {
            let start: String = text.chars().take(8).collect();
            let message = format!(
                "no verb starts {:?}; write %% for a plain %",
                format!("%{start}")
            );
            refuse(0, message)
        };
        let mut rest = text.trim_start_matches(['0', '#', '-', '+', ' ']);
        let flags = &text[..text.len() - rest.len()];
        let width = number(&mut rest);
        let (mut precision, mut index) = (None, None);
        if let Some(after) = rest.strip_prefix('.') {
            rest = after;
            precision = Some(number(&mut rest));
        }
        if let Some(after) = rest.strip_prefix('[') {
            rest = after;
            let position = number(&mut rest);
            if position == 0 || after.starts_with('0') || !rest.starts_with(']') {
                return malformed();
            }
            (index, rest) = (Some(position - 1), &rest[1..]);
        }
        let Some(letter) = rest.chars().next().filter(char::is_ascii_alphabetic) else {
            return malformed();
        };
        if width.max(precision.unwrap_or(0)) > WIDEST {
            return past_limit(
                0,
                format!("a width or precision is above the limit of {WIDEST}"),
            );
        }
        let (source, rest) = text.split_at(text.len() - rest.len() + 1);
        let verb = Self {
            source,
            flags,
            width,
            precision,
            index,
            letter,
        };
        Ok((verb, rest))
    }

    pub fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }
}

impl fmt::Display for Verb<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.source)
    }
}

/// Takes digits from the start of a text. None at all are zero.
fn number(text: &mut &str) -> usize {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    *text = rest;
    format!("0{digits}").parse().unwrap_or(usize::MAX)
}

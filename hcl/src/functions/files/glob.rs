//! The patterns of `fileset`: `*`, `**`, `?`, `[a-z]`, `[^a-z]`, `{a,b}` and `\`.
//!
//! Only the directories that a pattern can match in are read.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;

use super::path;
use crate::functions::support::{Outcome, past_limit, refuse};
use crate::{FileKind, Host};

/// How many patterns the braces of one may stand for.
const MOST_ALTERNATIVES: usize = 1024;
/// How many names in directories one call may look at. A loop of links ends here too.
const MOST_ENTRIES: usize = 1_000_000;

/// What a pattern asks of one name in a path.
enum Segment {
    Literal(String),
    Wildcard(Regex),
    /// `**`, which stands for any number of directories.
    Recursive,
}

/// The regular files that match, as clean paths.
pub fn files(host: &(impl Host + ?Sized), pattern: &str) -> Outcome<BTreeSet<String>> {
    let (mut files, mut entries) = (BTreeSet::new(), 0);
    // As in OpenTofu, what cannot be read has no files.
    let kind = |path: &str| host.file_kind(Path::new(path)).ok().flatten();
    for pattern in alternatives(pattern)? {
        let segments = pattern.split('/').map(segment);
        let mut segments = segments.collect::<Outcome<Vec<_>>>()?;
        if let Some(Segment::Recursive) = segments.last() {
            segments.push(segment("*")?);
        }
        let start = if pattern.starts_with('/') { "/" } else { "." };
        let mut pending = vec![(start.to_owned(), &segments[..])];
        while let Some((place, segments)) = pending.pop() {
            let (wanted, rest) = match segments {
                [] => {
                    files.extend((kind(&place) == Some(FileKind::File)).then_some(place));
                    continue;
                }
                [Segment::Literal(name), rest @ ..] => {
                    pending.push((path::join(&place, name), rest));
                    continue;
                }
                _ if kind(&place) != Some(FileKind::Directory) => continue,
                [Segment::Wildcard(wanted), rest @ ..] => (Some(wanted), rest),
                [Segment::Recursive, rest @ ..] => {
                    pending.push((place.clone(), rest));
                    (None, segments)
                }
            };
            let names = host.read_directory(Path::new(&place)).unwrap_or_default();
            entries += names.len();
            if entries > MOST_ENTRIES {
                return past_limit(
                    1,
                    format!("it visits more than the limit of {MOST_ENTRIES} files"),
                );
            }
            let matching = (names.iter()).filter(|name| wanted.is_none_or(|w| w.is_match(name)));
            pending.extend(matching.map(|name| (path::join(&place, name), rest)));
        }
    }
    Ok(files)
}

/// The characters that no backslash escapes, with their offsets.
fn unescaped(pattern: &str) -> impl Iterator<Item = (usize, char)> {
    let mut is_escaped = false;
    pattern.char_indices().filter(move |&(_, character)| {
        let was_escaped = is_escaped;
        is_escaped = !was_escaped && character == '\\';
        !was_escaped
    })
}

/// The patterns without braces that a pattern stands for.
fn alternatives(pattern: &str) -> Outcome<Vec<String>> {
    let (mut pending, mut plain) = (vec![pattern.to_owned()], Vec::new());
    while let Some(pattern) = pending.pop() {
        match first_braces(&pattern)?[..] {
            ref marks @ [open, .., close] => pending.extend(marks.windows(2).map(|pair| {
                let choice = &pattern[pair[0] + 1..pair[1]];
                [&pattern[..open], choice, &pattern[close + 1..]].concat()
            })),
            _ => plain.push(pattern),
        }
        if pending.len() + plain.len() > MOST_ALTERNATIVES {
            let message =
                format!("its braces make more than the limit of {MOST_ALTERNATIVES} patterns");
            return past_limit(1, message);
        }
    }
    Ok(plain)
}

/// The offsets of the first opening brace, the commas directly within it, and its closing brace.
fn first_braces(pattern: &str) -> Outcome<Vec<usize>> {
    let (mut marks, mut depth, mut in_class) = (Vec::new(), 0, false);
    for (offset, character) in unescaped(pattern) {
        match (character, depth) {
            ('[' | ']', _) => in_class = character == '[',
            _ if in_class => {}
            ('{', _) => {
                marks.extend((depth == 0).then_some(offset));
                depth += 1;
            }
            (',', 1) => marks.push(offset),
            ('}', 0) => return refuse(1, "a closing brace has no opening one"),
            ('}', 1) => return Ok([marks, vec![offset]].concat()),
            ('}', _) => depth -= 1,
            _ => {}
        }
    }
    if depth > 0 {
        refuse(1, "a brace is not closed")
    } else {
        Ok(marks)
    }
}

fn segment(text: &str) -> Outcome<Segment> {
    if text == "**" {
        return Ok(Segment::Recursive);
    }
    let (mut literal, mut regex) = (String::new(), String::new());
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '*' => regex += ".*",
            '?' => regex += ".",
            '[' => match class(&mut characters) {
                Some(class) => regex += &class,
                None => return refuse(1, "a class of characters is empty or not closed"),
            },
            _ => {
                let Some(character) = unescape(character, &mut characters) else {
                    return refuse(1, "a backslash has nothing to escape");
                };
                literal.push(character);
                regex += &escaped(character);
            }
        }
    }
    if !unescaped(text).any(|(_, character)| "*?[".contains(character)) {
        return Ok(Segment::Literal(literal));
    }
    let regex =
        Regex::new(&format!("(?s)^{regex}$")).or_else(|_| past_limit(1, "it is too large"))?;
    Ok(Segment::Wildcard(regex))
}

fn unescape(character: char, rest: &mut std::str::Chars<'_>) -> Option<char> {
    if character == '\\' {
        rest.next()
    } else {
        Some(character)
    }
}

fn escaped(character: char) -> String {
    format!(r"\x{{{:x}}}", u32::from(character))
}

/// Reads a class, after its opening bracket, as one of a regular expression.
fn class(rest: &mut std::str::Chars<'_>) -> Option<String> {
    let is_negated = rest.as_str().starts_with(['^', '!']);
    if is_negated {
        rest.next();
    }
    let mut members = String::new();
    loop {
        let low = match rest.next()? {
            ']' if members.is_empty() => return None,
            ']' => return Some(format!("[{}{members}]", if is_negated { "^" } else { "" })),
            other => unescape(other, rest)?,
        };
        let mut high = low;
        if rest.as_str().starts_with('-') && !rest.as_str().starts_with("-]") {
            high = unescape(rest.nth(1)?, rest)?.max(low);
        }
        members += &format!("{}-{}", escaped(low), escaped(high));
    }
}

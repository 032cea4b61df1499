//! Regular expressions in Go's syntax, on the `regex` crate.

use regex::{Regex, RegexBuilder};

/// Compiles a pattern into at most `size` bytes.
pub(crate) fn compile(pattern: &str, size: usize) -> Result<Regex, regex::Error> {
    RegexBuilder::new(&translate(pattern))
        .octal(true)
        .size_limit(size)
        .build()
}

/// Says what is wrong with a pattern.
pub(crate) fn reason(pattern: &str, error: &regex::Error) -> String {
    let text = error.to_string();
    let last = text.lines().last().unwrap_or_default();
    format!(
        "error parsing regexp: {}: `{pattern}`",
        last.trim_start_matches("error: ")
    )
}

/// The length of a repetition such as `{2,5}` at the start of the text.
fn repetition(text: &str) -> Option<usize> {
    let inner = &text[..text.find('}')?];
    let (low, high) = inner.split_once(',').unwrap_or((inner, ""));
    let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    (!low.is_empty() && digits(low) && digits(high)).then_some(inner.len() + 1)
}

/// What came last in a class, which decides whether a `-` makes a range.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Last {
    Character,
    Dash,
    /// Nothing, a range or a named class.
    Other,
}

/// Go's classes and word boundaries are ASCII, and it takes literally much that the crate
/// gives a meaning to: stray braces, and `[`, `&&`, `--` and `~~` inside a class.
fn translate(pattern: &str) -> String {
    let mut out = String::with_capacity(pattern.len() + 8);
    let mut rest = pattern;
    let mut in_class = false;
    let mut last = Last::Other;
    while let Some(character) = rest.chars().next() {
        rest = &rest[character.len_utf8()..];
        let may_start_range = last == Last::Character;
        last = if last == Last::Dash {
            Last::Other
        } else {
            Last::Character
        };
        match character {
            '\\' => {
                if rest.starts_with(['d', 'D', 'w', 'W', 's', 'S', 'p', 'P']) {
                    last = Last::Other;
                }
                rest = escape(rest, in_class, &mut out);
            }
            '[' if in_class => match rest.strip_prefix(':').and_then(|name| name.find(":]")) {
                Some(length) => {
                    out.push('[');
                    out.push_str(&rest[..length + 3]);
                    rest = &rest[length + 3..];
                    last = Last::Other;
                }
                None => out.push_str(r"\["),
            },
            '[' => {
                (in_class, last) = (true, Last::Other);
                out.push('[');
                for (lead, written, sort) in
                    [('^', "^", Last::Other), (']', r"\]", Last::Character)]
                {
                    if let Some(after) = rest.strip_prefix(lead) {
                        out.push_str(written);
                        (rest, last) = (after, sort);
                    }
                }
            }
            ']' if in_class => {
                in_class = false;
                out.push(']');
            }
            '-' if in_class && may_start_range && !rest.starts_with(']') => {
                out.push('-');
                last = Last::Dash;
            }
            '-' if in_class => out.push_str(r"\x2D"),
            '&' | '~' if in_class => out.extend(['\\', character]),
            '{' if !in_class => match repetition(rest) {
                Some(length) => {
                    out.push('{');
                    out.push_str(&rest[..length]);
                    rest = &rest[length..];
                }
                None => out.push_str(r"\{"),
            },
            _ => out.push(character),
        }
    }
    out
}

/// Translates what follows a backslash, and gives the text after it.
fn escape<'a>(text: &'a str, in_class: bool, out: &mut String) -> &'a str {
    let Some(letter) = text.chars().next() else {
        out.push('\\');
        return text;
    };
    let rest = &text[letter.len_utf8()..];
    let class = match letter.to_ascii_lowercase() {
        'd' => "0-9",
        'w' => "0-9A-Za-z_",
        's' => r"\t\n\f\r ",
        _ => "",
    };
    match letter {
        _ if !class.is_empty() => {
            out.extend([
                "[",
                if letter.is_uppercase() { "^" } else { "" },
                class,
                "]",
            ]);
        }
        'b' | 'B' if !in_class => out.extend("(?-u:\\".chars().chain([letter, ')'])),
        'Q' => {
            let (literal, after) = rest.split_once(r"\E").unwrap_or((rest, ""));
            out.push_str(&regex::escape(literal));
            return after;
        }
        'p' | 'P' | 'x' if rest.starts_with('{') => {
            let end = rest.find('}').map_or(rest.len(), |brace| brace + 1);
            match rest[..end].strip_prefix("{^") {
                Some(name) => out.extend([if letter == 'p' { r"\P{" } else { r"\p{" }, name]),
                None => out.extend(['\\', letter].into_iter().chain(rest[..end].chars())),
            }
            return &rest[end..];
        }
        'p' | 'P' | 'x' if let Some(name) = rest.get(..if letter == 'x' { 2 } else { 1 }) => {
            out.extend(['\\', letter].into_iter().chain(name.chars()));
            return &rest[name.len()..];
        }
        '-' => out.push_str(r"\x2D"),
        // A digit alone would be a backreference, which the crate is left to refuse.
        '1'..='9' if !rest.starts_with(|next: char| next.is_digit(8)) => out.push_str(r"\k"),
        '<' | '>' => out.push(letter),
        _ => out.extend(['\\', letter]),
    }
    rest
}

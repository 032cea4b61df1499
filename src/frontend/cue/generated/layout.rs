//! Writing CUE fields so that `cue fmt` has nothing to change.
//!
//! The formatter aligns neighbouring fields by rules that depend on their values. Only the simple
//! case is reproduced here; any other field is set apart by its comment or by a blank line.

use super::KEYWORDS;

pub struct Field {
    /// The comment lines above the field, each with its line break.
    pub comment: String,
    /// The label, with its `?` if the field is optional.
    pub label: String,
    /// The value may span lines, indented as if the field were at the margin.
    pub value: String,
}

impl Field {
    pub fn new(label: impl Into<String>, value: impl Into<String>) -> Self {
        Self {
            comment: String::new(),
            label: label.into(),
            value: value.into(),
        }
    }

    pub fn with_comment(self, text: &str) -> Self {
        Self {
            comment: comment(text),
            ..self
        }
    }

    fn is_simple(&self) -> bool {
        !self.value.contains(['{', '[', '@'])
    }
}

pub fn fields(fields: &[Field]) -> String {
    let mut text = String::new();
    for run in fields
        .chunk_by(|above, below| above.is_simple() && below.is_simple() && below.comment.is_empty())
    {
        if run[0].comment.is_empty() && !text.is_empty() {
            text.push('\n');
        }
        let width = run
            .iter()
            .map(|field| field.label.chars().count())
            .max()
            .unwrap_or_default();
        for Field {
            comment,
            label,
            value,
        } in run
        {
            let padding = " ".repeat(width - label.chars().count());
            text.extend([comment, label, ": ", &padding, value, "\n"]);
        }
    }
    text
}

pub fn structure(members: &[Field]) -> String {
    if members.is_empty() {
        "{}".to_owned()
    } else {
        braces(&fields(members))
    }
}

pub fn braces(body: &str) -> String {
    let mut text = "{\n".to_owned();
    for line in body.lines() {
        text.extend([if line.is_empty() { "" } else { "\t" }, line, "\n"]);
    }
    text + "}"
}

/// Writes `text` as comment lines. Descriptions come from providers, so characters that CUE does
/// not allow are replaced by spaces.
pub fn comment(text: &str) -> String {
    let lines = text.trim().lines().map(|line| {
        let line = line.replace(
            |character: char| character.is_control() || character == '\u{feff}',
            " ",
        );
        format!("// {line}").trim_end().to_owned() + "\n"
    });
    lines.collect()
}

/// A regular field's label: quoted if it is a keyword, or would be hidden or a definition.
pub fn label(name: &str) -> String {
    let is_identifier = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name
            .chars()
            .all(|next| next.is_ascii_alphanumeric() || next == '_');
    if is_identifier && !KEYWORDS.contains(&name) {
        name.to_owned()
    } else {
        pravo_cue::quote(name)
    }
}

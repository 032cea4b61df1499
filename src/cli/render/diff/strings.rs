//! Strings with a structure of their own: JSON documents, and lines of text.

use pravo_providers::Value;

use super::Diff;
use super::align::{self, Pairing};
use super::place::Place;
use crate::cli::render::Marker;
use crate::frontend::cue::notation::quote;
use crate::runtime::from_json;

/// How many unchanged lines are shown on each side of a change.
const CONTEXT: usize = 2;
const TRIPLE_QUOTE: &str = "\"\"\"";

impl Diff<'_> {
    /// Shows what changed inside two strings that may be shown. False if they have no structure.
    pub(super) fn inside_strings(&mut self, old: &str, new: &str, place: &Place) -> bool {
        match (document(old), document(new)) {
            (Some(old), Some(new)) if old.as_list().is_some() == new.as_list().is_some() => {
                self.documents(&old, &new, place);
            }
            _ if has_several_lines(old) || has_several_lines(new) => self.lines(old, new, place),
            _ => return false,
        }
        true
    }

    fn documents(&mut self, old: &Value, new: &Value, place: &Place) {
        let place = Place {
            in_json: true,
            ..place.clone()
        };
        let (open, close) = super::brackets(new);
        self.page
            .open(Marker::Changed, &format!("json.Marshal({open}"), &place);
        if align::same(old, new) {
            let remark = "# (the text differs, but reads as the same JSON)";
            self.page.inside(Marker::None, remark.to_owned(), &place);
        } else {
            self.members(old, new, &place);
        }
        self.page.close(&format!("{close})"), &place);
    }

    /// As in CUE, a final line break is an empty last line.
    fn lines(&mut self, old: &str, new: &str, place: &Place) {
        let [old, new] = [old, new].map(|text| text.split('\n').collect::<Vec<_>>());
        let pairings = align::lines(&old, &new);
        let is_change = |pairing: &Pairing| !matches!(pairing, Pairing::Kept(_));
        self.page.open(Marker::Changed, TRIPLE_QUOTE, place);
        let mut hidden = 0;
        for (position, pairing) in pairings.iter().enumerate() {
            let end = pairings.len().min(position + CONTEXT + 1);
            let around = &pairings[position.saturating_sub(CONTEXT)..end];
            let (marker, line) = match *pairing {
                Pairing::Removed(index) => (Marker::Removed, old[index]),
                Pairing::Added(index) | Pairing::Changed(_, index) => (Marker::Added, new[index]),
                Pairing::Kept(index) if around.iter().any(is_change) => (Marker::None, new[index]),
                Pairing::Kept(_) => {
                    hidden += 1;
                    continue;
                }
            };
            self.page.hidden(std::mem::take(&mut hidden), "line", place);
            self.page.inside(marker, escaped(line), place);
        }
        self.page.hidden(hidden, "line", place);
        self.page.close(TRIPLE_QUOTE, place);
    }
}

/// The object or the array that `text` spells.
fn document(text: &str) -> Option<Value> {
    let json = Some(text).filter(|text| text.trim_start().starts_with(['{', '[']))?;
    Some(from_json(&serde_json::from_str(json).ok()?))
}

fn has_several_lines(text: &str) -> bool {
    text.strip_suffix('\n').unwrap_or(text).contains('\n')
}

/// A line of a multi-line string, in which nothing is invisible.
fn escaped(line: &str) -> String {
    let quoted = quote(line);
    let bare = quoted[1..quoted.len() - 1].replace("\\\"", "\"");
    match bare.strip_suffix(' ') {
        Some(rest) => format!("{rest}\\u0020"),
        None => bare,
    }
}

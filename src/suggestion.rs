//! Advice on a name that was not found.

/// A line to end a message with, or nothing if no candidate is near.
pub fn did_you_mean(name: &str, candidates: impl Iterator<Item = impl AsRef<str>>) -> String {
    let meant = pravo_cue::closest(name, candidates);
    meant.map_or_else(String::new, |meant| format!("\nDid you mean {meant}?"))
}

//! Advice on a name that was not found.

use std::fmt;

/// Longer candidates are skipped, because comparing two names takes quadratic time.
const LONGEST_CANDIDATE: usize = 200;

/// The end of a message about an unknown name. It displays as a new line that suggests a similar
/// name, or as nothing if there is none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DidYouMean(Option<String>);

/// Suggests the [`closest`] of `candidates`.
pub fn did_you_mean(name: &str, candidates: impl Iterator<Item = impl AsRef<str>>) -> DidYouMean {
    DidYouMean(closest(name, candidates))
}

/// The candidate that `name` is most likely a misspelling of, if any is similar enough.
///
/// Case is ignored. One edit is allowed for every four letters, and three at most. Of equally
/// close candidates, the one that sorts first is chosen.
pub fn closest(name: &str, candidates: impl Iterator<Item = impl AsRef<str>>) -> Option<String> {
    let wanted = name.to_lowercase();
    let length = wanted.chars().count();
    let most_edits = length.div_ceil(4).min(3).min(length.saturating_sub(1));
    let similar = candidates.filter_map(|candidate| {
        let candidate = candidate.as_ref();
        let letters = candidate.chars().count();
        if candidate == name || letters.abs_diff(length) > most_edits || letters > LONGEST_CANDIDATE
        {
            return None;
        }
        let edits = strsim::osa_distance(&wanted, &candidate.to_lowercase());
        (edits <= most_edits).then(|| (edits, candidate.to_owned()))
    });
    similar.min().map(|(_, candidate)| candidate)
}

impl fmt::Display for DidYouMean {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(name) => write!(formatter, "\nDid you mean {name}?"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_similar_name_is_suggested() {
        let names = ["b", "web", "wet", "database"];
        for (typed, advice) in [
            ("wbe", "\nDid you mean web?"),
            ("wex", "\nDid you mean web?"),
            ("DATABSE", "\nDid you mean database?"),
            ("database", ""),
            ("data", ""),
            ("a", ""),
        ] {
            assert_eq!(
                did_you_mean(typed, names.iter()).to_string(),
                advice,
                "{typed}"
            );
        }
    }
}

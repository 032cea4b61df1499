//! The entries of a map or the attributes of an object.

use std::{fmt, iter, slice, vec};

use super::{Str, Value};

/// Values by name, in the order of their names. A value never changes, so this is a sorted slice:
/// a tree would take several times the room for the few entries that most have.
#[derive(Clone, Default, PartialEq)]
pub struct Attributes(Box<[(Str, Value)]>);

type Iter<'a> = iter::Map<slice::Iter<'a, (Str, Value)>, fn(&(Str, Value)) -> (&Str, &Value)>;

impl Attributes {
    fn sorted(mut entries: Vec<(Str, Value)>) -> Self {
        if !entries.is_sorted_by(|(earlier, _), (later, _)| earlier < later) {
            // Of equal neighbours the first is kept, so the later entry has to come first.
            entries.reverse();
            entries.sort_by(|(left, _), (right, _)| left.cmp(right));
            entries.dedup_by(|(left, _), (right, _)| left == right);
        }
        Self(entries.into())
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        let found = self.0.binary_search_by(|(own, _)| own.as_str().cmp(name));
        found.ok().map(|index| &self.0[index].1)
    }

    pub fn contains_key(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> Iter<'_> {
        self.0.iter().map(|(name, value)| (name, value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &Str> + Clone {
        self.0.iter().map(|(name, _)| name)
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> + Clone {
        self.0.iter().map(|(_, value)| value)
    }
}

/// Of two entries with one name, the later wins.
impl FromIterator<(Str, Value)> for Attributes {
    fn from_iter<I: IntoIterator<Item = (Str, Value)>>(entries: I) -> Self {
        Self::sorted(Vec::from_iter(entries))
    }
}

impl IntoIterator for Attributes {
    type Item = (Str, Value);
    type IntoIter = vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_vec().into_iter()
    }
}

impl<'a> IntoIterator for &'a Attributes {
    type Item = (&'a Str, &'a Value);
    type IntoIter = Iter<'a>;

    fn into_iter(self) -> Iter<'a> {
        self.iter()
    }
}

impl fmt::Debug for Attributes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_map().entries(self).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_sorted_and_the_later_of_two_entries_wins() {
        let entries = ["b", "a", "c", "b", "a", "b"].into_iter().enumerate();
        let attributes: Attributes = entries.map(|(at, name)| (name.into(), at.into())).collect();
        assert!(attributes.keys().eq(&["a", "b", "c"]));
        for (name, at) in [("a", 4_usize), ("b", 5), ("c", 2)] {
            assert_eq!(attributes.get(name), Some(&at.into()));
        }
        assert!(!attributes.contains_key("d"));
    }
}

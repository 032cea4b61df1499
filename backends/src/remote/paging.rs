//! Listings that stop early, and go on later from their last key.
//!
//! That is right only on a server that lists keys in the order of their bytes, and that starts
//! where it is asked to. The listing of any other is read from its start to its end.

use std::ops::ControlFlow;

use crate::{Entry, Page};

/// Fewer keys than this may be in order by chance.
const KEYS_THAT_SHOW_ORDER: usize = 100;

/// Which of the objects under a prefix a listing asks for.
#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    /// Those at any depth, from the first or after a key.
    After(Option<&'a str>),
    /// Those directly in the folder, and the names of the folders in it.
    Children,
}

impl<'a> Scope<'a> {
    pub(crate) const ALL: Self = Self::After(None);

    pub(crate) fn after(self) -> Option<&'a str> {
        match self {
            Self::After(key) => key,
            Self::Children => None,
        }
    }

    pub(crate) fn delimiter(self) -> Option<&'static str> {
        matches!(self, Self::Children).then_some("/")
    }
}

/// Makes a [`Page`] out of a server's replies.
pub(crate) struct PageBuilder<'a> {
    after: Option<&'a str>,
    entries: Vec<Entry>,
    is_in_order: bool,
}

impl<'a> PageBuilder<'a> {
    /// For a server that has been asked to start after the key `after`.
    pub(crate) fn new(after: Option<&'a str>) -> Self {
        Self {
            after,
            entries: Vec::new(),
            is_in_order: true,
        }
    }

    /// Takes the entries of one reply, and says whether another is needed.
    pub(crate) fn add(&mut self, reply: Vec<Entry>) -> ControlFlow<()> {
        for entry in reply {
            let previous = self.entries.last().map(|last| last.key.as_str());
            self.is_in_order &= Some(entry.key.as_str()) > previous.or(self.after);
            self.entries.push(entry);
        }
        let is_enough = match self.is_in_order {
            true => self.entries.len() >= KEYS_THAT_SHOW_ORDER,
            false => self.after.is_some(),
        };
        match is_enough {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }

    /// See [`Store::list_page`](crate::Store::list_page).
    pub(crate) fn finish(self, ending: Ending) -> Option<Page> {
        match self.is_in_order {
            true => Some(Page {
                entries: self.entries,
                is_last: matches!(ending, Ending::Reached),
            }),
            false => self.after.is_none().then(|| Page::whole(self.entries)),
        }
    }
}

/// Whether the last reply that was read said that the listing ends there.
#[derive(Clone, Copy)]
pub(crate) enum Ending {
    Reached,
    NotReached,
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::Tag;

    fn entries(numbers: impl Iterator<Item = usize>) -> Vec<Entry> {
        let entry = |number| Entry {
            key: format!("{number:04}"),
            tag: Tag(String::new()),
            modified: Timestamp::UNIX_EPOCH,
        };
        numbers.map(entry).collect()
    }

    fn keys(entries: Vec<Entry>) -> Vec<String> {
        entries.into_iter().map(|entry| entry.key).collect()
    }

    #[test]
    fn replies_are_read_until_they_show_that_they_are_in_order() {
        let mut page = PageBuilder::new(Some("0009"));
        assert!(page.add(Vec::new()).is_continue());
        assert!(page.add(entries(10..12)).is_continue());
        assert!(page.add(entries(12..200)).is_break());
        let page = page.finish(Ending::NotReached).unwrap();
        assert!(!page.is_last);
        assert_eq!(keys(page.entries), keys(entries(10..200)));
    }

    #[test]
    fn a_first_page_in_another_order_is_read_to_the_end() {
        let mut page = PageBuilder::new(None);
        assert!(page.add(entries((0..200).rev())).is_continue());
        assert!(page.add(entries(200..400)).is_continue());
        let page = page.finish(Ending::Reached).unwrap();
        assert!(page.is_last);
        assert_eq!(keys(page.entries), keys(entries(0..400)));
    }

    #[test]
    fn a_later_page_with_another_order_or_another_start_is_none() {
        for reply in [entries((10..200).rev()), entries(0..200)] {
            let mut page = PageBuilder::new(Some("0009"));
            assert!(page.add(reply).is_break());
            assert!(page.finish(Ending::Reached).is_none());
        }
    }
}

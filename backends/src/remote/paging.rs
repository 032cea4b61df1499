//! Listings that stop early, and go on later from their last key.
//!
//! That is right only on a server that lists keys in the order of their bytes, and that starts
//! where it is asked to. The listing of any other is read to its end.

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
        if self.is_in_order && self.entries.len() >= KEYS_THAT_SHOW_ORDER {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    pub(crate) fn finish(self, ending: Ending) -> Page {
        match ending {
            Ending::Reached => Page::rest_of(self.entries, self.after),
            Ending::NotReached => Page {
                entries: self.entries,
                is_last: false,
            },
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
        let page = page.finish(Ending::NotReached);
        assert!(!page.is_last);
        assert_eq!(keys(page.entries), keys(entries(10..200)));
    }

    #[test]
    fn a_server_with_another_order_or_another_start_is_read_to_its_end() {
        for first_reply in [entries((10..200).rev()), entries(0..200)] {
            let mut page = PageBuilder::new(Some("0009"));
            assert!(page.add(first_reply).is_continue());
            assert!(page.add(entries(200..400)).is_continue());
            let page = page.finish(Ending::Reached);
            assert!(page.is_last);
            assert_eq!(keys(page.entries), keys(entries(10..400)));
        }
    }
}

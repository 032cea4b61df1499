//! Listing a large folder in several stretches at once.
//!
//! A bucket gives one page of keys for each request, and the next request starts at the last key of
//! that page. Keys that are known beforehand say about where each page will end, so all pages can
//! be asked for together. A wrong guess costs only requests.
//!
//! Each stretch must come to the very key that the next one starts after, so that together they
//! have all that a listing page by page would have. Neither kind shows a single moment.

use futures::{StreamExt, TryStreamExt, stream};
use pravo_backends::{Client, Entry, Error, Page};

use super::CONCURRENT_REQUESTS;

/// How many keys a bucket lists in one reply.
pub const KEYS_IN_A_PAGE: usize = 1000;

/// A stretch has a little less than a page of known keys, so that some new ones fit in too.
const KNOWN_KEYS_IN_A_STRETCH: usize = KEYS_IN_A_PAGE - 20;

/// The names at which to divide the listing of a folder that probably has `known` names, in order.
pub fn stretch_ends(mut known: Vec<&str>) -> Vec<String> {
    known.sort_unstable();
    let ends = known.into_iter().skip(KNOWN_KEYS_IN_A_STRETCH - 1);
    (ends.step_by(KNOWN_KEYS_IN_A_STRETCH).map(str::to_owned)).collect()
}

/// A listing of which only the first page has been read.
pub struct BegunListing<'a> {
    client: &'a Client,
    folder: String,
    first: Option<Page>,
    /// The first page only says where the first stretch ends, and is to be read again.
    starts_over: bool,
}

impl<'a> BegunListing<'a> {
    pub async fn new(client: &'a Client, folder: String) -> Result<Self, Error> {
        Ok(Self {
            first: client.list_page(&folder, None).await?,
            client,
            folder,
            starts_over: false,
        })
    }

    pub fn has_more_pages(&self) -> bool {
        self.first.as_ref().is_some_and(|first| !first.is_last)
    }

    /// Makes every entry of the finished listing come from a request that is made after now.
    pub fn start_over(&mut self) {
        self.starts_over = true;
    }

    /// The whole listing, sorted by key. `ends` gives the [`stretch_ends`], and is awaited only if
    /// there are more pages.
    pub async fn finish(
        mut self,
        ends: impl Future<Output = Vec<String>>,
    ) -> Result<Vec<Entry>, Error> {
        match self.in_stretches(ends).await? {
            Some(entries) => Ok(entries),
            None => self.client.list(&self.folder).await,
        }
    }

    /// `None` if the stretches do not join up.
    async fn in_stretches(
        &mut self,
        ends: impl Future<Output = Vec<String>>,
    ) -> Result<Option<Vec<Entry>>, Error> {
        let Some(first) = self.first.take() else {
            return Ok(None);
        };
        let Some(last) = first.entries.last().filter(|_| !first.is_last) else {
            return Ok((!self.starts_over).then_some(first.entries));
        };
        let ends = (ends.await.into_iter()).map(|name| format!("{}{name}", self.folder));
        let ends = Vec::from_iter(ends.filter(|key| *key > last.key));
        let mut starts = Vec::from_iter(self.starts_over.then_some(None));
        starts.push(Some(last.key.as_str()));
        starts.extend(ends.iter().map(|key| Some(key.as_str())));
        let stretches: Vec<Option<Vec<Entry>>> = stream::iter(0..starts.len())
            .map(|index| self.stretch(starts[index], starts.get(index + 1).copied().flatten()))
            .buffered(CONCURRENT_REQUESTS)
            .try_collect()
            .await?;
        let mut entries = match self.starts_over {
            true => Vec::new(),
            false => first.entries,
        };
        for stretch in stretches {
            let Some(stretch) = stretch else {
                return Ok(None);
            };
            entries.extend(stretch);
        }
        Ok(Some(entries))
    }

    /// The objects after the key `start`, up to and including the key `end`. Either may be open.
    /// `None` if `end` is not among them, or the store has another order of keys.
    async fn stretch(
        &self,
        start: Option<&str>,
        end: Option<&str>,
    ) -> Result<Option<Vec<Entry>>, Error> {
        let mut entries: Vec<Entry> = Vec::new();
        loop {
            let after = entries.last().map(|last| last.key.as_str()).or(start);
            let Some(page) = self.client.list_page(&self.folder, after).await? else {
                return Ok(None);
            };
            let reaches_end = |last: &Entry| end.is_some_and(|end| *last.key >= *end);
            let is_done = page.is_last || page.entries.last().is_none_or(reaches_end);
            let is_inside = |entry: &Entry| end.is_none_or(|end| *entry.key <= *end);
            entries.extend(page.entries.into_iter().take_while(is_inside));
            if is_done {
                let last = entries.last().map(|last| last.key.as_str());
                return Ok((end.is_none() || last == end).then_some(entries));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::future::ready;
    use std::sync::Arc;
    use std::time::Duration;

    use async_trait::async_trait;
    use jiff::Timestamp;
    use pravo_backends::{Condition, Object, Put, Store, Tag};
    use tokio::time::{Instant, sleep};

    use super::*;

    const LATENCY: Duration = Duration::from_secs(1);

    /// Has these keys in this order, and can only list them.
    struct Bucket(Vec<String>);

    fn entry(key: &str) -> Entry {
        Entry {
            key: key.to_owned(),
            tag: Tag(String::new()),
            modified: Timestamp::UNIX_EPOCH,
        }
    }

    #[async_trait]
    impl Store for Bucket {
        async fn list_page(&self, _: &str, after: Option<&str>) -> Result<Option<Page>, Error> {
            sleep(LATENCY).await;
            let rest = match self.0.iter().position(|key| Some(key.as_str()) == after) {
                Some(index) => &self.0[index + 1..],
                None => &self.0[self.0.partition_point(|key| Some(key.as_str()) <= after)..],
            };
            let page = &rest[..rest.len().min(KEYS_IN_A_PAGE)];
            Ok(page.is_sorted().then(|| Page {
                entries: page.iter().map(|key| entry(key)).collect(),
                is_last: page.len() == rest.len(),
            }))
        }

        async fn list(&self, _: &str) -> Result<Vec<Entry>, Error> {
            sleep(LATENCY * self.0.chunks(KEYS_IN_A_PAGE).map(|_| 1).sum::<u32>()).await;
            let sorted = BTreeSet::from_iter(&self.0);
            Ok(sorted.into_iter().map(|key| entry(key)).collect())
        }

        fn location(&self) -> String {
            "bucket".to_owned()
        }

        async fn get(&self, _: &str) -> Result<Option<Object>, Error> {
            unreachable!()
        }

        async fn put(&self, _: &str, _: &[u8], _: &Condition) -> Result<Put, Error> {
            unreachable!()
        }

        async fn delete(&self, _: &str) -> Result<(), Error> {
            unreachable!()
        }

        async fn now(&self) -> Result<Timestamp, Error> {
            unreachable!()
        }
    }

    fn keys(numbers: impl Iterator<Item = usize>) -> Vec<String> {
        numbers.map(|number| format!("{number:06}")).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn each_key_is_listed_once_however_wrong_the_known_keys_are() {
        for (case, stored, known, round_trips) in [
            ("empty", keys(0..0), keys(0..5000), 1),
            ("one page", keys(0..1000), keys(0..1000), 1),
            ("all known", keys(0..10_000), keys((0..10_000).rev()), 2),
            (
                "a few new",
                keys(0..10_000),
                keys((0..10_000).filter(|it| it % 100 > 0)),
                2,
            ),
            ("half new", keys(0..10_000), keys((0..10_000).step_by(2)), 3),
            ("none known", keys(0..10_000), keys(0..0), 10),
            (
                "half gone, but no end",
                keys((1..10_000).step_by(2)),
                keys(0..10_000),
                2,
            ),
            (
                "the ends gone",
                keys((0..10_000).step_by(2)),
                keys(0..10_000),
                7,
            ),
            ("the last gone", keys(0..1001), keys(0..10_000), 4),
            ("all others", keys(0..3000), keys(5000..10_000), 6),
            (
                "another order that no page shows",
                keys((0..1400).chain(2100..2800).chain(1400..2100)),
                keys(0..2800),
                5,
            ),
            (
                "another order",
                keys((1000..2500).chain(0..1000)),
                keys(0..2500),
                5,
            ),
        ] {
            let client = Client::new(Arc::new(Bucket(stored.clone())), Duration::ZERO);
            let ends = stretch_ends(known.iter().map(String::as_str).collect());
            let started = Instant::now();
            let begun = BegunListing::new(&client, String::new()).await.unwrap();
            let listed = begun.finish(ready(ends.clone())).await.unwrap();
            let listed = listed.iter().map(|entry| &entry.key);
            assert!(listed.eq(BTreeSet::from_iter(&stored)), "{case}");
            assert_eq!(started.elapsed(), LATENCY * round_trips, "{case}");

            let mut begun = BegunListing::new(&client, String::new()).await.unwrap();
            let outdated = begun.first.iter_mut().flat_map(|first| &mut first.entries);
            outdated.for_each(|entry| entry.modified = Timestamp::MIN);
            begun.start_over();
            let listed = begun.finish(ready(ends)).await.unwrap();
            assert!(
                listed.iter().all(|it| it.modified > Timestamp::MIN),
                "{case}"
            );
            let listed = listed.iter().map(|entry| &entry.key);
            assert!(listed.eq(BTreeSet::from_iter(&stored)), "{case}");
        }
    }
}

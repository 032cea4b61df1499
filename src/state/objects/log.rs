//! Reading and writing the entries of the log.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use pravo_backends::{Condition, Generation, Object};

use super::cas::{Attempt, always_refused, compare_and_swap};
use super::{CONCURRENT_REQUESTS, Objects, keys};
use crate::state::error::StateError;
use crate::state::format::{LogEntry, TxnId, encode};

/// The objects under `txn/`, one for each transaction. They are never sealed.
#[derive(Clone, Copy)]
pub struct Log<'a>(pub(super) &'a Objects);

/// An entry with the version at which it was read or written.
#[derive(Clone, Debug)]
pub struct VersionedEntry {
    pub entry: LogEntry,
    generation: Generation,
}

impl Log<'_> {
    /// The entries, newest first: all of them, or the first `limit`.
    pub async fn newest(self, limit: Option<usize>) -> Result<Vec<LogEntry>, StateError> {
        let listing = self.0.client.list(keys::TXNS).await?;
        let mut ids: Vec<&str> = (listing.iter().rev())
            .filter_map(|entry| entry.key.strip_prefix(keys::TXNS)?.strip_suffix(".json"))
            .collect();
        // Ids are in order only to the second. So every entry from the second in which the limit
        // falls is read, and their exact times decide.
        if let Some(&last) = limit.and_then(|limit| ids.get(limit)) {
            let second = last.split('-').next().unwrap_or(last);
            ids.retain(|id| *id >= second);
        }
        let found: Vec<Option<VersionedEntry>> = stream::iter(ids)
            .map(async |id| self.read(&TxnId::from_text(id)).await)
            .buffered(CONCURRENT_REQUESTS)
            .try_collect()
            .await?;
        let found = found.into_iter().flatten();
        let mut entries: Vec<LogEntry> = found.map(|found| found.entry).collect();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.started));
        entries.truncate(limit.unwrap_or(usize::MAX));
        Ok(entries)
    }

    pub async fn read(self, id: &TxnId) -> Result<Option<VersionedEntry>, StateError> {
        let key = keys::txn(id);
        let Some(Object { body, generation }) = self.0.client.get(&key).await? else {
            return Ok(None);
        };
        let entry = self.0.parse(&key, &body)?;
        Ok(Some(VersionedEntry { entry, generation }))
    }

    /// Writes the entry of a new transaction, and returns what is stored. That differs from `entry`
    /// if the store's reply was lost and somebody else has already changed it.
    pub async fn create(self, entry: LogEntry) -> Result<VersionedEntry, StateError> {
        let id = entry.id.clone();
        match self.swap(None, entry).await? {
            Some(created) => Ok(created),
            None => (self.read(&id).await?).ok_or_else(|| always_refused(self.0, &keys::txn(&id))),
        }
    }

    /// Writes what `change` makes of an entry, unless that is `None`, and returns what is stored.
    /// The first attempt starts from `known`, and later ones from a fresh read.
    pub async fn update(
        self,
        known: VersionedEntry,
        change: impl Fn(&LogEntry) -> Option<LogEntry>,
    ) -> Result<VersionedEntry, StateError> {
        let id = known.entry.id.clone();
        let (key, mut known) = (keys::txn(&id), Some(known));
        let attempt = async || {
            let current = match known.take() {
                Some(known) => known,
                None => (self.read(&id).await?)
                    .ok_or_else(|| self.0.damaged(&key, "it has disappeared"))?,
            };
            let Some(changed) = change(&current.entry) else {
                return Ok(Attempt::Done(current));
            };
            let written = self.swap(Some(&current.generation), changed).await?;
            Ok(Attempt::done_if(written))
        };
        compare_and_swap(self.0, &key, attempt).await
    }

    /// Copies the entries that `destination` lacks, byte for byte.
    pub async fn copy_to(self, destination: Log<'_>) -> Result<(), StateError> {
        let (from, to) = (&self.0.client, &destination.0.client);
        let present = to.list(keys::TXNS).await?;
        let present: BTreeSet<&String> = present.iter().map(|entry| &entry.key).collect();
        let listing = from.list(keys::TXNS).await?;
        stream::iter(listing.iter().filter(|entry| !present.contains(&entry.key)))
            .map(async |entry| {
                if let Some(object) = from.get(&entry.key).await? {
                    to.put(&entry.key, &object.body, &Condition::Always).await?;
                }
                Ok(())
            })
            .buffer_unordered(CONCURRENT_REQUESTS)
            .try_collect()
            .await
    }

    /// Caches that a transaction is over for good. The snapshot passes that on to other runners,
    /// which spares them a read of its entry.
    pub fn remember_ended(self, id: &TxnId) {
        self.0.cache.lock().ended.insert(id.clone());
    }

    /// Whether the cache says that a transaction is over for good. This makes no request.
    pub fn is_known_to_have_ended(self, id: &TxnId) -> bool {
        self.0.cache.lock().ended.contains(id)
    }

    /// `None` means that somebody else wrote last.
    async fn swap(
        self,
        over: Option<&Generation>,
        mut entry: LogEntry,
    ) -> Result<Option<VersionedEntry>, StateError> {
        entry.write = self.0.world.unique();
        let (key, body) = (keys::txn(&entry.id), encode(&entry));
        let written = self.0.swap(&key, &body, over).await?;
        Ok(written.map(|generation| VersionedEntry { entry, generation }))
    }
}

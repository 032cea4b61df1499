//! Reading and writing the entries of the log.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use pravo_backends::{Condition, Entry, Generation, Object, Tag};

use super::cas::{Attempt, always_refused, compare_and_swap};
use super::{CONCURRENT_REQUESTS, Objects, checksum, keys};
use crate::state::error::{Damage, StateError};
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

/// An entry as a listing shows it.
#[derive(PartialEq)]
pub struct ListedEntry {
    pub txn: TxnId,
    /// When it was last written, by the store's clock.
    pub written_at: Timestamp,
    pub tag: Tag,
}

/// Some of the log, newest first.
#[derive(Default)]
pub struct LogPage {
    pub entries: Vec<LogEntry>,
    /// The entries that could not be read, and so are left out.
    pub damaged: Vec<(TxnId, Damage)>,
    /// Whether a limit has left older entries out.
    pub has_more: bool,
}

impl ListedEntry {
    /// `None` for an object that is not an entry.
    fn of(object: &Entry) -> Option<Self> {
        let id = object.key.strip_prefix(keys::TXNS)?.strip_suffix(".json")?;
        let txn = TxnId::from_text(id);
        txn.second().map(|_| Self {
            txn,
            written_at: object.modified,
            tag: object.tag.clone(),
        })
    }
}

impl Log<'_> {
    /// Every entry, oldest first. This reads none of them.
    pub async fn list(self) -> Result<Vec<ListedEntry>, StateError> {
        let listing = self.0.client.list(keys::TXNS).await?;
        Ok(listing.iter().filter_map(ListedEntry::of).collect())
    }

    /// The same, if one request is enough for it.
    pub async fn list_if_short(self) -> Result<Option<Vec<ListedEntry>>, StateError> {
        let page = self.0.client.list_page(keys::TXNS, None).await?;
        let whole = page.filter(|page| page.is_last);
        Ok(whole.map(|page| page.entries.iter().filter_map(ListedEntry::of).collect()))
    }

    /// The entries, newest first: all of them, or the first `limit`.
    pub async fn newest(self, limit: Option<usize>) -> Result<LogPage, StateError> {
        let listing = self.list().await?;
        let ids: Vec<&TxnId> = listing.iter().rev().map(|listed| &listed.txn).collect();
        let (wanted, older) = ids.split_at(limit.map_or(ids.len(), |limit| limit.min(ids.len())));
        // The ids of the first release are in order only to the second. If the limit falls in a
        // second that has one, all of that second is read, and the exact times decide.
        let last_second = wanted.last().and_then(|id| id.second());
        let ties = ids.iter().filter(|id| id.second() == last_second);
        let is_exact = ties.clone().all(|id| id.is_ordered());
        let tied = older
            .iter()
            .filter(|id| !is_exact && id.second() == last_second);
        let mut page = self
            .read_each(wanted.iter().chain(tied).copied().collect())
            .await?;
        page.entries.truncate(wanted.len());
        page.has_more = !older.is_empty();
        Ok(page)
    }

    /// Reads the entries of `ids`. Those that are missing are left out.
    pub async fn read_each(self, ids: Vec<&TxnId>) -> Result<LogPage, StateError> {
        let mut reads = stream::iter(ids)
            .map(async |id| (id, self.read(id).await))
            .buffered(CONCURRENT_REQUESTS);
        let mut page = LogPage::default();
        while let Some((id, read)) = reads.next().await {
            match read {
                Ok(found) => page.entries.extend(found.map(|found| found.entry)),
                Err(error) => page.damaged.push((id.clone(), error.into_damage()?)),
            }
        }
        (page.entries).sort_by_key(|entry| std::cmp::Reverse(entry.started));
        Ok(page)
    }

    pub async fn read(self, id: &TxnId) -> Result<Option<VersionedEntry>, StateError> {
        let key = keys::txn(id);
        let Some(Object { body, generation }) = self.0.client.get(&key).await? else {
            return Ok(None);
        };
        let mut entry: LogEntry = checksum::parse(self.0, &key, &body, |_| false)?;
        entry.unrecognised.remove(checksum::FIELD);
        if entry.id != *id {
            return Err(self
                .damaged(id, format!("it holds the transaction {}", entry.id))
                .into());
        }
        Ok(Some(VersionedEntry { entry, generation }))
    }

    /// Says what is wrong with the entry of `id`.
    pub fn damaged(self, id: &TxnId, cause: impl ToString) -> Damage {
        self.0.damage(&keys::txn(id), cause)
    }

    /// Writes `copy` in place of an entry that is missing or damaged, or that `is_outdated`.
    pub async fn put_back(
        self,
        copy: &LogEntry,
        is_outdated: impl Fn(&LogEntry) -> bool,
    ) -> Result<(), StateError> {
        let key = keys::txn(&copy.id);
        let attempt = async || {
            let object = self.0.client.get(&key).await?;
            match self.read(&copy.id).await {
                Ok(Some(found)) if !is_outdated(&found.entry) => return Ok(Attempt::Done(())),
                Ok(_) | Err(StateError::Damaged(_)) => {}
                Err(error) => return Err(error),
            }
            let over = object.as_ref().map(|object| &object.generation);
            Ok(Attempt::done_if(
                self.swap(over, copy.clone()).await?.map(drop),
            ))
        };
        compare_and_swap(self.0, &key, attempt).await
    }

    pub async fn delete(self, id: &TxnId) -> Result<(), StateError> {
        Ok(self.0.client.delete(&keys::txn(id)).await?)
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
                None => self.read_again(&id).await?,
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
        let present = destination.list().await?;
        let present: BTreeSet<&TxnId> = present.iter().map(|listed| &listed.txn).collect();
        let listing = self.list().await?;
        stream::iter(listing.iter().filter(|new| !present.contains(&new.txn)))
            .map(async |new| {
                let key = keys::txn(&new.txn);
                if let Some(object) = from.get(&key).await? {
                    to.put(&key, &object.body, &Condition::Absent).await?;
                }
                Ok(())
            })
            .buffer_unordered(CONCURRENT_REQUESTS)
            .try_collect()
            .await
    }

    /// Caches that a transaction is over for good. The next snapshot that this process writes
    /// passes that on to other runners, which spares them a read of its entry.
    pub fn remember_ended(self, id: &TxnId) {
        self.0.cache.lock().ended.insert(id.clone());
    }

    /// Whether the cache says that a transaction is over for good. This makes no request.
    pub fn is_known_to_have_ended(self, id: &TxnId) -> bool {
        self.0.cache.lock().ended.contains(id)
    }

    /// Reads an entry that is known to have been written.
    async fn read_again(self, id: &TxnId) -> Result<VersionedEntry, StateError> {
        if let Some(found) = self.read(id).await? {
            return Ok(found);
        }
        Err(match self.0.meta().read().await? {
            Some(meta) if meta.may_have_collected(id) => self.0.collected(),
            _ => self.damaged(id, "it has disappeared").into(),
        })
    }

    /// `None` means that somebody else wrote last.
    async fn swap(
        self,
        over: Option<&Generation>,
        mut entry: LogEntry,
    ) -> Result<Option<VersionedEntry>, StateError> {
        entry.write = self.0.world.unique();
        let (key, body) = (keys::txn(&entry.id), checksum::add(&encode(&entry)));
        let written = self.0.swap(&key, &body, over).await?;
        Ok(written.map(|generation| VersionedEntry { entry, generation }))
    }
}

//! A folder of another store, which can only be read.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;

use crate::{Condition, Entry, Error, Failure, Object, Page, Put, Store};

/// The objects in one folder of a store. It refuses every write.
///
/// Any number of these share the connections, the credentials and the clock of that store.
pub struct ReadOnlyFolder {
    store: Arc<dyn Store>,
    folder: String,
    location: String,
}

impl ReadOnlyFolder {
    /// `folder` is empty or ends in a slash. Messages call the result `location`.
    pub fn new(store: Arc<dyn Store>, folder: String, location: String) -> Self {
        Self {
            store,
            folder,
            location,
        }
    }

    fn path(&self, key: &str) -> String {
        format!("{}{key}", self.folder)
    }

    /// A listing of the other store, with the keys that its objects have in this one.
    fn within(&self, listing: Vec<Entry>) -> Vec<Entry> {
        let renamed = |entry: Entry| {
            let key = entry.key.strip_prefix(&self.folder)?.to_owned();
            Some(Entry { key, ..entry })
        };
        listing.into_iter().filter_map(renamed).collect()
    }

    fn refusal(&self, key: &str) -> Error {
        let cause = "the store was opened only for reading";
        Error::Denied(Failure::new(&self.location, key, cause))
    }
}

#[async_trait]
impl Store for ReadOnlyFolder {
    fn location(&self) -> String {
        self.location.clone()
    }

    async fn get(&self, key: &str) -> Result<Option<Object>, Error> {
        self.store.get(&self.path(key)).await
    }

    async fn list(&self, prefix: &str) -> Result<Vec<Entry>, Error> {
        Ok(self.within(self.store.list(&self.path(prefix)).await?))
    }

    async fn list_page(&self, prefix: &str, after: Option<&str>) -> Result<Option<Page>, Error> {
        let (prefix, after) = (self.path(prefix), after.map(|key| self.path(key)));
        let page = self.store.list_page(&prefix, after.as_deref()).await?;
        Ok(page.map(|page| Page {
            entries: self.within(page.entries),
            ..page
        }))
    }

    async fn put(&self, key: &str, _: &[u8], _: &Condition) -> Result<Put, Error> {
        Err(self.refusal(key))
    }

    async fn delete(&self, key: &str) -> Result<(), Error> {
        Err(self.refusal(key))
    }

    async fn now(&self) -> Result<Timestamp, Error> {
        self.store.now().await
    }

    async fn is_abandoned(&self, key: &str) -> Result<bool, Error> {
        self.store.is_abandoned(&self.path(key)).await
    }
}

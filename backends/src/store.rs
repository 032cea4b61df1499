//! The storage trait, and the types that its methods take and return.

use std::any::Any;
use std::collections::BTreeSet;

use async_trait::async_trait;
use jiff::Timestamp;

use crate::{Error, EtagForm};

/// Identifies what an object held when it was read or written, for use in [`Condition::At`]. Only
/// the store that issued a version can interpret it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version(pub String);

/// Changes whenever the content of an object does, so that a listing shows whether a cached copy is
/// current. It is not a [`Version`], because listings on GCS and in a directory cannot give one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tag(pub String);

/// The two identifiers of one write of an object: the one that a conditional write takes, and the
/// one that a listing shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Generation {
    pub version: Version,
    pub tag: Tag,
}

/// An object as it was read.
#[derive(Clone, Debug)]
pub struct Object {
    pub body: Vec<u8>,
    pub generation: Generation,
}

/// An object as a listing shows it, without its body.
#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub tag: Tag,
    /// When the object was last written, by the store's clock. It is accurate to one second.
    pub modified: Timestamp,
}

/// A stretch of a listing.
#[derive(Clone, Debug, Default)]
pub struct Page {
    /// Sorted by key. Only the last page may be empty.
    pub entries: Vec<Entry>,
    /// Whether no object comes after these.
    pub is_last: bool,
}

impl Page {
    /// A whole listing, which may be in any order.
    pub(crate) fn whole(mut listing: Vec<Entry>) -> Self {
        listing.sort_by(|left, right| left.key.cmp(&right.key));
        Self {
            entries: listing,
            is_last: true,
        }
    }
}

/// What lies directly in a folder. Each name is one segment of a key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Children {
    pub objects: BTreeSet<String>,
    /// In a directory, these include folders that hold no object.
    pub folders: BTreeSet<String>,
}

impl Children {
    /// Takes note of `key`, if it is that of an object at any depth below `folder`.
    pub(crate) fn add_object(&mut self, folder: &str, key: &str) {
        match key
            .strip_prefix(folder)
            .map(|rest| rest.split_once('/').ok_or(rest))
        {
            Some(Ok((name, _))) => self.folders.insert(name.to_owned()),
            Some(Err(name)) => self.objects.insert(name.to_owned()),
            None => false,
        };
    }

    /// Takes note of the folder `key`, which has no final slash, if it is below `folder`.
    pub(crate) fn add_folder(&mut self, folder: &str, key: &str) {
        self.add_object(folder, &format!("{key}/"));
    }
}

/// What must be true of a key for a write to take effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    /// The write is unconditional.
    Always,
    /// The key must not exist.
    Absent,
    /// The object must still be at this version.
    At(Version),
}

/// The outcome of a write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Put {
    /// The write took effect.
    Done(Generation),
    /// The condition did not hold, and nothing was written.
    Refused,
    /// The write may have taken effect, or may still do so. The text says why that is not known.
    Unknown(String),
}

/// Keeps a key marked as belonging to a live process until it is dropped or the process dies.
pub type Presence = Box<dyn Any + Send + Sync>;

/// A flat set of objects under `/`-separated keys.
///
/// Each call makes one attempt. Wrap a store in a [`Client`](crate::Client) to get retries.
#[async_trait]
pub trait Store: Send + Sync {
    /// The path or URL that names the store in messages.
    fn location(&self) -> String;

    /// The path or URL that names the object at `key` in messages.
    fn location_of(&self, key: &str) -> String {
        format!("{}/{key}", self.location().trim_end_matches('/'))
    }

    /// Reads an object, or returns `None` if the key is missing.
    async fn get(&self, key: &str) -> Result<Option<Object>, Error>;

    /// Lists every object whose key starts with `prefix`, sorted by key.
    async fn list(&self, prefix: &str) -> Result<Vec<Entry>, Error>;

    /// The part of [`Store::list`] that comes after the key `after`, or as much of it as one reply
    /// holds. A caller that knows some of the keys can ask for many pages at once.
    ///
    /// `None` if the store cannot start after a key, or has shown that it has another order of
    /// keys. Earlier pages may then have gaps too. That is never the answer for the first page.
    async fn list_page(&self, prefix: &str, after: Option<&str>) -> Result<Option<Page>, Error> {
        only_page(self, prefix, after).await
    }

    /// Names what lies directly in `folder`, which is empty or ends in a slash. A bucket or a
    /// directory answers without looking into the folders that it names.
    async fn children(&self, folder: &str) -> Result<Children, Error> {
        let mut children = Children::default();
        for entry in self.list(folder).await? {
            children.add_object(folder, &entry.key);
        }
        Ok(children)
    }

    /// Writes `body` to `key` if `condition` holds, checking and writing atomically.
    ///
    /// An error means that nothing was written. A store that cannot be sure of that returns
    /// [`Put::Unknown`] instead.
    async fn put(&self, key: &str, body: &[u8], condition: &Condition) -> Result<Put, Error>;

    /// Deletes an object. Deleting a missing key succeeds.
    async fn delete(&self, key: &str) -> Result<(), Error>;

    /// The time on the clock that dates the store's objects. The result may lag behind that clock
    /// but is never ahead of it, so an object never looks older than it is.
    async fn now(&self) -> Result<Timestamp, Error>;

    /// Marks `key` as belonging to this process, so that others can find out with
    /// [`Store::is_abandoned`] that it has died. A store that cannot detect the death of a process
    /// returns `None`.
    async fn announce(&self, _key: &str) -> Result<Option<Presence>, Error> {
        Ok(None)
    }

    /// Whether the process that announced `key` is known to have died. `false` does not prove that
    /// it is alive.
    async fn is_abandoned(&self, _key: &str) -> Result<bool, Error> {
        Ok(false)
    }

    /// How [`Condition::At`] is sent, for a store whose versions are ETags.
    fn etag_form(&self) -> Option<&EtagForm> {
        None
    }
}

/// [`Store::list_page`] for a store whose first page has to be the whole listing.
pub(crate) async fn only_page(
    store: &(impl Store + ?Sized),
    prefix: &str,
    after: Option<&str>,
) -> Result<Option<Page>, Error> {
    Ok(match after {
        None => Some(Page::whole(store.list(prefix).await?)),
        Some(_) => None,
    })
}

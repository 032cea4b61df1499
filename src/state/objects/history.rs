//! The earlier revisions of nodes, in two objects for each transaction.
//!
//! Each node in them is encoded as its own object would be. So whoever fences a dead transaction
//! can complete its history without a key, by copying the sealed records as they are.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use pravo_backends::Generation;
use serde::{Deserialize, Serialize};

use super::cas::{Attempt, compare_and_swap};
use super::codec::{self, Codec};
use super::{Access, Objects, keys, lines};
use crate::collect::CollectBTree;
use crate::encryption::WrappedKey;
use crate::graph::Addr;
use crate::state::error::{Damage, StateError};
use crate::state::format::{LogEntry, StoredNode, TxnId, Unrecognised, encode};

/// The objects under `history/`.
#[derive(Clone, Copy)]
pub struct History<'a>(pub(super) &'a Objects);

/// Which of a transaction's two objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    /// The nodes as it found them, once it had its locks.
    Before,
    /// Every revision that it wrote.
    After,
}

/// The content of one object.
#[derive(Clone, Default)]
pub struct Image {
    /// A copy of the transaction's entry in the log, from which a lost one is rebuilt.
    pub entry: Option<LogEntry>,
    /// The object was lost and has been put together from others, so it may lack revisions.
    pub is_rebuilt: bool,
    revisions: BTreeMap<(Addr, u64), Arc<StoredNode>>,
    unrecognised: Unrecognised,
}

/// An object as a listing shows it.
#[derive(Clone)]
pub struct ListedImage {
    pub txn: TxnId,
    pub side: Side,
    /// When it was last written, by the store's clock.
    pub written_at: Timestamp,
}

/// The first line of an object. The nodes follow, one to a line.
#[derive(Serialize, Deserialize)]
struct Header {
    write: String,
    txn: TxnId,
    side: Side,
    /// What the records are sealed under. A release that keeps no history rekeys a state and leaves
    /// these objects alone, so each must be able to open by itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    keys: Vec<WrappedKey>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    entry: Option<LogEntry>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    rebuilt: bool,
    #[serde(flatten)]
    unrecognised: Unrecognised,
}

/// Which keys an object may be under.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Trust {
    /// Anybody who can write to the store and knows a holder's public key can make a key of their
    /// own, so only what is under the state's key is shown or restored.
    StateKey,
    OwnKeys,
}

impl Image {
    pub fn new(entry: Option<LogEntry>, nodes: impl IntoIterator<Item = Arc<StoredNode>>) -> Self {
        let mut image = Self {
            entry,
            ..Self::default()
        };
        nodes.into_iter().for_each(|node| image.add(node));
        image
    }

    /// A revision that is there already stays.
    pub fn add(&mut self, node: Arc<StoredNode>) {
        let slot = self.revisions.entry((node.addr.clone(), node.revision));
        slot.or_insert(node);
    }

    pub fn get(&self, addr: &Addr, revision: u64) -> Option<&Arc<StoredNode>> {
        self.revisions.get(&(addr.clone(), revision))
    }

    /// Sorted by address, and then by revision.
    pub fn nodes(&self) -> impl Iterator<Item = &Arc<StoredNode>> {
        self.revisions.values()
    }

    /// The last revision of each node, sorted by address.
    pub fn newest(&self) -> impl Iterator<Item = &Arc<StoredNode>> {
        let by_addr: BTreeMap<&Addr, _> =
            self.nodes().map(|node| (&node.addr, node)).collect_btree();
        by_addr.into_values()
    }

    pub fn is_empty(&self) -> bool {
        self.revisions.is_empty()
    }
}

impl History<'_> {
    /// Every object, oldest transaction first.
    pub async fn list(self) -> Result<Vec<ListedImage>, StateError> {
        let listing = self.0.client.list(keys::HISTORY).await?;
        let listed = listing.iter().filter_map(|entry| {
            let (txn, side) = match entry.key.strip_prefix(keys::HISTORY)?.split_once('.')? {
                (txn, "before") => (TxnId::from_text(txn), Side::Before),
                (txn, "after") => (TxnId::from_text(txn), Side::After),
                _ => return None,
            };
            txn.second().map(|_| ListedImage {
                txn,
                side,
                written_at: entry.modified,
            })
        });
        Ok(listed.collect())
    }

    /// `None` if there is no such object.
    pub async fn read(self, txn: &TxnId, side: Side) -> Result<Option<Image>, StateError> {
        let key = key_of(txn, side);
        let read = codec::read(self.0, &key, |codec, body| {
            self.decode(codec, Trust::StateKey, (txn, side), body)
        });
        Ok(read.await?.map(|((image, _), _)| image))
    }

    /// Says what is wrong with an object.
    pub fn damaged(self, txn: &TxnId, side: Side, cause: impl ToString) -> Damage {
        self.0.damage(&key_of(txn, side), cause)
    }

    /// Stores the revisions of `image`, beside any that the object has already. A transaction that
    /// was revoked and whoever fences it may each know some that the other does not.
    pub async fn add(self, txn: &TxnId, side: Side, image: &Image) -> Result<(), StateError> {
        if image.is_empty() || self.swap((txn, side), image, &[], None).await? {
            return Ok(());
        }
        self.update(txn, side, |found, _| {
            let Some(mut merged) = found else {
                return Some(image.clone());
            };
            let had = merged.revisions.len();
            image.nodes().for_each(|node| merged.add(node.clone()));
            (merged.revisions.len() > had).then_some(merged)
        })
        .await
    }

    /// Creates the object with no revisions, unless it is there. A write that was prepared under an
    /// earlier key, to create it, is then refused.
    pub async fn create_empty(self, txn: &TxnId, side: Side) -> Result<(), StateError> {
        let empty = Image::default();
        self.swap((txn, side), &empty, &[], None).await.map(drop)
    }

    /// Fails if the object is too damaged for [`Self::reseal`], which would leave it as it is.
    pub async fn ensure_resealable(self, txn: &TxnId, side: Side) -> Result<(), StateError> {
        let key = key_of(txn, side);
        let read = codec::read(self.0, &key, |codec, body| {
            self.decode(codec, Trust::OwnKeys, (txn, side), body)
        });
        match read.await {
            Err(error @ (StateError::Damaged(_) | StateError::Store(_))) => Err(error),
            // It is under a key that this state no longer has, which a repair deals with.
            Err(_) | Ok(_) => Ok(()),
        }
    }

    /// Brings an object under the state's present key, from whichever one it opens with. One that
    /// is too damaged for that is replaced by `rebuilt`, if that is given.
    pub async fn reseal(
        self,
        txn: &TxnId,
        side: Side,
        rebuilt: Option<&Image>,
    ) -> Result<(), StateError> {
        self.update(txn, side, |found, is_current| match (found, rebuilt) {
            (Some(mut found), Some(rebuilt)) => {
                rebuilt.nodes().for_each(|node| found.add(node.clone()));
                found.is_rebuilt = true;
                Some(found)
            }
            (found, None) => found.filter(|_| !is_current),
            (None, Some(rebuilt)) => Some(rebuilt.clone()),
        })
        .await
    }

    pub async fn delete(self, txn: &TxnId, side: Side) -> Result<(), StateError> {
        Ok(self.0.client.delete(&key_of(txn, side)).await?)
    }

    /// Writes what `change` makes of an object, unless that is `None`. `change` gets the content if
    /// it can be opened, and whether it is under the state's present key.
    async fn update(
        self,
        txn: &TxnId,
        side: Side,
        change: impl Fn(Option<Image>, bool) -> Option<Image>,
    ) -> Result<(), StateError> {
        let key = key_of(txn, side);
        let attempt = async || {
            let object = self.0.client.get(&key).await?;
            // This must come between the read and the write. A rekey that finishes after it has
            // rewritten the object, and our write is refused.
            if let Some(meta) = self.0.meta().read().await? {
                self.0.encryption().load_keys(&meta)?;
            }
            let codec = Codec::load(self.0).await?;
            let found = (object.as_ref()).and_then(|it| {
                self.decode(&codec, Trust::OwnKeys, (txn, side), &it.body)
                    .ok()
            });
            let (found, keys) = found.unzip();
            let keys = keys.unwrap_or_default();
            let Some(changed) = change(found, keys.iter().eq(codec.wrapped_key())) else {
                return Ok(Attempt::Done(()));
            };
            let over = object.as_ref().map(|object| &object.generation);
            let is_written = self.swap((txn, side), &changed, &keys, over).await?;
            Ok(Attempt::done_if(is_written.then_some(())))
        };
        compare_and_swap(self.0, &key, attempt).await
    }

    /// Returns false if somebody else wrote last. `found_keys` are those of the object that is
    /// replaced.
    async fn swap(
        self,
        (txn, side): (&TxnId, Side),
        image: &Image,
        found_keys: &[WrappedKey],
        over: Option<&Generation>,
    ) -> Result<bool, StateError> {
        let codec = Codec::load(self.0).await?;
        let mut keys = Vec::from_iter(codec.wrapped_key().cloned());
        // With no key, records stay sealed as they were found.
        if self.0.encryption().access() == Access::LocksOnly {
            let meta = self.0.meta().known().await?;
            keys.extend(meta.iter().flat_map(|meta| meta.keys()).cloned());
            let others = found_keys.iter().filter(|found| !keys.contains(found));
            keys.extend(others.cloned().collect::<Vec<_>>());
        }
        let header = Header {
            write: self.0.world.unique(),
            txn: txn.clone(),
            side,
            keys,
            entry: image.entry.clone(),
            rebuilt: image.is_rebuilt,
            unrecognised: image.unrecognised.clone(),
        };
        let nodes = image.nodes().map(|node| codec.encode_node(node));
        let body = lines::pack(std::iter::once(encode(&header)).chain(nodes));
        Ok((self.0.swap(&key_of(txn, side), &body, over).await?).is_some())
    }

    /// Returns the content, and the keys that it was under.
    fn decode(
        self,
        codec: &Codec<'_>,
        trust: Trust,
        (txn, side): (&TxnId, Side),
        body: &[u8],
    ) -> Result<(Image, Vec<WrappedKey>), StateError> {
        let (objects, key) = (self.0, &key_of(txn, side));
        let mut lines = lines::unpack(body).map(|line| line.map_err(|e| objects.damaged(key, e)));
        let header: Header = objects.parse(key, &lines.next().transpose()?.unwrap_or_default())?;
        if (&header.txn, header.side) != (txn, side) {
            let cause = format!("it is a copy of {}", key_of(&header.txn, header.side));
            return Err(objects.damaged(key, cause));
        }
        let has_key = objects.encryption().access() != Access::LocksOnly;
        let own_keys = (trust == Trust::OwnKeys && has_key)
            .then(|| Codec::with_own_keys(objects, key, &header.keys))
            .transpose()?;
        let mut image = Image {
            entry: header.entry,
            is_rebuilt: header.rebuilt,
            unrecognised: header.unrecognised,
            ..Image::default()
        };
        let codec = own_keys.as_ref().unwrap_or(codec);
        for line in lines {
            image.add(Arc::new(codec.decode_any_node(key, &line?)?));
        }
        Ok((image, header.keys))
    }
}

fn key_of(txn: &TxnId, side: Side) -> String {
    let side = match side {
        Side::Before => "before",
        Side::After => "after",
    };
    format!("{}{txn}.{side}", keys::HISTORY)
}

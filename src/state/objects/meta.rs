//! Reading and writing `meta.json`.

use pravo_backends::Generation;
use serde::Deserialize;

use super::cache::KnownMeta;
use super::cas::{Attempt, compare_and_swap};
use super::{Objects, VersionedNode, WriteMode, checksum, keys};
use crate::state::error::{Damage, StateError};
use crate::state::format::{FIRST_FORMAT, FORMAT, Meta, encode};

/// The object that says what a state is. There is no state until it exists.
#[derive(Clone, Copy)]
pub struct MetaObject<'a>(pub(super) &'a Objects);

/// The one field that every format has.
#[derive(Deserialize)]
struct Header {
    format: u32,
}

impl MetaObject<'_> {
    /// Reads it, checks that this command may use the state, and loads the state's keys.
    pub async fn open(self) -> Result<Option<Meta>, StateError> {
        match self.read().await? {
            Some(meta) if meta.copying_from.is_some() => Err(StateError::UnfinishedCopy {
                location: self.0.location(),
            }),
            Some(meta) => self.0.encryption().load_keys(&meta).map(|()| Some(meta)),
            None => Ok(None),
        }
    }

    /// Reads it whatever its keys are, and also during a copy or a rekey.
    pub async fn read(self) -> Result<Option<Meta>, StateError> {
        let _turn = self.0.cache.reading_meta.lock().await;
        Ok(self.read_versioned().await?.map(|(meta, _)| meta))
    }

    /// What it said when it was last read, if it has been.
    pub fn cached(self) -> Option<KnownMeta> {
        self.0.cache.lock().meta.clone()
    }

    /// What it said when it was last read. This makes a request only if it never was.
    pub async fn known(self) -> Result<KnownMeta, StateError> {
        let _turn = self.0.cache.reading_meta.lock().await;
        if self.cached().is_none() {
            self.read_versioned().await?;
        }
        Ok(self.cached().flatten())
    }

    /// Reads it again, and tells whether it has been written since it was `known`.
    ///
    /// A collection, a copy and a rekey each make sound objects look damaged to a reader who does
    /// not know of them, and each writes `meta.json` first. So this is asked before damage is
    /// reported.
    pub async fn has_changed(self, known: &KnownMeta) -> Result<bool, StateError> {
        self.read().await?;
        let now = self.known().await?;
        Ok(now.as_ref().map(|meta| &meta.write) != known.as_ref().map(|meta| &meta.write))
    }

    /// Fails if `written`, which was just written without a lock, may not last.
    ///
    /// A collection marks `meta.json` and then reads the nodes that it copies. This does the
    /// reverse, so either the collection has the write or this fails.
    pub async fn ensure_not_left_behind(self, written: &VersionedNode) -> Result<(), StateError> {
        match self.read().await? {
            Some(meta) if meta.collector.is_none() && meta.folder == written.folder => Ok(()),
            _ => Err(self.0.collected()),
        }
    }

    /// Fails unless it exists by now. This is for a caller that has seen other objects of the
    /// state, all of which are written after it.
    pub async fn ensure_present(self) -> Result<(), StateError> {
        let found = self.read().await?;
        (found.map(drop)).ok_or_else(|| self.0.damaged(keys::META, "it is missing"))
    }

    /// Says that it is older than a copy of it.
    pub fn put_back_to_older(self) -> Damage {
        (self.0).damage(keys::META, "it has been put back to an older version")
    }

    /// Writes what `change` makes of the current content, unless that is `None`. `change` runs
    /// again whenever somebody else writes in between.
    pub async fn update(
        self,
        change: impl Fn(Option<&Meta>) -> Result<Option<Meta>, StateError>,
    ) -> Result<(), StateError> {
        let attempt = async || {
            let (found, generation) = self.read_versioned().await?.unzip();
            let Some(mut meta) = change(found.as_ref())? else {
                return Ok(Attempt::Done(()));
            };
            meta.serial = meta.serial.max(found.map_or(0, |found| found.serial));
            let written = self.swap(meta, generation.as_ref()).await?;
            Ok(Attempt::done_if(written.map(drop)))
        };
        compare_and_swap(self.0, keys::META, attempt).await
    }

    /// Records the form of ETag that a probe has just found, if the state has the other one.
    pub async fn record_etag_form(self) -> Result<(), StateError> {
        let is_outdated = |meta: &&Meta| meta.unquoted_etags != self.0.client.unquotes_etags();
        self.update(|found| Ok(found.filter(is_outdated).cloned()))
            .await
    }

    /// Replaces whatever is there without reading it, so this also works if it is damaged.
    pub async fn overwrite(self, meta: Meta) -> Result<(), StateError> {
        let objects = self.0.with_write_mode(WriteMode::Unconditional);
        objects.meta().swap(meta, None).await.map(drop)
    }

    /// Writes `copy` in place of an object that is missing, damaged or older than it.
    pub async fn put_back(self, copy: &Meta) -> Result<(), StateError> {
        let attempt = async || {
            let object = self.0.client.get(keys::META).await?;
            let found = object.as_ref().map(|object| self.parse(&object.body));
            if matches!(found, Some(Ok(found)) if found.serial >= copy.serial) {
                return Ok(Attempt::Done(()));
            }
            let over = object.as_ref().map(|object| &object.generation);
            Ok(Attempt::done_if(
                self.swap(copy.clone(), over).await?.map(drop),
            ))
        };
        compare_and_swap(self.0, keys::META, attempt).await
    }

    async fn read_versioned(self) -> Result<Option<(Meta, Generation)>, StateError> {
        let found = match self.0.client.get(keys::META).await? {
            Some(object) => Some((self.parse(&object.body)?, object.generation)),
            None => None,
        };
        (self.0.cache.lock()).learn_meta(found.as_ref().map(|(meta, _)| meta));
        Ok(found)
    }

    fn parse(self, body: &[u8]) -> Result<Meta, StateError> {
        let Header { format } = self.0.parse(keys::META, body)?;
        if format > FORMAT && !has_damaged_format(body, format) {
            return Err(StateError::NewerFormat {
                location: self.0.location(),
                found: format,
            });
        }
        let meta = checksum::parse(self.0, keys::META, body, Meta::has_keys)?;
        if meta.lineage.is_empty() {
            return Err(self.0.damaged(keys::META, "it has no lineage"));
        }
        self.0.client.recall_etag_form(meta.unquoted_etags);
        Ok(meta)
    }

    async fn swap(
        self,
        mut meta: Meta,
        over: Option<&Generation>,
    ) -> Result<Option<Generation>, StateError> {
        meta.write = self.0.world.unique();
        meta.unquoted_etags = self.0.client.unquotes_etags();
        meta.serial += 1;
        let body = checksum::add(&encode(&meta));
        let written = self.0.swap(keys::META, &body, over).await?;
        if written.is_some() {
            self.0.cache.lock().learn_meta(Some(&meta));
        }
        Ok(written)
    }
}

/// Whether `body` matches its checksum once a known format is put in place of `found`. A mismatch
/// alone would not show damage, since a later format may have another kind of checksum.
fn has_damaged_format(body: &[u8], found: u32) -> bool {
    let (text, field) = (String::from_utf8_lossy(body), |it| {
        format!("\"format\":{it},")
    });
    (FIRST_FORMAT..=FORMAT)
        .any(|known| checksum::holds(text.replacen(&field(found), &field(known), 1).as_bytes()))
}

//! A second copy of the nodes, the outputs and `meta.json`, in two objects.
//!
//! With it a runner opens the state in a few requests, since it fetches only the nodes whose tag in
//! a listing differs from the copy's. With it too, an object that is lost or put back is noticed,
//! and can be rebuilt.
//!
//! The full part has all nodes. The recent part has those that changed since the full one was
//! written, so that a small apply uploads little. Each is written conditionally, by one who has
//! read both, so between them they never lose a revision. Losing them costs only time.

mod part;

use std::sync::Arc;

use pravo_backends::{Generation, Object, Tag};

use self::part::Part;
use super::cache::{CacheContents, StoredPart};
use super::cas::{Attempt, compare_and_swap};
use super::codec::{self, Codec};
use super::{Access, Objects, WriteMode, keys, result_of};
use crate::encryption::WrappedKey;
use crate::state::error::{Damage, StateError};
use crate::state::format::Meta;

/// How many nodes may have been rewritten, with no new revision, before a reader brings the
/// snapshot up to date. Each costs every reader a request.
const TOLERATED_LAG: usize = 2;

/// The full part is rewritten once more than one node in this many has changed.
const RECENT_SHARE: usize = 8;

/// The objects `snapshot` and `snapshot.recent`.
#[derive(Clone, Copy)]
pub struct Snapshot<'a>(pub(super) &'a Objects);

/// When to write a part, and which.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rewrite {
    /// If more than this many nodes are outdated, or anything else is. It is the recent part if
    /// there is a full one and few nodes have changed, and else the full one.
    IfBehind(usize),
    Full,
    Recent,
}

/// What is left of `meta.json` in other objects.
#[derive(Default)]
pub struct MetaRemains {
    pub copy: Option<Arc<Meta>>,
    /// The key that one of them is sealed under.
    pub key: Option<WrappedKey>,
}

/// Changes whenever either part is written.
#[derive(Clone, PartialEq, Eq)]
pub struct SnapshotTags(Vec<Tag>);

impl Snapshot<'_> {
    /// This takes one request, and reads neither part.
    pub async fn tags(self) -> Result<SnapshotTags, StateError> {
        let mut listing = self.0.client.list(keys::SNAPSHOT).await?;
        listing.retain(|entry| keys::is_reserved(&entry.key));
        Ok(SnapshotTags(listing.into_iter().map(|it| it.tag).collect()))
    }

    /// Makes the next [`Self::load`] read the parts again. The cached nodes stay.
    pub fn expire(self) {
        self.0.cache.lock().snapshot = None;
    }

    /// Whether the full part was there, and every part that was there could be read.
    pub fn is_whole(self) -> bool {
        let cached = self.0.cache.lock();
        (cached.snapshot.as_ref())
            .is_some_and(|lag| lag.full_id.is_some() && !lag.recent.is_unusable)
    }

    /// Brings the snapshot up to date if it has been read, and lacks enough. A failure is only
    /// logged, because a reader may have no right to write.
    pub async fn keep_current(self) {
        if self.0.cache.lock().snapshot.is_none() {
            return;
        }
        let objects = self.0.with_short_retries();
        let rewrite = Rewrite::IfBehind(TOLERATED_LAG);
        if let Err(error) = objects.snapshot().write(rewrite).await {
            tracing::info!("the snapshot was not rewritten: {error}");
        }
    }

    /// Makes sure that the snapshot has all that this process has read or written.
    pub async fn catch_up(self) -> Result<(), StateError> {
        let objects = self.0.with_short_retries();
        objects.snapshot().write(Rewrite::IfBehind(0)).await
    }

    /// Writes both parts anew, so that nothing is left of an earlier key or epoch.
    pub async fn replace(self) -> Result<(), StateError> {
        self.write(Rewrite::Full).await?;
        self.write(Rewrite::Recent).await
    }

    /// Whether the full part was there and could be read.
    pub fn is_usable(self) -> bool {
        (self.0.cache.lock().snapshot.as_ref()).is_some_and(|lag| lag.full_id.is_some())
    }

    /// False for a command that has no key, in a state that is encrypted.
    pub fn is_readable(self) -> bool {
        let is_sealed = self.0.cache.lock().known_meta().is_some_and(Meta::has_keys);
        !(is_sealed && self.0.encryption().access() == Access::LocksOnly)
    }

    /// Says what is wrong with the snapshot.
    pub fn damaged(self, cause: impl ToString) -> Damage {
        self.0.damage(keys::SNAPSHOT, cause)
    }

    /// The parts that are there and cannot be read.
    pub async fn unreadable_parts(self) -> Result<Vec<Damage>, StateError> {
        let mut damaged = Vec::new();
        for key in [keys::SNAPSHOT, keys::RECENT_SNAPSHOT] {
            let read = codec::read(self.0, key, |codec, body| {
                let part = Part::unpack(&codec.unseal(key, body)?);
                part.ok_or_else(|| self.0.damaged(key, "it cannot be unpacked"))
            });
            if let Err(error) = read.await {
                damaged.push(error.into_damage()?);
            }
        }
        Ok(damaged)
    }

    /// Looks for what `meta.json` said, without relying on it. Sealed objects are opened with the
    /// keys that they carry.
    pub async fn remains_of_meta(self) -> Result<MetaRemains, StateError> {
        let mut remains = MetaRemains::default();
        for key in [keys::SNAPSHOT, keys::RECENT_SNAPSHOT, keys::OUTPUTS] {
            let Some(Object { body, .. }) = self.0.client.get(key).await? else {
                continue;
            };
            let envelope = codec::parse_envelope(self.0, key, &body).ok().flatten();
            remains.key = remains.key.or(envelope.map(|envelope| envelope.key));
            let unsealed = codec::unseal_with_own_key(self.0, key, &body).ok();
            let part = unsealed.and_then(|unsealed| Part::unpack(&unsealed.unwrap_or(body)));
            let copies = remains
                .copy
                .into_iter()
                .chain(part.and_then(|part| part.meta));
            remains.copy = copies.max_by_key(|meta| meta.serial);
        }
        Ok(remains)
    }

    /// Fills the cache from the snapshot, unless that has been done. Fails if the snapshot shows
    /// that `meta.json` is damaged.
    pub async fn load(self) -> Result<(), StateError> {
        let _turn = self.0.cache.reading_snapshot.lock().await;
        if self.0.cache.lock().snapshot.is_some() {
            return Ok(());
        }
        let (mut full, mut recent) = tokio::try_join!(
            self.read_part(keys::SNAPSHOT),
            self.read_part(keys::RECENT_SNAPSHOT)
        )?;
        self.check_meta(full.iter().chain(&recent).map(|(_, part)| part))
            .await?;
        let cached = &mut *self.0.cache.lock();
        let take = |found: &mut Option<(Generation, Option<Part>)>| {
            let (generation, part) = found.take().unzip();
            let is_ours = |part: &Part| cached.known_meta().is_some_and(|meta| part.is_of(meta));
            let part = part.flatten().filter(is_ours);
            let stored = StoredPart {
                is_unusable: generation.is_some() && part.is_none(),
                generation,
            };
            (stored, part)
        };
        let ((stored_full, full), (stored_recent, recent)) = (take(&mut full), take(&mut recent));
        let mut lag = part::absorb(cached, full, recent);
        (lag.full, lag.recent) = (stored_full, stored_recent);
        cached.snapshot = Some(lag);
        Ok(())
    }

    /// Waits until a [`Self::load`] has found where to divide a listing of the nodes, which is long
    /// before it has unpacked them. If the snapshot does not say, this waits for ever.
    pub(super) async fn stretch_ends(self) -> Vec<String> {
        let mut announced = self.0.cache.stretch_ends.subscribe();
        let ends = announced.wait_for(|ends| !ends.is_empty()).await;
        ends.map(|ends| ends.clone()).unwrap_or_default()
    }

    /// `meta.json` must exist if a part does, and be no older than a part's copy of it.
    async fn check_meta(
        self,
        parts: impl Iterator<Item = &Option<Part>>,
    ) -> Result<(), StateError> {
        let serial = |part: &Option<Part>| Some(part.as_ref()?.meta.as_ref()?.serial);
        let Some(least) = parts.map(|part| serial(part).unwrap_or(0)).max() else {
            return self.0.meta().known().await.map(drop);
        };
        let is_sound = async || {
            let known = self.0.meta().known().await?;
            Ok::<_, StateError>(known.is_some_and(|meta| meta.serial >= least))
        };
        if !is_sound().await? {
            self.0.meta().ensure_present().await?;
        }
        let put_back = || self.0.meta().put_back_to_older().into();
        is_sound().await?.then_some(()).ok_or_else(put_back)
    }

    /// `None` if the part is missing, or the store will not give it. It has no content if it does
    /// not open.
    async fn read_part(self, key: &str) -> Result<Option<(Generation, Option<Part>)>, StateError> {
        let object = match self.0.client.get(key).await {
            Ok(Some(object)) => object,
            // Going on without it would skip the check for damage whenever the store is busy.
            Err(error) if error.is_transient() => return Err(error.into()),
            Ok(None) | Err(_) => return Ok(None),
        };
        let codec = match Codec::load(self.0).await {
            Err(error @ StateError::Store(_)) => return Err(error),
            codec => codec.ok(),
        };
        let packed = codec.and_then(|codec| codec.unseal(key, &object.body).ok());
        // A large part takes long to unpack, and the caller's other requests should go on meanwhile.
        let ends = self.0.cache.stretch_ends.clone();
        let announce = move |head: &Part| {
            if head.has_usable_stretch_ends() {
                ends.send_replace(head.stretch_ends.clone());
            }
        };
        let unpacking =
            tokio::spawn(async move { Part::unpack_in_parallel(&packed?, announce).await });
        let part = result_of(unpacking).await;
        if part.is_none() && self.0.encryption().access() != Access::LocksOnly {
            tracing::info!("{key} is unreadable; reading its nodes one by one");
        }
        Ok(Some((object.generation, part)))
    }

    async fn write(self, rewrite: Rewrite) -> Result<(), StateError> {
        let attempt = async || {
            self.load().await?;
            if !self.is_readable() || !is_due(&self.0.cache.lock(), rewrite) {
                return Ok(Attempt::Done(()));
            }
            self.check_keys().await?;
            let Some((key, part, over)) = self.next_part(rewrite) else {
                return Ok(Attempt::Retry);
            };
            let body = Codec::load(self.0).await?.seal(key, part.pack());
            let written = self.0.swap(key, &body, over.as_ref()).await;
            let mut cached = self.0.cache.lock();
            let (Ok(Some(generation)), Some(lag)) = (&written, &mut cached.snapshot) else {
                cached.snapshot = None;
                return written.map(|_| Attempt::Retry);
            };
            let is_full = key == keys::SNAPSHOT;
            *(if is_full {
                &mut lag.full
            } else {
                &mut lag.recent
            }) = StoredPart {
                generation: Some(generation.clone()),
                is_unusable: false,
            };
            Ok(Attempt::Done(()))
        };
        compare_and_swap(self.0, keys::SNAPSHOT, attempt).await
    }

    /// The cached nodes must not be stored in the clear, or under the old key, after a rekey. That
    /// rewrites both parts, so a write over one that we could read is refused. In every other case
    /// `meta.json` has to be asked.
    async fn check_keys(self) -> Result<(), StateError> {
        let has_unusable_part = (self.0.cache.lock().snapshot.as_ref())
            .is_none_or(|lag| lag.full.is_unusable || lag.recent.is_unusable);
        if (has_unusable_part || self.0.write_mode == WriteMode::Unconditional)
            && let Some(meta) = self.0.meta().read().await?
        {
            self.0.encryption().load_keys(&meta)?;
        }
        Ok(())
    }

    /// The key to write, the part, and the version to write it over. The cache counts it as written
    /// from here on. `None` if the snapshot has to be read again first, or cannot be written.
    fn next_part(self, rewrite: Rewrite) -> Option<(&'static str, Part, Option<Generation>)> {
        if !self.is_readable() {
            return None;
        }
        let cached = &mut *self.0.cache.lock();
        let (mut lag, write) = (cached.snapshot.take()?, self.0.world.unique());
        let is_small = lag.not_in_full.len() * RECENT_SHARE <= cached.by_key.len();
        let is_recent = rewrite == Rewrite::Recent || (is_small && rewrite != Rewrite::Full);
        let next = match lag.full_id.clone().filter(|_| is_recent) {
            Some(full_id) => {
                let nodes = (lag.not_in_full.iter()).filter_map(|key| cached.by_key.get(key));
                let part = Part::new(write, full_id, nodes, cached);
                (keys::RECENT_SNAPSHOT, part, lag.recent.generation.clone())
            }
            None => {
                lag.full_id = Some(write.clone());
                lag.not_in_full.clear();
                let mut part = Part::new(write.clone(), write, cached.by_key.values(), cached);
                part.stretch_ends = cached.stretch_ends();
                (keys::SNAPSHOT, part, lag.full.generation.clone())
            }
        };
        lag.not_in_either.clear();
        lag.lacks_revision = false;
        lag.meta = cached.known_meta().map_or(0, |meta| meta.serial);
        lag.outputs = cached.outputs_position();
        cached.snapshot = Some(lag);
        Some(next)
    }
}

fn is_due(cached: &CacheContents, rewrite: Rewrite) -> bool {
    let Some(meta) = cached.known_meta() else {
        return false;
    };
    let (Rewrite::IfBehind(tolerated), Some(lag)) = (rewrite, &cached.snapshot) else {
        return true;
    };
    lag.not_in_either.len() > tolerated
        || lag.lacks_revision
        || lag.meta < meta.serial
        || lag.outputs < cached.outputs_position()
        || (lag.full_id.is_none() && !cached.by_key.is_empty())
}

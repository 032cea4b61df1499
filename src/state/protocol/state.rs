//! The handle through which the rest of pravo uses a state.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::contents::{self, ReadAhead};
use super::holders::Locks;
use super::idle::SeenIdle;
use super::reservations::Reservations;
use super::write_back::BackgroundWrites;
use super::{Claim, Contents, Transaction, View, locking, outputs, setup, write_back};
use crate::encryption::{self, Keyring};
use crate::graph::Addr;
use crate::state::error::StateError;
use crate::state::format::{Invocation, LogEntry, Meta, Outputs, Record, TxnId};
use crate::state::objects::{Access, Key, LogPage, Objects, SharedStore, WriteMode};
use crate::world::World;

/// How long a state waits for other processes and for its store.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// How long this process may go without renewing its lease before others may take its locks.
    pub lease: Duration,
    /// How long a request that fails for a transient reason is tried again.
    pub store_retry: Duration,
}

/// Whether a command respects locks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockMode {
    Enforced,
    /// `--lock=false`: no write has a condition, and no holder or reservation is respected.
    Ignored,
}

/// One state, as one process sees it. Clones share their cache.
#[derive(Clone)]
pub struct State {
    pub(in crate::state) objects: Objects,
    pub(super) lease_length: Duration,
    pub(super) lock_mode: LockMode,
    pub(super) read_ahead: ReadAhead,
    background_writes: BackgroundWrites,
    /// The name of the root that is being planned or applied, if one is.
    pub(super) root: Option<Arc<str>>,
    /// Whether a transaction is likely to follow each read of the contents.
    pub(super) expects_transaction: bool,
    seen_idle: Arc<Mutex<Option<SeenIdle>>>,
}

impl State {
    /// A state in `store`, with locks enforced and no keys. This makes no request.
    ///
    /// `local_fallback` is a store on this machine, for results that `store` does not take at once.
    pub fn new(
        store: SharedStore,
        local_fallback: SharedStore,
        world: Arc<dyn World>,
        timing: Timing,
    ) -> Self {
        Self {
            objects: Objects::new(store, local_fallback, world, timing.store_retry),
            lease_length: timing.lease,
            lock_mode: LockMode::Enforced,
            read_ahead: ReadAhead::default(),
            background_writes: BackgroundWrites::default(),
            root: None,
            expects_transaction: false,
            seen_idle: Arc::default(),
        }
    }

    /// A state that has no root's name yet gets this one with its next transaction.
    pub fn for_root(self, name: &str) -> Self {
        let root = Some(name.into());
        Self { root, ..self }
    }

    /// Reading the contents of a large state then takes a few more requests, which may save the
    /// next transaction many.
    pub fn expecting_transaction(self) -> Self {
        Self {
            expects_transaction: true,
            ..self
        }
    }

    /// Set if the state was idle just before the cached nodes were last read, and all were sound.
    pub(in crate::state) fn seen_idle(&self) -> MutexGuard<'_, Option<SeenIdle>> {
        (self.seen_idle.lock()).unwrap_or_else(PoisonError::into_inner)
    }

    pub fn with_lock_mode(self, lock_mode: LockMode) -> Self {
        let objects = self.objects.with_write_mode(match lock_mode {
            LockMode::Enforced => WriteMode::Conditional,
            LockMode::Ignored => WriteMode::Unconditional,
        });
        Self {
            objects,
            lock_mode,
            ..self
        }
    }

    /// The same state, opened with other keys and with nothing cached.
    pub fn with_keys(&self, keyring: Keyring, access: Access) -> Self {
        Self {
            objects: self.objects.with_keys(keyring, access),
            read_ahead: ReadAhead::default(),
            seen_idle: Arc::default(),
            ..self.clone()
        }
    }

    /// The same state, with nothing cached.
    pub(in crate::state) fn uncached(&self) -> Self {
        self.with_keys(self.keyring().clone(), self.objects.encryption().access())
    }

    /// The same state, for clean-up after the store has already failed for a whole retry period.
    pub(super) fn with_short_retries(&self) -> Self {
        Self {
            objects: self.objects.with_short_retries(),
            ..self.clone()
        }
    }

    /// The path or URL of the state, for messages.
    pub fn location(&self) -> String {
        self.objects.location()
    }

    pub fn keyring(&self) -> &Keyring {
        self.objects.encryption().keyring()
    }

    /// The key to save a plan under: the state's, or a new one if there is no state yet.
    pub async fn key_for_plan(&self) -> Result<Key, StateError> {
        self.objects.encryption().current_or_new_key().await
    }

    /// Whom the state's key is wrapped for, which is nobody if it is in the clear. This opens
    /// nothing, and works if `meta.json` is lost or damaged.
    pub async fn key_holders(&self) -> Result<Vec<encryption::Holder>, StateError> {
        let key = match self.objects.meta().read().await {
            Ok(Some(meta)) => meta.keys().next().cloned(),
            Ok(None) | Err(StateError::Damaged(_)) => {
                self.objects.snapshot().remains_of_meta().await?.key
            }
            Err(error) => return Err(error),
        };
        Ok(key.map(|key| key.holders()).unwrap_or_default())
    }

    /// Whether a state of any kind is at this location. This opens nothing.
    pub async fn is_at_location(&self) -> Result<bool, StateError> {
        self.objects.neighbours().is_a_state().await
    }

    /// `None` until something has been applied. Fails for a state that this command cannot use,
    /// such as one of a newer format or one that it has no key for.
    pub async fn meta(&self) -> Result<Option<Meta>, StateError> {
        self.objects.meta().open().await
    }

    /// Creates the state if there is none, and probes the store unless that has been done.
    /// `known` is what [`Self::meta`] last returned.
    pub async fn make_ready(&self, known: Option<&Meta>) -> Result<(), StateError> {
        setup::make_ready(self, known).await
    }

    /// What `meta.json` said when it was last read. This makes no request.
    pub fn cached_meta(&self) -> Option<Arc<Meta>> {
        self.objects.meta().cached().flatten()
    }

    /// Whether there was no `meta.json` when it was last asked for. This makes no request.
    pub fn was_found_absent(&self) -> bool {
        matches!(self.objects.meta().cached(), Some(None))
    }

    /// Fails if an import was unfinished when `meta.json` was last read.
    pub fn ensure_not_importing(&self) -> Result<(), StateError> {
        match self.objects.meta().cached().flatten() {
            Some(meta) if meta.importing.is_some() => Err(StateError::UnfinishedImport {
                location: self.location(),
            }),
            _ => Ok(()),
        }
    }

    /// The name of the root whose state this is, if that is not the root that it was opened for.
    /// This goes by what has been read so far.
    pub fn other_root(&self) -> Option<String> {
        let owner = self.objects.meta().cached()??.root.clone();
        owner.filter(|owner| self.root.as_deref().is_some_and(|own| own != owner))
    }

    /// Makes this the state of the root that it was opened for.
    pub async fn give_to_root(&self) -> Result<(), StateError> {
        setup::give_to_root(self).await
    }

    /// Reads all nodes, and fails if any is damaged. This takes no lock.
    pub async fn view(&self) -> Result<View, StateError> {
        self.partial_view().await?.whole()
    }

    /// Reads the nodes that are sound, and notes those that are not. No plan may rest on this.
    pub async fn partial_view(&self) -> Result<View, StateError> {
        View::read(self, self.objects.nodes().all()).await
    }

    /// Reads the meta object, the nodes and the outputs concurrently, or waits for the read that
    /// [`Self::read_ahead`] started.
    pub async fn contents(&self) -> Result<Contents, StateError> {
        match self.read_ahead.finish().await {
            Some(contents) => contents,
            None => contents::read(self).await,
        }
    }

    /// Starts on the next [`Self::contents`] on another thread, while the caller evaluates.
    pub fn read_ahead(&self) {
        self.read_ahead.start(self.clone());
    }

    pub async fn outputs(&self) -> Result<Outputs, StateError> {
        self.objects.outputs().read().await
    }

    /// The outputs for another root, which may have access to this one object and to nothing else
    /// of the state. `None` if none were ever recorded.
    pub async fn published_outputs(&self) -> Result<Option<Outputs>, StateError> {
        self.objects.outputs().read_standalone().await
    }

    /// Runs `merge` on the current outputs until its result is stored. It should read the nodes
    /// itself, each time, so that the last of several writers sees what all of them recorded.
    pub async fn merge_outputs<E: From<StateError>>(
        &self,
        merge: impl AsyncFnMut(&mut Outputs) -> Result<(), E>,
    ) -> Result<Outputs, E> {
        outputs::merge(&self.objects, merge).await
    }

    /// Stores the records that a plan read from providers, in the state and in `view`, wherever
    /// nobody holds or has changed the node. Newly found drift raises the node's revision.
    ///
    /// A failure is only logged, because a plan must work with credentials that only read.
    pub async fn write_back(&self, view: &mut View, reads: Vec<(Addr, Record)>) {
        write_back::write_back(&self.objects, view, reads, None).await;
    }

    /// Like [`Self::write_back`], for a plan that is about to be applied. If only the times of reading
    /// are to be stored, this does not wait for the store, and `view` may keep the old times.
    /// [`Self::begin`] waits before it locks, and a caller that does not get so far must call
    /// [`Self::finish_writing_back`].
    pub async fn start_writing_back(&self, view: &mut View, reads: Vec<(Addr, Record)>) {
        // A write with no condition could undo a result, so it must not come any later than it has to.
        let background = (self.lock_mode == LockMode::Enforced).then_some(&self.background_writes);
        write_back::write_back(&self.objects, view, reads, background).await;
    }

    pub async fn finish_writing_back(&self) {
        self.background_writes.finish().await;
    }

    /// Rewrites a part of the snapshot if enough has changed. A failure is only logged.
    pub async fn keep_snapshot_current(&self) {
        self.objects.snapshot().keep_current().await;
    }

    /// Gets every lock of `claim`, or none. The returned view shows the work of every other
    /// transaction up to the time when the locks were held. What a plan has refreshed since the last
    /// [`Self::contents`] may be missing, except in the claim's nodes and in those marked unread.
    pub async fn begin(
        &self,
        claim: &Claim,
        invocation: &Invocation,
    ) -> Result<(Transaction, View), StateError> {
        locking::begin(self, claim, invocation).await
    }

    /// The transactions, newest first: all of them, or the first `limit`.
    pub async fn log(&self, limit: Option<usize>) -> Result<LogPage, StateError> {
        self.objects.log().newest(limit).await
    }

    /// One transaction. `None` if the log does not have it.
    pub async fn log_entry(&self, txn: &TxnId) -> Result<Option<LogEntry>, StateError> {
        Ok(self.objects.log().read(txn).await?.map(|found| found.entry))
    }

    /// Who holds locks, and the means to take them away.
    pub fn locks(&self) -> Locks<'_> {
        Locks(&self.objects)
    }

    /// Which nodes are reserved, and the means to reserve and release them.
    pub fn reservations(&self) -> Reservations<'_> {
        Reservations(self)
    }
}

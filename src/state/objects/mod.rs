//! Typed reads and writes of each kind of object that a state stores.
//!
//! This is the only code that talks to a store. It knows where objects live, how they are sealed
//! and which copies are cached. It does not know what a lock means or in which order to write.

mod cache;
mod cas;
mod checksum;
mod codec;
mod discovery;
mod encryption;
mod folders;
mod history;
mod keys;
mod leases;
mod lines;
mod listing;
mod log;
mod meta;
mod neighbours;
mod nodes;
mod outputs;
mod probe;
mod results;
mod snapshot;
mod task;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use pravo_backends::{Client, Condition, Generation, Put, Store};
use serde::de::DeserializeOwned;

use self::cache::Cache;
pub use self::cache::VersionedNode;
pub use self::cas::Attempt;
pub use self::discovery::{Discovery, discover};
pub use self::encryption::{Access, Key};
use self::encryption::{Encryption, KeyState};
use self::folders::Folders;
pub use self::folders::StoredKey;
use self::history::History;
pub use self::history::{Image, ListedImage, Side};
pub use self::keys::NodeKey;
use self::leases::Leases;
pub use self::leases::{ListedLease, ProcessMark};
use self::log::Log;
pub use self::log::{ListedEntry, LogPage, VersionedEntry};
use self::meta::MetaObject;
use self::neighbours::Neighbours;
pub use self::neighbours::enclosing_locations;
use self::nodes::Nodes;
pub use self::nodes::{DamagedNode, FEW_NODES, FoundNode, FoundNodes, Listed, Overwrite};
use self::outputs::OutputsObject;
use self::probe::Probe;
pub use self::results::FoundResults;
use self::results::SavedResults;
use self::snapshot::Snapshot;
pub use self::snapshot::SnapshotTags;
pub use self::task::result_of;
use super::error::{Damage, StateError};
use crate::encryption::Keyring;
use crate::world::World;

/// The most requests that one command keeps open against the store.
pub const CONCURRENT_REQUESTS: usize = 32;

/// How long a request is retried when it is optional, or when the store has already failed for a
/// whole retry period.
const SHORT_RETRY: Duration = Duration::from_secs(2);

/// A store to keep objects in. The other layers only pass one on to [`Objects::new`].
pub type SharedStore = Arc<dyn Store>;

/// The objects of one state. Clones share their cache and their keys.
#[derive(Clone)]
pub struct Objects {
    /// For the few requests that must not be retried. All others go through `client`.
    store: SharedStore,
    client: Client,
    retry_for: Duration,
    /// A store on this machine, for results that the state does not take at once.
    local_fallback: SharedStore,
    write_mode: WriteMode,
    world: Arc<dyn World>,
    cache: Arc<Cache>,
    key_state: Arc<KeyState>,
}

/// Whether a write checks that the object is still as its writer last saw it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WriteMode {
    Conditional,
    Unconditional,
}

impl Objects {
    /// A request that fails for a transient reason is tried again for `retry_for`.
    pub fn new(
        store: SharedStore,
        local_fallback: SharedStore,
        world: Arc<dyn World>,
        retry_for: Duration,
    ) -> Self {
        Self {
            client: Client::new(store.clone(), retry_for),
            store,
            retry_for,
            local_fallback,
            write_mode: WriteMode::Conditional,
            world,
            cache: Arc::default(),
            key_state: Arc::default(),
        }
    }

    pub fn with_write_mode(&self, write_mode: WriteMode) -> Self {
        Self {
            write_mode,
            ..self.clone()
        }
    }

    /// The same store, opened with other keys and with nothing cached.
    pub fn with_keys(&self, keyring: Keyring, access: Access) -> Self {
        Self {
            key_state: Arc::new(KeyState::new(keyring, access)),
            cache: Arc::default(),
            ..self.clone()
        }
    }

    /// The same objects, through a client that soon gives up on a store that is failing.
    pub fn with_short_retries(&self) -> Self {
        Self {
            client: Client::new(self.store.clone(), SHORT_RETRY.min(self.retry_for)),
            ..self.clone()
        }
    }

    pub fn location(&self) -> String {
        self.store.location()
    }

    pub fn world(&self) -> &dyn World {
        &*self.world
    }

    /// The time by the store's clock, which is the one that all runners share.
    pub async fn store_time(&self) -> Result<Timestamp, StateError> {
        Ok(self.client.now().await?)
    }

    pub fn encryption(&self) -> Encryption<'_> {
        Encryption(self)
    }

    pub fn meta(&self) -> MetaObject<'_> {
        MetaObject(self)
    }

    pub fn nodes(&self) -> Nodes<'_> {
        Nodes(self)
    }

    pub fn log(&self) -> Log<'_> {
        Log(self)
    }

    pub fn folders(&self) -> Folders<'_> {
        Folders(self)
    }

    pub fn history(&self) -> History<'_> {
        History(self)
    }

    pub fn neighbours(&self) -> Neighbours<'_> {
        Neighbours(self)
    }

    pub fn leases(&self) -> Leases<'_> {
        Leases(self)
    }

    pub fn outputs(&self) -> OutputsObject<'_> {
        OutputsObject(self)
    }

    pub fn saved_results(&self) -> SavedResults<'_> {
        SavedResults(self)
    }

    pub fn snapshot(&self) -> Snapshot<'_> {
        Snapshot(self)
    }

    pub fn probe(&self) -> Probe<'_> {
        Probe(self)
    }

    /// Writes `body` if the object is still at `over`, or is still absent if that is `None`.
    /// Returns the new generation, or `None` if somebody else wrote last.
    ///
    /// `body` must hold a fresh write id. When a reply is lost, the client tells whether the write
    /// landed by comparing bodies.
    async fn swap(
        &self,
        key: &str,
        body: &[u8],
        over: Option<&Generation>,
    ) -> Result<Option<Generation>, StateError> {
        let condition = match (self.write_mode, over) {
            (WriteMode::Unconditional, _) => Condition::Always,
            (WriteMode::Conditional, Some(generation)) => Condition::At(generation.version.clone()),
            (WriteMode::Conditional, None) => Condition::Absent,
        };
        Ok(match self.client.put(key, body, &condition).await? {
            Put::Done(generation) => Some(generation),
            Put::Refused | Put::Unknown(_) => None,
        })
    }

    /// The error for a command whose work a collection may have undone.
    pub fn collected(&self) -> StateError {
        let location = self.location();
        StateError::Collected { location }
    }

    fn parse<T: DeserializeOwned>(&self, key: &str, body: &[u8]) -> Result<T, StateError> {
        let text = str::from_utf8(body).map_err(|cause| self.damaged(key, cause))?;
        serde_json::from_str(text).map_err(|cause| self.damaged(key, cause))
    }

    fn damaged(&self, key: &str, cause: impl ToString) -> StateError {
        self.damage(key, cause).into()
    }

    fn damage(&self, key: &str, cause: impl ToString) -> Damage {
        Damage {
            location: self.location(),
            key: key.to_owned(),
            cause: cause.to_string(),
        }
    }
}

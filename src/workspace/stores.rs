//! Opening the states and stores that settings name.

use std::path::PathBuf;
use std::sync::Arc;

use pravo_backends::{
    CallKind, Client, Fault, FileStore, LocalStore, MemoryStore, ReadOnlyFolder, Store,
};

use crate::encryption::{KeySources, Keyring};
use crate::settings::StateSettings;
use crate::state::{Access, Discovery, State, StateError, Timing, discover, enclosing_locations};
use crate::world::World;

/// Where results wait when the state does not take them, relative to the root.
const LOCAL_FALLBACK: &str = ".pravo";

#[derive(Clone)]
pub(super) struct Stores {
    root: PathBuf,
    world: Arc<dyn World>,
    pub timing: Timing,
    /// It has no way to get a key, but remembers those that this process has unwrapped, so that a
    /// passphrase is stretched and a key command is run only once.
    keyring: Keyring,
}

/// A store that may hold many states, which then share its credentials and its sockets.
pub(super) struct Connection(Arc<dyn Store>);

impl Stores {
    pub fn new(root: PathBuf, world: Arc<dyn World>, timing: Timing) -> Self {
        Self {
            root,
            world,
            timing,
            keyring: Keyring::default(),
        }
    }

    /// Succeeds for a state that is damaged or does not exist, unless creating it would put it among
    /// the keys of another.
    pub async fn open(
        &self,
        settings: &StateSettings,
        keys: &KeySources,
        access: Access,
    ) -> Result<State, StateError> {
        let state = self.state_at(settings).await?;
        if let Some(other) = self.state_around(settings, "").await
            && !state.is_at_location().await?
        {
            let location = state.location();
            return Err(StateError::AmongAnother { location, other });
        }
        Ok(state.with_keys(self.keyring(keys.clone()), access))
    }

    /// A state in memory, which messages call `location`. Once `fill` is done it refuses every write,
    /// so that no apply can make an object whose record would be lost with the process.
    pub async fn in_memory(
        &self,
        location: &str,
        keys: &KeySources,
        fill: impl AsyncFnOnce(&State) -> Result<(), StateError>,
    ) -> Result<State, StateError> {
        let store = MemoryStore::named(location);
        let (own, fallback) = (Arc::new(store.clone()), Arc::new(MemoryStore::new()));
        let state = State::new(own, fallback, self.world.clone(), self.timing);
        let state = state.with_keys(self.keyring(keys.clone()), Access::AsConfigured);
        fill(&state).await?;
        store.set_hook(|call| {
            matches!(call.kind, CallKind::Put | CallKind::Delete).then_some(Fault::Deny)
        });
        Ok(state)
    }

    /// The location of a state that would take `file` in `folder` for one of its own objects.
    ///
    /// This makes a request only if the path has a step that a state uses, such as `nodes`. A place
    /// that cannot be read is passed over, since credentials are often limited to one prefix.
    pub async fn state_around(&self, folder: &StateSettings, file: &str) -> Option<String> {
        let path = format!("{}/{file}", folder.path(&self.root).trim_end_matches('/'));
        for outer in enclosing_locations(&path) {
            if let Ok(state) = self.state_at(&folder.with_path(outer)).await
                && state.is_at_location().await.unwrap_or(false)
            {
                return Some(state.location());
            }
        }
        None
    }

    /// Whether `state` is where a root keeps it that names no location.
    pub fn is_default(&self, state: &State) -> bool {
        state.location() == StateSettings::default().path(&self.root)
    }

    async fn state_at(&self, settings: &StateSettings) -> Result<State, StateError> {
        let store = self.connect(settings).await?;
        let local_fallback = Arc::new(LocalStore::new(self.root.join(LOCAL_FALLBACK)));
        Ok(State::new(
            store,
            local_fallback,
            self.world.clone(),
            self.timing,
        ))
    }

    /// The state in `folder` of `store`, which refuses every write and has no key yet.
    pub fn read_only(&self, store: &Connection, folder: &str, location: &str) -> State {
        let store = ReadOnlyFolder::new(store.0.clone(), folder.to_owned(), location.to_owned());
        let (store, no_fallback) = (Arc::new(store), Arc::new(MemoryStore::new()));
        State::new(store, no_fallback, self.world.clone(), self.timing)
    }

    pub async fn discover(&self, store: &Connection) -> Result<Discovery, StateError> {
        discover(store.0.clone(), self.timing.store_retry).await
    }

    pub async fn connection(&self, settings: &StateSettings) -> Result<Connection, StateError> {
        self.connect(settings).await.map(Connection)
    }

    pub async fn connect(&self, settings: &StateSettings) -> Result<Arc<dyn Store>, StateError> {
        Ok(pravo_backends::connect(&settings.resolve(&self.root)).await?)
    }

    /// A file in `folder` that is no part of any state of pravo's, and where it is.
    pub async fn read_file(
        &self,
        folder: &StateSettings,
        name: &str,
    ) -> Result<(Option<Vec<u8>>, String), StateError> {
        let store: Arc<dyn Store> = match folder {
            StateSettings::Local { path } => Arc::new(FileStore::new(self.root.join(path))),
            _ => self.connect(folder).await?,
        };
        let location = store.location_of(name);
        let client = Client::new(store, self.timing.store_retry);
        Ok((client.get(name).await?.map(|found| found.body), location))
    }

    pub fn keyring(&self, keys: KeySources) -> Keyring {
        self.keyring.with(keys)
    }
}

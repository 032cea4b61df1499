//! Opening the states and stores that settings name.

use std::path::PathBuf;
use std::sync::Arc;

use pravo_backends::{LocalStore, Store};

use crate::encryption::{KeySources, Keyring};
use crate::settings::StateSettings;
use crate::state::{Access, State, StateError, Timing};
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

impl Stores {
    pub fn new(root: PathBuf, world: Arc<dyn World>, timing: Timing) -> Self {
        Self {
            root,
            world,
            timing,
            keyring: Keyring::default(),
        }
    }

    /// Reads nothing yet, so it succeeds for a state that is damaged or does not exist.
    pub async fn open(
        &self,
        settings: &StateSettings,
        keys: &KeySources,
        access: Access,
    ) -> Result<State, StateError> {
        let store = self.connect(settings).await?;
        let local_fallback = Arc::new(LocalStore::new(self.root.join(LOCAL_FALLBACK)));
        let state = State::new(store, local_fallback, self.world.clone(), self.timing);
        Ok(state.with_keys(self.keyring(keys.clone()), access))
    }

    pub async fn connect(&self, settings: &StateSettings) -> Result<Arc<dyn Store>, StateError> {
        Ok(pravo_backends::connect(&settings.resolve(&self.root)).await?)
    }

    pub fn keyring(&self, keys: KeySources) -> Keyring {
        self.keyring.with(keys)
    }
}

//! Opening a state by its location, with no root at hand.

use super::identity::language_of;
use super::open::ready_for;
use super::{Commands, Notice, OpenState, Result, StateUse, Workspace, WorkspaceError};
use crate::encryption::KeySources;
use crate::graph::Language;
use crate::settings::StateSettings;
use crate::state::{Access, LockMode, State, StateError};

/// A shell command that prints the key, in place of a root's `key_command`.
const KEY_COMMAND: &str = "PRAVO_KEY_COMMAND";

/// Google's own tools take this for a server that stands in for GCS and needs no credentials.
const GCS_EMULATOR: &str = "STORAGE_EMULATOR_HOST";

impl Workspace {
    /// Opens the state at `location`, with the keys that it names and the environment has. Unlike a
    /// root's, it must exist: a mistyped location must not pass for a state with nothing in it.
    pub async fn open_state_at(
        &self,
        location: &StateSettings,
        purpose: StateUse,
        lock_mode: LockMode,
    ) -> Result<OpenState<'_>> {
        let (state, keys) = self.with_own_keys(location).await?;
        if state.was_found_absent() {
            match state.partial_view().await {
                Ok(_) => return Err(self.absence(location).await),
                // It is only `meta.json` that is missing.
                Err(StateError::Damaged(_)) if purpose == StateUse::Repair => {}
                Err(error) => return Err(error.into()),
            }
        }
        let state = ready_for(purpose, self.keyed(&state, &keys), &keys).await?;
        if let Err(error) = state.ensure_not_importing() {
            self.operator.notice(Notice::UnfinishedImport(&error));
        }
        Ok(self.opened(location, state, keys, lock_mode))
    }

    /// Opens a place that need not have a state yet, to probe it or to push `backup` there. A push
    /// encrypts the state for the holders of the backup's key.
    pub async fn open_destination(
        &self,
        location: &StateSettings,
        backup: Option<&str>,
        lock_mode: LockMode,
    ) -> Result<OpenState<'_>> {
        let (state, mut keys) = self.with_own_keys(location).await?;
        if let Some(directory) = backup {
            let path = directory.into();
            let (_, of_backup) = self.with_own_keys(&StateSettings::Local { path }).await?;
            if of_backup == KeySources::default() && keys != of_backup {
                return Err(WorkspaceError::PushWouldDecrypt(state.location()));
            }
            keys = of_backup;
        }
        Ok(self.opened(location, self.keyed(&state, &keys), keys, lock_mode))
    }

    /// `location` with what the environment adds to it.
    pub(super) fn reach(&self, location: &StateSettings) -> StateSettings {
        let mut location = location.clone();
        if let (StateSettings::Gcs(gcs), Some(host)) =
            (&mut location, self.variables.get(GCS_EMULATOR))
        {
            let scheme = if host.contains("://") { "" } else { "http://" };
            (gcs.endpoint, gcs.anonymous) = (Some(format!("{scheme}{host}")), true);
        }
        location
    }

    pub(super) fn key_command(&self) -> Vec<String> {
        let command = self.variables.get(KEY_COMMAND).into_iter();
        let words = command.flat_map(|command| ["sh", "-c", command]);
        words.map(str::to_owned).collect()
    }

    /// The state with no key, and the settings for encryption that its root would have.
    async fn with_own_keys(&self, location: &StateSettings) -> Result<(State, KeySources)> {
        let (location, no_keys) = (self.reach(location), KeySources::default());
        let state = (self.stores.open(&location, &no_keys, Access::LocksOnly)).await?;
        let keys = KeySources::for_holders(&state.key_holders().await?, &self.key_command());
        Ok((state, keys))
    }

    fn keyed(&self, state: &State, keys: &KeySources) -> State {
        state.with_keys(self.stores.keyring(keys.clone()), Access::AsFound)
    }

    fn opened(
        &self,
        location: &StateSettings,
        state: State,
        keys: KeySources,
        lock_mode: LockMode,
    ) -> OpenState<'_> {
        OpenState {
            state: self.with_lock_mode(state, lock_mode),
            workspace: self,
            commands: Commands::at(location.location(self.root())),
            keys,
        }
    }

    /// The error for a location with no state, which points to one that may have been meant.
    async fn absence(&self, location: &StateSettings) -> WorkspaceError {
        let (root, typed) = (self.root(), location.location(self.root()));
        let path = location.path(root);
        // An HCL root's state is named after its tfstate: whole in S3, and less its suffix in GCS.
        for stem in [&path, path.trim_end_matches(".tfstate")] {
            let beside = location.with_path(&format!("{stem}.pravo"));
            if let Ok((state, _)) = self.with_own_keys(&beside).await
                && !state.was_found_absent()
            {
                let (location, nearby) = (typed, Some(beside.location(root)));
                return WorkspaceError::NoStateAt { location, nearby };
            }
        }
        let below = async {
            let store = self.stores.connection(&self.reach(location)).await?;
            self.stores.discover(&store).await
        };
        let nearby = match &below.await.unwrap_or_default().states[..] {
            [] => None,
            [only] => Some(format!("{typed}/{}", only.trim_end_matches('/'))),
            _ => return WorkspaceError::StatesBelow(typed),
        };
        let location = typed;
        WorkspaceError::NoStateAt { location, nearby }
    }
}

impl OpenState<'_> {
    /// The language of the state's root, as far as the state tells. This makes no request.
    pub fn language(&self) -> Language {
        let meta = self.state.cached_meta();
        meta.map_or(Language::Cue, |meta| {
            language_of(&meta, &self.state.location())
        })
    }
}

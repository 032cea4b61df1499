//! Every state at or below one location, kept open for those who watch them. Nothing here can write.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::stores::{Connection, Stores};
use super::{Attention, Commands, Status, Workspace, WorkspaceError};
use crate::collect::CollectBTree;
use crate::encryption::{KeySources, Keyring};
use crate::frontend::Inputs;
use crate::settings::StateSettings;
use crate::state::{Access, LogEntry, Monitor, State, StateError, TxnId};

/// Each makes up to three requests at a time.
const CONCURRENT_STATES: usize = 32;

/// Whoever watches would rather hear that a store is failing than wait for it.
const LONGEST_RETRY: Duration = Duration::from_secs(5);

/// How long it may take for a new state to be noticed. A search costs a request for each folder.
const SEARCH_AGAIN_AFTER: Duration = Duration::from_secs(30);

/// How long one reading of a state serves all who ask.
const READ_AGAIN_AFTER: Duration = Duration::from_millis(500);

/// The name of the state at the top of a tree.
const TOP: &str = ".";

pub struct StateTree {
    pub location: String,
    stores: Stores,
    store: Connection,
    keyring: Keyring,
    /// `None` unless the location is that of the root, in which case commands need not name it.
    root_commands: Option<Commands>,
    last_search: Mutex<Option<Search>>,
    states: RefCell<BTreeMap<String, Rc<WatchedState>>>,
}

struct Search {
    at: Instant,
    /// The folders that could not be looked into.
    unreadable: Vec<Reading>,
}

pub struct WatchedState {
    /// The path from the top of the tree.
    pub name: String,
    pub location: String,
    pub commands: Commands,
    unopened: State,
    keyring: Keyring,
    /// The monitor, and whether it has the state's key. It is dropped after a failure that a new one
    /// may not meet, such as a rekey.
    opened: RefCell<Option<(Rc<Monitor>, bool)>>,
    /// Held during a read, so that those who ask at once share it.
    last: Mutex<Option<(Instant, Rc<Status>)>>,
}

/// What came of reading one state. One that fails does not hide the others.
#[derive(Clone)]
pub struct Reading {
    pub state: Rc<WatchedState>,
    pub status: Result<Rc<Status>, Rc<StateError>>,
}

impl Workspace {
    /// The states at or below `location`, or else at or below that of the root's state.
    pub async fn state_tree(
        &self,
        location: Option<&StateSettings>,
        inputs: &Inputs,
    ) -> Result<StateTree, WorkspaceError> {
        let (settings, keys) = match location {
            Some(location) => (
                self.reach(location),
                KeySources::at_hand(self.key_command()),
            ),
            None => {
                let settings = self.files(inputs).settings()?;
                (settings.state, settings.encryption)
            }
        };
        let mut stores = self.stores.clone();
        stores.timing.store_retry = stores.timing.store_retry.min(LONGEST_RETRY);
        Ok(StateTree {
            location: settings.location(self.root()),
            store: stores.connection(&settings).await?,
            keyring: stores.keyring(keys),
            root_commands: location.is_none().then(|| self.commands(inputs)),
            last_search: Mutex::default(),
            states: RefCell::default(),
            stores,
        })
    }
}

impl StateTree {
    /// Reads every state, and returns them by name.
    pub async fn read_all(&self) -> Result<Vec<Reading>, StateError> {
        let mut readings = self.search().await?;
        let states: Vec<_> = self.states.borrow().values().cloned().collect();
        let read = stream::iter(states).map(Reading::of);
        readings.extend(
            read.buffer_unordered(CONCURRENT_STATES)
                .collect::<Vec<_>>()
                .await,
        );
        readings.sort_by(|a, b| a.state.name.cmp(&b.state.name));
        Ok(readings)
    }

    /// As [`Self::read_all`], for a caller to whom a mistyped location must not look calm.
    pub async fn read_some(&self) -> Result<Vec<Reading>, WorkspaceError> {
        let readings = self.read_all().await?;
        if readings.is_empty() {
            return Err(WorkspaceError::NoStatesBelow(self.location.clone()));
        }
        Ok(readings)
    }

    /// How many states there are. This reads none of them.
    pub async fn count(&self) -> Result<usize, StateError> {
        self.search().await?;
        Ok(self.states.borrow().len())
    }

    /// Only a state that a search has found has a name, so no name leads out of the tree.
    pub async fn state(&self, name: &str) -> Result<Option<Rc<WatchedState>>, StateError> {
        if !self.states.borrow().contains_key(name) {
            self.search().await?;
        }
        Ok(self.states.borrow().get(name).cloned())
    }

    /// Looks for states if that is due, and returns the folders that could not be looked into.
    async fn search(&self) -> Result<Vec<Reading>, StateError> {
        let mut last = self.last_search.lock().await;
        if let Some(search) = &*last
            && search.at.elapsed() < SEARCH_AGAIN_AFTER
            && !self.states.borrow().is_empty()
        {
            return Ok(search.unreadable.clone());
        }
        let found = self.stores.discover(&self.store).await?;
        let mut known = self.states.take();
        let states = found.states.iter().map(|folder| {
            let new = self.watch(folder);
            (new.name.clone(), known.remove(&new.name).unwrap_or(new))
        });
        self.states.replace(states.collect_btree());
        let unreadable = found.unreadable.into_iter().map(|(folder, error)| Reading {
            state: self.watch(&folder),
            status: Err(Rc::new(error)),
        });
        let (at, unreadable) = (Instant::now(), unreadable.collect());
        Ok(last.insert(Search { at, unreadable }).unreadable.clone())
    }

    fn watch(&self, folder: &str) -> Rc<WatchedState> {
        let (name, location) = match folder.strip_suffix('/') {
            Some(name) => (
                name,
                format!("{}/{name}", self.location.trim_end_matches('/')),
            ),
            None => (TOP, self.location.clone()),
        };
        Rc::new(WatchedState {
            name: name.to_owned(),
            commands: match (name, &self.root_commands) {
                (TOP, Some(commands)) => commands.clone(),
                _ => Commands::at(location.clone()),
            },
            unopened: self.stores.read_only(&self.store, folder, &location),
            keyring: self.keyring.clone(),
            opened: RefCell::default(),
            last: Mutex::default(),
            location,
        })
    }
}

impl WatchedState {
    /// Its name, or for the state at the top of the tree the end of its location.
    pub fn title(&self) -> &str {
        match self.name.as_str() {
            TOP => self.location.rsplit('/').next().unwrap_or(TOP),
            name => name,
        }
    }

    pub async fn status(&self) -> Result<Rc<Status>, StateError> {
        let mut last = self.last.lock().await;
        if let Some((_, status)) = last.as_ref().filter(|it| it.0.elapsed() < READ_AGAIN_AFTER) {
            return Ok(status.clone());
        }
        let (monitor, has_key) = self.open().await?;
        let observation = monitor.observe().await.inspect_err(|error| {
            if !matches!(error, StateError::Store(_)) {
                self.opened.take();
            }
        })?;
        let status = Rc::new(Status::new(observation, &self.location, has_key));
        *last = Some((Instant::now(), status.clone()));
        Ok(status)
    }

    /// See [`Monitor::log`].
    pub async fn log(
        &self,
        before: Option<&TxnId>,
        limit: usize,
    ) -> Result<Vec<Result<Arc<LogEntry>, TxnId>>, StateError> {
        self.open().await?.0.log(before, limit).await
    }

    /// Opens the state with its key if that is at hand, and else for its addresses, locks and log.
    pub(super) async fn open(&self) -> Result<(Rc<Monitor>, bool), StateError> {
        if let Some(opened) = self.opened.borrow().clone() {
            return Ok(opened);
        }
        let with = |access| self.unopened.with_keys(self.keyring.clone(), access);
        let keyed = with(Access::AsFound);
        let opened = match keyed.meta().await {
            Ok(_) => (Rc::new(Monitor::new(keyed)), true),
            Err(StateError::NoKey { .. } | StateError::UnfinishedRekey { .. }) => {
                (Rc::new(Monitor::new(with(Access::LocksOnly))), false)
            }
            Err(error) => return Err(error),
        };
        self.opened.replace(Some(opened.clone()));
        Ok(opened)
    }
}

impl Reading {
    async fn of(state: Rc<WatchedState>) -> Self {
        let status = state.status().await.map_err(Rc::new);
        Self { state, status }
    }

    /// The most urgent first.
    pub fn attention(&self) -> Vec<Attention> {
        match &self.status {
            Ok(status) => status.attention(),
            Err(_) => vec![Attention::Unreadable],
        }
    }

    /// Puts first what most needs attention, and leaves the idle states in their order.
    pub fn sort_by_urgency(readings: &mut [Self]) {
        readings.sort_by_cached_key(|reading| {
            let first = reading.attention().first().copied();
            (first.is_none(), first)
        });
    }
}

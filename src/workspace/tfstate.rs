//! The state that OpenTofu keeps for an HCL root, beside pravo's: working from it until it is
//! adopted, and noticing if it is written afterwards.

use super::open::Session;
use super::{Notice, Result, StateUse, Workspace, WorkspaceError};
use crate::adopt::{self, Records, TfstateError, TfstateSummary};
use crate::encryption::KeySources;
use crate::frontend::hcl::Tfstate;
use crate::frontend::{Inputs, Root};
use crate::plan::Plan;
use crate::state::{KnownTfstate, State, StateError, admin};

/// Starts the lineage of a state that stands in for OpenTofu's. No stored state has such a one, so
/// no apply takes a plan that was made from it.
const STAND_IN: &str = "tfstate-";

/// What a command is going to do with a root and its state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// It changes no object, so it may work from OpenTofu's state.
    Read,
    Change,
    /// It carries a state from one tool to the other, and looks at OpenTofu's by itself.
    Migrate,
}

/// What this command has found in the backend.
#[derive(Default)]
pub(super) enum Lookup {
    #[default]
    Irrelevant,
    /// There is nothing at this location.
    Missing(String),
    /// The command works from OpenTofu's state.
    InUse,
}

/// A state of OpenTofu's, as it was read.
pub(super) struct Found {
    pub bytes: Vec<u8>,
    pub location: String,
}

/// Which of the two states counts.
pub(super) enum Standing {
    /// pravo's. OpenTofu's is as it was left, or manages nothing, or is not there.
    Own(Option<Found>),
    /// Only OpenTofu has one.
    Unadopted(Found),
    /// Both have one, and OpenTofu's has been written since pravo last accounted for it.
    Contested(Rivalry),
}

#[derive(Debug, thiserror::Error)]
#[error(
    "two tools are managing this estate: OpenTofu's state at {location} has been written{}, and \
     pravo's records do not have what it did. Stop one of them. Then run \"pravo state \
     import-tfstate --force\" to go on from OpenTofu's state, or \"pravo state dismiss-tfstate\" \
     to go on from pravo's.",
    if *.was_adopted { " since it was adopted" } else { "" }
)]
pub struct Rivalry {
    location: String,
    was_adopted: bool,
}

impl Found {
    pub fn error(&self, error: TfstateError) -> WorkspaceError {
        WorkspaceError::Tfstate {
            path: self.location.clone().into(),
            error: Box::new(error),
        }
    }

    pub fn census(&self) -> Result<TfstateSummary> {
        TfstateSummary::of(&self.bytes).map_err(|error| self.error(error))
    }

    /// A state that cannot be read is known by its digest alone.
    pub fn identity(&self) -> KnownTfstate {
        let census = self.census().unwrap_or_default();
        KnownTfstate::new(census.lineage, census.serial, adopt::digest(&self.bytes))
    }

    pub fn unadopted(self) -> WorkspaceError {
        WorkspaceError::Unadopted(self.location)
    }
}

impl Workspace {
    /// Whether this command has turned to OpenTofu's state, because pravo has none.
    pub fn works_from_tfstate(&self) -> bool {
        matches!(*self.lookup.borrow(), Lookup::InUse)
    }

    /// The session in which to go on for `purpose`.
    pub(super) async fn heed_tfstate(
        &self,
        session: Session,
        place: &Tfstate,
        purpose: Purpose,
    ) -> Result<Session> {
        if purpose == Purpose::Migrate {
            return Ok(session);
        }
        match (self.standing(place, &session.state).await?, purpose) {
            (Standing::Own(_), _) => Ok(session),
            (Standing::Unadopted(found), Purpose::Change) => Err(found.unadopted()),
            (Standing::Contested(rivalry), Purpose::Change) => Err(rivalry.into()),
            (Standing::Contested(rivalry), _) => {
                self.operator.notice(Notice::Rivalry(&rivalry));
                Ok(session)
            }
            (Standing::Unadopted(found), _) => {
                let runtime = session.runtime;
                let records = Records::read(&found.bytes, &runtime).await;
                let records = records.map_err(|error| found.error(error))?;
                let keys = &runtime.spec.settings().encryption;
                let state = self.work_from(&found, &records, keys).await?;
                Ok(Session { runtime, state })
            }
        }
    }

    /// The state in which to go on for a command that does not evaluate the root.
    pub(super) async fn state_or_stand_in(
        &self,
        state: State,
        inputs: &Inputs,
        purpose: StateUse,
        keys: &KeySources,
    ) -> Result<State> {
        let Some(place) = self.tfstate_of(inputs)? else {
            return Ok(state);
        };
        match (self.standing(&place, &state).await?, purpose) {
            (Standing::Own(_), _) => Ok(state),
            (Standing::Contested(rivalry), _) => {
                self.operator.notice(Notice::Rivalry(&rivalry));
                Ok(state)
            }
            (Standing::Unadopted(_), StateUse::Inspection) => {
                Ok(self.open(inputs, None, Purpose::Read).await?.state)
            }
            (Standing::Unadopted(found), StateUse::Outputs) => {
                let records = Records::of_outputs(&found.bytes);
                let records = records.map_err(|error| found.error(error))?;
                self.work_from(&found, &records, keys).await
            }
            (Standing::Unadopted(found), _) => Err(found.unadopted()),
        }
    }

    async fn work_from(
        &self,
        found: &Found,
        records: &Records,
        keys: &KeySources,
    ) -> Result<State> {
        self.lookup.replace(Lookup::InUse);
        self.operator.notice(Notice::FromTfstate(&found.location));
        self.stand_in(found, records, keys).await
    }

    /// A state in memory that has `records`, and refuses every write.
    pub(super) async fn stand_in(
        &self,
        found: &Found,
        records: &Records,
        keys: &KeySources,
    ) -> Result<State> {
        let lineage = format!("{STAND_IN}{}", adopt::digest(&found.bytes));
        let fill = async |state: &State| {
            admin::fill_stand_in(state, &lineage, &records.nodes, &records.outputs).await
        };
        Ok(self.stores.in_memory(&found.location, keys, fill).await?)
    }

    pub(super) async fn standing(&self, place: &Tfstate, state: &State) -> Result<Standing> {
        let (meta, found) = tokio::join!(state.meta(), self.read_tfstate(place));
        let meta = meta?;
        let found = match found {
            // Credentials may have been narrowed to the state that is in use.
            Err(WorkspaceError::TfstateUnreachable(error))
                if meta.is_some() && matches!(&error, StateError::Store(it) if it.is_denied()) =>
            {
                self.operator.notice(Notice::TfstateDenied(&error));
                None
            }
            found => found?,
        };
        let known = meta.as_ref().and_then(|meta| meta.tfstate.as_ref());
        // Nothing is planned during an import, and its own error says so.
        let is_importing = meta.as_ref().is_some_and(|meta| meta.importing.is_some());
        let Some(found) = found.filter(|_| !is_importing) else {
            return Ok(Standing::Own(None));
        };
        if known.is_some_and(|known| known.digest == adopt::digest(&found.bytes)) {
            return Ok(Standing::Own(Some(found)));
        }
        // An import that was cut off at its start leaves a state that has never had a record.
        let is_new = known.is_none()
            && state.partial_view().await?.is_blank()
            && (meta.is_none() || state.outputs().await?.outputs.is_empty());
        let is_harmless = match found.census() {
            Ok(census) if is_new && !census.is_empty() => return Ok(Standing::Unadopted(found)),
            Err(error) if is_new => return Err(error),
            // `tofu destroy` leaves no outputs either, and an export of the outputs has nothing else.
            Ok(census) => census.objects == 0 && (known.is_none() || census.outputs > 0),
            Err(_) => false,
        };
        Ok(match is_harmless {
            true => Standing::Own(Some(found)),
            false => Standing::Contested(Rivalry {
                location: found.location,
                was_adopted: known.is_some(),
            }),
        })
    }

    /// `None` if there is no such file. OpenTofu leaves an empty one where it has only locked.
    pub(super) async fn read_tfstate(&self, place: &Tfstate) -> Result<Option<Found>> {
        let read = self.stores.read_file(&place.folder, &place.name).await;
        let (bytes, location) = read.map_err(WorkspaceError::TfstateUnreachable)?;
        let location = self.shorten(location);
        match bytes.filter(|bytes| !bytes.trim_ascii().is_empty()) {
            Some(bytes) => Ok(Some(Found { bytes, location })),
            None => {
                self.lookup.replace(Lookup::Missing(location));
                Ok(None)
            }
        }
    }

    /// The state that the backend must have.
    pub(super) async fn require_tfstate(&self, place: &Tfstate) -> Result<Found> {
        let found = self.read_tfstate(place).await?;
        found.ok_or_else(|| {
            WorkspaceError::NoTfstate(match &*self.lookup.borrow() {
                Lookup::Missing(location) => location.clone(),
                Lookup::Irrelevant | Lookup::InUse => place.name.clone(),
            })
        })
    }

    /// Fails while OpenTofu is at work on its state.
    pub(super) async fn ensure_tfstate_unlocked(&self, place: &Tfstate) -> Result<()> {
        if let Some(table) = &place.dynamodb_table {
            self.operator.notice(Notice::LockTableUnread(table));
        }
        let read = self.stores.read_file(&place.folder, &place.lock_name).await;
        match read.map_err(WorkspaceError::TfstateUnreachable)? {
            (None, _) => Ok(()),
            (Some(lock), location) => Err(WorkspaceError::TfstateLocked {
                location: self.shorten(location),
                holder: adopt::lock_holder(&lock),
            }),
        }
    }

    /// Where OpenTofu keeps the root's state. `None` for a CUE root.
    pub(super) fn tfstate_of(&self, inputs: &Inputs) -> Result<Option<Tfstate>> {
        match self.files(inputs) {
            Root::Cue(_) => Ok(None),
            Root::Hcl(root) => Ok(Some(root.tfstate()?)),
        }
    }

    /// Takes the backend's state, as it is now, to be of no more concern. Returns where it is.
    pub async fn dismiss_tfstate(&self, inputs: &Inputs, state: &State) -> Result<String> {
        let place = self.tfstate_of(inputs)?.ok_or(WorkspaceError::NoBackend)?;
        if let Standing::Unadopted(found) = self.standing(&place, state).await? {
            return Err(found.unadopted());
        }
        if state.meta().await?.is_none() {
            return Err(StateError::NoState(state.location()).into());
        }
        self.ensure_tfstate_unlocked(&place).await?;
        let found = self.require_tfstate(&place).await?;
        admin::note_tfstate(state, &found.identity()).await?;
        Ok(found.location)
    }
}

/// Fails for a plan that was made from OpenTofu's state.
pub(super) fn ensure_applicable(plan: &Plan) -> Result<()> {
    match &plan.lineage {
        Some(lineage) if lineage.starts_with(STAND_IN) => Err(WorkspaceError::PlanFromTfstate),
        _ => Ok(()),
    }
}

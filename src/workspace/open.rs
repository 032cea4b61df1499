//! Opening a root with its state, or the state alone.

use std::num::NonZeroUsize;
use std::rc::Rc;

use super::host::RealHost;
use super::tfstate::Purpose;
use super::{Commands, Notice, Result, Workspace, WorkspaceError};
use crate::encryption::KeySources;
use crate::frontend::cue::{Composite, CueProgram, CueRoot, CueSpec};
use crate::frontend::hcl::hosted::Library;
use crate::frontend::hcl::{HclProgram, HclSpec, Installed, Unset};
use crate::frontend::{Inputs, Program, Root};
use crate::graph::Spec;
use crate::install::{Requirements, SetupError, Toolchain};
use crate::runtime::{RunError, Runtime, Stage};
use crate::settings::Settings;
use crate::state::{Access, LockMode, State};

/// A root that is ready to be planned or applied.
pub(super) struct Session {
    pub runtime: Runtime,
    pub state: State,
}

type Opened = (Box<dyn Spec>, Toolchain, State);

/// A root's state, opened without evaluating anything but the settings. So it stays within reach
/// while the rest of the root is broken, and before `pravo init`.
pub struct OpenState<'a> {
    pub state: State,
    pub(super) workspace: &'a Workspace,
    /// How the root's settings say to get the state's key.
    pub(super) keys: KeySources,
    pub commands: Commands,
}

/// What a command wants of the state, which decides whether it needs a key and a sound state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StateUse {
    /// Editing records, or reading their history.
    Records,
    /// Reading the present records. Until an HCL root has adopted its tfstate they come from there,
    /// which takes the whole root, because only a provider's schema says what to mask.
    Inspection,
    /// Reading the outputs, which may come from a tfstate too.
    Outputs,
    /// As `Records`, for a command that looks at the tfstate by itself.
    Migration,
    /// Reading the log, or clearing and watching locks. These are never sealed.
    Locks,
    /// One look at the locks or at some nodes. It uses a key that is at hand, because that opens
    /// the snapshot and so saves a request for each node.
    LockSurvey,
    /// Verifying, pushing, probing or rekeying, which have a use for a state that is damaged or
    /// unfinished, or is in a store that is unfit.
    Repair,
}

impl Workspace {
    /// The root's files, for commands that need no state.
    pub fn files(&self, inputs: &Inputs) -> Root {
        Root::new(self.root(), inputs, &self.variables)
    }

    pub(super) async fn open(
        &self,
        inputs: &Inputs,
        parallelism: Option<NonZeroUsize>,
        purpose: Purpose,
    ) -> Result<Session> {
        self.open_program(&self.files(inputs).load()?, inputs, parallelism, purpose)
            .await
    }

    /// From here on a signal is a request to stop.
    pub(super) async fn open_program(
        &self,
        program: &Program,
        inputs: &Inputs,
        parallelism: Option<NonZeroUsize>,
        purpose: Purpose,
    ) -> Result<Session> {
        let (spec, toolchain, state) = match program {
            Program::Cue(program) => self.open_cue(program, inputs, purpose).await?,
            Program::Hcl(program) => self.open_hcl(program, inputs, purpose).await?,
        };
        let host = Rc::new(RealHost {
            toolchain,
            stores: self.stores.clone(),
            root: self.root().to_owned(),
            world: self.world.clone(),
        });
        let (world, sink) = (self.world.clone(), self.operator.clone());
        let mut runtime = Runtime::new(spec, host, world, sink, self.interrupts.clone());
        runtime.parallelism = parallelism.map_or(runtime.parallelism, NonZeroUsize::get);
        let mut session = Session { runtime, state };
        if let Program::Hcl(program) = program
            && let Some(place) = &program.tfstate
        {
            session = self.heed_tfstate(session, place, purpose).await?;
        }
        self.heed_signals()?;
        Ok(session)
    }

    async fn open_cue(
        &self,
        program: &CueProgram,
        inputs: &Inputs,
        purpose: Purpose,
    ) -> Result<Opened> {
        let spec = CueSpec::undiscovered(program)?;
        let state = self.start_reading(spec.settings(), inputs, purpose).await;
        // A fault in the root is reported before one in reaching the state.
        let (spec, toolchain) = self.with_modules(spec, program, inputs).await?;
        let toolchain = toolchain.map_or_else(|| self.toolchain_of(&spec, inputs), Ok)?;
        for package in &program.outdated_packages(&toolchain) {
            self.operator.notice(Notice::OutdatedPackage(package));
        }
        Ok((Box::new(spec), toolchain, state?))
    }

    /// Adds the root's modules to `spec`, and discovers the graph. Modules need their providers
    /// installed, so if there are any, those come with it.
    pub(super) async fn with_modules(
        &self,
        spec: CueSpec,
        program: &CueProgram,
        inputs: &Inputs,
    ) -> Result<(Composite, Option<Toolchain>)> {
        let root = CueRoot::new(self.root(), inputs);
        let (mut modules, mut toolchain) = (root.no_modules(&self.variables), None);
        let mut catalogue = Installed::default();
        if program.may_call_modules() {
            let requirements;
            (requirements, modules) = root.requirements_and_modules(&self.variables)?;
            if !modules.is_empty() {
                let installed = self.files(inputs).toolchain(&self.setup, requirements)?;
                catalogue = Installed::new(&installed).await?;
                toolchain = Some(installed);
            }
        }
        let library = Library::new(modules, Rc::new(catalogue), self.world.clone());
        let spec = Composite::new(spec, library);
        spec.discover()?;
        Ok((spec, toolchain))
    }

    /// The providers of a root that has no modules.
    pub(super) fn toolchain_of(
        &self,
        spec: &dyn Spec,
        inputs: &Inputs,
    ) -> std::result::Result<Toolchain, SetupError> {
        let requirements = Requirements::of(&spec.graph());
        self.files(inputs).toolchain(&self.setup, requirements)
    }

    async fn open_hcl(
        &self,
        program: &HclProgram,
        inputs: &Inputs,
        purpose: Purpose,
    ) -> Result<Opened> {
        for warning in &program.warnings {
            self.operator.notice(Notice::PassedOver(warning));
        }
        let state = self.start_reading(&program.settings, inputs, purpose).await;
        let (spec, toolchain) = self.hcl_spec(program, inputs, Unset::Refused).await?;
        Ok((Box::new(spec), toolchain, state?))
    }

    /// A body can be read only with its provider's schema, so this needs the providers installed.
    pub(super) async fn hcl_spec(
        &self,
        program: &HclProgram,
        inputs: &Inputs,
        unset: Unset,
    ) -> Result<(HclSpec, Toolchain)> {
        let toolchain = (self.files(inputs)).toolchain(&self.setup, program.requirements())?;
        let catalogue = Rc::new(Installed::new(&toolchain).await?);
        let spec = HclSpec::new(program.clone(), catalogue, self.world.clone(), unset)?;
        spec.discover()?;
        Ok((spec, toolchain))
    }

    /// Opens the root's state, which is then read while the root is evaluated.
    async fn start_reading(
        &self,
        settings: &Settings,
        inputs: &Inputs,
        purpose: Purpose,
    ) -> Result<State> {
        let (place, keys) = (&settings.state, &settings.encryption);
        let state = self.stores.open(place, keys, Access::AsConfigured).await?;
        let mut state = state.for_root(&self.root_name(inputs));
        if purpose == Purpose::Change {
            state = state.expecting_transaction();
        }
        state.read_ahead();
        Ok(state)
    }

    /// Starts catching signals. If one has come since the root was last opened, nothing was there
    /// to be stopped by it, so it ends the command here.
    fn heed_signals(&self) -> Result<()> {
        if !self.catches_signals.replace(true) {
            let caught = self.operator.catch_signals(&self.interrupts);
            caught.map_err(WorkspaceError::Signals)?;
        }
        match self.interrupts.stage() {
            Stage::Calm => Ok(()),
            _ => Err(RunError::Interrupted.into()),
        }
    }

    pub async fn open_state(
        &self,
        inputs: &Inputs,
        purpose: StateUse,
        lock_mode: LockMode,
    ) -> Result<OpenState<'_>> {
        let Settings {
            state,
            encryption: keys,
            ..
        } = self.files(inputs).settings()?;
        let state = self
            .stores
            .open(&state, &keys, Access::AsConfigured)
            .await?;
        let mut state = ready_for(purpose, state, &keys).await?;
        if let StateUse::Records | StateUse::Inspection | StateUse::Outputs = purpose {
            state = (self.state_or_stand_in(state, inputs, purpose, &keys)).await?;
        }
        if !matches!(purpose, StateUse::Repair | StateUse::Migration) {
            self.look_over(&state).await?;
        }
        Ok(OpenState {
            state: self.with_lock_mode(state, lock_mode),
            workspace: self,
            commands: self.commands(inputs),
            keys,
        })
    }

    /// Says if a state whose `meta.json` has been asked for is not there, or not all there.
    async fn look_over(&self, state: &State) -> Result<()> {
        if state.was_found_absent() {
            // This fails if it is only `meta.json` that is missing.
            state.partial_view().await?;
            self.notice_if_absent(state);
        } else if let Err(error) = state.ensure_not_importing() {
            self.operator.notice(Notice::UnfinishedImport(&error));
        }
        Ok(())
    }

    pub(super) fn with_lock_mode(&self, state: State, mode: LockMode) -> State {
        if mode == LockMode::Ignored {
            self.operator.notice(Notice::LocksIgnored);
        }
        state.with_lock_mode(mode)
    }
}

/// Checks as much of `state` as `purpose` relies on, and drops a key that it has no use for.
pub(super) async fn ready_for(purpose: StateUse, state: State, keys: &KeySources) -> Result<State> {
    match purpose {
        StateUse::Repair => Ok(state),
        // A key command may prompt or be slow, which a look at the locks must not wait for.
        StateUse::LockSurvey if keys.key_command.is_empty() && state.meta().await.is_ok() => {
            Ok(state)
        }
        StateUse::LockSurvey | StateUse::Locks => {
            checked(state.with_keys(state.keyring().clone(), Access::LocksOnly)).await
        }
        StateUse::Migration | StateUse::Records | StateUse::Inspection | StateUse::Outputs => {
            checked(state).await
        }
    }
}

/// Fails for a state that cannot be used: one of a newer format, or half copied, or under a key
/// that is not at hand.
pub(super) async fn checked(state: State) -> Result<State> {
    state.meta().await?;
    Ok(state)
}

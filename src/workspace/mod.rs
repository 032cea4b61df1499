//! Whole use cases: opening a root and its state, planning, judging, applying, adopting and
//! recovering. They decide what happens and return values, and know nothing of terminals.

mod adoption;
mod apply;
mod commands;
mod copy;
mod edit;
mod error;
mod eval;
mod gates;
mod generated_file;
mod git;
mod history;
mod host;
mod identity;
mod location;
mod locks;
mod migration;
mod open;
mod operator;
mod plan;
mod plan_file;
mod progress;
mod provenance;
mod recover;
mod resources;
mod review;
mod shell;
mod status;
mod stores;
mod tfstate;
mod tree;
mod upkeep;
mod why;

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

pub use self::adoption::{Adopted, AdoptionRequest};
pub use self::apply::{ApplyRequest, Approval, Decision, Reviewer, SavedApplyRequest};
pub use self::commands::Commands;
pub use self::copy::{Copied, OldKeys};
pub use self::error::{PlanSource, WorkspaceError};
pub use self::identity::OtherRootsState;
pub use self::locks::{Force, Survey, UnlockTarget};
pub use self::migration::ExportRequest;
pub use self::open::{OpenState, StateUse};
pub use self::operator::{Notice, Operator};
pub use self::plan::PlanRequest;
pub use self::progress::{NodeProgress, PlanProgress, Run, Step};
pub use self::recover::Verdict;
pub use self::resources::{Flag, Search};
pub use self::status::{Attention, Status};
use self::stores::Stores;
use self::tfstate::Lookup;
pub use self::tree::{Reading, StateTree, WatchedState};
pub use self::why::{Account, Fate, Finding};
use crate::frontend::ProcessEnvironment;
use crate::install::Setup;
use crate::runtime::Interrupts;
use crate::state::{Invocation, Timing};
use crate::world::World;

type Result<T> = std::result::Result<T, WorkspaceError>;

/// One root, as one command of one process works on it.
pub struct Workspace {
    /// Where the root is, and where its providers come from.
    setup: Setup,
    world: Arc<dyn World>,
    stores: Stores,
    invocation: Invocation,
    /// The actor, if one was named. The invocation has a default, which a plan does not show.
    named_actor: Option<String>,
    variables: ProcessEnvironment,
    typed_root: Option<String>,
    operator: Rc<dyn Operator>,
    /// The process's only set, so that a signal counts however often the root is opened.
    interrupts: Interrupts,
    catches_signals: Cell<bool>,
    lookup: RefCell<Lookup>,
}

/// What a workspace is made from.
pub struct Environment {
    pub setup: Setup,
    pub world: Arc<dyn World>,
    pub timing: Timing,
    pub invocation: Invocation,
    pub named_actor: Option<String>,
    pub variables: ProcessEnvironment,
    /// What `-C` was given, which a suggested command has to repeat.
    pub typed_root: Option<String>,
}

impl Workspace {
    pub fn new(environment: Environment, operator: Rc<dyn Operator>) -> Self {
        let Environment {
            setup,
            world,
            timing,
            invocation,
            named_actor,
            variables,
            typed_root,
        } = environment;
        Self {
            stores: Stores::new(setup.root.clone(), world.clone(), timing),
            setup,
            world,
            invocation,
            named_actor,
            variables,
            typed_root,
            operator,
            interrupts: Interrupts::default(),
            catches_signals: Cell::new(false),
            lookup: RefCell::default(),
        }
    }

    /// The root's directory, as an absolute path.
    pub fn root(&self) -> &Path {
        &self.setup.root
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    pub fn world(&self) -> &dyn World {
        &*self.world
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.root().join(relative)
    }
}

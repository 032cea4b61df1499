//! What the planner and the applier share: running providers, and giving nodes their results.

mod action;
mod depth;
mod error;
mod events;
mod interrupts;
mod load;
mod locate;
mod missing_secrets;
mod objects;
mod pool;
mod problem;
mod replay;
mod transient;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use pravo_providers::{Block, Family, Function, Provider, Schema, Source, Value};

pub use self::action::Action;
pub use self::error::{AtNode, HostError, RunError};
pub use self::events::{Activity, Completion, Counter, Event, Job, JobProgress, Sink};
pub use self::interrupts::{Interrupts, Stage};
pub use self::load::Load;
pub use self::objects::{
    from_json, output_value, parse_paths, path_names, typed_value_of, value_of, visible_id,
    with_type,
};
pub use self::pool::Target;
pub use self::problem::{Divergence, MoveObstacle, Problem};
pub use self::replay::{Known, Replay};
use crate::encryption::KeySources;
use crate::graph::{Addr, Command, Spec};
use crate::settings::StateSettings;
use crate::state::{State, TxnId};
use crate::world::World;

/// Everything outside the process that a run needs, besides its own state.
#[async_trait(?Send)]
pub trait Host {
    fn variable(&self, name: &str) -> Option<String>;

    async fn open_state(
        &self,
        settings: &StateSettings,
        keys: &KeySources,
    ) -> Result<State, HostError>;

    /// The outputs of the state of OpenTofu's that is the file `name` in `folder`, as a map.
    async fn tfstate_outputs(
        &self,
        _folder: &StateSettings,
        _name: &str,
        _with_sensitive: bool,
    ) -> Result<Value, HostError> {
        Err("no state of OpenTofu's can be read here".into())
    }

    /// The version that would run. Fails if the provider is not installed.
    fn provider_version(&self, source: &Source) -> Result<String, HostError>;

    /// The schema of the provider's own configuration.
    async fn config_schema(&self, source: &Source) -> Result<Block, HostError>;

    async fn schema(
        &self,
        source: &Source,
        family: Family,
        name: &str,
    ) -> Result<Option<Arc<Schema>>, HostError>;

    async fn function(&self, source: &Source, name: &str) -> Result<Option<Function>, HostError>;

    async fn launch(&self, source: &Source, load: Load) -> Result<Arc<dyn Provider>, HostError>;

    /// Runs a command to its end, and gives `print` each line of its output. Dropping the future
    /// kills the command.
    async fn run(&self, _command: &Command, _print: &dyn Fn(String)) -> Result<(), HostError> {
        Err("no command can be run here".into())
    }
}

/// One command's run over one root. It lives on one thread, as the evaluator does.
pub struct Runtime {
    pub spec: Box<dyn Spec>,
    pub host: Rc<dyn Host>,
    pub world: Arc<dyn World>,
    pub interrupts: Interrupts,
    /// How many nodes are worked on at once.
    pub parallelism: usize,
    sink: Rc<dyn Sink>,
    txn: RefCell<Option<TxnId>>,
    pool: pool::Pool,
    transients: transient::Transients,
    missing_secrets: missing_secrets::MissingSecrets,
}

impl Runtime {
    pub const DEFAULT_PARALLELISM: usize = 10;

    pub fn new(
        spec: Box<dyn Spec>,
        host: Rc<dyn Host>,
        world: Arc<dyn World>,
        sink: Rc<dyn Sink>,
        interrupts: Interrupts,
    ) -> Self {
        Self {
            spec,
            host,
            world,
            interrupts,
            parallelism: Self::DEFAULT_PARALLELISM,
            sink,
            txn: RefCell::default(),
            pool: pool::Pool::default(),
            transients: transient::Transients::default(),
            missing_secrets: missing_secrets::MissingSecrets::default(),
        }
    }

    /// Reports no more events, for a command whose output has no place for them.
    pub fn mute(&mut self) {
        struct Nobody;
        impl Sink for Nobody {
            fn emit(&self, _: Event, _: Option<&TxnId>) {}
        }
        self.sink = Rc::new(Nobody);
    }

    /// Events name this transaction from now on.
    pub fn enter_transaction(&self, txn: &TxnId) {
        self.txn.replace(Some(txn.clone()));
    }

    /// The last transaction that got its locks.
    pub fn transaction(&self) -> Option<TxnId> {
        self.txn.borrow().clone()
    }

    pub fn emit(&self, event: Event) {
        self.sink.emit(event, self.txn.borrow().as_ref());
    }

    pub fn counter(&self, job: Job, total: usize) -> Counter<'_> {
        Counter::new(&*self.sink, job, total)
    }

    /// Passes on what a provider warned of while it worked on `addr`.
    pub fn warn(&self, addr: &Addr, warnings: &[impl ToString]) {
        for warning in warnings {
            self.emit(Event::ProviderWarning {
                addr: addr.clone(),
                text: warning.to_string(),
            });
        }
    }

    /// Closes the ephemeral resources and ends the providers. After a third signal it does not wait
    /// for them.
    pub async fn shut_down(&self) {
        let orderly = async {
            self.close_ephemerals().await;
            self.shut_down_providers().await;
        };
        self.interrupts.unless(Stage::Abandon, orderly).await;
    }
}

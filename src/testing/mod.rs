//! The real planner, applier and state layer on a store and a cloud in memory, for tests that say
//! what one edit to a root should lead to. `simulation` is for what rivals and faults can do.

mod cloud;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use pravo_backends::MemoryStore;
use pravo_providers::{Block, Family, Function, Provider, Schema, Source};

pub use self::cloud::{Cloud, Mishap};
use crate::apply::{Applier, ApplyError, LockTimeout, Portion, Prepared, Report};
use crate::encryption::KeySources;
use crate::frontend::cue::{CueProgram, CueSpec};
use crate::graph::Addr;
use crate::plan::{
    self, Hint, Marks, Options, Plan, Planned, Reason, StoredPlan, Warning, Wording,
};
use crate::runtime::{Event, Host, HostError, Interrupts, Load, RunError, Runtime, Sink};
use crate::settings::StateSettings;
use crate::state::{Invocation, State, Timing, TxnId};
use crate::world::World;

/// What every root starts with. `File` and `Role` are the resource types of [`Cloud`], `Lookup` is
/// its data source, and `Secret` its ephemeral resource.
const PREAMBLE: &str = r#"package root
import "pravo.dev/pravo"
import "pravo.dev/providers/test/cloud"
$cloud: cloud.#Provider
#Output: pravo.#Output
let File = $cloud.#Resource.cloud_file
let Role = $cloud.#Resource.cloud_role
let Lookup = $cloud.#Data.cloud_lookup
let Secret = $cloud.#Ephemeral.cloud_secret
#Types: [File, Role, Lookup, Secret]
"#;

/// One state and one cloud. Each call acts as a new process would.
#[derive(Clone, Default)]
pub struct Rig {
    pub store: MemoryStore,
    pub cloud: Cloud,
    pub interrupts: Interrupts,
    /// The nodes that applies have reported as gone.
    pub reported_gone: Rc<RefCell<Vec<Addr>>>,
    /// The load that each provider was started for.
    pub launches: Rc<RefCell<Vec<Load>>>,
    /// The last root and its program, since compiling takes longer than the rest of a small run.
    compiled: Rc<RefCell<Option<(String, CueProgram)>>>,
    clock: Arc<Clock>,
}

/// Goes on by a millisecond whenever it is used, so that every run of a test is the same.
#[derive(Default)]
struct Clock(AtomicI64);

impl World for Clock {
    fn now(&self) -> Timestamp {
        Timestamp::from_millisecond(self.0.fetch_add(1, Ordering::Relaxed)).unwrap()
    }

    fn unique(&self) -> String {
        format!("{:016x}", self.0.fetch_add(1, Ordering::Relaxed))
    }

    fn secret(&self) -> [u8; 32] {
        [0; 32]
    }
}

/// Words everything as its `Debug` form.
pub struct DebugWording;

impl Rig {
    /// A rig on which `root` has been applied, with that apply's calls forgotten.
    pub async fn with(root: &str) -> Self {
        let rig = Self::default();
        rig.converge(root).await;
        rig.cloud.take_calls();
        rig
    }

    pub fn state(&self) -> State {
        let timing = Timing {
            lease: Duration::from_secs(60),
            store_retry: Duration::from_secs(40),
        };
        let (store, disk) = (Arc::new(self.store.clone()), Arc::new(MemoryStore::new()));
        State::new(store, disk, self.clock.clone(), timing)
    }

    pub fn runtime(&self, root: &str) -> Runtime {
        let mut compiled = self.compiled.borrow_mut();
        compiled.take_if(|(text, _)| text != root);
        let (_, program) = compiled.get_or_insert_with(|| {
            let providers = [(cloud::source(), cloud::schema())];
            let program = CueProgram::from_source(&format!("{PREAMBLE}{root}"), &providers);
            (root.to_owned(), program.unwrap())
        });
        let (spec, host) = (CueSpec::new(program).unwrap(), Rc::new(self.clone()));
        Runtime::new(
            Box::new(spec),
            host.clone(),
            self.clock.clone(),
            host,
            self.interrupts.clone(),
        )
    }

    pub async fn plan(&self, root: &str) -> Plan {
        self.try_plan(root, &Options::default()).await.unwrap().plan
    }

    pub async fn try_plan(&self, root: &str, options: &Options) -> Result<Planned, RunError> {
        Box::pin(plan::plan(&self.runtime(root), &self.state(), options)).await
    }

    /// Applies the plan as it comes out of a file.
    pub async fn apply(
        &self,
        root: &str,
        plan: &Plan,
        portion: &Portion,
    ) -> Result<Report, ApplyError> {
        Box::pin(self.apply_saved(root, plan, portion, false)).await
    }

    /// The same with `--rebase`, for a root that is not the plan's own.
    pub async fn rebase(
        &self,
        root: &str,
        plan: &Plan,
        portion: &Portion,
    ) -> Result<Report, ApplyError> {
        Box::pin(self.apply_saved(root, plan, portion, true)).await
    }

    async fn apply_saved(
        &self,
        root: &str,
        plan: &Plan,
        portion: &Portion,
        rebases: bool,
    ) -> Result<Report, ApplyError> {
        let (runtime, state, plan) = (self.runtime(root), self.state(), as_saved(plan));
        let prepared = Prepared::new(&runtime, &state, &plan, &Marks::default()).await?;
        if rebases {
            let obstacles = prepared.obstacles_to_rebase(portion).await?;
            if !obstacles.is_empty() {
                return Err(ApplyError::Stale(obstacles));
            }
        }
        let applier = Applier {
            invocation: &Invocation::default(),
            file: None,
            lock_timeout: &LockTimeout::default(),
        };
        Box::pin(applier.apply(prepared, portion)).await
    }

    pub async fn converge(&self, root: &str) -> Report {
        let plan = self.plan(root).await;
        self.apply(root, &plan, &Portion::All).await.unwrap()
    }
}

/// The plan after a trip through its file, so that no test rests on what a file would lose.
pub fn as_saved(plan: &Plan) -> Plan {
    let bytes = serde_json::to_vec(&StoredPlan::new(plan, &DebugWording)).unwrap();
    let stored: StoredPlan = serde_json::from_slice(&bytes).unwrap();
    stored.into_plan().unwrap()
}

/// Such as `create a, replace b`, for the changes that a person would count.
pub fn actions(plan: &Plan) -> String {
    let actions = plan
        .counted()
        .map(|change| format!("{} {}", change.action().name(), change.addr));
    actions.collect::<Vec<_>>().join(", ")
}

impl Wording for DebugWording {
    fn reason(&self, reason: &Reason) -> String {
        format!("{reason:?}")
    }

    fn hint(&self, hint: &Hint) -> String {
        format!("{hint:?}")
    }

    fn warning(&self, warning: &Warning) -> String {
        format!("{warning:?}")
    }
}

impl Sink for Rig {
    fn emit(&self, event: Event, _: Option<&TxnId>) {
        if let Event::SurvivorGone(addr) = event {
            self.reported_gone.borrow_mut().push(addr);
        }
    }
}

#[async_trait(?Send)]
impl Host for Rig {
    fn variable(&self, _: &str) -> Option<String> {
        None
    }

    async fn open_state(&self, _: &StateSettings, _: &KeySources) -> Result<State, HostError> {
        Err("a rig has one state".into())
    }

    fn provider_version(&self, _: &Source) -> Result<String, HostError> {
        Ok("1.0.0".to_owned())
    }

    async fn config_schema(&self, _: &Source) -> Result<Block, HostError> {
        Ok(cloud::schema().provider)
    }

    async fn schema(
        &self,
        _: &Source,
        family: Family,
        name: &str,
    ) -> Result<Option<Arc<Schema>>, HostError> {
        Ok(cloud::schema()
            .family(family)
            .get(name)
            .cloned()
            .map(Arc::new))
    }

    async fn function(&self, _: &Source, _: &str) -> Result<Option<Function>, HostError> {
        Ok(None)
    }

    async fn launch(&self, _: &Source, load: Load) -> Result<Arc<dyn Provider>, HostError> {
        self.launches.borrow_mut().push(load);
        Ok(Arc::new(self.cloud.clone()))
    }
}

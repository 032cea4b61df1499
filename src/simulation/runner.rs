//! One pravo process, with its own clock, its own disk and its own link to the store.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use crate::frontend::cue::{CueProgram, CueSpec};
use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use pravo_backends::{MemoryStore, Store};
use pravo_providers::{Block, Family, Function, Provider, Schema, Source};

use super::Universe;
use super::cloud::{SimulatedProvider, provider_schema, thing_schema};
use super::keys::keyring;
use super::link::{Fate, Link, at_once};
use crate::apply::{Applier, ApplyError, LockTimeout, Portion, Prepared, Report};
use crate::encryption::KeySources;
use crate::plan::{self, Marks, Options, Plan, Planned};
use crate::runtime::{Event, Host, HostError, Interrupts, Load, RunError, Runtime, Sink};
use crate::settings::StateSettings;
use crate::state::{Access, Invocation, State, Timing, TxnId};
use crate::testing::as_saved;
use crate::world::World;

pub const TIMING: Timing = Timing {
    lease: Duration::from_secs(60),
    store_retry: Duration::from_secs(40),
};

/// The futures of a plan and an apply are boxed, since a test's thread has a small stack.
pub struct Runner {
    pub number: usize,
    pub state: State,
    pub link: Arc<Link>,
    pub disk: MemoryStore,
    pub interrupts: Interrupts,
    pub lock_timeout: LockTimeout,
    /// How long a plain apply waits between its plan and its locks, if it does.
    pub hesitation: Option<Duration>,
    machine: Machine,
}

/// How badly things go for a runner. The default is not at all.
#[derive(Clone, Copy, Default)]
pub struct Luck {
    pub flakiness: f64,
    pub trouble: f64,
    pub fate: Option<(usize, Fate)>,
    pub skew: SignedDuration,
}

#[derive(Clone)]
struct Machine {
    universe: Universe,
    runner: usize,
    luck: Luck,
}

impl Runner {
    pub fn new(universe: &Universe, number: usize, luck: Luck) -> Self {
        let link = Arc::new(Link::new(
            universe.clone(),
            number,
            luck.flakiness,
            luck.fate,
        ));
        let machine = Machine {
            universe: universe.clone(),
            runner: number,
            luck,
        };
        let disk = MemoryStore::new();
        Self {
            state: State::new(
                link.clone(),
                Arc::new(disk.clone()),
                Arc::new(machine.clone()),
                TIMING,
            )
            .with_keys(keyring(universe.encrypted), Access::AsConfigured)
            .expecting_transaction(),
            interrupts: Interrupts::default(),
            lock_timeout: LockTimeout::default(),
            hesitation: None,
            number,
            link,
            disk,
            machine,
        }
    }

    /// `None` if the runner crashed first.
    pub async fn live<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut crashed = self.link.crashed.subscribe();
        tokio::select! {
            biased;
            _ = crashed.wait_for(|crashed| *crashed) => None,
            done = Box::pin(work) => Some(done),
        }
    }

    pub async fn plan(&self, program: &CueProgram, options: &Options) -> Result<Plan, RunError> {
        let plan = self.plan_in(&self.runtime(program), options).await?.plan;
        Ok(as_saved(&plan))
    }

    pub async fn apply(
        &self,
        program: &CueProgram,
        plan: &Plan,
        portion: &Portion,
    ) -> Result<Report, ApplyError> {
        let runtime = self.runtime(program);
        let prepared = Prepared::new(&runtime, &self.state, plan, &Marks::default()).await?;
        self.apply_prepared(prepared, portion).await
    }

    async fn plan_in(&self, runtime: &Runtime, options: &Options) -> Result<Planned, RunError> {
        let planned = Box::pin(plan::plan(runtime, &self.state, options)).await?;
        self.machine
            .universe
            .ledger()
            .planned(self.number, &planned.plan);
        Ok(planned)
    }

    async fn apply_prepared(
        &self,
        prepared: Prepared<'_>,
        portion: &Portion,
    ) -> Result<Report, ApplyError> {
        let applier = Applier {
            invocation: &Invocation::default(),
            file: None,
            lock_timeout: &self.lock_timeout,
        };
        Box::pin(applier.apply(prepared, portion)).await
    }

    /// A plain apply.
    pub async fn converge(
        &self,
        program: &CueProgram,
        options: &Options,
    ) -> Result<Report, ApplyError> {
        let runtime = self.runtime(program);
        let options = Options {
            applies_next: true,
            ..options.clone()
        };
        let Planned { plan, contents, .. } = self.plan_in(&runtime, &options).await?;
        if let Some(length) = self.hesitation {
            tokio::time::sleep(length).await;
        }
        let prepared = Prepared::against(contents, &runtime, &self.state, &plan, &Marks::default());
        self.apply_prepared(prepared, &Portion::All).await
    }

    fn runtime(&self, program: &CueProgram) -> Runtime {
        let (spec, machine) = (
            Box::new(CueSpec::new(program).unwrap()),
            Rc::new(self.machine.clone()),
        );
        Runtime::new(
            spec,
            machine.clone(),
            Arc::new(self.machine.clone()),
            machine,
            self.interrupts.clone(),
        )
    }
}

impl World for Machine {
    fn now(&self) -> Timestamp {
        at_once(self.universe.store.now()) + self.luck.skew
    }

    fn unique(&self) -> String {
        format!("{:016x}", self.universe.dice.below(usize::MAX))
    }

    fn secret(&self) -> [u8; 32] {
        self.universe.dice.bytes()
    }
}

impl Sink for Machine {
    fn emit(&self, _: Event, _: Option<&TxnId>) {}
}

#[async_trait(?Send)]
impl Host for Machine {
    fn variable(&self, _: &str) -> Option<String> {
        None
    }

    async fn open_state(&self, _: &StateSettings, _: &KeySources) -> Result<State, HostError> {
        Err("the simulation has one state".into())
    }

    fn provider_version(&self, _: &Source) -> Result<String, HostError> {
        Ok("1.0.0".to_owned())
    }

    async fn config_schema(&self, _: &Source) -> Result<Block, HostError> {
        Ok(provider_schema(self.universe.configurable).provider)
    }

    async fn schema(
        &self,
        _: &Source,
        _: Family,
        _: &str,
    ) -> Result<Option<Arc<Schema>>, HostError> {
        Ok(Some(Arc::new(thing_schema())))
    }

    async fn function(&self, _: &Source, _: &str) -> Result<Option<Function>, HostError> {
        Ok(None)
    }

    async fn launch(&self, _: &Source, _: Load) -> Result<Arc<dyn Provider>, HostError> {
        Ok(Arc::new(SimulatedProvider {
            universe: self.universe.clone(),
            runner: self.runner,
            trouble: self.luck.trouble,
        }))
    }
}

//! Provider processes: one for each instance and configuration, started on first need.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use futures::future::join_all;
use pravo_providers::{AttributePath, Family, Provider, Schema, Source, Value};
use rustc_hash::FxHashMap;
use tokio::sync::OnceCell;

use super::{AtNode, Load, Problem, RunError, Runtime};
use crate::graph::{Addr, Config, Instance, Node};
use crate::state::{Mode, Record};

/// A provider instance, and one configuration of it.
#[derive(Clone)]
pub struct Target {
    pub instance: Rc<Instance>,
    pub version: Arc<str>,
    /// `None` leaves the provider unconfigured, which is how functions run.
    config: Option<Rc<Value>>,
    /// A digest of the settings that are not secret; `None` while one is unknown.
    pub digest: Option<Arc<str>>,
    /// All that is unknown in `config` is a secret variable that is not set. The provider then counts
    /// as configured, so that what needs it fails, and is not silently left for the apply.
    lacks_only_secrets: bool,
    /// All that is unknown in `config` waits for no node, as the time of the apply does. Then too it
    /// counts as configured, or else no plan could ever read through it.
    waits_only_for_apply: bool,
}

/// An instance by its source and its address, its configuration, and the load as far as it is known.
type ProcessKey = (Source, Addr, Option<Rc<Value>>, Load);
type Process = Rc<OnceCell<Result<Arc<dyn Provider>, Rc<RunError>>>>;

#[derive(Default)]
pub(super) struct Pool {
    targets: RefCell<FxHashMap<Addr, Target>>,
    processes: RefCell<BTreeMap<ProcessKey, Process>>,
    started: RefCell<Vec<Arc<dyn Provider>>>,
    known_load: Cell<Load>,
}

impl Target {
    pub fn is_known(&self) -> bool {
        self.lacks_only_secrets
            || self.waits_only_for_apply
            || self.config.as_ref().is_none_or(|c| c.is_wholly_known())
    }

    /// Whether the provider's settings are known, and differ from those under which `record` was
    /// last planned or applied.
    pub fn is_reconfigured_since(&self, record: &Record) -> bool {
        self.digest.is_some() && self.digest != record.provider_config
    }

    /// Whether `record` was written through another instance. A key changes by itself when a second
    /// instance is declared, and an address when an instance is renamed, so it takes both.
    pub fn is_other_instance_than(&self, record: &Record) -> bool {
        self.instance.key != record.provider_key && self.instance.addr != record.provider_addr
    }

    pub(super) fn lacks(&self, addr: &Addr, name: &str) -> RunError {
        let problem = Problem::NotInProvider {
            provider: self.instance.source.short(),
            version: self.version.to_string(),
            name: name.to_owned(),
        };
        RunError::node(addr, problem)
    }
}

impl Runtime {
    /// The paths in `config` that the provider calls sensitive.
    pub(super) async fn credentials(
        &self,
        instance: &Instance,
        config: &Config,
    ) -> Result<Vec<AttributePath>, RunError> {
        if config.value.as_map().is_none_or(BTreeMap::is_empty) {
            return Ok(Vec::new());
        }
        let schema = self.host.config_schema(&instance.source).await?;
        Ok(schema.sensitive_paths(&config.value))
    }

    /// Makes `config` the one that the instance's nodes use from now on.
    pub(super) fn set_target(
        &self,
        instance: &Rc<Instance>,
        config: &Config,
        credentials: &[AttributePath],
    ) -> Result<(), RunError> {
        let mut left_out = credentials.to_vec();
        if config.waits_only_for_apply {
            left_out.extend(config.value.unknown_paths());
        }
        let digest = config.public_hash(&left_out).map(Arc::from);
        let target = Target {
            config: Some(Rc::new(config.value.clone())),
            lacks_only_secrets: digest.is_some() && self.missing_secrets.is_lacking(&instance.addr),
            waits_only_for_apply: config.waits_only_for_apply,
            digest,
            ..self.unconfigured(instance)?
        };
        self.pool
            .targets
            .borrow_mut()
            .insert(instance.addr.clone(), target);
        Ok(())
    }

    pub fn unconfigured(&self, instance: &Rc<Instance>) -> Result<Target, RunError> {
        Ok(Target {
            instance: instance.clone(),
            version: self.host.provider_version(&instance.source)?.into(),
            config: None,
            digest: None,
            lacks_only_secrets: false,
            waits_only_for_apply: false,
        })
    }

    /// The provider of a declared node, as last evaluated.
    pub fn target(&self, node: &Node) -> Result<Target, RunError> {
        let targets = self.pool.targets.borrow();
        let target = node.instance.as_ref().and_then(|i| targets.get(&i.addr));
        (target.cloned()).ok_or_else(|| RunError::node(&node.addr, Problem::ProviderNotReady))
    }

    /// The provider instance of a record, whether or not its node is still declared. If the
    /// instance is no longer declared either, one is made up, provided that the provider takes no
    /// configuration.
    pub async fn instance_for(
        &self,
        addr: &Addr,
        record: &Record,
    ) -> Result<Rc<Instance>, RunError> {
        let graph = self.spec.graph();
        let of_source = || graph.instances().filter(|i| i.runs(&record.provider));
        let own = graph.get(addr).and_then(|node| node.instance.as_ref());
        let declared = (of_source().find(|instance| instance.addr == record.provider_addr))
            .or_else(|| of_source().find(|instance| instance.key == record.provider_key))
            .or_else(|| own.filter(|instance| instance.runs(&record.provider)));
        if let Some(instance) = declared {
            return Ok(instance.clone());
        }
        let source: Source =
            (record.provider.parse()).map_err(|e| RunError::node(addr, Problem::other(e)))?;
        let takes_configuration = self.takes_configuration(&source).await;
        if !matches!(takes_configuration, Ok(false)) {
            let problem = Problem::ProviderUndeclared {
                instance: record.provider_addr.clone(),
                provider: source.short(),
                cause: takes_configuration.err().map(Into::into),
            };
            return Err(RunError::node(addr, problem));
        }
        Ok(Rc::new(Instance {
            addr: record.provider_addr.clone(),
            key: record.provider_key.clone(),
            source,
            version: None,
            path: None,
            former_source: None,
        }))
    }

    /// The provider of a record, as last evaluated.
    pub async fn target_of_record(&self, addr: &Addr, record: &Record) -> Result<Target, RunError> {
        let instance = self.instance_for(addr, record).await?;
        let target = self.pool.targets.borrow().get(&instance.addr).cloned();
        if let Some(target) = target.filter(|target| target.instance.source == instance.source) {
            return Ok(target);
        }
        if self.takes_configuration(&instance.source).await? {
            return Err(RunError::node(addr, Problem::ProviderNotReady));
        }
        Ok(Target {
            config: Some(Rc::new(Value::Map(BTreeMap::new()))),
            digest: record.provider_config.clone(),
            ..self.unconfigured(&instance)?
        })
    }

    pub async fn takes_configuration(&self, source: &Source) -> Result<bool, RunError> {
        Ok(!self.host.config_schema(source).await?.attributes.is_empty())
    }

    pub async fn schema(
        &self,
        addr: &Addr,
        target: &Target,
        family: impl Into<Family>,
        type_name: &str,
    ) -> Result<Arc<Schema>, RunError> {
        let source = &target.instance.source;
        let schema = self.host.schema(source, family.into(), type_name).await?;
        schema.ok_or_else(|| target.lacks(addr, type_name))
    }

    /// Takes note of a configuration that a provider may be sent. After a large one, providers are
    /// started anew for a heavy load. That never happens in the middle of an apply, where one process
    /// may have to keep two changes from running at once.
    pub fn weigh(&self, config: &Value) {
        let may_restart =
            || self.transaction().is_none() || self.pool.processes.borrow().is_empty();
        if Load::of_value(config) == Load::Heavy && may_restart() {
            self.pool.known_load.set(Load::Heavy);
        }
    }

    /// Runs an apply of `changes`. If those are many, the apply gets new providers, which save
    /// memory. The providers of its plan still hold what they kept of each call.
    pub async fn with_room_for<T>(&self, changes: usize, apply: impl Future<Output = T>) -> T {
        let load = Load::of_changes(changes);
        if load == Load::Light || self.transaction().is_some() {
            return apply.await;
        }
        // This has to come before the load changes, since the load is part of a process's key.
        let running = self.running_targets();
        self.pool.known_load.update(|known| known.max(load));
        if self.has_open_ephemerals() {
            return apply.await;
        }
        self.shut_down_providers().await;
        let restart = async |target| {
            if self.takes_no_settings(target).await {
                self.start_ahead(target).await;
            }
        };
        let restarting = async {
            join_all(running.iter().map(restart)).await;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            never = restarting => never,
            outcome = apply => outcome,
        }
    }

    fn running_targets(&self) -> Vec<Target> {
        let (targets, processes) = (self.pool.targets.borrow(), self.pool.processes.borrow());
        let is_running = |target: &&Target| processes.contains_key(&self.key_of(target));
        targets.values().filter(is_running).cloned().collect()
    }

    /// Whether the provider may be started on a guess. One that takes settings may log in with them,
    /// perhaps with ephemeral values that are no longer valid.
    pub async fn takes_no_settings(&self, target: &Target) -> bool {
        let takes_some = self.takes_configuration(&target.instance.source).await;
        matches!(takes_some, Ok(false))
    }

    /// Starts a provider before it is needed. A failure is kept, and is reported by the first node
    /// that needs the provider.
    pub async fn start_ahead(&self, target: &Target) {
        if target.is_known() {
            let _ = self.connect(target).await;
        }
    }

    fn key_of(&self, target: &Target) -> ProcessKey {
        let Instance { source, addr, .. } = &*target.instance;
        let (config, load) = (target.config.clone(), self.pool.known_load.get());
        (source.clone(), addr.clone(), config, load)
    }

    pub async fn connect(&self, target: &Target) -> Result<Arc<dyn Provider>, RunError> {
        let instance = &target.instance;
        if target.config.is_some() {
            self.missing_secrets.check(&instance.addr)?;
        }
        let key = self.key_of(target);
        let process = self
            .pool
            .processes
            .borrow_mut()
            .entry(key)
            .or_default()
            .clone();
        let start = async || (self.start(target).await).map_err(|e| Rc::new(self.locate(e)));
        Ok(process.get_or_init(start).await.clone()?)
    }

    async fn start(&self, target: &Target) -> Result<Arc<dyn Provider>, RunError> {
        let Instance { addr, source, .. } = &*target.instance;
        let load = Load::of_nodes(self.spec.graph().nodes().len());
        let load = load.max(self.pool.known_load.get());
        let provider = self.host.launch(source, load).await?;
        self.pool.started.borrow_mut().push(provider.clone());
        if let Some(config) = &target.config {
            let schema = self.host.config_schema(source).await?;
            let config = schema.conform(Value::clone(config)).at(addr)?;
            let reply = provider.configure(&config).await.at(addr)?;
            self.warn(addr, &reply.warnings);
        }
        Ok(provider)
    }

    /// Asks every provider to cut its calls short. They still answer them.
    pub async fn stop_providers(&self) {
        let started = self.pool.started.borrow().clone();
        for stopped in join_all(started.iter().map(|provider| provider.stop())).await {
            if let Err(error) = stopped {
                tracing::info!("asking a provider to stop: {error}");
            }
        }
    }

    pub(super) async fn shut_down_providers(&self) {
        self.pool.processes.take();
        let started = self.pool.started.take();
        join_all(started.iter().map(|provider| provider.shutdown())).await;
    }
}

impl From<Mode> for Family {
    fn from(mode: Mode) -> Self {
        match mode {
            Mode::Managed => Self::Resource,
            Mode::Data => Self::DataSource,
        }
    }
}

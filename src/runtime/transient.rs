//! The nodes that have no record, and so are worked out anew in every run.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use backon::{BackoffBuilder, ExponentialBuilder};
use pravo_providers::{
    self as providers, AttributePath, EphemeralLease, Family, Provider, Schema, Value,
};
use sha2::{Digest, Sha256};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::depth::check_depth;
use super::objects::{learn_secrets, output_value};
use super::{Activity, AtNode, Event, Problem, RunError, Runtime};
use crate::graph::{Addr, Config, Kind, Node, Supply};
use crate::redaction;
use crate::state::StateError;

#[derive(Default)]
pub(super) struct Transients {
    /// The results by address and configuration, so that a node that is visited twice is opened or
    /// called only once.
    results: RefCell<BTreeMap<(Addr, Value), Value>>,
    /// A digest of the last result of each environment variable and remote state.
    outside_inputs: RefCell<BTreeMap<Addr, String>>,
    open: RefCell<Vec<Open>>,
    opened: Cell<usize>,
    called: Cell<usize>,
}

/// An open ephemeral resource. Its keeper renews it, and closes it when `close` is dropped.
struct Open {
    addr: Addr,
    close: oneshot::Sender<()>,
    keeper: JoinHandle<Vec<providers::Error>>,
}

impl Runtime {
    /// Gives a node that is neither a resource nor a data source its result, or leaves it unknown
    /// if its inputs are.
    pub async fn settle_transient(&self, node: &Node, config: &Config) -> Result<(), RunError> {
        let result = match node.kind {
            Kind::Provider => {
                self.spec.withhold(node, config);
                let Some(instance) = &node.instance else {
                    return Ok(());
                };
                let credentials = self.credentials(instance, config).await?;
                self.spec.mark_credentials(node, config, &credentials);
                if instance.addr == node.addr {
                    self.set_target(instance, config, &credentials)?;
                }
                return Ok(());
            }
            Kind::Output => {
                config.check_storable(&node.addr, None)?;
                check_depth(&node.addr, &config.value)?;
                None
            }
            Kind::Link => Some(config.value.clone()),
            // The files that it will read are inputs of the plan, so it has to read them now.
            Kind::Call if node.instance.is_none() && !config.value.is_wholly_known() => {
                self.spec.call(node, config)?;
                None
            }
            _ if !config.value.is_wholly_known() => None,
            _ => self.result_once(node, config).await?,
        };
        let how = match node.kind {
            Kind::Ephemeral => Supply::Fill,
            _ => Supply::Override,
        };
        match result {
            Some(result) => {
                self.spec.check_result(node, config, &result)?;
                if let Kind::Env | Kind::RemoteOutputs = node.kind {
                    let digest = Sha256::digest(result.to_plain_json().to_string());
                    let mut digests = self.transients.outside_inputs.borrow_mut();
                    digests.insert(node.addr.clone(), hex::encode(&digest[..16]));
                }
                self.spec.supply(node, config, &result, &[], how);
            }
            None => self.withhold_transient(node, config),
        }
        Ok(())
    }

    /// Leaves such a node unknown, even if an earlier visit gave it a result.
    pub fn withhold_transient(&self, node: &Node, config: &Config) {
        (self.transients.outside_inputs.borrow_mut()).remove(&node.addr);
        self.spec.withhold(node, config);
    }

    /// Whether any environment variable that is no secret, or any remote state, has been read.
    pub fn has_read_outside_inputs(&self) -> bool {
        !self.transients.outside_inputs.borrow().is_empty()
    }

    /// `None` unless `addr` is such a variable or state, and has been read.
    pub fn digest_of_outside_input(&self, addr: &Addr) -> Option<String> {
        self.transients.outside_inputs.borrow().get(addr).cloned()
    }

    /// How many ephemeral resources were opened, and how many functions called.
    pub fn transient_counts(&self) -> (usize, usize) {
        (self.transients.opened.get(), self.transients.called.get())
    }

    async fn result_once(&self, node: &Node, config: &Config) -> Result<Option<Value>, RunError> {
        let key = (node.addr.clone(), config.value.clone());
        if let Some(result) = self.transients.results.borrow().get(&key) {
            return Ok(Some(result.clone()));
        }
        let result = match node.kind {
            Kind::Env | Kind::SecretEnv => Some(self.read_variable(node, config)?),
            Kind::RemoteOutputs => Some(self.read_remote_outputs(node, config).await?),
            Kind::Call => Some(self.call(node, config).await?),
            Kind::Ephemeral => self.open(node, config).await?,
            Kind::Provider | Kind::Output | Kind::Resource | Kind::Data | Kind::Link => None,
        };
        let mut results = self.transients.results.borrow_mut();
        results.extend(result.clone().map(|result| (key, result)));
        Ok(result)
    }

    fn read_variable(&self, node: &Node, config: &Config) -> Result<Value, RunError> {
        let name = config.value.get("name").and_then(Value::as_str);
        let name = name.ok_or_else(|| RunError::node(&node.addr, Problem::FieldNotSet("name")))?;
        let value = self.host.variable(name).map(Value::String);
        let value = value.or_else(|| config.value.get("default").cloned());
        let value = value.ok_or_else(|| {
            let problem = match node.kind {
                Kind::Env => Problem::VariableNotSet(name.to_owned()),
                _ => Problem::SecretVariableNotSet(name.to_owned()),
            };
            RunError::node(&node.addr, problem)
        })?;
        Ok(Value::map([("value", value)]))
    }

    async fn read_remote_outputs(&self, node: &Node, config: &Config) -> Result<Value, RunError> {
        let addr = &node.addr;
        let remote = config.remote.as_ref();
        let remote = remote.ok_or_else(|| RunError::node(addr, Problem::FieldNotSet("state")))?;
        let keys = (remote.keys.as_ref()).unwrap_or(&self.spec.settings().encryption);
        let state = self.host.open_state(&remote.settings, keys).await;
        let state = state.map_err(|error| RunError::node(addr, Problem::Other(error)))?;
        let failed = |error: StateError| RunError::node(addr, Problem::other(error));
        let outputs = state.published_outputs().await.map_err(failed)?;
        // A misspelt location must not read as a state that has no outputs.
        if outputs.is_none() && state.meta().await.map_err(failed)?.is_none() {
            let Some((folder, name)) = &remote.tfstate else {
                return Err(failed(StateError::NoState(state.location())));
            };
            let outputs = self
                .host
                .tfstate_outputs(folder, name, remote.with_sensitive)
                .await;
            let outputs = outputs.map_err(|error| RunError::node(addr, Problem::Other(error)))?;
            return Ok(Value::map([("outputs", outputs)]));
        }
        let outputs = outputs.unwrap_or_default();
        let shared = outputs
            .iter()
            .filter(|(_, it)| !it.sensitive || remote.with_sensitive);
        let shared = shared.map(|(name, output)| {
            let value = output_value(output);
            if output.sensitive {
                redaction::learn_at(
                    &value,
                    [&AttributePath::default()],
                    redaction::Kind::Sensitive,
                );
            }
            (name.as_str(), value)
        });
        Ok(Value::map([("outputs", Value::map(shared))]))
    }

    async fn call(&self, node: &Node, config: &Config) -> Result<Value, RunError> {
        let addr = &node.addr;
        let Some(instance) = &node.instance else {
            self.transients.called.update(|count| count + 1);
            return Ok(self.spec.call(node, config)?);
        };
        let target = self.unconfigured(instance)?;
        let function = self
            .host
            .function(&instance.source, node.type_name())
            .await?;
        let function = function.ok_or_else(|| target.lacks(addr, node.type_name()))?;
        let provider = self.connect(&target).await?;
        let arguments = config.value.get("args").and_then(Value::as_list);
        let arguments = arguments.unwrap_or_default().to_vec();
        let result = providers::call_function(&*provider, &function, arguments).await;
        let result = result.at(addr)?;
        self.transients.called.update(|count| count + 1);
        self.emit(Event::Called(addr.clone()));
        Ok(Value::map([("result", result)]))
    }

    async fn open(&self, node: &Node, config: &Config) -> Result<Option<Value>, RunError> {
        let addr = &node.addr;
        let target = self.target(node)?;
        if !target.is_known() {
            return Ok(None);
        }
        let schema = self
            .schema(addr, &target, Family::Ephemeral, node.type_name())
            .await?;
        let whole = schema.block.conform(config.value.clone()).at(addr)?;
        learn_secrets(&schema, &whole);
        let provider = self.connect(&target).await?;
        self.emit(Event::Started {
            addr: addr.clone(),
            activity: Activity::Opening,
            id: None,
        });
        let reply = providers::open_ephemeral(&*provider, &schema, &whole)
            .await
            .at(addr)?;
        self.warn(addr, &reply.warnings);
        let (value, lease) = reply.value;
        let (close, closing) = oneshot::channel();
        self.transients.open.borrow_mut().push(Open {
            addr: addr.clone(),
            close,
            keeper: tokio::spawn(keep(provider, schema, lease, closing)),
        });
        self.transients.opened.update(|count| count + 1);
        self.emit(Event::Opened(addr.clone()));
        Ok(Some(value))
    }

    pub(super) fn has_open_ephemerals(&self) -> bool {
        !self.transients.open.borrow().is_empty()
    }

    /// Closes the ephemeral resources and forgets every result, so that an apply opens, calls and
    /// reads anew what its plan did.
    pub async fn close_ephemerals(&self) {
        self.transients.results.take();
        self.missing_secrets.clear();
        // They close in reverse order, since one may have been opened with the value of an earlier
        // one.
        for open in self.transients.open.take().into_iter().rev() {
            drop(open.close);
            self.warn(&open.addr, &open.keeper.await.unwrap_or_default());
        }
    }
}

/// Renews an ephemeral resource whenever its provider asks for it, and closes it once `closing` ends.
#[expect(
    clippy::disallowed_methods,
    reason = "a provider names a time on the real clock"
)]
async fn keep(
    provider: Arc<dyn Provider>,
    schema: Arc<Schema>,
    mut lease: EphemeralLease,
    mut closing: oneshot::Receiver<()>,
) -> Vec<providers::Error> {
    /// Keeps a provider that always asks for "now" from being called in a tight loop.
    const SHORTEST_WAIT: Duration = Duration::from_millis(50);
    const FIRST_RETRY: Duration = Duration::from_millis(500);
    let mut failure = None;
    let backoff = ExponentialBuilder::new()
        .with_min_delay(FIRST_RETRY)
        .without_max_times();
    let mut retries = backoff.build();
    loop {
        let wait = match (&failure, lease.renew_at) {
            (Some(_), _) => retries.next().unwrap_or(Duration::MAX),
            (None, Some(due)) => due.duration_since(SystemTime::now()).unwrap_or_default(),
            (None, None) => Duration::MAX,
        };
        if tokio::time::timeout(wait.max(SHORTEST_WAIT), &mut closing)
            .await
            .is_ok()
        {
            break;
        }
        match provider.renew_ephemeral(&schema, &lease).await {
            Ok(reply) => (lease, failure, retries) = (reply.value, None, backoff.build()),
            Err(error) => failure = Some(error),
        }
    }
    let mut errors = Vec::from_iter(failure);
    errors.extend(provider.close_ephemeral(&schema, &lease).await.err());
    errors
}

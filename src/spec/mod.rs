//! A root as a graph of nodes, and CUE values as provider values. Knows nothing of storage.

mod config;
mod discover;
mod error;
mod fill;
pub mod generated;
mod graph;
mod instances;
mod lifecycle;
mod position;
mod settings;
mod taint;

use std::cell::RefCell;
use std::rc::Rc;

use pravo_cue::{Errors, Evaluator, Position, Program};
use pravo_providers::{AttributePath, Value};
use sha2::{Digest, Sha256};

pub use self::config::Config;
pub use self::error::SpecError;
pub use self::graph::{Graph, Kind, Node};
pub use self::instances::Instance;
pub use self::lifecycle::{Lifecycle, RefreshAge};
pub use self::settings::{Settings, StateSettings};
use self::taint::Taints;
use crate::redaction;

/// A loaded root, and what is known so far of its nodes' results.
pub struct Spec {
    program: Rc<Program>,
    evaluator: RefCell<Evaluator>,
    graph: RefCell<Rc<Graph>>,
    taints: RefCell<Taints>,
    pub settings: Settings,
}

/// How a result stands to the node's configuration.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Supply {
    /// It came from this configuration, and fills what that left open.
    Fill,
    /// It hides what is written: it is older than that, or comes from outside.
    Override,
}

impl Spec {
    pub fn new(program: impl Into<Rc<Program>>) -> Result<Self, SpecError> {
        let spec = Self::undiscovered(program)?;
        spec.discover()?;
        Ok(spec)
    }

    /// Only the settings are evaluated, and the graph is empty until [`Spec::discover`].
    pub fn undiscovered(program: impl Into<Rc<Program>>) -> Result<Self, SpecError> {
        let program = program.into();
        let mut evaluator = Evaluator::new(program.clone());
        Ok(Self {
            settings: Settings::read(&mut evaluator)?,
            program,
            evaluator: RefCell::new(evaluator),
            graph: RefCell::default(),
            taints: RefCell::default(),
        })
    }

    pub fn graph(&self) -> Rc<Graph> {
        self.graph.borrow().clone()
    }

    /// Covers the name and every byte of each file that was loaded.
    pub fn fingerprint(&self) -> String {
        let mut digest = Sha256::new();
        for (name, text) in self.program.files() {
            for part in [name, text] {
                digest.update((part.len() as u64).to_be_bytes());
                digest.update(part);
            }
        }
        hex::encode(digest.finalize())
    }

    /// The name and text of each loaded file.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.program.files()
    }

    /// The node's configuration, given the results supplied so far.
    pub fn config(&self, node: &Node) -> Result<Config, SpecError> {
        if self.taints.borrow().of_all(&node.listed_by).is_secret() {
            let place = node
                .addr
                .split_once(['.', '['])
                .map_or("a node", |(outermost, _)| outermost);
            return Err(secret_key(place, "a value", node.position.as_ref()));
        }
        let inputs = self.evaluator.borrow_mut().arguments(node.id);
        let inputs = inputs.map_err(|errors| self.evaluation_error(&errors))?;
        Config::new(node, inputs, &self.graph(), &self.taints.borrow())
    }

    /// Lets the node's readers see `result`. `sensitive` holds the paths to mask in it.
    pub fn supply(
        &self,
        node: &Node,
        config: &Config,
        result: &Value,
        sensitive: &[AttributePath],
        how: Supply,
    ) {
        let fields = match how {
            Supply::Fill => fill::fields(&config.value, result, &node.lifecycle.ignore_changes),
            Supply::Override => fill::fields(&Value::Null, result, &[]),
        };
        let whole = [AttributePath::default()];
        let is_secret = matches!(node.kind, Kind::Ephemeral | Kind::SecretEnv)
            || (node.kind == Kind::Call
                && !(config.sensitive.is_empty() && config.ephemeral.is_empty()));
        let secret = if is_secret { &whole } else { sensitive };
        redaction::learn_at(result, secret, redaction::Kind::Sensitive);
        // Of the secrets that were sent, only a write-only attribute comes back as null.
        let is_write_only = |path: &&AttributePath| {
            let is_set = |value: &Value| value.at(path).is_some_and(|part| !part.is_null());
            is_set(&config.value) && !is_set(result) && how == Supply::Fill
        };
        let write_only: Vec<_> = sensitive.iter().filter(is_write_only).cloned().collect();
        self.taints
            .borrow_mut()
            .set(node, config, sensitive, &write_only);
        self.evaluator
            .borrow_mut()
            .set_result(node.id, Some(fields));
    }

    /// Shows `result` to the node's readers with each of the `secret` paths unknown, also where
    /// the specification gives it, so that nothing computed from one can be printed.
    pub fn conceal(
        &self,
        node: &Node,
        config: &Config,
        mut result: Value,
        secret: &[AttributePath],
    ) {
        let mut hidden = node.lifecycle.ignore_changes.clone();
        for path in secret {
            redaction::learn_at(&config.value, [path], redaction::Kind::Sensitive);
            redaction::learn_at(&result, [path], redaction::Kind::Sensitive);
            fill::hide(&mut result, path.steps());
            hidden.push(path.to_string());
        }
        let fields = fill::fields(&config.value, &result, &hidden);
        self.evaluator
            .borrow_mut()
            .set_result(node.id, Some(fields));
    }

    /// Refuses a set of nodes whose addresses, which get stored, would come from a secret.
    pub fn check_keys_storable(&self) -> Result<(), SpecError> {
        let taints = self.taints.borrow();
        for place in &self.graph().pending {
            let taint = taints.of_all(&place.reads);
            if let Some(origin) = taint.ephemeral {
                let path = place.name().to_owned();
                return Err(SpecError::EphemeralLeak { path, origin });
            }
            if taint.sensitive {
                let values = place.values.join(", ");
                return Err(secret_key(place.name(), &values, place.position.as_ref()));
            }
        }
        Ok(())
    }

    /// Makes the node one whose result is not known. What it was configured with keeps its taint.
    pub fn withhold(&self, node: &Node, config: &Config) {
        self.taints.borrow_mut().set(node, config, &[], &[]);
        self.evaluator.borrow_mut().set_result(node.id, None);
    }

    /// Marks the paths of a provider's configuration that its schema calls sensitive.
    pub fn mark_credentials(&self, node: &Node, config: &Config, paths: &[AttributePath]) {
        redaction::learn_at(&config.value, paths, redaction::Kind::Unstorable);
        self.taints.borrow_mut().set(node, config, &[], paths);
    }

    pub fn has_field(&self, name: &str) -> bool {
        !matches!(self.evaluator.borrow_mut().field(name), Ok(None))
    }

    /// The evaluator, with the results supplied so far.
    pub fn into_evaluator(self) -> Evaluator {
        self.evaluator.into_inner()
    }

    fn evaluation_error(&self, errors: &Errors) -> SpecError {
        let taints = self.taints.borrow();
        let quotes_secret = (errors.reads().into_iter()).any(|read| taints.of(&read).is_secret());
        SpecError::Evaluation(if quotes_secret {
            errors.masked()
        } else {
            errors.to_string()
        })
    }
}

fn secret_key(place: &str, values: &str, position: Option<&Position>) -> SpecError {
    let problem = format!(
        "which nodes exist depends on {values} that is sensitive; addresses are shown, and \
         stored in the clear"
    );
    SpecError::invalid(place, problem, position)
}

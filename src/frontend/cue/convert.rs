//! Turning a node's evaluated fields into its [`Config`].

use std::collections::BTreeMap;

use pravo_cue::{Input, Inputs, Shape};
use pravo_providers::{AttributePath, Step, Value};

use super::CueSpec;
use super::address::attribute_address;
use super::discover::Addrs;
use super::error::invalid;
use super::fields::field;
use super::settings::read_remote;
use super::taint::Taints;
use crate::graph::{Config, Kind, Node, SpecError};
use crate::redaction;

/// The state is read with a JSON parser that stops at 128 levels, so no value may come near that.
const DEEPEST_VALUE: usize = 100;

/// The configuration that `inputs` describe. It leaves out the fields that start with `$`, and
/// those that are null or only a type. Its secrets are registered for redaction.
pub(super) fn config(spec: &CueSpec, node: &Node, inputs: Inputs) -> Result<Config, SpecError> {
    let (declarations, taints) = (spec.declarations.borrow(), spec.taints.borrow());
    let (addrs, taints) = (&declarations.addrs, &*taints);
    let mut converter = Converter {
        spec,
        node,
        addrs,
        taints,
        path: Vec::new(),
        config: Config::default(),
    };
    let mut fields = BTreeMap::new();
    for (name, input) in inputs.fields.iter().filter(|(n, _)| !n.starts_with('$')) {
        let value = converter.child(Step::Key(name.clone()), input)?;
        if !value.is_null() {
            fields.insert(name.clone(), value);
        }
    }
    let mut config = converter.config;
    config.value = Value::Map(fields);
    // While it is unknown whether an output is sensitive, showing it could not be taken back.
    let sensitive = config.value.get("sensitive");
    if node.kind == Kind::Output && matches!(sensitive, Some(Value::Bool(true) | Value::Unknown)) {
        config
            .sensitive
            .push(AttributePath::default().join("value"));
    }
    config
        .ignore_changes
        .clone_from(&node.lifecycle.ignore_changes);
    let mut read_nodes = inputs.reads.iter().filter_map(|read| addrs.of(read));
    config.has_undiscovered_dependency =
        read_nodes.any(|addr| node.depends_on.binary_search(&addr).is_err());
    if node.kind == Kind::RemoteOutputs && config.value.is_wholly_known() {
        config.remote = read_remote(&node.addr, inputs.fields)?;
    }
    redaction::learn_at(
        &config.value,
        config.secret_paths(),
        redaction::Kind::Sensitive,
    );
    Ok(config)
}

/// Walks a node's fields, and notes in `config` which parts are secret and what they wait for.
struct Converter<'a> {
    spec: &'a CueSpec,
    node: &'a Node,
    addrs: &'a Addrs,
    taints: &'a Taints,
    path: Vec<Step>,
    config: Config,
}

impl Converter<'_> {
    fn child(&mut self, step: Step, input: &Input) -> Result<Value, SpecError> {
        self.path.push(step);
        self.note_taint(input);
        let value = self.convert(input);
        self.path.pop();
        value
    }

    fn convert(&mut self, input: &Input) -> Result<Value, SpecError> {
        let refuse =
            |problem: String| invalid(self.current_path(), problem, input.position.as_ref());
        Ok(match &input.shape {
            _ if self.path.len() > DEEPEST_VALUE => {
                let attribute = format!(
                    "{}.{}",
                    self.node.addr,
                    AttributePath::from_iter(self.path.first().cloned())
                );
                let problem = format!("it is nested more than {DEEPEST_VALUE} levels deep");
                return Err(invalid(attribute, problem, input.position.as_ref()));
            }
            Shape::Unset if self.has_no_schema() => {
                return Err(self.not_concrete(input, "a bare type"));
            }
            Shape::Null | Shape::Unset => Value::Null,
            Shape::Bool(flag) => Value::Bool(*flag),
            Shape::Number(text) => Value::Number(text.parse().map_err(|e| refuse(format!("{e}")))?),
            Shape::String(text) => Value::String(text.clone()),
            Shape::Bytes(bytes) => {
                Value::String(String::from_utf8(bytes.clone()).map_err(|_| {
                    refuse(
                        "these bytes are not UTF-8 text; encode them, for example in base64".into(),
                    )
                })?)
            }
            Shape::Unknown => {
                let awaited = input.reads.iter().filter_map(|r| self.addrs.of(r));
                self.config.waits_for.extend(awaited);
                Value::Unknown
            }
            Shape::Incomplete(cause) => return Err(self.not_concrete(input, cause)),
            Shape::List(items) => {
                let items = items.iter().enumerate();
                let items = items.map(|(index, item)| self.child(Step::Index(index), item));
                Value::List(items.collect::<Result<_, _>>()?)
            }
            Shape::Struct(fields) => {
                // A whole node, as in `value: pet`, stands for its attributes.
                let is_node = field(fields, "$kind").is_some();
                let mut entries = BTreeMap::new();
                for (name, field) in fields {
                    if !(is_node && name.starts_with('$')) {
                        entries.insert(name.clone(), self.child(Step::Key(name.clone()), field)?);
                    }
                }
                Value::Map(entries)
            }
        })
    }

    fn note_taint(&mut self, input: &Input) {
        let taint = self.taints.of_all(&input.reads);
        if let Some(origin) = taint.ephemeral {
            let path = self.path.iter().cloned().collect();
            self.config.ephemeral.push((path, origin));
        } else if taint.sensitive {
            // A list may be a set, whose elements the provider reorders, so all of it is masked.
            let keys = self
                .path
                .iter()
                .take_while(|step| matches!(step, Step::Key(_)));
            self.config.sensitive.push(keys.cloned().collect());
        }
    }

    /// Whether this is in the value of an output or in an argument of a function. Neither has a
    /// schema by which a bare type could mean "not set".
    fn has_no_schema(&self) -> bool {
        let field = match self.node.kind {
            Kind::Output => "value",
            Kind::Call if self.node.instance.is_none() => "args",
            _ => return false,
        };
        self.path.first() == Some(&Step::from(field))
    }

    fn not_concrete(&self, input: &Input, cause: &str) -> SpecError {
        let address = attribute_address(&self.node.addr, &self.path);
        (self.spec).not_concrete(self.current_path(), &address, input, cause)
    }

    fn current_path(&self) -> String {
        let path: AttributePath = self.path.iter().cloned().collect();
        format!("{}.{path}", self.node.addr)
    }
}

//! The values that go into a module and come out of it, with their secrets.

use pravo_cue::{Input, Inputs, Shape};
use pravo_providers::Value;

use super::Composite;
use super::call::{Call, deep_reads, entries};
use crate::frontend::cue::convert;
use crate::frontend::cue::error::{graph_position, invalid, invalid_at};
use crate::frontend::cue::fields::field;
use crate::frontend::cue::lifecycle::IMPORT;
use crate::frontend::cue::spec::{INPUTS, OUTPUTS};
use crate::graph::{Addr, Config, ImportId, Kind, Node, Spec, SpecError};

/// What the readers of a module's output see of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sight {
    Value,
    Unknown,
}

impl Composite {
    /// Gives the module its inputs as they are now, lists its nodes, and shows CUE its outputs.
    /// Returns whether one of those has changed.
    pub(super) fn exchange_values(&self, call: &Call) -> Result<bool, SpecError> {
        let inputs = self.cue.input(call.arguments().id, INPUTS)?;
        for (name, input) in entries(inputs.as_ref()) {
            let problem = |it| invalid(call.input_addr(name), it, input.position.as_ref());
            call.guest.check_input_name(name).map_err(problem)?;
        }
        for name in call.guest.input_names() {
            let own = input_named(inputs.as_ref(), name);
            let reads = self.cue.addrs_read(&deep_reads(&own));
            let is_linked = !reads.is_empty() || call.links.borrow().contains_key(name);
            let failed = match self.input_config(call, name, &own, &[]) {
                Ok(config) => {
                    call.guest.set_input(name, &config);
                    false
                }
                // What it reads may be an old record, so that is for its link to report.
                Err(error) if is_linked || !error.is_invalid_specification() => true,
                Err(error) => return Err(error),
            };
            if failed {
                call.guest.withhold_input(name, &Config::default());
            }
            if failed || is_linked {
                call.guest.link_input(name);
                let mut links = call.links.borrow_mut();
                links.entry(name.to_owned()).or_default().extend(reads);
            }
        }

        let spec = &call.guest.spec;
        spec.discover().map_err(|error| call.error(error))?;
        let (graph, mut has_changed) = (spec.graph(), false);
        for name in call.guest.output_names() {
            let node = graph.get(&Addr::from_opentofu(name));
            let config = node.and_then(|node| spec.config(node).ok());
            has_changed |= self.note_output(call, name, config.as_ref(), Sight::Value);
        }
        if has_changed || call.outputs.borrow().is_empty() {
            self.publish_outputs(call);
        }
        Ok(has_changed)
    }

    /// The configuration of the link of an input. Its one attribute has the input's name.
    pub(super) fn link_config(
        &self,
        call: &Call,
        name: &str,
        link: &Node,
    ) -> Result<Config, SpecError> {
        let inputs = self.cue.input(call.arguments().id, INPUTS)?;
        let own = input_named(inputs.as_ref(), name);
        self.input_config(call, name, &own, &link.depends_on)
    }

    fn input_config(
        &self,
        call: &Call,
        name: &str,
        input: &Input,
        edges: &[Addr],
    ) -> Result<Config, SpecError> {
        let holder = Node {
            depends_on: edges.to_vec(),
            ..Node::bare(call.addr.field(INPUTS), Kind::Link)
        };
        let inputs = Inputs {
            fields: vec![(name.to_owned(), input.clone())],
            reads: deep_reads(input),
            nested: Vec::new(),
        };
        let mut config = convert::config(&self.cue, &holder, inputs)?;
        // To a module, null is not the same as no value.
        if matches!(input.shape, Shape::Null) {
            config.value = Value::map([(name, Value::Null)]);
        }
        call.guest.check_input(name, &config).map_err(|problem| {
            let own = input.position.as_ref().map(graph_position);
            invalid_at(
                call.input_addr(name),
                problem,
                own.or(call.arguments().position.clone()),
            )
        })?;
        Ok(config)
    }

    /// Takes an output's secrets from `config`, and its value if readers see that. Returns whether
    /// what CUE is to see has changed.
    pub(super) fn note_output(
        &self,
        call: &Call,
        name: &str,
        config: Option<&Config>,
        readers_see: Sight,
    ) -> bool {
        let (id, link) = (call.arguments().id, call.outer(&Addr::from_opentofu(name)));
        let is_secret = config.is_some_and(|config| config.secret_paths().next().is_some());
        if let Some(config) = config {
            (self.cue.taints.borrow_mut()).set_output(id, name, &link, config);
        }
        let shown = config
            .filter(|_| readers_see == Sight::Value && !(is_secret && self.hides_secrets.get()));
        let value = shown.map_or(Value::Unknown, |config| {
            config.value.get("value").cloned().unwrap_or_default()
        });
        let earlier = call
            .outputs
            .borrow_mut()
            .insert(name.to_owned(), value.clone());
        earlier != Some(value)
    }

    pub(super) fn publish_outputs(&self, call: &Call) {
        (self.cue).set_outputs(call.arguments().id, &call.outputs.borrow());
    }

    /// Fails if an output is not as the call's own `outputs` require.
    pub(super) fn check_outputs(&self, call: &Call) -> Result<(), SpecError> {
        let outputs = Value::map([(OUTPUTS, Value::Map(call.outputs.borrow().clone()))]);
        let node = Node::bare(call.addr.clone(), Kind::Link);
        self.cue.check_result(&node, &Config::default(), &outputs)
    }

    /// The id that the call's `$import` has for the module's resource at `inner`.
    pub(super) fn import_inside(
        &self,
        call: &Call,
        inner: &Addr,
    ) -> Result<Option<ImportId>, SpecError> {
        let arguments = call.arguments();
        if !arguments.imported.contains(inner) {
            return Ok(None);
        }
        let all = self.cue.input(arguments.id, IMPORT)?;
        let own = entries(all.as_ref())
            .iter()
            .find(|(key, _)| key == inner.as_str());
        (own.map(|(_, input)| self.cue.import_from(&call.outer(inner), input))).transpose()
    }
}

/// The input `name`, with the reads of the `inputs` struct added to its own.
fn input_named(inputs: Option<&Input>, name: &str) -> Input {
    let mut own = field(entries(inputs), name).cloned().unwrap_or(Input {
        shape: match inputs.map(|all| &all.shape) {
            Some(shape @ (Shape::Unknown | Shape::Incomplete(_))) => shape.clone(),
            _ => Shape::Unset,
        },
        reads: Vec::new(),
        position: None,
    });
    let shared = inputs.into_iter().flat_map(|all| &all.reads);
    own.reads.extend(shared.cloned());
    own
}

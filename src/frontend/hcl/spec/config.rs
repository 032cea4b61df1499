//! One node's configuration, and its result.

use std::rc::Rc;

use pravo_hcl::module::Target;
use pravo_hcl::{Decoder, Marks, Selector};
use pravo_providers::{AttributePath, Value};

use super::HclSpec;
use super::discover::{Declaration, Declared};
use super::edges::Edges;
use super::evaluation::Evaluation;
use super::frame::Frame;
use super::instance::{Block, Evaluated, Member, Slot};
use super::remote_state;
use super::shape::Shape;
use super::values::{map_parts, tagged};
use crate::frontend::hcl::built_in::DATA;
use crate::frontend::hcl::error::spec_error;
use crate::graph::{Addr, Config, EphemeralOrigin, Kind, Node, Reference, SpecError};
use crate::redaction;

impl Declaration {
    pub fn frame<'a>(&'a self, evaluation: &'a Evaluation) -> Frame<'a> {
        match &self.what {
            Declared::Member(member) => evaluation.frame(&self.module).within(member),
            Declared::Output(_) => evaluation.frame(&self.module),
        }
    }

    /// `None` for an output, and for a provider that no block configures.
    pub fn body(&self) -> Option<(&Shape, &Decoder)> {
        let (Declared::Member(member), blueprint) = (&self.what, &self.module.blueprint) else {
            return None;
        };
        match &member.block {
            Block::Resource(name) => {
                (blueprint.resources.get(name)).map(|it| (&*it.shape, &it.decoder))
            }
            Block::Provider(index) => {
                let provider = &blueprint.providers[*index];
                Some((&provider.shape, provider.decoder.as_ref()?))
            }
            Block::Call(_) | Block::Import(_) => None,
        }
    }

    fn slot(&self) -> Option<Rc<Slot>> {
        match &self.what {
            Declared::Member(Member {
                block: Block::Resource(name),
                key,
            }) => Some(self.module.slot(name, key.as_ref())),
            _ => None,
        }
    }
}

impl HclSpec {
    pub(super) fn config_of(
        &self,
        node: &Node,
        declaration: &Declaration,
    ) -> Result<Config, SpecError> {
        let mut config = self.evaluate_node(node, declaration).map_err(spec_error)?;
        if !config.value.is_wholly_known() {
            let inputs = node.depends_on.iter();
            config.waits_for = inputs.filter(|it| self.is_unknown(it)).cloned().collect();
            config.waits_only_for_apply = config.waits_for.is_empty();
        }
        Ok(config)
    }

    pub(super) fn evaluate_node(
        &self,
        node: &Node,
        declaration: &Declaration,
    ) -> Evaluated<Config> {
        let (evaluation, module) = (&self.evaluation, &declaration.module);
        let member = match &declaration.what {
            Declared::Member(member) => member,
            Declared::Output(name) => {
                return Ok(output_config(
                    &evaluation.output(module, &module.module().outputs[name])?,
                ));
            }
        };
        // Instances are listed as soon as their keys are known, and a mark may show only later.
        let mut blocks = std::iter::successors(Some((module, member)), |(module, _)| {
            module.caller.as_ref().map(|(parent, call)| (parent, call))
        });
        blocks.try_for_each(|(module, it)| evaluation.expansion(module, &it.block).map(drop))?;
        let Some((shape, body)) = declaration.body() else {
            return Ok(Config {
                value: Value::Map(Default::default()),
                ..Config::default()
            });
        };
        // Credentials differ from one runner to the next, so their files are no inputs of a plan.
        let apart = (node.kind == Kind::Provider).then(|| evaluation.outside.apart());
        let frame = declaration.frame(evaluation);
        let frame = frame.with_host(apart.as_ref().unwrap_or(&evaluation.outside));
        let value = body.evaluate(&frame)?;
        let mut config = shape.config(&value);
        if node.kind == Kind::RemoteOutputs && value.is_wholly_known() {
            config.remote = Some(remote_state::locate(&evaluation.program, &value, body)?);
        }
        if node.kind.is_recorded() {
            check_storable(&config, shape, body)?;
        }
        if node.kind == Kind::Resource {
            config.ignore_changes = node.lifecycle.ignore_changes.clone();
            config.import = evaluation.import_id(&node.addr)?;
        }
        Ok(config)
    }

    fn is_unknown(&self, addr: &Addr) -> bool {
        if (self.evaluation.hosting.as_ref()).is_some_and(|it| it.is_unknown(addr)) {
            return true;
        }
        let slot = self
            .declarations
            .borrow()
            .get(addr)
            .and_then(Declaration::slot);
        slot.is_some_and(|it| !(it.result.borrow().as_ref()).is_some_and(|it| it.is_wholly_known()))
    }

    /// `result` is the object and the paths to mark in it. With none, the node is unknown.
    pub(super) fn set_result(
        &self,
        node: &Node,
        config: &Config,
        result: Option<(&Value, &[AttributePath])>,
    ) {
        let declaration = self.declaration(node);
        let Some((slot, (shape, _))) = declaration.slot().zip(declaration.body()) else {
            return;
        };
        if let (Kind::Ephemeral, Some((result, _))) = (node.kind, result) {
            let secret = shape.block.sensitive_paths(result);
            redaction::learn_at(result, &secret, redaction::Kind::Sensitive);
        }
        slot.set(result.map(|(result, marked)| match node.kind {
            Kind::RemoteOutputs => shape.object(&remote_state::object(config, result), marked),
            _ if node.type_name() == DATA => with_an_id(&shape.object(result, marked)),
            _ => shape.object(result, marked),
        }));
    }

    pub(super) fn references_of(&self, declaration: &Declaration) -> Vec<Reference> {
        let frame = declaration.frame(&self.evaluation);
        let parts = match (&declaration.what, declaration.body()) {
            (Declared::Output(name), _) => {
                vec![(
                    "value",
                    declaration.module.module().outputs[name].value.uses(),
                )]
            }
            (_, body) => (body.into_iter())
                .flat_map(|(_, body)| body.names().map(|it| (it.as_str(), body.uses_of(it))))
                .collect(),
        };
        let mut references = Vec::new();
        for (name, uses) in parts {
            for reference in &uses.references {
                let mut edges = Edges::default();
                frame.add_references([reference], &mut edges);
                references.extend(edges.sorted().nodes.into_iter().map(|addr| Reference {
                    at: AttributePath::default().join(name),
                    addr,
                    attribute: attribute_named_by(reference),
                }));
            }
        }
        references
    }
}

/// OpenTofu's own provider says that an unknown id is not null, and a `count` may rest on that.
fn with_an_id(object: &pravo_hcl::Value) -> pravo_hcl::Value {
    map_parts(object, |step, value| match step == "id".into() {
        true if !value.is_known() => value.clone().not_null(),
        _ => value.clone(),
    })
}

/// The attribute that a reference reads, if it names a resource itself.
fn attribute_named_by(reference: &pravo_hcl::Reference) -> Option<String> {
    let traversal = reference.outline();
    let Ok((Target::Resource(_), taken)) = Target::of(&traversal) else {
        return None;
    };
    traversal.steps[taken..].iter().find_map(|step| match step {
        Selector::Attribute(name) => Some(name.to_string()),
        Selector::Key(_) => None,
    })
}

fn output_config(value: &pravo_hcl::Value) -> Config {
    let is_sensitive = value.deep_marks().contains(Marks::SENSITIVE);
    let is_ephemeral = value.deep_marks().contains(Marks::EPHEMERAL);
    let whole = || AttributePath::default().join("value");
    let config = Config {
        value: Value::map([("value", tagged(value)), ("sensitive", is_sensitive.into())]),
        sensitive: Vec::from_iter(is_sensitive.then(whole)),
        ephemeral: Vec::from_iter(is_ephemeral.then(|| (whole(), EphemeralOrigin::Marked))),
        ..Config::default()
    };
    redaction::learn_at(&config.value, &config.sensitive, redaction::Kind::Sensitive);
    config
}

/// The engine refuses the same, but cannot show the line.
fn check_storable(config: &Config, shape: &Shape, body: &Decoder) -> Evaluated<()> {
    for (path, _) in &config.ephemeral {
        let is_write_only = shape
            .block
            .attribute_at(path)
            .is_some_and(|it| it.write_only);
        let name = path
            .steps()
            .first()
            .map(|step| AttributePath::default().join(step.clone()));
        if let Some(span) = name
            .and_then(|name| body.span_of(&name.to_string()))
            .filter(|_| !is_write_only)
        {
            let detail = format!("{path} is stored, and only a write-only attribute is not.");
            return Err(span.error("Ephemeral value not allowed", detail).into());
        }
    }
    Ok(())
}

//! Handing each of the engine's requests to CUE or to the module that owns the node.

use std::rc::Rc;

use pravo_providers::{AttributePath, Value};
use sha2::{Digest, Sha256};

use super::call::Call;
use super::crossing::Sight;
use super::{Composite, Owner};
use crate::frontend::cue::error::invalid_at;
use crate::frontend::cue::spec::INPUTS;
use crate::graph::{
    Addr, Checked, Command, Config, FileRead, Graph, Kind, Language, Moment, Node, Occasion,
    Position, Provisioning, Reference, Spec, SpecError, Supply,
};
use crate::settings::Settings;

impl Composite {
    fn inner_config(&self, call: &Call, inner: &Node) -> Result<Config, SpecError> {
        self.cue.check_address(&call.addr)?;
        let config = call.guest.spec.config(inner);
        let mut config = config.map_err(|error| call.error(error))?;
        config.waits_for = config.waits_for.iter().map(|it| call.outer(it)).collect();
        config.import = self.import_inside(call, &inner.addr)?;
        Ok(config)
    }
}

impl Spec for Composite {
    fn language(&self) -> Language {
        Language::Cue
    }

    fn settings(&self) -> &Settings {
        self.cue.settings()
    }

    fn fingerprint(&self) -> String {
        let own = self.cue.fingerprint();
        match self.library.fingerprint() {
            Some(modules) => hex::encode(Sha256::digest(own + &modules)),
            None => own,
        }
    }

    fn each_file(&self, visit: &mut dyn FnMut(&str, &[u8])) {
        self.cue.each_file(visit);
        self.library.each_file(visit);
    }

    fn graph(&self) -> Rc<Graph> {
        self.graph.borrow().clone()
    }

    fn discover(&self) -> Result<(), SpecError> {
        self.rebuild_graph()
    }

    fn config(&self, node: &Node) -> Result<Config, SpecError> {
        match self.owner(&node.addr) {
            None => self.cue.config(node),
            Some(Owner::Input(call, name)) => self.link_config(&call, &name, node),
            Some(Owner::Output(call, inner) | Owner::Module(call, inner)) => {
                self.inner_config(&call, &inner)
            }
            Some(Owner::Implied) => Ok(Config {
                value: Value::Map(Default::default()),
                ..Config::default()
            }),
        }
    }

    fn call(&self, node: &Node, config: &Config) -> Result<Value, SpecError> {
        let arguments = config.value.get("args");
        if arguments.is_some_and(Value::is_unknown) {
            return Ok(Value::map([("result", Value::Unknown)]));
        }
        let arguments = arguments.and_then(Value::as_list);
        let (name, has_secret) = (node.type_name(), config.secret_paths().next().is_some());
        let result = (self.library).call(name, arguments.unwrap_or_default(), has_secret);
        let result = result.map_err(|problem| {
            let at = AttributePath::default().join("args");
            invalid_at(&node.addr, problem, self.position_of(&node.addr, &at))
        })?;
        Ok(Value::map([("result", result)]))
    }

    fn formula(&self, node: &Node, attribute: &str) -> String {
        match self.owner(&node.addr) {
            None if node.kind == Kind::Call && node.instance.is_none() => {
                let config = self.cue.config(node).unwrap_or_default();
                let arguments = config.value.get("args").and_then(Value::as_list);
                let name = node.type_name();
                let files = (self.library).files_read_by(name, arguments.unwrap_or_default());
                let digests = files.into_iter().map(|file| file.digest);
                self.cue.formula(node, attribute) + &String::from_iter(digests)
            }
            None => self.cue.formula(node, attribute),
            Some(Owner::Input(call, _)) => {
                (self.cue).formula(&Node::bare(call.addr.clone(), Kind::Link), INPUTS)
            }
            Some(Owner::Output(call, inner) | Owner::Module(call, inner)) => {
                call.guest.spec.formula(&inner, attribute)
            }
            Some(Owner::Implied) => String::new(),
        }
    }

    fn references(&self, node: &Node) -> Result<Vec<Reference>, SpecError> {
        let (call, inner) = match self.owner(&node.addr) {
            None => return self.cue.references(node),
            Some(Owner::Output(call, inner) | Owner::Module(call, inner)) => (call, inner),
            Some(Owner::Input(_, name)) => {
                let reference = |addr: &Addr| Reference {
                    at: AttributePath::default().join(&name),
                    addr: addr.clone(),
                    attribute: None,
                };
                return Ok(node.depends_on.iter().map(reference).collect());
            }
            Some(Owner::Implied) => return Ok(Vec::new()),
        };
        let mut references = call.guest.spec.references(&inner)?;
        (references.iter_mut()).for_each(|each| each.addr = call.outer(&each.addr));
        Ok(references)
    }

    fn check_result(&self, node: &Node, config: &Config, result: &Value) -> Result<(), SpecError> {
        match self.owner(&node.addr) {
            None if node.kind != Kind::Link => self.cue.check_result(node, config, result),
            _ => Ok(()),
        }
    }

    fn supply(
        &self,
        node: &Node,
        config: &Config,
        result: &Value,
        sensitive: &[AttributePath],
        how: Supply,
    ) {
        match self.owner(&node.addr) {
            None => self.cue.supply(node, config, result, sensitive, how),
            Some(Owner::Input(call, name)) => call.guest.set_input(&name, config),
            Some(Owner::Output(call, inner)) => {
                if self.note_output(&call, inner.addr.as_str(), Some(config), Sight::Value) {
                    self.publish_outputs(&call);
                }
            }
            Some(Owner::Module(call, inner)) => {
                (call.guest.spec).supply(&inner, config, result, sensitive, how);
            }
            Some(Owner::Implied) => {}
        }
    }

    fn withhold(&self, node: &Node, config: &Config) {
        match self.owner(&node.addr) {
            None => self.cue.withhold(node, config),
            Some(Owner::Input(call, name)) => call.guest.withhold_input(&name, config),
            Some(Owner::Output(call, inner)) => {
                if self.note_output(&call, inner.addr.as_str(), Some(config), Sight::Unknown) {
                    self.publish_outputs(&call);
                }
            }
            Some(Owner::Module(call, inner)) => call.guest.spec.withhold(&inner, config),
            Some(Owner::Implied) => {}
        }
    }

    fn obscure(&self, node: &Node, config: &Config) {
        match self.owner(&node.addr) {
            None => self.cue.obscure(node, config),
            Some(_) => self.withhold(node, config),
        }
    }

    fn mark_credentials(&self, node: &Node, config: &Config, paths: &[AttributePath]) {
        match self.owner(&node.addr) {
            None => self.cue.mark_credentials(node, config, paths),
            Some(Owner::Module(call, inner)) => {
                call.guest.spec.mark_credentials(&inner, config, paths);
            }
            Some(_) => {}
        }
    }

    fn check_keys_storable(&self) -> Result<(), SpecError> {
        self.cue.check_keys_storable()
    }

    fn position_of(&self, addr: &Addr, path: &AttributePath) -> Option<Position> {
        match self.owner(addr) {
            None => self.cue.position_of(addr, path),
            Some(Owner::Module(call, inner)) => call.guest.spec.position_of(&inner.addr, path),
            Some(_) => None,
        }
    }

    fn enter(&self, occasion: Occasion) -> Result<(), SpecError> {
        match self.library.enter(occasion) && !self.listed.borrow().is_empty() {
            true => self.discover(),
            false => Ok(()),
        }
    }

    fn check_conditions(&self, node: &Node, moment: Moment) -> Result<(), SpecError> {
        match self.owner(&node.addr) {
            Some(Owner::Output(call, inner) | Owner::Module(call, inner)) => {
                let checked = call.guest.spec.check_conditions(&inner, moment);
                checked.map_err(|error| call.error(error))
            }
            _ => Ok(()),
        }
    }

    fn check(&self) -> Result<Checked, SpecError> {
        self.check_modules(|call| call.guest.spec.check())
    }

    fn files_read(&self, changed: &[&Addr]) -> Vec<FileRead> {
        for (call, inner) in changed
            .iter()
            .filter_map(|addr| self.module_containing(addr))
        {
            call.guest.spec.read_files_of_commands(&inner);
        }
        self.library.files_read()
    }

    fn changed_files(&self, reads: &[FileRead]) -> Vec<String> {
        self.library.changed_files(reads)
    }

    fn commands(
        &self,
        addr: &Addr,
        when: Provisioning,
        object: &Value,
        sensitive: &[AttributePath],
    ) -> Result<Vec<Command>, SpecError> {
        let Some((call, inner)) = self.module_containing(addr) else {
            return Ok(Vec::new());
        };
        let commands = call.guest.spec.commands(&inner, when, object, sensitive);
        commands.map_err(|error| call.error(error))
    }

    fn commands_formula(&self, addr: &Addr, when: Provisioning) -> Option<String> {
        let (call, inner) = self.module_containing(addr)?;
        call.guest.spec.commands_formula(&inner, when)
    }
}

//! The OpenTofu modules that a CUE root names: finding, installing and describing them.

use std::collections::BTreeMap;

use pravo_cue::Use;

use super::error::graph_position;
use super::generated::{Attributes, Field, PRAVO_IMPORT, fields, label, structure};
use super::{CueRoot, Scan};
use crate::collect::CollectBTree;
use crate::frontend::ProcessEnvironment;
use crate::frontend::hcl::hosted::{Calls, Input, ModuleName, Modules, ModulesError, Outline};
use crate::frontend::hcl::{Found, InitError};
use crate::graph::Position;
use crate::install::{Requirements, Setup, Versions};

/// The module that each `pravo.#Module` names with plain strings.
pub(super) fn named_in(uses: &[Use]) -> BTreeMap<ModuleName, Position> {
    let is_call = |used: &&Use| used.selector == "#Module" && used.import == PRAVO_IMPORT;
    let calls = uses.iter().filter(is_call).filter_map(|used| {
        let literal = |name: &str| {
            let found = used.literals.iter().find(|(field, _)| field == name);
            found.map(|(_, text)| text.clone())
        };
        let name = ModuleName {
            source: literal("source")?,
            version: literal("version"),
        };
        Some((name, graph_position(&used.position)))
    });
    calls.collect_btree()
}

impl CueRoot {
    /// The providers that the root and its modules require, and those modules.
    pub fn requirements_and_modules(
        &self,
        environment: &ProcessEnvironment,
    ) -> Result<(Requirements, Modules), ModulesError> {
        let mut scan = self.scan()?;
        if scan.modules.is_empty() {
            return Ok((scan.requirements, self.no_modules(environment)));
        }
        let lock = self.read_lock();
        let lock = lock.map_err(|error| ModulesError::Setup(Box::new(error)))?;
        let modules = self.calls(&scan, environment).load(&lock)?;
        scan.requirements.include(modules.requirements());
        Ok((scan.requirements, modules))
    }

    /// What a root that calls no module has in their place.
    pub fn no_modules(&self, environment: &ProcessEnvironment) -> Modules {
        Modules::none(&self.directory, environment)
    }

    /// Installs and pins the modules, and adds their providers to `scan`. Returns the downloads.
    pub async fn install_modules(
        &self,
        setup: &Setup,
        scan: &mut Scan,
        versions: Versions,
    ) -> Result<Vec<Found>, InitError> {
        let mut lock = self.read_lock()?;
        if scan.modules.is_empty() && lock.modules.is_empty() {
            return Ok(Vec::new());
        }
        let calls = self.calls(scan, &ProcessEnvironment::default());
        let modules = calls.install(setup, &mut lock, versions).await?;
        self.write_lock(&lock)?;
        scan.requirements.include(modules.requirements());
        Ok(modules.found)
    }

    fn calls(&self, scan: &Scan, environment: &ProcessEnvironment) -> Calls {
        Calls {
            root: self.directory.clone(),
            environment: environment.clone(),
            names: scan.modules.clone(),
        }
    }
}

/// What `pravo schema` prints for a module.
pub fn describe_module(name: &ModuleName, outline: &Outline, attributes: Attributes) -> String {
    let is_shown = |input: &&Input| input.is_required || attributes == Attributes::All;
    let inputs = outline.inputs.iter().filter(is_shown).map(|input| {
        let default = input.default.iter().map(|it| it.to_plain_json());
        let default = default.map(|json| format!(", by default {json}"));
        let comment = format!(
            "{}\n{}{}",
            input.description.trim(),
            input.value_type,
            String::from_iter(default)
        );
        let mark = if input.is_required { "!" } else { "?" };
        Field::new(label(&input.name) + mark, "_").with_comment(&comment)
    });
    let outputs = outline.outputs.iter();
    let outputs = outputs.map(|(name, about)| Field::new(label(name), "_").with_comment(about));
    let mut members = vec![Field::new("source", pravo_cue::quote(&name.source))];
    members.extend((name.version.iter()).map(|it| Field::new("version", pravo_cue::quote(it))));
    members.push(Field::new("inputs", structure(&Vec::from_iter(inputs))));
    if attributes == Attributes::All {
        members.push(Field::new("outputs", structure(&Vec::from_iter(outputs))));
    }
    fields(&members)
}

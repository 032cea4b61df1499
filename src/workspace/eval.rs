//! Evaluating a root without planning it: to check it, or to print it with its recorded values.

use std::rc::Rc;

use pravo_providers::{AttributePath, Block, Family, Value};

use super::open::checked;
use super::{Notice, Result, Workspace};
use crate::frontend::cue::{Composite, CueProgram, CueSpec};
use crate::frontend::hcl::{HclProgram, Unset, is_built_in};
use crate::frontend::{Inputs, Program};
use crate::graph::{Checked, Graph, Kind, Node, Spec};
use crate::install::{SetupError, Toolchain};
use crate::plan::masking::Secrets;
use crate::runtime::{Known, parse_paths, typed_value_of};
use crate::state::{Access, View};

impl Workspace {
    /// The root's graph, if all that can be evaluated without a result is sound.
    pub async fn validate(&self, inputs: &Inputs) -> Result<(Rc<Graph>, Checked)> {
        let program = match self.files(inputs).load()? {
            Program::Cue(program) => {
                let spec = CueSpec::undiscovered(&program)?;
                let (spec, _) = self.with_modules(spec, &program, inputs).await?;
                let checked = spec.check_without_results()?;
                return Ok((spec.graph(), checked));
            }
            Program::Hcl(program) => program,
        };
        let (spec, _) = self.hcl_spec(&program, inputs, Unset::Unknown).await?;
        let mut checked = spec.check_without_results()?;
        checked
            .warnings
            .splice(..0, program.warnings.iter().cloned());
        Ok((spec.graph(), checked))
    }

    /// The value of `expression` in an HCL root whose nodes have their records, and its secret parts.
    pub async fn evaluate_hcl(
        &self,
        program: &HclProgram,
        inputs: &Inputs,
        expression: &str,
    ) -> Result<(Value, Vec<AttributePath>)> {
        let (spec, _) = self.hcl_spec(program, inputs, Unset::Unknown).await?;
        let view = self.records_for(&spec).await?;
        loop {
            let graph = spec.graph();
            for node in graph.nodes() {
                let record = view
                    .record(&node.addr)
                    .filter(|it| *it.type_name == *node.type_name());
                if let (Some(record), Ok(mut config)) = (record, spec.config(node)) {
                    // Nothing can fail here for a mark too many, so copies of secrets get one too.
                    config.sensitive.extend(parse_paths(&record.sensitive));
                    Known::from(record).supply_to(&spec, node, &config);
                }
            }
            spec.discover()?;
            if spec.graph().nodes().len() <= graph.nodes().len() {
                return Ok(spec.evaluate(expression)?);
            }
        }
    }

    /// Gives each node its record. Unless secrets are to be shown, they are left unknown, so that
    /// nothing that is computed from one can be printed. It starts no provider to do so.
    pub async fn fill_in_records(
        &self,
        spec: CueSpec,
        program: &CueProgram,
        inputs: &Inputs,
        secrets: Secrets,
    ) -> Result<Composite> {
        let (spec, toolchain) = self.with_modules(spec, program, inputs).await?;
        if secrets == Secrets::Masked {
            spec.hide_secrets();
        }
        let (view, has_modules) = (self.records_for(&spec).await?, toolchain.is_some());
        let toolchain = toolchain.map_or_else(|| self.toolchain_of(&spec, inputs), Ok);
        if let (Err(error), Secrets::Masked) = (&toolchain, secrets) {
            self.operator.notice(Notice::SchemasUnavailable(error));
        }
        loop {
            let graph = spec.graph();
            for node in graph.nodes() {
                let (Ok(false), Ok(config)) = (spec.settle_if_computed(node), spec.config(node))
                else {
                    continue;
                };
                let record = view.record(&node.addr);
                let record =
                    record.filter(|r| node.kind.is_recorded() && *r.type_name == *node.type_name());
                let mut masked = secrets.paths(record.map_or(&[], |record| &record.sensitive));
                if secrets == Secrets::Masked {
                    masked.extend(config.sensitive.iter().cloned());
                    if let Ok(toolchain) = &toolchain {
                        masked.extend(marked_by_schema(toolchain, node, &config.value).await?);
                    }
                }
                match record {
                    Some(record) => {
                        spec.conceal(node, &config, typed_value_of(&record.object), &masked)
                    }
                    None if masked.is_empty() => {}
                    None => spec.conceal(node, &config, config.value.clone(), &masked),
                }
            }
            // Discovering also brings up to date the outputs of modules that no node reads.
            let may_change = has_modules || !graph.pending.is_empty();
            let is_discovered = may_change && spec.discover().is_ok();
            if !is_discovered || spec.graph().nodes().len() <= graph.nodes().len() {
                return Ok(spec);
            }
        }
    }

    /// A root with no resource and no data source needs no access to its state.
    async fn records_for(&self, spec: &dyn Spec) -> Result<View> {
        let graph = spec.graph();
        if !graph.nodes().iter().any(|node| node.kind.is_recorded()) {
            return Ok(View::default());
        }
        let (state, keys) = (&spec.settings().state, &spec.settings().encryption);
        let state = self.stores.open(state, keys, Access::AsConfigured).await?;
        let state = checked(state).await?;
        let view = state.view().await?;
        self.notice_if_absent(&state);
        Ok(view)
    }
}

async fn marked_by_schema(
    toolchain: &Toolchain,
    node: &Node,
    config: &Value,
) -> std::result::Result<Vec<AttributePath>, SetupError> {
    let Some(instance) = &node.instance else {
        return Ok(Vec::new());
    };
    if is_built_in(&instance.source) {
        return Ok(Vec::new());
    }
    let schemas = toolchain.schema(&instance.source).await?;
    let marked = |block: &Block| {
        [
            block.sensitive_paths(config),
            block.write_only_paths(config),
        ]
        .concat()
    };
    let family = match node.kind {
        Kind::Provider => return Ok(marked(schemas.provider())),
        Kind::Resource => Family::Resource,
        Kind::Data => Family::DataSource,
        Kind::Ephemeral => Family::Ephemeral,
        _ => return Ok(Vec::new()),
    };
    let schema = schemas.schema(family, node.type_name())?;
    Ok(schema.map_or(Vec::new(), |schema| marked(&schema.block)))
}

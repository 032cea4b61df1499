//! `pravo validate` and `pravo eval`: the specification alone, with no provider.

use std::rc::Rc;

use pravo_cue::{Errors, Evaluator, PrintOptions};
use pravo_providers::{AttributePath, Block, Family, Value};
use serde_json::{Value as Json, json};

use super::Outcome;
use crate::cli::args::{Eval, Tags};
use crate::cli::context::Context;
use crate::cli::error::{CliError, Code};
use crate::cli::render::count;
use crate::install::{Requirements, SetupError, Toolchain};
use crate::plan::masking::Secrets;
use crate::redaction::scrub;
use crate::runtime::value_of;
use crate::spec::{Kind, Node, Spec, SpecError};
use crate::state::{Access, View};

pub fn validate(context: &Context, tags: &Tags) -> Outcome {
    let graph = Spec::new(context.load(&context.load_options(tags))?)?.graph();
    let [resources, data, ephemeral, calls, outputs] = [
        Kind::Resource,
        Kind::Data,
        Kind::Ephemeral,
        Kind::Call,
        Kind::Output,
    ]
    .map(|k| graph.count(k));
    let providers = graph.instances().count();
    for pending in &graph.pending {
        let (addr, values) = (pending.name(), pending.values.join(", "));
        context.ui.warn(&format!(
            "what {addr} holds depends on {values}, so it was not checked"
        ));
    }
    if context.ui.json {
        context.ui.print_json(&json!({
            "valid": true,
            "resources": resources,
            "data_sources": data,
            "ephemeral": ephemeral,
            "calls": calls,
            "outputs": outputs,
            "providers": providers,
        }));
    }
    context.ui.say(format!(
        "Success! {}, {}, {ephemeral} ephemeral, {}, {} across {}.",
        count(resources, "resource"),
        count(data, "data source"),
        count(calls, "function call"),
        count(outputs, "output"),
        count(providers, "provider"),
    ));
    Ok(Code::Success)
}

pub async fn eval(context: &Context, args: &Eval) -> Outcome {
    let program = Rc::new(context.load(&context.load_options(&args.tags))?);
    let is_root = program
        .files()
        .any(|(name, _)| name.contains("cue.mod/gen/pravo.dev/"));
    // A root whose nodes are faulty is still worth looking at, as plain CUE.
    let mut evaluator = match is_root.then(|| Spec::new(program.clone())) {
        Some(Ok(spec)) => {
            fill_in(context, &spec, args.reveal.secrets()).await?;
            spec.into_evaluator()
        }
        _ => Evaluator::new(program),
    };
    let expression = args.expression.as_deref();
    let failed = |errors: Errors| {
        let code = if errors.is_incomplete() {
            Code::Error
        } else {
            Code::Specification
        };
        CliError::new(code, SpecError::Evaluation(errors.to_string()))
    };
    // The plain field that a secret was taken from is known only by its value.
    if context.ui.json {
        let json = evaluator.export_json(expression).map_err(failed)?;
        context
            .ui
            .print_json_text(&masked_json(json, args.reveal.secrets()));
    } else {
        let options = PrintOptions {
            concrete: args.concrete,
            optional: args.show_optional,
        };
        let text = evaluator.print(expression, &options).map_err(failed)?;
        match args.reveal.secrets() {
            Secrets::Masked => context.ui.say(scrub(text.trim_end())),
            Secrets::Shown => context.ui.say(text.trim_end()),
        }
    }
    Ok(Code::Success)
}

/// Value by value, so that the result is still JSON.
fn masked_json(json: String, secrets: Secrets) -> String {
    fn mask(value: &mut Json) {
        match value {
            Json::String(text) => *text = scrub(text).into_owned(),
            Json::Number(number) if scrub(number.as_str()) != number.as_str() => {
                *value = scrub(number.as_str()).into();
            }
            Json::Array(items) => items.iter_mut().for_each(mask),
            Json::Object(entries) => entries.values_mut().for_each(mask),
            _ => {}
        }
    }
    if secrets == Secrets::Shown || scrub(&json) == json {
        return json;
    }
    let Ok(mut value) = serde_json::from_str(&json) else {
        return scrub(&json).into_owned();
    };
    mask(&mut value);
    format!("{value:#}")
}

/// Gives each node its record. Unless secrets are to be shown, they are left unknown.
async fn fill_in(context: &Context, spec: &Spec, secrets: Secrets) -> Result<(), CliError> {
    let mut view = View::default();
    if spec
        .graph()
        .nodes()
        .iter()
        .any(|node| node.kind.is_recorded())
    {
        let (state, keys) = (&spec.settings.state, &spec.settings.encryption);
        let state = context
            .stores
            .open(state, keys, Access::AsConfigured)
            .await?;
        state.meta().await?;
        view = state.view().await?;
    }
    let toolchain = Toolchain::new(context.setup.clone(), Requirements::of(&spec.graph()));
    if let (Err(error), Secrets::Masked) = (&toolchain, secrets) {
        context
            .ui
            .warn(&format!("only recorded secrets are masked: {error}"));
    }
    loop {
        let graph = spec.graph();
        for node in graph.nodes() {
            let Ok(config) = spec.config(node) else {
                continue;
            };
            let record = view.record(&node.addr);
            let record =
                record.filter(|r| node.kind.is_recorded() && r.type_name == node.type_name);
            let mut masked = secrets.paths(record.map_or(&[], |record| &record.sensitive));
            if secrets == Secrets::Masked {
                masked.extend(config.sensitive.iter().cloned());
                if let Ok(toolchain) = &toolchain {
                    masked.extend(marked_by_schema(toolchain, node, &config.value).await?);
                }
            }
            match record {
                Some(record) => spec.conceal(node, &config, value_of(&record.object), &masked),
                None if masked.is_empty() => {}
                None => spec.conceal(node, &config, config.value.clone(), &masked),
            }
        }
        let grew = || spec.discover().is_ok() && spec.graph().nodes().len() > graph.nodes().len();
        if graph.pending.is_empty() || !grew() {
            return Ok(());
        }
    }
}

async fn marked_by_schema(
    toolchain: &Toolchain,
    node: &Node,
    config: &Value,
) -> Result<Vec<AttributePath>, SetupError> {
    let Some(instance) = &node.instance else {
        return Ok(Vec::new());
    };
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
    let schema = schemas.schema(family, &node.type_name)?;
    Ok(schema.map_or(Vec::new(), |schema| marked(&schema.block)))
}

//! `pravo state dependents` and `pravo state query`: questions about the records as a whole.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use pravo_cue::{Errors, Evaluator, LoadOptions, PrintOptions, Program};
use serde_json::{Map, Value as Json, json};

use super::record::{facts, not_recorded};
use crate::cli::args::Query;
use crate::cli::error::CliError;
use crate::cli::ui::Ui;
use crate::graph::Addr;
use crate::order::reachable;
use crate::plan::masking::{Secrets, to_json};
use crate::runtime::{from_json, value_of};
use crate::state::{Outputs, Record, State, StoredNode, View};

/// What a query sees of each resource.
const FIELDS: [&str; 16] = [
    "addr",
    "mode",
    "type",
    "name",
    "provider",
    "provider_key",
    "provider_version",
    "revision",
    "dependencies",
    "tainted",
    "gone",
    "drifted",
    "drifted_at",
    "refreshed_at",
    "applied_at",
    "attributes",
];

pub fn dependents(ui: &Ui, view: &View, addr: &Addr) -> Result<(), CliError> {
    let mut readers = HashMap::<&Addr, Vec<&Addr>>::new();
    for (reader, base) in edges(view) {
        readers.entry(base).or_default().push(reader);
    }
    // Records may still depend on one that was removed.
    if !view.is_occupied(addr) && !readers.contains_key(addr) {
        return Err(not_recorded(view, addr));
    }
    let mut found = reachable([addr], |base| {
        readers.get(base).into_iter().flatten().copied()
    });
    found.remove(addr);
    if ui.json {
        ui.print_json(&found);
    }
    found.iter().for_each(|reader| ui.say(reader.as_str()));
    Ok(())
}

pub async fn query(ui: &Ui, state: &State, args: &Query) -> Result<(), CliError> {
    let (view, outputs) = tokio::join!(state.view(), state.outputs());
    let source = source(&view?, &outputs?, args.reveal.secrets());
    let failed = |errors: Errors| CliError::other(format!("the query failed:\n{errors}"));
    let program = Program::from_sources(&[("state.cue", &source)], &LoadOptions::default());
    let mut evaluator = Evaluator::new(Rc::new(program.map_err(failed)?));
    let expression = Some(args.expression.as_str());
    if ui.json {
        ui.print_json_text(&evaluator.export_json(expression).map_err(failed)?);
    } else {
        let options = PrintOptions {
            concrete: true,
            optional: false,
        };
        let text = evaluator.print(expression, &options).map_err(failed)?;
        ui.say(text.trim_end());
    }
    Ok(())
}

/// Each record, with one that it depends on.
fn edges(view: &View) -> BTreeSet<(&Addr, &Addr)> {
    let nodes = view.nodes();
    let edges = nodes.flat_map(|node| view.edges(node).map(|base| (&node.addr, base)));
    edges.collect()
}

/// The state as CUE. Secrets are left out before evaluation, so no expression can get at them.
fn source(view: &View, outputs: &Outputs, secrets: Secrets) -> String {
    let resources = view.nodes().filter_map(|node| {
        let record = node.record.as_ref()?;
        Some((node.addr.to_string(), resource(node, record, secrets)))
    });
    let edges = edges(view).into_iter();
    let edges = edges.map(|(from, to)| json!({"from": from, "to": to}));
    let outputs = outputs.iter().map(|(name, output)| {
        let masked = secrets.whole(output.sensitive);
        (
            name.to_string(),
            to_json(&from_json(output.value()), &masked),
        )
    });
    let [resources, edges, outputs] = [
        Json::Object(resources.collect::<Map<_, _>>()),
        edges.collect(),
        Json::Object(outputs.collect()),
    ];
    let source = format!("resources: {resources}\nedges: {edges}\noutputs: {outputs}\n");
    // JSON allows a byte order mark inside a string, and CUE only its escape.
    source.replace('\u{feff}', "\\ufeff")
}

/// Every field is always there, so that a condition on one never fails.
fn resource(node: &StoredNode, record: &Record, secrets: Secrets) -> Json {
    let mut fields = facts(node, record, secrets);
    fields.insert("drifted".to_owned(), record.drifted_at.is_some().into());
    let attributes = to_json(&value_of(&record.object), &secrets.paths(&record.sensitive));
    fields.insert("attributes".to_owned(), attributes);
    let offered = FIELDS.iter().filter_map(|name| fields.remove_entry(*name));
    Json::Object(offered.collect())
}

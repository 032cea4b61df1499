//! `pravo why`.

use pravo_cue::Address;
use serde::Serialize;

use super::Outcome;
use crate::cli::args::{Why, addresses};
use crate::cli::context::Context;
use crate::cli::error::Code;
use crate::plan::{self, Action, Explanations, Options, Plan};
use crate::spec::{Graph, Kind, Node};

#[derive(Serialize)]
struct Answer {
    addr: String,
    /// Empty if the address was not found.
    action: &'static str,
    reasons: Vec<String>,
    dependents: Vec<String>,
    found: bool,
}

pub async fn why(context: &Context, args: &Why) -> Outcome {
    let loading = context.load_options(&args.tags);
    let (runtime, state) = context.open(&loading, None).await?;
    let options = Options {
        refresh: args.refresh.unwrap_or_default(),
        full: args.scope.full,
        replace: addresses(&args.scope.replace),
        explain: true,
        ..Options::default()
    };
    let planned = plan::plan(&runtime, &state, &options).await;
    runtime.shut_down().await;
    let (planned, graph) = (planned?, runtime.spec.graph());

    let answers = addresses(&args.addrs).into_iter().map(|typed| {
        let addr = (typed.parse::<Address>()).map_or(typed, |address| address.to_string());
        answer(addr, &planned.plan, &planned.explanations, &graph)
    });
    let (answers, ui): (Vec<Answer>, _) = (answers.collect(), &context.ui);
    if ui.json {
        ui.print_json(&answers);
    }
    ui.end_section();
    for answer in &answers {
        let action = if answer.found {
            answer.action
        } else {
            "not in the specification or the state"
        };
        ui.say(format!("{}: {action}", answer.addr));
        let declared = graph.nodes().iter().map(|node| &node.addr);
        if !answer.found
            && let Some(meant) = pravo_cue::closest(&answer.addr, declared)
        {
            ui.aside(&format!("Did you mean {meant}?"));
        }
        for reason in &answer.reasons {
            ui.say(format!("  - {reason}"));
        }
        if !answer.dependents.is_empty() {
            ui.say(format!("  reaches: {}", answer.dependents.join(", ")));
        }
    }
    Ok(Code::Success)
}

fn answer(addr: String, plan: &Plan, explanations: &Explanations, graph: &Graph) -> Answer {
    let mut changes = plan.changes.values();
    let (action, reasons, dependents) = if let Some(own) = explanations.get(&addr) {
        let (reasons, dependents) = (own.reasons.clone(), own.dependents.clone());
        (own.action.name(), reasons, dependents)
    } else if let Some(node) = graph.get(&addr) {
        let (action, reason) = fate_of_unrecorded(node, plan);
        let readers = graph.nodes().iter();
        let readers = readers.filter(|reader| reader.depends_on.contains(&addr));
        let mut readers: Vec<String> = readers.map(|reader| reader.addr.clone()).collect();
        readers.sort();
        (action, vec![reason.to_owned()], readers)
    } else if let Some(change) = changes.find(|each| each.moved_from.as_ref() == Some(&addr)) {
        let reason = format!("its record moves to {}", change.addr);
        ("move", vec![reason], Vec::new())
    } else if let Some(output) = plan.outputs.get(&addr) {
        (
            output.action.name(),
            vec![plan::REMOVED.to_owned()],
            Vec::new(),
        )
    } else {
        ("", Vec::new(), Vec::new())
    };
    Answer {
        addr,
        action,
        reasons,
        dependents,
        found: !action.is_empty(),
    }
}

/// The action and the reason of a node that is neither a resource nor a data source.
fn fate_of_unrecorded(node: &Node, plan: &Plan) -> (&'static str, &'static str) {
    let output = plan.outputs.get(&node.addr);
    let action = output.map_or(Action::NoOp, |output| output.action);
    let reason = match (node.kind, action) {
        (Kind::Ephemeral, _) => return ("open", "an ephemeral resource is opened in every run"),
        (Kind::Call, _) => return ("call", "a function is called in every run"),
        (Kind::Provider, _) => "a provider is started only when a node needs it",
        (Kind::Output, Action::NoOp) => "its value is the recorded one",
        (Kind::Output, Action::Create) => "not in the state: a new output",
        (Kind::Output, _) => "its value differs from the recorded one, or is not known yet",
        _ => "it has no record, and is read in every run",
    };
    (action.name(), reason)
}

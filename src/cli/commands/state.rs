//! `pravo state`, and those of its commands that list records and the log.

use serde_json::json;

use super::{Outcome, copy, edit, locks, query, record, recover, rekey};
use crate::cli::args::{self, StateCommand};
use crate::cli::context::Context;
use crate::cli::error::Code;
use crate::cli::ui::Ui;
use crate::graph::Addr;
use crate::state::{LogEntry, View};
use crate::time::show_time;
use crate::workspace::StateUse;

pub async fn state(context: &Context, args: &args::State) -> Outcome {
    // It may start in a directory that is no root yet, and so opens the state itself.
    if let StateCommand::ImportTfstate(import) = &args.command {
        return super::import_tfstate::import_tfstate(context, import, args).await;
    }
    let (inputs, purpose) = (context.inputs(&args.tags), purpose(&args.command));
    let open = context
        .workspace
        .open_state(&inputs, purpose, args.locking.mode())
        .await?;
    let (ui, state) = (&*context.ui, &open.state);
    match &args.command {
        StateCommand::List => list(ui, &state.view().await?),
        StateCommand::Show { addr, reveal } => {
            record::show(ui, &state.view().await?, addr, reveal.secrets())?
        }
        StateCommand::Log { limit } => log(ui, &state.log(*limit).await?),
        StateCommand::Graph { dot: true } if !ui.json => {
            graph_for_graphviz(ui, &state.view().await?)
        }
        StateCommand::Graph { .. } => graph(ui, &state.view().await?),
        StateCommand::Dependents { addr } => query::dependents(ui, &state.view().await?, addr)?,
        StateCommand::Query(args) => query::query(ui, state, args).await?,
        StateCommand::Locks { watch: false } => locks::locks(context, &open).await?,
        StateCommand::Locks { watch: true } => locks::watch(context, &open).await?,
        StateCommand::Rm { addrs } => edit::remove(ui, &open, addrs).await?,
        StateCommand::Mv { from, to } => edit::rename(ui, &open, from, to).await?,
        StateCommand::Pull(args) => copy::pull(ui, &open, args).await?,
        StateCommand::Push { copy, old } => copy::push(ui, &open, copy, old).await?,
        StateCommand::Rekey(args) => rekey::rekey(ui, &open, args).await?,
        StateCommand::Probe => edit::probe(ui, &open).await?,
        StateCommand::Unlock(args) => locks::unlock(ui, &open, args).await?,
        StateCommand::ImportTfstate(_) => {}
        StateCommand::Recover(args) => return recover::recover(ui, &open, args).await,
    }
    Ok(Code::Success)
}

fn purpose(command: &StateCommand) -> StateUse {
    match command {
        StateCommand::Push { .. } | StateCommand::Probe | StateCommand::Rekey(_) => {
            StateUse::Repair
        }
        StateCommand::Locks { watch: false } => StateUse::LockSurvey,
        StateCommand::Locks { .. } | StateCommand::Unlock(_) | StateCommand::Log { .. } => {
            StateUse::Locks
        }
        _ => StateUse::Records,
    }
}

fn list(ui: &Ui, view: &View) {
    let addrs: Vec<&str> = view.records().map(|(addr, _)| addr.as_str()).collect();
    if ui.json {
        ui.print_json(&addrs);
    } else if !addrs.is_empty() {
        ui.say(addrs.join("\n"));
    }
}

fn log(ui: &Ui, entries: &[LogEntry]) {
    if ui.json {
        let entries = entries.iter().map(|entry| {
            json!({
                "id": entry.id,
                "kind": entry.kind,
                "status": entry.status(),
                "started": show_time(entry.started),
                "ended": entry.ended.map(show_time),
                "command": entry.invocation.command,
                "actor": entry.invocation.actor,
                "reason": entry.invocation.reason,
                "unlocked": entry.unlocked,
                "summary": entry.summary.as_deref().unwrap_or_default(),
                "changes": entry.changes,
            })
        });
        return ui.print_json(&entries.collect::<Vec<_>>());
    }
    if entries.is_empty() {
        ui.say("No transactions.");
    }
    for entry in entries {
        let (id, kind, status) = (&entry.id, entry.kind.name(), entry.status());

        ui.end_section();
        ui.say(format!(
            "{id}  {kind}  {status}  {}",
            show_time(entry.started)
        ));
        let facts = [
            ("command", Some(&entry.invocation.command)),
            ("actor", Some(&entry.invocation.actor)),
            ("reason", entry.invocation.reason.as_ref()),
            ("revoked by", entry.revoked_by.as_ref()),
            ("summary", entry.summary.as_ref()),
        ];
        for (name, text) in facts
            .into_iter()
            .filter_map(|(name, text)| Some((name, text?)))
        {
            ui.say(format!("  {name}: {}", text.replace('\n', " ")));
        }
        if entry.unlocked {
            ui.say("  ran without locks (--lock=false)");
        }
        for change in &entry.changes {
            ui.say(format!(
                "  {} {} r{} -> r{}",
                change.action, change.addr, change.from, change.to
            ));
        }
    }
}

/// Each record with one that it depends on.
fn edges(view: &View) -> impl Iterator<Item = (&Addr, &Addr)> {
    view.records()
        .flat_map(|(addr, record)| record.dependencies.iter().map(move |to| (addr, to)))
}

fn graph(ui: &Ui, view: &View) {
    if ui.json {
        let edges = edges(view).map(|(from, to)| json!({"from": from, "to": to}));
        return ui.print_json(&edges.collect::<Vec<_>>());
    }
    edges(view).for_each(|(from, to)| ui.say(format!("{from} -> {to}")));
}

fn graph_for_graphviz(ui: &Ui, view: &View) {
    let name = |addr: &Addr| {
        format!(
            "\"{}\"",
            addr.as_str().replace('\\', "\\\\").replace('"', "\\\"")
        )
    };
    ui.say("digraph pravo {");
    view.records()
        .for_each(|(addr, _)| ui.say(format!("\t{};", name(addr))));
    edges(view).for_each(|(from, to)| ui.say(format!("\t{} -> {};", name(from), name(to))));
    ui.say("}");
}

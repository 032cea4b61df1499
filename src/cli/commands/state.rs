//! `pravo state`, and those of its commands that list records and the log.

use serde_json::json;

use super::{Outcome, copy, edit, locks, query, record, recover, rekey};
use crate::cli::args::{self, StateCommand};
use crate::cli::context::Context;
use crate::cli::error::{CliError, Code};
use crate::cli::ui::Ui;
use crate::spec::Settings;
use crate::state::{Access, LogEntry, State, View};
use crate::time::show_time;

pub async fn state(context: &Context, args: &args::State) -> Outcome {
    // It may start in a directory that is no root yet, and so opens the state itself.
    if let StateCommand::ImportTfstate(import) = &args.command {
        return super::import_tfstate::import_tfstate(context, import, args).await;
    }
    let settings = context.settings(&args.tags)?;
    let state = open(context, &settings, &args.command).await?;
    let keys = settings.encryption;
    let (ui, state) = (&*context.ui, args.locking.apply_to(context, state));
    match &args.command {
        StateCommand::List => list(ui, &state.view().await?),
        StateCommand::Show { addr, reveal } => {
            record::show(ui, &state.view().await?, addr, reveal.secrets())?
        }
        StateCommand::Log { limit } => log(ui, &state.log(*limit).await?),
        StateCommand::Graph { dot } => graph(ui, &state.view().await?, *dot),
        StateCommand::Dependents { addr } => query::dependents(ui, &state.view().await?, addr)?,
        StateCommand::Query(args) => query::query(ui, &state, args).await?,
        StateCommand::Locks { watch } => locks::locks(context, &state, *watch).await?,
        StateCommand::Rm { addrs } => edit::remove(context, &state, addrs).await?,
        StateCommand::Mv { from, to } => edit::rename(context, &state, from, to).await?,
        StateCommand::Pull(args) => copy::pull(context, &state, keys, args).await?,
        StateCommand::Push { copy, old } => copy::push(context, &state, keys, copy, old).await?,
        StateCommand::Rekey(args) => rekey::rekey(context, &state, keys, args).await?,
        StateCommand::Probe => edit::probe(context, &state).await?,
        StateCommand::Unlock(args) => locks::unlock(context, &state, args).await?,
        StateCommand::ImportTfstate(_) => {}
        StateCommand::Recover { auto_approve } => {
            return recover::recover(context, &state, *auto_approve).await;
        }
    }
    Ok(Code::Success)
}

async fn open(
    context: &Context,
    settings: &Settings,
    command: &StateCommand,
) -> Result<State, CliError> {
    let keys = &settings.encryption;
    let state = context
        .stores
        .open(&settings.state, keys, Access::AsConfigured)
        .await?;
    let state = match command {
        // These have a use for a state that is unfinished, or in a store that is unfit.
        StateCommand::Push { .. } | StateCommand::Probe | StateCommand::Rekey(_) => {
            return Ok(state);
        }
        // A key that is at hand opens the snapshot, which saves a request for each node.
        StateCommand::Locks { watch: false }
            if keys.key_command.is_empty() && state.meta().await.is_ok() =>
        {
            return Ok(state);
        }
        StateCommand::Locks { .. } | StateCommand::Unlock(_) | StateCommand::Log { .. } => {
            state.with_keys(state.keyring().clone(), Access::LocksOnly)
        }
        _ => state,
    };
    state.meta().await?;
    Ok(state)
}

fn list(ui: &Ui, view: &View) {
    let addrs: Vec<&str> = view.records().map(|(addr, _)| addr).collect();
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
                "command": entry.origin.command,
                "actor": entry.origin.actor,
                "reason": entry.origin.reason,
                "unlocked": entry.unlocked,
                "summary": entry.summary,
                "changes": entry.changes,
            })
        });
        return ui.print_json(&entries.collect::<Vec<_>>());
    }
    if entries.is_empty() {
        ui.say("No transactions.");
    }
    for entry in entries {
        let (id, kind, status) = (&entry.id, json!(entry.kind), entry.status());
        let kind = kind.as_str().unwrap_or_default();
        ui.end_section();
        ui.say(format!(
            "{id}  {kind}  {status}  {}",
            show_time(entry.started)
        ));
        let facts = [
            ("command", Some(&entry.origin.command)),
            ("actor", Some(&entry.origin.actor)),
            ("reason", entry.origin.reason.as_ref()),
            ("revoked by", entry.revoked_by.as_ref()),
            (
                "summary",
                Some(&entry.summary).filter(|summary| !summary.is_empty()),
            ),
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

fn graph(ui: &Ui, view: &View, dot: bool) {
    let edges = view
        .records()
        .flat_map(|(addr, record)| record.dependencies.iter().map(move |to| (addr, to)));
    if ui.json {
        let edges = edges.map(|(from, to)| json!({"from": from, "to": to}));
        return ui.print_json(&edges.collect::<Vec<_>>());
    }
    if !dot {
        return edges.for_each(|(from, to)| ui.say(format!("{from} -> {to}")));
    }
    let name = |addr: &str| format!("\"{}\"", addr.replace('\\', "\\\\").replace('"', "\\\""));
    ui.say("digraph pravo {");
    view.records()
        .for_each(|(addr, _)| ui.say(format!("\t{};", name(addr))));
    edges.for_each(|(from, to)| ui.say(format!("\t{} -> {};", name(from), name(to))));
    ui.say("}");
}

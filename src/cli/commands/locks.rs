//! `pravo state locks` and `pravo state unlock`.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::Outcome;
use crate::cli::args::{Tags, Unlock};
use crate::cli::context::Context;
use crate::cli::error::{CliError, Code};
use crate::cli::render::count;
use crate::cli::ui::Ui;
use crate::graph::Addr;
use crate::state::{Holder, LockMode, Phase, Reservation, StoredNode, TxnId};
use crate::time::{elapsed, show_duration, show_time};
use crate::workspace::{Force, OpenState, StateUse, Survey, UnlockTarget};

const WATCH_INTERVAL: Duration = Duration::from_secs(2);

pub async fn locks(context: &Context, open: &OpenState<'_>) -> Result<(), CliError> {
    print(
        &context.ui,
        &open.survey().await?,
        context.workspace.world().now(),
    );
    Ok(())
}

/// Prints the locks again whenever they change, for as long as anybody reads them.
pub async fn watch(context: &Context, open: &OpenState<'_>) -> Result<(), CliError> {
    let (ui, world) = (&context.ui, context.workspace.world());
    let mut shown = open.survey().await?;
    print(ui, &shown, world.now());
    while ui.has_reader() {
        tokio::time::sleep(WATCH_INTERVAL).await;
        match open.survey().await {
            Ok(survey) if survey.differs_from(&shown) => {
                ui.say(format!("\n--- {}", show_time(world.now())));
                print(ui, &survey, world.now());
                shown = survey;
            }
            Ok(_) => {}
            // A watch is for an incident, which is when stores fail.
            Err(error) => ui.warn(&CliError::from(error).message),
        }
    }
    Ok(())
}

fn print(ui: &Ui, survey: &Survey, now: Timestamp) {
    let (mut entries, mut texts) = (Vec::new(), Vec::new());
    for (holder, nodes) in &survey.held {
        entries.push(holder_json(holder, nodes));
        texts.push(holder_text(holder, nodes, now));
    }
    for (reservation, addrs) in &survey.reserved {
        entries.push(reservation_json(reservation, addrs));
        texts.push(reservation_text(reservation, addrs));
    }
    ui.result(&entries);
    if texts.is_empty() {
        ui.say("No locks or reservations held.");
    } else {
        ui.say(texts.join("\n\n"));
    }
}

fn reservation_text(reservation: &Reservation, addrs: &[Addr]) -> String {
    let (nodes, until) = (count(addrs.len(), "node"), show_time(reservation.until));
    let facts = [
        ("actor", Some(reservation.actor.clone())),
        ("reason", reservation.reason.clone()),
        ("command", Some(reservation.command.clone())),
        ("since", Some(show_time(reservation.since))),
        (
            "to clear",
            Some(format!("pravo state unlock --txn {}", reservation.txn)),
        ),
    ];
    entry_text(
        format!("{} reserved {nodes} until {until}", reservation.txn),
        &facts,
        addrs,
    )
}

fn reservation_json(reservation: &Reservation, addrs: &[Addr]) -> serde_json::Value {
    json!({
        "kind": "reservation",
        "txn": reservation.txn,
        "stale": false,
        "actor": reservation.actor,
        "reason": reservation.reason,
        "command": reservation.command,
        "since": show_time(reservation.since),
        "until": show_time(reservation.until),
        "clear": format!("pravo state unlock --txn {}", reservation.txn),
        "nodes": addrs.iter().map(|addr| json!({"addr": addr})).collect::<Vec<_>>(),
    })
}

fn entry_text(
    heading: String,
    facts: &[(&str, Option<String>)],
    nodes: &[impl std::fmt::Display],
) -> String {
    let mut lines = vec![heading];
    for (name, text) in facts
        .iter()
        .filter_map(|(name, text)| Some((name, text.as_ref()?)))
    {
        lines.push(format!(
            "  {:9} {}",
            format!("{name}:"),
            text.replace('\n', " ")
        ));
    }
    lines.push("  nodes:".to_owned());
    lines.extend(nodes.iter().map(|node| format!("    {node}")));
    lines.join("\n")
}

fn holder_text(holder: &Holder, nodes: &[StoredNode], now: Timestamp) -> String {
    let entry = holder.entry();
    let invocation = &entry.invocation;
    let stale = if holder.stale { " [stale]" } else { "" };
    let verb = if entry.phase == Phase::Locking {
        "is locking, and has"
    } else {
        "holds"
    };
    let heading = format!("{} {verb} {}{stale}", entry.id, count(nodes.len(), "node"));
    let ago = |duration| format!("{} ago", show_duration(duration));
    let facts = [
        ("actor", Some(invocation.actor.clone())),
        ("reason", invocation.reason.clone()),
        ("command", Some(invocation.command.clone())),
        (
            "host",
            Some(format!("{} (pid {})", invocation.host, invocation.pid)),
        ),
        ("job", invocation.job.clone()),
        (
            "since",
            Some(format!(
                "{} ({})",
                show_time(entry.started),
                ago(elapsed(entry.started, now))
            )),
        ),
        ("renewed", holder.silent_for.map(ago)),
        ("to clear", Some(clearing_command(holder))),
    ];
    let line = |node: &StoredNode| {
        let call = node.in_flight.as_ref().map(|intent| {
            let age = show_duration(elapsed(intent.since, now));
            format!("  ({} in flight for {age})", intent.action)
        });
        format!("{}{}{stale}", node.addr, call.unwrap_or_default())
    };
    entry_text(heading, &facts, &nodes.iter().map(line).collect::<Vec<_>>())
}

fn holder_json(holder: &Holder, nodes: &[StoredNode]) -> serde_json::Value {
    let entry = holder.entry();
    let nodes = nodes.iter().map(|node| {
        json!({"addr": node.addr, "in_flight": node.in_flight.as_ref().map(|intent| intent.action)})
    });
    json!({
        "kind": "lock",
        "txn": entry.id,
        "stale": holder.stale,
        "actor": entry.invocation.actor,
        "reason": entry.invocation.reason,
        "command": entry.invocation.command,
        "host": entry.invocation.host,
        "pid": entry.invocation.pid,
        "job": entry.invocation.job,
        "since": show_time(entry.started),
        "renewed_seconds_ago": holder.silent_for.map(|silence| silence.as_secs()),
        "clear": clearing_command(holder),
        "nodes": nodes.collect::<Vec<_>>(),
    })
}

fn clearing_command(holder: &Holder) -> String {
    let force = if holder.stale { "" } else { " --force" };
    format!("pravo state unlock --txn {}{force}", holder.entry().id)
}

pub async fn unlock(ui: &Ui, open: &OpenState<'_>, args: &Unlock) -> Result<(), CliError> {
    let target = match (&args.addr, &args.txn) {
        (Some(addr), _) => UnlockTarget::Node(addr.clone()),
        (_, Some(txn)) => UnlockTarget::Txn(txn.clone()),
        _ => UnlockTarget::Stale,
    };
    let force = if args.force {
        Force::EvenIfAlive
    } else {
        Force::OnlyIfStale
    };
    let unlocked = open.unlock(&target, force).await?;
    if args.stale && unlocked.holders == 0 {
        ui.say("No stale locks.");
    }
    ui.result(&json!({"unlocked": unlocked.nodes}));
    Ok(())
}

pub async fn force_unlock(context: &Context, txn: TxnId, tags: &Tags) -> Outcome {
    let inputs = context.inputs(tags);
    let open = context
        .workspace
        .open_state(&inputs, StateUse::Locks, LockMode::Enforced);
    let args = Unlock {
        addr: None,
        txn: Some(txn),
        stale: false,
        force: true,
    };
    unlock(&context.ui, &open.await?, &args).await?;
    Ok(Code::Success)
}

//! `pravo state locks` and `pravo state unlock`.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::Outcome;
use crate::cli::args::{self, Elsewhere, Locks, Tags, Unlock};
use crate::cli::context::Context;
use crate::cli::error::{CliError, Code};
use crate::cli::render::count;
use crate::cli::ui::Ui;
use crate::graph::Addr;
use crate::state::{Holder, LockMode, Phase, Reservation, StoredNode, TxnId};
use crate::time::{elapsed, show_duration, show_time};
use crate::workspace::{Commands, Force, OpenState, StateUse, Survey, UnlockTarget};

const WATCH_INTERVAL: Duration = Duration::from_secs(2);

/// What was found in one state.
struct Finding {
    /// Set if the command covers several states.
    location: Option<String>,
    commands: Commands,
    /// The state's locks, or the error that prevented reading them.
    survey: Result<Survey, String>,
}

pub async fn locks(context: &Context, open: &OpenState<'_>, args: &Locks) -> Outcome {
    let look = async || {
        Ok(vec![Finding {
            location: None,
            commands: open.commands.clone(),
            survey: Ok(open.survey().await?),
        }])
    };
    report(context, args, look).await
}

/// `state locks --recursive`.
pub async fn locks_below(context: &Context, shared: &args::State, args: &Locks) -> Outcome {
    let (location, inputs) = (
        shared.elsewhere.state.as_ref(),
        context.inputs(&shared.tags),
    );
    let tree = context.workspace.state_tree(location, &inputs).await?;
    let look = async || {
        let findings = tree.read_some().await?.into_iter().map(|reading| Finding {
            location: Some(reading.state.location.clone()),
            commands: reading.state.commands.clone(),
            survey: match reading.status {
                Ok(status) => Ok(status.survey.clone()),
                Err(error) => Err(error.to_string()),
            },
        });
        Ok(findings.collect())
    };
    report(context, args, look).await
}

/// With `--watch` it prints the locks again whenever they change, for as long as anybody reads them.
async fn report(
    context: &Context,
    args: &Locks,
    look: impl AsyncFn() -> Result<Vec<Finding>, CliError>,
) -> Outcome {
    let (ui, world) = (&context.ui, context.workspace.world());
    let with_unsettled = args.recursive || args.detailed_exitcode;
    let mut shown = look().await?;
    print(ui, &shown, with_unsettled, world.now());
    while args.watch && ui.has_reader() {
        tokio::time::sleep(WATCH_INTERVAL).await;
        match look().await {
            Ok(found) if differ(&found, &shown, with_unsettled) => {
                ui.say(format!("\n--- {}", show_time(world.now())));
                print(ui, &found, with_unsettled, world.now());
                shown = found;
            }
            Ok(_) => {}
            // A watch is for an incident, which is when stores fail.
            Err(error) => ui.warn(&error.message),
        }
    }
    let mut surveys = shown.iter().flat_map(|finding| &finding.survey);
    if args.detailed_exitcode && surveys.any(Survey::needs_attention) {
        return Ok(Code::Changes);
    }
    // Exit with 1 if a state was unreadable, so that an alert does not report it as healthy.
    match shown.iter().filter(|it| !it.is_complete()).count() {
        unread @ 1.. if with_unsettled => Err(CliError::other(format!(
            "{} could not be read in full",
            count(unread, "state")
        ))),
        _ => Ok(Code::Success),
    }
}

impl Finding {
    fn is_complete(&self) -> bool {
        self.survey.as_ref().is_ok_and(|survey| survey.is_complete)
    }
}

fn differ(new: &[Finding], old: &[Finding], with_unsettled: bool) -> bool {
    let differs = |(new, old): (&Finding, &Finding)| match (&new.survey, &old.survey) {
        _ if new.location != old.location => true,
        (Ok(new), Ok(old)) => {
            new.differs_from(old) || (with_unsettled && !new.has_same_unsettled_nodes(old))
        }
        (new, old) => new.is_ok() != old.is_ok(),
    };
    new.len() != old.len() || new.iter().zip(old).any(differs)
}

fn print(ui: &Ui, findings: &[Finding], with_unsettled: bool, now: Timestamp) {
    let (mut entries, mut sections) = (Vec::new(), Vec::new());
    for finding in findings {
        let (mut own, commands) = (Vec::new(), &finding.commands);
        let location = finding.location.as_deref();
        let survey = match (&finding.survey, location) {
            (Ok(survey), None) => survey,
            (Ok(survey), Some(location)) => {
                if !survey.is_complete {
                    let verify = commands.state(&["verify"]);
                    ui.warn(&format!(
                        "the state at {location} is damaged; run: {verify}"
                    ));
                }
                survey
            }
            (Err(cause), _) => {
                ui.warn(&format!("{}: {cause}", location.unwrap_or_default()));
                continue;
            }
        };
        for (holder, nodes) in &survey.held {
            let clear = commands.clear_lock(holder);
            own.push((
                holder_json(holder, nodes, &clear),
                holder_text(holder, nodes, clear, now),
            ));
        }
        for (reservation, addrs) in &survey.reserved {
            let clear = commands.clear_reservation(&reservation.txn);
            let entry = reservation_json(reservation, addrs, &clear);
            own.push((entry, reservation_text(reservation, addrs, clear)));
        }
        if with_unsettled && !survey.unsettled.is_empty() {
            own.push((
                unsettled_json(&survey.unsettled),
                unsettled_text(&survey.unsettled),
            ));
        }
        sections.extend(
            location
                .filter(|_| !own.is_empty())
                .map(|it| format!("# {it}")),
        );
        for (mut entry, text) in own {
            if let Some(location) = location {
                entry["state"] = json!(location);
            }
            entries.push(entry);
            sections.push(text);
        }
    }
    ui.result(&entries);
    let read = findings.iter().filter(|it| it.survey.is_ok()).count();
    ui.say(match findings {
        _ if !sections.is_empty() => sections.join("\n\n"),
        [Finding { location: None, .. }] => "No locks or reservations held.".to_owned(),
        _ => format!("No locks or reservations held in {}.", count(read, "state")),
    });
}

fn unsettled_text(nodes: &[Arc<StoredNode>]) -> String {
    let mut text = format!("{}:", count(nodes.len(), "unsettled node"));
    for node in nodes {
        let calls = node.unsettled.iter();
        text.extend(calls.map(|call| format!("\n  {}", call.in_doubt(&node.addr))));
    }
    text
}

fn unsettled_json(nodes: &[Arc<StoredNode>]) -> serde_json::Value {
    let nodes = nodes.iter().map(|node| {
        let calls = node.unsettled.iter();
        let calls = calls
            .map(|it| json!({"action": it.action, "txn": it.txn, "since": show_time(it.since)}));
        json!({"addr": node.addr, "calls": Vec::from_iter(calls)})
    });
    json!({"kind": "unsettled", "nodes": Vec::from_iter(nodes)})
}

fn reservation_text(reservation: &Reservation, addrs: &[Addr], clear: String) -> String {
    let (nodes, until) = (count(addrs.len(), "node"), show_time(reservation.until));
    let facts = [
        ("actor", Some(reservation.actor.clone())),
        ("reason", reservation.reason.clone()),
        ("command", Some(reservation.command.clone())),
        ("since", Some(show_time(reservation.since))),
        ("to clear", Some(clear)),
    ];
    entry_text(
        format!("{} reserved {nodes} until {until}", reservation.txn),
        &facts,
        addrs,
    )
}

fn reservation_json(reservation: &Reservation, addrs: &[Addr], clear: &str) -> serde_json::Value {
    json!({
        "kind": "reservation",
        "txn": reservation.txn,
        "stale": false,
        "actor": reservation.actor,
        "reason": reservation.reason,
        "command": reservation.command,
        "since": show_time(reservation.since),
        "until": show_time(reservation.until),
        "clear": clear,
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

fn holder_text(
    holder: &Holder,
    nodes: &[Arc<StoredNode>],
    clear: String,
    now: Timestamp,
) -> String {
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
        ("to clear", Some(clear)),
    ];
    let line = |node: &Arc<StoredNode>| {
        let call = node.in_flight.as_ref().map(|intent| {
            let age = show_duration(elapsed(intent.since, now));
            format!("  ({} in flight for {age})", intent.action)
        });
        format!("{}{}{stale}", node.addr, call.unwrap_or_default())
    };
    entry_text(heading, &facts, &nodes.iter().map(line).collect::<Vec<_>>())
}

fn holder_json(holder: &Holder, nodes: &[Arc<StoredNode>], clear: &str) -> serde_json::Value {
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
        "clear": clear,
        "nodes": nodes.collect::<Vec<_>>(),
    })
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

pub async fn force_unlock(
    context: &Context,
    txn: TxnId,
    elsewhere: &Elsewhere,
    tags: &Tags,
) -> Outcome {
    let open = context.open_state(elsewhere, tags, StateUse::Locks, LockMode::Enforced);
    let args = Unlock {
        addr: None,
        txn: Some(txn),
        stale: false,
        force: true,
    };
    unlock(&context.ui, &open.await?, &args).await?;
    Ok(Code::Success)
}

//! `pravo state log`.

use serde_json::{Value as Json, json};

use crate::cli::args::Log;
use crate::cli::error::CliError;
use crate::cli::terminal::Stream;
use crate::cli::ui::Ui;
use crate::state::{LogEntry, LoggedChange};
use crate::time::show_time;
use crate::workspace::OpenState;

/// How many transactions a person is shown who does not ask for a number.
const ON_A_TERMINAL: usize = 20;

pub async fn log(ui: &Ui, open: &OpenState<'_>, args: &Log) -> Result<(), CliError> {
    let is_cut_short = args.limit.is_none() && !args.all && !ui.json && Stream::Out.is_terminal();
    let limit = args.limit.or(is_cut_short.then_some(ON_A_TERMINAL));
    let page = open.log(args.addr.as_ref(), limit).await?;
    if ui.json {
        ui.print_json(&Vec::from_iter(page.entries.iter().map(entry_json)));
        return Ok(());
    }
    if page.entries.is_empty() && limit != Some(0) {
        ui.say(match &args.addr {
            Some(addr) => format!("No transaction in the log changed {addr}."),
            None => "No transactions.".to_owned(),
        });
    }
    for entry in &page.entries {
        ui.end_section();
        print_heading(ui, entry);
        for change in &entry.changes {
            ui.say(format!("  {}", change_text(change)));
        }
    }
    if is_cut_short && page.has_more {
        ui.end_section();
        ui.say(format!(
            "These are the newest {ON_A_TERMINAL}; add -n N or --all for more."
        ));
    }
    Ok(())
}

pub fn entry_json(entry: &LogEntry) -> Json {
    let (invocation, changes) = (&entry.invocation, entry.changes.iter());
    let change = |it: &LoggedChange| json!({"action": it.action, "addr": it.addr, "from": it.from, "to": it.to});
    let mut document = json!({
        "id": entry.id,
        "kind": entry.kind,
        "status": entry.status(),
        "started": show_time(entry.started),
        "ended": entry.ended.map(show_time),
        "command": invocation.command,
        "actor": invocation.actor,
        "reason": invocation.reason,
        "unlocked": entry.unlocked,
        "summary": entry.summary.as_deref().unwrap_or_default(),
        "changes": Vec::from_iter(changes.map(change)),
    });
    if let Some(commit) = &invocation.git_revision {
        document["git_revision"] = json!(commit);
    }
    if let Some(plan) = &invocation.plan {
        document["plan"] = json!(plan);
    }
    document
}

/// Who ran the transaction, when and why, and how it ended.
pub fn print_heading(ui: &Ui, entry: &LogEntry) {
    let (id, kind, status) = (&entry.id, entry.kind.name(), entry.status());
    ui.say(format!(
        "{id}  {kind}  {status}  {}",
        show_time(entry.started)
    ));
    let (invocation, plan) = (&entry.invocation, entry.invocation.plan.as_deref());
    let hash = plan.map(|plan| {
        let how = if plan.rebased { " (rebased)" } else { "" };
        format!("{}{how}", plan.hash)
    });
    // What the plan has in common with the command that applied it is said once.
    let if_other = |of_plan: Option<&'_ String>, own: Option<&String>| {
        of_plan.filter(|text| Some(*text) != own).cloned()
    };
    let (actor, reason) = (Some(&invocation.actor), invocation.reason.as_ref());
    let commit = invocation.git_revision.as_ref();
    let facts = [
        ("command", Some(invocation.command.clone())),
        ("actor", actor.cloned()),
        ("reason", reason.cloned()),
        ("commit", commit.cloned()),
        ("plan", hash),
        (
            "planned by",
            if_other(plan.and_then(|it| it.actor.as_ref()), actor),
        ),
        (
            "plan's reason",
            if_other(plan.and_then(|it| it.reason.as_ref()), reason),
        ),
        (
            "plan's commit",
            if_other(plan.and_then(|it| it.git_revision.as_ref()), commit),
        ),
        ("revoked by", entry.revoked_by.clone()),
        ("summary", entry.summary.clone()),
    ];
    for (name, text) in facts {
        if let Some(text) = text {
            ui.say(format!("  {name}: {}", text.replace('\n', " ")));
        }
    }
    if entry.unlocked {
        ui.say("  ran without locks (--lock=false)");
    }
}

pub fn change_text(change: &LoggedChange) -> String {
    let LoggedChange {
        action,
        addr,
        from,
        to,
        ..
    } = change;
    format!("{action} {addr} r{from} -> r{to}")
}

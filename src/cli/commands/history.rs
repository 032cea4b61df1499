//! `pravo state diff` and `pravo state restore`.

use serde_json::json;

use super::log::{change_text, entry_json, print_heading};
use super::{Outcome, is_approved};
use crate::cli::args;
use crate::cli::error::{CliError, Code};
use crate::cli::render::{Line, Revisions, count};
use crate::cli::ui::Ui;
use crate::state::admin::{NodeChange, NodeRestore, RestorePoint};
use crate::workspace::OpenState;

pub async fn diff(ui: &Ui, open: &OpenState<'_>, args: &args::Diff) -> Result<(), CliError> {
    let (entry, changes) = open.changes_of(&args.txn).await?;
    let (present, secrets) = (open.sound_nodes().await?, args.reveal.secrets());
    let addrs = changes.iter().map(|change| &change.logged.addr);
    let newest = open.newest_secrets(&present, addrs).await?;
    let revisions = changes.iter().map(
        |NodeChange {
             logged,
             before,
             after,
         }| {
            Some(Revisions::new(
                before.as_ref()?,
                after.as_ref()?,
                &newest[&logged.addr],
                secrets,
            ))
        },
    );
    if ui.json {
        let mut document = entry_json(&entry);
        for (index, revisions) in revisions.enumerate() {
            let change = &mut document["changes"][index];
            change["kept"] = json!(revisions.is_some());
            let [before, after] = revisions.map(|it| it.to_json()).unwrap_or_default();
            (change["before"], change["after"]) = (before, after);
        }
        ui.print_json(&document);
        return Ok(());
    }
    print_heading(ui, &entry);
    if changes.is_empty() {
        ui.say("\nIt changed no record.");
    }
    for (change, revisions) in changes.iter().zip(revisions) {
        ui.end_section();
        ui.say(Line::Heading(format!(
            "  # {}",
            change_text(&change.logged)
        )));
        match revisions.map(|revisions| revisions.text(ui.language.get())) {
            Some(text) if text.is_empty() => {}
            Some(text) => ui.say(text),
            None => ui.say("  # (these revisions are not in the history)"),
        }
    }
    Ok(())
}

pub async fn restore(ui: &Ui, open: &OpenState<'_>, args: &args::Restore) -> Outcome {
    let point = match (&args.before, &args.addr, args.revision) {
        (Some(txn), ..) => RestorePoint::Before(txn.clone()),
        (None, Some(addr), Some(revision)) => RestorePoint::Revision(addr.clone(), revision),
        _ => {
            return Err(CliError::other(
                "name ADDR and --revision N, or --before TXN",
            ));
        }
    };
    let restore = open.prepare_restore(point).await?;
    let addrs = restore.nodes.iter().map(|node| &node.current.addr);
    let newest = open.newest_secrets(&restore.view, addrs).await?;
    let mut restored = Vec::new();
    for node in &restore.nodes {
        let revisions = Revisions::new(
            &node.current,
            &node.wanted,
            &newest[&node.current.addr],
            args.reveal.secrets(),
        );
        ui.end_section();
        ui.say(Line::Heading(heading(node)));
        ui.say(revisions.text(ui.language.get()));
        let [before, after] = revisions.to_json();
        restored.push(json!({
            "addr": node.current.addr,
            "revision": node.wanted.revision,
            "before": before,
            "after": after,
        }));
    }
    if restored.is_empty() {
        ui.say("Nothing to restore: the state already has those records.");
        ui.result(&json!({"restored": restored}));
        return Ok(Code::Success);
    }
    let records = count(restored.len(), "record");
    ui.say("\nThis changes records in the state. It does not change any infrastructure.");
    if !is_approved(
        ui,
        args.auto_approve,
        &format!("Do you want to restore {records}?"),
    )
    .await?
    {
        return Ok(ui.cancelled("restore"));
    }
    open.restore(&restore).await?;
    ui.say(format!(
        "\nRestored {records}. Run \"pravo plan\" to compare the state with the infrastructure."
    ));
    ui.result(&json!({"restored": restored}));
    Ok(Code::Success)
}

fn heading(node: &NodeRestore) -> String {
    let (addr, now, wanted) = (
        &node.current.addr,
        node.current.revision,
        node.wanted.revision,
    );
    let what = match node.wanted.record {
        Some(_) => format!("will get the record of r{wanted}"),
        None => "will be forgotten".to_owned(),
    };
    let warning = if node.has_changed_since {
        "; this also undoes later changes to it"
    } else {
        ""
    };
    format!("  # {addr} (r{now}) {what}{warning}")
}

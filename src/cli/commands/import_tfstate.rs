//! `pravo state import-tfstate`.

use std::collections::BTreeMap;

use serde_json::json;

use super::Outcome;
use crate::cli::args::{self, ImportTfstate};
use crate::cli::context::Context;
use crate::cli::error::Code;
use crate::cli::render::{bullets, count, omission_text, outlook_text};
use crate::cli::ui::Ui;
use crate::collect::CollectBTree;
use crate::graph::Addr;
use crate::workspace::{Adopted, AdoptionRequest};

pub async fn import_tfstate(
    context: &Context,
    args: &ImportTfstate,
    shared: &args::State,
) -> Outcome {
    let request = AdoptionRequest {
        tfstate: args.file.clone(),
        inputs: context.inputs(&shared.tags),
        generate: args.generate.clone(),
        overwrite: args.force,
        lock_mode: shared.locking.mode(),
    };
    let adopting = (args.mirrors).run(context, async |setup| {
        context.workspace.adopt(&request, setup).await
    });
    print(&context.ui, &adopting.await?, args.generate.as_deref());
    Ok(Code::Success)
}

fn print(ui: &Ui, adopted: &Adopted, generated: Option<&str>) {
    let omissions: Vec<String> = adopted.omissions.iter().map(omission_text).collect();
    let outlook = adopted.outlook.iter();
    let pending: BTreeMap<&Addr, String> = outlook
        .map(|(addr, what)| (addr, outlook_text(what)))
        .collect_btree();
    let unchecked = adopted.unchecked.as_ref().map(ToString::to_string);
    ui.result(&json!({
        "imported": adopted.addresses,
        "generated": generated,
        "not_carried_over": omissions,
        "secrets": adopted.secrets,
        "forgotten": adopted.forgotten,
        "pending": pending,
        "unchecked": unchecked,
    }));
    ui.say(format!(
        "Imported {}.",
        count(adopted.addresses.len(), "resource")
    ));
    for (foreign, own) in adopted
        .addresses
        .iter()
        .filter(|(foreign, own)| foreign != own)
    {
        ui.say(format!("  {foreign} -> {own}"));
    }
    if !omissions.is_empty() {
        ui.say(format!("\nNot carried over:{}", bullets(&omissions)));
    }
    if !adopted.forgotten.is_empty() {
        let addrs = Vec::from_iter(adopted.forgotten.iter().map(Addr::to_string));
        ui.warn(&format!(
            "OpenTofu's state does not have these, so their records are forgotten. An object that \
             still exists under no other address is no longer managed:{}",
            bullets(&addrs)
        ));
    }
    if let Some(name) = generated {
        ui.say(format!(
            "\nWrote {name}. A state does not hold prevent_destroy, ignore_changes, \
             replace_triggered_by or provisioners, so copy those that you had."
        ));
    }
    if !pending.is_empty() {
        let lines = pending.iter().map(|(addr, what)| format!("{addr}: {what}"));
        let lines = bullets(&lines.collect::<Vec<_>>());
        ui.warn(&format!("the next plan is not empty:{lines}"));
    }
    match unchecked {
        Some(cause) => ui.warn(&format!(
            "no plan could be made, so the next one may change or destroy anything; \
             read it before you apply: {cause}"
        )),
        None if pending.is_empty() && adopted.is_refreshed => ui.say(
            "\nThe infrastructure matches the configuration. From now on, apply only with pravo.",
        ),
        None if pending.is_empty() => ui.say(
            "\nThe specification matches the records. Run \"pravo plan\" to compare them with \
             the infrastructure.",
        ),
        None => {}
    }
}

//! `pravo state recover`.

use serde_json::json;

use super::{Outcome, is_approved};
use crate::cli::args::Recover;
use crate::cli::error::Code;
use crate::cli::render::{count, field_text};
use crate::cli::ui::Ui;
use crate::graph::Language;
use crate::runtime::{parse_paths, value_of};
use crate::state::Unrecorded;
use crate::workspace::{OpenState, Verdict};

pub async fn recover(ui: &Ui, open: &OpenState<'_>, args: &Recover) -> Outcome {
    let recovery = open.find_saved_results().await?;
    for (result, verdict) in &recovery.results {
        ui.end_section();
        ui.say(describe(result, ui.language.get()));
        match verdict {
            Verdict::Recoverable => {}
            Verdict::Locked => {
                ui.say("It is not adopted, because the node is locked; see \"pravo state locks\".")
            }
            Verdict::Superseded => ui.say(format!(
                "It is not adopted, because the node has been written since. Import or delete \
                 the object by hand, and then remove {} from the state and from .pravo/.",
                result.key()
            )),
        }
    }
    if recovery.results.is_empty() {
        ui.say("No unrecorded results.");
    }
    let recoverable = Vec::from_iter(recovery.recoverable().map(|result| &result.addr));
    let question = format!(
        "Do you want to record {}?",
        count(recoverable.len(), "result")
    );
    if !recoverable.is_empty() && !is_approved(ui, args.auto_approve, &question).await? {
        return Ok(ui.cancelled("recovery"));
    }
    if !recoverable.is_empty() {
        ui.end_section();
    }
    recovery.record().await?;
    let left = Vec::from_iter(recovery.left());
    ui.result(&json!({"recovered": recoverable, "not_adopted": left}));
    Ok(Code::Success)
}

fn describe(result: &Unrecorded, language: Language) -> String {
    let Unrecorded { addr, intent, .. } = result;
    let heading = format!("// the {} of {addr} in txn {}", intent.action, intent.txn);
    match result.edit.record() {
        None => format!("{heading} left no object"),
        Some(record) => {
            let object = field_text(
                addr,
                &value_of(&record.object),
                &parse_paths(&record.sensitive),
                language,
            );
            format!("{heading} left:\n{object}")
        }
    }
}

//! The last lines of an apply.

use pravo_providers::Value;
use serde_json::{Map, json};

use crate::apply::{Report, Tally};
use crate::cli::render::{Line, Opening, count, field_text};
use crate::cli::ui::Ui;
use crate::escape::shell_word;
use crate::plan::Plan;
use crate::plan::masking::{Secrets, to_json};
use crate::runtime::from_json;
use crate::state::{Output, TxnId};

pub fn summarise(ui: &Ui, plan: &Plan, report: &Report, file: Option<&str>) {
    let remaining = report.remaining.unwrap_or_default();
    let masked = |output: &Output| -> (Value, _) {
        (
            from_json(output.value()),
            Secrets::Masked.whole(output.sensitive),
        )
    };
    if ui.json {
        let Tally {
            added,
            changed,
            destroyed,
        } = report.tally;
        let outputs = report.outputs.iter().map(|(name, output)| {
            let (value, masked) = masked(output);
            (name.to_string(), to_json(&value, &masked))
        });
        return ui.print_json(&json!({
            "added": added,
            "changed": changed,
            "destroyed": destroyed,
            "kind": "apply",
            "outputs": outputs.collect::<Map<_, _>>(),
            "phase": "done",
            "planfile": file.unwrap_or_default(),
            "remaining": remaining,
            "txn": report.txn.as_ref().map(TxnId::as_str).unwrap_or_default(),
        }));
    }
    match (&report.txn, file) {
        (None, Some(file)) if remaining == 0 => {
            ui.say(format!("{file} has nothing left to apply."))
        }
        (None, Some(_)) => ui.say("The selection has nothing left to apply."),
        (txn, _) => {
            let opening = if plan.destroy {
                Opening::DestroyComplete
            } else {
                Opening::ApplyComplete
            };
            let txn = txn
                .as_ref()
                .map(|txn| format!(" [txn {txn}]"))
                .unwrap_or_default();
            ui.end_section();
            ui.say(Line::Opened(
                opening,
                format!("Resources: {}.{txn}", report.tally),
            ));
        }
    }
    if let Some(file) = file.filter(|_| remaining > 0) {
        let (changes, s) = (
            count(remaining, "change"),
            if remaining == 1 { "s" } else { "" },
        );
        ui.say(format!(
            "{changes} remain{s} in {file}; apply with \"pravo apply {}\".",
            shell_word(file)
        ));
    }
    if !plan.destroy && report.outputs.iter().next().is_some() {
        ui.say("\nOutputs:");
        for (name, output) in report.outputs.iter() {
            let (value, masked) = masked(output);
            let text = field_text(name, &value, &masked, plan.language);
            ui.say(format!("  {}", text.replace('\n', "\n  ")));
        }
    }
}

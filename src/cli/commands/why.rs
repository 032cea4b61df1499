//! `pravo why`.

use serde::Serialize;

use super::Outcome;
use crate::cli::args::{Why, addresses};
use crate::cli::context::Context;
use crate::cli::error::Code;
use crate::cli::render::Words;
use crate::graph::{Addr, join, split_list};
use crate::plan::{Options, Wording};
use crate::workspace::{Account, Fate, Finding};

#[derive(Serialize)]
struct Entry {
    addr: String,
    /// The JSON has the empty string here for an address that was not found.
    action: &'static str,
    reasons: Vec<String>,
    dependents: Vec<Addr>,
    found: bool,
}

pub async fn why(context: &Context, args: &Why) -> Outcome {
    let options = Options {
        refresh: args.refresh.unwrap_or_default(),
        full: args.scope.full,
        replace: addresses(&args.scope.replace)?,
        ..Options::default()
    };
    let inputs = context.inputs(&args.tags);
    let finding = context.workspace.why(&inputs, options).await?;
    let typed = args.addrs.iter().flat_map(|list| split_list(list));
    let entries: Vec<Entry> = typed.map(|typed| Entry::new(typed, &finding)).collect();

    let ui = &context.ui;
    ui.result(&entries);
    ui.end_section();
    for entry in &entries {
        if entry.found {
            ui.say(format!("{}: {}", entry.addr, entry.action));
        } else {
            ui.say(format!(
                "{}: not in the specification or the state",
                entry.addr
            ));
            if let Some(meant) = finding.closest(&entry.addr) {
                ui.aside(format!("Did you mean {meant}?"));
            }
        }
        for reason in &entry.reasons {
            ui.say(format!("  - {reason}"));
        }
        if !entry.dependents.is_empty() {
            ui.say(format!("  reaches: {}", join(&entry.dependents, ", ")));
        }
    }
    Ok(Code::Success)
}

impl Entry {
    /// Each address gets an answer of its own, so text that is no address is merely not found.
    fn new(typed: &str, finding: &Finding) -> Self {
        let addr = typed.parse::<Addr>().ok();
        let missing = Self {
            addr: addr.as_ref().map_or(typed, Addr::as_str).to_owned(),
            action: "",
            reasons: Vec::new(),
            dependents: Vec::new(),
            found: false,
        };
        let Some(Account {
            fate,
            reasons,
            dependents,
        }) = addr.and_then(|addr| finding.about(&addr))
        else {
            return missing;
        };
        Self {
            action: match fate {
                Fate::Planned(action) => action.name(),
                Fate::Opened => "open",
                Fate::Called => "call",
                Fate::Moved => "move",
            },
            reasons: reasons.iter().map(|reason| Words.reason(reason)).collect(),
            dependents,
            found: true,
            ..missing
        }
    }
}

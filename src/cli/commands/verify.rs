//! `pravo state verify`.

use serde_json::{Value as Json, json};

use super::{Outcome, is_approved};
use crate::cli::args::Verify;
use crate::cli::error::Code;
use crate::cli::render::{bullets, count};
use crate::cli::ui::Ui;
use crate::state::admin::{Fault, Outlook, Verified};
use crate::workspace::OpenState;

pub async fn verify(ui: &Ui, open: &OpenState<'_>, args: &Verify) -> Outcome {
    let (location, mut repaired) = (open.state.location(), Vec::<String>::new());
    let mut found = open.verify().await?;
    loop {
        print_findings(ui, &location, &found);
        // A repair of `meta.json` can bring other damage to light, so this may take another round.
        let repairable = found
            .faults
            .iter()
            .filter(|it| it.outlook() == Outlook::Repairable);
        let keys = repairable.map(|fault| fault.damage.key.clone());
        let keys: Vec<String> = keys.filter(|key| !repaired.contains(key)).collect();
        if keys.is_empty() {
            break;
        }
        let objects = count(keys.len(), "object");
        if !args.repair {
            let command = open.commands.state(&["verify", "--repair"]);
            ui.say(format!("\n\"{command}\" can rebuild {objects}."));
            break;
        }
        ui.say("\nA repair rewrites objects of the state. It does not change any infrastructure.");
        if !is_approved(
            ui,
            args.auto_approve,
            &format!("Do you want to rebuild {objects}?"),
        )
        .await?
        {
            return Ok(ui.cancelled("repair"));
        }
        found = open.repair(&found).await?;
        ui.say(format!(
            "\nRebuilt {objects}. The next plan reads each rebuilt record again."
        ));
        repaired.extend(keys);
    }
    repaired.retain(|key| found.faults.iter().all(|fault| fault.damage.key != *key));
    ui.result(&json!({
        "location": location,
        "damaged": Vec::from_iter(found.faults.iter().map(fault_json)),
        "repaired": repaired,
    }));
    Ok(if found.faults.is_empty() {
        Code::Success
    } else {
        Code::Changes
    })
}

fn print_findings(ui: &Ui, location: &str, found: &Verified) {
    ui.end_section();
    if found.faults.is_empty() {
        let nodes = count(found.nodes, "node");
        let transactions = count(found.transactions, "transaction");
        return ui.say(format!(
            "The state at {location} is sound: {nodes}, {transactions}."
        ));
    }
    let line = |fault: &Fault| {
        let advice = match fault.outlook() {
            Outlook::Repairable => String::new(),
            Outlook::NodeLost(addr) => format!(
                "\n    No copy is left. Take it from a backup, or run \"pravo state rm\" and \
                 \"pravo import\" for {addr}."
            ),
            Outlook::Lost => {
                "\n    No copy is left. Take it from a backup, or delete it.".to_owned()
            }
        };
        format!("{}: {}{advice}", place(fault, location), fault.damage.cause)
    };
    let lines = bullets(&Vec::from_iter(found.faults.iter().map(line)));
    let objects = count(found.faults.len(), "damaged object");
    ui.say(format!("The state at {location} has {objects}:{lines}"));
}

/// A saved result may be on this machine and not in the state.
fn place(fault: &Fault, location: &str) -> String {
    match &fault.damage {
        damage if damage.location == location => damage.key.clone(),
        damage => format!("{}/{}", damage.location, damage.key),
    }
}

fn fault_json(fault: &Fault) -> Json {
    json!({
        "key": fault.damage.key,
        "cause": fault.damage.cause,
        "repairable": fault.outlook() == Outlook::Repairable,
    })
}

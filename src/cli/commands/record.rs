//! `pravo state show`, and what other commands say of one record.

use serde_json::{Map, Value as Json, json};

use crate::cli::error::CliError;
use crate::cli::render::field_text;
use crate::cli::ui::Ui;
use crate::plan::document::last_element;
use crate::plan::masking::{Secrets, to_json};
use crate::runtime::value_of;
use crate::state::{Node, Record, View};
use crate::suggestion::did_you_mean;
use crate::time::show_time;

pub fn show(ui: &Ui, view: &View, addr: &str, secrets: Secrets) -> Result<(), CliError> {
    let (Some(node), Some(record)) = (view.node(addr), view.record(addr)) else {
        return Err(not_recorded(view, addr));
    };
    let (value, masked) = (value_of(&record.object), secrets.paths(&record.sensitive));
    let mut facts = facts(node, record);
    if ui.json {
        facts.retain(|_, fact| !fact.is_null());
        facts.insert("attributes".to_owned(), to_json(&value, &masked));
        ui.print_json(&facts);
        return Ok(());
    }
    for (name, fact) in &facts {
        let text = match fact {
            Json::Null | Json::Bool(false) => continue,
            Json::String(text) => text.clone(),
            Json::Array(items) => items
                .iter()
                .filter_map(Json::as_str)
                .collect::<Vec<_>>()
                .join(", "),
            other => other.to_string(),
        };
        if !text.is_empty() && name != "name" {
            ui.say(format!("// {name}: {}", text.replace('\n', "\\n")));
        }
    }
    ui.say(field_text(addr, &value, &masked));
    Ok(())
}

/// Everything about a record but its attributes.
pub fn facts(node: &Node, record: &Record) -> Map<String, Json> {
    let addr = &node.addr;
    let unsettled = node
        .unsettled
        .iter()
        .map(|intent| intent.action.unknown_result(addr));
    let facts = json!({
        "addr": addr,
        "mode": record.mode,
        "type": record.type_name,
        "name": last_element(addr),
        "provider": record.provider,
        "provider_key": record.provider_key,
        "provider_version": record.provider_version,
        "schema_version": record.object.schema_version,
        "revision": node.revision,
        "dependencies": record.dependencies,
        "config_hash": record.config_hash,
        "tainted": record.tainted,
        "gone": record.gone,
        "deposed": node.deposed.iter().map(|old| &old.key).collect::<Vec<_>>(),
        "unsettled": unsettled.collect::<Vec<_>>(),
        "drifted_at": record.drifted_at.map(show_time),
        "refreshed_at": record.refreshed_at.map(show_time),
        "applied_at": show_time(record.applied_at),
        "updated_at": show_time(record.updated_at),
        "txn": record.txn,
    });
    facts.as_object().cloned().unwrap_or_default()
}

pub fn not_recorded(view: &View, addr: &str) -> CliError {
    let mut message = format!("{addr} is not in the state");
    if let Some(intent) = view.node(addr).and_then(|node| node.unsettled.first()) {
        message += &format!("\n{}", intent.action.unknown_result(addr));
    } else {
        message += &did_you_mean(addr, view.records().map(|(addr, _)| addr));
    }
    CliError::other(message)
}

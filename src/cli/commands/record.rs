//! `pravo state show`, and what other commands say of one record.

use serde_json::{Map, Value as Json, json};

use crate::cli::error::CliError;
use crate::cli::render::field_text;
use crate::cli::ui::Ui;
use crate::graph::Addr;
use crate::plan::masking::{Secrets, to_json};
use crate::runtime::{parse_paths, value_of};
use crate::state::{Record, StoredNode, TxnId, View};
use crate::suggestion::did_you_mean;
use crate::time::show_time;
use crate::workspace::OpenState;

pub async fn show(
    ui: &Ui,
    open: &OpenState<'_>,
    addr: &Addr,
    revision: Option<u64>,
    secrets: Secrets,
) -> Result<(), CliError> {
    let view = open.state.partial_view().await?;
    let node = match revision {
        Some(revision) => open.revision(addr, revision).await?,
        None => {
            view.ensure_sound(addr)?;
            let node = view.node(addr).filter(|node| node.record.is_some());
            node.ok_or_else(|| not_recorded(&view, addr))?.clone()
        }
    };
    let Some(record) = &node.record else {
        ui.say(format!(
            "// {addr} had no object at revision {}.",
            node.revision
        ));
        ui.result(&json!({"addr": addr, "revision": node.revision, "attributes": null}));
        return Ok(());
    };
    let newest = open.newest_secrets(&view, [addr]).await?;
    let masked = [
        secrets.paths(&record.sensitive),
        secrets.paths(&newest[addr]),
    ]
    .concat();
    let (node, value) = (&*node, value_of(&record.object));
    let mut facts = facts(node, record, secrets);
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
    ui.say(field_text(addr, &value, &masked, ui.language.get()));
    Ok(())
}

/// Everything about a record but its attributes.
pub fn facts(node: &StoredNode, record: &Record, secrets: Secrets) -> Map<String, Json> {
    let addr = &node.addr;
    let unsettled = node
        .unsettled
        .iter()
        .map(|intent| intent.in_doubt(addr).to_string());
    let facts = json!({
        "addr": addr,
        "mode": record.mode,
        "type": record.type_name,
        "name": addr.name(),
        "provider": record.provider,
        "provider_key": record.provider_key,
        "provider_version": record.provider_version.as_deref().unwrap_or_default(),
        "schema_version": record.object.schema_version,
        "revision": node.revision,
        "dependencies": record.dependencies,
        "config_hash": config_hash(record, secrets),
        "tainted": record.tainted,
        "gone": record.gone,
        "deposed": node.deposed.iter().map(|old| &old.key).collect::<Vec<_>>(),
        "unsettled": unsettled.collect::<Vec<_>>(),
        "drifted_at": record.drifted_at.map(show_time),
        "refreshed_at": record.refreshed_at.map(show_time),
        "applied_at": show_time(record.applied_at),
        "updated_at": show_time(record.updated_at),
        "txn": record.txn.as_ref().map(TxnId::as_str).unwrap_or_default(),
    });
    facts.as_object().cloned().unwrap_or_default()
}

/// The hash has no salt, so whoever reads it can test guesses at the secrets in the configuration.
/// It is shown only along with them, and so never if one is write-only, which a record has as null.
fn config_hash(record: &Record, secrets: Secrets) -> &str {
    let holds_every_secret = || {
        let (value, paths) = (value_of(&record.object), parse_paths(&record.sensitive));
        (paths.iter()).all(|path| value.at(path).is_some_and(|secret| !secret.is_null()))
    };
    match record.config_hash.as_deref() {
        None => "",
        Some(hash) if secrets == Secrets::Shown && holds_every_secret() => hash,
        Some(_) => "(sensitive)",
    }
}

pub fn not_recorded(view: &View, addr: &Addr) -> CliError {
    let mut message = format!("{addr} is not in the state");
    if let Some(intent) = view.node(addr).and_then(|node| node.unsettled.first()) {
        message += &format!("\n{}", intent.in_doubt(addr));
    } else {
        message += &did_you_mean(addr.as_str(), view.records().map(|(addr, _)| addr)).to_string();
    }
    CliError::other(message)
}

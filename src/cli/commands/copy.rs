//! `pravo state pull` and `pravo state push`.

use std::collections::BTreeSet;

use serde_json::json;

use crate::cli::args::Copy;
use crate::cli::args::OldKeys;
use crate::cli::context::Context;
use crate::cli::error::CliError;
use crate::cli::render::count;
use crate::encryption::KeySources;
use crate::spec::StateSettings;
use crate::state::{Access, Lineage, State};

pub async fn pull(
    context: &Context,
    state: &State,
    keys: KeySources,
    args: &Copy,
) -> Result<(), CliError> {
    let path = context.root.join(&args.directory);
    let entries = path.read_dir().into_iter().flatten().flatten();
    let mut names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
    // A pull that was cut off early leaves only the probe's folder.
    let holds_files = names.any(|name| !name.starts_with('.') && name != "probes");
    if holds_files
        && !["meta.json", "nodes"]
            .iter()
            .any(|name| path.join(name).exists())
    {
        return Err(CliError::other(format!(
            "{} holds other files than a state; name a new or empty directory",
            args.directory
        )));
    }
    let backup = directory(context, args, &keys, Access::AsConfigured).await?;
    copy(context, state, &backup, Lineage::Keep, args.force).await
}

/// The directory may be from before the root had its present keys, or any.
pub async fn push(
    context: &Context,
    state: &State,
    mut keys: KeySources,
    args: &Copy,
    old: &OldKeys,
) -> Result<(), CliError> {
    if state.keyring().is_on() || old.are_given() {
        keys = old.added_to(keys);
    }
    let backup = directory(context, args, &keys, Access::AsFound).await?;
    let before = recorded(state).await;
    copy(context, &backup, state, Lineage::New, args.force).await?;
    if !before.is_empty() {
        for addr in before.difference(&recorded(&backup).await) {
            context.ui.warn(&format!(
                "the copy has no record of {addr}, so the state has forgotten it; import it if \
                 its object exists"
            ));
        }
    }
    Ok(())
}

/// None for a state that is damaged, which is often why it is being overwritten.
async fn recorded(state: &State) -> BTreeSet<String> {
    let state = state.with_keys(state.keyring().clone(), Access::AsFound);
    let view = state.view().await.unwrap_or_default();
    view.records().map(|(addr, _)| addr.to_owned()).collect()
}

async fn directory(
    context: &Context,
    args: &Copy,
    keys: &KeySources,
    access: Access,
) -> Result<State, CliError> {
    let settings = StateSettings::Local {
        path: args.directory.clone(),
    };
    Ok(context.stores.open(&settings, keys, access).await?)
}

async fn copy(
    context: &Context,
    from: &State,
    to: &State,
    lineage: Lineage,
    force: bool,
) -> Result<(), CliError> {
    let (source, destination) = (from.location(), to.location());
    let real = |location: &str| std::fs::canonicalize(location).ok();
    if real(&source).is_some_and(|source| Some(source) == real(&destination)) {
        return Err(CliError::other(format!("{source} is the root's own state")));
    }
    let records = from.copy_to(to, lineage, force).await?;
    context.ui.say(format!(
        "Copied {} from {source} to {destination}.",
        count(records, "record")
    ));
    context
        .ui
        .result(&json!({"from": source, "to": destination, "records": records}));
    Ok(())
}

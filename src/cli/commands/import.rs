//! `pravo import`.

use pravo_cue::Address;
use serde_json::json;

use super::Outcome;
use crate::adopt::import_object;
use crate::cli::args::Import;
use crate::cli::context::Context;
use crate::cli::error::{CliError, Code};
use crate::redaction::scrub;

pub async fn import(context: &Context, args: &Import) -> Outcome {
    let addr: Address = args.addr.parse().map_err(CliError::other)?;
    let (addr, id) = (addr.to_string(), &args.id);
    let (runtime, state) = context
        .open(&context.load_options(&args.tags), None)
        .await?;
    let imported = import_object(&runtime, &state, &addr, id, &context.origin).await;
    runtime.shut_down().await;
    imported?;
    let id = &scrub(id);
    if context.ui.json {
        context.ui.print_json(&json!({"addr": addr, "id": id}));
    }
    context.ui.say(format!(
        "Imported {addr} from id {}.\nRun \"pravo plan\" to compare it with its declaration.",
        pravo_cue::quote(id)
    ));
    Ok(Code::Success)
}

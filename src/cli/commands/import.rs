//! `pravo import`.

use serde_json::json;

use super::Outcome;
use crate::cli::args::Import;
use crate::cli::context::Context;
use crate::cli::error::Code;
use crate::frontend::cue::notation::quote;
use crate::redaction::scrub;

pub async fn import(context: &Context, args: &Import) -> Outcome {
    let (addr, id) = (&args.addr, &args.id);
    let inputs = context.inputs(&args.tags);
    context.workspace.import(&inputs, addr, id).await?;
    let id = &scrub(id);
    if context.ui.json {
        context.ui.print_json(&json!({"addr": addr, "id": id}));
    }
    context.ui.say(format!(
        "Imported {addr} from id {}.\nRun \"pravo plan\" to compare it with its declaration.",
        quote(id)
    ));
    Ok(Code::Success)
}

//! `pravo serve`.

use std::rc::Rc;

use serde_json::json;

use super::Outcome;
use crate::cli::args::Serve;
use crate::cli::context::Context;
use crate::cli::error::CliError;
use crate::cli::render::{Line, Marker, Revisions, count, field_text};
use crate::graph::{Addr, Language};
use crate::plan::masking::Secrets;
use crate::runtime::value_of;
use crate::serve::{Edit, Notation, Server};
use crate::state::{Record, StoredNode};

pub async fn serve(context: &Context, args: &Serve) -> Outcome {
    let (ui, workspace) = (&context.ui, &context.workspace);
    let inputs = context.inputs(&args.tags);
    let tree = workspace
        .state_tree(args.location.as_ref(), &inputs)
        .await?;
    // A wrong bucket or missing credentials are better heard of here than in the browser.
    let (states, location) = (tree.count().await?, tree.location.clone());
    if states == 0 {
        ui.warn(&format!("there is no state at or below {location} yet"));
    }
    let server = Server::bind(args.listen, tree, Rc::new(AsInPlans), workspace.world()).await;
    let server = server
        .map_err(|error| CliError::other(format!("cannot listen on {}: {error}", args.listen)))?;
    ui.result(&json!({"url": server.url(), "location": location, "states": states}));
    ui.say(format!(
        "Showing {} at {location}, read-only. Press Ctrl-C to stop.\n\n  {}",
        count(states, "state"),
        server.url()
    ));
    match server.run().await {}
}

/// The pages show values as the terminal does, masked by the same code.
struct AsInPlans;

impl Notation for AsInPlans {
    fn record(&self, addr: &Addr, record: &Record, language: Language) -> String {
        let masked = Secrets::Masked.paths(&record.sensitive);
        field_text(addr, &value_of(&record.object), &masked, language)
    }

    fn difference(
        &self,
        [before, after]: [&StoredNode; 2],
        newest_secrets: &[String],
        language: Language,
    ) -> Vec<(Edit, String)> {
        let text = Revisions::new(before, after, newest_secrets, Secrets::Masked).text(language);
        let edit = |line: &Line| match line {
            Line::Diff(Marker::Added, _) => Edit::Added,
            Line::Diff(Marker::Removed, _) => Edit::Removed,
            Line::Diff(Marker::Changed, _) => Edit::Changed,
            _ => Edit::None,
        };
        text.lines()
            .map(|line| (edit(line), line.to_string()))
            .collect()
    }
}

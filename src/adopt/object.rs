//! Recording one existing object as a declared resource.

use std::collections::BTreeMap;

use crate::events::Event;
use crate::redaction::scrub;
use crate::runtime::{Known, Replay, RunError, Runtime, Stage};
use crate::spec::Kind;
use crate::state::{Imported, Origin, Record, State, View};

pub async fn import_object(
    runtime: &Runtime,
    state: &State,
    addr: &str,
    id: &str,
    origin: &Origin,
) -> Result<(), RunError> {
    let finding = async {
        state.meta().await?;
        let view = state.view().await?;
        let record = find(runtime, &view, addr, id).await?;
        Ok::<_, RunError>((view, record))
    };
    let found = runtime.interrupts.unless(Stage::Drain, finding).await;
    let (view, record) = found.ok_or(RunError::Interrupted)??;
    if let Some(owner) = view.owner_of(&record) {
        runtime.emit(Event::warning(format!(
            "{owner} records an object with the same id; destroying either destroys both"
        )));
    }
    let imported = Imported {
        record: Some(record),
        deposed: Vec::new(),
    };
    let nodes = BTreeMap::from([(addr.to_owned(), imported)]);
    let summary = format!("imported {addr}");
    // The id of a password is the password, and the log is never sealed.
    let origin = Origin {
        command: scrub(&origin.command).into_owned(),
        ..origin.clone()
    };
    Ok(state.import(&view, &nodes, &summary, &origin).await?)
}

async fn find(runtime: &Runtime, view: &View, addr: &str, id: &str) -> Result<Record, RunError> {
    let refuse = |problem: String| Err(RunError::node(addr, problem));
    if view.record(addr).is_some() {
        return refuse(format!(
            "it is already in the state; to import another object, run \"pravo state rm {addr}\" first"
        ));
    }
    let lookup = |addr: &str| view.record(addr).map(Known::from);
    runtime
        .replay(&[addr.to_owned()], Replay::Providers, &lookup)
        .await?;
    let Some(node) = runtime.spec.graph().get(addr).cloned() else {
        return refuse("it is not declared; write its declaration before importing it".to_owned());
    };
    if node.kind != Kind::Resource {
        return refuse("only a managed resource can be imported".to_owned());
    }
    let (config, target) = (runtime.spec.config(&node)?, runtime.target(&node)?);
    runtime.import(&node, &config, &target, id).await
}

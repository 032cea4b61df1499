//! Recording one existing object as a declared resource.

use std::collections::BTreeMap;

use crate::graph::{Addr, Kind};
use crate::runtime::{Known, Problem, Replay, RunError, Runtime, Stage};
use crate::state::admin::{self, Imported};
use crate::state::{Invocation, Record, State, View};

/// `shared_id` hears of another node that records an object with the same id.
pub async fn import_object(
    runtime: &Runtime,
    state: &State,
    addr: &Addr,
    id: &str,
    invocation: &Invocation,
    shared_id: impl FnOnce(&Addr),
) -> Result<(), RunError> {
    let finding = async {
        let view = state.view().await?;
        let record = find(runtime, &view, addr, id).await?;
        Ok::<_, RunError>((view, record))
    };
    let found = runtime.interrupts.unless(Stage::Drain, finding).await;
    let (view, record) = found.ok_or(RunError::Interrupted)??;
    if let Some(owner) = view.owner_of(&record) {
        shared_id(owner);
    }
    let imported = Imported {
        record: Some(record),
        ..Imported::default()
    };
    let nodes = BTreeMap::from([(addr.clone(), imported)]);
    let summary = format!("imported {addr}");
    Ok(admin::import(state, &view, &nodes, &summary, None, invocation).await?)
}

async fn find(runtime: &Runtime, view: &View, addr: &Addr, id: &str) -> Result<Record, RunError> {
    let refuse = |problem: Problem| Err(RunError::node(addr, problem));
    if view.record(addr).is_some() {
        return refuse(Problem::AlreadyRecorded(addr.clone()));
    }
    let lookup = |addr: &Addr| view.record(addr).map(Known::from);
    runtime
        .replay(std::slice::from_ref(addr), Replay::Providers, &lookup)
        .await?;
    let Some(node) = runtime.spec.graph().get(addr).cloned() else {
        return refuse(Problem::ImportUndeclared);
    };
    if node.kind != Kind::Resource {
        return refuse(Problem::NotImportable);
    }
    let (config, target) = (runtime.spec.config(&node)?, runtime.target(&node)?);
    runtime.import(&node, &config, &target, id).await
}

//! What a plan points out besides its changes.

use std::collections::{BTreeMap, HashMap};

use super::{Action, Change};
use crate::runtime::RunError;
use crate::spec::{Graph, Node};
use crate::state::{Mode, View};

pub(super) fn rename_hints(changes: &BTreeMap<String, Change>) -> Vec<String> {
    let mut leaving: HashMap<&str, Vec<&str>> = HashMap::new();
    for change in changes
        .values()
        .rev()
        .filter(|c| c.action == Action::Delete)
    {
        if let Some(old) = change
            .prior
            .as_ref()
            .filter(|old| old.mode == Mode::Managed && !old.gone)
        {
            leaving
                .entry(&old.config_hash)
                .or_default()
                .push(&change.addr);
        }
    }
    let arriving = changes
        .values()
        .filter(|change| change.action == Action::Create);
    arriving
        .filter_map(|change| {
            // The hash covers the type.
            let old = leaving.get_mut(change.config_hash.as_deref()?)?.pop()?;
            let (new, quoted) = (&change.addr, pravo_cue::quote(old));
            Some(format!(
                "{new} looks like {old} under a new address; to keep the existing object, \
                 add $from: {quoted} to {new}"
            ))
        })
        .collect()
}

pub(super) fn warnings(changes: &BTreeMap<String, Change>, view: &View) -> Vec<String> {
    let unsettled = view.nodes().flat_map(|node| {
        (node.unsettled.iter()).map(|intent| intent.action.unknown_result(&node.addr))
    });
    let providers = changes.values().flat_map(|change| {
        (change.warnings.iter()).map(|warning| format!("{}: {warning}", change.addr))
    });
    unsettled.chain(providers).collect()
}

/// Warns of an imported object that another node records too, and refuses to destroy it.
pub(super) fn check_imports(
    changes: &BTreeMap<String, Change>,
    view: &View,
) -> Result<Vec<String>, RunError> {
    let mut warnings = Vec::new();
    for change in changes.values() {
        let (Some(id), Some(found)) = (&change.import, &change.prior) else {
            continue;
        };
        // Some types give every object the same id, but none is imported by that.
        let Some(owner) = view
            .owner_of(found)
            .filter(|_| found.object.id() == Some(id))
        else {
            continue;
        };
        let addr = &change.addr;
        if changes.get(owner).is_some_and(Change::destroys) {
            let problem = format!(
                "it imports the object that {owner} records, which this plan would destroy; to \
                 keep the object, add $from: {} to {addr}",
                pravo_cue::quote(owner)
            );
            return Err(RunError::node(addr, problem));
        }
        warnings.push(format!(
            "{addr}: {owner} records an object with the same id; destroying either destroys both"
        ));
    }
    Ok(warnings)
}

/// Only a change to a record is a trigger, and other nodes have none.
pub(super) fn idle_triggers(graph: &Graph) -> impl Iterator<Item = String> {
    let is_recorded = |addr: &str| graph.get(addr).is_some_and(|node| node.kind.is_recorded());
    let warning = move |node: &Node| {
        let triggers = &node.lifecycle.replace_triggered_by;
        let (first, _) = triggers.first()?;
        (!triggers.iter().any(|(addr, _)| is_recorded(addr))).then(|| {
            format!(
                "{}: replace_triggered_by does nothing, as {first} is no resource; pass its value \
                 through one, such as the triggers of a null_resource",
                node.addr
            )
        })
    };
    graph.nodes().iter().filter_map(move |node| warning(node))
}

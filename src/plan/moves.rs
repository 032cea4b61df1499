//! `$from`: which record belongs to which newly named node.

use std::collections::{BTreeMap, BTreeSet};

use crate::runtime::RunError;
use crate::spec::{Graph, Kind, Spec};
use crate::state::{Mode, View};

/// The old address of each node that moves.
pub(super) type Moves = BTreeMap<String, String>;

pub(super) fn find(spec: &Spec, view: &View) -> Result<Moves, RunError> {
    let graph = spec.graph();
    let mut moves = Moves::new();
    for node in graph.nodes() {
        if let Some(from) = node
            .lifecycle
            .from
            .as_ref()
            .filter(|from| view.is_occupied(from))
        {
            moves.insert(node.addr.clone(), from.clone());
        }
    }
    let is_stray = |addr: &&str| view.is_occupied(addr) && graph.get(addr).is_none();
    let strays: Vec<&str> = view
        .nodes()
        .map(|node| node.addr.as_str())
        .filter(is_stray)
        .collect();
    if !strays.is_empty() {
        move_groups(&graph, &strays, &mut moves)?;
    }
    let mut taken = BTreeMap::new();
    for (to, from) in &moves {
        check(&graph, view, from, to)?;
        if let Some(other) = taken.insert(from, to) {
            return Err(RunError::node(to, format!("{other} moves from {from} too")));
        }
    }
    Ok(moves)
}

/// A node's own `$from` beats its group's, and an inner group's beats an outer one's.
fn move_groups(graph: &Graph, strays: &[&str], moves: &mut Moves) -> Result<(), RunError> {
    let mut claimed: BTreeSet<String> = moves.values().cloned().collect();
    for (group, old) in graph.moved_groups.iter().rev() {
        for from in strays {
            let Some(rest) = from
                .strip_prefix(old)
                .filter(|rest| rest.starts_with(['.', '[']))
            else {
                continue;
            };
            let to = format!("{group}{rest}");
            let declared = graph.get(&to).is_some_and(|node| node.kind.is_recorded());
            // Where the group lies under its old address, what has arrived looks like what has not.
            let inner = from.strip_prefix(group.as_str());
            if !declared
                && group.len() > old.len()
                && inner.is_some_and(|rest| rest.starts_with(['.', '[']))
            {
                continue;
            }
            if (!declared && !graph.pending.is_empty()) || !claimed.insert((*from).to_owned()) {
                continue;
            }
            if !declared {
                let problem = format!("$from would move {from} to {to}, which is not declared");
                return Err(RunError::node(group, problem));
            }
            if let Some(other) = moves.insert(to.clone(), (*from).to_owned()) {
                return Err(RunError::node(
                    &to,
                    format!("both {other} and {from} would move to it"),
                ));
            }
        }
    }
    Ok(())
}

fn check(graph: &Graph, view: &View, from: &str, to: &str) -> Result<(), RunError> {
    let refuse = |problem: String| {
        Err(RunError::node(
            to,
            format!("cannot move {from} here: {problem}"),
        ))
    };
    if graph.get(from).is_some_and(|node| node.kind.is_recorded()) {
        return refuse(format!(
            "{from} is still declared; remove one of them, or the $from"
        ));
    }
    if view.record(to).is_some() {
        return refuse("the state has a record at both addresses".to_owned());
    }
    let (Some(record), Some(node)) = (view.record(from), graph.get(to)) else {
        return Ok(());
    };
    // Between two types of resource, the provider decides.
    let (was_data, is_data) = (record.mode == Mode::Data, node.kind == Kind::Data);
    if was_data != is_data || (is_data && record.type_name != node.type_name) {
        let name = |data: bool, name: &str| {
            format!("{} {name}", if data { "data source" } else { "resource" })
        };
        let was = name(was_data, &record.type_name);
        return refuse(format!(
            "the type differs ({was} -> {})",
            name(is_data, &node.type_name)
        ));
    }
    Ok(())
}

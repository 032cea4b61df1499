//! Which record belongs to which newly named node.

use std::collections::{BTreeMap, BTreeSet};

use crate::graph::{Addr, Graph, Kind};
use crate::runtime::{MoveObstacle, Problem, RunError};
use crate::state::{Mode, View};

/// The old address of each node that moves, by its new one.
pub(super) type Moves = BTreeMap<Addr, Addr>;

pub(super) fn find(graph: &Graph, view: &View) -> Result<Moves, RunError> {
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
    let occupied = view.nodes().filter(|node| node.is_occupied());
    let undeclared = occupied
        .map(|node| &node.addr)
        .filter(|addr| graph.get(addr).is_none());
    let undeclared: Vec<&Addr> = undeclared.collect();
    move_groups(graph, &undeclared, &mut moves)?;
    follow_routes(graph, view, &undeclared, &mut moves);

    let mut taken = BTreeMap::new();
    for (to, from) in &moves {
        if let Some(obstacle) = obstacle(graph, view, from, to) {
            let from = from.clone();
            return Err(RunError::node(to, Problem::CannotMove { from, obstacle }));
        }
        if let Some(other) = taken.insert(from, to) {
            let (other, from) = (other.clone(), from.clone());
            return Err(RunError::node(
                to,
                Problem::SharedMoveSource { other, from },
            ));
        }
    }
    Ok(moves)
}

/// Adds the moves that follow from a group's `$from`. A node's own `$from` beats its group's, and
/// an inner group's beats an outer one's.
fn move_groups(graph: &Graph, undeclared: &[&Addr], moves: &mut Moves) -> Result<(), RunError> {
    let mut claimed: BTreeSet<Addr> = moves.values().cloned().collect();
    for (group, old) in graph.moved_groups.iter().rev() {
        for &from in undeclared {
            let Some(to) = from.regrouped(old, group) else {
                continue;
            };
            let declared = graph.get(&to).is_some_and(|node| node.kind.is_recorded());
            // When `a` moves to `a.b`, a record that has already arrived is still inside `a`. If
            // its declaration has been removed since, it is to be destroyed and not moved again.
            let has_arrived = group.is_inside(old) && from.is_inside(group);
            // A node that cannot be listed yet may still turn out to be declared.
            // A module may have its own word on where that record belongs.
            let has_rule = || !graph.route(from).is_empty() || graph.removal(from).is_some();
            if !declared && (has_arrived || !graph.pending.is_empty() || has_rule()) {
                continue;
            }
            if !claimed.insert(from.clone()) {
                continue;
            }
            let from = from.clone();
            if !declared {
                return Err(RunError::node(
                    group,
                    Problem::MoveTargetUndeclared { from, to },
                ));
            }
            if let Some(other) = moves.insert(to.clone(), from.clone()) {
                return Err(RunError::node(&to, Problem::SharedMoveTarget(other, from)));
            }
        }
    }
    Ok(())
}

/// Adds the moves that the root's rules call for. These are written for states that the author has
/// never seen, so a record whose place is taken stays where it is, and is planned for removal.
fn follow_routes(graph: &Graph, view: &View, undeclared: &[&Addr], moves: &mut Moves) {
    let mut routes: Vec<_> = (undeclared.iter().map(|from| (graph.route(from), *from))).collect();
    // Of two records that are bound for one place, the newer is nearer to it.
    routes.sort_by_key(|(route, _)| route.len());
    for (mut route, from) in routes {
        if let Some(to) = route.pop()
            && graph.get(&to).is_some()
            && view.record(&to).is_none()
        {
            moves.entry(to).or_insert_with(|| from.clone());
        }
    }
}

fn obstacle(graph: &Graph, view: &View, from: &Addr, to: &Addr) -> Option<MoveObstacle> {
    if graph.get(from).is_some_and(|node| node.kind.is_recorded()) {
        return Some(MoveObstacle::StillDeclared(from.clone()));
    }
    if view.record(to).is_some() {
        return Some(MoveObstacle::BothRecorded);
    }
    let (record, node) = (view.record(from)?, graph.get(to)?);
    let mode = if node.kind == Kind::Data {
        Mode::Data
    } else {
        Mode::Managed
    };
    // Between two types of resource, the provider decides later.
    let differs =
        record.mode != mode || (mode == Mode::Data && *record.type_name != *node.type_name());
    differs.then(|| MoveObstacle::TypeDiffers {
        recorded: (record.mode, record.type_name.to_string()),
        declared: (mode, node.type_name().to_owned()),
    })
}

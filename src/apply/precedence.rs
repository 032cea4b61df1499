//! Letting the destructions of a type go before its creations, since a new object may have the name
//! of an old one.
//!
//! Some destructions wait for creations, so not all can go first. A destruction's *round* is the
//! most creations in a row that it waits for. A creation waits for the destructions of its type in
//! all rounds before the first one that needs it. Each such wait leads to an earlier round, so they
//! add no cycle, and independent replacements still run side by side.

use std::collections::{BTreeMap, HashMap};

use crate::order;

/// What one task does to the objects of a type.
#[derive(Clone, Copy)]
pub(super) enum Effect<'a> {
    Destroys(&'a str),
    Creates(&'a str),
}

/// Adds the waits to `edges`, by way of gates: new vertices at its end, each of which waits for the
/// destructions of one type up to one round. So the edges grow with the tasks, not with their square.
/// `effects` has the tasks that create or destroy, by position.
pub(super) fn destroy_before_creating(
    edges: &mut Vec<Vec<usize>>,
    effects: &[(usize, Effect<'_>)],
) {
    let Ok(sorted) = order::sorted(edges) else {
        return;
    };
    let (mut creates, mut destroys) = (vec![false; edges.len()], vec![false; edges.len()]);
    for (task, effect) in effects {
        match effect {
            Effect::Creates(_) => creates[*task] = true,
            Effect::Destroys(_) => destroys[*task] = true,
        }
    }
    let mut round = vec![0; edges.len()];
    for &task in &sorted {
        let awaited = edges[task].iter().map(|&other| round[other]);
        round[task] = awaited.max().unwrap_or(0) + usize::from(creates[task]);
    }
    // The first round that has a destruction which waits for the task.
    let mut needed_in = vec![usize::MAX; edges.len()];
    for &task in sorted.iter().rev() {
        if destroys[task] {
            needed_in[task] = round[task];
        }
        for &other in &edges[task] {
            needed_in[other] = needed_in[other].min(needed_in[task]);
        }
    }

    let mut destructions = BTreeMap::<(&str, usize), Vec<usize>>::new();
    for &(task, effect) in effects {
        if let Effect::Destroys(type_name) = effect {
            destructions
                .entry((type_name, round[task]))
                .or_default()
                .push(task);
        }
    }
    let mut gates = HashMap::<&str, BTreeMap<usize, usize>>::new();
    for ((type_name, round), mut awaited) in destructions {
        let of_type = gates.entry(type_name).or_default();
        awaited.extend(of_type.values().next_back());
        of_type.insert(round, edges.len());
        edges.push(awaited);
    }
    for &(task, effect) in effects {
        if let Effect::Creates(type_name) = effect
            && let Some(of_type) = gates.get(type_name)
        {
            let last_before = of_type.range(..needed_in[task]).next_back();
            edges[task].extend(last_before.map(|(_, gate)| gate));
        }
    }
}

//! Which element of an old list is which of a new one.

use std::collections::BTreeMap;
use std::ops::Range;

use pravo_providers::Value;
use similar::Algorithm;

use super::common;

/// Looking for likenesses compares every pair, so past this many pairs it is left out.
const MOST_PAIRS: usize = 10_000;

/// Holds indexes into the old list and the new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    Kept(usize),
    Changed(usize, usize),
    Removed(usize),
    Added(usize),
}

/// In order, so that a reordering shows. Sets arrive sorted, and need nothing else.
pub fn elements(old: &[Value], new: &[Value]) -> Vec<Pairing> {
    let mut numbers = BTreeMap::new();
    // An element with an unknown part equals nothing, so the sides give those different numbers.
    let [old_numbers, new_numbers] = [(old, 1), (new, 2)].map(|(items, side)| {
        let number = |item: &Value| {
            let next = numbers.len();
            let side = if item.is_wholly_known() { 0 } else { side };
            *numbers.entry((side, plain(item))).or_insert(next)
        };
        items.iter().map(number).collect::<Vec<usize>>()
    });
    let kept = common::kept(Algorithm::Myers, &old_numbers, &new_numbers);
    around(&kept, (old.len(), new.len()), |left, came, pairings| {
        pair_alike((old, left), (new, came), pairings);
    })
}

/// Lines are never paired: each is kept, removed or added.
pub fn lines(old: &[&str], new: &[&str]) -> Vec<Pairing> {
    let kept = common::kept(Algorithm::Patience, old, new);
    around(&kept, (old.len(), new.len()), unpaired)
}

/// What is kept, with what `differing` makes of each run in between. `ends` has the two lengths.
fn around(
    kept: &[(usize, usize)],
    ends: (usize, usize),
    differing: impl Fn(Range<usize>, Range<usize>, &mut Vec<Pairing>),
) -> Vec<Pairing> {
    let (mut pairings, mut start) = (Vec::new(), (0, 0));
    for &(from, to) in kept {
        differing(start.0..from, start.1..to, &mut pairings);
        pairings.push(Pairing::Kept(to));
        start = (from + 1, to + 1);
    }
    differing(start.0..ends.0, start.1..ends.1, &mut pairings);
    pairings
}

/// An unknown is the same as nothing, and a dynamic value's type does not count.
pub fn same(left: &Value, right: &Value) -> bool {
    match (left.untagged(), right.untagged()) {
        (Value::Unknown, _) | (_, Value::Unknown) => false,
        (Value::List(left), Value::List(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(a, b)| same(a, b))
        }
        (Value::Map(left), Value::Map(right)) => {
            let mut pairs = left.iter().zip(right);
            left.len() == right.len() && pairs.all(|(a, b)| a.0 == b.0 && same(a.1, b.1))
        }
        (left, right) => left == right,
    }
}

/// Within one run of differences, pairs the objects that are most alike.
fn pair_alike(
    (old, mut left): (&[Value], Range<usize>),
    (new, mut came): (&[Value], Range<usize>),
    pairings: &mut Vec<Pairing>,
) {
    let mut candidates = Vec::new();
    if left.len().saturating_mul(came.len()) <= MOST_PAIRS {
        for (from, to) in (left.clone()).flat_map(|from| came.clone().map(move |to| (from, to))) {
            candidates.extend(likeness(&old[from], &new[to]).map(|score| (score, from, to)));
        }
    }
    candidates.sort_by_key(|&(score, from, to)| (std::cmp::Reverse(score), from, to));
    // The best pairs win, and no pair may cross or share an end with one that has.
    let mut anchors: Vec<(usize, usize)> = Vec::new();
    for (_, from, to) in candidates {
        let fits = |&(a, b): &(usize, usize)| (a < from && b < to) || (a > from && b > to);
        if anchors.iter().all(fits) {
            anchors.push((from, to));
        }
    }
    anchors.sort_unstable();
    for (from, to) in anchors {
        pair_by_position(left.start..from, came.start..to, pairings);
        pairings.push(Pairing::Changed(from, to));
        (left.start, came.start) = (from + 1, to + 1);
    }
    pair_by_position(left, came, pairings);
}

fn pair_by_position(left: Range<usize>, came: Range<usize>, pairings: &mut Vec<Pairing>) {
    if left.len() == came.len() {
        pairings.extend(left.zip(came).map(|(from, to)| Pairing::Changed(from, to)));
    } else {
        unpaired(left, came, pairings);
    }
}

fn unpaired(left: Range<usize>, came: Range<usize>, pairings: &mut Vec<Pairing>) {
    pairings.extend(left.map(Pairing::Removed).chain(came.map(Pairing::Added)));
}

/// How many set attributes two objects share, if that is at least half of those to compare.
fn likeness(old: &Value, new: &Value) -> Option<usize> {
    let (old, new) = (old.as_map()?, new.as_map()?);
    let (mut shared, mut compared) = (0, 0);
    for (key, value) in old.iter().filter(|(_, value)| !value.is_null()) {
        let other = new.get(key);
        shared += usize::from(other.is_some_and(|other| same(value, other)));
        compared += usize::from(!other.is_some_and(Value::is_unknown));
    }
    (shared > 0 && shared * 2 >= compared).then_some(shared)
}

/// Without the types of dynamic values.
fn plain(value: &Value) -> Value {
    match value.untagged() {
        Value::List(items) => Value::List(items.iter().map(plain).collect()),
        Value::Map(entries) => Value::map(entries.iter().map(|(key, entry)| (key, plain(entry)))),
        other => other.clone(),
    }
}

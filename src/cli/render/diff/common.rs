//! What two sequences have in common, found with work that grows little faster than their length.

use std::collections::HashMap;
use std::hash::Hash;

use similar::{Algorithm, DiffTag, capture_diff_slices};

/// The best alignment costs the length times the number of items removed and added, so it is
/// looked for only where there are at most this many.
const MOST_EDITS: usize = 500;

/// The old and the new index of each item that is kept, in order.
pub fn kept<T: Hash + Ord>(algorithm: Algorithm, old: &[T], new: &[T]) -> Vec<(usize, usize)> {
    if let Some(kept) = best(algorithm, old, new) {
        return kept;
    }
    let mut kept = Vec::new();
    let mut start = (0, 0);
    for anchor in anchors(old, new).into_iter().map(Some).chain([None]) {
        let end = anchor.unwrap_or((old.len(), new.len()));
        let (old, new) = (&old[start.0..end.0], &new[start.1..end.1]);
        let between = best(algorithm, old, new).unwrap_or_else(|| common_ends(old, new));
        let moved = |(from, to)| (start.0 + from, start.1 + to);
        kept.extend(between.into_iter().map(moved).chain(anchor));
        start = (end.0 + 1, end.1 + 1);
    }
    kept
}

/// `None` if the sides differ too much.
fn best<T: Hash + Ord>(algorithm: Algorithm, old: &[T], new: &[T]) -> Option<Vec<(usize, usize)>> {
    are_close(old, new).then(|| {
        let operations = capture_diff_slices(algorithm, old, new);
        let runs = operations.iter().map(|operation| operation.as_tag_tuple());
        runs.filter(|(tag, ..)| *tag == DiffTag::Equal)
            .flat_map(|(_, from, to)| from.zip(to))
            .collect()
    })
}

/// Whether [`MOST_EDITS`] turn one side into the other. This is Myers's search, cut off there.
fn are_close<T: Eq>(old: &[T], new: &[T]) -> bool {
    if old.len() + new.len() <= MOST_EDITS {
        return true;
    }
    // For each number of removals among the edits so far, how far into `old` they can lead.
    let mut reach: Vec<usize> = Vec::new();
    for edits in 0..=MOST_EDITS {
        reach.push(0);
        for removals in (0..=edits).rev() {
            let by_removing = removals.checked_sub(1).map_or(0, |fewer| reach[fewer] + 1);
            let mut from = reach[removals].max(by_removing);
            let mut to = from - removals + (edits - removals);
            while from < old.len() && to < new.len() && old[from] == new[to] {
                (from, to) = (from + 1, to + 1);
            }
            if from >= old.len() && to >= new.len() {
                return true;
            }
            reach[removals] = from;
        }
    }
    false
}

/// Of the items that occur once on each side, the most that are in the same order on both.
fn anchors<T: Hash + Eq>(old: &[T], new: &[T]) -> Vec<(usize, usize)> {
    let [in_old, in_new] = [old, new].map(|items| {
        let mut only_place = HashMap::new();
        for (index, item) in items.iter().enumerate() {
            let place = only_place.entry(item);
            place.and_modify(|it| *it = None).or_insert(Some(index));
        }
        only_place
    });
    let places = |item| in_old[item].zip(*in_new.get(item)?);
    let pairs: Vec<(usize, usize)> = old.iter().filter_map(places).collect();

    // This is patience sorting: `ends` has the pair that ends a rising chain of each length lowest.
    let (mut ends, mut predecessors) = (Vec::<usize>::new(), Vec::new());
    for (index, &(_, to)) in pairs.iter().enumerate() {
        let length = ends.partition_point(|&end| pairs[end].1 < to);
        predecessors.push(ends[..length].last().copied());
        match ends.get_mut(length) {
            Some(end) => *end = index,
            None => ends.push(index),
        }
    }
    let chain = std::iter::successors(ends.last().copied(), |&index| predecessors[index]);
    let mut anchors: Vec<_> = chain.map(|index| pairs[index]).collect();
    anchors.reverse();
    anchors
}

/// The items with which both sides start, and those with which both end.
fn common_ends<T: Eq>(old: &[T], new: &[T]) -> Vec<(usize, usize)> {
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let backwards = old[head..].iter().rev().zip(new[head..].iter().rev());
    let tail = backwards.take_while(|(a, b)| a == b).count();
    let tail = (old.len() - tail..old.len()).zip(new.len() - tail..new.len());
    (0..head).zip(0..head).chain(tail).collect()
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::hash::Hasher;

    use super::*;

    const LENGTH: usize = 20_000;

    thread_local!(static COMPARISONS: Cell<usize> = const { Cell::new(0) });

    #[derive(Eq, PartialOrd, Ord)]
    struct Counted(usize);

    impl PartialEq for Counted {
        fn eq(&self, other: &Self) -> bool {
            COMPARISONS.set(COMPARISONS.get() + 1);
            self.0 == other.0
        }
    }

    impl Hash for Counted {
        fn hash<H: Hasher>(&self, state: &mut H) {
            self.0.hash(state);
        }
    }

    /// The item at each index.
    type Side = fn(usize) -> usize;

    #[test]
    fn long_sequences_take_bounded_work_and_keep_what_they_share() {
        let cases: [(&str, Side, Side, usize); 7] = [
            ("rewritten", |i| i, |i| LENGTH + i, 0),
            ("reversed", |i| i, |i| LENGTH - 1 - i, 1),
            ("halves swapped", |i| i, |i| (i + 10_000) % LENGTH, 10_000),
            ("every other", |i| i, |i| i + i % 2 * LENGTH, 10_000),
            (
                "every tenth, among repeats",
                |i| if i % 2 == 0 { 1 } else { i + 1 },
                |i| match i % 10 {
                    5 => LENGTH + i,
                    _ if i % 2 == 0 => 1,
                    _ => i + 1,
                },
                18_000,
            ),
            (
                "few edits, nothing unique",
                |i| i % 7,
                |i| if i % 5000 == 9 { 7 } else { i % 7 },
                LENGTH - 4,
            ),
            (
                "middle rewritten, nothing unique",
                |i| i % 7,
                |i| i % 7 + if (100..19_900).contains(&i) { 7 } else { 0 },
                200,
            ),
        ];
        for (name, old, new, expected) in cases {
            let [old, new] = [old, new].map(|it| Vec::from_iter((0..LENGTH).map(it).map(Counted)));
            for algorithm in [Algorithm::Myers, Algorithm::Patience] {
                COMPARISONS.set(0);
                let kept = kept(algorithm, &old, &new);
                let work = COMPARISONS.get();
                assert!(work < 100 * LENGTH, "{name}: {work} comparisons");
                assert_eq!(kept.len(), expected, "{name}");
                assert!(kept.iter().all(|&(from, to)| old[from] == new[to]));
                assert!(kept.is_sorted_by(|a, b| a.0 < b.0 && a.1 < b.1), "{name}");
            }
        }
    }

    #[test]
    fn sides_are_close_up_to_exactly_the_most_edits() {
        let whole = Vec::from_iter(0..2000);
        for (edits, expected) in [(MOST_EDITS, true), (MOST_EDITS + 1, false)] {
            let mut thinned = whole.clone();
            thinned.retain(|item| item % 3 != 0 || item / 3 >= edits);
            assert_eq!(are_close(&whole, &thinned), expected);
            assert_eq!(are_close(&thinned, &whole), expected);
            assert_eq!(are_close(&whole[edits - 7..], &whole[..1993]), expected);
        }
    }
}

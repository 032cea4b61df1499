//! Dependency order over numbered vertices. `edges[i]` lists the vertices that `i` waits for.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use petgraph::graph::{DiGraph, NodeIndex};

/// Hands out vertices as they become ready, lowest number first.
pub struct Frontier {
    unmet: Vec<usize>,
    waiters: Vec<Vec<usize>>,
    ready: BinaryHeap<Reverse<usize>>,
}

impl Frontier {
    pub fn new(edges: &[Vec<usize>]) -> Self {
        let mut waiters = vec![Vec::new(); edges.len()];
        for (waiter, awaited) in edges.iter().enumerate() {
            awaited
                .iter()
                .for_each(|&vertex| waiters[vertex].push(waiter));
        }
        let free = (0..edges.len()).filter(|&vertex| edges[vertex].is_empty());
        Self {
            unmet: edges.iter().map(Vec::len).collect(),
            ready: free.map(Reverse).collect(),
            waiters,
        }
    }

    pub fn take_ready(&mut self) -> Option<usize> {
        self.ready.pop().map(|Reverse(vertex)| vertex)
    }

    /// Finishing a vertex a second time does nothing.
    pub fn finish(&mut self, vertex: usize) {
        for waiter in std::mem::take(&mut self.waiters[vertex]) {
            self.unmet[waiter] -= 1;
            if self.unmet[waiter] == 0 {
                self.ready.push(Reverse(waiter));
            }
        }
    }
}

/// `roots`, and all that `next` leads to from them.
pub fn reachable<T: Ord + Copy, Next: IntoIterator<Item = T>>(
    roots: impl IntoIterator<Item = T>,
    next: impl Fn(T) -> Next,
) -> BTreeSet<T> {
    let (mut stack, mut found) = (Vec::from_iter(roots), BTreeSet::new());
    while let Some(vertex) = stack.pop() {
        if found.insert(vertex) {
            stack.extend(next(vertex));
        }
    }
    found
}

/// The vertices in an order in which each comes after those that it waits for. If there is no such
/// order, the error holds the vertices of one cycle.
pub fn sorted(edges: &[Vec<usize>]) -> Result<Vec<usize>, Vec<usize>> {
    let mut frontier = Frontier::new(edges);
    let mut sorted = Vec::with_capacity(edges.len());
    while let Some(vertex) = frontier.take_ready() {
        frontier.finish(vertex);
        sorted.push(vertex);
    }
    if sorted.len() == edges.len() {
        return Ok(sorted);
    }
    Err(cycles(edges).into_iter().next().unwrap_or_default())
}

/// The groups of two or more vertices that all wait for each other.
pub fn cycles(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut graph = DiGraph::<(), (), usize>::default();
    edges.iter().for_each(|_| _ = graph.add_node(()));
    for (waiter, awaited) in edges.iter().enumerate() {
        for &vertex in awaited {
            graph.add_edge(NodeIndex::new(waiter), NodeIndex::new(vertex), ());
        }
    }
    let groups = petgraph::algo::kosaraju_scc(&graph).into_iter();
    groups
        .filter(|group| group.len() > 1)
        .map(|group| group.into_iter().map(NodeIndex::index).collect())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorts_dependencies_first_and_otherwise_by_number() {
        assert_eq!(sorted(&[vec![2], vec![], vec![]]), Ok(vec![1, 2, 0]));
    }

    #[test]
    fn a_cycle_leaves_out_those_that_only_wait_for_it() {
        let mut cycle = sorted(&[vec![1], vec![2], vec![1]]).unwrap_err();
        cycle.sort_unstable();
        assert_eq!(cycle, [1, 2]);
    }
}

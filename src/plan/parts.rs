//! Splitting a plan among runners. The split depends on the plan alone.
//!
//! Changes that need each other end up in one part. A hub would tie all of them together, so hubs
//! are taken out and shared: one that many need goes before the parts, and one that needs many goes
//! after them. Shared changes run on one runner, so only as many hubs go as shorten the whole.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap};
use std::num::NonZeroUsize;

use petgraph::unionfind::UnionFind;

use super::Plan;
use super::needs::Needs;
use crate::graph::Addr;

pub struct Split<'a> {
    /// The changes that are each part's own. No part needs another's.
    pub parts: Vec<BTreeSet<&'a Addr>>,
    /// Applied once, by the first runner that needs them.
    pub first: BTreeSet<&'a Addr>,
    /// Applied once, by the runner that finishes the last change that they need.
    pub last: BTreeSet<&'a Addr>,
    needs: Needs<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Side {
    First,
    Last,
}

/// The changes and the nodes that connect them, by number.
struct ChangeGraph<'a> {
    addrs: Vec<&'a Addr>,
    /// One for a change, and zero for a node that only passes a need on.
    weights: Vec<usize>,
    needs: Vec<Vec<usize>>,
    needed_by: Vec<Vec<usize>>,
}

impl<'a> Split<'a> {
    pub fn new(plan: &'a Plan, count: NonZeroUsize) -> Self {
        let changes = plan.counted().map(|change| &change.addr).collect();
        let needs = Needs::with_preferred_order(plan, &changes);
        let graph = ChangeGraph::new(&needs, &changes);
        let mut hubs = graph.hubs();
        hubs.truncate(graph.best_number_of_hubs(&hubs, count.get()));

        let mut split = Self {
            parts: vec![BTreeSet::new(); count.get()],
            first: BTreeSet::new(),
            last: BTreeSet::new(),
            needs,
        };
        for (side, members) in &hubs {
            let shared = if *side == Side::First {
                &mut split.first
            } else {
                &mut split.last
            };
            shared.extend(graph.changes(members));
        }
        let mut groups = Groups::without(&graph, &hubs).into_members();
        groups.sort_by_key(|members| Reverse(graph.weight(members)));
        let mut lightest: BinaryHeap<_> = (0..count.get()).map(|part| Reverse((0, part))).collect();
        for members in &groups {
            if let Some(Reverse((_, part))) = lightest.pop() {
                split.parts[part].extend(graph.changes(members));
                lightest.push(Reverse((split.parts[part].len(), part)));
            }
        }
        split
    }

    /// The shared changes that must come before part `index`, counted from zero.
    pub fn needed_by(&self, index: usize) -> BTreeSet<&'a Addr> {
        let needed = self.needs.closure(self.parts[index].iter().copied());
        needed.intersection(&self.first).copied().collect()
    }

    /// The shared changes that wait for no part, given which changes are still to be applied.
    pub fn unblocked(&self, is_pending: impl Fn(&Addr) -> bool) -> BTreeSet<&'a Addr> {
        let unfinished = self
            .parts
            .iter()
            .flatten()
            .copied()
            .filter(|addr| is_pending(addr));
        let blocked = self.needs.reversed().closure(unfinished);
        let shared = self.first.union(&self.last).copied();
        shared.filter(|addr| !blocked.contains(addr)).collect()
    }
}

/// A hub, with all that has to be shared along with it.
type Hub = (Side, Vec<usize>);

impl<'a> ChangeGraph<'a> {
    fn new(needs: &Needs<'a>, changes: &BTreeSet<&'a Addr>) -> Self {
        // A node that needs no change, as is so for most providers, ties no changes together.
        let connected = needs.reversed().closure(changes.iter().copied());
        let addrs: Vec<&Addr> = connected.into_iter().collect();
        let index: HashMap<&Addr, usize> = addrs.iter().copied().zip(0..).collect();
        let mut graph = Self {
            weights: addrs
                .iter()
                .map(|addr| usize::from(changes.contains(addr)))
                .collect(),
            needs: vec![Vec::new(); addrs.len()],
            needed_by: vec![Vec::new(); addrs.len()],
            addrs,
        };
        for (vertex, addr) in graph.addrs.iter().enumerate() {
            let needed: BTreeSet<usize> = needs
                .of(addr)
                .filter_map(|a| index.get(a).copied())
                .collect();
            for other in needed {
                graph.needs[vertex].push(other);
                graph.needed_by[other].push(vertex);
            }
        }
        graph
    }

    /// The possible hubs, starting with the one that has the most edges.
    fn hubs(&self) -> Vec<Hub> {
        let mut candidates = Vec::new();
        for vertex in 0..self.addrs.len() {
            candidates.push((Reverse(self.needed_by[vertex].len()), Side::First, vertex));
            candidates.push((Reverse(self.needs[vertex].len()), Side::Last, vertex));
        }
        candidates.retain(|(Reverse(degree), ..)| *degree > 1);
        candidates.sort_unstable();
        let mut taken = vec![false; self.addrs.len()];
        let mut hubs = Vec::new();
        for (_, side, hub) in candidates {
            let onward = if side == Side::First {
                &self.needs
            } else {
                &self.needed_by
            };
            let (mut stack, mut members) = (vec![hub], Vec::new());
            while let Some(vertex) = stack.pop() {
                if !std::mem::replace(&mut taken[vertex], true) {
                    members.push(vertex);
                    stack.extend(&onward[vertex]);
                }
            }
            hubs.extend((!members.is_empty()).then_some((side, members)));
        }
        hubs
    }

    /// How many of `hubs` to share for the shortest apply. It starts with all of them shared and
    /// adds them back in reverse order, so one pass gives the length for every number.
    fn best_number_of_hubs(&self, hubs: &[Hub], parts: usize) -> usize {
        let total: usize = self.weights.iter().sum();
        let mut shared: usize = hubs.iter().map(|(_, members)| self.weight(members)).sum();
        let mut groups = Groups::without(self, hubs);
        let length = |shared: usize, heaviest: usize| {
            shared + heaviest.max((total - shared).div_ceil(parts))
        };
        let mut best = (length(shared, groups.heaviest), hubs.len());
        for (number, (_, members)) in hubs.iter().enumerate().rev() {
            members.iter().for_each(|&vertex| groups.add(vertex));
            shared -= self.weight(members);
            best = best.min((length(shared, groups.heaviest), number));
        }
        best.1
    }

    fn weight(&self, members: &[usize]) -> usize {
        members.iter().map(|&vertex| self.weights[vertex]).sum()
    }

    fn changes(&self, members: &[usize]) -> impl Iterator<Item = &'a Addr> {
        let changes = members.iter().filter(|&&vertex| self.weights[vertex] > 0);
        changes.map(|&vertex| self.addrs[vertex])
    }
}

/// The connected groups among the vertices added so far.
struct Groups<'t> {
    graph: &'t ChangeGraph<'t>,
    present: Vec<bool>,
    sets: UnionFind<usize>,
    weights: Vec<usize>,
    heaviest: usize,
}

impl<'t> Groups<'t> {
    fn without(graph: &'t ChangeGraph<'t>, hubs: &[Hub]) -> Self {
        let size = graph.addrs.len();
        let mut groups = Self {
            graph,
            present: vec![false; size],
            sets: UnionFind::new(size),
            weights: graph.weights.clone(),
            heaviest: 0,
        };
        let shared: BTreeSet<usize> = hubs
            .iter()
            .flat_map(|(_, members)| members)
            .copied()
            .collect();
        (0..size)
            .filter(|vertex| !shared.contains(vertex))
            .for_each(|vertex| groups.add(vertex));
        groups
    }

    fn add(&mut self, vertex: usize) {
        self.present[vertex] = true;
        for &other in self.graph.needs[vertex]
            .iter()
            .chain(&self.graph.needed_by[vertex])
        {
            let (ours, theirs) = (self.sets.find_mut(vertex), self.sets.find_mut(other));
            if self.present[other] && self.sets.union(ours, theirs) {
                let joined = self.weights[ours] + self.weights[theirs];
                self.weights[self.sets.find_mut(vertex)] = joined;
            }
        }
        self.heaviest = self.heaviest.max(self.weights[self.sets.find_mut(vertex)]);
    }

    /// In the order of each group's first address.
    fn into_members(mut self) -> Vec<Vec<usize>> {
        let (mut position, mut groups) = (HashMap::new(), Vec::<Vec<usize>>::new());
        for vertex in (0..self.present.len()).filter(|&vertex| self.present[vertex]) {
            let position = *position
                .entry(self.sets.find_mut(vertex))
                .or_insert(groups.len());
            groups.resize_with(groups.len().max(position + 1), Vec::new);
            groups[position].push(vertex);
        }
        groups
    }
}

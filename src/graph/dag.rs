//! The nodes of a root in dependency order, and the walks over their edges.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Addr, Instance, Kind, Node, Position, Refactoring, Removal, SpecError};
use crate::order;

/// The nodes that a root is known to have so far.
#[derive(Debug, Default)]
pub struct Graph {
    /// Each node comes after all that it depends on.
    nodes: Vec<Rc<Node>>,
    by_addr: FxHashMap<Addr, usize>,
    by_former_addr: FxHashMap<Addr, usize>,
    /// Where more nodes may appear.
    pub pending: Vec<Pending>,
    /// For each group that says that it has moved, its former address.
    pub moved_groups: BTreeMap<Addr, Addr>,
    pub refactoring: Option<Rc<dyn Refactoring>>,
}

/// A group whose nodes cannot be listed until some results are known.
#[derive(Clone, Debug)]
pub struct Pending {
    /// `None` if it is the root itself.
    pub group: Option<Addr>,
    /// The nodes whose results it waits for.
    pub nodes: Vec<Addr>,
    /// The values that it waits for, as the root's language writes them.
    pub values: Vec<String>,
    pub position: Option<Position>,
    /// Why it cannot be listed, if the language has its own report of that.
    pub report: Option<SpecError>,
}

impl Pending {
    /// What messages call the group.
    pub fn name(&self) -> &str {
        group_name(self.group.as_ref())
    }

    /// Whether a node at `addr` may turn out to be among its nodes.
    pub fn may_hold(&self, addr: &Addr) -> bool {
        self.group.as_ref().is_none_or(|group| group.covers(addr))
    }

    /// The error for a plan that cannot do without its nodes.
    pub fn error(&self) -> SpecError {
        self.report
            .clone()
            .unwrap_or_else(|| SpecError::UnknownSet {
                group: self.group.clone(),
                waits_for: self.values.clone(),
                position: self.position.clone(),
            })
    }
}

pub(super) fn group_name(group: Option<&Addr>) -> &str {
    group.map_or("the root", Addr::as_str)
}

impl Graph {
    /// Orders `nodes`, which are given in declaration order, and fills in their `recorded_inputs`.
    /// Fails if they depend on each other in a cycle.
    pub fn new(nodes: Vec<Node>, pending: Vec<Pending>) -> Result<Self, SpecError> {
        let edges = edges_among(&nodes.iter().collect::<Vec<_>>());
        let sorted = order::sorted(&edges).map_err(|cycle| {
            let mut addrs: Vec<Addr> = cycle.iter().map(|&i| nodes[i].addr.clone()).collect();
            addrs.sort();
            SpecError::Cycle(addrs)
        })?;
        let mut unplaced: Vec<Option<Node>> = nodes.into_iter().map(Some).collect();
        let mut graph = Self {
            pending,
            ..Self::default()
        };
        for mut node in sorted.into_iter().filter_map(|i| unplaced[i].take()) {
            let mut inputs = BTreeSet::new();
            for dependency in node.depends_on.iter().filter_map(|addr| graph.get(addr)) {
                if dependency.kind.is_recorded() {
                    inputs.insert(dependency.addr.clone());
                } else {
                    inputs.extend(dependency.recorded_inputs.iter().cloned());
                }
            }
            node.recorded_inputs = inputs.into_iter().collect();
            graph.by_addr.insert(node.addr.clone(), graph.nodes.len());
            if let Some(from) = &node.lifecycle.from {
                graph.by_former_addr.insert(from.clone(), graph.nodes.len());
            }
            graph.nodes.push(Rc::new(node));
        }
        Ok(graph)
    }

    /// Every node, dependencies first.
    pub fn nodes(&self) -> &[Rc<Node>] {
        &self.nodes
    }

    pub fn get(&self, addr: &Addr) -> Option<&Rc<Node>> {
        self.by_addr.get(addr).map(|&index| &self.nodes[index])
    }

    /// The resource or data source that a record at `addr` belongs to. That is the one at the same
    /// address, or else the one that the record moves to, by itself or with its group.
    pub fn owner_of_record(&self, addr: &Addr) -> Option<&Rc<Node>> {
        let moved_alone = || {
            let index = self.by_former_addr.get(addr)?;
            Some(&self.nodes[*index])
        };
        // In reverse order an inner group comes before the group that holds it.
        let moved_with_group = || {
            let mut groups = self.moved_groups.iter().rev();
            groups.find_map(|(group, former)| self.get(&addr.regrouped(former, group)?))
        };
        let unmoved = self.get(addr).filter(|node| node.kind.is_recorded());
        unmoved
            .or_else(moved_alone)
            .or_else(moved_with_group)
            .or_else(|| self.get(self.route(addr).last()?))
            .filter(|node| node.kind.is_recorded())
    }

    /// See [`Refactoring::route`].
    pub fn route(&self, addr: &Addr) -> Vec<Addr> {
        (self.refactoring.as_ref()).map_or_else(Vec::new, |rules| rules.route(addr))
    }

    /// See [`Refactoring::removal`].
    pub fn removal(&self, addr: &Addr) -> Option<Removal> {
        self.refactoring.as_ref()?.removal(addr)
    }

    /// Whether the root gives the record at `addr` `prevent_destroy`. `None` if it says nothing.
    pub fn is_protected(&self, addr: &Addr) -> Option<bool> {
        match self.owner_of_record(addr) {
            Some(owner) => Some(owner.lifecycle.prevent_destroy),
            None if self.removal(addr).is_some() => Some(false),
            None => self.refactoring.as_ref()?.is_protected(addr),
        }
    }

    pub fn count(&self, kind: Kind) -> usize {
        self.nodes.iter().filter(|node| node.kind == kind).count()
    }

    /// The declared providers, without their aliases.
    pub fn instances(&self) -> impl Iterator<Item = &Rc<Instance>> {
        (self.nodes.iter())
            .filter_map(|node| node.instance.as_ref().filter(|own| own.addr == node.addr))
    }

    /// The nodes at `roots` and all that they depend on, dependencies first.
    pub fn upstream<'a>(&self, roots: impl IntoIterator<Item = &'a Addr>) -> Vec<Rc<Node>> {
        let index_of = |addr: &Addr| self.by_addr.get(addr).copied();
        let found = order::reachable(roots.into_iter().filter_map(index_of), |index| {
            self.nodes[index].depends_on.iter().filter_map(index_of)
        });
        found.into_iter().map(|i| self.nodes[i].clone()).collect()
    }

    /// `roots` and all that depends on them.
    pub fn downstream(&self, mut roots: HashSet<Addr>) -> HashSet<Addr> {
        for node in &self.nodes {
            if node.depends_on.iter().any(|addr| roots.contains(addr)) {
                roots.insert(node.addr.clone());
            }
        }
        roots
    }

    /// The nodes whose results would let more nodes be listed.
    pub fn awaited(&self) -> impl Iterator<Item = &Addr> {
        self.pending.iter().flat_map(|pending| &pending.nodes)
    }

    /// Fails if some nodes still cannot be listed.
    pub fn ensure_complete(&self) -> Result<(), SpecError> {
        (self.pending.first()).map_or(Ok(()), |pending| Err(pending.error()))
    }

    /// For each of `nodes`, the indexes in `nodes` of those that it depends on.
    pub fn edges(nodes: &[Rc<Node>]) -> Vec<Vec<usize>> {
        edges_among(&nodes.iter().map(AsRef::as_ref).collect::<Vec<_>>())
    }
}

fn edges_among(nodes: &[&Node]) -> Vec<Vec<usize>> {
    let index: FxHashMap<&Addr, usize> = nodes.iter().map(|node| &node.addr).zip(0..).collect();
    let edges_of = |node: &&Node| {
        let known = node.depends_on.iter().filter_map(|addr| index.get(addr));
        known.copied().collect()
    };
    nodes.iter().map(edges_of).collect()
}

//! The nodes of a root and the edges between them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use pravo_cue::{NodeId, Position, Read};

use super::{Instance, Lifecycle, SpecError};
use crate::order;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Provider,
    Resource,
    Data,
    Ephemeral,
    Call,
    Output,
    Env,
    SecretEnv,
    RemoteOutputs,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub(super) id: NodeId,
    pub addr: String,
    pub kind: Kind,
    /// The resource type or function name; empty for other kinds.
    pub type_name: String,
    /// The provider that runs it. For a provider, itself or the one that it is an alias of.
    pub instance: Option<Rc<Instance>>,
    pub lifecycle: Lifecycle,
    /// The nodes that it reads, and its provider. Sorted.
    pub depends_on: Vec<String>,
    /// The resources and data sources that it reads, directly or through other kinds. Sorted.
    pub recorded_inputs: Vec<String>,
    /// What its existence and its address were computed from, and where it is declared.
    pub(super) listed_by: Vec<Read>,
    pub(super) position: Option<Position>,
}

/// A place whose nodes cannot be listed until some results are known.
#[derive(Clone, Debug)]
pub struct Pending {
    pub addr: String,
    pub nodes: Vec<String>,
    /// The values waited for, as a person would name them.
    pub values: Vec<String>,
    pub(super) reads: Vec<Read>,
    pub position: Option<Position>,
}

#[derive(Debug, Default)]
pub struct Graph {
    /// Each node comes after all that it depends on.
    nodes: Vec<Rc<Node>>,
    by_addr: HashMap<String, usize>,
    by_former_addr: HashMap<String, usize>,
    by_id: HashMap<NodeId, usize>,
    pub pending: Vec<Pending>,
    /// The former address of each group that has a `$from`.
    pub moved_groups: BTreeMap<String, String>,
}

impl Pending {
    pub fn name(&self) -> &str {
        match self.addr.as_str() {
            "" => "the root",
            addr => addr,
        }
    }
}

impl Kind {
    pub(super) fn parse(kind: &str) -> Option<Self> {
        Some(match kind {
            "provider" => Self::Provider,
            "resource" => Self::Resource,
            "data" => Self::Data,
            "ephemeral" => Self::Ephemeral,
            "call" => Self::Call,
            "output" => Self::Output,
            "env" => Self::Env,
            "secret_env" => Self::SecretEnv,
            "remote_outputs" => Self::RemoteOutputs,
            _ => return None,
        })
    }

    /// Whether the state has a record of such a node.
    pub fn is_recorded(self) -> bool {
        matches!(self, Self::Resource | Self::Data)
    }

    /// What people call it, and the definition of a provider that holds its types.
    pub(super) fn family(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Resource => Some(("resource", "#Resource")),
            Self::Data => Some(("data source", "#Data")),
            Self::Ephemeral => Some(("ephemeral resource", "#Ephemeral")),
            Self::Call => Some(("function call", "#Function")),
            _ => None,
        }
    }
}

impl Graph {
    /// Orders `nodes`, which are in declaration order, and fills in their `recorded_inputs`.
    pub(super) fn new(nodes: Vec<Node>, pending: Vec<Pending>) -> Result<Self, SpecError> {
        let edges = edges_among(&nodes.iter().collect::<Vec<_>>());
        let sorted = order::sorted(&edges).map_err(|cycle| {
            let mut addrs: Vec<String> = cycle.iter().map(|&i| nodes[i].addr.clone()).collect();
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
            graph.by_id.insert(node.id, graph.nodes.len());
            graph.nodes.push(Rc::new(node));
        }
        Ok(graph)
    }

    /// Dependencies first.
    pub fn nodes(&self) -> &[Rc<Node>] {
        &self.nodes
    }

    pub fn get(&self, addr: &str) -> Option<&Rc<Node>> {
        self.by_addr.get(addr).map(|&index| &self.nodes[index])
    }

    pub(super) fn addr_of(&self, id: NodeId) -> Option<&str> {
        let index = *self.by_id.get(&id)?;
        Some(&self.nodes[index].addr)
    }

    /// The node that a record at `addr` belongs to: the one there, or the one that it moves to.
    pub fn heir(&self, addr: &str) -> Option<&Rc<Node>> {
        let in_group = || {
            self.moved_groups.iter().rev().find_map(|(group, old)| {
                let rest = addr
                    .strip_prefix(old)
                    .filter(|rest| rest.starts_with(['.', '[']))?;
                self.get(&format!("{group}{rest}"))
            })
        };
        let named = || {
            self.by_former_addr
                .get(addr)
                .map(|&index| &self.nodes[index])
        };
        let own = self.get(addr).filter(|node| node.kind.is_recorded());
        own.or_else(named)
            .or_else(in_group)
            .filter(|node| node.kind.is_recorded())
    }

    pub fn count(&self, kind: Kind) -> usize {
        self.nodes.iter().filter(|node| node.kind == kind).count()
    }

    /// The provider structs, without aliases.
    pub fn instances(&self) -> impl Iterator<Item = &Rc<Instance>> {
        (self.nodes.iter())
            .filter_map(|node| node.instance.as_ref().filter(|own| own.addr == node.addr))
    }

    /// `roots` and all that they depend on, dependencies first.
    pub fn upstream<'a>(&self, roots: impl IntoIterator<Item = &'a str>) -> Vec<Rc<Node>> {
        let index_of = |addr: &str| self.by_addr.get(addr).copied();
        let found = order::reachable(roots.into_iter().filter_map(index_of), |index| {
            self.nodes[index]
                .depends_on
                .iter()
                .filter_map(|addr| index_of(addr))
        });
        found.into_iter().map(|i| self.nodes[i].clone()).collect()
    }

    /// `roots` and all that depends on them.
    pub fn downstream(&self, mut roots: HashSet<String>) -> HashSet<String> {
        for node in &self.nodes {
            if node.depends_on.iter().any(|addr| roots.contains(addr)) {
                roots.insert(node.addr.clone());
            }
        }
        roots
    }

    /// The nodes whose results would let more nodes be listed.
    pub fn awaited(&self) -> impl Iterator<Item = &str> {
        (self.pending.iter()).flat_map(|pending| pending.nodes.iter().map(String::as_str))
    }

    /// An error if some nodes still cannot be listed.
    pub fn ensure_complete(&self) -> Result<(), SpecError> {
        self.pending.first().map_or(Ok(()), |pending| {
            Err(SpecError::UnknownSet {
                addr: pending.name().to_owned(),
                waits_for: pending.values.join(", "),
                position: pending.position.clone(),
            })
        })
    }

    /// For each of `nodes`, the positions in `nodes` of those that it depends on.
    pub fn edges(nodes: &[Rc<Node>]) -> Vec<Vec<usize>> {
        edges_among(&nodes.iter().map(AsRef::as_ref).collect::<Vec<_>>())
    }
}

fn edges_among(nodes: &[&Node]) -> Vec<Vec<usize>> {
    let addrs = nodes.iter().map(|node| node.addr.as_str());
    let index: HashMap<&str, usize> = addrs.zip(0..).collect();
    let edges_of = |node: &&Node| {
        let known = node
            .depends_on
            .iter()
            .filter_map(|addr| index.get(addr.as_str()));
        known.copied().collect()
    };
    nodes.iter().map(edges_of).collect()
}

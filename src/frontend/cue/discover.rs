//! Building the graph from the structs that carry a `$kind`.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use pravo_cue::{Discovery, Errors, Evaluator, Inputs, NodeId, Origin, Read};
use rustc_hash::FxHashMap;

use super::CueSpec;
use super::address::{addr_of, node_addr};
use super::error::{MissingProvider, graph_position, invalid};
use super::fields::{field, text};
use super::instances::Instances;
use super::lifecycle::{self, check_names_nodes, former_address};
use super::spec::{MODULE, OUTPUTS};
use crate::graph::{
    Addr, Graph, Instance, Kind, Lifecycle, Node, Pending, Position, Spec, SpecError,
};
use crate::stopwatch::{log_phase, now};

/// The most faulty nodes to report at once: enough to act on, and few enough to read.
const MOST_ERRORS: usize = 20;
/// The `$kind` of a call of one of OpenTofu's functions.
const FUNCTION: &str = "function";

/// The address of each node that the evaluator has listed.
#[derive(Default)]
pub(super) struct Addrs(FxHashMap<NodeId, Addr>);

impl Addrs {
    /// The node that `read` is of. Each output of a module is a node of its own.
    pub fn of(&self, read: &Read) -> Option<Addr> {
        let addr = self.0.get(&read.node)?;
        Some(match output_read_by(read) {
            Some(name) => addr.field(OUTPUTS).field(name),
            None => addr.clone(),
        })
    }
}

/// The output of a module, if `read` is of just one.
pub(super) fn output_read_by(read: &Read) -> Option<&str> {
    read.field
        .as_ref()?
        .strip_prefix(OUTPUTS)?
        .strip_prefix('.')
}

/// What links the graph to the evaluator. It is kept beside the graph, which knows no language.
#[derive(Default)]
pub(super) struct Declarations {
    /// Entries are never removed, because a caller may still hold a node of an earlier graph.
    by_addr: FxHashMap<Addr, Declaration>,
    /// The nodes of the latest graph.
    pub addrs: Addrs,
    /// What each of the latest graph's pending groups waits for, in the same order as those.
    pub pending_reads: Vec<Vec<Read>>,
}

/// One node as the evaluator knows it.
pub(super) struct Declaration {
    pub id: NodeId,
    /// What the node's existence and its address were computed from.
    pub address_reads: Vec<Read>,
    pub position: Option<Position>,
}

impl Declarations {
    /// The declaration of a node that is or was in the graph.
    pub fn of(&self, addr: &Addr) -> &Declaration {
        &self.by_addr[addr]
    }
}

impl CueSpec {
    /// Replaces the graph and its declarations. After an error, both are as they were.
    pub(super) fn rebuild_graph(&self) -> Result<(), SpecError> {
        let started = now();
        let discovery = self.evaluator.borrow_mut().discover();
        let mut discovery = discovery.map_err(|errors| self.evaluation_error(&errors))?;
        let addrs = discovery
            .nodes
            .iter()
            .map(|found| (found.id, node_addr(found)));
        let addrs = Addrs(addrs.collect());

        let mut providers = Vec::new();
        for found in discovery.nodes.iter().filter(|n| n.kind == "provider") {
            providers.push((found, self.evaluate(found, Evaluator::inputs)?));
        }
        let instances = Instances::new(&providers)?;

        let earlier = self.graph();
        let mut nodes = Vec::with_capacity(discovery.nodes.len());
        let (mut declared, mut failures) = (Vec::with_capacity(nodes.capacity()), Vec::new());
        // Each is dropped as its node is made, since this is when a run takes the most memory.
        for found in std::mem::take(&mut discovery.nodes) {
            let inputs = match self.evaluate(&found, Evaluator::outline) {
                Ok(inputs) => inputs,
                // Readers of a faulty node repeat its error.
                Err(SpecError::Evaluation(text)) if failures.contains(&text) => continue,
                Err(SpecError::Evaluation(text)) if failures.len() < MOST_ERRORS => {
                    failures.push(text);
                    continue;
                }
                Err(SpecError::Evaluation(_)) => break,
                Err(error) => return Err(error),
            };
            if failures.is_empty() {
                let node = node(&found, &inputs, &instances, &addrs, &earlier)?;
                if node.kind == Kind::Output {
                    self.check_sensitive(found.id, &node.addr)?;
                }
                declared.push((node.addr.clone(), declaration(&found, &inputs)));
                nodes.push(node);
            }
        }
        if !failures.is_empty() {
            return Err(SpecError::Evaluation(failures.join("\n")));
        }
        let mut graph = Graph::new(nodes, pending(&discovery, &addrs))?;
        graph.moved_groups = moved_groups(&discovery, &graph)?;

        *self.graph.borrow_mut() = Rc::new(graph);
        let mut declarations = self.declarations.borrow_mut();
        declarations.by_addr.extend(declared);
        declarations.addrs = addrs;
        declarations.pending_reads = (discovery.pending.into_iter())
            .map(|group| group.waits_for)
            .collect();
        log_phase("evaluate the graph", started);
        Ok(())
    }

    /// The fields of a node that the evaluator's method `select` gives.
    fn evaluate(
        &self,
        found: &pravo_cue::Node,
        select: fn(&mut Evaluator, NodeId) -> Result<Inputs, Errors>,
    ) -> Result<Inputs, SpecError> {
        if let Origin::NotSupplied(path) = &found.selected_from {
            return Err(MissingProvider::NotSupplied(path.clone()).into());
        }
        let inputs = select(&mut self.evaluator.borrow_mut(), found.id);
        inputs.map_err(|errors| self.evaluation_error(&errors))
    }
}

fn declaration(found: &pravo_cue::Node, inputs: &Inputs) -> Declaration {
    Declaration {
        id: found.id,
        address_reads: field(&inputs.fields, "$kind").map_or(Vec::new(), |kind| kind.reads.clone()),
        position: found.position.as_ref().map(graph_position),
    }
}

fn node(
    found: &pravo_cue::Node,
    inputs: &Inputs,
    instances: &Instances,
    addrs: &Addrs,
    earlier: &Graph,
) -> Result<Node, SpecError> {
    let addr = &addrs.0[&found.id];
    let invalid = |problem: String| invalid(addr, problem, found.position.as_ref());
    let kind = parse_kind(&found.kind)
        .ok_or_else(|| invalid(format!("pravo knows no $kind {:?}", found.kind)))?;
    if let Some(nested) = inputs.nested.first() {
        return Err(invalid(format!("nodes cannot nest, but it holds {nested}")));
    }
    check_names_nodes(addr.as_str(), &inputs.fields, "$depends_on")?;
    let provider_type = text(&inputs.fields, "$type");
    let instance = instance(found, kind, provider_type, instances)?;

    let reads = inputs.reads.iter().filter_map(|read| addrs.of(read));
    let mut depends_on: BTreeSet<Addr> = reads.collect();
    // A function runs on a provider that is not configured, so a call need not wait for it.
    if kind != Kind::Call {
        depends_on.extend(instance.as_ref().map(|provider| provider.addr.clone()));
    }
    depends_on.extend(
        earlier
            .get(addr)
            .iter()
            .flat_map(|node| node.depends_on.clone()),
    );
    depends_on.remove(addr);
    Ok(Node {
        addr: addr.clone(),
        kind,
        provider_type: provider_type.map(str::to_owned),
        lifecycle: if kind.is_recorded() {
            lifecycle::read(addr, &inputs.fields, addrs)?.shared()
        } else {
            Lifecycle::default().shared()
        },
        depends_on: depends_on.into_iter().collect(),
        recorded_inputs: Vec::new(),
        instance,
    })
}

fn parse_kind(kind: &str) -> Option<Kind> {
    Some(match kind {
        "provider" => Kind::Provider,
        "resource" => Kind::Resource,
        "data" => Kind::Data,
        "ephemeral" => Kind::Ephemeral,
        "call" | FUNCTION => Kind::Call,
        MODULE => Kind::Link,
        "output" => Kind::Output,
        "env" => Kind::Env,
        "secret_env" => Kind::SecretEnv,
        "remote_outputs" => Kind::RemoteOutputs,
        _ => return None,
    })
}

/// The provider that runs a node, which is the one that its definition was selected from.
fn instance(
    found: &pravo_cue::Node,
    kind: Kind,
    provider_type: Option<&str>,
    instances: &Instances,
) -> Result<Option<Rc<Instance>>, MissingProvider> {
    let definition = match kind {
        Kind::Resource => "#Resource",
        Kind::Data => "#Data",
        Kind::Ephemeral => "#Ephemeral",
        Kind::Call if found.kind == FUNCTION => return Ok(None),
        Kind::Call => "#Function",
        Kind::Provider => return Ok(instances.get(found.id)),
        Kind::Output | Kind::Env | Kind::SecretEnv | Kind::RemoteOutputs | Kind::Link => {
            return Ok(None);
        }
    };
    let provider = match found.selected_from {
        Origin::Node(provider) => instances.get(provider),
        _ => None,
    };
    provider
        .map(Some)
        .ok_or_else(|| MissingProvider::NotDeclared {
            addr: node_addr(found),
            noun: kind.noun(),
            definition,
            type_name: provider_type.unwrap_or_default().to_owned(),
        })
}

fn pending(discovery: &Discovery, addrs: &Addrs) -> Vec<Pending> {
    let name = |read: &Read| {
        let addr = addrs.of(read)?;
        Some(match &read.field {
            Some(field) if output_read_by(read).is_none() => {
                format!("{addr}.{}", pravo_cue::label(field))
            }
            _ => addr.to_string(),
        })
    };
    (discovery.pending.iter())
        .map(|group| Pending {
            report: None,
            group: addr_of(&group.address),
            nodes: (group.waits_for.iter())
                .filter_map(|read| addrs.of(read))
                .collect(),
            values: group.waits_for.iter().filter_map(name).collect(),
            position: group.position.as_ref().map(graph_position),
        })
        .collect()
}

/// The former address of each group that has a `$from`.
fn moved_groups(discovery: &Discovery, graph: &Graph) -> Result<BTreeMap<Addr, Addr>, SpecError> {
    let recorded = graph
        .nodes()
        .iter()
        .filter(|node| node.kind.is_recorded() || node.kind == Kind::Link);
    // A pending group counts as a member, since it may turn out to hold resources.
    let pending = graph
        .pending
        .iter()
        .filter_map(|pending| pending.group.as_ref());
    let members = recorded.map(|node| &node.addr).chain(pending);
    let mut groups = BTreeMap::new();
    for group in &discovery.moved {
        let (addr, position) = (addr_of(&group.address), group.position.as_ref());
        let path =
            (addr.as_ref()).map_or_else(|| Addr::of_field("$from"), |addr| addr.field("$from"));
        let refuse = |problem| Err(invalid(&path, problem, position));
        let Some(from) = &group.from else {
            return refuse("must be a concrete string, known before anything runs");
        };
        let Some(addr) = addr else {
            return refuse("the root itself cannot move");
        };
        if !(members.clone()).any(|member| *member == addr || member.is_inside(&addr)) {
            return refuse("the group is empty: it holds no resource or data source to move");
        }
        let from = former_address(&addr, from, position)?;
        groups.insert(addr, from);
    }
    Ok(groups)
}

//! From the structs that carry `$kind` to the graph.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::time::Instant;

use pravo_cue::{Discovery, Errors, Evaluator, Input, Inputs, NodeId, Origin, Read, Shape};

use super::graph::Pending;
use super::instances::Instances;
use super::lifecycle::{check_names_nodes, former_address};
use super::{Graph, Instance, Kind, Lifecycle, Node, Spec, SpecError};
use crate::events::log_phase;

/// So many are enough to act on, and few enough to read.
const MOST_ERRORS: usize = 20;

impl Spec {
    /// Lists the nodes and their edges again: results can reveal more of both. Edges that were
    /// found earlier stay.
    pub fn discover(&self) -> Result<(), SpecError> {
        let started = Instant::now();
        let discovery = self.evaluator.borrow_mut().discover();
        let discovery = discovery.map_err(|errors| self.evaluation_error(&errors))?;
        let addrs: HashMap<NodeId, String> = (discovery.nodes.iter())
            .map(|found| (found.id, found.address.to_string()))
            .collect();

        let mut providers = Vec::new();
        for found in discovery.nodes.iter().filter(|n| n.kind == "provider") {
            providers.push((found, self.inputs(found, Evaluator::inputs)?));
        }
        let instances = Instances::new(&providers)?;

        let earlier = self.graph();
        let (mut nodes, mut failures) = (Vec::new(), Vec::new());
        for found in &discovery.nodes {
            let inputs = match self.inputs(found, Evaluator::outline) {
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
                nodes.push(node(found, &inputs, &instances, &addrs, &earlier)?);
            }
        }
        if !failures.is_empty() {
            return Err(SpecError::Evaluation(failures.join("\n")));
        }
        let mut graph = Graph::new(nodes, pending(&discovery, &addrs))?;
        graph.moved_groups = moved_groups(&discovery, &graph)?;
        *self.graph.borrow_mut() = Rc::new(graph);
        log_phase("evaluate the graph", started);
        Ok(())
    }

    fn inputs(
        &self,
        found: &pravo_cue::Node,
        which: fn(&mut Evaluator, NodeId) -> Result<Inputs, Errors>,
    ) -> Result<Inputs, SpecError> {
        if let Origin::NotSupplied(path) = &found.selected_from {
            return Err(SpecError::ProviderNotSupplied(path.clone()));
        }
        let inputs = which(&mut self.evaluator.borrow_mut(), found.id);
        inputs.map_err(|errors| self.evaluation_error(&errors))
    }
}

fn node(
    found: &pravo_cue::Node,
    inputs: &Inputs,
    instances: &Instances,
    addrs: &HashMap<NodeId, String>,
    earlier: &Graph,
) -> Result<Node, SpecError> {
    let addr = found.address.to_string();
    let invalid = |problem: String| SpecError::invalid(&addr, problem, found.position.as_ref());
    let kind = Kind::parse(&found.kind)
        .ok_or_else(|| invalid(format!("pravo knows no $kind {:?}", found.kind)))?;
    if let Some(nested) = inputs.nested.first() {
        return Err(invalid(format!("nodes cannot nest, but it holds {nested}")));
    }
    check_names_nodes(&addr, &inputs.fields, "$depends_on")?;
    let type_name = text(&inputs.fields, "$type").unwrap_or_default().to_owned();
    let instance = instance(found, kind, &type_name, instances)?;

    let reads = inputs.reads.iter().filter_map(|read| addrs.get(&read.node));
    let mut depends_on: BTreeSet<&String> = reads.collect();
    // Functions run on a provider that is not configured.
    depends_on.extend(
        instance
            .iter()
            .filter(|_| kind != Kind::Call)
            .map(|i| &i.addr),
    );
    depends_on.extend(earlier.get(&addr).iter().flat_map(|node| &node.depends_on));
    depends_on.remove(&addr);
    Ok(Node {
        id: found.id,
        kind,
        type_name,
        lifecycle: if kind.is_recorded() {
            Lifecycle::read(&addr, &inputs.fields, addrs)?
        } else {
            Lifecycle::default()
        },
        depends_on: depends_on.into_iter().cloned().collect(),
        recorded_inputs: Vec::new(),
        listed_by: field(&inputs.fields, "$kind").map_or(Vec::new(), |kind| kind.reads.clone()),
        position: found.position.clone(),
        instance: instance.clone(),
        addr,
    })
}

fn instance(
    found: &pravo_cue::Node,
    kind: Kind,
    type_name: &str,
    instances: &Instances,
) -> Result<Option<Rc<Instance>>, SpecError> {
    let Some((noun, family)) = kind.family() else {
        return Ok(instances.get(found.id));
    };
    let provider = match found.selected_from {
        Origin::Node(provider) => instances.get(provider),
        _ => None,
    };
    provider.map(Some).ok_or_else(|| SpecError::NoProvider {
        addr: found.address.to_string(),
        noun,
        family,
        type_name: type_name.to_owned(),
    })
}

fn pending(discovery: &Discovery, addrs: &HashMap<NodeId, String>) -> Vec<Pending> {
    let name = |read: &Read| {
        let addr = addrs.get(&read.node)?;
        Some(match &read.field {
            Some(field) => format!("{addr}.{}", pravo_cue::label(field)),
            None => addr.clone(),
        })
    };
    (discovery.pending.iter())
        .map(|place| Pending {
            addr: place.address.to_string(),
            nodes: (place.waits_for.iter())
                .filter_map(|read| addrs.get(&read.node).cloned())
                .collect(),
            values: place.waits_for.iter().filter_map(name).collect(),
            reads: place.waits_for.clone(),
            position: place.position.clone(),
        })
        .collect()
}

fn moved_groups(
    discovery: &Discovery,
    graph: &Graph,
) -> Result<BTreeMap<String, String>, SpecError> {
    let recorded = graph.nodes().iter().filter(|node| node.kind.is_recorded());
    let members = recorded.map(|node| &node.addr);
    let members = members.chain(graph.pending.iter().map(|place| &place.addr));
    let mut groups = BTreeMap::new();
    for group in &discovery.moved {
        let (addr, position) = (group.address.to_string(), group.position.as_ref());
        let place = match addr.as_str() {
            "" => "$from".to_owned(),
            addr => format!("{addr}.$from"),
        };
        let invalid = |problem| Err(SpecError::invalid(&place, problem, position));
        let Some(from) = &group.from else {
            return invalid("must be a concrete string, known before anything runs");
        };
        let holds = |member: &String| {
            let rest = member.strip_prefix(&addr);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        if addr.is_empty() {
            return invalid("the root itself cannot move");
        } else if !members.clone().any(holds) {
            return invalid("the group is empty: it holds no resource or data source to move");
        }
        let from = former_address(&addr, from, position)?;
        groups.insert(addr, from);
    }
    Ok(groups)
}

pub(super) fn field<'a>(fields: &'a [(String, Input)], name: &str) -> Option<&'a Input> {
    declared(fields, name).filter(|input| !matches!(input.shape, Shape::Unset))
}

/// Also if it is only a type, as a field is whose tag was not given.
fn declared<'a>(fields: &'a [(String, Input)], name: &str) -> Option<&'a Input> {
    let (_, input) = fields.iter().find(|(label, _)| label == name)?;
    Some(input)
}

pub(super) fn text<'a>(fields: &'a [(String, Input)], name: &str) -> Option<&'a str> {
    match &field(fields, name)?.shape {
        Shape::String(text) => Some(text),
        _ => None,
    }
}

/// A string that must be known before anything runs, if it is given at all.
pub(super) fn literal(
    owner: &str,
    fields: &[(String, Input)],
    name: &str,
) -> Result<Option<String>, SpecError> {
    match declared(fields, name) {
        None => Ok(None),
        Some(input) => match &input.shape {
            Shape::String(text) => Ok(Some(text.clone())),
            _ => Err(not_literal(owner, name, "string", input)),
        },
    }
}

/// The same, for a bool.
pub(super) fn flag(
    owner: &str,
    fields: &[(String, Input)],
    name: &str,
) -> Result<Option<bool>, SpecError> {
    match declared(fields, name) {
        None => Ok(None),
        Some(input) => match input.shape {
            Shape::Bool(flag) => Ok(Some(flag)),
            _ => Err(not_literal(owner, name, "bool", input)),
        },
    }
}

pub(super) fn not_literal(owner: &str, name: &str, wanted: &str, input: &Input) -> SpecError {
    let problem = format!("must be a concrete {wanted}, known before anything runs");
    SpecError::invalid(format!("{owner}.{name}"), problem, input.position.as_ref())
}

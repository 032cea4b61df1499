//! One `pravo.#Module`: what it says, and how addresses inside it are spelt outside.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use pravo_cue::{Input, NodeId, Read, Shape};
use pravo_providers::Value;

use crate::frontend::cue::CueSpec;
use crate::frontend::cue::error::{graph_position, invalid};
use crate::frontend::cue::fields::{declared, field, literal, not_literal};
use crate::frontend::cue::lifecycle::{IMPORT, check_names_nodes, former_address};
use crate::frontend::cue::spec::{INPUTS, OUTPUTS};
use crate::frontend::hcl::hosted::{Guest, ModuleName, Part};
use crate::graph::{Addr, Instance, Node, Position, Refactoring, Removal, Spec, SpecError};

pub(super) struct Call {
    pub addr: Addr,
    pub name: ModuleName,
    pub guest: Rc<Guest>,
    pub arguments: RefCell<Rc<Arguments>>,
    /// The outputs as CUE sees them.
    pub outputs: RefCell<BTreeMap<String, Value>>,
    /// For each input that has a link, all that it has ever read.
    pub links: RefCell<BTreeMap<String, BTreeSet<Addr>>>,
}

/// The fields of a call, but for its inputs. Keys that reach inside are the module's addresses.
pub(super) struct Arguments {
    pub id: NodeId,
    pub name: ModuleName,
    pub position: Option<Position>,
    /// By the name that the module has for each.
    pub providers: Vec<(String, Rc<Instance>)>,
    /// What all that is in the module waits for.
    pub awaited: Vec<Addr>,
    /// What the nodes at or inside an address wait for besides.
    pub awaited_inside: Vec<(Addr, Vec<Addr>)>,
    pub from: Option<Addr>,
    pub from_inside: BTreeMap<Addr, Addr>,
    pub imported: BTreeSet<Addr>,
}

/// The `moved` and `removed` blocks and the protected resources of all modules.
pub(super) struct ModuleRefactorings {
    pub calls: BTreeMap<Addr, Rc<Call>>,
    pub moved_groups: BTreeMap<Addr, Addr>,
}

#[derive(Debug, thiserror::Error)]
#[error("in the module {0}:\n{1}")]
struct InModule(Addr, SpecError);

impl Call {
    pub fn new(node: &Node, guest: Rc<Guest>, arguments: Arguments) -> Self {
        Self {
            addr: node.addr.clone(),
            name: arguments.name.clone(),
            guest,
            arguments: RefCell::new(Rc::new(arguments)),
            outputs: RefCell::default(),
            links: RefCell::default(),
        }
    }

    pub fn arguments(&self) -> Rc<Arguments> {
        self.arguments.borrow().clone()
    }

    pub fn input_addr(&self, name: &str) -> Addr {
        self.addr.field(INPUTS).field(name)
    }

    /// The address in the root of what the module calls `inner`.
    pub fn outer(&self, inner: &Addr) -> Addr {
        match Part::of(inner) {
            Part::Input(name) => self.input_addr(name),
            Part::Output(name) => self.addr.field(OUTPUTS).field(name),
            Part::Other => Addr::from_stored(&format!("{}.{inner}", self.addr)),
        }
    }

    /// An error of the module's own, which names a line of its files and not the call.
    pub fn error(&self, error: SpecError) -> SpecError {
        SpecError::Language(Arc::new(InModule(self.addr.clone(), error)))
    }
}

/// The module that holds `addr`, or that a record at `addr` is yet to move into, and the address
/// as that module has it.
pub(super) fn module_containing(
    calls: &BTreeMap<Addr, Rc<Call>>,
    moved_groups: &BTreeMap<Addr, Addr>,
    addr: &Addr,
) -> Option<(Rc<Call>, Addr)> {
    let holder = |addr: &Addr| {
        let call = addr.groups().find_map(|group| calls.get(&group))?;
        let inner = addr.as_str()[call.addr.as_str().len()..].strip_prefix('.')?;
        Some((call.clone(), Addr::from_opentofu(inner)))
    };
    let moved_alone = |call: &Rc<Call>| {
        let arguments = call.arguments();
        let (inner, _) = arguments
            .from_inside
            .iter()
            .find(|(_, from)| *from == addr)?;
        Some((call.clone(), inner.clone()))
    };
    let mut groups = moved_groups.iter().rev();
    (holder(addr).or_else(|| calls.values().find_map(moved_alone)))
        .or_else(|| groups.find_map(|(group, former)| holder(&addr.regrouped(former, group)?)))
}

impl fmt::Debug for ModuleRefactorings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("ModuleRefactorings")
            .finish_non_exhaustive()
    }
}

impl Refactoring for ModuleRefactorings {
    fn route(&self, addr: &Addr) -> Vec<Addr> {
        let route = |(call, inner): (Rc<Call>, Addr)| {
            let route = call.guest.spec.graph().route(&inner);
            route.iter().map(|addr| call.outer(addr)).collect()
        };
        module_containing(&self.calls, &self.moved_groups, addr)
            .map(route)
            .unwrap_or_default()
    }

    fn removal(&self, addr: &Addr) -> Option<Removal> {
        let (call, inner) = module_containing(&self.calls, &self.moved_groups, addr)?;
        call.guest.spec.graph().removal(&inner)
    }

    fn is_protected(&self, addr: &Addr) -> Option<bool> {
        let (call, inner) = module_containing(&self.calls, &self.moved_groups, addr)?;
        call.guest.spec.graph().is_protected(&inner)
    }
}

/// All that `input` and its parts were computed from.
pub(super) fn deep_reads(input: &Input) -> Vec<Read> {
    let inner: Vec<Read> = match &input.shape {
        Shape::List(items) => items.iter().flat_map(deep_reads).collect(),
        Shape::Struct(fields) => (fields.iter().flat_map(|(_, it)| deep_reads(it))).collect(),
        _ => Vec::new(),
    };
    [&input.reads[..], &inner].concat()
}

/// The fields of `input`, if it is a struct.
pub(super) fn entries(input: Option<&Input>) -> &[(String, Input)] {
    match input.map(|input| &input.shape) {
        Some(Shape::Struct(fields)) => fields,
        _ => &[],
    }
}

impl CueSpec {
    pub(super) fn addrs_read(&self, reads: &[Read]) -> Vec<Addr> {
        let declarations = self.declarations.borrow();
        let addrs = reads.iter().filter_map(|read| declarations.addrs.of(read));
        addrs.collect()
    }

    pub(super) fn module_arguments(&self, node: &Node) -> Result<Arguments, SpecError> {
        let (addr, id) = (&node.addr, self.id_of(node));
        let fields = self.evaluator.borrow_mut().inputs(id);
        let fields = (fields.map_err(|errors| self.evaluation_error(&errors))?).fields;
        let text = |name| literal(addr.as_str(), &fields, name);
        let position = field(&fields, "source").and_then(|input| input.position.as_ref());
        let inside = |name| entries(field(&fields, name)).iter();
        let awaited = |input: &Input| self.addrs_read(&deep_reads(input));

        let mut arguments = Arguments {
            id,
            name: ModuleName {
                source: text("source")?.unwrap_or_default(),
                version: text("version")?,
            },
            position: position.map(graph_position),
            providers: Vec::new(),
            awaited: field(&fields, "$kind").map(awaited).unwrap_or_default(),
            awaited_inside: (inside("$depends_on").chain(inside(IMPORT)))
                .map(|(key, input)| (Addr::from_opentofu(key), awaited(input)))
                .collect(),
            from: None,
            from_inside: BTreeMap::new(),
            imported: (inside(IMPORT).map(|(key, _)| Addr::from_opentofu(key))).collect(),
        };
        let lists = match field(&fields, "$depends_on") {
            Some(node) if field(entries(Some(node)), "$kind").is_some() => vec![node],
            Some(input) if matches!(input.shape, Shape::Struct(_)) => {
                inside("$depends_on").map(|(_, list)| list).collect()
            }
            other => Vec::from_iter(other),
        };
        let may_be_list = |it: &&Input| matches!(it.shape, Shape::List(_) | Shape::Unknown);
        if let Some(other) = lists.into_iter().find(|it| !may_be_list(it)) {
            let problem = "must be a list of references, such as [db], or such lists by addresses \
                           inside the module";
            return Err(invalid(
                addr.field("$depends_on"),
                problem,
                other.position.as_ref(),
            ));
        }
        match field(&fields, "$depends_on") {
            Some(input) if matches!(input.shape, Shape::Struct(_)) => {
                arguments.awaited.extend(self.addrs_read(&input.reads));
            }
            other => arguments
                .awaited
                .extend(other.into_iter().flat_map(awaited)),
        }
        for (key, _) in inside("$depends_on") {
            let lists = entries(field(&fields, "$depends_on"));
            check_names_nodes(addr.field("$depends_on").as_str(), lists, key)?;
        }
        let former = |own: &Addr, input: &Input| match &input.shape {
            Shape::String(from) => former_address(own, from, input.position.as_ref()),
            _ => Err(not_literal(addr.as_str(), "$from", "string", input)),
        };
        match declared(&fields, "$from") {
            Some(input) if !matches!(input.shape, Shape::Struct(_)) => {
                arguments.from = Some(former(addr, input)?);
            }
            _ => {
                for (key, input) in inside("$from") {
                    let from = former(&Addr::from_stored(&format!("{addr}.{key}")), input)?;
                    arguments.from_inside.insert(Addr::from_opentofu(key), from);
                }
            }
        }
        for (name, input) in inside("providers") {
            let instance = self.provider_read_by(input).ok_or_else(|| {
                let problem = "must be one of the root's providers, such as $aws";
                invalid(
                    addr.field("providers").field(name),
                    problem,
                    input.position.as_ref(),
                )
            })?;
            arguments.providers.push((name.clone(), instance));
        }
        Ok(arguments)
    }

    fn provider_read_by(&self, input: &Input) -> Option<Rc<Instance>> {
        let (graph, kind) = (self.graph(), field(entries(Some(input)), "$kind")?);
        let whole = input.reads.iter().filter(|read| read.field.is_none());
        let addrs = self.addrs_read(&Vec::from_iter(whole.cloned()));
        let nodes = addrs.iter().filter_map(|addr| graph.get(addr));
        let mut providers = nodes.filter(|node| node.kind == crate::graph::Kind::Provider);
        let is_provider = matches!(&kind.shape, Shape::String(kind) if kind == "provider");
        match (providers.next(), providers.next()) {
            (Some(only), None) if is_provider => only.instance.clone(),
            _ => None,
        }
    }
}

//! One graph from that of CUE and those of the modules.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use super::call::{Call, ModuleRefactorings};
use super::{Composite, Owner};
use crate::collect::CollectBTree;
use crate::frontend::cue::error::invalid_at;
use crate::frontend::cue::spec::OUTPUTS;
use crate::graph::{Addr, Graph, Instance, Kind, Lifecycle, Node, Pending, Spec, SpecError, join};
use crate::suggestion::closest;

pub(super) struct Assembly<'a> {
    composite: &'a Composite,
    own: Rc<Graph>,
    /// All that the nodes and the pending groups of CUE read.
    read: BTreeSet<Addr>,
    nodes: Vec<Node>,
    /// The groups and the nodes of modules that cannot be listed, and then what depends on them.
    pending: Vec<Pending>,
    implied: BTreeMap<Addr, Rc<Instance>>,
}

/// The root's instance for each provider of one module, by the module's address for it.
type Providers = HashMap<Addr, Rc<Instance>>;

impl<'a> Assembly<'a> {
    pub fn run(composite: &'a Composite, calls: &[Rc<Call>]) -> Result<Graph, SpecError> {
        let own = composite.cue.graph();
        let edges = own.nodes().iter().flat_map(|node| &node.depends_on);
        let mut assembly = Self {
            composite,
            read: edges.chain(own.awaited()).cloned().collect(),
            own: own.clone(),
            nodes: Vec::new(),
            pending: Vec::new(),
            implied: BTreeMap::new(),
        };
        let calls: BTreeMap<Addr, Rc<Call>> = (calls.iter())
            .map(|call| (call.addr.clone(), call.clone()))
            .collect_btree();
        for node in own.nodes() {
            match calls.get(&node.addr) {
                Some(call) => assembly.add_module(node, call)?,
                None => assembly.nodes.push(Node::clone(node)),
            }
        }
        assembly.defer_readers_of_pending_groups();
        let listed: BTreeSet<Addr> = assembly.nodes.iter().map(|it| it.addr.clone()).collect();
        for node in &mut assembly.nodes {
            // CUE has an edge to an output that it asked for before it knew that there is none.
            node.depends_on.retain(|addr| listed.contains(addr));
            node.depends_on.sort();
            node.depends_on.dedup();
        }
        assembly.pending.extend(own.pending.iter().cloned());
        let mut graph = Graph::new(assembly.nodes, assembly.pending)?;
        graph.moved_groups.clone_from(&own.moved_groups);
        for (addr, call) in &calls {
            (graph.moved_groups).extend(call.arguments().from.clone().map(|it| (addr.clone(), it)));
        }
        graph.refactoring = Some(Rc::new(ModuleRefactorings {
            moved_groups: graph.moved_groups.clone(),
            calls,
        }));
        Ok(graph)
    }

    fn add(&mut self, node: Node, owner: Owner) {
        (self.composite.owners.borrow_mut()).insert(node.addr.clone(), owner);
        self.nodes.push(node);
    }

    /// `whole` is the node that CUE has for the module. It stays only if something reads that.
    fn add_module(&mut self, whole: &Node, call: &Rc<Call>) -> Result<(), SpecError> {
        let (inner, first) = (call.guest.spec.graph(), self.nodes.len());
        check_keys(call, &inner)?;
        let providers = self.providers_of(call, &inner)?;
        let is_read_whole = self.read.contains(&call.addr);
        for (name, reads) in call.links.borrow().iter() {
            let link = Node {
                depends_on: reads.iter().cloned().collect(),
                ..Node::bare(call.input_addr(name), Kind::Link)
            };
            self.add(link, Owner::Input(call.clone(), name.clone()));
        }
        for node in inner.nodes() {
            let own = node.instance.as_ref().filter(|own| own.addr == node.addr);
            if own.is_some_and(|own| call.guest.expects(own)) {
                continue;
            }
            let outer = outer_node(call, node, &providers);
            match node.kind {
                Kind::Output if !is_read_whole && !self.read.contains(&outer.addr) => {}
                Kind::Output => self.add(outer, Owner::Output(call.clone(), node.clone())),
                _ => self.add(outer, Owner::Module(call.clone(), node.clone())),
            }
        }
        let first_pending = self.pending.len();
        for group in &inner.pending {
            let addr = group.group.as_ref().map(|addr| call.outer(addr));
            self.pending.push(Pending {
                group: Some(addr.unwrap_or_else(|| call.addr.field(OUTPUTS))),
                nodes: group.nodes.iter().map(|addr| call.outer(addr)).collect(),
                report: Some(call.error(group.error())),
                ..group.clone()
            });
        }
        if is_read_whole {
            let mut whole = whole.clone();
            let unlisted = self.pending[first_pending..]
                .iter()
                .flat_map(|it| &it.group);
            let parts = self.nodes[first..].iter().map(|node| &node.addr);
            whole.depends_on.extend(parts.chain(unlisted).cloned());
            self.nodes.push(whole);
        }
        Ok(())
    }

    fn providers_of(&mut self, call: &Call, inner: &Graph) -> Result<Providers, SpecError> {
        let (arguments, mut providers) = (call.arguments(), Providers::new());
        let refuse = |problem: String| {
            invalid_at(
                call.addr.field("providers"),
                problem,
                arguments.position.clone(),
            )
        };
        for (name, instance) in &arguments.providers {
            let (source, addr) = call.guest.provider_named(name);
            let own = inner.instances().find(|own| own.addr == addr);
            if !own.is_some_and(|own| call.guest.expects(own)) {
                return Err(refuse(format!("the module takes no provider {name}")));
            } else if source != instance.source {
                let (wanted, given) = (source.short(), instance.source.short());
                return Err(refuse(format!("{name} must be {wanted}, and is {given}")));
            }
            providers.insert(addr, instance.clone());
        }
        let users = inner
            .nodes()
            .iter()
            .filter(|node| node.kind != Kind::Provider);
        for own in users.filter_map(|node| node.instance.as_ref()) {
            if !providers.contains_key(&own.addr) && call.guest.expects(own) {
                let instance = self.default_for(own).map_err(refuse)?;
                providers.insert(own.addr.clone(), instance);
            }
        }
        for own in inner.instances().filter(|own| !call.guest.expects(own)) {
            let instance = Instance {
                addr: call.outer(&own.addr),
                key: format!("{}:{}", call.addr, own.key).into(),
                ..Instance::clone(own)
            };
            providers.insert(own.addr.clone(), Rc::new(instance));
        }
        Ok(providers)
    }

    /// The instance for a provider of a module that the call says nothing of.
    fn default_for(&mut self, wanted: &Instance) -> Result<Rc<Instance>, String> {
        let (own, source) = (self.own.clone(), &wanted.source);
        let declared = Vec::from_iter(own.instances().filter(|it| it.source == *source));
        let (name, short) = (&wanted.key, source.short());
        match declared[..] {
            // A module has an alias in order to reach another place than its default does.
            [only] if !name.contains('.') => return Ok(only.clone()),
            _ if !self.composite.library.takes_configuration(source) => {}
            [] => {
                return Err(format!(
                    "the module needs {short}, and the root declares none"
                ));
            }
            _ => {
                let choices = join(declared.iter().map(|it| &it.addr), ", ");
                return Err(format!("say which of {choices} the module gets as {name}"));
            }
        }
        let addr = Addr::from_opentofu(&format!("provider[\"{source}\"]"));
        if !self.implied.contains_key(&addr) {
            let instance = Rc::new(Instance {
                addr: addr.clone(),
                key: source.type_name().into(),
                ..wanted.clone()
            });
            let node = Node {
                instance: Some(instance.clone()),
                ..Node::bare(addr.clone(), Kind::Provider)
            };
            self.add(node, Owner::Implied);
            self.implied.insert(addr.clone(), instance);
        }
        Ok(self.implied[&addr].clone())
    }

    /// A node is listed only once all of its edges are, or it could be evaluated too early.
    fn defer_readers_of_pending_groups(&mut self) {
        let mut readers: HashMap<&Addr, Vec<&Addr>> = HashMap::new();
        for node in self.nodes.iter().filter(|_| !self.pending.is_empty()) {
            (node.depends_on.iter()).for_each(|it| readers.entry(it).or_default().push(&node.addr));
        }
        let groups = self.pending.iter().flat_map(|it| it.group.clone());
        let (mut unlisted, mut next): (BTreeSet<Addr>, _) = (groups.collect(), 0);
        while let Some(cause) = self.pending.get(next).cloned() {
            let own = cause.group.as_ref().and_then(|group| readers.get(group));
            for &reader in own.into_iter().flatten() {
                if unlisted.insert(reader.clone()) {
                    let group = Some(reader.clone());
                    self.pending.push(Pending {
                        group,
                        ..cause.clone()
                    });
                }
            }
            next += 1;
        }
        self.nodes.retain(|node| !unlisted.contains(&node.addr));
        // The first is the one that a plan reports, so it must be a cause and not a consequence.
        (self.pending).sort_by_key(|it| it.nodes.iter().any(|addr| unlisted.contains(addr)));
    }
}

fn outer_node(call: &Call, inner: &Node, providers: &Providers) -> Node {
    let arguments = call.arguments();
    let outer =
        |addr: &Addr| (providers.get(addr)).map_or_else(|| call.outer(addr), |it| it.addr.clone());
    let inside = arguments.awaited_inside.iter();
    let inside = inside.filter(|(group, _)| group.covers(&inner.addr));
    let awaited = (arguments.awaited.iter()).chain(inside.flat_map(|(_, awaited)| awaited));
    let awaited: Vec<Addr> = awaited.cloned().collect();
    let mut lifecycle = Lifecycle::clone(&inner.lifecycle);
    lifecycle.from = arguments.from_inside.get(&inner.addr).cloned();
    for trigger in &mut lifecycle.replace_triggered_by {
        trigger.addr = outer(&trigger.addr);
    }
    // With `$depends_on`, a read waits for all that it depends on, as one in CUE does.
    let awaits = lifecycle.awaits.take().filter(|_| awaited.is_empty());
    lifecycle.awaits = awaits.map(|addrs| addrs.iter().map(outer).collect());
    let kind = if inner.kind == Kind::Output {
        Kind::Link
    } else {
        inner.kind
    };
    Node {
        provider_type: inner.provider_type.clone(),
        instance: (inner.instance.as_ref()).and_then(|own| providers.get(&own.addr).cloned()),
        lifecycle: lifecycle.shared(),
        depends_on: inner.depends_on.iter().map(outer).chain(awaited).collect(),
        ..Node::bare(call.outer(&inner.addr), kind)
    }
}

/// Refuses a key of `$from`, `$import` or `$depends_on` that names nothing in the module.
fn check_keys(call: &Call, inner: &Graph) -> Result<(), SpecError> {
    let arguments = call.arguments();
    let recorded = || {
        let nodes = inner.nodes().iter().filter(|node| node.kind.is_recorded());
        nodes.map(|node| &node.addr)
    };
    let exact = (arguments.from_inside.keys().chain(&arguments.imported)).map(|key| (key, true));
    let groups = arguments.awaited_inside.iter().map(|(key, _)| (key, false));
    for (key, is_exact) in exact.chain(groups) {
        let is_named = |addr: &Addr| key == addr || (!is_exact && key.covers(addr));
        let mut unlisted = inner.pending.iter().flat_map(|it| &it.group);
        if !recorded().any(is_named) && !unlisted.any(|it| it.covers(key) || key.covers(it)) {
            let meant = closest(key.as_str(), recorded());
            let meant = meant
                .map(|it| format!(", but it has {it}"))
                .unwrap_or_default();
            let problem = format!("the module has no resource {key}{meant}");
            return Err(invalid_at(&call.addr, problem, arguments.position.clone()));
        }
    }
    Ok(())
}

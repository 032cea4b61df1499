//! Listing the nodes of a root, as far as the results so far allow.
//!
//! A node is listed only once all of its edges are, so a listed node never turns out to have been
//! evaluated too early. The others are pending.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use pravo_hcl::module::{InstanceKey, Mode, Resource, ResourceName, Target};
use pravo_hcl::{Diagnostics, Expression, Reference, Selector, Str, Traversal, Type};

use super::bindings::{Binding, Chooser};
use super::blueprint::{ResourceBlock, path_into};
use super::edges::{Edges, Obstacle};
use super::evaluation::Evaluation;
use super::expansion::MOST_INSTANCES;
use super::frame::Frame;
use super::instance::{Block, Member, ModuleInstance, Shared, Subject};
use super::{position, to_provider};
use crate::frontend::hcl::built_in::REMOTE_STATE;
use crate::frontend::hcl::error::spec_error;
use crate::frontend::hcl::tree::is_built_in;
use crate::graph::{Addr, Graph, Instance, Kind, Lifecycle, Node, Pending, SpecError, Trigger};
use crate::order;

/// What a node stands for.
#[derive(Clone)]
pub struct Declaration {
    pub module: Rc<ModuleInstance>,
    pub what: Declared,
}

#[derive(Clone)]
pub enum Declared {
    /// A resource of any mode, or a provider.
    Member(Member),
    Output(Str),
}

pub struct Discovery<'a> {
    evaluation: &'a Evaluation,
    declarations: &'a mut HashMap<Addr, Declaration>,
    nodes: Vec<Node>,
    /// The groups and the nodes that cannot be listed.
    obstructed: Vec<(Addr, Rc<Obstacle>)>,
    /// For a node that is read during a plan, the nodes whose whole upstream it must wait for.
    awaited_in_depth: HashMap<Addr, Vec<Addr>>,
    providers: HashMap<(String, usize, Option<InstanceKey>), Rc<Instance>>,
    instances: usize,
}

impl<'a> Discovery<'a> {
    pub fn run(
        evaluation: &'a Evaluation,
        declarations: &'a mut HashMap<Addr, Declaration>,
    ) -> Result<Graph, SpecError> {
        let mut discovery = Self {
            evaluation,
            declarations,
            nodes: Vec::new(),
            obstructed: Vec::new(),
            awaited_in_depth: HashMap::new(),
            providers: HashMap::new(),
            instances: 0,
        };
        let root = &evaluation.root;
        discovery.add_module(root)?;
        for name in root.module().outputs.keys() {
            let edges = evaluation.edges(root, Shared::Of(Subject::Output(name.clone())));
            let node = Node::bare(Addr::from_opentofu(name), Kind::Output);
            discovery.add(
                root,
                Declared::Output(name.clone()),
                node,
                Edges::clone(&edges),
            );
        }
        discovery.widen_awaits();
        let pending = discovery.set_aside()?;
        Graph::new(discovery.nodes, pending)
    }

    fn add_module(&mut self, module: &Rc<ModuleInstance>) -> Result<(), SpecError> {
        for index in 0..module.blueprint.providers.len() {
            let group = module.blueprint.providers[index].instance(None).addr;
            for member in self.members(module, Block::Provider(index), || group)? {
                self.add_provider(module, index, member);
            }
        }
        for (name, block) in &module.blueprint.resources {
            let group = || module.slot(name, None).addr.clone();
            for member in self.members(module, Block::Resource(name.clone()), group)? {
                self.add_resource(module, &module.module().resources[name], block, member);
            }
        }
        for name in module.blueprint.children.keys() {
            let group = || Addr::from_opentofu(&format!("{}module.{name}", module.prefix));
            for member in self.members(module, Block::Call(name.clone()), group)? {
                self.add_module(&self.evaluation.child(module, name, member.key.as_ref()))?;
            }
        }
        Ok(())
    }

    /// The instances of a block. If they cannot be listed, its `group` is pending.
    fn members(
        &mut self,
        module: &Rc<ModuleInstance>,
        block: Block,
        group: impl FnOnce() -> Addr,
    ) -> Result<Vec<Member>, SpecError> {
        let (group, keys) = (group(), self.evaluation.listed_keys(module, &block));
        self.instances += keys.len();
        if self.instances > MOST_INSTANCES {
            return Err(SpecError::Invalid {
                path: group.to_string(),
                problem: format!(
                    "a root may have {MOST_INSTANCES} instances of resources and modules"
                ),
                position: None,
            });
        }
        if keys.is_empty() {
            let edges = self
                .evaluation
                .edges(module, Shared::Expansion(block.clone()));
            (self.obstructed).extend(edges.obstacle.clone().map(|obstacle| (group, obstacle)));
        }
        let member = |key| Member {
            block: block.clone(),
            key,
        };
        Ok(keys.into_iter().map(member).collect())
    }

    fn add(&mut self, module: &Rc<ModuleInstance>, what: Declared, mut node: Node, edges: Edges) {
        let Edges { nodes, obstacle } = edges.sorted();
        node.depends_on = nodes;
        (self.obstructed).extend(obstacle.map(|obstacle| (node.addr.clone(), obstacle)));
        let module = module.clone();
        (self.declarations).insert(node.addr.clone(), Declaration { module, what });
        self.nodes.push(node);
    }

    fn add_provider(&mut self, module: &Rc<ModuleInstance>, index: usize, member: Member) {
        let block = &module.blueprint.providers[index];
        let key = (module.blueprint.prefix.clone(), index, member.key.clone());
        // The instances of a repeated module share the providers that it declares, which are empty.
        if self.providers.contains_key(&key) {
            return;
        }
        let instance = Rc::new(block.instance(member.key.as_ref()));
        self.providers.insert(key, instance.clone());
        let mut edges = Edges::default();
        self.evaluation.add_repetition(module, &member, &mut edges);
        if let Some(decoder) = &block.decoder {
            let frame = self.evaluation.frame(module).within(&member);
            frame.add_references(&decoder.uses().references, &mut edges);
        }
        let node = Node {
            instance: Some(instance.clone()),
            ..Node::bare(instance.addr.clone(), Kind::Provider)
        };
        self.add(module, Declared::Member(member), node, edges);
    }

    fn add_resource(
        &mut self,
        module: &Rc<ModuleInstance>,
        resource: &Resource,
        block: &ResourceBlock,
        member: Member,
    ) {
        let (evaluation, name) = (self.evaluation, &resource.name);
        let addr = module.slot(name, member.key.as_ref()).addr.clone();
        let frame = evaluation.frame(module).within(&member);
        let mut edges = Edges::clone(&evaluation.edges(module, Shared::Start));
        evaluation.add_repetition(module, &member, &mut edges);
        frame.add_resource(name, &mut edges);
        self.add_import_edges(module, resource, &addr, &mut edges);
        let instance = self.provider(frame, &block.binding, &mut edges);
        edges
            .nodes
            .extend(instance.iter().map(|it| it.addr.clone()));

        let kind = match name.mode {
            Mode::Managed => Kind::Resource,
            Mode::Data if name.ty == REMOTE_STATE && is_built_in(&block.binding.source) => {
                Kind::RemoteOutputs
            }
            Mode::Data => Kind::Data,
            Mode::Ephemeral => Kind::Ephemeral,
        };
        let lifecycle = match kind {
            Kind::Resource => Lifecycle {
                create_before_destroy: block.creates_first.get(),
                prevent_destroy: resource.lifecycle.prevent_destroy,
                ignore_changes: block.ignore_changes.clone(),
                replace_triggered_by: (resource.lifecycle.replace_triggered_by.iter())
                    .flat_map(|reference| triggers(frame, reference))
                    .collect(),
                ..Lifecycle::default()
            },
            _ => Lifecycle {
                awaits: Some(self.awaits(frame, resource, block, &addr, &edges)),
                is_advisory: resource.check.is_some(),
                ..Lifecycle::default()
            },
        };
        let node = Node {
            provider_type: Some(name.ty.to_string()),
            instance,
            lifecycle: lifecycle.shared(),
            ..Node::bare(addr, kind)
        };
        self.add(module, Declared::Member(member), node, edges);
    }

    fn add_import_edges(
        &self,
        module: &ModuleInstance,
        resource: &Resource,
        addr: &Addr,
        edges: &mut Edges,
    ) {
        let evaluation = self.evaluation;
        if evaluation.root.module().imports.is_empty() {
            return;
        }
        let imports = evaluation.imports();
        let block = (module.blueprint.prefix.clone(), resource.name.clone());
        imports
            .edges
            .get(&block)
            .into_iter()
            .for_each(|own| edges.add(own));
        if let Some(member) = imports.by_addr.get(addr)
            && let Some(import) = evaluation.import_of(member)
        {
            (evaluation.frame(&evaluation.root).within(member)).add_expression(&import.id, edges);
        }
    }

    /// The provider instance that `binding` leads to. Without one, `edges` has an obstacle.
    fn provider(
        &self,
        frame: Frame<'_>,
        binding: &Binding,
        edges: &mut Edges,
    ) -> Option<Rc<Instance>> {
        let owner = frame.module.ancestor(binding.depth);
        let key = match &binding.key {
            None => None,
            Some(Chooser::Resource(key)) => Some(self.choose(frame, key, owner, binding, edges)?),
            Some(Chooser::Call(depth, key)) => {
                let frame = self
                    .evaluation
                    .frame_of_call(frame.module.ancestor(*depth))?;
                Some(self.choose(frame, key, owner, binding, edges)?)
            }
        };
        (self
            .providers
            .get(&(owner.blueprint.prefix.clone(), binding.index, key)))
        .cloned()
    }

    fn choose(
        &self,
        frame: Frame<'_>,
        key: &Expression,
        owner: &Rc<ModuleInstance>,
        binding: &Binding,
        edges: &mut Edges,
    ) -> Option<InstanceKey> {
        let block = Block::Provider(binding.index);
        let mut own = Edges::clone(
            &self
                .evaluation
                .edges(owner, Shared::Expansion(block.clone())),
        );
        frame.add_expression(key, &mut own);
        let chosen = key.evaluate(&frame).and_then(|value| {
            if !value.is_known() {
                return Ok(None);
            }
            let name = value
                .convert(&Type::String)
                .ok()
                .filter(|it| it.marks().is_empty());
            let step = name
                .and_then(|name| name.as_str().cloned())
                .map(Selector::Attribute);
            let chosen = self
                .evaluation
                .expansion(owner, &block)?
                .select(step.as_ref());
            let detail = "It must be a key of the provider's for_each, and not be sensitive.";
            chosen
                .ok_or_else(|| Diagnostics::from(key.span().error("Invalid provider key", detail)))
        });
        if !matches!(chosen, Ok(Some(_))) {
            own.obstruct(key, "provider key", chosen.clone().err());
        }
        edges.add(&own);
        chosen.ok().flatten()
    }

    /// A read is put off for the resources that its block names itself, and for all that
    /// `depends_on` leads to. Authors put a local value in between in order not to wait. With a
    /// condition, it is put off for all that its `edges` lead to.
    fn awaits(
        &mut self,
        frame: Frame<'_>,
        resource: &Resource,
        block: &ResourceBlock,
        addr: &Addr,
        edges: &Edges,
    ) -> Vec<Addr> {
        let lifecycle = &resource.lifecycle;
        if !lifecycle.preconditions.is_empty() || !lifecycle.postconditions.is_empty() {
            (self.awaited_in_depth).insert(addr.clone(), edges.nodes.clone());
            return Vec::new();
        }
        let managed = |traversal: &Traversal| match Target::of(traversal) {
            Ok((Target::Resource(name), _)) if name.mode == Mode::Managed => Some(name),
            _ => None,
        };
        // A block with no instances passes on edges, and has no change to wait for.
        let has_instances = |name: ResourceName| {
            let keys = self
                .evaluation
                .listed_keys(frame.module, &Block::Resource(name));
            !keys.is_empty()
        };
        let mut direct = Edges::default();
        let mut deep = Edges::clone(&self.evaluation.edges(frame.module, Shared::Awaited));
        let repetition = super::outline::expression_of(&resource.repetition);
        let repetition = repetition
            .map(|it| it.uses().references)
            .unwrap_or_default();
        let references = block.references.iter().chain(&repetition);
        frame.add_references(
            references.filter(|it| managed(&it.traversal).is_some_and(has_instances)),
            &mut direct,
        );
        for named in resource.depends_on.chunks(1) {
            match managed(&named[0]).map(has_instances) {
                Some(true) => frame.add_depends_on(named, &mut direct),
                Some(false) => {}
                // Naming another data source puts nothing off.
                None if matches!(Target::of(&named[0]), Ok((Target::Resource(_), _))) => {}
                None => frame.add_depends_on(named, &mut deep),
            }
        }
        if !deep.nodes.is_empty() {
            self.awaited_in_depth.insert(addr.clone(), deep.nodes);
        }
        direct.sorted().nodes
    }

    fn widen_awaits(&mut self) {
        if self.awaited_in_depth.is_empty() {
            return;
        }
        let by_addr: HashMap<&Addr, &Node> = self.nodes.iter().map(|it| (&it.addr, it)).collect();
        let inputs = |addr: &Addr| by_addr.get(addr).into_iter().flat_map(|it| &it.depends_on);
        let is_resource = |addr: &&Addr| {
            by_addr
                .get(*addr)
                .is_some_and(|it| it.kind == Kind::Resource)
        };
        let mut widened: HashMap<Addr, Vec<Addr>> = (self.awaited_in_depth.iter())
            .map(|(addr, roots)| {
                let upstream = order::reachable(roots, inputs).into_iter();
                (
                    addr.clone(),
                    upstream.filter(is_resource).cloned().collect(),
                )
            })
            .collect();
        for node in &mut self.nodes {
            if let Some(more) = widened.remove(&node.addr)
                && let Some(awaits) = &mut Rc::make_mut(&mut node.lifecycle).awaits
            {
                awaits.extend(more);
            }
        }
    }

    /// Takes out the nodes that are obstructed and all that depend on them. Fails for an obstacle
    /// that no result can clear away.
    fn set_aside(&mut self) -> Result<Vec<Pending>, SpecError> {
        let mut obstructed = std::mem::take(&mut self.obstructed);
        if obstructed.is_empty() {
            return Ok(Vec::new());
        }
        let mut readers: HashMap<&Addr, Vec<&Addr>> = HashMap::new();
        for node in &self.nodes {
            (node.depends_on.iter()).for_each(|it| readers.entry(it).or_default().push(&node.addr));
        }
        let mut unlisted: HashSet<Addr> = obstructed.iter().map(|(addr, _)| addr.clone()).collect();
        let mut next = 0;
        while let Some((addr, obstacle)) = obstructed.get(next).cloned() {
            for &reader in readers.get(&addr).into_iter().flatten() {
                if unlisted.insert(reader.clone()) {
                    obstructed.push((reader.clone(), obstacle.clone()));
                }
            }
            next += 1;
        }
        self.nodes.retain(|node| !unlisted.contains(&node.addr));
        // The first is the one that a plan reports, so it must be a cause and not a consequence.
        obstructed.sort_by_key(|(_, it)| it.awaited.iter().any(|addr| unlisted.contains(addr)));

        let mut reports = HashMap::new();
        let pending = obstructed.iter().map(|(addr, obstacle)| {
            let report = reports.entry(Rc::as_ptr(obstacle));
            let span = obstacle.expression.span();
            Pending {
                group: Some(addr.clone()),
                nodes: obstacle.awaited.clone(),
                values: vec![span.text().to_owned()],
                position: Some(position(span)),
                report: Some(
                    report
                        .or_insert_with(|| spec_error(obstacle.report.clone()))
                        .clone(),
                ),
            }
        });
        let pending = pending.collect();
        let mut errors = Diagnostics::default();
        for (_, obstacle) in obstructed.iter().filter(|(_, it)| it.is_final()) {
            errors.extend(obstacle.report.clone());
        }
        errors.or(pending).map_err(spec_error)
    }
}

/// The triggers that one entry of `replace_triggered_by` stands for.
fn triggers(frame: Frame<'_>, reference: &Reference) -> Vec<Trigger> {
    let (evaluation, module) = (frame.evaluation, frame.module);
    let traversal = reference.narrow(&frame);
    let Ok((Target::Resource(name), taken)) = Target::of(&traversal) else {
        return Vec::new();
    };
    let (block, steps) = (Block::Resource(name.clone()), &traversal.steps[taken..]);
    let Ok(expansion) = evaluation.expansion(module, &block) else {
        return Vec::new();
    };
    let (keys, steps) = match expansion.select(steps.first()) {
        Some(key) => (vec![key.clone()], &steps[usize::from(key.is_some())..]),
        None if steps.is_empty() => (expansion.keys(), steps),
        // The plan warns of a trigger that is no node.
        None => {
            return vec![Trigger {
                addr: absent_instance(&module.slot(&name, None).addr, &steps[0]),
                attribute: None,
                fires_on_creation: false,
            }];
        }
    };
    // A step that leads nowhere, such as one into a set, leaves the attribute around it.
    let ty = &module.blueprint.resources[&name].shape.ty;
    let path = (1..=steps.len())
        .rev()
        .find_map(|end| path_into(ty, &steps[..end]));
    let trigger = |key: Option<InstanceKey>| Trigger {
        addr: module.slot(&name, key.as_ref()).addr.clone(),
        attribute: path.as_ref().map(ToString::to_string),
        fires_on_creation: false,
    };
    keys.into_iter().map(trigger).collect()
}

/// The address that `step` would select in `block`, which has no such instance.
fn absent_instance(block: &Addr, step: &Selector) -> Addr {
    let key = match step {
        Selector::Attribute(name) => serde_json::Value::from(name.as_str()),
        Selector::Key(key) => to_provider(key, &key.ty()).to_plain_json(),
    };
    Addr::from_opentofu(&format!("{block}[{key}]"))
}

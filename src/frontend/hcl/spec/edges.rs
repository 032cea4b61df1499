//! Which nodes something in a module waits for.
//!
//! Edges follow the text, through variables, locals and outputs and into both arms of a
//! conditional. They narrow to one instance only where its key reads no node, so they never depend
//! on which results happen to be known.

use std::rc::Rc;

use pravo_hcl::module::{Condition, InstanceKey, Repetition, ResourceName, Target};
use pravo_hcl::{Diagnostics, Expression, Reference, Selector, Traversal, Type, Value};

use super::evaluation::Evaluation;
use super::expansion::Expansion;
use super::frame::Frame;
use super::instance::{Block, Member, ModuleInstance, Shared, Subject};
use super::outline::{expression_of, selected_output, whole_block};
use crate::graph::Addr;

#[derive(Clone, Default)]
pub struct Edges {
    pub nodes: Vec<Addr>,
    /// Why there may be more than `nodes`.
    pub obstacle: Option<Rc<Obstacle>>,
}

/// Something that keeps instances from being listed.
pub struct Obstacle {
    /// The nodes whose results may clear it away.
    pub awaited: Vec<Addr>,
    /// The expression that waits for them.
    pub expression: Expression,
    /// What to say if they do not.
    pub report: Diagnostics,
    has_failed: bool,
}

impl Obstacle {
    /// Whether it is a mistake that no result can mend. An expression that reads a node may have
    /// failed only on an old record.
    pub fn is_final(&self) -> bool {
        self.has_failed && self.awaited.is_empty()
    }
}

impl Edges {
    pub fn add(&mut self, other: &Self) {
        self.nodes.extend(other.nodes.iter().cloned());
        self.obstacle = self.obstacle.take().or_else(|| other.obstacle.clone());
    }

    pub fn sorted(mut self) -> Self {
        self.nodes.sort_unstable();
        self.nodes.dedup();
        self
    }

    /// Whether whatever has these edges is the same whatever the results are.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.obstacle.is_none()
    }

    /// Notes that `expression`, which has these edges, is unknown or has failed.
    pub fn obstruct(&mut self, expression: &Expression, what: &str, failure: Option<Diagnostics>) {
        let unknown = || {
            let detail = "It depends on a value that is known only after an apply. Apply what it \
                reads first, with --target, or use a value that is known now.";
            expression
                .span()
                .error(format!("Invalid {what}"), detail)
                .into()
        };
        self.obstacle.get_or_insert_with(|| {
            Rc::new(Obstacle {
                awaited: self.nodes.clone(),
                expression: expression.clone(),
                has_failed: failure.is_some(),
                report: failure.unwrap_or_else(unknown),
            })
        });
    }
}

impl Evaluation {
    pub fn edges(&self, module: &Rc<ModuleInstance>, of: Shared) -> Rc<Edges> {
        module.edges.get(&self.tracker, &of, || {
            let mut edges = Edges::default();
            match &of {
                Shared::Of(subject) => self.add_subject(module, subject, &mut edges),
                Shared::Expansion(block) => self.add_expansion(module, block, &mut edges),
                Shared::Start | Shared::Awaited => {
                    if let Some(frame) = self.frame_of_call(module)
                        && let (Some(call), Some(member)) = (frame.call(), frame.member)
                    {
                        edges.add(&self.edges(frame.module, of.clone()));
                        frame.add_depends_on(&call.depends_on, &mut edges);
                        if of == Shared::Start {
                            self.add_repetition(frame.module, member, &mut edges);
                        }
                    }
                }
            }
            Rc::new(edges.sorted())
        })
    }

    fn add_subject(&self, module: &Rc<ModuleInstance>, subject: &Subject, edges: &mut Edges) {
        let (declared, frame) = (module.module(), self.frame(module));
        match subject {
            Subject::Variable(name) => {
                if let Some(frame) = self.frame_of_call(module)
                    && let Some(input) = frame.call().and_then(|call| call.inputs.get(name))
                {
                    frame.add_expression(&input.expression, edges);
                }
                let hosting = self.hosting.as_ref().filter(|_| module.caller.is_none());
                (edges.nodes).extend(hosting.and_then(|it| it.link(name, &self.tracker)));
                let unknown = Value::unknown(Type::Any);
                let frame = frame.with_variable(name, &unknown);
                frame.add_conditions(&declared.variables[name].validations, edges);
            }
            Subject::Local(name) => frame.add_expression(&declared.locals[name].expression, edges),
            Subject::Output(name) => {
                let output = &declared.outputs[name];
                edges.add(&self.edges(module, Shared::Start));
                frame.add_expression(&output.value, edges);
                frame.add_conditions(&output.preconditions, edges);
                frame.add_depends_on(&output.depends_on, edges);
            }
            Subject::Whole(block) => {
                let keys = self.listed_keys(module, block);
                if keys.is_empty() {
                    edges.add(&self.edges(module, Shared::Expansion(block.clone())));
                    self.add_empty_block(module, block, edges);
                }
                for key in keys {
                    self.add_member(module, block, key.as_ref(), edges);
                }
            }
            Subject::Module => {
                let resources = declared.resources.values().filter(|it| it.check.is_none());
                let resources = resources.map(|it| Block::Resource(it.name.clone()));
                let blocks = resources.chain(declared.calls.keys().cloned().map(Block::Call));
                let outputs = declared.outputs.keys().cloned().map(Subject::Output);
                edges.add(&self.edges(module, Shared::Start));
                for subject in blocks.map(Subject::Whole).chain(outputs) {
                    edges.add(&self.edges(module, Shared::Of(subject)));
                }
            }
        }
    }

    /// A block with no instances passes on what they would wait for. Authors switch a link of a
    /// chain off with `count = 0`, and expect the rest to stay in order.
    fn add_empty_block(&self, module: &Rc<ModuleInstance>, block: &Block, edges: &mut Edges) {
        let member = Member {
            block: block.clone(),
            key: None,
        };
        let (declared, frame) = (module.module(), self.frame(module).within(&member));
        edges.add(&self.edges(module, Shared::Start));
        match block {
            Block::Resource(name) => frame.add_resource(name, edges),
            Block::Call(name) => {
                let call = &declared.calls[name];
                frame.add_depends_on(&call.depends_on, edges);
                (call.inputs.values()).for_each(|it| frame.add_expression(&it.expression, edges));
            }
            Block::Provider(_) | Block::Import(_) => {}
        }
    }

    fn add_expansion(&self, module: &Rc<ModuleInstance>, block: &Block, edges: &mut Edges) {
        if let Some(other) = module.followed(block) {
            return edges.add(&self.edges(module, Shared::Expansion(other)));
        }
        let repetition = module.repetition(block);
        let Some(expression) = expression_of(&repetition) else {
            return;
        };
        self.frame(module).add_expression(expression, edges);
        let what = match repetition {
            Repetition::Count(_) => "count",
            Repetition::Enabled(_) => "enabled",
            _ => "for_each",
        };
        match self.expansion(module, block) {
            Ok(Expansion::Unknown) => edges.obstruct(expression, what, None),
            Err(errors) => edges.obstruct(expression, what, Some(errors)),
            Ok(_) => {}
        }
    }

    /// What `member` waits for in order to exist, which is also what its `each.value` waits for.
    pub fn add_repetition(&self, module: &Rc<ModuleInstance>, member: &Member, edges: &mut Edges) {
        if matches!(module.repetition(&member.block), Repetition::Single) {
            return;
        }
        match self.expansion(module, &member.block) {
            Ok(Expansion::Each {
                follows: Some(other),
                ..
            }) if member.key.is_some() => {
                self.add_member(module, &other, member.key.as_ref(), edges);
            }
            _ => edges.add(&self.edges(module, Shared::Expansion(member.block.clone()))),
        }
    }

    fn add_member(
        &self,
        module: &Rc<ModuleInstance>,
        block: &Block,
        key: Option<&InstanceKey>,
        edges: &mut Edges,
    ) {
        match block {
            Block::Resource(name) => edges.nodes.push(module.slot(name, key).addr.clone()),
            Block::Call(name) => {
                let child = self.child(module, name, key);
                edges.add(&self.edges(&child, Shared::Of(Subject::Module)));
            }
            Block::Provider(_) | Block::Import(_) => {}
        }
    }
}

impl Frame<'_> {
    /// What the text of a resource's block waits for, apart from its repetition.
    pub fn add_resource(&self, name: &ResourceName, edges: &mut Edges) {
        let block = &self.module.blueprint.resources[name];
        self.add_references(&block.references, edges);
        self.add_depends_on(&self.module.module().resources[name].depends_on, edges);
        for provisioner in &block.provisioners {
            self.add_references(&provisioner.decoder.uses().references, edges);
        }
    }

    pub fn add_expression(&self, expression: &Expression, edges: &mut Edges) {
        self.add_references(&expression.uses().references, edges);
    }

    pub fn add_conditions(&self, conditions: &[Condition], edges: &mut Edges) {
        for condition in conditions {
            self.add_expression(&condition.condition, edges);
            self.add_expression(&condition.error_message, edges);
        }
    }

    pub fn add_depends_on(&self, named: &[Traversal], edges: &mut Edges) {
        (named.iter()).for_each(|traversal| self.add_traversal(&whole_block(traversal), edges));
    }

    pub fn add_references<'r>(
        &self,
        references: impl IntoIterator<Item = &'r Reference>,
        edges: &mut Edges,
    ) {
        for reference in references {
            match self.narrowed(reference) {
                Some(traversal) => self.add_traversal(&traversal, edges),
                None => self.add_traversal(&reference.traversal, edges),
            }
        }
    }

    /// The reference with its computed keys, if it is to a resource or a call and they read no node.
    pub fn narrowed(&self, reference: &Reference) -> Option<Traversal> {
        let mut keys = reference.computed_keys();
        let first = keys.next()?;
        let (target, _) = Target::of(&reference.traversal).ok()?;
        let is_fixed = |key: &Expression| {
            let mut edges = Edges::default();
            self.add_expression(key, &mut edges);
            edges.is_empty()
        };
        if !matches!(target, Target::Resource(_) | Target::Call(_)) || !is_fixed(first) {
            return None;
        }
        let mut traversal = reference.narrow(self);
        if !keys.all(is_fixed) {
            let later = traversal.steps.iter().enumerate();
            let mut later = later.skip(reference.traversal.steps.len() + 1);
            let end = later.find(|(_, step)| matches!(step, Selector::Key(_)));
            let end = end.map_or(usize::MAX, |(end, _)| end);
            traversal.steps.truncate(end);
        }
        Some(traversal)
    }

    fn add_traversal(&self, traversal: &Traversal, edges: &mut Edges) {
        let (evaluation, module) = (self.evaluation, self.module);
        let Ok((target, taken)) = module.module().target(traversal) else {
            return;
        };
        let subject = match target {
            _ if self.is_own(&target) => return,
            Target::Variable(name) => Subject::Variable(name),
            Target::Local(name) => Subject::Local(name),
            Target::Resource(name) => {
                return self.add_part(Block::Resource(name), &traversal.steps[taken..], edges);
            }
            Target::Call(name) => {
                return self.add_part(Block::Call(name), &traversal.steps[taken..], edges);
            }
            Target::EachValue => {
                let member = self.member.into_iter();
                return member.for_each(|it| evaluation.add_repetition(module, it, edges));
            }
            _ => return,
        };
        edges.add(&evaluation.edges(module, Shared::Of(subject)));
    }

    fn add_part(&self, block: Block, steps: &[Selector], edges: &mut Edges) {
        let (evaluation, module) = (self.evaluation, self.module);
        let expansion = evaluation.expansion(module, &block);
        let Some(key) = expansion.ok().and_then(|it| it.select(steps.first())) else {
            // A key that no instance has makes the reference fail, whatever the instances are.
            let of = match steps.is_empty() || evaluation.listed_keys(module, &block).is_empty() {
                true => Shared::Of(Subject::Whole(block)),
                false => Shared::Expansion(block),
            };
            return edges.add(&evaluation.edges(module, of));
        };
        if let Block::Call(name) = &block {
            let child = evaluation.child(module, name, key.as_ref());
            if let Some(output) =
                selected_output(&child.blueprint, &module.repetition(&block), steps)
            {
                let output = Shared::Of(Subject::Output(output.clone()));
                return edges.add(&evaluation.edges(&child, output));
            }
        }
        evaluation.add_member(module, &block, key.as_ref(), edges);
    }
}

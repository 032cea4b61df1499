//! `moved` and `removed` blocks, and the moves that adding or dropping `count` implies.

use std::fmt;
use std::rc::Rc;

use pravo_hcl::module::{Address, InstanceKey, Mode, Moved, Removed, Repetition, ResourceName};
use pravo_hcl::{Diagnostics, Str};

use super::blueprint::Blueprint;
use super::provisioners::LocalExec;
use crate::graph::{Addr, Graph, Refactoring, Removal};

/// One step of an address: a call or a resource, and its key.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Step {
    name: Name,
    key: Option<InstanceKey>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Name {
    Call(Str),
    Resource(ResourceName),
}

/// One `moved` block.
struct Move {
    /// The calls that lead to the module that it is in. It holds in every instance of that.
    module: Vec<Name>,
    from: Vec<Step>,
    to: Vec<Step>,
    /// Neither address ends in a key, so every instance moves and keeps its own.
    is_of_block: bool,
    block: Moved,
}

pub struct Rules {
    root: Rc<Blueprint>,
    /// The most specific come first.
    moves: Vec<Move>,
}

impl fmt::Debug for Rules {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Rules").finish_non_exhaustive()
    }
}

/// `None` for the address of a record that another language wrote.
pub fn parse(addr: &Addr) -> Option<Address> {
    Address::from_text(addr.as_str())
}

fn steps(address: &Address) -> Vec<Step> {
    let calls = (address.modules.iter()).map(|(name, key)| (Name::Call(name.clone()), key));
    let resource = (address.resource.iter()).map(|(name, key)| (Name::Resource(name.clone()), key));
    let step = |(name, key): (Name, &Option<InstanceKey>)| Step {
        name,
        key: key.clone(),
    };
    calls.chain(resource).map(step).collect()
}

fn addr_of(steps: &[Step]) -> Addr {
    let mut address = Address::default();
    for Step { name, key } in steps.iter().cloned() {
        match name {
            Name::Call(name) => address.modules.push((name, key)),
            Name::Resource(name) => address.resource = Some((name, key)),
        }
    }
    Addr::from_opentofu(&address.to_string())
}

/// The steps of a managed resource's address.
fn resource_steps(addr: &Addr) -> Option<Vec<Step>> {
    let address = parse(addr)?;
    (address.resource.as_ref()?.0.mode == Mode::Managed).then(|| steps(&address))
}

fn starts_with_names<'n>(steps: &[Step], names: impl ExactSizeIterator<Item = &'n Name>) -> bool {
    steps.len() >= names.len()
        && steps
            .iter()
            .zip(names)
            .all(|(step, name)| step.name == *name)
}

/// How the block at each of `steps` is repeated, for as long as the root declares them.
fn repetitions<'b>(mut module: &'b Blueprint, steps: &[Step]) -> Vec<&'b Repetition> {
    let repetition = |step: &Step| match &step.name {
        Name::Resource(name) => Some(&module.module().resources.get(name)?.repetition),
        Name::Call(name) => {
            let call = module.module().calls.get(name)?;
            module = module.children.get(name)?;
            Some(&call.repetition)
        }
    };
    steps.iter().map_while(repetition).collect()
}

impl Move {
    /// Whether `steps` are at or inside `side`, which is one of this block's addresses.
    fn selects(&self, side: &[Step], steps: &[Step]) -> bool {
        let exact = side.len() - usize::from(self.is_of_block);
        let below = steps.get(self.module.len()..).unwrap_or_default();
        starts_with_names(steps, self.module.iter())
            && starts_with_names(below, side.iter().map(|step| &step.name))
            && below[..exact] == side[..exact]
    }

    fn apply(&self, steps: &[Step]) -> Option<Vec<Step>> {
        // When a module moves into itself, what has arrived is still inside the old address.
        if !self.selects(&self.from, steps) || self.selects(&self.to, steps) {
            return None;
        }
        let (start, end) = (self.module.len(), self.module.len() + self.from.len());
        let mut moved = [&steps[..start], &self.to, &steps[end..]].concat();
        if self.is_of_block {
            moved[start + self.to.len() - 1].key = steps[end - 1].key.clone();
        }
        Some(moved)
    }

    /// Whether it names the block at the end of `steps`.
    fn mentions(&self, steps: &[Step]) -> bool {
        [&self.from, &self.to].into_iter().any(|side| {
            let names = self.module.iter().chain(side.iter().map(|step| &step.name));
            names.eq(steps.iter().map(|step| &step.name))
        })
    }
}

impl Rules {
    pub fn new(root: &Rc<Blueprint>) -> Result<Self, Diagnostics> {
        let mut rules = Self {
            root: root.clone(),
            moves: Vec::new(),
        };
        let mut errors = Diagnostics::default();
        rules.add_module(root, &[], &mut errors);
        let specificity = |it: &Move| (it.module.len() + it.from.len(), !it.is_of_block);
        (rules.moves).sort_by_key(|it| std::cmp::Reverse(specificity(it)));
        errors.or(rules)
    }

    fn add_module(&mut self, module: &Blueprint, path: &[Name], errors: &mut Diagnostics) {
        let declared = module.module();
        let is_declared = |steps: &[Step]| repetitions(module, steps).len() == steps.len();
        for (index, block) in declared.moved.iter().enumerate() {
            let (from, to) = (steps(&block.from), steps(&block.to));
            let mut ends = from.last().into_iter().chain(to.last());
            let is_of_block = ends.all(|step| step.key.is_none());
            let is_inside_itself = starts_with_names(&to, from.iter().map(|step| &step.name));
            let has_keys = from.iter().any(|step| step.key.is_some());
            let mut earlier = declared.moved[..index].iter();
            let rival = earlier.find(|it| (it.from == block.from) != (it.to == block.to));
            let problem = match rival {
                _ if from == to => "Both addresses are the same.".to_owned(),
                Some(rival) => format!("The block at {} shares one of its addresses.", rival.span),
                None if is_of_block && !has_keys && !is_inside_itself && is_declared(&from) => {
                    format!("{} is still declared.", block.from)
                }
                None if leads_back(&declared.moved, block) => {
                    "It and other moved blocks lead in a circle.".to_owned()
                }
                None => {
                    let (module, block) = (path.to_vec(), block.clone());
                    self.moves.push(Move {
                        module,
                        from,
                        to,
                        is_of_block,
                        block,
                    });
                    continue;
                }
            };
            errors.push(block.span.error("Invalid moved block", problem));
        }
        for block in declared
            .removed
            .iter()
            .filter(|it| is_declared(&steps(&it.from)))
        {
            let detail = format!("{} is still declared.", block.from);
            errors.push(block.span.error("Invalid removed block", detail));
        }
        for (name, child) in &module.children {
            self.add_module(child, &[path, &[Name::Call(name.clone())]].concat(), errors);
        }
    }

    /// Refuses a move from an instance that `graph` still has.
    pub fn check_vacated(&self, graph: &Graph, errors: &mut Diagnostics) {
        let keyed = |it: &&Move| !it.is_of_block || it.from.iter().any(|step| step.key.is_some());
        let moves: Vec<&Move> = self.moves.iter().filter(keyed).collect();
        for node in graph.nodes().iter().filter(|_| !moves.is_empty()) {
            let steps = resource_steps(&node.addr).unwrap_or_default();
            for rule in moves.iter().filter(|rule| rule.apply(&steps).is_some()) {
                let detail = format!("{} is still declared.", node.addr);
                errors.push(rule.block.span.error("Invalid moved block", detail));
            }
        }
    }

    /// `a` becomes `a[0]` when its block gains `count`, and the other way round, unless a `moved`
    /// block speaks of it. The steps before `first` stay as they are.
    fn implied(&self, steps: &[Step], first: usize) -> Option<Vec<Step>> {
        let mut moved = steps.to_vec();
        let repetitions = repetitions(&self.root, steps).into_iter().enumerate();
        for (index, repetition) in repetitions.skip(first) {
            let key = match (repetition, &steps[index].key) {
                (Repetition::Count(_), None) => Some(InstanceKey::Index(0)),
                (Repetition::Single | Repetition::Enabled(_), Some(InstanceKey::Index(0))) => None,
                _ => continue,
            };
            if !self.moves.iter().any(|it| it.mentions(&steps[..=index])) {
                moved[index].key = key;
            }
        }
        (moved != steps).then_some(moved)
    }

    /// The `removed` block that covers the resource at `addr`, with the depth of its module and its
    /// provisioners.
    pub fn removed_block(&self, addr: &Addr) -> Option<(usize, &Removed, &[LocalExec])> {
        let addr = self.route(addr).pop().unwrap_or_else(|| addr.clone());
        let (steps, mut module) = (resource_steps(&addr)?, &*self.root);
        let mut found = None;
        for (depth, step) in steps.iter().enumerate() {
            for (block, provisioners) in module.module().removed.iter().zip(&module.removed) {
                let from = self::steps(&block.from);
                let reach = depth + from.len();
                if starts_with_names(&steps[depth..], from.iter().map(|step| &step.name))
                    && found.is_none_or(|(longest, _)| reach > longest)
                {
                    found = Some((reach, (depth, block, &provisioners[..])));
                }
            }
            match &step.name {
                Name::Call(name) if module.children.contains_key(name) => {
                    module = &module.children[name]
                }
                _ => break,
            }
        }
        found.map(|(_, block)| block)
    }
}

fn leads_back(all: &[Moved], start: &Moved) -> bool {
    let next = |block: &&Moved| all.iter().find(|other| other.from == block.to);
    let mut chain = std::iter::successors(Some(start), next).take(all.len());
    chain.any(|block| block.to == start.from)
}

impl Refactoring for Rules {
    fn route(&self, addr: &Addr) -> Vec<Addr> {
        let Some(mut steps) = resource_steps(addr) else {
            return Vec::new();
        };
        let (mut route, mut unused) = (Vec::new(), Vec::from_iter(&self.moves));
        let recorded = steps.clone();
        let first_to_apply = |rules: &[&Move], steps: &[Step]| {
            let mut rules = rules.iter().enumerate();
            rules.find_map(|(index, rule)| Some((index, rule.apply(steps)?)))
        };
        while let Some((index, moved)) = first_to_apply(&unused, &steps) {
            unused.remove(index);
            route.push(addr_of(&moved));
            steps = moved;
        }
        // OpenTofu implies a move only for a block that the state has under the same names.
        if (recorded.iter().map(|step| &step.name)).eq(steps.iter().map(|step| &step.name)) {
            let first = if route.is_empty() { 0 } else { steps.len() - 1 };
            route.extend(self.implied(&steps, first).map(|moved| addr_of(&moved)));
        }
        route
    }

    fn is_protected(&self, addr: &Addr) -> Option<bool> {
        let Address { modules, resource } = parse(self.route(addr).last().unwrap_or(addr))?;
        let mut calls = modules.iter().map(|(name, _)| name);
        let module = calls.try_fold(&self.root, |module, name| module.children.get(name))?;
        let block = module.module().resources.get(&resource?.0)?;
        Some(block.lifecycle.prevent_destroy)
    }

    fn removal(&self, addr: &Addr) -> Option<Removal> {
        let (_, block, _) = self.removed_block(addr)?;
        Some(match block.destroy {
            true => Removal::Destroy,
            false => Removal::Forget,
        })
    }
}

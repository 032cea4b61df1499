//! Completing adopted records from a plan, so that later plans can skip them.

use std::collections::{BTreeMap, BTreeSet};

use super::{Outlook, Records};
use crate::collect::CollectBTree;
use crate::graph::Addr;
use crate::plan::{Action, Change, DataWork, Plan, ResourceWork, Work};
use crate::runtime::Runtime;
use crate::state::Record;

impl Records {
    /// Gives each object that needs no change the record that applying `plan` would. `runtime` has
    /// just made that plan from these records. The others are left for an apply.
    pub fn settle(&mut self, runtime: &Runtime, plan: &Plan) {
        let changes = plan.changes.values();
        let leaving: BTreeSet<&Addr> = (changes.filter(|change| change.is_shown()))
            .filter_map(|change| {
                let removed = change.action().removes().then_some(&change.addr);
                change.moved_from().or(removed)
            })
            .collect();
        for (addr, change) in &plan.changes {
            if change.is_bookkeeping() && change.action() == Action::Delete {
                self.nodes.remove(addr);
            } else if let Some(old) = (self.nodes.get_mut(addr)).and_then(|it| it.record.as_mut())
                && let Some(mut new) = settled_record(runtime, change)
            {
                // These edges still say in which order objects have to go.
                let kept = old.dependencies.iter().filter(|it| leaving.contains(it));
                new.dependencies.extend(kept.cloned());
                new.dependencies.sort();
                new.dependencies.dedup();
                *old = new;
            }
        }
        let graph = runtime.spec.graph();
        for (name, output) in &mut self.outputs {
            if let Some(node) = graph.get(name) {
                output.sources.clone_from(&node.recorded_inputs);
            }
        }
    }
}

fn settled_record(runtime: &Runtime, change: &Change) -> Option<Record> {
    let (object, refreshed_at) = match &change.work {
        _ if change.moved_from().is_some() || change.import().is_some() => return None,
        Work::Resource(_, ResourceWork::Keep { prior, .. }) => {
            (&prior.record.object, prior.record.refreshed_at)
        }
        Work::Data(_, DataWork::Store { answer, .. } | DataWork::Keep { answer, .. }) => {
            (answer.object(), Some(runtime.world.now()))
        }
        _ => return None,
    };
    let graph = runtime.spec.graph();
    let (node, hash) = (graph.get(&change.addr)?, change.config_hash()?.to_owned());
    let target = runtime.target(node).ok().filter(|it| it.is_known())?;
    let sensitive = change.sensitive.clone();
    Some(Record {
        refreshed_at,
        ..runtime.record(node, &target, object.clone(), sensitive, Some(hash))
    })
}

impl Outlook {
    /// What `plan` does to each object.
    pub fn of_objects(plan: &Plan) -> BTreeMap<Addr, Self> {
        let shown = plan.changes.values().filter(|change| change.is_shown());
        let outlooks = shown.filter_map(|change| {
            let outlook = match change.action() {
                Action::Create => Self::Create,
                Action::Update => Self::Update,
                Action::Delete => Self::Destroy,
                Action::Replace => Self::Replace(change.requires_replace().to_vec()),
                Action::Forget => Self::Forget,
                Action::Read | Action::NoOp if !change.deposed.is_empty() => Self::DestroyDeposed,
                Action::Read | Action::NoOp if change.import().is_some() => Self::Import,
                Action::Read | Action::NoOp => Self::Move(change.moved_from()?.clone()),
            };
            Some((change.addr.clone(), outlook))
        });
        outlooks.collect_btree()
    }

    /// The same for its objects and its outputs.
    pub fn of_plan(plan: &Plan) -> BTreeMap<Addr, Self> {
        let outputs = plan.outputs.iter();
        let changed = outputs.filter(|(_, output)| output.action != Action::NoOp);
        let mut outlook = Self::of_objects(plan);
        outlook.extend(changed.map(|(name, _)| (name.clone(), Self::Output)));
        outlook
    }
}

//! Why a plan does what it does to each node, also where that is nothing. None of it is saved.

use std::collections::{BTreeMap, BTreeSet};

use super::planner::{Planner, Visit};
use super::{Action, Change, NotRead, Reason, RefreshCause, RefreshMode};
use crate::graph::{Addr, Kind, Node};
use crate::state::{Mode, Record};
use crate::time::elapsed;

/// What became of one resource or data source, declared or only recorded.
pub struct Explanation {
    pub mode: Mode,
    pub type_name: Option<String>,
    pub provider_key: Option<String>,
    pub action: Action,
    /// The plan has nothing to show for it.
    pub is_idle: bool,
    /// Its record stood in, and no provider planned it.
    pub skipped: bool,
    pub refreshed: bool,
    pub drifted: bool,
    pub reasons: Vec<Reason>,
    pub dependencies: Vec<Addr>,
    /// The nodes that read it, by the specification or by their records.
    pub dependents: Vec<Addr>,
}

/// By address.
pub type Explanations = BTreeMap<Addr, Explanation>;

impl Planner<'_> {
    pub fn explain(&self, removals: &[Change]) -> Explanations {
        let (graph, visits) = (self.runtime.spec.graph(), self.visits.borrow());
        let mut explanations = Explanations::new();
        for node in graph.nodes().iter().filter(|node| node.kind.is_recorded()) {
            // A destroy plan visits some nodes only to configure providers.
            if let Some(visit) = visits.get(&node.addr).filter(|_| !self.options.destroy) {
                let explanation = self.explain_declared(node, visit);
                explanations.insert(node.addr.clone(), explanation);
            }
        }
        for change in removals {
            explanations.insert(change.addr.clone(), Explanation::of_removal(change));
        }

        let mut dependents = BTreeMap::<&Addr, BTreeSet<&Addr>>::new();
        let declared = graph.nodes().iter().filter(|node| node.kind.is_recorded());
        let declared =
            declared.flat_map(|node| (node.recorded_inputs.iter()).map(|base| (base, &node.addr)));
        let recorded = self
            .view
            .nodes()
            .flat_map(|node| (self.view.edges(node)).map(|base| (base, &node.addr)));
        for (base, reader) in declared.chain(recorded) {
            if explanations.contains_key(reader) {
                dependents.entry(base).or_default().insert(reader);
            }
        }
        for (base, readers) in dependents {
            if let Some(explanation) = explanations.get_mut(base) {
                explanation.dependents = readers.into_iter().cloned().collect();
            }
        }
        explanations
    }

    fn explain_declared(&self, node: &Node, visit: &Visit) -> Explanation {
        let change = visit.change.as_deref();
        let mode = match node.kind {
            Kind::Data => Mode::Data,
            _ => Mode::Managed,
        };
        let action = change.map_or(Action::NoOp, Change::action);
        let mut reasons = change.map_or_else(Vec::new, own_reasons);
        if reasons.is_empty() && !visit.reached {
            reasons.push(Reason::Skipped);
        } else if reasons.is_empty() && self.options.full {
            reasons.push(Reason::Full);
        }
        let is_deferred = change.is_some_and(Change::is_deferred);
        if let Some(record) = self.recorded(&node.addr).filter(|_| !is_deferred) {
            reasons.extend(match mode {
                Mode::Data if action == Action::Read => Some(Reason::AnswerDiffers),
                Mode::Data if visit.reached => Some(Reason::AnswerSame),
                _ => self.explain_refresh(node, record, visit),
            });
        }
        if let Some(change) = change {
            reasons.extend(change.moved_from().cloned().map(Reason::MovesFrom));
            reasons.extend(change.import().map(|id| Reason::Imported(id.to_owned())));
        }
        Explanation {
            mode,
            type_name: Some(node.type_name().to_owned()),
            provider_key: node.instance.as_ref().map(|own| own.key.to_string()),
            action,
            is_idle: change.is_none_or(is_idle),
            skipped: !visit.reached,
            refreshed: self.readings.borrow().contains_key(&node.addr),
            drifted: change.is_some_and(has_drifted),
            reasons,
            dependencies: node.recorded_inputs.clone(),
            dependents: Vec::new(),
        }
    }

    /// Why the record was read, or was not. `None` if it has drifted, which is a reason already.
    fn explain_refresh(&self, node: &Node, record: &Record, visit: &Visit) -> Option<Reason> {
        let (mode, target) = (self.options.refresh, self.runtime.target(node).ok());
        if let Some(reading) = self.readings.borrow().get(&node.addr) {
            let digest = target.and_then(|target| target.digest);
            return Some(Reason::Refreshed(match mode {
                _ if reading.record.drifted_at.is_some() => return None,
                RefreshMode::All => RefreshCause::All,
                _ if record.is_unread() || self.is_unsettled(&node.addr) => {
                    RefreshCause::ApplyCutShort
                }
                _ if digest != record.provider_config => RefreshCause::ProviderReconfigured,
                _ => RefreshCause::Due,
            }));
        }
        let own_age = node.lifecycle.refresh;
        Some(Reason::NotRead(match (mode, record.refreshed_at) {
            (RefreshMode::False, _) => NotRead::RefreshOff,
            _ if !target.is_some_and(|target| target.is_known()) => NotRead::ProviderConfigUnknown,
            _ if !self.is_due(record, own_age) => NotRead::NotDue,
            (_, Some(read)) if !visit.reached => NotRead::NotReached {
                age: elapsed(read, self.runtime.world.now()),
                limit: own_age.unwrap_or(self.runtime.spec.settings().refresh),
            },
            _ => return None,
        }))
    }
}

impl Explanation {
    fn of_removal(change: &Change) -> Self {
        Self {
            mode: change.mode(),
            type_name: change.type_name().map(str::to_owned),
            provider_key: change.provider_key().map(str::to_owned),
            action: change.action(),
            is_idle: is_idle(change),
            skipped: false,
            refreshed: change.refreshed,
            drifted: has_drifted(change),
            reasons: own_reasons(change),
            dependencies: change.dependencies.clone(),
            dependents: Vec::new(),
        }
    }
}

fn own_reasons(change: &Change) -> Vec<Reason> {
    let deposed = (!change.deposed.is_empty()).then_some(Reason::HasDeposed);
    change.reasons.iter().cloned().chain(deposed).collect()
}

fn is_idle(change: &Change) -> bool {
    change.action() == Action::NoOp && change.is_bookkeeping()
}

fn has_drifted(change: &Change) -> bool {
    change.prior().is_some_and(|old| old.drifted_at.is_some())
}

//! Why a plan does what it does to each node, also where that is nothing. None of it is saved.

use std::collections::{BTreeMap, BTreeSet};

use super::model::{FULL, SKIPPED};
use super::planner::Planner;
use super::{Action, Change, RefreshMode};
use crate::redaction::scrub;
use crate::spec::{Kind, Node};
use crate::state::{Mode, Record};
use crate::time::{elapsed, show_duration};

/// What became of one resource or data source, declared or only recorded.
pub struct Explanation {
    pub mode: Mode,
    pub type_name: String,
    pub provider_key: String,
    pub action: Action,
    /// The plan has nothing to show for it.
    pub is_idle: bool,
    /// Its record stood in, and no provider planned it.
    pub skipped: bool,
    pub refreshed: bool,
    pub drifted: bool,
    pub reasons: Vec<String>,
    pub dependencies: Vec<String>,
    /// The nodes that read it, by the specification or by their records.
    pub dependents: Vec<String>,
}

/// By address.
pub type Explanations = BTreeMap<String, Explanation>;

impl Planner<'_> {
    pub fn explain(&self, removals: &[Change]) -> Explanations {
        let (graph, visits) = (self.runtime.spec.graph(), self.visits.borrow());
        let mut explanations = Explanations::new();
        for node in graph.nodes().iter().filter(|node| node.kind.is_recorded()) {
            // A destroy plan visits some nodes only to configure providers.
            if let Some(visit) = visits.get(&node.addr).filter(|_| !self.options.destroy) {
                let explanation =
                    self.explain_declared(node, visit.change.as_deref(), visit.reached);
                explanations.insert(node.addr.clone(), explanation);
            }
        }
        for change in removals {
            explanations.insert(change.addr.clone(), Explanation::of(change));
        }

        let mut dependents = BTreeMap::<&str, BTreeSet<&str>>::new();
        let declared = graph.nodes().iter().filter(|node| node.kind.is_recorded());
        let declared = declared.flat_map(|node| {
            (node.recorded_inputs.iter()).map(|base| (base.as_str(), node.addr.as_str()))
        });
        let recorded = self
            .view
            .nodes()
            .flat_map(|node| (self.view.edges(node)).map(|base| (base, node.addr.as_str())));
        for (base, reader) in declared.chain(recorded) {
            if explanations.contains_key(reader) {
                dependents.entry(base).or_default().insert(reader);
            }
        }
        for (base, readers) in dependents {
            if let Some(explanation) = explanations.get_mut(base) {
                explanation.dependents = readers.into_iter().map(str::to_owned).collect();
            }
        }
        explanations
    }

    fn explain_declared(&self, node: &Node, change: Option<&Change>, reached: bool) -> Explanation {
        let mode = match node.kind {
            Kind::Data => Mode::Data,
            _ => Mode::Managed,
        };
        let none = Change::new(&node.addr, mode, &node.type_name, Action::NoOp);
        let mut explanation = Explanation {
            provider_key: (node.instance.iter()).map(|own| own.key.as_str()).collect(),
            skipped: !reached,
            refreshed: self.readings.borrow().contains_key(&node.addr),
            dependencies: node.recorded_inputs.clone(),
            ..Explanation::of(change.unwrap_or(&none))
        };
        let reasons = &mut explanation.reasons;
        if reasons.is_empty() && !reached {
            reasons.push(SKIPPED.to_owned());
        } else if reasons.is_empty() && self.options.full {
            reasons.push(FULL.to_owned());
        }
        let (is_deferred, is_read) = change.map_or((false, false), |change| {
            (change.is_deferred(), change.action == Action::Read)
        });
        if let Some(record) = self.recorded(&node.addr).filter(|_| !is_deferred) {
            reasons.extend(match mode {
                Mode::Data if is_read => Some("its answer differs from the record".to_owned()),
                Mode::Data if reached => Some("read again; its answer is the same".to_owned()),
                _ => self.account_of_refresh(node, record, reached),
            });
        }
        if let Some(from) = change.and_then(|change| change.moved_from.as_ref()) {
            reasons.push(format!("its record moves here from {from}"));
        }
        if let Some(id) = change.and_then(|change| change.import.as_deref()) {
            reasons.push(format!(
                "it is imported from id {}",
                pravo_cue::quote(&scrub(id))
            ));
        }
        explanation
    }

    /// Why the record was read, or was not. `None` where the drift is the reason already.
    fn account_of_refresh(&self, node: &Node, record: &Record, reached: bool) -> Option<String> {
        let (mode, is_due) = (
            self.options.refresh,
            self.is_due(record, node.lifecycle.refresh),
        );
        let target = self.runtime.target(node).ok();
        let digest = target.as_ref().and_then(|target| target.digest.as_ref());
        if let Some(reading) = self.readings.borrow().get(&node.addr) {
            let cause = match mode {
                _ if reading.record.drifted_at.is_some() => return None,
                RefreshMode::All => "-refresh=all reads every record",
                _ if record.refreshed_at.is_none() || self.is_unsettled(&node.addr) => {
                    "an apply of it was cut short"
                }
                _ if digest != Some(&record.provider_config) => {
                    "its provider's configuration changed"
                }
                _ => "the record is older than its refresh age",
            };
            return Some(format!("refreshed because {cause}; no drift"));
        }
        let is_configured = target.is_some_and(|target| target.is_known());
        Some(match (mode, record.refreshed_at) {
            (RefreshMode::False, _) => "not read: -refresh=false".to_owned(),
            _ if !is_configured => {
                "not read: its provider's configuration is known only after apply".to_owned()
            }
            _ if !is_due => "refresh skipped: the record is within its refresh age".to_owned(),
            (_, Some(read)) if !reached => {
                let age = show_duration(elapsed(read, self.runtime.world.now()));
                let limit = (node.lifecycle.refresh).unwrap_or(self.runtime.spec.settings.refresh);
                format!(
                    "not read: the plan did not reach it; the record is {age} old, \
                     its refresh age is {limit}"
                )
            }
            _ => return None,
        })
    }
}

impl Explanation {
    fn of(change: &Change) -> Self {
        let mut reasons = change.reasons.clone();
        if !change.deposed.is_empty() {
            reasons.push("a previous instance of it is still to be destroyed".to_owned());
        }
        Self {
            mode: change.mode,
            type_name: change.type_name.clone(),
            provider_key: change.provider_key.clone(),
            action: change.action,
            is_idle: change.action == Action::NoOp && change.is_bookkeeping(),
            skipped: false,
            refreshed: change.refreshed,
            drifted: (change.prior.as_ref()).is_some_and(|record| record.drifted_at.is_some()),
            reasons,
            dependencies: change.dependencies.clone(),
            dependents: Vec::new(),
        }
    }
}

//! How far a plan has been applied, by all of its runners together.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::{Status, WatchedState};
use crate::graph::Addr;
use crate::state::{
    Holder, Intent, LogAction, LogEntry, Phase, PlanId, StateError, StoredNode, TxnId, TxnKind,
};

/// How many of the newest transactions are searched for those of a plan.
const SEARCHED: usize = 200;

/// The number of parts is whatever an entry says, so the list of those not begun has a limit.
const MOST_PARTS: usize = 1000;

pub struct PlanProgress {
    /// Oldest first. There is at least one.
    pub runs: Vec<Run>,
    /// The nodes that some runner has claimed, the most urgent first.
    pub nodes: Vec<NodeProgress>,
    /// The parts that no runner has begun, each with the number of parts.
    pub parts_not_begun: Vec<(usize, usize)>,
    /// The log goes on beyond what was searched, and may have earlier runs.
    pub may_have_earlier_runs: bool,
}

/// One transaction that applies the plan, or a part of it.
pub struct Run {
    pub entry: Arc<LogEntry>,
    /// Set while it holds locks.
    pub holder: Option<Holder>,
    /// When it ended or was last heard of. `None` while it is alive.
    pub until: Option<Timestamp>,
}

pub struct NodeProgress {
    pub addr: Addr,
    pub step: Step,
    /// The call that is in flight, or whose result is unknown.
    pub call: Option<Intent>,
    /// The index of the run that has it, or had it last.
    pub run: usize,
}

/// The most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Failed,
    /// Its runner died or was cut off during a call.
    Unknown,
    Running,
    Waiting,
    /// Its runner stopped before it had made the change.
    NotApplied,
    Done,
}

impl Status {
    /// The plan of the newest apply that holds locks, or else that of the last one to end.
    pub fn current_plan(&self) -> Option<&PlanId> {
        let holders = self
            .survey
            .held
            .iter()
            .rev()
            .map(|(holder, _)| holder.entry());
        let mut applies = holders.filter(|it| matches!(it.kind, TxnKind::Apply | TxnKind::Destroy));
        (applies.next().or(self.last_apply.as_deref())).map(|entry| &entry.plan)
    }
}

impl WatchedState {
    /// `None` if the newest transactions include none of `plan`.
    pub async fn progress(
        &self,
        status: &Status,
        plan: &PlanId,
    ) -> Result<Option<PlanProgress>, StateError> {
        let log = self.log(None, SEARCHED).await?;
        let may_have_earlier_runs = log.len() == SEARCHED;
        let mut entries: BTreeMap<TxnId, Arc<LogEntry>> = BTreeMap::new();
        // A holder may be older than all that was searched.
        let holders = status.survey.held.iter().map(|(holder, _)| holder);
        let held = holders
            .clone()
            .map(|holder| Arc::new(holder.entry().clone()));
        // The nodes were read with the holders, so a holder is shown as it was then.
        for entry in log.into_iter().flatten().chain(held) {
            if entry.plan == *plan && entry.kind != TxnKind::Plan {
                entries.insert(entry.id.clone(), entry);
            }
        }
        let runs = entries.into_values().map(|entry| {
            let holder = holders.clone().find(|it| it.entry().id == entry.id);
            Run::new(entry, holder.cloned(), status)
        });
        let runs: Vec<Run> = runs.collect();
        Ok((!runs.is_empty()).then(|| PlanProgress {
            nodes: nodes(&runs, status),
            parts_not_begun: parts_not_begun(&runs),
            may_have_earlier_runs,
            runs,
        }))
    }
}

impl Run {
    fn new(entry: Arc<LogEntry>, holder: Option<Holder>, status: &Status) -> Self {
        let until = match &holder {
            Some(holder) if holder.stale => {
                let renewed = holder
                    .silent_for
                    .and_then(|it| status.time.checked_sub(it).ok());
                Some(renewed.unwrap_or(entry.started))
            }
            _ if entry.phase.holds_locks() => None,
            _ => Some(entry.ended.unwrap_or(entry.started)),
        };
        Self {
            entry,
            holder,
            until,
        }
    }

    pub fn part(&self) -> Option<(usize, usize)> {
        self.entry.invocation.plan.as_ref()?.part
    }

    /// A run that was rejected never had its nodes.
    fn has_begun(&self) -> bool {
        self.entry.ran || self.until.is_none()
    }

    /// The nodes for which its entry lists a result.
    fn recorded(&self) -> BTreeSet<&Addr> {
        let changes = self.entry.changes.iter();
        let settled = changes.filter(|change| change.action != LogAction::Unsettled);
        settled.map(|change| &change.addr).collect()
    }

    fn step(
        &self,
        addr: &Addr,
        node: Option<&StoredNode>,
        recorded: &BTreeSet<&Addr>,
    ) -> (Step, Option<Intent>) {
        let entry = &self.entry;
        let is_own = |call: &&Intent| call.txn == entry.id;
        let unsettled = node.and_then(|node| node.unsettled.iter().find(is_own));
        let in_flight = node.and_then(|node| node.in_flight.as_deref().filter(is_own));
        let is_complete = node.is_some_and(|node| node.completed_by(&entry.plan).is_some());
        // Another plan may have stamped the node since, and then only the log remembers.
        let is_logged = || {
            node.is_none_or(|node| node.stamp_of(&entry.plan).is_none()) && recorded.contains(addr)
        };
        let step = match (unsettled, in_flight) {
            _ if entry.failed.contains(addr) => Step::Failed,
            (Some(_), _) => Step::Unknown,
            (_, Some(_)) => Step::Running,
            _ if is_complete || entry.phase == Phase::Applied => Step::Done,
            _ if self.until.is_none() => Step::Waiting,
            _ if entry.ended.is_some() && is_logged() => Step::Done,
            _ => Step::NotApplied,
        };
        (step, unsettled.or(in_flight).cloned())
    }
}

fn nodes(runs: &[Run], status: &Status) -> Vec<NodeProgress> {
    let mut last_run = BTreeMap::new();
    for (index, run) in runs.iter().enumerate().filter(|(_, run)| run.has_begun()) {
        last_run.extend(run.entry.writes.iter().map(|addr| (addr, index)));
    }
    let recorded = Vec::from_iter(runs.iter().map(Run::recorded));
    let nodes = last_run.into_iter().map(|(addr, run)| {
        let (step, call) = runs[run].step(
            addr,
            status.view.node(addr).map(Arc::as_ref),
            &recorded[run],
        );
        let addr = addr.clone();
        NodeProgress {
            addr,
            step,
            call,
            run,
        }
    });
    let mut nodes: Vec<NodeProgress> = nodes.collect();
    nodes.sort_by_key(|node| node.step);
    nodes
}

/// A part with nothing to change starts no transaction, so it stays in this list.
fn parts_not_begun(runs: &[Run]) -> Vec<(usize, usize)> {
    let seen: BTreeSet<(usize, usize)> = runs.iter().filter_map(Run::part).collect();
    let count = runs.iter().rev().find_map(Run::part).map_or(0, |it| it.1);
    let all = (1..=count.min(MOST_PARTS)).map(|index| (index, count));
    all.filter(|part| !seen.contains(part)).collect()
}

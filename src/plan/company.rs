//! What a plan says of other people's work: who last applied what it changes, and who holds it now.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Change, Plan, Warning};
use crate::graph::Addr;
use crate::state::{LogEntry, Mode, State, StoredNode, TxnId, View};

/// How many entries of the log are read at once.
const CONCURRENT_READS: usize = 32;

/// What others have done or are doing to the node of one change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeActivity {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_applied: Option<LastApply>,
    /// The holder of its lock when the plan was made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub locked_by: Option<String>,
    /// The owner of its reservation when the plan was made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reserved_by: Option<String>,
}

/// The transaction that last wrote a node. Only its time is known if the log no longer has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastApply {
    pub time: Timestamp,
    pub txn: Option<TxnId>,
    pub actor: Option<String>,
    /// Who made its plan, if that was somebody else.
    pub planned_by: Option<String>,
    pub git_revision: Option<String>,
    /// The checkout lacks that commit, so the change may undo what it did.
    pub unmerged: bool,
}

/// The commits that lead to the files being planned.
pub trait Ancestry {
    fn has(&self, commit: &str) -> bool;

    /// Some of the history has not been fetched, so a commit may only seem to be missing.
    fn is_shallow(&self) -> bool;
}

impl Plan {
    /// Fills in [`Plan::company`]. This reads one entry of the log for each transaction that holds
    /// one of the plan's nodes or last wrote one that it destroys, and with an `ancestry`, any other
    /// that it changes.
    pub async fn note_company(
        &mut self,
        state: &State,
        view: &View,
        ancestry: Option<&dyn Ancestry>,
    ) {
        let node_of = |change: &Change| view.node(change.moved_from().unwrap_or(&change.addr));
        let changes = (self.counted()).filter_map(|change| Some((change, &**node_of(change)?)));
        let has_history = |change: &Change| {
            change.mode() == Mode::Managed && (change.destroys() || ancestry.is_some())
        };
        let mut wanted = BTreeSet::new();
        let changes: Vec<(&Change, &StoredNode)> = changes.collect();
        for (change, node) in &changes {
            wanted.extend(last_writer(node).filter(|_| has_history(change)));
            wanted.extend(node.holder.as_ref().filter(|_| view.is_held(&node.addr)));
        }
        let log = read_entries(state, wanted).await;
        let mut known = BTreeMap::new();
        let mut is_unmerged = |entry: &LogEntry| {
            let (applied, plan) = (&entry.invocation.git_revision, &entry.invocation.plan);
            let planned = plan.as_ref().and_then(|plan| plan.git_revision.as_ref());
            // A squashed branch is in the history only by the commit that was applied, and the
            // branch itself has only the one that was planned.
            let mut commits = applied.iter().chain(planned);
            ancestry.is_some_and(|ancestry| {
                let mut has = |commit: &String| {
                    *(known.entry(commit.clone())).or_insert_with(|| ancestry.has(commit))
                };
                applied.is_some() && !commits.any(&mut has)
            })
        };

        let mut company = BTreeMap::new();
        for (change, node) in changes {
            let last_applied = match last_writer(node).and_then(|txn| log.get(txn)) {
                _ if !has_history(change) => None,
                Some(entry) => Some(LastApply::of(entry, is_unmerged(entry))),
                None => (node.record.as_ref()).map(|record| LastApply::at(record.applied_at)),
            };
            let holder = node.holder.as_ref().filter(|_| view.is_held(&node.addr));
            let describe = |txn| {
                log.get(txn)
                    .map_or_else(|| format!("txn {txn}"), LogEntry::describe)
            };
            let reservation = node.reservation.as_ref();
            let own = NodeActivity {
                last_applied,
                locked_by: holder.map(describe),
                reserved_by: (reservation.filter(|it| it.until > self.created))
                    .map(|reservation| reservation.describe()),
            };
            if own != NodeActivity::default() {
                company.insert(change.addr.clone(), own);
            }
        }
        self.warnings.extend(warnings(&company, ancestry));
        self.company = company;
    }
}

impl LastApply {
    fn at(time: Timestamp) -> Self {
        Self {
            time,
            txn: None,
            actor: None,
            planned_by: None,
            git_revision: None,
            unmerged: false,
        }
    }

    fn of(entry: &LogEntry, unmerged: bool) -> Self {
        let invocation = &entry.invocation;
        let author = invocation.plan.as_ref().and_then(|plan| plan.actor.clone());
        Self {
            time: entry.started,
            txn: Some(entry.id.clone()),
            actor: Some(invocation.actor.clone()),
            planned_by: author.filter(|author| *author != invocation.actor),
            git_revision: invocation.git_revision.clone(),
            unmerged,
        }
    }
}

/// The transaction that wrote the node's record, or took it away.
fn last_writer(node: &StoredNode) -> Option<&TxnId> {
    match &node.record {
        Some(record) => record.txn.as_ref(),
        None => node.stamp.as_ref().map(|stamp| &stamp.txn),
    }
}

/// A plan must work with credentials that cannot read the log, so a failure is only logged.
async fn read_entries<'a>(
    state: &State,
    txns: BTreeSet<&'a TxnId>,
) -> BTreeMap<&'a TxnId, LogEntry> {
    let read = async |txn: &'a TxnId| match state.log_entry(txn).await {
        Ok(entry) => Some((txn, entry?)),
        Err(error) => {
            tracing::info!("reading the log: {error}");
            None
        }
    };
    let entries = stream::iter(txns).map(read).buffered(CONCURRENT_READS);
    let entries: Vec<_> = entries.collect().await;
    entries.into_iter().flatten().collect()
}

/// One warning for each commit that the checkout lacks, and for each holder.
fn warnings(
    company: &BTreeMap<Addr, NodeActivity>,
    ancestry: Option<&dyn Ancestry>,
) -> Vec<Warning> {
    let mut unmerged = BTreeMap::<_, (&LastApply, Vec<Addr>)>::new();
    let mut held = BTreeMap::<(bool, &String), Vec<Addr>>::new();
    for (addr, own) in company {
        if let Some(last) = own.last_applied.as_ref().filter(|last| last.unmerged) {
            let (_, addrs) = unmerged.entry(&last.txn).or_insert((last, Vec::new()));
            addrs.push(addr.clone());
        }
        for (is_reservation, by) in [(false, &own.locked_by), (true, &own.reserved_by)] {
            if let Some(by) = by {
                let addrs = held.entry((is_reservation, by)).or_default();
                addrs.push(addr.clone());
            }
        }
    }
    let is_shallow = !unmerged.is_empty() && ancestry.is_some_and(Ancestry::is_shallow);
    let unmerged = unmerged
        .into_values()
        .map(|(last, addrs)| Warning::Unmerged {
            addrs,
            last: last.clone(),
            is_shallow,
        });
    let held = (held.into_iter()).map(|((is_reservation, by), addrs)| Warning::Held {
        addrs,
        by: by.clone(),
        is_reservation,
    });
    unmerged.chain(held).collect()
}

//! What a plan says of other people's work: who last applied what it changes, and who holds it now.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;

use super::{Change, Plan, Provenance, Warning};
use crate::graph::Addr;
use crate::state::{LogEntry, Mode, State, StoredNode, TxnId, View, result_of};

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

/// The entries of the log that [`Plan::note_company`] goes by.
#[derive(Default)]
pub struct CompanyLog(BTreeMap<TxnId, LogEntry>);

/// Reads a [`CompanyLog`]. It begins while the walk goes on, so that a small plan does not wait for
/// the store once more at its end.
pub(super) struct CompanyReader<'a> {
    state: &'a State,
    provenance: &'a Provenance,
    begun: RefCell<BTreeMap<TxnId, JoinHandle<Option<LogEntry>>>>,
}

impl<'a> CompanyReader<'a> {
    pub fn new(state: &'a State, provenance: &'a Provenance) -> Self {
        Self {
            state,
            provenance,
            begun: RefCell::default(),
        }
    }

    /// Starts to read what `change` needs, unless many reads have been started already.
    pub fn read_ahead(&self, change: &Change, view: &View) {
        let mut begun = self.begun.borrow_mut();
        for txn in self.wanted(&mut std::iter::once(change), view) {
            if begun.len() < CONCURRENT_READS && !begun.contains_key(&txn) {
                let (state, id) = (self.state.clone(), txn.clone());
                begun.insert(
                    txn,
                    tokio::spawn(async move { read_entry(&state, &id).await }),
                );
            }
        }
    }

    /// The transactions that hold the node of one of `changes`, or last wrote one whose history the
    /// plan shows.
    fn wanted(&self, changes: &mut dyn Iterator<Item = &Change>, view: &View) -> BTreeSet<TxnId> {
        let mut wanted = BTreeSet::new();
        for (change, node) in with_nodes(changes.filter(|it| !it.is_bookkeeping()), view) {
            let writer = last_writer(node).filter(|_| shows_history(change, self.provenance));
            let holder = node.holder.as_ref().filter(|_| view.is_held(&node.addr));
            wanted.extend(writer.into_iter().chain(holder).cloned());
        }
        wanted
    }

    /// Reads what `changes` need. The future does not borrow `view`, so the plan can write back
    /// beside it.
    pub fn finish(
        self,
        changes: &mut dyn Iterator<Item = &Change>,
        view: &View,
    ) -> impl Future<Output = CompanyLog> + use<'a> {
        let wanted = self.wanted(changes, view);
        self.read(wanted)
    }

    async fn read(self, wanted: BTreeSet<TxnId>) -> CompanyLog {
        let read = async |txn: TxnId| {
            let begun = self.begun.borrow_mut().remove(&txn);
            let entry = match begun {
                Some(task) => result_of(task).await,
                None => read_entry(self.state, &txn).await,
            };
            Some((txn, entry?))
        };
        let mut entries = stream::iter(wanted).map(read).buffered(CONCURRENT_READS);
        let mut log = CompanyLog::default();
        while let Some(entry) = entries.next().await {
            log.0.extend(entry);
        }
        log
    }
}

/// A plan must work with credentials that cannot read the log, so a failure is only logged.
async fn read_entry(state: &State, txn: &TxnId) -> Option<LogEntry> {
    state.log_entry(txn).await.unwrap_or_else(|error| {
        tracing::info!("reading the log: {error}");
        None
    })
}

impl Plan {
    /// Fills in [`Plan::company`]. The `ancestry` counts only if the plan is made in a git checkout.
    pub fn note_company(&mut self, log: &CompanyLog, view: &View, ancestry: &dyn Ancestry) {
        let CompanyLog(log) = log;
        let ancestry = is_in_git(&self.provenance).then_some(ancestry);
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
        for (change, node) in with_nodes(self.counted(), view) {
            let last_applied = match last_writer(node).and_then(|txn| log.get(txn)) {
                _ if !shows_history(change, &self.provenance) => None,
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

/// Each of the changes with its node, if the state has one.
fn with_nodes<'c, 'v>(
    changes: impl Iterator<Item = &'c Change>,
    view: &'v View,
) -> impl Iterator<Item = (&'c Change, &'v StoredNode)> {
    let node_of = |change: &Change| view.node(change.moved_from().unwrap_or(&change.addr));
    changes.filter_map(move |change| Some((change, &**node_of(change)?)))
}

/// Whether the plan says who last applied the node. It does for a destruction, and in a git
/// checkout for any change of a resource.
fn shows_history(change: &Change, provenance: &Provenance) -> bool {
    change.mode() == Mode::Managed && (change.destroys() || is_in_git(provenance))
}

fn is_in_git(provenance: &Provenance) -> bool {
    provenance.git_revision.is_some()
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

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use pravo_backends::Fault;
    use tokio::time::{Instant, sleep};

    use super::*;
    use crate::testing::Rig;

    const LATENCY: Duration = Duration::from_secs(1);

    #[tokio::test(start_paused = true)]
    async fn an_entry_that_was_read_ahead_is_not_waited_for_again() {
        let rig = Rig::with(r#"a: File & {name: "a"}, b: File & {name: "b"}"#).await;
        let (plan, state) = (rig.plan("").await, rig.state());
        let view = state.view().await.unwrap();
        (rig.store).set_hook(|_| Some(Fault::Delay(LATENCY)));
        for (reads_ahead, wait) in [(false, LATENCY), (true, Duration::ZERO)] {
            let reader = CompanyReader::new(&state, &plan.provenance);
            for change in plan.counted().filter(|_| reads_ahead) {
                reader.read_ahead(change, &view);
            }
            sleep(LATENCY * 2).await;
            let started = Instant::now();
            let log = reader.finish(&mut plan.counted(), &view).await;
            assert_eq!(log.0.len(), 1);
            assert_eq!(started.elapsed(), wait);
        }
    }
}

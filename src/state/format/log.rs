//! The stored object that describes one transaction. Together these objects are the log.

use std::collections::{BTreeSet, HashSet};
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Epoch, Meta, PlanId, TxnId, Unrecognised, empty_as_none, is_false};
use crate::graph::Addr;
use crate::time::show_time;

/// One transaction: who ran it, which nodes it claimed, and how far it got.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogEntry {
    /// Unique to each write, so that no two bodies are equal.
    pub write: String,
    pub id: TxnId,
    pub kind: TxnKind,
    pub phase: Phase,
    #[serde(rename = "origin")]
    pub invocation: Invocation,
    pub plan: PlanId,
    pub started: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<Timestamp>,
    /// How long the transaction may go without renewing its lease before it is stale.
    pub lease_ms: u64,
    /// It reached `running`, so it may have called providers.
    pub ran: bool,
    /// The epoch in which it ran. A release that keeps no history does not set this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub epoch: Option<Epoch>,
    /// It was revoked, and its process has seen that and stopped.
    #[serde(default, skip_serializing_if = "is_false")]
    pub stopped: bool,
    /// It was run with `--lock=false`.
    #[serde(default)]
    pub unlocked: bool,
    pub writes: BTreeSet<Addr>,
    pub reads: BTreeSet<Addr>,
    /// The nodes among `writes` that it destroys or replaces.
    pub destroys: BTreeSet<Addr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revoked_by: Option<String>,
    /// What it did or why it failed, for people to read. `None` unless it ended by itself.
    #[serde(default, with = "empty_as_none")]
    pub summary: Option<String>,
    #[serde(default)]
    pub changes: Vec<LoggedChange>,
    /// The nodes whose changes it tried and could not make. It is set when it ends.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub failed: BTreeSet<Addr>,
    #[serde(flatten)]
    pub unrecognised: Unrecognised,
}

/// Who ran which command, and where. The actor and the reason are labels that nothing verifies.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Invocation {
    pub command: String,
    pub actor: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub host: String,
    pub pid: u32,
    /// A link to the CI job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    /// The commit that was checked out. Only an apply has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git_revision: Option<String>,
    /// The plan that the command applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Box<PlanOrigin>>,
    #[serde(flatten)]
    pub unrecognised: Unrecognised,
}

/// Which plan a transaction applied, and who made that plan, why, and from which commit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PlanOrigin {
    /// The hash by which it was approved.
    pub hash: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git_revision: Option<String>,
    /// It was applied with `--rebase`, to other files than it was made from.
    #[serde(default, skip_serializing_if = "is_false")]
    pub rebased: bool,
    /// Which part of it was applied, counted from one, and of how many.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<(usize, usize)>,
    #[serde(flatten)]
    pub unrecognised: Unrecognised,
}

/// What a transaction did to one node, and the node's revisions before and after.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoggedChange {
    pub action: LogAction,
    pub addr: Addr,
    pub from: u64,
    pub to: u64,
    /// The last transaction to change the node before this one, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<TxnId>,
    #[serde(flatten)]
    pub unrecognised: Unrecognised,
}

/// The last thing that a transaction did to a node. It displays as the word that is stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LogAction {
    /// A call was made for a change that left the current object as it was.
    NoOp,
    Create,
    Read,
    Update,
    Replace,
    Delete,
    /// The record was rewritten with no call, or was written by a transaction that died before it
    /// could log what it had done.
    Record,
    /// Unsettled calls were dropped from a node that has no object.
    Settle,
    Import,
    Move,
    /// Edges were pointed at the new address of a node that was renamed.
    Relink,
    Forget,
    /// A saved result was written to the node.
    Recover,
    /// A call was left with an unknown result.
    Unsettled,
    /// The records of an earlier revision were written again.
    Restore,
    /// The node was damaged, and was rebuilt from a copy.
    Repair,
    /// A word that a later release wrote, which a rewrite must keep.
    #[serde(untagged)]
    Unrecognised(String),
}

/// The kind of command that ran a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TxnKind {
    Apply,
    Destroy,
    Edit,
    Import,
    /// A plan that reserves its nodes.
    Plan,
}

/// Where a transaction is in its life. Every phase but the first two is final.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// It is taking its locks and checking its inputs, and has changed nothing.
    Locking,
    /// It has all of its locks, and may call providers.
    Running,
    /// Another process ended it.
    Revoked,
    /// It reserved its nodes.
    Planned,
    Applied,
    /// Somebody was in its way, or its plan was stale.
    Rejected,
    Failed,
    Interrupted,
}

impl TxnKind {
    /// The word that the log stores.
    pub fn name(self) -> &'static str {
        match self {
            Self::Apply => "apply",
            Self::Destroy => "destroy",
            Self::Edit => "edit",
            Self::Import => "import",
            Self::Plan => "plan",
        }
    }
}

impl Phase {
    /// Whether a node that names a transaction in this phase as its holder is locked.
    pub fn holds_locks(self) -> bool {
        matches!(self, Self::Locking | Self::Running)
    }
}

impl Invocation {
    /// How the log names one who has revoked a transaction by hand.
    pub fn command_and_actor(&self) -> String {
        format!("{} ({})", self.command, self.actor)
    }
}

impl LogEntry {
    /// An entry for a transaction of which nothing is known but its id. It has been revoked, so its
    /// process can go no further if it is still alive.
    pub(in crate::state) fn stand_in(id: &TxnId, summary: &str) -> Self {
        Self {
            write: String::new(),
            id: id.clone(),
            kind: TxnKind::Apply,
            phase: Phase::Revoked,
            invocation: Invocation {
                command: "(unknown)".to_owned(),
                actor: "(unknown)".to_owned(),
                ..Invocation::default()
            },
            plan: PlanId::unknown(id),
            started: id.second().unwrap_or_default(),
            ended: None,
            lease_ms: 0,
            ran: false,
            epoch: None,
            stopped: false,
            unlocked: false,
            writes: BTreeSet::new(),
            reads: BTreeSet::new(),
            destroys: BTreeSet::new(),
            revoked_by: None,
            summary: Some(summary.to_owned()),
            changes: Vec::new(),
            failed: BTreeSet::new(),
            unrecognised: Unrecognised::new(),
        }
    }

    /// Names the holder in a rejection.
    pub fn describe(&self) -> String {
        let Invocation {
            command,
            actor,
            host,
            pid,
            ..
        } = &self.invocation;
        let since = show_time(self.started);
        format!("{command} (pid {pid} on {host}, {actor}, since {since})")
    }

    /// The word that `pravo state log` shows for the phase.
    pub fn status(&self) -> &'static str {
        match self.phase {
            Phase::Locking | Phase::Running => "running",
            Phase::Planned => "planned",
            Phase::Applied => "applied",
            Phase::Failed => "failed",
            Phase::Interrupted => "interrupted",
            Phase::Revoked if self.ran => "interrupted",
            Phase::Revoked | Phase::Rejected => "rejected",
        }
    }

    /// Whether it was revoked after it began to run. Its process may then still be writing, so its
    /// nodes are not free until they have been fenced.
    pub(in crate::state) fn needs_fence(&self) -> bool {
        self.phase == Phase::Revoked && self.ran
    }

    /// Whether it holds no locks and needs no fence. Once true, this stays true.
    pub(in crate::state) fn has_released_nodes(&self) -> bool {
        !self.phase.holds_locks() && !self.needs_fence()
    }

    /// Whether it ran on the very nodes that the state has under `meta`, so that none of them can
    /// rightly be behind what it wrote. The first release does not say, and knows only one folder.
    pub(in crate::state) fn ran_in(&self, meta: &Meta) -> bool {
        match &self.epoch {
            Some(epoch) => epoch.is(&meta.epoch()),
            None => meta.copy.is_none() && meta.folder.is_first(),
        }
    }

    /// Whether its process may still be alive, and not know that it was revoked.
    pub(in crate::state) fn may_wake(&self) -> bool {
        self.phase == Phase::Revoked && !self.stopped
    }

    /// The entry with those of `changes` added whose nodes it does not list yet. `None` if there
    /// are none to add.
    pub(in crate::state) fn with_changes(&self, changes: &[LoggedChange]) -> Option<Self> {
        let logged: HashSet<&Addr> = self.changes.iter().map(|change| &change.addr).collect();
        let mut entry = self.clone();
        let missing = changes.iter().filter(|new| !logged.contains(&new.addr));
        entry.changes.extend(missing.cloned());
        (entry.changes.len() > self.changes.len()).then_some(entry)
    }
}

impl fmt::Display for LogAction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

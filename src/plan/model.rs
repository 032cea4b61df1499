//! A plan: the one type that a plain apply and a saved apply both run.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use pravo_providers::Value;
use serde::{Deserialize, Serialize};

use super::baseline::Baseline;
use super::company::NodeActivity;
use super::{Action, Change, Hint, Limit, Warning};
use crate::graph::{Addr, FileRead, Language, SavedInputs};
use crate::state::{Expected, Outdated, PlanId, ReadTime, TxnId};

#[derive(Clone, Debug)]
pub struct Plan {
    pub id: PlanId,
    pub created: Timestamp,
    pub language: Language,
    pub provenance: Provenance,
    pub destroy: bool,
    /// `Some` for a partial plan.
    pub limit: Option<Limit>,
    pub refresh: RefreshMode,
    /// `None` if the state did not exist yet, in which case any lineage will do.
    pub lineage: Option<String>,
    pub read_time: ReadTime,
    pub fingerprint: String,
    /// A short digest of each file, by name. Only a saved plan has them.
    pub files: BTreeMap<String, String>,
    /// What the root's functions read from the disk.
    pub files_read: Vec<FileRead>,
    /// A digest of each environment variable and remote state that a change reads where its hash
    /// does not cover that: behind an unknown value, or in a provisioner.
    pub outside_inputs: BTreeMap<Addr, String>,
    /// The apply must find those inputs as they were. That is so if the plan was approved apart from
    /// its apply, as a file or by its hash.
    pub pins_outside_inputs: bool,
    /// The nodes that are read by conditions which only the apply can decide.
    pub undecided: Vec<Addr>,
    /// What `--rebase` compares. Only a saved plan has one.
    pub baseline: Option<Baseline>,
    /// The version of each provider, by source.
    pub providers: BTreeMap<String, String>,
    /// A digest of the settings of each provider instance that are known and are not secret.
    pub provider_settings: BTreeMap<Addr, String>,
    pub changes: BTreeMap<Addr, Change>,
    /// The edges of the changed nodes and of everything that they read.
    pub depends_on: BTreeMap<Addr, Vec<Addr>>,
    /// The revisions that the plan was made against: of the records that it changes, those that
    /// they read, and those that depend on one that it destroys.
    pub expected: BTreeMap<Addr, Expected>,
    pub outputs: BTreeMap<Addr, OutputChange>,
    pub stats: Stats,
    pub blast_radius: usize,
    pub hints: Vec<Hint>,
    pub warnings: Vec<Warning>,
    /// The nodes whose drift the plan found, and could not write to the state.
    pub unstored_drift: BTreeSet<Addr>,
    /// For each trigger, the objects outside a partial plan whose replacement it calls for.
    pub owed: BTreeMap<Addr, Outdated>,
    /// What others have done or are doing to the nodes that it changes.
    pub company: BTreeMap<Addr, NodeActivity>,
}

/// Who made a plan, and what they passed in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Provenance {
    pub command: String,
    /// The actor, if one was named.
    pub actor: Option<String>,
    /// The actor, named or not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    /// Where the state is: a URL, or a path that starts at the root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    pub reason: Option<String>,
    pub git_revision: Option<String>,
    pub tags: Vec<(String, String)>,
    /// The injected variables that the specification uses.
    pub vars: Option<BTreeMap<String, String>>,
    /// Only a plan of an HCL root has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs: Option<SavedInputs>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RefreshMode {
    #[default]
    Age,
    Expired,
    All,
    False,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutputChange {
    /// `NoOp` when only its sources differ.
    pub action: Action,
    pub before: Option<Value>,
    pub after: Option<Value>,
    /// It is sensitive, or it was.
    pub sensitive: bool,
    pub revision: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stats {
    pub total: usize,
    pub reached: usize,
    pub skipped: usize,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub removed: usize,
    pub refreshed: usize,
    pub fresh: usize,
    pub not_read: usize,
    pub drifted: usize,
    pub opened: usize,
    pub called: usize,
    pub imported: usize,
    pub moved: usize,
}

/// What a plan's file says has been applied. Where the stamps in the state say otherwise, they
/// count.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Marks {
    /// The transaction that applied each change.
    pub changes: BTreeMap<Addr, TxnId>,
    pub outputs: BTreeSet<Addr>,
    /// Fields written by a later release, which marking the file must keep.
    #[serde(flatten)]
    unrecognised: serde_json::Map<String, serde_json::Value>,
}

impl Plan {
    /// The changes that a person would count, which are all but the bookkeeping.
    pub fn counted(&self) -> impl Iterator<Item = &Change> {
        self.changes
            .values()
            .filter(|change| !change.is_bookkeeping())
    }

    /// Whether it has this report of the root's among its warnings.
    pub fn has_warned_of(&self, report: &str) -> bool {
        let is_it =
            |warning: &_| matches!(warning, Warning::Root(it) | Warning::Saved(it) if it == report);
        self.warnings.iter().any(is_it)
    }

    /// Whether there is anything for a person to approve.
    pub fn has_effects(&self) -> bool {
        self.changes.values().any(Change::is_shown)
            || self.outputs.values().any(|o| o.action != Action::NoOp)
    }

    /// Whether applying it changes an object or an output. Reads and moves do neither.
    pub fn changes_infrastructure(&self) -> bool {
        let mut shown = self.changes.values().filter(|change| change.is_shown());
        shown.any(|change| !change.only_reads_or_moves())
            || self.outputs.values().any(|o| o.action != Action::NoOp)
    }
}

impl Marks {
    pub fn merge(&mut self, other: &Self) {
        for (addr, txn) in &other.changes {
            self.changes
                .entry(addr.clone())
                .or_insert_with(|| txn.clone());
        }
        self.outputs.extend(other.outputs.iter().cloned());
    }
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

//! A plan: the one type that a plain apply and a saved apply both run.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use pravo_providers::Value;
use serde::{Deserialize, Serialize};

use crate::runtime::Known;
use crate::state::{Expected, Mode, Object, Record};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub id: String,
    pub created: Timestamp,
    pub provenance: Provenance,
    pub destroy: bool,
    pub refresh: RefreshMode,
    /// `None` if the state did not exist yet, in which case any lineage will do.
    pub lineage: Option<String>,
    pub fingerprint: String,
    /// The version of each provider, by source.
    pub providers: BTreeMap<String, String>,
    pub changes: BTreeMap<String, Change>,
    /// The edges of the changed nodes and of everything that they read.
    pub depends_on: BTreeMap<String, Vec<String>>,
    /// The records that are changed, that those read, or that stand on one to be destroyed.
    pub expected: BTreeMap<String, Expected>,
    pub outputs: BTreeMap<String, OutputChange>,
    pub stats: Stats,
    pub blast_radius: usize,
    pub hints: Vec<String>,
    pub warnings: Vec<String>,
    /// The nodes whose drift the plan found, and could not write to the state.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unstored_drift: BTreeSet<String>,
}

// Reasons that several places give.
pub(super) const SKIPPED: &str = "skipped: nothing the provider saw has changed";
pub(super) const FULL: &str = "-full: every resource is planned";
pub const REMOVED: &str = "removed from the specification: the state still records it";

/// Who made a plan, and what they passed in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Provenance {
    pub command: String,
    pub actor: Option<String>,
    pub reason: Option<String>,
    pub git_revision: Option<String>,
    pub tags: Vec<(String, String)>,
    /// The injected variables that the specification uses.
    pub vars: Option<BTreeMap<String, String>>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// The object stays as it is, and only its record is rewritten.
    NoOp,
    Create,
    Read,
    Update,
    Replace,
    Delete,
}

/// What an apply does to one node.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub addr: String,
    pub mode: Mode,
    pub type_name: String,
    pub action: Action,
    pub provider_key: String,
    /// The record as the plan last read it, which the state may not have been told.
    pub prior: Option<Record>,
    /// The planned attributes.
    pub after: Option<Value>,
    /// The paths to mask in `after`.
    pub sensitive: Vec<String>,
    /// A data source's answer. With none, a read is deferred to the apply.
    pub answer: Option<Object>,
    /// `None` if the configuration was not wholly known.
    pub config_hash: Option<String>,
    /// The address that `prior` is recorded under, if that is another.
    pub moved_from: Option<String>,
    /// `prior` is not in the state, but was found under this id.
    pub import: Option<String>,
    /// Replaced whatever the provider says.
    pub forced: bool,
    pub create_before_destroy: bool,
    /// Its provider takes no configuration, so its dependents need not go before it does.
    pub replaced_first: bool,
    /// There are deposed objects from earlier applies to destroy.
    pub deposed: Vec<Record>,
    /// The provider structs that the old objects are destroyed through.
    pub destroyed_through: Vec<String>,
    pub dependencies: Vec<String>,
    /// The records that stand on it.
    pub dependents: Vec<String>,
    /// The nearest changes that destroy something that stands on it.
    pub doomed_dependents: Vec<String>,
    pub requires_replace: Vec<String>,
    pub reasons: Vec<String>,
    pub warnings: Vec<String>,
    pub refreshed: bool,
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

/// What a plan's file says has been applied. The stamps in the state have the last word.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Marks {
    /// The transaction that applied each change.
    pub changes: BTreeMap<String, String>,
    pub outputs: BTreeSet<String>,
}

impl Plan {
    /// The changes that a person would count.
    pub fn counted(&self) -> impl Iterator<Item = &Change> {
        self.changes
            .values()
            .filter(|change| !change.is_bookkeeping())
    }

    /// Whether there is anything for a person to approve.
    pub fn has_effects(&self) -> bool {
        self.changes.values().any(Change::is_shown)
            || self.outputs.values().any(|o| o.action != Action::NoOp)
    }
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::NoOp => "no-op",
            Self::Create => "create",
            Self::Read => "read",
            Self::Update => "update",
            Self::Replace => "replace",
            Self::Delete => "delete",
        }
    }
}

impl Change {
    pub(super) fn new(addr: &str, mode: Mode, type_name: &str, action: Action) -> Self {
        Self {
            addr: addr.to_owned(),
            mode,
            type_name: type_name.to_owned(),
            action,
            provider_key: String::new(),
            prior: None,
            after: None,
            sensitive: Vec::new(),
            answer: None,
            config_hash: None,
            moved_from: None,
            import: None,
            forced: false,
            create_before_destroy: false,
            replaced_first: false,
            deposed: Vec::new(),
            destroyed_through: Vec::new(),
            dependencies: Vec::new(),
            dependents: Vec::new(),
            doomed_dependents: Vec::new(),
            requires_replace: Vec::new(),
            reasons: Vec::new(),
            warnings: Vec::new(),
            refreshed: false,
        }
    }

    /// It only tidies the state. Such a change is not counted, and goes with a plan's last part.
    pub fn is_bookkeeping(&self) -> bool {
        let idle = match self.action {
            Action::NoOp => true,
            Action::Delete => self.mode == Mode::Data,
            _ => false,
        };
        idle && !self.has_side_work()
    }

    /// It moves a record, imports one, or destroys deposed objects, whatever its action is.
    pub fn has_side_work(&self) -> bool {
        self.moved_from.is_some() || self.import.is_some() || !self.deposed.is_empty()
    }

    /// The nodes that applying it locks.
    pub fn written(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.addr).chain(&self.moved_from)
    }

    /// The addresses that nobody may be building on meanwhile.
    pub fn vacated(&self) -> impl Iterator<Item = &String> {
        self.destroys()
            .then_some(&self.addr)
            .into_iter()
            .chain(&self.moved_from)
    }

    pub fn only_reads_or_moves(&self) -> bool {
        matches!(self.action, Action::NoOp | Action::Read)
            && self.import.is_none()
            && self.deposed.is_empty()
    }

    pub fn is_deferred(&self) -> bool {
        self.action == Action::Read && self.answer.is_none()
    }

    pub fn is_shown(&self) -> bool {
        !self.is_bookkeeping()
            && (self.action != Action::Read || self.is_deferred() || self.has_side_work())
    }

    /// The node's object will not be what it is now.
    pub fn alters_object(&self) -> bool {
        matches!(
            self.action,
            Action::Create | Action::Update | Action::Replace
        ) || self.is_deferred()
    }

    /// It takes away the node's current object.
    pub fn destroys(&self) -> bool {
        self.mode == Mode::Managed && matches!(self.action, Action::Replace | Action::Delete)
    }

    /// The node as it stands before the change, or as the plan read it.
    pub fn known(&self) -> Option<Known<'_>> {
        let answered = self.answer.as_ref().map(|object| Known {
            object,
            sensitive: &self.sensitive,
            config_hash: None,
        });
        let mut prior = Known::from(match (&answered, &self.prior) {
            (None, Some(prior)) if !prior.gone => prior,
            _ => return answered,
        });
        if self.action == Action::NoOp {
            prior.config_hash = None;
            prior.sensitive = &self.sensitive;
        }
        Some(prior)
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

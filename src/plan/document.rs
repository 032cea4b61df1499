//! The plan as programs and policies read it. `document.cue` is its schema.

use std::collections::BTreeMap;

use pravo_providers::{AttributePath, Source, Value};
use serde::Serialize;
use serde_json::Value as Json;

use super::company::NodeActivity;
use super::masking::{Secrets, to_json};
use super::{
    Action, Change, Explanation, Explanations, LastApply, Limit, Marks, OutputChange, Plan, Reason,
    Stats, Wording,
};
use crate::collect::CollectBTree;
use crate::graph::{Addr, Language};
use crate::runtime::value_of;
use crate::state::{Mode, Record, TxnId};
use crate::time::show_time;

#[derive(Serialize)]
pub struct Document<'a> {
    format: u32,
    created: String,
    hash: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    actor: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    git_revision: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<&'a str>,
    #[serde(skip_serializing_if = "is_unset")]
    destroy: bool,
    #[serde(skip_serializing_if = "is_unset")]
    partial: bool,
    #[serde(flatten)]
    limit: Option<&'a Limit>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    providers: BTreeMap<String, &'a str>,
    summary: Summary,
    stats: &'a Stats,
    changes: Vec<Entry<'a>>,
    outputs: Vec<OutputEntry<'a>>,
    #[serde(skip_serializing_if = "is_unset")]
    hints: Vec<String>,
    #[serde(skip_serializing_if = "is_unset")]
    warnings: Vec<String>,
    #[serde(skip)]
    wording: &'a dyn Wording,
    #[serde(skip)]
    language: Language,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Summary {
    pub add: usize,
    pub change: usize,
    pub destroy: usize,
    pub read: usize,
    pub blast_radius: usize,
    /// The changes to nodes that were last applied from a commit that the checkout lacks.
    #[serde(skip_serializing_if = "is_unset")]
    pub unmerged: usize,
}

#[derive(Serialize)]
struct Entry<'a> {
    addr: &'a Addr,
    mode: Mode,
    #[serde(rename = "type")]
    type_name: &'a str,
    name: String,
    action: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<&'a Addr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider: Option<&'a str>,
    #[serde(skip_serializing_if = "is_unset")]
    reasons: Vec<String>,
    #[serde(skip_serializing_if = "is_unset")]
    requires_replace: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    before: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    import: Option<std::borrow::Cow<'a, str>>,
    #[serde(skip_serializing_if = "is_unset")]
    deposed: bool,
    #[serde(skip_serializing_if = "is_unset")]
    deferred: bool,
    #[serde(skip_serializing_if = "is_unset")]
    skipped: bool,
    #[serde(skip_serializing_if = "is_unset")]
    refreshed: bool,
    #[serde(skip_serializing_if = "is_unset")]
    drifted: bool,
    #[serde(skip_serializing_if = "is_unset")]
    creation_in_doubt: bool,
    #[serde(skip_serializing_if = "is_unset")]
    applied: bool,
    #[serde(skip_serializing_if = "is_unset")]
    dependencies: &'a [Addr],
    #[serde(skip_serializing_if = "is_unset")]
    dependents: &'a [Addr],
    #[serde(skip_serializing_if = "is_unset")]
    warnings: &'a [String],
    #[serde(flatten)]
    company: Option<CompanyEntry<'a>>,
}

#[derive(Serialize)]
struct CompanyEntry<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    last_applied: Option<LastApplyEntry<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    locked_by: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reserved_by: Option<&'a str>,
}

#[derive(Serialize)]
struct LastApplyEntry<'a> {
    time: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    txn: Option<&'a TxnId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    actor: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    planned_by: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    git_revision: Option<&'a str>,
    #[serde(skip_serializing_if = "is_unset")]
    unmerged: bool,
}

#[derive(Serialize)]
struct OutputEntry<'a> {
    name: &'a Addr,
    action: Action,
    #[serde(skip_serializing_if = "Option::is_none")]
    before: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<Json>,
    #[serde(skip_serializing_if = "is_unset")]
    sensitive: bool,
    #[serde(skip_serializing_if = "is_unset")]
    applied: bool,
}

impl Summary {
    pub fn of(plan: &Plan) -> Self {
        let last = plan.company.values().flat_map(|it| &it.last_applied);
        let mut summary = Self {
            unmerged: last.filter(|last| last.unmerged).count(),
            blast_radius: plan.blast_radius,
            ..Self::default()
        };
        for change in plan.changes.values() {
            summary.add += usize::from(matches!(change.action(), Action::Create | Action::Replace));
            summary.change += usize::from(change.action() == Action::Update);
            summary.destroy += usize::from(change.destroys()) + change.deposed.len();
            summary.read += usize::from(change.action() == Action::Read);
        }
        summary
    }
}

impl<'a> Document<'a> {
    pub fn new(
        plan: &'a Plan,
        applied: &Marks,
        secrets: Secrets,
        wording: &'a dyn Wording,
    ) -> Self {
        let mut changes = Vec::new();
        for change in plan.counted() {
            let entry = || Entry {
                company: plan.company.get(&change.addr).map(CompanyEntry::new),
                ..Entry::new(change, applied, secrets, wording, plan.language)
            };
            changes.extend(change.moved_from().map(|from| Entry {
                action: "move",
                from: Some(from),
                reasons: Vec::new(),
                requires_replace: &[],
                before: None,
                after: None,
                ..entry()
            }));
            if change.action() != Action::NoOp || change.import().is_some() {
                changes.push(entry());
            }
            changes.extend(
                change
                    .deposed
                    .iter()
                    .map(|old| entry().for_deposed(old, secrets)),
            );
        }
        let outputs = plan
            .outputs
            .iter()
            .filter(|(_, o)| o.action != Action::NoOp);
        Self {
            format: 1,
            created: show_time(plan.created),
            hash: plan.hash(),
            actor: plan.provenance.actor.as_deref(),
            reason: plan.provenance.reason.as_deref(),
            git_revision: plan.provenance.git_revision.as_deref(),
            state: plan.provenance.state.as_deref(),
            destroy: plan.destroy,
            partial: plan.limit.is_some(),
            limit: plan.limit.as_ref(),
            providers: provider_names(plan),
            summary: Summary::of(plan),
            stats: &plan.stats,
            changes,
            outputs: outputs
                .map(|(name, change)| OutputEntry::new(name, change, applied, secrets))
                .collect(),
            hints: plan.hints.iter().map(|hint| wording.hint(hint)).collect(),
            warnings: plan.warnings.iter().map(|w| wording.warning(w)).collect(),
            wording,
            language: plan.language,
        }
    }

    /// Adds a `no-op` entry for each node that the plan leaves alone.
    pub fn with_skipped(mut self, explanations: &'a Explanations) -> Self {
        let idle = explanations.iter().filter(|(_, node)| node.is_idle);
        (self.changes)
            .extend(idle.map(|(addr, node)| Entry::idle(addr, node, self.wording, self.language)));
        self
    }
}

impl<'a> Entry<'a> {
    fn new(
        change: &'a Change,
        applied: &Marks,
        secrets: Secrets,
        wording: &dyn Wording,
        language: Language,
    ) -> Self {
        let masked = change.masked(secrets);
        let (before, after) = change.sides();
        Self {
            addr: &change.addr,
            mode: change.mode(),
            type_name: change.type_name().unwrap_or_default(),
            name: language.name_of(&change.addr),
            action: change.action().name(),
            from: None,
            provider: change.provider_key(),
            reasons: worded(&change.reasons, wording),
            requires_replace: change.requires_replace(),
            before: before.map(|value| to_json(&value, &masked)),
            after: after.map(|value| to_json(value, &masked)),
            import: change.import().map(crate::redaction::scrub),
            deposed: false,
            deferred: change.is_deferred(),
            skipped: false,
            refreshed: change.refreshed,
            drifted: (change.prior()).is_some_and(|record| record.drifted_at.is_some()),
            creation_in_doubt: change.creation_in_doubt,
            applied: applied.changes.contains_key(&change.addr),
            dependencies: &change.dependencies,
            dependents: &change.dependents,
            warnings: &change.warnings,
            company: None,
        }
    }

    fn idle(
        addr: &'a Addr,
        node: &'a Explanation,
        wording: &dyn Wording,
        language: Language,
    ) -> Self {
        Self {
            addr,
            mode: node.mode,
            type_name: node.type_name.as_deref().unwrap_or_default(),
            name: language.name_of(addr),
            action: Action::NoOp.name(),
            from: None,
            provider: node.provider_key.as_deref(),
            reasons: worded(&node.reasons, wording),
            requires_replace: &[],
            before: None,
            after: None,
            import: None,
            deposed: false,
            deferred: false,
            skipped: node.skipped,
            refreshed: node.refreshed,
            drifted: node.drifted,
            creation_in_doubt: false,
            applied: false,
            dependencies: &node.dependencies,
            dependents: &node.dependents,
            warnings: &[],
            company: None,
        }
    }

    /// The entry for destroying one of the same node's deposed objects.
    fn for_deposed(self, old: &'a Record, secrets: Secrets) -> Self {
        Self {
            type_name: &old.type_name,
            action: Action::Delete.name(),
            provider: Some(&old.provider_key),
            reasons: Vec::new(),
            requires_replace: &[],
            before: Some(to_json(
                &value_of(&old.object),
                &secrets.paths(&old.sensitive),
            )),
            after: None,
            import: None,
            deposed: true,
            dependencies: &old.dependencies,
            ..self
        }
    }
}

impl<'a> CompanyEntry<'a> {
    fn new(company: &'a NodeActivity) -> Self {
        let last_applied = |last: &'a LastApply| LastApplyEntry {
            time: show_time(last.time),
            txn: last.txn.as_ref(),
            actor: last.actor.as_deref(),
            planned_by: last.planned_by.as_deref(),
            git_revision: last.git_revision.as_deref(),
            unmerged: last.unmerged,
        };
        Self {
            last_applied: company.last_applied.as_ref().map(last_applied),
            locked_by: company.locked_by.as_deref(),
            reserved_by: company.reserved_by.as_deref(),
        }
    }
}

impl<'a> OutputEntry<'a> {
    fn new(name: &'a Addr, change: &OutputChange, applied: &Marks, secrets: Secrets) -> Self {
        let masked = secrets.whole(change.sensitive);
        Self {
            name,
            action: change.action,
            before: change.before.as_ref().map(|value| to_json(value, &masked)),
            after: change.after.as_ref().map(|value| to_json(value, &masked)),
            sensitive: change.sensitive,
            applied: applied.outputs.contains(name),
        }
    }
}

impl Change {
    /// The attributes before and after, where the action has them.
    pub fn sides(&self) -> (Option<Value>, Option<&Value>) {
        let before = self.prior().map(|record| value_of(&record.object));
        match self.action() {
            Action::NoOp => (None, None),
            Action::Create | Action::Read => (None, self.after()),
            Action::Update | Action::Replace => (before, self.after()),
            Action::Delete | Action::Forget => (before, None),
        }
    }

    /// What is secret on either side is masked on both.
    pub fn masked(&self, secrets: Secrets) -> Vec<AttributePath> {
        let mut paths = secrets.paths(&self.sensitive);
        paths.extend(
            self.prior()
                .iter()
                .flat_map(|old| secrets.paths(&old.sensitive)),
        );
        paths
    }
}

fn provider_names(plan: &Plan) -> BTreeMap<String, &str> {
    let sources = plan
        .providers
        .keys()
        .filter_map(|source| source.parse().ok());
    let sources: Vec<Source> = sources.collect();
    let name = |source: &Source| {
        let namesakes = sources
            .iter()
            .filter(|s| s.type_name() == source.type_name());
        if namesakes.count() > 1 {
            source.short()
        } else {
            source.type_name().to_owned()
        }
    };
    let version = |source: &Source| plan.providers.get(&source.to_string());
    sources
        .iter()
        .filter_map(|s| Some((name(s), version(s)?.as_str())))
        .collect_btree()
}

fn worded(reasons: &[Reason], wording: &dyn Wording) -> Vec<String> {
    reasons
        .iter()
        .map(|reason| wording.reason(reason))
        .collect()
}

fn is_unset<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

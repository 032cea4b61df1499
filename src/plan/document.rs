//! The plan as programs and policies read it. `document.cue` is its schema.

use std::collections::BTreeMap;

use pravo_providers::{AttributePath, Source, Value};
use serde::Serialize;
use serde_json::Value as Json;

use super::masking::{Secrets, to_json};
use super::{Action, Change, Explanation, Explanations, Marks, OutputChange, Plan, Stats};
use crate::runtime::value_of;
use crate::state::{Mode, Record};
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
    #[serde(skip_serializing_if = "is_unset")]
    destroy: bool,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    providers: BTreeMap<String, &'a str>,
    summary: Summary,
    stats: &'a Stats,
    changes: Vec<Entry<'a>>,
    outputs: Vec<OutputEntry<'a>>,
    #[serde(skip_serializing_if = "is_unset")]
    hints: &'a [String],
    #[serde(skip_serializing_if = "is_unset")]
    warnings: &'a [String],
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Summary {
    pub add: usize,
    pub change: usize,
    pub destroy: usize,
    pub read: usize,
    pub blast_radius: usize,
}

#[derive(Serialize)]
struct Entry<'a> {
    addr: &'a str,
    mode: Mode,
    #[serde(rename = "type")]
    type_name: &'a str,
    name: String,
    action: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<&'a str>,
    #[serde(skip_serializing_if = "is_unset")]
    provider: &'a str,
    #[serde(skip_serializing_if = "is_unset")]
    reasons: &'a [String],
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
    applied: bool,
    #[serde(skip_serializing_if = "is_unset")]
    dependencies: &'a [String],
    #[serde(skip_serializing_if = "is_unset")]
    dependents: &'a [String],
    #[serde(skip_serializing_if = "is_unset")]
    warnings: &'a [String],
}

#[derive(Serialize)]
struct OutputEntry<'a> {
    name: &'a str,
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
        let mut summary = Self {
            blast_radius: plan.blast_radius,
            ..Self::default()
        };
        for change in plan.changes.values() {
            summary.add += usize::from(matches!(change.action, Action::Create | Action::Replace));
            summary.change += usize::from(change.action == Action::Update);
            summary.destroy += usize::from(change.destroys()) + change.deposed.len();
            summary.read += usize::from(change.action == Action::Read);
        }
        summary
    }
}

impl<'a> Document<'a> {
    pub fn new(plan: &'a Plan, applied: &Marks, secrets: Secrets) -> Self {
        let mut changes = Vec::new();
        for change in plan.counted() {
            let applied = applied.changes.contains_key(&change.addr);
            changes.extend(change.moved_from.as_deref().map(|from| Entry {
                action: "move",
                from: Some(from),
                reasons: &[],
                requires_replace: &[],
                before: None,
                after: None,
                ..Entry::new(change, applied, secrets)
            }));
            if change.action != Action::NoOp || change.import.is_some() {
                changes.push(Entry::new(change, applied, secrets));
            }
            let deposed = change.deposed.iter();
            changes.extend(deposed.map(|old| Entry::deposed(change, old, applied, secrets)));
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
            destroy: plan.destroy,
            providers: provider_names(plan),
            summary: Summary::of(plan),
            stats: &plan.stats,
            changes,
            outputs: outputs
                .map(|(name, change)| OutputEntry::new(name, change, applied, secrets))
                .collect(),
            hints: &plan.hints,
            warnings: &plan.warnings,
        }
    }

    /// Adds a `no-op` entry for each node that the plan leaves alone.
    pub fn with_skipped(mut self, explanations: &'a Explanations) -> Self {
        let idle = explanations.iter().filter(|(_, node)| node.is_idle);
        (self.changes).extend(idle.map(|(addr, node)| Entry::idle(addr, node)));
        self
    }
}

impl<'a> Entry<'a> {
    fn new(change: &'a Change, applied: bool, secrets: Secrets) -> Self {
        let masked = change.masked(secrets);
        let (before, after) = change.sides();
        Self {
            addr: &change.addr,
            mode: change.mode,
            type_name: &change.type_name,
            name: last_element(&change.addr),
            action: change.action.name(),
            from: None,
            provider: &change.provider_key,
            reasons: &change.reasons,
            requires_replace: &change.requires_replace,
            before: before.map(|value| to_json(&value, &masked)),
            after: after.map(|value| to_json(value, &masked)),
            import: change.import.as_deref().map(crate::redaction::scrub),
            deposed: false,
            deferred: change.is_deferred(),
            skipped: false,
            refreshed: change.refreshed,
            drifted: (change.prior.as_ref()).is_some_and(|record| record.drifted_at.is_some()),
            applied,
            dependencies: &change.dependencies,
            dependents: &change.dependents,
            warnings: &change.warnings,
        }
    }

    fn idle(addr: &'a str, node: &'a Explanation) -> Self {
        Self {
            addr,
            mode: node.mode,
            type_name: &node.type_name,
            name: last_element(addr),
            action: Action::NoOp.name(),
            from: None,
            provider: &node.provider_key,
            reasons: &node.reasons,
            requires_replace: &[],
            before: None,
            after: None,
            import: None,
            deposed: false,
            deferred: false,
            skipped: node.skipped,
            refreshed: node.refreshed,
            drifted: node.drifted,
            applied: false,
            dependencies: &node.dependencies,
            dependents: &node.dependents,
            warnings: &[],
        }
    }

    fn deposed(change: &'a Change, old: &'a Record, applied: bool, secrets: Secrets) -> Self {
        Self {
            type_name: &old.type_name,
            action: Action::Delete.name(),
            provider: &old.provider_key,
            reasons: &[],
            requires_replace: &[],
            before: Some(to_json(
                &value_of(&old.object),
                &secrets.paths(&old.sensitive),
            )),
            after: None,
            import: None,
            deposed: true,
            dependencies: &old.dependencies,
            ..Self::new(change, applied, secrets)
        }
    }
}

impl<'a> OutputEntry<'a> {
    fn new(name: &'a str, change: &OutputChange, applied: &Marks, secrets: Secrets) -> Self {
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
        let before = self.prior.as_ref().map(|record| value_of(&record.object));
        match self.action {
            Action::NoOp => (None, None),
            Action::Create | Action::Read => (None, self.after.as_ref()),
            Action::Update | Action::Replace => (before, self.after.as_ref()),
            Action::Delete => (before, None),
        }
    }

    /// What is secret on either side is masked on both.
    pub fn masked(&self, secrets: Secrets) -> Vec<AttributePath> {
        let mut paths = secrets.paths(&self.sensitive);
        paths.extend(
            self.prior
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
        .collect()
}

pub fn last_element(addr: &str) -> String {
    use pravo_cue::{Address, Segment};
    let address = addr.parse::<Address>().ok();
    match address
        .as_ref()
        .and_then(|address| address.segments().last())
    {
        Some(Segment::Field(name)) => name.to_string(),
        Some(Segment::Index(index)) => index.to_string(),
        None => addr.to_owned(),
    }
}

fn is_unset<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

//! A plan as its file has it. Every field of a change is there whatever its action,
//! so reading one checks that they fit together.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use pravo_providers::Value;
use serde::{Deserialize, Serialize};

use super::baseline::Baseline;
use super::change::{Answer, DataWork, Declared, Prior, Replacement, ResourceWork, Work};
use super::company::NodeActivity;
use super::{
    Action, Change, Hint, Limit, OutputChange, Plan, Provenance, Reason, RefreshMode, Stats,
    Warning, Wording,
};
use crate::graph::{Addr, FileRead, Language};
use crate::state::{Expected, Mode, Outdated, PlanId, ReadTime, Record, RecordedObject};

#[derive(Serialize, Deserialize)]
pub struct StoredPlan {
    id: PlanId,
    created: Timestamp,
    provenance: Provenance,
    destroy: bool,
    refresh: RefreshMode,
    lineage: Option<String>,
    #[serde(default)]
    read_time: ReadTime,
    fingerprint: String,
    providers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    provider_settings: BTreeMap<Addr, String>,
    changes: BTreeMap<Addr, StoredChange>,
    depends_on: BTreeMap<Addr, Vec<Addr>>,
    expected: BTreeMap<Addr, Expected>,
    outputs: BTreeMap<Addr, OutputChange>,
    stats: Stats,
    blast_radius: usize,
    hints: Vec<String>,
    warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    unstored_drift: BTreeSet<Addr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    limit: Option<Limit>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    files: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    baseline: Option<Baseline>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    owed: BTreeMap<Addr, Outdated>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    company: BTreeMap<Addr, NodeActivity>,
    #[serde(default, skip_serializing_if = "Language::is_cue")]
    language: Language,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    files_read: Vec<FileRead>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    undecided: Vec<Addr>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    outside_inputs: BTreeMap<Addr, String>,
}

#[derive(Serialize, Deserialize)]
struct StoredChange {
    addr: Addr,
    mode: Mode,
    /// The format has the empty string here and in `provider_key` where there is none.
    type_name: String,
    action: Action,
    provider_key: String,
    prior: Option<Record>,
    after: Option<Value>,
    sensitive: Vec<String>,
    answer: Option<RecordedObject>,
    config_hash: Option<String>,
    moved_from: Option<Addr>,
    import: Option<String>,
    forced: bool,
    create_before_destroy: bool,
    replaced_first: bool,
    deposed: Vec<Record>,
    destroyed_through: Vec<Addr>,
    dependencies: Vec<Addr>,
    dependents: Vec<Addr>,
    doomed_dependents: Vec<Addr>,
    requires_replace: Vec<String>,
    reasons: Vec<String>,
    warnings: Vec<String>,
    refreshed: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    triggered_by: Vec<Addr>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    creation_in_doubt: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("the change of {addr} does not have the fields that {} needs", .action.name())]
pub struct ImpossibleChange {
    addr: Addr,
    action: Action,
}

impl StoredPlan {
    pub fn new(plan: &Plan, wording: &dyn Wording) -> Self {
        let changes = plan.changes.iter();
        let changes = changes.map(|(addr, each)| (addr.clone(), StoredChange::new(each, wording)));
        Self {
            id: plan.id.clone(),
            created: plan.created,
            provenance: plan.provenance.clone(),
            destroy: plan.destroy,
            refresh: plan.refresh,
            lineage: plan.lineage.clone(),
            read_time: plan.read_time,
            fingerprint: plan.fingerprint.clone(),
            providers: plan.providers.clone(),
            provider_settings: plan.provider_settings.clone(),
            changes: changes.collect(),
            depends_on: plan.depends_on.clone(),
            expected: plan.expected.clone(),
            outputs: plan.outputs.clone(),
            stats: plan.stats.clone(),
            blast_radius: plan.blast_radius,
            hints: plan.hints.iter().map(|hint| wording.hint(hint)).collect(),
            warnings: plan.warnings.iter().map(|w| wording.warning(w)).collect(),
            unstored_drift: plan.unstored_drift.clone(),
            limit: plan.limit.clone(),
            files: plan.files.clone(),
            baseline: plan.baseline.clone(),
            owed: plan.owed.clone(),
            company: plan.company.clone(),
            language: plan.language,
            files_read: plan.files_read.clone(),
            outside_inputs: plan.outside_inputs.clone(),
            undecided: plan.undecided.clone(),
        }
    }

    pub fn into_plan(self) -> Result<Plan, ImpossibleChange> {
        let changes = self.changes.into_iter();
        let changes = changes.map(|(addr, stored)| Ok((addr, stored.into_change()?)));
        Ok(Plan {
            id: self.id,
            created: self.created,
            provenance: self.provenance,
            destroy: self.destroy,
            refresh: self.refresh,
            lineage: self.lineage,
            read_time: self.read_time,
            fingerprint: self.fingerprint,
            providers: self.providers,
            provider_settings: self.provider_settings,
            changes: changes.collect::<Result<_, _>>()?,
            depends_on: self.depends_on,
            expected: self.expected,
            outputs: self.outputs,
            stats: self.stats,
            blast_radius: self.blast_radius,
            hints: self.hints.into_iter().map(Hint::Saved).collect(),
            warnings: self.warnings.into_iter().map(Warning::Saved).collect(),
            unstored_drift: self.unstored_drift,
            limit: self.limit,
            files: self.files,
            baseline: self.baseline,
            owed: self.owed,
            company: self.company,
            language: self.language,
            files_read: self.files_read,
            outside_inputs: self.outside_inputs,
            pins_outside_inputs: true,
            undecided: self.undecided,
        })
    }
}

impl StoredChange {
    fn new(change: &Change, wording: &dyn Wording) -> Self {
        Self {
            addr: change.addr.clone(),
            mode: change.mode(),
            type_name: change.type_name().unwrap_or_default().to_owned(),
            action: change.action(),
            provider_key: change.provider_key().unwrap_or_default().to_owned(),
            prior: change.prior().cloned(),
            after: change.after().cloned(),
            sensitive: change.sensitive.clone(),
            answer: change.answer().map(|answer| answer.object().clone()),
            config_hash: change.config_hash().map(str::to_owned),
            moved_from: change.moved_from().cloned(),
            import: change.import().map(str::to_owned),
            forced: change.is_forced(),
            create_before_destroy: change.create_before_destroy,
            replaced_first: change.precedes_dependents(),
            deposed: change.deposed.clone(),
            destroyed_through: change.destroyed_through.clone(),
            dependencies: change.dependencies.clone(),
            dependents: change.dependents.clone(),
            doomed_dependents: change.doomed_dependents.clone(),
            requires_replace: change.requires_replace().to_vec(),
            reasons: change.reasons.iter().map(|r| wording.reason(r)).collect(),
            warnings: change.warnings.clone(),
            refreshed: change.refreshed,
            triggered_by: change
                .replacement()
                .map(|how| how.triggered_by.clone())
                .unwrap_or_default(),
            creation_in_doubt: change.creation_in_doubt,
        }
    }

    fn into_change(mut self) -> Result<Change, ImpossibleChange> {
        let Some(work) = self.take_work() else {
            let Self { addr, action, .. } = self;
            return Err(ImpossibleChange { addr, action });
        };
        Ok(Change {
            addr: self.addr,
            work,
            sensitive: self.sensitive,
            create_before_destroy: self.create_before_destroy,
            deposed: self.deposed,
            destroyed_through: self.destroyed_through,
            dependencies: self.dependencies,
            dependents: self.dependents,
            doomed_dependents: self.doomed_dependents,
            reasons: self.reasons.into_iter().map(Reason::Saved).collect(),
            warnings: self.warnings,
            refreshed: self.refreshed,
            creation_in_doubt: self.creation_in_doubt,
        })
    }

    /// `None` if no planner could have made this combination.
    fn take_work(&mut self) -> Option<Work> {
        let declared = Declared {
            type_name: std::mem::take(&mut self.type_name),
            provider_key: std::mem::take(&mut self.provider_key),
            config_hash: self.config_hash.take(),
            moved_from: self.moved_from.take(),
        };
        Some(match (self.mode, self.action) {
            (_, Action::Delete) if self.answer.is_none() => {
                Work::Remove(Box::new(self.prior.take()?))
            }
            (Mode::Managed, Action::Forget) => Work::Forget(Box::new(self.prior.take()?)),
            (Mode::Managed, Action::NoOp) if self.prior.is_none() => Work::Settle,
            (Mode::Managed, _) => Work::Resource(declared, self.take_resource_work()?),
            (Mode::Data, _) => Work::Data(declared, self.take_data_work()?),
        })
    }

    fn take_resource_work(&mut self) -> Option<ResourceWork> {
        let after = self.after.take();
        if self.action == Action::Create {
            let (gone, after) = (self.prior.take(), after?);
            return Some(ResourceWork::Create { gone, after });
        }
        let prior = Prior {
            record: self.prior.take()?,
            import: self.import.take(),
        };
        Some(match (self.action, after) {
            (Action::NoOp, after) => ResourceWork::Keep { prior, after },
            (Action::Update, Some(after)) => ResourceWork::Update { prior, after },
            (Action::Replace, Some(after)) => ResourceWork::Replace {
                prior,
                after,
                replacement: Replacement {
                    forced: self.forced,
                    triggered_by: std::mem::take(&mut self.triggered_by),
                    requires_replace: std::mem::take(&mut self.requires_replace),
                    precedes_dependents: self.replaced_first,
                },
            },
            _ => return None,
        })
    }

    fn take_data_work(&mut self) -> Option<DataWork> {
        let prior = self.prior.take();
        Some(match (self.action, self.answer.take().map(Answer::new)) {
            (Action::Read, None) => DataWork::Defer {
                prior,
                after: self.after.take()?,
            },
            (Action::Read, Some(answer)) => DataWork::Store { prior, answer },
            (Action::NoOp, Some(answer)) => DataWork::Keep {
                prior: prior?,
                answer,
            },
            (Action::Delete, Some(answer)) => DataWork::Forget { prior, answer },
            _ => return None,
        })
    }
}

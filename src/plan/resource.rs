//! Planning one declared resource: skipping it if nothing that its provider saw has changed.

use pravo_providers::{self as providers, Diagnostic, Family, IgnoreChanges, PlanOptions, Value};

use super::change::{Declared, Prior, Replacement, ResourceWork, Work};
use super::clock::depends_on_the_clock;
use super::planner::{Planner, Visit};
use super::refresh::Need;
use super::{Change, Reason};
use crate::graph::{Addr, Config, ImportId, Node, Supply};
use crate::redaction::scrub;
use crate::runtime::{
    AtNode, Known, Problem, RunError, Target, parse_paths, path_names, typed_value_of,
};
use crate::state::{Mode, Record};

/// What has been found out about a declared node, before its work is decided.
pub(super) struct ChangeDraft {
    pub declared: Declared,
    /// Empty while the node's record can be used in place of its provider's plan.
    pub reasons: Vec<Reason>,
    pub sensitive: Vec<String>,
    pub refreshed: bool,
    warnings: Vec<String>,
    forced: bool,
    triggered_by: Vec<Addr>,
}

impl ChangeDraft {
    /// A hash of the configuration is a hash of the secrets in it, against which a guess could be
    /// checked. So no hash is given if either side may have one. This needs `sensitive` filled in.
    pub fn hide_hashes_of_secrets(&mut self, config: &Config, recorded: Option<&Record>) {
        let any_set = |value: &Value, paths: &[String]| {
            parse_paths(paths)
                .iter()
                .any(|path| value.at(path).is_some_and(|part| !part.is_null()))
        };
        let changed = self
            .reasons
            .iter_mut()
            .find(|reason| matches!(reason, Reason::ConfigChanged { .. }));
        let Some((reason, old)) = changed.zip(recorded) else {
            return;
        };
        if any_set(&config.value, &self.sensitive) || !old.sensitive.is_empty() {
            *reason = Reason::SecretConfigChanged;
        }
    }

    pub fn finish(self, node: &Node, work: impl FnOnce(Declared) -> Work) -> Change {
        Change {
            sensitive: self.sensitive,
            create_before_destroy: node.lifecycle.create_before_destroy,
            dependencies: node.recorded_inputs.clone(),
            reasons: self.reasons,
            warnings: self.warnings,
            refreshed: self.refreshed,
            ..Change::new(node.addr.clone(), work(self.declared))
        }
    }
}

impl Planner<'_> {
    pub async fn visit_resource(&self, node: &Node, config: &Config) -> Result<Visit, RunError> {
        self.runtime.weigh(&config.value);
        let target = self.runtime.target(node)?;
        let recorded = self.recorded(&node.addr);
        self.check_source(node, recorded, &target)?;
        let mut draft = self.draft(node, config, &target);
        if recorded.is_some() {
            draft.triggered_by = self.fired_triggers(node);
            let requested = (self.options.replace.iter()).any(|named| named.covers(&node.addr));
            draft.forced = requested || !draft.triggered_by.is_empty();
            draft
                .reasons
                .extend(requested.then_some(Reason::ReplaceRequested));
            draft
                .reasons
                .extend(draft.triggered_by.iter().cloned().map(Reason::Triggered));
            draft.reasons.extend(
                depends_on_the_clock(node.type_name()).then_some(Reason::DependsOnTheClock),
            );
        }

        let has_drifted = |record: &Record| record.drifted_at.is_some();
        let need = if recorded.is_some_and(has_drifted) || !draft.reasons.is_empty() {
            Need::Needed
        } else {
            Need::Incidental
        };
        if need == Need::Needed {
            Box::pin(self.start_providers_around(node, &target)).await;
        }
        let reading = self.read_declared(node, need).await?;
        draft.refreshed = reading.is_some();
        let record = reading.as_ref().map(|reading| &reading.record).or(recorded);
        let record = record.filter(|record| record.mode == Mode::Managed);
        if record.is_some_and(has_drifted) {
            draft.reasons.push(Reason::Drifted);
        }

        // A provider's settings, such as default tags, can change what it wants of an object.
        let reconfigured = record.is_some_and(|record| target.is_reconfigured_since(record));
        let unchanged = record.filter(|record| draft.reasons.is_empty() && !record.gone);
        if let Some(record) = unchanged.filter(|_| !reconfigured) {
            return self.skip(node, config, record, None, draft).await;
        }

        let mut work = self
            .plan_with_provider(node, config, &target, record, &mut draft)
            .await?;
        match &mut work {
            ResourceWork::Keep { prior, after } if reconfigured => {
                let confirmed = self.confirm_settings(&node.addr, &target);
                if let Some(record) = unchanged {
                    let record = confirmed.as_ref().unwrap_or(record);
                    return self.skip(node, config, record, after.take(), draft).await;
                }
                if let Some(confirmed) = confirmed {
                    prior.record.provider_config = confirmed.provider_config;
                }
            }
            _ if unchanged.is_some() => {
                let reason = Reason::ProviderSettingsChanged(target.instance.addr.clone());
                draft.reasons.insert(0, reason);
            }
            _ => {}
        }
        draft.hide_hashes_of_secrets(config, recorded);
        let keeps_object = matches!(work, ResourceWork::Keep { .. });
        let mut change = draft.finish(node, |declared| Work::Resource(declared, work));
        self.plan_old_objects(&mut change).await?;
        let idle = keeps_object && self.is_up_to_date(node, &target, &change);
        Ok(Visit::reached((!idle).then_some(change)))
    }

    /// Gives the node's readers its record and plans nothing, as a destroy plan does.
    pub fn supply_record(&self, node: &Node, config: &Config) -> Visit {
        let spec = &*self.runtime.spec;
        match self.recorded(&node.addr) {
            Some(record) => Known::from(record).supply_to(spec, node, config),
            None => spec.withhold(node, config),
        }
        Visit::default()
    }

    pub fn draft(&self, node: &Node, config: &Config, target: &Target) -> ChangeDraft {
        let config_hash = config.hash(node);
        ChangeDraft {
            reasons: self.reasons_to_reach(node, config, config_hash.as_ref(), target),
            declared: Declared {
                type_name: node.type_name().to_owned(),
                provider_key: target.instance.key.to_string(),
                moved_from: self.moves.borrow().get(&node.addr).cloned(),
                config_hash,
            },
            sensitive: Vec::new(),
            refreshed: false,
            warnings: Vec::new(),
            forced: false,
            triggered_by: Vec::new(),
        }
    }

    /// Uses the record as the node's result. The record may still need a rewrite, for instance of
    /// its dependencies, which takes no provider.
    async fn skip(
        &self,
        node: &Node,
        config: &Config,
        record: &Record,
        after: Option<Value>,
        mut draft: ChangeDraft,
    ) -> Result<Visit, RunError> {
        let mut sensitive = parse_paths(&record.sensitive);
        let value = typed_value_of(&record.object);
        sensitive.extend(config.copied_secrets_in(&value, &sensitive));
        self.runtime
            .spec
            .supply(node, config, &value, &sensitive, Supply::Fill);
        sensitive.extend(config.sensitive.iter().cloned());
        draft.sensitive = path_names(&sensitive);

        let has_deposed =
            (self.stored(&node.addr)).is_some_and(|stored| !stored.deposed.is_empty());
        let is_moving = draft.declared.moved_from.is_some();
        if !has_deposed && !is_moving && has_bookkeeping(record, node, &draft.sensitive) {
            return Ok(Visit::default());
        }
        draft.reasons = vec![Reason::Skipped];
        let prior = Prior {
            record: record.clone(),
            import: None,
        };
        let work = ResourceWork::Keep { prior, after };
        let mut change = draft.finish(node, |declared| Work::Resource(declared, work));
        self.plan_old_objects(&mut change).await?;
        Ok(Visit {
            change: Some(Box::new(change)),
            ..Visit::default()
        })
    }

    /// Why the provider has to be asked about the node. `hash` is that of its configuration.
    fn reasons_to_reach(
        &self,
        node: &Node,
        config: &Config,
        hash: Option<&String>,
        target: &Target,
    ) -> Vec<Reason> {
        let (record, mut reasons) = (self.recorded(&node.addr), Vec::new());
        if record.is_none() {
            reasons.push(Reason::New);
        }
        if hash.is_none() {
            reasons.push(Reason::UnknownInputs(
                config.waits_for.iter().cloned().collect(),
            ));
        }
        if self.is_unsettled(&node.addr) || record.is_some_and(|record| record.tainted) {
            reasons.push(Reason::UnfinishedApply);
        }
        let Some(record) = record else {
            return reasons;
        };
        let instance = &target.instance;
        if record.provider_version.as_ref() != Some(&target.version) {
            reasons.push(Reason::ProviderVersionChanged {
                was: record.provider_version.as_deref().map(str::to_owned),
                now: target.version.to_string(),
            });
        }
        if record.provider_key != instance.key {
            reasons.push(Reason::ProviderInstanceChanged {
                was: record.provider_key.to_string(),
                now: instance.key.to_string(),
            });
        }
        if !instance.source.is_spelt(&record.provider) {
            reasons.push(Reason::ProviderSourceChanged {
                was: record.provider.to_string(),
                now: instance.source.to_string(),
            });
        }
        if let Some(now) = hash.filter(|_| hash != record.config_hash.as_ref()) {
            reasons.push(Reason::ConfigChanged {
                was: record.config_hash.clone(),
                now: now.clone(),
            });
        }
        if self.options.full {
            reasons.push(Reason::Full);
        }
        reasons
    }

    /// Refuses a record that a provider of another source wrote, because the same type name may
    /// mean another thing altogether there.
    fn check_source(
        &self,
        node: &Node,
        recorded: Option<&Record>,
        target: &Target,
    ) -> Result<(), RunError> {
        match recorded {
            Some(record)
                if record.mode == Mode::Managed
                    && *record.type_name == *node.type_name()
                    && !target.instance.runs(&record.provider) =>
            {
                let problem = Problem::OtherProviderSource {
                    recorded: record.provider.to_string(),
                    instance: target.instance.addr.clone(),
                    declared: target.instance.source.to_string(),
                    language: self.runtime.spec.language(),
                };
                Err(RunError::node(&node.addr, problem))
            }
            _ => Ok(()),
        }
    }

    /// Asks the provider what has to be done, and gives the node's readers what it plans.
    async fn plan_with_provider(
        &self,
        node: &Node,
        config: &Config,
        target: &Target,
        record: Option<&Record>,
        draft: &mut ChangeDraft,
    ) -> Result<ResourceWork, RunError> {
        let (runtime, addr) = (self.runtime, &node.addr);
        let schema = runtime
            .schema(addr, target, Family::Resource, node.type_name())
            .await?;
        let whole = runtime.conform(addr, &schema, config)?;
        let provider = runtime.connect(target).await?;
        let mut prior = self.prior(node, config, target, record, draft).await?;

        // An object of another type cannot be shown to the provider, and so is replaced.
        let mut object = None;
        if let Some(Prior { record, .. }) = &prior
            && *record.type_name == *node.type_name()
        {
            object = Some(
                runtime
                    .load_object(addr, &*provider, &schema, record)
                    .await?,
            );
        }
        let options = PlanOptions {
            force_replace: draft.forced,
            ..plan_options(node, prior.as_ref().map(|prior| &prior.record))?
        };
        let planned =
            providers::plan_change(&*provider, &schema, object.as_ref(), &whole, &options);
        let planned = planned.await.at(addr)?;
        match (&mut prior, &object) {
            // Under today's schema, so that the diff compares like with like.
            (Some(prior), Some(object)) => {
                prior.record.object = runtime.store_object(addr, &schema, object)?
            }
            (Some(prior), None) => draft.reasons.push(Reason::TypeChanged {
                was: prior.record.type_name.to_string(),
                now: node.type_name().to_owned(),
            }),
            (None, _) => {}
        }

        let (after, requires_replace) =
            (planned.planned.value, path_names(&planned.requires_replace));
        draft.reasons.extend(
            requires_replace
                .iter()
                .cloned()
                .map(Reason::RequiresReplace),
        );
        draft.warnings = scrubbed(&planned.warnings);
        let earlier = prior.as_ref().map_or(&[][..], |it| &it.record.sensitive);
        draft.sensitive = runtime.sensitive_paths_after(earlier, &schema, config, &after);
        let sensitive = parse_paths(&draft.sensitive);
        runtime
            .spec
            .supply(node, config, &after, &sensitive, Supply::Fill);
        Ok(match (prior, planned.action) {
            (None, _) => ResourceWork::Create {
                gone: record.cloned(),
                after,
            },
            (Some(prior), providers::Action::NoOp) => ResourceWork::Keep {
                prior,
                after: Some(after),
            },
            (Some(prior), providers::Action::Update) => ResourceWork::Update { prior, after },
            (Some(_), _) if node.lifecycle.prevent_destroy => {
                return Err(RunError::node(
                    addr,
                    Problem::ReplacementPrevented(runtime.spec.language()),
                ));
            }
            (Some(prior), _) => ResourceWork::Replace {
                prior,
                after,
                replacement: Replacement {
                    forced: draft.forced,
                    triggered_by: draft.triggered_by.clone(),
                    requires_replace,
                    ..Replacement::default()
                },
            },
        })
    }

    /// The existing object to plan from: the recorded one, that one converted to the type that it
    /// moves to, or one that is imported.
    async fn prior(
        &self,
        node: &Node,
        config: &Config,
        target: &Target,
        record: Option<&Record>,
        draft: &ChangeDraft,
    ) -> Result<Option<Prior>, RunError> {
        let (runtime, is_moving) = (self.runtime, draft.declared.moved_from.is_some());
        let (record, import) = match (record, &config.import) {
            (Some(old), _) if old.gone => return Ok(None),
            (Some(old), _) if is_moving && *old.type_name != *node.type_name() => {
                (runtime.convert(node, target, old).await?, None)
            }
            (Some(old), _) => (old.clone(), None),
            (None, Some(ImportId::Unknown)) => {
                return Err(RunError::node(
                    &node.addr,
                    Problem::ImportIdUnknown(runtime.spec.language()),
                ));
            }
            (None, Some(ImportId::Known(id))) => (
                runtime.import(node, config, target, id).await?,
                Some(id.clone()),
            ),
            (None, None) => return Ok(None),
        };
        Ok(Some(Prior { record, import }))
    }

    /// Whether a resource that needs no change also needs no new record.
    pub fn is_up_to_date(&self, node: &Node, target: &Target, change: &Change) -> bool {
        change.prior().is_some_and(|record| {
            !change.has_side_work()
                && !self.is_unsettled(&node.addr)
                && record.drifted_at.is_none()
                && change
                    .config_hash()
                    .is_some_and(|hash| record.config_hash.as_deref() == Some(hash))
                && record.provider_version.as_ref() == Some(&target.version)
                && record.provider_key == target.instance.key
                && target.instance.source.is_spelt(&record.provider)
                && has_bookkeeping(record, node, &change.sensitive)
        })
    }
}

/// Whether the record already has the dependencies, lifecycle, provider instance and sensitive
/// paths that the specification gives the node.
pub(super) fn has_bookkeeping(record: &Record, node: &Node, sensitive: &[String]) -> bool {
    record.dependencies == node.recorded_inputs
        && record.prevent_destroy == node.lifecycle.prevent_destroy
        && record.create_before_destroy == node.lifecycle.create_before_destroy
        && (node.instance.as_ref()).is_some_and(|instance| instance.addr == record.provider_addr)
        && sensitive.iter().all(|path| record.sensitive.contains(path))
}

/// A provider's warnings as a plan keeps them. The plan may be shown by another process, which
/// does not know the secrets that this one does.
pub(super) fn scrubbed(warnings: &[Diagnostic]) -> Vec<String> {
    let scrubbed = |warning: &Diagnostic| scrub(&warning.to_string()).into_owned();
    warnings.iter().map(scrubbed).collect()
}

/// How the provider is to plan `node`, unless its replacement is forced.
pub fn plan_options(node: &Node, prior: Option<&Record>) -> Result<PlanOptions, RunError> {
    let invalid = |error| RunError::node(&node.addr, Problem::BadIgnoreChanges(Box::new(error)));
    Ok(PlanOptions {
        ignore_changes: IgnoreChanges::parse(&node.lifecycle.ignore_changes).map_err(invalid)?,
        force_replace: false,
        tainted: prior.is_some_and(|record| record.tainted),
    })
}

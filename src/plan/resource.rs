//! Planning one declared resource: skipping it if nothing that its provider saw has changed.

use pravo_providers::{self as providers, Diagnostic, Family, IgnoreChanges, PlanOptions, Value};

use super::model::{FULL, SKIPPED};
use super::planner::{Planner, Visit};
use super::{Action, Change};
use crate::redaction::scrub;
use crate::runtime::{AtNode, Known, RunError, Target, parse_paths, path_names, value_of};
use crate::spec::{Config, Node, Supply};
use crate::state::{Mode, Record};

impl Planner<'_> {
    pub async fn visit_resource(&self, node: &Node, config: &Config) -> Result<Visit, RunError> {
        let target = self.runtime.target(node)?;
        self.check_source(node, &target)?;
        let hash = config.hash(&node.type_name);
        let forced = self.reason_to_force(node);
        let recorded = self.recorded(&node.addr);
        let mut reasons = self.reasons_to_reach(node, config, hash.as_deref(), &target, recorded);
        reasons.extend(forced.clone());

        let marked = recorded.is_some_and(|record| record.drifted_at.is_some());
        let needed = marked || !reasons.is_empty();
        let reading = self.read_declared(node, needed).await?;
        let record = reading.as_ref().map(|reading| &reading.record).or(recorded);
        let record = record.filter(|record| record.mode == Mode::Managed);
        if record.is_some_and(|record| record.drifted_at.is_some()) {
            reasons.push("refresh found the real state differs from the state (drift)".to_owned());
        }

        let mut change = Change {
            config_hash: hash,
            forced: forced.is_some(),
            refreshed: reading.is_some(),
            reasons,
            ..self.blank_change(node, Mode::Managed, &target)
        };
        // A provider's settings, such as default tags, can change what it wants of an object.
        let reconfigured = record.is_some_and(|record| target.is_reconfigured_since(record));
        let unchanged = record.filter(|_| change.reasons.is_empty());
        if let Some(record) = unchanged.filter(|_| !reconfigured) {
            return self.skip(node, config, record, change).await;
        }
        change.prior = record.cloned();
        self.plan_with_provider(node, config, &target, &mut change)
            .await?;
        if reconfigured && change.action == Action::NoOp {
            let confirmed = self.confirm_settings(&node.addr, &target);
            if let Some(record) = unchanged {
                let record = confirmed.as_ref().unwrap_or(record);
                return self.skip(node, config, record, change).await;
            }
            if let (Some(prior), Some(confirmed)) = (&mut change.prior, confirmed) {
                prior.provider_config = confirmed.provider_config;
            }
        } else if unchanged.is_some() {
            let reason = format!("the settings of {} changed", target.instance.addr);
            change.reasons.insert(0, reason);
        }
        self.plan_old_objects(&mut change).await?;
        let idle = change.action == Action::NoOp && self.is_up_to_date(node, &target, &change);
        Ok(Visit {
            change: (!idle).then(|| Box::new(change)),
            reached: true,
            output: None,
        })
    }

    /// In a destroy plan a resource is only its record.
    pub fn stand_in(&self, node: &Node, config: &Config) -> Visit {
        let spec = &self.runtime.spec;
        match self.recorded(&node.addr) {
            Some(record) => Known::from(record).supply_to(spec, node, config),
            None => spec.withhold(node, config),
        }
        Visit::default()
    }

    pub fn blank_change(&self, node: &Node, mode: Mode, target: &Target) -> Change {
        Change {
            provider_key: target.instance.key.clone(),
            moved_from: self.moves.borrow().get(&node.addr).cloned(),
            dependencies: node.recorded_inputs.clone(),
            create_before_destroy: node.lifecycle.create_before_destroy,
            ..Change::new(&node.addr, mode, &node.type_name, Action::NoOp)
        }
    }

    /// The record stands in. Its bookkeeping may still need a rewrite, which takes no provider.
    async fn skip(
        &self,
        node: &Node,
        config: &Config,
        record: &Record,
        mut change: Change,
    ) -> Result<Visit, RunError> {
        let mut sensitive = parse_paths(&record.sensitive);
        let value = value_of(&record.object);
        sensitive.extend(config.echoes_in(&value, &sensitive));
        self.runtime
            .spec
            .supply(node, config, &value, &sensitive, Supply::Fill);
        sensitive.extend(config.sensitive.iter().cloned());
        change.sensitive = path_names(&sensitive);
        self.plan_old_objects(&mut change).await?;
        let idle = !change.has_side_work() && has_bookkeeping(record, node, &change.sensitive);
        Ok(Visit {
            change: (!idle).then(|| {
                Box::new(Change {
                    prior: Some(record.clone()),
                    reasons: vec![SKIPPED.to_owned()],
                    ..change
                })
            }),
            ..Visit::default()
        })
    }

    /// Empty when the record can stand in for the provider's plan.
    pub fn reasons_to_reach(
        &self,
        node: &Node,
        config: &Config,
        hash: Option<&str>,
        target: &Target,
        record: Option<&Record>,
    ) -> Vec<String> {
        let mut reasons = Vec::new();
        if record.is_none() {
            reasons.push("not in the state: a new resource".to_owned());
        }
        if hash.is_none() {
            let awaited: Vec<&str> = config.waits_for.iter().map(String::as_str).collect();
            let awaited = awaited.join(", ");
            reasons.push(format!(
                "inputs depend on values known only after apply: {awaited}"
            ));
        }
        if self.is_unsettled(&node.addr) || record.is_some_and(|record| record.tainted) {
            reasons.push("the last apply of it did not finish".to_owned());
        }
        let Some(record) = record else {
            return reasons;
        };
        let mut compare = |what: &str, was: &str, is: &str| {
            reasons.extend((was != is).then(|| format!("{what} changed ({was} -> {is})")));
        };
        let instance = &target.instance;
        compare(
            "provider version",
            &record.provider_version,
            &target.version,
        );
        compare("provider instance", &record.provider_key, &instance.key);
        compare(
            "provider source",
            &record.provider,
            &instance.source.to_string(),
        );
        if let Some(hash) = hash.filter(|hash| *hash != record.config_hash) {
            let short = |hash: &str| hash.get(..8).unwrap_or("none").to_owned();
            let (was, is) = (short(&record.config_hash), short(hash));
            reasons.push(format!(
                "the specification changed since the last apply (hash {was} -> {is})"
            ));
        }
        if self.options.full {
            reasons.push(FULL.to_owned());
        }
        reasons
    }

    fn reason_to_force(&self, node: &Node) -> Option<String> {
        self.recorded(&node.addr)?;
        if self.options.replace.contains(&node.addr) {
            return Some("replacement requested with -replace".to_owned());
        }
        let mut triggers = node.lifecycle.replace_triggered_by.iter();
        let (addr, _) = triggers.find(|(addr, attribute)| {
            self.planned(addr, |change| alters(change, attribute.as_deref()))
        })?;
        Some(format!("replacement triggered by a change to {addr}"))
    }

    /// The same type from another source may be another thing altogether.
    fn check_source(&self, node: &Node, target: &Target) -> Result<(), RunError> {
        match self.recorded(&node.addr) {
            Some(record)
                if record.mode == Mode::Managed
                    && record.type_name == node.type_name
                    && !target.instance.runs(&record.provider) =>
            {
                let (was, instance) = (&record.provider, &target.instance);
                let problem = format!(
                    "its record was written by {was}, but {} is {}; if that provider takes the \
                     record over, add $from: {was:?} to it",
                    instance.addr, instance.source
                );
                Err(RunError::node(&node.addr, problem))
            }
            _ => Ok(()),
        }
    }

    async fn plan_with_provider(
        &self,
        node: &Node,
        config: &Config,
        target: &Target,
        change: &mut Change,
    ) -> Result<(), RunError> {
        let (runtime, addr) = (self.runtime, &node.addr);
        let schema = runtime
            .schema(addr, target, Family::Resource, &node.type_name)
            .await?;
        let whole = runtime.conform(addr, &schema, config)?;
        let provider = runtime.connect(target).await?;
        if let (None, Some(id)) = (&change.prior, &node.lifecycle.import) {
            change.prior = Some(runtime.import(node, config, target, id).await?);
            change.import = Some(id.clone());
        }

        if let (Some(old), Some(_)) = (&change.prior, &change.moved_from)
            && old.type_name != node.type_name
            && !old.gone
        {
            change.prior = Some(runtime.convert(node, target, old).await?);
        }

        let existing = change.prior.as_ref().filter(|record| !record.gone);
        let retyped = existing.filter(|record| record.type_name != node.type_name);
        let mut prior = None;
        if let (Some(record), None) = (existing, retyped) {
            prior = Some(
                runtime
                    .load_object(addr, &*provider, &schema, record)
                    .await?,
            );
        }
        let options = change.plan_options(node)?;
        let planned = providers::plan_change(&*provider, &schema, prior.as_ref(), &whole, &options);
        let planned = planned.await.at(addr)?;

        change.action = if retyped.is_some() {
            Action::Replace
        } else {
            planned.action.into()
        };
        if let Some(record) = retyped {
            let (was, is) = (&record.type_name, &node.type_name);
            change
                .reasons
                .push(format!("its type changed ({was} -> {is})"));
        }
        change.requires_replace = path_names(&planned.requires_replace);
        change
            .reasons
            .extend(change.requires_replace.iter().map(|path| {
                format!("the provider cannot change {path} in place; replacement required")
            }));
        change.warn(&planned.warnings);
        change.sensitive = runtime.sensitive_paths(&schema, config, &planned.planned.value);
        if change.action == Action::Replace && node.lifecycle.prevent_destroy {
            return Err(RunError::node(
                addr,
                "replacement requires destroying the resource, but $lifecycle.prevent_destroy is set",
            ));
        }
        if let (Some(record), Some(prior)) = (&mut change.prior, &prior) {
            // Under today's schema, so that the diff compares like with like.
            record.object = runtime.store_object(addr, &schema, prior)?;
        }
        let (after, sensitive) = (planned.planned.value, parse_paths(&change.sensitive));
        runtime
            .spec
            .supply(node, config, &after, &sensitive, Supply::Fill);
        change.after = Some(after);
        Ok(())
    }

    /// Whether a resource that needs no change also needs no new record.
    pub fn is_up_to_date(&self, node: &Node, target: &Target, change: &Change) -> bool {
        change.prior.as_ref().is_some_and(|record| {
            !change.has_side_work()
                && !self.is_unsettled(&node.addr)
                && record.drifted_at.is_none()
                && change.config_hash.as_ref() == Some(&record.config_hash)
                && record.provider_version == target.version
                && record.provider_key == target.instance.key
                && record.provider == target.instance.source.to_string()
                && has_bookkeeping(record, node, &change.sensitive)
        })
    }
}

/// Whether the record already says what the specification does about the node's surroundings.
pub(super) fn has_bookkeeping(record: &Record, node: &Node, sensitive: &[String]) -> bool {
    record.dependencies == node.recorded_inputs
        && record.prevent_destroy == node.lifecycle.prevent_destroy
        && record.create_before_destroy == node.lifecycle.create_before_destroy
        && (node.instance.as_ref()).is_some_and(|instance| instance.addr == record.provider_addr)
        && sensitive.iter().all(|path| record.sensitive.contains(path))
}

fn alters(change: &Change, attribute: Option<&str>) -> bool {
    let (Some(name), Some(prior), Some(after)) = (attribute, &change.prior, &change.after) else {
        return change.alters_object();
    };
    let plain = |value: &Value| value.get(name).map(Value::to_plain_json);
    plain(after) != plain(&value_of(&prior.object))
}

impl Change {
    pub(super) fn warn(&mut self, warnings: &[Diagnostic]) {
        let scrubbed = |warning: &Diagnostic| scrub(&warning.to_string()).into_owned();
        self.warnings.extend(warnings.iter().map(scrubbed));
    }

    pub fn plan_options(&self, node: &Node) -> Result<PlanOptions, RunError> {
        let ignore_changes = IgnoreChanges::parse(&node.lifecycle.ignore_changes);
        Ok(PlanOptions {
            ignore_changes: ignore_changes.map_err(|error| {
                RunError::node(&node.addr, format!("$lifecycle.ignore_changes: {error}"))
            })?,
            force_replace: self.forced,
            tainted: self.prior.as_ref().is_some_and(|record| record.tainted),
        })
    }
}

impl From<providers::Action> for Action {
    fn from(action: providers::Action) -> Self {
        match action {
            providers::Action::NoOp => Self::NoOp,
            providers::Action::Create => Self::Create,
            providers::Action::Update => Self::Update,
            providers::Action::Replace => Self::Replace,
        }
    }
}

//! Telling drift from the differences that no plan would act on.
//!
//! Providers fill in an empty map where they first answered null, and list in one object what other
//! resources have attached to it. Such a difference is drift only if the provider would undo it, or
//! if another node reads it.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use pravo_providers::{self as providers, Family, Schema, Value};

use super::plan_options;
use super::planner::Planner;
use crate::graph::{Addr, Config, Kind, Node};
use crate::runtime::{AtNode, Known, Replay, RunError, value_of};
use crate::state::Record;

/// The records that differ from their objects or carry a mark, as they were found.
pub(super) type Found<'a> = BTreeMap<&'a Addr, Record>;

impl Planner<'_> {
    /// The addresses among `found` whose differences would make no plan change anything. Where that
    /// cannot be told, for instance because the provider fails, a difference is taken to matter.
    pub async fn inconsequential(&self, found: &Found<'_>) -> Result<BTreeSet<Addr>, RunError> {
        let graph = self.runtime.spec.graph();
        let existing = found.iter().filter(|(_, record)| !record.gone);
        let declared = existing
            .clone()
            .filter_map(|(addr, _)| graph.owner_of_record(addr));
        let declared: Vec<Addr> = declared.map(|node| node.addr.clone()).collect();
        let recorded = |addr: &Addr| self.view.record(addr).map(Known::from);
        let has_configs = self
            .runtime
            .replay(&declared, Replay::Values, &recorded)
            .await
            .is_ok();

        let verdicts = stream::iter(existing).map(async |(addr, now)| {
            let node = graph.owner_of_record(addr).filter(|_| has_configs);
            let undone = self
                .would_be_undone(addr, node.map(AsRef::as_ref), now)
                .await;
            matches!(undone, Ok(false)).then(|| (*addr).clone())
        });
        let verdicts: Vec<Option<Addr>> =
            verdicts.buffered(self.runtime.parallelism).collect().await;
        let mut harmless: BTreeSet<Addr> = verdicts.into_iter().flatten().collect();
        for addr in self.read_by_others(&harmless, found).await {
            harmless.remove(&addr);
        }
        Ok(harmless)
    }

    /// Whether the provider would change the object back, under the configuration that was applied.
    async fn would_be_undone(
        &self,
        addr: &Addr,
        node: Option<&Node>,
        now: &Record,
    ) -> Result<bool, RunError> {
        let (runtime, Some(recorded)) = (self.runtime, self.view.record(addr)) else {
            return Ok(true);
        };
        let target = runtime.target_of_record(addr, recorded).await?;
        let schema = runtime
            .schema(addr, &target, Family::Resource, &recorded.type_name)
            .await?;
        let node = node.filter(|node| *node.type_name() == *recorded.type_name);
        let config = node.and_then(|node| Some((node, runtime.spec.config(node).ok()?)));
        let provider = runtime.connect(&target).await?;
        // Gives the attributes that the provider would change, starting from `record`.
        let changed_from = async |record: &Record, node: &Node, config: &Config| {
            let prior = runtime
                .load_object(addr, &*provider, &schema, record)
                .await?;
            let (whole, options) = (
                runtime.conform(addr, &schema, config)?,
                plan_options(node, None)?,
            );
            let planned =
                providers::plan_change(&*provider, &schema, Some(&prior), &whole, &options);
            Ok::<_, RunError>(differing(
                &prior.value,
                &planned.await.at(addr)?.planned.value,
                |a, b| a == b,
            ))
        };
        if let Some((node, config)) = &config
            && recorded.config_hash.is_some()
            && config.hash(node) == recorded.config_hash
        {
            return Ok(!changed_from(now, node, config).await?.is_empty());
        }

        // The applied configuration is not stored, and the root no longer has it. A record that was
        // marked earlier has taken in its difference, so there is nothing left to judge it by.
        if recorded.drifted_at.is_some() {
            return Ok(true);
        }
        let suspects = settable_differences(&schema, recorded, now);
        let Some((node, config)) = config.filter(|_| !suspects.is_empty()) else {
            return Ok(!suspects.is_empty());
        };
        // For an attribute that the edit leaves alone, the present configuration is as good.
        let edited = changed_from(recorded, node, &config).await?;
        let undone = changed_from(now, node, &config).await?;
        Ok(suspects
            .iter()
            .any(|name| edited.contains(name) || undone.contains(name)))
    }

    /// Those of `candidates` whose differences change the configuration of a node that reads them.
    async fn read_by_others(&self, candidates: &BTreeSet<Addr>, found: &Found<'_>) -> Vec<Addr> {
        let (runtime, graph) = (self.runtime, self.runtime.spec.graph());
        let inputs_of = |node: &Node| -> Vec<Addr> {
            let inputs = node.recorded_inputs.iter();
            inputs
                .filter(|input| candidates.contains(input))
                .cloned()
                .collect()
        };
        let readers = graph
            .nodes()
            .iter()
            .filter(|node| node.kind.is_recorded() || node.kind == Kind::Output);
        let readers: Vec<_> = readers.filter(|node| !inputs_of(node).is_empty()).collect();
        let addrs: Vec<Addr> = readers.iter().map(|node| node.addr.clone()).collect();
        let configs = async |newer: &BTreeSet<Addr>| -> Option<Vec<Config>> {
            let lookup = |addr: &Addr| {
                let now = found.get(addr).filter(|_| newer.contains(addr));
                now.or_else(|| self.view.record(addr)).map(Known::from)
            };
            runtime.replay(&addrs, Replay::Values, &lookup).await.ok()?;
            readers
                .iter()
                .map(|node| runtime.spec.config(node).ok())
                .collect()
        };
        let (Some(before), Some(after)) =
            (configs(&BTreeSet::new()).await, configs(candidates).await)
        else {
            return readers.iter().flat_map(|node| inputs_of(node)).collect();
        };

        let mut read = Vec::new();
        for ((node, before), after) in readers.iter().zip(before).zip(after) {
            // An input that was marked earlier has the new value in its record too. Then the only
            // sign is that the reader no longer has the configuration that it was applied with.
            let is_behind = self
                .view
                .record(&node.addr)
                .is_some_and(|own| own.config_hash != after.hash(node));
            let was_marked = |input: &Addr| {
                self.view
                    .record(input)
                    .is_some_and(|old| old.drifted_at.is_some())
            };
            let inputs = inputs_of(node).into_iter();
            read.extend(
                inputs.filter(|input| {
                    before.value != after.value || (is_behind && was_marked(input))
                }),
            );
        }
        read
    }
}

/// The attributes that a configuration could set, and that differ by more than how they say "nothing".
fn settable_differences(schema: &Schema, old: &Record, new: &Record) -> BTreeSet<String> {
    let mut names = differing(
        &value_of(&old.object),
        &value_of(&new.object),
        same_but_for_blanks,
    );
    names.retain(|name| {
        schema
            .block
            .attributes
            .get(name)
            .is_some_and(|each| !each.is_read_only())
    });
    names
}

/// The top-level attributes in which two objects are not the `same`.
fn differing(left: &Value, right: &Value, same: fn(&Value, &Value) -> bool) -> BTreeSet<String> {
    let names = [left, right]
        .into_iter()
        .filter_map(Value::as_map)
        .flat_map(BTreeMap::keys);
    let differs = |name: &&String| {
        let [left, right] = [left, right].map(|side| side.get(name).unwrap_or(&Value::Null));
        !same(left, right)
    };
    names.filter(differs).cloned().collect()
}

fn same_but_for_blanks(left: &Value, right: &Value) -> bool {
    let is_blank = |value: &Value| {
        value.is_null()
            || value.as_list().is_some_and(<[Value]>::is_empty)
            || value.as_map().is_some_and(BTreeMap::is_empty)
    };
    match (left, right) {
        (Value::Map(_), Value::Map(_)) => differing(left, right, same_but_for_blanks).is_empty(),
        (Value::List(left), Value::List(right)) => {
            left.len() == right.len()
                && left
                    .iter()
                    .zip(right)
                    .all(|(a, b)| same_but_for_blanks(a, b))
        }
        _ => left == right || (is_blank(left) && is_blank(right)),
    }
}

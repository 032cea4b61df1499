//! Planning what is to go: undeclared records, everything in a destroy plan, and deposed objects.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};
use pravo_providers::{self as providers, Family};

use super::planner::Planner;
use super::{Action, Change, REMOVED};
use crate::runtime::{AtNode, RunError, Target, path_names, value_of};
use crate::state::{Mode, Node, Record};

impl Planner<'_> {
    pub async fn plan_removals(&self) -> Result<Vec<Change>, RunError> {
        let graph = self.runtime.spec.graph();
        let declared = |addr: &str| graph.get(addr).filter(|node| node.kind.is_recorded());
        let moving: HashSet<String> = self.moves.borrow().values().cloned().collect();
        let leaving: Vec<&Node> = (self.view.nodes().map(AsRef::as_ref))
            .filter(|node| node.is_occupied() && !moving.contains(&node.addr))
            .filter(|node| self.options.destroy || declared(&node.addr).is_none())
            .collect();

        // A declaration can lift the flag. Deleting the declaration cannot.
        let protected = leaving.iter().filter(|node| {
            let record = node.record.as_ref().filter(|record| !record.gone);
            record.is_some_and(|record| match graph.heir(&node.addr) {
                Some(declared) => declared.lifecycle.prevent_destroy,
                None => record.prevent_destroy,
            })
        });
        let protected: Vec<String> = protected.map(|node| node.addr.clone()).collect();
        if !protected.is_empty() {
            return Err(RunError::DestroyPrevented(protected));
        }

        stream::iter(leaving)
            .map(|node| self.plan_removal(node))
            .buffered(self.runtime.parallelism)
            .try_collect()
            .await
    }

    async fn plan_removal(&self, node: &Node) -> Result<Change, RunError> {
        let addr = &node.addr;
        let Some(record) = &node.record else {
            // Only deposed objects, or a marker that this apply settles.
            let type_name = node.records().next().map_or("", |old| &old.type_name);
            let mut change = Change::new(addr, Mode::Managed, type_name, Action::NoOp);
            self.plan_old_objects(&mut change).await?;
            return Ok(change);
        };
        let mut change = Change {
            provider_key: record.provider_key.clone(),
            dependencies: record.dependencies.clone(),
            ..Change::new(addr, record.mode, &record.type_name, Action::Delete)
        };
        if !self.options.destroy {
            change.reasons.push(REMOVED.to_owned());
        }
        if record.mode == Mode::Managed {
            let target = self.runtime.target_of_record(addr, record).await?;
            if self.options.destroy && !target.is_known() {
                self.check_no_move_configures(&target)?;
            }
            let declared = self.runtime.spec.graph().get(addr).cloned();
            let own_age = declared.and_then(|node| node.lifecycle.refresh);
            let reading = self
                .read_if_due(addr, record, &target, own_age, true)
                .await?;
            change.refreshed = reading.is_some();
        }
        change.prior = self.record(addr);
        // It was adopted while its provider was not at hand to say what is sensitive.
        if record.mode == Mode::Managed && record.provider_version.is_empty() {
            let target = self.runtime.target_of_record(addr, record).await?;
            let schema = self
                .runtime
                .schema(addr, &target, Family::Resource, &record.type_name);
            if let Ok(schema) = schema.await {
                let marked = schema.block.sensitive_paths(&value_of(&record.object));
                change.sensitive = path_names(&marked);
            }
        }
        self.plan_old_objects(&mut change).await?;
        Ok(change)
    }

    /// A destroy plan moves nothing, so a node that has yet to move has no values in it.
    fn check_no_move_configures(&self, target: &Target) -> Result<(), RunError> {
        let (graph, provider) = (self.runtime.spec.graph(), &target.instance.addr);
        let inputs = graph.upstream([provider.as_str()]);
        for (from, _) in self.view.records() {
            if let Some(heir) = graph.heir(from).filter(|heir| heir.addr != from)
                && inputs.iter().any(|input| input.addr == heir.addr)
            {
                let problem = format!(
                    "it configures {provider}, and moves from {from}; apply the move first"
                );
                return Err(RunError::node(&heir.addr, problem));
            }
        }
        Ok(())
    }

    /// Adds what destroying the node's old objects takes, and lets their providers object.
    pub async fn plan_old_objects(&self, change: &mut Change) -> Result<(), RunError> {
        let deposed = self
            .stored(&change.addr)
            .into_iter()
            .flat_map(|node| &node.deposed);
        change.deposed = deposed.map(|deposed| deposed.record.clone()).collect();
        let current = change
            .prior
            .iter()
            .filter(|old| change.destroys() && !old.gone);
        let old_objects: Vec<Record> = current.chain(&change.deposed).cloned().collect();
        for record in &old_objects {
            self.plan_old_object(change, record).await?;
        }
        Ok(())
    }

    async fn plan_old_object(&self, change: &mut Change, record: &Record) -> Result<(), RunError> {
        let (runtime, addr) = (self.runtime, change.addr.clone());
        let instance = runtime.instance_for(&addr, record).await?;
        change.destroyed_through.push(instance.addr.clone());
        if change.action == Action::Replace {
            change.replaced_first = !runtime.takes_configuration(&instance.source).await?;
            return Ok(());
        }
        // A declared node is planned before some providers are evaluated; the apply asks again.
        let target = runtime.target_of_record(&addr, record).await;
        let Some(target) = target.ok().filter(|target| target.is_known()) else {
            return Ok(());
        };
        let provider = runtime.connect(&target).await?;
        if provider.capabilities().plan_destroy {
            let schema = runtime
                .schema(&addr, &target, Family::Resource, &record.type_name)
                .await?;
            let object = runtime
                .load_object(&addr, &*provider, &schema, record)
                .await?;
            let reply = providers::plan_destroy(&*provider, &schema, &object)
                .await
                .at(&addr)?;
            change.warn(&reply.warnings);
        }
        Ok(())
    }
}

//! Starting at the same time the providers that a plan is sure or likely to need.
//!
//! The walk would start each when it first came to it, and wait for them one after another.

use std::collections::HashSet;
use std::rc::Rc;

use futures::future::join_all;

use super::RefreshMode;
use super::planner::Planner;
use super::refresh::Need;
use crate::graph::{Addr, Graph, Kind, Node};
use crate::runtime::Target;

impl Planner<'_> {
    /// The provider instances that have to create or read one of `nodes`, whatever it evaluates to.
    pub fn instances_needed_by<'n>(&self, nodes: &'n [Rc<Node>]) -> HashSet<&'n Addr> {
        let reads_all = self.options.refresh == RefreshMode::All;
        let is_first_plan = self.view.records().next().is_none();
        if self.options.destroy || !(reads_all || is_first_plan) {
            return HashSet::new();
        }
        let resources = nodes.iter().filter(|node| node.kind == Kind::Resource);
        let instances = resources.filter_map(|node| node.instance.as_ref());
        instances.map(|instance| &instance.addr).collect()
    }

    /// Starts the provider of `node`, which the plan has reached, together with those that are to
    /// read its inputs and those that its readers are likely to need.
    pub async fn start_providers_around(&self, node: &Node, own: &Target) {
        let graph = self.runtime.spec.graph();
        let inputs = node.recorded_inputs.iter().filter_map(|it| graph.get(it));
        let mut others = Vec::from_iter(inputs.filter_map(|input| {
            let target = self.runtime.target(input).ok()?;
            let (record, age) = (self.readable_record(input)?, input.lifecycle.refresh);
            (self.should_read(&input.addr, record, &target, age, Need::Needed)).then_some(target)
        }));
        // A partial plan may leave the readers out.
        if self.options.limit.is_none() && !self.has_started_for_readers.replace(true) {
            others.extend(self.simple_providers_of_readers(&graph, &node.addr).await);
        }
        others.retain(|other| other.instance.addr != own.instance.addr);
        if !others.is_empty() {
            join_all(
                others
                    .iter()
                    .chain([own])
                    .map(|it| self.runtime.start_ahead(it)),
            )
            .await;
        }
    }

    /// The providers of the resources that read `addr`, if they take no settings. Such a provider
    /// logs in nowhere, so little is lost if the plan turns out not to need it.
    async fn simple_providers_of_readers(&self, graph: &Graph, addr: &Addr) -> Vec<Target> {
        let (mut seen, mut targets) = (HashSet::new(), Vec::new());
        for reader in graph.nodes() {
            if reader.kind == Kind::Resource
                && reader.recorded_inputs.contains(addr)
                && let Ok(target) = self.runtime.target(reader)
                && seen.insert(target.instance.addr.clone())
                && self.runtime.takes_no_settings(&target).await
            {
                targets.push(target);
            }
        }
        targets
    }
}

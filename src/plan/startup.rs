//! Starting at the same time the providers that a plan is sure to need.
//!
//! The walk would start each when it first came to it, and wait for them one after another.

use std::collections::HashSet;
use std::rc::Rc;

use futures::future::join_all;

use super::RefreshMode;
use super::planner::Planner;
use super::refresh::Need;
use crate::graph::{Addr, Kind, Node};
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

    /// Starts the provider of `node`, which the plan has reached, and those that are to read its
    /// inputs.
    pub async fn start_providers_around(&self, node: &Node, own: &Target) {
        let graph = self.runtime.spec.graph();
        let inputs = node.recorded_inputs.iter().filter_map(|it| graph.get(it));
        let others = inputs.filter_map(|input| {
            let other = input.instance.as_ref()?.addr != own.instance.addr;
            let record =
                (other && input.kind == Kind::Resource).then(|| self.recorded(&input.addr))??;
            let (target, age) = (self.runtime.target(input).ok()?, input.lifecycle.refresh);
            (self.should_read(&input.addr, record, &target, age, Need::Needed)).then_some(target)
        });
        let others: Vec<Target> = others.collect();
        if !others.is_empty() {
            join_all(others.iter().chain([own]).map(|it| self.start_provider(it))).await;
        }
    }

    /// A failure is kept, and is reported by the first node that needs the provider.
    pub async fn start_provider(&self, target: &Target) {
        if target.is_known() {
            let _ = self.runtime.connect(target).await;
        }
    }
}

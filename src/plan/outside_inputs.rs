//! Noticing that an environment variable or a remote output has changed since a plan was made.
//!
//! The hash of a change's configuration shows that, but a change that is partly unknown has no
//! hash, and none covers a provisioner. For those the plan keeps a digest of each such input.
//! The digests count in the plan's own hash. The apply compares them if the plan was saved, or was
//! approved by that hash.

use std::collections::BTreeMap;

use super::{Change, Plan};
use crate::collect::CollectBTree;
use crate::graph::{Addr, Kind, Provisioning};
use crate::order;
use crate::runtime::Runtime;

impl Plan {
    pub(super) fn note_outside_inputs(&mut self, runtime: &Runtime) {
        if runtime.has_read_outside_inputs() {
            let changes = self.changes.values();
            self.outside_inputs = changes.flat_map(|it| digests(runtime, it)).collect_btree();
        }
    }

    /// An input of `change` that no hash covers, and that is no longer what the plan saw.
    pub fn changed_outside_input(&self, runtime: &Runtime, change: &Change) -> Option<Addr> {
        if !self.pins_outside_inputs || self.outside_inputs.is_empty() {
            return None;
        }
        let has_changed = |(input, now): &(Addr, String)| {
            (self.outside_inputs.get(input)).is_some_and(|planned| planned != now)
        };
        let (input, _) = digests(runtime, change).into_iter().find(has_changed)?;
        Some(input)
    }
}

/// The inputs from outside that `change` reads and that its hash does not cover, as they are now.
fn digests(runtime: &Runtime, change: &Change) -> BTreeMap<Addr, String> {
    let (spec, addr) = (&runtime.spec, &change.addr);
    let runs_commands = || {
        change.created_type().is_some()
            && (spec.commands_formula(addr, Provisioning::AfterCreation)).is_some()
    };
    if !change.evaluates_its_node() || (change.config_hash().is_some() && !runs_commands()) {
        return BTreeMap::new();
    }
    let graph = spec.graph();
    // A provider takes its settings from the environment of the apply, and a record is fixed.
    let inputs = |reader: &Addr| {
        let passes_on = |kind| {
            matches!(
                kind,
                Kind::Call | Kind::Link | Kind::Output | Kind::Env | Kind::RemoteOutputs
            )
        };
        let node = (graph.get(reader)).filter(|node| node.addr == *addr || passes_on(node.kind));
        node.into_iter().flat_map(|node| &node.depends_on)
    };
    let upstream = order::reachable([addr], inputs).into_iter();
    let digest = |input: &Addr| Some((input.clone(), runtime.digest_of_outside_input(input)?));
    upstream.filter_map(digest).collect_btree()
}

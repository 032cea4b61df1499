//! What has landed in the store, and which of it is the state: the part of the ledger that follows
//! a collection from one folder of nodes to the next.

use std::collections::BTreeSet;

use serde_json::Value as Json;
use tokio::time::Instant;

use super::Ledger;
use crate::simulation::keys::open_node;
use crate::simulation::upkeep::ids;
use crate::state::{Phase, StoredNode, TxnId};

impl Ledger {
    pub fn written(&mut self, runner: usize, key: &str, body: &[u8], meta: &[u8]) {
        let versions = self.versions.entry(key.to_owned()).or_default();
        versions.push(body.to_vec());
        self.injury.take_if(|injury| injury.key == key);
        if key.starts_with(&self.folder) {
            match open_node(meta, key, body) {
                Some(node) => self.node_written(runner, node),
                None => self.require(false, || format!("{key} is under a key that is gone")),
            }
        } else if key.starts_with("txn/") && !self.collected.contains(key) {
            self.txn_written(runner, serde_json::from_slice(body).unwrap());
        } else if let Some(txn) = key.strip_prefix("leases/") {
            self.renewals.insert(TxnId::from_text(txn), Instant::now());
        } else if key == "meta.json" {
            self.meta_written(runner, body);
        }
    }

    pub fn deleted(&mut self, key: &str) {
        let is_live = key.starts_with(&self.folder);
        self.require(!is_live, || format!("P12: {key} was deleted"));
        if key.starts_with("txn/") {
            self.collected.insert(key.to_owned());
        }
        let txn = key
            .strip_prefix("leases/")
            .and_then(|txn| self.txns.get(&TxnId::from_text(txn)));
        self.taken_over.extend(
            txn.filter(|txn| txn.phase == Phase::Revoked)
                .map(|txn| txn.id.clone()),
        );
    }

    /// All that the object at `key` has been, but for what it is now.
    pub fn older_versions(&self, key: &str) -> Vec<Vec<u8>> {
        let versions = self.versions.get(key).and_then(|all| all.split_last());
        versions
            .map(|(_, older)| older.to_vec())
            .unwrap_or_default()
    }

    /// The revisions that the history has to have. Of a transaction that was killed, that is the
    /// last one that it recorded of each node.
    pub fn revisions_to_keep(&self) -> Vec<StoredNode> {
        let must_be_kept = |(index, (txn, node)): &(usize, &(TxnId, StoredNode))| {
            let later = self.recorded[index + 1..].iter();
            let mut later = later.filter(|(_, it)| it.addr == node.addr);
            let is_last = !later.clone().any(|(other, _)| other == txn);
            // A fast clock makes a transaction look younger than a later one that is collected.
            if later.any(|(other, _)| self.collected.contains(&format!("txn/{other}.json"))) {
                return false;
            }
            let entry = &self.txns[txn];
            let is_listed =
                (entry.changes.iter()).any(|it| it.addr == node.addr && it.to >= node.revision);
            self.horizon
                .is_none_or(|horizon| entry.started.as_second() > horizon.as_second())
                && (self.nodes.get(&node.addr)).is_some_and(|now| now.era == node.era)
                && if entry.phase == Phase::Revoked {
                    is_last
                } else {
                    is_listed
                }
        };
        let kept = self.recorded.iter().enumerate().filter(must_be_kept);
        kept.map(|(_, (_, node))| node.clone()).collect()
    }

    fn meta_written(&mut self, runner: usize, body: &[u8]) {
        let meta: Json = serde_json::from_slice(body).unwrap();
        self.horizon = (meta["collected"]["horizon"].as_str()).map(|it| it.parse().unwrap());
        let Some(folder) = meta["folder"]
            .as_str()
            .map(|id| format!("generations/{id}/"))
        else {
            return;
        };
        if folder == self.folder {
            return;
        }
        self.note(runner, format!("moves the nodes to {folder}"));
        let copies = self
            .versions
            .iter()
            .filter(|(key, _)| key.starts_with(&folder));
        let copies = copies.map(|(key, all)| open_node(body, key, &all[0]).unwrap());
        let copies = copies.map(|node| (node.addr.clone(), node)).collect();
        let left = std::mem::replace(&mut self.nodes, copies);
        self.folder = folder;

        let objects: BTreeSet<String> = self.nodes.values().flat_map(ids).collect();
        for (addr, old) in &left {
            let new = (self.nodes.get(addr).cloned()).unwrap_or_else(|| StoredNode::empty(addr));
            // A result that its writer has given up on may land after its node has been copied.
            let is_kept = ids(old).iter().all(|id| objects.contains(id));
            // The source of a move that was cut short still has a copy of what its target took over.
            let target = old.moved_to.as_ref().and_then(|target| left.get(target));
            let mut sources = target.into_iter().flat_map(|target| &target.moved_from);
            let has_moved = sources.any(|it| it.addr == *addr && it.revision == old.revision);
            self.require(is_kept || has_moved || !new.unsettled.is_empty(), || {
                format!("P12: a record of {addr} was collected")
            });
            let is_held = old
                .holder
                .as_ref()
                .is_some_and(|txn| self.txns[txn].phase == Phase::Running);
            self.require(!is_held, || {
                format!("P1: {addr} was moved under its holder")
            });
        }
        let unsettled = self.nodes.values().flat_map(|node| &node.unsettled);
        for call in unsettled {
            if let Some(intent) = self.intents.get_mut(&call.call) {
                intent.named = true;
            }
        }
    }
}

//! A short name for what a plan does, by which a person approves a plan that is made again.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::Plan;

impl Plan {
    /// Covers the changes and what they were planned against. Leaves out who planned, when, and
    /// whatever a read updates without finding a difference.
    pub fn hash(&self) -> String {
        let changes = self.changes.values().map(|change| {
            let prior = change.prior();
            json!([
                change.addr,
                change.type_name().unwrap_or_default(),
                change.action(),
                change.moved_from(),
                change.import(),
                change.create_before_destroy,
                change.config_hash(),
                change.deposed.len(),
                prior.map(|record| (&record.object.attributes, record.gone)),
                change.after(),
            ])
        });
        let mut tags = self.provenance.tags.clone();
        tags.sort();
        // Storing a drift raises the revision. Counting it here too gives one hash whether or not
        // the planner was allowed to write.
        let mut expected = self.expected.clone();
        for addr in &self.unstored_drift {
            expected
                .entry(addr.clone())
                .and_modify(|node| node.revision += 1);
        }
        let covered = json!([
            self.destroy,
            self.lineage,
            self.fingerprint,
            tags,
            self.providers,
            expected,
            self.outputs,
            changes.collect::<Vec<_>>(),
        ]);
        hex::encode(&Sha256::digest(covered.to_string())[..16])
    }
}

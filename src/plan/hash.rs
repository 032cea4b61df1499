//! A short name for what a plan does, by which a person approves a plan that is made again.
//!
//! The hash is printed, so it must not let its reader test a guess at a secret. Secrets therefore
//! count only together with the state's lineage, which is 128 random bits that are never printed.

use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::Plan;
use super::masking::{Secrets, to_json};
use crate::runtime::value_of;
use crate::state::Expected;

impl Plan {
    /// Covers the changes and what they were planned against. Leaves out who planned, when, and
    /// whatever a read updates without finding a difference.
    pub fn hash(&self) -> String {
        self.hash_under(self.lineage.as_deref())
    }

    /// Whether `hash` names this plan. One that was printed before the state existed does so for as
    /// long as nothing has been recorded, since a mere reservation creates the state.
    pub fn has_hash(&self, hash: &str) -> bool {
        let stats = &self.stats;
        let is_first = stats.refreshed + stats.fresh + stats.not_read == 0
            && (self.expected.values()).all(|node| *node == Expected::default())
            && self.outputs.values().all(|output| output.revision == 0);
        self.hash() == hash || (is_first && self.hash_under(None) == hash)
    }

    fn hash_under(&self, lineage: Option<&str>) -> String {
        let is_keyed = lineage.is_some();
        let mut covered = match lineage {
            Some(lineage) => self.everything(lineage),
            None => self.without_secrets(),
        };
        if let Some(limit) = &self.limit {
            covered = Json::from([covered, json!(limit), json!(self.owed)]);
        }
        if let Some(inputs) = &self.provenance.inputs {
            // As with tags, the values count only once there is a lineage to key the hash.
            let names = Vec::from_iter(inputs.values.keys().chain(inputs.withheld.keys()));
            let values = is_keyed.then_some(&inputs.values);
            covered = Json::from([
                covered,
                json!(inputs.workspace),
                json!(names),
                json!(values),
            ]);
        }
        // A remote output may be a secret. A plan with no such inputs keeps the hash of format 1.
        if is_keyed && !self.outside_inputs.is_empty() {
            covered = Json::from([covered, json!(self.outside_inputs)]);
        }
        // Half of the digest is withheld, so a hash cannot be extended into that of another plan.
        hex::encode(&Sha256::digest(covered.to_string())[..16])
    }

    fn everything(&self, lineage: &str) -> Json {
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
        Json::from([
            json!(self.destroy),
            json!(lineage),
            json!(self.fingerprint),
            json!(tags),
            json!(self.providers),
            json!(expected),
            json!(self.outputs),
            changes.collect(),
        ])
    }

    /// With no state yet, two runs share nothing that could key the hash. The files, the values of
    /// tags, the hashes of configurations and the ids of imports are left out whole, because any of
    /// them may hold a password that the plan does not know for one.
    fn without_secrets(&self) -> Json {
        let changes = self.changes.values().map(|change| {
            let (masked, prior) = (change.masked(Secrets::Masked), change.prior());
            json!([
                change.addr,
                change.type_name(),
                change.provider_key(),
                change.action(),
                change.create_before_destroy,
                prior.map(|record| to_json(&value_of(&record.object), &masked)),
                change.after().map(|after| to_json(after, &masked)),
            ])
        });
        let outputs = self.outputs.iter().map(|(name, output)| {
            let masked = Secrets::Masked.whole(output.sensitive);
            let after = output.after.as_ref().map(|after| to_json(after, &masked));
            json!([name, output.sensitive, after])
        });
        let mut tags = Vec::from_iter(self.provenance.tags.iter().map(|(name, _)| name));
        tags.sort();
        Json::from([
            json!(self.destroy),
            json!(tags),
            json!(self.providers),
            json!(self.provider_settings),
            json!(self.depends_on),
            outputs.collect(),
            changes.collect(),
        ])
    }
}

//! The difference between two revisions of a node, masked as a plan is.

use pravo_providers::{AttributePath, Value};
use serde_json::{Value as Json, json};

use super::diff::{Diff, Sides};
use super::{Line, Marker, Text, count};
use crate::graph::{Language, join};
use crate::plan::masking::{Secrets, to_json};
use crate::runtime::value_of;
use crate::state::{Record, StoredNode};

/// Two revisions of one node.
pub struct Revisions<'a> {
    before: &'a StoredNode,
    after: &'a StoredNode,
    masked: Vec<AttributePath>,
}

impl<'a> Revisions<'a> {
    /// What is secret in either revision is masked in both, and so are the paths that the node's
    /// newest record has as secret.
    pub fn new(
        before: &'a StoredNode,
        after: &'a StoredNode,
        newest_secrets: &[String],
        secrets: Secrets,
    ) -> Self {
        let records = before.records().chain(after.records());
        let masked = records.flat_map(|record| secrets.paths(&record.sensitive));
        let masked = masked.chain(secrets.paths(newest_secrets));
        Self {
            masked: masked.collect(),
            before,
            after,
        }
    }

    /// The attributes before and after. A side with no record is null.
    pub fn to_json(&self) -> [Json; 2] {
        [self.before, self.after].map(|node| {
            json!(attributes(node).map(|attributes| to_json(&attributes, &self.masked)))
        })
    }

    pub fn text(&self, language: Language) -> Text {
        let (before, after) = (attributes(self.before), attributes(self.after));
        let shown = match (&before, &after) {
            (Some(old), Some(new)) if old != new => Some((Marker::Changed, Sides::Both(old, new))),
            (Some(old), None) => Some((Marker::Removed, Sides::One(Marker::Removed, old))),
            (None, Some(new)) => Some((Marker::Added, Sides::One(Marker::Added, new))),
            _ => None,
        };
        let mut text = Text::default();
        for remark in self.remarks() {
            text.push(Line::Plain(format!("  # ({remark})")));
        }
        if let Some((marker, sides)) = shown {
            let mut diff = Diff::new(&self.masked, &[], language);
            diff.add(&self.after.addr, sides);
            text.append(diff.marked(marker));
        }
        text
    }

    /// What differs beside the attributes.
    fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        if let (Some(old), Some(new)) = (&self.before.record, &self.after.record) {
            let needs = |record: &Record| format!("[{}]", join(&record.dependencies, ", "));
            let facts = [
                ("type", old.type_name.to_string(), new.type_name.to_string()),
                ("dependencies", needs(old), needs(new)),
                ("tainted", old.tainted.to_string(), new.tainted.to_string()),
            ];
            let changed = facts.into_iter().filter(|(_, old, new)| old != new);
            remarks.extend(changed.map(|(name, old, new)| format!("{name}: {old} -> {new}")));
            if old.object.attributes == new.object.attributes {
                remarks.push("the attributes are the same".to_owned());
            }
        }
        let (old, new) = (self.before.deposed.len(), self.after.deposed.len());
        if old != new {
            let instances = count(new, "previous instance");
            remarks.push(format!(
                "{instances} to be destroyed, where there were {old}"
            ));
        }
        remarks
    }
}

fn attributes(node: &StoredNode) -> Option<Value> {
    node.record.as_ref().map(|record| value_of(&record.object))
}

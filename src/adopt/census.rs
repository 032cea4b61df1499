//! What can be said of a state of OpenTofu's without reading its objects.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use sha2::{Digest, Sha256};

use super::tfstate::{TfstateError, parse_as, without_bom};

#[derive(Default)]
pub struct TfstateSummary {
    pub lineage: String,
    pub serial: u64,
    /// The objects of resources, without the answers of data sources.
    pub objects: usize,
    pub outputs: usize,
}

#[derive(Deserialize)]
struct Outline {
    #[serde(rename = "version")]
    _version: u64,
    #[serde(default)]
    lineage: String,
    #[serde(default)]
    serial: u64,
    #[serde(default)]
    outputs: BTreeMap<String, IgnoredAny>,
    #[serde(default)]
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Resource {
    mode: String,
    #[serde(default)]
    instances: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Lock {
    #[serde(rename = "ID")]
    id: String,
    who: String,
    created: String,
}

impl TfstateSummary {
    pub fn of(bytes: &[u8]) -> Result<Self, TfstateError> {
        let outline: Outline = parse_as(bytes)?;
        let managed = outline.resources.iter().filter(|it| it.mode != "data");
        Ok(Self {
            objects: managed.map(|resource| resource.instances.len()).sum(),
            outputs: outline.outputs.len(),
            lineage: outline.lineage,
            serial: outline.serial,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.objects == 0 && self.outputs == 0
    }
}

/// White space does not count, since a checkout may change the line ends of a state.
pub fn digest(bytes: &[u8]) -> String {
    let mut digest = Sha256::new();
    (without_bom(bytes).split(u8::is_ascii_whitespace)).for_each(|word| digest.update(word));
    hex::encode(digest.finalize())
}

/// A lineage in OpenTofu's form for the exports of a state. It tells nothing of `own`, which keys
/// the hashes of plans.
pub fn lineage_for(own: &str) -> String {
    let hex = hex::encode(Sha256::digest(format!("tfstate {own}")));
    let parts = [0..8, 8..12, 12..16, 16..20, 20..32].map(|digits| &hex[digits]);
    parts.join("-")
}

/// Who holds OpenTofu's lock, if its file says.
pub fn lock_holder(file: &[u8]) -> Option<String> {
    let Lock { id, who, created } = serde_json::from_slice(file).ok()?;
    Some(format!("{who}, since {created}, with the id {id}"))
}

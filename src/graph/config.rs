//! A node's configuration as a provider value, and which parts of it are secret.

use std::collections::BTreeSet;
use std::fmt;

use pravo_providers::{AttributePath, Block, Value, normalize};

use super::{Addr, Node, SpecError, hash};
use crate::encryption::KeySources;
use crate::redaction;
use crate::settings::StateSettings;

/// What a node is configured with, given the results that were known when it was evaluated.
#[derive(Clone, Default)]
pub struct Config {
    /// A map of the attributes that are set. It has no null entries, and none of the instructions
    /// that are meant for pravo, such as the lifecycle.
    pub value: Value,
    /// The parts that were computed from a sensitive value.
    pub sensitive: Vec<AttributePath>,
    /// The parts that were computed from a value that must not be stored, each with that value.
    pub ephemeral: Vec<(AttributePath, EphemeralOrigin)>,
    /// The nodes whose results the unknown parts wait for.
    pub waits_for: BTreeSet<Addr>,
    /// Whether parts are unknown only because the apply has not begun, as its time is.
    pub waits_only_for_apply: bool,
    /// Whether it read a node that the graph has no edge to. It may then have been evaluated too
    /// early, and the graph has to be discovered again.
    pub has_undiscovered_dependency: bool,
    /// The state that a node of remote outputs reads, once its configuration is wholly known.
    pub remote: Option<RemoteState>,
    /// The node's `ignore_changes`. They are part of the hash, because they decide how much of
    /// `value` the provider sees.
    pub ignore_changes: Vec<String>,
    /// The existing object that a resource adopts if it has no record. It is no part of the hash.
    pub import: Option<ImportId>,
}

/// The id of an existing object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ImportId {
    Known(String),
    /// The id, or whether there is one, depends on a result that has not been supplied.
    Unknown,
}

/// Another root's state, and how to decrypt it.
#[derive(Clone)]
pub struct RemoteState {
    pub settings: StateSettings,
    /// With `None`, it is decrypted as this root's own state is.
    pub keys: Option<KeySources>,
    /// The folder and the name of a state of OpenTofu's, which is read while there is none of
    /// pravo's.
    pub tfstate: Option<(StateSettings, String)>,
    /// Whether sensitive outputs are read too, as OpenTofu reads them.
    pub with_sensitive: bool,
}

/// Where a value that must never be stored comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EphemeralOrigin {
    /// An ephemeral resource or a secret environment variable.
    Node(Addr),
    /// A provider's credential, or a write-only attribute of a resource.
    Attribute(Addr, AttributePath),
    /// The language marks such values, and does not keep where they come from.
    Marked,
}

impl Config {
    /// The parts of `result` into which the provider copied a secret of this configuration, as AWS
    /// copies `tags` into `tags_all`. `marked` holds the paths that the schema calls sensitive.
    pub fn copied_secrets_in(
        &self,
        result: &Value,
        marked: &[AttributePath],
    ) -> Vec<AttributePath> {
        let paths = self.secret_paths().chain(marked);
        let secrets = paths.filter_map(|path| self.value.at(path));
        let secrets = secrets.flat_map(redaction::texts).map(str::to_owned);
        // The provider was sent normalised text, so that is what it would copy.
        let secrets: Vec<String> = secrets.map(normalize).collect();
        let mut copies = Vec::new();
        if !secrets.is_empty() {
            let top = AttributePath::default();
            find_copies(result, Some(&self.value), &secrets, &top, &mut copies);
        }
        copies
    }

    /// The hash by which a record tells whether `node` is still configured as it was. Ephemeral
    /// parts do not count. It is `None` while any other part is unknown.
    pub fn hash(&self, node: &Node) -> Option<String> {
        let left_out: Vec<_> = self.ephemeral.iter().map(|(path, _)| path).collect();
        hash::of(self, node.provider_type.as_deref(), &left_out)
    }

    /// A hash in which no secret counts, and nothing at `secret` either, so that a provider's new
    /// credentials do not look like a new account. It is `None` while any other part is unknown.
    pub fn public_hash(&self, secret: &[AttributePath]) -> Option<String> {
        let left_out: Vec<_> = self.secret_paths().chain(secret).collect();
        hash::of(self, None, &left_out)
    }

    /// Fails if an ephemeral value is anywhere but in a write-only attribute of `schema`.
    pub fn check_storable(&self, addr: &Addr, schema: Option<&Block>) -> Result<(), SpecError> {
        let is_write_only = |path: &AttributePath| {
            let attribute = schema.and_then(|block| block.attribute_at(path));
            attribute.is_some_and(|attribute| attribute.write_only)
        };
        match self.ephemeral.iter().find(|(path, _)| !is_write_only(path)) {
            None => Ok(()),
            Some((path, origin)) => Err(SpecError::EphemeralLeak {
                path: format!("{addr}.{path}"),
                origin: origin.clone(),
            }),
        }
    }

    /// Those of `paths` that `ignore_changes` covers, wholly or in part.
    pub fn ignored_among<'p>(
        &self,
        paths: &'p [AttributePath],
    ) -> impl Iterator<Item = &'p AttributePath> {
        paths.iter().filter(|path| {
            self.ignore_changes.iter().any(|ignored| {
                let overlaps = |it: AttributePath| path.starts_with(&it) || it.starts_with(path);
                ignored == "*" || ignored.parse().is_ok_and(overlaps)
            })
        })
    }

    /// The paths of the ephemeral parts and of the sensitive ones.
    pub fn secret_paths(&self) -> impl Iterator<Item = &AttributePath> {
        let ephemeral = self.ephemeral.iter().map(|(path, _)| path);
        ephemeral.chain(&self.sensitive)
    }
}

impl fmt::Display for EphemeralOrigin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Node(addr) => write!(formatter, "{addr}"),
            Self::Attribute(addr, path) => write!(formatter, "{addr}.{path}"),
            Self::Marked => formatter.write_str("an ephemeral value"),
        }
    }
}

/// Adds to `copies` each part at or below `path` that holds a secret and is not simply what was
/// `configured` there. A map with a secret in one of its keys is added as a whole.
fn find_copies(
    result: &Value,
    configured: Option<&Value>,
    secrets: &[String],
    path: &AttributePath,
    copies: &mut Vec<AttributePath>,
) {
    let holds_secret = |text: &str| secrets.iter().any(|secret| text.contains(secret));
    match (result.untagged(), configured) {
        (Value::Map(entries), _)
            if path.is_empty() || !entries.keys().any(|key| holds_secret(key)) =>
        {
            for (key, entry) in entries {
                let configured = configured.and_then(|configured| configured.get(key));
                find_copies(entry, configured, secrets, &path.join(key), copies);
            }
        }
        (result, Some(configured)) if result == configured.untagged() => {}
        (result, _) if redaction::texts(result).into_iter().any(holds_secret) => {
            copies.push(path.clone())
        }
        (Value::Map(_), _) => copies.push(path.clone()),
        _ => {}
    }
}

//! What the state knows of one real object.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::attributes::Attributes;
use super::{TxnId, Unrecognised, empty_as_none, is_false, repeated};
use crate::graph::Addr;

/// Whether pravo owns an object, or only reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Managed,
    Data,
}

/// An object as its provider last returned it, with what is needed to plan and destroy it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub mode: Mode,
    #[serde(rename = "type", deserialize_with = "repeated::deserialize")]
    pub type_name: Arc<str>,
    /// The provider's source address.
    #[serde(deserialize_with = "repeated::deserialize")]
    pub provider: Arc<str>,
    #[serde(deserialize_with = "repeated::deserialize")]
    pub provider_key: Arc<str>,
    /// Where the provider is configured. A record needs this once its declaration is gone.
    #[serde(deserialize_with = "repeated::deserialize_addr")]
    pub provider_addr: Addr,
    /// The version of the provider that returned the object, if that is known.
    #[serde(serialize_with = "empty_as_none::serialize")]
    #[serde(deserialize_with = "repeated::deserialize_unless_empty")]
    pub provider_version: Option<Arc<str>>,
    /// A digest of the provider's settings that are not secret, if they were known.
    #[serde(serialize_with = "empty_as_none::serialize")]
    #[serde(deserialize_with = "repeated::deserialize_unless_empty")]
    pub provider_config: Option<Arc<str>>,
    pub object: RecordedObject,
    /// Paths of the attributes that are masked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sensitive: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<Addr>,
    /// A digest of the configuration that the object matches. `None` if it may not match any.
    #[serde(with = "empty_as_none")]
    pub config_hash: Option<String>,
    /// The creation failed part-way, so the object must be replaced.
    #[serde(default, skip_serializing_if = "is_false")]
    pub tainted: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub prevent_destroy: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub create_before_destroy: bool,
    /// The last read found that the object no longer exists.
    #[serde(default, skip_serializing_if = "is_false")]
    pub gone: bool,
    /// When a read found that the object had been changed outside pravo.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drifted_at: Option<Timestamp>,
    /// When the provider last confirmed the object. `None` makes the next plan read it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refreshed_at: Option<Timestamp>,
    pub applied_at: Timestamp,
    pub updated_at: Timestamp,
    /// The transaction that wrote the record. `None` if it was made outside any transaction.
    #[serde(with = "empty_as_none")]
    pub txn: Option<TxnId>,
    #[serde(flatten)]
    pub unrecognised: Unrecognised,
}

/// What a provider returned, in a form that can be read without its schema.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RecordedObject {
    pub schema_version: u64,
    pub attributes: Attributes,
    /// The provider's own encoding, where dynamic types make it differ from `attributes`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub typed_attributes: Option<Box<serde_json::Value>>,
    /// The bytes that the provider keeps for itself, in base64.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub private: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Box<serde_json::Value>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity_version: Option<u64>,
    #[serde(flatten)]
    pub unrecognised: Unrecognised,
}

/// An object that was replaced and is still to be destroyed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deposed {
    /// Tells it from the node's other deposed objects.
    pub key: String,
    pub record: Record,
    #[serde(flatten)]
    pub unrecognised: Unrecognised,
}

impl Deposed {
    pub fn new(key: String, record: Record) -> Self {
        Self {
            key,
            record,
            unrecognised: Unrecognised::new(),
        }
    }
}

impl Record {
    /// Whether pravo owns the object.
    pub fn is_managed(&self) -> bool {
        self.mode == Mode::Managed
    }

    /// Whether the record is marked to be read by the next plan, whatever else that plan skips.
    pub fn is_unread(&self) -> bool {
        self.refreshed_at.is_none()
    }

    /// Whether `read` found nothing new, so that storing it would change only the time of the last
    /// read. Never true if either is marked to be read, since that mark must reach the node.
    pub(in crate::state) fn is_confirmed_by(&self, read: &Self) -> bool {
        !self.is_unread()
            && !read.is_unread()
            && self.object == read.object
            && (self.gone, self.drifted_at) == (read.gone, read.drifted_at)
            && self.sensitive == read.sensitive
            && self.provider_config == read.provider_config
    }
}

impl RecordedObject {
    /// The `id` attribute, which most types have.
    pub fn id(&self) -> Option<&str> {
        self.attributes.id()
    }

    /// The attributes in the provider's own encoding.
    pub fn encoded_attributes(&self) -> serde_json::Value {
        match &self.typed_attributes {
            Some(typed) => (**typed).clone(),
            None => self.attributes.to_map().into(),
        }
    }
}

//! Object stores with conditional writes.
//!
//! [`connect()`] opens a [`Store`] from its settings. A store makes one attempt at each call, and
//! reports a failure as an [`Error`] that says what the caller can do about it. [`Client`] wraps
//! any store with retries, and is the only place that works out whether a write took effect when
//! its reply was lost.

mod client;
mod connect;
mod error;
mod etag;
mod gcs;
mod key;
mod local;
mod memory;
mod read_only;
mod remote;
mod s3;
mod store;

pub use client::Client;
pub use connect::{StoreSettings, connect};
pub use error::{Error, Failure};
pub use etag::EtagForm;
pub use gcs::{GcsSettings, GcsStore};
pub use local::{FileStore, LocalStore};
pub use memory::{Call, CallKind, Fault, MemoryStore, Requests};
pub use read_only::ReadOnlyFolder;
pub use s3::{AssumeRole, Checksum, Encryption, S3Settings, S3Store};
pub use store::{
    Children, Condition, Entry, Generation, Object, Page, Presence, Put, Store, Tag, Version,
};

//! The state: a record and a lock for each node, the log, the history and the outputs, kept in an object store.
//!
//! The code is in four layers, and each uses only those listed before it:
//!
//! - `format` has the stored types, and does no I/O.
//! - `objects` reads and writes them. It alone talks to the store.
//! - `protocol` has leases, locks, takeover and transactions, behind the [`State`] handle.
//! - [`admin`] has what an operator asks for directly, such as a copy, a rekey or an edit.
//!
//! The errors, which all layers but the first return, are beside this file. `docs/state.md`
//! describes the protocol. Nothing here knows of a language or of providers.

pub mod admin;
mod conflict;
mod error;
mod format;
mod objects;
mod protocol;
mod rejection;
#[cfg(test)]
mod tests;

pub use self::conflict::Conflict;
pub use self::error::{Damage, StateError};
pub use self::format::{
    Attribute, CallInDoubt, Checkpoint, Deposed, Edit, Intent, Invocation, KnownTfstate, LogAction,
    LogEntry, LoggedChange, Meta, Mode, NewOutput, Outdated, Output, Outputs, Phase, PlanId,
    PlanOrigin, ReadTime, Record, RecordedObject, Reservation, StoredNode, TxnId, TxnKind,
    Unrecorded, Verb,
};
pub use self::objects::{
    Access, CONCURRENT_REQUESTS, Discovery, LogPage, discover, enclosing_locations, result_of,
};
pub use self::protocol::{
    Claim, Contents, Ended, Expected, Holder, LockMode, Monitor, Observation, State, Timing,
    Transaction, View,
};
pub use self::rejection::Rejection;
#[cfg(test)]
pub use self::{
    error::{LostLock, Whereabouts},
    format::{CallId, Doubt},
};

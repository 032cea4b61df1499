//! The types that a state stores, and the changes that can be made to them. Nothing here does I/O.
//!
//! `docs/state.md` describes their serialised form, and `tests/formats/` pins it.

mod attributes;
mod call;
mod collection;
mod edit;
mod empty_as_none;
mod ids;
mod log;
mod meta;
mod node;
mod outputs;
mod record;
mod repeated;
mod reservation;
mod trail;
mod unrecognised;

use serde::Serialize;

pub use self::attributes::Attribute;
pub use self::call::{CallInDoubt, Intent, Outdated, Verb};
pub use self::collection::{Collected, Epoch, NodeFolder, ReadTime};
pub use self::edit::{Edit, Unrecorded};
pub use self::ids::{CallId, PlanId, TxnId};
pub use self::log::{Invocation, LogAction, LogEntry, LoggedChange, Phase, PlanOrigin, TxnKind};
pub use self::meta::{FIRST_FORMAT, FORMAT, KnownTfstate, Meta, Rekey};
pub use self::node::{Checkpoint, MovedFrom, Stamp, StoredNode};
pub use self::outputs::{NewOutput, Output, Outputs};
pub use self::record::{Deposed, Mode, Record, RecordedObject};
pub use self::reservation::Reservation;
use self::trail::Trail;
pub use self::unrecognised::Unrecognised;

/// The value as it is stored: one line of JSON.
pub fn encode<T: Serialize>(value: &T) -> Vec<u8> {
    let mut body = serde_json::to_vec(value).expect("state objects have only string keys");
    body.push(b'\n');
    body
}

/// How far a node or the outputs have come. Within an [`Epoch`] it never goes back, so an object
/// that is behind an earlier copy of itself has been put back to an older version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub revision: u64,
    /// Orders the writes that leave the revision as it is.
    pub serial: u64,
}

/// A missing count reads as zero, so one that is zero is not stored.
pub fn is_zero(count: &u64) -> bool {
    *count == 0
}

fn is_false(flag: &bool) -> bool {
    !flag
}
#[cfg(test)]
pub use self::call::Doubt;

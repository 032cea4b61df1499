//! The types that a state stores, and the changes that can be made to them. Nothing here does I/O.
//!
//! Their serialised form is format 1, which `docs/state.md` describes and `tests/formats/` pins.

mod call;
mod edit;
mod empty_as_none;
mod ids;
mod log;
mod meta;
mod node;
mod outputs;
mod record;
mod reservation;

use serde::Serialize;

pub use self::call::{CallInDoubt, Intent, Outdated, Verb};
pub use self::edit::{Edit, Unrecorded};
pub use self::ids::{CallId, PlanId, TxnId};
pub use self::log::{Invocation, LogAction, LogEntry, LoggedChange, Phase, TxnKind};
pub use self::meta::{FORMAT, Meta, Rekey};
pub use self::node::{Checkpoint, MovedFrom, Stamp, StoredNode};
pub use self::outputs::{NewOutput, Output, Outputs};
pub use self::record::{Deposed, Mode, Record, RecordedObject};
pub use self::reservation::Reservation;

/// Fields written by a later release, which a rewrite must keep.
pub type Unrecognised = serde_json::Map<String, serde_json::Value>;

/// The value as it is stored: one line of JSON.
pub fn encode<T: Serialize>(value: &T) -> Vec<u8> {
    let mut body = serde_json::to_vec(value).expect("state objects have only string keys");
    body.push(b'\n');
    body
}

fn is_false(flag: &bool) -> bool {
    !flag
}
#[cfg(test)]
pub use self::call::Doubt;

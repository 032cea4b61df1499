//! The ids of transactions, plans and provider calls. Each is stored as a plain string.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use crate::world::World;

macro_rules! id_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(#[serde(deserialize_with = "super::repeated::deserialize")] Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(self.as_str())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(self.as_str(), formatter)
            }
        }
    };
}

id_type! {
    /// Names a transaction. It starts with the time at which the transaction began, so ids sort
    /// by age, as in `20260102T030405Z-0052541f7449d0dc`.
    TxnId
}

id_type! {
    /// Names a plan. Every copy of a saved plan has the same one.
    PlanId
}

id_type! {
    /// Names one call to a provider that changes something.
    CallId
}

const SECOND: &str = "%Y%m%dT%H%M%SZ";

/// After its second, an id has this mark, the microsecond in five hexadecimal digits, and random
/// digits. In an id of the first release all of those are random.
const ORDERED: &str = "-00";
const RANDOM_DIGITS: usize = 9;

impl TxnId {
    pub(in crate::state) fn new(started: Timestamp, world: &dyn World) -> Self {
        let (second, microsecond) = (started.strftime(SECOND), started.subsec_microsecond());
        let random = world.unique();
        let random = &random[random.len().saturating_sub(RANDOM_DIGITS)..];
        Self(format!("{second}{ORDERED}{microsecond:05x}{random}").into())
    }

    /// The second at which the transaction began, by its own machine's clock. `None` if this text
    /// is not shaped like an id.
    pub(in crate::state) fn second(&self) -> Option<Timestamp> {
        let (second, digits) = self.0.split_once('-')?;
        let time = DateTime::strptime(SECOND, second).ok()?;
        let is_id = digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        Offset::UTC.to_timestamp(time).ok().filter(|_| is_id)
    }

    /// Whether the id sorts by age even among those of the same second.
    pub(in crate::state) fn is_ordered(&self) -> bool {
        self.0.contains(ORDERED)
    }

    /// The id with this text, which a person typed or a listing showed. It may name nothing.
    ///
    /// Any text is safe to look up. Every store refuses a key with an empty segment or one that
    /// starts with a dot, so the text cannot lead out of the log's folder.
    pub fn from_text(text: &str) -> Self {
        Self(text.into())
    }
}

impl PlanId {
    /// The id of a new plan.
    pub fn new(world: &dyn World) -> Self {
        Self((world.unique() + &world.unique()).into())
    }

    /// The id with this text, which may name nothing.
    pub fn from_text(text: &str) -> Self {
        Self(text.into())
    }

    /// Stands for the plan of `txn` where that is not known. It is the id of no real plan.
    pub(in crate::state) fn unknown(txn: &TxnId) -> Self {
        Self(txn.0.clone())
    }

    /// The id that a transaction with no plan, such as an edit, stamps its nodes with.
    pub(in crate::state) fn for_edit(world: &dyn World) -> Self {
        Self(world.unique().into())
    }
}

impl CallId {
    pub(in crate::state) fn new(world: &dyn World) -> Self {
        Self(world.unique().into())
    }
}

//! The ids of transactions, plans and provider calls. Each is stored as a plain string.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::world::World;

macro_rules! id_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(Arc<str>);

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
    /// Names a transaction. It starts with the second at which the transaction began, so ids sort
    /// by age, as in `20260102T030405Z-9552541f7449d0dc`.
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

impl TxnId {
    pub(in crate::state) fn new(started: Timestamp, world: &dyn World) -> Self {
        let second = started.strftime("%Y%m%dT%H%M%SZ");
        Self(format!("{second}-{}", world.unique()).into())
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

//! Provider calls that change something, as the state remembers them.

use std::fmt;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CallId, TxnId, Unrecognised};
use crate::graph::Addr;

/// Objects whose `replace_triggered_by` has fired. Each is known by its node and by the `applied_at`
/// of its record, so an entry lapses by itself once the object has been replaced.
pub type Outdated = BTreeMap<Addr, Timestamp>;

/// A provider call that changes something. It is stored before the call is made, so that a crash
/// cannot hide the call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub call: CallId,
    pub txn: TxnId,
    pub action: Verb,
    /// The nodes that the object depends on if the call takes effect.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<Addr>,
    /// The objects that have to be replaced if the call takes effect.
    #[serde(default, skip_serializing_if = "Outdated::is_empty")]
    pub outdates: Outdated,
    pub since: Timestamp,
    #[serde(flatten)]
    pub unrecognised: Unrecognised,
}

/// What a call asks a provider to do. It displays as a noun, such as "creation".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Create,
    Update,
    Destroy,
}

/// A call that may have changed a real object without the state showing it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallInDoubt {
    pub addr: Addr,
    pub verb: Verb,
    pub doubt: Doubt,
}

/// Why the state does not show what a call did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// The call was started, and no answer is known.
    ResultUnknown,
    /// The provider answered, and the answer did not reach the node.
    ResultNotRecorded,
}

impl Intent {
    /// This call on the node `addr`, as one whose result is unknown.
    pub fn in_doubt(&self, addr: &Addr) -> CallInDoubt {
        CallInDoubt::unknown(addr, self.action)
    }
}

impl CallInDoubt {
    /// A call that was started, and whose result nobody has.
    pub fn unknown(addr: &Addr, verb: Verb) -> Self {
        Self {
            addr: addr.clone(),
            verb,
            doubt: Doubt::ResultUnknown,
        }
    }

    /// A call that was answered, and whose result is not in its node.
    pub fn unrecorded(addr: &Addr, verb: Verb) -> Self {
        Self {
            addr: addr.clone(),
            verb,
            doubt: Doubt::ResultNotRecorded,
        }
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Create => "creation",
            Self::Update => "update",
            Self::Destroy => "destruction",
        })
    }
}

impl fmt::Display for CallInDoubt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { addr, verb, doubt } = self;
        let fate = match doubt {
            Doubt::ResultUnknown => "was in flight; its result is unknown",
            Doubt::ResultNotRecorded => "finished, but the state does not record it",
        };
        write!(formatter, "{verb} of {addr} {fate}; check the provider")
    }
}

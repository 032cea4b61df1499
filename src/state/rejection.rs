//! The ways in which somebody else can be in a transaction's way.

use std::fmt;

use super::format::{LogEntry, PlanId, Reservation};
use crate::graph::Addr;

/// Somebody else has what a transaction wanted, and nothing was changed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Rejection {
    /// A live transaction is using the node.
    #[error("{addr} is {how} by {}", .holder.describe())]
    Held {
        addr: Addr,
        how: Hold,
        holder: Box<LogEntry>,
    },

    /// A copy or a rekey needs the whole state to itself, and a transaction is running.
    #[error("the state at {location} is locked by {}", .holder.describe())]
    StateInUse {
        location: String,
        holder: Box<LogEntry>,
    },

    #[error("{addr} is reserved by {}", .reservation.describe())]
    Reserved {
        addr: Addr,
        reservation: Box<Reservation>,
    },

    /// The transaction was revoked while it was still locking, usually by an older rival. `by` is
    /// what the log says of whoever revoked it.
    #[error("its locks went to {} before it had them all", .by.as_deref().unwrap_or_default())]
    Preempted { by: Option<String> },
}

/// How another transaction is using a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// It has locked a node that we want to write.
    Locked,
    /// It destroys or replaces a node that we read.
    BeingDestroyed,
    /// It reads a node that we destroy or replace.
    BeingBuiltOn,
}

impl Rejection {
    /// Whether the obstacle may be another runner that is applying `plan`.
    pub fn may_be_by(&self, plan: &PlanId) -> bool {
        match self {
            Self::Held { holder, .. } | Self::StateInUse { holder, .. } => holder.plan == *plan,
            Self::Reserved { .. } => false,
            Self::Preempted { .. } => true,
        }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Locked => "locked",
            Self::BeingDestroyed => "being destroyed or replaced",
            Self::BeingBuiltOn => "being built on",
        })
    }
}

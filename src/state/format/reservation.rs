//! The mark that keeps a node for a plan that is under review.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{LogEntry, PlanId, TxnId, Unrecognised};
use crate::time::show_time;

/// Keeps others from locking a node until a fixed time. Unlike a lock, it has no heartbeat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reservation {
    pub txn: TxnId,
    pub plan: PlanId,
    pub actor: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub command: String,
    /// When it was made, by the store's clock.
    pub since: Timestamp,
    /// When it lapses, by the store's clock.
    pub until: Timestamp,
    #[serde(flatten)]
    pub(in crate::state) unrecognised: Unrecognised,
}

impl Reservation {
    /// Whether `txn` may lock the node: it applies the reserved plan, or has the same actor.
    pub(in crate::state) fn admits(&self, txn: &LogEntry) -> bool {
        self.plan == txn.plan || self.actor == txn.invocation.actor
    }

    /// Names the owner in a rejection.
    pub fn describe(&self) -> String {
        let (until, since) = (show_time(self.until), show_time(self.since));
        format!(
            "{} ({} until {until}, since {since})",
            self.actor, self.command
        )
    }
}

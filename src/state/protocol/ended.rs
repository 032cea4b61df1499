//! A transaction that has freed its nodes, and has only its lease left to delete.

use std::cell::Cell;

use super::lease::Lease;
use super::{State, View};
use crate::state::error::StateError;
use crate::state::format::Record;
use crate::state::objects::VersionedEntry;

/// Nobody waits for the lease any more, so other work can go on beside [`Ended::release_lease`].
#[must_use = "the lease stays until it is released"]
pub struct Ended {
    state: State,
    logged: VersionedEntry,
    /// `None` once it is released, or if it has to be left for the next writer to clear away.
    lease: Cell<Option<Lease>>,
}

impl Ended {
    pub(super) fn new(state: State, logged: VersionedEntry, lease: Option<Lease>) -> Self {
        Self {
            state,
            logged,
            lease: Cell::new(lease),
        }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub async fn release_lease(&self) {
        if let Some(lease) = self.lease.take() {
            lease.release(&self.state.objects).await;
        }
    }

    /// The nodes as this process last saw them, of which those whose record `is_wanted` are read
    /// again. If those are few the nodes are not listed, so this may not show what others have done
    /// to the rest.
    pub async fn view_rereading(
        &self,
        is_wanted: impl Fn(&Record) -> bool,
    ) -> Result<View, StateError> {
        let nodes = self.state.objects.nodes();
        let wanted = nodes.cached_where(|node| node.record.as_ref().is_some_and(&is_wanted));
        let wanted = wanted.iter().collect();
        let reading = nodes.all_rereading(&wanted);
        (View::read(&self.state, reading, Some(&self.logged)).await?).whole()
    }
}

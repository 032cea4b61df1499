//! A transaction that has freed its nodes, and has only its lease left to delete.

use std::cell::Cell;
use std::collections::BTreeMap;

use super::lease::Lease;
use super::{LockMode, State, View};
use crate::graph::Addr;
use crate::state::error::StateError;
use crate::state::format::Record;
use crate::state::objects::VersionedNode;

/// Nobody waits for the lease any more, so other work can go on beside [`Ended::release_lease`].
#[must_use = "the lease stays until it is released"]
pub struct Ended {
    pub(super) state: State,
    /// The nodes that it had locked, as it last wrote them.
    pub(super) nodes: BTreeMap<Addr, VersionedNode>,
    /// `None` once it is released, or if it has to be left for the next writer to clear away.
    pub(super) lease: Cell<Option<Lease>>,
}

impl Ended {
    pub fn state(&self) -> &State {
        &self.state
    }

    pub async fn release_lease(&self) {
        if let Some(lease) = self.lease.take() {
            lease.release(&self.state.objects).await;
        }
    }

    /// A view in which the nodes whose record `is_wanted` are as they were at the end, or newer. It
    /// may not show what others have done to the rest, nor the edges that a move has changed.
    /// `begun_with` is the transaction's own view.
    pub async fn view_of(
        &self,
        is_wanted: impl Fn(&Record) -> bool,
        mut begun_with: View,
    ) -> Result<View, StateError> {
        let nodes = self.state.objects.nodes();
        let wanted = nodes.cached_where(|node| node.record.as_ref().is_some_and(&is_wanted));
        let were_wanted = begun_with.records().filter(|(_, record)| is_wanted(record));
        let were_all_locked = (were_wanted.map(|(addr, _)| addr).chain(&wanted))
            .all(|addr| self.nodes.contains_key(addr));
        // They were ours until a moment ago, so reading them would hardly show more. Whatever is
        // written back from this view is refused if a node has changed after all.
        if were_all_locked && self.state.lock_mode == LockMode::Enforced {
            (self.nodes.values()).for_each(|node| begun_with.replace_idle_node(node.clone()));
            return Ok(begun_with);
        }
        let wanted = wanted.iter().collect();
        (View::read(&self.state, nodes.all_rereading(&wanted)).await?).whole()
    }
}

//! Leases that are listed before the nodes have been read, which saves a round trip.
//!
//! A view takes a node for free if its last holder has no lease. That is sound only if the leases
//! were listed after that holder began, so an early listing does not serve for every set of nodes.

use rustc_hash::FxHashSet;

use super::State;
use super::holders::Leases;
use crate::state::error::StateError;
use crate::state::format::TxnId;
use crate::state::objects::{FoundNodes, VersionedEntry};

pub struct EarlyLeases<'a> {
    pub leases: Leases,
    state: &'a State,
    /// The entry of the transaction that lists the leases, if one does.
    own: Option<&'a VersionedEntry>,
    /// Transactions that began before the listing. If one of these has no lease in it, it has
    /// released its nodes. Any other holder may have begun since.
    begun_before: FxHashSet<TxnId>,
}

impl<'a> EarlyLeases<'a> {
    pub async fn list(
        state: &'a State,
        own: Option<&'a VersionedEntry>,
    ) -> Result<Self, StateError> {
        let mut begun_before = state.objects.nodes().cached_holders();
        begun_before.extend(own.map(|own| own.entry.id.clone()));
        Ok(Self {
            leases: state.locks().leases_with_own_entry(own).await?,
            state,
            own,
            begun_before,
        })
    }

    /// Keeps this listing from being used to judge any node that names a holder.
    pub fn mark_outdated(&mut self) {
        self.begun_before.clear();
    }

    /// The leases by which to judge `nodes`. They are listed again if a node names a holder that
    /// may have begun since this listing.
    pub async fn for_nodes(&self, nodes: &FoundNodes) -> Result<Leases, StateError> {
        let mut holders = nodes.sound.iter().flat_map(|found| &found.node.holder);
        if holders.all(|txn| self.begun_before.contains(txn)) {
            return Ok(self.leases.clone());
        }
        self.state.locks().leases_with_own_entry(self.own).await
    }
}

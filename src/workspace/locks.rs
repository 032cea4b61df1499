//! Seeing who holds what, and taking locks away.

use std::sync::Arc;

use super::{Notice, OpenState, Result, WorkspaceError};
use crate::graph::Addr;
use crate::state::{Holder, Reservation, StoredNode, TxnId, View};

/// Who holds what, at about one moment.
#[derive(Clone)]
pub struct Survey {
    /// Each holder, with the nodes that it has locked so far.
    pub held: Vec<(Holder, Vec<Arc<StoredNode>>)>,
    pub reserved: Vec<(Reservation, Vec<Addr>)>,
    /// The nodes with calls whose results nobody has, including those of stale holders.
    pub unsettled: Vec<Arc<StoredNode>>,
    /// False if anything was damaged or could not be read, and so may be missing here.
    pub is_complete: bool,
}

pub enum UnlockTarget {
    /// Whoever holds this node loses all of its locks, and any reservation of the node ends.
    Node(Addr),
    /// This transaction's locks or reservations.
    Txn(TxnId),
    /// Every holder whose lease has run out.
    Stale,
}

/// Whether locks may be taken from a holder that is still renewing its lease.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Force {
    OnlyIfStale,
    EvenIfAlive,
}

pub struct Unlocked {
    /// How many transactions lost their locks. One that had only begun may have had no node yet.
    pub holders: usize,
    pub nodes: Vec<Addr>,
}

impl OpenState<'_> {
    pub async fn survey(&self) -> Result<Survey> {
        let mut held = Vec::new();
        for holder in self.state.locks().holders().await? {
            let nodes = self.state.locks().held_by(&holder).await?;
            held.push((holder, nodes));
        }
        // This reads every node, and a failure to do so must not hide the locks.
        let rest = async {
            let view = self.state.partial_view().await?;
            self.pass_over(view.damage());
            let reservations = self.state.reservations().in_force(&view).await?;
            Ok((view, reservations))
        };
        Ok(match rest.await {
            Ok((view, reservations)) => Survey::new(held, &view, &reservations),
            Err(error) => {
                let notice = Notice::ReservationsUnreadable(&error);
                self.workspace.operator.notice(notice);
                Survey {
                    is_complete: false,
                    ..Survey::new(held, &View::default(), &[])
                }
            }
        })
    }

    pub async fn unlock(&self, target: &UnlockTarget, force: Force) -> Result<Unlocked> {
        let state = &self.state;
        let (holders, reserved, reserver) = match target {
            UnlockTarget::Node(addr) => (
                Vec::from_iter(state.locks().holder_of(addr).await?),
                vec![addr.clone()],
                None,
            ),
            UnlockTarget::Txn(txn) => (
                Vec::from_iter(state.locks().holder(txn).await?),
                state.reservations().reserved_by(txn).await?,
                Some(txn),
            ),
            UnlockTarget::Stale => {
                let holders = state.locks().holders().await?.into_iter();
                (
                    holders.filter(|holder| holder.stale).collect(),
                    Vec::new(),
                    None,
                )
            }
        };
        if let Some(alive) = holders.iter().find(|holder| !holder.stale)
            && force == Force::OnlyIfStale
        {
            return Err(WorkspaceError::HolderAlive(Box::new(alive.clone())));
        }
        let mut nodes = Vec::new();
        for holder in &holders {
            nodes.extend(self.take_over(holder).await?);
        }
        for addr in state.reservations().cancel(&reserved, reserver).await? {
            if !nodes.contains(&addr) {
                self.workspace.operator.notice(Notice::Unlocked(&addr));
                nodes.push(addr);
            }
        }
        let found_nothing = holders.is_empty() && nodes.is_empty();
        match target {
            UnlockTarget::Node(addr) if found_nothing => {
                Err(WorkspaceError::NodeNotLocked(addr.clone()))
            }
            UnlockTarget::Txn(txn) if found_nothing => {
                Err(WorkspaceError::TxnHoldsNothing(txn.clone()))
            }
            _ => Ok(Unlocked {
                holders: holders.len(),
                nodes,
            }),
        }
    }

    /// Returns the nodes that `holder` had.
    async fn take_over(&self, holder: &Holder) -> Result<Vec<Addr>> {
        let (operator, invocation) = (&self.workspace.operator, &self.workspace.invocation);
        let held = self.state.locks().held_by(holder).await?;
        let by = invocation.command_and_actor();
        let fenced = self.state.locks().take_over(holder, &by).await?;
        for node in &held {
            operator.notice(Notice::Unlocked(&node.addr));
        }
        for node in &fenced {
            for call in node
                .unsettled
                .iter()
                .filter(|call| call.txn == holder.entry().id)
            {
                operator.notice(Notice::CallCutOff(call.in_doubt(&node.addr)));
            }
        }
        Ok(held.iter().map(|node| node.addr.clone()).collect())
    }
}

impl Survey {
    pub(super) fn new(
        held: Vec<(Holder, Vec<Arc<StoredNode>>)>,
        view: &View,
        reservations: &[(Addr, Reservation)],
    ) -> Self {
        let mut reserved: Vec<(Reservation, Vec<Addr>)> = Vec::new();
        for (addr, reservation) in reservations {
            match reserved.iter_mut().find(|(other, _)| other == reservation) {
                Some((_, addrs)) => addrs.push(addr.clone()),
                None => reserved.push((reservation.clone(), vec![addr.clone()])),
            }
        }
        let unsettled = view.nodes().filter(|node| !node.unsettled.is_empty());
        Self {
            held,
            reserved,
            unsettled: unsettled.cloned().collect(),
            is_complete: view.damage().next().is_none(),
        }
    }

    pub fn stale_holders(&self) -> usize {
        self.held.iter().filter(|(holder, _)| holder.stale).count()
    }

    pub fn live_holders(&self) -> usize {
        self.held.len() - self.stale_holders()
    }

    /// Whether nothing is held, reserved or unsettled.
    pub fn is_empty(&self) -> bool {
        self.held.is_empty() && self.reserved.is_empty() && self.unsettled.is_empty()
    }

    /// Whether a person has to look: a holder is stale, or a call's result is unknown.
    pub fn needs_attention(&self) -> bool {
        self.stale_holders() > 0 || !self.unsettled.is_empty()
    }

    /// Whether the two differ in anything but ages, which change by themselves.
    pub fn differs_from(&self, other: &Self) -> bool {
        let holders = |survey: &Self| -> Vec<_> {
            let held = survey.held.iter().map(|(holder, nodes)| {
                let nodes = nodes
                    .iter()
                    .map(|node| (node.addr.clone(), node.in_flight.clone()));
                (
                    holder.entry().id.clone(),
                    holder.stale,
                    Vec::from_iter(nodes),
                )
            });
            held.collect()
        };
        holders(self) != holders(other) || self.reserved != other.reserved
    }

    pub fn has_same_unsettled_nodes(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|it| it.unsettled.iter().map(|node| &node.addr));
        own.eq(others)
    }
}

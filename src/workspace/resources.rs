//! Finding resources in a state that is being watched, and what surrounds one of them.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Status, WatchedState};
use crate::graph::Addr;
use crate::runtime::visible_id;
use crate::state::admin::{self, NodeChange};
use crate::state::{LogEntry, StateError, StoredNode, View};

/// Words that a resource must all match, in any case.
pub struct Search(Vec<String>);

/// What sets a resource apart from one that is sound and idle.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flag {
    Unsettled,
    Tainted,
    Gone,
    Drifted,
    Deposed,
    Locked,
    Reserved,
}

/// The nodes one edge away from another, each list sorted.
pub struct Neighbours<'a> {
    pub dependencies: Vec<&'a Addr>,
    pub dependents: Vec<&'a Addr>,
}

impl Flag {
    /// The word by which a search finds it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unsettled => "unsettled",
            Self::Tainted => "tainted",
            Self::Gone => "gone",
            Self::Drifted => "drifted",
            Self::Deposed => "deposed",
            Self::Locked => "locked",
            Self::Reserved => "reserved",
        }
    }
}

impl Search {
    pub fn new(text: &str) -> Self {
        Self(text.split_whitespace().map(str::to_lowercase).collect())
    }

    /// No attribute but a public id is searched, so that a search cannot test guesses at a secret.
    fn matches(&self, status: &Status, node: &StoredNode) -> bool {
        if self.0.is_empty() {
            return true;
        }
        let mut text = node.addr.to_string();
        if let Some(record) = &node.record {
            let id = visible_id(&record.object, &record.sensitive).unwrap_or_default();
            text.extend([" ", &record.type_name, " ", &id]);
        }
        let (text, flags) = (text.to_lowercase(), status.flags(node));
        let is_flag = |word: &str| flags.iter().any(|flag| flag.name() == word);
        (self.0.iter()).all(|word| text.contains(word) || is_flag(word))
    }
}

impl Status {
    /// The nodes that have an object or may have one, and match `search`, sorted by address.
    pub fn find(&self, search: &Search) -> Vec<&Arc<StoredNode>> {
        let nodes = self.view.nodes();
        let occupied = nodes.filter(|node| node.is_occupied() || node.sealed.is_some());
        occupied.filter(|node| search.matches(self, node)).collect()
    }

    pub fn flags(&self, node: &StoredNode) -> Vec<Flag> {
        let record = node.record.as_ref();
        let mut holders = self
            .survey
            .held
            .iter()
            .map(|(holder, _)| &holder.entry().id);
        let all = [
            (Flag::Unsettled, !node.unsettled.is_empty()),
            (Flag::Tainted, record.is_some_and(|it| it.tainted)),
            (Flag::Gone, record.is_some_and(|it| it.gone)),
            (
                Flag::Drifted,
                record.is_some_and(|it| it.drifted_at.is_some()),
            ),
            (Flag::Deposed, !node.deposed.is_empty()),
            (
                Flag::Locked,
                holders.any(|txn| node.holder.as_ref() == Some(txn)),
            ),
            (
                Flag::Reserved,
                node.reservation
                    .as_ref()
                    .is_some_and(|it| it.until > self.time),
            ),
        ];
        (all.into_iter()
            .filter_map(|(flag, holds)| holds.then_some(flag)))
        .collect()
    }

    /// An edge to a record that has moved is shown as one to its new address.
    pub fn neighbours<'a>(&'a self, node: &'a StoredNode) -> Neighbours<'a> {
        let view = &*self.view;
        let has_moved = |addr: &&Addr| {
            (view.node(addr)).is_some_and(|node| node.moved_to.is_some() && !node.is_occupied())
        };
        let dependencies = BTreeSet::from_iter(view.edges(node).filter(|addr| !has_moved(addr)));
        let readers = view
            .nodes()
            .filter(|it| view.edges(it).any(|to| *to == node.addr));
        Neighbours {
            dependencies: dependencies.into_iter().collect(),
            dependents: readers.map(|reader| &reader.addr).collect(),
        }
    }
}

impl WatchedState {
    /// See [`admin::changes_to`].
    pub async fn history(
        &self,
        addr: &Addr,
        limit: usize,
    ) -> Result<(Vec<(LogEntry, NodeChange)>, bool), StateError> {
        let (monitor, _) = self.open().await?;
        admin::changes_to(monitor.state(), addr, limit).await
    }

    /// See [`admin::newest_secrets`].
    pub async fn newest_secrets(
        &self,
        view: &View,
        addr: &Addr,
    ) -> Result<Vec<String>, StateError> {
        let (monitor, _) = self.open().await?;
        let secrets = admin::newest_secrets(monitor.state(), view, [addr]).await?;
        Ok(secrets.into_values().flatten().collect())
    }
}

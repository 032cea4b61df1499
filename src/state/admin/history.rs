//! Reading the history: who changed a node, what a revision held, and what a transaction did.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::try_join_all;

use crate::collect::CollectBTree;
use crate::graph::Addr;
use crate::state::error::StateError;
use crate::state::format::{LogAction, LogEntry, LoggedChange, StoredNode, TxnId};
use crate::state::objects::{CONCURRENT_REQUESTS, FoundNodes, Image, LogPage, Objects, Side};
use crate::state::protocol::{State, View};

/// What one transaction did to one node.
pub struct NodeChange {
    pub logged: LoggedChange,
    /// `None` if the history does not have that revision.
    pub before: Option<Arc<StoredNode>>,
    pub after: Option<Arc<StoredNode>>,
}

/// The transactions that changed the node or the group `addr`, newest first, each with only those
/// of its changes. This follows the nodes' trails, and reads the whole log only if one has a gap.
pub async fn log_of(
    state: &State,
    addr: &Addr,
    limit: Option<usize>,
) -> Result<LogPage, StateError> {
    let nodes = state.objects.nodes().under(addr).await?;
    let is_wanted = |change: &LoggedChange| addr.covers(&change.addr);
    log_of_nodes(
        &state.objects,
        &nodes,
        &is_wanted,
        limit.unwrap_or(usize::MAX),
    )
    .await
}

/// `is_wanted` is true of the changes of `nodes`, and of those of any that have been collected.
async fn log_of_nodes(
    objects: &Objects,
    nodes: &FoundNodes,
    is_wanted: &dyn Fn(&LoggedChange) -> bool,
    limit: usize,
) -> Result<LogPage, StateError> {
    let mut page = match follow_trails(objects, nodes, limit).await? {
        Some(page) => page,
        None => search_log(objects, is_wanted, limit).await?,
    };
    (page.entries).sort_by_key(|entry| std::cmp::Reverse(entry.started));
    page.has_more |= page.entries.len() > limit;
    page.entries.truncate(limit);
    for entry in &mut page.entries {
        entry.changes.retain(is_wanted);
    }
    Ok(page)
}

/// `None` if a trail has a gap: a release that keeps no history wrote the node, or something on
/// the way is damaged.
async fn follow_trails(
    objects: &Objects,
    nodes: &FoundNodes,
    limit: usize,
) -> Result<Option<LogPage>, StateError> {
    if !nodes.damaged.is_empty() {
        return Ok(None);
    }
    // The transactions still to be read, each with the nodes whose trails have come to it.
    let mut ahead: BTreeMap<TxnId, Vec<&StoredNode>> = BTreeMap::new();
    for node in nodes.sound.iter().map(|found| &*found.node) {
        match node.last_change() {
            Some(txn) => ahead.entry(txn.clone()).or_default().push(node),
            None if node.revision == 0 => {}
            None => return Ok(None),
        }
    }
    let meta = objects.meta().known().await?;
    let (mut read, mut has_gap) = (BTreeMap::<TxnId, LogEntry>::new(), false);
    while read.len() < limit {
        if has_gap {
            return Ok(None);
        }
        let Some((txn, arrived)) = ahead.pop_last() else {
            break;
        };
        // Runners' clocks differ, so two trails can come to one transaction at different times.
        let found = match read.remove(&txn) {
            Some(entry) => Some(entry),
            None => objects.log().read_each(vec![&txn]).await?.entries.pop(),
        };
        let Some(mut entry) = found else {
            has_gap = !meta.as_ref().is_some_and(|it| it.may_have_collected(&txn));
            continue;
        };
        // A transaction lists its changes only when it ends.
        let unlisted = arrived
            .iter()
            .filter_map(|node| node.change_by(&txn, LogAction::Record));
        entry = (entry.with_changes(&Vec::from_iter(unlisted))).unwrap_or(entry);
        let changes = entry
            .changes
            .iter()
            .map(|it| (&it.addr, it))
            .collect_btree();
        for node in arrived {
            match changes.get(&node.addr).map(|it| (it.from, &it.previous)) {
                Some((_, Some(previous))) => ahead.entry(previous.clone()).or_default().push(node),
                Some((0, None)) => {}
                _ => has_gap = true,
            }
        }
        read.insert(txn, entry);
    }
    Ok(Some(LogPage {
        entries: read.into_values().collect(),
        has_more: has_gap || !ahead.is_empty(),
        damaged: Vec::new(),
    }))
}

/// Reads the log from its newest entry back, until it has more than `limit` with a wanted change.
async fn search_log(
    objects: &Objects,
    is_wanted: impl Fn(&LoggedChange) -> bool,
    limit: usize,
) -> Result<LogPage, StateError> {
    let mut page = LogPage::default();
    for batch in objects.log().list().await?.rchunks(8 * CONCURRENT_REQUESTS) {
        let read = objects
            .log()
            .read_each(batch.iter().map(|listed| &listed.txn).collect());
        let LogPage {
            entries, damaged, ..
        } = read.await?;
        let wanted = entries
            .into_iter()
            .filter(|it| it.changes.iter().any(&is_wanted));
        page.entries.extend(wanted);
        page.damaged.extend(damaged);
        if page.entries.len() > limit {
            break;
        }
    }
    Ok(page)
}

/// The node `addr` as it was at `revision`.
pub async fn revision(
    state: &State,
    addr: &Addr,
    revision: u64,
) -> Result<Arc<StoredNode>, StateError> {
    let objects = &state.objects;
    // The history can be read while the node itself is damaged.
    let current = match objects.nodes().fetch(addr).await {
        Ok(current) => Some(current.node).filter(|node| node.revision > 0),
        Err(error) => error.into_damage().map(|_| None)?,
    };
    match &current {
        Some(node) if node.revision == revision => return Ok(node.clone()),
        Some(node) if !(1..node.revision).contains(&revision) => {
            return Err(StateError::NoSuchRevision {
                addr: addr.clone(),
                revision,
                newest: node.revision,
            });
        }
        _ => {}
    }
    let log = log_of(state, addr, None).await?;
    let mut failure = None;
    for entry in &log.entries {
        let side = match entry.changes.iter().find(|change| change.addr == *addr) {
            Some(change) if change.from == revision => Side::Before,
            Some(change) if (change.from..=change.to).contains(&revision) => Side::After,
            _ => continue,
        };
        match objects.history().read(&entry.id, side).await {
            Ok(image) => {
                let found = image.as_ref().and_then(|image| image.get(addr, revision));
                let era = current.as_ref().map(|current| current.era);
                if let Some(found) = found.filter(|found| era.is_none_or(|era| era == found.era)) {
                    return Ok(found.clone());
                }
            }
            // The transaction before or after it has the same revision.
            Err(error) => failure = Some(error.into_damage()?),
        }
    }
    let addr = addr.clone();
    Err(match failure {
        Some(damage) => damage.into(),
        None if current.is_none() && log.entries.is_empty() => StateError::NotRecorded(addr),
        None => StateError::RevisionNotKept { addr, revision },
    })
}

/// The last `limit` changes of the node `addr`, up to the copy of it that was last read. They are
/// newest first, each with its transaction, and the flag says whether there may be older ones.
pub async fn changes_to(
    state: &State,
    addr: &Addr,
    limit: usize,
) -> Result<(Vec<(LogEntry, NodeChange)>, bool), StateError> {
    let stored = state.objects.nodes().cached(addr);
    let current = stored.node.clone();
    let nodes = FoundNodes {
        sound: vec![stored],
        damaged: Vec::new(),
    };
    let page = log_of_nodes(&state.objects, &nodes, &|it| it.addr == *addr, limit).await?;
    let own = page.entries.into_iter().filter_map(|entry| {
        let logged = entry.changes.iter().find(|it| it.addr == *addr)?.clone();
        Some((entry, logged))
    });
    let own: Vec<(LogEntry, LoggedChange)> = own.collect();
    // An image has every node of its transaction, so it is read only for a revision that is not at
    // hand. Most revisions are both what one transaction left and what the next one found.
    let at = async |txn: &TxnId, side, revision| match revision {
        0 => Ok(Some(Arc::new(StoredNode::empty(addr)))),
        _ if revision == current.revision => Ok(Some(current.clone())),
        _ => match state.objects.history().read(txn, side).await {
            Ok(image) => Ok(image.and_then(|image| image.get(addr, revision).cloned())),
            Err(error) => error.into_damage().map(|_| None),
        },
    };
    let found = own
        .iter()
        .map(|(entry, it)| at(&entry.id, Side::Before, it.from));
    let found = try_join_all(found).await?;
    let (mut changes, mut next) = (Vec::new(), None::<Arc<StoredNode>>);
    for ((entry, logged), before) in own.into_iter().zip(found) {
        let after = match next.filter(|next| next.revision == logged.to) {
            Some(next) => Some(next),
            None => at(&entry.id, Side::After, logged.to).await?,
        };
        next = before.clone();
        changes.push((
            entry,
            NodeChange {
                logged,
                before,
                after,
            },
        ));
    }
    Ok((changes, page.has_more))
}

/// The entry of `txn`, and each node that it changed.
pub async fn changes_of(
    state: &State,
    txn: &TxnId,
) -> Result<(LogEntry, Vec<NodeChange>), StateError> {
    let objects = &state.objects;
    let logged = objects.log().read(txn).await?;
    let entry = (logged.ok_or_else(|| StateError::NoSuchTransaction(txn.clone()))?).entry;
    if entry.phase.holds_locks() {
        return Err(StateError::StillRunning(txn.clone()));
    }
    let (before, after) = tokio::try_join!(
        objects.history().read(txn, Side::Before),
        objects.history().read(txn, Side::After)
    )?;
    let at = |image: &Option<Image>, addr: &Addr, revision| match revision {
        0 => Some(Arc::new(StoredNode::empty(addr))),
        _ => image.as_ref()?.get(addr, revision).cloned(),
    };
    let changes = entry.changes.iter().map(|logged| NodeChange {
        before: at(&before, &logged.addr, logged.from),
        after: at(&after, &logged.addr, logged.to),
        logged: logged.clone(),
    });
    let changes = changes.collect();
    Ok((entry, changes))
}

/// For each of `addrs`, the paths that are secret in its newest record, wherever that has moved to,
/// and even if it has been removed since. What is secret there was secret in every earlier revision,
/// even if nobody had said so yet.
pub async fn newest_secrets(
    state: &State,
    view: &View,
    addrs: impl IntoIterator<Item = &Addr>,
) -> Result<BTreeMap<Addr, Vec<String>>, StateError> {
    let mut secrets = BTreeMap::new();
    let mut images = BTreeMap::<TxnId, Option<Image>>::new();
    for addr in addrs {
        let mut newest = view
            .forwarded(addr)
            .last()
            .and_then(|it| view.node(it).cloned());
        if let Some(removed) = newest.clone().filter(|node| node.record.is_none())
            && let Some(trail) = &removed.trail
        {
            if !images.contains_key(&trail.txn) {
                let read = state.objects.history().read(&trail.txn, Side::Before).await;
                let image = read.or_else(|error| error.into_damage().map(|_| None))?;
                images.insert(trail.txn.clone(), image);
            }
            let before = images[&trail.txn].as_ref();
            newest = before.and_then(|image| image.get(&removed.addr, trail.from).cloned());
        }
        let record = newest.as_ref().and_then(|node| node.record.as_ref());
        let paths = record.map(|record| record.sensitive.clone());
        secrets.insert(addr.clone(), paths.unwrap_or_default());
    }
    Ok(secrets)
}

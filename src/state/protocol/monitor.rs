//! Looking at a whole state again and again, in a few requests each time. It only reads, and no
//! plan may rest on it.
//!
//! Listing the nodes costs a request for every thousand, so a monitor goes by the snapshot, and
//! reads only the nodes for which the protocol lets that be out of date:
//!
//! - A transaction keeps its lease until the snapshot has its work, so the nodes of leases are read.
//! - A takeover deletes a lease and leaves the snapshot alone, until the next transaction to run
//!   catches up on every node. So the log is read back to that one, for those that were revoked.
//! - Ending a reservation takes no transaction, so reserved nodes are read.
//!
//! Wherever that reasoning lacks its evidence, the nodes are listed after all.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::holders::Leases;
use super::log_cache::LogCache;
use super::{Holder, State, View};
use crate::graph::Addr;
use crate::state::error::{Damage, StateError};
use crate::state::format::{LogEntry, Meta, Reservation, TxnId, TxnKind};
use crate::state::objects::{CONCURRENT_REQUESTS, FEW_NODES, ListedEntry, SnapshotTags};
use crate::time::elapsed;

/// How long the log may go unread while the leases and the snapshot stay as they are. A
/// transaction that begins, dies and is unlocked between two looks shows only there.
const RECHECK_AFTER: Duration = Duration::from_secs(60);

/// Allows for clocks that differ and for writes that were retried, when the start of one
/// transaction is compared with the last write of another's entry.
const CLOCK_MARGIN: Duration = Duration::from_secs(60);

pub struct Monitor {
    state: State,
    log: LogCache,
    last: RefCell<Option<LastLook>>,
}

/// A state at about one moment.
#[derive(Clone)]
pub struct Observation {
    pub meta: Meta,
    pub view: Arc<View>,
    pub holders: Vec<Holder>,
    pub reservations: Vec<(Addr, Reservation)>,
    pub last_apply: LatestApply,
    /// By the store's clock.
    pub time: Timestamp,
}

/// The last apply or destroy that ran and has ended, as far as the log can be read.
#[derive(Clone)]
pub struct LatestApply {
    pub entry: Option<Arc<LogEntry>>,
    /// The damaged entries that are newer, any of which may be a later apply.
    pub damaged: Vec<Damage>,
}

#[derive(Clone)]
struct LastLook {
    observation: Observation,
    snapshot: SnapshotTags,
    /// The transactions whose nodes were read.
    leases: BTreeSet<TxnId>,
    log_read_at: Instant,
}

impl Monitor {
    pub fn new(state: State) -> Self {
        Self {
            state,
            log: LogCache::default(),
            last: RefCell::default(),
        }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub async fn observe(&self) -> Result<Observation, StateError> {
        let last = self.last.borrow().clone();
        let look = match Box::pin(self.look_again(last.as_ref())).await? {
            Some(look) => look,
            None => Box::pin(self.look_afresh(last.as_ref())).await?,
        };
        let observation = look.observation.clone();
        self.last.replace(Some(look));
        Ok(observation)
    }

    /// Up to `limit` transactions, newest first, from the one before `before`. Each is `Err` with
    /// its id if it cannot be read.
    pub async fn log(
        &self,
        before: Option<&TxnId>,
        limit: usize,
    ) -> Result<Vec<Result<Arc<LogEntry>, TxnId>>, StateError> {
        let listing = self.state.objects.log().list().await?.into_iter().rev();
        let older = listing.filter(|listed| before.is_none_or(|before| listed.txn < *before));
        let wanted: Vec<ListedEntry> = older.take(limit).collect();
        let entries = self.log.read(&self.state.objects, &wanted).await?;
        let pairs = entries.into_iter().zip(wanted);
        Ok(pairs
            .map(|(entry, listed)| entry.ok_or(listed.txn))
            .collect())
    }

    /// Follows the holders and reservations of `last`. `None` if anything else may have happened.
    async fn look_again(&self, last: Option<&LastLook>) -> Result<Option<LastLook>, StateError> {
        let Some(last) = last.filter(|last| last.log_read_at.elapsed() < RECHECK_AFTER) else {
            return Ok(None);
        };
        let (objects, before) = (&self.state.objects, &last.observation);
        let (reserved, mut changing) = (sample(&before.reservations), BTreeSet::new());
        changing.extend(&reserved);
        for entry in (before.holders.iter().filter(|it| !it.stale)).map(Holder::entry) {
            let is_finished = |addr: &Addr| {
                (before.view.node(addr)).is_some_and(|node| {
                    node.completed_by(&entry.plan).is_some() && node.in_flight.is_none()
                })
            };
            changing.extend(entry.writes.iter().filter(|addr| !is_finished(addr)));
        }
        let reading = async {
            // Only a listing shows that a damaged node has been mended, or still has not.
            let nodes = match before.view.damage().next() {
                Some(_) => objects.nodes().all().await?,
                None => objects.nodes().all_rereading(&changing).await?,
            };
            View::of(&self.state, nodes).await
        };
        let (snapshot, (view, leases)) = tokio::try_join!(objects.snapshot().tags(), reading)?;
        let is_reserved = |addr: &&Addr| view.node(addr).is_some_and(|it| it.reservation.is_some());
        let has_ended = |holder: &Holder| {
            (leases.holders.iter()).all(|now| now.entry().id != holder.entry().id)
        };
        if snapshot != last.snapshot
            || logged(&leases) != last.leases
            || before.holders.iter().any(has_ended)
            || !reserved.iter().all(is_reserved)
        {
            return Ok(None);
        }
        let (meta, last_apply) = (before.meta.clone(), before.last_apply.clone());
        let observation = self.observation(meta, view, leases, last_apply).await?;
        Ok(Some(LastLook {
            observation,
            ..last.clone()
        }))
    }

    async fn look_afresh(&self, last: Option<&LastLook>) -> Result<LastLook, StateError> {
        let (state, objects, log_read_at) = (&self.state, &self.state.objects, Instant::now());
        // The leases come first. Whatever has none by then is in the snapshot or in the log.
        let (meta, leases, snapshot) = tokio::try_join!(
            state.meta(),
            state.locks().leases(),
            objects.snapshot().tags()
        )?;
        let Some(meta) = meta else {
            // This fails if it is only `meta.json` that is missing.
            state.partial_view().await?;
            return Err(StateError::NoState(state.location()));
        };
        if last.is_none_or(|last| last.snapshot != snapshot) {
            objects.snapshot().expire();
        }
        let (mut listing, ()) = tokio::try_join!(objects.log().list(), objects.snapshot().load())?;
        listing.sort_by(|a, b| (b.written_at, &b.txn).cmp(&(a.written_at, &a.txn)));
        let recent = self.since_last_catch_up(&listing, &meta, &leases).await?;
        let was_sound = last.is_none_or(|last| last.observation.view.damage().next().is_none());
        let nodes = match recent.filter(|recent| was_sound && self.snapshot_has(recent)) {
            Some(recent) if leases.damaged.is_empty() => {
                let cached = objects.nodes().all_rereading(&BTreeSet::new()).await?;
                let nodes = cached.sound.iter().map(|found| &found.node);
                let reserved = nodes.filter(|node| node.reservation.is_some());
                let entries = (recent.iter().map(Arc::as_ref).filter(|it| it.needs_fence()))
                    .chain(leases.holders.iter().map(Holder::entry))
                    .chain(&leases.ended);
                let written = entries.flat_map(|entry| &entry.writes);
                // A write that a transaction gave up on may have landed after its end.
                let failed = recent.iter().flat_map(|entry| &entry.failed);
                let doubtful = written.chain(failed).chain(reserved.map(|node| &node.addr));
                let doubtful = doubtful.collect();
                objects.nodes().all_rereading(&doubtful).await?
            }
            _ => objects.nodes().all().await?,
        };
        let (mut view, mut now) = View::of(state, nodes).await?;
        let mut accounted_for = logged(&leases);
        if !logged(&now).is_subset(&accounted_for) {
            // A transaction has begun meanwhile, and would be shown without its nodes.
            accounted_for = logged(&now);
            (view, now) = View::of(state, objects.nodes().all().await?).await?;
        }
        let last_apply = self.last_apply(&listing).await?;
        Ok(LastLook {
            observation: self.observation(meta, view, now, last_apply).await?,
            leases: accounted_for,
            snapshot,
            log_read_at,
        })
    }

    /// The last transaction that brought the snapshot up to date, and every one that was written
    /// since it began. `None` if there is none nearby, or an entry on the way cannot be read.
    async fn since_last_catch_up(
        &self,
        listing: &[ListedEntry],
        meta: &Meta,
        leases: &Leases,
    ) -> Result<Option<Vec<Arc<LogEntry>>>, StateError> {
        let (objects, leased) = (&self.state.objects, logged(leases));
        let nearby = &listing[..listing.len().min(CONCURRENT_REQUESTS)];
        for (index, listed) in nearby.iter().enumerate() {
            let Some(entry) = self
                .log
                .read(objects, &nearby[index..=index])
                .await?
                .remove(0)
            else {
                break;
            };
            // The first release names no epoch, and promises nothing of the snapshot.
            let has_caught_up = entry.has_released_nodes()
                && (entry.ran && entry.epoch.is_some() && entry.ran_in(meta))
                && !(entry.unlocked || leased.contains(&entry.id));
            let Some(ended) = entry.ended.filter(|_| has_caught_up) else {
                continue;
            };
            // Its own clock may be wrong, and so may its last write have been slow. Whichever has it
            // begin earlier is believed.
            let length = elapsed(entry.started, ended.max(listed.written_at)) + CLOCK_MARGIN;
            let is_since = |it: &ListedEntry| elapsed(it.written_at, listed.written_at) <= length;
            let count = listing.partition_point(is_since);
            if count > nearby.len() {
                break;
            }
            let entries = self.log.read(objects, &listing[..count]).await?;
            return Ok(entries.into_iter().collect());
        }
        Ok(None)
    }

    /// Whether the snapshot has the work of those of `entries` that ended by themselves.
    fn snapshot_has(&self, entries: &[Arc<LogEntry>]) -> bool {
        let objects = &self.state.objects;
        let ended = entries.iter().filter(|entry| !entry.needs_fence());
        let mut changes = ended.flat_map(|entry| &entry.changes);
        objects.snapshot().is_whole()
            && changes.all(|it| objects.nodes().cached(&it.addr).node.revision >= it.to)
    }

    async fn last_apply(&self, listing: &[ListedEntry]) -> Result<LatestApply, StateError> {
        let (objects, mut damaged) = (&self.state.objects, Vec::new());
        let is_apply = |entry: &Arc<LogEntry>| {
            matches!(entry.kind, TxnKind::Apply | TxnKind::Destroy)
                && entry.ran
                && !entry.phase.holds_locks()
        };
        // It is nearly always among the first few.
        let (first, rest) = listing.split_at(listing.len().min(FEW_NODES));
        for batch in first.chunks(1).chain(rest.chunks(CONCURRENT_REQUESTS)) {
            let entries = self.log.read(objects, batch).await?;
            for (entry, listed) in entries.into_iter().zip(batch) {
                if entry.as_ref().is_some_and(is_apply) {
                    return Ok(LatestApply { entry, damaged });
                }
                // An entry that has merely been collected since the listing reads as absent.
                if entry.is_none()
                    && let Err(error) = objects.log().read(&listed.txn).await
                {
                    damaged.push(error.into_damage()?);
                }
            }
        }
        Ok(LatestApply {
            entry: None,
            damaged,
        })
    }

    async fn observation(
        &self,
        meta: Meta,
        view: View,
        leases: Leases,
        last_apply: LatestApply,
    ) -> Result<Observation, StateError> {
        Ok(Observation {
            reservations: self.state.reservations().in_force(&view).await?,
            time: self.state.objects.store_time().await?,
            holders: leases.holders,
            view: Arc::new(view),
            meta,
            last_apply,
        })
    }
}

/// The transactions that have both a lease and an entry.
fn logged(leases: &Leases) -> BTreeSet<TxnId> {
    let entries = leases
        .holders
        .iter()
        .map(Holder::entry)
        .chain(&leases.ended);
    let damaged = leases.damaged.iter().map(|(txn, _)| txn);
    entries.map(|it| &it.id).chain(damaged).cloned().collect()
}

/// The reserved nodes that are read at every look: all of a few, and else one of each reservation.
fn sample(reservations: &[(Addr, Reservation)]) -> Vec<&Addr> {
    if reservations.len() <= FEW_NODES {
        return reservations.iter().map(|(addr, _)| addr).collect();
    }
    let by_txn = reservations.iter().map(|(addr, it)| (&it.txn, addr));
    BTreeMap::from_iter(by_txn).into_values().collect()
}

//! Comparing records with the real objects, without planning anything.

use std::rc::Rc;

use futures::{StreamExt, stream};

use super::RefreshMode;
use super::planner::{Options, Planner};
use super::refresh::{Need, records_to_write_back};
use super::relevance::Found;
use crate::collect::CollectBTree;
use crate::graph::Addr;
use crate::runtime::{Job, Known, Problem, Replay, RunError, Runtime, Stage};
use crate::state::{Contents, Mode, Record, State, View};

#[derive(Clone, Copy)]
pub enum DriftScope {
    All,
    /// The records that are past their refresh age, oldest first.
    Due {
        limit: Option<usize>,
    },
}

/// Each list is in the order of addresses.
#[derive(Default)]
pub struct DriftReport {
    /// How many resources were read.
    pub read: usize,
    pub drifted: Vec<Drifted>,
    /// Resources that differ from their records in a way that no plan would act on.
    pub inconsequential: Vec<Addr>,
    /// Resources that were not read, and still carry the mark of an earlier read.
    pub marked_earlier: Vec<Addr>,
    /// Resources that an apply holds, whose objects may differ for that reason alone.
    pub held: Vec<Addr>,
    /// How many due resources the limit left for a later run.
    pub postponed: usize,
    pub failures: Vec<RunError>,
}

pub struct Drifted {
    pub addr: Addr,
    pub recorded: Record,
    pub found: Record,
    /// The drift was written to the state, so the next plan will not skip the resource.
    pub is_marked: bool,
}

/// Reads the resources in `scope` and writes back what it found. Takes no lock. One failed read
/// does not stop the others.
pub async fn drift(
    runtime: &Runtime,
    state: &State,
    scope: DriftScope,
) -> Result<DriftReport, RunError> {
    let comparing = compare(runtime, state, scope);
    let report = runtime.interrupts.unless(Stage::Drain, comparing).await;
    report.unwrap_or(Err(RunError::Interrupted))
}

async fn compare(
    runtime: &Runtime,
    state: &State,
    scope: DriftScope,
) -> Result<DriftReport, RunError> {
    let Contents { meta, mut view, .. } = state.contents().await?;
    let options = Options {
        refresh: RefreshMode::All,
        ..Options::default()
    };
    let planner = Planner::new(runtime, &options, &view);
    let mut report = DriftReport::default();
    list_nodes(runtime, &view).await?;
    let chosen = planner.choose(scope, &mut report);
    planner
        .configure_providers(&chosen, Replay::Providers)
        .await?;

    let mut reads = stream::iter(&chosen)
        .map(async |&(addr, record)| (addr, planner.read_recorded(addr, record).await))
        .buffer_unordered(runtime.parallelism);
    let mut failures = Vec::new();
    let mut counter = runtime.counter(Job::Reading, chosen.len());
    while let Some((addr, read)) = reads.next().await {
        counter.count();
        failures.extend(read.err().map(|error| (addr, error)));
    }
    drop((reads, counter));
    failures.sort_by_key(|(addr, _)| *addr);
    report.failures = failures.into_iter().map(|(_, error)| error).collect();

    let mut readings = planner.readings.take();
    report.read = readings.len();
    let marked = readings
        .iter()
        .filter(|(_, reading)| reading.record.drifted_at.is_some());
    let found: Found<'_> = marked
        .map(|(addr, reading)| (addr, reading.record.clone()))
        .collect_btree();
    let inconsequential = planner.inconsequential(&found).await?;
    for addr in &inconsequential {
        // The new attributes are recorded without a new mark. An earlier mark stays, since taking it
        // off would raise the revision and make saved plans stale.
        if let Some(reading) = readings.get_mut(addr).filter(|reading| reading.drifted) {
            Rc::make_mut(reading).record.drifted_at =
                view.record(addr).and_then(|old| old.drifted_at);
            report.inconsequential.push(addr.clone());
        }
    }
    for (addr, recorded) in resources(&view) {
        match readings.get(addr) {
            Some(_) if inconsequential.contains(addr) => {}
            Some(reading) if reading.record.drifted_at.is_some() => report.drifted.push(Drifted {
                addr: addr.clone(),
                recorded: recorded.clone(),
                found: reading.record.clone(),
                is_marked: false,
            }),
            None if recorded.drifted_at.is_some() => report.marked_earlier.push(addr.clone()),
            _ => {}
        }
    }
    if meta.is_some_and(|meta| meta.probed) {
        state
            .write_back(&mut view, records_to_write_back(readings))
            .await;
        state.keep_snapshot_current().await;
    }
    for drifted in &mut report.drifted {
        let stored = view.record(&drifted.addr);
        drifted.is_marked = stored.is_some_and(|record| record.drifted_at.is_some());
    }
    Ok(report)
}

/// Reads the resources at `addrs`, writes back those that are unchanged or gone, and returns the
/// ones that are gone. Any other difference is left for a plan to find, because recording it would
/// make the rest of a saved plan stale.
pub async fn confirm_existence(
    runtime: &Runtime,
    state: &State,
    view: &mut View,
    addrs: &[Addr],
) -> Result<Vec<Addr>, RunError> {
    let options = Options {
        refresh: RefreshMode::All,
        reads_quietly: true,
        ..Options::default()
    };
    let planner = Planner::new(runtime, &options, view);
    let records: Vec<_> = addrs
        .iter()
        .filter_map(|addr| Some((addr, planner.view.record(addr)?)))
        .collect();
    planner
        .configure_providers(&records, Replay::ProvidersAsPlanned)
        .await?;
    let reads = stream::iter(&records).map(|(addr, record)| planner.read_recorded(addr, record));
    for read in reads
        .buffer_unordered(runtime.parallelism)
        .collect::<Vec<_>>()
        .await
    {
        if let Err(error) = read {
            tracing::info!("left for the next plan to read: {error}");
        }
    }
    let mut readings = planner.readings.into_inner();
    readings.retain(|_, reading| reading.record.gone || !reading.drifted);
    let is_gone = |addr: &&Addr| {
        readings
            .get(*addr)
            .is_some_and(|reading| reading.record.gone)
    };
    let gone = addrs.iter().filter(is_gone).cloned().collect();
    state
        .write_back(view, records_to_write_back(readings))
        .await;
    Ok(gone)
}

/// Lists the nodes whose existence depends on other nodes' results, so that their providers and
/// refresh ages are known.
async fn list_nodes(runtime: &Runtime, view: &View) -> Result<(), RunError> {
    let lookup = |addr: &Addr| view.record(addr).map(Known::from);
    loop {
        let graph = runtime.spec.graph();
        let awaited: Vec<Addr> = graph.awaited().cloned().collect();
        if awaited.is_empty() {
            return Ok(());
        }
        runtime.replay(&awaited, Replay::Values, &lookup).await?;
        runtime.spec.discover()?;
        if runtime.spec.graph().nodes().len() <= graph.nodes().len() {
            return Ok(());
        }
    }
}

fn resources(view: &View) -> impl Iterator<Item = (&Addr, &Record)> {
    view.records()
        .filter(|(_, record)| record.mode == Mode::Managed)
}

impl<'a> Planner<'a> {
    fn choose(&self, scope: DriftScope, report: &mut DriftReport) -> Vec<(&'a Addr, &'a Record)> {
        let graph = self.runtime.spec.graph();
        let mut chosen: Vec<_> = resources(self.view).collect();
        if let DriftScope::Due { .. } = scope {
            chosen.retain(|(addr, record)| {
                let own_age = graph.get(addr).and_then(|node| node.lifecycle.refresh);
                self.is_unsettled(addr) || self.is_due(record, own_age)
            });
        }
        let held = chosen.extract_if(.., |(addr, _)| self.view.is_held(addr));
        report.held = held.map(|(addr, _)| addr.clone()).collect();
        if let DriftScope::Due { limit } = scope {
            chosen.sort_by_key(|(_, record)| record.refreshed_at);
            let kept = limit.unwrap_or(usize::MAX).min(chosen.len());
            report.postponed = chosen.split_off(kept).len();
        }
        chosen
    }

    /// Evaluates the providers of `records` from the state, and nothing else.
    async fn configure_providers(
        &self,
        records: &[(&Addr, &Record)],
        purpose: Replay,
    ) -> Result<(), RunError> {
        let graph = self.runtime.spec.graph();
        let mut providers = Vec::new();
        for (addr, record) in records {
            // A record without a provider fails alone, when it is read.
            if let Ok(instance) = self.runtime.instance_for(addr, record).await
                && graph.get(&instance.addr).is_some()
                && !providers.contains(&instance.addr)
            {
                providers.push(instance.addr.clone());
            }
        }
        let lookup = |addr: &Addr| self.view.record(addr).map(Known::from);
        let replay = self.runtime.replay(&providers, purpose, &lookup);
        replay.await
    }

    async fn read_recorded(&self, addr: &Addr, record: &Record) -> Result<(), RunError> {
        let target = self.runtime.target_of_record(addr, record).await?;
        match self
            .read_if_due(addr, record, &target, None, Need::Needed)
            .await?
        {
            // Its own instance is no longer declared, and the node's new one may be another account.
            Some(reading) if reading.drifted && target.is_other_instance_than(record) => {
                self.readings.borrow_mut().remove(addr);
                let problem = Problem::ProviderUndeclared {
                    instance: record.provider_addr.clone(),
                    provider: target.instance.source.short(),
                    cause: None,
                };
                Err(RunError::node(addr, problem))
            }
            Some(_) => Ok(()),
            None => Err(RunError::node(
                addr,
                Problem::UnreadableYet(target.instance.addr.clone()),
            )),
        }
    }
}

//! Turning what the walk found into a plan that can be applied without the planner.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::Timestamp;

use super::advice::{
    blocked_moves, check_imports, idle_triggers, left_behind, rename_hints, warnings,
};
use super::moves::Moves;
use super::outputs::{self, OutputValue};
use super::planner::{Options, Planner};
use super::{Change, DataWork, Plan, Stats, Warning, Work};
use crate::collect::CollectBTree;
use crate::graph::{Addr, Graph, Kind};
use crate::runtime::{RunError, Runtime};
use crate::state::{Contents, Expected, Outdated, Outputs, PlanId, Verb, View};

pub(super) struct Findings {
    changes: BTreeMap<Addr, Change>,
    outputs: BTreeMap<Addr, OutputValue>,
    moves: Moves,
    stats: Stats,
    /// The recorded outputs that a partial plan leaves as they are.
    spared_outputs: BTreeSet<Addr>,
    owed: BTreeMap<Addr, Outdated>,
    warnings: Vec<Warning>,
}

/// For each address, the records that depend on it.
type Dependents<'a> = HashMap<&'a Addr, BTreeSet<&'a Addr>>;

impl Planner<'_> {
    pub fn take_findings(&self, removals: Vec<Change>, recorded: &Outputs) -> Findings {
        let (stats, owed) = (self.stats(&removals), self.owed_replacements());
        let (spared_outputs, warnings) = self.left_out(recorded);
        let mut outputs = BTreeMap::new();
        let changes = self.visits.take().into_iter().filter_map(|(addr, visit)| {
            outputs.extend(visit.output.map(|output| (addr.clone(), *output)));
            Some((addr, *visit.change?))
        });
        // A map that is collected in one go has full tree nodes, and so takes half the memory.
        let mut changes: BTreeMap<Addr, Change> = changes.collect();
        if self.options.destroy {
            // The records of the data sources that configure providers are removed too, but the
            // apply still needs their answers.
            outputs.clear();
            changes = changes
                .into_iter()
                .filter_map(|(addr, read)| Some((addr, forget_answer(read)?)))
                .collect_btree();
        }
        for removal in removals {
            changes.entry(removal.addr.clone()).or_insert(removal);
        }
        Findings {
            changes,
            outputs,
            moves: self.moves.take(),
            stats,
            spared_outputs,
            owed,
            warnings,
        }
    }

    /// The recorded outputs that a partial plan leaves as they are, and its warnings of being one.
    fn left_out(&self, recorded: &Outputs) -> (BTreeSet<Addr>, Vec<Warning>) {
        let graph = self.runtime.spec.graph();
        let Some((limiter, scope)) = self.limiter(&graph).zip(self.scope.get()) else {
            return Default::default();
        };
        let spared = recorded.iter().filter(|(name, output)| {
            !scope.nodes.contains(*name) && !limiter.removes_output(name, &output.sources, scope)
        });
        let mut warnings = vec![Warning::Partial(limiter.limit.clone())];
        if scope.spares_records {
            let groups = graph.pending.iter().map(|group| group.name().to_owned());
            warnings.push(Warning::RemovalsLeftOut {
                groups: groups.collect(),
            });
        }
        (spared.map(|(name, _)| name.clone()).collect(), warnings)
    }

    fn stats(&self, removals: &[Change]) -> Stats {
        let graph = self.runtime.spec.graph();
        let (visits, readings) = (self.visits.borrow(), self.readings.borrow());
        let (opened, called) = self.runtime.transient_counts();
        let mut stats = Stats {
            opened,
            called,
            ..Stats::default()
        };
        let moves = self.moves.borrow();
        stats.moved = moves.len();
        let targets = targets(&moves);
        for (addr, record) in self.view.records() {
            let addr = targets.get(addr).copied().unwrap_or(addr);
            let own_age = graph.get(addr).and_then(|node| node.lifecycle.refresh);
            let reading = readings.get(addr);
            match reading {
                Some(_) => stats.refreshed += 1,
                None if self.is_due(record, own_age) => stats.not_read += 1,
                None => stats.fresh += 1,
            }
            let record = reading.map_or(record, |reading| &reading.record);
            stats.drifted += usize::from(record.drifted_at.is_some());
        }
        if self.options.destroy {
            stats.total = removals.iter().filter(|change| change.destroys()).count();
            return stats;
        }
        let uncounted = [Kind::Provider, Kind::Output, Kind::Link].map(|kind| graph.count(kind));
        stats.total = graph.nodes().len() - uncounted.iter().sum::<usize>();
        stats.removed = removals
            .iter()
            .filter(|change| change.prior().is_some())
            .count();
        stats.reached = visits.values().filter(|visit| visit.reached).count();
        let recorded = graph.nodes().iter().filter(|node| node.kind.is_recorded());
        let visited = recorded.filter(|node| visits.contains_key(&node.addr));
        stats.skipped = visited.count() - stats.reached;
        let changes = visits.values().filter_map(|visit| visit.change.as_ref());
        stats.imported = changes.filter(|change| change.import().is_some()).count();
        stats
    }
}

impl Findings {
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.changes.values()
    }

    pub fn assemble(
        self,
        runtime: &Runtime,
        options: &Options,
        contents: &Contents,
        created: Timestamp,
    ) -> Result<Plan, RunError> {
        let (view, recorded_outputs) = (&contents.view, &contents.outputs);
        let mut changes = self.changes;
        let graph = runtime.spec.graph();
        let dependents = match changes.is_empty() {
            true => Dependents::new(),
            false => dependents(view, &self.moves),
        };
        link_dependents(&mut changes, &dependents);
        spread_create_before_destroy(&mut changes, &graph, &dependents);

        let mut outputs = outputs::changes(&self.outputs, recorded_outputs);
        outputs.retain(|name, _| !self.spared_outputs.contains(name));

        let mut warnings = [self.warnings, warnings(&changes, view)].concat();
        warnings.extend(check_imports(&changes, view, runtime.spec.language())?);
        warnings.extend(idle_triggers(&graph));
        warnings.extend(left_behind(&changes, &graph));
        if !options.destroy {
            warnings.extend(blocked_moves(&changes, &graph));
        }
        for change in changes.values_mut() {
            let node = view.node(change.moved_from().unwrap_or(&change.addr));
            let mut calls = node.into_iter().flat_map(|node| &node.unsettled);
            change.creation_in_doubt = calls.any(|call| call.action == Verb::Create);
        }

        let upstream = graph.upstream(changes.values().flat_map(Change::evaluated));
        let inputs = upstream.iter().filter(|node| node.kind.is_recorded());
        let vacating = changes
            .values()
            .filter(|change| change.vacated().next().is_some());
        let dependent_records = vacating.flat_map(|change| &change.dependents);
        let dependent_records = dependent_records.map(|addr| self.moves.get(addr).unwrap_or(addr));
        let relied_on = (inputs.map(|node| &node.addr))
            .chain(changes.values().flat_map(Change::written))
            .chain(dependent_records);
        let expected = Expected::of_each(view, relied_on.collect());

        Ok(Plan {
            id: PlanId::new(&*runtime.world),
            created,
            language: runtime.spec.language(),
            provenance: options.provenance.clone(),
            destroy: options.destroy,
            refresh: options.refresh,
            lineage: contents.meta.as_ref().map(|meta| meta.lineage.clone()),
            read_time: contents.read_time,
            fingerprint: runtime.spec.fingerprint(),
            providers: provider_versions(runtime, &changes)?,
            provider_settings: provider_settings(runtime, &graph),
            depends_on: (upstream.iter())
                .map(|node| (node.addr.clone(), node.depends_on.clone()))
                .collect_btree(),
            expected,
            outputs,
            stats: self.stats,
            blast_radius: blast_radius(&changes, &dependents),
            hints: rename_hints(&changes, runtime.spec.language()),
            warnings,
            unstored_drift: BTreeSet::new(),
            limit: options.limit.clone(),
            owed: self.owed,
            files: BTreeMap::new(),
            files_read: Vec::new(),
            outside_inputs: BTreeMap::new(),
            pins_outside_inputs: false,
            undecided: Vec::new(),
            baseline: None,
            company: BTreeMap::new(),
            changes,
        })
    }
}

/// The removal of a data source that was read, which keeps the answer. `None` for any other change.
fn forget_answer(change: Change) -> Option<Change> {
    let (declared, prior, answer) = match change.work {
        Work::Data(declared, DataWork::Store { prior, answer }) => (declared, prior, answer),
        Work::Data(declared, DataWork::Keep { prior, answer }) => (declared, Some(prior), answer),
        _ => return None,
    };
    let work = Work::Data(declared, DataWork::Forget { prior, answer });
    Some(Change { work, ..change })
}

/// The new address of each record that moves.
fn targets(moves: &Moves) -> HashMap<&Addr, &Addr> {
    moves.iter().map(|(to, from)| (from, to)).collect()
}

/// The dependents of each record, all under the addresses that they will have after the moves.
fn dependents<'a>(view: &'a View, moves: &'a Moves) -> Dependents<'a> {
    let targets = targets(moves);
    let renamed = |addr: &'a Addr| targets.get(addr).copied().unwrap_or(addr);
    let mut dependents = Dependents::new();
    for node in view.nodes() {
        for base in view.edges(node) {
            dependents
                .entry(renamed(base))
                .or_default()
                .insert(renamed(&node.addr));
        }
    }
    dependents
}

fn link_dependents(changes: &mut BTreeMap<Addr, Change>, dependents: &Dependents<'_>) {
    let doomed = changes.values().filter(|change| change.destroys());
    let doomed: HashSet<Addr> = doomed.map(|change| change.addr.clone()).collect();
    for change in changes.values_mut() {
        let direct = dependents.get(&change.addr).into_iter().flatten();
        change.dependents = direct.copied().cloned().collect();
        if change.destroys() || !change.deposed.is_empty() {
            let found = reach([&change.addr], dependents, |addr| !doomed.contains(addr));
            let found = found
                .into_iter()
                .filter(|a| doomed.contains(*a) && **a != change.addr);
            change.doomed_dependents = found.cloned().collect();
        }
    }
}

/// The records that depend on `roots`, directly or not. The search goes on past a record only if
/// `through` allows it.
fn reach<'a, 'b>(
    roots: impl IntoIterator<Item = &'b Addr>,
    dependents: &Dependents<'a>,
    through: impl Fn(&Addr) -> bool,
) -> BTreeSet<&'a Addr> {
    let direct = |addr: &Addr| dependents.get(addr).into_iter().flatten().copied();
    let onward = |addr| through(addr).then(|| direct(addr)).into_iter().flatten();
    crate::order::reachable(roots.into_iter().flat_map(direct), onward)
}

/// Passes `create_before_destroy` on to dependencies. An old object that is kept until its
/// replacement exists needs the objects that it depends on to be kept as well.
fn spread_create_before_destroy(
    changes: &mut BTreeMap<Addr, Change>,
    graph: &Graph,
    dependents: &Dependents<'_>,
) {
    let flagged = changes.values().filter(|change| change.deposes());
    let mut stack: Vec<Addr> = flagged.map(|change| change.addr.clone()).collect();
    let mut bases: HashMap<&Addr, Vec<&Addr>> = HashMap::new();
    for (base, readers) in dependents.iter().filter(|_| !stack.is_empty()) {
        readers
            .iter()
            .for_each(|addr| bases.entry(addr).or_default().push(base));
    }
    let mut seen = HashSet::new();
    while let Some(addr) = stack.pop() {
        if !seen.insert(addr.clone()) {
            continue;
        }
        if let Some(change) = changes.get_mut(&addr) {
            change.create_before_destroy = true;
        }
        stack.extend(
            graph
                .get(&addr)
                .iter()
                .flat_map(|node| node.recorded_inputs.clone()),
        );
        stack.extend(bases.get(&addr).into_iter().flatten().copied().cloned());
    }
}

fn blast_radius(changes: &BTreeMap<Addr, Change>, dependents: &Dependents<'_>) -> usize {
    let pending = changes.values().filter(|change| change.is_shown());
    let pending: BTreeSet<&Addr> = pending.map(|change| &change.addr).collect();
    let affected = reach(pending.iter().copied(), dependents, |_| true);
    pending.union(&affected).count()
}

fn provider_settings(runtime: &Runtime, graph: &Graph) -> BTreeMap<Addr, String> {
    let nodes = graph
        .instances()
        .filter_map(|instance| graph.get(&instance.addr));
    nodes
        .filter_map(|node| {
            Some((
                node.addr.clone(),
                runtime.target(node).ok()?.digest?.to_string(),
            ))
        })
        .collect_btree()
}

fn provider_versions(
    runtime: &Runtime,
    changes: &BTreeMap<Addr, Change>,
) -> Result<BTreeMap<String, String>, RunError> {
    let graph = runtime.spec.graph();
    let mut sources: BTreeSet<_> = graph.instances().map(|i| i.source.clone()).collect();
    let doomed = changes.values().filter(|change| change.destroys());
    let doomed = doomed.filter_map(|change| change.prior());
    let undeclared = doomed.filter(|old| !graph.instances().any(|i| i.runs(&old.provider)));
    sources.extend(undeclared.filter_map(|old| old.provider.parse().ok()));
    (sources.iter())
        .map(|source| Ok((source.to_string(), runtime.host.provider_version(source)?)))
        .collect()
}

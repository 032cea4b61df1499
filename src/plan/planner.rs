//! The walk over the graph that gives each node its planned result.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use futures::future::OptionFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use rustc_hash::FxHashMap;

use super::company::{CompanyLog, CompanyReader};
use super::moves::{self, Moves};
use super::outputs::OutputValue;
use super::refresh::{Need, Reading, records_to_write_back};
use super::scope::{Limiter, Scope};
use super::{Change, Explanations, Limit, Plan, Provenance, RefreshMode, Warning};
use crate::graph::{Addr, Checked, Graph, Kind, Moment, Node, Occasion, Pending};
use crate::order::Frontier;
use crate::runtime::{Event, Job, Problem, RunError, Runtime, Stage};
use crate::state::{Contents, Outputs, Record, State, StoredNode, View};
use crate::stopwatch::{self, log_phase};
use crate::suggestion::did_you_mean;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub refresh: RefreshMode,
    pub full: bool,
    pub destroy: bool,
    /// Resources, or groups of them.
    pub replace: Vec<Addr>,
    pub limit: Option<Limit>,
    pub provenance: Provenance,
    /// Also say what became of each resource and data source.
    pub explain: bool,
    /// An apply follows in this process, and will bring the state's snapshot up to date.
    pub applies_next: bool,
    /// The plan is to be saved, and may then be rebased.
    pub saves: bool,
    /// Reads of resources are not reported as events.
    pub reads_quietly: bool,
    /// Also read what the log says of the others who have worked on the plan's nodes.
    pub reads_company: bool,
}

/// What the walk found out about one node.
#[derive(Default)]
pub(super) struct Visit {
    /// This and the output are boxed because most nodes have neither.
    pub change: Option<Box<Change>>,
    /// A provider was asked about it. Otherwise it was skipped, and its record was used.
    pub reached: bool,
    pub output: Option<Box<OutputValue>>,
}

impl Visit {
    pub fn reached(change: Option<Change>) -> Self {
        Self {
            change: change.map(Box::new),
            reached: true,
            output: None,
        }
    }
}

pub(super) struct Planner<'a> {
    pub runtime: &'a Runtime,
    pub options: &'a Options,
    pub view: &'a View,
    pub moves: RefCell<Moves>,
    pub visits: RefCell<FxHashMap<Addr, Visit>>,
    pub readings: RefCell<HashMap<Addr, Rc<Reading>>>,
    /// What a partial plan covers, once its nodes have been visited.
    pub scope: OnceCell<Scope>,
    /// A node turned out to read one that it has no edge to, so the graph has to be discovered
    /// again.
    needs_new_graph: Cell<bool>,
    /// Finding a node's readers takes a pass over the graph, so their providers are started ahead
    /// only for the first node that is reached.
    pub has_started_for_readers: Cell<bool>,
    /// The nodes that providers are configured from, and the graph in which that was found.
    pub provider_inputs: RefCell<Option<(Rc<Graph>, HashSet<Addr>)>>,
    /// Hears of each change as soon as it is planned.
    company: Option<&'a CompanyReader<'a>>,
}

pub struct Planned {
    pub plan: Plan,
    /// Empty unless the options ask for them.
    pub explanations: Explanations,
    /// What the log says of others who have worked on the nodes. Empty unless the options ask for it.
    pub company_log: CompanyLog,
    /// The state as the plan left it.
    pub contents: Contents,
}

/// Plans the root. Takes no lock, and writes nothing but what it read back to the records.
pub async fn plan(
    runtime: &Runtime,
    state: &State,
    options: &Options,
) -> Result<Planned, RunError> {
    let planning = async { plan_against(runtime, state, options, state.contents().await?).await };
    let planned = runtime.interrupts.unless(Stage::Drain, planning).await;
    let closing = runtime.close_ephemerals();
    runtime.interrupts.unless(Stage::Stop, closing).await;
    let planned = planned.unwrap_or(Err(RunError::Interrupted));
    planned.map_err(|error| runtime.locate(error))
}

async fn plan_against(
    runtime: &Runtime,
    state: &State,
    options: &Options,
    mut contents: Contents,
) -> Result<Planned, RunError> {
    let Contents {
        meta,
        view,
        outputs,
        ..
    } = &mut contents;
    let started = stopwatch::now();
    let planned_at = runtime.world.now();
    runtime.spec.enter(Occasion {
        planned_at,
        is_applying: false,
    })?;
    let company = (options.reads_company).then(|| CompanyReader::new(state, &options.provenance));
    let planner = Planner {
        company: company.as_ref(),
        ..Planner::new(runtime, options, view)
    };
    let walked = planner.walk(outputs).await?;
    let checked = match options.destroy {
        true => Checked::default(),
        false => runtime.spec.check()?,
    };
    let explanations = options.explain.then(|| planner.explain(&walked));
    let findings = planner.take_findings(walked, outputs);
    let reads = records_to_write_back(planner.readings.into_inner());
    log_phase("plan", started);
    let marks = reads.iter().map(|(addr, record)| (addr, record.drifted_at));
    let is_stored =
        |view: &View, addr: &Addr, mark| view.record(addr).is_none_or(|old| old.drifted_at == mark);
    let mut drifts: Vec<_> = marks
        .filter(|(addr, mark)| !is_stored(view, addr, *mark))
        .map(|(addr, mark)| (addr.clone(), mark))
        .collect();
    let company_log = company.map(|company| company.finish(&mut findings.changes(), view));
    let has_changes = findings.changes().next().is_some();
    // This comes before the plan notes the revisions, since storing a drift raises one.
    let writing_back = async {
        if meta.as_ref().is_some_and(|meta| meta.probed) {
            let started = stopwatch::now();
            if options.applies_next && has_changes {
                state.start_writing_back(view, reads).await;
            } else {
                state.write_back(view, reads).await;
            }
            if !options.applies_next {
                state.keep_snapshot_current().await;
            }
            log_phase("write back what was read", started);
        }
    };
    let ((), company_log) = tokio::join!(writing_back, OptionFuture::from(company_log));
    drifts.retain(|(addr, mark)| !is_stored(view, addr, *mark));
    let mut plan = findings.assemble(runtime, options, &contents, planned_at)?;
    (plan.warnings).extend(checked.warnings.into_iter().map(Warning::Root));
    plan.undecided = checked.undecided;
    plan.files_read = (runtime.spec).files_read(&Vec::from_iter(plan.changes.keys()));
    plan.unstored_drift = drifts.into_iter().map(|(addr, _)| addr).collect();
    if options.applies_next {
        runtime.check_secrets_set(plan.depends_on.keys())?;
    }
    plan.note_outside_inputs(runtime);
    if options.saves {
        let started = stopwatch::now();
        plan.note_baseline(runtime, &contents.view).await;
        log_phase("note the baseline", started);
    }
    Ok(Planned {
        plan,
        explanations: explanations.unwrap_or_default(),
        company_log: company_log.unwrap_or_default(),
        contents,
    })
}

impl<'a> Planner<'a> {
    pub fn new(runtime: &'a Runtime, options: &'a Options, view: &'a View) -> Self {
        Self {
            runtime,
            options,
            view,
            moves: RefCell::default(),
            visits: RefCell::default(),
            readings: RefCell::default(),
            scope: OnceCell::new(),
            needs_new_graph: Cell::new(false),
            has_started_for_readers: Cell::new(false),
            provider_inputs: RefCell::default(),
            company: None,
        }
    }

    /// What the state has for a declared node, under its old address if it moves.
    pub fn stored(&self, addr: &Addr) -> Option<&'a StoredNode> {
        let moves = self.moves.borrow();
        let stored = self.view.node(moves.get(addr).unwrap_or(addr));
        stored.map(AsRef::as_ref)
    }

    pub fn recorded(&self, addr: &Addr) -> Option<&'a Record> {
        self.stored(addr)?.record.as_ref()
    }

    /// Visits the declared nodes, and returns the changes of those that are to go.
    async fn walk(&self, outputs: &Outputs) -> Result<Vec<Change>, RunError> {
        let spec = &*self.runtime.spec;
        loop {
            let graph = spec.graph();
            if !self.options.destroy {
                self.moves.replace(moves::find(&graph, self.view)?);
            }
            // Some nodes exist only once others have results, so those others are visited first.
            let awaited = self.awaited(&graph);
            let listing = !awaited.is_empty();
            let nodes = if listing {
                graph.upstream(awaited)
            } else {
                self.check_listed(&graph)?;
                self.nodes_to_plan(&graph)
            };
            if let Err(error) = self.visit_all(&nodes).await {
                // A read may have failed only because an object that it names is gone.
                let drifted = self.read_inputs_of(self.failed_reads(&nodes)).await;
                self.revisit(
                    &graph,
                    drifted.ok().filter(|it| !it.is_empty()).ok_or(error)?,
                )?;
                continue;
            }
            spec.check_keys_storable()?;
            if self.needs_new_graph.take() {
                spec.discover()?;
                continue;
            }
            let drifted = self.read_inputs(&graph).await?;
            if !drifted.is_empty() {
                self.revisit(&graph, drifted)?;
                continue;
            }
            if listing {
                spec.discover()?;
                continue;
            }
            self.consult_left_out(&graph).await?;
            if !self.results_reveal_more(&graph) {
                break;
            }
        }
        self.narrow(outputs)?;
        self.check_replace_targets()?;
        self.plan_removals().await
    }

    /// Forgets the visits of the `drifted` nodes and of all that depends on them.
    fn revisit(&self, graph: &Graph, drifted: HashSet<Addr>) -> Result<(), RunError> {
        let outdated = graph.downstream(drifted);
        (self.visits.borrow_mut()).retain(|addr, _| !outdated.contains(addr));
        Ok(self.runtime.spec.discover()?)
    }

    /// The data sources that have no visit, although all of their inputs have one.
    fn failed_reads<'n>(&self, nodes: &'n [Rc<Node>]) -> Vec<&'n Rc<Node>> {
        let visits = self.visits.borrow();
        let unvisited = nodes.iter().filter(|node| !visits.contains_key(&node.addr));
        let is_ready = |node: &Node| node.depends_on.iter().all(|it| visits.contains_key(it));
        (unvisited.filter(|node| node.kind == Kind::Data && is_ready(node))).collect()
    }

    /// The nodes that have yet to be visited before more nodes can be listed.
    fn awaited<'g>(&self, graph: &'g Graph) -> Vec<&'g Addr>
    where
        'a: 'g,
    {
        let rounds: [Vec<&Pending>; 2] = match self.limiter(graph) {
            _ if graph.pending.is_empty() => return Vec::new(),
            Some(limiter) => limiter.groups_to_list(&limiter.scope()),
            None => [graph.pending.iter().collect(), Vec::new()],
        };
        let visits = self.visits.borrow();
        let is_new = |addr: &&Addr| graph.get(addr).is_some() && !visits.contains_key(*addr);
        let mut rounds = rounds.into_iter().map(|groups| {
            let awaited = groups.into_iter().flat_map(|group| &group.nodes);
            awaited.filter(is_new).collect::<Vec<_>>()
        });
        rounds
            .find(|awaited| !awaited.is_empty())
            .unwrap_or_default()
    }

    /// Fails if the plan needs nodes that cannot be listed. A destroy plan works from the records,
    /// and can do without them.
    fn check_listed(&self, graph: &Graph) -> Result<(), RunError> {
        if self.options.destroy || graph.pending.is_empty() {
            return Ok(());
        }
        let Some(limiter) = self.limiter(graph) else {
            return Ok(graph.ensure_complete()?);
        };
        let scope = limiter.scope();
        let needed = graph.pending.iter().find(|g| limiter.needs(g, &scope));
        needed.map_or(Ok(()), |group| Err(group.error().into()))
    }

    pub fn limiter<'g>(&self, graph: &'g Graph) -> Option<Limiter<'g>>
    where
        'a: 'g,
    {
        Some(Limiter {
            limit: self.options.limit.as_ref()?,
            graph,
            view: self.view,
            destroy: self.options.destroy,
        })
    }

    /// Fixes the scope of a partial plan, and forgets what was visited only to list the nodes.
    fn narrow(&self, outputs: &Outputs) -> Result<(), RunError> {
        let graph = self.runtime.spec.graph();
        if let Some(limiter) = self.limiter(&graph) {
            limiter.check_names(outputs)?;
            let scope = self.scope.get_or_init(|| limiter.scope());
            (self.visits.borrow_mut()).retain(|addr, _| scope.nodes.contains(addr));
            (self.moves.borrow_mut()).retain(|to, _| scope.nodes.contains(to));
        }
        Ok(())
    }

    /// Whether discovering the graph again, now that the results are in, declares a record that
    /// seemed undeclared. The evaluator cannot always foresee such a node, and missing it would
    /// destroy its object.
    fn results_reveal_more(&self, graph: &Graph) -> bool {
        let spec = &*self.runtime.spec;
        let undeclared = |graph: &Graph| {
            let records = self.view.records();
            records
                .filter(|(addr, _)| graph.owner_of_record(addr).is_none())
                .count()
        };
        let before = undeclared(graph);
        !self.options.destroy
            && before > 0
            && spec.discover().is_ok()
            && undeclared(&spec.graph()) < before
    }

    /// A destroy plan evaluates only what the providers are configured from.
    fn nodes_to_plan(&self, graph: &Graph) -> Vec<Rc<Node>> {
        if let Some(limiter) = self.limiter(graph) {
            graph.upstream(&limiter.scope().nodes)
        } else if self.options.destroy {
            graph.upstream(graph.instances().map(|instance| &instance.addr))
        } else {
            graph.nodes().to_vec()
        }
    }

    async fn visit_all(&self, nodes: &[Rc<Node>]) -> Result<(), RunError> {
        let mut frontier = Frontier::new(&Graph::edges(nodes));
        let mut failures = Vec::new();
        let mut counter = self.runtime.counter(Job::Planning, nodes.len());
        let needed = self.instances_needed_by(nodes);
        let visit = async |node: &Node| {
            let visited = self.visit(node).await?;
            if needed.contains(&node.addr)
                && let Ok(target) = self.runtime.target(node)
            {
                Box::pin(self.runtime.start_ahead(&target)).await;
            }
            Ok::<_, RunError>(visited)
        };
        let mut running = FuturesUnordered::new();
        loop {
            while failures.is_empty()
                && running.len() < self.runtime.parallelism
                && let Some(index) = frontier.take_ready()
            {
                if self.visits.borrow().contains_key(&nodes[index].addr) {
                    frontier.finish(index);
                    counter.count();
                } else {
                    running.push(visit(&nodes[index]).map(move |visited| (index, visited)));
                }
            }
            match running.next().await {
                Some((index, Ok(Some(visit)))) => {
                    if let Some((company, change)) = self.company.zip(visit.change.as_deref()) {
                        company.read_ahead(change, self.view);
                    }
                    self.visits
                        .borrow_mut()
                        .insert(nodes[index].addr.clone(), visit);
                    frontier.finish(index);
                    counter.count();
                    // A skipped node never awaits, so yield now and then to let providers start.
                    tokio::task::coop::consume_budget().await;
                }
                Some((_, Ok(None))) => self.needs_new_graph.set(true),
                Some((index, Err(error))) => failures.push((index, error)),
                None if failures.is_empty() => return Ok(()),
                None => break,
            }
        }
        failures.sort_by_key(|(index, _)| *index);
        Err(RunError::Several(
            failures.into_iter().map(|(_, e)| e).collect(),
        ))
    }

    /// `None` if the node has to wait for an edge that the graph lacks.
    async fn visit(&self, node: &Node) -> Result<Option<Visit>, RunError> {
        self.check_conditions(node, Moment::Before)?;
        let config = self.runtime.spec.config(node)?;
        if config.has_undiscovered_dependency {
            return Ok(None);
        }
        if self.runtime.does_without_secret(node, &config) {
            return Ok(Some(Visit::default()));
        }
        let visit = match node.kind {
            Kind::Resource if self.options.destroy => self.supply_record(node, &config),
            Kind::Resource => self.visit_resource(node, &config).await?,
            Kind::Data => match self.visit_data(node, &config).await {
                Err(error) if node.lifecycle.is_advisory => {
                    self.runtime.emit(Event::RootWarning(error.to_string()));
                    self.runtime.spec.withhold(node, &config);
                    Visit::reached(None)
                }
                visit => visit?,
            },
            Kind::Ephemeral | Kind::RemoteOutputs if self.awaited_input(node).is_some() => {
                self.runtime.withhold_transient(node, &config);
                Visit::default()
            }
            _ => {
                self.runtime.settle_transient(node, &config).await?;
                Visit {
                    output: (node.kind == Kind::Output)
                        .then(|| Box::new(OutputValue::of(node, &config))),
                    ..Visit::default()
                }
            }
        };
        self.check_conditions(node, Moment::After)?;
        Ok(Some(visit))
    }

    /// No condition stands in the way of destroying.
    fn check_conditions(&self, node: &Node, moment: Moment) -> Result<(), RunError> {
        if !self.options.destroy {
            self.runtime.spec.check_conditions(node, moment)?;
        }
        Ok(())
    }

    /// Reads the due records that a reached node was planned from, and returns those that drifted.
    async fn read_inputs(&self, graph: &Graph) -> Result<HashSet<Addr>, RunError> {
        let reached = {
            let visits = self.visits.borrow();
            let reached = visits.iter().filter(|(_, visit)| visit.reached);
            reached.filter_map(|(addr, _)| graph.get(addr)).collect()
        };
        self.read_inputs_of(reached).await
    }

    async fn read_inputs_of(&self, readers: Vec<&Rc<Node>>) -> Result<HashSet<Addr>, RunError> {
        let graph = self.runtime.spec.graph();
        let mut inputs = BTreeSet::new();
        if !self.options.destroy {
            inputs.extend(readers.into_iter().flat_map(|node| &node.recorded_inputs));
            inputs.retain(|addr| !self.readings.borrow().contains_key(*addr));
        }
        let inputs = inputs.into_iter().filter_map(|addr| graph.get(addr));
        stream::iter(inputs.filter(|node| node.kind == Kind::Resource))
            .map(async |node| {
                let reading = self.read_declared(node, Need::Needed).await?;
                Ok(reading.filter(|r| r.drifted).map(|_| node.addr.clone()))
            })
            .buffered(self.runtime.parallelism)
            .try_filter_map(async |drifted| Ok(drifted))
            .try_collect()
            .await
    }

    fn check_replace_targets(&self) -> Result<(), RunError> {
        let graph = self.runtime.spec.graph();
        let resources = || {
            let resources = graph.nodes().iter().filter(|n| n.kind == Kind::Resource);
            resources.map(|node| &node.addr)
        };
        for named in &self.options.replace {
            let mut members = resources().filter(|addr| named.covers(addr)).peekable();
            if members.peek().is_none() {
                let meant = did_you_mean(named.as_str(), resources());
                return Err(RunError::node(named, Problem::NothingToReplace(meant)));
            }
            if !members.any(|addr| self.visits.borrow().contains_key(addr)) {
                return Err(RunError::node(named, Problem::ReplacementLeftOut));
            }
        }
        Ok(())
    }

    /// A node that has to be changed before the data source or ephemeral resource `node` can be
    /// read. In a destroy plan, that is one that was never created.
    pub fn awaited_input<'n>(&self, node: &'n Node) -> Option<&'n Addr> {
        let graph = self.runtime.spec.graph();
        let is_missing = |input: &Addr| {
            self.recorded(input).is_none()
                && graph
                    .get(input)
                    .is_some_and(|input| input.kind == Kind::Resource)
        };
        let inputs = match (&node.lifecycle.awaits, node.kind) {
            (Some(awaits), _) => awaits,
            (None, Kind::RemoteOutputs) => return None,
            (None, _) => &node.recorded_inputs,
        };
        inputs.iter().find(|input| {
            self.planned(input, Change::is_awaited_by_readers)
                || (self.options.destroy && is_missing(input))
        })
    }

    /// Whether a change has been planned for `addr` for which `question` holds.
    pub fn planned(&self, addr: &Addr, question: impl Fn(&Change) -> bool) -> bool {
        let visits = self.visits.borrow();
        let change = visits.get(addr).and_then(|visit| visit.change.as_deref());
        change.is_some_and(question)
    }
}

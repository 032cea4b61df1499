//! The applies before and after the faults, in which nothing goes wrong, and what they must show.

use std::collections::{BTreeMap, BTreeSet};

use super::Universe;
use super::cloud::text;
use super::estate::Estate;
use super::runner::{Luck, Runner};
use crate::apply::{ApplyError, Portion};
use crate::frontend::cue::CueProgram;
use crate::graph::addr;
use crate::plan::{Options, RefreshMode};
use crate::runtime::value_of;
use crate::state::{Contents, View};

/// The number of the runners for whom nothing goes wrong.
pub const CALM: usize = 0;

/// The writes of an apply that are not of nodes: its lease, log entry, history, outputs and
/// snapshot, and for the first, `meta.json` and the probe of the store.
const MOST_OTHER_WRITES: usize = 20;

/// A node is written with no lock when the plan has read it, when a destruction may hit it, and when
/// it is read after that.
const MOST_WRITES_FOR_READS: usize = 3;

/// How many nodes the snapshot may lag by.
const MOST_NODES_READ: usize = 2;

/// An apply with no rival writes what its changes call for, and a fixed number of other objects.
pub async fn apply_counting_writes(universe: &Universe, program: &CueProgram) {
    let runner = Runner::new(universe, CALM, Luck::default());
    let before = universe.ledger().writes_for_changes();
    runner.converge(program, &Options::default()).await.unwrap();
    let (mut ledger, of_nodes) = (universe.ledger(), runner.link.nodes_written());
    let others = runner.link.requests().put - of_nodes;
    ledger.require(others <= MOST_OTHER_WRITES, || {
        format!("P9: an apply made {others} writes of other objects than nodes")
    });
    let for_reads = of_nodes - (ledger.writes_for_changes() - before);
    let allowed = MOST_WRITES_FOR_READS * ledger.nodes.len();
    ledger.require(for_reads <= allowed, || {
        format!("P9: an apply made {for_reads} writes of nodes for no change")
    });
}

/// Applies a default plan. If the next one is empty, a plan that skips nothing must be empty too.
pub async fn converge(
    universe: &Universe,
    runner: &Runner,
    program: &CueProgram,
) -> Result<(), ApplyError> {
    let default = Options::default();
    let thorough = Options {
        full: true,
        refresh: RefreshMode::All,
        ..Options::default()
    };
    runner.converge(program, &default).await?;
    let seems_done = !runner.plan(program, &default).await?.has_effects();
    let plan = runner.plan(program, &thorough).await?;
    if seems_done && !universe.ledger().had_late_call {
        let mut ledger = universe.ledger();
        ledger.note(CALM, "checks an empty plan".to_owned());
        ledger.require(!plan.has_effects(), || {
            format!("P10: an empty plan hid {:?}", plan.changes.keys())
        });
    }
    if !plan.changes.is_empty() || !plan.outputs.is_empty() {
        runner.apply(program, &plan, &Portion::All).await?;
    }
    Ok(())
}

/// A reader looks for each node that a dead holder has claimed and that a collection has removed
/// since, to make sure that it is not lost.
async fn missing_nodes_of_holders(runner: &Runner, view: &View) -> usize {
    let holders = runner.state.locks().holders().await.unwrap();
    let claimed = holders.iter().flat_map(|holder| &holder.entry().writes);
    claimed.filter(|addr| view.node(addr).is_none()).count()
}

/// The state is the specification and the cloud is the state, but for what people were told to check.
pub async fn check_the_end(
    universe: &Universe,
    runner: &Runner,
    estate: &Estate,
    program: &CueProgram,
) {
    let again = runner
        .plan(
            program,
            &Options {
                full: true,
                ..Options::default()
            },
        )
        .await
        .unwrap();
    let newcomer = Runner::new(universe, CALM, Luck::default());
    let Contents { view, outputs, .. } = newcomer.state.contents().await.unwrap();
    let nodes_read = newcomer.link.nodes_read();
    let is_cheap = nodes_read <= MOST_NODES_READ
        || nodes_read <= MOST_NODES_READ + missing_nodes_of_holders(&newcomer, &view).await;
    let mut ledger = universe.ledger();
    ledger.require(is_cheap, || {
        format!("P9: opening the state read {nodes_read} nodes one by one")
    });
    let settled = again.changes.is_empty() && again.outputs.is_empty() && again.warnings.is_empty();
    ledger.require(settled, || {
        format!("a second plan is not empty: {:?}", again.changes.keys())
    });

    let addrs: Vec<&str> = view.records().map(|(addr, _)| addr.as_str()).collect();
    ledger.require(addrs == estate.addresses(), || {
        format!("the state has {addrs:?}")
    });
    let ids: Vec<_> = view
        .records()
        .map(|(_, record)| record.object.attributes.to_map()["id"].clone())
        .collect();
    let output = outputs
        .get(&addr("ids"))
        .map(|output| output.value().clone());
    ledger.require(output == Some(ids.into()), || {
        format!("the output is {output:?}")
    });

    let objects = view
        .nodes()
        .flat_map(|node| node.records())
        .map(|record| value_of(&record.object));
    let recorded: BTreeMap<String, _> = objects.map(|thing| (text(&thing, "id"), thing)).collect();
    let all: BTreeSet<String> = recorded
        .keys()
        .chain(ledger.things.keys())
        .cloned()
        .collect();
    let in_doubt = ledger.in_doubt();
    for id in all {
        let agrees = recorded.get(&id) == ledger.things.get(&id);
        let excused = in_doubt.contains(&id) && !recorded.contains_key(&id);
        ledger.require(agrees || excused, || {
            format!("P4: the state and the cloud differ on {id}")
        });
    }
}

//! Requests follow the change, and not the size of the state or the length of its log.

use std::time::Duration;

use pravo_backends::{Condition, Requests, Store};
use serde_json::json;

use super::estate::Estate;
use super::link::at_once;
use super::runner::{Luck, Runner};
use super::{Universe, on_a_paused_clock, upkeep};
use crate::graph::addr;
use crate::plan::Options;
use crate::state::{LogEntry, StoredNode, TxnId, admin};

const SIZE: usize = 120;

/// What a runner with no cache asks of the store to bring it to `estate`.
async fn cost(universe: &Universe, estate: &Estate) -> Requests {
    let runner = Runner::new(universe, 1, Luck::default());
    runner
        .converge(&estate.program(true), &Options::default())
        .await
        .unwrap();
    runner.link.requests()
}

#[test]
fn requests_follow_the_change() {
    on_a_paused_clock(async {
        let universe = Universe {
            configurable: true,
            ..Universe::new(0)
        };
        let mut estate = Estate::unconnected(SIZE);
        let creation = cost(&universe, &estate).await;
        assert!(
            creation.put <= 3 * SIZE + 25 && creation.get + creation.list <= 25,
            "{creation:?}"
        );
        // Enough to rewrite each part of the snapshot several times.
        for round in 0..SIZE / 3 {
            estate.replace(3 * round..3 * round + 3);
            let change = cost(&universe, &estate).await;
            assert!(
                change.put + change.get + change.list + change.delete <= 50,
                "{change:?}"
            );

            let runner = Runner::new(&universe, 1, Luck::default());
            runner
                .plan(&estate.program(true), &Options::default())
                .await
                .unwrap();
            let idle = runner.link.requests();
            assert!(idle.put == 0 && idle.get + idle.list <= 10, "{idle:?}");
        }
    });
}

/// What a plan, an apply and a look at the locks each ask of the store, with no cache.
async fn daily_costs(universe: &Universe, estate: &mut Estate) -> [usize; 3] {
    let [planner, operator] = [(); 2].map(|()| Runner::new(universe, 1, Luck::default()));
    let program = estate.program(true);
    planner.plan(&program, &Options::default()).await.unwrap();
    operator.state.locks().holders().await.unwrap();
    operator.state.partial_view().await.unwrap();
    estate.replace(0..1);
    let apply = cost(universe, estate).await;
    [planner.link.requests(), apply, operator.link.requests()].map(total)
}

fn total(requests: Requests) -> usize {
    requests.get + requests.list + requests.put + requests.delete
}

/// Adds `count` tombstones, each with a transaction that is a copy of the state's first.
fn age(universe: &Universe, count: usize) {
    let store = &universe.store;
    let first = at_once(store.list("txn/")).remove(0).key;
    let mut entry: LogEntry =
        serde_json::from_slice(&at_once(store.get(&first)).unwrap().body).unwrap();
    entry.unrecognised = Default::default();
    entry.changes.clear();
    entry.writes.clear();
    for index in 0..count {
        entry.id = TxnId::from_text(&format!("19700101T000000Z-00{index:014x}"));
        let tombstone = StoredNode {
            revision: 2,
            holder: Some(entry.id.clone()),
            ..StoredNode::empty(&addr(&format!("gone{index}")))
        };
        for (key, body) in [
            (format!("txn/{}.json", entry.id), json!(entry)),
            (format!("nodes/gone{index}.json"), json!(tombstone)),
        ] {
            at_once(store.put(&key, body.to_string().as_bytes(), &Condition::Always));
        }
    }
}

fn an_old_state_costs_what_a_new_one_does_once_collected(live: usize, dead: usize) {
    on_a_paused_clock(async {
        let universe = Universe {
            configurable: true,
            encrypted: false,
            ..Universe::new(0)
        };
        let runner = || Runner::new(&universe, 1, Luck::default());
        let mut estate = Estate::unconnected(live);
        cost(&universe, &estate).await;
        let fresh = daily_costs(&universe, &mut estate).await;
        age(&universe, dead);

        // Besides listings and `meta.json`, the log reads what it prints and the node asked about.
        let reader = runner();
        assert_eq!(reader.state.log(Some(20)).await.unwrap().entries.len(), 20);
        assert_eq!(reader.link.requests().get, 20);
        let reader = runner();
        let log = admin::log_of(&reader.state, &addr("t0"), None)
            .await
            .unwrap();
        assert_eq!((log.entries.len(), reader.link.requests().get), (2, 4));

        upkeep::collect(&runner(), Duration::ZERO).await.unwrap();
        let collected = daily_costs(&universe, &mut estate).await;
        println!(
            "a plan, an apply and the locks: {fresh:?} when new, {collected:?} once collected"
        );
        assert!(
            fresh
                .iter()
                .zip(collected)
                .all(|(fresh, collected)| collected <= fresh + 2)
        );
        assert_eq!(universe.ledger().violations, [""; 0]);
    });
}

#[test]
fn collecting_makes_a_state_as_cheap_as_a_new_one() {
    an_old_state_costs_what_a_new_one_does_once_collected(20, 1100);
}

#[test]
#[ignore = "run by scripts/test --long"]
fn long_collecting_years_makes_a_state_as_cheap_as_a_new_one() {
    an_old_state_costs_what_a_new_one_does_once_collected(200, 20_000);
}

//! A monitor reads few nodes, and must still see what a reader of all of them does.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::sleep;

use super::chaos::{DUST_SETTLES, arrival, interfere, luck, work};
use super::estate::Estate;
use super::runner::{Luck, Runner};
use super::{Universe, on_a_paused_clock, seeds};
use crate::graph::Addr;
use crate::plan::Options;
use crate::state::{Monitor, View};

/// The nodes that have an object or may have one, each with its unsettled calls.
fn occupied(view: &View) -> Vec<(&Addr, bool, usize)> {
    let nodes = view.nodes().filter(|node| node.is_occupied());
    (nodes.map(|node| (&node.addr, node.record.is_some(), node.unsettled.len()))).collect()
}

/// Returns how many times a new monitor found an unsettled node without listing the nodes.
async fn simulate(seed: u64) -> usize {
    let universe = &Universe::new(seed);
    let (dice, mut unlisted) = (&universe.dice, 0);
    let calm = || Runner::new(universe, 0, Luck::default());
    let base = Estate::random(dice, 5);
    let edit = || {
        base.edited(dice, 1 + dice.below(3))
            .program(universe.configurable)
    };
    Box::pin(calm().converge(&edit(), &Options::default()))
        .await
        .unwrap();
    let watcher = Monitor::new(calm().state);
    for round in 0..2 {
        let program = edit();
        // Random renames can collide with what the first round left.
        let Ok(plan) = Box::pin(calm().plan(&program, &Options::default())).await else {
            break;
        };
        let (saved, first) = ((program, plan), 1 + 10 * round);
        let runners = (first..first + 3).map(|number| Runner::new(universe, number, luck(dice)));
        let runners = Vec::from_iter(runners);
        let lives = join_all(runners.iter().map(async |runner| {
            sleep(arrival(dice)).await;
            let own = dice.chance(0.7).then(edit);
            runner.live(work(dice, runner, own, &saved)).await;
        }));
        let watching = async {
            loop {
                watcher.observe().await.unwrap();
                sleep(Duration::from_secs(dice.pick(&[1, 20]))).await;
            }
        };
        tokio::select! {
            biased;
            _ = async { tokio::join!(lives, Box::pin(interfere(universe, &runners))) } => {}
            () = watching => {}
        }
        drop(runners);
        sleep(DUST_SETTLES).await;
        let operator = calm().state;
        for holder in operator.locks().holders().await.unwrap() {
            if dice.chance(0.7) {
                operator
                    .locks()
                    .take_over(&holder, "an operator")
                    .await
                    .unwrap();
            }
        }

        let (whole, newcomer) = (calm().state.view().await.unwrap(), calm());
        let fresh = Monitor::new(newcomer.state.clone())
            .observe()
            .await
            .unwrap();
        let watched = watcher.observe().await.unwrap();
        for (who, seen) in [("a new monitor", fresh), ("the old monitor", watched)] {
            assert_eq!(
                occupied(&seen.view),
                occupied(&whole),
                "{who}, at seed {seed}:\n{}",
                universe.ledger().trace.join("\n")
            );
        }
        // The leases twice, the snapshot's tags and the log.
        let has_listed_nodes = newcomer.link.requests().list > 4;
        unlisted +=
            usize::from(!has_listed_nodes && whole.nodes().any(|it| !it.unsettled.is_empty()));
    }
    unlisted
}

#[test]
fn a_monitor_misses_no_record_and_no_unsettled_call() {
    let unlisted: usize = seeds(0..60)
        .map(|seed| on_a_paused_clock(Box::pin(simulate(seed))))
        .sum();
    println!("unsettled nodes were found with no listing {unlisted} times");
    assert!(seeds(0..60).count() < 60 || unlisted > 0);
}

//! One runner replaces a thing while others build on it, in a state whose listing has several
//! pages. The first runner is slow to apply and falls asleep at some request, so that the others
//! fit into any gap between its read of the state and its locks.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::sleep;

use super::calm::CALM;
use super::chaos::{DUST_SETTLES, interfere, luck};
use super::estate::Estate;
use super::link::{Fate, Sabotage};
use super::runner::{Luck, Runner};
use super::{Universe, on_a_paused_clock, seeds};
use crate::plan::Options;

const THINGS: usize = 4;

/// An apply of a state of this size has its locks within this many steps.
const STEPS_TO_LOCK: usize = 70;

async fn race(universe: &Universe) {
    let (dice, options) = (&universe.dice, Options::default());
    let base = Estate::unconnected(THINGS);
    let calm = Runner::new(universe, CALM, Luck::default());
    calm.converge(&base.program(true), &options).await.unwrap();

    let nap = Fate::Pause(Duration::from_secs(dice.pick(&[5, 50, 130])));
    let sleepy = Luck {
        fate: Some((1 + dice.below(STEPS_TO_LOCK), nap)),
        ..Luck::default()
    };
    let lucks = [
        sleepy,
        dice.pick(&[Luck::default(), luck(dice)]),
        luck(dice),
    ];
    let mut runners = [1, 2, 3].map(|number| Runner::new(universe, number, lucks[number - 1]));
    runners[0].hesitation = Some(dice.millis(dice.pick(&[0, 1000, 20_000])));
    let lives = runners.iter().map(async |runner| {
        let mut estate = base.clone();
        if runner.number == 1 {
            estate.replace(0..1);
        } else {
            estate.link(runner.number, 0);
            sleep(dice.millis(dice.pick(&[300, 4000]))).await;
        }
        let program = estate.program(true);
        runner.live(runner.converge(&program, &options)).await;
    });
    tokio::join!(join_all(lives), interfere(universe, &runners));
    sleep(DUST_SETTLES).await;
}

fn violations(seed: u64, sabotage: Option<Sabotage>) -> Vec<String> {
    on_a_paused_clock(async {
        let universe = Universe {
            configurable: true,
            encrypted: false,
            page_of_nodes: Some(2),
            sabotage,
            ..Universe::new(seed)
        };
        race(&universe).await;
        universe.ledger().violations.clone()
    })
}

#[test]
fn nothing_is_built_unseen_on_what_an_apply_destroys() {
    for seed in seeds(0..100) {
        assert_eq!(violations(seed, None), [""; 0], "seed {seed}");
    }
}

#[test]
fn the_ledger_notices_if_the_log_and_the_snapshot_hide_a_transaction() {
    let found = |seed| violations(seed, Some(Sabotage::Idleness));
    assert!((0..100).flat_map(found).any(|text| text.contains("P8")));
}

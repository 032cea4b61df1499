//! The real planner, applier and state layer, run by several runners against a simulated store and
//! cloud, on a paused clock. Everything follows from one seed.
//!
//! `PRAVO_SIMULATION_SEEDS=FIRST..END` picks the seeds, to run more of them or to replay one.

#![expect(
    clippy::disallowed_macros,
    clippy::disallowed_methods,
    reason = "a test takes its seeds from the environment, and prints what happened"
)]

mod calm;
mod chaos;
mod cloud;
mod colliding;
mod damage;
mod edits;
mod estate;
mod idle;
mod keys;
mod ledger;
mod link;
mod parts;
mod rekey;
mod requests;
mod runner;
mod staleness;
mod upkeep;
mod watching;

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use pravo_backends::MemoryStore;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use self::ledger::Ledger;

/// What all runners of one seed have in common.
#[derive(Clone)]
struct Universe {
    store: MemoryStore,
    dice: Dice,
    ledger: Arc<Mutex<Ledger>>,
    /// Whether the provider takes configuration, which decides the order of replacements.
    configurable: bool,
    /// Whether the runners' settings have encryption.
    encrypted: bool,
    /// How many nodes the store lists in one reply, if it does not list them all.
    page_of_nodes: Option<usize>,
    sabotage: Option<link::Sabotage>,
}

#[derive(Clone)]
struct Dice(Arc<Mutex<SmallRng>>);

impl Universe {
    fn new(seed: u64) -> Self {
        let dice = Dice::new(seed);
        Self {
            store: MemoryStore::new(),
            configurable: dice.chance(0.8),
            encrypted: dice.chance(0.2),
            ledger: Arc::new(Mutex::new(Ledger::new())),
            page_of_nodes: [None, Some(2), None, Some(3)][seed as usize % 4],
            sabotage: None,
            dice,
        }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap()
    }
}

impl Dice {
    fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(SmallRng::seed_from_u64(seed))))
    }

    fn below(&self, end: usize) -> usize {
        self.0.lock().unwrap().random_range(0..end)
    }

    fn chance(&self, probability: f64) -> bool {
        self.0.lock().unwrap().random_bool(probability)
    }

    fn bytes(&self) -> [u8; 32] {
        self.0.lock().unwrap().random()
    }

    fn millis(&self, most: usize) -> Duration {
        Duration::from_millis(self.below(most + 1) as u64)
    }

    fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

fn seeds(default: Range<u64>) -> Range<u64> {
    let Ok(chosen) = std::env::var("PRAVO_SIMULATION_SEEDS") else {
        return default;
    };
    let (first, end) = chosen.split_once("..").expect("FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

fn on_a_paused_clock<T>(work: impl Future<Output = T>) -> T {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().start_paused(true).build().unwrap();
    runtime.block_on(Box::pin(work))
}

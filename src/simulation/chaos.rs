//! Rival runners under every fault, and then a calm apply that must put everything right.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::time::Duration;

use crate::frontend::cue::CueProgram;
use futures::future::join_all;
use jiff::SignedDuration;
use pravo_backends::Store;
use tokio::time::{Instant, sleep};

use super::calm::{self, CALM};
use super::cloud::text;
use super::estate::Estate;
use super::link::{Fate, Sabotage, at_once};
use super::runner::{Luck, Runner};
use super::{Dice, Universe, damage, on_a_paused_clock, seeds, staleness, upkeep};
use crate::apply::{ApplyError, LockTimeout, Portion};
use crate::encryption::Keyring;
use crate::graph::addr;
use crate::plan::{Options, Plan, RefreshMode};
use crate::state::{Access, Invocation, Phase, StateError, admin};

const THINGS: usize = 5;

/// Longer than any pause, late write or slow call.
pub(super) const DUST_SETTLES: Duration = Duration::from_secs(600);

/// A saved plan that several runners have a copy of.
pub(super) type Saved = (CueProgram, Plan);

pub(super) fn luck(dice: &Dice) -> Luck {
    let length = Duration::from_secs(dice.pick(&[5, 50, 70, 130]));
    let fate = dice.pick(&[Fate::Crash, Fate::Pause(length), Fate::Outage(length)]);
    Luck {
        flakiness: dice.pick(&[0.0, 0.03, 0.15]),
        trouble: dice.pick(&[0.0, 0.0, 0.3]),
        fate: dice.chance(0.6).then(|| (1 + dice.below(110), fate)),
        skew: SignedDuration::from_secs(dice.pick(&[0, 0, -3600, 90, 86_400])),
    }
}

fn options(dice: &Dice) -> Options {
    Options {
        destroy: dice.chance(0.1),
        refresh: dice.pick(&[
            RefreshMode::Age,
            RefreshMode::Age,
            RefreshMode::All,
            RefreshMode::False,
        ]),
        ..Options::default()
    }
}

/// Most start together; some come when a dead runner's lease has run out.
pub(super) fn arrival(dice: &Dice) -> Duration {
    Duration::from_secs(dice.pick(&[0, 0, 0, 65, 100])) + dice.millis(dice.pick(&[30, 1500]))
}

async fn simulate(universe: &Universe) {
    let dice = &universe.dice;
    let calm = || Runner::new(universe, CALM, Luck::default());
    let base = Estate::random(dice, THINGS);
    let edit = || {
        base.edited(dice, 1 + dice.below(3))
            .program(universe.configurable)
    };
    let original = base.program(universe.configurable);
    if dice.chance(0.85) {
        // A past leaves tombstones to collect, and older versions of objects to put back.
        if dice.chance(0.5) {
            let past = edit();
            calm::apply_counting_writes(universe, &past).await;
        }
        calm::apply_counting_writes(universe, &original).await;
    }
    let program = edit();
    let saved = (
        program.clone(),
        calm().plan(&program, &options(dice)).await.unwrap(),
    );

    if dice.chance(0.15) {
        damage::inflict(universe);
    }

    let mut runners: Vec<Runner> = (1..=2 + dice.below(3))
        .map(|n| Runner::new(universe, n, luck(dice)))
        .collect();
    for runner in runners.iter_mut().filter(|_| dice.chance(0.2)) {
        runner.lock_timeout = LockTimeout::new(Duration::from_secs(90));
    }
    let lives = runners.iter().map(async |runner| {
        sleep(arrival(dice)).await;
        let own = dice.chance(0.5).then(edit);
        let outcome = runner.live(work(dice, runner, own, &saved)).await;
        check_outcome(universe, runner, outcome);
    });
    let (.., rotated) = tokio::join!(
        join_all(lives),
        interfere(universe, &runners),
        maintain(universe, runners.len() + 4),
        staleness::observe(universe, runners.len() + 8),
        rotate(universe, runners.len() + 2)
    );
    sleep(DUST_SETTLES).await;
    let found = upkeep::mend(universe).await;
    let mut invented = found.iter().filter(|_| !universe.ledger().was_injured);
    let invented = invented.find(|key| !(rotated && key.starts_with("history/")));
    (universe.ledger()).require(invented.is_none(), || {
        format!("a false finding: {invented:?}")
    });
    universe.ledger().injury = None;
    if rotated
        && matches!(
            calm().state.meta().await,
            Err(StateError::UnfinishedRekey { .. })
        )
    {
        let finished = admin::rekey(&calm().state, &Invocation::default())
            .await
            .map(drop);
        universe.ledger().require(finished.is_ok(), || {
            format!("a calm rekey failed: {finished:?}")
        });
    }
    universe.ledger().check_every_call_is_accounted_for();

    for runner in &runners {
        recover(universe, runner).await;
    }
    let last = calm();
    let converged = calm::converge(universe, &last, &original).await;
    universe.ledger().require(converged.is_ok(), || {
        format!("a calm apply failed: {converged:?}")
    });
    calm::check_the_end(universe, &last, &base, &original).await;
    if !universe.ledger().violations.is_empty() {
        return;
    }

    if !universe.ledger().was_injured {
        // A collection takes over the dead holders that nobody has needed, and so does this.
        for holder in last.state.locks().holders().await.unwrap() {
            (last.state.locks().take_over(&holder, "an operator").await).unwrap();
        }
        upkeep::check_history(universe).await;
    }
    if dice.chance(0.05) {
        return apply_again_after_a_collection(universe, &base, &original).await;
    }
    if dice.chance(0.5) {
        let collected = upkeep::collect(&calm(), Duration::ZERO).await;
        let is_done = matches!(collected, Ok(()) | Err(StateError::NoState(_)));
        (universe.ledger()).require(is_done, || {
            format!("a calm collection failed: {collected:?}")
        });
        // The ledger knows whether any of the plan has been applied before.
        let _ = calm().apply(&saved.0, &saved.1, &Portion::All).await;
    }
    if dice.chance(0.5) {
        upkeep::check_one_injury(universe).await;
    }
}

/// Creates a thing, destroys it, collects its tombstone, and tries the plan that created it again.
/// Only the horizon can then tell that the plan is spent.
async fn apply_again_after_a_collection(universe: &Universe, base: &Estate, original: &CueProgram) {
    let calm = || Runner::new(universe, CALM, Luck::default());
    let (grown, options) = (
        base.grown(2).program(universe.configurable),
        Options::default(),
    );
    let plan = calm().plan(&grown, &options).await.unwrap();
    // The whole plan would also write the output, whose revision would give it away.
    let one = Portion::Only(vec![addr(&format!("t{THINGS}"))]);
    calm().apply(&grown, &plan, &one).await.unwrap();
    calm().converge(original, &options).await.unwrap();
    upkeep::collect(&calm(), Duration::ZERO).await.unwrap();
    let _ = calm().apply(&grown, &plan, &one).await;
}

/// Operators who verify, restore and collect in the middle of everything.
async fn maintain(universe: &Universe, number: usize) {
    let dice = &universe.dice;
    let operators = (number..number + dice.below(4)).map(async |number| {
        sleep(arrival(dice) + Duration::from_secs(dice.pick(&[0, 0, 3, 20]))).await;
        let operator = Runner::new(universe, number, luck(dice));
        operator.live(upkeep::operate(universe, &operator)).await;
    });
    join_all(operators).await;
}

pub(super) async fn work(
    dice: &Dice,
    runner: &Runner,
    own: Option<CueProgram>,
    (program, plan): &Saved,
) -> Result<(), ApplyError> {
    if let Some(program) = own {
        return runner.converge(&program, &options(dice)).await.map(drop);
    }
    let some = plan
        .counted()
        .filter(|_| dice.chance(0.6))
        .map(|change| change.addr.clone());
    let count = NonZeroUsize::new(2).unwrap();
    let portions = [
        Portion::All,
        Portion::Only(some.collect()),
        Portion::Part { index: 0, count },
        Portion::Part { index: 1, count },
    ];
    let portion = dice.pick(&portions);
    // A pipeline tries a failed job once more.
    if runner.apply(program, plan, &portion).await.is_ok() || dice.chance(0.5) {
        return Ok(());
    }
    runner.apply(program, plan, &portion).await.map(drop)
}

/// Operators who rotate the key in the middle of everything.
async fn rotate(universe: &Universe, number: usize) -> bool {
    let dice = &universe.dice;
    let count = if universe.encrypted { dice.below(3) } else { 0 };
    let operators = (number..number + count).map(async |number| {
        sleep(arrival(dice)).await;
        let operator = Runner::new(universe, number, luck(dice));
        operator
            .live(admin::rekey(&operator.state, &Invocation::default()))
            .await;
    });
    !join_all(operators).await.is_empty()
}

/// An operator who unlocks by force, who has no key, and one who presses Ctrl-C.
pub(super) async fn interfere(universe: &Universe, runners: &[Runner]) {
    let dice = &universe.dice;
    sleep(dice.millis(2500)).await;
    if dice.chance(0.3) {
        let operator = Runner::new(universe, runners.len() + 1, luck(dice));
        let locks = operator
            .state
            .with_keys(Keyring::default(), Access::LocksOnly);
        let unlock = async {
            for holder in locks.locks().holders().await.unwrap_or_default() {
                let _ = locks.locks().take_over(&holder, "an operator").await;
            }
        };
        operator.live(unlock).await;
    }
    if dice.chance(0.15) {
        let runner = &runners[dice.below(runners.len())];
        for _ in 0..=dice.below(3) {
            runner.interrupts.escalate();
            sleep(dice.millis(100)).await;
        }
    }
}

/// `outcome` is `None` after a crash.
fn check_outcome(universe: &Universe, runner: &Runner, outcome: Option<Result<(), ApplyError>>) {
    let mut ledger = universe.ledger();
    let error = outcome.as_ref().and_then(|outcome| outcome.as_ref().err());
    let message = error.map(ToString::to_string).unwrap_or_default();
    ledger.note(
        runner.number,
        format!("ends, crashed: {}, {message:?}", outcome.is_none()),
    );

    let revoked = ledger
        .txns
        .values()
        .any(|txn| txn.phase == Phase::Revoked && txn.ran);
    ledger.require(revoked || !message.contains("lock lost"), || {
        "a lock was reported lost that nobody took".into()
    });
    for slander in [
        "conditional writes",
        "damaged",
        "wait for each other",
        "still unknown",
        "no record",
    ] {
        let is_true = slander == "damaged" && ledger.was_injured;
        ledger.require(is_true || !message.contains(slander), || {
            format!("a false error: {message}")
        });
    }

    // A result may be in memory alone for a second, so a crash can take the newest with it.
    let grace = Duration::from_millis(if outcome.is_none() { 1100 } else { 0 });
    let on_disk = at_once(runner.disk.list("unrecorded/"));
    let results = ledger
        .calls
        .iter()
        .filter(|call| call.runner == runner.number);
    let results =
        results.filter(|call| call.answered.is_some_and(|at| at + grace <= Instant::now()));
    let dropped = results.filter(|call| {
        !ledger.is_recorded(call)
            && !on_disk
                .iter()
                .any(|entry| call.id.iter().any(|id| entry.key.contains(id.as_str())))
    });
    let dropped: Vec<String> = dropped.map(|call| text(&call.thing, "id")).collect();
    ledger.require(dropped.is_empty(), || {
        format!("P5: the results for {dropped:?} were dropped")
    });
}

/// `state recover`, on the runner's machine.
async fn recover(universe: &Universe, runner: &Runner) {
    let kept = at_once(runner.disk.list(""));
    if kept.is_empty() || universe.dice.chance(0.3) {
        return;
    }
    let rescuer = Runner::new(universe, CALM, Luck::default());
    for entry in kept {
        let result = at_once(runner.disk.get(&entry.key)).unwrap();
        at_once(
            rescuer
                .disk
                .put(&entry.key, &result.body, &pravo_backends::Condition::Always),
        );
    }
    for result in admin::unrecorded(&rescuer.state).await.unwrap().results {
        let view = rescuer.state.view().await.unwrap();
        if view
            .node(&result.addr)
            .is_some_and(|node| result.fits(node))
        {
            let adopted =
                admin::recover(&rescuer.state, &result, &view, &Invocation::default()).await;
            universe.ledger().require(adopted.is_ok(), || {
                format!("a recovery failed: {adopted:?}")
            });
        }
    }
}

fn run(seed: u64, sabotage: Option<Sabotage>) -> Universe {
    on_a_paused_clock(async {
        let mut universe = Universe::new(seed);
        // Sabotage edits bodies, which a checksum would give away.
        universe.encrypted &= sabotage.is_none();
        universe.sabotage = sabotage;
        simulate(&universe).await;
        universe
    })
}

#[test]
fn the_promises_hold() {
    let mut seen = BTreeMap::<&str, usize>::new();
    let mut failed = Vec::new();
    for seed in seeds(0..150) {
        let universe = run(seed, None);
        let ledger = universe.ledger();
        if !ledger.violations.is_empty() {
            if failed.is_empty() {
                println!("{}\n", ledger.trace.join("\n"));
            }
            failed.push((seed, ledger.violations.clone()));
        }
        for sign in [
            "crashed: true",
            "lock lost",
            "Revoked",
            "was in flight",
            "does not record it",
            "is locked by",
            "writes u",
            "moves the nodes to",
            "rolls back",
            "checks an empty plan",
            "sees a live holder",
            "sees a stale holder",
            "has tried to restore: None",
            "has tried to repair: None",
        ] {
            *seen.entry(sign).or_default() +=
                usize::from(ledger.trace.iter().any(|line| line.contains(sign)));
        }
    }
    assert!(failed.is_empty(), "by seed: {failed:#?}");
    println!("seeds in which each happened: {seen:#?}");
    assert!(seeds(0..150).count() < 150 || seen.values().all(|count| *count > 0));
}

#[test]
fn a_seed_replays() {
    for seed in 0..10 {
        let [first, second] = [(); 2].map(|()| run(seed, None).ledger().trace.clone());
        assert_eq!(first, second, "seed {seed}");
    }
}

#[test]
fn each_safeguard_is_missed_when_it_is_gone() {
    for (sabotage, broken) in [
        (Sabotage::Fence, "P3"),
        (Sabotage::Intent, "P4"),
        (Sabotage::ReadBack, "a false error"),
        (Sabotage::Horizon, "P6"),
        (Sabotage::Snapshot, "P9"),
        (Sabotage::Rereading, "P10"),
    ] {
        let noticed = |seed| {
            run(seed, Some(sabotage))
                .ledger()
                .violations
                .iter()
                .any(|text| text.contains(broken))
        };
        // The search ends at the first seed that shows it, which moves with each new request.
        assert!(
            (0..3000).any(noticed),
            "{broken} did not miss the {sabotage:?}"
        );
    }
}

/// The half of P2 that no single write shows: a race has a winner.
#[test]
fn of_racers_for_the_same_nodes_exactly_one_goes_ahead() {
    for seed in seeds(0..40) {
        let winners = on_a_paused_clock(async {
            let universe = Universe::new(seed);
            let dice = &universe.dice;
            let program = Estate::random(dice, THINGS).program(universe.configurable);
            let skewed = |number| {
                Runner::new(
                    &universe,
                    number,
                    Luck {
                        skew: luck(dice).skew,
                        ..Luck::default()
                    },
                )
            };
            let runners: Vec<Runner> = (0..6).map(skewed).collect();
            let plans = join_all(
                runners
                    .iter()
                    .map(async |r| r.plan(&program, &Options::default()).await.unwrap()),
            )
            .await;
            let applies = runners
                .iter()
                .zip(&plans)
                .map(|(runner, plan)| runner.apply(&program, plan, &Portion::All));
            let winners = join_all(applies).await.iter().flatten().count();
            assert_eq!(universe.ledger().violations, [""; 0]);
            (!plans[0].changes.is_empty()).then_some(winners)
        });
        assert!(
            matches!(winners, None | Some(1)),
            "seed {seed} had {winners:?} winners"
        );
    }
}

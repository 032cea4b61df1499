//! A rekey that is killed at each of its steps in turn.

use std::io::Read;
use std::time::Duration;

use flate2::read::GzDecoder;
use pravo_backends::{Condition, Store};
use tokio::time::Instant;

use super::estate::Estate;
use super::link::{Fate, at_once};
use super::runner::{Luck, Runner};
use super::{Universe, on_a_paused_clock, upkeep};
use crate::plan::Options;
use crate::state::{Invocation, Record, StateError, admin};

async fn contents(universe: &Universe) -> Result<(Vec<Record>, String), StateError> {
    let runner = Runner::new(universe, 0, Luck::default());
    let contents = runner.state.contents().await?;
    let records = contents.view.records().map(|(_, record)| Record {
        refreshed_at: None,
        ..record.clone()
    });
    Ok((records.collect(), format!("{:?}", contents.outputs.outputs)))
}

/// False once `step` is past the end of the rekey.
async fn killed_at(step: usize, [from, to, then]: [bool; 3]) -> bool {
    let before = Universe {
        encrypted: from,
        ..Universe::new(step as u64)
    };
    let [during, after] = [to, then].map(|encrypted| Universe {
        encrypted,
        ..before.clone()
    });
    let program = Estate::unconnected(3).program(before.configurable);
    let runner = Runner::new(&before, 0, Luck::default());
    runner
        .converge(&program, &Options::default())
        .await
        .unwrap();
    let expected = contents(&before).await.unwrap();

    let doomed = Luck {
        fate: Some((step, Fate::Crash)),
        ..Luck::default()
    };
    let (runner, origin) = (Runner::new(&during, 1, doomed), Invocation::default());
    let was_killed = runner
        .live(admin::rekey(&runner.state, &origin))
        .await
        .is_none();
    tokio::time::sleep(Duration::from_secs(70)).await;
    for settings in [&before, &during] {
        match contents(settings).await {
            Ok(found) => assert_eq!(found, expected),
            Err(
                StateError::UnfinishedRekey { .. }
                | StateError::NotEncrypted { .. }
                | StateError::NoKey { .. },
            ) => {}
            Err(error) => panic!("at step {step}: {error}"),
        }
    }

    let runner = Runner::new(&after, 2, Luck::default());
    admin::rekey(&runner.state, &origin).await.unwrap();
    assert_eq!(contents(&after).await.unwrap(), expected, "at step {step}");
    for entry in at_once(after.store.list("")) {
        let mut body = at_once(after.store.get(&entry.key)).unwrap().body;
        if entry.key.starts_with("history/") {
            let packed = std::mem::take(&mut body);
            GzDecoder::new(&packed[..]).read_to_end(&mut body).unwrap();
        }
        if ["nodes/", "outputs", "snapshot", "history/"]
            .iter()
            .any(|start| entry.key.starts_with(start))
        {
            let is_sealed = String::from_utf8_lossy(&body).contains("\"sealed\":");
            // The history of a transaction that was revoked before it ran may have no records.
            let has_records = is_sealed || !entry.key.ends_with(".before");
            assert_eq!(
                is_sealed,
                then && has_records,
                "{} at step {step}",
                entry.key
            );
        }
    }
    assert_eq!(upkeep::mend(&after).await, [""; 0], "at step {step}");
    assert_eq!(after.ledger().violations, [""; 0]);
    was_killed
}

#[test]
fn a_rekey_killed_at_any_step_loses_nothing() {
    // On, rotated, off; and on, but off again by the time that it is resumed.
    for settings in [
        [false, true, true],
        [true, true, true],
        [true, false, false],
        [false, true, false],
    ] {
        let steps = (1..).take_while(|step| on_a_paused_clock(killed_at(*step, settings)));
        assert!(steps.count() > 50);
    }
}

/// A state in the clear with one apply, and the settings that would encrypt it.
async fn about_to_be_encrypted() -> (Universe, Universe) {
    let clear = Universe {
        encrypted: false,
        ..Universe::new(0)
    };
    let program = Estate::unconnected(1).program(clear.configurable);
    let runner = Runner::new(&clear, 0, Luck::default());
    (runner.converge(&program, &Options::default()).await).unwrap();
    let encrypted = Universe {
        encrypted: true,
        ..clear.clone()
    };
    (clear, encrypted)
}

#[test]
fn damage_to_the_history_stops_a_rekey_that_would_leave_it_in_the_clear() {
    on_a_paused_clock(async {
        let (_, universe) = about_to_be_encrypted().await;
        let key = at_once(universe.store.list("history/")).remove(0).key;
        let body = at_once(universe.store.get(&key)).unwrap().body;
        at_once((universe.store).put(&key, &body[..body.len() - 4], &Condition::Always));
        let runner = Runner::new(&universe, 1, Luck::default());
        let refused = admin::rekey(&runner.state, &Invocation::default()).await;
        assert!(matches!(refused, Err(StateError::Damaged(damage)) if damage.key == key));
    });
}

/// False once `step` is past the end of the apply.
async fn paused_across_a_rekey_at(step: usize) -> bool {
    let (clear, encrypted) = about_to_be_encrypted().await;
    let pause = Duration::from_secs(200);
    let luck = Luck {
        fate: Some((step, Fate::Pause(pause))),
        ..Luck::default()
    };
    let (sleeper, started) = (Runner::new(&clear, 1, luck), Instant::now());
    let program = Estate::unconnected(1).program(clear.configurable);
    let destroy = Options {
        destroy: true,
        ..Options::default()
    };
    let applying = async {
        let _ = sleeper.converge(&program, &destroy).await;
        started.elapsed() >= pause
    };
    let rekeying = async {
        tokio::time::sleep(pause / 2).await;
        let operator = Runner::new(&encrypted, 2, Luck::default());
        (admin::rekey(&operator.state, &Invocation::default()).await).unwrap();
    };
    let (was_paused, ()) = tokio::join!(Box::pin(applying), Box::pin(rekeying));
    for entry in at_once(clear.store.list("history/")) {
        let mut text = String::new();
        let body = at_once(clear.store.get(&entry.key)).unwrap().body;
        GzDecoder::new(&body[..]).read_to_string(&mut text).unwrap();
        assert!(
            !text.contains("\"attributes\""),
            "{} at step {step}",
            entry.key
        );
    }
    was_paused
}

#[test]
fn an_apply_that_wakes_after_a_rekey_stores_no_history_in_the_clear() {
    let steps = (1..).take_while(|step| on_a_paused_clock(paused_across_a_rekey_at(*step)));
    assert!(steps.count() > 20);
}

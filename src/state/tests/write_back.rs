//! What a plan that is about to be applied stores of its reads, and when.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use pravo_backends::{CallKind, Fault};
use tokio::time::{Instant, sleep};

use super::support::{Bucket, begin, put, record};
use crate::graph::addr;
use crate::state::{LockMode, Phase, Record, State};

const LATENCY: Duration = Duration::from_secs(1);

fn confirmed() -> Record {
    Record {
        refreshed_at: Some(Timestamp::MAX),
        ..record("db", &[])
    }
}

/// A runner that has begun to write `read` back, which is slow, and how long it waited for that.
async fn planner(bucket: &Bucket, mode: LockMode, read: Record) -> (State, Duration) {
    let connection = bucket.store.connection();
    let state = bucket.runner_on(&connection).with_lock_mode(mode);
    let mut view = state.view().await.unwrap();
    let is_first = AtomicBool::new(true);
    connection.set_hook(move |call| {
        let writes_node = call.kind == CallKind::Put && call.key.starts_with("nodes/");
        (writes_node && is_first.swap(false, Ordering::Relaxed)).then_some(Fault::Delay(LATENCY))
    });
    let started = Instant::now();
    (state.start_writing_back(&mut view, vec![(addr("db"), read)])).await;
    (state, started.elapsed())
}

async fn stored(bucket: &Bucket) -> Record {
    let view = bucket.runner().view().await.unwrap();
    view.record(&addr("db")).unwrap().clone()
}

#[tokio::test(start_paused = true)]
async fn only_drift_and_writes_with_no_condition_are_waited_for_and_all_are_stored() {
    let drifted = Record {
        drifted_at: Some(Timestamp::MAX),
        ..confirmed()
    };
    for (mode, read, wait) in [
        (LockMode::Enforced, confirmed(), Duration::ZERO),
        (LockMode::Enforced, drifted, LATENCY),
        (LockMode::Ignored, confirmed(), LATENCY),
    ] {
        let bucket = Bucket::with(&[("db", &[])]).await;
        let (state, waited) = planner(&bucket, mode, read.clone()).await;
        assert_eq!(waited, wait);
        state.finish_writing_back().await;
        assert_eq!(stored(&bucket).await, read);
    }
}

#[tokio::test(start_paused = true)]
async fn a_transaction_locks_after_the_write_back_and_its_result_stands() {
    for mode in [LockMode::Enforced, LockMode::Ignored] {
        let bucket = Bucket::with(&[("db", &[])]).await;
        let claim = bucket.claim(&["db"], &[]).await;
        let (state, _) = planner(&bucket, mode, confirmed()).await;
        let txn = begin(&state, &claim).await.unwrap();
        assert_eq!(txn.node(&addr("db")).unwrap().record, Some(confirmed()));
        put(&txn, "db", &["net"]).await;
        txn.end(Phase::Applied, "put").await.unwrap();
        sleep(LATENCY * 2).await;
        assert_eq!(stored(&bucket).await.dependencies, [addr("net")]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_that_fails_does_not_abandon_one_in_flight() {
    let bucket = Bucket::with(&[("db", &[]), ("web", &[])]).await;
    let connection = bucket.store.connection();
    let state = bucket.runner_on(&connection);
    let mut view = state.view().await.unwrap();
    connection.set_hook(|call| match (call.kind, call.key) {
        (CallKind::Put, "nodes/db.json") => Some(Fault::Delay(LATENCY)),
        (CallKind::Put, _) => Some(Fault::Deny),
        _ => None,
    });
    let web = Record {
        refreshed_at: Some(Timestamp::MAX),
        ..record("web", &[])
    };
    let reads = vec![(addr("db"), confirmed()), (addr("web"), web)];
    state.start_writing_back(&mut view, reads).await;
    state.finish_writing_back().await;
    assert_eq!(stored(&bucket).await, confirmed());
}

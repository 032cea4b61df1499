//! Reading a state whose listing has several pages.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pravo_backends::{CallKind, Fault};
use tokio::time::Instant;

use super::support::{Bucket, Paged, put};
use crate::state::{Monitor, Phase};

const LATENCY: Duration = Duration::from_secs(1);

async fn add(bucket: &Bucket, prefix: &str, count: usize) {
    let names = Vec::from_iter((0..count).map(|index| format!("{prefix}{index}")));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let txn = bucket.lock(&names).await;
    for name in names {
        put(&txn, name, &[]).await;
    }
    txn.end(Phase::Applied, "put").await.unwrap();
}

/// How many records a new runner finds, and how many requests in a row that takes it.
async fn read(bucket: &Bucket, recent_snapshot_takes: u32) -> (usize, u64) {
    let connection = bucket.store.connection();
    connection.set_hook(move |call| match (call.kind, call.key) {
        (CallKind::Now, _) | (_, "leases/") => None,
        (_, "snapshot.recent") => Some(Fault::Delay(LATENCY * recent_snapshot_takes)),
        _ => Some(Fault::Delay(LATENCY)),
    });
    let (state, started) = (
        bucket.runner_on(&Paged::new(&connection, 1000)),
        Instant::now(),
    );
    let records = state.view().await.unwrap().records().count();
    (records, started.elapsed().as_secs())
}

#[tokio::test(start_paused = true)]
async fn the_later_pages_are_asked_for_at_once_and_before_the_snapshot_has_been_loaded() {
    let bucket = Bucket::with(&[]).await;
    add(&bucket, "a", 2950).await;
    assert_eq!(read(&bucket, 1).await, (2950, 2));
    assert_eq!(read(&bucket, 3).await, (2950, 3));

    // These are only in the recent part, and make one stretch longer than a page.
    add(&bucket, "a2_", 100).await;
    assert_eq!(read(&bucket, 3).await, (3050, 3));
}

/// Reads 1,100 nodes for a transaction, from a store whose pages are slow to come. Returns whether
/// the state counts as idle, and when the log and the nodes were listed.
async fn read_for_a_transaction(page_length: usize) -> (bool, String) {
    let bucket = Bucket::with(&[]).await;
    add(&bucket, "a", 1100).await;
    let (connection, started) = (bucket.store.connection(), Instant::now());
    let listings = Arc::new(Mutex::new(Vec::new()));
    let noted = listings.clone();
    connection.set_hook(move |call| match (call.kind, call.key) {
        (CallKind::Now, _) => None,
        (CallKind::List, folder @ ("nodes/" | "txn/")) => {
            let listing = format!("{folder} at {}", started.elapsed().as_secs());
            noted.lock().unwrap().push(listing);
            Some(Fault::Delay(LATENCY * if folder == "txn/" { 1 } else { 4 }))
        }
        _ => Some(Fault::Delay(LATENCY)),
    });
    let state = (bucket.runner_on(&Paged::new(&connection, page_length))).expecting_transaction();
    assert_eq!(state.contents().await.unwrap().view.records().count(), 1100);
    let is_idle = state.seen_idle().is_some();
    (is_idle, listings.lock().unwrap().join(", "))
}

#[tokio::test(start_paused = true)]
async fn a_large_state_is_seen_to_be_idle_during_a_slow_first_page_and_is_listed_after_that() {
    assert_eq!(
        read_for_a_transaction(1000).await,
        (
            true,
            "nodes/ at 0, txn/ at 1, nodes/ at 4, nodes/ at 4".into()
        )
    );
}

#[tokio::test(start_paused = true)]
async fn a_listing_of_one_page_is_kept_and_so_proves_no_idleness() {
    assert_eq!(
        read_for_a_transaction(usize::MAX).await,
        (false, "nodes/ at 0, txn/ at 1".into())
    );
}

#[tokio::test(start_paused = true)]
async fn a_monitor_lists_the_nodes_of_a_large_apply_and_reads_only_those_that_changed() {
    let bucket = Bucket::with(&[]).await;
    let names = Vec::from_iter((0..100).map(|index| format!("a{index}")));
    let txn = bucket
        .lock(&Vec::from_iter(names.iter().map(String::as_str)))
        .await;
    let connection = bucket.store.connection();
    let monitor = Monitor::new(bucket.runner_on(&connection));
    monitor.observe().await.unwrap();

    put(&txn, "a7", &[]).await;
    let reads = Arc::new(AtomicUsize::new(0));
    let counted = reads.clone();
    connection.set_hook(move |call| {
        let reads_a_node = call.kind == CallKind::Get && call.key.starts_with("nodes/");
        counted.fetch_add(reads_a_node.into(), Ordering::Relaxed);
        None
    });
    assert_eq!(monitor.observe().await.unwrap().view.records().count(), 1);
    assert_eq!(reads.load(Ordering::Relaxed), 1);
}

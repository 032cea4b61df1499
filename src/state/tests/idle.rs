//! When a transaction on a large state can do without a second listing of the nodes.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use jiff::Timestamp;
use pravo_backends::{Call, CallKind, Fault, MemoryStore, Store};
use tokio::time::sleep;

use super::support::{Bucket, LEASE, Paged, begin, invocation, put, record};
use crate::graph::addr;
use crate::state::{Claim, Expected, Phase, Record, State};

const NEW_DEPENDENT: &str = "new was built on db since the plan was made; the plan destroys it";

/// A runner that has read the state, and is about to destroy `db`.
struct Destroyer {
    state: State,
    connection: MemoryStore,
    claim: Claim,
}

impl Destroyer {
    async fn read(bucket: &Bucket) -> Self {
        let connection = bucket.store.connection();
        let state = (bucket.runner_on(&Paged::new(&connection, 2))).expecting_transaction();
        let view = state.contents().await.unwrap().view;
        let claim = Claim {
            destroys: [addr("db")].into(),
            dependents: [(addr("app"), Expected::in_view(&view, &addr("app")))].into(),
            ..bucket.claim(&["db"], &["net"]).await
        };
        Self {
            state,
            connection,
            claim,
        }
    }

    /// Whether it listed the nodes in order to begin, and why it was refused.
    async fn begin(self) -> (bool, Option<String>) {
        let listings = Arc::new(AtomicUsize::new(0));
        let counted = listings.clone();
        self.connection.set_hook(move |call| {
            let lists_nodes = call.kind == CallKind::List && call.key == "nodes/";
            counted.fetch_add(lists_nodes.into(), Ordering::Relaxed);
            None
        });
        let refusal = begin(&self.state, &self.claim).await.err();
        let has_listed = listings.load(Ordering::Relaxed) > 0;
        (has_listed, refusal.map(|error| error.to_string()))
    }
}

async fn estate() -> Bucket {
    Bucket::with(&[("net", &[]), ("db", &["net"]), ("app", &["db"])]).await
}

#[tokio::test(start_paused = true)]
async fn the_nodes_are_not_listed_again_if_nobody_else_has_run() {
    let destroyer = Destroyer::read(&estate().await).await;
    assert_eq!(destroyer.begin().await, (false, None));
}

#[tokio::test(start_paused = true)]
async fn a_transaction_since_the_read_is_found_even_if_its_entry_is_lost() {
    for is_lost in [false, true] {
        let bucket = estate().await;
        let destroyer = Destroyer::read(&bucket).await;
        bucket.put("new", &["db"]).await;
        if is_lost {
            let newest = bucket.store.list("txn/").await.unwrap().pop().unwrap();
            bucket.store.delete(&newest.key).await.unwrap();
        }
        assert_eq!(destroyer.begin().await, (true, Some(NEW_DEPENDENT.into())));
    }
}

/// The first release does not always rewrite the snapshot.
#[tokio::test(start_paused = true)]
async fn a_transaction_since_the_read_is_found_even_if_it_left_the_snapshot_alone() {
    let bucket = estate().await;
    let destroyer = Destroyer::read(&bucket).await;
    let connection = bucket.store.connection();
    connection.set_hook(|call| call.key.starts_with("snapshot").then_some(Fault::Deny));
    let claim = bucket.claim(&["new"], &[]).await;
    let txn = begin(&bucket.runner_on(&connection), &claim).await.unwrap();
    put(&txn, "new", &["db"]).await;
    let lease = format!("leases/{}", txn.id());
    txn.end(Phase::Applied, "put").await.unwrap();
    bucket.store.delete(&lease).await.unwrap();
    assert_eq!(destroyer.begin().await, (true, Some(NEW_DEPENDENT.into())));
}

#[tokio::test(start_paused = true)]
async fn a_transaction_that_was_running_during_the_read_is_found() {
    let bucket = estate().await;
    let txn = bucket.lock(&["new"]).await;
    let destroyer = Destroyer::read(&bucket).await;
    assert!(destroyer.state.seen_idle().is_none());
    put(&txn, "new", &["db"]).await;
    txn.end(Phase::Applied, "put").await.unwrap();
    assert_eq!(destroyer.begin().await, (true, Some(NEW_DEPENDENT.into())));
}

#[tokio::test(start_paused = true)]
async fn drift_that_a_plan_stored_since_the_read_is_found_without_a_listing() {
    for (drifted, dependencies, refusal) in [
        (
            "net",
            &[][..],
            "net changed in state (revision 2, plan expected 1); the plan reads it",
        ),
        (
            "app",
            &["db"],
            "app was built on db since the plan was made; the plan destroys it",
        ),
    ] {
        let bucket = estate().await;
        let destroyer = Destroyer::read(&bucket).await;
        let planner = bucket.runner();
        let read = Record {
            drifted_at: Some(Timestamp::UNIX_EPOCH),
            ..record(drifted, dependencies)
        };
        let mut view = planner.view().await.unwrap();
        (planner.write_back(&mut view, vec![(addr(drifted), read)])).await;
        assert_eq!(destroyer.begin().await, (false, Some(refusal.into())));
    }
}

/// Otherwise a destruction would not mark it again, and could take its object unnoticed.
#[tokio::test(start_paused = true)]
async fn a_record_that_a_plan_has_read_since_is_no_longer_shown_as_unread() {
    let bucket = estate().await;
    bucket.put("twin", &[]).await;
    let txn = bucket.lock(&["twin"]).await;
    txn.mark_unread(&addr("twin")).await.unwrap();
    txn.end(Phase::Applied, "marked").await.unwrap();
    let Destroyer { state, claim, .. } = Destroyer::read(&bucket).await;
    assert!(state.seen_idle().is_some());

    let planner = bucket.runner();
    let mut view = planner.view().await.unwrap();
    let reads = vec![(addr("twin"), record("twin", &[]))];
    planner.write_back(&mut view, reads).await;
    let (_txn, view) = state.begin(&claim, &invocation("ann")).await.unwrap();
    assert!(view.record(&addr("twin")).unwrap().refreshed_at.is_some());
}

#[tokio::test(start_paused = true)]
async fn a_transaction_that_ran_while_the_locks_were_being_taken_is_found() {
    let bucket = estate().await;
    let Destroyer {
        state,
        connection,
        claim,
    } = Destroyer::read(&bucket).await;
    let is_lock = |call: &Call<'_>| call.kind == CallKind::Put && call.key == "nodes/db.json";
    connection.set_hook(move |call| is_lock(call).then_some(Fault::Delay(LEASE / 2)));
    let rival = async {
        sleep(LEASE / 4).await;
        bucket.put("new", &["db"]).await;
    };
    let (begun, ()) = tokio::join!(begin(&state, &claim), rival);
    assert_eq!(begun.err().unwrap().to_string(), NEW_DEPENDENT);
}

#[tokio::test(start_paused = true)]
async fn the_nodes_are_listed_again_if_the_log_has_several_pages() {
    let bucket = estate().await;
    for _ in 0..10 {
        bucket.put("other", &[]).await;
    }
    assert_eq!(Destroyer::read(&bucket).await.begin().await, (true, None));
}

#[tokio::test(start_paused = true)]
async fn the_nodes_are_listed_again_if_meta_json_has_been_written() {
    let bucket = estate().await;
    let destroyer = Destroyer::read(&bucket).await;
    (bucket.runner().for_root("other").give_to_root().await).unwrap();
    assert_eq!(destroyer.begin().await, (true, None));
}

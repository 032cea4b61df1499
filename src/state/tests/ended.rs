//! What a transaction knows of the nodes once it has ended.

use std::sync::{Arc, Mutex};

use pravo_backends::CallKind;

use super::support::{Bucket, invocation, put};
use crate::graph::addr;
use crate::state::{LockMode, Phase, Record};

/// Ends a transaction that has locked `own` and marked it and `marked` as unread. Then a rival locks
/// `other`. Returns the nodes that are fetched for a view of the unread ones, and those that it shows
/// as held.
async fn view_after_marking(marked: &str, lock_mode: LockMode) -> (Vec<String>, Vec<String>) {
    let bucket = Bucket::with(&[("own", &[]), ("other", &[])]).await;
    let connection = bucket.store.connection();
    let state = bucket.runner_on(&connection).with_lock_mode(lock_mode);
    let claim = bucket.claim(&["own"], &[]).await;
    let (txn, begun_with) = state.begin(&claim, &invocation("ann")).await.unwrap();
    put(&txn, "own", &[]).await;
    for name in ["own", marked] {
        txn.mark_unread(&addr(name)).await.unwrap();
    }
    let ended = txn.conclude(Phase::Applied, "marked").await.unwrap();
    let _rival = bucket.lock(&["other"]).await;

    let fetched = Arc::new(Mutex::new(Vec::new()));
    let noted = fetched.clone();
    connection.set_hook(move |call| {
        if call.kind == CallKind::Get && call.key.starts_with("nodes/") {
            noted.lock().unwrap().push(call.key.to_owned());
        }
        None
    });
    let view = ended.view_of(Record::is_unread, begun_with).await.unwrap();
    assert_eq!(view.node(&addr("own")).unwrap().revision, 2);
    assert!(view.record(&addr(marked)).unwrap().is_unread());
    let held = view.nodes().filter(|node| view.is_held(&node.addr));
    let held = held.map(|node| node.addr.to_string()).collect();
    let mut fetched = fetched.lock().unwrap().clone();
    fetched.sort();
    (fetched, held)
}

#[tokio::test(start_paused = true)]
async fn its_own_nodes_are_free_and_are_not_read_again() {
    let (fetched, held) = view_after_marking("own", LockMode::Enforced).await;
    assert!(
        fetched.is_empty() && held.is_empty(),
        "{fetched:?} {held:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_node_that_it_did_not_lock_is_read_again() {
    let (fetched, held) = view_after_marking("other", LockMode::Enforced).await;
    assert_eq!(fetched, ["nodes/other.json", "nodes/own.json"]);
    assert_eq!(held, ["other"]);
}

#[tokio::test(start_paused = true)]
async fn its_own_nodes_are_read_again_if_locks_were_ignored() {
    let (fetched, _) = view_after_marking("own", LockMode::Ignored).await;
    assert_eq!(fetched, ["nodes/own.json"]);
}

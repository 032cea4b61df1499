//! Retries and unknown outcomes, on the paused clock.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pravo_backends::Condition::{Absent, Always, At};
use pravo_backends::{CallKind, Client, Error, Fault, MemoryStore, Put, Store};
use tokio::time::{Instant, sleep};

use crate::{body, write};

const RETRY_FOR: Duration = Duration::from_secs(40);
const SECOND: Duration = Duration::from_secs(1);

/// Returns a client whose next calls suffer `faults` in order, its store, and a second connection
/// to the same objects that has no faults.
fn client_with_faults(faults: &[Option<Fault>]) -> (Client, MemoryStore, MemoryStore) {
    let store = MemoryStore::new();
    let faults = Mutex::new(VecDeque::from(faults.to_vec()));
    store.set_hook(move |_| faults.lock().unwrap().pop_front().flatten());
    let (client, other) = (
        Client::new(Arc::new(store.clone()), RETRY_FOR),
        store.connection(),
    );
    (client, store, other)
}

async fn assert_done_as_stored(outcome: Result<Put, Error>, store: &MemoryStore) {
    let object = store.get("a").await.unwrap().unwrap();
    assert_eq!(object.body, b"ours");
    assert_eq!(outcome, Ok(Put::Done(object.generation)));
}

#[tokio::test(start_paused = true)]
async fn a_write_or_a_refusal_costs_one_request() {
    let (client, store, other) = client_with_faults(&[]);
    assert_done_as_stored(client.put("a", b"ours", &Absent).await, &other).await;
    assert_eq!(client.put("a", b"more", &Absent).await, Ok(Put::Refused));
    assert_eq!((store.requests().put, store.requests().get), (2, 0));
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_is_recognised_as_our_own_write() {
    let (client, store, other) = client_with_faults(&[Some(Fault::LoseReply)]);
    let version = At(write(&other, "a", b"old", &Absent).await.version);
    assert_done_as_stored(client.put("a", b"ours", &version).await, &other).await;
    assert_eq!((store.requests().put, store.requests().get), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn a_lost_request_is_sent_again() {
    let (client, store, other) = client_with_faults(&[Some(Fault::LoseRequest)]);
    assert_done_as_stored(client.put("a", b"ours", &Absent).await, &other).await;
    assert_eq!((store.requests().put, store.requests().get), (2, 0));
}

#[tokio::test(start_paused = true)]
async fn doubt_outlasts_later_failures_and_the_read_back_is_retried() {
    let fail = Some(Fault::Fail);
    let (client, _, other) = client_with_faults(&[Some(Fault::LoseReply), fail, None, fail, fail]);
    assert_done_as_stored(client.put("a", b"ours", &Absent).await, &other).await;
}

#[tokio::test(start_paused = true)]
async fn a_late_write_that_beats_its_resend_is_done() {
    let faults = [Some(Fault::Late(SECOND)), Some(Fault::Delay(2 * SECOND))];
    let (client, store, other) = client_with_faults(&faults);
    assert_done_as_stored(client.put("a", b"ours", &Absent).await, &other).await;
    assert_eq!(store.requests().get, 1);
}

#[tokio::test(start_paused = true)]
async fn a_late_write_does_not_undo_what_followed_its_resend() {
    let (client, _, other) = client_with_faults(&[Some(Fault::Late(10 * SECOND))]);
    let version = At(write(&other, "a", b"old", &Absent).await.version);
    assert_done_as_stored(client.put("a", b"ours", &version).await, &other).await;
    write(&other, "a", b"newer", &Always).await;
    sleep(20 * SECOND).await;
    assert_eq!(body(&other, "a").await.unwrap(), b"newer");
}

#[tokio::test(start_paused = true)]
async fn another_writers_body_leaves_the_outcome_unknown() {
    for first in [Fault::LoseReply, Fault::LoseRequest] {
        let (client, _, other) = client_with_faults(&[Some(first), Some(Fault::Delay(2 * SECOND))]);
        let (outcome, ()) = tokio::join!(client.put("a", b"ours", &Absent), async {
            sleep(SECOND).await;
            write(&other, "a", b"theirs", &Always).await;
        });
        assert!(matches!(outcome, Ok(Put::Unknown(_))), "{outcome:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_after_clean_failures_is_certain() {
    let (client, _, other) = client_with_faults(&[Some(Fault::Fail), Some(Fault::Fail)]);
    write(&other, "a", b"theirs", &Absent).await;
    assert_eq!(client.put("a", b"ours", &Absent).await, Ok(Put::Refused));
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_call_is_retried() {
    let (client, store, other) = client_with_faults(&[Some(Fault::Fail), None].repeat(4));
    write(&other, "a", b"x", &Absent).await;
    assert_eq!(client.get("a").await.unwrap().unwrap().body, b"x");
    assert_eq!(client.list("").await.unwrap().len(), 1);
    client.delete("a").await.unwrap();
    assert_eq!(client.now().await, other.now().await);
    let requests = store.requests();
    assert_eq!(
        [requests.get, requests.list, requests.delete, requests.now],
        [2; 4]
    );
}

#[tokio::test(start_paused = true)]
async fn a_denial_is_not_retried() {
    let (client, store, _) = client_with_faults(&[Some(Fault::Deny)]);
    let error = client.put("a", b"ours", &Absent).await.unwrap_err();
    assert!(error.is_denied() && !error.is_transient());
    assert_eq!(store.requests().put, 1);
}

#[tokio::test(start_paused = true)]
async fn a_store_that_never_answered_is_given_up_promptly() {
    let (client, store, _) = client_with_faults(&[]);
    store.set_hook(|_| Some(Fault::LoseRequest));
    // These two succeed without a request, so they must not count as an answer from the store.
    assert!(client.announce("a").await.unwrap().is_none());
    assert!(!client.is_abandoned("a").await.unwrap());
    let started = Instant::now();
    assert!(matches!(client.get("a").await, Err(Error::Unreachable(_))));
    assert!(started.elapsed() < 5 * SECOND);
    assert!(store.requests().get > 1);
}

#[tokio::test(start_paused = true)]
async fn a_store_that_has_answered_is_retried_for_the_whole_time() {
    let (client, store, _) = client_with_faults(&[]);
    store.set_hook(|call| (call.kind == CallKind::Put).then_some(Fault::LoseRequest));
    client.clone().get("a").await.unwrap();
    let started = Instant::now();
    let error = client.put("nodes/a", b"ours", &Absent).await.unwrap_err();
    assert!((RETRY_FOR..RETRY_FOR + SECOND).contains(&started.elapsed()));
    assert_eq!(
        error.to_string(),
        "cannot confirm the write of nodes/a in memory: no reply came"
    );
}

#[tokio::test(start_paused = true)]
async fn the_memory_store_follows_the_paused_clock() {
    let store = MemoryStore::new();
    write(&store, "a", b"x", &Absent).await;
    sleep(90 * SECOND).await;
    let modified = store.list("").await.unwrap()[0].modified;
    let now = store.now().await.unwrap();
    assert_eq!(now.as_second() - modified.as_second(), 90);
}

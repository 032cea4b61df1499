//! Locks, staleness, the fence and reservations.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use pravo_backends::CallKind;

use super::support::{Bucket, LEASE, addrs, begin, invocation, put, record};
use crate::graph::addr;
use crate::state::{
    Checkpoint, Claim, Edit, LockMode, LogAction, LostLock, Phase, StateError, TxnId, Verb,
    Whereabouts, admin,
};

#[tokio::test(start_paused = true)]
async fn a_transaction_makes_its_requests_in_the_order_of_the_protocol() {
    let bucket = Bucket::with(&[]).await;
    let claim = bucket.claim(&["db"], &[]).await;
    let (connection, calls) = (bucket.store.connection(), Arc::new(Mutex::new(Vec::new())));
    let seen = calls.clone();
    connection.set_hook(move |call| {
        let folder = call.key.split('/').next().unwrap();
        if call.kind != CallKind::Now && !folder.starts_with("snapshot") {
            let mut seen = seen.lock().unwrap();
            seen.push(format!("{:?} {folder}", call.kind));
        }
        None
    });
    let txn = begin(&bucket.runner_on(&connection), &claim).await.unwrap();
    put(&txn, "db", &[]).await;
    txn.end(Phase::Applied, "done").await.unwrap();
    assert_eq!(
        calls.lock().unwrap().join(", "),
        "Put leases, Put txn, Get meta.json, List leases, Put nodes, \
         List nodes, Get meta.json, Put txn, \
         Put nodes, Put history, Put txn, Delete leases"
    );
}

#[tokio::test(start_paused = true)]
async fn a_live_holder_rejects_only_the_claims_that_clash_with_it() {
    type Names<'a> = &'a [&'a str];
    let table: [(&str, Names, Names, Option<&str>); 5] = [
        ("app", &[], &[], None),
        ("net", &[], &[], None),
        ("db", &[], &[], Some("db is locked")),
        (
            "app",
            &["db"],
            &[],
            Some("db is being destroyed or replaced"),
        ),
        ("net", &[], &["net"], Some("net is being built on")),
    ];
    for (written, reads, destroys, obstacle) in table {
        let bucket = Bucket::with(&[("net", &[]), ("db", &[])]).await;
        let held = Claim {
            destroys: [addr("db")].into(),
            ..bucket.claim(&["db"], &["net"]).await
        };
        let holder = bucket.begin(&held).await.unwrap();
        let claim = Claim {
            destroys: addrs(destroys).into_iter().collect(),
            ..bucket.claim(&[written], reads).await
        };
        let error = bucket.begin(&claim).await.err();
        let by = "by pravo apply (pid 7 on ci, ann, since 1970-01-01T00:00:00Z)";
        assert_eq!(
            error.as_ref().map(StateError::to_string),
            obstacle.map(|obstacle| format!("{obstacle} {by}"))
        );
        if let Some(StateError::Rejected(rejection)) = error {
            let state = bucket.runner();
            assert!(rejection.may_be_by(&held.plan) && !rejection.may_be_by(&claim.plan));
            assert!(state.locks().still_blocks(&rejection).await.unwrap());
            holder.end(Phase::Applied, "done").await.unwrap();
            assert!(!state.locks().still_blocks(&rejection).await.unwrap());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn ignoring_locks_passes_a_live_holder_and_is_logged() {
    let bucket = Bucket::with(&[]).await;
    let _holder = bucket.lock(&["db"]).await;
    let state = bucket.runner().with_lock_mode(LockMode::Ignored);
    let claim = bucket.claim(&["db"], &[]).await;
    let txn = begin(&state, &claim).await.unwrap();
    let holder = state.locks().holder_of(&addr("db")).await.unwrap().unwrap();
    assert_eq!(holder.entry().id, *txn.id());
    assert!(holder.entry().unlocked);
}

#[tokio::test(start_paused = true)]
async fn a_holder_is_stale_once_it_has_been_silent_for_a_lease() {
    let margin = Duration::from_secs(2);
    for (is_alive, wait, stale) in [
        (true, 10 * LEASE, false),
        (false, LEASE - margin, false),
        (false, LEASE + margin, true),
    ] {
        let bucket = Bucket::with(&[]).await;
        let _txn = Some(bucket.lock(&["db"]).await).filter(|_| is_alive);
        tokio::time::sleep(wait).await;
        let holders = bucket.runner().locks().holders().await.unwrap();
        let found: Vec<bool> = holders.iter().map(|holder| holder.stale).collect();
        assert_eq!(found, [stale], "alive: {is_alive}, after {wait:?}");
        let next = bucket.begin(&bucket.claim(&["db"], &[]).await).await;
        assert_eq!(next.is_ok(), stale, "alive: {is_alive}, after {wait:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_fenced_holder_cannot_write_and_its_result_can_be_recovered() {
    let (bucket, db) = (Bucket::with(&[]).await, addr("db"));
    let txn = bucket.lock(&["db"]).await;
    let intent = txn
        .intend(&db, Verb::Create, Vec::new(), Default::default())
        .await
        .unwrap();

    let state = bucket.runner();
    let holder = state.locks().holder(txn.id()).await.unwrap().unwrap();
    assert_eq!(state.locks().held_by(&holder).await.unwrap().len(), 1);
    let fenced = state.locks().take_over(&holder, "bob").await.unwrap();
    assert_eq!((&fenced[0].holder, &fenced[0].in_flight), (&None, &None));
    assert_eq!(fenced[0].unsettled, std::slice::from_ref(&intent));

    let (edit, complete) = (Edit::Put(record("db", &[])), Some(Checkpoint::Complete));
    let recorded = txn.record(&db, &intent, LogAction::Create, edit, complete);
    let error = recorded.await.unwrap_err();
    assert!(error.is_lock_lost());
    assert!(matches!(
        error,
        StateError::Unrecorded { kept: Whereabouts::Saved { copies }, .. } if copies.len() == 2
    ));
    let ended = txn.end(Phase::Failed, "lost").await;
    assert!(matches!(
        ended,
        Err(StateError::LockLost(LostLock::Transaction(_)))
    ));
    let entry = &state.log(None).await.unwrap().entries[0];
    assert_eq!(entry.status(), "interrupted");
    assert_eq!(entry.changes[0].action, LogAction::Unsettled);

    let view = state.view().await.unwrap();
    let result = &admin::unrecorded(&state).await.unwrap().results[0];
    assert!(result.fits(view.node(&db).unwrap()) && !result.is_in(view.node(&db).unwrap()));
    let by = invocation("bob");
    admin::recover(&state, result, &view, &by).await.unwrap();
    assert!(result.is_in(state.view().await.unwrap().node(&db).unwrap()));
    assert!(admin::unrecorded(&state).await.unwrap().results.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_reservation_admits_its_actor_and_its_plan_until_it_lapses() {
    let length = Duration::from_secs(600);
    for (actor, is_same_plan, wait, admitted) in [
        ("bob", false, Duration::ZERO, false),
        ("bob", true, Duration::ZERO, true),
        ("ann", false, Duration::ZERO, true),
        ("bob", false, 2 * length, true),
    ] {
        let bucket = Bucket::with(&[]).await;
        let (state, mut claim) = (bucket.runner(), bucket.claim(&["db"], &[]).await);
        let (reservations, owner) = (state.reservations(), invocation("ann"));
        reservations.reserve(&claim, &owner, length).await.unwrap();
        if !is_same_plan {
            claim = bucket.claim(&["db"], &[]).await;
        }
        tokio::time::sleep(wait).await;
        let begun = bucket.runner().begin(&claim, &invocation(actor)).await;
        assert_eq!(begun.is_ok(), admitted, "{actor}, {is_same_plan}, {wait:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn cancelling_by_transaction_ends_only_its_reservations() {
    let bucket = Bucket::with(&[]).await;
    let (state, owner) = (bucket.runner(), invocation("ann"));
    let reservations = state.reservations();
    for nodes in [&["a", "b"][..], &["b"]] {
        let claim = bucket.claim(nodes, &[]).await;
        reservations.reserve(&claim, &owner, LEASE).await.unwrap();
    }
    let in_force = async || reservations.in_force(&state.view().await.unwrap()).await;
    let first = &in_force().await.unwrap()[0].1.txn;
    let reserved = reservations.reserved_by(first).await.unwrap();
    assert_eq!(reserved, addrs(&["a", "b"]));
    let cancelled = reservations.cancel(&reserved, Some(first)).await.unwrap();
    assert_eq!(cancelled, addrs(&["a"]));
    assert_eq!(in_force().await.unwrap()[0].0, addr("b"));
}

#[tokio::test(start_paused = true)]
async fn a_typed_transaction_id_cannot_leave_the_log() {
    let state = Bucket::with(&[]).await.runner();
    for text in ["../meta", "x/../../meta", "/meta"] {
        let found = state.locks().holder(&TxnId::from_text(text)).await;
        let is_bad_key = matches!(found, Err(StateError::Store(pravo_backends::Error::Key(_))));
        assert!(is_bad_key, "{text}: {found:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_mark_on_a_node_that_another_holds_outlasts_that_holders_writes() {
    let bucket = Bucket::with(&[("old", &[]), ("new", &[])]).await;
    let (holder, destroyer) = (bucket.lock(&["new"]).await, bucket.lock(&["old"]).await);
    destroyer.mark_unread(&addr("new")).await.unwrap();
    for dependencies in [&["a"], &["b"]] {
        put(&holder, "new", dependencies).await;
    }
    holder.end(Phase::Applied, "done").await.unwrap();
    let view = bucket.runner().view().await.unwrap();
    let record = view.record(&addr("new")).unwrap();
    assert_eq!(
        (&record.dependencies, record.refreshed_at),
        (&vec![addr("b")], None)
    );
}

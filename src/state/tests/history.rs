//! The history, restores and collections.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use pravo_backends::{CallKind, Fault, Store};

use super::support::{Bucket, LEASE, addrs, begin, invocation, put};
use crate::graph::addr;
use crate::state::admin::{self, Garbage, Restore, RestorePoint};
use crate::state::{Claim, Conflict, Expected, Outdated, Phase, State, StateError, Verb};

const DAY: Duration = Duration::from_secs(86_400);

/// The first dependency of the record at `revision`, by which the tests tell revisions apart.
async fn version(bucket: &Bucket, name: &str, revision: u64) -> Result<String, StateError> {
    let node = admin::revision(&bucket.runner(), &addr(name), revision).await?;
    let first = node.dependencies().next().map(ToString::to_string);
    Ok(first.unwrap_or_default())
}

async fn forget(bucket: &Bucket, names: &[&str]) {
    let forgotten = admin::forget(&bucket.runner(), &addrs(names), &invocation("ann")).await;
    forgotten.unwrap();
}

async fn collect(state: &State, keep: Duration) -> Result<Garbage, StateError> {
    let garbage = admin::find_garbage(state, keep).await?;
    admin::collect(state, &garbage, &invocation("ann")).await
}

/// The claim of a plan that is saved now.
async fn saved(bucket: &Bucket, writes: &[&str]) -> Claim {
    Claim {
        read_time: Some(bucket.runner().contents().await.unwrap().read_time),
        ..bucket.claim(writes, &[]).await
    }
}

#[tokio::test(start_paused = true)]
async fn every_revision_is_kept_also_of_a_holder_that_died() {
    let bucket = Bucket::with(&[("db", &["v1"])]).await;
    let txn = bucket.lock(&["db"]).await;
    put(&txn, "db", &["v2"]).await;
    put(&txn, "db", &["v3"]).await;
    txn.end(Phase::Applied, "twice").await.unwrap();
    let dead = bucket.lock(&["db"]).await;
    put(&dead, "db", &["v4"]).await;
    let id = dead.id().clone();
    drop(dead);
    tokio::time::sleep(2 * LEASE).await;
    bucket.put("db", &["v5"]).await;

    for revision in 1..=5 {
        assert_eq!(
            version(&bucket, "db", revision).await.unwrap(),
            format!("v{revision}")
        );
    }
    let refusal = version(&bucket, "db", 6).await.unwrap_err().to_string();
    assert_eq!(refusal, "db has no revision 6; its revisions are 1 to 5");
    let (_, changes) = admin::changes_of(&bucket.runner(), &id).await.unwrap();
    let sides = [&changes[0].before, &changes[0].after];
    assert_eq!(sides.map(|node| node.as_ref().unwrap().revision), [3, 4]);
}

#[tokio::test(start_paused = true)]
async fn a_restore_writes_new_revisions_and_leaves_later_plans_stale() {
    let bucket = Bucket::with(&[("web.a", &["v1"]), ("web.b", &["web.a"]), ("website", &[])]).await;
    forget(&bucket, &["web"]).await;
    let (state, planned) = (bucket.runner(), saved(&bucket, &["web.a"]).await);
    assert_eq!(state.view().await.unwrap().records().count(), 1);
    let removal = admin::log_of(&state, &addr("web"), Some(1)).await.unwrap();
    let point = RestorePoint::Before(removal.entries[0].id.clone());

    let restore = Restore::prepare(&state, point.clone()).await.unwrap();
    restore.run(&state, &invocation("ann")).await.unwrap();
    let view = bucket.runner().view().await.unwrap();
    let node = view.node(&addr("web.b")).unwrap();
    let record = node.record.as_ref().unwrap();
    assert_eq!((node.revision, record.refreshed_at), (3, None));
    assert_eq!(record.dependencies, addrs(&["web.a"]));
    assert!(matches!(
        bucket.begin(&planned).await,
        Err(StateError::Stale(_))
    ));
    assert!(
        Restore::prepare(&state, point)
            .await
            .unwrap()
            .nodes
            .is_empty()
    );
}

#[tokio::test(start_paused = true)]
async fn a_group_moves_with_the_edges_inside_it_and_into_it() {
    let bucket = Bucket::with(&[("web.a", &[]), ("web.b", &["web.a"]), ("dns", &["web.b"])]).await;
    let (state, by) = (bucket.runner(), invocation("ann"));
    admin::rename(&state, &addr("web"), &addr("site.web"), &by)
        .await
        .unwrap();
    let view = state.view().await.unwrap();
    let records = view
        .records()
        .map(|(addr, it)| format!("{addr} {:?}", it.dependencies));
    let expected = [
        r#"dns ["site.web.b"]"#,
        "site.web.a []",
        r#"site.web.b ["site.web.a"]"#,
    ];
    assert_eq!(Vec::from_iter(records), expected);
}

#[tokio::test(start_paused = true)]
async fn a_collection_keeps_what_is_young_or_needed() {
    let bucket =
        Bucket::with(&[("db", &["v1"]), ("db", &["v2"]), ("old", &[]), ("new", &[])]).await;
    forget(&bucket, &["old"]).await;
    let txn = bucket.lock(&["lost"]).await;
    let lost = addr("lost");
    txn.intend(&lost, Verb::Create, Vec::new(), Outdated::new())
        .await
        .unwrap();
    txn.unsettle(&lost).await.unwrap();
    txn.end(Phase::Failed, "no answer").await.unwrap();
    let (state, by) = (bucket.runner(), invocation("ann"));
    let reserved = bucket.claim(&["reserved"], &[]).await;
    state
        .reservations()
        .reserve(&reserved, &by, 9 * DAY)
        .await
        .unwrap();
    tokio::time::sleep(2 * DAY).await;
    forget(&bucket, &["new"]).await;

    let collected = collect(&bucket.runner(), DAY).await.unwrap();
    assert_eq!(Vec::from_iter(collected.tombstones), addrs(&["old"]));
    let view = bucket.runner().view().await.unwrap();
    let left = Vec::from_iter(view.nodes().map(|node| node.addr.as_str()));
    assert_eq!(left, ["db", "lost", "new", "reserved"]);
    assert_eq!(bucket.keys("nodes/").await, [""; 0]);
    assert!(matches!(
        version(&bucket, "db", 1).await,
        Err(StateError::RevisionNotKept { .. })
    ));
    assert_eq!(version(&bucket, "new", 1).await.unwrap(), "");
    // The transaction that made a live record stays, however old it is.
    let log = admin::log_of(&bucket.runner(), &addr("db"), None)
        .await
        .unwrap();
    assert_eq!(log.entries[0].changes[0].to, 2);
    assert_eq!(bucket.findings().await, [""; 0]);

    // Being copied to a new folder has not made a tombstone any younger.
    tokio::time::sleep(DAY / 2).await;
    bucket.put("other", &[]).await;
    forget(&bucket, &["other"]).await;
    tokio::time::sleep(DAY).await;
    let collected = collect(&bucket.runner(), DAY + DAY / 4).await.unwrap();
    assert_eq!(Vec::from_iter(collected.tombstones), addrs(&["new"]));
}

#[tokio::test(start_paused = true)]
async fn only_a_plan_from_before_the_horizon_is_stale() {
    let bucket = Bucket::with(&[]).await;
    let spent = saved(&bucket, &["db"]).await;
    let txn = bucket.begin(&spent).await.unwrap();
    put(&txn, "db", &[]).await;
    txn.end(Phase::Applied, "made").await.unwrap();
    forget(&bucket, &["db"]).await;
    tokio::time::sleep(2 * DAY).await;
    let (reviewed, on_tombstone) = (
        saved(&bucket, &["web"]).await,
        saved(&bucket, &["db"]).await,
    );
    collect(&bucket.runner(), DAY).await.unwrap();

    let conflict = async |claim| match bucket.begin(claim).await {
        Err(StateError::Stale(mut conflicts)) => conflicts.remove(0),
        _ => panic!("the plan is not stale"),
    };
    assert!(matches!(
        conflict(&spent).await,
        Conflict::BeforeHorizon { .. }
    ));
    // The address counts its revisions anew, and comes to the one that the plan saw.
    bucket.put("db", &[]).await;
    bucket.put("db", &[]).await;
    assert!(matches!(
        conflict(&on_tombstone).await,
        Conflict::Changed(_)
    ));
    bucket.begin(&reviewed).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_collection_leaves_the_fence_of_a_holder_that_may_wake() {
    let bucket = Bucket::with(&[("old", &[]), ("db", &[])]).await;
    forget(&bucket, &["old"]).await;
    let sleeper = bucket.lock(&["db"]).await;
    let state = bucket.runner();
    assert!(matches!(
        collect(&state, Duration::ZERO).await,
        Err(StateError::Rejected(_))
    ));
    let holder = state.locks().holders().await.unwrap().remove(0);
    state.locks().take_over(&holder, "bob").await.unwrap();
    bucket
        .store
        .delete(&format!("leases/{}", sleeper.id()))
        .await
        .unwrap();

    collect(&state, Duration::ZERO).await.unwrap();
    assert_eq!(bucket.keys("nodes/").await, ["nodes/db.json"]);
    assert!(
        !String::from_utf8(bucket.body("nodes/db.json").await)
            .unwrap()
            .contains("record")
    );
    assert!(
        sleeper
            .withdraw(&addr("db"))
            .await
            .unwrap_err()
            .is_lock_lost()
    );
    assert!(
        sleeper
            .end(Phase::Failed, "woke")
            .await
            .unwrap_err()
            .is_lock_lost()
    );
    collect(&bucket.runner(), Duration::ZERO).await.unwrap();
    assert_eq!(bucket.keys("nodes/").await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_collection_that_fails_at_any_write_leaves_a_state_that_works() {
    for allowed in 0.. {
        let bucket = Bucket::with(&[("old", &[]), ("db", &["v1"])]).await;
        forget(&bucket, &["old"]).await;
        let connection = bucket.store.connection();
        let seen = std::sync::atomic::AtomicUsize::new(0);
        connection.set_hook(move |call| {
            let writes = matches!(call.kind, CallKind::Put | CallKind::Delete);
            let order = std::sync::atomic::Ordering::Relaxed;
            (writes && seen.fetch_add(1, order) >= allowed).then_some(Fault::Deny)
        });
        let finished = collect(&bucket.runner_on(&connection), Duration::ZERO)
            .await
            .is_ok();
        tokio::time::sleep(2 * LEASE).await;

        assert_eq!(bucket.findings().await, [""; 0], "{allowed}");

        // A plan that finds drift, perhaps under the mark that was left, can be applied.
        let (state, db) = (bucket.runner(), addr("db"));
        let mut view = state.contents().await.unwrap().view;
        let mut drifted = view.node(&db).unwrap().record.clone().unwrap();
        assert_eq!(view.node(&db).unwrap().revision, 1);
        drifted.drifted_at = Some(Timestamp::UNIX_EPOCH);
        state
            .write_back(&mut view, vec![(db.clone(), drifted)])
            .await;
        let mut claim = bucket.claim(&[], &[]).await;
        (claim.writes).insert(db.clone(), Expected::in_view(&view, &db));
        let txn = begin(&state, &claim).await.unwrap();
        txn.end(Phase::Applied, "looked").await.unwrap();
        assert_eq!(bucket.findings().await, [""; 0], "{allowed}");
        collect(&bucket.runner(), Duration::ZERO).await.unwrap();
        let nodes = [
            bucket.keys("nodes/").await,
            bucket.keys("generations/").await,
        ]
        .concat();
        assert_eq!(nodes.len(), 1, "{allowed}: {nodes:?}");
        if finished {
            return assert!(allowed > 10);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_takeover_that_is_finished_late_logs_what_has_been_overwritten_since() {
    let bucket = Bucket::with(&[("db", &[])]).await;
    let dead = bucket.lock(&["db"]).await;
    put(&dead, "db", &["second"]).await;
    let id = dead.id().clone();
    drop(dead);
    tokio::time::sleep(2 * LEASE).await;

    // The first to take over can revoke and fence, and then loses the log.
    let (connection, entries) = (bucket.store.connection(), AtomicUsize::new(0));
    connection.set_hook(move |call| {
        let is_entry = call.kind == CallKind::Put && call.key.starts_with("txn/");
        (is_entry && entries.fetch_add(1, Ordering::Relaxed) > 0).then_some(Fault::Deny)
    });
    let take_over = async |state: State| {
        let holder = state.locks().holders().await.unwrap().remove(0);
        state.locks().take_over(&holder, "ann").await
    };
    assert!(take_over(bucket.runner_on(&connection)).await.is_err());
    bucket.put("db", &["third"]).await;
    take_over(bucket.runner()).await.unwrap();

    let entry = bucket.runner().log_entry(&id).await.unwrap().unwrap();
    let logged = Vec::from_iter(entry.changes.iter().map(|it| (it.from, it.to)));
    assert_eq!(logged, [(1, 2)]);
}

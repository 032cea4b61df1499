//! Whether a plan's claim still fits the state.

use super::support::{Bucket, LEASE, addrs, put};
use crate::graph::addr;
use crate::state::{Claim, Conflict, Expected, Phase, StateError, Verb};

async fn conflicts(bucket: &Bucket, claim: &Claim) -> Vec<String> {
    let conflicts = claim.conflicts(&bucket.runner().view().await.unwrap());
    conflicts.iter().map(Conflict::to_string).collect()
}

#[tokio::test(start_paused = true)]
async fn a_write_since_the_plan_conflicts_only_where_the_plan_relies_on_it() {
    let table: [(&str, &[&str], &[&str]); 5] = [
        ("other", &[], &[]),
        (
            "db",
            &[],
            &["db changed in state (revision 2, plan expected 1)"],
        ),
        (
            "net",
            &[],
            &["net changed in state (revision 2, plan expected 1); the plan reads it"],
        ),
        (
            "new",
            &["db"],
            &["new was built on db since the plan was made; the plan destroys it"],
        ),
        (
            "app",
            &["db"],
            &["app was built on db since the plan was made; the plan destroys it"],
        ),
    ];
    for (written, dependencies, expected) in table {
        let bucket = Bucket::with(&[("net", &[]), ("db", &["net"]), ("app", &["db"])]).await;
        let view = bucket.runner().view().await.unwrap();
        let claim = Claim {
            destroys: [addr("db")].into(),
            dependents: [(addr("app"), Expected::in_view(&view, &addr("app")))].into(),
            ..bucket.claim(&["db"], &["net"]).await
        };
        bucket.put(written, dependencies).await;
        assert_eq!(conflicts(&bucket, &claim).await, expected, "{written}");
        let refusal = bucket.begin(&claim).await.err();
        let refusal = refusal.as_ref().map(StateError::to_string);
        assert_eq!(Vec::from_iter(refusal), expected, "{written}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_plan_does_not_conflict_with_its_own_writes() {
    let bucket = Bucket::with(&[("db", &[])]).await;
    let claim = bucket.claim(&["db"], &[]).await;
    let rival = bucket.claim(&["db"], &[]).await;
    let txn = bucket.begin(&claim).await.unwrap();
    put(&txn, "db", &[]).await;
    assert!(conflicts(&bucket, &rival).await.is_empty(), "db is held");
    txn.end(Phase::Applied, "done").await.unwrap();
    assert!(conflicts(&bucket, &claim).await.is_empty());
    assert_eq!(conflicts(&bucket, &rival).await.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_input_with_an_open_call_makes_the_plan_stale() {
    let bucket = Bucket::with(&[("db", &[])]).await;
    let claim = bucket.claim(&["app"], &["db"]).await;
    let (txn, db) = (bucket.lock(&["db"]).await, addr("db"));
    txn.intend(&db, Verb::Update, addrs(&[]), Default::default())
        .await
        .unwrap();
    assert_eq!(
        bucket.begin(&claim).await.err().unwrap().to_string(),
        "db is being changed right now; the plan reads it"
    );
    drop(txn);
    tokio::time::sleep(2 * LEASE).await;
    assert_eq!(
        conflicts(&bucket, &claim).await,
        [
            "db changed in state (revision 2, plan expected 1): update of db was in flight; its \
          result is unknown; check the provider; the plan reads it"
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_plan_fits_only_the_lineage_that_it_was_made_against() {
    let bucket = Bucket::with(&[]).await;
    let meta = bucket.runner().meta().await.unwrap().unwrap();
    for (lineage, found, differs) in [
        (None, None, false),
        (None, Some(&meta), false),
        (Some(meta.lineage.as_str()), Some(&meta), false),
        (Some(meta.lineage.as_str()), None, true),
        (Some("another"), Some(&meta), true),
    ] {
        let claim = Claim {
            lineage: lineage.map(str::to_owned),
            ..bucket.claim(&[], &[]).await
        };
        let conflict = claim.lineage_conflict(found, "here");
        assert_eq!(conflict.is_some(), differs, "{lineage:?} in {found:?}");
    }
}

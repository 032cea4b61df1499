//! Damage is named, stays local, and is repaired.

use pravo_backends::{Condition, Store};
use serde_json::{Value, json};

use super::support::{Bucket, LEASE, addrs, begin, deny_node_writes_after, invocation, put};
use crate::graph::addr;
use crate::state::admin::{self, IfOccupied, Lineage, Outlook};
use crate::state::{NewOutput, Phase, StateError, Verb};

impl Bucket {
    pub(super) async fn body(&self, key: &str) -> Vec<u8> {
        self.store.get(key).await.unwrap().unwrap().body
    }

    pub(super) async fn set(&self, key: &str, body: &[u8]) {
        self.store.put(key, body, &Condition::Always).await.unwrap();
    }

    pub(super) async fn keys(&self, prefix: &str) -> Vec<String> {
        let listing = self.store.list(prefix).await.unwrap();
        listing.into_iter().map(|entry| entry.key).collect()
    }

    pub(super) async fn findings(&self) -> Vec<String> {
        let found = admin::verify(&self.runner()).await.unwrap().faults;
        found.iter().map(|it| it.damage.key.clone()).collect()
    }

    async fn repair(&self) {
        let (state, by) = (self.runner(), invocation("ann"));
        let found = admin::verify(&state).await.unwrap();
        admin::repair(&state, &found.faults, &by).await.unwrap();
        assert_eq!(self.findings().await, [""; 0]);
    }

    async fn refusal(&self) -> String {
        self.runner().contents().await.err().unwrap().to_string()
    }

    /// Records `db` and an output in one transaction.
    async fn deploy(&self, version: &str) {
        let txn = self.lock(&["db"]).await;
        put(&txn, "db", &[version]).await;
        let state = txn.state();
        let merged = state.merge_outputs(async |outputs| {
            let (value, sources) = (json!(version), Vec::new());
            let new = NewOutput {
                value_type: None,
                value,
                sensitive: false,
                sources,
            };
            outputs.set(&addr("url"), new, None);
            Ok::<_, StateError>(())
        });
        merged.await.unwrap();
        txn.end(Phase::Applied, "deployed").await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_plan_reads_stops_it_when_damaged_and_is_rebuilt_as_it_was() {
    for key in ["nodes/db.json", "outputs.json", "meta.json"] {
        for (how, cause) in [
            ("lost", "it is missing"),
            ("older", "it has been put back"),
            ("cut", ""),
            ("edited", "does not match its checksum"),
        ] {
            let bucket = Bucket::with(&[("app", &[])]).await;
            bucket.deploy("v1").await;
            let older = bucket.body(key).await;
            bucket.runner().give_to_root().await.unwrap();
            bucket.deploy("v2").await;
            let (body, before) = (bucket.body(key).await, bucket.runner().meta().await);
            let edited = String::from_utf8_lossy(&body).replace("\"write\":\"0", "\"write\":\"1");
            match how {
                "lost" => bucket.store.delete(key).await.unwrap(),
                "older" => bucket.set(key, &older).await,
                "cut" => bucket.set(key, &body[..body.len() / 2]).await,
                _ => bucket.set(key, edited.as_bytes()).await,
            }
            let refusal = bucket.refusal().await;
            assert!(
                refusal.starts_with(key) && refusal.contains(cause),
                "{refusal}"
            );
            assert!(refusal.ends_with("\"pravo state verify --repair\"."));
            assert_eq!(bucket.findings().await, [key], "{how}");

            bucket.repair().await;
            let after = bucket.runner().contents().await.unwrap();
            let db = after.view.record(&addr("db")).unwrap();
            assert_eq!(db.dependencies, addrs(&["v2"]));
            assert_eq!(db.refreshed_at.is_none(), key.starts_with("nodes/"));
            assert_eq!(after.outputs.get(&addr("url")).unwrap().value(), "v2");
            assert_eq!(
                after.meta.unwrap().lineage,
                before.unwrap().unwrap().lineage
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_log_the_history_and_the_snapshot_are_rebuilt_and_stop_nothing() {
    for (prefix, index) in [
        ("txn/", 1),
        ("history/", 1),
        ("history/", 2),
        ("snapshot", 0),
    ] {
        for is_lost in [true, false] {
            let bucket = Bucket::with(&[("db", &["v1"]), ("db", &["v2"]), ("db", &["v3"])]).await;
            let key = bucket.keys(prefix).await.remove(index);
            match is_lost {
                true => bucket.store.delete(&key).await.unwrap(),
                false => bucket.set(&key, b"{").await,
            }
            bucket.runner().contents().await.unwrap();
            assert_eq!(bucket.findings().await, [key]);
            bucket.repair().await;
            let (state, db) = (bucket.runner(), addr("db"));
            let log = admin::log_of(&state, &db, None).await.unwrap().entries;
            assert_eq!(log.len(), 3);
            let (_, changes) = admin::changes_of(&state, &log[1].id).await.unwrap();
            let sides = [&changes[0].before, &changes[0].after];
            let edges = sides.map(|node| node.as_ref().unwrap().dependencies().next().cloned());
            assert_eq!(edges, [Some(addr("v1")), Some(addr("v2"))]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_damaged_entry_keeps_nobody_from_the_nodes_that_it_held() {
    let bucket = Bucket::with(&[("db", &[])]).await;
    let key = bucket.keys("txn/").await.remove(0);
    bucket.set(&key, b"{\"wri").await;
    bucket.store.delete("snapshot").await.unwrap();
    bucket.put("db", &[]).await;
    let log = bucket.runner().log(None).await.unwrap();
    assert_eq!((log.entries.len(), &log.damaged[0].1.key), (1, &key));
}

#[tokio::test(start_paused = true)]
async fn what_a_dead_holder_may_have_recorded_is_in_doubt_once_its_node_is_lost() {
    let bucket = Bucket::with(&[]).await;
    let txn = bucket.lock(&["db"]).await;
    put(&txn, "db", &[]).await;
    drop(txn);
    tokio::time::sleep(2 * LEASE).await;
    bucket.store.delete("nodes/db.json").await.unwrap();
    assert!(bucket.refusal().await.starts_with("nodes/db.json"));
    bucket.repair().await;
    let view = bucket.runner().view().await.unwrap();
    assert_eq!(
        view.node(&addr("db")).unwrap().unsettled[0].action,
        Verb::Create
    );
}

#[tokio::test(start_paused = true)]
async fn a_node_that_was_only_ever_locked_is_repaired_with_no_copy() {
    let bucket = Bucket::with(&[("db", &[])]).await;
    let (claim, connection) = (
        bucket.claim(&["a", "b"], &[]).await,
        bucket.store.connection(),
    );
    let snapshot = bucket.body("snapshot").await;
    deny_node_writes_after(&connection, 1);
    assert!(begin(&bucket.runner_on(&connection), &claim).await.is_err());
    bucket.set("snapshot", &snapshot).await;
    bucket.store.delete("snapshot.recent").await.unwrap();
    let locked = bucket.keys("nodes/").await.remove(0);
    bucket.set(&locked, b"{").await;
    assert!(bucket.refusal().await.starts_with(&locked));
    bucket.repair().await;
    let view = bucket.runner().view().await.unwrap();
    assert_eq!(
        Vec::from_iter(view.records().map(|(addr, _)| addr)),
        [&addr("db")]
    );
}

#[tokio::test(start_paused = true)]
async fn a_holder_is_revoked_before_its_node_is_put_back() {
    let bucket = Bucket::with(&[("db", &[])]).await;
    let txn = bucket.lock(&["db"]).await.id().clone();
    tokio::time::sleep(2 * LEASE).await;
    bucket.store.delete("nodes/db.json").await.unwrap();
    let (state, connection) = (bucket.runner(), bucket.store.connection());
    let found = admin::verify(&state).await.unwrap();
    deny_node_writes_after(&connection, 0);
    let (denied, by) = (bucket.runner_on(&connection), invocation("ann"));
    assert!(admin::repair(&denied, &found.faults, &by).await.is_err());
    let entry = state.log_entry(&txn).await.unwrap().unwrap();
    assert_eq!(entry.phase, Phase::Revoked);
    bucket.repair().await;
}

#[tokio::test(start_paused = true)]
async fn the_lost_entry_of_a_live_holder_is_not_taken_for_a_free_node() {
    let bucket = Bucket::with(&[]).await;
    let txn = bucket.lock(&["db"]).await;
    let key = bucket.keys("txn/").await.remove(0);
    bucket.store.delete(&key).await.unwrap();
    assert!(bucket.refusal().await.starts_with(&key));
    bucket.repair().await;
    bucket.put("db", &[]).await;
    assert!(txn.withdraw(&addr("db")).await.unwrap_err().is_lock_lost());
}

#[tokio::test(start_paused = true)]
async fn a_node_with_no_copy_can_be_forgotten_beside_other_damage() {
    let bucket = Bucket::with(&[("a", &[]), ("b", &[]), ("c", &[])]).await;
    for key in [bucket.keys("history/").await, bucket.keys("snapshot").await].concat() {
        bucket.store.delete(&key).await.unwrap();
    }
    bucket.set("nodes/a.json", b"").await;
    bucket.set("nodes/b.json", b"").await;
    let state = bucket.runner();
    let found = admin::verify(&state).await.unwrap().faults;
    assert_eq!(found[0].outlook(), Outlook::NodeLost(&addr("a")));

    let forgotten = admin::forget(&state, &addrs(&["a", "c"]), &invocation("ann")).await;
    assert_eq!(forgotten.unwrap(), addrs(&["a", "c"]));
    let view = bucket.runner().partial_view().await.unwrap();
    assert_eq!(Vec::from_iter(view.damaged_records()), addrs(&["b"]));
    assert!(view.node(&addr("a")).unwrap().revision > 1 && !view.is_occupied(&addr("a")));
}

#[tokio::test(start_paused = true)]
async fn a_backup_of_a_damaged_state_is_sound() {
    let (bucket, backup) = (
        Bucket::with(&[("a", &[]), ("b", &[])]).await,
        Bucket::empty(),
    );
    bucket.store.delete("nodes/a.json").await.unwrap();
    let (from, to) = (bucket.runner(), backup.runner());
    let copied = admin::copy(&from, &to, Lineage::Keep, IfOccupied::Refuse).await;
    let copied = copied.unwrap();
    assert_eq!(
        (copied.records, &*copied.damage[0].key),
        (2, "nodes/a.json")
    );
    assert_eq!(backup.findings().await, [""; 0]);
    assert_eq!(backup.runner().view().await.unwrap().records().count(), 2);
}

#[tokio::test(start_paused = true)]
async fn the_next_writer_removes_leases_that_hold_nothing() {
    let bucket = Bucket::with(&[("a", &[])]).await;
    let ended = bucket
        .runner()
        .log(None)
        .await
        .unwrap()
        .entries
        .remove(0)
        .id;
    let unlogged = "leases/19700101T000000Z-abc";
    bucket.set(&format!("leases/{ended}"), b"1").await;
    bucket.set(unlogged, b"2").await;
    bucket.put("b", &[]).await;
    // A transaction may be about to write its entry.
    assert_eq!(bucket.keys("leases/").await, [unlogged]);
    tokio::time::sleep(2 * LEASE).await;
    bucket.put("b", &[]).await;
    assert_eq!(bucket.keys("leases/").await, [""; 0]);
    let entry: Value =
        serde_json::from_slice(&bucket.body("txn/19700101T000000Z-abc.json").await).unwrap();
    assert_eq!(entry["phase"], "revoked");
}

#[tokio::test(start_paused = true)]
async fn an_entry_that_was_put_back_can_still_be_repaired_after_its_node_was_locked_again() {
    let bucket = Bucket::with(&[]).await;
    let txn = bucket.lock(&["db"]).await;
    let (id, key) = (txn.id().clone(), format!("txn/{}.json", txn.id()));
    let running = bucket.body(&key).await;
    put(&txn, "db", &[]).await;
    txn.end(Phase::Applied, "done").await.unwrap();
    bucket.set(&key, &running).await;
    bucket.put("db", &["net"]).await;
    assert_eq!(bucket.findings().await, [key]);
    bucket.repair().await;
    let entry = bucket.runner().log_entry(&id).await.unwrap().unwrap();
    assert_eq!(entry.phase, Phase::Applied);
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_was_listed_before_its_entry_stays_until_the_snapshot_has_its_work() {
    let bucket = Bucket::with(&[]).await;
    let late = bucket.lock(&["db"]).await;
    let (id, key) = (late.id().clone(), format!("txn/{}.json", late.id()));
    put(&late, "db", &[]).await;
    late.end(Phase::Applied, "done").await.unwrap();
    // The other transaction sees the lease with no entry, and at its end the entry is there.
    let (lease, ended) = (format!("leases/{id}"), bucket.body(&key).await);
    let node = bucket.body("nodes/db.json").await;
    for key in [&key, "nodes/db.json", "snapshot"] {
        bucket.store.delete(key).await.unwrap();
    }
    bucket.set(&lease, b"1").await;
    let other = bucket.lock(&["net"]).await;
    bucket.set(&key, &ended).await;
    bucket.set("nodes/db.json", &node).await;
    tokio::time::sleep(2 * LEASE).await;
    other.end(Phase::Applied, "done").await.unwrap();
    bucket.store.delete("nodes/db.json").await.unwrap();
    assert!(bucket.refusal().await.contains("nodes/db.json"));
}

#[tokio::test(start_paused = true)]
async fn a_format_that_was_damaged_is_not_taken_for_a_newer_one() {
    let bucket = Bucket::with(&[("db", &[])]).await;
    let meta = String::from_utf8(bucket.body("meta.json").await).unwrap();
    let damaged = meta.replace(r#""format":1,"#, r#""format":9,"#);
    bucket
        .set("meta.json", damaged.replace("lineage", "origin").as_bytes())
        .await;
    let newer = bucket.runner().meta().await;
    assert!(matches!(
        newer,
        Err(StateError::NewerFormat { found: 9, .. })
    ));
    bucket.set("meta.json", damaged.as_bytes()).await;
    assert_eq!(bucket.findings().await, ["meta.json"]);
    bucket.repair().await;
}

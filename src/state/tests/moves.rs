//! Moves that stop after any of their writes.

use super::support::{Bucket, LEASE, addrs, begin, deny_node_writes_after};
use crate::graph::{Addr, addr};
use crate::state::{Checkpoint, Phase, View};

fn recorded(view: &View) -> Vec<Addr> {
    view.records().map(|(addr, _)| addr.clone()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_move_that_is_cut_short_leaves_the_record_at_exactly_one_address() {
    let (old, new) = (addr("old"), addr("new"));
    for (writes, home, edges) in [
        (0, "old", &["old"][..]),
        (1, "old", &["old"]),
        (2, "new", &["old", "new"]),
        (3, "new", &["old", "new"]),
    ] {
        for is_killed in [false, true] {
            let case = format!("{writes} writes, killed: {is_killed}");
            let bucket = Bucket::with(&[("old", &[]), ("app", &["old"])]).await;
            let connection = bucket.store.connection();
            let claim = bucket.claim(&["old", "new"], &[]).await;
            let txn = begin(&bucket.runner_on(&connection), &claim).await.unwrap();
            deny_node_writes_after(&connection, writes);
            let moved = txn.move_node(&old, &new, Checkpoint::Complete).await;
            assert_eq!(moved.is_ok(), writes == 3, "{case}");
            if is_killed {
                drop(txn);
                tokio::time::sleep(2 * LEASE).await;
            } else {
                txn.end(Phase::Failed, "cut short").await.unwrap();
            }

            let view = bucket.runner().view().await.unwrap();
            assert_eq!(recorded(&view), addrs(&["app", home]), "{case}");
            let found = view.edges(view.node(&addr("app")).unwrap()).cloned();
            assert_eq!(found.collect::<Vec<_>>(), addrs(edges), "{case}");

            // The next holder of the source stores what the view showed.
            let source = bucket.lock(&["old"]).await.node(&old).unwrap();
            assert_eq!(source.record.is_some(), home == "old", "{case}");
            assert_eq!(source.moved_to.is_some(), home == "new", "{case}");
        }
    }
}

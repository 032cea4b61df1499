//! How many requests of a small apply wait for each other. On a bucket, that is its whole time.

use std::time::Duration;

use pravo_backends::{CallKind, Fault};
use tokio::time::Instant;

use super::Portion;
use crate::graph::addr;
use crate::testing::Rig;

const LATENCY: Duration = Duration::from_millis(20);

/// The length of the longest chain of requests in an apply of `root` by a runner with no cache,
/// from its first read of the state to the deletion of its lease.
async fn round_trips(rig: &Rig, root: &str) -> u128 {
    let plan = rig.plan(root).await;
    // A bucket tells the time in each reply, so asking for it takes no request.
    (rig.store).set_hook(|call| (call.kind != CallKind::Now).then_some(Fault::Delay(LATENCY)));
    let started = Instant::now();
    rig.apply(root, &plan, &Portion::All).await.unwrap();
    rig.store.set_hook(|_| None);
    started.elapsed().as_millis() / LATENCY.as_millis()
}

/// Independent files `f0` to `f{count - 1}`. A new `edition` replaces them all.
fn files(count: usize, edition: &str) -> String {
    let file = |index| format!("f{index}: File & {{name: \"{edition}{index}\"}}\n");
    (0..count).map(file).collect()
}

#[tokio::test(start_paused = true)]
async fn creating_one_resource_takes_13_round_trips() {
    let rig = Rig::with(&files(3, "a")).await;
    assert_eq!(round_trips(&rig, &files(4, "a")).await, 13);
}

#[tokio::test(start_paused = true)]
async fn replacing_three_resources_takes_16_however_many_applies_held_them_last() {
    let at_once = Rig::with(&files(3, "a")).await;
    let one_by_one = Rig::default();
    for count in 1..=3 {
        one_by_one.converge(&files(count, "a")).await;
    }
    for rig in [at_once, one_by_one] {
        assert_eq!(round_trips(&rig, &files(3, "b")).await, 16);
    }
}

/// The new file has the old one's name and is made before that is destroyed, so it goes too. Two of
/// the round trips are for the revision that this raises.
#[tokio::test(start_paused = true)]
async fn a_replacement_that_takes_its_own_object_is_found_out_in_18() {
    let file = |parent| {
        format!(
            r#"f: File & {{name: "f", parent: "{parent}", $lifecycle: create_before_destroy: true}}"#
        )
    };
    let rig = Rig::with(&file(1)).await;
    assert_eq!(round_trips(&rig, &file(2)).await, 18);
    assert_eq!(*rig.reported_gone.borrow(), [addr("f")]);
}

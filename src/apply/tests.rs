//! Which calls an apply makes, in which order, and what it leaves when one goes wrong.

use std::time::Duration;

use pravo_backends::{CallKind, Fault};
use tokio::time::{Instant, sleep};

use super::*;
use crate::graph::addr;
use crate::state::Verb;
use crate::testing::{Mishap, Rig, actions};

const PAIR: &str = r#"
a: File & {name: "a"}
b: File & {name: "b", parent: a.id}
"#;

#[tokio::test(start_paused = true)]
async fn calls_come_in_the_order_of_the_edges() {
    for (before, after, calls) in [
        ("", PAIR, "create a, create b"),
        (PAIR, "", "destroy b, destroy a"),
        (PAIR, PAIR, ""),
        (
            PAIR,
            r#"a: File & {name: "z"}, b: File & {name: "b", parent: a.id}"#,
            "destroy b, destroy a, create z, create b",
        ),
        (
            PAIR,
            r#"a: File & {name: "z"}
               b: File & {name: "y", parent: a.id, $lifecycle: create_before_destroy: true}"#,
            "create z, create y, destroy b, destroy a",
        ),
        (
            r#"a: File & {name: "a"}, b: File & {name: "b", value: a.id}"#,
            r#"b: File & {name: "b", value: "none"}"#,
            "update b, destroy a",
        ),
        (
            PAIR,
            r#"c: File & {name: "a", $from: "a"}, b: File & {name: "b", parent: c.id}"#,
            "",
        ),
    ] {
        let rig = Rig::with(before).await;
        rig.converge(after).await;
        assert_eq!(rig.cloud.take_calls(), calls, "{after}");
        assert!(rig.plan(after).await.changes.is_empty(), "{after}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_call_stops_its_readers_and_is_planned_again() {
    for (mishap, next_plan, is_unsettled) in [
        (Mishap::Refuses, "create a, create b", false),
        (Mishap::HalfSucceeds, "replace a, create b", false),
        (Mishap::Crashes, "create a, create b", true),
    ] {
        let rig = Rig::default();
        rig.cloud
            .contents()
            .mishaps
            .insert("create a".into(), mishap);
        let applied = rig.apply(PAIR, &rig.plan(PAIR).await, &Portion::All).await;
        let Err(ApplyError::Failed(failure)) = applied else {
            panic!("{applied:?}");
        };
        assert_eq!(
            (&failure.failed[..], failure.not_started),
            (&[addr("a")][..], 1)
        );
        assert_eq!(rig.cloud.take_calls(), "create a");
        let next = rig.plan(PAIR).await;
        assert_eq!(actions(&next), next_plan);
        assert_eq!(!next.warnings.is_empty(), is_unsettled);
    }
}

#[tokio::test(start_paused = true)]
async fn a_plan_is_applied_once_and_then_another_is_stale() {
    let rig = Rig::default();
    let (first, second) = (rig.plan(PAIR).await, rig.plan(PAIR).await);
    let only_a = Portion::Only(vec![addr("a")]);
    for (portion, calls, remaining) in [
        (&only_a, "create a", 1),
        (&only_a, "", 1),
        (&Portion::All, "create b", 0),
        (&Portion::All, "", 0),
    ] {
        let report = rig.apply(PAIR, &first, portion).await.unwrap();
        assert_eq!(
            (rig.cloud.take_calls().as_str(), report.remaining),
            (calls, Some(remaining))
        );
    }
    let stale = rig.apply(PAIR, &second, &Portion::All).await;
    assert!(matches!(stale, Err(ApplyError::Stale(reasons)) if reasons.len() == 2));
}

/// Applies [`PAIR`] while the creation of `a` hangs, and does `meanwhile` once it has begun.
/// Returns the error, and how long after that it came.
async fn hang(rig: &Rig, meanwhile: impl AsyncFnOnce()) -> (ApplyError, Duration) {
    rig.cloud
        .contents()
        .mishaps
        .insert("create a".into(), Mishap::Hangs);
    let plan = rig.plan(PAIR).await;
    let (applied, since) = tokio::join!(rig.apply(PAIR, &plan, &Portion::All), async {
        sleep(Duration::from_secs(1)).await;
        meanwhile().await;
        Instant::now()
    });
    (applied.unwrap_err(), since.elapsed())
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_does_not_stop_gets_thirty_seconds() {
    let rig = Rig::default();
    let (error, waited) = hang(&rig, async || {
        (0..2).for_each(|_| rig.interrupts.escalate())
    })
    .await;
    assert_eq!(waited.as_secs(), 30);
    assert!(
        error
            .to_string()
            .contains("creation of a was in flight; its result is unknown"),
        "{error}"
    );
    let view = rig.state().view().await.unwrap();
    assert!(!view.is_held(&addr("a")));
    assert_eq!(
        view.node(&addr("a")).unwrap().unsettled[0].action,
        Verb::Create
    );
}

#[tokio::test(start_paused = true)]
async fn after_the_third_signal_a_stalled_store_gets_twenty_seconds() {
    let rig = Rig::default();
    let stall = async || {
        let forever = Fault::Delay(Duration::from_secs(86_400));
        rig.store
            .set_hook(move |call| (call.kind == CallKind::Put).then_some(forever));
        (0..3).for_each(|_| rig.interrupts.escalate());
    };
    let (error, waited) = hang(&rig, stall).await;
    assert_eq!(waited.as_secs(), 20);
    assert!(matches!(error, ApplyError::StateSilent { calls, .. } if calls[0].addr == addr("a")));
}

#[tokio::test(start_paused = true)]
async fn a_change_that_outlasts_many_leases_is_never_stale() {
    let rig = Rig::default();
    let watch = async || {
        for _ in 0..60 {
            sleep(Duration::from_secs(10)).await;
            assert!(rig.state().view().await.unwrap().is_held(&addr("a")));
        }
        (0..3).for_each(|_| rig.interrupts.escalate());
    };
    let (error, _) = hang(&rig, watch).await;
    assert!(matches!(error, ApplyError::Failed(failure) if !failure.errors.is_lock_lost()));
}

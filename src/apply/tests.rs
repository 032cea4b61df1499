//! Which calls an apply makes, in which order, and what it leaves when one goes wrong.

use std::time::Duration;

use pravo_backends::{CallKind, Fault};
use tokio::time::{Instant, sleep};

use super::*;
use crate::graph::addr;
use crate::plan::{Options, Reason, RefreshMode};
use crate::state::{Verb, admin};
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

const OLD: &str = r#"old: File & {name: "f", value: "x"}"#;
const NEW: &str = r#"new: File & {name: "f", value: "x"}"#;

fn objects(rig: &Rig) -> Vec<String> {
    rig.cloud.contents().objects.keys().cloned().collect()
}

#[tokio::test(start_paused = true)]
async fn a_type_is_destroyed_before_it_is_created() {
    for (before, after, calls) in [
        (OLD, NEW, "destroy f, create f"),
        // Nothing says that these two are one object.
        (OLD, r#"new: File & {name: "./f"}"#, "destroy f, create ./f"),
        (
            r#"z: Role & {name: "r"}, zdb: File & {name: "db", parent: z.id}"#,
            r#"a: Role & {name: "r"}, adb: File & {name: "db", parent: a.id}"#,
            "destroy db, destroy r, create r, create db",
        ),
        (
            r#"l: [File & {name: "a"}, File & {name: "b"}]"#,
            r#"l: [File & {name: "b"}]"#,
            "destroy b, destroy a, create b",
        ),
        // A reader that needs no change does not hold the old object back.
        (
            r#"old: Role & {name: "r"}, user: File & {name: "u", value: old.name}"#,
            r#"new: Role & {name: "r"}, user: File & {name: "u", value: new.name}"#,
            "destroy r, create r",
        ),
    ] {
        let rig = Rig::with(before).await;
        rig.converge(after).await;
        assert_eq!(rig.cloud.take_calls(), calls);
        assert_eq!(*rig.reported_gone.borrow(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_destruction_does_not_leave_other_nodes_half_replaced() {
    let rig = Rig::with(r#"a: File & {name: "a"}, b: File & {name: "b"}"#).await;
    let root = r#"a: File & {name: "y"}, b: File & {name: "z"}"#;
    rig.cloud
        .contents()
        .mishaps
        .insert("destroy a".into(), Mishap::Refuses);
    rig.apply(root, &rig.plan(root).await, &Portion::All)
        .await
        .unwrap_err();
    assert_eq!(objects(&rig), ["a", "z"]);
}

#[tokio::test(start_paused = true)]
async fn an_evident_rename_stays_in_one_part() {
    let plan = Rig::with(OLD).await.plan(NEW).await;
    let split = Split::new(&plan, NonZeroUsize::new(2).unwrap());
    assert_eq!(
        split
            .parts
            .iter()
            .map(|part| part.len())
            .collect::<Vec<_>>(),
        [2, 0]
    );
}

#[tokio::test(start_paused = true)]
async fn a_survivor_that_has_gone_is_named_and_planned_again() {
    let both = format!("{OLD}\n{NEW}");
    let keeps_both =
        r#"new: File & {name: "f", parent: "2", $lifecycle: create_before_destroy: true}"#;
    let only = |node: &str| Portion::Only(vec![addr(node)]);
    for (steps, root, portions) in [
        (vec![OLD], NEW, vec![only("new"), Portion::All]),
        (vec![OLD, &both], NEW, vec![Portion::All]),
        (vec![NEW], keeps_both, vec![Portion::All]),
    ] {
        let rig = Rig::default();
        for step in steps {
            rig.converge(step).await;
        }
        let plan = rig.plan(root).await;
        for portion in &portions {
            rig.apply(root, &plan, portion).await.unwrap();
        }
        assert_eq!(*rig.reported_gone.borrow(), [addr("new")], "{portions:?}");
        assert_eq!(actions(&rig.plan(root).await), "create new");
        rig.converge(root).await;
        assert_eq!(objects(&rig), ["f"]);
    }
}

fn triggered(value: &str, node: &str) -> String {
    format!(
        r#"cfg: File & {{name: "cfg", value: "{value}"}}
           {node} & File & {{name: "w", $lifecycle: replace_triggered_by: [cfg]}}"#
    )
}

#[tokio::test(start_paused = true)]
async fn a_trigger_holds_however_the_apply_was_cut_short() {
    let (before, after) = (triggered("1", "w: _"), triggered("2", "w: _"));
    for (portion, mishap) in [
        (Portion::Only(vec![addr("cfg")]), None),
        (Portion::All, Some(("destroy w", Mishap::Refuses))),
        (Portion::All, Some(("update cfg", Mishap::Crashes))),
    ] {
        let rig = Rig::with(&before).await;
        rig.cloud
            .contents()
            .mishaps
            .extend(mishap.map(|(call, what)| (call.to_owned(), what)));
        let _ = rig.apply(&after, &rig.plan(&after).await, &portion).await;
        rig.cloud.contents().mishaps.clear();

        let moved = triggered("2", "v: {$from: \"w\"}");
        for (root, node) in [(&after, "w"), (&moved, "v")] {
            let plan = rig.plan(root).await;
            assert_eq!(actions(&plan), format!("replace {node}"));
            assert!(
                plan.changes[&addr(node)]
                    .reasons
                    .contains(&Reason::Triggered(addr("cfg")))
            );
        }
        rig.converge(&after).await;
        assert_eq!(actions(&rig.plan(&after).await), "");
    }
}

#[tokio::test(start_paused = true)]
async fn a_trigger_that_was_refused_owes_nothing() {
    let before = triggered("1", "w: _") + "\ncfg: $lifecycle: create_before_destroy: true";
    let after = before.replace("name: \"cfg\"", "name: \"other\"");
    let rig = Rig::with(&before).await;
    rig.cloud
        .contents()
        .mishaps
        .insert("create other".into(), Mishap::Refuses);
    rig.apply(&after, &rig.plan(&after).await, &Portion::All)
        .await
        .unwrap_err();
    assert_eq!(actions(&rig.plan(&before).await), "");
}

#[tokio::test(start_paused = true)]
async fn an_object_that_the_plan_missed_is_neither_made_again_nor_forgotten() {
    for root in [OLD, ""] {
        let rig = Rig::with(OLD).await;
        let hidden = std::mem::take(&mut rig.cloud.contents().objects);
        let refresh = Options {
            refresh: RefreshMode::All,
            ..Options::default()
        };
        let plan = rig.try_plan(root, &refresh).await.unwrap().plan;
        rig.cloud.contents().objects = hidden;
        let error = rig
            .apply(root, &plan, &Portion::All)
            .await
            .unwrap_err()
            .to_string();
        assert!(
            error.contains("the plan found its object gone, and it exists"),
            "{error}"
        );
        assert_eq!(actions(&rig.plan(OLD).await), "");
    }
}

#[tokio::test(start_paused = true)]
async fn a_plan_is_stale_once_its_output_has_another_definition() {
    let root = |a: &str, b: &str, output: &str| {
        format!(
            r#"a: File & {{name: "a", value: "{a}"}}
               b: File & {{name: "b", value: "{b}"}}
               out: #Output & {{{output}}}"#
        )
    };
    let both = "value: a.value + b.value";
    for (theirs, is_stale) in [
        (root("1", "2", both), false),
        (root("1", "1", r#"value: "other""#), true),
        (root("1", "2", "value: b.value + a.value"), true),
        (root("1", "1", &format!("{both}, sensitive: true")), true),
    ] {
        let (rig, ours) = (Rig::with(&root("1", "1", both)).await, root("2", "1", both));
        let plan = rig.plan(&ours).await;
        rig.converge(&theirs).await;
        match rig.apply(&ours, &plan, &Portion::All).await {
            Ok(report) => {
                assert!(!is_stale && report.outputs.get(&addr("out")).unwrap().value() == "22")
            }
            Err(error) => assert!(is_stale && matches!(error, ApplyError::Stale(_)), "{error}"),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_record_can_be_moved_again_before_its_readers_know_of_the_first_move() {
    let rig = Rig::with(r#"a: File & {name: "a"}, d: File & {name: "d", parent: a.id}"#).await;
    let root = r#"b: File & {name: "a", $from: "a"}, d: File & {name: "d", parent: b.id}, e: File & {name: "e"}"#;
    rig.apply(root, &rig.plan(root).await, &Portion::Only(vec![addr("b")]))
        .await
        .unwrap();
    let state = rig.state();
    admin::rename(&state, &addr("b"), &addr("c"), &Invocation::default())
        .await
        .unwrap();
    assert_eq!(
        state
            .view()
            .await
            .unwrap()
            .record(&addr("d"))
            .unwrap()
            .dependencies,
        [addr("c")]
    );
}

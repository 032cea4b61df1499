//! What a plan shows: skipped nodes on request, and only what differs.

use pravo_harness::Backend;
use serde_json::json;

use crate::support::cloud::Cloud;
use crate::support::roots::json_values;

#[test]
fn skipped_nodes_are_shown_on_request_and_never_saved() {
    let things = [("quiet", r#"$lifecycle: refresh: "never""#), ("new", "")];
    let cloud = Cloud::new(Backend::Directory, &things[..1]);
    cloud.pravo("apply --auto-approve").succeeds();
    cloud.declare(&things);
    cloud.pravo("plan").succeeds().omits("quiet");
    let plan = cloud.pravo("plan --include-skipped --out change.plan");
    plan.succeeds().prints_abridged(
        "
pravo will leave these alone:

  # quiet (fault_thing) is unchanged
    # (skipped: nothing the provider saw has changed)
    # (refresh skipped: the record is within its refresh age)

pravo will perform the following actions:

  # new (fault_thing) will be created
...
Graph: planned 1 of 2, 1 unchanged and skipped, 1 within refresh age.
...",
    );
    assert!(!cloud.read("change.plan").contains("quiet"));

    let plan = cloud.pravo("plan --include-skipped --json").succeeds();
    let document = json_values(&plan.stdout).pop().unwrap();
    assert_eq!(document["summary"]["add"], 1);
    assert_eq!(
        document["changes"][1],
        json!({
            "addr": "quiet", "mode": "managed", "type": "fault_thing", "name": "quiet",
            "action": "no-op", "provider": "fault", "skipped": true,
            "reasons": [
                "skipped: nothing the provider saw has changed",
                "refresh skipped: the record is within its refresh age",
            ],
        })
    );
}

#[test]
fn a_plan_shows_only_what_changed_inside_a_set() {
    let rules = |ports: &str| format!("rule: [for each in [{ports}] {{port: each}}]");
    let cloud = Cloud::new(Backend::Directory, &[("web", &rules("22, 80, 443"))]);
    cloud.pravo("apply --auto-approve").succeeds();
    cloud.declare(&[("web", &rules("443, 80, 53, 22"))]);
    let plan = cloud.pravo("plan").succeeds();
    let plan = plan.mentions("  +         {\n  +             port: 53\n            },");
    plan.mentions("unchanged element")
        .omits("port: 22")
        .omits("port: 80")
        .omits("port: 443");
}

//! A state in a bucket from its first plan to its destruction, and settings that are wrong.

use std::fs;

use pravo_harness::{Action, Backend, Bucket, Sandbox, closed_endpoint, tools};

use crate::support::cloud::Cloud;
use crate::support::roots::{
    PAIR, TRIO, assert_recorded, assert_unlocked, initialised, marks, planned,
};
use crate::support::stores::{PROMPTLY, WEB, behind_proxy};

#[test]
fn on_gcs_a_root_is_applied_changed_and_destroyed() {
    let sandbox = initialised(Backend::Gcs, PAIR);
    sandbox.pravo("plan --detailed-exitcode").exits(2);
    assert!(sandbox.bucket().keys().is_empty());

    sandbox.pravo("apply --auto-approve").succeeds();
    assert_recorded(&sandbox, &["base", "port"]);
    assert!(sandbox.state(".").contains_key("nodes/port.json"));
    sandbox.pravo("plan --detailed-exitcode").succeeds();

    sandbox.write_root(".", TRIO);
    sandbox.pravo("apply --auto-approve").succeeds();
    assert_recorded(&sandbox, &["base", "port", "solo"]);

    sandbox.pravo("destroy --auto-approve").succeeds();
    assert_recorded(&sandbox, &[]);
    assert_unlocked(&sandbox);
}

#[test]
fn on_gcs_a_saved_plan_is_applied_in_parts_and_only_once() {
    let sandbox = planned(Backend::Gcs, TRIO);
    sandbox.write("copy.plan", sandbox.read("change.plan"));
    sandbox.pravo("apply change.plan --only solo").succeeds();
    assert_recorded(&sandbox, &["solo"]);
    assert_eq!(marks(&sandbox, "change.plan"), 1);

    sandbox
        .pravo("apply change.plan --only base,port")
        .succeeds();
    assert_recorded(&sandbox, &["base", "port", "solo"]);
    assert_eq!(marks(&sandbox, "change.plan"), 3);
    sandbox
        .pravo("apply copy.plan")
        .succeeds()
        .omits("Creating");
}

#[test]
fn on_gcs_a_held_node_is_refused_and_its_neighbour_is_not() {
    let cloud = Cloud::new(Backend::Gcs, &[("east", ""), ("west", "")]);
    cloud.pravo("plan --out change.plan").succeeds();
    let east = cloud.spawn_held("apply change.plan --only east", &["create east"], "");
    cloud
        .pravo("apply change.plan --only east")
        .exits(4)
        .mentions("east is locked by");
    cloud.pravo("apply change.plan --only west").succeeds();
    cloud.release("create east");
    east.finish().succeeds();
    assert_eq!(cloud.started("create east"), 1);
    assert_recorded(&cloud, &["east", "west"]);
}

#[test]
fn on_gcs_the_snapshot_saves_reading_each_node() {
    let names: Vec<_> = (0..80).map(|index| format!("n{index}")).collect();
    let things: Vec<_> = names.iter().map(|name| (name.as_str(), "")).collect();
    let (cloud, proxy) = behind_proxy(Backend::Gcs, "anonymous: true", &things);
    cloud.pravo("apply --auto-approve").succeeds();
    let before = proxy.requests().len();
    let listing = cloud.pravo("state list").succeeds();
    assert_eq!(listing.stdout.lines().count(), names.len());
    let requests = proxy.requests().into_iter().skip(before);
    assert_eq!(
        requests.filter(|request| request.reads("nodes/")).count(),
        0
    );
}

#[test]
fn on_gcs_a_missing_bucket_and_a_dead_endpoint_are_named_promptly() {
    let missing = Sandbox::new(Backend::Gcs).with_missing_bucket();
    let name = format!(
        "no bucket for meta.json in gs://{}",
        missing.bucket().name()
    );
    let closed = Sandbox::new(Backend::Gcs).reaching(&closed_endpoint());
    let (silent, proxy) = Sandbox::behind_proxy(Backend::Gcs);
    proxy.set_rule(|_| Action::Stall);
    for (sandbox, expected) in [
        (missing, name),
        (closed, closed_endpoint()),
        (silent, proxy.endpoint()),
    ] {
        let cloud = Cloud::in_sandbox(sandbox, WEB);
        let outcome = cloud
            .pravo("apply --auto-approve")
            .exits(1)
            .mentions(&expected);
        assert!(
            outcome.elapsed < PROMPTLY,
            "{:?} for {outcome}",
            outcome.elapsed
        );
        assert_eq!(cloud.started("create web"), 0);
    }
}

#[test]
fn a_bucket_is_created_by_the_first_write_and_by_no_read() {
    let mut sandbox = Sandbox::new(Backend::Minio).with_missing_bucket();
    sandbox.set_state_settings("auto_create: true");
    let cloud = Cloud::in_sandbox(sandbox, WEB);
    for command in [
        "plan --out change.plan",
        "show change.plan",
        "state list",
        "state locks",
        "state log",
        "output",
    ] {
        cloud.pravo(command).succeeds();
        assert!(!cloud.bucket().exists(), "{command} created the bucket");
    }
    cloud.pravo("apply change.plan").succeeds();
    assert_recorded(&cloud, &["web"]);
    assert!(
        cloud
            .bucket()
            .configuration("versioning")
            .contains("Enabled")
    );
}

#[test]
fn the_timeout_setting_bounds_a_request() {
    for (backend, settings) in [(Backend::Minio, ""), (Backend::Gcs, ", anonymous: true")] {
        let (cloud, proxy) = behind_proxy(backend, &format!(r#"timeout: "300ms"{settings}"#), WEB);
        proxy.set_rule(|_| Action::Stall);
        cloud
            .pravo("state list")
            .exits(1)
            .mentions("no reply in 300ms");
    }
}

#[test]
fn wrong_settings_are_named() {
    let s3 = [
        (
            r#"checksum: "crc""#,
            6,
            "checksum: must be one of none, md5, crc32",
        ),
        (
            r#"encryption: "kms""#,
            6,
            "encryption: must be one of AES256, aws:kms",
        ),
        (
            r#"encryption: "AES256", kms_key_id: "k""#,
            6,
            "kms_key_id goes only with",
        ),
        (r#"timeout: "10""#, 6, "timeout: must be a duration"),
        (r#"timeout: "0s""#, 6, "timeout: must be a duration"),
        ("auto_create: bool", 6, "auto_create: must be a concrete"),
        (r#"assume_role: role_arn: """#, 6, "a role needs a role_arn"),
        (
            "anonymous: true",
            6,
            "anonymous: not a setting of a state in S3",
        ),
        (
            r#"assume_role: role_arn: "admin""#,
            1,
            "must be the ARN of a role",
        ),
        (
            r#"assume_role: {role_arn: "arn:a", duration: "1m"}"#,
            1,
            "from 15m to 12h",
        ),
        (r#"kms_key_id: "a\nb""#, 1, "kms_key_id must be"),
    ];
    let gcs = [
        (r#"anonymous: true, credentials: "key.json""#, 6, "not both"),
        (
            r#"credentials: "{\"private_key\": \"hush\"}""#,
            6,
            "must be the path of a file",
        ),
        (
            "auto_create: true",
            6,
            "auto_create: not a setting of a state in GCS",
        ),
    ];
    for (backend, cases) in [(Backend::Minio, &s3[..]), (Backend::Gcs, &gcs[..])] {
        let mut cloud = Cloud::new(backend, WEB);
        for (settings, code, expected) in cases {
            cloud.set_state_settings(settings);
            cloud.declare(WEB);
            cloud
                .pravo("state list")
                .exits(*code)
                .mentions(expected)
                .omits("hush");
        }
    }
}

#[test]
#[ignore = "run by scripts/test --localstack"]
fn the_localstack_example_keeps_its_state_there() {
    let example = tools::repository().join("localstack/example/main.cue");
    let sandbox = Sandbox::new(Backend::Directory);
    sandbox.write("main.cue", fs::read(example).unwrap());
    sandbox.pravo("init").succeeds();
    let endpoint = Bucket::missing(Backend::LocalStack).endpoint();
    let pravo = |command| {
        sandbox
            .pravo(&format!("{command} -t endpoint={endpoint}"))
            .succeeds()
    };
    pravo("apply --auto-approve");
    pravo("state list").prints("pet\nport");
    pravo("plan --detailed-exitcode");
    assert!(!sandbox.exists("pravo.state"));
    pravo("destroy --auto-approve");
    pravo("state list").prints("");
}

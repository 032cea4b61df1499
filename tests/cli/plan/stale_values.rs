//! What a plan must not take on trust: old records, old answers, and the order of two calls.

use std::fs;

use pravo_harness::{Backend::Directory, Sandbox};

use crate::support::cloud::Cloud;
use crate::support::roots::applied;

/// A root of one provider of HashiCorp's, which is declared as `$p`.
fn root(provider: &str, body: &str) -> String {
    let import = format!("import p \"pravo.dev/providers/hashicorp/{provider}\"");
    let import = import.replace("/null\"", "/null:null_\"");
    format!("package demo\n\n{import}\n\n$p: p.#Provider\n{body}\n")
}

fn is_settled(sandbox: &Sandbox) {
    sandbox.pravo("plan --detailed-exitcode").succeeds();
    sandbox
        .pravo("plan --full --refresh=all --detailed-exitcode")
        .succeeds();
}

#[test]
fn a_renamed_file_is_there_after_one_apply() {
    let named = |name: &str| {
        root(
            "local",
            &format!(r#"{name}: $p.#Resource.local_file & {{filename: "f", content: "x"}}"#),
        )
    };
    let sandbox = applied(Directory, &named("old"));
    for name in ["new", "old", "another", "z"] {
        sandbox.write_root(".", &named(name));
        sandbox
            .pravo("apply --auto-approve")
            .succeeds()
            .omits("no longer exists");
        assert_eq!(sandbox.read("f"), "x");
    }
    is_settled(&sandbox);

    sandbox.write_root(".", &named("last"));
    sandbox.pravo("plan --out p").succeeds();
    sandbox.pravo("apply p --only last").succeeds();
    sandbox
        .pravo("apply p")
        .succeeds()
        .mentions("Warning: last no longer exists.");
    sandbox
        .pravo("apply --auto-approve")
        .succeeds()
        .mentions("1 added");
    assert_eq!(sandbox.read("f"), "x");
}

#[test]
fn a_replacement_that_is_owed_is_planned_and_says_why() {
    let with = |version: u32| {
        root(
            "null",
            &format!(
                r#"cfg: $p.#Resource.null_resource & {{triggers: v: "{version}"}}
               w: $p.#Resource.null_resource & {{$lifecycle: replace_triggered_by: [cfg]}}"#
            ),
        )
    };
    let sandbox = applied(Directory, &with(1));
    sandbox.write_root(".", &with(2));
    sandbox.pravo("plan --out p").succeeds();
    sandbox.pravo("apply p --only cfg").succeeds();
    let apply = sandbox.pravo("apply --auto-approve").succeeds();
    apply.mentions(
        "# w (null_resource) must be replaced\n    # (replacement triggered by a change to cfg)",
    );
    is_settled(&sandbox);
}

#[test]
fn a_file_that_a_data_source_reads_has_no_refresh_age() {
    let source = root(
        "local",
        r#"$settings: refresh: "1h"
        given: $p.#Data.local_file & {filename: "given"}
        copy: $p.#Resource.local_file & {filename: "copy", content: given.content}"#,
    );
    let sandbox = Sandbox::new(Directory);
    sandbox.write_root(".", &source);
    sandbox.pravo("init").succeeds();
    for content in ["first", "second"] {
        sandbox.write("given", content);
        sandbox.pravo("apply --auto-approve").succeeds();
        assert_eq!(sandbox.read("copy"), content);
    }
}

#[test]
fn what_comes_due_with_time_is_never_skipped() {
    let rotating = root(
        "time",
        r#"$settings: refresh: "never"
        due: $p.#Resource.time_rotating & {rfc3339: "2020-01-01T00:00:00Z", rotation_days: 1}"#,
    );
    let renewing = root(
        "tls",
        r#"$settings: refresh: "never"
        key: $p.#Resource.tls_private_key & {algorithm: "ED25519"}
        due: $p.#Resource.tls_self_signed_cert & {
            private_key_pem: key.private_key_pem
            validity_period_hours: 1
            early_renewal_hours: 2
            allowed_uses: ["server_auth"]
        }"#,
    );
    for source in [rotating, renewing] {
        let sandbox = applied(Directory, &source);
        sandbox
            .pravo("plan --detailed-exitcode")
            .exits(2)
            .mentions("# due (");
        sandbox
            .pravo("why due")
            .mentions("its type depends on the clock");
    }
}

#[test]
fn a_provider_is_configured_from_a_new_answer() {
    let cloud = Cloud::applied(r#"vault: #Thing & {name: "vault", value: "first-token"}"#);
    cloud.specify(
        r#"$settings: refresh: "1h"
           vault: #Thing & {name: "vault", value: "first-token", $lifecycle: ignore_changes: ["value"]}
           login: $fault.#Data.fault_lookup & {name: "vault"}
           $inner: fault.#Provider & {$path: "fault-provider", directory: "inner", token: login.value}
           app: $inner.#Resource.fault_thing & {name: "app"}"#,
    );
    cloud.pravo("apply --auto-approve").succeeds();
    let thing = "cloud/things/vault-1.json";
    for (token, command) in [("second-token", "drift"), ("third-token", "plan --full")] {
        let old = cloud.read("inner/token");
        cloud.write(thing, cloud.read(thing).replace(&old, token));
        cloud.pravo(command).succeeds();
        assert_eq!(cloud.read("inner/token"), token);
    }
}

#[test]
fn a_move_to_another_provider_instance_is_not_drift() {
    let through = |provider: &str| {
        format!(
            r#"$other: fault.#Provider & {{$path: "fault-provider", directory: "other"}}
               app: {provider}.#Resource.fault_thing & {{name: "app"}}"#
        )
    };
    let cloud = Cloud::applied(&through("$fault"));
    cloud.specify(&through("$other"));
    cloud
        .pravo("plan")
        .mentions("# app (fault_thing) will be created\n    # (its provider instance changed)")
        .mentions(
            "from $fault to $other, which does not have its object; the old object may be left",
        )
        .omits("drifted");
    cloud.pravo("drift").succeeds();
}

#[test]
fn a_reason_gives_no_hash_of_a_secret() {
    let cloud = Cloud::applied(r#"db: #Thing & {name: "db"}"#);
    for secret in [r#"secret: "weak""#, r#"secret: "weaker""#, ""] {
        cloud.specify(&format!(r#"db: #Thing & {{name: "db", {secret}}}"#));
        let why = cloud.pravo("why db").mentions("the specification changed");
        why.omits("(hash ");
        cloud.pravo("apply --auto-approve").succeeds();
    }
}

#[test]
fn an_apply_waits_until_a_saved_result_is_recovered() {
    let cloud = Cloud::new(Directory, &[("db", "")]);
    let robbed = cloud.spawn_held("apply --auto-approve", &["create db"], "");
    cloud.pravo("state unlock db --force").succeeds();
    cloud.release("create db");
    robbed.finish().exits(4);

    let policy =
        pravo_harness::tools::repository().join("examples/policies/no-second-creation.cue");
    cloud.write("policy/once.cue", fs::read(policy).unwrap());
    let judged = "plan --policy policy/once.cue";
    cloud
        .pravo(judged)
        .exits(5)
        .mentions("db may exist already");
    cloud
        .pravo("plan --out p --json")
        .mentions(r#""creation_in_doubt":true"#);
    for apply in ["apply --auto-approve", "apply p", "destroy --auto-approve"] {
        cloud
            .pravo(apply)
            .exits(3)
            .mentions("Run \"pravo state recover\"");
    }

    cloud.pravo("state recover --auto-approve").succeeds();
    cloud.pravo(judged).succeeds();
    cloud.pravo("apply --auto-approve").succeeds();
    assert_eq!(cloud.started("create db"), 1);
}

//! `state log ADDR`, `state show --revision`, `state diff` and `state restore`.

use pravo_harness::Backend;
use serde_json::json;

use crate::support::cloud::Cloud;
use crate::support::encryption::{RECIPIENTS, encrypt_for, set_identity};
use crate::support::roots::assert_recorded;
use crate::support::specs::{actions, apply, assert_state_lacks, json, record};

const SECRETS: [&str; 2] = ["first secret", "second secret"];

/// `db` is created and then updated, each time with another secret. `web` is created once.
fn twice_deployed() -> Cloud {
    let cloud = Cloud::new(Backend::Directory, &[]);
    for (version, secret) in ["v1", "v2"].into_iter().zip(SECRETS) {
        let db = format!("value: {version:?}, secret: {secret:?}");
        cloud.declare(&[("db", &db), ("web", "")]);
        let command = format!("apply --auto-approve --actor ann --reason {version}");
        cloud.pravo(&command).succeeds();
    }
    cloud
}

fn newest(cloud: &Cloud) -> String {
    let id = &json(cloud, "state log -n 1")[0]["id"];
    id.as_str().unwrap().to_owned()
}

#[test]
fn the_log_of_a_node_has_only_its_own_changes() {
    let cloud = twice_deployed();
    let log = json(&cloud, "state log web");
    assert_eq!(
        (&log[0]["actor"], &log[0]["reason"]),
        (&json!("ann"), &json!("v1"))
    );
    let created = json!([{"action": "create", "addr": "web", "from": 0, "to": 1}]);
    assert_eq!(
        (&log[0]["changes"], log.as_array().unwrap().len()),
        (&created, 1)
    );
    (cloud.pravo("state log db -n 1").succeeds())
        .mentions("update db r1 -> r2")
        .omits("create db");
    (cloud.pravo("state log dbb").succeeds()).prints("No transaction in the log changed dbb.");
}

#[test]
fn earlier_revisions_are_shown_and_masked() {
    let cloud = twice_deployed();
    (cloud.pravo("state show db --revision 1").succeeds())
        .mentions("\"v1\"")
        .omits(SECRETS[0]);
    (cloud.pravo("state show db --revision 1 --show-sensitive")).mentions(SECRETS[0]);
    (cloud.pravo("state show db --revision 3").exits(1)).mentions("its revisions are 1 to 2");
    (cloud.pravo("state show dbb --revision 1").exits(1)).mentions("dbb is not in the state");

    let diff = format!("state diff {}", newest(&cloud));
    let text = cloud.pravo(&diff).succeeds().text();
    insta::assert_snapshot!(text.split_once("\n\n").unwrap().1, @r#"
    # update db r1 -> r2
    ~ db: {
          id:     "db-1"
    ~     output: "db:v1" -> "db:v2"
    ~     secret: (sensitive) -> (sensitive)
    ~     value:  "v1" -> "v2"
          # (2 unchanged attributes hidden)
      }
    "#);
    let change = &json(&cloud, &diff)["changes"][0];
    assert_eq!(
        (&change["before"]["value"], &change["after"]["value"]),
        (&json!("v1"), &json!("v2"))
    );
    assert_eq!(change["before"]["secret"], json!({"$sensitive": true}));
    cloud
        .pravo("state diff none")
        .exits(1)
        .mentions("the log has no transaction none");
}

#[test]
fn a_restore_asks_and_changes_only_the_record() {
    let cloud = twice_deployed();
    let restore = "state restore db --revision 1";
    cloud.pravo(restore).exits(1).mentions("restore cancelled");
    cloud
        .pravo(&format!("{restore} --json"))
        .exits(1)
        .mentions("--auto-approve");
    let done = cloud.pravo(&format!("{restore} --auto-approve")).succeeds();
    insta::assert_snapshot!(done.text(), @r#"
      # db (r2) will get the record of r1
      ~ db: {
            id:     "db-1"
      ~     output: "db:v2" -> "db:v1"
      ~     secret: (sensitive) -> (sensitive)
      ~     value:  "v2" -> "v1"
            # (2 unchanged attributes hidden)
        }

    This changes records in the state. It does not change any infrastructure.

    Restored 1 record. Run "pravo plan" to compare the state with the infrastructure.
    "#);
    let restored = record(&cloud, "db");
    assert_eq!(
        (&restored["revision"], &restored["attributes"]["value"]),
        (&json!(3), &json!("v1"))
    );
    assert_eq!(cloud.thing("db-1")["value"], "v2");
    // The next plan reads the object, and finds it as the root has it.
    cloud
        .pravo("plan")
        .succeeds()
        .mentions("db: Refreshing state");
    assert_eq!(actions(&cloud, ""), [""; 0]);
}

#[test]
fn a_restore_takes_the_locks() {
    let cloud = twice_deployed();
    cloud.write("cloud/journal", "");
    cloud.declare(&[("db", r#"value: "v3""#), ("web", "")]);
    let applying = cloud.spawn_held("apply --auto-approve", &["update db"], "");
    let refused = cloud.pravo("state restore db --revision 1 --auto-approve");
    refused.exits(4).mentions("db is locked by");
    cloud.release("update db");
    applying.finish().succeeds();
}

#[test]
fn the_history_is_sealed_rekeyed_pulled_and_pushed() {
    let mut cloud = twice_deployed();
    set_identity(&mut cloud);
    encrypt_for(&cloud, RECIPIENTS);
    for command in [
        "state rekey",
        "state rekey",
        "state pull backup",
        "state push backup --force",
        "state verify",
    ] {
        cloud.pravo(command).succeeds();
        SECRETS
            .iter()
            .for_each(|secret| assert_state_lacks(&cloud, secret));
    }
    std::fs::remove_dir_all(cloud.path("pravo.state")).unwrap();
    cloud.pravo("state push backup").succeeds();
    (cloud.pravo("state show db --revision 1 --show-sensitive")).mentions(SECRETS[0]);
}

#[test]
fn a_group_stands_for_its_nodes() {
    let cloud = Cloud::applied(
        r#"
        site: {a: #Thing & {name: "a"}, b: #Thing & {name: "b", value: a.id}}
        sites: #Thing & {name: "other"}"#,
    );
    cloud
        .pravo("state list site")
        .succeeds()
        .prints("site.a\nsite.b");
    (cloud.pravo("state mv site eu.site").succeeds())
        .prints("Moved site.a to eu.site.a\nMoved site.b to eu.site.b");
    cloud.pravo("state graph").prints("eu.site.b -> eu.site.a");
    cloud.pravo("state rm eu").succeeds();
    assert_recorded(&cloud, &["sites"]);
    cloud
        .pravo("state log eu -n 1")
        .mentions("forget eu.site.a")
        .mentions("forget eu.site.b");
    apply(&cloud);
}

#[test]
fn a_terminal_gets_the_newest_twenty() {
    let cloud = Cloud::new(Backend::Directory, &[("a", "")]);
    apply(&cloud);
    for _ in 0..10 {
        cloud
            .shell("pravo state mv a b && pravo state mv b a")
            .succeeds();
    }
    let count = |text: String| text.matches("  command: ").count();
    let on_terminal = |command: &str| {
        cloud
            .shell(&format!("script -qec 'pravo {command}' /dev/null"))
            .succeeds()
    };
    let shown = on_terminal("state log").mentions("These are the newest 20; add -n N or --all");
    assert_eq!(count(shown.text()), 20);
    assert_eq!(count(on_terminal("state log --all").text()), 21);
    assert_eq!(count(cloud.pravo("state log").omits("newest").text()), 21);
}

#[test]
fn a_restore_keeps_the_protection_and_whose_work_the_record_is() {
    let cloud = twice_deployed();
    cloud.declare(&[("db", "$lifecycle: prevent_destroy: true"), ("web", "")]);
    apply(&cloud);
    for addr in [
        "rm web",
        "restore web --revision 1",
        "restore db --revision 1",
    ] {
        let approval = if addr == "rm web" {
            ""
        } else {
            "--auto-approve"
        };
        (cloud.pravo(&format!("state {addr} {approval} --actor operator"))).succeeds();
    }
    cloud.declare(&[("db", "")]);
    let planned = cloud.pravo("plan").succeeds();
    planned.mentions("last applied by ann").omits("by operator");
    cloud.declare(&[("web", "")]);
    cloud
        .pravo("plan")
        .mentions("prevent_destroy")
        .omits("to destroy");
}

#[test]
fn what_became_secret_later_stays_masked_after_a_move_and_a_destruction() {
    let root =
        |value: &str| format!(r#"resource "terraform_data" "a" {{ triggers_replace = {value} }}"#);
    let sandbox = pravo_harness::Sandbox::new(pravo_harness::Backend::Directory);
    for value in [r#""swordfish""#, r#"sensitive("swordfish")"#] {
        sandbox.write("main.tf", root(value));
        sandbox.pravo("apply --auto-approve").succeeds();
    }
    let log = json(&sandbox, "state log");
    let first = log.as_array().unwrap().last().unwrap()["id"]
        .as_str()
        .unwrap();
    for step in [
        "state mv terraform_data.a terraform_data.b",
        "destroy --auto-approve",
    ] {
        sandbox.pravo(step).succeeds();
        for command in [
            "state show terraform_data.a --revision 1",
            &format!("state diff {first}"),
        ] {
            sandbox.pravo(command).succeeds().omits("swordfish");
            (sandbox.pravo(&format!("{command} --show-sensitive"))).mentions("swordfish");
        }
    }
}

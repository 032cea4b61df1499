//! Encrypted states: their keys, their rekeys, and what happens when either is wrong.

use pravo_harness::{Backend, Sandbox, Signal};

use crate::support::cloud::{Cloud, Things, unknown};
use crate::support::encryption::{IDENTITY, RECIPIENTS, encrypt_for, set_identity};
use crate::support::roots::{assert_recorded, assert_unlocked, marks};

on_every_backend!(
    damage_is_named_and_changes_nothing,
    parts_takeover_and_recovery_work,
    a_state_is_encrypted_rotated_and_decrypted,
);

const CHAIN: Things<'_> = &[("db", r#"value: "1""#), ("web", "value: db.output")];
const CHANGED: Things<'_> = &[("db", r#"value: "2""#), ("web", "value: db.output")];
const NEEDING_THE_KEY: [&str; 5] = [
    "plan",
    "apply --auto-approve",
    "destroy --auto-approve",
    "state show db",
    "state rekey",
];

fn stop_encrypting(sandbox: &Sandbox) {
    std::fs::remove_file(sandbox.path("encryption.cue")).unwrap();
}

fn encrypted(backend: Backend, things: Things<'_>) -> Cloud {
    let mut cloud = Cloud::new(backend, things);
    set_identity(&mut cloud);
    encrypt_for(&cloud, RECIPIENTS);
    cloud
}

/// Each command exits 1 with `cause`, writes nothing and changes no object.
#[track_caller]
fn assert_refused(cloud: &Cloud, commands: &[&str], cause: &str) {
    let changes = || ["update db", "delete db", "delete web"].map(|call| cloud.started(call));
    let before = (cloud.state("."), changes());
    for command in commands {
        cloud.pravo(command).exits(1).mentions(cause);
    }
    assert!(before == (cloud.state("."), changes()), "something changed");
}

#[test]
fn a_wrong_or_missing_key_is_named_and_changes_nothing() {
    let mut cloud = encrypted(Backend::Directory, CHAIN);
    cloud.pravo("apply --auto-approve").succeeds();
    cloud.declare(CHANGED);
    cloud.pravo("plan --out change.plan").succeeds();
    let commands = [
        &NEEDING_THE_KEY[..],
        &["show change.plan", "apply change.plan", "output"],
    ]
    .concat();

    let other = age::pq::Identity::generate().to_string();
    cloud.set_variable(
        "PRAVO_AGE_KEY",
        age::secrecy::ExposeSecret::expose_secret(&other),
    );
    assert_refused(&cloud, &commands, "the age identity is wrong");
    for text in ["hunter2", "# only a comment"] {
        cloud.set_variable("PRAVO_AGE_KEY", text);
        assert_refused(&cloud, &commands, "PRAVO_AGE_KEY holds no age identity");
    }
    cloud.unset_variable("PRAVO_AGE_KEY");
    assert_refused(&cloud, &commands, "set PRAVO_AGE_KEY or PRAVO_AGE_KEY_FILE");
    assert_unlocked(&cloud);
    cloud.pravo("state log").succeeds().mentions("db");

    stop_encrypting(&cloud);
    assert_refused(&cloud, &commands[..4], "$settings has no encryption");

    encrypt_for(&cloud, RECIPIENTS);
    cloud.write("key.txt", format!("\u{feff}# a comment\r\n{IDENTITY}\r\n"));
    cloud.set_variable("PRAVO_AGE_KEY_FILE", "key.txt");
    cloud.pravo("apply change.plan").succeeds();
}

fn damage_is_named_and_changes_nothing(backend: Backend) {
    let mut cloud = Cloud::new(backend, CHAIN);
    set_identity(&mut cloud);
    cloud.write(
        "output.cue",
        "package demo\nimport \"pravo.dev/pravo\"\nid: pravo.#Output & {value: db.id}\n",
    );
    cloud.pravo("apply --auto-approve").succeeds();
    let clear = cloud.state(".");
    encrypt_for(&cloud, RECIPIENTS);
    cloud.pravo("state rekey").succeeds();
    cloud.declare(CHANGED);
    let sealed = cloud.state(".");

    let with_body = |key: &str, body: &[u8], cause: &str| {
        cloud.write_state(".", key, body);
        assert_refused(&cloud, &NEEDING_THE_KEY[..2], key);
        assert_refused(&cloud, &["plan"], cause);
        cloud.write_state(".", key, &sealed[key]);
    };
    let (db, outputs) = ("nodes/db.json", "outputs.json");
    for (key, field) in [
        (db, "sealed"),
        (db, "holder"),
        (outputs, "sealed"),
        ("meta.json", "proof"),
    ] {
        let cause = if key == outputs {
            "was changed"
        } else {
            "checksum"
        };
        with_body(key, &changed_in(&sealed[key], field), cause);
    }
    with_body(db, &sealed["nodes/web.json"], "it holds the node web");
    with_body(
        db,
        &renamed(&sealed["nodes/web.json"], "db"),
        "belongs in another place",
    );
    with_body(outputs, &sealed["snapshot"], "belongs in another place");
    for key in [db, outputs] {
        with_body(
            key,
            &clear[key],
            "it is in the clear, and the state is encrypted",
        );
    }
    cloud.pravo("apply --auto-approve").succeeds();
}

/// `body` with one other byte in the string `field`.
fn changed_in(body: &[u8], field: &str) -> Vec<u8> {
    let start = format!("\"{field}\":\"");
    let at = String::from_utf8_lossy(body).find(&start).unwrap() + start.len() + 4;
    let mut body = body.to_vec();
    body[at] = if body[at] == b'A' { b'B' } else { b'A' };
    body
}

/// A sealed node under another address, with the checksum that a forger would give it.
fn renamed(body: &[u8], address: &str) -> Vec<u8> {
    use sha2::{Digest, Sha256};
    let mut node: serde_json::Value = serde_json::from_slice(body).unwrap();
    node.as_object_mut().unwrap().shift_remove("check");
    node["addr"] = address.into();
    let json = format!("{node}\n");
    let check = hex::encode(&Sha256::digest(&json)[..16]);
    format!("{{\"check\":\"{check}\",{}", &json[1..]).into_bytes()
}

#[test]
fn a_changed_or_clear_plan_is_refused() {
    let mut cloud = Cloud::new(Backend::Directory, CHAIN);
    cloud.pravo("plan --out clear.plan").succeeds();
    set_identity(&mut cloud);
    encrypt_for(&cloud, RECIPIENTS);
    assert_refused(&cloud, &["apply clear.plan"], "clear.plan is in the clear");
    cloud.pravo("plan --out change.plan").succeeds();
    let changed = changed_in(cloud.read("change.plan").as_bytes(), "sealed");
    cloud.write("changed.plan", changed);
    assert_refused(&cloud, &["apply changed.plan"], "changed.plan is damaged");
    cloud.pravo("apply change.plan").succeeds();
}

fn parts_takeover_and_recovery_work(backend: Backend) {
    let things = [("net", ""), ("a", "value: net.id"), ("b", "value: net.id")];
    let mut cloud = encrypted(backend, &things);
    cloud.set_variable("PRAVO_LEASE", "3s");
    cloud.pravo("plan --out change.plan").succeeds();
    let parts = [1, 2].map(|part| cloud.spawn(&format!("apply change.plan --part {part}/2")));
    for part in parts {
        part.finish().succeeds();
    }
    assert_eq!(
        (marks(&cloud, "change.plan"), cloud.started("create net")),
        (3, 1)
    );

    cloud.declare(&[things[0], ("a", r#"value: "2""#), things[2]]);
    let killed = cloud.spawn_held("apply --auto-approve", &["update a"], "");
    killed.signal(Signal::KILL);
    cloud.inject("update a", "");
    let taking_over = cloud.pravo("apply --auto-approve --lock-timeout 30s");
    taking_over.succeeds().mentions("1 changed");

    cloud.declare(&[things[0], things[1], ("b", r#"value: "3""#), ("c", "")]);
    cloud.pravo("plan --out change.plan").succeeds();
    let robbed = cloud.spawn_held("apply change.plan --only c", &["create c"], "");
    let keyless = |command: &str| cloud.shell(&format!("env -u PRAVO_AGE_KEY pravo {command}"));
    keyless("state locks")
        .succeeds()
        .mentions("c  (creation in flight");
    keyless("state unlock c --force")
        .succeeds()
        .mentions(&unknown("creation", "c"));
    cloud.release("create c");
    robbed.finish().exits(4).mentions("pravo state recover");
    cloud.pravo("state rekey").succeeds();
    cloud
        .pravo("state recover --auto-approve")
        .succeeds()
        .mentions("Recovered c");
    assert_recorded(&cloud, &["a", "b", "c", "net"]);
    cloud.pravo("state show c").succeeds().mentions("c-1");
}

fn a_state_is_encrypted_rotated_and_decrypted(backend: Backend) {
    let mut cloud = Cloud::new(backend, CHAIN);
    cloud.pravo("apply --auto-approve").succeeds();
    let is_sealed = |cloud: &Cloud| cloud.node("db").get("record").is_none();
    let assert_intact = |cloud: &Cloud| {
        cloud.pravo("plan --detailed-exitcode").succeeds();
        assert_unlocked(cloud);
    };

    cloud.set_variable("PHRASE", "first phrase");
    encrypt_for(&cloud, r#"passphrase_env: "PHRASE""#);
    assert_refused(
        &cloud,
        &["plan"],
        "to encrypt it, run \"pravo state rekey\"",
    );
    cloud.pravo("state rekey").succeeds().mentions("2 records");
    assert!(is_sealed(&cloud));

    cloud.set_variable("PHRASE", "second phrase");
    assert_refused(&cloud, &["plan"], "the passphrase in PHRASE is wrong");
    cloud.set_variable("OLD", "first phrase");
    set_identity(&mut cloud);
    encrypt_for(
        &cloud,
        &format!(r#"{RECIPIENTS}, key_command: ["cat", "vault"]"#),
    );
    cloud.write("vault", "from the vault\n");
    let before = cloud.state(".")["nodes/db.json"].clone();
    cloud
        .pravo("state rekey --old-passphrase-env OLD")
        .succeeds()
        .mentions("a new key");
    assert_intact(&cloud);

    // Either holder opens it alone, and what the old key sealed no longer counts.
    cloud.unset_variable("PRAVO_AGE_KEY");
    assert_intact(&cloud);
    set_identity(&mut cloud);
    let current = cloud.state(".")["nodes/db.json"].clone();
    cloud.write_state(".", "nodes/db.json", &before);
    assert_refused(&cloud, &["plan"], "fails authentication");
    cloud.write_state(".", "nodes/db.json", &current);

    stop_encrypting(&cloud);
    cloud.pravo("state rekey").succeeds().mentions("Decrypted");
    assert!(!is_sealed(&cloud));
    cloud.unset_variable("PRAVO_AGE_KEY");
    assert_intact(&cloud);
}

#[test]
fn a_rekey_waits_its_turn() {
    let cloud = encrypted(Backend::Directory, CHAIN);
    let apply = cloud.spawn_held("apply --auto-approve", &["create web"], "");
    cloud.pravo("state rekey").exits(4);
    cloud.release("create web");
    apply.finish().succeeds();
    cloud.pravo("plan --detailed-exitcode").succeeds();
}

#[test]
fn a_key_that_could_not_be_had_again_encrypts_nothing() {
    let cloud = Cloud::new(Backend::Directory, CHAIN);
    for (holders, code, cause) in [
        (RECIPIENTS, 1, "there is no age identity"),
        (r#"passphrase_env: "UNSET""#, 1, "UNSET is not set"),
        (
            r#"key_command: ["false"]"#,
            1,
            "the key_command false failed",
        ),
        (r#"key_command: ["true"]"#, 1, "printed no key"),
        (
            r#"key_command: ["sh", "-c", "echo $$"]"#,
            1,
            "the same key each time",
        ),
        (
            &format!(r#"recipients: ["{IDENTITY}"]"#),
            6,
            "not an age public key",
        ),
        ("", 6, "encryption"),
    ] {
        encrypt_for(&cloud, holders);
        let outcome = cloud.pravo("apply --auto-approve");
        outcome.exits(code).mentions(cause).omits(IDENTITY);
    }
    assert_eq!(cloud.started("create db"), 0);
}

#[test]
fn a_rekey_ends_under_the_passphrase_that_was_meant() {
    let mut cloud = Cloud::new(Backend::Directory, CHAIN);
    set_identity(&mut cloud);
    cloud.set_variable("PHRASE", "first");
    encrypt_for(
        &cloud,
        &format!(r#"{RECIPIENTS}, passphrase_env: "PHRASE""#),
    );
    cloud.pravo("apply --auto-approve").succeeds();
    cloud.pravo("state pull backup").succeeds();
    cloud.set_variable("PHRASE", "second");
    assert_refused(&cloud, &["state rekey"], "give --old-passphrase-env");

    // A directory in the way of the snapshot cuts a rotation off at its last step.
    cloud.write("pravo.state/snapshot.recent/in-the-way", "");
    cloud.shell("PHRASE=first pravo state rekey").exits(1);
    std::fs::remove_dir_all(cloud.path("pravo.state/snapshot.recent")).unwrap();
    assert_refused(&cloud, &["plan"], "has not finished");
    cloud.set_variable("OLD", "first");
    cloud.unset_variable("PRAVO_AGE_KEY");
    for command in ["state rekey", "state push backup --force"] {
        cloud
            .pravo(&format!("{command} --old-passphrase-env OLD"))
            .succeeds();
        assert_recorded(&cloud, &["db", "web"]);
    }
}

#[test]
fn a_plan_opens_when_a_tag_chooses_the_passphrase() {
    let mut cloud = Cloud::new(Backend::Directory, CHAIN);
    cloud.set_variable("PHRASE_prod", "first");
    encrypt_for(
        &cloud,
        r#"_env: string @tag(env), passphrase_env: "PHRASE_\(_env)""#,
    );
    cloud.pravo("plan -t env=prod --out change.plan").succeeds();
    cloud.pravo("apply change.plan").succeeds();
}

#[test]
fn a_saved_result_survives_encryption_from_another_machine() {
    let mut cloud = Cloud::new(Backend::Directory, &CHAIN[..1]);
    let robbed = cloud.spawn_held("apply --auto-approve", &["create db"], "");
    cloud.pravo("state unlock db --force").succeeds();
    cloud.release("create db");
    robbed.finish().exits(4);
    cloud
        .pravo("plan")
        .mentions("the creation of db was saved; run \"pravo state recover\"");
    cloud.pravo("state pull backup").succeeds();

    set_identity(&mut cloud);
    encrypt_for(&cloud, RECIPIENTS);
    cloud
        .shell("mv .pravo aside && pravo state rekey && mv aside .pravo")
        .succeeds();
    cloud
        .pravo("state recover --auto-approve")
        .succeeds()
        .mentions("Recovered db");
    cloud.pravo("state pull backup --force").succeeds();
    cloud.shell("grep -r db-1 backup").exits(1);
}

#[test]
fn another_root_reads_sealed_outputs_and_no_clear_ones() {
    let mut cloud = Cloud::applied(r#"a: #Thing & {name: "a"}, id: pravo.#Output & {value: a.id}"#);
    let clear = cloud.read("pravo.state/outputs.json");
    set_identity(&mut cloud);
    encrypt_for(&cloud, RECIPIENTS);
    cloud.pravo("state rekey").succeeds();
    let reader = format!(
        r#"package reader
        import "pravo.dev/pravo"
        base: pravo.#RemoteOutputs & {{state: path: "../pravo.state", encryption: {RECIPIENTS}}}
        id: pravo.#Output & {{value: base.outputs.id}}"#
    );
    cloud.write("reader/main.cue", reader);
    cloud.pravo("-C reader plan").succeeds().mentions("a-1");
    cloud.write("pravo.state/outputs.json", clear);
    cloud
        .pravo("-C reader plan")
        .exits(1)
        .mentions("it is in the clear");
}

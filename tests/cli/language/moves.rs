//! `$from` on nodes and groups.

use pravo_harness::Backend;
use serde_json::json;

use crate::support::cloud::Cloud;
use crate::support::roots::{PAIR, applied, assert_recorded};
use crate::support::specs::{assert_settled, record};

const BEFORE: &str = r#"
    old: #Thing & {name: "a"}
    reader: #Thing & {name: "r", value: old.id}"#;

const GROUP: &str = r#"
    #Site: {
        pravo.#Movable
        db: #Thing & {name: "db"}
        web: [#Thing & {name: "web", value: db.id}]
    }
"#;

#[test]
fn a_move_renames_the_record_and_the_edges_to_it() {
    let cloud = Cloud::applied(BEFORE);
    let after = r#"
        new: "x-1": #Thing & {name: "a", $from: "old"}
        reader: #Thing & {name: "r", value: new."x-1".id}"#;
    assert_eq!(cloud.change_to(after), [""; 0]);
    assert_recorded(&cloud, &[r#"new."x-1""#, "reader"]);
    assert_eq!(
        record(&cloud, "reader")["dependencies"],
        json!([r#"new."x-1""#])
    );
    assert_settled(&cloud);
}

#[test]
fn a_rename_without_from_gets_a_hint() {
    let cloud = Cloud::applied(BEFORE);
    cloud.specify(&BEFORE.replace("old", "new"));
    cloud.pravo("plan").succeeds().mentions(
        "Hint: new looks like old under a new address; to keep the existing object, \
         add $from: \"old\" to new",
    );
}

#[test]
fn a_moved_node_can_change_in_the_same_apply() {
    let cloud = Cloud::applied(BEFORE);
    let after = r#"
        new: #Thing & {name: "b", $from: "old"}
        reader: #Thing & {name: "s", value: new.id}"#;
    assert_eq!(
        cloud.change_to(after),
        ["delete r", "delete a", "create b", "create s"]
    );
    assert_recorded(&cloud, &["new", "reader"]);
}

#[test]
fn without_an_old_record_nothing_moves() {
    let cloud = Cloud::specified("");
    let source = r#"new: #Thing & {name: "a", $from: "old"}"#;
    assert_eq!(cloud.change_to(source), ["create a"]);
}

#[test]
fn a_group_moves_its_prefix() {
    let other = r#"site2: #Thing & {name: "other"}"#;
    let cloud = Cloud::applied(&format!("{GROUP}site: #Site\n{other}"));
    let after = format!("{GROUP}sites: eu: #Site & {{$from: \"site\"}}\n{other}");
    assert_eq!(cloud.change_to(&after), [""; 0]);
    assert_recorded(&cloud, &["site2", "sites.eu.db", "sites.eu.web[0]"]);
    assert_settled(&cloud);
}

#[test]
fn a_destroy_needs_no_move_first() {
    let cloud = Cloud::applied(BEFORE);
    cloud.specify(r#"new: #Thing & {name: "a", $from: "old"}"#);
    cloud.pravo("destroy --auto-approve").succeeds();
    assert_recorded(&cloud, &[]);
}

#[test]
fn a_move_that_cannot_be_right_is_refused() {
    let cloud = Cloud::applied(&format!("{GROUP}site: #Site\n{BEFORE}"));
    let cases = [
        (
            r#"reader: #Thing & {name: "a", $from: "old"}"#,
            1,
            "reader: cannot move old here: the state has a record at both addresses",
        ),
        (
            r#"new: $fault.#Data.fault_lookup & {name: "a", $from: "old"}"#,
            1,
            "the type differs",
        ),
        (
            r#"a: #Thing & {name: "a", $from: "old"}, b: a"#,
            1,
            "moves from old too",
        ),
        (
            r#"new: {$from: "site", db: #Thing & {name: "db"}}"#,
            1,
            "would move site.web[0] to new.web[0], which is not declared",
        ),
        (
            r#"new: {$from: "site", size: 1}"#,
            6,
            "new.$from: the group is empty",
        ),
        (
            r#"old: #Thing & {name: "a", $from: "old"}"#,
            6,
            "old.$from: it names its own address",
        ),
        (
            r#"site: {$from: "site", db: #Thing & {name: "db"}}"#,
            6,
            "site.$from: it names its own address",
        ),
        (
            r#"new: {$from: string, db: #Thing & {name: "db"}}"#,
            6,
            "new.$from: must be a concrete string",
        ),
        (
            r#"new: #Thing & {name: "a", $from: "a-b"}"#,
            6,
            "is not an address",
        ),
    ];
    for (source, code, message) in cases {
        cloud.specify(source);
        cloud.pravo("plan").exits(code).mentions(message);
    }
}

#[test]
fn a_provider_may_convert_a_record_of_another_type() {
    let cloud = Cloud::applied(r#"old: #Thing & {name: "a", value: "1"}"#);
    let mut node = cloud.node("old");
    node["record"]["type"] = json!("fault_former");
    cloud.write_state(".", "nodes/old.json", node.to_string().as_bytes());
    let after = r#"new: #Thing & {name: "a", value: "2", $from: "old"}"#;
    cloud.specify(after);
    cloud.inject("update a", "fail");
    cloud.pravo("apply --auto-approve").exits(1);
    assert_eq!(record(&cloud, "new")["type"], "fault_thing");
    cloud.inject("update a", "");
    assert_eq!(cloud.change_to(after), ["update a"]);
}

#[test]
fn a_type_that_the_provider_does_not_convert_is_refused() {
    let sandbox = applied(Backend::Directory, PAIR);
    let (head, _) = PAIR.split_once("port:").unwrap();
    let pet = r#"pet: $random.#Resource.random_pet & {$from: "port"}"#;
    sandbox.write_root(".", &format!("{head}{pet}"));
    sandbox
        .pravo("plan")
        .exits(1)
        .mentions("the type differs (random_integer -> random_pet)");
}

#[test]
fn a_node_that_has_yet_to_move_is_protected_from_a_destroy() {
    let cloud = Cloud::applied(r#"a: #Thing & {name: "a"}"#);
    cloud.specify(r#"b: #Thing & {name: "a", $from: "a", $lifecycle: prevent_destroy: true}"#);
    let refused = cloud.pravo("destroy --auto-approve").exits(1);
    refused.mentions("prevent_destroy");
    assert_recorded(&cloud, &["a"]);
}

#[test]
fn a_destroy_waits_for_the_move_of_what_configures_a_provider() {
    let source = |base: &str, from: &str| {
        format!(
            r#"{base}: #Thing & {{name: "base", {from}}}
            $two: fault.#Provider & {{$path: "fault-provider", directory: "d-\({base}.id)"}}
            x: $two.#Resource.fault_thing & {{name: "x"}}"#
        )
    };
    let cloud = Cloud::applied(&source("old", ""));
    cloud.specify(&source("new", "$from: \"old\""));
    let refused = cloud.pravo("plan --destroy").exits(1);
    refused.mentions("new: it configures $two, and moves from old; apply the move first");
}

#[test]
fn a_group_can_move_under_its_old_address_and_then_shrink() {
    let (x, y) = (r#"x: #Thing & {name: "x"}"#, r#"y: #Thing & {name: "y"}"#);
    let cloud = Cloud::applied(&format!("site: {{{x}, {y}}}"));
    let moved = |members: &str| format!("site: eu: {{$from: \"site\", {members}}}");
    assert_eq!(cloud.change_to(&moved(&format!("{x}, {y}"))), [""; 0]);
    assert_eq!(cloud.change_to(&moved(x)), ["delete y"]);
}

//! `state dependents`, `state graph` and `state query`.

use pravo_harness::{Backend, Outcome};
use serde_json::{Value, json};

use crate::support::cloud::Cloud;
use crate::support::roots::json_values;

fn estate() -> Cloud {
    let things = [
        ("net", r#"value: "\\(odd) \"text\" \ufeff \u0000""#),
        ("db", r#"value: net.id, secret: "hunter2""#),
        ("web", "value: db.id"),
        ("copy", r#"settings: tier: "is \(db.secret)""#),
        ("solo", ""),
    ];
    let cloud = Cloud::new(Backend::Directory, &things);
    let outputs = r#"package demo

import "pravo.dev/pravo"

site: pravo.#Output & {value: web.id}
password: pravo.#Output & {value: db.secret, sensitive: true}
"#;
    cloud.write("outputs.cue", outputs);
    cloud.pravo("apply --auto-approve").succeeds();
    cloud
}

fn query(cloud: &Cloud, flags: &str, expression: &str) -> Outcome {
    cloud.shell(&format!("pravo state query {flags} '{expression}'"))
}

#[track_caller]
fn answer(cloud: &Cloud, expression: &str) -> Value {
    json_values(&query(cloud, "--json", expression).succeeds().stdout).remove(0)
}

#[test]
fn dependents_are_transitive() {
    let cloud = estate();
    let dependents = |arguments: &str| cloud.pravo(&format!("state dependents {arguments}"));
    dependents("net").succeeds().prints("copy\ndb\nweb");
    dependents("db --json")
        .succeeds()
        .prints(r#"["copy","web"]"#);
    dependents("solo").succeeds().prints("");
    dependents("solo --json").succeeds().prints("[]");
    let absent = dependents("absent").exits(1);
    absent.prints("Error: absent is not in the state");
}

#[test]
fn a_query_sees_resources_edges_and_outputs() {
    let cloud = estate();
    let readers = r#"[for each in edges if each.to == "db" {each.from}]"#;
    assert_eq!(answer(&cloud, readers), json!(["copy", "web"]));
    let roots = "[for each in resources if len(each.dependencies) == 0 {each.attributes.id}]";
    assert_eq!(answer(&cloud, roots), json!(["net-1", "solo-1"]));
    assert_eq!(answer(&cloud, "strings.ToUpper(outputs.site)"), "WEB-1");
    let odd = answer(&cloud, "resources.net.attributes.value");
    assert_eq!(odd, "\\(odd) \"text\" \u{feff} \0");
    let summary = query(
        &cloud,
        "",
        "{count: len(resources), type: resources.db.type}",
    );
    summary
        .succeeds()
        .prints("count: 5\ntype:  \"fault_thing\"");

    for (faulty, cause) in [
        ("resources.absent", "absent"),
        ("resorces", "reference \"resorces\" not found"),
        ("[for", "expected"),
        ("int", "int"),
    ] {
        let failed = query(&cloud, "", faulty).exits(1);
        failed.mentions("Error: the query failed:").mentions(cause);
    }
}

#[test]
fn a_query_cannot_get_at_a_secret_unless_asked() {
    let cloud = estate();
    let secrets = "[resources.db.attributes.secret, resources.copy.attributes.settings.tier, outputs.password]";
    assert_eq!(
        answer(&cloud, secrets),
        json!(vec![json!({"$sensitive": true}); 3])
    );
    query(&cloud, "", "[resources, outputs]")
        .succeeds()
        .omits("hunter2");
    let spelt = query(&cloud, "", r#""\(resources.db.attributes.secret)""#);
    spelt.exits(1).omits("hunter2");
    let shown = query(&cloud, "--show-sensitive --json", secrets).succeeds();
    assert_eq!(
        json_values(&shown.stdout),
        [json!(["hunter2", "is hunter2", "hunter2"])]
    );
}

#[test]
fn the_graph_for_graphviz_quotes_addresses_and_keeps_lone_nodes() {
    let cloud = Cloud::applied(
        r#"net: "eu-west": #Thing & {name: "net"}
        db: #Thing & {name: "db", value: net."eu-west".id}
        solo: #Thing & {name: "solo"}"#,
    );
    let lines = [
        "digraph pravo {",
        r#""db";"#,
        r#""net.\"eu-west\"";"#,
        r#""solo";"#,
        r#""db" -> "net.\"eu-west\"";"#,
    ];
    let graph = cloud.pravo("state graph --dot").succeeds();
    graph.prints(&(lines.join("\n\t") + "\n}"));
}

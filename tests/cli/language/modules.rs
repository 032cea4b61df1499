//! `pravo.#Module`: an OpenTofu module in a CUE root.

use pravo_harness::{Backend, Sandbox, tools};
use serde_json::json;

use crate::support::cloud::Cloud;
use crate::support::roots::assert_recorded;
use crate::support::specs::{actions, apply, assert_settled, assert_state_lacks, json, record};
use crate::support::tofu::edit;

const NETWORK: &str = r#"
terraform {
  required_providers {
    fault = { source = "pravo.test/pravo/fault" }
  }
}
variable "name" {
  description = "What the network is called."
  type        = string
  validation {
    condition     = var.name != "bad"
    error_message = "That is no name."
  }
}
variable "zones" {
  type    = set(string)
  default = ["a"]
}
variable "parent" {
  type    = string
  default = "none"
}
variable "secret" {
  type    = string
  default = null
}
variable "password" {
  type      = string
  default   = null
  ephemeral = true
}
resource "fault_thing" "net" {
  name     = var.name
  secret   = var.secret
  password = var.password
}
resource "fault_thing" "zone" {
  for_each = var.zones
  name     = "${var.name}-${each.key}"
  value    = "${fault_thing.net.id} ${var.parent}"
}
output "id" { value = fault_thing.net.id }
output "zones" { value = { for key, zone in fault_thing.zone : key => zone.id } }
output "secret" { value = fault_thing.net.secret }
output "password" {
  value     = var.password
  ephemeral = true
}
"#;

const NET: &str = r#"net: pravo.#Module & {source: "./network", inputs: name: "net"}"#;

fn root(body: &str) -> Cloud {
    let cloud = Cloud::new(Backend::Directory, &[]);
    cloud.write("network/main.tf", NETWORK);
    cloud.specify(body);
    cloud.pravo("init").succeeds();
    cloud
}

fn vet(sandbox: &Sandbox) {
    let mut command = sandbox.command(tools::program("cue"));
    let vetted = command.args(["vet", "-c=false"]).output().unwrap();
    assert!(vetted.status.success(), "{vetted:?}");
}

#[test]
fn each_resource_has_a_record_and_edges_follow_single_inputs_and_outputs() {
    let cloud = root(
        r#"
base: #Thing & {name: "base"}
net: pravo.#Module & {source: "./network", inputs: {name: "net", parent: base.id, zones: ["a"]}}
web: #Thing & {name: "web", value: net.outputs.id}
last: #Thing & {name: "last", $depends_on: [net]}
zones: pravo.#Output & {value: net.outputs.zones}"#,
    );
    vet(&cloud);
    cloud.pravo("plan --out p").succeeds().mentions("5 to add");
    cloud.pravo("apply p").succeeds();
    assert_eq!(json(&cloud, "output"), json!({"zones": {"a": "net-a-1"}}));
    assert_eq!(cloud.thing("net-a-1")["value"], "net-1 base-1");
    let (net, zone) = ("net.fault_thing.net", r#"net.fault_thing.zone["a"]"#);
    for (addr, edges) in [
        (net, json!([])),
        (zone, json!(["base", net])),
        ("web", json!([net])),
        ("last", json!(["base", net, zone])),
    ] {
        let found = record(&cloud, addr)["dependencies"].take();
        assert_eq!(
            json!(found.as_array().cloned().unwrap_or_default()),
            edges,
            "{addr}"
        );
    }
    assert_settled(&cloud);

    edit(&cloud, "main.cue", r#"["a"]"#, r#"["a", "b-c"]"#);
    let added = r#"net.fault_thing.zone["b-c"]"#;
    assert_eq!(actions(&cloud, ""), [format!("create {added}")]);
    apply(&cloud);
    let replaced = actions(&cloud, &format!("--replace {added}"));
    assert_eq!(replaced, [format!("replace {added}")]);
    cloud.specify("");
    apply(&cloud);
    assert_recorded(&cloud, &[]);
}

#[test]
fn results_decide_which_nodes_there_are_on_both_sides() {
    let cloud = root(r#"base: #Thing & {name: "base"}"#);
    let body = r#"
base: #Thing & {name: "base"}
net: pravo.#Module & {source: "./network", inputs: {name: "net", zones: [base.id]}}
hosts: {for key, id in net.outputs.zones {(key): #Thing & {name: "host", value: id}}}
next: pravo.#Module & {source: "./network", inputs: {name: "next", parent: net.outputs.zones["base-1"]}}"#;
    cloud.specify(body);
    cloud
        .pravo("validate")
        .succeeds()
        .mentions("was not checked");
    let refused = cloud.pravo("plan").exits(6);
    refused
        .mentions("in the module net")
        .mentions("Invalid for_each");
    cloud.pravo("apply --auto-approve --target base").succeeds();
    cloud.pravo("plan --out p").succeeds().mentions("5 to add");
    for part in ["1/2", "2/2"] {
        cloud.pravo(&format!("apply p --part {part}")).succeeds();
    }
    assert_eq!(cloud.thing("host-1")["value"], "net-base-1-1");
    assert_eq!(cloud.thing("next-a-1")["value"], "next-1 net-base-1-1");
    assert_settled(&cloud);
}

#[test]
fn secrets_cross_in_both_directions_and_stay_with_their_own_values() {
    let body = r#"
token: pravo.#SecretEnv & {name: "TOKEN"}
vault: #Thing & {name: "vault", secret: "swordfish-1234"}
net: pravo.#Module & {
	source: "./network"
	inputs: {name: "net", parent: vault.secret, secret: "haddock-1234", password: token.value}
}
web: #Thing & {name: "web", value: net.outputs.secret, password: net.outputs.password}
id: pravo.#Output & {value: net.outputs.id}"#;
    let mut cloud = root(body);
    cloud.set_variable("TOKEN", "never-stored-1234");
    for command in [
        "plan",
        "apply --auto-approve",
        "eval -e net.outputs",
        "state show web",
    ] {
        let shown = cloud.pravo(command).succeeds();
        shown
            .omits("swordfish")
            .omits("haddock")
            .omits("never-stored");
    }
    cloud.pravo("output").succeeds().mentions("net-1");
    cloud
        .pravo("eval -e net.outputs.id")
        .succeeds()
        .prints("\"net-1\"");
    assert_eq!(cloud.thing("web-1")["value"], "haddock-1234");
    for id in ["net-1", "web-1"] {
        assert_eq!(
            cloud.read(&format!("cloud/passwords/{id}")),
            "never-stored-1234"
        );
    }
    assert_state_lacks(&cloud, "never-stored");
    for (old, new, refusal) in [
        (
            "vault.secret",
            "token.value",
            "does not say ephemeral = true",
        ),
        (
            "net.outputs.secret",
            "net.outputs.password",
            "ephemeral values may only",
        ),
    ] {
        cloud.specify(&body.replace(old, new));
        let refused = cloud.pravo("plan").mentions(refusal).omits("never-stored");
        assert!(!refused.status.success());
    }
}

#[test]
fn validate_names_each_mistake_in_a_call_at_its_place() {
    let cloud = root(NET);
    let calls = [
        r#"inputs: {name: "net", zone: []}"#,
        r#"inputs: zones: []"#,
        r#"inputs: {name: "net", zones: "a"}"#,
        r#"inputs: name: "bad""#,
        r#"inputs: name: "net", providers: faulty: $fault"#,
        r#"inputs: name: "net", providers: fault: "$fault""#,
        r#"inputs: name: "net", $import: "fault_thing.nett": "x""#,
        r#"inputs: name: "net", version: "1""#,
    ];
    let errors = calls.map(|fields| {
        cloud.specify(&format!(
            "net: pravo.#Module & {{source: \"./network\", {fields}}}"
        ));
        cloud.pravo("validate").exits(6).text()
    });
    insta::assert_snapshot!(errors.join("\n\n"), @r#"
    Error: net.inputs.zone: the module has no such input, but it has zones:
        ./main.cue:7:72

    Error: net.inputs.name: the module requires this input:
        ./main.cue:7:31

    Error: net.inputs.zones: Unsuitable value: set of string required, but have string:
        ./main.cue:7:73

    Error: in the module net:
    network/main.tf:11:21: Invalid value for a variable
      11 |     condition     = var.name != "bad"
         |                     ^^^^^^^^^^^^^^^^^
      That is no name.

    Error: net.providers: the module takes no provider faulty:
        ./main.cue:7:31

    Error: net.providers.fault: must be one of the root's providers, such as $aws:
        ./main.cue:7:83

    Error: net: the module has no resource fault_thing.nett, but it has fault_thing.net:
        ./main.cue:7:31

    Error: ./main.cue:7:6: Invalid version
      Only a module from a registry has versions.
    "#);
}

#[test]
fn a_misspelt_output_is_an_error_and_not_an_unknown() {
    let cloud = root(&format!(
        "{NET}\nweb: #Thing & {{name: \"web\", value: net.outputs.idd}}"
    ));
    cloud.pravo("plan").exits(1).mentions("no field idd");
}

#[test]
fn what_a_call_says_is_never_passed_over() {
    let cloud = root(NET);
    for (fields, refusal) in [
        (
            r#"$depends_on: "fault_thing.net": ["x"]"#,
            "it refers to no node",
        ),
        (
            "outputs: password: int",
            "an output is not as the specification requires",
        ),
    ] {
        cloud.specify(&format!("{NET}\nnet: {fields}"));
        assert!(!cloud.pravo("plan").mentions(refusal).status.success());
    }
}

#[test]
fn the_rules_of_a_module_hold_for_records_that_are_yet_to_move_into_it() {
    let cloud = root(NET);
    let block = |name| format!("resource \"terraform_data\" \"{name}\" {{}}\n");
    cloud.write("network/more.tf", block("kept") + &block("old"));
    apply(&cloud);
    let rules = "removed {\nfrom = terraform_data.kept\nlifecycle { destroy = false }\n}\n\
                 moved {\nfrom = terraform_data.old\nto = terraform_data.new\n}\n";
    cloud.write("network/more.tf", block("new") + rules);
    cloud.specify(&format!("site: {NET}\nsite: $from: \"net\"").replace("site: net:", "site:"));
    let forgotten = "forget net.terraform_data.kept".to_owned();
    assert!(actions(&cloud, "--destroy").contains(&forgotten));
    let applied = cloud.pravo("apply --auto-approve").succeeds();
    applied.mentions("0 added, 0 changed, 0 destroyed");
    let listed = cloud.pravo("state list").succeeds();
    listed.mentions("site.terraform_data.new").omits("kept");
}

#[test]
fn schema_lists_the_inputs_and_the_outputs() {
    let described = root(NET).pravo("schema ./network").succeeds();
    insta::assert_snapshot!(described.text(), @r#"
    source: "./network"

    inputs: {
    	// What the network is called.
    	// string
    	name!: _
    	// string, by default "none"
    	parent?: _
    	// string
    	password?: _
    	// string, by default null
    	secret?: _
    	// set(string), by default ["a"]
    	zones?: _
    }

    outputs: {
    	id:       _
    	password: _
    	secret:   _
    	zones:    _
    }
    "#);
}

#[test]
fn of_several_providers_the_call_must_choose_one() {
    let other = r#"$other: fault.#Provider & {$path: "fault-provider", directory: "elsewhere"}"#;
    let cloud = root(&format!("{other}\n{NET}"));
    let refused = cloud.pravo("plan").exits(6);
    refused.mentions("say which of $fault, $other the module gets as fault");
    edit(
        &cloud,
        "main.cue",
        "inputs:",
        "providers: fault: $other, inputs:",
    );
    apply(&cloud);
    assert!(cloud.exists("elsewhere/things/net-1.json"));
}

#[test]
fn instructions_reach_inside() {
    let cloud =
        root(r#"old: #Thing & {name: "net"}, lost: #Thing & {name: "net-a", value: "net-1 none"}"#);
    apply(&cloud);
    cloud.pravo("state rm lost").succeeds();
    let (net, zone) = ("net.fault_thing.net", r#"net.fault_thing.zone["a"]"#);
    cloud.specify(
        r##"
first: #Thing & {name: "first"}
net: pravo.#Module & {
	source: "./network"
	inputs: name: "net"
	$from: "fault_thing.net": "old"
	$import: #"fault_thing.zone["a"]"#: "net-a-1"
	$depends_on: "fault_thing.zone": [first]
}"##,
    );
    vet(&cloud);
    cloud
        .pravo("apply --auto-approve")
        .succeeds()
        .mentions("1 added, 0 changed, 0 destroyed");
    assert_recorded(&cloud, &["first", net, zone]);
    assert_eq!(record(&cloud, zone)["dependencies"], json!(["first", net]));

    cloud.specify(&format!(
        "first: #Thing & {{name: \"first\"}}\nsite: {NET}\nsite: net: $from: \"net\""
    ));
    cloud
        .pravo("apply --auto-approve")
        .succeeds()
        .mentions("0 added, 0 changed, 0 destroyed");
    assert_recorded(
        &cloud,
        &["first", &format!("site.{net}"), &format!("site.{zone}")],
    );
}

#[test]
fn an_edit_to_a_module_makes_a_plan_stale_and_a_rebase_sees_through_it() {
    let body = r#"
base: #Thing & {name: "base"}
net: pravo.#Module & {source: "./network", inputs: {name: "net", parent: base.id}}
web: #Thing & {name: "web", value: net.outputs.id}"#;
    let cloud = root(body);
    cloud.pravo("plan --out p").succeeds();
    cloud.write("network/more.tf", "# Nothing yet.\n");
    cloud.pravo("apply p").exits(3).mentions("network/more.tf");
    for (file, old, new) in [
        ("main.cue", "base.id", "base.output"),
        (
            "network/main.tf",
            "value = fault_thing.net.id }",
            "value = fault_thing.net.output }",
        ),
    ] {
        edit(&cloud, file, old, new);
        cloud.pravo("apply p --rebase").exits(3);
        edit(&cloud, file, new, old);
    }
    cloud.pravo("apply p --rebase").succeeds();
    assert_settled(&cloud);
}

#[test]
fn a_state_moves_from_an_hcl_root_and_no_object_changes() {
    let sandbox = Sandbox::new(Backend::Directory);
    let pets = r#"
variable "names" { type = set(string) }
resource "random_pet" "pet" { for_each = var.names }
resource "terraform_data" "all" { input = toset([for pet in random_pet.pet : pet.id]) }
output "all" { value = terraform_data.all.output }
"#;
    sandbox.write("pets/main.tf", pets);
    let call = "module \"pets\" {\nsource = \"./pets\"\nnames = [\"a\", \"b\"]\n}\n";
    sandbox.write(
        "main.tf",
        format!("{call}output \"all\" {{ value = module.pets.all }}"),
    );
    sandbox.pravo("init").succeeds();
    apply(&sandbox);
    let before = json(&sandbox, "output");

    std::fs::remove_file(sandbox.path("main.tf")).unwrap();
    sandbox.write(
        "main.cue",
        r#"package demo

import "pravo.dev/pravo"

pets: pravo.#Module & {source: "./pets", inputs: names: ["a", "b"], $from: "module.pets"}
all: pravo.#Output & {value: pets.outputs.all}
"#,
    );
    sandbox.pravo("init").succeeds();
    let moved = sandbox.pravo("apply --auto-approve").succeeds();
    moved.mentions("0 added, 0 changed, 0 destroyed");
    let pet = |key| format!("pets.random_pet.pet[\"{key}\"]");
    assert_recorded(&sandbox, &[&pet("a"), &pet("b"), "pets.terraform_data.all"]);
    assert_eq!(json(&sandbox, "output"), before);
    assert_settled(&sandbox);
    let state = sandbox.pravo("show --tofu-json").succeeds();
    state.mentions(r#""address":"module.pets.terraform_data.all""#);
    sandbox
        .pravo("destroy --auto-approve")
        .succeeds()
        .mentions("3 destroyed");
}

#[test]
fn what_a_module_depends_on_must_be_a_list() {
    for value in [r#""base""#, "base", r#"{"terraform_data.d": "base"}"#] {
        let sandbox = Sandbox::new(Backend::Directory);
        sandbox.write("part/main.tf", r#"resource "terraform_data" "d" {}"#);
        let root = format!(
            r#"package root
import "pravo.dev/pravo"
base: pravo.#Env & {{name: "HOME"}}
m: pravo.#Module & {{source: "./part", $depends_on: {value}}}"#
        );
        sandbox.write_root(".", &root);
        (sandbox.shell("pravo init && pravo validate").exits(6)).mentions("must be a list");
    }
}

//! What edits to a root lead to, with OpenTofu's own plan as the expected value.

use crate::support::twins::Twins;

const PART: &str = r#"
variable "name" { default = "x" }
resource "terraform_data" "it" { input = var.name }
output "name" { value = terraform_data.it.output }
"#;

fn twins(first: &str) -> Twins {
    let twins = Twins::new(&[("main.tf", first), ("part/main.tf", PART)]);
    twins.step(first);
    twins
}

#[test]
fn moved_blocks_chain_and_take_whole_modules_along() {
    let calls = r#"
module "old" { source = "./part" }
module "new" { source = "./part" }
"#;
    let twins = Twins::new(&[("main.tf", calls), ("part/main.tf", PART)]);
    twins.step(
        r#"
resource "terraform_data" "a" { count = 2 }
resource "terraform_data" "lone" { input = "x" }
module "old" { source = "./part" }
"#,
    );
    let actions = twins.step(
        r#"
resource "terraform_data" "c" { for_each = toset(["one"]) }
module "new" {
  source   = "./part"
  for_each = toset(["k", "l"])
}
moved {
  from = terraform_data.b[1]
  to   = terraform_data.c["one"]
}
moved {
  from = terraform_data.a
  to   = terraform_data.b
}
moved {
  from = module.old
  to   = module.new["k"]
}
moved {
  from = terraform_data.lone
  to   = module.new["l"].terraform_data.it
}
"#,
    );
    assert_eq!(
        actions,
        [
            "delete terraform_data.a[0]",
            r#"move module.old.terraform_data.it and no-op module.new["k"].terraform_data.it"#,
            r#"move terraform_data.a[1] and no-op terraform_data.c["one"]"#,
            r#"move terraform_data.lone and no-op module.new["l"].terraform_data.it"#,
        ]
    );
}

#[test]
fn a_null_resource_moves_to_terraform_data() {
    let required = "terraform {\n required_providers {\n null = {}\n }\n}\n";
    let twins = twins(&format!(r#"{required}resource "null_resource" "a" {{}}"#));
    let actions = twins.step(&format!(
        r#"{required}resource "terraform_data" "a" {{}}
moved {{
  from = null_resource.a
  to   = terraform_data.a
}}"#
    ));
    assert_eq!(actions, ["move null_resource.a and no-op terraform_data.a"]);
}

#[test]
fn a_removed_block_forgets_a_file_and_leaves_it_on_the_disk() {
    let twins = twins(
        r#"
resource "local_file" "kept" {
  filename = "kept.txt"
  content  = "x"
  lifecycle { prevent_destroy = true }
}
resource "local_file" "other" {
  filename = "other.txt"
  content  = local_file.kept.id
}"#,
    );
    let actions = twins.step(
        r#"
terraform {
  required_providers {
    local = {}
  }
}
removed {
  from = local_file.kept
  lifecycle { destroy = false }
}"#,
    );
    assert_eq!(
        actions,
        ["delete local_file.other", "forget local_file.kept"]
    );
    assert!(twins.sandbox.exists("kept.txt") && !twins.sandbox.exists("other.txt"));
    twins
        .sandbox
        .pravo("state list")
        .succeeds()
        .omits("local_file");
}

#[test]
fn import_blocks_adopt_each_instance() {
    let root = r#"
locals { known = { a = 15, b = 16 } }
import {
  for_each = local.known
  to       = random_integer.port[each.key]
  id       = "${each.value},1,50"
}
resource "random_integer" "port" {
  for_each = toset(["a", "b", "c"])
  min      = 1
  max      = 50
}
output "a" { value = random_integer.port["a"].result }"#;
    let twins = Twins::new(&[("main.tf", root)]);
    assert_eq!(
        twins.step(root),
        [
            "create output.a",
            r#"create random_integer.port["c"]"#,
            r#"import 15,1,50 and no-op random_integer.port["a"]"#,
            r#"import 16,1,50 and no-op random_integer.port["b"]"#,
        ]
    );
    twins.sandbox.pravo("output a").prints("15");
}

#[test]
fn a_trigger_fires_only_for_the_part_that_it_names() {
    let root = |a: u8, b: u8, more: &str| {
        format!(
            r#"
resource "terraform_data" "source" {{ input = {{ a = {a}, b = {b} }} }}
resource "terraform_data" "follower" {{
  lifecycle {{ replace_triggered_by = [terraform_data.source.input.a{more}] }}
}}"#
        )
    };
    let twins = twins(&root(1, 1, ""));
    assert_eq!(
        twins.step(&root(1, 2, "")),
        ["update terraform_data.source"]
    );
    assert_eq!(
        twins.step(&root(2, 2, "")),
        [
            "delete+create terraform_data.follower",
            "update terraform_data.source"
        ]
    );
    let added = root(2, 2, ", terraform_data.new") + "\nresource \"terraform_data\" \"new\" {}";
    assert_eq!(twins.step(&added), ["create terraform_data.new"]);
}

#[test]
fn a_read_waits_for_what_it_names_and_not_for_what_a_local_hides() {
    let root = |version: u8| {
        format!(
            r#"
resource "terraform_data" "a" {{ input = {version} }}
locals {{ id = terraform_data.a.id }}
data "null_data_source" "direct" {{ inputs = {{ id = terraform_data.a.id }} }}
data "null_data_source" "hidden" {{ inputs = {{ id = local.id }} }}
data "null_data_source" "ordered" {{ depends_on = [module.m] }}
module "m" {{
  source = "./part"
  name   = {version}
}}"#
        )
    };
    assert_eq!(
        twins(&root(1)).step(&root(2)),
        [
            "read data.null_data_source.direct",
            "read data.null_data_source.ordered",
            "update module.m.terraform_data.it",
            "update terraform_data.a",
        ]
    );
}

#[test]
fn instances_may_depend_on_data_and_on_applied_results() {
    let root = |count: &str| {
        format!(
            r#"
data "local_file" "names" {{ filename = "names.txt" }}
module "m" {{
  source   = "./part"
  for_each = toset(split(",", data.local_file.names.content))
  name     = each.key
}}
resource "terraform_data" "size" {{ input = 2 }}
resource "terraform_data" "late" {{
  count = {count}
  input = [for m in module.m : m.name]
}}
output "late" {{ value = terraform_data.late[*].output }}"#
        )
    };
    let files = [
        ("main.tf", &*root("0")),
        ("part/main.tf", PART),
        ("names.txt", "a,b"),
    ];
    let twins = Twins::new(&files);
    twins.write("main.tf", &root("terraform_data.size.output"));
    let refused = twins.sandbox.pravo("plan").exits(6);
    refused
        .mentions("main.tf:10:11: Invalid count")
        .mentions("known only after an apply");
    twins.step(&root("0"));
    twins.write("names.txt", "b,c");
    assert_eq!(
        twins.step(&root("terraform_data.size.output")),
        [
            r#"create module.m["c"].terraform_data.it"#,
            "create terraform_data.late[0]",
            "create terraform_data.late[1]",
            r#"delete module.m["a"].terraform_data.it"#,
            "update output.late",
        ]
    );
}

#[test]
fn a_value_keeps_its_type_in_a_record() {
    let root = |value: &str| {
        format!(
            r#"
resource "terraform_data" "a" {{ input = {value} }}
output "same" {{ value = terraform_data.a.output == toset(["x"]) }}
output "null" {{ value = null }}"#
        )
    };
    let twins = twins(&root(r#"toset(["x"])"#));
    twins.sandbox.pravo("output").prints("same = true");
    assert_eq!(
        twins.step(&root(r#"tolist(["x"])"#)),
        ["update output.same", "update terraform_data.a"]
    );
}

#[test]
fn a_byte_order_mark_and_crlf_give_what_opentofu_gives() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let root = windows(
        r#"variable "v" {}
# A comment.
output "all" {
  value = [var.v, file("t.txt"), templatefile("t.txt", {}), <<-EOT
    one
      two
    EOT
  ]
}
"#,
    );
    let (values, text) = (windows("v = <<EOT\nx\nEOT\n"), windows("a\n${1}\n"));
    let twins = Twins::new(&[
        ("main.tf", &root),
        ("terraform.tfvars", &values),
        ("t.txt", &text),
    ]);
    twins.step(&root);
    let theirs = crate::support::tofu::run(&twins.sandbox, "output -json all").stdout;
    let ours = twins.sandbox.pravo("output all --json").succeeds().stdout;
    let [ours, theirs] = [ours, theirs].map(|text| crate::support::roots::json_values(&text));
    assert_eq!(ours, theirs);
    assert_eq!(ours[0][3], "one\r\n  two\r\n");
}

#[test]
fn a_provider_may_be_called_null_and_an_unknown_id_is_not_null() {
    let text = r#"
provider "null" {
  alias    = "by"
  for_each = toset(["a", "b"])
}
resource "terraform_data" "first" {}
resource "null_resource" "a" {
  for_each = toset(terraform_data.first.id != null ? ["a"] : [])
  provider = null.by[each.key]
}"#;
    assert_eq!(
        Twins::new(&[("main.tf", text)]).step(text),
        [
            r#"create null_resource.a["a"]"#,
            "create terraform_data.first"
        ]
    );
}

#[test]
fn a_resource_that_gains_count_moves_when_its_module_gets_a_key() {
    let twins = twins(r#"module "m" { source = "./part" }"#);
    twins.write(
        "part/main.tf",
        "resource \"terraform_data\" \"it\" {\n count = 1\n input = \"x\"\n}",
    );
    let actions = twins.step(
        r#"
module "m" {
  source   = "./part"
  for_each = { k = 1 }
}
moved {
  from = module.m
  to   = module.m["k"]
}"#,
    );
    let moved = r#"move module.m.terraform_data.it and no-op module.m["k"].terraform_data.it[0]"#;
    assert_eq!(actions, [moved]);
}

#[test]
fn a_move_or_a_trigger_that_can_have_no_effect_is_warned_of() {
    let twins = twins("resource \"terraform_data\" \"a\" {}\nresource \"terraform_data\" \"b\" {}");
    twins.write(
        "main.tf",
        r#"
resource "terraform_data" "keyed" { for_each = { key = 1 } }
resource "terraform_data" "b" {
  lifecycle { replace_triggered_by = [terraform_data.keyed["typo"]] }
}
moved {
  from = terraform_data.a
  to   = terraform_data.b
}"#,
    );
    (twins.sandbox.pravo("plan").succeeds())
        .mentions("terraform_data.a is destroyed and not moved, because terraform_data.b")
        .mentions(r#"names terraform_data.keyed["typo"], which is not declared"#);
}

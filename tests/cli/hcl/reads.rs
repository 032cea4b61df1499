//! When a data source is read, with OpenTofu's own plan as the expected value.

use crate::support::twins::Twins;

/// Plans `rest` once `local_file.a` is about to change, and returns the actions.
fn after_an_edit(rest: &str) -> Vec<String> {
    let root = |content: &str| {
        let file = format!("filename = \"a.txt\"\n content = \"{content}\"");
        format!("resource \"local_file\" \"a\" {{\n {file}\n}}\n{rest}")
    };
    let twins = Twins::new(&[
        ("main.tf", &root("one")),
        ("part/main.tf", "variable \"v\" {}"),
        ("fixed.txt", "fixed"),
    ]);
    twins.step(&root("one"));
    twins.step(&root("two"))
}

#[test]
fn one_with_a_condition_waits_for_all_that_its_inputs_depend_on() {
    let actions = after_an_edit(
        r#"
resource "terraform_data" "b" {
  input      = "a.txt"
  depends_on = [local_file.a]
}
data "local_file" "d" {
  filename = terraform_data.b.output
  lifecycle {
    postcondition {
      condition     = self.content != ""
      error_message = "It is empty."
    }
  }
}
resource "terraform_data" "r" { input = data.local_file.d.content }"#,
    );
    assert!(actions.contains(&"update terraform_data.r".to_owned()));
}

#[test]
fn a_module_with_no_instances_passes_on_the_edges_of_its_inputs() {
    let actions = after_an_edit(
        r#"
module "m" {
  source = "./part"
  count  = 0
  v      = local_file.a.id
}
data "local_file" "d" {
  filename   = "fixed.txt"
  depends_on = [module.m]
}"#,
    );
    assert!(actions.contains(&"read data.local_file.d".to_owned()));
}

#[test]
fn naming_another_data_source_in_depends_on_puts_nothing_off() {
    let actions = after_an_edit(
        r#"
data "local_file" "first" {
  filename   = "a.txt"
  depends_on = [local_file.a]
}
data "local_file" "second" {
  filename   = "fixed.txt"
  depends_on = [data.local_file.first]
}
resource "terraform_data" "r" { triggers_replace = data.local_file.second.id }"#,
    );
    assert_eq!(
        actions,
        ["delete+create local_file.a", "read data.local_file.first"]
    );
}

#[test]
fn a_provider_that_is_configured_with_a_random_value_still_reads() {
    let root = r#"
provider "tls" {
  proxy {
    url      = "http://127.0.0.1:1"
    username = "ci-${uuid()}"
  }
}
resource "tls_private_key" "key" { algorithm = "ED25519" }
data "tls_public_key" "d" { private_key_openssh = tls_private_key.key.private_key_openssh }
resource "terraform_data" "r" { triggers_replace = data.tls_public_key.d.id }"#;
    let twins = Twins::new(&[("main.tf", root)]);
    twins.step(root);
    assert_eq!(twins.step(root), [""; 0]);
    twins.sandbox.pravo("drift").succeeds();
}

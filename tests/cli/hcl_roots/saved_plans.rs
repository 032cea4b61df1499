//! A saved plan carries its variables to another runner, but not the secret ones.

use std::fs;

use pravo_harness::Sandbox;
use serde_json::json;

use super::{recorded_output, root};

const PLAIN: &str = r#"
variable "a" { default = "default" }
variable "b" { default = "default" }
variable "c" { default = "default" }
variable "d" { default = "default" }
resource "terraform_data" "r" { input = [var.a, var.b, var.c, var.d, terraform.workspace] }
output "o" { value = terraform_data.r.output }
"#;

const SECRETS: &str = r#"
variable "password" {
  sensitive = true
  default   = ""
}
variable "token" {
  ephemeral = true
  default   = ""
}
resource "terraform_data" "r" { input = nonsensitive(length(var.password)) }
output "o" { value = terraform_data.r.output }
"#;

fn runner(main: &str, planner: &Sandbox) -> Sandbox {
    let runner = root(main);
    runner.write("p", planner.read("p"));
    runner
}

#[test]
fn another_runner_needs_no_flag_and_its_environment_changes_nothing() {
    let mut planner = root(PLAIN);
    planner.set_variable("TF_VAR_a", "environment");
    planner.write("b.tfvars", "b = { n = 0.1, s = \"$${x}\" }");
    (planner.pravo("plan --out p --var-file b.tfvars --var c=flag --workspace eu")).succeeds();

    let mut runner = runner(PLAIN, &planner);
    runner.set_variable("TF_VAR_a", "other");
    runner.set_variable("TF_VAR_d", "other");
    for flags in ["--var c=other", "--var d=other", "--workspace us"] {
        (runner.pravo(&format!("apply p {flags}")).exits(6)).mentions("the plan was made");
    }
    runner
        .pravo("show p")
        .succeeds()
        .omits("Warning: this")
        .omits("cannot tell");
    runner.pravo("apply p --var c=flag").succeeds();
    assert_eq!(
        recorded_output(&runner, "--workspace eu"),
        json!(["environment", {"n": 0.1, "s": "${x}"}, "flag", "default", "eu"])
    );
}

#[test]
fn an_automatic_file_is_part_of_the_root() {
    let sandbox = root(PLAIN);
    sandbox.write("a.auto.tfvars", "a = 1");
    sandbox.pravo("plan --out p").succeeds();
    sandbox.write("a.auto.tfvars", "a = 2");
    sandbox.pravo("apply p").exits(3).mentions("a.auto.tfvars");
}

#[test]
fn a_secret_must_be_given_again_and_only_an_ephemeral_one_may_differ() {
    let planner = root(SECRETS);
    (planner.pravo("plan --out p --var password=hush-one --var=token=hush-two")).succeeds();
    assert!(!planner.read("p").contains("hush"));

    let mut runner = runner(SECRETS, &planner);
    (runner.pravo("apply p --var token=t").exits(6)).mentions("TF_VAR_password");
    runner.set_variable("TF_VAR_password", "hush-uno");
    (runner.pravo("apply p --var token=t").exits(6))
        .mentions("\"password\" has another value")
        .omits("hush");
    runner.set_variable("TF_VAR_password", "hush-one");
    runner.pravo("apply p").exits(6).mentions("TF_VAR_token");
    assert!(!runner.exists("pravo.state"));
    runner.pravo("apply p --var token=hush-new").succeeds();
    assert_eq!(recorded_output(&runner, ""), json!(8));
    let stored = runner
        .state(".")
        .into_values()
        .flatten()
        .collect::<Vec<_>>();
    assert!(!String::from_utf8_lossy(&stored).contains("hush"));
}

#[test]
fn a_secret_is_looked_for_in_the_file_that_gave_it() {
    let sandbox = root(SECRETS);
    sandbox.write("secret.tfvars", "password = \"hush\"");
    sandbox
        .pravo("plan --out p --var-file secret.tfvars")
        .succeeds();
    assert!(!sandbox.read("p").contains("hush"));
    fs::rename(sandbox.path("secret.tfvars"), sandbox.path("away")).unwrap();
    sandbox.pravo("apply p").exits(6).mentions("give it again");
    fs::rename(sandbox.path("away"), sandbox.path("secret.tfvars")).unwrap();
    sandbox.pravo("apply p").succeeds();
}

/// Ways to read a remote output that the hash of the reader's configuration does not show.
const HIDDEN_READS: [&str; 2] = [
    r#"input = "${terraform_data.first.id}-${data.terraform_remote_state.base.outputs.v}""#,
    "provisioner \"local-exec\" {\n command = \"echo ${data.terraform_remote_state.base.outputs.v}\"\n}",
];

fn root_that_reads_a_remote_output(read: &str) -> Sandbox {
    let sandbox = root(&format!(
        r#"
data "terraform_remote_state" "base" {{
  backend = "local"
  config  = {{ path = "base/terraform.tfstate" }}
}}
resource "terraform_data" "first" {{}}
resource "terraform_data" "reader" {{
  {read}
}}"#
    ));
    publish(&sandbox, "one");
    sandbox
}

fn publish(sandbox: &Sandbox, value: &str) {
    sandbox.write(
        "base/main.tf",
        format!("output \"v\" {{ value = \"{value}\" }}"),
    );
    sandbox.pravo("-C base apply --auto-approve").succeeds();
}

#[test]
fn a_changed_remote_output_stops_a_change_that_no_hash_covers() {
    for read in HIDDEN_READS {
        let sandbox = root_that_reads_a_remote_output(read);
        sandbox.pravo("plan --out p").succeeds();
        publish(&sandbox, "two");
        (sandbox.pravo("apply p").exits(3)).mentions("it reads data.terraform_remote_state.base");
        publish(&sandbox, "one");
        sandbox.pravo("apply p").succeeds();
    }
}

fn hash_of(sandbox: &Sandbox, command: &str) -> String {
    let printed = sandbox.pravo(command).succeeds().text();
    let hash = (printed.lines()).find_map(|it| it.strip_prefix("Plan hash: "));
    hash.unwrap().to_owned()
}

#[test]
fn an_approval_by_hash_does_not_cover_another_remote_output() {
    let through_another_state = "input = data.terraform_remote_state.later.outputs.w";
    for read in HIDDEN_READS.into_iter().chain([through_another_state]) {
        let sandbox = root_that_reads_a_remote_output(read);
        sandbox.write(
            "more.tf",
            r#"
resource "terraform_data" "seed" {}
data "terraform_remote_state" "later" {
  backend  = "local"
  config   = { path = "base/terraform.tfstate" }
  defaults = { w = "${terraform_data.first.id}-${data.terraform_remote_state.base.outputs.v}" }
}"#,
        );
        // A hash covers what may be secret only once there is a state.
        (sandbox.pravo("apply --auto-approve --target terraform_data.seed")).succeeds();
        let hash = hash_of(&sandbox, "plan");
        assert_eq!(hash_of(&sandbox, "plan --out p"), hash);
        let approved = format!("apply --check {hash}");
        publish(&sandbox, "two");
        sandbox.pravo(&approved).exits(3).mentions(&hash);
        publish(&sandbox, "one");
        sandbox.pravo(&approved).succeeds().mentions("2 added");
    }
}

#[test]
fn an_approval_by_hash_does_not_cover_what_is_published_while_the_apply_waits() {
    for read in HIDDEN_READS {
        let sandbox = root_that_reads_a_remote_output(read);
        sandbox.write("seed.tf", r#"resource "terraform_data" "seed" {}"#);
        (sandbox.pravo("apply --auto-approve --target terraform_data.seed")).succeeds();
        let hash = hash_of(&sandbox, "plan --reserve 1h --actor reviewer");
        let mut apply = sandbox.spawn(&format!("apply --check {hash} --lock-timeout 5m"));
        apply.wait_for_output("Waiting: ");
        publish(&sandbox, "two");
        (sandbox.pravo("state unlock terraform_data.first")).succeeds();
        (sandbox.pravo("state unlock terraform_data.reader")).succeeds();
        (apply.finish().exits(3)).mentions("it reads data.terraform_remote_state.base");
    }
}

#[test]
fn a_remote_state_that_waits_for_a_drifted_resource_leaves_the_hash_alone() {
    let sandbox = root(
        r#"
resource "local_file" "drifting" {
  filename = "drifting"
  content  = "x"
}
data "terraform_remote_state" "base" {
  backend    = "local"
  config     = { path = "base/terraform.tfstate" }
  depends_on = [local_file.drifting]
}"#,
    );
    publish(&sandbox, "one");
    sandbox
        .shell("pravo init && pravo apply --auto-approve")
        .succeeds();
    sandbox.write(
        "reader.tf",
        r#"resource "terraform_data" "reader" { input = data.terraform_remote_state.base.outputs.v }"#,
    );
    fs::remove_file(sandbox.path("drifting")).unwrap();
    // The first plan reads the remote state before it finds the drift, which it then stores.
    let hash = hash_of(&sandbox, "plan");
    (sandbox.pravo(&format!("apply --check {hash}")).succeeds()).mentions("2 added");
}

#[test]
fn a_plain_apply_takes_the_remote_outputs_as_they_are_by_then() {
    let sandbox = root_that_reads_a_remote_output(HIDDEN_READS[0]);
    let mut apply = sandbox.spawn("apply");
    apply.wait_for_output("Enter a value");
    publish(&sandbox, "two");
    apply.type_line("yes");
    apply.finish().succeeds();
    (sandbox.pravo("state show terraform_data.reader")).mentions("-two");
}

#[test]
fn a_suggested_command_selects_the_same_state_and_shows_no_secret() {
    let sandbox = root(SECRETS);
    sandbox.write("elsewhere/file", "");
    (sandbox.pravo("plan --workspace eu --out p --reserve 1h")).succeeds();
    let elsewhere = |command: &str| sandbox.shell(&format!("cd elsewhere && {command}"));
    let locks = elsewhere("pravo -C .. state locks --workspace eu").stdout;
    let (_, clear) = locks.split_once("to clear:").unwrap();
    elsewhere(clear.lines().next().unwrap()).succeeds();
    (sandbox.pravo("state locks --workspace eu")).omits("to clear");

    let unanswered = sandbox.shell(r#"pravo apply --var "password=it's-a-secret" < /dev/null"#);
    (unanswered.mentions("the same command with --check")).omits("a-secret");
}

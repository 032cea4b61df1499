//! What happens only during an apply: late conditions, provisioners, files, time and rebasing.

use pravo_harness::{Backend, Sandbox, Signal, wait_until};

use crate::support::roots::{assert_recorded, json_values};

fn root(text: &str) -> Sandbox {
    let sandbox = Sandbox::new(Backend::Directory);
    sandbox.write("main.tf", text);
    sandbox.pravo("init").succeeds();
    sandbox
}

fn edit(sandbox: &Sandbox, old: &str, new: &str) {
    crate::support::tofu::edit(sandbox, "main.tf", old, new);
}

#[test]
fn a_failed_postcondition_keeps_the_object_and_stops_its_readers() {
    let sandbox = root(
        r#"
resource "terraform_data" "a" {
  input = "bad"
  lifecycle {
    postcondition {
      condition     = self.output == "good"
      error_message = "It is ${self.output}."
    }
  }
}
resource "terraform_data" "b" { input = terraform_data.a.id }"#,
    );
    sandbox.pravo("plan --out p").succeeds();
    for command in ["apply p", "apply p", "plan"] {
        let outcome = sandbox.pravo(command);
        assert!(!outcome.status.success(), "{command}");
        outcome
            .mentions("Postcondition failed for terraform_data.a")
            .mentions("It is bad.");
        assert_recorded(&sandbox, &["terraform_data.a"]);
    }
    sandbox.pravo("destroy --auto-approve").succeeds();
}

#[test]
fn conditions_that_no_node_reads_are_decided_after_the_apply() {
    let sandbox = root(
        r#"
resource "terraform_data" "a" { input = "x" }
check "health" {
  data "local_file" "absent" { filename = terraform_data.a.output }
  assert {
    condition     = terraform_data.a.output == "y"
    error_message = "Unhealthy."
  }
}"#,
    );
    sandbox.pravo("plan --out p").succeeds().omits("Unhealthy.");
    let applied = sandbox.pravo("apply p").succeeds();
    applied
        .mentions("Unhealthy.")
        .mentions("data.local_file.absent: Read local file");
    let planned = sandbox.pravo("plan --detailed-exitcode").succeeds();
    planned.mentions("Check failed").mentions("Unhealthy.");

    sandbox.write(
        "m/main.tf",
        r#"
variable "v" {
  validation {
    condition     = var.v == "y"
    error_message = "Not y."
  }
}"#,
    );
    edit(
        &sandbox,
        "\"x\" }",
        "\"z\" }\nmodule \"m\" {\nsource = \"./m\"\nv = terraform_data.a.output\n}",
    );
    sandbox.pravo("plan --out p").succeeds();
    let failed = sandbox.pravo("apply p");
    assert!(!failed.status.success());
    failed
        .mentions("Invalid value for a variable in module.m")
        .mentions("Not y.");
}

#[test]
fn provisioners_run_in_order_and_a_failure_taints() {
    let sandbox = root(
        r#"
variable "secret" {
  default   = "hunter22"
  sensitive = true
}
resource "terraform_data" "a" {
  for_each = toset(["k"])
  input    = "v"
  provisioner "local-exec" {
    command     = "echo made $NAME ${self.output} | tee -a log; test -e ready"
    environment = { NAME = each.key }
  }
  provisioner "local-exec" {
    command    = "echo ${var.secret} | rev; exit 3"
    on_failure = continue
  }
  provisioner "local-exec" {
    when        = destroy
    interpreter = ["sh", "-c"]
    command     = "echo gone ${each.key} ${self.output} >> log"
  }
}"#,
    );
    let failed = sandbox.pravo("apply --auto-approve").exits(1);
    (failed.mentions(r#"terraform_data.a["k"]: (local-exec) made k v"#))
        .mentions("its provisioner failed: the command ended with exit status: 1");
    sandbox.write("ready", "");
    let replaced = sandbox.pravo("apply --auto-approve").succeeds();
    (replaced
        .mentions("its creation did not finish")
        .mentions("exit status: 3"))
    .omits("hunter22")
    .omits("22retnuh");
    sandbox.pravo("plan --detailed-exitcode").succeeds();
    edit(&sandbox, r#"["k"]"#, "[]");
    sandbox.pravo("apply --auto-approve").succeeds();
    assert_eq!(sandbox.read("log"), "made k v\nmade k v\ngone k v\n");
}

#[test]
fn a_removed_block_has_its_own_provisioners_and_a_failure_keeps_the_object() {
    let sandbox = root(r#"resource "terraform_data" "a" { input = "v" }"#);
    sandbox.pravo("apply --auto-approve").succeeds();
    sandbox.write(
        "main.tf",
        r#"
removed {
  from = terraform_data.a
  lifecycle { destroy = true }
  provisioner "local-exec" {
    when    = destroy
    command = "test -e ready && echo ${self.output} > log"
  }
}"#,
    );
    sandbox.pravo("apply --auto-approve").exits(1);
    assert_recorded(&sandbox, &["terraform_data.a"]);
    sandbox.write("ready", "");
    sandbox.pravo("apply --auto-approve").succeeds();
    assert_recorded(&sandbox, &[]);
    assert_eq!(sandbox.read("log"), "v\n");
}

#[test]
fn a_runner_that_is_killed_in_a_provisioner_leaves_its_call_named() {
    let sandbox = root(
        r#"
resource "terraform_data" "a" {
  provisioner "local-exec" {
    command = "touch started; while [ ! -e go ] && [ -e started ]; do sleep 0.1; done"
  }
}"#,
    );
    let mut apply = sandbox.spawn("apply --auto-approve");
    wait_until("the command has started", || sandbox.exists("started"));
    apply.signal(Signal::KILL);
    sandbox.write("go", "");
    apply.wait_for_exit();
    sandbox.pravo("state locks").mentions("terraform_data.a");
    let again = sandbox.pravo("apply --auto-approve").succeeds();
    again
        .mentions("its creation did not finish")
        .mentions("1 added, 0 changed, 1 destroyed");
}

#[test]
fn other_provisioners_are_refused_before_anything_runs() {
    let sandbox = root("resource \"terraform_data\" \"a\" {\n provisioner \"remote-exec\" {}\n}");
    let refused = sandbox.pravo("apply --auto-approve").exits(6);
    refused
        .mentions("main.tf:2:2: Unsupported provisioner")
        .mentions("\"remote-exec\"");
    assert!(!sandbox.exists("pravo.state"));
}

#[test]
fn files_that_functions_read_are_inputs_of_a_saved_plan() {
    let sandbox = root(
        r#"
resource "terraform_data" "a" {}
resource "terraform_data" "b" {
  input = [templatefile("${path.cwd}/t.tpl", { id = terraform_data.a.id }), fileset("set", "*")]
}"#,
    );
    sandbox.write("t.tpl", "one ${id}");
    sandbox.write("set/x", "");
    sandbox.pravo("plan --out p").succeeds();
    sandbox.write("t.tpl", "two ${id}");
    sandbox.pravo("apply p").exits(3).mentions("Changed: t.tpl");
    sandbox
        .pravo("apply p --rebase")
        .exits(3)
        .mentions("terraform_data.b.input");
    sandbox.write("t.tpl", "one ${id}");
    sandbox.write("set/y", "");
    sandbox.pravo("apply p").exits(3).mentions("Changed: set");
    std::fs::remove_file(sandbox.path("set/y")).unwrap();
    sandbox.pravo("apply p").succeeds();
}

#[test]
fn the_time_of_the_plan_is_kept_and_that_of_the_apply_is_unknown_until_then() {
    let sandbox = root(
        r#"
resource "terraform_data" "a" {
  count = plantimestamp() == "" ? 0 : 1
  input = [plantimestamp(), timestamp(), uuid()]
  lifecycle { ignore_changes = [input] }
}
output "made" { value = terraform_data.a[0].output }"#,
    );
    sandbox.pravo("plan --out p").succeeds();
    let plan = json_values(&sandbox.pravo("show p --tofu-json").succeeds().stdout).remove(0);
    let change = &plan["resource_changes"][0]["change"];
    assert_eq!(
        change["after_unknown"]["input"].to_string(),
        "[false,true,true]"
    );
    sandbox.pravo("apply p").succeeds();
    let made = json_values(&sandbox.pravo("output made --json").succeeds().stdout).remove(0);
    assert_eq!(
        (&made[0], &made[0]),
        (&change["after"]["input"][0], &plan["timestamp"])
    );
    assert_eq!(made[2].as_str().unwrap().len(), 36);
    sandbox.pravo("plan --detailed-exitcode").succeeds();
}

#[test]
fn a_plan_is_rebased_only_over_edits_that_leave_its_unknowns_computed_as_they_were() {
    let text = r#"
locals {
  settings = { mine = "a", theirs = "b" }
  name     = "${local.settings.mine}-${terraform_data.base.id}"
}
resource "terraform_data" "base" {}
module "m" {
  source = "./m"
  name   = local.name
}
resource "terraform_data" "it" {
  input = module.m.name
  provisioner "local-exec" { command = "true" }
}"#;
    let module = "variable \"name\" {}\noutput \"name\" { value = upper(var.name) }";
    let sandbox = Sandbox::new(Backend::Directory);
    sandbox.write("main.tf", text);
    sandbox.write("m/main.tf", module);
    sandbox.pravo("init").succeeds();
    sandbox.pravo("plan --out p").succeeds();
    for (file, clean, old, new, cause) in [
        ("main.tf", text, "\"a\"", "\"c\"", "terraform_data.it.input"),
        ("main.tf", text, "}-$", "}_$", "terraform_data.it.input"),
        (
            "m/main.tf",
            module,
            "upper",
            "lower",
            "terraform_data.it.input",
        ),
        ("main.tf", text, "\"true\"", "\"false\"", "a provisioner"),
    ] {
        sandbox.write(file, clean.replace(old, new));
        sandbox.pravo("apply p --rebase").exits(3).mentions(cause);
        sandbox.write(file, clean);
    }
    sandbox.write(
        "main.tf",
        text.replace("\"b\"", "\"c\"") + "\nresource \"terraform_data\" \"more\" {}",
    );
    sandbox.pravo("apply p --rebase").succeeds();
    assert_recorded(&sandbox, &["terraform_data.base", "terraform_data.it"]);
}

#[test]
fn an_ephemeral_value_reaches_a_provisioner_and_no_state() {
    let sandbox = root(
        r#"
ephemeral "random_password" "p" { length = 24 }
resource "terraform_data" "a" {
  provisioner "local-exec" {
    command     = "printf %s \"$P\" > password"
    environment = { P = ephemeral.random_password.p.result }
  }
}"#,
    );
    sandbox.pravo("plan --out p").succeeds();
    let applied = sandbox.pravo("apply p").succeeds();
    let password = sandbox.read("password");
    assert_eq!(password.len(), 24);
    applied.omits(&password);
    sandbox.shell("grep -rFf password p pravo.state").exits(1);
    edit(
        &sandbox,
        "  provisioner",
        "  input = ephemeral.random_password.p.result\n  provisioner",
    );
    sandbox
        .pravo("plan")
        .exits(6)
        .mentions("main.tf:4:3: Ephemeral value not allowed");
}

#[test]
fn remote_state_reads_a_tfstate_until_there_is_a_state_of_ours() {
    let sandbox = root(
        r#"
data "terraform_remote_state" "net" {
  backend  = "local"
  config   = { path = "net/terraform.tfstate" }
  defaults = { extra = "d" }
}
resource "terraform_data" "a" { for_each = data.terraform_remote_state.net.outputs.zones }
output "extra" { value = data.terraform_remote_state.net.outputs.extra }"#,
    );
    sandbox
        .pravo("plan")
        .exits(1)
        .mentions("net/terraform.tfstate");
    sandbox.write(
        "net/terraform.tfstate",
        r#"{"version": 4, "outputs": {"zones": {"value": ["a"], "type": ["set", "string"]}}}"#,
    );
    sandbox
        .pravo("apply --auto-approve")
        .succeeds()
        .mentions(r#"extra = "d""#);
    assert_recorded(&sandbox, &[r#"terraform_data.a["a"]"#]);

    std::fs::remove_file(sandbox.path("net/terraform.tfstate")).unwrap();
    sandbox.write("net/main.tf", r#"output "zones" { value = toset(["b"]) }"#);
    sandbox
        .shell("cd net && pravo init && pravo apply --auto-approve")
        .succeeds();
    sandbox.pravo("apply --auto-approve").succeeds();
    assert_recorded(&sandbox, &[r#"terraform_data.a["b"]"#]);
}

#[test]
fn a_rebased_plan_destroys_nothing_that_the_root_now_keeps() {
    let two = "resource \"terraform_data\" \"a\" { count = 2 }";
    let protected =
        "resource \"terraform_data\" \"a\" {\ncount = 1\nlifecycle { prevent_destroy = true }\n}";
    let forgotten = "removed {\nfrom = terraform_data.a\nlifecycle { destroy = false }\n}";
    for (reviewed, merged, reason) in [
        (
            &*two.replace('2', "1"),
            protected,
            "its prevent_destroy changed",
        ),
        (
            "",
            forgotten,
            "a removed block now keeps terraform_data.a[1]",
        ),
    ] {
        let sandbox = root(two);
        sandbox.pravo("apply --auto-approve").succeeds();
        sandbox.write("main.tf", reviewed);
        sandbox.pravo("plan --out p").succeeds();
        sandbox.write("main.tf", merged);
        sandbox.pravo("apply p --rebase").exits(3).mentions(reason);
        assert_recorded(&sandbox, &["terraform_data.a[0]", "terraform_data.a[1]"]);
    }
}

#[test]
fn a_block_protects_the_instances_that_it_no_longer_has() {
    let block = |count: u8, protects: bool| {
        format!(
            "resource \"terraform_data\" \"a\" {{\ncount = {count}\n\
             lifecycle {{ prevent_destroy = {protects} }}\n}}"
        )
    };
    let sandbox = root(&block(3, false));
    sandbox.pravo("apply --auto-approve").succeeds();
    sandbox.write("main.tf", block(2, true));
    let refused = sandbox.pravo("plan");
    assert!(!refused.status.success());
    refused
        .mentions("terraform_data.a[2]")
        .mentions("prevent_destroy");
    sandbox.write("main.tf", block(3, true));
    sandbox.pravo("apply --auto-approve").succeeds();
    sandbox.write("main.tf", block(2, false));
    sandbox.pravo("plan").succeeds().mentions("1 to destroy");
}

#[test]
fn no_command_runs_but_those_that_were_reviewed() {
    for (when, flags) in [("create", ""), ("destroy", ""), ("destroy", "--destroy")] {
        let sandbox = root(&format!(
            "resource \"terraform_data\" \"a\" {{\nprovisioner \"local-exec\" {{\n\
             when = {when}\ncommand = \"${{file(\"script\")}} # one\"\n}}\n}}"
        ));
        sandbox.write("script", "true");
        sandbox.pravo("apply --auto-approve").succeeds();
        let flags = if flags.is_empty() {
            "--replace terraform_data.a"
        } else {
            flags
        };
        sandbox.pravo(&format!("plan --out p {flags}")).succeeds();
        sandbox.write("script", "touch ran");
        sandbox
            .pravo("apply p")
            .exits(3)
            .mentions("Changed: script");
        let rebase = || sandbox.pravo("apply p --rebase");
        rebase().exits(3).mentions("a provisioner changed");
        sandbox.write("script", "true");
        edit(&sandbox, "# one", "; touch ran");
        rebase().exits(3).mentions("a provisioner changed");
        edit(&sandbox, "; touch ran\"", "# one\" # as it was");
        rebase().succeeds();
        assert!(!sandbox.exists("ran"));
    }
}

/// A resource that writes `word` to the file `log` when it is created or destroyed.
fn logging(name: &str, arguments: &str, when: &str, word: &str) -> String {
    format!(
        "resource \"terraform_data\" \"{name}\" {{\n{arguments}\nprovisioner \"local-exec\" {{\n\
         when = {when}\ncommand = \"echo {word} >> log\"\n}}\n}}\n"
    )
}

#[test]
fn a_block_with_no_instances_keeps_the_order_of_those_around_it() {
    for link in [
        "depends_on = [terraform_data.n]",
        "input = try(terraform_data.n[0].id, 0)",
    ] {
        let off = "count = 0\ninput = terraform_data.z.id";
        let blocks = [("z", ""), ("n", off), ("b", link)];
        let text = blocks.map(|(name, arguments)| logging(name, arguments, "create", name));
        let sandbox = root(&text.concat());
        sandbox.pravo("apply --auto-approve").succeeds();
        assert_eq!(sandbox.read("log"), "z\nb\n");
        let graph = sandbox.pravo("state graph").succeeds();
        graph.mentions("terraform_data.b -> terraform_data.z");
    }
}

#[test]
fn an_object_that_is_moved_and_destroyed_is_taken_down_and_a_deposed_one_is_not() {
    let block = |name, keys| {
        logging(
            name,
            &format!("for_each = toset({keys})"),
            "destroy",
            "${each.key}",
        )
    };
    let sandbox = root(&block("a", r#"["k", "l"]"#));
    sandbox.pravo("apply --auto-approve").succeeds();
    let moved = "moved {\nfrom = terraform_data.a\nto = terraform_data.b\n}";
    sandbox.write("main.tf", block("b", r#"["k"]"#) + moved);
    sandbox.pravo("apply --auto-approve").succeeds();
    assert_eq!(sandbox.read("log"), "l\n");
    edit(
        &sandbox,
        "for_each",
        "lifecycle { create_before_destroy = true }\nfor_each",
    );
    (sandbox.pravo("apply --auto-approve --replace terraform_data.b"))
        .succeeds()
        .mentions("1 destroyed");
    assert_eq!(sandbox.read("log"), "l\n");
}

#[test]
fn an_ignored_secret_stays_one() {
    let sandbox = root(
        r#"
resource "terraform_data" "a" {
  input = sensitive("swordfish-1234")
  lifecycle { ignore_changes = [input] }
}"#,
    );
    sandbox.pravo("apply --auto-approve").succeeds();
    edit(
        &sandbox,
        r#"sensitive("swordfish-1234")"#,
        r#""placeholder""#,
    );
    sandbox.pravo("apply --auto-approve --full").succeeds();
    for command in ["state show terraform_data.a", "plan --destroy"] {
        sandbox.pravo(command).succeeds().omits("swordfish");
    }
    sandbox.write(
        "more.tf",
        r#"output "o" { value = terraform_data.a.input }"#,
    );
    sandbox
        .pravo("plan")
        .exits(6)
        .mentions("must say sensitive");
}

#[test]
fn a_read_that_fails_for_a_lost_object_waits_for_its_creation() {
    let sandbox = root(
        r#"
resource "local_file" "f" {
  filename = "f"
  content  = "text"
}
data "local_file" "f" { filename = local_file.f.filename }"#,
    );
    sandbox.pravo("apply --auto-approve").succeeds();
    std::fs::remove_file(sandbox.path("f")).unwrap();
    sandbox
        .pravo("apply --auto-approve")
        .succeeds()
        .mentions("1 added");
    assert_eq!(sandbox.read("f"), "text");
}

#[test]
fn a_value_too_deep_for_the_state_is_refused_before_anything_is_made() {
    let nested = |levels: usize| format!("{}1{}", "[".repeat(levels), "]".repeat(levels));
    let resource = |levels| {
        format!(
            "resource \"terraform_data\" a {{ input = {} }}\n",
            nested(levels)
        )
    };
    let output = |levels| format!("output b {{ value = {} }}\n", nested(levels));
    let sandbox = Sandbox::new(Backend::Directory);
    for root in [resource(60), output(60)] {
        sandbox.write("main.tf", root);
        let refused = sandbox.pravo("apply --auto-approve");
        refused.exits(1).mentions("nested too deeply to be stored");
    }
    sandbox.write("main.tf", resource(50) + &output(50));
    sandbox.pravo("plan --out p").succeeds();
    sandbox.pravo("apply p").succeeds().mentions("1 added");
    sandbox
        .pravo("plan --full")
        .succeeds()
        .mentions("No changes");
    sandbox.pravo("state verify").succeeds();
}

//! What override files change, with OpenTofu's own result as the expected value.

use serde_json::Value as Json;

use crate::support::tofu;
use crate::support::twins::Twins;

/// Each argument of a variable: in its declaration, in an override, in both or in neither.
#[test]
fn a_variable_has_the_value_that_opentofu_gives_it() {
    let arguments = |owner: &str| {
        let ty = format!(
            r#"type = object({{a = optional(string, "{owner}"), {owner} = optional(number, 1)}})"#
        );
        let types = ["", "type = any", &ty].map(str::to_owned);
        let all = types.into_iter().flat_map(|ty| {
            ["", "default = {}", "nullable = false"].map(|more| format!("{ty}\n{more}"))
        });
        Vec::from_iter(all)
    };
    let [mut main, mut overrides, mut given, mut all] = [""; 4].map(str::to_owned);
    for (row, declared) in arguments("base").iter().enumerate() {
        for (column, changed) in arguments("over").iter().enumerate() {
            let name = format!("v{row}_{column}");
            main += &format!("variable {name} {{\n{declared}\n}}\n");
            all += &format!("{name} = var.{name}, ");
            overrides += &format!("variable {name} {{\n{changed}\n}}\n");
            if !declared.contains("default") && !changed.contains("default") {
                given += &format!("{name} = {{}}\n");
            }
        }
    }
    main += &format!("output all {{ value = jsonencode({{{all}}}) }}\n");
    let twins = Twins::new(&[
        ("main.tf", &main),
        ("override.tf", &overrides),
        ("terraform.tfvars", &given),
    ]);
    twins.step(&main);
    let parse = |text: &str| serde_json::from_str::<Json>(text).unwrap();
    let theirs = parse(&tofu::run(&twins.sandbox, "output -raw all").stdout);
    let ours = parse(&twins.sandbox.pravo("output --raw all").succeeds().stdout);
    assert_eq!(ours, theirs);
}

#[test]
fn ignoring_all_changes_and_escaped_arguments_outlast_an_override() {
    let main = |input: u32| {
        format!(
            r#"
resource "terraform_data" "ignoring" {{
  input = {input}
  lifecycle {{ ignore_changes = all }}
}}
resource "terraform_data" "kept" {{
  _ {{ input = {input} }}
}}
resource "terraform_data" "replaced" {{ input = {input} }}
"#
        )
    };
    let overrides = r#"
resource "terraform_data" "ignoring" {
  lifecycle { ignore_changes = [triggers_replace] }
}
resource "terraform_data" "kept" {
  _ { triggers_replace = 0 }
}
resource "terraform_data" "replaced" {
  _ { input = 0 }
}
"#;
    let twins = Twins::new(&[("main.tf", &main(1)), ("override.tf", overrides)]);
    twins.step(&main(1));
    assert_eq!(twins.step(&main(2)), ["update terraform_data.kept"]);
}

//! OpenTofu in a sandbox's directory `tofu`, as the source of states and as a second opinion.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use pravo_harness::{Outcome, Process, Sandbox, tools};
use serde_json::{Value, json};

use crate::support::roots::json_values;

/// The AWS provider waits a minute or more for some objects to settle.
pub const PATIENCE: Duration = Duration::from_secs(900);

/// For each address, the action and the planned attributes.
type Changes = BTreeMap<String, (String, Value)>;

/// Installs from `mirror`.
#[track_caller]
pub fn initialise(sandbox: &Sandbox, mirror: &Path) {
    sandbox.link_mirror_for_tofu("tofu/mirror", mirror);
    run(sandbox, "init -plugin-dir=mirror");
}

#[track_caller]
pub fn run(sandbox: &Sandbox, arguments: &str) -> Outcome {
    let mut command = sandbox.command(tools::program("tofu"));
    command
        .arg("-chdir=tofu")
        .args(arguments.split_whitespace())
        .env("CHECKPOINT_DISABLE", "1")
        .env("TF_CLI_ARGS", "-no-color")
        .env("TF_INPUT", "0");
    Process::spawn(&mut command)
        .finish_within(PATIENCE)
        .succeeds()
}

/// Replaces text that must be there.
#[track_caller]
pub fn edit(sandbox: &Sandbox, file: &str, old: &str, new: &str) {
    let text = sandbox.read(file);
    assert!(text.contains(old), "{file} lacks {old:?}");
    sandbox.write(file, text.replace(old, new));
}

/// Has both tools plan from the objects that pravo records, and returns the actions that they agree
/// on. `show --tofu-json` must have the changes of OpenTofu's document. Pravo's plan is left in `change.plan`.
///
/// A resource `a.b` is `module.a.TYPE.b` if `a` is among `modules`, and otherwise `TYPE.a["b"]`.
#[track_caller]
pub fn agreed_actions(sandbox: &Sandbox, modules: &[&str]) -> Vec<String> {
    let arguments = "plan --json --show-sensitive --out change.plan";
    let planned = sandbox.spawn(arguments).finish_within(PATIENCE).succeeds();
    let ours = our_changes(&json_values(&planned.stdout).pop().unwrap());

    sandbox.write(
        "tofu/terraform.tfstate",
        tfstate(sandbox, modules).to_string(),
    );
    run(sandbox, "plan -out=change.plan");
    let shown = run(sandbox, "show -json change.plan");
    let document = json_values(&shown.stdout).remove(0);
    let theirs = their_changes(&document);

    let actions = |changes: &Changes| -> Vec<String> {
        let line = |(addr, (action, _)): (&String, &(String, Value))| format!("{action} {addr}");
        changes.iter().map(line).collect()
    };
    assert_eq!(actions(&ours), actions(&theirs), "pravo is on the left");
    let mut differences = Vec::new();
    for ((addr, (_, ours)), (_, theirs)) in ours.iter().zip(theirs.values()) {
        let names = [ours, theirs].into_iter().filter_map(Value::as_object);
        for name in names.flat_map(|object| object.keys()) {
            let (ours, theirs) = (canonical(&ours[name]), canonical(&theirs[name]));
            if ours != theirs {
                differences.push(format!("{addr}.{name}: pravo {ours}, OpenTofu {theirs}"));
            }
        }
    }
    let shown = sandbox.spawn("show change.plan --tofu-json");
    let shown = shown.finish_within(PATIENCE).succeeds();
    let [own, expected] = [&json_values(&shown.stdout)[0], &document].map(changes_by_node);
    add_differences("", &own, &expected, &mut differences);
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    actions(&ours)
}

/// `resource_changes` and `output_changes`, with pravo's address in place of all others.
fn changes_by_node(document: &Value) -> Value {
    const ADDRESSES: [&str; 5] = [
        "address",
        "module_address",
        "name",
        "index",
        "pravo_address",
    ];
    let resources = document["resource_changes"]
        .as_array()
        .into_iter()
        .flatten();
    let resources = resources.map(|resource| {
        let own = resource["pravo_address"].as_str().map(str::to_owned);
        let mut fields = resource.as_object().unwrap().clone();
        fields.retain(|name, _| !ADDRESSES.contains(&name.as_str()));
        (
            own.unwrap_or_else(|| our_address(resource)),
            Value::Object(fields),
        )
    });
    json!({"resources": resources.collect::<Value>(), "outputs": document["output_changes"]})
}

fn add_differences(path: &str, ours: &Value, theirs: &Value, differences: &mut Vec<String>) {
    let Some((left, right)) = ours.as_object().zip(theirs.as_object()) else {
        if ours != theirs {
            differences.push(format!("{path}: pravo {ours}, OpenTofu {theirs}"));
        }
        return;
    };
    let absent = json!("(absent)");
    for name in BTreeSet::from_iter(left.keys().chain(right.keys())) {
        let [ours, theirs] = [left, right].map(|side| side.get(name).unwrap_or(&absent));
        add_differences(&format!("{path}.{name}"), ours, theirs, differences);
    }
}

fn our_address(resource: &Value) -> String {
    let module = resource["module_address"].as_str();
    let labels = [
        module.and_then(|address| address.strip_prefix("module.")),
        resource["name"].as_str(),
        resource["index"].as_str(),
    ];
    labels.into_iter().flatten().collect::<Vec<_>>().join(".")
}

fn tfstate(sandbox: &Sandbox, modules: &[&str]) -> Value {
    let mut resources: BTreeMap<String, Value> = BTreeMap::new();
    for (key, body) in sandbox.state(".") {
        if !key.starts_with("nodes/") {
            continue;
        }
        let node: Value = serde_json::from_slice(&body).unwrap();
        let (addr, record) = (node["addr"].as_str().unwrap(), &node["record"]);
        if record["mode"] != "managed" {
            continue;
        }
        let (module, name, key) = match addr.split_once('.') {
            Some((module, name)) if modules.contains(&module) => {
                (format!("module.{module}"), name, None)
            }
            Some((name, key)) => (String::new(), name, Some(key)),
            None => (String::new(), addr, None),
        };
        let resource = resources
            .entry(format!("{module} {name}"))
            .or_insert(json!({
                "module": module,
                "mode": "managed",
                "type": record["type"],
                "name": name,
                "provider": format!("provider[{}]", record["provider"]),
                "instances": [],
            }));
        let masked = record["sensitive"].as_array().into_iter().flatten();
        let masked = masked.map(|path| {
            let steps = path.as_str().unwrap().split('.').enumerate();
            let steps = steps.map(|(depth, name)| match depth {
                0 => json!({"type": "get_attr", "value": name}),
                _ => json!({"type": "index", "value": {"type": "string", "value": name}}),
            });
            steps.collect::<Value>()
        });
        let object = &record["object"];
        resource["instances"].as_array_mut().unwrap().push(json!({
            "index_key": key,
            "schema_version": object["schema_version"],
            "attributes": object["attributes"],
            "private": object["private"],
            "sensitive_attributes": masked.collect::<Vec<_>>(),
        }));
    }
    let resources: Vec<Value> = resources.into_values().collect();
    let state = sandbox.spawn("show --tofu-json").finish_within(PATIENCE);
    let outputs = json_values(&state.succeeds().stdout)[0]["values"]["outputs"].clone();
    json!({"version": 4, "serial": 1, "lineage": "twin", "outputs": outputs, "resources": resources})
}

fn our_changes(plan: &Value) -> Changes {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    (plan["changes"].as_array().unwrap().iter())
        .filter(|change| change["mode"] == "managed")
        .map(|c| (text(&c["addr"]), (text(&c["action"]), c["after"].clone())))
        .collect()
}

fn their_changes(plan: &Value) -> Changes {
    let entry = |resource: &Value| {
        let change = &resource["change"];
        let action = match &change["actions"].as_array().unwrap()[..] {
            [only] => only.as_str().unwrap(),
            _ => "replace",
        };
        let after = with_unknowns(&change["after"], &change["after_unknown"]);
        (resource["mode"] == "managed" && action != "no-op")
            .then(|| (our_address(resource), (action.to_owned(), after)))
    };
    let resources = plan["resource_changes"].as_array().into_iter().flatten();
    resources.filter_map(entry).collect()
}

fn with_unknowns(known: &Value, unknown: &Value) -> Value {
    match (known, unknown) {
        (_, Value::Bool(true)) => json!({"$unknown": true}),
        (Value::Array(items), _) => (items.iter().enumerate())
            .map(|(index, item)| with_unknowns(item, &unknown[index]))
            .collect(),
        (Value::Object(entries), Value::Object(marks)) => (entries.keys().chain(marks.keys()))
            .map(|name| (name.clone(), with_unknowns(&known[name], &unknown[name])))
            .collect(),
        _ => known.clone(),
    }
}

/// pravo's own document orders the elements of a set differently, and JSON does not say which lists are sets.
fn canonical(value: &Value) -> String {
    let (mut parts, brackets): (Vec<String>, _) = match value {
        Value::Array(items) => (items.iter().map(canonical).collect(), ("[", "]")),
        Value::Object(entries) => {
            let entry = |(name, value)| format!("{name}: {}", canonical(value));
            (entries.iter().map(entry).collect(), ("{", "}"))
        }
        scalar => return scalar.to_string(),
    };
    parts.sort();
    format!("{}{}{}", brackets.0, parts.join(", "), brackets.1)
}

//! `resource_changes` and `output_changes`.

use std::collections::HashSet;

use pravo_providers::{Step, Value};
use serde_json::{Map, Value as Json, json};

use super::values::{known_parts, path_order, unknown_marks};
use super::{Object, Writer};
use crate::graph::{Addr, Language, Segment};
use crate::plan::{Action, Change, Plan};
use crate::runtime::parse_paths;
use crate::state::Mode;

/// The groups that hold a declared node, each with that node's type.
type Collections<'g> = HashSet<(Addr, &'g str)>;

impl<'a> Writer<'a> {
    pub(super) fn resource_changes(&self, plan: &'a Plan) -> Vec<Json> {
        let graph = self.runtime.spec.graph();
        let declared = graph.nodes().iter();
        let collections: Collections<'_> = declared
            .filter_map(|node| Some((node.addr.groups().last()?, node.type_name())))
            .collect();
        let mut entries = Vec::new();
        for object in self.unchanged_objects(plan) {
            entries.push(self.entry(&object, &["no-op"], Some(&object), Some(&object)));
        }
        for change in plan.changes.values() {
            if let Some(pair) = self.entries_of_new_type(change) {
                entries.extend(pair);
            } else if change.mode() == Mode::Managed || change.is_deferred() {
                entries.extend(self.own_entry(change, plan.destroy, &collections));
            }
            for old in Object::deposed(change) {
                let mut entry = self.entry(&old, &["delete"], Some(&old), None);
                entry["deposed"] = old.deposed.into();
                entries.push(entry);
            }
        }
        entries.sort_by(|left, right| left["address"].as_str().cmp(&right["address"].as_str()));
        entries
    }

    /// To OpenTofu, an object of another type is another resource. As one replacement of the new type,
    /// the old object would get past a rule that guards its own.
    fn entries_of_new_type(&self, change: &'a Change) -> Option<[Json; 2]> {
        let (old, new) = (Object::before(change)?, self.after(change)?);
        (change.destroys() && old.type_name != new.type_name).then(|| {
            let mut deletion = self.entry(&old, &["delete"], Some(&old), None);
            deletion["action_reason"] = "delete_because_no_resource_config".into();
            [deletion, self.entry(&new, &["create"], None, Some(&new))]
        })
    }

    /// `None` if the node has no current object, and is to get none.
    fn own_entry(
        &self,
        change: &'a Change,
        destroys_all: bool,
        collections: &Collections<'_>,
    ) -> Option<Json> {
        let after = self.after(change);
        let before = match change.action() {
            Action::Create | Action::Read => None,
            _ => (change.prior()).map(|prior| Object::recorded(&change.addr, prior)),
        };
        let actions: &[&str] = match change.action() {
            Action::Replace if change.deposes() => &["create", "delete"],
            Action::Replace => &["delete", "create"],
            action => &[action.name()],
        };
        let object = after.as_ref().or(before.as_ref())?;
        let mut entry = self.entry(object, actions, before.as_ref(), after.as_ref());
        if let Some((from, prior)) = change.moved_from().zip(change.prior()) {
            let former = self.addresses.of(from, prior.mode, &prior.type_name);
            entry["previous_address"] = match self.runtime.spec.language() {
                Language::Cue => former.to_string().into(),
                // The record may have been converted to another type than its address has.
                Language::Hcl => from.as_str().into(),
            };
        }
        if let Some(id) = change.import() {
            entry["change"]["importing"] = json!({"id": id});
        }
        let mut paths = parse_paths(change.requires_replace());
        if !paths.is_empty() {
            let value_type = self.type_of(object);
            paths.sort_by_key(|path| path_order(path, &value_type));
            let paths = paths.iter().map(|path| path.steps().iter().map(step));
            entry["change"]["replace_paths"] = paths.map(Json::from_iter).collect();
        }
        let reason = match change.action() {
            Action::Delete | Action::Forget if !destroys_all => {
                Some(self.reason_to_delete(object, collections))
            }
            _ => reason(change),
        };
        if let Some(reason) = reason {
            entry["action_reason"] = reason.into();
        }
        Some(entry)
    }

    /// A group that still has other nodes of the type is what `count` or `for_each` makes.
    fn reason_to_delete(&self, object: &Object<'_>, collections: &Collections<'_>) -> &'static str {
        let address = self.address(object);
        let group = object.addr.groups().last();
        let is_instance = (address.key.is_some() || !address.is_native)
            && group.is_some_and(|group| collections.contains(&(group, object.type_name)));
        match object.addr.segments().last() {
            _ if !is_instance => "delete_because_no_resource_config",
            Some(Segment::Index(_)) => "delete_because_count_index",
            _ => "delete_because_each_key",
        }
    }

    fn entry(
        &self,
        object: &Object<'_>,
        actions: &[&str],
        before: Option<&Object<'_>>,
        after: Option<&Object<'_>>,
    ) -> Json {
        let (mut entry, address) = (self.identity(object), self.address(object));
        if !address.modules.is_empty() {
            entry["module_address"] = address.module_address(address.modules.len()).into();
        }
        let [(before, before_marks), (after, after_marks)] = [before, after].map(|side| {
            let Some(object) = side else {
                return (None, Json::from(false));
            };
            let value = self.value_of(object);
            let marks = self.sensitive_marks(object, &value);
            (Some(value), marks)
        });
        entry["change"] = json!({
            "actions": actions,
            "before": before.as_ref().map(known_parts),
            "after": after.as_ref().map(known_parts),
            "after_unknown": unknown_marks_of(after.as_ref()).unwrap_or(json!({})),
            "before_sensitive": before_marks,
            "after_sensitive": after_marks,
        });
        entry
    }

    pub(super) fn output_changes(&self, plan: &'a Plan) -> Map<String, Json> {
        let mut entries = Map::new();
        for (name, (value, sensitive)) in self.unchanged_outputs(plan) {
            if plan.limit.is_none() && !plan.destroy {
                let value = self.value_of_output(&value);
                let entry = output_entry(Action::NoOp, Some(&value), Some(&value), sensitive);
                entries.insert(name.to_string(), entry);
            }
        }
        for (name, change) in &plan.outputs {
            let [before, after] = [&change.before, &change.after]
                .map(|side| side.as_ref().map(|value| self.value_of_output(value)));
            let entry = output_entry(
                change.action,
                before.as_ref(),
                after.as_ref(),
                change.sensitive,
            );
            entries.insert(name.to_string(), entry);
        }
        entries.sort_keys();
        entries
    }
}

fn output_entry(
    action: Action,
    before: Option<&Value>,
    after: Option<&Value>,
    sensitive: bool,
) -> Json {
    let mut entry = json!({"actions": [action.name()], "before": before.map(known_parts)});
    if !after.is_some_and(Value::is_unknown) {
        entry["after"] = after.map(known_parts).into();
    }
    entry["after_unknown"] = unknown_marks_of(after).unwrap_or(false.into());
    entry["before_sensitive"] = sensitive.into();
    entry["after_sensitive"] = sensitive.into();
    entry
}

/// `None` if nothing is unknown.
fn unknown_marks_of(value: Option<&Value>) -> Option<Json> {
    value.filter(|it| !it.is_wholly_known()).map(unknown_marks)
}

fn reason(change: &Change) -> Option<&'static str> {
    if change.is_deferred() {
        return Some(match change.config_hash() {
            None => "read_because_config_unknown",
            Some(_) => "read_because_dependency_pending",
        });
    }
    let how = change.replacement()?;
    Some(if change.prior()?.tainted {
        "replace_because_tainted"
    } else if !how.triggered_by.is_empty() {
        "replace_by_triggers"
    } else if how.forced {
        "replace_by_request"
    } else {
        "replace_because_cannot_update"
    })
}

fn step(step: &Step) -> Json {
    match step {
        Step::Key(key) => key.as_str().into(),
        Step::Index(index) => (*index).into(),
    }
}

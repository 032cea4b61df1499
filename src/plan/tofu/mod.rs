//! A plan or a state as the document of `tofu show -json`, for the tools that read that format.
//!
//! Like OpenTofu's, it holds sensitive values in the clear, with marks beside them.

mod address;
mod changes;
mod configuration;
mod state_file;
mod values;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use pravo_providers::{Schema, Source, Type, Value};
use serde_json::{Map, Value as Json, json};

use self::address::{Address, Addresses};
pub use self::state_file::{Edition, outputs_file, state_file};
use self::values::SetOrder;
use super::baseline::Survey;
use super::{Action, Change, OutputValue, Plan};
use crate::collect::CollectBTree;
use crate::graph::{Addr, Kind, Occasion};
use crate::runtime::{RunError, Runtime, output_value, typed_value_of};
use crate::state::{Contents, Mode, Record};
use crate::time::show_time;

/// The release whose documents these are.
const TOFU_VERSION: &str = "1.11.5";

/// One object, as it is or as it will be.
struct Object<'a> {
    addr: &'a Addr,
    mode: Mode,
    type_name: &'a str,
    provider: String,
    value: Value,
    sensitive: &'a [String],
    /// Only an object that has a record has this.
    record: Option<&'a Record>,
    /// The key of an object that was replaced, and is still to be destroyed.
    deposed: Option<String>,
}

/// An output's value, and whether it is sensitive.
type OutputValues = BTreeMap<Addr, (Value, bool)>;

struct Writer<'a> {
    runtime: &'a Runtime,
    contents: &'a Contents,
    addresses: Addresses,
    set_order: SetOrder,
    /// By the provider's source, whether it is a data source, and the type.
    schemas: HashMap<(String, bool, String), Arc<Schema>>,
}

/// The document of a state.
pub async fn state_document(runtime: &Runtime, contents: &Contents, order: SetOrder) -> Json {
    let writer = Writer::new(runtime, contents, None)
        .await
        .sorting_sets(order);
    writer.state(&writer.recorded_objects(), &writer.recorded_outputs())
}

/// The document of a plan, for which `runtime` has the root. What the plan leaves alone is taken
/// from `contents`.
pub async fn plan_document(
    runtime: &Runtime,
    contents: &Contents,
    plan: &Plan,
    order: SetOrder,
) -> Result<Json, RunError> {
    runtime.spec.enter(Occasion {
        planned_at: plan.created,
        is_applying: false,
    })?;
    let survey = Survey::new(runtime, plan, &contents.view);
    survey.list_pending_groups().await?;
    let graph = runtime.spec.graph();
    let mut evaluated = plan.changes.values().filter(|c| c.evaluates_its_node());
    if evaluated.any(|change| graph.get(&change.addr).is_none()) {
        graph.ensure_complete()?;
    }
    let writer = Writer::new(runtime, contents, Some(plan))
        .await
        .sorting_sets(order);
    let (planned, outputs) = (writer.planned_objects(plan), writer.planned_outputs(plan));
    let (prior, prior_outputs) = (writer.prior_objects(plan), writer.prior_outputs(plan));
    Ok(without_empty(json!({
        "format_version": "1.2",
        "terraform_version": TOFU_VERSION,
        "planned_values": writer.values(&planned, &outputs),
        "resource_changes": writer.resource_changes(plan),
        "output_changes": writer.output_changes(plan),
        "prior_state": writer.state(&prior, &prior_outputs),
        "configuration": writer.configuration().await?,
        "timestamp": show_time(plan.created),
        "errored": false,
    })))
}

impl<'a> Object<'a> {
    fn recorded(addr: &'a Addr, record: &'a Record) -> Self {
        Self {
            addr,
            mode: record.mode,
            type_name: &record.type_name,
            provider: record.provider.to_string(),
            value: typed_value_of(&record.object),
            sensitive: &record.sensitive,
            record: Some(record),
            deposed: None,
        }
    }

    /// The object that `change` starts from, if that exists.
    fn before(change: &'a Change) -> Option<Self> {
        let prior = change.prior().filter(|prior| !prior.gone)?;
        Some(Self::recorded(&change.addr, prior))
    }

    /// The objects that earlier applies replaced, and that `change` destroys.
    fn deposed(change: &'a Change) -> impl Iterator<Item = Self> {
        change.deposed.iter().enumerate().map(|(index, old)| Self {
            deposed: Some(format!("{index:08x}")),
            ..Self::recorded(&change.addr, old)
        })
    }
}

impl<'a> Writer<'a> {
    async fn new(runtime: &'a Runtime, contents: &'a Contents, plan: Option<&Plan>) -> Self {
        let (graph, view) = (runtime.spec.graph(), &contents.view);
        let changes = || plan.into_iter().flat_map(|plan| plan.changes.values());
        let planned = changes().flat_map(|change| {
            let records = change.prior().into_iter().chain(&change.deposed);
            records.flat_map(|record| change.written().map(move |addr| (addr, record)))
        });
        let stored = (view.nodes()).flat_map(|node| node.records().map(|it| (&node.addr, it)));
        let mut types: Vec<(&Addr, Mode, &str, String)> = (stored.chain(planned))
            .map(|(addr, it)| (addr, it.mode, &*it.type_name, it.provider.to_string()))
            .collect();
        types.extend(graph.nodes().iter().filter_map(|node| {
            let (mode, instance) = (address::mode_of(node.kind)?, node.instance.as_ref()?);
            Some((
                &node.addr,
                mode,
                node.type_name(),
                instance.source.to_string(),
            ))
        }));

        let mut schemas = HashMap::new();
        for (_, mode, type_name, provider) in &types {
            let key = (
                provider.clone(),
                *mode == Mode::Data,
                (*type_name).to_owned(),
            );
            // Without its provider, an object has only the marks that its record has.
            if !schemas.contains_key(&key)
                && let Ok(source) = provider.parse::<Source>()
                && let Ok(Some(schema)) =
                    (runtime.host.schema(&source, (*mode).into(), type_name)).await
            {
                schemas.insert(key, schema);
            }
        }
        Self {
            runtime,
            contents,
            addresses: Addresses::new(
                types
                    .iter()
                    .map(|(addr, mode, name, _)| (*addr, *mode, *name)),
            ),
            schemas,
            set_order: |set, _| set.clone(),
        }
    }

    fn sorting_sets(self, set_order: SetOrder) -> Self {
        Self { set_order, ..self }
    }

    fn type_of(&self, object: &Object<'_>) -> Type {
        let schema = self.schema(&object.provider, object.mode, object.type_name);
        schema.map_or(Type::Dynamic, |schema| schema.block.value_type())
    }

    /// The value of `object` as OpenTofu would print it.
    fn value_of(&self, object: &Object<'_>) -> Value {
        let value_type = self.type_of(object);
        values::with_sorted_sets(&object.value, &value_type, self.set_order)
    }

    fn value_of_output(&self, value: &Value) -> Value {
        values::with_sorted_sets(value, &Type::Dynamic, self.set_order)
    }

    fn schema(&self, provider: &str, mode: Mode, type_name: &str) -> Option<&Schema> {
        let key = (
            provider.to_owned(),
            mode == Mode::Data,
            type_name.to_owned(),
        );
        self.schemas.get(&key).map(AsRef::as_ref)
    }

    fn address(&self, object: &Object<'_>) -> Address {
        (self.addresses).of(object.addr, object.mode, object.type_name)
    }

    /// The object that `change` leaves, if it leaves one.
    fn after<'c>(&self, change: &'c Change) -> Option<Object<'c>> {
        if !change.evaluates_its_node() {
            return None;
        }
        let graph = self.runtime.spec.graph();
        let declared = graph.get(&change.addr).and_then(|n| n.instance.as_ref());
        let recorded = || change.prior().map(|prior| prior.provider.to_string());
        let kept = || Some(typed_value_of(&change.prior()?.object));
        Some(Object {
            addr: &change.addr,
            mode: change.mode(),
            type_name: change.type_name()?,
            provider: (declared.map(|own| own.source.to_string())).or_else(recorded)?,
            value: change.after().cloned().or_else(kept)?,
            sensitive: &change.sensitive,
            record: None,
            deposed: None,
        })
    }

    fn recorded_objects(&self) -> Vec<Object<'a>> {
        let mut objects = Vec::new();
        for node in self.contents.view.nodes() {
            let current = node.record.iter().filter(|record| !record.gone);
            objects.extend(current.map(|record| Object::recorded(&node.addr, record)));
            objects.extend(node.deposed.iter().map(|old| Object {
                deposed: Some(old.key.clone()),
                ..Object::recorded(&node.addr, &old.record)
            }));
        }
        objects
    }

    /// The recorded objects that `plan` has no change for.
    fn untouched_objects(&self, plan: &Plan) -> Vec<Object<'a>> {
        let written = plan.changes.values().flat_map(Change::written);
        let written: std::collections::HashSet<&Addr> = written.collect();
        let mut objects = self.recorded_objects();
        objects.retain(|object| !written.contains(object.addr));
        objects
    }

    /// The resources that `plan` covers, and finds nothing to do for.
    fn unchanged_objects(&self, plan: &Plan) -> Vec<Object<'a>> {
        let mut objects = self.untouched_objects(plan);
        objects.retain(|object| {
            object.mode == Mode::Managed
                && object.deposed.is_none()
                && !plan.destroy
                && (plan.limit.is_none() || plan.expected.contains_key(object.addr))
        });
        objects
    }

    fn prior_objects(&self, plan: &'a Plan) -> Vec<Object<'a>> {
        let mut objects = self.untouched_objects(plan);
        for change in plan.changes.values() {
            // OpenTofu counts what a plan has read as part of the state that it starts from.
            objects.extend(match change.answer() {
                _ if change.is_deferred() => None,
                Some(_) if change.evaluates_its_node() => self.after(change),
                _ => Object::before(change),
            });
            objects.extend(Object::deposed(change));
        }
        objects
    }

    fn planned_objects(&self, plan: &'a Plan) -> Vec<Object<'a>> {
        let mut objects = self.unchanged_objects(plan);
        objects.iter_mut().for_each(|object| object.record = None);
        let changes = plan.changes.values();
        let changes = changes.filter(|change| change.answer().is_none());
        objects.extend(changes.filter_map(|change| self.after(change)));
        objects
    }

    fn recorded_outputs(&self) -> OutputValues {
        let outputs = self.contents.outputs.iter();
        outputs
            .map(|(name, output)| (name.clone(), (output_value(output), output.sensitive)))
            .collect_btree()
    }

    fn prior_outputs(&self, plan: &'a Plan) -> OutputValues {
        let mut outputs = self.recorded_outputs();
        for (name, change) in &plan.outputs {
            match &change.before {
                Some(before) => outputs.insert(name.clone(), (before.clone(), change.sensitive)),
                None => outputs.remove(name),
            };
        }
        outputs
    }

    /// The outputs as they are before `plan`. One that is declared and has no record is null.
    fn unchanged_outputs(&self, plan: &Plan) -> OutputValues {
        let (mut outputs, spec) = (self.recorded_outputs(), &self.runtime.spec);
        let graph = spec.graph();
        let declared = (graph.nodes().iter()).filter(|node| node.kind == Kind::Output);
        for node in declared.filter(|_| plan.limit.is_none() && !plan.destroy) {
            outputs.entry(node.addr.clone()).or_insert_with(|| {
                let config = spec.config(node);
                let is_sensitive = config.is_ok_and(|it| OutputValue::of(node, &it).sensitive);
                (Value::Null, is_sensitive)
            });
        }
        outputs
    }

    fn planned_outputs(&self, plan: &Plan) -> OutputValues {
        let mut outputs = self.unchanged_outputs(plan);
        for (name, change) in &plan.outputs {
            match change
                .after
                .as_ref()
                .filter(|_| change.action != Action::Delete)
            {
                Some(after) => outputs.insert(name.clone(), (after.clone(), change.sensitive)),
                None => outputs.remove(name),
            };
        }
        outputs
    }

    fn state(&self, objects: &[Object<'_>], outputs: &OutputValues) -> Json {
        if objects.is_empty() && outputs.is_empty() {
            return json!({"format_version": "1.0"});
        }
        json!({
            "format_version": "1.0",
            "terraform_version": TOFU_VERSION,
            "values": self.values(objects, outputs),
        })
    }

    fn values(&self, objects: &[Object<'_>], outputs: &OutputValues) -> Json {
        let outputs = outputs.iter().map(|(name, (value, sensitive))| {
            let mut entry = json!({"sensitive": sensitive});
            if value.is_wholly_known() {
                entry["value"] = self.value_of_output(value).to_plain_json();
                let typed = if value.is_null() { &Value::Null } else { value };
                entry["type"] = values::implied_type(typed).to_json();
            }
            (name.to_string(), entry)
        });
        let mut entries: Vec<_> = (objects.iter())
            .map(|object| (self.address(object), self.resource(object)))
            .collect();
        entries.sort_by_cached_key(|(address, _)| address.to_string());
        let mut values = without_empty(json!({"outputs": outputs.collect::<Map<_, _>>()}));
        values["root_module"] = module(entries, 0);
        values
    }

    fn resource(&self, object: &Object<'_>) -> Json {
        let (mut entry, value) = (self.identity(object), self.value_of(object));
        let schema = self.schema(&object.provider, object.mode, object.type_name);
        let recorded = object.record.map(|record| record.object.schema_version);
        let version = recorded.or(schema.map(|schema| schema.version));
        entry["schema_version"] = version.unwrap_or_default().into();
        entry["values"] = values::known_parts(&value);
        entry["sensitive_values"] = self.sensitive_marks(object, &value);
        if let Some(record) = object.record {
            let inputs = record.dependencies.iter();
            let inputs = inputs.filter_map(|addr| self.addresses.get(addr));
            let mut inputs: Vec<String> = inputs.map(|it| it.without_keys().to_string()).collect();
            inputs.sort();
            inputs.dedup();
            if !inputs.is_empty() {
                entry["depends_on"] = inputs.into();
            }
            if record.tainted {
                entry["tainted"] = true.into();
            }
        }
        if let Some(key) = &object.deposed {
            entry["deposed_key"] = key.as_str().into();
        }
        entry
    }

    /// The fields that say which object an entry is about.
    fn identity(&self, object: &Object<'_>) -> Json {
        let address = self.address(object);
        let mut entry = json!({
            "address": address.to_string(),
            "pravo_address": object.addr,
            "mode": object.mode,
            "type": object.type_name,
            "name": address.name,
            "provider_name": object.provider,
        });
        if let Some(index) = address.key {
            entry["index"] = index;
        }
        entry
    }

    fn sensitive_marks(&self, object: &Object<'_>, value: &Value) -> Json {
        let schema = self.schema(&object.provider, object.mode, object.type_name);
        values::sensitive_marks(value, object.sensitive, schema.map(|it| &it.block))
    }
}

/// The module that holds `entries`, which are sorted and share their first `depth` modules.
fn module(entries: Vec<(Address, Json)>, depth: usize) -> Json {
    let (mut resources, mut children) = (Vec::new(), BTreeMap::<String, Vec<_>>::new());
    for (address, entry) in entries {
        if address.modules.len() == depth {
            resources.push(entry);
        } else {
            let child = children.entry(address.module_address(depth + 1));
            child.or_default().push((address, entry));
        }
    }
    let children = children.into_iter().map(|(address, entries)| {
        let mut child = module(entries, depth + 1);
        child["address"] = address.into();
        child
    });
    without_empty(json!({"resources": resources, "child_modules": children.collect::<Vec<_>>()}))
}

/// Takes out the fields that are null or hold nothing, as OpenTofu does in most of its objects.
fn without_empty(mut object: Json) -> Json {
    if let Json::Object(fields) = &mut object {
        fields.retain(|_, field| match field {
            Json::Null => false,
            Json::Array(items) => !items.is_empty(),
            Json::Object(entries) => !entries.is_empty(),
            _ => true,
        });
    }
    object
}

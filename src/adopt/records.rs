//! A state of OpenTofu's as the records of an HCL root, which keeps its addresses.

use std::collections::{BTreeMap, HashMap};

use pravo_hcl::module::{self, Address, InstanceKey, ResourceName};
use pravo_providers::{Object, Schema, Source};
use serde_json::Value as Json;

use super::Omission;
use super::block_edges::{self, Holder};
use super::tfstate::{Instance, Output, Resource, Tfstate, TfstateError};
use crate::collect::CollectBTree;
use crate::frontend::hcl::{REMOTE_STATE, is_built_in};
use crate::graph::{Addr, Graph};
use crate::runtime::{Runtime, parse_paths, path_names, value_of};
use crate::state::admin::Imported;
use crate::state::{Deposed, Mode, NewOutput, Record, RecordedObject};

/// Until they are [settled](Self::settle), the records have no configuration hash and no time of a
/// read, so a plan reads and plans each one, as OpenTofu would.
#[derive(Clone, Default)]
pub struct Records {
    pub nodes: BTreeMap<Addr, Imported>,
    pub outputs: BTreeMap<Addr, NewOutput>,
    pub omissions: Vec<Omission>,
}

impl Records {
    /// This needs no root and no provider.
    pub fn of_outputs(bytes: &[u8]) -> Result<Self, TfstateError> {
        Ok(Self {
            outputs: outputs(Tfstate::parse(bytes)?.outputs, &Graph::default()),
            ..Self::default()
        })
    }

    /// It takes the providers' schemas, and asks nothing else of them.
    pub async fn read(bytes: &[u8], runtime: &Runtime) -> Result<Self, TfstateError> {
        let (tfstate, graph) = (Tfstate::parse(bytes)?, runtime.spec.graph());
        let mut records = Self {
            outputs: outputs(tfstate.outputs, &graph),
            ..Self::default()
        };
        let mut holders = HashMap::new();
        for resource in &tfstate.resources {
            records.add(resource, runtime, &mut holders).await?;
        }
        let cycles = block_edges::link(&mut records.nodes, &holders, &graph);
        (records.omissions).extend(cycles.into_iter().map(Omission::Cycle));
        Ok(records)
    }

    async fn add(
        &mut self,
        resource: &Resource,
        runtime: &Runtime,
        holders: &mut HashMap<Addr, Holder>,
    ) -> Result<(), TfstateError> {
        let (mode, written_mode) = match resource.mode.as_str() {
            "managed" => (Mode::Managed, module::Mode::Managed),
            "data" => (Mode::Data, module::Mode::Data),
            "ephemeral" => return Ok(()),
            other => return Err(resource.unreadable("mode", other)),
        };
        let modules = match resource.module.as_str() {
            "" => Some(Address::default()),
            text => Address::from_text(text).filter(|address| address.resource.is_none()),
        };
        let modules = modules.ok_or_else(|| resource.unreadable("module", &resource.module))?;
        let name = ResourceName {
            mode: written_mode,
            ty: resource.type_name.as_str().into(),
            name: resource.name.as_str().into(),
        };
        for instance in &resource.instances {
            let address = Address {
                resource: Some((name.clone(), instance_key(resource, instance)?)),
                ..modules.clone()
            };
            let addr = Addr::from_opentofu(&address.to_string());
            let (source, record) = new_record(resource, instance, mode, runtime)?;
            if is_built_in(&source) && resource.type_name == REMOTE_STATE {
                continue;
            }
            let schema = runtime.host.schema(&source, mode.into(), &record.type_name);
            // A provider that is not installed is reported by the first plan that needs it.
            let record = match schema.await {
                Ok(Some(schema)) => under_schema(record, &addr, &schema, runtime),
                Ok(None) | Err(_) => record,
            };
            let node = self.nodes.entry(addr.clone()).or_default();
            match instance.deposed.clone() {
                Some(key) => node.deposed.push(Deposed::new(key, record)),
                None if node.record.is_some() => return Err(TfstateError::Twice(addr)),
                None => node.record = Some(record),
            }
            let names = instance.dependencies.iter().chain(&instance.depends_on);
            let holder = holders.entry(addr).or_insert_with(|| Holder::new(address));
            holder.dependencies.extend(names.cloned());
        }
        Ok(())
    }
}

fn outputs(outputs: BTreeMap<String, Output>, graph: &Graph) -> BTreeMap<Addr, NewOutput> {
    let outputs = outputs.into_iter().map(|(name, output)| {
        let name = Addr::from_opentofu(&name);
        let new = NewOutput {
            value: output.value,
            value_type: output.value_type,
            sensitive: output.sensitive,
            sources: (graph.get(&name)).map_or_else(Vec::new, |it| it.recorded_inputs.clone()),
        };
        (name, new)
    });
    outputs.collect_btree()
}

fn instance_key(
    resource: &Resource,
    instance: &Instance,
) -> Result<Option<InstanceKey>, TfstateError> {
    match &instance.index_key {
        None => Ok(None),
        Some(Json::String(name)) => Ok(Some(InstanceKey::Name(name.as_str().into()))),
        Some(other) => match other.as_i64().filter(|index| *index >= 0) {
            Some(index) => Ok(Some(InstanceKey::Index(index))),
            None => Err(resource.unreadable("key", &other.to_string())),
        },
    }
}

/// The record as far as it can be made without a schema, and the source of its provider.
fn new_record(
    resource: &Resource,
    instance: &Instance,
    mode: Mode,
    runtime: &Runtime,
) -> Result<(Source, Record), TfstateError> {
    let (graph, now) = (runtime.spec.graph(), runtime.world.now());
    let address = || resource.address(instance.index_key.as_ref());
    // Leaving such an object out would have it created again, and ignoring the flag could destroy it.
    let attributes = instance.attributes.clone();
    let attributes = attributes.ok_or_else(|| TfstateError::LegacyForm(address()))?;
    if instance.skip_destroy {
        return Err(TfstateError::SkipDestroy(address()));
    }
    let (source, provider_addr) = resource.provider_address(instance, &graph)?;
    // A key that no declared provider has keeps the record from being taken for one of theirs.
    let declared = graph.get(&provider_addr).and_then(|it| it.instance.clone());
    let provider_key = declared.map_or_else(|| provider_addr.to_string(), |it| it.key.to_string());
    let record = Record {
        mode,
        type_name: resource.type_name.as_str().into(),
        provider: source.to_string().into(),
        provider_key: provider_key.into(),
        provider_addr,
        provider_version: None,
        provider_config: None,
        object: instance.recorded_object(attributes),
        sensitive: path_names(&instance.exact_sensitive_paths().collect::<Vec<_>>()),
        dependencies: Vec::new(),
        config_hash: None,
        tainted: instance.is_tainted(),
        prevent_destroy: false,
        create_before_destroy: instance.create_before_destroy,
        gone: false,
        drifted_at: None,
        refreshed_at: None,
        applied_at: now,
        updated_at: now,
        txn: None,
        unrecognised: Default::default(),
    };
    Ok((source, record))
}

/// Sets the types of values apart from the values, and masks what the schema calls sensitive. An
/// object that does not fit the schema stays as it was written, for its provider to upgrade.
fn under_schema(mut record: Record, addr: &Addr, schema: &Schema, runtime: &Runtime) -> Record {
    let written = Json::Object(record.object.attributes.to_map());
    let decoded = schema.block.decode_json(&written).ok();
    let decoded = decoded.filter(|_| record.object.schema_version == schema.version);
    let stored = decoded.and_then(|it| runtime.store_object(addr, schema, &Object::new(it)).ok());
    if let Some(stored) = stored {
        record.object = RecordedObject {
            attributes: stored.attributes,
            typed_attributes: stored.typed_attributes,
            ..record.object
        };
    }
    let value = value_of(&record.object);
    let mut paths = parse_paths(&record.sensitive);
    paths.retain(|path| !value.at(path).is_some_and(|part| part.is_null()));
    // A path that leads nowhere in an object of another version may still mean a part of it.
    for path in paths.iter_mut().filter(|path| value.at(path).is_none()) {
        *path = path.steps().iter().take(1).cloned().collect();
    }
    paths.extend(schema.block.sensitive_paths(&value));
    record.sensitive = path_names(&paths);
    record
}

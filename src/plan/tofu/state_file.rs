//! A state as the file that OpenTofu keeps, in format 4.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use pravo_providers::{AttributePath, Schema, Step, Type, Value};
use serde_json::{Map, Value as Json, json};
use sha2::{Digest, Sha256};

use super::address::{Address, flat_name};
use super::{TOFU_VERSION, Writer, values};
use crate::graph::Addr;
use crate::order;
use crate::runtime::{
    Event, Known, Problem, Replay, RunError, Runtime, output_value, parse_paths, typed_value_of,
};
use crate::state::{Contents, Outputs, Record};

/// What tells a state from others, and from its own earlier versions.
pub struct Edition {
    pub lineage: String,
    pub serial: u64,
}

/// The file with the outputs alone, which is all that a `terraform_remote_state` reads.
pub fn outputs_file(edition: &Edition, outputs: &Outputs) -> Json {
    let outputs = outputs.iter().map(|(name, output)| {
        let implied = || values::implied_type(&output_value(output)).to_json();
        let value_type = output.value_type.clone().unwrap_or_else(implied);
        let mut entry = json!({"value": output.value(), "type": value_type});
        if output.sensitive {
            entry["sensitive"] = true.into();
        }
        (flat_name(name), entry)
    });
    json!({
        "version": 4,
        "terraform_version": TOFU_VERSION,
        "serial": edition.serial,
        "lineage": edition.lineage,
        "outputs": outputs.collect::<Map<_, _>>(),
        "resources": [],
    })
}

/// The whole file. `runtime` has the root, which says exactly which parts are sensitive.
pub async fn state_file(
    runtime: &Runtime,
    contents: &Contents,
    edition: &Edition,
) -> Result<Json, RunError> {
    let view = &contents.view;
    let addrs = Vec::from_iter(view.records().map(|(addr, _)| addr.clone()));
    let lookup = |addr: &Addr| view.record(addr).map(Known::from);
    if let Err(error) = runtime.replay(&addrs, Replay::Values, &lookup).await {
        runtime.emit(Event::RootWarning(format!(
            "OpenTofu may plan to change which values are sensitive, as the root could not be \
             evaluated: {error}"
        )));
    }
    let writer = Writer::new(runtime, contents, None).await;
    let exporter = Exporter::new(&writer);
    let mut resources = BTreeMap::<String, Json>::new();
    for node in view.nodes() {
        let deposed = node
            .deposed
            .iter()
            .map(|old| (&old.record, Some(&*old.key)));
        for (record, key) in node.record.iter().map(|it| (it, None)).chain(deposed) {
            exporter.add(&mut resources, &node.addr, record, key)?;
        }
    }
    let mut file = outputs_file(edition, &contents.outputs);
    file["resources"] = resources.into_values().collect();
    Ok(file)
}

struct Exporter<'a> {
    writer: &'a Writer<'a>,
    /// For each block, those that its records depend on directly.
    inputs: HashMap<String, BTreeSet<String>>,
    /// For each source, the provider instances that records name.
    providers: HashMap<&'a str, BTreeSet<&'a Addr>>,
    /// The objects that a partial apply has left to be replaced.
    outdated: BTreeSet<&'a Addr>,
}

impl<'a> Exporter<'a> {
    fn new(writer: &'a Writer<'a>) -> Self {
        let view = &writer.contents.view;
        let mut exporter = Self {
            writer,
            inputs: HashMap::new(),
            providers: HashMap::new(),
            outdated: BTreeSet::new(),
        };
        for node in view.nodes() {
            let blocks = view.edges(node).filter_map(|addr| exporter.block(addr));
            let blocks = Vec::from_iter(blocks);
            if let Some(own) = exporter.block(&node.addr) {
                exporter.inputs.entry(own).or_default().extend(blocks);
            }
            for record in node.records() {
                let instances = exporter.providers.entry(&record.provider).or_default();
                instances.insert(&record.provider_addr);
            }
            for (addr, applied_at) in &node.outdates {
                let is_owed = (view.record(addr)).is_some_and(|it| it.applied_at == *applied_at);
                exporter.outdated.extend(is_owed.then_some(addr));
            }
        }
        exporter
    }

    /// The address without keys, by which OpenTofu names a dependency.
    fn block(&self, addr: &Addr) -> Option<String> {
        Some(self.writer.addresses.get(addr)?.without_keys().to_string())
    }

    fn add(
        &self,
        resources: &mut BTreeMap<String, Json>,
        addr: &Addr,
        record: &Record,
        deposed: Option<&str>,
    ) -> Result<(), RunError> {
        let address = (self.writer.addresses).of(addr, record.mode, &record.type_name);
        let module = address.module_address(address.modules.len());
        let local = address.local().without_keys();
        let resource = resources.entry(format!("{module} {local}"));
        let resource = resource.or_insert_with(|| {
            let (mode, type_name) = (record.mode, &record.type_name);
            json!({"mode": mode, "type": type_name, "name": address.name, "instances": []})
        });
        if !module.is_empty() {
            resource["module"] = module.into();
        }
        let mut instance = self.instance(addr, &address, record, deposed);
        // The instances of a resource may have different keys of one provider block, and no more.
        let provider = self.provider(record);
        let first = resource["provider"].as_str();
        let first = first.or(resource["instances"][0]["provider"].as_str());
        if first.is_some_and(|first| without_key(first) != without_key(&provider)) {
            return Err(RunError::node(addr, Problem::ProvidersOfInstancesDiffer));
        }
        match without_key(&provider).1 {
            true => instance["provider"] = provider.into(),
            false => resource["provider"] = provider.into(),
        }
        if let Json::Array(instances) = &mut resource["instances"] {
            instances.push(instance);
        }
        Ok(())
    }

    fn instance(
        &self,
        addr: &Addr,
        address: &Address,
        record: &Record,
        deposed: Option<&str>,
    ) -> Json {
        let object = &record.object;
        let own = address.without_keys().to_string();
        let inputs = |block: &String| self.inputs.get(block).into_iter().flatten();
        let mut dependencies = order::reachable(inputs(&own), inputs);
        dependencies.remove(&own);
        let is_tainted = record.tainted || (deposed.is_none() && self.outdated.contains(addr));
        let mut instance = json!({
            "index_key": address.key,
            "status": is_tainted.then_some("tainted"),
            "deposed": deposed.map(deposed_key),
            "schema_version": object.schema_version,
            "attributes": object.encoded_attributes(),
            "sensitive_attributes": self.sensitive_attributes(addr, record),
            "identity_schema_version": object.identity_version,
            "identity": object.identity,
            "private": (!object.private.is_empty()).then_some(&object.private),
            "dependencies": (record.is_managed() && !dependencies.is_empty()).then_some(dependencies),
            "create_before_destroy": record.create_before_destroy.then_some(true),
        });
        if let Json::Object(fields) = &mut instance {
            fields.retain(|_, field| !field.is_null());
        }
        instance
    }

    /// A provider of a CUE root is a default configuration if it is the only one of its source or
    /// has the name of its type. Otherwise its name is its alias.
    fn provider(&self, record: &Record) -> String {
        let (addr, source) = (&record.provider_addr, &*record.provider);
        if addr.as_str().contains("provider[\"") {
            return addr.to_string();
        }
        let (name, type_name) = (flat_name(addr), source.rsplit('/').next());
        let name = name.trim_start_matches('_');
        if self.providers[source].len() == 1 || type_name == Some(name) {
            return format!("provider[\"{source}\"]");
        }
        let alias = name.strip_prefix(&format!("{}_", type_name.unwrap_or_default()));
        let alias = alias.filter(|alias| alias.starts_with(char::is_alphabetic));
        format!("provider[\"{source}\"].{}", alias.unwrap_or(name))
    }

    /// OpenTofu plans an update unless these are just the paths that it would mark. A record also
    /// masks the copies of secrets, so its paths are used only where the root cannot tell.
    fn sensitive_attributes(&self, addr: &Addr, record: &Record) -> Vec<Json> {
        let spec = &self.writer.runtime.spec;
        let configured = spec.graph().get(addr).and_then(|node| {
            let config = spec.config(node).ok()?;
            (config.hash(node)? == *record.config_hash.as_ref()?).then(|| {
                let recorded = parse_paths(&record.sensitive);
                let is_written = |path: &&AttributePath| config.value.at(path).is_some();
                let kept = config.ignored_among(&recorded).filter(is_written);
                Vec::from_iter(config.sensitive.iter().chain(kept).cloned())
            })
        });
        let mut paths = configured.unwrap_or_else(|| parse_paths(&record.sensitive));
        let value = typed_value_of(&record.object);
        let schema = (self.writer).schema(&record.provider, record.mode, &record.type_name);
        if let Some(Schema { block, .. }) = schema {
            values::add_sensitive_attributes(block, &value, &AttributePath::default(), &mut paths);
        }
        paths.sort();
        let value_type = schema.map(|schema| schema.block.value_type());
        let mut paths: Vec<Json> = (paths.iter())
            .map(|path| typed_path(path, &value, value_type.as_ref()))
            .collect();
        paths.dedup();
        paths
    }
}

/// The address of a provider's block, and whether a key follows it.
fn without_key(provider: &str) -> (&str, bool) {
    let source_end = provider.find("\"]").map_or(0, |at| at + 1);
    match provider[source_end..].find('[') {
        Some(at) => (&provider[..source_end + at], true),
        None => (provider, false),
    }
}

/// OpenTofu refuses a key that does not have eight characters.
fn deposed_key(key: &str) -> String {
    match key.len() {
        8 => key.to_owned(),
        _ => hex::encode(&Sha256::digest(key)[..4]),
    }
}

/// A path as OpenTofu stores it, where an attribute of an object is not a key of a map. It ends at
/// a set, whose elements have no address.
fn typed_path<'a>(
    path: &AttributePath,
    object: &'a Value,
    mut value_type: Option<&'a Type>,
) -> Json {
    let index = |key: Json, of| json!({"type": "index", "value": {"value": key, "type": of}});
    let (mut steps, mut value) = (Vec::new(), Some(object));
    for step in path.steps() {
        if let Some(Value::Dynamic(actual, _)) = value {
            value_type = Some(actual);
        }
        let (written, inner) = match (step, value_type) {
            (_, Some(Type::Set(_))) => break,
            (Step::Key(key), Some(Type::Map(inner))) => {
                (index(key.as_str().into(), "string"), Some(&**inner))
            }
            (Step::Key(name), other) => {
                let inner = match other {
                    Some(Type::Object(attributes)) => attributes.get(name),
                    _ => None,
                };
                (json!({"type": "get_attr", "value": name}), inner)
            }
            (Step::Index(position), other) => {
                let inner = match other {
                    Some(Type::List(inner)) => Some(&**inner),
                    Some(Type::Tuple(items)) => items.get(*position),
                    _ => None,
                };
                (index((*position).into(), "number"), inner)
            }
        };
        steps.push(written);
        value = value.and_then(|it| it.at(&AttributePath::default().join(step.clone())));
        value_type = inner;
    }
    steps.into()
}

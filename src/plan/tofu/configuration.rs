//! `configuration`: the providers, resources and outputs, with their constants and references.

use std::collections::HashSet;

use pravo_providers::{AttributePath, Block, Nesting, Shape, Value};
use serde_json::{Map, Value as Json, json};

use super::address::{Address, flat_name, mode_of};
use super::{Writer, without_empty};
use crate::graph::{Addr, Config, Graph, Kind, Node, Reference};
use crate::runtime::RunError;

/// One node's configuration, on its way to being expressions.
struct Expressions<'a> {
    writer: &'a Writer<'a>,
    graph: &'a Graph,
    references: Vec<Reference>,
    /// Credentials and write-only values, which are in no plan and no state, and so not here either.
    withheld: Vec<AttributePath>,
    /// The address of the reader, if it has one.
    reader: Option<&'a Address>,
}

impl Writer<'_> {
    pub(super) async fn configuration(&self) -> Result<Json, RunError> {
        let (spec, graph) = (&*self.runtime.spec, self.runtime.spec.graph());
        let (mut providers, mut root, mut blocks) = (Map::new(), json!({}), HashSet::new());
        let top = AttributePath::default();
        for node in graph.nodes() {
            let address = self.addresses.get(&node.addr);
            let instance = node.instance.as_ref();
            let is_provider = instance.is_some_and(|instance| instance.addr == node.addr);
            // The instances of one block share its entry.
            let is_block = node.kind.is_recorded()
                && address.is_some_and(|it| blocks.insert(it.without_keys().to_string()));
            if !(is_provider || is_block || node.kind == Kind::Output) {
                continue;
            }
            let Config {
                value, ephemeral, ..
            } = spec.config(node)?;
            let mut expressions = Expressions {
                writer: self,
                graph: &graph,
                references: spec.references(node)?,
                withheld: ephemeral.into_iter().map(|(path, _)| path).collect(),
                reader: address,
            };
            match (instance, address.zip(mode_of(node.kind))) {
                (Some(instance), Some((address, mode))) => {
                    let schema = self.schema(&instance.source.to_string(), mode, node.type_name());
                    let block = schema.map(|schema| &schema.block);
                    let write_only = block.iter().flat_map(|it| it.write_only_paths(&value));
                    expressions.withheld.extend(write_only);
                    let entry = without_empty(json!({
                        "address": address.without_keys().local().to_string(),
                        "mode": mode,
                        "type": node.type_name(),
                        "name": address.name,
                        "provider_config_key": instance.key,
                        "expressions": expressions.of_block(&value, block, &top),
                        "schema_version": schema.map_or(0, |schema| schema.version),
                        "depends_on": expressions.other_dependencies(node),
                    }));
                    add_resource(&mut root, address, entry);
                }
                (Some(instance), None) => {
                    let block = self.runtime.host.config_schema(&instance.source).await?;
                    expressions.withheld.extend(block.sensitive_paths(&value));
                    let entry = without_empty(json!({
                        "name": instance.source.type_name(),
                        "full_name": instance.source.to_string(),
                        "alias": instance.key.split_once('.').map(|(_, alias)| alias),
                        "version_constraint": instance.version,
                        "expressions": expressions.of_block(&value, Some(&block), &top),
                    }));
                    providers.insert(instance.key.to_string(), entry);
                }
                (None, _) => {
                    let own = value.get("value").unwrap_or(&Value::Null);
                    let is_sensitive = value.get("sensitive") == Some(&true.into());
                    root["outputs"][node.addr.as_str()] = without_empty(json!({
                        "sensitive": is_sensitive.then_some(true),
                        "expression": expressions.of_value(own, &top.join("value")),
                    }));
                }
            }
        }
        let mut configuration = without_empty(json!({"provider_config": providers}));
        configuration["root_module"] = root;
        Ok(configuration)
    }
}

fn add_resource(root: &mut Json, address: &Address, entry: Json) {
    let modules = address.modules.iter();
    let module = modules.fold(
        root,
        |outer, (name, _)| &mut outer["module_calls"][name]["module"],
    );
    match &mut module["resources"] {
        Json::Array(resources) => resources.push(entry),
        none => *none = json!([entry]),
    }
}

impl Expressions<'_> {
    fn of_block(&self, object: &Value, schema: Option<&Block>, at: &AttributePath) -> Json {
        let attributes = object.as_map().into_iter().flatten();
        let attributes = attributes.filter(|(_, value)| !value.is_null());
        let expressions = attributes.map(|(name, value)| {
            let (at, attribute) = (at.join(name), schema.and_then(|it| it.attributes.get(name)));
            let nested = match attribute.map(|attribute| &attribute.shape) {
                Some(Shape::Block(nested)) if !value.is_unknown() => nested,
                _ => return (name.clone(), self.of_value(value, &at)),
            };
            let block = |object, at: AttributePath| self.of_block(object, Some(&nested.block), &at);
            let blocks = match (nested.nesting, value.as_map()) {
                (Nesting::Single | Nesting::Group, _) => block(value, at),
                (Nesting::Map, entries) => (entries.into_iter().flatten())
                    .map(|(key, object)| (key.clone(), block(object, at.join(key))))
                    .collect(),
                (Nesting::List | Nesting::Set, _) => (value.children())
                    .map(|(step, object)| block(object, at.join(step)))
                    .collect(),
            };
            (name.clone(), blocks)
        });
        expressions.collect()
    }

    fn of_value(&self, value: &Value, at: &AttributePath) -> Json {
        let overlaps = |other: &AttributePath| other.starts_with(at) || at.starts_with(other);
        let mut names = Vec::new();
        for reference in self.references.iter().filter(|it| overlaps(&it.at)) {
            let whole = self.name_of(&reference.addr);
            let attribute = reference.attribute.iter().map(|it| format!("{whole}.{it}"));
            for name in attribute.chain([whole.clone()]) {
                if !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        if !names.is_empty() {
            json!({"references": names})
        } else if value.is_wholly_known() && !self.withheld.iter().any(overlaps) {
            json!({"constant_value": value.to_plain_json()})
        } else {
            json!({})
        }
    }

    /// The resources and data sources that `node` waits for without reading them.
    fn other_dependencies(&self, node: &Node) -> Vec<String> {
        let read: HashSet<&Addr> = self.references.iter().map(|it| &it.addr).collect();
        let inputs = node.depends_on.iter().filter(|addr| !read.contains(addr));
        let recorded = inputs.filter(|addr| self.writer.addresses.get(addr).is_some());
        recorded.map(|addr| self.name_of(addr)).collect()
    }

    /// What a reference to the node at `addr` is called.
    fn name_of(&self, addr: &Addr) -> String {
        let is_near = |it: &Address| self.reader.is_some_and(|own| own.modules == it.modules);
        let node = self.graph.get(addr).map(AsRef::as_ref);
        match (self.writer.addresses.get(addr), node) {
            (Some(address), _) if is_near(address) => address.local().to_string(),
            (Some(address), _) => address.to_string(),
            (None, Some(node)) if node.kind == Kind::Ephemeral => {
                format!("ephemeral.{}.{}", node.type_name(), flat_name(addr))
            }
            (None, Some(node)) if matches!(node.kind, Kind::Env | Kind::SecretEnv) => {
                format!("var.{}", flat_name(addr))
            }
            (None, _) => format!("local.{}", flat_name(addr)),
        }
    }
}

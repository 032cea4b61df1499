//! Between a provider's objects and the records that hold them.

use base64::prelude::{BASE64_STANDARD, Engine};
use pravo_providers::{self as providers, AttributePath, Family, Provider, Schema, Value};
use pravo_providers::{StoredIdentity, StoredObject};
use tokio::time::Instant;

use super::depth::check_depth;
use super::{Activity, AtNode, Completion, Event, Problem, RunError, Runtime, Target};
use crate::graph::{Addr, Config, Kind, Node};
use crate::redaction::{self, Kind::Sensitive, Kind::Unstorable};
use crate::state::{Attribute, Mode, Output, Record, RecordedObject};

impl Runtime {
    pub fn store_object(
        &self,
        addr: &Addr,
        schema: &Schema,
        object: &providers::Object,
    ) -> Result<RecordedObject, RunError> {
        check_depth(addr, &object.value)?;
        let stored = object.to_stored(schema).at(addr)?;
        let plain = object.value.to_plain_json();
        let typed_attributes = (stored.attributes != plain).then(|| stored.attributes.into());
        let serde_json::Value::Object(attributes) = plain else {
            return Err(RunError::node(addr, Problem::NoObjectReturned));
        };
        Ok(RecordedObject {
            schema_version: stored.schema_version,
            attributes: attributes.into_iter().collect(),
            typed_attributes,
            private: BASE64_STANDARD.encode(stored.private),
            identity_version: stored.identity.as_ref().map(|i| i.schema_version),
            identity: stored.identity.map(|identity| identity.attributes.into()),
            ..RecordedObject::default()
        })
    }

    /// A recorded object under the provider's current schema.
    pub async fn load_object(
        &self,
        addr: &Addr,
        provider: &dyn Provider,
        schema: &Schema,
        record: &Record,
    ) -> Result<providers::Object, RunError> {
        let stored = stored_form(addr, record)?;
        let reply = providers::upgrade(provider, schema, &stored)
            .await
            .at(addr)?;
        self.warn(addr, &reply.warnings);
        Ok(reply.value)
    }

    /// A new record of `object`, with the dependencies and the lifecycle that `node` declares now.
    pub fn record(
        &self,
        node: &Node,
        target: &Target,
        object: RecordedObject,
        sensitive: Vec<String>,
        config_hash: Option<String>,
    ) -> Record {
        let now = self.world.now();
        Record {
            mode: if node.kind == Kind::Data {
                Mode::Data
            } else {
                Mode::Managed
            },
            type_name: node.type_name().into(),
            provider: target.instance.source.to_string().into(),
            provider_key: target.instance.key.clone(),
            provider_addr: target.instance.addr.clone(),
            provider_version: Some(target.version.clone()),
            provider_config: target.digest.clone(),
            object,
            sensitive,
            dependencies: node.recorded_inputs.clone(),
            config_hash,
            tainted: false,
            prevent_destroy: node.lifecycle.prevent_destroy,
            create_before_destroy: node.lifecycle.create_before_destroy,
            gone: false,
            drifted_at: None,
            refreshed_at: Some(now),
            applied_at: now,
            updated_at: now,
            txn: self.transaction(),
            unrecognised: Default::default(),
        }
    }

    /// Asks the provider for the existing object `id`. Its record has no configuration hash, so the
    /// next plan cannot skip it.
    pub async fn import(
        &self,
        node: &Node,
        config: &Config,
        target: &Target,
        id: &str,
    ) -> Result<Record, RunError> {
        let addr = &node.addr;
        if !target.is_known() {
            let problem = Problem::NotImportableYet(target.instance.addr.clone());
            return Err(RunError::node(addr, problem));
        }
        let schema = self
            .schema(addr, target, Family::Resource, node.type_name())
            .await?;
        let provider = self.connect(target).await?;
        let found = providers::import(&*provider, &schema, providers::ImportKey::Id(id));
        let found = found.await.at(addr)?;
        self.warn(addr, &found.warnings);
        let missing = || RunError::node(addr, Problem::NothingToImport(id.to_owned()));
        let found = found.value.ok_or_else(missing)?;
        learn_secrets(&schema, &found.value);
        let sensitive = self.sensitive_paths(&schema, config, &found.value);
        let object = self.store_object(addr, &schema, &found)?;
        Ok(self.record(node, target, object, sensitive, None))
    }

    /// Has the provider of `node` convert `old`, which is a record of another type.
    pub async fn convert(
        &self,
        node: &Node,
        target: &Target,
        old: &Record,
    ) -> Result<Record, RunError> {
        let addr = &node.addr;
        let schema = self
            .schema(addr, target, Family::Resource, node.type_name())
            .await?;
        let provider = self.connect(target).await?;
        let request = providers::MoveRequest {
            source: &old
                .provider
                .parse()
                .map_err(|e| RunError::node(addr, Problem::other(e)))?,
            type_name: &old.type_name,
            stored: &stored_form(addr, old)?,
        };
        let refused = |error| {
            let problem = Problem::NotConverted {
                recorded: old.type_name.to_string(),
                declared: node.type_name().to_owned(),
                cause: Box::new(error),
            };
            RunError::node(addr, problem)
        };
        let moved = providers::move_object(&*provider, &schema, request).await;
        let moved = moved.map_err(refused)?;
        self.warn(addr, &moved.warnings);
        let mut object = moved.value;
        if target.is_known() {
            // A conversion may leave out what the old type did not have.
            let read = providers::refresh(&*provider, &schema, &object).await;
            let gone = || RunError::node(addr, Problem::MovedObjectGone);
            let read = read.at(addr)?;
            self.warn(addr, &read.warnings);
            object = read.value.ok_or_else(gone)?;
        }
        let marked = schema.block.sensitive_paths(&object.value);
        let sensitive = path_names(marked.iter().chain(&parse_paths(&old.sensitive)));
        let object = self.store_object(addr, &schema, &object)?;
        Ok(Record {
            tainted: old.tainted,
            applied_at: old.applied_at,
            dependencies: old.dependencies.clone(),
            ..self.record(node, target, object, sensitive, None)
        })
    }

    /// A data source's answer, and the paths to mask in it.
    pub async fn read_data(
        &self,
        node: &Node,
        config: &Config,
        target: &Target,
    ) -> Result<(RecordedObject, Vec<String>), RunError> {
        let addr = &node.addr;
        let schema = self
            .schema(addr, target, Family::DataSource, node.type_name())
            .await?;
        let whole = self.conform(addr, &schema, config)?;
        let provider = self.connect(target).await?;
        self.emit(Event::Started {
            addr: addr.clone(),
            activity: Activity::Reading,
            id: None,
        });
        let started = Instant::now();
        let reply = providers::read_data(&*provider, &schema, &whole)
            .await
            .at(addr)?;
        self.warn(addr, &reply.warnings);
        let sensitive = self.sensitive_paths(&schema, config, &reply.value);
        let answer = self.store_object(addr, &schema, &providers::Object::new(reply.value))?;
        self.emit(Event::Finished {
            addr: addr.clone(),
            completion: Completion::Read,
            elapsed: started.elapsed(),
            id: visible_id(&answer, &sensitive),
        });
        Ok((answer, sensitive))
    }

    /// The whole configuration to send for a resource or a data source.
    pub fn conform(
        &self,
        addr: &Addr,
        schema: &Schema,
        config: &Config,
    ) -> Result<Value, RunError> {
        config.check_storable(addr, Some(&schema.block))?;
        self.missing_secrets.check(addr)?;
        self.weigh(&config.value);
        learn_secrets(schema, &config.value);
        let whole = schema.block.conform(config.value.clone()).at(addr)?;
        check_depth(addr, &whole)?;
        Ok(whole)
    }

    /// What to mask in `value`: what the schema marks, and what was computed from a secret.
    pub fn sensitive_paths(&self, schema: &Schema, config: &Config, value: &Value) -> Vec<String> {
        let mut marked = schema.block.sensitive_paths(value);
        marked.extend(schema.block.write_only_paths(&config.value));
        let copies = config.copied_secrets_in(value, &marked);
        path_names(marked.iter().chain(&config.sensitive).chain(&copies))
    }

    /// The same for an object that had the `earlier` paths. What is ignored keeps its old value,
    /// and stays secret whatever the configuration says now.
    pub fn sensitive_paths_after(
        &self,
        earlier: &[String],
        schema: &Schema,
        config: &Config,
        value: &Value,
    ) -> Vec<String> {
        let (own, earlier) = (
            self.sensitive_paths(schema, config, value),
            parse_paths(earlier),
        );
        let texts_at = |path: &AttributePath| value.at(path).into_iter().flat_map(redaction::texts);
        let ignored = Vec::from_iter(config.ignored_among(&earlier));
        let secrets = Vec::from_iter(ignored.iter().copied().flat_map(texts_at));
        let is_copy = |text: &str| secrets.iter().any(|secret| text.contains(secret));
        let copies = earlier.iter().filter(|path| texts_at(path).any(is_copy));
        path_names(parse_paths(&own).iter().chain(ignored).chain(copies))
    }
}

/// Remembers the secrets in `value`. This comes before a provider is given the value, since it
/// might quote them in an error.
pub(super) fn learn_secrets(schema: &Schema, value: &Value) {
    let block = &schema.block;
    redaction::learn_at(value, &block.sensitive_paths(value), Sensitive);
    redaction::learn_at(value, &block.write_only_paths(value), Unstorable);
}

fn stored_form(addr: &Addr, record: &Record) -> Result<StoredObject, RunError> {
    let object = &record.object;
    if !record.sensitive.is_empty() {
        redaction::learn_at(
            &value_of(object),
            &parse_paths(&record.sensitive),
            Sensitive,
        );
    }
    Ok(StoredObject {
        schema_version: object.schema_version,
        attributes: object.encoded_attributes(),
        private: BASE64_STANDARD
            .decode(&object.private)
            .map_err(|error| RunError::node(addr, Problem::DamagedPrivateData(error)))?,
        identity: object
            .identity
            .as_deref()
            .cloned()
            .map(|attributes| StoredIdentity {
                schema_version: object.identity_version.unwrap_or_default(),
                attributes,
            }),
    })
}

/// The attributes as the nodes that read the object see them. This needs no provider and no schema.
pub fn value_of(object: &RecordedObject) -> Value {
    Value::map(
        object
            .attributes
            .entries()
            .map(|(name, value)| match value {
                Attribute::String(text) => (name, Value::String(text.to_owned())),
                Attribute::Other(json) => (name, from_json(&json)),
            }),
    )
}

/// The same with the type of each attribute that may have any, for a language that can tell a list
/// from a set.
pub fn typed_value_of(object: &RecordedObject) -> Value {
    let Some(typed) = &object.typed_attributes else {
        return value_of(object);
    };
    let attributes = object.attributes.entries();
    Value::map(attributes.map(|(name, plain)| (name, with_types(&plain.into(), &typed[name]))))
}

/// Where a provider's encoding differs from the plain one, it has a value beside its type.
fn with_types(plain: &serde_json::Value, typed: &serde_json::Value) -> Value {
    use serde_json::Value as Json;
    if plain == typed {
        return from_json(plain);
    }
    let tagged = providers::Type::Dynamic.decode_json(typed).ok();
    match (tagged.filter(|it| it.to_plain_json() == *plain), plain) {
        (Some(tagged), _) => tagged,
        (None, Json::Array(items)) => Value::List(
            (items.iter().enumerate())
                .map(|(index, item)| with_types(item, &typed[index]))
                .collect(),
        ),
        (None, Json::Object(entries)) => {
            Value::map((entries.iter()).map(|(key, entry)| (key, with_types(entry, &typed[key]))))
        }
        (None, _) => from_json(plain),
    }
}

/// A recorded output's value, with its type if it has one.
pub fn output_value(output: &Output) -> Value {
    with_type(output.value(), output.value_type.as_ref())
}

/// A stored value, tagged with the type that is stored beside it.
pub fn with_type(value: &serde_json::Value, actual: Option<&serde_json::Value>) -> Value {
    match actual.and_then(|json| providers::Type::from_json(json).ok()) {
        Some(actual) => Value::Dynamic(Box::new(actual), Box::new(from_json(value))),
        None => from_json(value),
    }
}

/// Converts stored JSON. It never gives an unknown value, not even for a map with the key
/// `$unknown`.
pub fn from_json(json: &serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => (number.as_str().parse())
            .map_or_else(|_| Value::String(number.to_string()), Value::Number),
        Json::String(text) => Value::String(text.clone()),
        Json::Array(items) => Value::List(items.iter().map(from_json).collect()),
        Json::Object(entries) => Value::map(entries.iter().map(|(k, v)| (k, from_json(v)))),
    }
}

/// The paths as text, sorted and without repeats.
pub fn path_names<'a>(paths: impl IntoIterator<Item = &'a AttributePath>) -> Vec<String> {
    let mut names: Vec<String> = paths.into_iter().map(ToString::to_string).collect();
    names.sort();
    names.dedup();
    names
}

/// A path that cannot be parsed is taken for the whole object, so that no secret is shown by
/// mistake.
pub fn parse_paths(names: &[String]) -> Vec<AttributePath> {
    names
        .iter()
        .map(|name| name.parse().unwrap_or_default())
        .collect()
}

/// The object's id, unless it is one of the `sensitive` paths.
pub fn visible_id(object: &RecordedObject, sensitive: &[String]) -> Option<String> {
    let is_masked = sensitive.iter().any(|path| path == "id");
    object.id().filter(|_| !is_masked).map(str::to_owned)
}

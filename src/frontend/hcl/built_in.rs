//! The provider that OpenTofu has built in. Of its types only `terraform_data` needs a provider's
//! calls. The engine itself reads a `terraform_remote_state`.

use std::sync::Arc;

use async_trait::async_trait;
use pravo_providers::{
    Answer, ApplyRequest, ApplyResponse, Attribute, AttributePath, Block, Capabilities, Diagnostic,
    Error, Family, ImportKey, MoveRequest, Object, PlanRequest, PlanResponse, Provider,
    ProviderSchema, Reply, Schema, Type, Value,
};

use crate::collect::CollectBTree;
use crate::world::World;

pub const REMOTE_STATE: &str = "terraform_remote_state";
pub const DATA: &str = "terraform_data";

pub struct BuiltIn(pub Arc<dyn World>);

impl BuiltIn {
    /// Records hold this, and another would have every `terraform_data` planned again.
    pub const VERSION: &str = "built-in";

    pub fn schema_of(family: Family, name: &str) -> Option<Schema> {
        let attributes = match (family, name) {
            (Family::Resource, DATA) => vec![
                ("id", Attribute::computed(Type::String)),
                ("input", Attribute::optional(Type::Dynamic)),
                ("output", Attribute::computed(Type::Dynamic)),
                ("triggers_replace", Attribute::optional(Type::Dynamic)),
            ],
            (Family::DataSource, REMOTE_STATE) => vec![
                ("backend", Attribute::required(Type::String)),
                ("config", Attribute::optional(Type::Dynamic)),
                ("defaults", Attribute::optional(Type::Dynamic)),
                ("outputs", Attribute::computed(Type::Dynamic)),
                ("workspace", Attribute::optional(Type::String)),
            ],
            _ => return None,
        };
        Some(Schema {
            name: name.to_owned(),
            block: Block::new(attributes),
            ..Schema::default()
        })
    }

    /// A random id in the shape of a UUID.
    fn new_id(&self) -> Value {
        let hex = hex::encode(&self.0.secret()[..16]);
        let parts = [0..8, 8..12, 12..16, 16..20, 20..32].map(|digits| &hex[digits]);
        parts.join("-").into()
    }
}

fn field(object: &Value, name: &str) -> Value {
    object.get(name).cloned().unwrap_or_default()
}

fn data(id: Value, input: Value, output: Value, triggers: Value) -> Object {
    Object::new(Value::map([
        ("id", id),
        ("input", input),
        ("output", output),
        ("triggers_replace", triggers),
    ]))
}

/// An unknown value of the type that `value` has.
fn unknown_like(value: &Value) -> Value {
    match value {
        Value::Dynamic(actual, _) => Value::Dynamic(actual.clone(), Box::new(Value::Unknown)),
        _ => Value::Unknown,
    }
}

#[async_trait]
impl Provider for BuiltIn {
    async fn schema(&self) -> Result<Arc<ProviderSchema>, Error> {
        let named = |family, name: &str| Some((name.to_owned(), Self::schema_of(family, name)?));
        Ok(Arc::new(ProviderSchema {
            resources: named(Family::Resource, DATA).into_iter().collect_btree(),
            data_sources: named(Family::DataSource, REMOTE_STATE)
                .into_iter()
                .collect_btree(),
            ..ProviderSchema::default()
        }))
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            move_resource_state: true,
            ..Capabilities::default()
        }
    }

    async fn configure(&self, _: &Value) -> Answer<()> {
        Ok(Reply::new(()))
    }

    async fn validate(&self, _: Family, _: &Schema, config: &Value) -> Answer<()> {
        let set = ["id", "output"].into_iter();
        let set = set.filter(|name| !field(config, name).is_null());
        let refusal = |name| {
            let path = AttributePath::default().join(name);
            Diagnostic::new("This attribute is read-only", "").at(path)
        };
        match Vec::from_iter(set.map(refusal)) {
            errors if errors.is_empty() => Ok(Reply::new(())),
            errors => Err(Error::Diagnostics(errors)),
        }
    }

    async fn upgrade_state(
        &self,
        schema: &Schema,
        _version: u64,
        attributes: &serde_json::Value,
    ) -> Answer<Value> {
        Ok(Reply::new(schema.block.decode_json(attributes)?))
    }

    async fn read(&self, _: &Schema, current: &Object) -> Answer<Object> {
        Ok(Reply::new(current.clone()))
    }

    async fn plan(&self, _: &Schema, request: PlanRequest<'_>) -> Answer<PlanResponse> {
        let (prior, config) = (&request.prior.value, request.config);
        let (input, triggers) = (field(config, "input"), field(config, "triggers_replace"));
        let is_triggered = !prior.is_null() && triggers != field(prior, "triggers_replace");
        let (id, output) = match () {
            () if prior.is_null() || is_triggered => match input.is_null() {
                true => (Value::Unknown, Value::Null),
                false => (Value::Unknown, unknown_like(&input)),
            },
            () if input != field(prior, "input") => (field(prior, "id"), unknown_like(&input)),
            () => (field(prior, "id"), field(prior, "output")),
        };
        let forcing = is_triggered.then(|| AttributePath::default().join("triggers_replace"));
        Ok(Reply::new(PlanResponse {
            planned: data(id, input, output, triggers),
            requires_replace: forcing.into_iter().collect(),
            legacy_type_system: false,
        }))
    }

    async fn apply(&self, _: &Schema, request: ApplyRequest<'_>) -> Answer<ApplyResponse> {
        let planned = &request.planned.value;
        let mut response = ApplyResponse::default();
        if !planned.is_null() {
            let known = |name| Some(field(planned, name)).filter(|it| !it.is_unknown());
            let (input, triggers) = (field(planned, "input"), field(planned, "triggers_replace"));
            let id = known("id").unwrap_or_else(|| self.new_id());
            let output = known("output").unwrap_or_else(|| input.clone());
            response.object = data(id, input, output, triggers);
        }
        Ok(Reply::new(response))
    }

    async fn import(&self, _: &Schema, key: ImportKey<'_>) -> Answer<Vec<Object>> {
        let ImportKey::Id(id) = key else {
            return Err(Error::Unsupported("resource identities"));
        };
        let found = data(id.into(), Value::Null, Value::Null, Value::Null);
        Ok(Reply::new(vec![found]))
    }

    async fn move_state(&self, _: &Schema, request: MoveRequest<'_>) -> Answer<Object> {
        if request.type_name != "null_resource" {
            return Err(Error::Unsupported(
                "moves from other types than null_resource",
            ));
        }
        let old = Value::from_plain_json(&request.stored.attributes)?;
        let triggers = Type::Dynamic.conform(field(&old, "triggers"))?;
        let moved = data(field(&old, "id"), Value::Null, Value::Null, triggers);
        Ok(Reply::new(moved))
    }

    async fn stop(&self) -> Result<(), Error> {
        Ok(())
    }

    async fn shutdown(&self) {}
}

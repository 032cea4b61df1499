//! The provider trait over a connection.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use prost::Message;
use tokio::sync::OnceCell;

use super::accepted::{Accepted, Question};
use super::connection::Connection;
use super::wire::{
    CLIENT_CAPABILITIES, answer, decode, decode_identity, decode_object, decode_path, decode_time,
    decode_typed, encode, encode_identity, packed, proto, raw, refuse_deferral, split,
};
use crate::{
    Answer, ApplyRequest, ApplyResponse, AttributePath, Block, CachedSchema, Capabilities,
    Diagnostic, EphemeralLease, Error, Family, Function, ImportKey, MoveRequest, Object,
    PlanRequest, PlanResponse, Provider, ProviderSchema, Reply, Schema, StoredIdentity, Value,
    ValueError,
};

/// Providers turn features on by the version of Terraform that calls them.
const TERRAFORM_VERSION: &str = "1.13.0";

pub(super) struct Plugin {
    connection: Connection,
    schema: OnceCell<Arc<ProviderSchema>>,
    config_schema: Block,
    /// A null for a provider that has a schema for module metadata; pravo has none to give.
    provider_meta: Option<proto::Encoded>,
    capabilities: Capabilities,
    accepted: Accepted,
    stop_requested: AtomicBool,
}

impl Plugin {
    pub(super) async fn new(
        connection: Connection,
        cached: Option<Arc<CachedSchema>>,
    ) -> Result<Self, Error> {
        let fetched;
        let (config_schema, meta_schema, capabilities, schema) = match &cached {
            Some(cached) => {
                if !cached.capabilities().get_provider_schema_optional {
                    // Such a provider sets itself up in this call. The answer need not be decoded.
                    let _: proto::Nothing = connection
                        .call("GetProviderSchema", proto::Nothing {})
                        .await?;
                }
                (
                    cached.provider(),
                    cached.provider_meta(),
                    cached.capabilities(),
                    None,
                )
            }
            None => {
                fetched = fetch_schema(&connection).await?;
                (
                    &fetched.provider,
                    fetched.provider_meta.as_ref(),
                    fetched.capabilities,
                    Some(Arc::clone(&fetched)),
                )
            }
        };
        Ok(Self {
            connection,
            schema: OnceCell::new_with(schema),
            config_schema: config_schema.clone(),
            provider_meta: meta_schema
                .map(|block| encode(&block.encoding(), &Value::Null))
                .transpose()?
                .flatten(),
            capabilities,
            accepted: Accepted::default(),
            stop_requested: AtomicBool::new(false),
        })
    }
}

async fn fetch_schema(connection: &Connection) -> Result<Arc<ProviderSchema>, Error> {
    let mut response: proto::SchemaResponse = connection
        .call("GetProviderSchema", proto::Nothing {})
        .await?;
    let identities: proto::IdentitySchemasResponse = connection
        .call_if_implemented("GetResourceIdentitySchemas")
        .await?;
    let diagnostics = [
        std::mem::take(&mut response.diagnostics),
        identities.diagnostics,
    ]
    .concat();
    let reply = answer(diagnostics, || {
        super::schema::decode(connection.protocol(), response, identities.identities).map_err(
            |error| {
                Error::Contract(vec![
                    Diagnostic::new("Provider has an invalid schema", error.message).at(error.path),
                ])
            },
        )
    })?;
    Ok(Arc::new(reply.value))
}

fn wire_version(version: u64) -> i64 {
    version.try_into().unwrap_or(i64::MAX)
}

fn lease_request(schema: &Schema, lease: &EphemeralLease) -> proto::LeaseRequest {
    proto::LeaseRequest {
        type_name: schema.name.clone(),
        private: lease.private.clone(),
    }
}

#[async_trait]
impl Provider for Plugin {
    async fn schema(&self) -> Result<Arc<ProviderSchema>, Error> {
        self.schema
            .get_or_try_init(|| fetch_schema(&self.connection))
            .await
            .cloned()
    }

    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    async fn configure(&self, config: &Value) -> Answer<()> {
        let config = encode(&self.config_schema.encoding(), config)?;
        let request = proto::ValidateProviderRequest {
            config: config.clone(),
        };
        let validated: proto::ValidateProviderResponse = self
            .connection
            .call("ValidateProviderConfig", request)
            .await?;
        let mut reply = answer(validated.diagnostics, || Ok(()))?;

        let request = proto::ConfigureRequest {
            terraform_version: TERRAFORM_VERSION.to_owned(),
            config,
            capabilities: CLIENT_CAPABILITIES,
        };
        let configured: proto::DiagnosticsResponse =
            self.connection.call("ConfigureProvider", request).await?;
        // A provider that is configured may be stricter.
        self.accepted.clear();
        answer(configured.diagnostics, || Ok(()))?.collect_into(&mut reply.warnings);
        Ok(reply)
    }

    async fn validate(&self, family: Family, schema: &Schema, config: &Value) -> Answer<()> {
        let (call, capabilities) = match family {
            Family::Resource => ("ValidateResourceConfig", CLIENT_CAPABILITIES),
            Family::DataSource => ("ValidateDataResourceConfig", None),
            Family::Ephemeral => ("ValidateEphemeralResourceConfig", None),
        };
        let request = proto::ValidateRequest {
            type_name: schema.name.clone(),
            config: encode(&schema.block.encoding(), config)?,
            capabilities,
        }
        .encode_to_vec();
        let question = Question::new(call, &request);
        if self.accepted.contains(&question) {
            return Ok(Reply::new(()));
        }
        let response: proto::DiagnosticsResponse =
            self.connection.call_encoded(call, request).await?;
        if response.diagnostics.is_empty() {
            self.accepted.insert(question);
        }
        answer(response.diagnostics, || Ok(()))
    }

    async fn upgrade_state(
        &self,
        schema: &Schema,
        version: u64,
        attributes: &serde_json::Value,
    ) -> Answer<Value> {
        let request = proto::UpgradeRequest {
            type_name: schema.name.clone(),
            version: wire_version(version),
            raw: raw(attributes),
        };
        let response: proto::UpgradeStateResponse = self
            .connection
            .call("UpgradeResourceState", request)
            .await?;
        answer(response.diagnostics, || {
            decode(&schema.block.encoding(), response.state)
        })
    }

    async fn upgrade_identity(
        &self,
        schema: &Schema,
        stored: &StoredIdentity,
    ) -> Answer<Option<Value>> {
        let request = proto::UpgradeRequest {
            type_name: schema.name.clone(),
            version: wire_version(stored.schema_version),
            raw: raw(&stored.attributes),
        };
        let response: proto::UpgradeIdentityResponse = self
            .connection
            .call("UpgradeResourceIdentity", request)
            .await?;
        answer(response.diagnostics, || {
            decode_identity(schema, response.identity)
        })
    }

    async fn read(&self, schema: &Schema, current: &Object) -> Answer<Object> {
        let encoding = schema.block.encoding();
        let request = proto::ReadRequest {
            type_name: schema.name.clone(),
            state: encode(&encoding, &current.value)?,
            private: current.private.clone(),
            provider_meta: self.provider_meta.clone(),
            capabilities: CLIENT_CAPABILITIES,
            identity: encode_identity(schema, current.identity.as_ref())?,
        };
        let response: proto::ReadResponse = self.connection.call("ReadResource", request).await?;
        answer(response.diagnostics, || {
            refuse_deferral(response.deferred)?;
            decode_object(
                schema,
                &encoding,
                response.state,
                response.private,
                response.identity,
            )
        })
    }

    async fn plan(&self, schema: &Schema, request: PlanRequest<'_>) -> Answer<PlanResponse> {
        let encoding = schema.block.encoding();
        let request = proto::PlanRequest {
            type_name: schema.name.clone(),
            prior: encode(&encoding, &request.prior.value)?,
            proposed: encode(&encoding, request.proposed)?,
            config: encode(&encoding, request.config)?,
            private: request.prior.private.clone(),
            provider_meta: self.provider_meta.clone(),
            capabilities: CLIENT_CAPABILITIES,
            identity: encode_identity(schema, request.prior.identity.as_ref())?,
        };
        let response: proto::PlanResponse =
            self.connection.call("PlanResourceChange", request).await?;
        answer(response.diagnostics, || {
            refuse_deferral(response.deferred)?;
            Ok(PlanResponse {
                planned: decode_object(
                    schema,
                    &encoding,
                    response.planned,
                    response.private,
                    response.identity,
                )?,
                requires_replace: response
                    .requires_replace
                    .into_iter()
                    .map(decode_path)
                    .collect(),
                legacy_type_system: response.legacy_type_system,
            })
        })
    }

    async fn apply(&self, schema: &Schema, request: ApplyRequest<'_>) -> Answer<ApplyResponse> {
        let encoding = schema.block.encoding();
        let request = proto::ApplyRequest {
            type_name: schema.name.clone(),
            prior: encode(&encoding, request.prior)?,
            planned: encode(&encoding, &request.planned.value)?,
            config: encode(&encoding, request.config)?,
            private: request.planned.private.clone(),
            provider_meta: self.provider_meta.clone(),
            identity: encode_identity(schema, request.planned.identity.as_ref())?,
        };
        let response: proto::ApplyResponse =
            self.connection.call("ApplyResourceChange", request).await?;
        let Reply {
            value: mut errors,
            warnings,
        } = split(response.diagnostics);
        let value = decode(&encoding, response.state).map_err(|error| match error {
            Error::Contract(found) => Error::Contract([errors.clone(), found].concat()),
            other => other,
        })?;
        // A faulty identity must not cost the state that came with it.
        let identity = decode_identity(schema, response.identity).unwrap_or_else(|error| {
            errors.push(Diagnostic::new(
                "Provider returned an invalid identity",
                error.to_string(),
            ));
            None
        });
        let value = ApplyResponse {
            object: Object {
                value,
                private: response.private,
                identity,
            },
            errors,
            legacy_type_system: response.legacy_type_system,
            stop_requested: self.stop_requested.load(Ordering::SeqCst),
        };
        Ok(Reply { value, warnings })
    }

    async fn import(&self, schema: &Schema, key: ImportKey<'_>) -> Answer<Vec<Object>> {
        let (id, identity) = match key {
            ImportKey::Id(id) => (id.to_owned(), None),
            ImportKey::Identity(_) if schema.identity.is_none() => {
                return Err(Error::Unsupported("importing this type by identity"));
            }
            ImportKey::Identity(identity) => {
                (String::new(), encode_identity(schema, Some(identity))?)
            }
        };
        let encoding = schema.block.encoding();
        let request = proto::ImportRequest {
            type_name: schema.name.clone(),
            id,
            capabilities: CLIENT_CAPABILITIES,
            identity,
        };
        let response: proto::ImportResponse =
            self.connection.call("ImportResourceState", request).await?;
        let (wanted, others): (Vec<_>, Vec<_>) = response
            .imported
            .into_iter()
            .partition(|stub| stub.type_name == schema.name);
        let mut reply = answer(response.diagnostics, || {
            refuse_deferral(response.deferred)?;
            wanted
                .into_iter()
                .map(|stub| {
                    decode_object(schema, &encoding, stub.state, stub.private, stub.identity)
                })
                .collect()
        })?;
        reply.warnings.extend(others.iter().map(|stub| {
            Diagnostic::new(
                "A related object was not imported",
                format!("the provider also found a {}", stub.type_name),
            )
        }));
        Ok(reply)
    }

    async fn move_state(&self, target: &Schema, request: MoveRequest<'_>) -> Answer<Object> {
        let identity = request.stored.identity.as_ref();
        let request = proto::MoveRequest {
            source_provider: request.source.to_string(),
            source_type_name: request.type_name.to_owned(),
            source_version: wire_version(request.stored.schema_version),
            source_state: raw(&request.stored.attributes),
            target_type_name: target.name.clone(),
            source_private: request.stored.private.clone(),
            source_identity: identity.and_then(|identity| raw(&identity.attributes)),
            source_identity_version: identity
                .map_or(0, |identity| wire_version(identity.schema_version)),
        };
        let response: proto::MoveResponse =
            self.connection.call("MoveResourceState", request).await?;
        answer(response.diagnostics, || {
            decode_object(
                target,
                &target.block.encoding(),
                response.state,
                response.private,
                response.identity,
            )
        })
    }

    async fn read_data(&self, schema: &Schema, config: &Value) -> Answer<Value> {
        let encoding = schema.block.encoding();
        let request = proto::ReadDataRequest {
            type_name: schema.name.clone(),
            config: encode(&encoding, config)?,
            provider_meta: self.provider_meta.clone(),
            capabilities: CLIENT_CAPABILITIES,
        };
        let response: proto::ReadDataResponse =
            self.connection.call("ReadDataSource", request).await?;
        answer(response.diagnostics, || {
            refuse_deferral(response.deferred)?;
            decode(&encoding, response.state)
        })
    }

    async fn open_ephemeral(
        &self,
        schema: &Schema,
        config: &Value,
    ) -> Answer<(Value, EphemeralLease)> {
        let encoding = schema.block.encoding();
        let request = proto::OpenRequest {
            type_name: schema.name.clone(),
            config: encode(&encoding, config)?,
            capabilities: CLIENT_CAPABILITIES,
        };
        let response: proto::OpenResponse = self
            .connection
            .call("OpenEphemeralResource", request)
            .await?;
        answer(response.diagnostics, || {
            refuse_deferral(response.deferred)?;
            let lease = EphemeralLease {
                private: response.private,
                renew_at: decode_time(response.renew_at),
            };
            Ok((decode(&encoding, response.result)?, lease))
        })
    }

    async fn renew_ephemeral(
        &self,
        schema: &Schema,
        lease: &EphemeralLease,
    ) -> Answer<EphemeralLease> {
        let response: proto::RenewResponse = self
            .connection
            .call("RenewEphemeralResource", lease_request(schema, lease))
            .await?;
        answer(response.diagnostics, || {
            Ok(EphemeralLease {
                private: response.private,
                renew_at: decode_time(response.renew_at),
            })
        })
    }

    async fn close_ephemeral(&self, schema: &Schema, lease: &EphemeralLease) -> Answer<()> {
        let response: proto::DiagnosticsResponse = self
            .connection
            .call("CloseEphemeralResource", lease_request(schema, lease))
            .await?;
        answer(response.diagnostics, || Ok(()))
    }

    async fn call_function(
        &self,
        function: &Function,
        arguments: &[Value],
    ) -> Result<Value, Error> {
        let encoded = arguments.iter().enumerate().map(|(index, argument)| {
            let parameter = function
                .parameter(index)
                .ok_or_else(|| ValueError::new("too many arguments"))?;
            parameter.value_type.encode_msgpack(argument).map(packed)
        });
        let request = proto::CallRequest {
            name: function.name.clone(),
            arguments: encoded.collect::<Result<_, _>>()?,
        };
        let response: proto::CallResponse = self.connection.call("CallFunction", request).await?;
        let Some(error) = response.error else {
            return decode_typed(&function.result, response.result);
        };
        let index = error.argument.and_then(|index| usize::try_from(index).ok());
        let path = index
            .map(|index| AttributePath::default().join("args").join(index))
            .unwrap_or_default();
        Err(
            Diagnostic::new(format!("Call to {} failed", function.name), error.text)
                .at(path)
                .into(),
        )
    }

    async fn stop(&self) -> Result<(), Error> {
        self.stop_requested.store(true, Ordering::SeqCst);
        let response: proto::StopResponse = self
            .connection
            .call("StopProvider", proto::Nothing {})
            .await?;
        if response.error.is_empty() {
            Ok(())
        } else {
            Err(Diagnostic::new("The provider could not stop", response.error).into())
        }
    }

    async fn shutdown(&self) {
        self.connection.shutdown().await;
    }
}

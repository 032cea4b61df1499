//! The objects of a foreign state as records, under the schemas of the providers that run here.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use pravo_providers::{self as providers, Family, Provider, Schema};

use super::estate::Member;
use super::tfstate::Instance;
use super::{Adoption, AdoptionWarning};
use crate::graph::Addr;
use crate::runtime::{Known, Problem, Replay, RunError, Runtime, Target, parse_paths, path_names};
use crate::state::{Deposed, Mode, Record, View, admin::Imported};

struct Connection {
    target: Target,
    provider: Arc<dyn Provider>,
    configured: bool,
}

pub(super) struct Converted {
    pub imported: Imported,
    /// Its current object, if it has one and the root has its provider.
    pub live: Option<Live>,
}

pub(super) struct Live {
    pub provider: Arc<dyn Provider>,
    pub configured: bool,
    pub schema: Arc<Schema>,
    pub object: providers::Object,
    pub sensitive: Vec<providers::AttributePath>,
}

impl Adoption {
    /// Has the providers bring each object up to their schemas. Reads nothing remote.
    pub async fn convert(&mut self, runtime: &Runtime, view: &View) -> Result<(), RunError> {
        let connections = self.connect(runtime, view).await?;
        let converted = stream::iter(&self.estate.members).map(|member| {
            let addr = &self.bindings.addrs[&member.provider];
            convert(runtime, member, addr, connections.get(addr))
        });
        self.converted = converted
            .buffered(runtime.parallelism)
            .try_collect()
            .await?;
        Ok(())
    }

    async fn connect(
        &mut self,
        runtime: &Runtime,
        view: &View,
    ) -> Result<HashMap<Addr, Connection>, RunError> {
        let graph = runtime.spec.graph();
        let mut connections = HashMap::new();
        for addr in self.bindings.addrs.values() {
            let Some((node, instance)) = graph
                .get(addr)
                .and_then(|n| Some((n, n.instance.as_ref()?)))
            else {
                self.warnings
                    .push(AdoptionWarning::UndeclaredProvider(addr.clone()));
                continue;
            };
            let is_new = self.bindings.missing.iter().any(|(new, ..)| new == addr);
            if is_new && runtime.takes_configuration(&instance.source).await? {
                self.warnings
                    .push(AdoptionWarning::NoSettings(addr.clone()));
            }
            let configuring = async {
                let lookup = |addr: &Addr| view.record(addr).map(Known::from);
                let roots = std::slice::from_ref(addr);
                runtime.replay(roots, Replay::Providers, &lookup).await?;
                let target = runtime.target(node)?;
                if !target.is_known() {
                    return Err(RunError::node(addr, Problem::OwnConfigUnknown));
                }
                Ok((runtime.connect(&target).await?, target))
            };
            let (configured, (provider, target)) = match configuring.await {
                Ok(connected) => (true, connected),
                Err(error) => {
                    self.warnings
                        .push(AdoptionWarning::NotConfigured(addr.clone(), error));
                    let target = runtime.unconfigured(instance)?;
                    (false, (runtime.connect(&target).await?, target))
                }
            };
            let connection = Connection {
                target,
                provider,
                configured,
            };
            connections.insert(addr.clone(), connection);
        }
        Ok(connections)
    }
}

async fn convert(
    runtime: &Runtime,
    member: &Member,
    provider_addr: &Addr,
    connection: Option<&Connection>,
) -> Result<Converted, RunError> {
    let (origin, mut converted) = (
        &member.origin,
        Converted {
            imported: Imported::default(),
            live: None,
        },
    );
    for instance in member.current.iter().chain(&member.deposed) {
        let mut record = foreign_record(runtime, member, instance, provider_addr);
        if let Some(Connection {
            target,
            provider,
            configured,
        }) = connection
        {
            let schema = runtime
                .schema(origin, target, Family::Resource, &member.type_name)
                .await?;
            let object = runtime
                .load_object(origin, &**provider, &schema, &record)
                .await?;
            let mut sensitive = parse_paths(&record.sensitive);
            sensitive.extend(schema.block.sensitive_paths(&object.value));
            record.object = runtime.store_object(origin, &schema, &object)?;
            record.sensitive = path_names(&sensitive);
            record.provider_key.clone_from(&target.instance.key);
            record.provider_version = Some(target.version.clone());
            if instance.deposed.is_none() {
                converted.live = Some(Live {
                    provider: provider.clone(),
                    configured: *configured,
                    schema,
                    object,
                    sensitive,
                });
            }
        }
        match instance.deposed.clone() {
            Some(key) => converted.imported.deposed.push(Deposed::new(key, record)),
            None => converted.imported.record = Some(record),
        }
    }
    Ok(converted)
}

/// A record of a foreign object. It has no configuration hash and no time of a read, so the first
/// plan reads and plans it.
fn foreign_record(
    runtime: &Runtime,
    member: &Member,
    instance: &Instance,
    provider_addr: &Addr,
) -> Record {
    let (now, source) = (runtime.world.now(), &member.provider.source);
    Record {
        mode: Mode::Managed,
        type_name: member.type_name.as_str().into(),
        provider: source.to_string().into(),
        provider_key: source.type_name().into(),
        provider_addr: provider_addr.clone(),
        provider_version: None,
        provider_config: None,
        object: instance.recorded_object(instance.attributes.clone().unwrap_or_default()),
        sensitive: path_names(&instance.sensitive_paths().collect::<Vec<_>>()),
        dependencies: Vec::new(),
        config_hash: None,
        tainted: instance.is_tainted(),
        prevent_destroy: instance.skip_destroy,
        create_before_destroy: instance.create_before_destroy,
        gone: false,
        drifted_at: None,
        refreshed_at: None,
        applied_at: now,
        updated_at: now,
        txn: None,
        unrecognised: Default::default(),
    }
}

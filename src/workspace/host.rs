//! The real world behind a run: installed providers, stores and environment variables.

use std::sync::Arc;

use async_trait::async_trait;
use pravo_providers::{Block, Family, Function, Provider, Schema, Source};

use super::stores::Stores;
use crate::encryption::KeySources;
use crate::install::Toolchain;
use crate::runtime::{Host, HostError};
use crate::settings::StateSettings;
use crate::state::{Access, State};

pub(super) struct RealHost {
    pub toolchain: Toolchain,
    pub stores: Stores,
}

#[async_trait(?Send)]
impl Host for RealHost {
    #[expect(
        clippy::disallowed_methods,
        reason = "a root reads the environment here"
    )]
    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    async fn open_state(
        &self,
        settings: &StateSettings,
        keys: &KeySources,
    ) -> Result<State, HostError> {
        Ok(self.stores.open(settings, keys, Access::LocksOnly).await?)
    }

    fn provider_version(&self, source: &Source) -> Result<String, HostError> {
        Ok(self.toolchain.version(source)?)
    }

    async fn config_schema(&self, source: &Source) -> Result<Block, HostError> {
        Ok(self.toolchain.schema(source).await?.provider().clone())
    }

    async fn schema(
        &self,
        source: &Source,
        family: Family,
        name: &str,
    ) -> Result<Option<Arc<Schema>>, HostError> {
        Ok(self.toolchain.schema(source).await?.schema(family, name)?)
    }

    async fn function(&self, source: &Source, name: &str) -> Result<Option<Function>, HostError> {
        Ok(self.toolchain.schema(source).await?.function(name)?)
    }

    async fn launch(&self, source: &Source) -> Result<Arc<dyn Provider>, HostError> {
        Ok(self.toolchain.launch(source).await?)
    }
}

//! The real world behind a run: installed providers, stores and environment variables.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use pravo_providers::{Block, Family, Function, Provider, Schema, Source, Value};

use super::shell;
use super::stores::Stores;
use crate::adopt;
use crate::encryption::KeySources;
use crate::frontend::hcl::{BuiltIn, is_built_in};
use crate::graph::Command;
use crate::install::Toolchain;
use crate::runtime::{Host, HostError, Load};
use crate::settings::StateSettings;
use crate::state::{Access, State, StateError};
use crate::world::World;

/// The variable that sets how far a Go program's heap grows between collections, in percent.
const GO_HEAP_GROWTH: &str = "GOGC";

pub(super) struct RealHost {
    pub toolchain: Toolchain,
    pub stores: Stores,
    pub root: PathBuf,
    pub world: Arc<dyn World>,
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

    async fn tfstate_outputs(
        &self,
        folder: &StateSettings,
        name: &str,
        with_sensitive: bool,
    ) -> Result<Value, HostError> {
        let (bytes, location) = self.stores.read_file(folder, name).await?;
        let bytes = bytes.ok_or_else(|| StateError::NoState(location.clone()))?;
        let outputs = adopt::outputs_of(&bytes, with_sensitive);
        Ok(outputs.map_err(|error| format!("{location}: {error}"))?)
    }

    fn provider_version(&self, source: &Source) -> Result<String, HostError> {
        if is_built_in(source) {
            return Ok(BuiltIn::VERSION.to_owned());
        }
        Ok(self.toolchain.version(source)?)
    }

    async fn config_schema(&self, source: &Source) -> Result<Block, HostError> {
        if is_built_in(source) {
            return Ok(Block::default());
        }
        Ok(self.toolchain.schema(source).await?.provider().clone())
    }

    async fn schema(
        &self,
        source: &Source,
        family: Family,
        name: &str,
    ) -> Result<Option<Arc<Schema>>, HostError> {
        if is_built_in(source) {
            return Ok(BuiltIn::schema_of(family, name).map(Arc::new));
        }
        Ok(self.toolchain.schema(source).await?.schema(family, name)?)
    }

    async fn function(&self, source: &Source, name: &str) -> Result<Option<Function>, HostError> {
        Ok(self.toolchain.schema(source).await?.function(name)?)
    }

    async fn launch(&self, source: &Source, load: Load) -> Result<Arc<dyn Provider>, HostError> {
        if is_built_in(source) {
            return Ok(Arc::new(BuiltIn(self.world.clone())));
        }
        let growth = match load {
            // Unless told otherwise, a provider is launched to let its heap grow fivefold.
            Load::Light => None,
            Load::Moderate => Some("300"),
            Load::Heavy => Some("100"),
        };
        let growth = growth.filter(|_| self.variable(GO_HEAP_GROWTH).is_none());
        let variables = growth.map(|percent| (GO_HEAP_GROWTH, percent));
        Ok(self.toolchain.launch(source, variables.as_slice()).await?)
    }

    async fn run(&self, command: &Command, print: &dyn Fn(String)) -> Result<(), HostError> {
        Ok(shell::run(&self.root, command, print).await?)
    }
}

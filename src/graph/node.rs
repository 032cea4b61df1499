//! One node of the graph, and the provider that runs it.

use std::rc::Rc;
use std::sync::Arc;

use pravo_providers::Source;

use super::{Addr, Lifecycle};

/// What a node is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Provider,
    Resource,
    Data,
    Ephemeral,
    /// A call of a function: a provider's, or with no provider, one that the language has.
    Call,
    Output,
    /// An environment variable.
    Env,
    /// An environment variable whose value must never be stored.
    SecretEnv,
    /// The outputs of another state.
    RemoteOutputs,
    /// A value on its way into a module of another language or out of one, or such a module as a
    /// whole. Its result is its configuration, even where that is unknown.
    Link,
}

/// Something that a root declares, and that has a configuration and a result.
#[derive(Clone, Debug)]
pub struct Node {
    pub addr: Addr,
    pub kind: Kind,
    /// The provider's name for the resource type or the function. Other kinds have none.
    pub provider_type: Option<String>,
    /// The provider that runs it. For a provider, that is itself or the one that it is an alias of.
    pub instance: Option<Rc<Instance>>,
    pub lifecycle: Rc<Lifecycle>,
    /// The nodes that it reads, and its provider. Sorted.
    pub depends_on: Vec<Addr>,
    /// The resources and data sources that it reads, directly or through nodes of other kinds.
    /// Sorted. [`Graph::new`](super::Graph::new) fills this in.
    pub recorded_inputs: Vec<Addr>,
}

/// One provider process and its configuration.
#[derive(Clone, Debug)]
pub struct Instance {
    pub addr: Addr,
    pub source: Source,
    /// The name under which records know it.
    pub key: Arc<str>,
    /// The constraints on its version, as they were written.
    pub version: Option<String>,
    /// A binary or a directory to run in place of an installed version, relative to the root.
    pub path: Option<String>,
    /// An earlier source of this provider, which its records may still name.
    pub former_source: Option<Source>,
}

impl Kind {
    /// Whether the state has a record of such a node.
    pub fn is_recorded(self) -> bool {
        matches!(self, Self::Resource | Self::Data)
    }

    /// What messages call such a node.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Provider => "provider",
            Self::Resource => "resource",
            Self::Data => "data source",
            Self::Ephemeral => "ephemeral resource",
            Self::Call => "function call",
            Self::Output => "output",
            Self::Env => "environment variable",
            Self::SecretEnv => "secret environment variable",
            Self::RemoteOutputs => "remote outputs",
            Self::Link => "module",
        }
    }
}

impl Node {
    /// A node with no provider and no edges.
    pub fn bare(addr: Addr, kind: Kind) -> Self {
        Self {
            addr,
            kind,
            provider_type: None,
            instance: None,
            lifecycle: Lifecycle::default().shared(),
            depends_on: Vec::new(),
            recorded_inputs: Vec::new(),
        }
    }

    /// The resource type or the function's name. A node that has neither is described by the noun
    /// of its kind.
    pub fn type_name(&self) -> &str {
        self.provider_type.as_deref().unwrap_or(self.kind.noun())
    }
}

impl Instance {
    /// Whether records written under `source` belong to this provider.
    pub fn runs(&self, source: &str) -> bool {
        let mut sources = std::iter::once(&self.source).chain(&self.former_source);
        sources.any(|own| own.is_spelt(source))
    }
}

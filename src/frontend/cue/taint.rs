//! Which fields of which nodes are secret. A value inherits the taint of all that it read.

use std::collections::HashMap;

use pravo_cue::{NodeId, Read};
use pravo_providers::{AttributePath, Step};
use rustc_hash::FxHashMap;

use super::discover::output_read_by;
use super::spec::OUTPUTS;
use crate::graph::{Addr, Config, EphemeralOrigin, Kind, Node};

/// How secret a value is.
#[derive(Clone, Debug, Default)]
pub(super) struct Taint {
    pub sensitive: bool,
    /// If the value must never be stored, what it was computed from that makes it so.
    pub ephemeral: Option<EphemeralOrigin>,
}

/// The tainted fields of each node that has any. `None` stands for every field.
#[derive(Default)]
pub(super) struct Taints {
    fields: FxHashMap<NodeId, Vec<(Option<String>, Taint)>>,
    /// The tainted outputs of each module.
    outputs: HashMap<NodeId, HashMap<String, Taint>>,
}

impl Taint {
    pub fn is_secret(&self) -> bool {
        self.sensitive || self.ephemeral.is_some()
    }

    fn join(self, other: Self) -> Self {
        Self {
            sensitive: self.sensitive || other.sensitive,
            ephemeral: self.ephemeral.or(other.ephemeral),
        }
    }
}

impl Taints {
    fn of(&self, read: &Read) -> Taint {
        let outputs = self.outputs.get(&read.node);
        if let Some(name) = output_read_by(read).filter(|_| outputs.is_some()) {
            return (outputs.and_then(|all| all.get(name)).cloned()).unwrap_or_default();
        }
        let reads_outputs = read.field.as_ref().is_none_or(|field| field == OUTPUTS);
        let outputs = outputs
            .filter(|_| reads_outputs)
            .into_iter()
            .flat_map(HashMap::values);
        let fields = self.fields.get(&read.node).into_iter().flatten();
        fields
            .filter(|(field, _)| field.is_none() || read.field.is_none() || *field == read.field)
            .map(|(_, taint)| taint)
            .chain(outputs)
            .fold(Taint::default(), |all, taint| all.join(taint.clone()))
    }

    /// Replaces what is known of one output of a module, whose node is at `addr`.
    pub fn set_output(&mut self, id: NodeId, name: &str, addr: &Addr, config: &Config) {
        let origin = || EphemeralOrigin::Node(addr.clone());
        let taint = Taint {
            sensitive: config.secret_paths().next().is_some(),
            ephemeral: (!config.ephemeral.is_empty()).then(origin),
        };
        (self.outputs.entry(id).or_default()).insert(name.to_owned(), taint);
    }

    /// The taint of a value that was computed from `reads`.
    pub fn of_all(&self, reads: &[Read]) -> Taint {
        reads
            .iter()
            .map(|read| self.of(read))
            .fold(Taint::default(), Taint::join)
    }

    /// Replaces what is known of one node. Besides the secret parts of `config`, the paths in
    /// `sensitive` are to be masked, and those in `unstorable` must never be stored. The latter are
    /// the node's own credentials and write-only attributes.
    pub fn set(
        &mut self,
        id: NodeId,
        node: &Node,
        config: &Config,
        sensitive: &[AttributePath],
        unstorable: &[AttributePath],
    ) {
        // A function's result is computed from its arguments, and a variable's may be its default.
        // So for these two kinds, one secret input taints every field.
        let is_derived = matches!(node.kind, Kind::Call | Kind::Env);
        let field = |path: &AttributePath| match path.steps().first() {
            Some(Step::Key(name)) if !is_derived => Some(name.clone()),
            _ => None,
        };
        let masked = Taint {
            sensitive: true,
            ephemeral: None,
        };
        let ephemeral = |origin| Taint {
            sensitive: true,
            ephemeral: Some(origin),
        };
        let mut fields = Vec::new();
        if matches!(node.kind, Kind::Ephemeral | Kind::SecretEnv) {
            fields.push((None, ephemeral(EphemeralOrigin::Node(node.addr.clone()))));
        }
        let paths = sensitive.iter().chain(&config.sensitive);
        fields.extend(paths.map(|path| (field(path), masked.clone())));
        let inherited = config.ephemeral.iter();
        fields.extend(inherited.map(|(path, origin)| (field(path), ephemeral(origin.clone()))));
        let own = |path: &AttributePath| {
            let origin = EphemeralOrigin::Attribute(node.addr.clone(), path.clone());
            (field(path), ephemeral(origin))
        };
        fields.extend(unstorable.iter().map(own));
        if fields.is_empty() {
            self.fields.remove(&id);
        } else {
            self.fields.insert(id, fields);
        }
    }
}

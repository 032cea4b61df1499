//! Which provider struct stands for each provider configuration of a foreign state.

use std::collections::{BTreeMap, BTreeSet};

use pravo_providers::Source;

use super::Estate;
use super::estate::identifier;
use super::tfstate::ProviderName;
use crate::graph::{Addr, Graph};

#[derive(Default)]
pub(super) struct Bindings {
    pub addrs: BTreeMap<ProviderName, Addr>,
    /// The structs that the root lacks, each with the version to ask for.
    pub missing: Vec<(Addr, Source, Option<String>)>,
}

impl Bindings {
    /// A configuration is known by its name: `$aws` for the default, and `$aws_eu` or `$eu` for the
    /// alias `eu`. Where there is only one on each side, names do not matter.
    pub fn new(estate: &Estate, graph: &Graph) -> Self {
        let names: BTreeSet<&ProviderName> = estate.members.iter().map(|m| &m.provider).collect();
        let mut bindings = Self::default();
        for &name in &names {
            let source = &name.source;
            let declared = graph.instances().filter(|i| i.runs(&source.to_string()));
            let declared: Vec<&Addr> = declared.map(|instance| &instance.addr).collect();
            let is_only = names.iter().filter(|n| n.source == *source).count() == 1;
            let alias = name.alias.as_deref().unwrap_or_default();
            let words = [source.type_name(), alias].join("_");
            let wanted = Addr::of_field(&format!("${}", identifier(words.trim_end_matches('_'))));
            let short = Addr::of_field(&format!("${}", identifier(alias)));
            let found = match declared[..] {
                [only] if is_only => Some(only),
                _ => (declared.iter().copied()).find(|addr| [&wanted, &short].contains(addr)),
            };
            let found = found.filter(|addr| !bindings.addrs.values().any(|a| a == *addr));
            let addr = found.cloned().unwrap_or_else(|| {
                let mut addr = wanted;
                while graph.get(&addr).is_some() || bindings.addrs.values().any(|a| *a == addr) {
                    addr = Addr::of_field(&format!("{addr}_{}", identifier(source.namespace())));
                }
                let version = estate.versions.get(source).filter(|_| declared.is_empty());
                let missing = (addr.clone(), source.clone(), version.cloned());
                bindings.missing.push(missing);
                addr
            });
            bindings.addrs.insert(name.clone(), addr);
        }
        bindings
    }
}

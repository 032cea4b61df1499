//! The address that a node has in OpenTofu's documents.
//!
//! One that is in OpenTofu's form already, such as `module.site.aws_vpc.main[0]`, stays as it is.
//! Any other becomes the node's type and one name, so `shop.web[0]` is `aws_instance.shop_web_0`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use serde_json::Value as Json;

use crate::collect::CollectBTree;
use crate::graph::{Addr, Kind, Segment};
use crate::state::Mode;

#[derive(Clone)]
pub(super) struct Address {
    /// The name and the key of each module around it, outermost first.
    pub modules: Vec<(String, Option<Json>)>,
    mode: Mode,
    type_name: String,
    pub name: String,
    pub key: Option<Json>,
    /// The node's own address is this one.
    pub is_native: bool,
    /// The node's own address, if it has a key in quotes. HCL has escapes that JSON does not.
    written: Option<Addr>,
}

/// The address of each node. No two are the same.
pub(super) struct Addresses(HashMap<Addr, Address>);

pub(super) fn mode_of(kind: Kind) -> Option<Mode> {
    match kind {
        Kind::Resource => Some(Mode::Managed),
        Kind::Data => Some(Mode::Data),
        _ => None,
    }
}

/// The steps of `addr` as one identifier.
pub(super) fn flat_name(addr: &Addr) -> String {
    let steps = addr.segments().map(|step| match step {
        Segment::Field(name) | Segment::Key(name) => name.into_owned(),
        Segment::Index(index) => index.to_string(),
    });
    let name = steps.collect::<Vec<_>>().join("_");
    let name = name.replace(|it: char| !it.is_alphanumeric() && it != '-', "_");
    if name.starts_with(|first: char| first.is_alphabetic() || first == '_') {
        name
    } else {
        format!("_{name}")
    }
}

impl Addresses {
    /// Of several types for one node, the last counts.
    pub fn new<'a>(nodes: impl Iterator<Item = (&'a Addr, Mode, &'a str)>) -> Self {
        let nodes: BTreeMap<_, _> = nodes
            .map(|(addr, mode, name)| (addr, (mode, name)))
            .collect_btree();
        let mut wanted: Vec<_> = (nodes.into_iter())
            .map(|(addr, (mode, type_name))| (addr, Address::new(addr, mode, type_name)))
            .collect();
        // A node whose name is its own keeps it, and one whose name was made up gets a number.
        wanted.sort_by_key(|(addr, it)| (!it.is_native, it.name != addr.as_str()));
        let mut taken = HashSet::new();
        let unique = wanted.into_iter().map(|(addr, mut address)| {
            let (name, mut number) = (address.name.clone(), 1);
            while !taken.insert(address.to_string()) {
                number += 1;
                address.name = format!("{name}_{number}");
            }
            (addr.clone(), address)
        });
        Self(unique.collect())
    }

    pub fn get(&self, addr: &Addr) -> Option<&Address> {
        self.0.get(addr)
    }

    /// The address of an object of the node, which may be of an earlier type.
    pub fn of(&self, addr: &Addr, mode: Mode, type_name: &str) -> Address {
        match self.get(addr) {
            Some(own) if (own.mode, own.type_name.as_str()) == (mode, type_name) => own.clone(),
            _ => Address::new(addr, mode, type_name),
        }
    }
}

impl Address {
    fn new(addr: &Addr, mode: Mode, type_name: &str) -> Self {
        let flat = Self {
            modules: Vec::new(),
            mode,
            type_name: type_name.to_owned(),
            name: flat_name(addr),
            key: None,
            is_native: false,
            written: None,
        };
        // A node inside a `pravo.#Module` has the address that it would have if HCL called that.
        let inside_module = |group: Addr| {
            let inner = &addr.as_str()[group.as_str().len()..];
            let written = format!("module.{}{inner}", flat_name(&group));
            flat.native(&Addr::from_opentofu(&written))
        };
        let native = flat.native(addr);
        (native.or_else(|| addr.groups().find_map(inside_module))).unwrap_or(flat)
    }

    /// `addr`, if it is an address of OpenTofu's for an object of this mode and type.
    fn native(&self, addr: &Addr) -> Option<Self> {
        let mut named: Vec<(String, Option<Json>)> = Vec::new();
        for step in addr.segments() {
            let key = match step {
                Segment::Field(name) => {
                    let is_plain = |it: char| it.is_alphanumeric() || matches!(it, '_' | '-');
                    (name.chars().all(is_plain)).then(|| named.push((name.into_owned(), None)))?;
                    continue;
                }
                Segment::Index(index) => Json::from(index),
                Segment::Key(key) => Json::from(key.replace("$${", "${").replace("%%{", "%{")),
            };
            named.last_mut()?.1.replace(key).is_none().then_some(())?;
        }
        let (name, key) = named.pop()?;
        let mut takes = |word: &str| named.pop() == Some((word.to_owned(), None));
        (takes(&self.type_name) && (self.mode == Mode::Managed || takes("data"))).then_some(())?;
        let modules = named.chunks(2).map(|pair| match pair {
            [(word, None), module] if word == "module" => Some(module.clone()),
            _ => None,
        });
        Some(Self {
            modules: modules.collect::<Option<_>>()?,
            name,
            key,
            is_native: true,
            written: (addr.segments().any(|it| matches!(it, Segment::Key(_))))
                .then(|| addr.clone()),
            ..self.clone()
        })
    }

    /// The address of the first `depth` modules around it.
    pub fn module_address(&self, depth: usize) -> String {
        let modules = self.modules[..depth].iter();
        if let Some(written) = &self.written {
            let steps = modules.map(|(_, key)| 2 + usize::from(key.is_some()));
            let group = written.groups().take(steps.sum()).last();
            return group.map(|group| group.to_string()).unwrap_or_default();
        }
        let modules = modules.map(|(name, key)| format!("module.{name}{}", index(key)));
        modules.collect::<Vec<_>>().join(".")
    }

    /// The address of the block that declares it.
    pub fn without_keys(&self) -> Self {
        let modules = self.modules.iter().map(|(name, _)| (name.clone(), None));
        Self {
            modules: modules.collect(),
            key: None,
            written: None,
            ..self.clone()
        }
    }

    /// The address as its own module writes it.
    pub fn local(&self) -> Self {
        Self {
            modules: Vec::new(),
            written: None,
            ..self.clone()
        }
    }
}

fn index(key: &Option<Json>) -> String {
    key.iter().map(|key| format!("[{key}]")).collect()
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(written) = &self.written {
            return write!(formatter, "{written}");
        }
        if !self.modules.is_empty() {
            write!(formatter, "{}.", self.module_address(self.modules.len()))?;
        }
        let mode = if self.mode == Mode::Data { "data." } else { "" };
        let (type_name, name, key) = (&self.type_name, &self.name, index(&self.key));
        write!(formatter, "{mode}{type_name}.{name}{key}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_of_opentofu_stays_and_any_other_gets_a_name_of_its_own() {
        let nodes = [
            ("web", Mode::Managed, "vm.web_2"),
            ("vm.web", Mode::Managed, "vm.web"),
            ("a.b[0]", Mode::Managed, "vm.a_b_0_2"),
            ("a_b_0", Mode::Managed, "vm.a_b_0"),
            (r#""1 x""#, Mode::Managed, "vm._1_x"),
            ("vm.image", Mode::Data, "data.vm.vm_image"),
            ("data.vm.a-b[2]", Mode::Data, "data.vm.a-b[2]"),
            (
                r#"module.m["e.u"].module.n.vm.x["k"]"#,
                Mode::Managed,
                r#"module.m["e.u"].module.n.vm.x["k"]"#,
            ),
        ];
        let nodes = nodes.map(|(text, mode, expected)| (Addr::from_opentofu(text), mode, expected));
        let addresses = Addresses::new(nodes.iter().map(|(addr, mode, _)| (addr, *mode, "vm")));
        for (addr, _, expected) in &nodes {
            assert_eq!(addresses.get(addr).unwrap().to_string(), *expected);
        }
    }
}

//! The resources of a foreign state, under the addresses that they get here.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use pravo_providers::Source;
use serde_json::Value as Json;

use super::Omission;
use super::tfstate::{self, Instance, ModuleStep, Output, ProviderName, Tfstate, TfstateError};
use crate::graph::Addr;
use crate::order;

pub struct Estate {
    pub(super) members: Vec<Member>,
    pub(super) outputs: BTreeMap<String, Output>,
    pub(super) versions: BTreeMap<Source, String>,
    /// What is not carried over, and why.
    pub(super) omissions: Vec<Omission>,
}

/// One instance of a managed resource.
pub(super) struct Member {
    /// Its address in the foreign state.
    pub origin: Addr,
    /// That address without keys, which is how the foreign state names dependencies.
    pub declaration: String,
    /// The two labels of its address here.
    pub group: String,
    pub name: String,
    pub type_name: String,
    pub provider: ProviderName,
    pub current: Option<Instance>,
    pub deposed: Vec<Instance>,
    /// Positions among the members. Sorted, and free of cycles.
    pub dependencies: Vec<usize>,
    modules: Vec<ModuleStep>,
}

impl Estate {
    /// `lock` is the text of the state's `.terraform.lock.hcl`, if it has one.
    pub fn parse(state: &[u8], lock: Option<&str>) -> Result<Self, TfstateError> {
        let Tfstate {
            outputs, resources, ..
        } = Tfstate::parse(state)?;
        if resources.is_empty() && outputs.is_empty() {
            return Err(TfstateError::Empty);
        }
        let mut estate = Self {
            members: Vec::new(),
            outputs,
            versions: lock.map(tfstate::locked_versions).unwrap_or_default(),
            omissions: Vec::new(),
        };
        let mut positions = HashMap::new();
        for resource in resources {
            estate.add(resource, &mut positions)?;
        }
        estate.separate_names();
        estate.link();
        Ok(estate)
    }

    /// Each foreign address, and what it becomes.
    pub fn addresses(&self) -> impl Iterator<Item = (Addr, Addr)> {
        (self.members.iter()).map(|member| (member.origin.clone(), member.addr()))
    }

    fn add(
        &mut self,
        mut resource: tfstate::Resource,
        positions: &mut HashMap<Addr, usize>,
    ) -> Result<(), TfstateError> {
        if resource.mode != "managed" {
            self.omissions
                .push(Omission::DataSource(resource.address(None)));
            return Ok(());
        }
        let modules = resource.modules()?;
        for instance in std::mem::take(&mut resource.instances) {
            let origin = resource.address(instance.index_key.as_ref());
            let Some(provider) = resource.provider(&instance)? else {
                self.omissions.push(Omission::BuiltIn(origin));
                continue;
            };
            if instance.attributes.is_none() {
                self.omissions.push(Omission::LegacyForm(origin));
                continue;
            }
            let own = (resource.name.clone(), instance.index_key.clone());
            let calls = modules.iter().map(|(name, _)| format!("module.{name}."));
            let position = *positions.entry(origin.clone()).or_insert_with(|| {
                self.members.push(Member {
                    origin,
                    declaration: calls.collect::<String>() + &resource.type_name + "." + &own.0,
                    group: identifier(&resource.type_name),
                    name: name(modules.iter().chain([&own])),
                    type_name: resource.type_name.clone(),
                    provider,
                    current: None,
                    deposed: Vec::new(),
                    dependencies: Vec::new(),
                    modules: modules.clone(),
                });
                self.members.len() - 1
            });
            let member = &mut self.members[position];
            if instance.deposed.is_some() {
                member.deposed.push(instance);
            } else if member.current.replace(instance).is_some() {
                return Err(TfstateError::Twice(member.origin.clone()));
            }
        }
        Ok(())
    }

    /// Makes the addresses distinct. `a_b` and `a["b"]` get the same name here, so the later one is
    /// given a number.
    fn separate_names(&mut self) {
        let mut taken: BTreeSet<Addr> = self.members.iter().map(Member::addr).collect();
        let mut seen = BTreeSet::new();
        for member in &mut self.members {
            if seen.insert(member.addr()) {
                continue;
            }
            let stem = member.name.clone();
            for number in 2.. {
                member.name = format!("{stem}_{number}");
                if taken.insert(member.addr()) {
                    break;
                }
            }
        }
    }

    fn link(&mut self) {
        let mut declared: HashMap<&str, Vec<usize>> = HashMap::new();
        for (position, member) in self.members.iter().enumerate() {
            if member.current.is_some() {
                let instances = declared.entry(&member.declaration).or_default();
                instances.push(position);
            }
        }
        let edges_of = |member: &Member| {
            let objects = member.current.iter().chain(&member.deposed);
            let names = objects.flat_map(|object| &object.dependencies);
            let names = names.filter(|name| **name != member.declaration);
            let all = names.filter_map(|name| declared.get(name.as_str()));
            let near =
                (all.flatten().copied()).filter(|&other| member.can_see(&self.members[other]));
            near.collect::<BTreeSet<usize>>().into_iter().collect()
        };
        let mut edges: Vec<Vec<usize>> = self.members.iter().map(edges_of).collect();
        for mut cycle in order::cycles(&edges) {
            cycle.sort_unstable();
            for &position in &cycle {
                edges[position].retain(|other| cycle.binary_search(other).is_err());
            }
            let members = cycle.iter().map(|&i| self.members[i].origin.clone());
            self.omissions.push(Omission::Cycle(members.collect()));
        }
        for (member, edges) in self.members.iter_mut().zip(edges) {
            member.dependencies = edges;
        }
    }
}

impl Member {
    pub fn addr(&self) -> Addr {
        Addr::of_field(&self.group).field(&self.name)
    }

    /// Within a module that has several instances, a resource depends on those of its own.
    fn can_see(&self, other: &Self) -> bool {
        let pairs = self.modules.iter().zip(&other.modules);
        let mut shared = pairs.take_while(|(ours, theirs)| ours.0 == theirs.0);
        shared.all(|(ours, theirs)| ours.1 == theirs.1)
    }
}

fn name<'a>(steps: impl Iterator<Item = &'a ModuleStep>) -> String {
    let words = steps.flat_map(|(name, key)| {
        let key = key.as_ref().map(|key| match key {
            Json::String(text) => text.clone(),
            number => number.to_string(),
        });
        std::iter::once(name.clone()).chain(key)
    });
    identifier(&words.collect::<Vec<_>>().join("_"))
}

/// A label that needs no quotes, in a specification or in a shell.
pub(super) fn identifier(text: &str) -> String {
    let plain = text.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
    if plain.starts_with(|first: char| first.is_ascii_alphabetic()) {
        plain
    } else {
        format!("x{plain}")
    }
}

//! One adoption of a foreign state, and the records that it ends in.

use std::collections::BTreeMap;

use super::Estate;
use super::bindings::Bindings;
use super::convert::Converted;
use super::estate::Member;
use crate::runtime::RunError;
use crate::spec::{Graph, Kind};
use crate::state::{Origin, State, View};

pub struct Adoption {
    pub(super) estate: Estate,
    pub(super) bindings: Bindings,
    /// For each member.
    pub(super) converted: Vec<Converted>,
    /// What a person has to know of, or to do.
    pub warnings: Vec<String>,
}

impl Adoption {
    /// `graph` is that of the root before anything is generated.
    pub fn new(estate: Estate, graph: &Graph) -> Self {
        Self {
            bindings: Bindings::new(&estate, graph),
            estate,
            converted: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub fn estate(&self) -> &Estate {
        &self.estate
    }

    pub fn omissions(&self) -> &[String] {
        &self.estate.omissions
    }

    /// The addresses at which `view` has something already.
    pub fn conflicts(&self, view: &View) -> Vec<String> {
        let addrs = self.estate.members.iter().map(Member::addr);
        addrs.filter(|addr| view.is_occupied(addr)).collect()
    }

    /// Writes the records, and the outputs that `graph` declares.
    pub async fn record(
        &mut self,
        graph: &Graph,
        state: &State,
        view: &View,
        origin: &Origin,
    ) -> Result<(), RunError> {
        let members = &self.estate.members;
        let mut nodes = BTreeMap::new();
        for (member, converted) in members.iter().zip(&self.converted) {
            let (addr, mut imported) = (member.addr(), converted.imported.clone());
            let mut edges: Vec<String> = member
                .dependencies
                .iter()
                .map(|&i| members[i].addr())
                .collect();
            edges.sort();
            for old in &mut imported.deposed {
                old.record.dependencies.clone_from(&edges);
            }
            if let Some(record) = &mut imported.record {
                let declared = graph.get(&addr);
                record.dependencies = declared.map_or(edges, |node| node.recorded_inputs.clone());
            }
            nodes.insert(addr, imported);
        }
        let summary = format!("imported {} resources from a foreign state", nodes.len());
        state.import(view, &nodes, &summary, origin).await?;

        let mut outputs = Vec::new();
        for (name, output) in &self.estate.outputs {
            match graph.get(&pravo_cue::label(name)) {
                Some(node) if node.kind == Kind::Output => outputs.push((node, output)),
                _ => (self.estate.omissions).push(format!(
                    "output {name}: the root declares no output of that name"
                )),
            }
        }
        let merging = state.merge_outputs(async |recorded| {
            for (node, output) in &outputs {
                if recorded.get(&node.addr).is_none() {
                    let (value, sources) = (output.value.clone(), node.recorded_inputs.clone());
                    recorded.set(&node.addr, value, output.sensitive, sources, None);
                }
            }
            Ok::<_, RunError>(())
        });
        merging.await.map(drop)
    }

    /// What the next plan will destroy whatever its providers say, and why.
    pub fn doomed(&self, graph: &Graph) -> BTreeMap<String, &'static str> {
        let fate = |member: &Member| {
            let declared = graph.heir(&member.addr());
            let why = match (&member.current, declared) {
                (None, _) => "it will be destroyed, as it is only a deposed object",
                (_, None) => "it will be destroyed, as the specification does not declare it",
                (_, Some(node)) if node.type_name != member.type_name => {
                    "it will be replaced, as it is declared with another type"
                }
                (Some(object), _) if object.is_tainted() => "it will be replaced, as it is tainted",
                _ if !member.deposed.is_empty() => "its deposed objects will be destroyed",
                _ => return None,
            };
            Some((member.addr(), why))
        };
        self.estate.members.iter().filter_map(fate).collect()
    }
}

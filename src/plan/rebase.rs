//! Whether a plan still holds in a root that has been edited since it was made.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use super::baseline::{Baseline, Edited, Facet, Roots, Survey};
use super::{Action, Change, Plan, Selection, Staleness};
use crate::graph::{Addr, Config, ImportId, Kind, Removal};
use crate::runtime::{RunError, Runtime};
use crate::state::View;

/// How a node is no longer as a plan needs it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edit {
    Undeclared,
    Facet(Facet),
    /// The attribute has another value, or will be computed in another way.
    Attribute(String),
    /// The plan removes it, and this node is declared there, takes over its record or imports its
    /// object.
    DeclaredAgain(Addr),
    /// The plan removes it, and it is in a group whose nodes cannot be listed yet.
    PerhapsDeclared,
    /// The plan destroys its object, and the root now asks only to forget it.
    ToBeKept,
}

type Edits = BTreeSet<(Addr, Edit)>;

impl Plan {
    /// Why the root no longer allows `selection`, given that its files differ from the plan's.
    /// With no reason, applying it makes the calls that it would have made with the plan's own files.
    pub async fn obstacles_to_rebase(
        &self,
        runtime: &Runtime,
        view: &View,
        selection: &Selection,
    ) -> Result<Vec<Staleness>, RunError> {
        let Some(reviewed) = &self.baseline else {
            return Ok(vec![Staleness::NoBaseline]);
        };
        let changes = selection.changes.iter().map(|addr| &self.changes[addr]);
        let changes: Vec<&Change> = changes.collect();
        let roots = self.roots(&selection.changes, &selection.outputs);
        let mut survey = Survey::new(runtime, self, view);
        survey.list_pending_groups().await?;
        let graph = runtime.spec.graph();
        let is_missing =
            |addr: &&Addr| reviewed.nodes.contains_key(*addr) && graph.get(addr).is_none();
        let removes = changes.iter().any(|change| !change.evaluates_its_node());
        let mut importers = BTreeMap::new();
        if removes || roots.all().any(|addr| is_missing(&addr)) {
            importers = survey.list_unforeseen_nodes().await?;
        }

        let mut edits = reviewed.edits(&survey.baseline(&roots).await?, &roots);
        // An edit to an input that has yet to be applied does not reach this plan's calls. It does
        // change what they ought to be. A destroy plan goes by the records alone.
        if survey.met_edited_input.get() && !self.destroy {
            survey.edited = Edited::AsDeclared;
            edits.extend(reviewed.edits(&survey.baseline(&roots).await?, &roots));
        }
        let graph = runtime.spec.graph();
        for change in &changes {
            edits.extend(survey.edit_to_removal(change, &importers));
            edits.extend(survey.edit_to_old_provider(change).await);
            if survey.teardown(change).as_ref() != reviewed.teardowns.get(&change.addr) {
                edits.insert((change.addr.clone(), Edit::Facet(Facet::Provisioners)));
            }
        }
        // The root would now have a node take over a record, where the plan makes it a new object.
        let heirs = view.records().filter_map(|(addr, _)| {
            let heir = graph.owner_of_record(addr).filter(|it| it.addr != *addr)?;
            let change = &self.changes[selection.changes.get(&heir.addr)?];
            (change.action() == Action::Create && change.moved_from() != Some(addr))
                .then_some(change)
        });
        edits.extend(heirs.map(|change| (change.addr.clone(), Edit::Facet(Facet::From))));
        let removed = selection.outputs.iter();
        let removed = removed.filter(|name| !self.destroy && self.outputs[*name].after.is_none());
        edits.extend(
            removed
                .filter(|name| {
                    graph
                        .get(name)
                        .is_some_and(|node| node.kind == Kind::Output)
                })
                .map(|name| (name.clone(), Edit::DeclaredAgain(name.clone()))),
        );
        // The apply must start from no results, as it does in the plan's own checkout.
        for node in graph.nodes() {
            runtime.spec.withhold(node, &Config::default());
        }

        let edits = edits.into_iter();
        let mut reasons: Vec<_> = edits
            .map(|(addr, edit)| Staleness::Edited { addr, edit })
            .collect();
        let declared = reviewed.nodes.keys().filter_map(|addr| graph.get(addr));
        let declared = declared.filter_map(|node| Some(node.instance.as_ref()?.source.to_string()));
        let old_objects = changes.iter().flat_map(|change| change.old_objects());
        let used: BTreeSet<String> = declared
            .chain(old_objects.map(|old| old.provider.to_string()))
            .collect();
        reasons.extend(Staleness::of_providers(runtime, self, |source| {
            used.contains(source)
        })?);
        Ok(reasons)
    }
}

impl Roots<'_> {
    fn all(&self) -> impl Iterator<Item = &Addr> {
        self.evaluated.iter().chain(&self.outputs).copied()
    }
}

impl Baseline {
    /// A node that only `now` has is reached through a new edge, which its reader reports.
    fn edits(&self, now: &Self, roots: &Roots<'_>) -> Edits {
        let missing = roots
            .all()
            .filter(|addr| self.nodes.contains_key(*addr) && !now.nodes.contains_key(*addr));
        let mut edits: Edits = missing
            .map(|addr| (addr.clone(), Edit::Undeclared))
            .collect();
        for (addr, now) in &now.nodes {
            let Some(reviewed) = self.nodes.get(addr) else {
                continue;
            };
            let facets = differing(&reviewed.facets, &now.facets).map(Edit::Facet);
            let attributes = differing(&reviewed.attributes, &now.attributes).map(Edit::Attribute);
            edits.extend(facets.chain(attributes).map(|edit| (addr.clone(), edit)));
        }
        edits
    }
}

fn differing<'a, K: Ord + Clone>(
    left: &'a BTreeMap<K, String>,
    right: &'a BTreeMap<K, String>,
) -> impl Iterator<Item = K> {
    let keys = left.keys().chain(right.keys());
    keys.filter(|key| left.get(key) != right.get(key)).cloned()
}

/// The node that is to import each object, by the object's type and id.
type Importers = BTreeMap<(String, String), Addr>;

impl Survey<'_> {
    /// Lists the nodes that exist only once others have results, in the planner's rounds. A group
    /// that waits for what is not to be had stays pending, since it may be no concern of this plan.
    pub(super) async fn list_pending_groups(&self) -> Result<(), RunError> {
        let (spec, mut supplied) = (&*self.runtime.spec, BTreeSet::new());
        loop {
            let graph = spec.graph();
            let mut awaited = graph.upstream(graph.awaited());
            awaited.retain(|node| supplied.insert(node.addr.clone()));
            if awaited.is_empty() {
                return Ok(());
            }
            for node in awaited {
                let Ok(config) = spec.config(&node) else {
                    continue;
                };
                if let Err(error) = self.supply(&node, &config).await {
                    tracing::info!("listing the nodes: {error}");
                }
            }
            spec.discover()?;
        }
    }

    /// Lists the nodes again with every record's result in, as the planner does before it takes a
    /// record for undeclared.
    async fn list_unforeseen_nodes(&self) -> Result<Importers, RunError> {
        let (spec, mut importers) = (&*self.runtime.spec, Importers::new());
        let graph = spec.graph();
        for node in graph.nodes().iter().filter(|node| node.kind.is_recorded()) {
            let Ok(config) = spec.config(node) else {
                continue;
            };
            if let (Some(ImportId::Known(id)), None) =
                (&config.import, self.view.record(&node.addr))
            {
                importers.insert((node.type_name().to_owned(), id.clone()), node.addr.clone());
            }
            self.supply(node, &config).await?;
        }
        if let Err(error) = spec.discover() {
            tracing::info!("listing the nodes: {error}");
        }
        self.met_edited_input.set(false);
        Ok(importers)
    }

    fn edit_to_removal(&self, change: &Change, importers: &Importers) -> Option<(Addr, Edit)> {
        let (graph, addr) = (self.runtime.spec.graph(), &change.addr);
        if change.evaluates_its_node() {
            return None;
        }
        let owner = graph.owner_of_record(addr);
        let destroys = change.old_objects().next().is_some();
        let edit = if change.destroys() && graph.removal(addr) == Some(Removal::Forget) {
            Edit::ToBeKept
        } else if destroys
            && (self.plan.destroy || (owner.is_none() && change.destroys()))
            && graph.is_protected(addr) == Some(true)
        {
            Edit::Facet(Facet::PreventDestroy)
        } else if self.plan.destroy {
            return None;
        } else {
            let importer = change.old_objects().find_map(|old| {
                importers.get(&(old.type_name.to_string(), old.object.id()?.to_owned()))
            });
            let heir = owner.map(|owner| &owner.addr).or(importer);
            match heir.filter(|heir| !self.plan.changes.contains_key(*heir) || owner.is_some()) {
                Some(heir) => Edit::DeclaredAgain(heir.clone()),
                None => (graph.pending.iter().any(|group| group.may_hold(addr)))
                    .then_some(Edit::PerhapsDeclared)?,
            }
        };
        Some((addr.clone(), edit))
    }

    /// An old object finds its provider by its record, which may now lead to another instance.
    async fn edit_to_old_provider(&self, change: &Change) -> Option<(Addr, Edit)> {
        for old in change.old_objects() {
            let instance = self.runtime.instance_for(&change.addr, old).await;
            if !instance.is_ok_and(|instance| change.destroyed_through.contains(&instance.addr)) {
                return Some((change.addr.clone(), Edit::Facet(Facet::Provider)));
            }
        }
        None
    }
}

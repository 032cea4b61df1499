//! What a plan points out besides its changes.

use std::collections::{BTreeMap, HashMap};

use super::{Action, Change, Hint, Warning, Work};
use crate::graph::{Addr, Graph, Language, Node};
use crate::runtime::{Problem, RunError};
use crate::state::{Mode, View};

/// Pairs each new resource with a removed one that had the same type and configuration.
pub(super) fn rename_hints(changes: &BTreeMap<Addr, Change>, language: Language) -> Vec<Hint> {
    // The hash covers the type.
    let mut removed_by_hash: HashMap<&str, Vec<&Addr>> = HashMap::new();
    for change in changes.values().rev() {
        if let Work::Remove(old) = &change.work
            && old.mode == Mode::Managed
            && !old.gone
            && let Some(hash) = &old.config_hash
        {
            removed_by_hash.entry(hash).or_default().push(&change.addr);
        }
    }
    let created = changes
        .values()
        .filter(|change| change.action() == Action::Create);
    let hint = |change: &Change| {
        let old = removed_by_hash.get_mut(change.config_hash()?)?.pop()?;
        Some(Hint::LooksRenamed {
            old: old.clone(),
            new: change.addr.clone(),
            language,
        })
    };
    created.filter_map(hint).collect()
}

/// The calls of earlier applies whose results are unknown, and what providers warned of.
pub(super) fn warnings(changes: &BTreeMap<Addr, Change>, view: &View) -> Vec<Warning> {
    let unsettled = view.nodes().flat_map(|node| {
        (node.unsettled.iter()).map(|intent| Warning::Unsettled(intent.in_doubt(&node.addr)))
    });
    let providers = changes.values().flat_map(|change| {
        change.warnings.iter().map(|text| Warning::Provider {
            addr: change.addr.clone(),
            text: text.clone(),
        })
    });
    unsettled.chain(providers).collect()
}

/// Warns of each object that is created anew only because its node has another provider instance.
pub(super) fn left_behind(changes: &BTreeMap<Addr, Change>, graph: &Graph) -> Vec<Warning> {
    let warning = |change: &Change| {
        // An object that is gone without having drifted was looked for through another instance.
        let old = change
            .presumed_gone()
            .filter(|old| old.drifted_at.is_none())?;
        let now = graph.get(&change.addr)?.instance.as_ref()?;
        Some(Warning::LeftBehind {
            addr: change.addr.clone(),
            was: old.provider_addr.clone(),
            now: now.addr.clone(),
        })
    };
    changes.values().filter_map(warning).collect()
}

/// Warns of each object that is destroyed because another has the place that it was to move to.
pub(super) fn blocked_moves(changes: &BTreeMap<Addr, Change>, graph: &Graph) -> Vec<Warning> {
    let warning = |change: &Change| {
        let to = graph.route(&change.addr).pop()?;
        graph.get(&to)?;
        let from = change.addr.clone();
        Some(Warning::NotMoved { from, to })
    };
    let removals = changes.values().filter(|it| it.action() == Action::Delete);
    removals.filter_map(warning).collect()
}

/// Warns of an imported object that another node records too, and refuses to destroy it.
pub(super) fn check_imports(
    changes: &BTreeMap<Addr, Change>,
    view: &View,
    language: Language,
) -> Result<Vec<Warning>, RunError> {
    let mut warnings = Vec::new();
    for change in changes.values() {
        let (Some(id), Some(found)) = (change.import(), change.prior()) else {
            continue;
        };
        // Some types give every object the same id, but none of them is imported by that id.
        let Some(owner) = view
            .owner_of(found)
            .filter(|_| found.object.id() == Some(id))
        else {
            continue;
        };
        let (addr, owner) = (change.addr.clone(), owner.clone());
        if changes.get(&owner).is_some_and(Change::destroys) {
            let problem = Problem::ImportsDoomedObject {
                owner,
                importer: addr,
                language,
            };
            return Err(RunError::node(&change.addr, problem));
        }
        warnings.push(Warning::SharedId { addr, owner });
    }
    Ok(warnings)
}

/// Warns of triggers that can never fire. Only a change to a record fires one, and only resources
/// and data sources have records.
pub(super) fn idle_triggers(graph: &Graph) -> impl Iterator<Item = Warning> {
    let is_recorded = |addr: &Addr| graph.get(addr).is_some_and(|node| node.kind.is_recorded());
    let warning = move |node: &Node| {
        let triggers = &node.lifecycle.replace_triggered_by;
        if let Some(absent) = triggers.iter().find(|it| graph.get(&it.addr).is_none()) {
            return Some(Warning::AbsentTrigger {
                addr: node.addr.clone(),
                trigger: absent.addr.clone(),
            });
        }
        let first = triggers.first()?;
        (!triggers.iter().any(|trigger| is_recorded(&trigger.addr))).then(|| Warning::IdleTrigger {
            addr: node.addr.clone(),
            trigger: first.addr.clone(),
        })
    };
    graph.nodes().iter().filter_map(move |node| warning(node))
}

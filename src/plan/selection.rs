//! Which of a plan's changes are left, and which of them one apply takes on.

use std::collections::BTreeSet;

use super::needs::Needs;
use super::{Change, Marks, Plan, Staleness};
use crate::collect::CollectBTree;
use crate::graph::{Addr, join};
use crate::state::{Claim, Outputs, TxnKind, View};

/// A plan, and how much of it is still to be applied.
pub struct Remainder<'a> {
    pub plan: &'a Plan,
    /// What has been applied, by the state's stamps and the file's marks.
    pub applied: Marks,
}

/// The work of one apply.
pub struct Selection {
    pub changes: BTreeSet<Addr>,
    /// The changes that a person would count: those selected, and all that are left.
    pub selected: usize,
    pub remaining: usize,
    pub outputs: BTreeSet<Addr>,
    pub claim: Claim,
}

#[derive(Debug, thiserror::Error)]
pub enum SelectionError {
    #[error("{0} is not part of the saved plan")]
    NotInPlan(Addr),

    #[error(
        "the selection is not closed under dependencies; it also needs {}\n  \
         (the smallest closed selection is -only {})",
        join(.missing, ", "),
        join(.closed, ",")
    )]
    NotClosed {
        missing: Vec<Addr>,
        closed: Vec<Addr>,
    },
}

impl<'a> Remainder<'a> {
    pub fn new(plan: &'a Plan, marks: &Marks, view: &View, outputs: &Outputs) -> Self {
        let mut applied = Marks::default();
        for addr in plan.changes.keys() {
            let Some(node) = view.node(addr) else {
                continue;
            };

            // A later plan overwrites the stamp, and then only the file's mark shows that this one
            // was applied. The mark counts only if the node did move on.
            let moved = plan
                .expected
                .get(addr)
                .is_some_and(|e| node.revision > e.revision);
            let marked = marks.changes.get(addr).filter(|_| moved);
            let txn = node.completed_by(&plan.id).or(marked);
            applied
                .changes
                .extend(txn.map(|txn| (addr.clone(), txn.clone())));
        }
        for (name, change) in &plan.outputs {
            let moved = outputs.revision(name) > change.revision;
            if outputs.is_stamped(name, &plan.id) || (moved && marks.outputs.contains(name)) {
                applied.outputs.insert(name.clone());
            }
        }
        Self { plan, applied }
    }

    pub fn is_pending(&self, addr: &Addr) -> bool {
        !self.applied.changes.contains_key(addr)
    }

    /// The changes that are `named` or in a group that is, which must be closed under what they need.
    pub fn only(&self, named: &[Addr]) -> Result<Selection, SelectionError> {
        let mut chosen = BTreeSet::new();
        for name in named {
            // What a group holds sorts right after the group, among the other names that start so.
            let later = self.plan.changes.range(name..).map(|(_, change)| change);
            let alike = later.take_while(|change| change.addr.as_str().starts_with(name.as_str()));
            let members = alike.filter(|c| name.covers(&c.addr) && !c.is_bookkeeping());
            let members: Vec<&Addr> = members.map(|change| &change.addr).collect();
            if members.is_empty() {
                return Err(SelectionError::NotInPlan(name.clone()));
            }
            chosen.extend(members.into_iter().filter(|addr| self.is_pending(addr)));
        }
        let pending = self.pending();
        let mut closed = Needs::strict(self.plan, &pending).closure(chosen.iter().copied());
        closed.retain(|addr| pending.contains(addr));
        if closed.len() > chosen.len() {
            return Err(SelectionError::NotClosed {
                missing: closed.difference(&chosen).copied().cloned().collect(),
                closed: closed.into_iter().cloned().collect(),
            });
        }
        Ok(self.selection(|addr| chosen.contains(addr)))
    }

    /// The unapplied changes that are `wanted`. If they are the last, the bookkeeping comes too.
    pub fn selection(&self, wanted: impl Fn(&Addr) -> bool) -> Selection {
        let mut changes = self.pending();
        let remaining = changes.len();
        changes.retain(|addr| wanted(addr));
        let selected = changes.len();
        if selected == remaining {
            let all = self.plan.changes.keys();
            changes.extend(all.filter(|addr| self.is_pending(addr)));
        }
        let outputs = self
            .plan
            .outputs
            .keys()
            .filter(|name| !self.applied.outputs.contains(*name));
        Selection {
            claim: self.plan.claim(&changes),
            changes: changes.into_iter().cloned().collect(),
            selected,
            remaining,
            outputs: outputs.cloned().collect(),
        }
    }

    /// Why the state no longer allows `selection`. The locks check this again.
    pub fn staleness(
        &self,
        selection: &Selection,
        view: &View,
        outputs: &Outputs,
    ) -> Vec<Staleness> {
        let mut reasons = Staleness::of_state(selection.claim.conflicts(view));
        // A plan that has only outputs has no other guard against being applied twice. With other
        // plans, the applier tells an overwritten output from one that has followed its sources.
        if self.plan.changes.is_empty() {
            for name in &selection.outputs {
                let (now, planned) = (outputs.revision(name), self.plan.outputs[name].revision);
                if now != planned {
                    let name = name.clone();
                    reasons.push(Staleness::OutputChanged { name, planned, now });
                }
            }
        }
        reasons
    }

    fn pending(&self) -> BTreeSet<&'a Addr> {
        let counted = self.plan.counted().map(|change| &change.addr);
        counted.filter(|addr| self.is_pending(addr)).collect()
    }
}

impl Plan {
    /// The nodes that applying the `selected` changes writes, and those that it assumes to be
    /// unchanged.
    pub fn claim(&self, selected: &BTreeSet<&Addr>) -> Claim {
        let expected = |addr: &Addr| Some((addr.clone(), self.expected.get(addr)?.clone()));
        let changes = || selected.iter().map(|addr| &self.changes[*addr]);
        let upstream = self.upstream(changes().flat_map(Change::evaluated));
        let vacating = changes().filter(|change| change.vacated().next().is_some());
        let dependents = vacating
            .flat_map(|change| &change.dependents)
            .flat_map(|addr| {
                let former = self
                    .changes
                    .get(addr)
                    .and_then(|change| change.moved_from());
                std::iter::once(addr).chain(former)
            });
        let dependents = dependents.filter_map(expected).collect_btree();
        Claim {
            kind: if self.destroy {
                TxnKind::Destroy
            } else {
                TxnKind::Apply
            },
            plan: self.id.clone(),
            lineage: self.lineage.clone(),
            read_time: Some(self.read_time),
            writes: changes()
                .flat_map(Change::written)
                .filter_map(expected)
                .collect_btree(),
            reads: upstream
                .difference(selected)
                .copied()
                .filter_map(expected)
                .collect_btree(),
            destroys: changes().flat_map(Change::vacated).cloned().collect(),
            dependents,
            keeps_records: false,
        }
    }

    pub fn edges(&self, addr: &Addr) -> impl Iterator<Item = &Addr> {
        self.depends_on.get(addr).into_iter().flatten()
    }

    /// `roots` and all that they read.
    pub fn upstream<'a>(&'a self, roots: impl IntoIterator<Item = &'a Addr>) -> BTreeSet<&'a Addr> {
        crate::order::reachable(roots, |addr| self.edges(addr))
    }
}

impl Selection {
    pub fn is_empty(&self) -> bool {
        // While changes remain, the applies that make them record the outputs.
        self.changes.is_empty() && (self.outputs.is_empty() || self.remaining > 0)
    }
}

//! Making sure that a destruction has not taken another node's object with it.
//!
//! An apply destroys before it creates where it can. Where it cannot, or where the other object is
//! from an earlier apply, the object that should survive loses its time of reading before the
//! destruction starts. The apply reads it again at its end. If it does not get that far, the next
//! plan does, since a record with no time of reading is always read.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap, HashSet};

use futures::{StreamExt, stream};
use pravo_providers::{Family, Source};

use crate::graph::Addr;
use crate::plan::{self, Change, Marks, Namesakes, Plan};
use crate::runtime::{Event, RunError, Runtime};
use crate::state::{
    CONCURRENT_REQUESTS, Checkpoint, Ended, Mode, Record, StoredNode, Transaction, View,
};

/// The attributes that name an object in many providers, whether or not they are required.
const NAMING: [&str; 3] = ["id", "name", "arn"];

/// The destructions that one plan has yet to make, in this apply or in any other part.
pub(super) struct Survivors<'a> {
    plan: &'a Plan,
    /// For each type, the changes that still have an object of it to destroy.
    outstanding: RefCell<HashMap<String, HashSet<Addr>>>,
    /// Some record has been left unread for this reason.
    any_at_risk: Cell<bool>,
}

impl<'a> Survivors<'a> {
    pub fn new(plan: &'a Plan, applied: &Marks, view: &View) -> Self {
        let mut outstanding = HashMap::<String, HashSet<Addr>>::new();
        for change in plan
            .changes
            .values()
            .filter(|change| !applied.changes.contains_key(&change.addr))
        {
            let node = view.node(&change.addr);
            if !node.is_some_and(|node| has_finished_destroying(plan, change, node)) {
                for old in change.old_objects() {
                    outstanding
                        .entry(old.type_name.to_string())
                        .or_default()
                        .insert(change.addr.clone());
                }
            }
        }
        Self {
            plan,
            outstanding: RefCell::new(outstanding),
            any_at_risk: Cell::new(false),
        }
    }

    pub fn plan(&self) -> &'a Plan {
        self.plan
    }

    /// Whether an object of this type that is written now could still be destroyed by mistake.
    pub fn is_at_risk(&self, type_name: &str) -> bool {
        let outstanding = self.outstanding.borrow();
        let at_risk = outstanding
            .get(type_name)
            .is_some_and(|changes| !changes.is_empty());
        self.any_at_risk.set(self.any_at_risk.get() || at_risk);
        at_risk
    }

    /// Whether the plan had an object of this type left to destroy when this apply began.
    pub fn is_planned_to_destroy(&self, type_name: &str) -> bool {
        self.outstanding.borrow().contains_key(type_name)
    }

    /// Takes note of how far `change` has got, now that its node is as `node` shows it.
    pub fn update(&self, change: &Change, node: &StoredNode) {
        if has_finished_destroying(self.plan, change, node) {
            let mut outstanding = self.outstanding.borrow_mut();
            outstanding
                .values_mut()
                .for_each(|changes| _ = changes.remove(&change.addr));
        }
    }

    /// Marks as unread the existing objects that the destructions among `changes` might hit: those
    /// that look like one of them, and those of their types that this plan has created.
    pub async fn mark(
        &self,
        runtime: &Runtime,
        txn: &Transaction,
        view: &View,
        changes: &[&Change],
    ) -> Result<(), RunError> {
        let doomed = || {
            changes
                .iter()
                .flat_map(|change| change.old_objects().map(move |old| (*change, old)))
        };
        let types: HashSet<&str> = doomed().map(|(_, old)| &*old.type_name).collect();
        if types.is_empty() {
            return Ok(());
        }
        let of_those_types =
            |record: &Record| is_live(record) && types.contains(&*record.type_name);
        let (mut namesakes, mut at_risk) = (Namesakes::default(), BTreeSet::new());
        doomed().for_each(|(_, old)| namesakes.watch(old));
        for (addr, record) in view.records().filter(|(_, record)| of_those_types(record)) {
            namesakes.add_if_watched(addr, record);
            let is_new = view
                .node(addr)
                .and_then(|node| node.stamp_of(&self.plan.id))
                .is_some_and(|stamp| stamp.checkpoint >= Checkpoint::Made)
                && self
                    .plan
                    .changes
                    .get(addr)
                    .and_then(Change::created_type)
                    .is_some();
            at_risk.extend(is_new.then(|| addr.clone()));
        }
        for (change, old) in doomed() {
            let source: Source = old
                .provider
                .parse()
                .map_err(|e| RunError::Host(Box::new(e)))?;
            // A record may be of a former source, which is not installed. Then anything may be a name.
            let schema = runtime
                .host
                .schema(&source, Family::Resource, &old.type_name)
                .await
                .ok()
                .flatten();
            let may_name = |name: &str| {
                let attribute = schema
                    .as_ref()
                    .and_then(|schema| schema.block.attributes.get(name));
                NAMING.contains(&name) || attribute.is_none_or(|attribute| attribute.required)
            };
            // The node's current object survives only if what goes is one of its deposed objects.
            let is_doomed =
                |addr: &&Addr| change.destroys() && change.written().any(|own| own == *addr);
            at_risk.extend(
                namesakes
                    .like(old, may_name)
                    .into_iter()
                    .filter(|addr| !is_doomed(addr))
                    .cloned(),
            );
        }

        self.any_at_risk
            .set(self.any_at_risk.get() || !at_risk.is_empty());
        at_risk.retain(|addr| view.record(addr).is_some_and(|it| !it.is_unread()));
        let marks = stream::iter(&at_risk).map(|addr| txn.mark_unread(addr));
        let marked: Vec<_> = marks.buffer_unordered(CONCURRENT_REQUESTS).collect().await;
        Ok(marked.into_iter().collect::<Result<(), _>>()?)
    }

    /// Reads the unread objects of each type that the plan has finished destroying, and says which
    /// of them have gone. It takes no lock, and whatever it cannot read is left to the next plan.
    /// `own` are the changes that this apply has finished.
    pub async fn check(
        &self,
        runtime: &Runtime,
        ended: &Ended,
        begun_with: View,
        applied: &Marks,
        own: &[Addr],
    ) -> Result<(), RunError> {
        if !self.any_at_risk.get() {
            return Ok(());
        }
        let state = ended.state();
        let is_in_doubt = |record: &Record| is_live(record) && record.is_unread();
        // If this apply made every change, no other part has left a record unread.
        let mut view = match own.len() == self.plan.changes.len() {
            true => ended.view_of(is_in_doubt, begun_with).await?,
            false => state.view().await?,
        };
        let now = Self::new(self.plan, applied, &view);
        let old_objects = self.plan.changes.values().flat_map(Change::old_objects);
        let mut types: HashSet<&str> = old_objects.map(|old| &*old.type_name).collect();
        types.retain(|type_name| !now.is_at_risk(type_name));
        let is_due = |record: &Record| is_in_doubt(record) && types.contains(&*record.type_name);
        let due = view
            .records()
            .filter(|(addr, record)| is_due(record) && !view.is_held(addr));
        let due: Vec<Addr> = due.map(|(addr, _)| addr.clone()).collect();
        for addr in plan::confirm_existence(runtime, state, &mut view, &due).await? {
            runtime.emit(Event::SurvivorGone(addr));
        }
        Ok(())
    }
}

fn is_live(record: &Record) -> bool {
    record.mode == Mode::Managed && !record.gone
}

/// Whether `plan` has destroyed all the old objects of `change`, whose node is `node`.
fn has_finished_destroying(plan: &Plan, change: &Change, node: &StoredNode) -> bool {
    let last = if change.deposes() || !change.deposed.is_empty() {
        Checkpoint::Complete
    } else {
        Checkpoint::Destroyed
    };
    node.stamp_of(&plan.id)
        .is_some_and(|stamp| stamp.checkpoint >= last)
}

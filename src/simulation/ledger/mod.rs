//! What really happened: every write that landed, every provider call, and what the cloud holds.
//! It checks the promises of `docs/state.md` as it goes.

mod costs;
mod store;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use pravo_providers::Value;
use tokio::time::Instant;

use self::costs::Costs;
use super::cloud::{ids, text};
use super::damage::Injury;
use crate::graph::Addr;
use crate::plan::{Change, Plan, Warning};
use crate::state::{CallId, LogEntry, Phase, PlanId, StoredNode, TxnId, Verb};

#[derive(Default)]
pub struct Ledger {
    /// By id.
    pub things: BTreeMap<String, Value>,
    pub nodes: BTreeMap<Addr, StoredNode>,
    pub txns: BTreeMap<TxnId, LogEntry>,
    /// When a write of each lease last landed.
    pub renewals: BTreeMap<TxnId, Instant>,
    pub calls: Vec<Call>,
    pub trace: Vec<String>,
    pub violations: Vec<String>,
    /// Things that were destroyed under another that had them as a parent.
    pub undermined: Vec<String>,
    /// What the keys of the state's nodes start with.
    pub folder: String,
    /// The object that is damaged now.
    pub injury: Option<Injury>,
    pub was_injured: bool,
    /// The things whose records a person has taken back, or forgotten.
    pub restored: BTreeSet<String>,
    /// A call took effect after its result had been given up on. That is as if somebody had made the
    /// change outside pravo.
    pub had_late_call: bool,
    /// Every body that each key has had.
    versions: BTreeMap<String, Vec<Vec<u8>>>,
    /// Each revision that a transaction wrote while it was running.
    recorded: Vec<(TxnId, StoredNode)>,
    horizon: Option<Timestamp>,
    /// The keys of deleted entries. A late write can bring one back, and it then means nothing.
    collected: BTreeSet<String>,
    intents: BTreeMap<CallId, WrittenIntent>,
    plans: BTreeMap<PlanId, MadePlan>,
    costs: Costs,
    taken_over: BTreeSet<TxnId>,
    serials: BTreeMap<String, usize>,
}

struct MadePlan {
    /// When it was finished, as a position in the trace.
    position: usize,
    warnings: Vec<Warning>,
    /// The nodes that it changes, and those that it moves them from.
    addrs: BTreeSet<Addr>,
}

struct WrittenIntent {
    runner: usize,
    addr: Addr,
    plan: PlanId,
    verb: Verb,
    /// The ids of the node's objects.
    objects: Vec<String>,
    position: usize,
    used: bool,
    /// A node has listed it as unsettled.
    named: bool,
    recorded: bool,
}

pub struct Call {
    pub runner: usize,
    /// The id of its intent, which it must have.
    pub id: Option<CallId>,
    pub verb: Verb,
    pub thing: Value,
    takes_effect: bool,
    pub answered: Option<Instant>,
}

impl Ledger {
    pub fn new() -> Self {
        let folder = "nodes/".to_owned();
        Self {
            folder,
            ..Self::default()
        }
    }

    pub fn new_id(&mut self, thing: &Value) -> String {
        let serial = self.serials.entry(text(thing, "name")).or_default();
        *serial += 1;
        format!("{}-{serial}", text(thing, "name"))
    }

    pub fn planned(&mut self, runner: usize, plan: &Plan) {
        let injury = self.injury.clone().filter(|injury| injury.stops_plans);
        self.require(injury.is_none(), || {
            format!("P11: a plan was made from {injury:?}")
        });
        let sources = plan.changes.values().filter_map(Change::moved_from);
        let made = MadePlan {
            position: self.trace.len(),
            warnings: plan.warnings.clone(),
            addrs: plan.changes.keys().chain(sources).cloned().collect(),
        };
        self.plans.insert(plan.id.clone(), made);
        let changes: Vec<String> = plan
            .changes
            .values()
            .map(|c| format!("{} {}", c.action().name(), c.addr))
            .collect();
        self.note(runner, format!("plans {}: {}", plan.id, changes.join(", ")));
    }

    pub fn note(&mut self, runner: usize, event: String) {
        self.trace.push(format!("runner {runner} {event}"));
    }

    pub fn require(&mut self, holds: bool, violation: impl FnOnce() -> String) {
        if !holds {
            self.trace.push(format!("VIOLATION {}", violation()));
            self.violations.extend(self.trace.last().cloned());
        }
    }

    fn txn_written(&mut self, runner: usize, txn: LogEntry) {
        self.note(
            runner,
            format!("moves {} of plan {} to {:?}", txn.id, txn.plan, txn.phase),
        );
        let holds = |addr| {
            self.nodes
                .get(addr)
                .is_some_and(|node: &StoredNode| node.holder.as_ref() == Some(&txn.id))
        };
        let has_all = txn.phase != Phase::Running || txn.writes.iter().all(holds);
        self.require(has_all, || {
            format!("P2: {} runs without all of its locks", txn.id)
        });
        self.check_claim(runner, &txn);
        self.txns.insert(txn.id.clone(), txn);
    }

    fn node_written(&mut self, runner: usize, new: StoredNode) {
        let (addr, old) = (
            &new.addr,
            self.nodes
                .remove(&new.addr)
                .unwrap_or_else(|| StoredNode::empty(&new.addr)),
        );
        let objects: Vec<_> = new
            .records()
            .filter_map(|record| record.object.id())
            .collect();
        let (call, unsettled) = (
            new.in_flight.as_ref().map(|intent| intent.action),
            new.unsettled.len(),
        );
        let (revision, holder) = (new.revision, &new.holder);
        self.note(
            runner,
            format!(
                "writes {addr} r{revision} {objects:?} {call:?} unsettled={unsettled} {holder:?}"
            ),
        );

        if old.holder != new.holder {
            let was_held = old
                .holder
                .as_ref()
                .is_some_and(|txn| self.txns[txn].phase.holds_locks());
            self.require(!was_held, || {
                format!("P1: {addr} was taken from a live holder")
            });
            let too_late = new.holder.as_ref().is_some_and(|txn| self.txns[txn].ran);
            self.require(!too_late, || {
                format!("P3: {addr} was written by one who had lost it")
            });
        }
        self.require(new.revision >= old.revision, || {
            format!("the revision of {addr} went back")
        });
        if let Some(intent) = new
            .in_flight
            .as_ref()
            .filter(|i| !self.intents.contains_key(&i.call))
        {
            let fenced = self.taken_over.contains(&intent.txn);
            self.require(!fenced, || {
                format!("P3: an intent for {addr} was written after a takeover")
            });
            let written = WrittenIntent {
                runner,
                addr: addr.clone(),
                plan: self.txns[&intent.txn].plan.clone(),
                verb: intent.action,
                objects: new
                    .records()
                    .filter_map(|r| r.object.id())
                    .map(str::to_owned)
                    .collect(),
                position: self.trace.len(),
                used: false,
                named: false,
                recorded: false,
            };
            self.intents.insert(intent.call.clone(), written);
        }
        if let Some(txn) = new
            .holder
            .as_ref()
            .filter(|txn| self.txns[*txn].phase == Phase::Running)
            && new.revision > old.revision
        {
            self.recorded.push((txn.clone(), new.clone()));
        }
        // A result that lands between the revocation and the fence is then the last of its node.
        if let Some(txn) = &new.holder
            && self.txns[txn].phase == Phase::Revoked
            && new.revision > old.revision
        {
            (self.recorded).retain(|(by, node)| by != txn || node.addr != *addr);
        }
        self.count_write(runner, &old, &new);
        self.follow_calls(&old, &new);
        self.nodes.insert(addr.clone(), new);
    }

    /// A call leaves a node by its result, or after a plan has warned of it.
    fn follow_calls(&mut self, old: &StoredNode, new: &StoredNode) {
        let still_unsettled =
            |call: &CallId| new.unsettled.iter().any(|intent| intent.call == *call);
        if let Some(intent) = old.in_flight.as_ref().filter(|_| new.in_flight.is_none())
            && let Some(written) = self.intents.get_mut(&intent.call)
        {
            written.named |= still_unsettled(&intent.call);
            written.recorded = !written.named && new.revision > old.revision;
        }
        let txn = new.holder.as_ref().map(|txn| &self.txns[txn]);
        let warnings = txn
            .and_then(|txn| self.plans.get(&txn.plan))
            .map(|plan| plan.warnings.clone());
        for intent in old
            .unsettled
            .iter()
            .filter(|intent| !still_unsettled(&intent.call))
        {
            let moved = new.moved_to.is_some();
            match (&warnings, self.intents.get_mut(&intent.call)) {
                _ if moved => {}
                // With no plan it is `state recover`.
                (None, Some(written)) => written.recorded = true,
                (warnings, _) => {
                    let warned = warnings
                        .iter()
                        .flatten()
                        .any(|warning| matches!(warning, Warning::Unsettled(call) if call.verb == intent.action));
                    self.require(warned, || {
                        format!("P4: a call of {} was dropped unannounced", new.addr)
                    });
                }
            }
        }
    }

    pub fn call_started(
        &mut self,
        runner: usize,
        verb: Verb,
        thing: &Value,
        takes_effect: bool,
    ) -> usize {
        let id = text(thing, "id");
        self.note(
            runner,
            format!("starts the {verb} of {id}, takes effect: {takes_effect}"),
        );
        // A thing named n3g0 is declared as t3 or u3.
        let slot = text(thing, "name")[1..]
            .split('g')
            .next()
            .unwrap()
            .to_owned();
        let candidates = self.intents.iter_mut().filter(|(_, intent)| {
            intent.runner == runner
                && intent.verb == verb
                && !intent.used
                && intent.addr.as_str()[1..] == slot
                && (verb == Verb::Create || intent.objects.contains(&id))
        });
        let intent = candidates
            .max_by_key(|(_, intent)| intent.position)
            .map(|(call, intent)| {
                intent.used = true;
                call.clone()
            });
        self.require(intent.is_some(), || {
            format!("P4: the {verb} of {id} began with no intent")
        });
        let call = Call {
            runner,
            id: intent,
            verb,
            thing: thing.clone(),
            takes_effect,
            answered: None,
        };
        if call.id.is_some() {
            self.check_once(&call);
            self.check_foundations(&call);
        }
        self.calls.push(call);
        self.calls.len() - 1
    }

    fn check_once(&mut self, call: &Call) {
        let change = |call: &Call| {
            let intent = self.intent_of(call)?;
            let destroyed = (call.verb == Verb::Destroy).then(|| text(&call.thing, "id"));
            Some((&intent.plan, &intent.addr, call.verb, destroyed))
        };
        let repeated = self
            .calls
            .iter()
            .any(|other| other.takes_effect && change(other) == change(call));
        self.require(!repeated, || {
            format!("P6: a plan's {} was made twice", call.verb)
        });
    }

    /// A call that was named as unsettled before it began is the exception that P3 allows.
    fn check_foundations(&mut self, call: &Call) {
        let (id, intent) = (text(&call.thing, "id"), self.intent_of(call).unwrap());
        if intent.named {
            return;
        }
        let bases = |thing: &Value| [ids(thing, "parents"), ids(thing, "links")].concat();
        let others = self
            .calls
            .iter()
            .filter_map(|other| Some((other, self.intent_of(other)?)));
        let mut others = others.filter(|(other, _)| other.takes_effect);
        let clash = if call.verb == Verb::Destroy {
            let planned_at = self.plans[&intent.plan].position;
            others.any(|(other, theirs)| {
                let standing = self
                    .things
                    .get(&text(&other.thing, "id"))
                    .filter(|_| other.answered.is_some());
                let unfinished =
                    (other.answered.is_none() && !theirs.named).then_some(&other.thing);
                other.verb != Verb::Destroy
                    && theirs.plan != intent.plan
                    && theirs.position > planned_at
                    && standing
                        .or(unfinished)
                        .is_some_and(|thing| bases(thing).contains(&id))
                    && bases(&other.thing).contains(&id)
            })
        } else {
            others.any(|(other, _)| {
                let destroys_base = bases(&call.thing).contains(&text(&other.thing, "id"));
                other.verb == Verb::Destroy && destroys_base && !self.is_named(other)
            })
        };
        // A record that a person has taken back no longer says what its thing is built on.
        self.require(!clash || !self.restored.is_empty(), || {
            format!("P8: the {} of {id} crosses another apply", call.verb)
        });
        if call.verb == Verb::Destroy
            && self
                .things
                .values()
                .any(|thing| ids(thing, "parents").contains(&id))
        {
            self.undermined.push(id);
        }
    }

    pub fn call_landed(&mut self, call: usize) {
        let intent = self.intent_of(&self.calls[call]);
        self.had_late_call |= intent.is_some_and(|intent| intent.named);
        let Call {
            verb,
            thing,
            takes_effect,
            ..
        } = &self.calls[call];
        let id = text(thing, "id");
        match verb {
            _ if !takes_effect => {}
            Verb::Destroy => drop(self.things.remove(&id)),
            Verb::Update if !self.things.contains_key(&id) => {}
            Verb::Create | Verb::Update => drop(self.things.insert(id, thing.clone())),
        }
    }

    pub fn call_answered(&mut self, call: usize) {
        self.calls[call].answered = Some(Instant::now());
    }

    fn intent_of(&self, call: &Call) -> Option<&WrittenIntent> {
        self.intents.get(call.id.as_ref()?)
    }

    pub fn is_recorded(&self, call: &Call) -> bool {
        self.intent_of(call).is_some_and(|intent| intent.recorded)
    }

    /// Whether people are told that the call's result is unknown, or have been.
    pub fn is_named(&self, call: &Call) -> bool {
        self.intent_of(call).is_some_and(|intent| {
            let in_flight = (self.nodes.get(&intent.addr)).and_then(|node| node.in_flight.as_ref());
            intent.named || in_flight.is_some_and(|intent| Some(&intent.call) == call.id.as_ref())
        })
    }

    /// The things whose fate a person was told to check, or chose to forget.
    pub fn in_doubt(&self) -> BTreeSet<String> {
        let named = self.calls.iter().filter(|call| self.is_named(call));
        let named = named.map(|call| text(&call.thing, "id"));
        named.chain(self.restored.iter().cloned()).collect()
    }

    pub fn check_every_call_is_accounted_for(&mut self) {
        let lost = self.calls.iter().filter(|call| call.takes_effect);
        let lost = lost.filter(|call| !self.is_recorded(call) && !self.is_named(call));
        let lost: Vec<String> = lost.map(|call| text(&call.thing, "id")).collect();
        self.require(lost.is_empty(), || {
            format!("P4: calls for {lost:?} are neither recorded nor named")
        });
    }
}

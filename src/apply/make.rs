//! The step that creates, updates, reads or only records a node.

use std::rc::Rc;
use std::sync::Arc;

use pravo_providers::{
    self as providers, Family, Operation, PlanOptions, PlannedChange, Provider, Schema, Value,
};

use super::call::{Call, Returned};
use super::run::{Run, Stop};
use crate::graph::{Addr, Config, Moment, Node, Provisioning};
use crate::plan::{Action, Change, DataWork, ResourceWork, Work, plan_options};
use crate::runtime::{
    Activity, AtNode, Completion, Divergence, Event, Known, Problem, RunError, Target, parse_paths,
    path_names, visible_id,
};
use crate::state::{Checkpoint, Edit, LogAction, Record, RecordedObject};

/// A declared node, evaluated now that all it reads is known.
pub(super) struct Evaluated<'a> {
    pub change: &'a Change,
    node: Rc<Node>,
    config: Config,
    hash: String,
    target: Target,
}

/// The provider's plan for it, which agrees with the one that was reviewed.
pub(super) struct Replanned {
    provider: Arc<dyn Provider>,
    schema: Arc<Schema>,
    config: Value,
    prior: Option<providers::Object>,
    planned: PlannedChange,
}

/// Whether the object that a change was planned from is still there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OldObject {
    Exists,
    Destroyed,
}

impl Replanned {
    /// With its inputs known, the object turns out to be right as it is.
    pub fn keeps_object(&self) -> bool {
        self.planned.action == providers::Action::NoOp
    }
}

impl Run<'_> {
    pub async fn make(&self, change: &Change) -> Result<(), Stop> {
        let addr = &change.addr;
        if matches!(change.work, Work::Settle) {
            return Ok(self
                .rewrite(change, LogAction::Settle, Edit::Remove)
                .await?);
        }
        let evaluated = self.evaluate(change)?;
        if !self.has_reached(change, Checkpoint::Made) {
            // A read has no intent, which is what carries this for a resource.
            if let (Work::Data(..), Some(outdated)) = (&change.work, self.outdated_by.get(addr)) {
                self.txn.outdate(addr, outdated.clone()).await?;
            }
            match &change.work {
                Work::Data(_, DataWork::Store { answer, .. } | DataWork::Keep { answer, .. }) => {
                    let record =
                        self.new_record(&evaluated, answer.object().clone(), &change.sensitive);
                    self.rewrite(change, LogAction::Read, Edit::Put(record))
                        .await?;
                }
                Work::Data(..) => self.read(&evaluated).await?,
                Work::Resource(_, ResourceWork::Keep { prior, .. }) => {
                    self.keep(&evaluated, &prior.record).await?
                }
                _ => self.create_or_update(&evaluated).await?,
            }
        }
        let node = self.txn.node(addr);
        if let Some(record) = node.as_ref().and_then(|node| node.record.as_ref()) {
            Known::from(record).supply_to(&*self.runtime.spec, &evaluated.node, &evaluated.config);
        }
        Ok((self.runtime.spec).check_conditions(&evaluated.node, Moment::After)?)
    }

    pub fn evaluate<'c>(&self, change: &'c Change) -> Result<Evaluated<'c>, RunError> {
        let addr = &change.addr;
        let node = self.declared(addr)?;
        self.runtime.spec.check_conditions(&node, Moment::Before)?;
        let config = self.runtime.spec.config(&node)?;
        let Some(hash) = config.hash(&node) else {
            let paths = path_names(&config.value.unknown_paths());
            return Err(RunError::node(addr, Problem::StillUnknown(paths)));
        };
        if change.config_hash().is_some_and(|planned| planned != hash) {
            return Err(diverged(addr, vec![Divergence::Configuration]));
        }
        if let Some(input) = self.plan.changed_outside_input(self.runtime, change) {
            return Err(diverged(addr, vec![Divergence::Input(input)]));
        }
        Ok(Evaluated {
            target: self.runtime.target(&node)?,
            change,
            node,
            config,
            hash,
        })
    }

    /// Asks the provider again. Fails if it now plans anything but what was reviewed.
    pub async fn replan(
        &self,
        evaluated: &Evaluated<'_>,
        old_object: OldObject,
    ) -> Result<Replanned, RunError> {
        let Evaluated {
            change,
            node,
            target,
            ..
        } = evaluated;
        let (runtime, addr) = (self.runtime, &change.addr);
        let schema = runtime
            .schema(addr, target, Family::Resource, node.type_name())
            .await?;
        let config = runtime.conform(addr, &schema, &evaluated.config)?;
        let provider = runtime.connect(target).await?;
        let mut prior = None;
        if let Some(record) = change.prior()
            && old_object == OldObject::Exists
            && !record.gone
            && *record.type_name == *node.type_name()
        {
            prior = Some(
                runtime
                    .load_object(addr, &*provider, &schema, record)
                    .await?,
            );
        }
        let mut options = PlanOptions {
            force_replace: change.is_forced(),
            ..plan_options(node, change.prior())?
        };
        let plan = async |options: &_| {
            let planned =
                providers::plan_change(&*provider, &schema, prior.as_ref(), &config, options);
            planned.await.at(addr)
        };
        let mut planned = plan(&options).await?;
        // The plan replaced it because of a value that was unknown, and the known value allows an
        // update. The replacement is what was reviewed, so it is made anyway.
        let guessed = change.action() == Action::Replace && change.config_hash().is_none();
        if guessed && planned.action == providers::Action::Update {
            options.force_replace = true;
            planned = plan(&options).await?;
        }

        let action = Action::from(planned.action);
        let expected = if prior.is_some() {
            change.action()
        } else {
            Action::Create
        };
        if action != expected && action != Action::NoOp {
            let reason = Divergence::Action {
                planned: change.action(),
                now: action,
            };
            return Err(diverged(addr, vec![reason]));
        }
        let reviewed = change.after().unwrap_or(&Value::Unknown);
        let differing = providers::incompatibilities(&schema, reviewed, &planned.planned.value);
        if !differing.is_empty() {
            let reason = |path| Divergence::Value {
                addr: addr.clone(),
                path,
            };
            return Err(diverged(addr, differing.into_iter().map(reason).collect()));
        }
        Ok(Replanned {
            provider,
            schema,
            config,
            prior,
            planned,
        })
    }

    async fn create_or_update(&self, evaluated: &Evaluated<'_>) -> Result<(), Stop> {
        let change = evaluated.change;
        let addr = &change.addr;
        let replacing = change.action() == Action::Replace;
        let deposing = change.deposes();
        let old_object = if replacing && !deposing {
            OldObject::Destroyed
        } else {
            OldObject::Exists
        };
        let replanned = self.cancellable(self.replan(evaluated, old_object)).await?;
        if let Some(prior) = change.prior().filter(|_| replanned.keeps_object()) {
            return Ok(self.keep(evaluated, prior).await?);
        }
        self.adopt_import(change).await?;
        let type_name = evaluated.node.type_name();
        if let Some(old) = change
            .presumed_gone()
            .filter(|old| *old.type_name == *type_name)
        {
            self.cancellable(self.confirm_gone(change, old, &evaluated.target))
                .await?;
        }
        // This is asked before the call, since a destruction that ends during it may have come later.
        let is_at_risk = self.survivors.is_at_risk(type_name);
        let (planned, config) = (&replanned.planned.planned, &replanned.config);
        let (operation, activity, id) = match (&replanned.prior, change.prior()) {
            _ if replacing => (
                Operation::Create { planned, config },
                Activity::CreatingReplacement,
                None,
            ),
            (Some(prior), Some(record)) => (
                Operation::Update {
                    prior,
                    planned,
                    config,
                },
                Activity::Modifying,
                visible_id(&record.object, &record.sensitive),
            ),
            _ => (
                Operation::Create { planned, config },
                Activity::Creating,
                None,
            ),
        };
        let creating = matches!(operation, Operation::Create { .. });
        let checkpoint = if deposing {
            Checkpoint::Made
        } else {
            self.last_checkpoint(change)
        };
        let is_provisioned = creating && self.has_commands(addr, Provisioning::AfterCreation);
        let call = Call {
            change,
            provider: &*replanned.provider,
            schema: &replanned.schema,
            operation,
            activity,
            id,
            checkpoint: (!is_provisioned).then_some(checkpoint),
        };
        self.call(call, |returned| {
            let object = returned
                .object()
                .ok_or_else(|| RunError::node(addr, Problem::NoObjectReturned))?;
            let (runtime, schema) = (self.runtime, &replanned.schema);
            let sensitive = runtime.sensitive_paths_after(
                &change.sensitive,
                schema,
                &evaluated.config,
                &object.value,
            );
            let stored = runtime.store_object(addr, schema, object)?;
            let mut record = self.new_record(evaluated, stored, &sensitive);
            // An update does not give the object a new name, so it is at risk only if it was already.
            if is_at_risk && (creating || self.is_unread(addr)) {
                record.refreshed_at = None;
            }
            record.tainted = is_provisioned;
            if let Returned::Partly(_) = returned {
                record.tainted = creating;
                record.config_hash = None;
                record.refreshed_at = None;
                // The object may still use what it depended on before.
                record.dependencies.extend(
                    change
                        .prior()
                        .iter()
                        .flat_map(|old| old.dependencies.clone()),
                );
                record.dependencies.sort();
                record.dependencies.dedup();
            }
            Ok(if deposing {
                Edit::Depose(record)
            } else {
                Edit::Put(record)
            })
        })
        .await?;
        if is_provisioned {
            self.provision_creation(change, checkpoint).await?;
        }

        self.count(|tally| {
            *(if creating {
                &mut tally.added
            } else {
                &mut tally.changed
            }) += 1
        });
        match (replacing, creating) {
            (true, _) if deposing => {}
            (true, _) => self.announce(change, Completion::Replaced),
            (false, true) => self.announce(change, Completion::Created),
            (false, false) => self.announce(change, Completion::Modified),
        }
        Ok(())
    }

    async fn read(&self, evaluated: &Evaluated<'_>) -> Result<(), Stop> {
        let Evaluated {
            change,
            node,
            config,
            target,
            ..
        } = evaluated;
        let reading = self.cancellable(self.runtime.read_data(node, config, target));
        let (answer, sensitive) = match reading.await {
            Err(Stop::Failed(error)) if node.lifecycle.is_advisory => {
                self.runtime.emit(Event::RootWarning(error.to_string()));
                return Ok(self.rewrite(change, LogAction::Read, Edit::Remove).await?);
            }
            read => read?,
        };
        let record = self.new_record(evaluated, answer, &sensitive);
        Ok(self
            .rewrite(change, LogAction::Read, Edit::Put(record))
            .await?)
    }

    /// Records the object that is there under the node's present configuration.
    pub async fn keep(&self, evaluated: &Evaluated<'_>, prior: &Record) -> Result<(), RunError> {
        let change = evaluated.change;
        let mut sensitive = parse_paths(&change.sensitive);
        sensitive.extend(evaluated.config.sensitive.iter().cloned());
        let record = Record {
            refreshed_at: prior.refreshed_at.filter(|_| {
                !self.is_unread(&change.addr)
                    || !self.survivors.is_planned_to_destroy(&prior.type_name)
            }),
            provider_config: prior.provider_config.clone(),
            applied_at: prior.applied_at,
            ..self.new_record(evaluated, prior.object.clone(), &path_names(&sensitive))
        };
        let action = if change.import().is_some() {
            LogAction::Import
        } else {
            LogAction::Record
        };
        self.rewrite(change, action, Edit::Put(record)).await?;
        if change.import().is_some() {
            self.announce(change, Completion::Imported);
        } else if change.action() != Action::NoOp {
            self.runtime.emit(Event::Unneeded(change.addr.clone()));
        }
        Ok(())
    }

    pub async fn move_record(&self, change: &Change) -> Result<(), Stop> {
        let to = &change.addr;
        if let Some(from) = change.moved_from()
            && !self.has_reached(change, Checkpoint::Placed)
        {
            self.txn.move_node(from, to, Checkpoint::Placed).await?;
            self.runtime.emit(Event::Moved {
                from: from.clone(),
                to: to.clone(),
            });
        }
        // The record takes its new type at once. If the apply failed before that, the next plan
        // would replace the object.
        let placed = self.txn.node(to).and_then(|node| node.record.clone());
        if let (Some(placed), Some(converted)) = (placed, change.prior())
            && placed.type_name != converted.type_name
            && !self.has_reached(change, Checkpoint::Destroyed)
        {
            let edit = Edit::Put(Record {
                txn: Some(self.txn.id().clone()),
                ..converted.clone()
            });
            self.txn
                .rewrite(to, LogAction::Move, &edit, Checkpoint::Placed)
                .await?;
        }
        Ok(())
    }

    /// An imported object gets its record before it is changed, so that a failure cannot lose it.
    pub async fn adopt_import(&self, change: &Change) -> Result<(), RunError> {
        let (Some(_), Some(found)) = (change.import(), change.prior()) else {
            return Ok(());
        };
        if !self.has_reached(change, Checkpoint::Placed) {
            let edit = Edit::Put(Record {
                txn: Some(self.txn.id().clone()),
                ..found.clone()
            });
            self.txn
                .rewrite(&change.addr, LogAction::Import, &edit, Checkpoint::Placed)
                .await?;
        }
        Ok(())
    }

    pub async fn rewrite(
        &self,
        change: &Change,
        action: LogAction,
        edit: Edit,
    ) -> Result<(), RunError> {
        let checkpoint = self.last_checkpoint(change);
        Ok(self
            .txn
            .rewrite(&change.addr, action, &edit, checkpoint)
            .await?)
    }

    /// The checkpoint of a change whose own object is dealt with.
    pub fn last_checkpoint(&self, change: &Change) -> Checkpoint {
        if change.deposed.is_empty() {
            Checkpoint::Complete
        } else {
            Checkpoint::Made
        }
    }

    /// Whether the node's record is marked to be read again.
    fn is_unread(&self, addr: &Addr) -> bool {
        let node = self.txn.node(addr);
        node.is_some_and(|node| node.record.as_ref().is_some_and(Record::is_unread))
    }

    fn new_record(
        &self,
        evaluated: &Evaluated<'_>,
        object: RecordedObject,
        sensitive: &[String],
    ) -> Record {
        let Evaluated {
            change,
            node,
            hash,
            target,
            ..
        } = evaluated;
        let record =
            self.runtime
                .record(node, target, object, sensitive.to_vec(), Some(hash.clone()));
        Record {
            dependencies: change.dependencies.clone(),
            unrecognised: (change.prior())
                .map(|old| old.unrecognised.clone())
                .unwrap_or_default(),
            ..record
        }
    }

    /// Says that a change is done, with the id that the node has now.
    pub fn announce(&self, change: &Change, completion: Completion) {
        let node = self.txn.node(&change.addr);
        let record = node.as_ref().and_then(|node| node.record.as_ref());
        let id = record.and_then(|record| visible_id(&record.object, &record.sensitive));
        self.runtime.emit(Event::Finished {
            addr: change.addr.clone(),
            completion,
            elapsed: self.elapsed(change),
            id,
        });
    }
}

fn diverged(addr: &Addr, reasons: Vec<Divergence>) -> RunError {
    RunError::Diverged {
        addr: addr.clone(),
        reasons,
    }
}

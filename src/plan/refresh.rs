//! Which records a plan reads again, and the reading itself.

use std::collections::HashMap;
use std::rc::Rc;

use pravo_providers::{self as providers, Family};

use super::RefreshMode;
use super::clock::depends_on_the_clock;
use super::planner::Planner;
use crate::graph::{Addr, Node};
use crate::runtime::{
    Activity, AtNode, Event, RunError, Target, parse_paths, path_names, visible_id,
};
use crate::settings::RefreshAge;
use crate::state::{Mode, Record};
use crate::time::elapsed;

/// Whether what a plan does depends on a record. By default only such records are read again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    Needed,
    Incidental,
}

/// A record brought up to date by a read.
#[derive(Clone)]
pub(super) struct Reading {
    pub record: Record,
    /// This read found a difference.
    pub drifted: bool,
    /// Whether a plan may put it in the state.
    pub storable: bool,
}

impl Planner<'_> {
    /// The record of `addr`, as last read.
    pub fn record(&self, addr: &Addr) -> Option<Record> {
        let reading = self.readings.borrow().get(addr).cloned();
        let read = reading.map(|reading| reading.record.clone());
        read.or_else(|| self.recorded(addr).cloned())
    }

    /// The record of a declared resource, unless it is of another type. That is for its own provider
    /// to read, when it is destroyed.
    pub fn readable_record(&self, node: &Node) -> Option<&Record> {
        let record = self.recorded(&node.addr)?;
        (record.mode == Mode::Managed && *record.type_name == *node.type_name()).then_some(record)
    }

    /// Reads a declared resource if the refresh mode calls for it.
    pub async fn read_declared(
        &self,
        node: &Node,
        need: Need,
    ) -> Result<Option<Rc<Reading>>, RunError> {
        let Some(record) = self.readable_record(node) else {
            return Ok(None);
        };
        let target = self.runtime.target(node)?;
        self.read_if_due(&node.addr, record, &target, node.lifecycle.refresh, need)
            .await
    }

    pub async fn read_if_due(
        &self,
        addr: &Addr,
        record: &Record,
        target: &Target,
        own_age: Option<RefreshAge>,
        need: Need,
    ) -> Result<Option<Rc<Reading>>, RunError> {
        if let Some(reading) = self.readings.borrow().get(addr) {
            return Ok(Some(reading.clone()));
        }
        // A provider that is not fully configured may be looking in the wrong place.
        if !target.is_known() || !self.should_read(addr, record, target, own_age, need) {
            return Ok(None);
        }
        let reading = Rc::new(self.read(addr, record, target).await?);
        self.readings
            .borrow_mut()
            .insert(addr.clone(), reading.clone());
        Ok(Some(reading))
    }

    pub fn should_read(
        &self,
        addr: &Addr,
        record: &Record,
        target: &Target,
        own_age: Option<RefreshAge>,
        need: Need,
    ) -> bool {
        let suspect = self.is_unsettled(addr)
            || record.is_unread()
            || depends_on_the_clock(&record.type_name)
            || target.digest != record.provider_config;
        match self.options.refresh {
            // Whoever found it gone may have looked in the wrong place, and acting on that would make
            // a second object or forget the only one.
            _ if record.gone => true,
            _ if self.is_older_than_an_input(record) => true,
            RefreshMode::All => true,
            RefreshMode::False => false,
            RefreshMode::Expired => suspect || self.is_due(record, own_age),
            RefreshMode::Age => {
                suspect
                    || ((need == Need::Needed || own_age.is_some()) && self.is_due(record, own_age))
            }
        }
    }

    /// Whether a data source was last read before a resource that it depends on was changed. The
    /// apply that did so left the read owed: it was partial or rebased, or it failed.
    fn is_older_than_an_input(&self, record: &Record) -> bool {
        let mut inputs = (record.dependencies.iter()).filter_map(|addr| self.view.record(addr));
        record.mode == Mode::Data
            && inputs.any(|input| {
                input.mode == Mode::Managed && Some(input.applied_at) > record.refreshed_at
            })
    }

    pub fn is_due(&self, record: &Record, own_age: Option<RefreshAge>) -> bool {
        let limit = own_age.unwrap_or(self.runtime.spec.settings().refresh);
        let now = self.runtime.world.now();
        (record.refreshed_at).is_none_or(|read| limit.is_exceeded_by(elapsed(read, now)))
    }

    pub fn is_unsettled(&self, addr: &Addr) -> bool {
        self.stored(addr)
            .is_some_and(|node| !node.unsettled.is_empty())
    }

    async fn read(
        &self,
        addr: &Addr,
        record: &Record,
        target: &Target,
    ) -> Result<Reading, RunError> {
        let runtime = self.runtime;
        let schema = runtime
            .schema(addr, target, Family::Resource, &record.type_name)
            .await?;
        let provider = runtime.connect(target).await?;
        let report = |event| {
            if !self.options.reads_quietly {
                runtime.emit(event)
            }
        };
        report(Event::Started {
            addr: addr.clone(),
            activity: Activity::Refreshing,
            id: visible_id(&record.object, &record.sensitive),
        });
        let recorded = runtime
            .load_object(addr, &*provider, &schema, record)
            .await?;
        let reply = providers::refresh(&*provider, &schema, &recorded)
            .await
            .at(addr)?;
        runtime.warn(addr, &reply.warnings);
        report(Event::Refreshed(addr.clone()));

        let now = runtime.world.now();
        let mut fresh = Record {
            gone: reply.value.is_none(),
            refreshed_at: Some(now),
            updated_at: now,
            ..record.clone()
        };
        if target.is_reconfigured_since(record) {
            // The record matches no settings until a plan has found that the object needs no change
            // under the new ones.
            fresh.provider_config = None;
        }
        let mut drifted = fresh.gone != record.gone;
        if let Some(object) = &reply.value {
            drifted |= object.value != recorded.value;
            fresh.object = runtime.store_object(addr, &schema, object)?;
            let marked = schema.block.sensitive_paths(&object.value);
            fresh.sensitive = path_names(marked.iter().chain(&parse_paths(&record.sensitive)));
        }
        // Another instance may be another account, where a difference says nothing of the old object.
        if drifted && !target.is_other_instance_than(record) {
            fresh.drifted_at = Some(now);
        }
        Ok(Reading {
            // What another provider or version read is not stored. Trying one out must not change
            // the records that colleagues plan from.
            storable: record.provider_version.as_ref() == Some(&target.version)
                && target.instance.key == record.provider_key
                && target.instance.source.is_spelt(&record.provider),
            record: fresh,
            drifted,
        })
    }

    /// Notes that the object that was read needs no change under the provider's present settings.
    pub fn confirm_settings(&self, addr: &Addr, target: &Target) -> Option<Record> {
        let mut readings = self.readings.borrow_mut();
        let reading = Rc::make_mut(readings.get_mut(addr)?);
        reading.record.provider_config = Some(target.digest.clone()?);
        Some(reading.record.clone())
    }
}

pub(super) fn records_to_write_back(readings: HashMap<Addr, Rc<Reading>>) -> Vec<(Addr, Record)> {
    let storable = readings.into_iter().filter(|(_, reading)| reading.storable);
    let mut records: Vec<(Addr, Record)> = storable
        .map(|(addr, reading)| (addr, Rc::unwrap_or_clone(reading).record))
        .collect();
    records.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    records
}

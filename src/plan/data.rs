//! Planning one data source: reuse its record, read it now, or leave it for the apply.

use std::rc::Rc;

use pravo_providers::{self as providers, Family};

use super::Reason;
use super::change::{Answer, DataWork, Work};
use super::planner::{Planner, Visit};
use super::refresh::{Need, Reading};
use super::resource::has_bookkeeping;
use crate::graph::{Config, Node, Supply};
use crate::runtime::{Known, Problem, RunError, Target, parse_paths, path_names};
use crate::settings::RefreshAge;
use crate::state::{Mode, Record};

impl Planner<'_> {
    pub async fn visit_data(&self, node: &Node, config: &Config) -> Result<Visit, RunError> {
        let (runtime, addr) = (self.runtime, &node.addr);
        let target = runtime.target(node)?;
        let record = self.recorded(addr);
        if record.is_some_and(|record| record.mode == Mode::Managed) {
            if self.options.destroy {
                return Ok(self.supply_record(node, config));
            }
            return Err(RunError::node(addr, Problem::ResourceRecordedThere));
        }
        let mut draft = self.draft(node, config, &target);
        let changing = self.awaited_input(node);
        if draft.declared.config_hash.is_none() || changing.is_some() || !target.is_known() {
            let schema = runtime
                .schema(addr, &target, Family::DataSource, node.type_name())
                .await?;
            let whole = runtime.conform(addr, &schema, config)?;
            let after = providers::deferred_value(&schema, &whole);
            draft
                .reasons
                .extend(changing.cloned().map(Reason::ReadsChanging));
            draft.sensitive = runtime.sensitive_paths(&schema, config, &after);
            let sensitive = parse_paths(&draft.sensitive);
            runtime
                .spec
                .supply(node, config, &after, &sensitive, Supply::Fill);
            draft.hide_hashes_of_secrets(config, record);
            let work = DataWork::Defer {
                prior: record.cloned(),
                after,
            };
            return Ok(Visit::reached(Some(
                draft.finish(node, |declared| Work::Data(declared, work)),
            )));
        }

        // A provider that takes no configuration reads this machine, such as a file of the root. That
        // costs nothing, and may have changed with any edit, so the root's refresh age does not apply.
        let is_local = !runtime.takes_configuration(&target.instance.source).await?;
        let age = is_local.then_some(RefreshAge::Always);
        let reusable = record.filter(|record| {
            !self.configures_a_provider(node)
                && draft.reasons.is_empty()
                && draft.declared.moved_from.is_none()
                && has_bookkeeping(record, node, &path_names(&config.sensitive))
                && !self.should_read(addr, record, &target, age, Need::Needed)
        });
        if let Some(record) = reusable {
            Known::from(record).supply_to(&*runtime.spec, node, config);
            return Ok(Visit::default());
        }

        let answer;
        (answer, draft.sensitive) = runtime.read_data(node, config, &target).await?;
        draft.refreshed = true;
        draft.hide_hashes_of_secrets(config, record);
        let same = record.filter(|record| record.object.attributes == answer.attributes);
        if let Some(record) = record {
            let reading = Reading {
                record: self.as_read_now(record, &target),
                drifted: false,
                // A different answer is a change, which only an apply records.
                storable: same.is_some(),
            };
            self.readings
                .borrow_mut()
                .insert(addr.clone(), Rc::new(reading));
        }
        Known::as_configured(&answer, &draft.sensitive).supply_to(&*runtime.spec, node, config);
        let answer = Answer::new(answer);
        let work = match same.cloned() {
            Some(prior) => DataWork::Keep { prior, answer },
            None => DataWork::Store {
                prior: record.cloned(),
                answer,
            },
        };
        let change = draft.finish(node, |declared| Work::Data(declared, work));
        let idle = same.is_some() && self.is_up_to_date(node, &target, &change);
        Ok(Visit::reached((!idle).then_some(change)))
    }

    /// Such an answer is often a token, and a recorded one may have expired or been rotated.
    fn configures_a_provider(&self, node: &Node) -> bool {
        let graph = self.runtime.spec.graph();
        let mut inputs = self.provider_inputs.borrow_mut();
        if inputs
            .as_ref()
            .is_none_or(|(known, _)| !Rc::ptr_eq(known, &graph))
        {
            let upstream = graph.upstream(graph.instances().map(|instance| &instance.addr));
            *inputs = Some((
                graph,
                upstream.iter().map(|input| input.addr.clone()).collect(),
            ));
        }
        inputs
            .as_ref()
            .is_some_and(|(_, addrs)| addrs.contains(&node.addr))
    }

    fn as_read_now(&self, record: &Record, target: &Target) -> Record {
        Record {
            refreshed_at: Some(self.runtime.world.now()),
            provider_config: target.digest.clone(),
            ..record.clone()
        }
    }
}

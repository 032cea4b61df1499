//! An output's value, and how it differs from the recorded one.

use std::collections::BTreeMap;

use pravo_providers::{Step, Value};

use super::{Action, OutputChange};
use crate::graph::{Addr, Config, Node};
use crate::runtime::from_json;
use crate::state::{Output, Outputs};

#[derive(Clone, Debug)]
pub struct OutputValue {
    pub value: Value,
    pub sensitive: bool,
    pub sources: Vec<Addr>,
}

impl OutputValue {
    pub fn of(node: &Node, config: &Config) -> Self {
        let mut heads = config
            .sensitive
            .iter()
            .filter_map(|path| path.steps().first());
        Self {
            value: config.value.get("value").cloned().unwrap_or_default(),
            sensitive: heads.any(|head| *head == Step::from("value")),
            sources: node.recorded_inputs.clone(),
        }
    }

    /// `None` if `recorded` says all of this already.
    fn action(&self, recorded: Option<&Output>) -> Option<Action> {
        let Some(recorded) = recorded else {
            return Some(Action::Create);
        };
        if from_json(recorded.value()) != self.value || recorded.sensitive != self.sensitive {
            return Some(Action::Update);
        }
        (recorded.sources != self.sources).then_some(Action::NoOp)
    }
}

pub(super) fn changes(
    planned: &BTreeMap<Addr, OutputValue>,
    recorded: &Outputs,
) -> BTreeMap<Addr, OutputChange> {
    let names = planned.keys().chain(recorded.iter().map(|(name, _)| name));
    let change = |name: &Addr| {
        let (after, before) = (planned.get(name), recorded.get(name));
        let change = OutputChange {
            action: after.map_or(Some(Action::Delete), |after| after.action(before))?,
            before: before.map(|output| from_json(output.value())),
            after: after.map(|output| output.value.clone()),
            sensitive: after.is_some_and(|o| o.sensitive) || before.is_some_and(|o| o.sensitive),
            revision: recorded.revision(name),
        };
        Some((name.clone(), change))
    };
    names.filter_map(change).collect()
}

//! An output's value, and how it differs from the recorded one.

use std::collections::BTreeMap;

use pravo_providers::{Step, Value};

use super::{Action, OutputChange};
use crate::collect::CollectBTree;
use crate::graph::{Addr, Config, Node};
use crate::runtime::{from_json, output_value};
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

    /// The type of a value whose language has types, as a state keeps it.
    pub fn value_type(&self) -> Option<serde_json::Value> {
        match &self.value {
            Value::Dynamic(actual, _) => Some(actual.to_json()),
            _ => None,
        }
    }

    /// A language that has types does not record an output that is null.
    pub fn is_absent(&self) -> bool {
        matches!(self.value, Value::Dynamic(..)) && self.value.is_null()
    }

    pub fn has_value_of(&self, recorded: &Output) -> bool {
        let types = self.value_type().zip(recorded.value_type.as_ref());
        match &self.value {
            Value::Dynamic(..) if types.is_some_and(|(ours, theirs)| ours != *theirs) => false,
            Value::Dynamic(actual, _) => {
                let conformed = |value| actual.conform(value).map(|it| it.to_plain_json()).ok();
                self.value.is_wholly_known()
                    && conformed(self.value.clone()) == conformed(from_json(recorded.value()))
            }
            untyped => from_json(recorded.value()) == *untyped,
        }
    }

    /// `None` if `recorded` says all of this already.
    fn action(&self, recorded: Option<&Output>) -> Option<Action> {
        let Some(recorded) = recorded else {
            return (!self.is_absent()).then_some(Action::Create);
        };
        if !self.has_value_of(recorded) || recorded.sensitive != self.sensitive {
            return Some(Action::Update);
        }
        (recorded.sources != self.sources || recorded.value_type != self.value_type())
            .then_some(Action::NoOp)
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
            before: before.map(output_value),
            after: after.map(|output| output.value.clone()),
            sensitive: after.is_some_and(|o| o.sensitive) || before.is_some_and(|o| o.sensitive),
            revision: recorded.revision(name),
        };
        Some((name.clone(), change))
    };
    names.filter_map(change).collect_btree()
}

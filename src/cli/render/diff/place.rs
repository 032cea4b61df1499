//! Where a value stands in a diff, and whether it may be shown there.

use pravo_providers::{AttributePath, Step};

use crate::frontend::cue::notation::{label, quote};
use crate::graph::{Addr, Segment};

#[derive(Clone, Default)]
pub struct Place {
    pub path: AttributePath,
    pub depth: usize,
    /// With its colon; empty for an element.
    pub label: String,
    /// Inside a JSON string, where a null is data and not an attribute that is unset.
    pub in_json: bool,
}

impl Place {
    /// Labelled `ports: a:` for `ports.a`, and `servers[0]:` for an element.
    pub fn of_node(addr: &Addr) -> Self {
        let steps = addr
            .segments()
            .enumerate()
            .map(|(position, segment)| match segment {
                Segment::Field(name) if position == 0 => label(&name),
                Segment::Field(name) => format!(": {}", label(&name)),
                Segment::Index(index) => format!("[{index}]"),
                Segment::Key(key) => format!("[{}]", quote(&key)),
            });
        let text: String = steps.collect();
        Self {
            label: text + ":",
            ..Self::default()
        }
    }

    pub fn field(&self, key: &str) -> Self {
        self.inner(key.into(), format!("{}:", label(key)))
    }

    pub fn element(&self, index: usize) -> Self {
        self.inner(index.into(), String::new())
    }

    pub fn is_element(&self) -> bool {
        self.label.is_empty() && self.depth > 0
    }

    pub fn comma(&self) -> &'static str {
        if self.is_element() { "," } else { "" }
    }

    /// Whether this is `secret`, or a part of it.
    pub fn is_within(&self, secret: &AttributePath) -> bool {
        secret.steps().len() <= self.path.steps().len() && self.is_in_line_with(secret)
    }

    /// Whether one of the two leads into the other. Any index stands for every index: elements
    /// shift between the sides, and a secret must not come into view by moving.
    pub fn is_in_line_with(&self, secret: &AttributePath) -> bool {
        let mut pairs = self.path.steps().iter().zip(secret.steps());
        pairs.all(|pair| matches!(pair, (Step::Index(_), Step::Index(_))) || pair.0 == pair.1)
    }

    fn inner(&self, step: Step, label: String) -> Self {
        Self {
            path: self.path.join(step),
            depth: self.depth + 1,
            label,
            in_json: self.in_json,
        }
    }
}

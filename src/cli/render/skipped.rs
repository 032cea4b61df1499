//! The nodes that a plan leaves alone, as text.

use super::{Line, Text, Words};
use crate::plan::{Explanations, Wording};

/// Empty if the plan leaves no node alone.
pub fn skipped_text(explanations: &Explanations) -> Text {
    let mut nodes = Text::default();
    for (addr, node) in explanations.iter().filter(|(_, node)| node.is_idle) {
        let type_name = node.type_name.as_deref().unwrap_or_default();
        nodes.push(Line::Heading(format!(
            "  # {addr} ({type_name}) is unchanged"
        )));
        for reason in &node.reasons {
            nodes.append(format!("    # ({})", Words.reason(reason)));
        }
    }
    if nodes.is_empty() {
        return nodes;
    }
    let mut text = Text::from("pravo will leave these alone:");
    text.add_section(nodes);
    text
}

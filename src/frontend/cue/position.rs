//! Where in the files an attribute is set.

use pravo_cue::{Input, Shape};
use pravo_providers::{AttributePath, Step};

use super::error::graph_position;
use super::fields::field;
use super::generated::is_generated_file;
use crate::graph::Position;

/// The position of the attribute at `path` among a node's `fields`, or else of the innermost
/// attribute around it that the root's own files set.
pub(super) fn of_attribute(fields: &[(String, Input)], path: &AttributePath) -> Option<Position> {
    let [Step::Key(name), rest @ ..] = path.steps() else {
        return None;
    };
    let mut input = field(fields, name)?;
    let mut found = written_at(input);
    for step in rest {
        let inner = match (step, &input.shape) {
            (Step::Key(name), Shape::Struct(fields)) => field(fields, name),
            (Step::Index(index), Shape::List(items)) => items.get(*index),
            _ => None,
        };
        let Some(inner) = inner else { break };
        (input, found) = (inner, written_at(inner).or(found));
    }
    found.map(graph_position)
}

/// Where the value is written. It is `None` for what only a generated package declares.
fn written_at(input: &Input) -> Option<&pravo_cue::Position> {
    let position = input.position.as_ref()?;
    let is_written = !is_generated_file(&position.file) && !matches!(input.shape, Shape::Unset);
    is_written.then_some(position)
}

//! What can be wrong with a root, and where.

use std::fmt;
use std::sync::Arc;

use super::dag::group_name;
use super::{Addr, EphemeralOrigin, join};

/// A place in a file. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

/// A mistake in a root. Each `path` names a node, an attribute or a setting in the root's language.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SpecError {
    /// The files cannot be found, parsed or compiled. It holds the language's own report.
    #[error("loading .:\n{0}")]
    Load(String),

    /// It holds the evaluator's own report, with secrets masked.
    #[error("evaluating .:\n{0}")]
    Evaluation(String),

    /// A mistake that is possible in only one language, so its front end defines the error.
    #[error(transparent)]
    Language(Arc<dyn std::error::Error + Send + Sync>),

    #[error("dependency cycle between {}", join(.0, ", "))]
    Cycle(Vec<Addr>),

    #[error("{path}: {problem}{}", at(.position))]
    Invalid {
        path: String,
        problem: String,
        position: Option<Position>,
    },

    #[error(
        "{path}: value depends on {cause}, which is not concrete (is a -t tag missing?){}{}",
        at(.position),
        .tag.iter().map(|tag| format!("\nThe value {}.", needs_tag(tag))).collect::<String>()
    )]
    NotConcrete {
        path: String,
        cause: String,
        /// The tag that would make it concrete, if there is one.
        tag: Option<String>,
        position: Option<Position>,
    },

    /// A value selects a field that is not in the data, which may be a result or a decoded text.
    #[error(
        "{path}: {problem}{}{}",
        at(.position),
        .suggestion.iter().map(|name| format!("\nDid you mean {name}?")).collect::<String>()
    )]
    UndefinedField {
        path: String,
        problem: String,
        position: Option<Position>,
        suggestion: Option<String>,
    },

    /// What came from outside the root breaks the constraints that the root puts on it.
    #[error("{addr}: {subject} is not as the specification requires:\n{report}")]
    ConstraintBroken {
        addr: Addr,
        subject: String,
        /// The evaluator's own report, with secrets masked.
        report: String,
    },

    #[error(
        "{path}: references {origin}, but ephemeral values may only be used in write-only \
         attributes, provider configuration and other ephemeral resources (anything else is \
         recorded in state)"
    )]
    EphemeralLeak {
        path: String,
        origin: EphemeralOrigin,
    },

    /// The nodes of a [`Pending`](super::Pending) group cannot be listed before the apply.
    #[error(
        "{}: which resources it holds depends on {}, which is known only after \
         apply. Apply without those resources first, or key it by a value that is known now{}",
        group_name(.group.as_ref()),
        .waits_for.join(", "),
        at(.position)
    )]
    UnknownSet {
        group: Option<Addr>,
        waits_for: Vec<String>,
        position: Option<Position>,
    },
}

impl SpecError {
    /// Whether the files are wrong in themselves. It is false for what only a plan finds, in a
    /// specification that loads and evaluates.
    pub fn is_invalid_specification(&self) -> bool {
        !matches!(
            self,
            Self::NotConcrete { .. }
                | Self::UndefinedField { .. }
                | Self::ConstraintBroken { .. }
                | Self::EphemeralLeak { .. }
                | Self::UnknownSet { .. }
        )
    }
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// What to say of a value that lacks `tag`. The value is the subject of the sentence.
pub fn needs_tag(tag: &str) -> String {
    format!("needs the tag {tag}: pass -t {tag}=VALUE")
}

fn at(position: &Option<Position>) -> String {
    (position.as_ref()).map_or_else(String::new, |position| format!(":\n    {position}"))
}

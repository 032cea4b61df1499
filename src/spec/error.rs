use pravo_cue::{Errors, Position};

#[derive(Clone, Debug, thiserror::Error)]
pub enum SpecError {
    #[error("loading .:\n{0}")]
    Load(String),

    #[error("evaluating .:\n{0}")]
    Evaluation(String),

    #[error(
        "{addr} was not built through a provider. Declare a provider, for example\n\
         \t$aws: awsp.#Provider & {{...}}\n\
         and build the {noun} through it: $aws.{family}.{type_name} & {{...}}"
    )]
    NoProvider {
        addr: String,
        noun: &'static str,
        family: &'static str,
        type_name: String,
    },

    #[error("provider {0} was not supplied")]
    ProviderNotSupplied(String),

    #[error("dependency cycle between {}", .0.join(", "))]
    Cycle(Vec<String>),

    #[error("{path}: {problem}{}", at(.position))]
    Invalid {
        path: String,
        problem: String,
        position: Option<Position>,
    },

    #[error("{path}: value depends on {cause}, which is not concrete (is a -t tag missing?)")]
    NotConcrete { path: String, cause: String },

    #[error(
        "{path}: references {origin}, but ephemeral values may only be used in write-only \
         attributes, provider configuration and other ephemeral resources (anything else is \
         recorded in state)"
    )]
    EphemeralLeak { path: String, origin: String },

    #[error(
        "{addr}: which resources it holds depends on {waits_for}, which is known only after \
         apply. Apply without those resources first, or key it by a value that is known now{}",
        at(.position)
    )]
    UnknownSet {
        addr: String,
        waits_for: String,
        position: Option<Position>,
    },
}

impl SpecError {
    pub fn load(errors: &Errors) -> Self {
        Self::Load(errors.to_string())
    }

    pub fn invalid(
        path: impl ToString,
        problem: impl ToString,
        position: Option<&Position>,
    ) -> Self {
        Self::Invalid {
            path: path.to_string(),
            problem: problem.to_string(),
            position: position.cloned(),
        }
    }

    /// False for what only a plan finds, in a specification that loads and evaluates.
    pub fn is_invalid_specification(&self) -> bool {
        !matches!(
            self,
            Self::NotConcrete { .. } | Self::EphemeralLeak { .. } | Self::UnknownSet { .. }
        )
    }
}

fn at(position: &Option<Position>) -> String {
    (position.as_ref()).map_or_else(String::new, |position| format!(":\n    {position}"))
}

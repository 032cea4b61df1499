//! What can be wrong with a setting. No error quotes a value that could be a secret.

use std::fmt::Display;

/// A problem, and the setting or section that has it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{problem}", path_prefix(.path))]
pub struct SettingsError {
    /// The names that lead to it from the value that was read. There are none for that value
    /// itself.
    pub path: Vec<String>,
    pub problem: Mistake,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Mistake {
    #[error("must be a concrete struct")]
    NotASection,
    #[error("must be a concrete value, known before anything runs")]
    Unset,
    #[error("must be a concrete string, known before anything runs")]
    NotText,
    #[error("must be a concrete bool, known before anything runs")]
    NotABool,
    #[error("must be a concrete list of one or more strings, known before anything runs")]
    NotAList,
    #[error("not {expected} (those are {})", .known.join(", "))]
    UnknownSetting {
        /// What belongs in the section, such as "a setting of a role".
        expected: &'static str,
        known: &'static [&'static str],
    },
    #[error("must be one of {}", .0.join(", "))]
    NotOneOf(&'static [&'static str]),
    #[error("must be a duration such as \"30s\" or \"1h\"")]
    NotADuration,
    #[error("{0:?} is not \"always\", \"never\" or a duration such as \"30m\"")]
    NotARefreshAge(String),

    #[error("the backend {0:?} is not supported; use \"local\", \"s3\" or \"gcs\"")]
    UnsupportedBackend(String),
    #[error("path is empty")]
    EmptyPath,
    #[error("a state in S3 needs a bucket")]
    NoS3Bucket,
    #[error("give both access_key and secret_key, or neither")]
    IncompleteKeyPair,
    #[error("kms_key_id goes only with encryption \"aws:kms\"")]
    KmsKeyWithoutKms,
    #[error("a role needs a role_arn")]
    NoRoleArn,
    #[error("a state in GCS needs a bucket")]
    NoGcsBucket,
    #[error("give credentials or anonymous, not both")]
    CredentialsAndAnonymous,
    #[error("credentials must be the path of a file")]
    CredentialsNotAPath,

    #[error("must be the name of an environment variable, not a passphrase")]
    NotAVariableName,
    /// It holds the reason that the age library gives.
    #[error("{0}")]
    InvalidRecipient(String),
    #[error("give passphrase_env, recipients or key_command")]
    NoKeySource,

    /// Anything else that serde objects to, such as a setting that is given twice.
    #[error("{0}")]
    Other(String),
}

impl SettingsError {
    /// A problem with the setting `name` of the section that is being read.
    pub(super) fn at(name: &str, problem: Mistake) -> Self {
        Self::from(problem).under(name)
    }

    /// The same error as the enclosing section sees it, in which its value is called `name`.
    pub(super) fn under(mut self, name: &str) -> Self {
        self.path.insert(0, name.to_owned());
        self
    }
}

impl From<Mistake> for SettingsError {
    fn from(problem: Mistake) -> Self {
        Self {
            path: Vec::new(),
            problem,
        }
    }
}

impl serde::de::Error for SettingsError {
    fn custom<T: Display>(message: T) -> Self {
        Mistake::Other(message.to_string()).into()
    }

    fn unknown_variant(_written: &str, known: &'static [&'static str]) -> Self {
        Mistake::NotOneOf(known).into()
    }

    /// Serde does not pass the name of the section, so the deserializer makes `expected` precise.
    fn unknown_field(name: &str, known: &'static [&'static str]) -> Self {
        let expected = "a setting";
        Self::at(name, Mistake::UnknownSetting { expected, known })
    }
}

fn path_prefix(path: &[String]) -> String {
    match path {
        [] => String::new(),
        names => format!("{}: ", names.join(".")),
    }
}

//! The address of a provider.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::ParseError;

/// The host of a source that names none.
pub const DEFAULT_HOST: &str = "registry.opentofu.org";

/// Mirrors made for Terraform keep the same providers under this host.
const TERRAFORM_HOST: &str = "registry.terraform.io";

/// `HOST/NAMESPACE/TYPE`, in lower case. Each part is safe as a segment of a path or a URL.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Source {
    host: String,
    namespace: String,
    type_name: String,
}

impl Source {
    /// Whether `text` is this source as it is displayed.
    pub fn is_spelt(&self, text: &str) -> bool {
        text.split('/')
            .eq([&self.host, &self.namespace, &self.type_name])
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn type_name(&self) -> &str {
        &self.type_name
    }

    /// The source without the default host, such as `hashicorp/random`.
    pub fn short(&self) -> String {
        if self.host == DEFAULT_HOST {
            format!("{}/{}", self.namespace, self.type_name)
        } else {
            self.to_string()
        }
    }

    /// The hosts that a mirror may keep this provider under.
    pub(super) fn mirrored_hosts(&self) -> impl Iterator<Item = &str> {
        let other = (self.host == DEFAULT_HOST).then_some(TERRAFORM_HOST);
        std::iter::once(self.host()).chain(other)
    }

    /// Where a mirror or a cache keeps this provider.
    pub(super) fn directory_under(&self, host: &str) -> PathBuf {
        [host, &self.namespace, &self.type_name].iter().collect()
    }

    /// How the names of its binary and its archives begin.
    pub(super) fn file_prefix(&self) -> String {
        format!("terraform-provider-{}", self.type_name)
    }
}

fn is_name(part: &str) -> bool {
    part.starts_with(|first: char| first.is_ascii_alphanumeric())
        && part
            .chars()
            .all(|next| next.is_ascii_alphanumeric() || matches!(next, '-' | '_' | '.'))
}

pub(super) fn is_host(part: &str) -> bool {
    match part.split_once(':') {
        Some((name, port)) => is_name(name) && port.parse::<u16>().is_ok(),
        None => is_name(part),
    }
}

impl FromStr for Source {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let lower = text.to_ascii_lowercase();
        let (host, namespace, type_name) = match lower.split('/').collect::<Vec<_>>()[..] {
            [namespace, type_name] => (DEFAULT_HOST, namespace, type_name),
            [host, namespace, type_name] => (host, namespace, type_name),
            _ => return Err(ParseError::Source(text.to_owned())),
        };
        // A dot in the namespace is a host that lacks a namespace.
        if !(is_host(host) && is_name(namespace) && is_name(type_name)) || namespace.contains('.') {
            return Err(ParseError::Source(text.to_owned()));
        }
        Ok(Self {
            host: host.to_owned(),
            namespace: namespace.to_owned(),
            type_name: type_name.to_owned(),
        })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{}/{}/{}",
            self.host, self.namespace, self.type_name
        )
    }
}

impl From<Source> for String {
    fn from(source: Source) -> Self {
        source.to_string()
    }
}

impl TryFrom<String> for Source {
    type Error = ParseError;

    fn try_from(text: String) -> Result<Self, ParseError> {
        text.parse()
    }
}

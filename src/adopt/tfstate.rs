//! Reading a state of OpenTofu or Terraform, in format 4.

use std::collections::BTreeMap;

use pravo_providers::{AttributePath, DEFAULT_HOST, Source, Step, Value};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::files::{JsonFormat, Limit};
use crate::graph::{Addr, Graph};
use crate::redaction;
use crate::runtime::with_type;
use crate::state::RecordedObject;

const FORMAT: u64 = 4;

/// The limit allows 20 kB for each of 100,000 resources.
pub const TFSTATE: JsonFormat = JsonFormat {
    name: "a state of OpenTofu or Terraform",
    limit: Limit(2 << 30),
    // Any key that may come first, even after a tool has sorted them.
    signatures: &[
        "\"version\"",
        "\"lineage\"",
        "\"check_results\"",
        "\"outputs\"",
        "\"resources\"",
        "\"encrypted_data\"",
    ],
};

/// A provider takes about 2 kB of a `.terraform.lock.hcl`.
pub const LOCK_FILE_LIMIT: Limit = Limit(4 << 20);

#[derive(Debug, thiserror::Error)]
pub enum TfstateError {
    #[error("it is not a state of OpenTofu or Terraform: {0}")]
    Malformed(#[from] serde_json::Error),

    #[error("it is encrypted; \"tofu state pull\" prints it decrypted")]
    Encrypted,

    #[error("it has format {0}, and only format {FORMAT} can be read; rewrite it with OpenTofu")]
    Format(u64),

    #[error("it has no resources; a state that is kept in a backend needs \"tofu state pull\"")]
    Empty,

    #[error("{0} has two current objects")]
    Twice(Addr),

    #[error("{0} is in the form of Terraform 0.11; apply once with OpenTofu")]
    LegacyForm(Addr),

    #[error("{0} has destroy = false, which pravo does not support in an HCL root")]
    SkipDestroy(Addr),

    #[error("{resource}: cannot read the {what} {text:?}")]
    Unreadable {
        resource: Addr,
        what: &'static str,
        text: String,
    },
}

#[derive(Deserialize)]
struct Header {
    version: Option<u64>,
    encrypted_data: Option<serde::de::IgnoredAny>,
    backend: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
pub(super) struct Tfstate {
    #[serde(rename = "version")]
    _version: u64,
    #[serde(default)]
    pub outputs: BTreeMap<String, Output>,
    #[serde(default)]
    pub resources: Vec<Resource>,
}

#[derive(Deserialize)]
pub(super) struct Output {
    pub value: Json,
    #[serde(rename = "type")]
    pub value_type: Option<Json>,
    #[serde(default)]
    pub sensitive: bool,
}

#[derive(Deserialize)]
pub(super) struct Resource {
    #[serde(default)]
    pub module: String,
    pub mode: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub name: String,
    #[serde(default)]
    provider: String,
    #[serde(default)]
    pub instances: Vec<Instance>,
}

#[derive(Deserialize)]
pub(super) struct Instance {
    pub index_key: Option<Json>,
    /// Set here when the provider has `for_each`.
    provider: Option<String>,
    status: Option<String>,
    pub deposed: Option<String>,
    #[serde(default)]
    pub schema_version: u64,
    /// Absent in the flat form that Terraform 0.11 wrote.
    pub attributes: Option<serde_json::Map<String, Json>>,
    #[serde(default)]
    sensitive_attributes: Vec<Vec<PathStep>>,
    #[serde(default)]
    pub private: String,
    pub identity: Option<Json>,
    pub identity_schema_version: Option<u64>,
    #[serde(default)]
    pub dependencies: Vec<String>,
    #[serde(default)]
    pub depends_on: Vec<String>,
    /// From `destroy = false`: OpenTofu forgets the object where it would otherwise destroy it.
    #[serde(default)]
    pub skip_destroy: bool,
    #[serde(default)]
    pub create_before_destroy: bool,
}

#[derive(Deserialize)]
struct PathStep {
    value: Json,
}

/// A module call's name, and its key under `count` or `for_each`.
pub(super) type ModuleStep = (String, Option<Json>);

/// One configuration of a provider.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ProviderName {
    pub source: Source,
    /// Its modules, alias and key. `None` for the root's default configuration.
    pub alias: Option<String>,
    /// Tells the alias `eu` from the default configuration of a module `eu`.
    pub modules: usize,
}

impl Tfstate {
    pub fn parse(bytes: &[u8]) -> Result<Self, TfstateError> {
        parse_as(bytes)
    }
}

/// Reads the parts of a state that `T` has.
pub(super) fn parse_as<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, TfstateError> {
    let bytes = without_bom(bytes);
    let header: Header = serde_json::from_slice(bytes)?;
    match header.version {
        _ if header.encrypted_data.is_some() => Err(TfstateError::Encrypted),
        _ if header.backend.is_some() => Err(TfstateError::Empty),
        Some(version) if version != FORMAT => Err(TfstateError::Format(version)),
        _ => Ok(serde_json::from_slice(bytes)?),
    }
}

pub(super) fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// The outputs of a state as a map, each with its type. The sensitive ones are among them.
pub fn outputs_of(bytes: &[u8], with_sensitive: bool) -> Result<Value, TfstateError> {
    let outputs = Tfstate::parse(bytes)?.outputs.into_iter();
    let outputs = outputs.filter(|(_, output)| with_sensitive || !output.sensitive);
    Ok(Value::map(outputs.map(|(name, output)| {
        let value = with_type(&output.value, output.value_type.as_ref());
        let secret = output.sensitive.then(AttributePath::default);
        redaction::learn_at(&value, &secret, redaction::Kind::Sensitive);
        (name, value)
    })))
}

impl Resource {
    /// As OpenTofu prints it.
    pub fn address(&self, key: Option<&Json>) -> Addr {
        let dot = if self.module.is_empty() { "" } else { "." };
        let mode = if self.mode == "data" { "data." } else { "" };
        let key = key.map(|key| format!("[{key}]")).unwrap_or_default();
        let (module, type_name, name) = (&self.module, &self.type_name, &self.name);
        Addr::from_opentofu(&format!("{module}{dot}{mode}{type_name}.{name}{key}"))
    }

    pub fn modules(&self) -> Result<Vec<ModuleStep>, TfstateError> {
        modules(&self.module).ok_or_else(|| self.unreadable("module", &self.module))
    }

    /// Whether Terraform 0.12 wrote it, which knew a provider only by its type.
    pub fn is_from_0_12(&self, instance: &Instance) -> bool {
        let provider = leading_modules(self.provider_text(instance));
        let source = provider.and_then(|(_, rest)| split_provider(rest));
        source.is_some_and(|(source, _)| bare_type(source).is_some())
    }

    fn provider_text<'a>(&'a self, instance: &'a Instance) -> &'a str {
        instance.provider.as_ref().unwrap_or(&self.provider)
    }

    /// `None` for the provider that is built into OpenTofu. One that is known only by its type is
    /// taken to be HashiCorp's.
    pub fn provider(&self, instance: &Instance) -> Result<Option<ProviderName>, TfstateError> {
        let text = self.provider_text(instance);
        let unreadable = || self.unreadable("provider", text);
        let (modules, rest) = leading_modules(text).ok_or_else(unreadable)?;
        let (source, alias) = split_provider(rest).ok_or_else(unreadable)?;
        let source = match bare_type(source) {
            Some("terraform") => return Ok(None),
            _ if source.starts_with("terraform.io/builtin/") => return Ok(None),
            Some(type_name) => format!("hashicorp/{type_name}").parse().ok(),
            None => parse_source(source),
        };
        let names = modules.iter().map(|(name, _)| name.as_str());
        let words = names.chain(alias.split(['.', '[', ']', '"']));
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
        Ok(Some(ProviderName {
            source: source.ok_or_else(unreadable)?,
            alias: (!words.is_empty()).then(|| words.join("_")),
            modules: modules.len(),
        }))
    }

    /// The source of the provider, and the address that its configuration has in an HCL root.
    pub fn provider_address(
        &self,
        instance: &Instance,
        graph: &Graph,
    ) -> Result<(Source, Addr), TfstateError> {
        let text = self.provider_text(instance);
        let read = || {
            let (modules, rest) = text.split_once("provider[\"")?;
            let (written, alias) = rest.split_once("\"]")?;
            bare_type(written).is_none().then_some(())?;
            // A root may name Terraform's registry itself, and then that is the source.
            let literal = written.parse::<Source>().ok()?;
            let is_declared = graph.instances().any(|it| it.source == literal);
            let source = match is_declared {
                true => literal,
                false => parse_source(written)?,
            };
            let addr = Addr::from_opentofu(&format!("{modules}provider[\"{source}\"]{alias}"));
            Some((source, addr))
        };
        read().ok_or_else(|| self.unreadable("provider", text))
    }

    pub fn unreadable(&self, what: &'static str, text: &str) -> TfstateError {
        TfstateError::Unreadable {
            resource: self.address(None),
            what,
            text: text.to_owned(),
        }
    }
}

impl Instance {
    pub fn is_tainted(&self) -> bool {
        self.status.as_deref() == Some("tainted")
    }

    pub fn recorded_object(&self, attributes: serde_json::Map<String, Json>) -> RecordedObject {
        RecordedObject {
            schema_version: self.schema_version,
            attributes: attributes.into_iter().collect(),
            private: self.private.clone(),
            identity: self.identity.clone().map(Box::new),
            identity_version: self.identity.as_ref().and(self.identity_schema_version),
            ..RecordedObject::default()
        }
    }

    /// The paths with their indexes, for a language that keeps the order of OpenTofu's lists.
    pub fn exact_sensitive_paths(&self) -> impl Iterator<Item = AttributePath> {
        self.sensitive_attributes.iter().map(|steps| {
            let steps = steps.iter().map_while(|step| {
                let key = step.value.get("value").unwrap_or(&step.value);
                let index = || Some(Step::Index(key.as_u64()?.try_into().ok()?));
                key.as_str().map(Step::from).or_else(index)
            });
            steps.collect()
        })
    }

    /// A list may be a set, whose elements have no address, so a path ends where one begins.
    pub fn sensitive_paths(&self) -> impl Iterator<Item = AttributePath> {
        self.sensitive_attributes.iter().map(|steps| {
            let keys = steps.iter().map_while(|step| {
                let key = step.value.get("value").unwrap_or(&step.value);
                key.as_str().map(Step::from)
            });
            keys.collect()
        })
    }
}

/// Terraform's registry and OpenTofu's name the same providers.
fn parse_source(text: &str) -> Option<Source> {
    match text.strip_prefix("registry.terraform.io/") {
        Some(name) => format!("{DEFAULT_HOST}/{name}").parse().ok(),
        None => text.parse().ok(),
    }
}

/// The source and the rest of `provider["SOURCE"].ALIAS`, or of the older `provider.TYPE.ALIAS`.
fn split_provider(text: &str) -> Option<(&str, &str)> {
    match text.strip_prefix("provider.") {
        Some(rest) => Some(rest.split_once('.').unwrap_or((rest, ""))),
        None => text.strip_prefix("provider[\"")?.split_once("\"]"),
    }
}

/// The type in a source that has no namespace. Terraform 0.13 wrote `-` for one that it did not know.
fn bare_type(source: &str) -> Option<&str> {
    match source.split_once("/-/") {
        Some((_, type_name)) => Some(type_name),
        None => (!source.contains('/')).then_some(source),
    }
}

fn modules(text: &str) -> Option<Vec<ModuleStep>> {
    let (steps, rest) = leading_modules(text)?;
    rest.is_empty().then_some(steps)
}

/// The module calls at the start of an address, and what follows them.
fn leading_modules(mut text: &str) -> Option<(Vec<ModuleStep>, &str)> {
    let mut steps = Vec::new();
    while let Some(call) = text.strip_prefix("module.") {
        let (name, mut rest) = call.split_at(call.find(['.', '[']).unwrap_or(call.len()));
        let mut key = None;
        if let Some(inner) = rest.strip_prefix('[') {
            let mut values = serde_json::Deserializer::from_str(inner).into_iter::<Json>();
            key = Some(values.next()?.ok()?);
            rest = inner[values.byte_offset()..].strip_prefix(']')?;
        }
        steps.push((name.to_owned(), key));
        text = rest.strip_prefix('.').unwrap_or(rest);
    }
    Some((steps, text))
}

/// The version of each provider in the text of a `.terraform.lock.hcl`.
pub(super) fn locked_versions(text: &str) -> BTreeMap<Source, String> {
    let mut versions = BTreeMap::new();
    let mut source = None;
    for line in text.lines() {
        match (line.split_whitespace().next(), line.split('"').nth(1)) {
            (Some("provider"), Some(name)) => source = parse_source(name),
            (Some("version"), Some(version)) => {
                versions.extend(source.take().map(|source| (source, version.to_owned())));
            }
            _ => {}
        }
    }
    versions
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_may_look_like_more_modules() {
        let expected = [("a", Some(json!("x\"].module.y"))), ("b", Some(json!(10)))];
        assert_eq!(
            modules(r#"module.a["x\"].module.y"].module.b[10]"#).unwrap(),
            expected.map(|(name, key)| (name.to_owned(), key))
        );
        assert_eq!(modules("module.a[0"), None);
    }
}

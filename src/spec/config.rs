//! A node's fields as a provider value, with what each part was computed from.

use std::collections::{BTreeMap, BTreeSet};

use pravo_cue::{Input, Inputs, Shape};
use pravo_providers::{AttributePath, Block, Step, Value, normalize};
use sha2::{Digest, Sha256};

use super::discover::field;
use super::settings::read_encryption;
use super::taint::Taints;
use super::{Graph, Kind, Node, SpecError, StateSettings};
use crate::encryption::KeySources;
use crate::redaction::{self, Kind::Sensitive};

/// The state is read with a JSON parser that stops at 128 levels.
const DEEPEST_VALUE: usize = 100;

#[derive(Clone, Default)]
pub struct Config {
    /// A map without the meta fields, and without fields that are null or only a type.
    pub value: Value,
    /// The places computed from a sensitive value.
    pub sensitive: Vec<AttributePath>,
    /// The places computed from a value that must not be stored, and the node that gave it.
    pub ephemeral: Vec<(AttributePath, String)>,
    /// The nodes behind the unknown parts.
    pub waits_for: BTreeSet<String>,
    /// It read a node that the graph has no edge to, so it may have been evaluated too early.
    pub outgrew_graph: bool,
    /// The state that a `#RemoteOutputs` names, once that is known.
    pub remote_state: Option<StateSettings>,
    pub remote_keys: Option<KeySources>,
    /// The paths of `ignore_changes`, which decide how much of `value` the provider sees.
    ignored: Vec<String>,
}

impl Config {
    pub(super) fn new(
        node: &Node,
        inputs: Inputs,
        graph: &Graph,
        taints: &Taints,
    ) -> Result<Self, SpecError> {
        let mut converter = Converter {
            node,
            graph,
            taints,
            path: Vec::new(),
            config: Self::default(),
        };
        let mut fields = BTreeMap::new();
        for (name, input) in inputs.fields.iter().filter(|(n, _)| !n.starts_with('$')) {
            let value = converter.child(Step::Key(name.clone()), input)?;
            if !value.is_null() {
                fields.insert(name.clone(), value);
            }
        }
        let mut config = converter.config;
        config.value = Value::Map(fields);
        if node.kind == Kind::Output && config.value.get("sensitive") == Some(&Value::Bool(true)) {
            config
                .sensitive
                .push(AttributePath::default().join("value"));
        }
        config.ignored.clone_from(&node.lifecycle.ignore_changes);
        config.outgrew_graph = inputs.reads.iter().any(|read| {
            let is_edge = |addr: &str| node.depends_on.binary_search_by(|d| (**d).cmp(addr));
            graph
                .addr_of(read.node)
                .is_some_and(|a| is_edge(a).is_err())
        });
        if node.kind == Kind::RemoteOutputs
            && config.value.is_wholly_known()
            && let Some(state) = field(&inputs.fields, "state")
        {
            let owner = format!("{}.state", node.addr);
            config.remote_state = Some(StateSettings::read(&owner, state)?);
            config.remote_keys = read_encryption(&node.addr, &inputs.fields)?;
        }
        let ephemeral = config.ephemeral.iter().map(|(path, _)| path);
        redaction::learn_at(&config.value, ephemeral.chain(&config.sensitive), Sensitive);
        Ok(config)
    }

    /// The places in `result` that a provider filled with a secret of this configuration, as the
    /// `tags_all` of AWS repeats `tags`. `marked` holds what the schema calls sensitive in it.
    pub fn echoes_in(&self, result: &Value, marked: &[AttributePath]) -> Vec<AttributePath> {
        let ephemeral = self.ephemeral.iter().map(|(path, _)| path);
        let paths = ephemeral.chain(&self.sensitive).chain(marked);
        let secrets = paths.filter_map(|path| self.value.at(path));
        // As the provider was given them.
        let secrets = secrets.flat_map(redaction::texts).map(str::to_owned);
        let secrets: Vec<String> = secrets.map(normalize).collect();
        let mut echoes = Vec::new();
        if !secrets.is_empty() {
            find_echoes(
                result,
                Some(&self.value),
                &secrets,
                &AttributePath::default(),
                &mut echoes,
            );
        }
        echoes
    }

    /// Tells configurations apart, ephemeral parts aside. `None` while another part is unknown.
    pub fn hash(&self, type_name: &str) -> Option<String> {
        let ephemeral: Vec<&AttributePath> = self.ephemeral.iter().map(|(path, _)| path).collect();
        self.digest(type_name, &ephemeral)
    }

    /// The same without any secret, so that new credentials do not look like a new account.
    pub fn public_hash(&self, secret: &[AttributePath]) -> Option<String> {
        let ephemeral = self.ephemeral.iter().map(|(path, _)| path);
        let hidden: Vec<&AttributePath> = ephemeral.chain(&self.sensitive).chain(secret).collect();
        self.digest("", &hidden)
    }

    fn digest(&self, label: &str, left_out: &[&AttributePath]) -> Option<String> {
        let mut digest = Sha256::new();
        feed_text(&mut digest, b't', label);
        for path in &self.ignored {
            feed_text(&mut digest, b'i', path);
        }
        feed(&mut digest, &self.value, &mut Vec::new(), left_out)?;
        Some(hex::encode(&digest.finalize()[..16]))
    }

    /// Refuses an ephemeral value anywhere but in a write-only attribute of `schema`.
    pub fn check_storable(&self, addr: &str, schema: Option<&Block>) -> Result<(), SpecError> {
        let is_write_only = |path: &AttributePath| {
            let attribute = schema.and_then(|block| block.attribute_at(path));
            attribute.is_some_and(|attribute| attribute.write_only)
        };
        match self.ephemeral.iter().find(|(path, _)| !is_write_only(path)) {
            None => Ok(()),
            Some((path, origin)) => Err(SpecError::EphemeralLeak {
                path: format!("{addr}.{path}"),
                origin: origin.clone(),
            }),
        }
    }
}

fn find_echoes(
    result: &Value,
    written: Option<&Value>,
    secrets: &[String],
    path: &AttributePath,
    echoes: &mut Vec<AttributePath>,
) {
    let quotes = |text: &str| secrets.iter().any(|secret| text.contains(secret));
    match (result.untagged(), written) {
        (Value::Map(entries), _) if !entries.keys().any(|key| !path.is_empty() && quotes(key)) => {
            for (key, entry) in entries {
                let written = written.and_then(|written| written.get(key));
                find_echoes(entry, written, secrets, &path.join(key), echoes);
            }
        }
        (result, Some(written)) if result == written => {}
        (result, _) if redaction::texts(result).into_iter().any(quotes) => {
            echoes.push(path.clone())
        }
        (Value::Map(_), _) => echoes.push(path.clone()),
        _ => {}
    }
}

/// Records store this hash, so the encoding is part of the state format.
fn feed(
    digest: &mut Sha256,
    value: &Value,
    path: &mut Vec<Step>,
    left_out: &[&AttributePath],
) -> Option<()> {
    if left_out.iter().any(|hidden| hidden.steps() == &path[..]) {
        digest.update(b"*");
        return Some(());
    }
    let mut feed_child = |digest: &mut Sha256, step: Step, child: &Value| {
        path.push(step);
        let fed = feed(digest, child, path, left_out);
        path.pop();
        fed
    };
    match value {
        Value::Unknown => return None,
        Value::Null => digest.update(b"0"),
        Value::Bool(flag) => digest.update(if *flag { b"T" } else { b"F" }),
        Value::Number(number) => feed_text(digest, b'n', number.as_str()),
        Value::String(text) => feed_text(digest, b's', text),
        Value::List(items) => {
            digest.update(b"[");
            for (index, item) in items.iter().enumerate() {
                feed_child(digest, Step::Index(index), item)?;
            }
            digest.update(b"]");
        }
        Value::Map(entries) => {
            digest.update(b"{");
            for (key, entry) in entries {
                feed_text(digest, b'k', key);
                feed_child(digest, Step::Key(key.clone()), entry)?;
            }
            digest.update(b"}");
        }
        Value::Dynamic(_, inner) => return feed(digest, inner, path, left_out),
    }
    Some(())
}

fn feed_text(digest: &mut Sha256, tag: u8, text: &str) {
    digest.update([tag]);
    digest.update((text.len() as u64).to_be_bytes());
    digest.update(text);
}

struct Converter<'a> {
    node: &'a Node,
    graph: &'a Graph,
    taints: &'a Taints,
    path: Vec<Step>,
    config: Config,
}

impl Converter<'_> {
    fn child(&mut self, step: Step, input: &Input) -> Result<Value, SpecError> {
        self.path.push(step);
        self.note_taint(input);
        let value = self.convert(input);
        self.path.pop();
        value
    }

    fn convert(&mut self, input: &Input) -> Result<Value, SpecError> {
        let invalid =
            |problem: String| SpecError::invalid(self.place(), problem, input.position.as_ref());
        Ok(match &input.shape {
            _ if self.path.len() > DEEPEST_VALUE => {
                let place = format!(
                    "{}.{}",
                    self.node.addr,
                    AttributePath::from_iter(self.path.first().cloned())
                );
                let problem = format!("it is nested more than {DEEPEST_VALUE} levels deep");
                return Err(SpecError::invalid(place, problem, input.position.as_ref()));
            }
            Shape::Unset if self.is_output_value() => {
                return Err(self.not_concrete("a bare type"));
            }
            Shape::Null | Shape::Unset => Value::Null,
            Shape::Bool(flag) => Value::Bool(*flag),
            Shape::Number(text) => {
                Value::Number(text.parse().map_err(|e| invalid(format!("{e}")))?)
            }
            Shape::String(text) => Value::String(text.clone()),
            Shape::Bytes(bytes) => {
                Value::String(String::from_utf8(bytes.clone()).map_err(|_| {
                    invalid(
                        "these bytes are not UTF-8 text; encode them, for example in base64".into(),
                    )
                })?)
            }
            Shape::Unknown => {
                let behind = input
                    .reads
                    .iter()
                    .filter_map(|r| self.graph.addr_of(r.node));
                self.config.waits_for.extend(behind.map(str::to_owned));
                Value::Unknown
            }
            Shape::Incomplete(_) if self.taints.of_all(&input.reads).is_secret() => {
                return Err(self.not_concrete("a value that a secret chooses"));
            }
            Shape::Incomplete(cause) => return Err(self.not_concrete(cause)),
            Shape::List(items) => {
                let items = items.iter().enumerate();
                let items = items.map(|(index, item)| self.child(Step::Index(index), item));
                Value::List(items.collect::<Result<_, _>>()?)
            }
            Shape::Struct(fields) => {
                // A whole node, as in `value: pet`, stands for its attributes.
                let is_node = field(fields, "$kind").is_some();
                let mut entries = BTreeMap::new();
                for (name, field) in fields {
                    if !(is_node && name.starts_with('$')) {
                        entries.insert(name.clone(), self.child(Step::Key(name.clone()), field)?);
                    }
                }
                Value::Map(entries)
            }
        })
    }

    fn note_taint(&mut self, input: &Input) {
        let taint = self.taints.of_all(&input.reads);
        if let Some(origin) = taint.ephemeral {
            let path = self.path.iter().cloned().collect();
            self.config.ephemeral.push((path, origin));
        } else if taint.sensitive {
            // A list may be a set, whose elements the provider reorders, so all of it is masked.
            let keys = self
                .path
                .iter()
                .take_while(|step| matches!(step, Step::Key(_)));
            self.config.sensitive.push(keys.cloned().collect());
        }
    }

    /// An output has no schema to say that a bare type means "not set".
    fn is_output_value(&self) -> bool {
        self.node.kind == Kind::Output && self.path.first() == Some(&Step::from("value"))
    }

    fn not_concrete(&self, cause: &str) -> SpecError {
        SpecError::NotConcrete {
            path: self.place(),
            cause: cause.to_owned(),
        }
    }

    fn place(&self) -> String {
        let path: AttributePath = self.path.iter().cloned().collect();
        format!("{}.{path}", self.node.addr)
    }
}

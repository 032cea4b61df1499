//! `pravo.lock.cue`: the version and hashes of each provider.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;
use std::rc::Rc;

use pravo_cue::{Evaluator, LoadOptions, Program, quote};
use pravo_providers::{Locked, Source};
use serde::Deserialize;

use super::SetupError;
use super::requirements::Requirement;
use crate::files::{FileError, write_if_changed};

pub const LOCK_FILE: &str = "pravo.lock.cue";
const FORMAT: u64 = 1;

#[derive(Default)]
pub struct LockFile {
    pub providers: BTreeMap<Source, Pin>,
}

#[derive(Clone)]
pub struct Pin {
    pub locked: Locked,
    pub constraints: String,
}

#[derive(Deserialize)]
struct Head {
    format: u64,
}

#[derive(Deserialize)]
struct Written {
    #[serde(default)]
    providers: BTreeMap<String, WrittenPin>,
}

#[derive(Deserialize)]
struct WrittenPin {
    version: String,
    #[serde(default)]
    constraints: String,
    hashes: Vec<String>,
}

impl LockFile {
    /// Empty if the root has none.
    pub fn read(root: &Path) -> Result<Self, SetupError> {
        let path = root.join(LOCK_FILE);
        match std::fs::read_to_string(&path) {
            Ok(text) => Self::parse(&text),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(FileError { path, error }.into()),
        }
    }

    /// The entry of `source`, unless it is missing or no longer what the root asks for.
    pub(super) fn fitting(
        &self,
        source: &Source,
        required: &Requirement,
    ) -> Result<&Locked, SetupError> {
        let pin = self.providers.get(source);
        let pin = pin.ok_or_else(|| SetupError::NotLocked(source.short()))?;
        if !required.allows(&pin.locked.version) {
            return Err(SetupError::OutdatedLock {
                name: source.short(),
                locked: pin.locked.version.to_string(),
                wanted: required.version.clone().unwrap_or_default(),
            });
        }
        Ok(&pin.locked)
    }

    fn parse(text: &str) -> Result<Self, SetupError> {
        let program = Program::from_sources(&[(LOCK_FILE, text)], &LoadOptions::default());
        let json = Evaluator::new(Rc::new(program.map_err(damaged)?)).export_json(None);
        let json: serde_json::Value =
            serde_json::from_str(&json.map_err(damaged)?).map_err(damaged)?;
        let Head { format } = Head::deserialize(&json).map_err(damaged)?;
        if format > FORMAT {
            return Err(SetupError::NewerLock(format));
        }
        let written = Written::deserialize(&json).map_err(damaged)?;
        let mut providers = BTreeMap::new();
        for (source, pin) in written.providers {
            if pin.hashes.is_empty() {
                return Err(damaged(format!("{source} has no hashes")));
            }
            let locked = Locked {
                version: pin.version.parse().map_err(damaged)?,
                hashes: pin.hashes,
            };
            let constraints = pin.constraints;
            providers.insert(
                source.parse().map_err(damaged)?,
                Pin {
                    locked,
                    constraints,
                },
            );
        }
        Ok(Self { providers })
    }

    pub fn write(&self, root: &Path) -> Result<(), SetupError> {
        let mut text = format!(
            "// Written by \"pravo init\". Commit it, so that everyone runs the same providers.\n\
             format: {FORMAT}\n"
        );
        for (
            source,
            Pin {
                locked,
                constraints,
            },
        ) in &self.providers
        {
            text += &format!("\nproviders: {}: {{\n", quote(&source.to_string()));
            text += &format!("\tversion:     {}\n", quote(&locked.version.to_string()));
            text += &format!("\tconstraints: {}\n\thashes: [\n", quote(constraints));
            text.extend(
                locked
                    .hashes
                    .iter()
                    .map(|hash| format!("\t\t{},\n", quote(hash))),
            );
            text += "\t]\n}\n";
        }
        Ok(write_if_changed(&root.join(LOCK_FILE), &text)?)
    }
}

fn damaged(cause: impl ToString) -> SetupError {
    SetupError::DamagedLock(cause.to_string())
}

//! A saved plan: versioned JSON behind the storage trait, with marks merged by compare-and-swap.

use pravo_backends::{Client, Condition, Put, Version};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::stored::StoredPlan;
use super::{Marks, Plan, Wording};
use crate::encryption::{self, DataKey, KeyError, Keyring};
use crate::files::{JsonFormat, Limit};
use crate::state::PlanId;
use crate::world::World;

const KIND: &str = "pravo-plan";

/// Format 2 adds the replacements that a partial plan leaves owed. A reader of format 1 would forget
/// them, and can apply every other plan, so only a plan that has some is saved in format 2.
const FORMAT: u64 = 2;

/// A write is refused only when another part has just marked the file, so no real apply comes near
/// this many.
const MOST_ATTEMPTS: usize = 1000;

/// The JSON parser reads 128 levels, and the envelope takes some of them.
const DEEPEST_PLAN: usize = 126;

pub struct PlanFile {
    /// As the user wrote it.
    pub name: String,
    client: Client,
    key: String,
}

#[derive(Serialize, Deserialize)]
struct Envelope {
    kind: String,
    format: u64,
    write: String,
    /// A hash of `plan`. It detects damage, and is not a signature.
    checksum: String,
    /// This is left as JSON, so that marking the file keeps every byte of it.
    plan: Json,
    marks: Marks,
    #[serde(flatten)]
    unrecognised: serde_json::Map<String, Json>,
}

/// An encrypted plan. Its id stays in the clear, so that the file can be marked without the key.
#[derive(Serialize, Deserialize)]
struct SealedPlan {
    id: PlanId,
    encrypted: encryption::Envelope,
}

pub struct Saved {
    pub plan: Plan,
    pub marks: Marks,
    pub is_encrypted: bool,
}

pub enum Marked {
    /// The marks of all parts so far.
    Done(Marks),
    /// The file is gone, or holds something else now.
    Replaced,
}

#[derive(Debug, thiserror::Error)]
pub enum PlanFileError {
    #[error("{0} was not saved: a value in the plan is nested too deeply to be read back")]
    TooDeep(String),

    #[error("{0} was not saved: it would be larger than the limit of {limit}", limit = PlanFile::JSON.limit)]
    TooLarge(String),

    #[error("the plan file {name}: {error}")]
    Store {
        name: String,
        error: pravo_backends::Error,
    },

    #[error("the plan file {0} does not exist")]
    Missing(String),

    #[error("{name} is damaged, or is not a plan file: {cause}")]
    Damaged { name: String, cause: String },

    #[error(
        "{name} is a plan of format {found}, and this pravo reads format {FORMAT}; upgrade pravo"
    )]
    NewerFormat { name: String, found: u64 },

    #[error("the plan file {name} is encrypted, and cannot be opened: {cause}")]
    NoKey { name: String, cause: KeyError },

    #[error(
        "the plan file {0} is in the clear, and the settings ask for encryption; run \"pravo plan\" again"
    )]
    NotEncrypted(String),

    #[error("the plan file {0} kept changing while it was being marked")]
    Contended(String),
}

impl PlanFile {
    /// The limit allows 40 kB for each of 100,000 changes.
    pub const JSON: JsonFormat = JsonFormat {
        name: "a plan file",
        limit: Limit(4 << 30),
        signatures: &["\"pravo-plan\""],
    };

    pub fn new(name: String, client: Client, key: String) -> Self {
        Self { name, client, key }
    }

    pub async fn save(
        &self,
        plan: &Plan,
        wording: &dyn Wording,
        key: Option<&DataKey>,
        world: &dyn World,
    ) -> Result<(), PlanFileError> {
        let clear = serde_json::to_value(StoredPlan::new(plan, wording))
            .map_err(|error| self.damaged(error))?;
        if depth(&clear) > DEEPEST_PLAN {
            return Err(PlanFileError::TooDeep(self.name.clone()));
        }
        let format = if plan.owed.is_empty() { 1 } else { FORMAT };
        let plan = match key {
            None => clear,
            Some(key) => {
                let sealed = SealedPlan {
                    id: plan.id.clone(),
                    encrypted: key.envelope(
                        &sealing_context(&plan.id),
                        clear.to_string().as_bytes(),
                        world,
                    ),
                };
                serde_json::to_value(sealed).map_err(|error| self.damaged(error))?
            }
        };
        let envelope = Envelope {
            kind: KIND.to_owned(),
            format,
            write: world.unique(),
            checksum: checksum(&plan),
            plan,
            marks: Marks::default(),
            unrecognised: serde_json::Map::new(),
        };
        self.put(&envelope, Condition::Always).await.map(drop)
    }

    /// `keyring` is asked for only if the plan is encrypted.
    pub async fn load<E: From<PlanFileError>>(
        &self,
        keyring: impl FnOnce() -> Result<Keyring, E>,
    ) -> Result<Saved, E> {
        let (Envelope { plan, marks, .. }, _) = self.read().await?;
        let is_encrypted = plan.get("encrypted").is_some();
        let plan = if is_encrypted {
            self.decrypt(&plan, &keyring()?)?
        } else {
            plan
        };
        let plan = StoredPlan::deserialize(&plan).map_err(|error| self.damaged(error))?;
        Ok(Saved {
            plan: plan.into_plan().map_err(|error| self.damaged(error))?,
            marks,
            is_encrypted,
        })
    }

    fn decrypt(&self, stored: &Json, keyring: &Keyring) -> Result<Json, PlanFileError> {
        let sealed = SealedPlan::deserialize(stored).map_err(|error| self.damaged(error))?;
        match keyring.open(&sealed.encrypted, &sealing_context(&sealed.id)) {
            Ok(clear) => serde_json::from_slice(&clear).map_err(|error| self.damaged(error)),
            Err(cause @ KeyError::Forged) => Err(self.damaged(cause)),
            Err(cause) => Err(PlanFileError::NoKey {
                name: self.name.clone(),
                cause,
            }),
        }
    }

    /// Adds `marks` to those in the file, unless it no longer holds `plan`.
    pub async fn mark(
        &self,
        plan: &Plan,
        marks: &Marks,
        world: &dyn World,
    ) -> Result<Marked, PlanFileError> {
        for _ in 0..MOST_ATTEMPTS {
            let (mut envelope, version) = match self.read().await {
                Ok(read) if read.0.plan["id"] == *plan.id.as_str() => read,
                Err(error @ PlanFileError::Store { .. }) => return Err(error),
                _ => return Ok(Marked::Replaced),
            };
            let before = envelope.marks.clone();
            envelope.marks.merge(marks);
            envelope.write = world.unique();
            if envelope.marks == before
                || matches!(
                    self.put(&envelope, Condition::At(version)).await?,
                    Put::Done(_)
                )
            {
                return Ok(Marked::Done(envelope.marks));
            }
        }
        Err(PlanFileError::Contended(self.name.clone()))
    }

    async fn read(&self) -> Result<(Envelope, Version), PlanFileError> {
        #[derive(Deserialize)]
        struct Header {
            kind: String,
            format: u64,
        }
        let object = self
            .client
            .get(&self.key)
            .await
            .map_err(|e| self.failed(e))?;
        let object = object.ok_or_else(|| PlanFileError::Missing(self.name.clone()))?;
        let header: Header = serde_json::from_slice(&object.body).map_err(|e| self.damaged(e))?;
        if header.kind != KIND {
            return Err(self.damaged(format!("its kind is {:?}", header.kind)));
        }
        if header.format > FORMAT {
            return Err(PlanFileError::NewerFormat {
                name: self.name.clone(),
                found: header.format,
            });
        }
        let envelope: Envelope =
            serde_json::from_slice(&object.body).map_err(|e| self.damaged(e))?;
        if envelope.checksum != checksum(&envelope.plan) {
            return Err(self.damaged("its content does not match its checksum"));
        }
        Ok((envelope, object.generation.version))
    }

    async fn put(&self, envelope: &Envelope, condition: Condition) -> Result<Put, PlanFileError> {
        let mut body = serde_json::to_vec(envelope).map_err(|error| self.damaged(error))?;
        body.push(b'\n');
        if body.len() as u64 > Self::JSON.limit.0 {
            return Err(PlanFileError::TooLarge(self.name.clone()));
        }
        let put = self.client.put_finding_form(&self.key, &body, &condition);
        put.await.map_err(|error| self.failed(error))
    }

    fn damaged(&self, cause: impl ToString) -> PlanFileError {
        PlanFileError::Damaged {
            name: self.name.clone(),
            cause: cause.to_string(),
        }
    }

    fn failed(&self, error: pravo_backends::Error) -> PlanFileError {
        PlanFileError::Store {
            name: self.name.clone(),
            error,
        }
    }
}

/// Sealing binds a plan to its id, so that its content cannot be passed off under another.
fn sealing_context(id: &PlanId) -> String {
    format!("plan {id}")
}

fn depth(json: &Json) -> usize {
    match json {
        Json::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Json::Object(entries) => 1 + entries.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn checksum(plan: &Json) -> String {
    hex::encode(Sha256::digest(plan.to_string()))
}

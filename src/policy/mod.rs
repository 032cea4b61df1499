//! Judging a plan against a CUE file.

use std::path::Path;

use sha2::{Digest, Sha256};

use crate::plan::document::Document;
use crate::plan::masking::Secrets;
use crate::plan::{Marks, Plan, Wording};

/// What errors call the plan document.
const DOCUMENT_NAME: &str = "plan";
const SCHEMA: &str = include_str!("document.cue");

pub struct Policy {
    name: String,
    text: String,
}

#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    #[error(
        "a policy is judged against a saved plan: \
         run \"pravo plan -out <file>\", then \"pravo apply <file>\""
    )]
    NoPlanFile,

    #[error("the policy {name} cannot be used: {cause}")]
    Unusable { name: String, cause: String },

    #[error("the plan violates the policy {policy}:\n{errors}")]
    Violated { policy: String, errors: String },
}

impl Policy {
    /// Reads `name`, which is relative to `directory`.
    pub fn read(directory: &Path, name: &str) -> Result<Self, PolicyError> {
        let unusable = |cause: String| PolicyError::Unusable {
            name: name.to_owned(),
            cause,
        };
        let bytes = std::fs::read(directory.join(name)).map_err(|e| unusable(e.to_string()))?;
        let text = pravo_cue::decode(name, bytes).map_err(|errors| unusable(errors.to_string()))?;
        Ok(Self {
            name: name.to_owned(),
            text,
        })
    }

    /// Judges the whole plan, applied changes included.
    pub fn judge(
        &self,
        plan: &Plan,
        applied: &Marks,
        wording: &dyn Wording,
    ) -> Result<(), PolicyError> {
        let document = |secrets| {
            let document = Document::new(plan, applied, secrets, wording);
            serde_json::to_string(&document).expect("the document has only string keys")
        };
        let (real, masked) = (document(Secrets::Shown), document(Secrets::Masked));
        let check = |document: &str| {
            let policy = (self.name.as_str(), self.text.as_str());
            pravo_cue::check_document(policy, (DOCUMENT_NAME, document), ("schema", SCHEMA))
        };
        let Err(errors) = check(&real) else {
            return Ok(());
        };
        // An error that comes out the same without the secrets cannot be quoting one.
        let quotes_no_secret = real == masked
            || check(&masked)
                .is_err_and(|other| other.eq_ignoring_positions_in(&errors, DOCUMENT_NAME));
        Err(PolicyError::Violated {
            policy: self.to_string(),
            errors: if quotes_no_secret {
                errors.to_string()
            } else {
                errors.masked()
            },
        })
    }
}

impl std::fmt::Display for Policy {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let digest = hex::encode(&Sha256::digest(&self.text)[..6]);
        write!(formatter, "{} (sha256:{digest})", self.name)
    }
}

//! Judging a plan against a CUE file.

use std::path::Path;

use sha2::{Digest, Sha256};

use crate::files::Limit;
use crate::plan::document::Document;
use crate::plan::masking::Secrets;
use crate::plan::{Marks, Plan, Wording};

/// What errors call the plan document.
const DOCUMENT_NAME: &str = "plan";
const SCHEMA: &str = include_str!("document.cue");
/// It allows a rule of 300 bytes for each of 100,000 resources.
const LIMIT: Limit = Limit(32 << 20);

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
        let bytes = (LIMIT.read(&directory.join(name))).map_err(|e| unusable(e.to_string()))?;
        let text = pravo_cue::decode(name, bytes).map_err(|errors| unusable(errors.to_string()))?;
        if is_empty(&text) {
            let cause = "it has no constraint, so every plan would satisfy it";
            return Err(unusable(cause.to_owned()));
        }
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
        // If the masked plan gives the same error, that error holds no secret and can be shown whole.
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

/// Whether `text` has nothing but comments, attributes, a package clause, and values that allow
/// anything. A string that looks like one of those still leaves its opening quote behind.
fn is_empty(text: &str) -> bool {
    let lines = text.trim_start_matches('\u{feff}').lines().map(|line| {
        let mut code = line.split("//").next().unwrap_or_default().trim_start();
        while let Some((_, rest)) = code.strip_prefix('@').and_then(|it| it.split_once(')')) {
            code = rest.trim_start();
        }
        code
    });
    let is_separator = |it: char| it.is_whitespace() || ",{}".contains(it);
    let words = lines.flat_map(|code| code.split(is_separator));
    let mut words = words.filter(|word| !matches!(*word, "" | "_" | "..."));
    match words.next() {
        None => true,
        Some("package") => words.nth(1).is_none(),
        Some(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::is_empty;

    #[test]
    fn a_policy_is_empty_only_without_any_constraint() {
        for text in [
            "",
            "\u{feff} \r\n\t",
            "// summary: add: 0",
            "// A.\npackage policy // B.\n\n// C.\n",
            "@if(a) @b()\npackage policy\n",
            "package policy, {}",
            "{\n\t...\n}\n_",
        ] {
            assert!(is_empty(text), "{text:?}");
        }
        for text in [
            "summary: add: 0 // A.",
            "package policy\nreason: =~\"^https://\"",
            "package policy, destroy?: false",
            "@a() destroy?: false",
            "\"//\": _",
            "_|_",
        ] {
            assert!(!is_empty(text), "{text:?}");
        }
    }
}

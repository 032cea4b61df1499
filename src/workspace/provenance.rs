//! What a plan says about who made it, and from what.

use std::path::Path;
use std::process::{Command, Stdio};

use super::Workspace;
use crate::frontend::Inputs;
use crate::plan::{Plan, Provenance};

impl Workspace {
    pub(super) fn provenance(&self, inputs: Inputs) -> Provenance {
        Provenance {
            command: self.invocation.command.clone(),
            actor: self.named_actor.clone(),
            reason: self.invocation.reason.clone(),
            git_revision: git_revision(self.root()),
            tags: inputs.tags,
            vars: inputs.vars,
        }
    }
}

/// The inputs with which the root was loaded when `plan` was made.
pub(super) fn inputs_of(plan: &Plan) -> Inputs {
    Inputs {
        tags: plan.provenance.tags.clone(),
        vars: plan.provenance.vars.clone(),
    }
}

fn git_revision(root: &Path) -> Option<String> {
    // Looking first saves starting git where there is no repository.
    root.ancestors()
        .find(|directory| directory.join(".git").exists())?;
    let mut git = Command::new("git");
    git.args(["rev-parse", "HEAD"])
        .current_dir(root)
        .stdin(Stdio::null());
    let output = git.output().ok()?;
    (output.status.success()).then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

//! Commands for an operator to copy, which reach one state from where the operator is.

use super::Workspace;
use crate::escape::shell_word;
use crate::frontend::Inputs;
use crate::state::{Holder, TxnId};

#[derive(Clone)]
pub struct Commands {
    /// The flags that select the state.
    flags: Vec<String>,
}

impl Workspace {
    /// For the state that the root has with `inputs`.
    pub(super) fn commands(&self, inputs: &Inputs) -> Commands {
        let root = self.typed_root.iter().map(|root| ("-C", root.clone()));
        let workspace = inputs
            .workspace
            .iter()
            .map(|it| ("--workspace", it.clone()));
        let tags = (inputs.tags.iter()).map(|(name, value)| ("-t", format!("{name}={value}")));
        let flags = root.chain(workspace).chain(tags);
        Commands {
            flags: flags
                .flat_map(|(flag, value)| [flag.to_owned(), value])
                .collect(),
        }
    }
}

impl Commands {
    pub(super) fn at(location: String) -> Self {
        let flags = vec!["--state".to_owned(), location];
        Self { flags }
    }

    /// `pravo state` with `words`, each quoted for a shell.
    pub fn state(&self, words: &[&str]) -> String {
        let words = ["pravo", "state"].iter().chain(words).copied();
        let flags = self.flags.iter().map(String::as_str);
        Vec::from_iter(words.chain(flags).map(shell_word)).join(" ")
    }

    pub fn clear_lock(&self, holder: &Holder) -> String {
        match holder.entry().id.as_str() {
            txn if holder.stale => self.state(&["unlock", "--txn", txn]),
            txn => self.state(&["unlock", "--txn", txn, "--force"]),
        }
    }

    pub fn clear_reservation(&self, txn: &TxnId) -> String {
        self.state(&["unlock", "--txn", txn.as_str()])
    }
}

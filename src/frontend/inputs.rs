//! What a command passes into a root from outside its files.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use crate::collect::CollectBTree;
use crate::graph::SavedInputs;

/// What the command line passes into a root. A saved plan keeps what its apply needs in order to
/// load the root in the same way.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inputs {
    /// For CUE: names and values, in the order in which they were given.
    pub tags: Vec<(String, String)>,
    /// For CUE: facts about this run, such as the user and the directory. `None` unless they were
    /// asked for.
    pub vars: Option<BTreeMap<String, String>>,
    /// For HCL: `--var` and `--var-file`, in the order in which they were given.
    pub assignments: Vec<Assignment>,
    /// For HCL: `--workspace`.
    pub workspace: Option<String>,
    /// For HCL: what the saved plan that is being read was made with.
    pub saved: Option<SavedInputs>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Assignment {
    Variable { name: String, text: String },
    File(String),
}

/// The environment of this process. It has no `Debug`, because its variables hold credentials.
#[derive(Clone, Default)]
pub struct ProcessEnvironment {
    variables: Rc<BTreeMap<String, String>>,
    /// The working directory before `-C`, if that is known.
    pub started_in: Option<PathBuf>,
}

impl ProcessEnvironment {
    /// An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.exact(name).filter(|value| !value.is_empty())
    }

    /// As [`get`](Self::get), but an empty variable has a value.
    pub fn exact(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }
}

impl FromIterator<(String, String)> for ProcessEnvironment {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(variables: I) -> Self {
        Self {
            variables: Rc::new(variables.into_iter().collect_btree()),
            started_in: None,
        }
    }
}

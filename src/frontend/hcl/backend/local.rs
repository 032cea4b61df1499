//! `backend "local"`, which is also that of a root that names none.

use pravo_hcl::functions::clean_path;

use super::arguments::{Arguments, Rule};
use super::{Locations, Tfstate};
use crate::frontend::hcl::workspace;
use crate::settings::StateSettings;

const USUAL_NAME: &str = "terraform.tfstate";
const USUAL_WORKSPACES: &str = "terraform.tfstate.d";

pub(super) const RULES: &[(&str, Rule)] = &[("path", Rule::Text), ("workspace_dir", Rule::Text)];

pub(super) fn locations(arguments: &Arguments, workspace: &str) -> Locations {
    let path = clean_path(&if workspace == workspace::DEFAULT {
        (arguments.text("path")).unwrap_or_else(|| USUAL_NAME.to_owned())
    } else {
        let directory = arguments.text("workspace_dir");
        let directory = directory.as_deref().unwrap_or(USUAL_WORKSPACES);
        format!("{directory}/{workspace}/{USUAL_NAME}")
    });
    let name = path.rsplit('/').next().unwrap_or_default();
    let folder = clean_path(&path[..path.len() - name.len()]);
    Locations {
        state: StateSettings::default().beside_tfstate(&path),
        tfstate: Tfstate {
            folder: StateSettings::Local {
                path: folder.into(),
            },
            name: name.to_owned(),
            lock_name: format!(".{}.lock.info", name.strip_prefix('.').unwrap_or(name)),
            dynamodb_table: None,
        },
    }
}

//! The file that an adoption generates, while it is being written.

use std::fs::{self, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{Result, WorkspaceError};
use crate::frontend::cue::CueRoot;

/// The file is removed when this is dropped, unless it has been kept. So a failed adoption leaves
/// none behind.
pub(super) struct GeneratedFile {
    path: PathBuf,
    pub package: String,
    is_kept: bool,
}

impl GeneratedFile {
    /// Creates `name` in `directory`, as an empty file of the root's package.
    pub fn create(directory: &Path, name: &str, package: String) -> Result<Self> {
        if !CueRoot::loads_file(name) || name.contains('/') {
            return Err(WorkspaceError::NotARootFile(name.to_owned()));
        }
        let path = directory.join(name);
        let created = OpenOptions::new().write(true).create_new(true).open(&path);
        created.map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => WorkspaceError::GeneratedFileExists(name.to_owned()),
            _ => WorkspaceError::File {
                path: name.into(),
                error,
            },
        })?;
        let draft = Self {
            path,
            package,
            is_kept: false,
        };
        draft.write(&format!("package {}\n", draft.package))?;
        Ok(draft)
    }

    pub fn write(&self, text: &str) -> Result<()> {
        fs::write(&self.path, text).map_err(|error| self.failed(error))
    }

    pub fn make_private(&self) -> Result<()> {
        fs::set_permissions(&self.path, Permissions::from_mode(0o600)).map_err(|e| self.failed(e))
    }

    pub fn keep(mut self) {
        self.is_kept = true;
    }

    fn failed(&self, error: io::Error) -> WorkspaceError {
        let path = self.path.clone();
        WorkspaceError::File { path, error }
    }
}

impl Drop for GeneratedFile {
    fn drop(&mut self) {
        if !self.is_kept {
            let _ = fs::remove_file(&self.path);
        }
    }
}

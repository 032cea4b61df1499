//! A directory of CUE files, and the ways to read it.

use std::fs;
use std::path::{Path, PathBuf};

use pravo_cue::{LoadOptions, Program};

use super::error::load_error;
use super::generated::stand_in;
use super::lock_file::LOCK_FILE;
use super::{CueProgram, LoadError, Scan, scan, settings};
use crate::encryption::KeySources;
use crate::frontend::Inputs;
use crate::settings::{BucketFolder, Settings, StateSettings};
use crate::stopwatch::{log_phase, now};

/// A root on disk, with the inputs to load it with. It caches nothing, so each method sees the
/// files as they are when it is called.
#[derive(Clone, Debug)]
pub struct CueRoot {
    pub(super) directory: PathBuf,
    pub(super) options: LoadOptions,
}

impl CueRoot {
    pub fn new(directory: &Path, inputs: &Inputs) -> Self {
        Self {
            directory: directory.to_owned(),
            options: LoadOptions {
                tags: inputs.tags.clone(),
                vars: inputs.vars.clone(),
                exclude: vec![LOCK_FILE.to_owned()],
            },
        }
    }

    /// Compiles the root's files and all that they import.
    pub fn load(&self) -> Result<CueProgram, LoadError> {
        let started = now();
        let modules = self.dependencies()?;
        let program =
            Program::load_with_dependencies(&self.directory, &self.options, &modules, |_| None);
        log_phase("load the files", started);
        program.map(CueProgram::new).map_err(|errors| {
            let error = load_error(errors);
            if self.scan().is_ok_and(|scan| scan.lacks_packages) {
                LoadError::MissingPackages(error)
            } else if self.has_cue_files() {
                LoadError::Spec(error)
            } else {
                LoadError::NoCueFiles(error)
            }
        })
    }

    /// Finds the providers that the root imports. The files need only parse, so this works before
    /// the providers' packages have been generated.
    pub fn scan(&self) -> Result<Scan, LoadError> {
        let modules = self.dependencies()?;
        scan::scan(&self.directory, &self.options, &modules).map_err(|error| {
            if self.has_cue_files() {
                LoadError::Spec(error)
            } else {
                LoadError::NoCueFiles(error)
            }
        })
    }

    /// Evaluates only `$settings`. So the state can be reached before `pravo init`, and while the
    /// rest of the root is broken.
    pub fn settings(&self) -> Result<Settings, LoadError> {
        Ok(settings::read(&mut self.load_for_settings()?.evaluator())?)
    }

    /// Reads only the encryption, in order to open a saved plan. The other settings may need the
    /// tags that are inside that plan.
    pub fn encryption(&self) -> Result<KeySources, LoadError> {
        Ok(settings::read_encryption(
            &mut self.load_for_settings()?.evaluator(),
        )?)
    }

    /// The settings with which to reach `folder`, as [`StateSettings::for_folder`] derives them.
    pub fn settings_for_folder(
        &self,
        folder: BucketFolder<'_>,
    ) -> Result<StateSettings, LoadError> {
        Ok(settings::read_for_folder(
            &mut self.load_for_settings()?.evaluator(),
            folder,
        )?)
    }

    /// The package that the root's files declare, or `main` if there is none yet.
    pub fn package_name(&self) -> String {
        let mut files = fs::read_dir(&self.directory)
            .into_iter()
            .flatten()
            .flatten();
        let package = files.find_map(|file| {
            let is_loaded = Self::loads_file(file.file_name().to_str()?);
            let text = is_loaded.then(|| fs::read_to_string(file.path()).ok())??;
            let mut lines = text.lines();
            let clause = lines.find_map(|line| line.trim().strip_prefix("package "))?;
            clause.split_whitespace().next().map(str::to_owned)
        });
        package.unwrap_or_else(|| "main".to_owned())
    }

    /// Whether a file of this name, directly in a root's directory, is loaded as part of the root.
    pub fn loads_file(name: &str) -> bool {
        name.ends_with(".cue") && !name.starts_with(['.', '_']) && name != LOCK_FILE
    }

    /// Compiles the root with stand-ins for the generated packages that are missing. If even that
    /// fails, an ordinary load gives the error and its likely cause.
    fn load_for_settings(&self) -> Result<CueProgram, LoadError> {
        let modules = self.dependencies()?;
        let program =
            Program::load_with_dependencies(&self.directory, &self.options, &modules, stand_in);
        program.map(CueProgram::new).or_else(|_| self.load())
    }

    fn has_cue_files(&self) -> bool {
        let mut entries = self.directory.read_dir().into_iter().flatten().flatten();
        entries.any(|entry| entry.path().extension() == Some("cue".as_ref()))
    }
}

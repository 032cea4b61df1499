//! Taking over objects that exist already: one by its id, or all those of an OpenTofu state.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::generated_file::GeneratedFile;
use super::open::Session;
use super::tfstate::Purpose;
use super::{Notice, Result, Workspace, WorkspaceError};
use crate::adopt::{self, Adoption, Estate, Omission, Outlook};
use crate::collect::CollectBTree;
use crate::frontend::cue::{CueRoot, CueSpec};
use crate::frontend::{Inputs, Program};
use crate::graph::{Addr, Spec};
use crate::install::{Setup, Versions};
use crate::plan::{self, Options, RefreshMode};
use crate::runtime::{RunError, Stage};
use crate::state::{LockMode, View, admin};

pub struct AdoptionRequest {
    /// The state of OpenTofu or Terraform, or `None` for that of the root's backend. It is only read.
    pub tfstate: Option<PathBuf>,
    pub inputs: Inputs,
    /// A new file of the root, in which to declare what the root does not.
    pub generate: Option<String>,
    /// Whether records at the same addresses may be overwritten.
    pub overwrite: bool,
    pub lock_mode: LockMode,
}

pub struct Adopted {
    /// The address here of each address in the foreign state.
    pub addresses: BTreeMap<Addr, Addr>,
    pub omissions: Vec<Omission>,
    /// The places at which the generated file holds secrets.
    pub secrets: Vec<String>,
    /// The resources that had records, and that the foreign state does not have.
    pub forgotten: Vec<Addr>,
    /// Whether `outlook` rests on the real objects, and not only on their records.
    pub is_refreshed: bool,
    /// What the next plan will do.
    pub outlook: BTreeMap<Addr, Outlook>,
    /// Why no plan could be made, so that `outlook` may be incomplete.
    pub unchecked: Option<RunError>,
}

impl Workspace {
    /// Records the existing object `id` as the declared resource `addr`.
    pub async fn import(&self, inputs: &Inputs, addr: &Addr, id: &str) -> Result<()> {
        let Session { runtime, state } = self.open(inputs, None, Purpose::Change).await?;
        state.meta().await?;
        self.notice_if_absent(&state);
        let shared_id = |owner: &Addr| self.operator.notice(Notice::SharedId(owner));
        let imported =
            adopt::import_object(&runtime, &state, addr, id, &self.invocation, shared_id).await;
        runtime.shut_down().await;
        Ok(imported?)
    }

    /// `installer` says where to get the providers that a generated file needs.
    pub async fn adopt(&self, request: &AdoptionRequest, installer: &Setup) -> Result<Adopted> {
        // Generating CUE beside the files of OpenTofu makes the directory a CUE root.
        if request.generate.is_none()
            && let Some(place) = self.tfstate_of(&request.inputs)?
        {
            return self.adopt_in_hcl(request, &place).await;
        }
        let file = request.tfstate.as_ref().ok_or(WorkspaceError::NoBackend)?;
        let (estate, source) = read_estate(file)?;
        let files = CueRoot::new(self.root(), &request.inputs);
        let create = |name| GeneratedFile::create(self.root(), name, files.package_name());
        let draft = request.generate.as_deref().map(create).transpose()?;
        if draft.is_some() {
            self.install(&request.inputs, installer).await?;
        }
        let declared = CueSpec::new(&files.load()?)?.graph();
        let mut adoption = Adoption::new(estate, &declared);
        let unprotected = adoption.unprotected(&declared);
        if !unprotected.is_empty() {
            return Err(WorkspaceError::AdoptionUnprotected(unprotected));
        }
        if let Some(draft) = &draft {
            draft.write(&adoption.providers_text(&draft.package))?;
            self.install(&request.inputs, installer).await?;
        }
        let converting = self.convert(request, &source, &mut adoption, draft.as_ref());
        let (view, secrets) = converting.await?;

        // The root is opened again, now that it has the generated declarations.
        let Session { runtime, state } = self.open(&request.inputs, None, Purpose::Migrate).await?;
        let state = self.with_lock_mode(state, request.lock_mode);
        let graph = runtime.spec.graph();
        // Records that nothing declares get destroyed, so the file stays once there may be any.
        draft.iter().for_each(GeneratedFile::keep);
        let recorded = adoption
            .record(&graph, &state, &view, &source, &self.invocation)
            .await;
        for warning in &adoption.warnings {
            self.operator.notice(Notice::Adoption(warning));
        }
        if let Some(file) = request.generate.as_deref().filter(|_| !secrets.is_empty()) {
            let places = &secrets;
            self.operator
                .notice(Notice::SecretsGenerated { file, places });
        }
        recorded.map_err(|error| WorkspaceError::AdoptionIncomplete(Box::new(error)))?;
        draft.map(GeneratedFile::finish).transpose()?;
        admin::finish_import(&state, None).await?;

        let options = Options {
            refresh: RefreshMode::False,
            ..Options::default()
        };
        let planned = plan::plan(&runtime, &state, &options).await;
        runtime.shut_down().await;
        Ok(Adopted {
            addresses: adoption.estate().addresses().collect_btree(),
            outlook: adoption.outlook(&graph, planned.as_ref().ok().map(|made| &made.plan)),
            omissions: adoption.into_omissions(),
            unchecked: planned.err(),
            forgotten: Vec::new(),
            is_refreshed: false,
            secrets,
        })
    }

    /// Has the providers turn the foreign objects into records, and writes their declarations into
    /// `draft`. Returns the state as it was found, and the places of the secrets in the draft.
    async fn convert(
        &self,
        request: &AdoptionRequest,
        source: &str,
        adoption: &mut Adoption,
        draft: Option<&GeneratedFile>,
    ) -> Result<(View, Vec<String>)> {
        let program = CueRoot::new(self.root(), &request.inputs).load()?;
        let loaded = Program::Cue(program.clone());
        let Session { runtime, state } = self
            .open_program(&loaded, &request.inputs, None, Purpose::Migrate)
            .await?;
        let importing = state.meta().await?.and_then(|meta| meta.importing);
        let view = state.view().await?;
        self.notice_if_absent(&state);
        // Nothing can have been applied since an import was cut off, so the records are its own.
        let is_resumed = importing.as_deref() == Some(source);
        if !is_resumed && !request.overwrite {
            state.ensure_not_importing()?;
        }
        let conflicts = adoption.conflicts(&view);
        if !conflicts.is_empty() && !request.overwrite && !is_resumed {
            return Err(WorkspaceError::AdoptionConflicts(conflicts));
        }
        let converting = async {
            adoption.convert(&runtime, &view).await?;
            let Some(draft) = draft else {
                return Ok(None);
            };
            let root = CueSpec::undiscovered(&program)?;
            adoption
                .generate(&runtime, &root, &draft.package)
                .await
                .map(Some)
        };
        let generated = self.interrupts.unless(Stage::Drain, converting).await;
        runtime.shut_down().await;
        let (Some(generated), Some(draft)) = (generated.ok_or(RunError::Interrupted)??, draft)
        else {
            return Ok((view, Vec::new()));
        };
        if !generated.secrets.is_empty() {
            draft.make_private()?;
        }
        draft.write(&generated.text)?;
        Ok((view, generated.secrets))
    }

    async fn install(&self, inputs: &Inputs, setup: &Setup) -> Result<()> {
        let files = CueRoot::new(self.root(), inputs);
        files.fetch_modules(&self.variables).await?;
        let requirements = files.scan()?.requirements;
        let initialised = files.init(setup, &requirements, Versions::Locked).await?;
        for warning in &initialised.warnings {
            self.operator.notice(Notice::Install(warning));
        }
        Ok(())
    }
}

/// Returns the state and a digest of it. The lock file beside the state, if there is one, says
/// which versions wrote it.
fn read_estate(file: &Path) -> Result<(Estate, String)> {
    let unreadable = |path: &Path, error| WorkspaceError::File {
        path: path.to_owned(),
        error,
    };
    let bytes = (adopt::TFSTATE.read(file)).map_err(|error| unreadable(file, error))?;
    let lock_file = file.with_file_name(".terraform.lock.hcl");
    let lock = match adopt::LOCK_FILE_LIMIT.read(&lock_file) {
        Ok(lock) => Some(String::from_utf8_lossy(&lock).into_owned()),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(unreadable(&lock_file, error)),
    };
    let estate =
        Estate::parse(&bytes, lock.as_deref()).map_err(|error| WorkspaceError::Tfstate {
            path: file.to_owned(),
            error: Box::new(error),
        })?;
    Ok((estate, hex::encode(Sha256::digest(&bytes))))
}

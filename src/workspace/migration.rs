//! There and back: adopting a state of OpenTofu's in an HCL root, and writing one from any root.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::open::Session;
use super::tfstate::{Found, Purpose, Standing};
use super::{Adopted, AdoptionRequest, Notice, Result, StateUse, Workspace, WorkspaceError};
use crate::adopt::{self, Outlook, Records, TfstateError};
use crate::collect::CollectBTree;
use crate::frontend::Inputs;
use crate::frontend::hcl::Tfstate;
use crate::graph::Addr;
use crate::plan::tofu::{self, Edition};
use crate::plan::{self, Options, Plan};
use crate::runtime::{RunError, Runtime};
use crate::state::admin::{self, Imported, OtherOutputs};
use crate::state::{LockMode, Outputs, State, StateError, View};

pub struct ExportRequest {
    /// A new file.
    pub file: PathBuf,
    pub inputs: Inputs,
    pub outputs_only: bool,
    /// Calls whose results nobody knows are only warned of.
    pub despite_unsettled: bool,
}

pub struct Exported {
    pub resources: usize,
    pub outputs: usize,
    pub edition: Edition,
}

impl Workspace {
    /// Adopts the backend's state, or the one in the request's file, under its own addresses.
    pub(super) async fn adopt_in_hcl(
        &self,
        request: &AdoptionRequest,
        place: &Tfstate,
    ) -> Result<Adopted> {
        if request.lock_mode == LockMode::Enforced {
            self.ensure_tfstate_unlocked(place).await?;
        }
        let found = match &request.tfstate {
            Some(file) => read_file(file)?,
            None => self.require_tfstate(place).await?,
        };
        // The backend's state is the whole truth, also when it is empty. A file may be one of several.
        let replaces_all = request.overwrite && request.tfstate.is_none();
        if found.census()?.is_empty() && !replaces_all {
            return Err(found.error(TfstateError::Empty));
        }
        let session = self.open(&request.inputs, None, Purpose::Migrate).await?;
        let state = self.with_lock_mode(session.state, request.lock_mode);
        let adopted = self.take_in(request, &found, &session.runtime, &state);
        let adopted = adopted.await;
        session.runtime.shut_down().await;
        let adopted = adopted?;

        // A file that `tofu state pull` wrote stands for the backend's state, and any other does not.
        let adopted_one = found.identity();
        let identity = match request.tfstate {
            None => Some(adopted_one),
            Some(_) => (self.read_tfstate(place).await.ok().flatten())
                .map(|theirs| theirs.identity())
                .filter(|theirs| theirs.is_edition_of(&adopted_one)),
        };
        admin::finish_import(&state, identity.as_ref()).await?;
        Ok(adopted)
    }

    /// Plans from the foreign records first, so that each is written once, and is complete.
    async fn take_in(
        &self,
        request: &AdoptionRequest,
        found: &Found,
        runtime: &Runtime,
        state: &State,
    ) -> Result<Adopted> {
        let (source, is_whole) = (adopt::digest(&found.bytes), request.tfstate.is_none());
        let importing = state.meta().await?.and_then(|meta| meta.importing);
        let (view, outputs) = (state.view().await?, state.outputs().await?);
        let records = Records::read(&found.bytes, runtime).await;
        let mut records = records.map_err(|error| found.error(error))?;
        // Nothing can have been applied since an import was cut off, so the records are its own.
        if !request.overwrite && importing.as_ref() != Some(&source) {
            state.ensure_not_importing()?;
            ensure_vacant(state, &view, &records, is_whole)?;
        }

        let planned = match is_whole {
            true => self.try_out(runtime, found, &records).await?,
            false => {
                let merged = with_existing(&records, &view, &outputs);
                self.try_out(runtime, found, &merged).await?
            }
        };
        planned.iter().for_each(|it| records.settle(runtime, it));
        let is_managed = |node: &Imported| node.record.as_ref().is_none_or(|it| it.is_managed());
        let addresses = (records.nodes.iter().filter(|(_, node)| is_managed(node)))
            .map(|(addr, _)| (addr.clone(), addr.clone()))
            .collect_btree();

        // A record that OpenTofu has under another address by now would have its object destroyed.
        let mut forgotten = Vec::new();
        if is_whole {
            for node in view.nodes().filter(|node| node.is_occupied()) {
                let imported = records.nodes.entry(node.addr.clone()).or_default();
                imported.drops_deposed = true;
                if !addresses.contains_key(&node.addr) && node.records().any(|it| it.is_managed()) {
                    forgotten.push(node.addr.clone());
                }
            }
        }
        let summary = format!("imported {} resources from OpenTofu", addresses.len());
        let (nodes, invocation) = (&records.nodes, &self.invocation);
        let others = match is_whole {
            true => OtherOutputs::Removed,
            false => OtherOutputs::Kept,
        };
        let recording = async {
            admin::import(state, &view, nodes, &summary, Some(&source), invocation).await?;
            admin::import_outputs(state, &records.outputs, others).await
        };
        let incomplete =
            |error: StateError| WorkspaceError::AdoptionIncomplete(Box::new(error.into()));
        recording.await.map_err(incomplete)?;
        Ok(Adopted {
            addresses,
            omissions: records.omissions,
            secrets: Vec::new(),
            forgotten,
            outlook: planned.as_ref().map(Outlook::of_plan).unwrap_or_default(),
            is_refreshed: true,
            unchecked: planned.err(),
        })
    }

    /// A plan from `records`. That it fails is no reason not to adopt them, unless it was stopped.
    async fn try_out(
        &self,
        runtime: &Runtime,
        found: &Found,
        records: &Records,
    ) -> Result<std::result::Result<Plan, RunError>> {
        let state = self.stand_in(found, records, &Default::default()).await?;
        let planned = plan::plan(runtime, &state, &Options::default()).await;
        self.operator.notice(Notice::Planned);
        match planned {
            Err(RunError::Interrupted) => Err(RunError::Interrupted.into()),
            planned => Ok(planned.map(|made| made.plan)),
        }
    }

    /// Writes the state in OpenTofu's format. It changes neither tool's state.
    pub async fn export_tfstate(&self, request: &ExportRequest) -> Result<Exported> {
        if request.file.symlink_metadata().is_ok() {
            return Err(WorkspaceError::ExportExists(request.file.clone()));
        }
        let (file, exported) = match request.outputs_only {
            true => self.outputs_file(&request.inputs).await?,
            false => self.state_file(request).await?,
        };
        write_private(&request.file, &file).map_err(|error| WorkspaceError::File {
            path: request.file.clone(),
            error,
        })?;
        Ok(exported)
    }

    async fn outputs_file(&self, inputs: &Inputs) -> Result<(Json, Exported)> {
        let open = self.open_state(inputs, StateUse::Migration, LockMode::Enforced);
        let state = open.await?.state;
        let edition = self.next_edition(inputs, &state).await?;
        state.ensure_not_importing()?;
        let outputs = state.outputs().await?;
        let file = tofu::outputs_file(&edition, &outputs);
        let exported = Exported {
            resources: 0,
            outputs: outputs.iter().count(),
            edition,
        };
        Ok((file, exported))
    }

    async fn state_file(&self, request: &ExportRequest) -> Result<(Json, Exported)> {
        let Session { runtime, state } = self.open(&request.inputs, None, Purpose::Migrate).await?;
        let edition = self.next_edition(&request.inputs, &state).await?;
        let contents = admin::idle_contents(&state).await?;
        let unsettled = (contents.view.nodes()).filter(|node| !node.unsettled.is_empty());
        let unsettled: Vec<Addr> = unsettled.map(|node| node.addr.clone()).collect();
        if !unsettled.is_empty() && !request.despite_unsettled {
            return Err(WorkspaceError::ExportUnsettled(unsettled));
        } else if !unsettled.is_empty() {
            self.operator.notice(Notice::ExportedUnsettled(&unsettled));
        }
        let file = tofu::state_file(&runtime, &contents, &edition).await;
        runtime.shut_down().await;
        let records = contents.view.records();
        let exported = Exported {
            resources: records.filter(|(_, it)| it.is_managed()).count(),
            outputs: contents.outputs.iter().count(),
            edition,
        };
        Ok((file?, exported))
    }

    /// What follows the last state of OpenTofu's that pravo has accounted for. So `tofu state push`
    /// takes the file just if that overwrites nothing that OpenTofu has done since.
    async fn next_edition(&self, inputs: &Inputs, state: &State) -> Result<Edition> {
        let standing = match self.tfstate_of(inputs)? {
            Some(place) => self.standing(&place, state).await?,
            None => Standing::Own(None),
        };
        let current = match standing {
            Standing::Own(found) => found.map(|found| found.identity()),
            Standing::Unadopted(found) => return Err(found.unadopted()),
            Standing::Contested(rivalry) => {
                self.operator.notice(Notice::Rivalry(&rivalry));
                None
            }
        };
        let meta = state.meta().await?;
        let meta = meta.ok_or_else(|| StateError::NoState(state.location()))?;
        let last = current.or(meta.tfstate);
        Ok(match last.filter(|last| !last.lineage.is_empty()) {
            Some(last) => Edition {
                lineage: last.lineage,
                serial: last.serial.saturating_add(1),
            },
            // Nothing counts the exports, and a later one must be able to replace an earlier one.
            None => Edition {
                lineage: adopt::lineage_for(&meta.lineage),
                serial: self.world.now().as_second().unsigned_abs(),
            },
        })
    }
}

fn read_file(path: &Path) -> Result<Found> {
    let bytes = adopt::TFSTATE.read(path);
    Ok(Found {
        bytes: bytes.map_err(|error| WorkspaceError::File {
            path: path.to_owned(),
            error,
        })?,
        location: path.display().to_string(),
    })
}

/// Fails if adopting `records` would overwrite any, or if they are to be all and would not be.
fn ensure_vacant(state: &State, view: &View, records: &Records, is_whole: bool) -> Result<()> {
    if is_whole && !view.is_blank() {
        return Err(WorkspaceError::AlreadyAdopted(state.location()));
    }
    let conflicts = records.nodes.keys().filter(|addr| {
        view.is_occupied(addr) && view.record(addr).is_none_or(|old| old.is_managed())
    });
    match Vec::from_iter(conflicts.cloned()) {
        conflicts if conflicts.is_empty() => Ok(()),
        conflicts => Err(WorkspaceError::AdoptionConflicts(conflicts)),
    }
}

/// The state as it will be once `records` have been added to it.
fn with_existing(records: &Records, view: &View, outputs: &Outputs) -> Records {
    let mut merged = records.clone();
    for node in view.nodes().filter(|node| node.is_occupied()) {
        (merged.nodes.entry(node.addr.clone())).or_insert_with(|| Imported {
            record: node.record.clone(),
            deposed: node.deposed.clone(),
            ..Imported::default()
        });
    }
    for (name, output) in outputs.iter() {
        (merged.outputs.entry(name.clone())).or_insert_with(|| output.into());
    }
    merged
}

/// The file holds secrets in the clear, and half of one must never be pushed.
fn write_private(path: &Path, document: &Json) -> io::Result<()> {
    let directory = path.parent().filter(|it| !it.as_os_str().is_empty());
    let mut file = tempfile::NamedTempFile::new_in(directory.unwrap_or(Path::new(".")))?;
    file.write_all(format!("{document:#}\n").as_bytes())?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path)?;
    Ok(())
}

//! `pravo state rekey`.

use serde_json::json;

use crate::cli::args::OldKeys;
use crate::cli::context::Context;
use crate::cli::error::CliError;
use crate::cli::render::count;
use crate::encryption::{Former, KeySources};
use crate::state::{Access, State};

impl OldKeys {
    pub fn are_given(&self) -> bool {
        self.old_passphrase_env.is_some() || self.old_key_command.is_some()
    }

    pub fn added_to(&self, keys: KeySources) -> KeySources {
        let in_shell = |command: &String| ["sh", "-c", command].map(str::to_owned).to_vec();
        let former = Some(Former {
            passphrase_env: self.old_passphrase_env.clone(),
            key_command: self.old_key_command.as_ref().map_or(Vec::new(), in_shell),
        });
        KeySources { former, ..keys }
    }
}

pub async fn rekey(
    context: &Context,
    state: &State,
    keys: KeySources,
    old: &OldKeys,
) -> Result<(), CliError> {
    let keyring = state.keyring().with(old.added_to(keys));
    let state = state.with_keys(keyring, Access::Rekeying);
    let done = state.rekey(&context.origin).await?;
    let (location, records) = (state.location(), count(done.records, "record"));
    context
        .ui
        .say(match (done.was_encrypted, done.is_encrypted) {
            (false, false) => {
                format!("The state at {location} is in the clear, as $settings says.")
            }
            (true, false) => format!("Decrypted the state at {location}: {records}."),
            (false, true) => format!(
                "Encrypted the state at {location}: {records}.\n\
             Earlier versions in a bucket, backups and saved plans are still in the clear."
            ),
            (true, true) => format!(
                "Encrypted the state at {location} under a new key: {records}.\n\
             The old key still opens earlier versions in a bucket, backups and saved plans."
            ),
        });
    let result =
        json!({"location": location, "encrypted": done.is_encrypted, "records": done.records});
    context.ui.result(&result);
    Ok(())
}

//! The settings that say who can decrypt a state.

use serde::Deserialize;

use super::{Mistake, SettingsError, Value};
use crate::encryption::{KeySources, check_recipient};

#[derive(Deserialize)]
#[serde(rename = "a setting of encryption", deny_unknown_fields)]
struct Fields {
    passphrase_env: Option<String>,
    #[serde(default)]
    recipients: Vec<String>,
    #[serde(default)]
    key_command: Vec<String>,
}

/// Reads the `encryption` section of `parent`, if it has one, and looks at nothing else in it. A
/// section that is [unset](Value::Unset) is an error, so that it cannot turn encryption off.
pub fn encryption_in(parent: &Value) -> Result<Option<KeySources>, SettingsError> {
    let sources = parent.get("encryption").map(read).transpose();
    sources.map_err(|error| error.under("encryption"))
}

fn read(section: &Value) -> Result<KeySources, SettingsError> {
    let fields = Fields::deserialize(section)?;
    if !fields
        .passphrase_env
        .as_deref()
        .is_none_or(is_variable_name)
    {
        return Err(SettingsError::at(
            "passphrase_env",
            Mistake::NotAVariableName,
        ));
    }
    for recipient in &fields.recipients {
        check_recipient(recipient)
            .map_err(|reason| SettingsError::at("recipients", Mistake::InvalidRecipient(reason)))?;
    }
    let sources = KeySources {
        passphrase_env: fields.passphrase_env,
        recipients: fields.recipients,
        key_command: fields.key_command,
        former: None,
    };
    if sources == KeySources::default() {
        return Err(Mistake::NoKeySource.into());
    }
    Ok(sources)
}

fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

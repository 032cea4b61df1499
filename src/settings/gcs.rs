//! The settings of a state in Google Cloud Storage.

use pravo_backends::GcsSettings;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::state::{duration, required};
use super::{Mistake, SettingsError, Value};

#[derive(Deserialize)]
#[serde(rename = "a setting of a state in GCS", deny_unknown_fields)]
struct Fields {
    #[serde(rename = "backend")]
    _backend: Option<IgnoredAny>,
    bucket: Option<String>,
    #[serde(default)]
    prefix: String,
    credentials: Option<String>,
    endpoint: Option<String>,
    #[serde(default)]
    anonymous: bool,
    timeout: Option<String>,
}

pub(super) fn read(section: &Value) -> Result<GcsSettings, SettingsError> {
    let fields = Fields::deserialize(section)?;
    match &fields.credentials {
        Some(_) if fields.anonymous => return Err(Mistake::CredentialsAndAnonymous.into()),
        // If the JSON of a key were taken for a path, the error about the missing file would print
        // it.
        Some(file) if file.is_empty() || file.trim_start().starts_with('{') => {
            return Err(Mistake::CredentialsNotAPath.into());
        }
        _ => {}
    }
    Ok(GcsSettings {
        bucket: required(fields.bucket, Mistake::NoGcsBucket)?,
        prefix: fields.prefix,
        credentials: fields.credentials.map(Into::into),
        endpoint: fields.endpoint,
        anonymous: fields.anonymous,
        timeout: duration("timeout", fields.timeout)?,
    })
}

//! Loads Google credentials from a file, or else from the machine's metadata server.
//!
//! `object_store` could load them too, but it reads only two types of file, and the one for
//! workload identity federation is not among them.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use google_cloud_auth::credentials::{
    CacheableResource, Credentials, external_account, external_account_authorized_user,
    impersonated, mds, service_account, user_account,
};
use http::{Extensions, HeaderMap};
use serde_json::Value;

use crate::remote::{CredentialSource, Loaded, causes};

const METADATA_TIMEOUT: Duration = Duration::from_secs(5);
const NONE_FOUND: &str = "none were found; set GOOGLE_APPLICATION_CREDENTIALS, \
    run `gcloud auth application-default login`, or name a file in the credentials setting";

pub(super) struct CredentialChain {
    /// The file that the settings name. It takes precedence over the environment.
    pub file: Option<PathBuf>,
}

impl CredentialSource for CredentialChain {
    /// These renew their own token, so no expiry is reported for them. They stop for good after a
    /// failure that Google's library considers permanent, and are then loaded again.
    type Credentials = Credentials;

    async fn load(&self) -> Result<Loaded<Credentials>, String> {
        let credentials = match self.file.clone().or_else(default_file) {
            Some(file) => {
                let outcome = from_file(&file).await;
                outcome.map_err(|cause| format!("{}: {cause}", file.display()))?
            }
            None => from_metadata_server().await?,
        };
        Ok(Loaded {
            credentials,
            expiry: None,
        })
    }
}

/// The headers that authorise a request: the token, and the quota project if the credentials name
/// one.
pub(super) async fn headers(credentials: &Credentials) -> Result<HeaderMap, String> {
    match credentials.headers(Extensions::new()).await {
        Ok(CacheableResource::New { data, .. }) => Ok(data),
        Ok(CacheableResource::NotModified) => Err("no token was given".to_owned()),
        Err(error) => Err(causes(&error)),
    }
}

#[expect(
    clippy::disallowed_methods,
    reason = "Google's tools find credentials through the environment"
)]
fn path_variable(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name).filter(|value| !value.is_empty());
    value.map(PathBuf::from)
}

fn default_file() -> Option<PathBuf> {
    path_variable("GOOGLE_APPLICATION_CREDENTIALS").or_else(|| {
        let in_home = || Some(path_variable("HOME")?.join(".config/gcloud"));
        let directory = path_variable("CLOUDSDK_CONFIG").or_else(in_home)?;
        Some(directory.join("application_default_credentials.json")).filter(|file| file.exists())
    })
}

async fn from_file(file: &Path) -> Result<Credentials, String> {
    let text = fs::read(file).map_err(|error| error.to_string())?;
    let json: Value =
        serde_json::from_slice(&text).map_err(|error| format!("it is not JSON: {error}"))?;
    let built = match json["type"].as_str() {
        Some("authorized_user") => user_account::Builder::new(json).build(),
        Some("external_account") => external_account::Builder::new(json).build(),
        Some("external_account_authorized_user") => {
            external_account_authorized_user::Builder::new(json).build()
        }
        Some("impersonated_service_account") => impersonated::Builder::new(json).build(),
        Some("service_account") => service_account::Builder::new(json).build(),
        Some(other) => return Err(format!("credentials of type {other:?} are not supported")),
        None => return Err("it has no \"type\", so it is not a credentials file".to_owned()),
    };
    let credentials = built.map_err(|error| causes(&error))?;
    headers(&credentials).await?;
    Ok(credentials)
}

#[expect(
    clippy::disallowed_methods,
    reason = "Google's tools honour NO_GCE_CHECK"
)]
async fn from_metadata_server() -> Result<Credentials, String> {
    if env::var("NO_GCE_CHECK").is_ok_and(|value| value.eq_ignore_ascii_case("true")) {
        return Err(NONE_FOUND.to_owned());
    }
    let built = mds::Builder::default().build();
    let credentials = built.map_err(|error| causes(&error))?;
    let cause = match tokio::time::timeout(METADATA_TIMEOUT, headers(&credentials)).await {
        Ok(Ok(_)) => return Ok(credentials),
        Ok(Err(cause)) => cause,
        Err(_) => format!("no reply in {METADATA_TIMEOUT:?}"),
    };
    tracing::debug!(cause, "the metadata server gave no token");
    Err(NONE_FOUND.to_owned())
}

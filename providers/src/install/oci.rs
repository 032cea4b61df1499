//! Pulling from an OCI registry. It is here because it shares the HTTP client with the providers'
//! registries.

use std::collections::BTreeMap;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use reqwest::header::{ACCEPT, AUTHORIZATION, WWW_AUTHENTICATE};
use reqwest::{StatusCode, Url};
use serde::Deserialize;

use super::DownloadError;
use super::error::Problem;
use super::web::{Body, Web, invalid, join, retrying};

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const LARGEST_DOCUMENT: u64 = 4 << 20;

/// What proves to a registry who is asking. It has no `Debug`, because it is secret.
pub enum OciCredential {
    Token(String),
    Password { user: String, password: String },
}

/// One repository of a registry.
pub struct OciRepository {
    web: Web,
    url: Url,
    name: String,
    credential: Option<OciCredential>,
    /// The header that the registry last accepted.
    authorization: Option<String>,
}

/// An image manifest.
#[derive(Debug, Deserialize)]
pub struct OciManifest {
    pub config: OciDescriptor,
    pub layers: Vec<OciDescriptor>,
}

/// What a manifest says of a blob.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OciDescriptor {
    pub media_type: String,
    pub digest: String,
    pub size: u64,
}

#[derive(Deserialize)]
struct Grant {
    token: Option<String>,
    access_token: Option<String>,
}

impl OciCredential {
    fn header(&self) -> String {
        match self {
            Self::Token(token) => format!("Bearer {token}"),
            Self::Password { user, password } => {
                let pair = BASE64_STANDARD.encode(format!("{user}:{password}"));
                format!("Basic {pair}")
            }
        }
    }
}

impl OciRepository {
    /// `origin` is the registry's scheme, host and port. Plain HTTP is the caller's to decide.
    pub fn new(
        origin: &str,
        name: &str,
        credential: Option<OciCredential>,
    ) -> Result<Self, DownloadError> {
        let url = Url::parse(&format!("{origin}/v2/{name}/"));
        let url = url.map_err(|error| Problem::Server(error.to_string()))?;
        let token = credential.as_ref();
        let token = token.filter(|it| matches!(it, OciCredential::Token(_)));
        Ok(Self {
            web: Web::anonymous(&url),
            url,
            name: name.to_owned(),
            authorization: token.map(OciCredential::header),
            credential,
        })
    }

    pub async fn manifest(&mut self, tag: &str) -> Result<OciManifest, DownloadError> {
        let url = join(&self.url, &format!("manifests/{tag}"))?;
        let body = self.get(&url, MANIFEST_TYPE, LARGEST_DOCUMENT).await?;
        let unreadable = |error| invalid(&url, &format!("it is not an image manifest: {error}"));
        Ok(serde_json::from_slice(&body).map_err(unreadable)?)
    }

    /// Fails if it has more bytes than `limit`. The caller checks the digest.
    pub async fn blob(&mut self, digest: &str, limit: u64) -> Result<Vec<u8>, DownloadError> {
        let url = join(&self.url, &format!("blobs/{digest}"))?;
        Ok(self.get(&url, "*/*", limit).await?)
    }

    async fn get(&mut self, url: &Url, accept: &str, limit: u64) -> Result<Vec<u8>, Problem> {
        let mut authorization = self.authorization.clone();
        let mut answer = self
            .ask(url, accept, authorization.as_deref(), limit)
            .await?;
        if let Err(challenge) = &answer {
            authorization = self.meet(challenge).await?;
            answer = self
                .ask(url, accept, authorization.as_deref(), limit)
                .await?;
        }
        self.authorization = authorization;
        answer.map_err(|_| refusal(url))
    }

    /// The body, or the challenge with which the server turned the request down.
    async fn ask(
        &self,
        url: &Url,
        accept: &str,
        authorization: Option<&str>,
        limit: u64,
    ) -> Result<Result<Vec<u8>, String>, Problem> {
        let attempt = || async {
            let mut request = self.web.request(url)?.header(ACCEPT, accept);
            if let Some(authorization) = authorization {
                request = request.header(AUTHORIZATION, authorization);
            }
            let response = Web::response(url, request).await?;
            match response.status() {
                // A challenge names where to send the password, so only the registry may make one.
                StatusCode::UNAUTHORIZED if response.url().origin() != url.origin() => {
                    return Err(refusal(url));
                }
                StatusCode::UNAUTHORIZED => {
                    let challenge = response.headers().get(WWW_AUTHENTICATE);
                    let challenge = challenge.and_then(|value| value.to_str().ok());
                    return Ok(Err(challenge.unwrap_or_default().to_owned()));
                }
                StatusCode::FORBIDDEN => return Err(refusal(url)),
                StatusCode::NOT_FOUND => return Err(invalid(url, "the registry does not have it")),
                _ => {}
            }
            Ok(Ok(Body::of(url, response)?.bytes_within(limit).await?))
        };
        retrying(attempt).await
    }

    /// The header that answers a challenge. Many registries send even anonymous readers to a token
    /// service.
    async fn meet(&self, challenge: &str) -> Result<Option<String>, Problem> {
        let own = self.credential.as_ref().map(OciCredential::header);
        let parameters = bearer_parameters(challenge);
        let has_token = matches!(self.credential, Some(OciCredential::Token(_)));
        let Some(realm) = parameters.get("realm").filter(|_| !has_token) else {
            return Ok(own);
        };
        let mut url = join(&self.url, realm)?;
        let service = parameters.get("service").map(|name| ("service", name));
        url.query_pairs_mut()
            .extend_pairs(service)
            .append_pair("scope", &format!("repository:{}:pull", self.name));
        let answer = self.ask(&url, "*/*", own.as_deref(), LARGEST_DOCUMENT);
        let body = answer.await?.map_err(|_| refusal(&url))?;
        let grant = serde_json::from_slice::<Grant>(&body).ok();
        let token = grant.and_then(|grant| grant.token.or(grant.access_token));
        let token = token.ok_or_else(|| invalid(&url, "the answer has no token"))?;
        Ok(Some(OciCredential::Token(token).header()))
    }
}

fn refusal(url: &Url) -> Problem {
    let reason = "access was refused; log in to the registry, or log in again";
    invalid(url, reason)
}

/// The parameters of `Bearer realm="...",service="..."`. Another scheme has none.
fn bearer_parameters(challenge: &str) -> BTreeMap<String, &str> {
    let mut parameters = BTreeMap::new();
    let (scheme, mut rest) = challenge.split_once(' ').unwrap_or_default();
    while scheme.eq_ignore_ascii_case("bearer")
        && let Some((name, after)) = rest.split_once('=')
    {
        let (value, next) = match after.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
            None => after.split_once(',').unwrap_or((after, "")),
        };
        parameters.insert(name.trim_matches([',', ' ']).to_ascii_lowercase(), value);
        rest = next;
    }
    parameters
}

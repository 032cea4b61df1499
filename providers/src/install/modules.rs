//! The module registry protocol, and the downloads that modules need. It is here because it shares
//! discovery, tokens and the HTTP client with the providers' registries.

use std::fmt;
use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;

use reqwest::Url;
use serde::Deserialize;

use super::discovery::{Service, discover};
use super::error::{At, Problem};
use super::source::is_host;
use super::token::Tokens;
use super::web::{Web, invalid, join, retrying};
use super::{Constraints, InstallConfig, Installer, Version};

const LOCATION_HEADER: &str = "X-Terraform-Get";

/// `HOST/NAMESPACE/NAME/SYSTEM`. Each part is safe as a segment of a URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModuleAddress {
    host: String,
    path: String,
}

/// One version of a module in a registry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModuleRelease {
    pub version: Version,
    /// The source to fetch it from. It may hold a credential.
    pub location: String,
}

/// Why a module could not be found or downloaded. It holds no credential.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct DownloadError(String);

#[derive(Deserialize)]
struct Listing {
    modules: Vec<ListedModule>,
}

#[derive(Deserialize)]
struct ListedModule {
    versions: Option<Vec<ListedVersion>>,
}

#[derive(Deserialize)]
struct ListedVersion {
    version: String,
}

#[derive(Deserialize)]
struct Location {
    location: String,
}

impl ModuleAddress {
    /// Returns `None` unless `text` has all four parts.
    pub fn parse(text: &str) -> Option<Self> {
        let (host, path) = text.split_once('/')?;
        let is_name = |part: &str| {
            let is_allowed = |next: char| next.is_ascii_alphanumeric() || "-_".contains(next);
            part.starts_with(|first: char| first.is_ascii_alphanumeric())
                && part.chars().all(is_allowed)
        };
        let is_valid = is_host(host)
            && host.contains('.')
            && path.split('/').count() == 3
            && path.split('/').all(is_name);
        is_valid.then(|| Self {
            host: host.trim_end_matches(":443").to_ascii_lowercase(),
            path: path.to_owned(),
        })
    }
}

impl fmt::Display for ModuleAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.host, self.path)
    }
}

/// The advice in a `Problem` is about providers and their mirrors.
impl From<Problem> for DownloadError {
    fn from(problem: Problem) -> Self {
        Self(match problem {
            Problem::Network { url, reason, .. } => format!("cannot get {url}: {reason}"),
            Problem::NotFound { url } => format!("there is nothing at {url}; check its source"),
            Problem::Server(reason) => format!("its URL cannot be used: {reason}"),
            other => other.to_string(),
        })
    }
}

impl Installer {
    /// The newest version of a module that the constraints allow.
    pub async fn find_module(
        &self,
        config: &InstallConfig,
        address: &ModuleAddress,
        constraints: &Constraints,
    ) -> Result<ModuleRelease, DownloadError> {
        let registry = self.registry.as_deref();
        let (web, base) = discover(Service::Modules, &address.host, registry, config).await?;
        let module = join(&base, &format!("{}/", address.path))?;
        let (_, listing): (_, Listing) = web.json(&join(&module, "versions")?, "registry").await?;
        let listed = listing.modules.into_iter().take(1);
        let mut versions: Vec<(Version, String)> = (listed.flat_map(|it| it.versions).flatten())
            .filter_map(|listed| Some((listed.version.parse().ok()?, listed.version)))
            .collect();
        versions.sort_by(|left, right| right.cmp(left));
        let Some((version, written)) = versions.iter().find(|it| constraints.allows(&it.0)) else {
            let newest = Vec::from_iter(versions.iter().take(5).map(|it| it.0.to_string()));
            return Err(DownloadError(match &newest[..] {
                [] => format!("{address} has no versions"),
                _ => format!(
                    "no release of {address} matches \"{constraints}\"; the newest there: {}",
                    newest.join(", ")
                ),
            }));
        };
        let url = join(&module, &format!("{written}/download"))?;
        let (url, header, body) = web.with_header(&url, LOCATION_HEADER).await?;
        let in_body = serde_json::from_slice(&body).map(|found: Location| found.location);
        Ok(ModuleRelease {
            version: version.clone(),
            location: resolve(&url, in_body.ok().or(header))?,
        })
    }
}

/// The source that the page at `url` points to, in a header or in a `meta` element.
pub async fn module_location(url: &str) -> Result<String, DownloadError> {
    let (web, mut url) = open(url)?;
    url.query_pairs_mut().append_pair("terraform-get", "1");
    let (url, header, body) = web.with_header(&url, LOCATION_HEADER).await?;
    let in_page = || in_meta_element(&String::from_utf8_lossy(&body));
    Ok(resolve(&url, header.or_else(in_page))?)
}

/// Replaces the content of `file` with what is at `url`, unless that has more bytes than `limit`.
pub async fn download(url: &str, file: &File, limit: u64) -> Result<(), DownloadError> {
    let (web, url) = open(url)?;
    let attempt = || async {
        let (mut file, name) = (file, Path::new("the download"));
        file.set_len(0).and_then(|()| file.rewind()).at(name)?;
        let write = |piece: &[u8]| file.write_all(piece).at(name);
        web.get(&url).await?.read_within(limit, write).await
    };
    Ok(retrying(attempt).await?)
}

/// A registry's token is not sent to what the registry links to.
fn open(url: &str) -> Result<(Web, Url), Problem> {
    let (web, _) = Web::open(url, &Tokens::new())?;
    let url = Url::parse(url).map_err(|error| Problem::Server(error.to_string()))?;
    Ok((web.with_token(None), url))
}

/// Only what starts like a path is relative. The rest is a source, which need not be a URL.
fn resolve(base: &Url, location: Option<String>) -> Result<String, Problem> {
    let location = location.filter(|text| !text.is_empty());
    let location = location.ok_or_else(|| invalid(base, "it does not say where the module is"))?;
    if ["/", "./", "../"].iter().any(|it| location.starts_with(it)) {
        return Ok(join(base, &location)?.into());
    }
    Ok(location)
}

fn in_meta_element(page: &str) -> Option<String> {
    let attribute = |element: &str, name: &str| {
        let (_, rest) = element.split_once(&format!("{name}="))?;
        let quote = rest.chars().next().filter(|it| matches!(it, '"' | '\''))?;
        Some(rest[1..].split_once(quote)?.0.replace("&amp;", "&"))
    };
    let mut elements = page.split("<meta").skip(1);
    elements.find_map(|rest| {
        let (element, _) = rest.split_once('>')?;
        attribute(element, "name").filter(|name| name == "terraform-get")?;
        attribute(element, "content")
    })
}

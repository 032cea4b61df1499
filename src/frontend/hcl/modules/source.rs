//! The `source` of a module call.
//!
//! No error repeats a source, which may hold a password.

use std::str::FromStr;

use pravo_hcl::functions::clean_path;
use pravo_providers::{DEFAULT_HOST, ModuleAddress};
use url::Url;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ModuleSource {
    /// A path from the calling module.
    Local(String),
    Remote(RemoteSource),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteSource {
    pub package: Package,
    /// Where the module is in the package, or `.` for its top.
    pub subdirectory: String,
}

/// What is downloaded as a whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Package {
    Registry(ModuleAddress),
    Git(Repository),
    Archive(Archive),
    /// A URL that answers with another source.
    Pointer(Url),
    /// An absolute path.
    Directory(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repository {
    pub url: String,
    pub reference: Option<String>,
    pub depth: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Archive {
    pub url: Url,
    pub format: Format,
    pub sha256: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Zip,
    Tar,
    TarGzip,
}

/// The extensions that OpenTofu takes for archives, and the format of each that pravo can unpack.
const EXTENSIONS: [(&str, Option<Format>); 10] = [
    ("zip", Some(Format::Zip)),
    ("tar", Some(Format::Tar)),
    ("tar.gz", Some(Format::TarGzip)),
    ("tgz", Some(Format::TarGzip)),
    ("tar.bz2", None),
    ("tbz2", None),
    ("tar.xz", None),
    ("txz", None),
    ("tar.zst", None),
    ("tzst", None),
];

impl ModuleSource {
    pub fn has_versions(&self) -> bool {
        matches!(self, Self::Remote(source) if matches!(source.package, Package::Registry(_)))
    }
}

impl FromStr for ModuleSource {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let starts = ["./", "../", ".\\", "..\\"];
        if starts.iter().any(|start| text.starts_with(start)) {
            return Ok(Self::Local(text.replace('\\', "/")));
        }
        text.parse().map(Self::Remote)
    }
}

impl FromStr for RemoteSource {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let forced = text.split_once("::");
        let (method, rest) = match forced.filter(|it| it.0.chars().all(char::is_alphanumeric)) {
            Some((method, rest)) => (Some(method), rest),
            None => (None, text),
        };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let after_scheme = rest.find("://").map_or(0, |at| at + 3);
        let (place, subdirectory) = match rest[after_scheme..].find("//") {
            Some(at) => (&rest[..after_scheme + at], &rest[after_scheme + at + 2..]),
            None => (rest, ""),
        };
        let (package, inner) = package(method, place, query)?;
        let subdirectory = clean_path(&format!("./{inner}/{subdirectory}"));
        if subdirectory.split('/').next() == Some("..") {
            return Err("The part after // leads out of the download.".to_owned());
        }
        Ok(Self {
            package,
            subdirectory,
        })
    }
}

/// Also gives the path that follows a repository's name on GitHub.
fn package<'a>(
    method: Option<&str>,
    place: &'a str,
    query: &str,
) -> Result<(Package, &'a str), String> {
    let is_git = method == Some("git");
    let scheme = place.split_once("://").map(|(scheme, _)| scheme);
    let host = place.split('/').next().unwrap_or_default();
    let package = match (method.or(scheme), scheme) {
        (Some(kind @ ("hg" | "s3" | "gcs" | "oci")), _) => return Err(unsupported(kind)),
        (None | Some("git"), None) if ["github.com", "bitbucket.org"].contains(&host) => {
            let mut parts = place.splitn(4, '/').skip(1);
            let (owner, name) = (parts.next().zip(parts.next()))
                .ok_or_else(|| format!("Write {host}/OWNER/REPOSITORY."))?;
            let url = format!(
                "https://{host}/{owner}/{}.git",
                name.trim_end_matches(".git")
            );
            return Ok((git(url, query)?, parts.next().unwrap_or_default()));
        }
        (None | Some("git"), None) if is_like_scp(place) => match place.split_once(':') {
            // OpenTofu rewrites only these, and a path under another user starts at their home.
            Some((server, path)) if server.starts_with("git@") => git(
                format!("ssh://{server}/{}", path.trim_start_matches('/')),
                query,
            )?,
            _ => git(place.to_owned(), query)?,
        },
        (None | Some("git"), None) if place.starts_with('/') => match is_git {
            true => git(format!("file://{place}"), query)?,
            false => Package::Directory(clean_path(place)),
        },
        (Some("git"), Some("https" | "http" | "ssh" | "git" | "file")) => {
            git(place.to_owned(), query)?
        }
        (Some("file"), Some("file")) => Package::Directory(clean_path(&place["file://".len()..])),
        (Some("http" | "https"), Some("http" | "https")) => over_http(place, query)?,
        (None, _) if host.ends_with(".amazonaws.com") => return Err(unsupported("s3")),
        (None, _) if host.ends_with(".googleapis.com") => return Err(unsupported("gcs")),
        (None, _) if query.is_empty() => Package::Registry(in_registry(place)?),
        _ => return Err(NOT_A_SOURCE.to_owned()),
    };
    Ok((package, ""))
}

const NOT_A_SOURCE: &str = "Write a path that starts with ./ or ../, an address in a registry \
                            such as NAMESPACE/NAME/SYSTEM, git::URL, or the URL of an archive.";

fn unsupported(kind: &str) -> String {
    format!("pravo does not fetch {kind} sources. Use a registry, git or an HTTPS archive.")
}

fn is_like_scp(place: &str) -> bool {
    let server = place.split_once(':').map_or("", |(server, _)| server);
    server.contains('@') && !server.contains('/') && !server.starts_with('-')
}

fn in_registry(place: &str) -> Result<ModuleAddress, String> {
    let address = match place.matches('/').count() {
        2 => ModuleAddress::parse(&format!("{DEFAULT_HOST}/{place}")),
        _ => ModuleAddress::parse(place),
    };
    address.ok_or_else(|| NOT_A_SOURCE.to_owned())
}

fn git(url: String, query: &str) -> Result<Package, String> {
    let (mut reference, mut depth) = (None, None);
    for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
        match &*name {
            "ref" if value.starts_with('-') => return Err("A ref cannot start with -.".to_owned()),
            "ref" => reference = Some(value.into_owned()).filter(|text| !text.is_empty()),
            "depth" => {
                let number = value.parse().map_err(|_| "The depth is a whole number.")?;
                depth = Some(number).filter(|number| *number > 0);
            }
            "sshkey" => {
                return Err("pravo does not support sshkey. Give the key to ssh itself.".to_owned());
            }
            _ => return Err(format!("A git source takes ref and depth, not {name:?}.")),
        }
    }
    Ok(Package::Git(Repository {
        url,
        reference,
        depth,
    }))
}

fn over_http(place: &str, query: &str) -> Result<Package, String> {
    let mut url = Url::parse(place).map_err(|error| format!("It is not a URL: {error}."))?;
    let (mut named, mut sha256, mut others) = (None, None, Vec::new());
    // The other parameters keep their spelling, because they may be signed.
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        match url::form_urlencoded::parse(pair.as_bytes()).next() {
            Some((name, value)) if name == "archive" => named = Some(value.into_owned()),
            Some((name, value)) if name == "checksum" => {
                let digest = value.trim_start_matches("sha256:").to_ascii_lowercase();
                if digest.len() != 64 || hex::decode(&digest).is_err() {
                    return Err("pravo supports only a checksum of the form sha256:HEX.".into());
                }
                sha256 = Some(digest);
            }
            _ => others.push(pair),
        }
    }
    url.set_query(Some(others.join("&").as_str()).filter(|query| !query.is_empty()));
    let is_its = |extension: &str| match &named {
        Some(named) => named == extension,
        None => url.path().ends_with(&format!(".{extension}")),
    };
    match EXTENSIONS
        .into_iter()
        .find(|(extension, _)| is_its(extension))
    {
        Some((_, Some(format))) => Ok(Package::Archive(Archive {
            url,
            format,
            sha256,
        })),
        None if named.is_none() && sha256.is_none() => Ok(Package::Pointer(url)),
        found => Err(format!(
            "pravo unpacks zip, tar and tar.gz, not {:?}.",
            (found.map(|it| it.0).or(named.as_deref())).unwrap_or("a file of no known kind")
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remote(text: &str) -> RemoteSource {
        text.parse()
            .unwrap_or_else(|error| panic!("{text}: {error}"))
    }

    /// The second of each pair is how OpenTofu records the first.
    #[test]
    fn spellings_of_one_source_are_equal() {
        for (written, recorded) in [
            ("a/b/c//x/", "registry.opentofu.org/a/b/c//x"),
            ("Corp.Test:443/a/b/c", "corp.test/a/b/c"),
            (
                "github.com/a/b/c/d?ref=v1",
                "git::https://github.com/a/b.git//c/d?ref=v1",
            ),
            (
                "github.com/a/b.git//x",
                "git::https://github.com/a/b.git//x",
            ),
            (
                "git@corp.test:a/b.git//x/../y?ref=a/b",
                "git::ssh://git@corp.test/a/b.git//y?ref=a%2Fb",
            ),
            ("git::git@corp.test:a/b", "git::ssh://git@corp.test/a/b"),
            ("/srv/a//b", "file:///srv/a//b"),
        ] {
            assert_eq!(remote(written), remote(recorded), "{written}");
        }
        assert_ne!(
            remote("github.com/a/b?ref=v1"),
            remote("github.com/a/b?ref=v2")
        );
    }

    #[test]
    fn an_archive_keeps_the_rest_of_its_query() {
        let source = remote("https://corp.test/get//*/m?a=%2F+&archive=tgz&b");
        let Package::Archive(archive) = source.package else {
            panic!("{source:?}");
        };
        assert_eq!(archive.url.as_str(), "https://corp.test/get?a=%2F+&b");
        assert_eq!(
            (archive.format, &*source.subdirectory),
            (Format::TarGzip, "*/m")
        );
    }

    #[test]
    fn what_is_not_fetched_is_named() {
        for (text, reason) in [
            ("hg::https://corp.test/a", "fetch hg sources"),
            ("s3::https://s3.test/a/b.zip", "fetch s3 sources"),
            ("a.s3-eu-west-1.amazonaws.com/b.zip", "fetch s3 sources"),
            ("gcs::https://gcs.test/a/b.zip", "fetch gcs sources"),
            ("oci://corp.test/a", "fetch oci sources"),
            ("https://corp.test/a.tar.xz", "not \"tar.xz\""),
            ("https://corp.test/a.zip?checksum=md5:00", "sha256:HEX"),
            ("git::https://corp.test/a?sshkey=a", "sshkey"),
            ("git::https://corp.test/a?ref=--orphan", "cannot start with"),
            ("git::ext::sh", "Write a path"),
            ("a/b/c//../d", "leads out"),
            ("modules/network", "Write a path"),
            ("a/b/c/d", "Write a path"),
            ("", "Write a path"),
        ] {
            let error = text.parse::<ModuleSource>().unwrap_err();
            assert!(error.contains(reason), "{text}: {error}");
        }
    }
}

//! The address of a folder in a bucket, as the settings give it, and the checks on it.

use std::fmt;

use http::Uri;

const MAX_BUCKET_BYTES: usize = 255;
const MAX_PREFIX_BYTES: usize = 512;

#[derive(Clone, Copy)]
pub(crate) struct BucketAddress<'a> {
    pub scheme: &'static str,
    pub bucket: &'a str,
    pub prefix: &'a str,
    pub endpoint: Option<&'a str>,
}

/// How messages name a folder in a bucket.
#[derive(Debug)]
pub(super) struct Location {
    url: String,
    /// Without any password that it was given with.
    endpoint: Option<String>,
}

impl Location {
    /// The location of `key` in this folder.
    pub(super) fn join(&self, key: &str) -> Self {
        Self {
            url: format!("{}/{key}", self.url),
            endpoint: self.endpoint.clone(),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.endpoint {
            Some(endpoint) => write!(formatter, "{} at {endpoint}", self.url),
            None => formatter.write_str(&self.url),
        }
    }
}

impl BucketAddress<'_> {
    /// The text that goes before every key. It is either empty or a path that ends in a slash.
    pub(super) fn folder(&self) -> String {
        match self.prefix.trim_matches('/') {
            "" => String::new(),
            prefix => format!("{prefix}/"),
        }
    }

    pub(super) fn location(&self) -> Location {
        let url = format!("{}://{}/{}", self.scheme, self.bucket, self.folder());
        Location {
            url: url.trim_end_matches('/').to_owned(),
            endpoint: self.endpoint.map(without_credentials),
        }
    }

    /// Says what is wrong with the address, if anything is.
    pub(super) fn problem(&self) -> Option<&'static str> {
        let is_bad_in_bucket = |byte: u8| byte == b'/' || !byte.is_ascii_graphic();
        let is_bad_segment = |segment| matches!(segment, "" | "." | "..");
        if is_bad_segment(self.bucket)
            || self.bucket.len() > MAX_BUCKET_BYTES
            || self.bucket.bytes().any(is_bad_in_bucket)
        {
            Some("bucket must be the plain name of a bucket")
        } else if self.folder().split_terminator('/').any(is_bad_segment) {
            Some("prefix must not have an empty, `.` or `..` segment")
        } else if self.prefix.len() > MAX_PREFIX_BYTES || self.prefix.contains(char::is_control) {
            Some("prefix must be at most 512 bytes, with no control character")
        } else if !self.endpoint.is_none_or(is_endpoint) {
            Some("endpoint must be a URL that starts with https:// or http://")
        } else {
            None
        }
    }
}

/// Whether `text` is an HTTP URL to which paths can be appended. This is checked beforehand because
/// the client libraries panic on some other URLs.
pub(crate) fn is_endpoint(text: &str) -> bool {
    const MAX_BYTES: usize = 2048;
    let is_http = |uri: Uri| matches!(uri.scheme_str(), Some("http" | "https"));
    text.len() <= MAX_BYTES
        && !text.contains(['?', '#'])
        && text.parse().is_ok_and(is_http)
        && reqwest::Url::parse(text).is_ok()
}

fn without_credentials(endpoint: &str) -> String {
    let Some((scheme, rest)) = endpoint.split_once("://") else {
        return endpoint.to_owned();
    };
    let authority = rest.split('/').next().unwrap_or(rest);
    let host = authority.rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_in_the_endpoint_is_no_part_of_the_location() {
        let address = BucketAddress {
            scheme: "s3",
            bucket: "b",
            prefix: "",
            endpoint: Some("http://me:hunter2@127.0.0.1:1/a@b"),
        };
        assert_eq!(
            address.location().to_string(),
            "s3://b at http://127.0.0.1:1/a@b"
        );
    }

    #[test]
    fn a_key_is_named_after_its_folder_and_before_the_endpoint() {
        for (prefix, endpoint, expected) in [
            ("", None, "s3://b/k"),
            ("p/", Some("http://h"), "s3://b/p/k at http://h"),
            ("seen at http", None, "s3://b/seen at http/k"),
        ] {
            let address = BucketAddress {
                scheme: "s3",
                bucket: "b",
                prefix,
                endpoint,
            };
            assert_eq!(address.location().join("k").to_string(), expected);
        }
    }
}

//! The address of a folder in a bucket, as the settings give it, and the checks on it.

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

impl BucketAddress<'_> {
    /// The text that goes before every key. It is either empty or a path that ends in a slash.
    pub(super) fn folder(&self) -> String {
        match self.prefix.trim_matches('/') {
            "" => String::new(),
            prefix => format!("{prefix}/"),
        }
    }

    /// The URL that names the store in messages. It leaves out any password in the endpoint.
    pub(super) fn location(&self) -> String {
        let url = format!("{}://{}/{}", self.scheme, self.bucket, self.folder());
        let url = url.trim_end_matches('/');
        match self.endpoint {
            Some(endpoint) => format!("{url} at {}", without_credentials(endpoint)),
            None => url.to_owned(),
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
        assert_eq!(address.location(), "s3://b at http://127.0.0.1:1/a@b");
    }
}

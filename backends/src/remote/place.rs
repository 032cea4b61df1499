//! A folder in a bucket, as the settings name it.

use http::Uri;

const LONGEST_BUCKET: usize = 255;
const LONGEST_PREFIX: usize = 512;

#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub scheme: &'static str,
    pub bucket: &'a str,
    pub prefix: &'a str,
    pub endpoint: Option<&'a str>,
}

impl Place<'_> {
    /// What goes before every key: nothing, or a path that ends in a slash.
    pub(super) fn folder(&self) -> String {
        match self.prefix.trim_matches('/') {
            "" => String::new(),
            prefix => format!("{prefix}/"),
        }
    }

    pub(super) fn location(&self) -> String {
        let url = format!("{}://{}/{}", self.scheme, self.bucket, self.folder());
        let url = url.trim_end_matches('/');
        match self.endpoint {
            Some(endpoint) => format!("{url} at {}", without_credentials(endpoint)),
            None => url.to_owned(),
        }
    }

    pub(super) fn problem(&self) -> Option<&'static str> {
        let is_bad_in_bucket = |byte: u8| byte == b'/' || !byte.is_ascii_graphic();
        let is_bad_segment = |segment| matches!(segment, "" | "." | "..");
        if is_bad_segment(self.bucket)
            || self.bucket.len() > LONGEST_BUCKET
            || self.bucket.bytes().any(is_bad_in_bucket)
        {
            Some("bucket must be the plain name of a bucket")
        } else if self.folder().split_terminator('/').any(is_bad_segment) {
            Some("prefix must not have an empty, `.` or `..` segment")
        } else if self.prefix.len() > LONGEST_PREFIX || self.prefix.contains(char::is_control) {
            Some("prefix must be at most 512 bytes, with no control character")
        } else if !self.endpoint.is_none_or(is_endpoint) {
            Some("endpoint must be a URL that starts with https:// or http://")
        } else {
            None
        }
    }
}

/// Whether paths can be appended to `text`. The clients panic on some that cannot.
pub(crate) fn is_endpoint(text: &str) -> bool {
    const LONGEST: usize = 2048;
    let is_web = |uri: Uri| matches!(uri.scheme_str(), Some("http" | "https"));
    text.len() <= LONGEST
        && !text.contains(['?', '#'])
        && text.parse().is_ok_and(is_web)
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
        let place = Place {
            scheme: "s3",
            bucket: "b",
            prefix: "",
            endpoint: Some("http://me:hunter2@127.0.0.1:1/a@b"),
        };
        assert_eq!(place.location(), "s3://b at http://127.0.0.1:1/a@b");
    }
}

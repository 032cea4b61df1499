//! Reads the few elements of a reply that `object_store` does not pass on.

/// Whether `xml` is a complete page of a listing. `object_store` would read any other XML as an
/// empty listing, and a truncated page without a continuation token as the last page.
pub(super) fn is_whole_listing(xml: &str) -> bool {
    let is_truncated = element(xml, "IsTruncated") == Some("true");
    xml.contains("</ListBucketResult>")
        && (!is_truncated || element(xml, "NextContinuationToken").is_some())
}

/// The trimmed text of the first element called `name`, unless it is missing or empty.
pub(super) fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = xml.split_once(&format!("<{name}>"))?;
    let (text, _) = rest.split_once(&format!("</{name}>"))?;
    Some(text.trim()).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_must_end_or_say_where_it_goes_on() {
        let listing = |inside| format!("<ListBucketResult>{inside}</ListBucketResult>");
        let cut = "<IsTruncated>true</IsTruncated>";
        let next = format!("{cut}<NextContinuationToken>a</NextContinuationToken>");
        assert!(is_whole_listing(&listing(
            "<IsTruncated>false</IsTruncated>"
        )));
        assert!(is_whole_listing(&listing(&next)));
        assert!(!is_whole_listing(&listing(cut)));
        assert!(!is_whole_listing("<html></html>"));
    }
}

//! Reads the few elements of a reply that `object_store` does not pass on.

/// Whether `xml` is a complete page of a listing. `object_store` would read any other XML as an
/// empty listing, and a truncated page without a continuation token as the last page.
pub(super) fn is_whole_listing(xml: &str) -> bool {
    let is_truncated = element(xml, "IsTruncated") == Some("true");
    xml.contains("</ListBucketResult>")
        && (!is_truncated || element(xml, "NextContinuationToken").is_some())
}

/// A listing without the objects and folders whose names are no paths, such as `./a` or `a//b`.
/// No store has written those, and `object_store` would refuse the whole page for one, or take it
/// for another name.
pub(super) fn without_odd_names(xml: &str) -> String {
    let objects = keeping_paths(xml, "Contents", "Key");
    keeping_paths(&objects, "CommonPrefixes", "Prefix")
}

/// Leaves out each element called `entry` whose element `name` is no path.
fn keeping_paths(xml: &str, entry: &str, name: &str) -> String {
    let (start, end) = (format!("<{entry}>"), format!("</{entry}>"));
    let is_path = |path: &str| {
        let mut segments = path.strip_suffix('/').unwrap_or(path).split('/');
        segments.all(|segment| !matches!(segment, "" | "." | ".."))
    };
    let parts = xml
        .split_inclusive(&end)
        .map(|part| match part.split_once(&start) {
            Some((before, inside)) if element(inside, name).is_some_and(|it| !is_path(it)) => {
                before
            }
            _ => part,
        });
    parts.collect()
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
    fn names_that_are_no_paths_are_left_out() {
        let listing = |objects: &[&str], folders: &[&str]| {
            let objects = objects
                .iter()
                .map(|it| format!("<Contents><Key>{it}</Key></Contents>"));
            let folders = (folders.iter())
                .map(|it| format!("<CommonPrefixes><Prefix>{it}</Prefix></CommonPrefixes>"));
            format!(
                "<A><Prefix/>{}</A>",
                String::from_iter(objects.chain(folders))
            )
        };
        let all = listing(&["./a", "a/", "a//b", "a/b", "/b"], &["./", "c/", "c//"]);
        assert_eq!(without_odd_names(&all), listing(&["a/", "a/b"], &["c/"]));
    }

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

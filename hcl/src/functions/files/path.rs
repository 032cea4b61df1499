//! Paths as text. `..` undoes the name before it, even if that is a symbolic link.

fn names(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !matches!(*name, "" | "."))
}

/// The shortest way to write a path, found without asking the disk.
pub fn clean(path: &str) -> String {
    let is_absolute = path.starts_with('/');
    let mut kept = Vec::new();
    for name in names(path) {
        if name != ".." || (kept.pop_if(|last| *last != "..").is_none() && !is_absolute) {
            kept.push(name);
        }
    }
    match kept.join("/") {
        path if is_absolute => format!("/{path}"),
        path if path.is_empty() => ".".to_owned(),
        path => path,
    }
}

/// A path within a directory, even if it starts with a slash.
pub(super) fn join(directory: &str, path: &str) -> String {
    clean(&format!("{directory}/{path}"))
}

pub(super) fn base(path: &str) -> &str {
    match path.rsplit('/').find(|name| !name.is_empty()) {
        Some(name) => name,
        None if path.is_empty() => ".",
        None => "/",
    }
}

pub(super) fn directory(path: &str) -> String {
    clean(path.trim_end_matches(|c| c != '/'))
}

/// The way from one clean path to another, if that can be told without the working directory.
pub(super) fn relative(from: &str, to: &str) -> Option<String> {
    let shared = names(from)
        .zip(names(to))
        .take_while(|(a, b)| a == b)
        .count();
    if from.starts_with('/') != to.starts_with('/') || names(from).nth(shared) == Some("..") {
        return None;
    }
    let upwards = names(from).skip(shared).map(|_| "..");
    let way: Vec<&str> = upwards.chain(names(to).skip(shared)).collect();
    Some(clean(&way.join("/")))
}

//! Functions of files and their paths. They reach the disk only through the host.

pub(super) mod glob;
pub(super) mod path;

use std::io;
use std::path::Path;

use super::FileKind;
use super::encoding::to_base64;
use super::support::{Outcome, of_strings, past_limit, refuse, reserve, sequence, string};
use crate::{Call, Function, Marks, Type, Value};

pub(super) fn functions() -> Vec<Function> {
    let of_path = |name, body| of_strings(name, &["path"], Type::String, body);
    let reader = |name, returns, body| {
        of_strings(name, &[], returns, body).parameter(string("path").allow_marked())
    };
    vec![
        of_path("abspath", absolute),
        of_path("basename", |call| Ok(path::base(call.string(0)?).into())),
        of_path(
            "dirname",
            |call| Ok(path::directory(call.string(0)?).into()),
        ),
        of_path("pathexpand", |call| Ok(expanded(call)?.into())),
        reader("file", Type::String, |call| {
            marked(call, read_text(call)?.into())
        }),
        reader("filebase64", Type::String, |call| {
            let bytes = read(call)?;
            reserve(bytes.len() / 3 * 4)?;
            marked(call, to_base64(&bytes))
        }),
        reader("fileexists", Type::Bool, exists),
        reader("fileset", Type::set(Type::String), file_set)
            .parameter(string("pattern").allow_marked()),
    ]
}

fn marked(call: &Call<'_>, result: Value) -> Outcome {
    let marks: Marks = call.arguments.iter().map(Value::marks).collect();
    Ok(result.with_marks(marks))
}

/// The path in the first argument, with the home directory for a leading `~`.
fn expanded(call: &Call<'_>) -> Outcome<String> {
    let text = call.string(0)?;
    let Some(rest) = text.strip_prefix('~') else {
        return Ok(text.to_string());
    };
    if !rest.is_empty() && !rest.starts_with(['/', '\\']) {
        return refuse(0, "only your own home directory can be written with ~");
    }
    match call.host().home_directory() {
        Some(home) => Ok(path::join(&home.to_string_lossy(), rest)),
        None => refuse(0, "the home directory is not known"),
    }
}

fn unreadable<T>(path: &str, error: &io::Error) -> Outcome<T> {
    let message = format!("cannot read {path:?}: {error}");
    match error.kind() {
        io::ErrorKind::NotFound => refuse(
            0,
            format!("there is no file {path:?}; it must exist before the run starts"),
        ),
        io::ErrorKind::FileTooLarge | io::ErrorKind::Unsupported => past_limit(0, message),
        _ => refuse(0, message),
    }
}

/// The contents of the file that the first argument names.
pub(super) fn read(call: &Call<'_>) -> Outcome<Vec<u8>> {
    let path = path::clean(&expanded(call)?);
    (call.host().read_file(Path::new(&path))).or_else(|error| unreadable(&path, &error))
}

/// The same piece by piece, for a file of any size.
pub(super) fn scan(call: &Call<'_>, visit: &mut dyn FnMut(&[u8])) -> Outcome<()> {
    let path = path::clean(&expanded(call)?);
    (call.host().scan_file(Path::new(&path), visit)).or_else(|error| unreadable(&path, &error))
}

/// A byte order mark and carriage returns stay in the text, as they do in OpenTofu.
pub(super) fn read_text(call: &Call<'_>) -> Outcome<String> {
    let bytes = read(call)?;
    reserve(bytes.len())?;
    String::from_utf8(bytes).or_else(|_| {
        let path = call.string(0)?;
        refuse(
            0,
            format!("{path:?} is not UTF-8 text; filebase64 reads any file"),
        )
    })
}

fn absolute(call: &Call<'_>) -> Outcome {
    let text = call.string(0)?;
    if text.starts_with('/') {
        return Ok(path::clean(text).into());
    }
    match call.host().working_directory() {
        Ok(directory) => Ok(path::join(&directory.to_string_lossy(), text).into()),
        Err(error) => refuse(0, format!("the working directory is not known: {error}")),
    }
}

fn exists(call: &Call<'_>) -> Outcome {
    let path = path::clean(&expanded(call)?);
    match call.host().file_kind(Path::new(&path)) {
        Ok(kind @ (None | Some(FileKind::File))) => marked(call, kind.is_some().into()),
        Ok(Some(FileKind::Directory)) => refuse(0, format!("{path:?} is a directory")),
        Ok(Some(FileKind::Other)) => refuse(0, format!("{path:?} is not a regular file")),
        Err(error) => unreadable(&path, &error),
    }
}

fn file_set(call: &Call<'_>) -> Outcome {
    let base = path::clean(call.string(0)?);
    let files = call
        .host()
        .find_files(&path::join(&base, call.string(1)?))?;
    let names = files.iter().map(|file| match path::relative(&base, file) {
        Some(name) => Ok(name.into()),
        None => refuse(1, format!("{file:?} cannot be reached from {base:?}")),
    });
    marked(call, sequence(call, names.collect::<Outcome<Vec<_>>>()?))
}

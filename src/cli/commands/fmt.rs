//! `pravo fmt`.

use std::path::Path;

use serde_json::json;

use super::Outcome;
use crate::cli::args::Fmt;
use crate::cli::context::Context;
use crate::cli::error::{CliError, Code};
use crate::files::write_if_changed;

pub fn fmt(context: &Context, args: &Fmt) -> Outcome {
    let root = context.workspace.root();
    let failed = |error| CliError::other(format!("{}: {error}", root.display()));
    let mut names = Vec::new();
    for entry in std::fs::read_dir(root).map_err(failed)? {
        let name = entry
            .map_err(failed)?
            .file_name()
            .to_string_lossy()
            .into_owned();
        if name.ends_with(".cue") && !name.starts_with('.') && !root.join(&name).is_dir() {
            names.push(name);
        }
    }
    names.sort();

    // Nothing is rewritten unless every file parses.
    let (mut changed, mut problems) = (Vec::new(), Vec::new());
    for name in names {
        match reformat(root, &name) {
            Ok(Some(text)) => changed.push((name, text)),
            Ok(None) => {}
            Err(problem) => problems.push(problem),
        }
    }
    if !problems.is_empty() {
        return Err(CliError::new(Code::Specification, problems.join("\n")));
    }
    for (name, text) in &changed {
        if !args.check {
            write_if_changed(&root.join(name), text).map_err(CliError::other)?;
        }
        context.ui.say(name.as_str());
    }
    let names: Vec<&String> = changed.iter().map(|(name, _)| name).collect();
    context.ui.result(&json!({"files": names}));
    Ok(if args.check && !changed.is_empty() {
        Code::Error
    } else {
        Code::Success
    })
}

/// `None` if the file is formatted already.
fn reformat(root: &Path, name: &str) -> Result<Option<String>, String> {
    let shown = format!("./{name}");
    let bytes = std::fs::read(root.join(name)).map_err(|error| format!("{shown}: {error}"))?;
    let source = pravo_cue::decode(&shown, bytes).map_err(|errors| errors.to_string())?;
    let formatted = pravo_cue::format(&shown, &source).map_err(|errors| errors.to_string())?;
    Ok((formatted != source).then_some(formatted))
}

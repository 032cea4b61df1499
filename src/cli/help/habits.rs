//! What to type instead of the commands and flags of OpenTofu that pravo lacks.

use std::ffi::OsString;

use clap::error::{ContextKind, ErrorKind};

const TAGS: &str = "declare a field with @tag(KEY), and pass -t KEY=VALUE";
const SETTINGS: &str = "set $settings.state, which can use tags";

/// Without their dashes.
const FLAGS: [(&str, &str); 2] = [
    ("refresh-only", "run \"pravo drift\""),
    ("input", "pravo asks only for approval"),
];

/// The flags that only an HCL root has a use for.
const HCL_FLAGS: [(&str, &str); 5] = [
    ("var", TAGS),
    ("var-file", TAGS),
    ("backend-config", SETTINGS),
    ("reconfigure", SETTINGS),
    ("workspace", SETTINGS),
];

const COMMANDS: [(&str, &str); 5] = [
    ("refresh", "run \"pravo drift\""),
    ("taint", "run \"pravo apply --replace ADDR\""),
    ("console", "run \"pravo eval -e EXPR\""),
    ("graph", "run \"pravo state graph\""),
    (
        "workspace",
        "pass --workspace NAME, or in CUE use a tag in $settings.state",
    ),
];

pub fn check(arguments: &[OsString]) -> Result<(), clap::Error> {
    let words = arguments.iter().skip(1).map_while(|word| word.to_str());
    for (index, word) in words.take_while(|word| *word != "--").enumerate() {
        let word = word.split_once('=').map_or(word, |(flag, _)| flag);
        let known: &[_] = match index {
            _ if word.starts_with('-') => &FLAGS,
            0 => &COMMANDS,
            _ => &[],
        };
        if let Some((_, advice)) = known
            .iter()
            .find(|(name, _)| *name == word.trim_start_matches('-'))
        {
            let message = format!("pravo has no {word}; {advice}\n");
            return Err(clap::Error::raw(ErrorKind::UnknownArgument, message));
        }
    }
    Ok(())
}

/// Explains `--only` and `--part` where they are refused, since only `apply` has a saved plan.
pub fn explain_selection(arguments: &[OsString], error: clap::Error) -> clap::Error {
    let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string);
    let flag = flag.filter(|flag| flag == "--only" || flag == "--part");
    let command = (arguments.iter()).find(|word| *word == "plan" || *word == "destroy");
    let (Some(flag), Some(command), ErrorKind::UnknownArgument) = (flag, command, error.kind())
    else {
        return error;
    };
    let destroy = if command == "destroy" {
        " --destroy"
    } else {
        ""
    };
    let message = format!(
        "{flag} selects changes of a saved plan: run \"pravo plan{destroy} --out <file>\", then \
         \"pravo apply <file> {flag} ...\". To plan only some resources, use --target\n"
    );
    clap::Error::raw(ErrorKind::UnknownArgument, message)
}

/// Refuses the flags that a CUE root would otherwise pass over.
pub fn check_cue_flags(arguments: &[OsString]) -> Result<(), String> {
    let words = arguments.iter().skip(1).map(|word| word.to_string_lossy());
    for word in words.take_while(|word| word != "--") {
        let flag = word.split('=').next().unwrap_or_default();
        let is_typed = |(name, _): &&(&str, &str)| flag.strip_prefix("--") == Some(name);
        if let Some((_, advice)) = HCL_FLAGS.iter().find(is_typed) {
            return Err(format!("{flag} is for HCL roots; in CUE, {advice}"));
        }
    }
    Ok(())
}

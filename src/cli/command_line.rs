//! The command line as it was typed, in the forms in which it is stored and shown again.

use std::ffi::OsString;
use std::path::Path;

use crate::escape::shell_word;
use crate::redaction::scrub;

/// The command line as the log and plans keep it: without the values of tags, variables and key
/// commands, and without this machine's directories. It also lacks `import_id`, since the id of a
/// password is the password, and the log is never sealed.
pub fn for_the_log(arguments: &[OsString], import_id: Option<&str>) -> String {
    const KEY_COMMAND: &str = "--old-key-command";
    let mut words = vec!["pravo".to_owned()];
    for argument in arguments.iter().skip(1).map(|word| word.to_string_lossy()) {
        // A tag can follow a cluster of short flags or end one, so any KEY=VALUE may be a tag.
        let flag = ["--tag=", "-t=", "--var=", "--backend-config="]
            .into_iter()
            .find(|flag| argument.starts_with(flag));
        let may_be_secret =
            flag.is_some() || !argument.starts_with("--") || argument.starts_with(KEY_COMMAND);
        let flag = flag.unwrap_or_default();
        words.push(match argument[flag.len()..].split_once('=') {
            _ if import_id == Some(&argument) => "...".to_owned(),
            _ if words.last().is_some_and(|last| last == KEY_COMMAND) => "...".to_owned(),
            Some((key, _)) if may_be_secret => format!("{flag}{key}=..."),
            _ => without_directories(&argument),
        });
    }
    words.join(" ")
}

/// The command as a shell would have to be given it. `None` if it holds a secret.
pub fn for_a_shell(arguments: &[OsString]) -> Option<String> {
    let mut words = arguments.iter().skip(1).map(|word| word.to_string_lossy());
    words.try_fold("pravo".to_owned(), |line, word| {
        (scrub(&word) == word).then(|| line + " " + &shell_word(&word))
    })
}

fn without_directories(argument: &str) -> String {
    let flag_end = match argument.split_once('=') {
        Some((flag, _)) if flag.starts_with('-') => flag.len() + 1,
        _ if argument.starts_with("-C") => 2,
        _ => 0,
    };
    let (flag, value) = argument.split_at(flag_end);
    match Path::new(value).file_name() {
        Some(name) if value.starts_with('/') => format!("{flag}.../{}", name.to_string_lossy()),
        _ => argument.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_names_no_tag_value_and_no_directory() {
        let typed = "/bin/pravo -C /home/me/infra plan -t a=1 -tb=2 --tag=c=3=4 --out=/tmp/x.plan d/y \
 -vt e=5 -Ttf=6 --old-key-command seven --old-key-command=eight --var g=9 --var=h=10";
        let arguments: Vec<OsString> = typed.split(' ').map(OsString::from).collect();
        assert_eq!(
            for_the_log(&arguments, None),
            "pravo -C .../infra plan -t a=... -tb=... --tag=c=... --out=.../x.plan d/y \
 -vt e=... -Ttf=... --old-key-command ... --old-key-command=... --var g=... --var=h=..."
        );
    }

    #[test]
    fn the_id_of_an_import_is_left_out_whole() {
        let arguments = ["pravo", "import", "key", "c2VjcmV0=="].map(OsString::from);
        assert_eq!(
            for_the_log(&arguments, Some("c2VjcmV0==")),
            "pravo import key ..."
        );
    }
}

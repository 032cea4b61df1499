//! Who is running which command, where: for plans, locks and the log.

use std::collections::BTreeMap;
use std::path::Path;

use super::environment::variable;
use crate::collect::CollectBTree;
use crate::state::Invocation;
use crate::world::World;

/// `command` is the command line as it may be stored.
pub fn invocation(command: &str, actor: Option<&str>, reason: Option<&str>) -> Invocation {
    let host = hostname();
    Invocation {
        command: one_line(command),
        actor: actor.map_or_else(|| format!("{}@{host}", username()), one_line),
        reason: reason.map(one_line),
        host,
        pid: std::process::id(),
        job: job_link(),
        ..Invocation::default()
    }
}

/// The values of `@tag(KEY,var=NAME)`.
pub fn injected_vars(root: &Path, world: &dyn World) -> BTreeMap<String, String> {
    let in_go = |name: &str| match name {
        "macos" => "darwin".to_owned(),
        "x86_64" => "amd64".to_owned(),
        "aarch64" => "arm64".to_owned(),
        other => other.to_owned(),
    };
    let vars = [
        ("now", world.now().to_string()),
        ("os", in_go(std::env::consts::OS)),
        ("arch", in_go(std::env::consts::ARCH)),
        ("cwd", root.display().to_string()),
        ("username", username()),
        ("hostname", hostname()),
        ("rand", format!("0x{}{}", world.unique(), world.unique())),
    ];
    vars.into_iter()
        .map(|(name, value)| (name.to_owned(), value))
        .collect_btree()
}

fn username() -> String {
    let name = ["USER", "LOGNAME"].into_iter().find_map(variable);
    name.unwrap_or_else(|| format!("uid{}", rustix::process::getuid().as_raw()))
}

fn hostname() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}

fn job_link() -> Option<String> {
    let github = || {
        let (server, repository) = (
            variable("GITHUB_SERVER_URL")?,
            variable("GITHUB_REPOSITORY")?,
        );
        Some(format!(
            "{server}/{repository}/actions/runs/{}",
            variable("GITHUB_RUN_ID")?
        ))
    };
    let others = [
        "CI_JOB_URL",
        "BUILDKITE_BUILD_URL",
        "CIRCLE_BUILD_URL",
        "BUILD_URL",
    ];
    github()
        .or_else(|| others.into_iter().find_map(variable))
        .as_deref()
        .map(one_line)
}

fn one_line(text: &str) -> String {
    text.replace(['\n', '\r'], " ")
}

//! Flags that commands of several families take.

use std::path::PathBuf;

use clap::Args;

use super::values::tag;

#[derive(Args, Default)]
pub struct Tags {
    /// Fill @tag(KEY); repeatable
    #[arg(short = 't', long = "tag", value_name = "KEY=VALUE", value_parser = tag, global = true)]
    pub tags: Vec<(String, String)>,
    /// Fill @tag(KEY,var=NAME) with now, os, arch, cwd, username, hostname or rand
    #[arg(short = 'T', long, global = true)]
    pub inject_vars: bool,
}

#[derive(Args)]
pub struct Reveal {
    /// Print sensitive values instead of masking them
    #[arg(long)]
    pub show_sensitive: bool,
}

#[derive(Args)]
pub struct Locking {
    /// With false, respect no lock and do not probe the store; concurrent writes can be lost
    #[arg(long, value_name = "BOOL", global = true, require_equals = true)]
    pub lock: Option<bool>,
}

#[derive(Args)]
pub struct Mirrors {
    /// Install from this filesystem mirror and ask no registry; repeatable [env: PRAVO_PLUGIN_DIR]
    #[arg(long, value_name = "DIR")]
    pub plugin_dir: Vec<PathBuf>,
    /// Install from this network mirror and ask no registry [env: PRAVO_PROVIDER_MIRROR]
    #[arg(long, value_name = "URL", conflicts_with = "plugin_dir")]
    pub provider_mirror: Option<String>,
}

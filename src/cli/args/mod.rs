//! The command line's grammar.

mod common;
mod planning;
mod root;
mod state;
mod values;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgAction, Args, Parser, Subcommand};
use rustc_hash::FxHashSet;

pub use self::common::{Elsewhere, Locking, Mirrors, Reveal, Tags};
pub use self::planning::{Apply, Applying, Destroy, Drift, Plan, Planning, Scope, Show, Why};
pub use self::root::{Eval, Fmt, Init, Providers, ProvidersCommand, Schema};
pub use self::state::{
    Copy, Diff, ExportTfstate, Gc, Import, ImportTfstate, Locks, Log, OldKeys, Output, Query,
    Recover, Restore, Serve, State, StateCommand, States, Unlock, Verify,
};
pub use self::values::addresses;
use crate::state::TxnId;

/// Infrastructure as code in CUE or HCL, on OpenTofu and Terraform providers.
#[derive(Parser)]
#[command(
    name = "pravo",
    bin_name = "pravo",
    version,
    arg_required_else_help = true
)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Global flags")]
pub struct Global {
    /// Run as if started in DIR
    #[arg(short = 'C', long, global = true, value_name = "DIR")]
    pub chdir: Option<PathBuf>,
    /// Log to standard error; twice adds the providers' own logs
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
    /// Put only JSON on standard output
    #[arg(long, global = true)]
    pub json: bool,
    /// Print no colour
    #[arg(long, global = true)]
    pub no_color: bool,
    /// Who is acting, as a label for plans, locks and the log
    #[arg(long, global = true, env = "PRAVO_ACTOR", hide_env_values = true)]
    pub actor: Option<String>,
    /// Why, as a label for plans, locks and the log
    #[arg(long, global = true, env = "PRAVO_REASON", hide_env_values = true)]
    pub reason: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Install the providers and modules, and write the lock file
    Init(Init),
    /// Write the packages of the installed providers again
    Gen(Tags),
    /// List the providers, print one's schema, or lock them for other platforms
    Providers(Providers),
    /// Check names, types and constraints; a provider's own rules wait for a plan
    Validate(Tags),
    /// Print the specification or one expression, with recorded values filled in
    Eval(Eval),
    /// Format the CUE files of this directory, as "cue fmt" does
    Fmt(Fmt),
    /// Print the definition of a resource type or a data source
    Schema(Schema),
    /// Show what an apply would do, and optionally save it
    Plan(Plan),
    /// Say what a plan would do to some nodes, and for which reasons
    Why(Why),
    /// Read the resources, and mark those that were changed outside pravo
    Drift(Drift),
    /// Plan, ask and apply; or apply a saved plan, whole or in parts
    Apply(Apply),
    /// Destroy every resource in the state, or some
    Destroy(Destroy),
    /// Print a saved plan, and what of it has been applied
    Show(Show),
    /// Print the recorded outputs
    Output(Output),
    /// Record an existing object as a declared resource
    Import(Import),
    /// Inspect the state and its locks
    State(State),
    /// List every state at or below a location, and how each is doing
    States(States),
    /// Show states, locks, plans and resources in a browser; it only reads
    Serve(Serve),
    /// Print the version
    Version,
    /// Print a script that completes pravo's commands in a shell
    Completions {
        /// Which shell
        shell: clap_complete::Shell,
    },
    /// The same as "state unlock --txn ID --force"
    ForceUnlock {
        /// A transaction, as "state locks" prints it
        #[arg(value_name = "ID", value_parser = values::txn)]
        txn: TxnId,
        /// Accepted for scripts written for OpenTofu
        #[arg(long, hide = true)]
        force: bool,
        #[command(flatten)]
        elsewhere: Elsewhere,
        #[command(flatten)]
        tags: Tags,
    },
}

/// Lets long flags be written with one dash, as OpenTofu's are.
pub fn normalise(grammar: &clap::Command, arguments: Vec<OsString>) -> Vec<OsString> {
    fn collect<'a>(command: &'a clap::Command, names: &mut FxHashSet<&'a str>) {
        names.extend(command.get_arguments().filter_map(clap::Arg::get_long));
        command
            .get_subcommands()
            .for_each(|inner| collect(inner, names));
    }
    let mut names = FxHashSet::from_iter(["help", "version"]);
    collect(grammar, &mut names);
    let mut literal = false;
    let normalise = |argument: OsString| {
        literal |= argument == "--";
        let flag = argument.to_str().and_then(|text| text.strip_prefix('-'));
        match flag
            .filter(|flag| !literal && flag.split('=').next().is_some_and(|n| names.contains(n)))
        {
            Some(flag) => format!("--{flag}").into(),
            None => argument,
        }
    };
    arguments.into_iter().map(normalise).collect()
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_grammar_is_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn long_flags_take_one_dash() {
        let typed = ["pravo", "-refresh=all", "-out", "-vv", "-t", "--", "-full"];
        let meant = [
            "pravo",
            "--refresh=all",
            "--out",
            "-vv",
            "-t",
            "--",
            "-full",
        ];
        let typed = typed.map(OsString::from).into();
        assert_eq!(normalise(&Cli::command(), typed), meant);
    }
}

//! Commands, rendering, signals and exit codes.

mod args;
mod command_line;
mod commands;
mod context;
mod downloads;
mod environment;
mod error;
mod events;
mod help;
mod identity;
mod logging;
mod notices;
mod progress;
mod render;
mod signals;
mod terminal;
mod threads;
mod ui;

use std::ffi::OsString;
use std::process::ExitCode;
use std::rc::Rc;

use clap::{ColorChoice, CommandFactory};

use self::context::Context;
use self::error::{CliError, Code};
use self::threads::Threads;
use self::ui::{Style, Ui};
use crate::graph::Language;

/// The evaluator recurses as deep as a specification nests. Untouched pages cost nothing.
const STACK_SIZE: usize = 256 << 20;

/// Runs one command line, program name first, and returns its exit code.
///
/// It changes the working directory for `-C` and handles signals, so it expects to own the process.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let arguments = Vec::from_iter(arguments);
    let thread = std::thread::Builder::new().stack_size(STACK_SIZE);
    let code = match thread.spawn(move || run_here(arguments)) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| {
            pravo_providers::kill_all();
            std::panic::resume_unwind(panic)
        }),
        Err(error) => {
            Ui::new(Style::default()).report(&CliError::other(format!("cannot start: {error}")))
        }
    };
    pravo_providers::kill_all();
    ExitCode::from(code as u8)
}

fn run_here(arguments: Vec<OsString>) -> Code {
    // Building the grammar takes a noticeable part of a small plan, so it is done once.
    let grammar = args::Cli::command();
    let arguments = &args::normalise(&grammar, arguments)[..];
    let has = |flag: &str| arguments.iter().any(|argument| argument == flag);
    let colour = if has("--no-color") {
        ColorChoice::Never
    } else {
        ColorChoice::Auto
    };
    let cli = match help::parse(grammar, arguments, colour) {
        Ok(cli) => cli,
        Err(error) => {
            let ui = Ui::new(Style {
                json: has("--json"),
                no_colour: colour == ColorChoice::Never,
            });
            return ui.finish(ui.report_usage(&error));
        }
    };
    let ui = Rc::new(Ui::new(Style {
        json: cli.global.json,
        no_colour: cli.global.no_color,
    }));
    let outcome = (|| {
        let threads = Threads::start();
        let threads = threads.map_err(|error| CliError::other(format!("cannot start: {error}")))?;
        let level = logging::start(cli.global.verbose);
        let context = Context::new(&cli, arguments, ui.clone(), level, threads.own())?;
        if Language::of(context.workspace.root()) == Language::Cue {
            help::check_cue_flags(arguments).map_err(CliError::other)?;
        }
        threads.run(async {
            tokio::select! {
                biased;
                outcome = commands::dispatch(&context, cli.command) => outcome,
                never = ui.show_progress() => match never {},
            }
        })
    })();
    ui.finish(outcome.unwrap_or_else(|error| ui.report(&error)))
}

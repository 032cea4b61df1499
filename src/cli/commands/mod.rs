//! One module for each command, or family of commands.

mod about;
mod apply;
mod copy;
mod drift;
mod edit;
mod eval;
mod fmt;
mod import;
mod import_tfstate;
mod init;
mod locks;
mod output;
mod plan;
mod providers;
mod query;
mod record;
mod recover;
mod rekey;
mod schema;
mod show;
mod state;
mod summary;
mod why;

use super::args::{Command, Locking, Reveal, Unlock};
use super::context::Context;
use super::error::{CliError, Code};
use crate::plan::masking::Secrets;
use crate::state::{Access, State};

type Outcome = Result<Code, CliError>;

pub async fn dispatch(context: &Context, command: Command) -> Outcome {
    match command {
        Command::Init(args) => init::init(context, &args).await,
        Command::Gen(tags) => init::generate(context, &tags).await,
        Command::Providers(args) => providers::providers(context, &args).await,
        Command::Validate(tags) => eval::validate(context, &tags),
        Command::Eval(args) => eval::eval(context, &args).await,
        Command::Fmt(args) => fmt::fmt(context, &args),
        Command::Schema(args) => schema::schema(context, &args).await,
        Command::Plan(args) => plan::plan(context, &args).await,
        Command::Why(args) => why::why(context, &args).await,
        Command::Drift(args) => drift::drift(context, &args).await,
        Command::Apply(args) => apply::apply(context, &args).await,
        Command::Destroy(args) => apply::destroy(context, &args).await,
        Command::Show(args) => show::show(context, &args).await,
        Command::Output(args) => output::output(context, &args).await,
        Command::ForceUnlock { txn, tags, .. } => {
            let args = Unlock {
                addr: None,
                txn: Some(txn),
                stale: false,
                force: true,
            };
            locks::unlock(
                context,
                &context.state(&tags, Access::LocksOnly).await?,
                &args,
            )
            .await?;
            Ok(Code::Success)
        }
        Command::Version => about::version(context),
        Command::Completions { shell } => about::completions(context, shell),
        Command::Import(args) => import::import(context, &args).await,
        Command::State(args) => state::state(context, &args).await,
    }
}

impl Locking {
    fn apply_to(&self, context: &Context, state: State) -> State {
        if self.lock != Some(false) {
            return state;
        }
        context.ui.warn(
            "--lock=false: no lock is respected and no write is conditional, \
             so a command that runs beside this one can lose its results",
        );
        state.without_locks()
    }
}

impl Reveal {
    fn secrets(&self) -> Secrets {
        if self.show_sensitive {
            Secrets::Shown
        } else {
            Secrets::Masked
        }
    }
}

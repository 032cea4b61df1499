//! `pravo apply` and `pravo destroy`.

use serde_json::json;

use super::summary::summarise;
use super::{Outcome, plan};
use crate::apply::{Portion, Report};
use crate::cli::args::{Apply, Applying, Destroy, Planning, Scope, addresses};
use crate::cli::command_line;
use crate::cli::context::Context;
use crate::cli::error::{CliError, Code};
use crate::cli::render::{Words, plan_text};
use crate::cli::ui::Reply;
use crate::plan::document::Document;
use crate::plan::masking::Secrets;
use crate::plan::{Marks, Plan};
use crate::policy::PolicyError;
use crate::time::show_time;
use crate::workspace::{
    ApplyRequest, Approval, Decision, PlanRequest, Reviewer, SavedApplyRequest,
};

pub async fn apply(context: &Context, args: &Apply) -> Outcome {
    let needs_file = |flag: &str| {
        Err(CliError::other(format!(
            "{flag} selects changes of a saved plan: run \"pravo plan --out <file>\", \
             then \"pravo apply <file> {flag} ...\""
        )))
    };
    match &args.file {
        Some(name) => apply_saved(context, name, args).await,
        None if !args.planning.policy.is_empty() => Err(PolicyError::NoPlanFile.into()),
        None if !args.only.is_empty() => needs_file("--only"),
        None if args.part.is_some() => needs_file("--part"),
        None => {
            let request = plan::request(context, &args.planning, &args.scope)?;
            plan_and_apply(context, &request, &args.planning, &args.applying).await
        }
    }
}

pub async fn destroy(context: &Context, args: &Destroy) -> Outcome {
    let mut request = plan::request(context, &args.planning, &Scope::default())?;
    request.options.destroy = true;
    plan_and_apply(context, &request, &args.planning, &args.applying).await
}

async fn plan_and_apply(
    context: &Context,
    plan: &PlanRequest,
    planning: &Planning,
    applying: &Applying,
) -> Outcome {
    let request = request(applying);
    let reviewer = Prompt {
        context,
        secrets: planning.reveal.secrets(),
        approval: &request.approval,
    };
    let with_new_inputs = || PlanRequest {
        inputs: context.inputs(&planning.tags),
        ..plan.clone()
    };
    let applying = context
        .workspace
        .plan_and_apply(with_new_inputs, &request, &reviewer);
    Ok(match applying.await? {
        Decision::Applied => Code::Success,
        Decision::Declined => Code::Error,
    })
}

async fn apply_saved(context: &Context, name: &str, args: &Apply) -> Outcome {
    refuse_planning_flags(args)?;
    let saved = SavedApplyRequest {
        file: name.to_owned(),
        inputs: context.inputs(&args.planning.tags),
        portion: match args.part {
            Some((index, count)) => Portion::Part { index, count },
            None if args.only.is_empty() => Portion::All,
            None => Portion::Only(addresses(&args.only)?),
        },
        parallelism: args.planning.parallelism,
        policies: args.planning.policy.clone(),
        rebase: args.rebase,
    };
    let request = request(&args.applying);
    let applied = |plan: &Plan, report: &Report| summarise(&context.ui, plan, report, Some(name));
    context
        .workspace
        .apply_saved(&saved, &request, applied)
        .await?;
    Ok(Code::Success)
}

fn request(applying: &Applying) -> ApplyRequest {
    ApplyRequest {
        approval: match &applying.check {
            Some(hash) => Approval::ForHash(hash.clone()),
            None if applying.auto_approve => Approval::Given,
            None => Approval::Ask,
        },
        lock_mode: applying.locking.mode(),
        lock_timeout: applying.lock_timeout.unwrap_or_default(),
    }
}

fn refuse_planning_flags(args: &Apply) -> Result<(), CliError> {
    const DECIDED: &str = "that is decided when the plan is made";
    const SELECTS: &str = "that is decided when the plan is made; --only selects among its changes";
    const CARRIED: &str = "the plan carries its own tags";
    let tags = &args.planning.tags;
    let flags = [
        (args.planning.refresh.is_some(), "--refresh", DECIDED),
        (args.scope.full, "--full", DECIDED),
        (!args.scope.replace.is_empty(), "--replace", DECIDED),
        (!args.planning.target.is_empty(), "--target", SELECTS),
        (!args.planning.exclude.is_empty(), "--exclude", SELECTS),
        (!tags.tags.is_empty(), "-t (--tag)", CARRIED),
        (tags.inject_vars, "-T (--inject-vars)", CARRIED),
    ];
    match flags.into_iter().find(|(given, ..)| *given) {
        Some((_, flag, why)) => Err(CliError::other(format!(
            "{flag} cannot be used with a plan file: {why}"
        ))),
        None => Ok(()),
    }
}

/// Shows a plan on standard output, and reads the answer from standard input.
struct Prompt<'a> {
    context: &'a Context,
    secrets: Secrets,
    approval: &'a Approval,
}

impl Reviewer for Prompt<'_> {
    fn show(&self, plan: &Plan) {
        let (ui, unmarked) = (&self.context.ui, Marks::default());
        if !ui.json {
            return ui.say(plan_text(plan, &unmarked, self.secrets));
        }
        let document = Document::new(plan, &unmarked, self.secrets, &Words);
        // With no approval the command ends here, so the plan is its result and not an event.
        if matches!(self.approval, Approval::Ask) {
            return ui.print_json(&document);
        }
        let time = show_time(self.context.workspace.world().now());
        ui.print_json(
            &json!({"time": time, "kind": "plan", "phase": "done", "txn": "", "plan": document}),
        );
    }

    fn can_be_asked(&self) -> bool {
        !self.context.ui.json
    }

    async fn approves(&self, plan: &Plan) -> bool {
        let ui = &self.context.ui;
        let (question, what) = match (plan.destroy, &plan.limit) {
            (true, None) => ("Do you really want to destroy all resources?", "destroy"),
            (true, Some(_)) => ("Do you really want to destroy these resources?", "destroy"),
            (false, _) => ("Do you want to perform these actions?", "apply"),
        };
        let reply = ui.confirm(question).await;
        if reply != Reply::Yes {
            ui.cancelled(what);
        }
        if reply == Reply::EndOfInput {
            let (typed, hash) = (
                command_line::for_a_shell(&self.context.arguments),
                plan.hash(),
            );
            ui.say(
                "There was no answer. Once this plan is approved, this applies it and no other:",
            );
            ui.say(match typed {
                Some(typed) => format!("{typed} --check {hash}"),
                None => format!("the same command with --check {hash}"),
            });
        }
        reply == Reply::Yes
    }

    fn applied(&self, plan: &Plan, report: &Report) {
        summarise(&self.context.ui, plan, report, None);
    }

    /// The prompt has left the cursor in the middle of its line.
    fn interrupted(&self) {
        self.context.ui.say("");
    }
}

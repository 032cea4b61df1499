//! `pravo init` and `pravo gen`.

use serde_json::{Map, json};

use super::Outcome;
use crate::cli::args::{Init, Tags};
use crate::cli::context::Context;
use crate::cli::error::Code;
use crate::cli::ui::Ui;
use crate::frontend::cue::Generated;
use crate::install::Versions;
use crate::workspace::{Notice, Operator};

pub async fn init(context: &Context, args: &Init) -> Outcome {
    let ui = &context.ui;
    let files = context.files(&args.tags);
    let scan = files.scan()?;
    if scan.lacks_packages {
        ui.say(
            "Configuration does not load yet; generating schemas for the declared providers first.",
        );
    }
    let versions = if args.upgrade {
        Versions::Newest
    } else {
        Versions::Locked
    };
    let installing = args.mirrors.run(context, async |setup| {
        files.init(setup, &scan.requirements, versions).await
    });
    let initialised = installing.await?;
    for warning in &initialised.warnings {
        ui.notice(Notice::Install(warning));
    }
    report(ui, &initialised.generated);
    ui.say("\npravo has been initialised. Run \"pravo plan\" to see what it would do.");
    Ok(Code::Success)
}

pub async fn generate(context: &Context, tags: &Tags) -> Outcome {
    let files = context.files(tags);
    let requirements = files.scan()?.requirements;
    let generated = files
        .generate(context.workspace.setup(), requirements)
        .await?;
    report(&context.ui, &generated);
    context.ui.end_section();
    context.ui.say("The packages are up to date.");
    Ok(Code::Success)
}

fn report(ui: &Ui, Generated { created, providers }: &Generated) {
    if ui.json {
        let versions = providers
            .iter()
            .map(|(source, version)| (source.to_string(), json!(version)));
        ui.print_json(&json!({"providers": versions.collect::<Map<_, _>>()}));
    }
    if let Some(file) = created {
        ui.say(format!("Created {file}"));
    }
    if !providers.is_empty() {
        ui.say("Providers:");
    }
    for (source, version) in providers {
        ui.say(format!("  {} {version}", source.short()));
    }
}

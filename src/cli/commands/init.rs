//! `pravo init` and `pravo gen`.

use serde_json::{Map, json};

use super::Outcome;
use crate::cli::args::{Init, Tags};
use crate::cli::context::Context;
use crate::cli::error::Code;
use crate::cli::ui::Ui;
use crate::install::{self, Generated, Requirements};

pub async fn init(context: &Context, args: &Init) -> Outcome {
    let ui = &context.ui;
    let requirements = Requirements::scan(&context.root, &context.load_options(&args.tags))?;
    if context.lacks_packages(&requirements) {
        ui.say(
            "Configuration does not load yet; generating schemas for the declared providers first.",
        );
    }
    let installing = args.mirrors.run(context, async |setup| {
        install::init(setup, &requirements, args.upgrade).await
    });
    let initialised = installing.await?;
    for warning in &initialised.warnings {
        ui.warn(warning);
    }
    report(ui, &initialised.generated);
    ui.say("\npravo has been initialised. Run \"pravo plan\" to see what it would do.");
    Ok(Code::Success)
}

pub async fn generate(context: &Context, tags: &Tags) -> Outcome {
    let requirements = Requirements::scan(&context.root, &context.load_options(tags))?;
    let generated = install::generate(&context.setup, requirements).await?;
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

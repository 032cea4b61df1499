//! A plan as text.

use super::count;
use super::diff::{Diff, Sides};
use crate::plan::document::Summary;
use crate::plan::masking::Secrets;
use crate::plan::{Action, Change, Marks, OutputChange, Plan, RefreshMode};
use crate::redaction::scrub;
use crate::runtime::{parse_paths, value_of};
use crate::state::Record;

/// The sections of a plan's text.
pub(super) struct PlanText {
    /// Each with whether it destroys something.
    pub changes: Vec<(bool, String)>,
    pub outputs: Vec<String>,
    pub verdict: String,
    pub notes: Vec<String>,
}

pub fn plan_text(plan: &Plan, applied: &Marks, secrets: Secrets) -> String {
    let PlanText {
        changes,
        outputs,
        verdict,
        notes,
    } = describe(plan, applied, secrets);
    let mut sections = Vec::new();
    if !changes.is_empty() {
        sections.push("pravo will perform the following actions:".to_owned());
    }
    sections.extend(changes.into_iter().map(|(_, text)| text));
    if !outputs.is_empty() {
        sections.push(format!("Changes to outputs:\n{}", outputs.join("\n")));
    }
    sections.push(verdict);
    sections.extend(notes);
    sections.join("\n\n")
}

pub(super) fn describe(plan: &Plan, applied: &Marks, secrets: Secrets) -> PlanText {
    let mut changes = Vec::new();
    for change in plan.changes.values().filter(|change| change.is_shown()) {
        let mark = applied.changes.get(&change.addr);
        let mark = mark
            .map(|txn| format!(" (already applied in txn {txn})"))
            .unwrap_or_default();
        changes.extend(change_text(change, &mark, secrets).map(|text| (change.destroys(), text)));
        let deposed = change.deposed.iter();
        changes.extend(deposed.map(|old| (true, deposed_text(change, old, &mark, secrets))));
    }
    let hints = plan.hints.iter().map(|hint| format!("Hint: {hint}"));
    let warnings = plan
        .warnings
        .iter()
        .map(|warning| format!("Warning: {warning}"));
    let outputs = plan.outputs.iter();
    PlanText {
        changes,
        outputs: outputs
            .filter_map(|(name, output)| output_text(name, output, secrets))
            .collect(),
        verdict: format!("{}\n{}", verdict(plan), graph_line(plan)),
        notes: hints.chain(warnings).collect(),
    }
}

fn change_text(change: &Change, mark: &str, secrets: Secrets) -> Option<String> {
    let Change {
        addr, type_name, ..
    } = change;
    let import = (change.import.as_deref()).map(|id| {
        format!(
            "  # {addr} will be imported from id {}",
            pravo_cue::quote(&scrub(id))
        )
    });
    let moved =
        (change.moved_from.as_ref()).map(|from| format!("  # {from} will be moved to {addr}"));
    let mut lines: Vec<String> = moved.into_iter().chain(import).collect();
    let (fate, marker) = match change.action {
        Action::NoOp => return lines.pop().map(|line| line + mark),
        Action::Read if !change.is_deferred() => return lines.pop().map(|line| line + mark),
        Action::Create => ("will be created", "+"),
        Action::Read => (
            "will be read (configuration depends on values known after apply)",
            "<=",
        ),
        Action::Update => ("will be updated in-place", "~"),
        Action::Replace if change.create_before_destroy => ("must be replaced", "+/-"),
        Action::Replace => ("must be replaced", "-/+"),
        Action::Delete => ("will be destroyed", "-"),
    };
    lines.push(format!("  # {addr} ({type_name}) {fate}{mark}"));
    lines.extend(circumstance(change).map(|text| format!("    # ({text})")));

    let (masked, forcing) = (
        change.masked(secrets),
        parse_paths(&change.requires_replace),
    );
    let mut diff = Diff::new(&masked, &forcing);
    match change.sides() {
        (Some(before), Some(after)) => diff.add(addr, Sides::Both(&before, after)),
        (Some(before), None) => diff.add(addr, Sides::One("-", &before)),
        (None, Some(after)) => diff.add(addr, Sides::One("+", after)),
        (None, None) => {}
    }
    lines.push(diff.marked(marker));
    Some(lines.join("\n"))
}

/// Why, where the diff cannot show it.
fn circumstance(change: &Change) -> Option<&'static str> {
    match change.prior.as_ref()? {
        prior if prior.gone => Some("it no longer exists"),
        prior if prior.tainted => Some("its creation did not finish"),
        _ if change.forced => Some("replacement requested"),
        prior if prior.drifted_at.is_some() => Some("it was changed outside pravo"),
        _ => None,
    }
}

fn deposed_text(change: &Change, old: &Record, mark: &str, secrets: Secrets) -> String {
    let (addr, type_name, masked) = (&change.addr, &old.type_name, secrets.paths(&old.sensitive));
    let mut diff = Diff::new(&masked, &[]);
    diff.add(addr, Sides::One("-", &value_of(&old.object)));
    let body = diff.marked("-");
    format!("  # {addr} ({type_name}): a previous instance will be destroyed{mark}\n{body}")
}

fn output_text(name: &str, output: &OutputChange, secrets: Secrets) -> Option<String> {
    let (marker, sides) = match (&output.before, &output.after) {
        _ if output.action == Action::NoOp => return None,
        (Some(before), Some(after)) => ("~", Sides::Both(before, after)),
        (Some(before), None) => ("-", Sides::One("-", before)),
        (None, after) => ("+", Sides::One("+", after.as_ref()?)),
    };
    let masked = secrets.whole(output.sensitive);
    let mut diff = Diff::new(&masked, &[]);
    diff.add(name, sides);
    Some(diff.marked(marker))
}

fn verdict(plan: &Plan) -> String {
    const MATCHES_STATE: &str = "No changes. The specification matches the state.";
    let not_read = plan.stats.not_read;
    if plan.has_effects() {
        let Summary {
            add,
            change,
            destroy,
            ..
        } = Summary::of(plan);
        format!("Plan: {add} to add, {change} to change, {destroy} to destroy.")
    } else if plan.destroy {
        "No changes. The state has nothing to destroy.".to_owned()
    } else if plan.refresh == RefreshMode::False && not_read + plan.stats.fresh > 0 {
        format!("{MATCHES_STATE}\nNothing was read from the infrastructure.")
    } else if not_read > 0 {
        let (were, them) = if not_read == 1 {
            ("was", "it")
        } else {
            ("were", "them")
        };
        format!(
            "{MATCHES_STATE}\n{} {were} not read; run pravo drift to compare {them} with the \
             infrastructure.",
            count(not_read, "record")
        )
    } else {
        "No changes. Your infrastructure matches the configuration.".to_owned()
    }
}

fn graph_line(plan: &Plan) -> String {
    let stats = &plan.stats;
    let reads = usize::from(plan.refresh != RefreshMode::False);
    let counts = [
        (stats.skipped, "unchanged and skipped"),
        (stats.removed, "removed from the specification"),
        (stats.refreshed, "refreshed"),
        (stats.drifted, "drifted"),
        (stats.fresh * reads, "within refresh age"),
        (stats.not_read * reads, "not read"),
        (stats.opened, "ephemeral opened"),
        (stats.called, "functions called"),
        (stats.imported, "imported"),
        (stats.moved, "moved"),
    ];
    let mut line = if plan.destroy {
        format!("Graph: {} in state", count(stats.total, "resource"))
    } else {
        format!("Graph: planned {} of {}", stats.reached, stats.total)
    };
    let counts = counts.iter().filter(|(number, _)| *number > 0);
    line.extend(counts.map(|(number, what)| format!(", {number} {what}")));
    line + "."
}

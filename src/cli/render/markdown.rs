//! A plan as a pull request comment.
//!
//! Everything that a specification, a provider or a label can influence stands inside a fenced
//! block, whose fence is longer than any run of backticks in it.

use super::count;
use super::plan::{PlanText, describe};
use crate::plan::masking::Secrets;
use crate::plan::{Marks, Plan};

/// GitHub takes 65,536 characters. The rest is room for what a pipeline adds around it.
const MOST_BYTES: usize = 60_000;

/// For each of the two short blocks, so that the changes always get most of the room.
const MOST_BYTES_OF_NOTES: usize = 6_000;

/// `heading` says who made the plan, and whether it is stale.
pub fn plan_markdown(plan: &Plan, applied: &Marks, secrets: Secrets, heading: &[String]) -> String {
    let PlanText {
        changes,
        outputs,
        verdict,
        notes,
    } = describe(plan, applied, secrets);
    let (title, counts) = verdict.split_once('\n').unwrap_or((&verdict, ""));
    let mut text = format!(
        "### {title}\n\n{}\n\nPlan hash: `{}`\n",
        counts.replace('\n', " "),
        plan.hash()
    );
    text += &block("text", heading, MOST_BYTES_OF_NOTES, "line");
    text += &block("text", &notes, MOST_BYTES_OF_NOTES, "note");

    // When not all fit, what destroys something must not be what is left out.
    let mut sections: Vec<(bool, String)> = changes
        .into_iter()
        .map(|(destroys, text)| (!destroys, text))
        .collect();
    sections.sort_by_key(|(harmless, _)| *harmless);
    let sections = sections.into_iter().map(|(_, text)| text).chain(outputs);
    let sections: Vec<String> = sections.map(|section| markers_first(&section)).collect();
    text += &block("diff", &sections, MOST_BYTES - text.len(), "change");
    text.trim_end().to_owned()
}

/// As many `sections` as fit in `room`, and a count of the rest.
fn block(language: &str, sections: &[String], room: usize, noun: &str) -> String {
    const LONGEST_LINE: usize = 400;
    const OVERHEAD: usize = 2 * LONGEST_LINE + 200;
    let (mut body, mut left_out) = (String::new(), 0);
    for section in sections {
        let shorten = |line: &str| {
            // Escaping comes first, since it makes text longer.
            let line = super::harmless(line);
            let kept = &line[..line.floor_char_boundary(LONGEST_LINE)];
            format!(
                "{kept}{}\n",
                if kept.len() < line.len() { "..." } else { "" }
            )
        };
        let mut lines: String = section.lines().map(shorten).collect();
        if body.len() + lines.len() + OVERHEAD > room {
            lines = section.lines().next().map(shorten).unwrap_or_default();
            left_out += 1;
        }
        if body.len() + lines.len() + OVERHEAD <= room {
            body += &lines;
        }
    }
    if sections.is_empty() {
        return String::new();
    }
    let longest_run = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    let mut text = format!("\n{fence}{language}\n{body}{fence}\n");
    if left_out > 0 {
        text += &format!(
            "\n**Cut short or left out: {}.** `pravo show` prints all.\n",
            count(left_out, noun)
        );
    }
    text
}

/// A diff is coloured by its first column.
fn markers_first(section: &str) -> String {
    let line = |line: &str| match line.get(..3) {
        Some("  +") => format!("+  {}", &line[3..]),
        Some("  -") => format!("-  {}", &line[3..]),
        Some("  ~") => format!("!  {}", &line[3..]),
        _ => line.to_owned(),
    };
    section.lines().map(line).collect::<Vec<_>>().join("\n")
}

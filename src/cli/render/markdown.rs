//! A plan as a pull request comment.
//!
//! Everything that a specification, a provider or a label can influence stands inside a fenced
//! block, whose fence is longer than any run of backticks in it.

use super::plan::{PlanText, describe};
use super::{Line, count};
use crate::plan::masking::Secrets;
use crate::plan::{Marks, Plan};

/// GitHub takes 65,536 characters. The rest is room for what a pipeline adds around it.
const MOST_BYTES: usize = 60_000;

/// The room for the heading, and again for the notes, so that the changes always get most of it.
const MOST_BYTES_OF_NOTES: usize = 6_000;

/// `heading` says who made the plan, and whether it is stale.
pub fn plan_markdown(plan: &Plan, applied: &Marks, secrets: Secrets, heading: &[Line]) -> String {
    let PlanText {
        mut changes,
        outputs,
        verdict,
        details,
        notes,
    } = describe(plan, applied, secrets);
    let (details, hash) = (details.join(" "), plan.hash());
    let mut text = format!("### {verdict}\n\n{details}\n\nPlan hash: `{hash}`\n");
    for (lines, noun) in [(heading, "line"), (&notes, "note")] {
        let lines: Vec<String> = lines.iter().map(Line::to_string).collect();
        text += &block("text", &lines, MOST_BYTES_OF_NOTES, noun);
    }
    // When not all fit, what destroys something must not be what is left out.
    changes.sort_by_key(|section| !section.destroys);
    let sections = changes
        .into_iter()
        .map(|section| section.text)
        .chain(outputs);
    let sections: Vec<String> = sections.map(|text| text.with_markers_first()).collect();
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

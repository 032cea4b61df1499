//! Markdown tables, printed a row at a time.

use std::io::{self, Write};

use crate::measure::Measurement;

/// Stands for a figure that was not measured.
const ABSENT: &str = "-";

pub fn header(out: &mut dyn Write, columns: &[&str]) -> io::Result<()> {
    writeln!(out, "\n| {} |", columns.join(" | "))?;
    writeln!(out, "|{}", "---|".repeat(columns.len()))
}

pub fn row(out: &mut dyn Write, cells: &[String]) -> io::Result<()> {
    writeln!(out, "| {} |", cells.join(" | "))
}

fn or_absent(cell: Option<String>) -> String {
    cell.unwrap_or_else(|| ABSENT.to_owned())
}

/// About three digits.
fn rounded(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0].iter().filter(|limit| value < **limit);
    format!("{value:.*}", decimals.count())
}

pub fn time(run: Option<Measurement>) -> String {
    or_absent(run.map(|run| format!("{} s", rounded(run.elapsed.as_secs_f64()))))
}

pub fn bytes(count: Option<u64>) -> String {
    or_absent(count.map(|count| match count {
        ..1_000 => format!("{count} B"),
        1_000..1_000_000 => format!("{} kB", rounded(count as f64 / 1e3)),
        _ => format!("{} MB", rounded(count as f64 / 1e6)),
    }))
}

pub fn count(count: Option<u64>) -> String {
    or_absent(count.map(|count| count.to_string()))
}

pub fn memory(run: Option<Measurement>) -> String {
    bytes(run.and_then(|run| run.peak_bytes))
}

pub fn tree_memory(run: Option<Measurement>) -> String {
    bytes(run.and_then(|run| run.tree_peak_bytes))
}

/// How many times the second is the first.
pub fn ratio([first, second]: [Option<f64>; 2]) -> String {
    or_absent((first.zip(second)).map(|(first, second)| format!("{:.1}x", second / first)))
}

pub fn time_ratio(runs: [Option<Measurement>; 2]) -> String {
    ratio(runs.map(|run| Some(run?.elapsed.as_secs_f64())))
}

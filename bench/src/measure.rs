//! The time and the memory of one run of a program, and of several.

use std::fs;
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use pravo_harness::Process;
use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use crate::error::Error;
use crate::latency::Traffic;

const SAMPLING: Duration = Duration::from_millis(5);
/// A look at the whole tree reads many files, so only one sample in this many takes it.
const SAMPLES_PER_TREE: usize = 10;
const LINES_IN_AN_ERROR: usize = 30;

pub const METHOD: &str = "Times are medians, from start to exit. Memory is the highest resident \
    size of the tool's own process in any run (VmHWM, read every 5 ms, on Linux only). With \
    providers, it is the highest sum over that process and its descendants (VmRSS, read every 50 \
    ms). Neither counts the store.";

#[derive(Clone, Copy)]
pub struct Measurement {
    pub elapsed: Duration,
    pub peak_bytes: Option<u64>,
    pub tree_peak_bytes: Option<u64>,
    pub traffic: Option<Traffic>,
}

/// Runs `command`, which must succeed and print `expected`.
pub fn measure(command: &mut Command, expected: &str) -> Result<Measurement, Error> {
    let started = Instant::now();
    let process = Process::spawn(command);
    let id = process.id();
    let (running, ended) = mpsc::channel::<()>();
    // The peak that the kernel reports at exit would be a provider's, if that were larger.
    let sampler = thread::spawn(move || {
        let (mut peak, mut tree_peak, mut samples) = (None, None, 0_usize);
        while ended.recv_timeout(SAMPLING) == Err(RecvTimeoutError::Timeout) {
            peak = peak.max(status_bytes(id, "VmHWM:"));
            samples += 1;
            if samples.is_multiple_of(SAMPLES_PER_TREE) {
                tree_peak = tree_peak.max(resident_bytes_of_tree(id));
            }
        }
        (peak, tree_peak.max(peak))
    });
    wait_without_reaping(id);
    let elapsed = started.elapsed();
    drop(running);
    let (peak_bytes, tree_peak_bytes) = sampler.join().expect("the sampler does not panic");

    let outcome = process.finish();
    if outcome.status.success() && outcome.stdout.contains(expected) {
        return Ok(Measurement {
            elapsed,
            peak_bytes,
            tree_peak_bytes,
            traffic: None,
        });
    }
    let lines: Vec<_> = (outcome.stdout.lines().chain(outcome.stderr.lines())).collect();
    let arguments: Vec<_> = command.get_args().collect();
    Err(Error::WrongOutcome {
        command: format!("{} {arguments:?}", command.get_program().display()),
        expected: expected.to_owned(),
        status: outcome.status,
        tail: lines[lines.len().saturating_sub(LINES_IN_AN_ERROR)..].join("\n"),
    })
}

/// The harness's own wait polls, and has a deadline that is meant for tests.
fn wait_without_reaping(id: u32) {
    let pid = Pid::from_raw(id.cast_signed()).expect("a process id is positive");
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    retry_on_intr(|| waitid(WaitId::Pid(pid), options)).expect("the process is our child");
}

/// Linux lists a child under the thread that started it.
fn resident_bytes_of_tree(id: u32) -> Option<u64> {
    let mut total = status_bytes(id, "VmRSS:")?;
    for thread in fs::read_dir(format!("/proc/{id}/task")).ok()?.flatten() {
        let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        let children = children.split_whitespace().flat_map(str::parse);
        total += children.filter_map(resident_bytes_of_tree).sum::<u64>();
    }
    Some(total)
}

fn status_bytes(id: u32, field: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
    let (_, rest) = status.split_once(field)?;
    let kibibytes: u64 = rest.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024)
}

/// The median time and traffic of some runs, and their highest memory.
pub fn summarise(runs: &[Measurement]) -> Option<Measurement> {
    let median_of =
        |count: fn(Traffic) -> u64| median(runs.iter().filter_map(|run| run.traffic.map(count)));
    let traffic = || {
        Some(Traffic {
            requests: median_of(|traffic| traffic.requests)?,
            bytes_up: median_of(|traffic| traffic.bytes_up)?,
            bytes_down: median_of(|traffic| traffic.bytes_down)?,
        })
    };
    let microseconds = median(runs.iter().map(|run| run.elapsed.as_micros() as u64))?;
    Some(Measurement {
        elapsed: Duration::from_micros(microseconds),
        peak_bytes: runs.iter().filter_map(|run| run.peak_bytes).max(),
        tree_peak_bytes: runs.iter().filter_map(|run| run.tree_peak_bytes).max(),
        traffic: traffic(),
    })
}

fn median(values: impl Iterator<Item = u64>) -> Option<u64> {
    let mut values: Vec<u64> = values.collect();
    values.sort_unstable();
    let upper = *values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_of_an_even_number_is_between_the_middle_two() {
        assert_eq!(median([9, 1, 4].into_iter()), Some(4));
        assert_eq!(median([9, 1, 4, 2].into_iter()), Some(3));
        assert_eq!(median([].into_iter()), None);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn the_memory_of_children_counts_in_the_tree() {
        let script = "sleep 1 & sleep 1 & sleep 1 & sleep 1 & wait";
        let run = measure(Command::new("sh").args(["-c", script]), "").unwrap();
        assert!(run.tree_peak_bytes.unwrap() > 2 * run.peak_bytes.unwrap());
    }

    #[test]
    fn a_run_with_the_wrong_outcome_is_not_a_measurement() {
        let run = |script| measure(Command::new("sh").args(["-c", script]), "No changes.");
        assert!(run("echo No changes.").is_ok());
        assert!(run("echo 1 to add").is_err());
        assert!(run("echo No changes.; exit 1").is_err());
    }
}

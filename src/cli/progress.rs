//! What is running now, as a status for a terminal or as reminders for a log.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::events::{EventKind, EventLine, EventPhase};
use crate::graph::Addr;
use crate::runtime::{Job, JobProgress};
use crate::time::show_duration;

const BETWEEN_REMINDERS: Duration = Duration::from_secs(10);

/// More would push the output off a small terminal.
const MOST_SHOWN: usize = 8;

#[derive(Default)]
pub struct Monitor {
    /// The job that is going on, and when it began.
    job: Option<(JobProgress, Instant)>,
    running: BTreeMap<Addr, Call>,
}

struct Call {
    doing: &'static str,
    started: Instant,
    reminders: u32,
}

impl Monitor {
    pub fn advance(&mut self, job: Option<JobProgress>, now: Instant) {
        let started = self.job.map_or(now, |(_, started)| started);
        self.job = job.map(|job| (job, started));
        if self.job.is_none() {
            self.running.clear();
        }
    }

    pub fn observe(&mut self, event: &EventLine, now: Instant) {
        let Some(addr) = &event.addr else { return };
        let doing = match event.kind {
            EventKind::Refresh => "refreshing",
            EventKind::Read => "reading",
            EventKind::Open => "opening",
            EventKind::Create | EventKind::Replace => "creating",
            EventKind::Update => "modifying",
            EventKind::Destroy => "destroying",
            EventKind::Call | EventKind::Lock | EventKind::Note => "working",
        };
        if event.phase == EventPhase::Start {
            let call = Call {
                doing,
                started: now,
                reminders: 0,
            };
            self.running.insert(addr.clone(), call);
        } else {
            self.running.remove(addr);
        }
    }

    /// The calls that have run longest, and then the totals. `None` between jobs.
    pub fn status(&self, now: Instant) -> Option<String> {
        let (JobProgress { job, done, total }, started) = self.job?;
        let mut calls: Vec<_> = self.running.iter().collect();
        calls.sort_by_key(|(_, call)| call.started);
        let mut status = String::from("\n");
        for (addr, call) in calls.iter().take(MOST_SHOWN) {
            let elapsed = show_duration(now - call.started);
            status += &format!("  {elapsed:>5}  {} {addr}\n", call.doing);
        }
        let (running, elapsed) = (calls.len(), show_duration(now - started));
        let doing = match job {
            Job::Planning => "Planning",
            Job::Reading => "Reading",
            Job::Applying => "Applying",
        };
        Some(
            status
                + &format!("{doing}: {done} of {total} done, {running} running, {elapsed} elapsed"),
        )
    }

    /// A line for each call that has been silent for too long.
    pub fn reminders(&mut self, now: Instant) -> Vec<String> {
        let mut lines = Vec::new();
        for (addr, call) in &mut self.running {
            let elapsed = now - call.started;
            let due = elapsed.div_duration_f64(BETWEEN_REMINDERS) as u32;
            if std::mem::replace(&mut call.reminders, due) < due {
                let (doing, elapsed) = (call.doing, show_duration(elapsed));
                lines.push(format!("{addr}: Still {doing}... [{elapsed} elapsed]"));
            }
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `db` starts at once, `web` after 4 seconds, and `cache` starts and ends then.
    fn applying(start: Instant) -> Monitor {
        let (mut progress, later) = (Monitor::default(), start + Duration::from_secs(4));
        let job = |done| {
            Some(JobProgress {
                job: Job::Applying,
                done,
                total: 5,
            })
        };
        progress.advance(job(0), start);
        for (kind, phase, addr, now) in [
            (EventKind::Create, EventPhase::Start, "db", start),
            (EventKind::Destroy, EventPhase::Start, "web", later),
            (EventKind::Update, EventPhase::Start, "cache", later),
            (EventKind::Update, EventPhase::Done, "cache", later),
        ] {
            progress.observe(&EventLine::silent(kind, phase, Addr::of_field(addr)), now);
        }
        progress.advance(job(1), later);
        progress
    }

    #[test]
    fn the_status_has_what_runs_and_what_is_done() {
        let start = crate::stopwatch::now();
        let (mut progress, now) = (applying(start), start + Duration::from_secs(65));
        assert_eq!(
            progress.status(now).unwrap(),
            "\n   1m5s  creating db\n   1m1s  destroying web\n\
             Applying: 1 of 5 done, 2 running, 1m5s elapsed"
        );
        progress.advance(None, now);
        assert_eq!(progress.status(now), None);
    }

    #[test]
    fn a_log_is_reminded_of_each_call_every_ten_seconds() {
        let start = crate::stopwatch::now();
        let mut progress = applying(start);
        let reminders = (0..=20).flat_map(|s| progress.reminders(start + Duration::from_secs(s)));
        assert_eq!(
            reminders.collect::<Vec<_>>(),
            [
                "db: Still creating... [10s elapsed]",
                "web: Still destroying... [10s elapsed]",
                "db: Still creating... [20s elapsed]",
            ]
        );
    }
}

//! Timing the tools in turns on one estate, and the table of their figures.

use std::collections::BTreeSet;
use std::io::Write;
use std::num::NonZeroUsize;

use clap::Args;

use crate::error::Error;
use crate::latency::{LATENCY, Traffic};
use crate::measure::{METHOD, Measurement, summarise};
use crate::site::{Conditions, Job, Setup, Site, Tool};
use crate::{name, table};

const COLUMNS: [&str; 13] = [
    "Resources",
    "Shape",
    "pravo's files",
    "Store",
    "Job",
    "pravo",
    "OpenTofu",
    "Ratio",
    "Memory",
    "With providers",
    "Requests",
    "Up",
    "Down",
];

#[derive(Args)]
pub struct Turns {
    /// What to time
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "create,plan,refresh,apply"
    )]
    pub rows: Vec<Job>,
    /// How often pravo runs each row
    #[arg(long, default_value = "5")]
    runs: NonZeroUsize,
    /// How often OpenTofu runs each row
    #[arg(long, default_value = "3")]
    tofu_runs: NonZeroUsize,
    /// How often each tool creates everything
    #[arg(long, default_value = "1")]
    create_runs: NonZeroUsize,
    #[command(flatten)]
    pub conditions: Conditions,
}

impl Turns {
    pub fn print_header(&self, out: &mut dyn Write) -> Result<(), Error> {
        writeln!(
            out,
            "{METHOD} Runs of each row: pravo {}, OpenTofu {}; of \"create all\", {}. Parallelism \
             is {}, and pravo's providers are {}. The bucket is MinIO behind a proxy that adds \
             {LATENCY:?} to each request, and bytes include headers. A pair is pravo / OpenTofu.",
            self.runs,
            self.tofu_runs,
            self.create_runs,
            self.conditions.parallelism,
            name(self.conditions.providers),
        )?;
        Ok(table::header(out, &COLUMNS)?)
    }

    /// Runs `jobs` with each of `setups`, which differ only in their tools. Each job gets a row for
    /// each language of pravo's, or a single one if only OpenTofu runs.
    pub fn compare(
        &self,
        setups: &[Setup],
        jobs: &[Job],
        out: &mut dyn Write,
    ) -> Result<(), Error> {
        let sites = setups.iter().map(|setup| Site::new(*setup));
        let mut sites = sites.collect::<Result<Vec<_>, _>>()?;
        for &job in jobs.iter().collect::<BTreeSet<_>>() {
            let measured = setups.iter().zip(self.take_turns(&mut sites, job)?);
            let (theirs, mut ours): (Vec<_>, Vec<_>) =
                measured.partition(|(setup, _)| setup.tool == Tool::Tofu);
            if ours.is_empty() {
                ours.extend(theirs.first().map(|(setup, _)| (*setup, None)));
            }
            for (setup, ours) in ours {
                let case = [
                    setup.estate.resources.to_string(),
                    setup.estate.shape.name(),
                    setup.tool.language().to_owned(),
                    name(setup.store),
                    job.title(setup.estate.shape),
                ];
                let theirs = theirs.first().and_then(|(_, theirs)| *theirs);
                table::row(out, &[&case[..], &figures([ours, theirs])].concat())?;
            }
        }
        Ok(())
    }

    /// The tools alternate, so that a busy spell of the machine falls on all.
    fn take_turns(&self, sites: &mut [Site], job: Job) -> Result<Vec<Option<Measurement>>, Error> {
        let wanted = |tool| match (job, tool) {
            (Job::Create, _) => self.create_runs.get(),
            (_, Tool::Tofu) => self.tofu_runs.get(),
            (_, Tool::Pravo | Tool::PravoHcl) => self.runs.get(),
        };
        let mut runs = vec![Vec::new(); sites.len()];
        for turn in 0..wanted(Tool::Pravo).max(wanted(Tool::Tofu)) {
            for (site, runs) in sites.iter_mut().zip(&mut runs) {
                if turn < wanted(site.tool()) {
                    runs.push(site.run(job)?);
                }
            }
        }
        Ok(runs.iter().map(|runs| summarise(runs)).collect())
    }
}

fn figures(measured: [Option<Measurement>; 2]) -> [String; 8] {
    let traffic = |count: fn(Traffic) -> u64, cell: fn(Option<u64>) -> String| match measured
        .map(|run| run?.traffic.map(count))
    {
        [None, None] => cell(None),
        counts => counts.map(cell).join(" / "),
    };
    [
        table::time(measured[0]),
        table::time(measured[1]),
        table::time_ratio(measured),
        measured.map(table::memory).join(" / "),
        measured.map(table::tree_memory).join(" / "),
        traffic(|traffic| traffic.requests, table::count),
        traffic(|traffic| traffic.bytes_up, table::bytes),
        traffic(|traffic| traffic.bytes_down, table::bytes),
    ]
}

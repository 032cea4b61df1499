//! pravo alone, on each shape at two sizes.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::Path;

use clap::{Args, ValueEnum};

use crate::error::Error;
use crate::estate::{Estate, Layout, Shape, room_for_a_release, whole_services};
use crate::measure::{METHOD, Measurement, summarise};
use crate::site::{Conditions, Job, Setup, Site, Store, Tool};
use crate::{name, table};

const COLUMNS: [&str; 8] = [
    "Shape",
    "Job",
    "Resources",
    "Growth",
    "Time",
    "Growth",
    "Memory",
    "Growth",
];

#[derive(Clone, Copy, ValueEnum)]
enum Choice {
    Flat,
    Loop,
    Chain,
    Hub,
}

#[derive(Args)]
pub struct Growth {
    /// Which estates to grow
    #[arg(long, value_delimiter = ',', default_value = "flat,loop,chain,hub")]
    shapes: Vec<Choice>,
    /// The two sizes of the flat and loop shapes
    #[arg(long, default_value = "10000,100000", value_parser = |text: &str| pair(text, whole_services))]
    sizes: [usize; 2],
    /// The two depths of the chain
    #[arg(long, default_value = "500,2000", value_parser = |text: &str| pair(text, room_for_a_release))]
    chain: [usize; 2],
    /// The two numbers of the hub's readers
    #[arg(long, default_value = "1250,5000", value_parser = |text: &str| pair(text, room_for_a_release))]
    hub: [usize; 2],
    /// Write the flat and loop shapes in HCL instead of CUE, and leave the others out
    #[arg(long)]
    hcl: bool,
    /// Where the state is
    #[arg(long, default_value = "directory")]
    store: Store,
    /// How often to plan and to apply; each estate is created once
    #[arg(long, default_value = "3")]
    runs: NonZeroUsize,
    #[command(flatten)]
    conditions: Conditions,
}

fn pair(text: &str, size: fn(&str) -> Result<usize, String>) -> Result<[usize; 2], String> {
    let (small, large) = text.split_once(',').ok_or("expected SMALL,LARGE")?;
    Ok([size(small)?, size(large)?])
}

impl Growth {
    pub fn run(&self, pravo: &Path, out: &mut dyn Write) -> Result<(), Error> {
        let (runs, store) = (self.runs, name(self.store));
        writeln!(
            out,
            "{METHOD} Runs of each row: {runs}; of \"create all\", 1. The state is in a {store}."
        )?;
        table::header(out, &COLUMNS)?;
        for choice in &self.shapes {
            let (shape, sizes) = match choice {
                Choice::Flat => (Shape::Services(Layout::Flat), self.sizes),
                Choice::Loop => (Shape::Services(Layout::Loop), self.sizes),
                Choice::Chain | Choice::Hub if self.hcl => continue,
                Choice::Chain => (Shape::Chain, self.chain),
                Choice::Hub => (Shape::Hub, self.hub.map(|readers| readers + 1)),
            };
            let [small, large] = sizes.map(|resources| {
                Site::new(Setup {
                    pravo,
                    tool: if self.hcl {
                        Tool::PravoHcl
                    } else {
                        Tool::Pravo
                    },
                    store: self.store,
                    estate: Estate { shape, resources },
                    conditions: self.conditions,
                    module: None,
                })
            });
            let (mut small, mut large) = (small?, large?);
            for job in [Job::Create, Job::Plan, Job::Apply] {
                let measured = [self.repeat(&mut small, job)?, self.repeat(&mut large, job)?];
                let cells = [
                    shape.name(),
                    job.title(shape),
                    sizes.map(|size| size.to_string()).join(" to "),
                    table::ratio(sizes.map(|size| Some(size as f64))),
                    measured.map(table::time).join(" to "),
                    table::time_ratio(measured),
                    measured.map(table::memory).join(" to "),
                    table::ratio(measured.map(|run| Some(run?.peak_bytes? as f64))),
                ];
                table::row(out, &cells)?;
            }
        }
        Ok(())
    }

    fn repeat(&self, site: &mut Site, job: Job) -> Result<Option<Measurement>, Error> {
        let count = if job == Job::Create {
            1
        } else {
            self.runs.get()
        };
        let runs: Result<Vec<_>, _> = (0..count).map(|_| site.run(job)).collect();
        Ok(summarise(&runs?))
    }
}

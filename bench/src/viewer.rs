//! `pravo states` and the pages of `pravo serve`, on a bucket with many states.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use clap::Args;
use pravo_harness::{Backend, Sandbox, Viewer};

use crate::error::Error;
use crate::estate::{Estate, Layout, Shape, whole_services};
use crate::latency::{LATENCY, LatencyProxy};
use crate::measure::{Measurement, measure, summarise};
use crate::table;

const SMALL: usize = 20;

/// Each page after the first: its title, its link, and words that show it to be right.
const PAGES: [(&str, &str, &str); 8] = [
    ("all states, again", "", "Nothing needs attention"),
    ("the locks of all states", "locks", "No locks"),
    (
        "the locks of the large state",
        "locks?state=large",
        "No locks",
    ),
    (
        "its resources",
        "resources?state=large",
        "services.s0.config",
    ),
    (
        "a search",
        "resources?state=large&q=s1+probe",
        "services.s1.probe",
    ),
    (
        "one resource",
        "resource?state=large&addr=services.s0.deploy",
        "release",
    ),
    ("its log", "log?state=large", "applied"),
    ("its last plan", "plan?state=large", " done"),
];

#[derive(Args)]
pub struct Viewing {
    /// How many states the bucket has
    #[arg(long, default_value = "50")]
    states: NonZeroUsize,
    /// How many resources the large one has
    #[arg(long, default_value = "10000", value_parser = whole_services)]
    resources: usize,
    /// How often to run "pravo states", and to start "pravo serve" and fetch each page
    #[arg(long, default_value = "3")]
    runs: NonZeroUsize,
    /// The wait before each page, which must outlast the half second for which a reading is reused
    #[arg(long, default_value = "1000")]
    pause_ms: u64,
}

impl Viewing {
    pub fn run(&self, pravo: &Path, out: &mut dyn Write) -> Result<(), Error> {
        let sandbox = Sandbox::new(Backend::Minio);
        self.fill(pravo, &sandbox)?;
        let minio = sandbox.bucket().endpoint().replace("http://", "");
        let proxy = LatencyProxy::before(minio).map_err(Error::Proxy)?;
        proxy.delay(true);
        let command = |name: &str| {
            let mut command = sandbox.command(pravo);
            command.args([name, &format!("s3://{}", sandbox.bucket().name())]);
            command.env("AWS_ENDPOINT_URL", proxy.endpoint());
            command
        };
        let with_traffic = |elapsed| Measurement {
            elapsed,
            peak_bytes: None,
            tree_peak_bytes: None,
            traffic: Some(proxy.take_traffic()),
        };

        let mut runs = vec![Vec::new(); 2 + PAGES.len()];
        for _ in 0..self.runs.get() {
            let listed = measure(&mut command("states"), &format!(" {} ", self.resources))?;
            runs[0].push(with_traffic(listed.elapsed));
            let started = Instant::now();
            let viewer = Viewer::start(&mut command("serve"));
            fetch(&viewer, "", &format!("{} state", self.states))?;
            runs[1].push(with_traffic(started.elapsed()));
            for ((_, page, expected), runs) in PAGES.iter().zip(&mut runs[2..]) {
                thread::sleep(Duration::from_millis(self.pause_ms));
                let started = Instant::now();
                fetch(&viewer, page, expected)?;
                runs.push(with_traffic(started.elapsed()));
            }
        }

        writeln!(
            out,
            "{} states on MinIO, behind {LATENCY:?}: one of {} resources, and the others of {SMALL}. \
             Times are medians of {} runs. Each run starts a new server, and fetches each page once.",
            self.states, self.resources, self.runs
        )?;
        table::header(out, &["Job", "Time", "Requests", "Received"])?;
        let first = [
            "pravo states",
            "pravo serve, from its start to the first page",
        ];
        for (title, runs) in first.into_iter().chain(PAGES.map(|page| page.0)).zip(runs) {
            let run = summarise(&runs);
            let traffic = run.and_then(|run| run.traffic);
            let cells = [
                title.to_owned(),
                table::time(run),
                table::count(traffic.map(|it| it.requests)),
                table::bytes(traffic.map(|it| it.bytes_down)),
            ];
            table::row(out, &cells)?;
        }
        Ok(())
    }

    /// Every state is made by a real apply, and the large one has had a release since.
    fn fill(&self, pravo: &Path, sandbox: &Sandbox) -> Result<(), Error> {
        let small = (1..self.states.get()).map(|it| (format!("team{}/app{it}", it % 7), SMALL, 1));
        let large = [1, 2].map(|release| ("large".to_owned(), self.resources, release));
        for (root, resources, release) in small.chain(large) {
            let shape = Shape::Services(Layout::Loop);
            sandbox.write_root(&root, &Estate { shape, resources }.cue(release));
            measure(sandbox.command(pravo).args(["-C", &root, "init"]), "")?;
            let apply = ["-C", &root, "apply", "--auto-approve"];
            measure(sandbox.command(pravo).args(apply), "Apply complete!")?;
        }
        Ok(())
    }
}

fn fetch(viewer: &Viewer, page: &str, expected: &str) -> Result<(), Error> {
    if viewer.page(page).contains(expected) {
        return Ok(());
    }
    let (page, expected) = (page.to_owned(), expected.to_owned());
    Err(Error::WrongPage { page, expected })
}

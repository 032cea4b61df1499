//! One tool's copy of an estate, with a state of its own, and the jobs that are timed there.

use std::path::Path;
use std::process::Command;
use std::{fs, io};

use clap::{Args, ValueEnum};
use pravo_harness::{Backend, Moto, Sandbox, tools};

use crate::aws;
use crate::error::Error;
use crate::estate::{Estate, REPLACED, Shape};
use crate::latency::LatencyProxy;
use crate::measure::{Measurement, measure};

/// What pravo turns off in a provider unless it is set. A provider's own default is `trace`.
const LOG_VARIABLES: [&str; 4] = [
    "TF_LOG_PROVIDER",
    "TF_LOG_SDK",
    "TF_LOG_SDK_FRAMEWORK",
    "TF_LOG_SDK_PROTO",
];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Tool {
    /// pravo, on the estate in CUE
    Pravo,
    /// pravo, on the files that OpenTofu gets
    PravoHcl,
    Tofu,
}

impl Tool {
    pub fn language(self) -> &'static str {
        match self {
            Self::Pravo => "CUE",
            Self::PravoHcl | Self::Tofu => "HCL",
        }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Store {
    Directory,
    /// MinIO, behind a proxy that delays each request
    Bucket,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Job {
    /// Create every resource
    Create,
    /// "pravo plan" and "tofu plan -refresh=false", with nothing to change
    Plan,
    /// The same, but pravo skips no node: "pravo plan --full --refresh=false"
    Full,
    /// "pravo plan --refresh=all" and "tofu plan", with nothing to change
    Refresh,
    /// Replace three resources, or on AWS update one: "pravo apply" and "tofu apply -refresh=false"
    Apply,
}

impl Job {
    pub fn title(self, shape: Shape) -> String {
        match self {
            Self::Create => "create all".to_owned(),
            Self::Plan => "no-op plan, no refresh".to_owned(),
            Self::Full => "no-op plan, nothing skipped".to_owned(),
            Self::Refresh => "no-op plan, all refreshed".to_owned(),
            Self::Apply if shape.is_on_aws() => "apply 1 change".to_owned(),
            Self::Apply => format!("apply {REPLACED} changes"),
        }
    }

    fn arguments(self, tool: Tool) -> &'static str {
        match (tool, self) {
            (Tool::Tofu, Self::Create | Self::Apply) => "apply -auto-approve -refresh=false",
            (Tool::Tofu, Self::Plan | Self::Full) => "plan -refresh=false",
            (Tool::Tofu, Self::Refresh) => "plan",
            (_, Self::Create | Self::Apply) => "apply --auto-approve",
            (_, Self::Plan) => "plan",
            (_, Self::Full) => "plan --full --refresh=false",
            (_, Self::Refresh) => "plan --refresh=all",
        }
    }

    /// Both tools use these words.
    fn outcome(self, Estate { shape, resources }: Estate) -> String {
        match self {
            Self::Create => format!("Resources: {resources} added, 0 changed, 0 destroyed"),
            Self::Plan | Self::Full | Self::Refresh => "No changes.".to_owned(),
            Self::Apply if shape.is_on_aws() => "0 added, 1 changed, 0 destroyed".to_owned(),
            Self::Apply => format!("Resources: {REPLACED} added, 0 changed, {REPLACED} destroyed"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Providers {
    /// As pravo runs them: with no logs, and less garbage collection
    Quiet,
    /// With their logs left on
    Logging,
    /// As OpenTofu runs them: with their logs, and Go's usual garbage collection
    Stock,
}

#[derive(Args, Clone, Copy)]
pub struct Conditions {
    /// How many resources each tool works on at once
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    pub parallelism: u16,
    /// How pravo runs its providers
    #[arg(long, value_enum, default_value = "quiet")]
    pub providers: Providers,
}

/// All that a site is made from.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub pravo: &'a Path,
    pub tool: Tool,
    pub store: Store,
    pub estate: Estate,
    pub conditions: Conditions,
    /// A module that the estate calls, whose files are copied to [`aws::MODULE`].
    pub module: Option<&'a Path>,
}

pub struct Site<'a> {
    setup: Setup<'a>,
    sandbox: Sandbox,
    proxy: Option<LatencyProxy>,
    /// The site's own cloud, if its estate is on AWS.
    moto: Option<Moto>,
    release: usize,
    is_created: bool,
    /// Those of earlier runs. Deleting them would slow the next: for a minute, ext4 without a
    /// journal steps over each freed inode whenever it makes a file.
    spent: Vec<Sandbox>,
}

impl<'a> Site<'a> {
    /// Writes the estate and installs its providers. The state is empty.
    pub fn new(setup: Setup<'a>) -> Result<Self, Error> {
        let moto = setup.estate.shape.is_on_aws().then(Moto::start);
        let (sandbox, proxy) = match (&moto, setup.store) {
            (Some(moto), _) => (moto.sandbox(), None),
            (None, Store::Directory) => (Sandbox::new(Backend::Directory), None),
            (None, Store::Bucket) => {
                let sandbox = Sandbox::new(Backend::Minio);
                let minio = sandbox.bucket().endpoint().replace("http://", "");
                let proxy = LatencyProxy::before(minio).map_err(Error::Proxy)?;
                (sandbox.reaching(&proxy.endpoint()), Some(proxy))
            }
        };
        let site = Self {
            setup,
            sandbox,
            proxy,
            moto,
            release: 1,
            is_created: false,
            spent: Vec::new(),
        };
        site.write_estate();
        if let Some(module) = setup.module {
            aws::copy_module(module, &site.sandbox)?;
        }
        let mut init = site.command("init");
        if setup.tool == Tool::Tofu && site.moto.is_some() {
            (site.sandbox).link_mirror_for_tofu("mirror", &tools::aws_plugins());
            init.arg("-plugin-dir=mirror");
        } else if setup.tool == Tool::Tofu {
            init.arg("-plugin-dir").arg(tools::plugins());
        }
        measure(&mut init, "")?;
        Ok(site)
    }

    pub fn tool(&self) -> Tool {
        self.setup.tool
    }

    /// Does `job` once, after whatever it needs first, and checks its outcome.
    pub fn run(&mut self, job: Job) -> Result<Measurement, Error> {
        match (job, self.is_created) {
            (Job::Create, true) => {
                let earlier = std::mem::replace(self, Self::new(self.setup)?);
                self.spent = earlier.spent;
                self.spent.push(earlier.sandbox);
            }
            (Job::Create, false) | (_, true) => {}
            (_, false) => drop(self.perform(Job::Create, false)?),
        }
        self.is_created = true;
        if job == Job::Apply {
            self.release += 1;
            self.write_estate();
        }
        self.perform(job, true)
    }

    fn perform(&self, job: Job, with_latency: bool) -> Result<Measurement, Error> {
        self.remove_local_files()?;
        let mut command = self.command(job.arguments(self.setup.tool));
        command.arg(format!(
            "-parallelism={}",
            self.setup.conditions.parallelism
        ));
        if let Some(proxy) = &self.proxy {
            proxy.delay(with_latency);
            proxy.take_traffic();
        }
        let measurement = measure(&mut command, &job.outcome(self.setup.estate))?;
        Ok(Measurement {
            traffic: self.proxy.as_ref().map(LatencyProxy::take_traffic),
            ..measurement
        })
    }

    /// Leaves pravo what a fresh runner has after `init`: the files, the providers and the store.
    fn remove_local_files(&self) -> Result<(), Error> {
        let path = self.sandbox.path(".pravo");
        match fs::remove_dir_all(&path) {
            Err(source) if source.kind() != io::ErrorKind::NotFound => Err(Error::Remove {
                path: path.display().to_string(),
                source,
            }),
            _ => Ok(()),
        }
    }

    /// The site's tool, with `arguments` split at spaces.
    fn command(&self, arguments: &str) -> Command {
        let program = match self.setup.tool {
            Tool::Pravo | Tool::PravoHcl => self.setup.pravo.to_owned(),
            Tool::Tofu => tools::program("tofu"),
        };
        let mut command = self.sandbox.command(program);
        command.args(arguments.split(' '));
        let providers = self.setup.conditions.providers;
        if self.setup.tool == Tool::Tofu {
            command
                .env("CHECKPOINT_DISABLE", "1")
                .env("TF_CLI_ARGS", "-no-color")
                .env("TF_INPUT", "0");
        } else if providers != Providers::Quiet {
            command.envs(LOG_VARIABLES.map(|variable| (variable, "trace")));
            command.envs((providers == Providers::Stock).then_some(("GOGC", "100")));
        }
        command
    }

    fn write_estate(&self) {
        let estate = self.setup.estate;
        match self.setup.tool {
            Tool::Pravo => self.sandbox.write_root(".", &estate.cue(self.release)),
            Tool::PravoHcl | Tool::Tofu => {
                let text = estate.hcl(self.release, &self.backend_block());
                self.sandbox.write("main.tf", text);
            }
        }
    }

    /// With it OpenTofu locks in the bucket, as pravo does, and asks no service but the store.
    fn backend_block(&self) -> String {
        let Some(proxy) = &self.proxy else {
            return String::new();
        };
        let (bucket, endpoint) = (self.sandbox.bucket().name(), proxy.endpoint());
        format!(
            r#"  backend "s3" {{
    bucket                      = "{bucket}"
    key                         = "estate.tfstate"
    region                      = "us-east-1"
    endpoints                   = {{ s3 = "{endpoint}" }}
    use_path_style              = true
    use_lockfile                = true
    skip_credentials_validation = true
    skip_metadata_api_check     = true
    skip_requesting_account_id  = true
  }}
"#
        )
    }
}

//! pravo beside OpenTofu on the real AWS provider. Each has a moto of its own, and the same files.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use pravo_harness::Sandbox;

use crate::error::Error;
use crate::estate::{Estate, Shape, whole_services};
use crate::site::{Job, Setup, Store, Tool};
use crate::turns::Turns;

/// Where a site keeps the VPC module.
pub const MODULE: &str = "vpc";

/// What version 6.6.0 of the module makes of a call with three private subnets.
pub const RESOURCES_PER_VPC: usize = 13;

/// The sandbox's environment has moto's address, and dummy credentials.
const PROVIDER: &str = r#"provider "aws" {
  region                      = "us-east-1"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
}
"#;

#[derive(Args)]
pub struct Aws {
    /// The number of resources
    #[arg(long, default_value = "200", value_parser = whole_services)]
    resources: usize,
    /// A checkout of terraform-aws-modules/terraform-aws-vpc 6.6.0, to call instead of declaring
    /// resources
    #[arg(long, value_name = "DIRECTORY")]
    vpc_module: Option<PathBuf>,
    /// How often to call that module
    #[arg(long, default_value = "20", requires = "vpc_module")]
    calls: usize,
    /// Leave OpenTofu out
    #[arg(long)]
    alone: bool,
    #[command(flatten)]
    turns: Turns,
}

impl Aws {
    pub fn run(&self, pravo: &Path, out: &mut dyn Write) -> Result<(), Error> {
        self.turns.print_header(out)?;
        let mut jobs = self.turns.rows.clone();
        let (shape, resources) = if self.vpc_module.is_some() {
            // The calls have no release to change.
            jobs.retain(|job| *job != Job::Apply);
            (Shape::Vpcs, self.calls * RESOURCES_PER_VPC)
        } else {
            (Shape::Aws, self.resources)
        };
        let tools = [Some(Tool::PravoHcl), (!self.alone).then_some(Tool::Tofu)];
        let setups = tools.into_iter().flatten().map(|tool| Setup {
            pravo,
            tool,
            store: Store::Directory,
            estate: Estate { shape, resources },
            conditions: self.turns.conditions,
            module: self.vpc_module.as_deref(),
        });
        self.turns.compare(&Vec::from_iter(setups), &jobs, out)
    }
}

/// A role with a policy on a log group and a topic, and a parameter that holds the release, for each
/// name and release. The provider waits a fixed time for none of these types.
pub fn services(releases: impl Iterator<Item = (String, usize)>) -> String {
    let service = |(name, release): (String, usize)| {
        format!(
            r#"
resource "aws_cloudwatch_log_group" "{name}" {{
  name              = "/services/{name}"
  retention_in_days = 30
}}

resource "aws_sns_topic" "{name}" {{
  name = "{name}"
}}

resource "aws_iam_role" "{name}" {{
  name = "{name}"
  assume_role_policy = jsonencode({{
    Version = "2012-10-17"
    Statement = [{{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = {{ Service = "lambda.amazonaws.com" }}
    }}]
  }})
}}

resource "aws_iam_role_policy" "{name}" {{
  name = "{name}"
  role = aws_iam_role.{name}.id
  policy = jsonencode({{
    Version = "2012-10-17"
    Statement = [{{
      Effect   = "Allow"
      Action   = ["logs:PutLogEvents", "sns:Publish"]
      Resource = [aws_cloudwatch_log_group.{name}.arn, aws_sns_topic.{name}.arn]
    }}]
  }})
}}

resource "aws_ssm_parameter" "{name}" {{
  name  = "/services/{name}"
  type  = "String"
  value = "release {release} as ${{aws_iam_role.{name}.arn}}"
}}
"#
        )
    };
    PROVIDER.to_owned() + &String::from_iter(releases.map(service))
}

pub fn vpcs(calls: usize) -> String {
    let call = |number: usize| {
        format!(
            r#"
module "vpc{number}" {{
  source          = "./{MODULE}"
  name            = "vpc{number}"
  cidr            = "10.{number}.0.0/16"
  azs             = ["us-east-1a", "us-east-1b", "us-east-1c"]
  private_subnets = [for zone in range(3) : "10.{number}.${{zone}}.0/24"]
}}
"#
        )
    };
    PROVIDER.to_owned() + &String::from_iter((0..calls).map(call))
}

/// Copies the `.tf` files of `module` to [`MODULE`].
pub fn copy_module(module: &Path, sandbox: &Sandbox) -> Result<(), Error> {
    let copy = || {
        for entry in fs::read_dir(module)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.ends_with(".tf") {
                sandbox.write(&format!("{MODULE}/{name}"), fs::read(entry.path())?);
            }
        }
        Ok(())
    };
    copy().map_err(|source| Error::Module {
        path: module.display().to_string(),
        source,
    })
}

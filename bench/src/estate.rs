//! The specifications that are measured, in CUE and in HCL.
//!
//! A service is five resources: a port and a token feed a deployment, which feeds a file, which
//! feeds a probe. In every shape but those on AWS, a new release replaces exactly [`REPLACED`]
//! resources.

use clap::ValueEnum;

use crate::aws;

pub const REPLACED: usize = 3;
const RESOURCES_PER_SERVICE: usize = 5;

/// How independent services are written down.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Layout {
    /// Every resource is written out
    Flat,
    /// One comprehension, or for_each
    Loop,
}

#[derive(Clone, Copy)]
pub enum Shape {
    Services(Layout),
    /// Each resource reads the one before it.
    Chain,
    /// Every other resource reads the first.
    Hub,
    /// Services of the real AWS provider.
    Aws,
    /// Calls of the public VPC module.
    Vpcs,
}

impl Shape {
    pub fn name(self) -> String {
        match self {
            Self::Services(layout) => crate::name(layout),
            Self::Chain => "chain".to_owned(),
            Self::Hub => "hub".to_owned(),
            Self::Aws => "AWS".to_owned(),
            Self::Vpcs => "VPC module".to_owned(),
        }
    }

    pub fn is_on_aws(self) -> bool {
        matches!(self, Self::Aws | Self::Vpcs)
    }
}

/// Reads a number of resources that whole services add up to.
pub fn whole_services(text: &str) -> Result<usize, String> {
    let size = text.parse::<usize>().ok();
    size.filter(|size| *size > 0 && size.is_multiple_of(RESOURCES_PER_SERVICE))
        .ok_or_else(|| format!("expected a multiple of {RESOURCES_PER_SERVICE}"))
}

/// Reads the size of a chain or a hub.
pub fn room_for_a_release(text: &str) -> Result<usize, String> {
    let size = text.parse::<usize>().ok();
    size.filter(|size| *size > REPLACED)
        .ok_or_else(|| format!("expected a number above {REPLACED}"))
}

#[derive(Clone, Copy)]
pub struct Estate {
    pub shape: Shape,
    pub resources: usize,
}

const NULL_RESOURCE: &str = "$null.#Resource.null_resource";

const CUE_PROVIDERS: &str = r#"package estate

import (
	"pravo.dev/providers/hashicorp/local"
	"pravo.dev/providers/hashicorp/null:null_"
	"pravo.dev/providers/hashicorp/random"
)

$local:  local.#Provider
$null:   null_.#Provider
$random: random.#Provider

"#;

impl Estate {
    pub fn cue(self, release: usize) -> String {
        let mut text = CUE_PROVIDERS.to_owned();
        match self.shape {
            Shape::Services(Layout::Flat) => {
                for (name, release) in self.services(release) {
                    let body = cue_service(&format!("{name:?}"), &format!("\"{release}\""));
                    text += &format!("services: {name}: {body}\n");
                }
            }
            Shape::Services(Layout::Loop) => {
                text += "releases: {\n";
                for (name, release) in self.services(release) {
                    text += &format!("\t{name}: \"{release}\"\n");
                }
                let body = cue_service("name", "version");
                text += &format!(
                    "}}\n\nservices: {{\nfor name, version in releases {{\n(name): {body}\n}}\n}}\n"
                );
            }
            Shape::Chain => {
                text += &self.readers(release, |number| format!("nodes.n{}.id", number - 1));
            }
            Shape::Hub => text += &self.readers(release, |_| "nodes.n0.id".to_owned()),
            Shape::Aws | Shape::Vpcs => unreachable!("the estates on AWS are only in HCL"),
        }
        text
    }

    /// `backend` goes inside the `terraform` block. A chain and a hub have no form in HCL.
    pub fn hcl(self, release: usize, backend: &str) -> String {
        let mut text = format!("terraform {{\n{backend}  required_providers {{\n");
        for provider in ["local", "null", "random"] {
            let source = format!("registry.terraform.io/hashicorp/{provider}");
            text += &format!("    {provider} = {{ source = {source:?} }}\n");
        }
        text += "  }\n}\n";
        match self.shape {
            Shape::Services(Layout::Flat) => {
                for (name, release) in self.services(release) {
                    text += &HclService {
                        suffix: &format!("_{name}"),
                        repetition: "",
                        index: "",
                        name: &format!("{name:?}"),
                        release: &format!("\"{release}\""),
                    }
                    .blocks();
                }
            }
            Shape::Services(Layout::Loop) => {
                text += "\nlocals {\n  releases = {\n";
                for (name, release) in self.services(release) {
                    text += &format!("    {name} = \"{release}\"\n");
                }
                text += "  }\n}\n";
                text += &HclService {
                    suffix: "",
                    repetition: "\n  for_each = local.releases",
                    index: "[each.key]",
                    name: "each.key",
                    release: "each.value",
                }
                .blocks();
            }
            Shape::Aws => return aws::services(self.services(release)),
            Shape::Vpcs => return aws::vpcs(self.resources / aws::RESOURCES_PER_VPC),
            Shape::Chain | Shape::Hub => unreachable!("a chain and a hub are only in CUE"),
        }
        text
    }

    /// Names and releases. Only the first service ever gets a new release.
    fn services(self, release: usize) -> impl Iterator<Item = (String, usize)> {
        let count = self.resources / RESOURCES_PER_SERVICE;
        (0..count).map(move |number| (format!("s{number}"), if number == 0 { release } else { 1 }))
    }

    /// A first node, and then nodes that each read one `input`. The last few carry the release.
    fn readers(self, release: usize, input: impl Fn(usize) -> String) -> String {
        let mut text = format!("nodes: n0: {NULL_RESOURCE} & {{}}\n");
        for number in 1..self.resources {
            let is_among_last = number + REPLACED >= self.resources;
            let release = if is_among_last { release } else { 1 };
            let triggers = format!("{{input: {}, release: \"{release}\"}}", input(number));
            text += &format!("nodes: n{number}: {NULL_RESOURCE} & {{triggers: {triggers}}}\n");
        }
        text
    }
}

/// Both arguments are CUE expressions.
fn cue_service(name: &str, release: &str) -> String {
    format!(
        r#"{{
	port: $random.#Resource.random_integer & {{seed: {name}, min: 20000, max: 29999}}
	token: $random.#Resource.random_id & {{byte_length: 8}}
	deploy: {NULL_RESOURCE} & {{
		triggers: {{key: token.hex, listen: "\(port.result)", release: {release}}}
	}}
	config: $local.#Resource.local_file & {{
		content:  "port = \(port.result)\ndeploy = \(deploy.id)\n"
		filename: "out/\({name}).conf"
	}}
	probe: {NULL_RESOURCE} & {{triggers: digest: config.content_sha256}}
}}"#
    )
}

struct HclService<'a> {
    /// Ends the name of each block.
    suffix: &'a str,
    repetition: &'a str,
    /// Picks this service's instance of a block.
    index: &'a str,
    name: &'a str,
    release: &'a str,
}

impl HclService<'_> {
    fn blocks(&self) -> String {
        let block = |kind: &str, label: &str, arguments: &[String]| {
            let (suffix, repetition) = (self.suffix, self.repetition);
            let arguments = arguments.join("\n  ");
            format!("\nresource \"{kind}\" \"{label}{suffix}\" {{{repetition}\n  {arguments}\n}}\n")
        };
        let read =
            |block: &str, field: &str| format!("{block}{}{}.{field}", self.suffix, self.index);
        let (name, release) = (self.name, self.release);
        let port = read("random_integer.port", "result");
        let token = read("random_id.token", "hex");
        let deploy = read("null_resource.deploy", "id");
        let digest = read("local_file.config", "content_sha256");

        let range = [
            format!("seed = {name}"),
            "min = 20000".into(),
            "max = 29999".into(),
        ];
        let inputs =
            format!("triggers = {{ key = {token}, listen = {port}, release = {release} }}");
        let file = [
            format!(r#"content = "port = ${{{port}}}\ndeploy = ${{{deploy}}}\n""#),
            format!(r#"filename = "out/${{{name}}}.conf""#),
        ];
        let probe = format!("triggers = {{ digest = {digest} }}");
        [
            block("random_integer", "port", &range),
            block("random_id", "token", &["byte_length = 8".into()]),
            block("null_resource", "deploy", &[inputs]),
            block("local_file", "config", &file),
            block("null_resource", "probe", &[probe]),
        ]
        .concat()
    }
}

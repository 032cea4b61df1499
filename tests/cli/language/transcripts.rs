//! The transcripts of the lesson on providers and resources, to the letter.

use pravo_harness::{Backend, Process, Sandbox, tools};

use crate::support::roots::initialised;

const ESTATE: &str = r#"package estate

import (
	rnd "pravo.dev/providers/hashicorp/random"
	loc "pravo.dev/providers/hashicorp/local"
)

$random: rnd.#Provider & {$version: "~> 3.6"}
$local: loc.#Provider

port: $random.#Resource.random_integer & {
	min:  20000
	max:  29999
	seed: "web"
}

web: $local.#Resource.local_file & {
	filename: "web.conf"
	content:  "port = \(port.result)\n"
}
"#;

const ADMIN: &str = r#"
admin_port: $random.#Resource.random_integer & {
	min:  30000
	max:  30999
	seed: "admin"
}

admin: $local.#Resource.local_file & {
	filename: "admin.conf"
	content:  "port = \(admin_port.result)\n"
}
"#;

const TYPO: &str = r#"package estate

backup: $local.#Resource.local_file & {
	filnename: "backup.conf"
	content:   "port = 0\n"
}
"#;

const TWO_RESOURCES: &str = "Success! 2 resources, 0 data sources, 0 ephemeral, 0 function calls, \
    0 outputs across 2 providers.";

fn estate() -> Sandbox {
    initialised(Backend::Directory, ESTATE)
}

#[test]
fn init_installs_providers_and_generates_packages() {
    let sandbox = Sandbox::new(Backend::Directory).with_empty_cache();
    sandbox.write_root(".", ESTATE);
    sandbox.shell("pravo init").succeeds().prints_abridged(
        r#"
Configuration does not load yet; generating schemas for the declared providers first.
Created cue.mod/module.cue
Providers:
...
pravo has been initialised. Run "pravo plan" to see what it would do.
"#,
    );
    sandbox
        .shell("ls; find cue.mod -type f | sort")
        .succeeds()
        .prints(
            "
cue.mod
main.cue
pravo.lock.cue
cue.mod/gen/pravo.dev/pravo/settings_gen.cue
cue.mod/gen/pravo.dev/providers/hashicorp/local/local_gen.cue
cue.mod/gen/pravo.dev/providers/hashicorp/random/random_gen.cue
cue.mod/module.cue
",
        );
    let package = "cue.mod/gen/pravo.dev/providers/hashicorp/random/random_gen.cue";
    sandbox
        .shell(&format!("grep -E '^#|^[[:space:]]#' {package}"))
        .succeeds()
        .prints(
            "
#Lifecycle: {
#Provider: {
	#Resource: {
	#Data: {
	#Ephemeral: {
	#Function: {
",
        );
    sandbox
        .shell("pravo validate")
        .succeeds()
        .prints(TWO_RESOURCES);
}

#[test]
fn eval_shows_a_resource_before_it_exists() {
    estate().shell("pravo eval -e port").succeeds().prints(
        r#"
// Identity: pravo treats a struct that carries these as a resource.
$kind:   "resource"
$type:   "random_integer"
$source: "registry.opentofu.org/hashicorp/random"
// The string representation of the integer result.
id: string | null
// The maximum inclusive value of the range.
max: 29999
// The minimum inclusive value of the range.
min: 20000
// The random integer result.
result: number | null
// A custom seed to always produce the same value.
seed: "web"
"#,
    );
}

#[test]
fn schema_shows_the_required_attributes() {
    estate()
        .shell("pravo schema random_integer --required")
        .succeeds()
        .omits("seed:")
        .prints_abridged(
            "
// resource random_integer, from hashicorp/random
...
random_integer: {
...
	// The maximum inclusive value of the range.
	max: number
	// The minimum inclusive value of the range.
	min: number
}
",
        );
}

#[test]
fn a_plan_names_resources_by_their_paths() {
    estate()
        .shell("pravo plan | grep '^  #'")
        .succeeds()
        .prints(
            "
  # port (random_integer) will be created
  # web (local_file) will be created
",
        );
}

#[test]
fn a_resource_must_be_built_through_a_provider() {
    let sandbox = estate();
    sandbox.write(
        "extra.cue",
        r#"package estate

import rnd "pravo.dev/providers/hashicorp/random"

other: rnd.#Provider.#Resource.random_pet & {length: 2}
"#,
    );
    sandbox.shell("pravo validate").exits(6).prints(
        "
Error: other was not built through a provider. Declare a provider, for example
	$aws: awsp.#Provider & {...}
and build the resource through it: $aws.#Resource.random_pet & {...}
",
    );
    sandbox
        .shell("rm extra.cue; pravo validate")
        .succeeds()
        .prints(TWO_RESOURCES);
}

#[test]
fn a_misspelt_attribute_is_refused_before_any_provider_starts() {
    let sandbox = estate();
    sandbox.write("typo.cue", TYPO);
    sandbox.shell("pravo validate").exits(6).prints(
        "
Error: evaluating .:
backup.filnename: field not allowed:
    ./typo.cue:4:2
    did you mean filename?
",
    );
    sandbox
        .shell("pravo validate -v 2>&1 | grep 'provider started' || echo 'no provider started'")
        .succeeds()
        .prints("no provider started");
    sandbox
        .shell("rm typo.cue; pravo plan -v 2>&1 | grep -c 'provider started'")
        .succeeds()
        .prints("2");
}

#[test]
fn validate_leaves_required_attributes_to_the_provider() {
    let sandbox = estate();
    sandbox.write(
        "lonely.cue",
        "package estate\n\nlonely: $random.#Resource.random_integer & {min: 1}\n",
    );
    sandbox.shell("pravo validate").succeeds().prints(
        "
Success! 3 resources, 0 data sources, 0 ephemeral, 0 function calls, 0 outputs across 2 providers.
",
    );
    sandbox.shell("pravo plan").exits(1).prints("
Error: lonely: Missing Configuration for Required Attribute (at max): Must set a configuration value for the max attribute as the provider has marked it as required.

Refer to the provider documentation or contact the provider developers for additional information about configurable attributes that are required.
");
}

#[test]
fn the_exercise_adds_a_second_port() {
    let sandbox = estate();
    sandbox.write_root(".", &format!("{ESTATE}{ADMIN}"));
    sandbox
        .shell("pravo validate | grep -q 'Success! 4 resources' && echo ok")
        .succeeds()
        .prints("ok");
}

#[test]
fn a_typo_in_what_an_interpolation_reads_is_named_by_its_path() {
    let sandbox = estate();
    sandbox.write_root(".", &format!("{ESTATE}{}", ADMIN.replace("max:", "mx:")));
    sandbox
        .pravo("validate")
        .exits(6)
        .mentions("admin_port.mx")
        .mentions("invalid interpolation: field not allowed");
}

#[test]
fn the_official_cue_tool_loads_an_initialised_root() {
    let sandbox = estate();
    sandbox.write(
        "more.cue",
        r#"package estate

import (
	"pravo.dev/pravo"
	nul "pravo.dev/providers/hashicorp/null:null_"
	tim "pravo.dev/providers/hashicorp/time"
	"pravo.dev/providers/hashicorp/tls"
)

$settings: pravo.#Settings & {state: path: "elsewhere", refresh: "1h"}

$null: nul.#Provider
$time: tim.#Provider
$tls:  tls.#Provider

hook:   $null.#Resource.null_resource & {triggers: file: "web.conf"}
moment: $time.#Resource.time_static
key:    $tls.#Resource.tls_private_key & {algorithm: "ED25519"}
listen: pravo.#Output & {value: port.result}
"#,
    );
    sandbox.pravo("init").succeeds();
    let cue = |arguments: &[&str]| {
        let mut command = sandbox.command(tools::program("cue"));
        Process::spawn(command.env("CUE_REGISTRY", "none").args(arguments)).finish()
    };
    cue(&["version"]).succeeds().mentions("v0.16.1");
    cue(&["vet", "-c=false"]).succeeds().prints("");
    cue(&["eval", "-e", "port.$type"])
        .succeeds()
        .prints(r#""random_integer""#);
    sandbox.write("typo.cue", TYPO);
    cue(&["vet", "-c=false"])
        .exits(1)
        .mentions("backup.filnename: field not allowed");
}

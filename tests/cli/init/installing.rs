//! `init`, `gen` and `providers` against a registry, a network mirror and a proxy.

use std::fs;

use pravo_harness::{Backend, Sandbox, tools};
use pravo_providers::Platform;
use serde_json::json;

use crate::support::registry::{
    FOREIGN, NULL_ROOT, Package, Server, archive_path, assert_nothing_installed, mirror_path,
};
use crate::support::roots::json_values;

const LOCK: &str = "pravo.lock.cue";
const NULL_PACKAGE: &str = "cue.mod/gen/pravo.dev/providers/hashicorp/null/null__gen.cue";

fn constrained(version: &str) -> String {
    let provider = format!("nul.#Provider & {{$version: \"{version}\"}}");
    NULL_ROOT.replace("nul.#Provider", &provider)
}

fn from_mirror(server: &Server, command: &str) -> String {
    let address = server.address;
    format!("{command} --provider-mirror http://{address}/mirror")
}

#[track_caller]
fn assert_locked(sandbox: &Sandbox, hashes: &[&str]) {
    let lock = sandbox.read(LOCK);
    let lines = lock.lines().map(|line| line.trim_matches(['\t', '"', ',']));
    let locked = lines.filter(|line| line.starts_with("h1:") || line.starts_with("zh:"));
    let mut expected = hashes.to_vec();
    expected.sort_unstable();
    assert_eq!(Vec::from_iter(locked), expected);
}

#[test]
fn a_provider_from_a_registry_is_locked_and_runs_offline() {
    let (server, null) = (Server::start(), Package::real("null"));
    let sandbox = server.client(NULL_ROOT);
    let init = sandbox.pravo("init").succeeds();
    let size = null.archive.len() as f64 / 1e6;
    let progress = format!("hashicorp/null 1.0.0: Downloading {size:.1} MB...\n");
    assert!(init.stderr.starts_with(&progress), "{init}");
    assert!(!init.stderr.contains(['\r', '\x1b']), "{init}");
    init.mentions("hashicorp/null 1.0.0: Downloaded; its checksum matches, with no signature");
    assert_locked(
        &sandbox,
        &[&null.h1, &null.zh, &Package::foreign("null").zh],
    );

    let asked = server.requests("").len();
    sandbox.pravo("init").succeeds().omits("Download");
    sandbox.pravo("apply --auto-approve").succeeds();
    assert_eq!(server.requests("").len(), asked);
}

#[test]
fn an_archive_that_fails_its_checksum_is_not_installed() {
    let server = Server::start();
    let other = Package::holding("null", b"other");
    server.put(&archive_path("null", "1.0.0"), other.archive.to_vec());
    let sandbox = server.client(NULL_ROOT);
    for (command, hash) in [
        ("init", &other.zh),
        (&from_mirror(&server, "init"), &other.h1),
    ] {
        let expected = format!(".zip failed its checksum: its hash is {hash}, and the server says");
        sandbox.pravo(command).exits(1).mentions(&expected);
        assert_nothing_installed(&sandbox);
    }
}

#[test]
fn a_release_that_was_replaced_does_not_match_the_lock() {
    let server = Server::start();
    let first = server.client(NULL_ROOT);
    first.pravo("init").succeeds();
    server.publish("null", "1.0.0", &Package::holding("null", b"other"));

    let second = server.client(NULL_ROOT);
    second.write(LOCK, first.read(LOCK));
    for command in ["init", &from_mirror(&server, "init")] {
        let refused = second.pravo(command).exits(1);
        refused.mentions("which the lock file does not list, so it was not installed");
        assert_eq!(second.read(LOCK), first.read(LOCK));
    }
    fs::remove_file(second.path(LOCK)).unwrap();
    assert_nothing_installed(&second);
}

#[test]
fn only_an_upgrade_leaves_a_locked_version_that_fits() {
    let server = Server::start();
    let sandbox = server.client(&constrained("~> 1.0"));
    sandbox.pravo("init").succeeds();
    sandbox.pravo("apply --auto-approve").succeeds();
    for version in ["1.1.0", "1.2.0-rc1", "2.0.0"] {
        server.publish("null", version, Package::real("null"));
    }
    let init = |arguments| sandbox.pravo(arguments).succeeds();
    init("init").mentions("  hashicorp/null 1.0.0");
    init("init --upgrade").mentions("  hashicorp/null 1.1.0");
    assert!(sandbox.read(LOCK).contains("\"1.1.0\""));
    assert!(
        sandbox
            .read(NULL_PACKAGE)
            .contains("hashicorp/null v1.1.0\n")
    );
    let why = sandbox.pravo("why marker").succeeds();
    why.mentions("  - provider version changed (1.0.0 -> 1.1.0)");

    sandbox.write_root(".", &constrained(">= 3"));
    let refused = sandbox.pravo("init").exits(1);
    refused.mentions("matches >= 3; the newest there: 2.0.0, 1.2.0-rc1, 1.1.0, 1.0.0.");
}

#[test]
fn eight_runs_on_one_empty_cache_download_each_provider_once() {
    let server = Server::start();
    server.publish("time", "1.0.0", Package::real("time"));
    let import = "import tim \"pravo.dev/providers/hashicorp/time\"\nimport nul";
    let source = NULL_ROOT.replace("import nul", import) + "$time: tim.#Provider\n";
    let sandbox = server.client(&source);
    let roots = Vec::from_iter((0..8).map(|job| format!("job{job}")));
    roots
        .iter()
        .for_each(|root| sandbox.write_root(root, &source));

    let start = |root| sandbox.spawn(&format!("-C {root} init"));
    for run in Vec::from_iter(roots.iter().map(start)) {
        run.finish().succeeds();
    }
    for name in ["null", "time"] {
        assert_eq!(server.requests(&archive_path(name, "1.0.0")).len(), 1);
    }
    for (root, file) in roots.iter().flat_map(|r| [(r, LOCK), (r, NULL_PACKAGE)]) {
        let expected = sandbox.read(&format!("job0/{file}"));
        assert_eq!(sandbox.read(&format!("{root}/{file}")), expected);
    }
}

#[test]
fn a_download_that_breaks_off_is_tried_again_but_not_for_ever() {
    let (server, archive) = (Server::start(), archive_path("null", "1.0.0"));
    let sandbox = server.client(NULL_ROOT);
    server.break_off(&archive, 5);
    let failed = sandbox.pravo("init").exits(1);
    failed.mentions(&format!("cannot get http://{}{archive}", server.address));
    assert_nothing_installed(&sandbox);
    sandbox.pravo("init").succeeds().mentions(" MB again...");
    assert_eq!(server.requests(&archive).len(), 6);
}

#[test]
fn a_network_mirror_stands_in_for_the_registry() {
    let (server, null) = (Server::start(), Package::real("null"));
    server.publish("null", "1.1.0", null);
    server.edit(&mirror_path("null", "1.1.0"), |page| {
        page["archives"] = json!({FOREIGN: page["archives"][FOREIGN]});
    });
    let mut sandbox = server.client(NULL_ROOT);
    let url = format!("http://reader:hunter2@{}/mirror/", server.address);
    sandbox.set_variable("PRAVO_PROVIDER_MIRROR", url);
    let init = sandbox.pravo("init").succeeds();
    init.mentions("  hashicorp/null 1.0.0").omits("hunter2");
    assert_locked(
        &sandbox,
        &[&null.h1, &null.zh, &Package::foreign("null").h1],
    );

    assert_eq!(server.requests("/v1/").len(), 0);
    let has_login = |fragment| server.requests(fragment)[0].contains("authorization: Basic");
    assert!(has_login("index.json") && has_login("1.0.0.json") && !has_login(".zip"));
}

#[test]
fn a_mirror_that_cannot_be_used_is_named() {
    let server = Server::start();
    let mut sandbox = server.client(NULL_ROOT);
    // The flag beats the variable.
    sandbox.set_variable("PRAVO_PLUGIN_DIR", tools::plugins());
    server.put(&mirror_path("null", "index"), "<html>");
    let address = server.address;
    for (url, problem) in [
        ("mirror".to_owned(), "registry or mirror cannot be used"),
        (format!("ftp://{address}/"), "it must start with https://"),
        (
            format!("http://a:hunter2@{address}/none"),
            "there is nothing at http://127.0.0.1",
        ),
        (
            format!("http://{address}/mirror"),
            "the answer is not a mirror's",
        ),
    ] {
        let refused = sandbox.pravo(&format!("init --provider-mirror {url}"));
        refused.exits(1).mentions(problem).omits("hunter2");
    }
    assert_nothing_installed(&sandbox);
}

#[test]
fn requests_go_through_the_proxy() {
    let proxy = Server::start();
    let mut sandbox = proxy.client(NULL_ROOT);
    // Nothing listens here, so only the proxy can answer for it.
    let registry = format!("127.0.0.2:{}", proxy.address.port());
    let through = format!("http://reader:hunter2@{}", proxy.address);

    sandbox.set_variable("PRAVO_REGISTRY", format!("https://{registry}"));
    sandbox.set_variable("HTTPS_PROXY", &through);
    let refused = sandbox.pravo("init").exits(1);
    refused.mentions("(HTTPS_PROXY is set)").omits("hunter2");
    assert_eq!(proxy.requests(&format!("CONNECT {registry} ")).len(), 1);

    sandbox.set_variable("PRAVO_REGISTRY", format!("http://{registry}"));
    sandbox.set_variable("http_proxy", &through);
    sandbox.pravo("init").succeeds();
    let archive = archive_path("null", "1.0.0");
    let download = proxy.requests(&format!("GET http://{registry}{archive}"));
    assert!(download[0].contains("proxy-authorization: Basic"));

    // A server named as this machine is asked directly.
    sandbox.set_variable("PRAVO_REGISTRY", format!("http://{}", proxy.address));
    sandbox.pravo("init --upgrade").succeeds();
    assert_eq!(proxy.requests("GET /v1/hashicorp/null/versions").len(), 1);
}

#[test]
fn lock_adds_the_hashes_of_other_platforms() {
    let (server, null, foreign) = (
        Server::start(),
        Package::real("null"),
        Package::foreign("null"),
    );
    let sandbox = server.client(NULL_ROOT);
    let unlocked = sandbox.pravo("providers lock").exits(1);
    unlocked.mentions("is not in pravo.lock.cue; run \"pravo init\"");
    sandbox.pravo("init").succeeds();

    let lock = |platforms: &str| sandbox.pravo(&format!("providers lock --platforms {platforms}"));
    lock("linux")
        .exits(1)
        .mentions("\"linux\" is not a platform");
    let absent = lock(&format!("{FOREIGN},aix_ppc64")).exits(1);
    absent.mentions("the registry has no package of version 1.0.0 for aix_ppc64");
    assert_locked(&sandbox, &[&null.h1, &null.zh, &foreign.zh]);

    let added = lock(FOREIGN).succeeds();
    added.mentions("Locked hashicorp/null 1.0.0 for plan9_mips: 1 new hash.");
    let here = Platform::current();
    (sandbox.pravo("providers lock").succeeds())
        .mentions(&format!(
            "Locked hashicorp/null 1.0.0 for {here}: nothing new."
        ))
        .mentions("Warning: provider hashicorp/null: the registry has no package");
    sandbox.pravo("init --upgrade").succeeds();
    assert_locked(&sandbox, &[&null.h1, &null.zh, &foreign.h1, &foreign.zh]);

    let altered = sandbox.read(LOCK).replace("zh:", "zh:0");
    sandbox.write(LOCK, &altered);
    let refused = lock(FOREIGN).exits(1);
    refused.mentions("the registry lists none of the archives that the lock file has");
    assert_eq!(sandbox.read(LOCK), altered);
}

#[test]
fn a_lock_from_another_platform_is_completed_from_a_mirror() {
    let (server, foreign) = (Server::start(), Package::foreign("null"));
    let sandbox = server.client(NULL_ROOT);
    let entry = json!({"version": "1.0.0", "hashes": [foreign.h1]});
    sandbox.write(
        LOCK,
        format!("format: 1\nproviders: \"hashicorp/null\": {entry}\n"),
    );
    let init = from_mirror(&server, "init");
    sandbox
        .pravo(&init)
        .exits(1)
        .mentions("run \"pravo providers lock\"");
    let lock = sandbox.pravo(&from_mirror(&server, "providers lock"));
    lock.succeeds().mentions("2 new hashes");
    sandbox.pravo(&init).succeeds();
}

#[test]
fn providers_says_what_is_ready() {
    let server = Server::start();
    let sandbox = server.client(&constrained("~> 1.0"));
    let list = || sandbox.pravo("providers").succeeds();
    list().prints("hashicorp/null (~> 1.0): not locked; run \"pravo init\"");
    sandbox.pravo("init").succeeds();
    list().prints("hashicorp/null 1.0.0 (~> 1.0)");
    let listed = json_values(&sandbox.pravo("providers --json").succeeds().stdout);
    assert_eq!(listed[0][0]["status"], "installed");

    let schema = sandbox.pravo("providers schema null").succeeds();
    assert_eq!(schema.stdout, sandbox.read(NULL_PACKAGE));
    let schema = sandbox.pravo("providers schema hashicorp/null --json");
    let schema = json_values(&schema.succeeds().stdout);
    assert_eq!(schema[0]["resources"], json!(["null_resource"]));
    let unknown = sandbox.pravo("providers schema aws").exits(6);
    unknown.mentions("aws is none of the providers that this root imports (hashicorp/null)");

    sandbox.write_root(".", &constrained("~> 2.0"));
    list().mentions("1.0.0 (~> 2.0): the locked version does not fit");
    sandbox.write_root(".", "package demo\n");
    let damage = "echo >> $(find $PRAVO_HOME -name terraform-provider-null)";
    sandbox.shell(damage).succeeds();
    list().mentions("1.0.0 (no longer imported): not what the lock file lists");
}

#[test]
fn gen_writes_the_packages_and_nothing_else() {
    let server = Server::start();
    let sandbox = server.client(NULL_ROOT);
    sandbox.pravo("gen").exits(1).mentions("run \"pravo init\"");
    assert_eq!(server.requests("").len(), 0);
    sandbox.pravo("init").succeeds();
    let (package, asked) = (sandbox.read(NULL_PACKAGE), server.requests("").len());
    let lock = sandbox.read(LOCK) + "// A remark.\n";
    sandbox.write(LOCK, &lock);
    fs::remove_dir_all(sandbox.path("cue.mod/gen")).unwrap();

    let generated = sandbox.pravo("gen").succeeds();
    generated.prints("Providers:\n  hashicorp/null 1.0.0\n\nThe packages are up to date.");
    assert_eq!(
        (sandbox.read(NULL_PACKAGE), sandbox.read(LOCK)),
        (package, lock)
    );
    assert_eq!(server.requests("").len(), asked);
}

#[test]
fn a_plan_that_reaches_nothing_neither_starts_nor_hashes_a_provider() {
    let mut sandbox = Sandbox::new(Backend::Directory).with_empty_cache();
    // The package's binary notes each start, and then becomes the real provider.
    let script = format!(
        "#!/bin/sh\necho >> '{}'\nexec '{}'/*/hashicorp/null/*/*/terraform-provider-null*\n",
        sandbox.path("starts").display(),
        tools::plugins().display()
    );
    let (host, here) = (pravo_providers::DEFAULT_HOST, Platform::current());
    let binary = format!("mirror/{host}/hashicorp/null/1.0.0/{here}/terraform-provider-null");
    sandbox.write(&binary, script);
    sandbox.set_variable("PRAVO_PLUGIN_DIR", sandbox.path("mirror"));
    sandbox.write_root(".", NULL_ROOT);
    sandbox.pravo("init").succeeds();
    sandbox.pravo("apply --auto-approve").succeeds();
    let starts = || sandbox.read("starts").len();
    let before = starts();

    let plan = || {
        sandbox
            .pravo("plan -v")
            .succeeds()
            .mentions("planned 0 of 1")
    };
    plan().omits("hashing");
    // A binary that was touched is hashed, once.
    let touch = "touch $(find $PRAVO_HOME -name terraform-provider-null)";
    sandbox.shell(touch).succeeds();
    plan().mentions("hashing");
    plan().omits("hashing");
    assert_eq!(starts(), before);

    sandbox.pravo("plan --full").succeeds();
    assert_eq!(starts(), before + 1);
}

#[test]
fn a_locked_prerelease_stays_when_the_constraint_goes() {
    let server = Server::start();
    server.publish("null", "1.2.0-rc1", Package::real("null"));
    let sandbox = server.client(&constrained("1.2.0-rc1"));
    sandbox.pravo("init").succeeds();
    sandbox.write_root(".", NULL_ROOT);
    sandbox
        .pravo("init")
        .succeeds()
        .mentions("hashicorp/null 1.2.0-rc1");
}

#[test]
fn an_upgrade_that_reaches_no_registry_does_not_go_back() {
    let server = Server::start();
    let mut sandbox = server.client(NULL_ROOT);
    sandbox.pravo("init").succeeds();
    let lock = sandbox.read(LOCK).replace("1.0.0", "2.0.0");
    sandbox.write(LOCK, &lock);
    sandbox.set_variable("PRAVO_REGISTRY", format!("http://{}/gone", server.address));
    server.interrupt("/.well-known/terraform.json", "404 Not Found");
    sandbox.pravo("init --upgrade").exits(1);
    assert_eq!(sandbox.read(LOCK), lock);
}

#[test]
fn a_broken_cache_does_not_keep_a_provider_from_being_installed() {
    let server = Server::start();
    let here = Platform::current();
    for file in [
        "cache",
        &format!("cache/registry.opentofu.org/hashicorp/null/1.0.0/{here}/x"),
    ] {
        let mut sandbox = server.client(NULL_ROOT);
        sandbox.write(file, "");
        sandbox.set_variable("TF_PLUGIN_CACHE_DIR", sandbox.path("cache"));
        sandbox.pravo("init").succeeds().mentions("Downloaded");
    }
}

#[test]
fn a_provider_that_is_only_pinned_does_not_block_locking() {
    let server = Server::start();
    let sandbox = server.client(NULL_ROOT);
    sandbox.pravo("init").succeeds();
    let gone = "providers: \"registry.opentofu.org/hashicorp/gone\": {version: \"1.0.0\", hashes: [\"h1:x\"]}\n";
    sandbox.write(LOCK, sandbox.read(LOCK) + gone);
    sandbox
        .pravo("providers lock")
        .succeeds()
        .mentions("Warning: provider hashicorp/gone");
}

#[test]
fn a_newer_lock_file_is_not_called_damaged() {
    let sandbox = Server::start().client(NULL_ROOT);
    sandbox.write(LOCK, "format: 2\nproviders: a: 1\n");
    sandbox
        .pravo("init")
        .exits(1)
        .mentions("upgrade pravo")
        .omits("damaged");
}

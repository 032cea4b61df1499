//! `.tofurc` and its like: where providers come from, the servers' tokens, and the cache.

use pravo_harness::Sandbox;
use pravo_providers::{DEFAULT_HOST, Platform};
use serde_json::json;

use crate::support::registry::{NULL_ROOT, Package, Server, assert_nothing_installed};

const TOFURC: &str = "../home/.tofurc";

fn put_in_directory(sandbox: &Sandbox, directory: &str, version: &str) {
    let name = format!(
        "terraform-provider-null_{version}_{}.zip",
        Platform::current()
    );
    let path = format!("{directory}/{DEFAULT_HOST}/hashicorp/null/{name}");
    sandbox.write(&path, &**Package::real("null").archive);
}

fn installation(methods: &[&str]) -> String {
    format!("provider_installation {{\n{}\n}}\n", methods.join("\n"))
}

fn network_mirror(server: &Server, path: &str) -> String {
    format!(
        "network_mirror {{ url = \"http://{}/{path}/\" }}",
        server.address
    )
}

#[track_caller]
fn assert_installs(sandbox: &Sandbox, command: &str, version: &str) {
    sandbox.pravo(command).succeeds().omits("Warning");
    let lock = sandbox.read("pravo.lock.cue");
    assert!(lock.contains(&format!("{version:?}")), "{lock}");
}

#[test]
fn a_provider_comes_only_by_the_methods_that_serve_it() {
    let server = Server::start();
    let sandbox = server.client(NULL_ROOT);
    put_in_directory(&sandbox, "ours", "0.9.0");
    let others = r#"direct { exclude = ["registry.terraform.io/hashicorp/*"] }"#;

    sandbox.write(TOFURC, installation(&[others]));
    (sandbox.pravo("init").exits(1)).mentions("hashicorp/null: no method of provider_installation");
    let oci = r#"oci_mirror { repository_template = "oci.test/${namespace}/${type}" }"#;
    sandbox.write(TOFURC, installation(&[oci]));
    sandbox.pravo("init").exits(1).mentions("an oci_mirror");
    assert!(!sandbox.exists("pravo.lock.cue"));

    let ours = "filesystem_mirror {\npath = \"ours\"\ninclude = [\"hashicorp/null\"]\n}";
    let as_windows_saves_it = format!("\u{feff}{}", installation(&[ours, others]));
    sandbox.write(TOFURC, as_windows_saves_it.replace('\n', "\r\n"));
    assert_installs(&sandbox, "init", "0.9.0");
    assert_eq!(server.requests(""), [""; 0]);

    let flag = format!("--provider-mirror http://{}/mirror", server.address);
    assert_installs(&sandbox, &format!("init --upgrade {flag}"), "1.0.0");
}

#[test]
fn the_newest_version_of_any_method_is_taken_and_a_locked_one_from_the_first_that_has_it() {
    let server = Server::start();
    let methods = installation(&[
        r#"filesystem_mirror { path = "ours" }"#,
        &network_mirror(&server, "empty"),
        &network_mirror(&server, "mirror"),
        "direct {}",
    ]);
    let client = || {
        let sandbox = server.client(NULL_ROOT);
        sandbox.write(TOFURC, &methods);
        put_in_directory(&sandbox, "ours", "0.9.0");
        sandbox
    };
    let (first, second) = (client(), client());
    assert_installs(&first, "init", "1.0.0");
    let asked = server.requests("/v1/").len();
    second.write("pravo.lock.cue", first.read("pravo.lock.cue"));
    assert_installs(&second, "init", "1.0.0");
    let lock = format!("providers lock --platforms {}", Platform::current());
    second.pravo(&lock).succeeds();
    assert_eq!(server.requests("/v1/").len(), asked);

    put_in_directory(&first, "ours", "1.1.0");
    assert_installs(&first, "init --upgrade", "1.1.0");
}

#[test]
fn a_host_that_is_no_registry_does_not_spoil_the_answer_of_a_mirror() {
    let server = Server::start();
    let sandbox = server.client(NULL_ROOT);
    let methods = ["direct {}", &network_mirror(&server, "mirror")];
    sandbox.write(TOFURC, installation(&methods));
    server.interrupt("/.well-known/terraform.json", "404 Not Found");
    assert_installs(&sandbox, "init", "1.0.0");
}

#[test]
fn a_token_comes_from_the_file_that_opentofu_would_read() {
    let server = Server::start();
    let mut sandbox = server.client(NULL_ROOT);
    let host = server.address.to_string();
    let block = |token: &str| format!("credentials {host:?} {{\n  token = {token:?}\n}}\n");
    let object = |token: &str| json!({"credentials": {&host: {"token": token}}}).to_string();
    let assert_sends = |sandbox: &Sandbox, token: &str| {
        sandbox.pravo("init -v --upgrade").succeeds().omits(token);
        let last = server.requests("/versions").pop().unwrap();
        assert!(last.contains(&format!("Bearer {token}")), "{last}");
    };
    sandbox.set_variable("XDG_CONFIG_HOME", sandbox.path("xdg"));
    for (file, content, token) in [
        ("xdg/opentofu/tofurc", block("token-1"), "token-1"),
        ("../home/.terraformrc", block("token-2"), "token-2"),
        (TOFURC, block("token-3"), "token-3"),
        (
            "../home/.terraform.d/credentials.tfrc.json",
            object("token-4"),
            "token-4",
        ),
    ] {
        sandbox.write(file, content);
        assert_sends(&sandbox, token);
    }
    sandbox.write("ci.tfrc", object("token-5"));
    sandbox.set_variable("TF_CLI_CONFIG_FILE", "ci.tfrc");
    assert_sends(&sandbox, "token-5");
    sandbox.set_variable(&format!("TF_TOKEN_{host}"), "token-6");
    assert_sends(&sandbox, "token-6");
    assert!(!server.requests("/files/").concat().contains("Bearer"));
}

#[test]
fn the_cache_saves_a_download_and_what_is_not_honoured_is_named() {
    let server = Server::start();
    let mut sandbox = server.client(NULL_ROOT);
    sandbox.set_variable("KIND", "plugin");
    put_in_directory(&sandbox, "../home/plugin-cache", "1.0.0");
    let settings = r#"disable_checkpoint = true
        plugin_cache_dir = "${HOME}/$KIND-cache"
        credentials_helper "vault" { args = [] }
        provider_installation {
          dev_overrides {
            "hashicorp/null" = "/src/null"
          }
          direct {}
        }"#;
    sandbox.write(TOFURC, settings);
    (sandbox.pravo("init").succeeds())
        .mentions(".tofurc:3: pravo runs no credentials_helper")
        .mentions(".tofurc:5: pravo does not use dev_overrides");
    assert_eq!(server.requests(".zip"), [""; 0]);

    sandbox.set_variable("TF_CLI_CONFIG_FILE", "absent.tfrc");
    (sandbox.pravo("init").succeeds()).mentions("Warning: the CLI configuration absent.tfrc");
}

#[test]
fn a_mistake_is_named_by_its_line_and_shows_no_token() {
    let server = Server::start();
    let sandbox = server.client(NULL_ROOT);
    for (content, mistake) in [
        ("credentials \"a\" {\ntoken = hush\n}", ":2: Invalid value"),
        ("credentials \"a\" {\ntoken = \"hush\n}", ":2: "),
        (
            "credentials = {a = {token = \"hush\"}}",
            ":1: Unsupported argument",
        ),
        (
            &installation(&["network_mirror {}"]),
            ":2: Missing required argument",
        ),
        (
            &installation(&["direct { include = [\"*/null\"] }"]),
            ":2: Invalid pattern",
        ),
        (
            &installation(&["direct { exlude = [] }"]),
            ":2: Unsupported argument",
        ),
        (&installation(&[]).repeat(2), ":4: Duplicate block"),
        (
            &"#".repeat(2 << 20),
            ": it is larger than the limit of 1 MiB",
        ),
    ] {
        sandbox.write(TOFURC, content);
        (sandbox.pravo("init").exits(1))
            .mentions(&format!(".tofurc{mistake}"))
            .omits("hush");
    }
    assert_eq!(server.requests(""), [""; 0]);
    assert_nothing_installed(&sandbox);
}

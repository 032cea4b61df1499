//! What the registry and mirror protocols allow a server to do, beyond the usual answers.

use std::time::Duration;

use pravo_providers::{DEFAULT_HOST, Platform};
use serde_json::json;

use crate::support::registry::{
    FOREIGN, NULL_ROOT, Package, Server, archive_path, assert_nothing_installed, download,
    mirror_path,
};

const VERSIONS: &str = "/v1/hashicorp/null/versions";

#[test]
fn a_list_of_versions_may_omit_platforms_and_hold_warnings() {
    let server = Server::start();
    server.edit(VERSIONS, |page| {
        let versions = json!([{"version": "1.0.0"}, {"version": "1.1.0", "platforms": null}]);
        *page = json!({"versions": versions, "warnings": ["It is archived."]});
    });
    (server.client(NULL_ROOT).pravo("init").succeeds())
        .mentions("Warning: hashicorp/null 1.0.0: the registry says: It is archived.");

    server.edit(VERSIONS, |page| page["versions"] = json!(null));
    let none = server.client(NULL_ROOT).pravo("init").exits(1);
    none.mentions(&format!("no package for {} in", Platform::current()));
}

#[test]
fn a_package_that_is_listed_and_missing_is_not_passed_over() {
    let server = Server::start();
    server.interrupt(&download(), "404 Not Found");
    let missing = server.client(NULL_ROOT).pravo("init").exits(1);
    missing.mentions("the registry has no package of version 1.0.0");
}

#[test]
fn a_package_for_another_platform_is_refused() {
    let server = Server::start();
    server.edit(&download(), |page| {
        (page["os"], page["arch"]) = ("plan9".into(), "mips".into());
    });
    let sandbox = server.client(NULL_ROOT);
    let refused = sandbox.pravo("init").exits(1);
    refused.mentions("the answer describes a package for plan9_mips");
    assert_nothing_installed(&sandbox);
}

#[test]
fn a_registrys_hashes_of_files_are_locked_and_judge_an_unpacked_copy() {
    let (server, here) = (Server::start(), Platform::current().to_string());
    let (real, foreign) = (Package::real("null"), Package::foreign("null"));
    server.edit(&download(), |page| {
        page["packages"][&here]["hashes"] = json!([real.zh, real.h1]);
        page["packages"][&here]["package_size"] = real.archive.len().into();
        page["packages"][FOREIGN]["hashes"] = json!([foreign.zh, foreign.h1]);
    });
    let mut sandbox = server.client(NULL_ROOT);
    let copy = format!("cache/{DEFAULT_HOST}/hashicorp/null/1.0.0/{here}/terraform-provider-null");
    sandbox.write(&copy, "not the provider");
    sandbox.set_variable("TF_PLUGIN_CACHE_DIR", sandbox.path("cache"));
    sandbox.pravo("init").succeeds().mentions("Downloaded");
    assert!(sandbox.read("pravo.lock.cue").contains(&foreign.h1));
}

#[test]
fn an_archive_must_have_the_size_that_the_registry_gives() {
    for size in [100, Package::real("null").archive.len() + 1] {
        let server = Server::start();
        server.edit(&download(), |page| {
            page["packages"][Platform::current().to_string()]["package_size"] = size.into();
        });
        let sandbox = server.client(NULL_ROOT);
        let refused = sandbox.pravo("init").exits(1);
        refused.mentions(&format!("it does not have the {size} bytes"));
        assert_nothing_installed(&sandbox);
    }
}

#[test]
fn a_server_that_is_busy_or_hangs_up_is_asked_again() {
    let server = Server::start();
    for head in ["", "503 Busy", "429 Slow down\r\nRetry-After: 3"] {
        server.interrupt(VERSIONS, head);
    }
    let init = server.client(NULL_ROOT).pravo("init").succeeds();
    assert_eq!(server.requests(VERSIONS).len(), 4);
    assert!(init.elapsed >= Duration::from_secs(3), "{init}");
}

#[test]
fn a_lasting_failure_is_reported_at_once() {
    for (head, message) in [
        ("429 Slow down\r\nRetry-After: 3600", "answered 429"),
        ("501 No", "answered 501"),
        (
            "401 Who",
            "was refused (401 Unauthorized); a private registry or mirror",
        ),
    ] {
        let server = Server::start();
        server.interrupt(VERSIONS, head);
        let sandbox = server.client(NULL_ROOT);
        sandbox.pravo("init").exits(1).mentions(message);
        assert_eq!(server.requests(VERSIONS).len(), 1);
    }
}

#[test]
fn links_start_from_where_a_redirect_ends() {
    let server = Server::start();
    let archive = server.get(&archive_path("null", "1.0.0")).unwrap();
    server.put("/moved/null.zip", archive.to_vec());
    server.edit(&download(), |page| page["download_url"] = "null.zip".into());
    server.put("/moved/download", server.get(&download()).unwrap().to_vec());
    server.interrupt(&download(), "302 Found\r\nLocation: /moved/download");
    server.client(NULL_ROOT).pravo("init").succeeds();
    assert_eq!(server.requests("/moved/null.zip").len(), 1);
}

#[test]
fn a_mirror_in_a_bucket_answers_403_for_the_host_that_it_lacks() {
    let server = Server::start();
    for document in ["index", "1.0.0"] {
        let path = mirror_path("null", document);
        let terraform = path.replace(DEFAULT_HOST, "registry.terraform.io");
        server.put(&terraform, server.get(&path).unwrap().to_vec());
        server.interrupt(&path, "403 Forbidden");
    }
    let init = format!("init --provider-mirror http://{}/mirror", server.address);
    server.client(NULL_ROOT).pravo(&init).succeeds();
}

#[test]
fn a_token_goes_with_the_protocols_documents_and_not_with_their_links() {
    for (flag, documents) in [("", 3), ("--provider-mirror http://SERVER/mirror", 2)] {
        let server = Server::start();
        let address = server.address.to_string();
        let mut sandbox = server.client(NULL_ROOT);
        sandbox.set_variable(&format!("TF_TOKEN_{}", address.replace('.', "_")), "dummy");
        // The server only stands in for this host.
        sandbox.set_variable(&format!("TF_TOKEN_{DEFAULT_HOST}"), "another");
        let init = format!("init -v {}", flag.replace("SERVER", &address));
        sandbox.pravo(&init).succeeds().omits("dummy");

        let requests = server.requests("").into_iter();
        let (links, own): (Vec<_>, Vec<_>) = requests.partition(|head| head.contains("/files/"));
        assert_eq!(own.len(), documents);
        assert!(own.iter().all(|head| head.contains("Bearer dummy")));
        assert!(!links.is_empty() && !links.concat().contains("Bearer"));
    }
}

#[test]
fn a_token_does_not_follow_a_redirect_to_another_server() {
    let (server, other) = (Server::start(), Server::start());
    let moved = format!("302 Found\r\nLocation: http://{}{VERSIONS}", other.address);
    server.interrupt(VERSIONS, &moved);
    let mut sandbox = server.client(NULL_ROOT);
    sandbox.set_variable(&format!("TF_TOKEN_{}", server.address), "dummy");
    sandbox.pravo("init").succeeds();
    assert!(server.requests(VERSIONS)[0].contains("Bearer dummy"));
    assert!(!other.requests(VERSIONS)[0].contains("Bearer"));
}

//! CUE modules, which the real `cue` publishes to its own registry.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use pravo_harness::{Backend, Outcome, Process, Reply, Responder, Sandbox, tools};
use serde_json::{Value, json};

const LIB: &str = r#""a.test/lib@v0": v: "v0.1.0""#;
const USES_LIB: &str = "package demo\nimport \"a.test/lib\"\nv: lib.v\n";

/// An empty registry, and a sandbox that is pointed at it.
struct Registry {
    sandbox: Sandbox,
    address: String,
    _server: Process,
}

impl Registry {
    fn start() -> Self {
        let mut sandbox = Sandbox::new(Backend::Directory);
        let mut command = sandbox.command(tools::program("cue"));
        let mut server = Process::spawn(command.args(["mod", "registry", "127.0.0.1:0"]));
        server.wait_for_output("\n");
        let output = server.output();
        let address = output.split_whitespace().last().unwrap().to_owned();
        sandbox.set_variable("CUE_REGISTRY", &address);
        sandbox.set_variable("CUE_CACHE_DIR", sandbox.path("../cache"));
        Self {
            sandbox,
            address,
            _server: server,
        }
    }

    /// With `a.test/lib` in it, and a root that imports that.
    fn with_lib(value: &str) -> Self {
        let registry = Self::start();
        registry.publish_lib("v0.1.0", value);
        registry.depend_on(LIB);
        registry.sandbox.write("main.cue", USES_LIB);
        registry
    }

    #[track_caller]
    fn cue(&self, directory: &str, arguments: &str) -> Outcome {
        let mut command = self.sandbox.command(tools::program("cue"));
        command.current_dir(self.sandbox.path(directory));
        Process::spawn(command.args(arguments.split(' '))).finish()
    }

    fn publish(&self, path: &str, version: &str, deps: &str, files: &[(&str, &str)]) {
        let directory = format!("../published/{path}-{version}");
        let module = module_file(&format!("{path}@{}", &version[..2]), deps);
        for (name, text) in files.iter().chain(&[("cue.mod/module.cue", &*module)]) {
            self.sandbox.write(&format!("{directory}/{name}"), text);
        }
        let arguments = format!("mod publish {version}");
        self.cue(&directory, &arguments).succeeds();
    }

    fn publish_lib(&self, version: &str, value: &str) {
        let source = format!("package lib\nv: \"{value}\"\n");
        self.publish("a.test/lib", version, "", &[("lib.cue", &source)]);
    }

    fn depend_on(&self, deps: &str) {
        let text = module_file("a.test/demo@v0", deps);
        self.sandbox.write("cue.mod/module.cue", text);
    }

    /// The root's value, on which both tools must agree.
    #[track_caller]
    fn agreed_value(&self, tag: Option<&str>) -> Value {
        let flag = |end| tag.map_or(String::new(), |tag| format!(" -t {tag}{end}"));
        let ours = self.sandbox.pravo(&format!("eval --json{}", flag("=")));
        let theirs = self.cue(".", &format!("export{}", flag("")));
        let [ours, theirs] =
            [ours, theirs].map(|it| serde_json::from_str::<Value>(&it.succeeds().stdout).unwrap());
        assert_eq!(ours, theirs);
        ours
    }

    fn forget_archives(&self) {
        let _ = fs::remove_dir_all(self.sandbox.path(".pravo"));
    }
}

/// `cue` makes its cache read-only, which would keep the sandbox from being deleted.
impl Drop for Registry {
    fn drop(&mut self) {
        self.sandbox.shell("chmod -R u+w ../cache");
    }
}

fn module_file(module: &str, deps: &str) -> String {
    format!(
        "module: \"{module}\"\nlanguage: version: \"v0.16.0\"\nsource: kind: \"self\"\n\
         deps: {{{deps}}}\n"
    )
}

/// What the registry at `address` has at `path`.
fn fetch(address: &str, path: &str) -> Vec<u8> {
    let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), Vec::new());
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    stream.read_to_end(&mut reply).unwrap();
    let head = reply.windows(4).position(|it| it == b"\r\n\r\n").unwrap();
    reply.split_off(head + 4)
}

#[test]
fn a_module_brings_its_providers_its_files_and_its_dependencies() {
    let registry = Registry::start();
    let sandbox = &registry.sandbox;
    registry.publish_lib("v0.1.0", "one");
    let site = r#"@extern(embed)
        package site
        import (
            "a.test/lib"
            "pravo.dev/providers/hashicorp/local"
        )
        _page: _ @embed(file=page.txt)
        #Site: {
            $local: local.#Provider
            page: $local.#Resource.local_file & {filename: "page", content: _page + lib.v}
        }"#;
    let authors_package = "cue.mod/gen/pravo.dev/providers/hashicorp/local/local.cue";
    for (version, page) in [("v1.0.0", "first "), ("v1.1.0", "second ")] {
        let files = [
            ("site/site.cue", site),
            ("site/page.txt", page),
            (authors_package, "package local\n#Provider: 1"),
        ];
        registry.publish("a.test/platform", version, LIB, &files);
    }
    registry.depend_on("");
    let root = "package demo\nimport \"a.test/platform/site\"\nweb: site.#Site\n";
    sandbox.write("main.cue", root);

    // These are the steps of the manual.
    (registry.cue(".", "mod get a.test/platform@v1.0.0")).succeeds();
    let early = sandbox.pravo("plan").exits(6);
    early.mentions("is not installed; run \"pravo init\"");
    let initialised = sandbox.pravo("init").succeeds();
    initialised
        .mentions("a.test/platform@v1 v1.0.0")
        .mentions("hashicorp/local");
    registry.cue(".", "mod tidy").succeeds();
    sandbox.pravo("init").succeeds();
    registry.cue(".", "vet -c=false").succeeds();
    registry.cue(".", "fmt --check pravo.lock.cue").succeeds();
    sandbox.pravo("plan --out first.plan").succeeds();

    (registry.cue(".", "mod get a.test/platform@v1.1.0")).succeeds();
    let outdated = sandbox.pravo("apply first.plan").exits(5);
    outdated.mentions("asks for a.test/platform@v1 v1.1.0, and pravo.lock.cue has v1.0.0");
    sandbox.pravo("init").succeeds();
    let stale = sandbox.pravo("apply first.plan").exits(3);
    stale.mentions("a.test/platform@v1.1.0/site/page.txt");
    sandbox.pravo("apply --auto-approve").succeeds();
    assert_eq!(sandbox.read("page"), "second one");
}

#[test]
fn imports_lead_where_they_do_for_cue() {
    let registry = Registry::start();
    let sandbox = &registry.sandbox;
    registry.publish_lib("v0.2.0", "newer");
    registry.publish_lib("v1.0.0", "major");
    let files = [
        ("lib.cue", "package lib\nv: \"listed\""),
        ("tagged.cue", "@if(x)\npackage lib\ntagged: true"),
        ("deep/er/more.cue", "package lib\nw: v"),
        ("sub/sub.cue", "package sub\nv: 1"),
    ];
    registry.publish("a.test/lib", "v0.1.0", "", &files);
    let mid = "package mid\nimport \"a.test/lib@v0\"\nv: lib.v";
    let newer = LIB.replace("0.1", "0.2");
    registry.publish("a.test/mid", "v0.1.0", &newer, &[("mid.cue", mid)]);
    let own = [("demo.cue", "package demo\nv: \"own\"")];
    registry.publish("a.test/demo", "v1.0.0", "", &own);
    registry.depend_on(&format!(
        r#"{LIB}, "a.test/lib@v1": {{v: "v1.0.0", default: true}}
        "a.test/mid@v0": v: "v0.1.0", "a.test/demo@v1": v: "v1.0.0""#
    ));
    let root = r#"@if(x)
        package demo
        import (
            "a.test/lib"
            old "a.test/lib@v0"
            deep "a.test/lib/deep/er@v0:lib"
            "a.test/mid"
            next "a.test/demo@v1"
        )
        all: [lib.v, old, deep.w, mid.v, next.v]"#;
    sandbox.write("main.cue", root);
    sandbox.pravo("init -t x=").succeeds();
    let all = json!(["major", {"v": "listed"}, "listed", "listed", "own"]);
    assert_eq!(registry.agreed_value(Some("x")), json!({"all": all}));

    let root = "package demo\nimport \"a.test/lib/sub@v0\"\nv: sub.v";
    sandbox.write("main.cue", root);
    sandbox.write("cue.mod/pkg/a.test/lib/sub/sub.cue", "package sub\nv: 2");
    sandbox.pravo("eval").exits(6).mentions("ambiguous import");
    registry.cue(".", "export").exits(1).mentions("ambiguous");
}

#[test]
fn a_module_that_differs_from_its_lock_is_exit_5() {
    let mut registry = Registry::with_lib("reviewed");
    let impostor = Registry::with_lib("other");
    registry.sandbox.pravo("init").succeeds();
    assert_eq!(registry.agreed_value(None), json!({"v": "reviewed"}));
    let lock = registry.sandbox.read("pravo.lock.cue");
    assert!(lock.contains("cue_modules: \"a.test/lib@v0\": {"), "{lock}");

    let sandbox = &mut registry.sandbox;
    let spoil = "for zip in .pravo/cue-modules/*.zip; do echo >> $zip; done";
    sandbox.shell(spoil).succeeds();
    for command in ["validate", "plan", "state list", "gen"] {
        let refused = sandbox.pravo(command).exits(5);
        refused.mentions("a.test/lib@v0.1.0 does not match pravo.lock.cue");
    }
    sandbox.pravo("init").succeeds();
    // With the archive at hand, no registry is asked.
    sandbox.set_variable("CUE_REGISTRY", &impostor.address);
    sandbox.pravo("init").succeeds();
    registry.forget_archives();
    for command in ["init", "init --upgrade"] {
        let refused = registry.sandbox.pravo(command).exits(5);
        refused.mentions("A published version should never change.");
    }
    assert_eq!(registry.sandbox.read("pravo.lock.cue"), lock);
    registry.sandbox.pravo("eval").exits(6);

    registry.depend_on(&LIB.replace("0.1", "0.9"));
    let missing = registry.sandbox.pravo("init").exits(1);
    missing.mentions("manifests/v0.9.0: the registry does not have it");
    registry.depend_on("");
    registry.sandbox.write("main.cue", "package demo\n");
    registry.sandbox.pravo("init").succeeds();
    assert!(!registry.sandbox.read("pravo.lock.cue").contains("a.test"));
}

#[test]
fn a_root_with_copies_of_its_dependencies_needs_no_registry() {
    let sandbox = Sandbox::new(Backend::Directory);
    sandbox.write("cue.mod/module.cue", module_file("a.test/demo@v0", LIB));
    sandbox.write("cue.mod/pkg/a.test/lib/lib.cue", "package lib\nv: 7");
    sandbox.write("main.cue", USES_LIB);
    sandbox.pravo("eval").succeeds().mentions("7");
    sandbox.pravo("init").succeeds();
}

#[test]
fn a_module_is_found_under_each_name_that_cue_can_give_it() {
    for naming in [
        r#"pathEncoding: "hashAsRepo""#,
        r#"pathEncoding: "hashAsTag", prefixForTags: "cue-""#,
        "stripPrefix: true",
    ] {
        let mut registry = Registry::start();
        let setting = format!(
            r#"inline:defaultRegistry: registry: "none"
            moduleRegistries: "a.test": {{registry: "{}/all", {naming}}}"#,
            registry.address
        );
        registry.sandbox.set_variable("CUE_REGISTRY", setting);
        registry.publish_lib("v0.1.0", "found");
        registry.depend_on(LIB);
        registry.sandbox.write("main.cue", USES_LIB);
        registry.sandbox.pravo("init").succeeds();
        assert_eq!(registry.agreed_value(None), json!({"v": "found"}));
    }
}

#[test]
fn a_private_registry_takes_the_logins_of_cue_and_docker() {
    let mut registry = Registry::with_lib("private");
    let upstream = registry.address.clone();
    let gate = Responder::start(move |request| {
        let challenge = r#"Bearer realm="/token",scope="a:b:pull,push",service="gate""#;
        match (request.path().as_str(), request.header("authorization")) {
            // This is me:sesame.
            ("/token", Some("Basic bWU6c2VzYW1l")) => {
                assert_eq!(request.parameter("service").unwrap(), "gate");
                let scope = request.parameter("scope").unwrap();
                assert_eq!(scope, "repository:a.test/lib:pull");
                Reply::new(200, r#"{"token": "granted"}"#)
            }
            (path, Some("Bearer granted")) => Reply::new(200, fetch(&upstream, path)),
            _ => Reply::new(401, "").with_header("WWW-Authenticate", challenge),
        }
    });
    let host = gate.endpoint().replace("http://", "");
    registry.sandbox.set_variable("CUE_REGISTRY", &host);
    let sandbox = &registry.sandbox;
    let init = || {
        registry.forget_archives();
        sandbox.shell("PATH=$HOME:$PATH CUE_CONFIG_DIR=$HOME/cue pravo init")
    };
    let docker =
        |settings: Value| sandbox.write("../home/.docker/config.json", settings.to_string());
    init().exits(1).mentions("access was refused");
    docker(json!({"auths": {&host: {"username": "me", "password": "guess"}}}));
    init().exits(1).omits("guess");
    docker(json!({"auths": {format!("https://{host}/v1/"): {"auth": "bWU6c2VzYW1l"}}}));
    init().succeeds();

    docker(json!({"credHelpers": {&host: "ours"}}));
    let refused = init().exits(1);
    refused.mentions("No credential was sent: docker-credential-ours");
    let helper = "../home/docker-credential-ours";
    let answer = r#"echo '{"Username": "me", "Secret": "sesame"}'"#;
    let script = format!("#!/bin/sh\n[ \"$(cat)\" = {host} ] && {answer}\n");
    sandbox.write(helper, script);
    fs::set_permissions(sandbox.path(helper), fs::Permissions::from_mode(0o755)).unwrap();
    init().succeeds();

    docker(json!({}));
    let logins = json!({"registries": {&host: {"access_token": "granted"}}});
    sandbox.write("../home/cue/logins.json", logins.to_string());
    init().succeeds();
}

#[test]
fn a_server_that_the_registry_redirects_to_is_not_given_the_password() {
    let mut registry = Registry::with_lib("private");
    let was_asked = Arc::new(AtomicBool::new(false));
    let has_password = Arc::new(AtomicBool::new(false));
    let seen = (was_asked.clone(), has_password.clone());
    let other = Responder::start(move |request| {
        seen.0.store(true, SeqCst);
        (seen.1).fetch_or(request.header("authorization").is_some(), SeqCst);
        let host = request.header("host").unwrap();
        let challenge = format!(r#"Bearer realm="http://{host}/token""#);
        Reply::new(401, "").with_header("WWW-Authenticate", &challenge)
    });
    let elsewhere = other.endpoint().to_owned();
    let gate = Responder::start(move |_| Reply::new(307, "").with_header("Location", &elsewhere));
    let host = gate.endpoint().replace("http://", "");
    let sandbox = &mut registry.sandbox;
    sandbox.set_variable("CUE_REGISTRY", &host);
    let login = json!({"auths": {&host: {"username": "me", "password": "sesame"}}});
    sandbox.write("../home/.docker/config.json", login.to_string());
    let refused = sandbox.pravo("init").exits(1);
    refused.mentions("access was refused");
    assert!(was_asked.load(SeqCst) && !has_password.load(SeqCst));
}

#[test]
fn a_damaged_download_is_not_pinned() {
    let mut registry = Registry::with_lib("whole");
    let upstream = registry.address.clone();
    let proxy = Responder::start(move |request| {
        let mut body = fetch(&upstream, &request.path());
        body.extend(request.reads("/blobs/").then_some(0));
        Reply::new(200, body)
    });
    let sandbox = &mut registry.sandbox;
    sandbox.set_variable("CUE_REGISTRY", proxy.endpoint().replace("http://", ""));
    let refused = sandbox.pravo("init").exits(1);
    refused.mentions("and its manifest says sha256:");
    assert!(!sandbox.exists("pravo.lock.cue"));
}

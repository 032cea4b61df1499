//! A server on loopback that is a provider registry, a network mirror and a proxy, and that serves
//! the real provider binaries.

use std::collections::HashMap;
use std::fs;
use std::io::{self, BufRead, BufReader, Cursor, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use base64::prelude::{BASE64_STANDARD, Engine};
use pravo_harness::{Backend, Sandbox, tools};
use pravo_providers::{DEFAULT_HOST, Platform};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;

/// A platform that no test runs on. Its packages hold a few bytes in place of a binary.
pub const FOREIGN: &str = "plan9_mips";

pub const NULL_ROOT: &str = r#"package demo

import nul "pravo.dev/providers/hashicorp/null:null_"

$null: nul.#Provider

marker: $null.#Resource.null_resource
"#;

pub struct Package {
    pub archive: Arc<Vec<u8>>,
    pub h1: String,
    pub zh: String,
}

#[derive(Default)]
struct Site {
    pages: HashMap<String, Arc<Vec<u8>>>,
    /// How many more answers for a path stop halfway.
    breaks: HashMap<String, usize>,
    /// What is sent for a path, one for each request, before its page is.
    interruptions: HashMap<String, Vec<String>>,
    /// The request line and the headers of each request.
    requests: Vec<String>,
}

pub struct Server {
    pub address: SocketAddr,
    site: Arc<Mutex<Site>>,
}

impl Package {
    pub fn holding(name: &str, binary: &[u8]) -> Self {
        let file = format!("terraform-provider-{name}");
        let stored =
            SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
        writer.start_file(&file, stored).unwrap();
        writer.write_all(binary).unwrap();
        let archive = writer.finish().unwrap().into_inner();
        let summary = format!("{}  {file}\n", hex::encode(Sha256::digest(binary)));
        Self {
            h1: format!("h1:{}", BASE64_STANDARD.encode(Sha256::digest(summary))),
            zh: format!("zh:{}", hex::encode(Sha256::digest(&archive))),
            archive: Arc::new(archive),
        }
    }

    /// The provider `null` or `time`, packed once for all tests.
    pub fn real(name: &str) -> &'static Self {
        fn pack(name: &str) -> Package {
            let only = |path| fs::read_dir(path).unwrap().next().unwrap().unwrap().path();
            let provider = only(tools::plugins()).join("hashicorp").join(name);
            Package::holding(name, &fs::read(only(only(only(provider)))).unwrap())
        }
        static NULL: LazyLock<Package> = LazyLock::new(|| pack("null"));
        static TIME: LazyLock<Package> = LazyLock::new(|| pack("time"));
        match name {
            "null" => &NULL,
            "time" => &TIME,
            _ => panic!("{name} is not packed"),
        }
    }

    pub fn foreign(name: &str) -> Self {
        Self::holding(name, FOREIGN.as_bytes())
    }
}

impl Server {
    /// With the provider `null` at 1.0.0.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            address: listener.local_addr().unwrap(),
            site: Arc::default(),
        };
        let site = server.site.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let site = site.clone();
                std::thread::spawn(move || answer(&site, stream));
            }
        });
        server.edit("/.well-known/terraform.json", |page| {
            page["providers.v1"] = "/v1/".into();
        });
        server.publish("null", "1.0.0", Package::real("null"));
        server
    }

    /// A root with nothing installed, whose registry is this server.
    pub fn client(&self, source: &str) -> Sandbox {
        let mut sandbox = Sandbox::new(Backend::Directory).with_empty_cache();
        sandbox.unset_variable("PRAVO_PLUGIN_DIR");
        sandbox.set_variable("PRAVO_REGISTRY", format!("http://{}", self.address));
        sandbox.write_root(".", source);
        sandbox
    }

    /// Releases `hashicorp/NAME` for this platform and the foreign one, in both protocols.
    pub fn publish(&self, name: &str, version: &str, package: &Package) {
        let (here, foreign) = (Platform::current().to_string(), Package::foreign(name));
        let (mut sums, mut platforms, mut archives) = (String::new(), Vec::new(), json!({}));
        for (platform, package) in [(here.as_str(), package), (FOREIGN, &foreign)] {
            let (filename, shasum) = (format!("{name}_{version}_{platform}.zip"), &package.zh[3..]);
            let url = format!("/files/{filename}");
            (self.site().pages).insert(url.clone(), package.archive.clone());
            let (os, arch) = platform.split_once('_').unwrap();
            let download = json!({
                "protocols": ["5.0"], "filename": filename, "download_url": url, "shasum": shasum,
                "shasums_url": sums_path(name, version), "signing_keys": {"gpg_public_keys": []},
            });
            self.put(
                &download_path(name, version, platform),
                download.to_string(),
            );
            sums += &format!("{shasum}  {filename}\n");
            platforms.push(json!({"os": os, "arch": arch}));
            archives[platform] = json!({"url": url, "hashes": [package.h1]});
        }
        self.put(&sums_path(name, version), sums);
        self.edit(&format!("/v1/hashicorp/{name}/versions"), |page| {
            let mut versions = page["versions"].as_array().cloned().unwrap_or_default();
            versions.push(json!({"version": version, "platforms": platforms}));
            page["versions"] = versions.into();
        });
        self.edit(&mirror_path(name, "index"), |page| {
            page["versions"][version] = json!({});
        });
        self.edit(&mirror_path(name, version), |page| {
            page["archives"] = archives
        });
    }

    pub fn get(&self, path: &str) -> Option<Arc<Vec<u8>>> {
        self.site().pages.get(path).cloned()
    }

    pub fn put(&self, path: &str, body: impl Into<Vec<u8>>) {
        (self.site().pages).insert(path.to_owned(), Arc::new(body.into()));
    }

    pub fn edit(&self, path: &str, change: impl FnOnce(&mut Value)) {
        let page = self.get(path);
        let mut page = page.map_or(json!({}), |page| serde_json::from_slice(&page).unwrap());
        change(&mut page);
        self.put(path, page.to_string());
    }

    pub fn break_off(&self, path: &str, times: usize) {
        self.site().breaks.insert(path.to_owned(), times);
    }

    /// The next request for `path` is answered with this status line and headers. If they are
    /// empty, the server hangs up.
    pub fn interrupt(&self, path: &str, head: &str) {
        let answer = match head {
            "" => String::new(),
            _ => format!("HTTP/1.1 {head}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"),
        };
        let mut site = self.site();
        let waiting = site.interruptions.entry(path.to_owned()).or_default();
        waiting.insert(0, answer);
    }

    /// The heads of the requests whose first line holds `fragment`.
    pub fn requests(&self, fragment: &str) -> Vec<String> {
        let mut requests = self.site().requests.clone();
        requests.retain(|head| head.lines().next().unwrap_or_default().contains(fragment));
        requests
    }

    fn site(&self) -> MutexGuard<'_, Site> {
        self.site.lock().unwrap()
    }
}

pub fn archive_path(name: &str, version: &str) -> String {
    format!("/files/{name}_{version}_{}.zip", Platform::current())
}

pub fn sums_path(name: &str, version: &str) -> String {
    format!("/files/{name}_{version}_SHA256SUMS")
}

pub fn download_path(name: &str, version: &str, platform: &str) -> String {
    let platform = platform.replace('_', "/");
    format!("/v1/hashicorp/{name}/{version}/download/{platform}")
}

/// Of the release that every server starts with, for this platform.
pub fn download() -> String {
    download_path("null", "1.0.0", &Platform::current().to_string())
}

/// `document` is `index` or a version.
pub fn mirror_path(name: &str, document: &str) -> String {
    format!("/mirror/{DEFAULT_HOST}/hashicorp/{name}/{document}.json")
}

/// Nothing was written to the root, and no binary to the cache.
#[track_caller]
pub fn assert_nothing_installed(sandbox: &Sandbox) {
    assert!(!sandbox.exists("pravo.lock.cue") && !sandbox.exists("cue.mod"));
    let search = "find .. -name 'terraform-provider-*' -o -name '.*_*-*'";
    sandbox.shell(search).succeeds().prints("");
}

/// As a proxy it answers for any host from its own pages, and opens no tunnel.
fn answer(site: &Mutex<Site>, mut stream: TcpStream) -> io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
    let target = head.split(' ').nth(1).unwrap_or_default();
    let absolute = target.strip_prefix("http://");
    let path = absolute.map_or(target, |rest| &rest[rest.find('/').unwrap_or(0)..]);
    let (page, breaks) = {
        let mut site = site.lock().unwrap();
        site.requests.push(head.clone());
        if let Some(answer) = site.interruptions.get_mut(path).and_then(Vec::pop) {
            return stream.write_all(answer.as_bytes());
        }
        let breaks = site.breaks.get_mut(path).filter(|times| **times > 0);
        let breaks = breaks.map(|times| *times -= 1).is_some();
        (site.pages.get(path).cloned(), breaks)
    };
    let (status, body) = page.as_ref().map_or((404, &[][..]), |page| (200, page));
    let length = body.len();
    let head =
        format!("HTTP/1.1 {status} X\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
    stream.write_all(head.as_bytes())?;
    stream.write_all(&body[..if breaks { length / 2 } else { length }])
}

//! A temporary directory in which pravo runs with a sealed environment.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use crate::reaper::scratch;
use crate::{
    ACCESS_KEY, Backend, Bucket, Outcome, Process, Proxy, SECRET_KEY, closed_endpoint, tools,
};

/// Commands run in an empty directory named `demo`, and relative paths start there.
pub struct Sandbox {
    directory: PathBuf,
    environment: BTreeMap<String, OsString>,
    /// The bucket, and the endpoint through which pravo reaches it.
    bucket: Option<(Bucket, String)>,
    backend: Backend,
    state_settings: String,
    temporary: TempDir,
}

impl Sandbox {
    pub fn new(backend: Backend) -> Self {
        let temporary = TempDir::new_in(scratch()).expect("a temporary directory can be made");
        let (directory, home) = (temporary.path().join("demo"), temporary.path().join("home"));
        for path in [&directory, &home] {
            fs::create_dir(path).expect("a directory can be made");
        }
        let environment = [
            ("PATH", search_path()),
            ("HOME", home.into()),
            ("USER", "tester".into()),
            ("LC_ALL", "C".into()),
            // Installing providers and reading their schemas once keeps the suite quick.
            ("PRAVO_HOME", scratch().join("pravo-home").into()),
            ("PRAVO_PLUGIN_DIR", tools::plugins().into()),
            ("PRAVO_REGISTRY", closed_endpoint().into()),
            ("CUE_REGISTRY", "none".into()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
            ("AWS_ENDPOINT_URL", closed_endpoint().into()),
            ("AWS_ENDPOINT_URL_STS", closed_endpoint().into()),
            ("NO_GCE_CHECK", "true".into()),
            (
                "GCE_METADATA_HOST",
                closed_endpoint().replace("http://", "").into(),
            ),
            (
                "GOOGLE_IAM_CREDENTIALS_CUSTOM_ENDPOINT",
                closed_endpoint().into(),
            ),
            // The tests' own servers speak plain HTTP, so this stops only what would leave.
            ("HTTPS_PROXY", closed_endpoint().into()),
            ("AWS_ACCESS_KEY_ID", ACCESS_KEY.into()),
            ("AWS_SECRET_ACCESS_KEY", SECRET_KEY.into()),
        ];
        Self {
            directory,
            environment: environment
                .map(|(name, value)| (name.to_owned(), value))
                .into(),
            bucket: (backend != Backend::Directory).then(|| {
                let bucket = Bucket::on(backend);
                let endpoint = bucket.endpoint();
                (bucket, endpoint)
            }),
            backend,
            state_settings: match backend {
                Backend::Gcs => "anonymous: true".to_owned(),
                _ => String::new(),
            },
            temporary,
        }
    }

    /// State on MinIO, which pravo looks for at `endpoint`, such as that of a proxy.
    pub fn through(endpoint: &str) -> Self {
        Self::new(Backend::Minio).reaching(endpoint)
    }

    /// State in a bucket, which pravo reaches through a proxy.
    pub fn behind_proxy(backend: Backend) -> (Self, Proxy) {
        let proxy = Proxy::before(backend);
        (Self::new(backend).reaching(&proxy.endpoint()), proxy)
    }

    /// Has pravo look for the bucket at `endpoint`.
    pub fn reaching(mut self, endpoint: &str) -> Self {
        self.bucket = (self.bucket.take()).map(|(bucket, _)| (bucket, endpoint.to_owned()));
        self
    }

    /// Swaps the bucket for one that does not exist.
    pub fn with_missing_bucket(mut self) -> Self {
        let missing = |(_, endpoint)| (Bucket::missing(self.backend), endpoint);
        self.bucket = self.bucket.take().map(missing);
        self
    }

    /// More fields of `$settings.state`, for the roots written from now on. On GCS they take the
    /// place of `anonymous: true`.
    pub fn set_state_settings(&mut self, fields: &str) {
        fields.clone_into(&mut self.state_settings);
    }

    #[track_caller]
    pub fn bucket(&self) -> &Bucket {
        &self.bucket.as_ref().expect("the state is in a bucket").0
    }

    /// Starts with nothing installed, for a test that is about installing.
    pub fn with_empty_cache(mut self) -> Self {
        self.set_variable("PRAVO_HOME", self.temporary.path().join("pravo-home"));
        self
    }

    pub fn set_variable(&mut self, name: &str, value: impl Into<OsString>) {
        self.environment.insert(name.to_owned(), value.into());
    }

    pub fn unset_variable(&mut self, name: &str) {
        self.environment.remove(name);
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.directory.join(path)
    }

    pub fn exists(&self, path: &str) -> bool {
        self.path(path).exists()
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        match fs::read_to_string(self.path(path)) {
            Ok(text) => text,
            Err(error) => panic!("cannot read {path}: {error}"),
        }
    }

    /// Creates the directories above the file too.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        let parent = path.parent().expect("the path is in the sandbox");
        fs::create_dir_all(parent).expect("a directory can be made");
        fs::write(path, content).expect("a file can be written");
    }

    /// Writes `ROOT/main.cue`, and with a bucket a `settings.cue` that gives the root its own prefix.
    pub fn write_root(&self, root: &str, source: &str) {
        self.write(&format!("{root}/main.cue"), source);
        let Some((bucket, endpoint)) = &self.bucket else {
            return;
        };
        let package = source.lines().find(|line| line.starts_with("package "));
        let backend = (self.backend == Backend::Gcs).then_some(r#"backend: "gcs""#);
        let more = backend.into_iter().chain([self.state_settings.as_str()]);
        let more: String = (more.filter(|fields| !fields.is_empty()))
            .map(|fields| format!(", {fields}"))
            .collect();
        let settings = format!(
            "{}\n\nimport \"pravo.dev/pravo\"\n\n$settings: pravo.#Settings & {{\n\
             \tstate: {{bucket: \"{}\", prefix: \"{}\", endpoint: \"{endpoint}\"{more}}}\n}}\n",
            package.expect("a root has a package clause"),
            bucket.name(),
            prefix(root),
        );
        self.write(&format!("{root}/settings.cue"), settings);
    }

    /// Every object in the state of `root`, by key.
    pub fn state(&self, root: &str) -> BTreeMap<String, Vec<u8>> {
        let mut objects = BTreeMap::new();
        if let Some((bucket, _)) = &self.bucket {
            let folder = format!("{}/", prefix(root));
            for path in bucket.keys() {
                if let Some(key) = path.strip_prefix(&folder) {
                    objects.insert(key.to_owned(), bucket.get(&path));
                }
            }
        } else {
            read_tree(&self.path(root).join("pravo.state"), "", &mut objects);
        }
        objects
    }

    /// Writes an object behind pravo's back.
    pub fn write_state(&self, root: &str, key: &str, body: &[u8]) {
        match &self.bucket {
            Some((bucket, _)) => bucket.put(&format!("{}/{key}", prefix(root)), body),
            None => self.write(&format!("{root}/pravo.state/{key}"), body),
        }
    }

    /// Makes `path` a mirror with the providers of `mirror`, which OpenTofu expects under its own
    /// registry's name.
    pub fn link_mirror_for_tofu(&self, path: &str, mirror: &Path) {
        let entries = |directory: &Path| {
            let entries = fs::read_dir(directory).expect("the mirror can be read");
            entries.map(|entry| entry.expect("the mirror can be read").path())
        };
        let namespace = mirror.join("registry.terraform.io/hashicorp");
        let links = self.path(path).join("registry.opentofu.org/hashicorp");
        for version in entries(&namespace).flat_map(|provider| entries(&provider)) {
            let place = links.join(version.strip_prefix(&namespace).expect("it is inside"));
            fs::create_dir_all(&place).expect("a directory can be made");
            for platform in entries(&version) {
                let link = place.join(platform.file_name().expect("an entry has a name"));
                symlink(&platform, link).expect("a link can be made");
            }
        }
    }

    /// Any program, in the sandbox's directory and environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.directory)
            .env_clear()
            .envs(&self.environment);
        command
    }

    /// Starts pravo with `arguments`, which are split at spaces.
    pub fn spawn(&self, arguments: &str) -> Process {
        let mut command = self.command(tools::workspace_binary("pravo"));
        Process::spawn(command.args(arguments.split_whitespace()))
    }

    /// Runs pravo to its end, with nothing on standard input.
    #[track_caller]
    pub fn pravo(&self, arguments: &str) -> Outcome {
        self.spawn(arguments).finish()
    }

    /// Runs a script with pravo on the path and both streams merged, as on a terminal. The exit
    /// code is that of the last command.
    #[track_caller]
    pub fn shell(&self, script: &str) -> Outcome {
        let script = format!("exec 2>&1\n{script}");
        Process::spawn(self.command("bash").args(["-c", &script])).finish()
    }
}

fn search_path() -> OsString {
    let binaries = tools::profile_directory();
    let inherited = env::var_os("PATH").unwrap_or_default();
    env::join_paths([binaries].into_iter().chain(env::split_paths(&inherited)))
        .expect("the build directory has no colon in its path")
}

fn prefix(root: &str) -> &str {
    if root == "." { "demo" } else { root }
}

fn read_tree(directory: &Path, folder: &str, objects: &mut BTreeMap<String, Vec<u8>>) {
    if !directory.exists() {
        return;
    }
    for entry in fs::read_dir(directory).expect("the state is readable") {
        let entry = entry.expect("the state is readable");
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.path().is_dir() {
            read_tree(&entry.path(), &format!("{folder}{name}/"), objects);
        } else if !name.starts_with('.') {
            let body = fs::read(entry.path()).expect("the state is readable");
            objects.insert(format!("{folder}{name}"), body);
        }
    }
}

//! A PostgreSQL server on loopback, and sandboxes that have its provider.

use std::net::SocketAddr;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::process::geteuid;
use tempfile::TempDir;

use crate::reaper::scratch;
use crate::{Backend, Process, Sandbox, Signal, http, tools};

/// The server refuses to run as root, so root runs it as `nobody`.
const NOBODY: u32 = 65534;

/// It trusts every connection, and stops when it is dropped.
pub struct Postgresql {
    pub address: SocketAddr,
    server: Process,
    _data: TempDir,
}

impl Postgresql {
    /// The name of the superuser.
    pub const ADMIN: &str = "admin";

    pub fn start() -> Self {
        let data = TempDir::new_in(scratch()).expect("a temporary directory can be made");
        if geteuid().is_root() {
            chown(data.path(), Some(NOBODY), Some(NOBODY)).expect("root can give a directory away");
        }
        let mut initdb = server_program("initdb", data.path());
        initdb.args(["--username", Self::ADMIN, "--auth=trust", "--no-sync"]);
        initdb.args(["--no-locale", "--encoding=UTF8"]);
        Process::spawn(&mut initdb).finish().succeeds();

        let (_, address) = http::listen();
        let mut postgres = server_program("postgres", data.path());
        postgres.args(["-h", "127.0.0.1", "-p", &address.port().to_string()]);
        postgres.args(["--unix-socket-directories=", "--fsync=off"]);
        let mut server = Process::spawn(&mut postgres);
        server.wait_for_output("ready to accept connections");
        Self {
            address,
            server,
            _data: data,
        }
    }

    /// A sandbox whose mirror has the provider, as `hashicorp/postgresql`.
    pub fn sandbox(&self) -> Sandbox {
        let mut sandbox = Sandbox::new(Backend::Directory);
        sandbox.set_variable("PRAVO_PLUGIN_DIR", tools::postgresql().join("plugins"));
        sandbox
    }

    /// Runs a statement as the superuser, and returns its rows with `|` between the columns.
    #[track_caller]
    pub fn sql(&self, database: &str, statement: &str) -> String {
        let mut psql = Command::new(tools::postgresql().join("bin/psql"));
        psql.env_clear()
            .args(["--no-psqlrc", "--no-align", "--tuples-only"])
            .args(["--host=127.0.0.1", "--username", Self::ADMIN])
            .args(["--port", &self.address.port().to_string()])
            .args(["--dbname", database, "--command", statement]);
        Process::spawn(&mut psql).finish().succeeds().text()
    }
}

impl Drop for Postgresql {
    /// A server that is killed leaves its shared memory behind, so it is asked to quit.
    fn drop(&mut self) {
        if self.server.is_running() {
            self.server.signal(Signal::QUIT);
            self.server.wait_for_exit();
        }
    }
}

fn server_program(name: &str, data: &Path) -> Command {
    let program = tools::postgresql().join("bin").join(name);
    let mut command = Command::new(&program);
    command.env_clear().env("PGDATA", data).current_dir(data);
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
        let mut trial = Command::new(&program);
        if let Err(error) = trial.uid(NOBODY).gid(NOBODY).arg("--version").output() {
            let program = program.display();
            panic!(
                "user {NOBODY} cannot run {program} ({error}): set PRAVO_TOOLS to a public place"
            );
        }
    }
    command
}

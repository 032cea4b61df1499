//! A provider's process, which must not outlive pravo: providers do not watch their parent.
//!
//! Each provider shares a process group with a guard, a shell that waits on a pipe from pravo. When
//! pravo ends in any way the pipe closes, and the guard removes the socket directory and kills the
//! group. On Linux the kernel also kills the provider, so there pravo can do without a shell.
//!
//! While the group has the terminal, it gets the signals of the keyboard in
//! pravo's place. The guard passes those on, and the provider ignores them.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;
use std::{env, io, thread};

use backon::{BlockingRetryable, ConstantBuilder};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, getpgrp, kill_process_group, waitid};
use tokio::sync::{oneshot, watch};

use super::output::{Output, lines};
use super::{LaunchOptions, terminal};

const MAGIC_COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
/// A line on the pipe is the process group to pass signals on to. A signal ends a `read` just as a
/// closed pipe does, so `passed` tells the two apart.
const GUARD_SCRIPT: &str = r#"
    trap '' HUP INT QUIT TERM TSTP TTIN TTOU
    while passed=; read -r line || [ -n "$passed" ]; do
        [ -n "$line" ] || continue
        for signal in INT QUIT; do trap "passed=1; kill -s $signal -- -$line" $signal; done
    done
    rm -rf -- "$1"
    kill -s KILL 0"#;
/// How often pravo, as a background job, looks whether it has been given the terminal.
const TERMINAL_POLL: Duration = Duration::from_millis(100);
const LOG_VARIABLES: [&str; 4] = [
    "TF_LOG_SDK",
    "TF_LOG_SDK_PROTO",
    "TF_LOG_SDK_FRAMEWORK",
    "TF_LOG_PROVIDER",
];
/// A socket's path has room for 104 bytes on macOS, of which the names under this take about 35.
const LONGEST_TEMPORARY_DIRECTORY: usize = 64;

/// The process group of each socket directory. An entry goes before the group's leader is reaped, so
/// a signal never reaches a group id that has been given to someone else.
static GROUPS: Mutex<BTreeMap<PathBuf, Pid>> = Mutex::new(BTreeMap::new());

fn groups() -> MutexGuard<'static, BTreeMap<PathBuf, Pid>> {
    GROUPS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Kills every provider that this process launched, and whatever those started. Needs no runtime.
pub fn kill_all() {
    let mut groups = groups();
    while let Some((sockets, group)) = groups.pop_first() {
        destroy(&sockets, group);
    }
}

fn kill_one(sockets: &Path) {
    let mut groups = groups();
    if let Some(group) = groups.remove(sockets) {
        destroy(sockets, group);
    }
}

/// Either step fails only when there is nothing left to do.
fn destroy(sockets: &Path, group: Pid) {
    terminal::take_back(group);
    let _ = kill_process_group(group, Signal::KILL);
    let _ = fs::remove_dir_all(sockets);
}

pub(super) struct Process {
    id: u32,
    group: Pid,
    sockets: PathBuf,
    exit: watch::Receiver<Option<String>>,
    output: Arc<Output>,
    open_calls: AtomicUsize,
}

/// A call that the provider has not answered yet, and during which it may prompt.
pub(super) struct OpenCall<'a>(&'a Process);

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        if self.0.open_calls.fetch_sub(1, Ordering::Relaxed) == 1 {
            terminal::take_back(self.0.group);
        }
    }
}

impl Process {
    /// Also gives the first line of standard output, which is the handshake.
    pub(super) async fn spawn(
        binary: &Path,
        name: &str,
        options: &LaunchOptions,
    ) -> io::Result<(Self, oneshot::Receiver<String>)> {
        let command = provider_command(binary, options)?;
        let output = Arc::new(Output::new(name));
        let (started, process) = oneshot::channel();
        let (handshake, first_line) = oneshot::channel();

        // The parent-death signal fires when the spawning thread ends, so the provider is spawned by
        // the thread that waits for it.
        thread::Builder::new()
            .name("provider".to_owned())
            .spawn(move || match Children::start(command) {
                Ok(children) => {
                    let (ended, exit) = watch::channel(None);
                    let (id, sockets) = (children.provider.id(), children.sockets.clone());
                    // If nobody waits for it any more, the process is dropped here, which kills it.
                    drop(started.send(Ok(Self {
                        id,
                        group: children.group,
                        open_calls: AtomicUsize::new(0),
                        sockets,
                        exit,
                        output: Arc::clone(&output),
                    })));
                    ended.send_replace(Some(children.supervise(&output, handshake)));
                }
                Err(error) => drop(started.send(Err(error))),
            })?;
        Ok((process.await.map_err(io::Error::other)??, first_line))
    }

    pub(super) fn id(&self) -> u32 {
        self.id
    }

    pub(super) fn output(&self) -> &Arc<Output> {
        &self.output
    }

    pub(super) fn open_call(&self) -> OpenCall<'_> {
        self.open_calls.fetch_add(1, Ordering::Relaxed);
        OpenCall(self)
    }

    /// How the process ended, if it does within `patience`. By then its output has been read.
    pub(super) async fn wait(&self, patience: Duration) -> Option<String> {
        let mut exit = self.exit.clone();
        tokio::time::timeout(patience, exit.wait_for(Option::is_some))
            .await
            .ok()?
            .ok()?
            .clone()
    }

    pub(super) fn kill(&self) {
        kill_one(&self.sockets);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

struct Children {
    provider: Child,
    guard: Option<Child>,
    group: Pid,
    sockets: PathBuf,
}

impl Children {
    fn start(mut command: Command) -> io::Result<Self> {
        // Held throughout, so that `kill_all` cannot miss a provider that is just starting.
        let mut groups = groups();
        let sockets = socket_directory()?;
        let guard = match guard_command(sockets.path()).spawn() {
            Ok(guard) => Some(guard),
            Err(_) if cfg!(target_os = "linux") => None,
            Err(error) => return Err(error),
        };
        let leader = guard.as_ref().map(Pid::from_child);
        #[cfg(target_os = "linux")]
        loosen_timers();
        command
            .env("PLUGIN_UNIX_SOCKET_DIR", sockets.path())
            .process_group(Pid::as_raw(leader));
        let provider = match spawn_when_not_busy(&mut command) {
            Ok(provider) => provider,
            Err(error) => {
                // Waiting closes the guard's pipe, which ends it.
                guard.map(|mut guard| guard.wait());
                return Err(error);
            }
        };
        let sockets = sockets.keep();
        let group = leader.unwrap_or_else(|| Pid::from_child(&provider));
        groups.insert(sockets.clone(), group);
        Ok(Self {
            provider,
            guard,
            group,
            sockets,
        })
    }

    /// Drains the provider's pipes until it ends, cleans up after it, and says how it ended.
    fn supervise(mut self, output: &Arc<Output>, handshake: oneshot::Sender<String>) -> String {
        let (draining, drained) = mpsc::channel::<()>();
        if let Err(error) = self.drain(output, handshake, draining) {
            output.record(&format!("cannot read the provider's output: {error}"));
            kill_one(&self.sockets);
        }

        while let Some(signal) = self.next_stop() {
            match signal {
                Signal::TTIN | Signal::TTOU => self.lend_terminal(output.provider()),
                Signal::TSTP if terminal::is_terminal_lent() => self.pass_on_suspension(),
                // Whoever stopped it, such as a debugger, will continue it.
                _ => {}
            }
        }
        kill_one(&self.sockets);
        let status = self.provider.wait();
        self.guard.map(|mut guard| guard.wait());
        // A daemon that the provider started may hold the pipe open for ever.
        let _ = drained.recv_timeout(Duration::from_millis(250));
        status.map_or_else(|error| error.to_string(), |status| status.to_string())
    }

    /// Waits until the provider is stopped, and returns the signal that did it. Returns `None` once
    /// the provider has ended, and leaves it to be reaped.
    fn next_stop(&self) -> Option<Signal> {
        let provider = || WaitId::Pid(Pid::from_child(&self.provider));
        let peek = WaitIdOptions::EXITED | WaitIdOptions::STOPPED | WaitIdOptions::NOWAIT;
        let status = retry_on_intr(|| waitid(provider(), peek)).ok()??;
        let signal = status.stopping_signal()?;
        // This takes the report of the stop, which would otherwise be given again.
        let _ = waitid(provider(), WaitIdOptions::STOPPED | WaitIdOptions::NOHANG);
        Some(Signal::from_named_raw(signal).unwrap_or(Signal::STOP))
    }

    /// Continues the stopped group in the foreground. If pravo is a background job, the group waits
    /// until pravo is not, while pravo itself goes on and so keeps its locks.
    fn lend_terminal(&mut self, name: &str) {
        if let Some(pipe) = self.guard.as_mut().and_then(|guard| guard.stdin.as_mut()) {
            // This fails only if the group has been killed.
            let _ = writeln!(pipe, "{}", getpgrp().as_raw_pid());
        }
        let is_done = || {
            let groups = groups();
            !groups.contains_key(&self.sockets) || terminal::lend(self.group)
        };
        if !is_done() {
            tracing::warn!("{name} is waiting for the terminal; bring pravo to the foreground");
            while !is_done() {
                thread::sleep(TERMINAL_POLL);
            }
        }
        let _ = kill_process_group(self.group, Signal::CONT);
    }

    /// Ctrl-Z has reached this group in place of pravo's, which is the one that the shell watches.
    fn pass_on_suspension(&self) {
        terminal::reclaim_terminal();
        let _ = kill_process_group(getpgrp(), Signal::TSTP);
        // The signal may reach another thread first, and this one must not lend the terminal again
        // before it is stopped too.
        thread::sleep(TERMINAL_POLL);
        let _ = kill_process_group(self.group, Signal::CONT);
    }

    fn drain(
        &mut self,
        output: &Arc<Output>,
        handshake: oneshot::Sender<String>,
        draining: mpsc::Sender<()>,
    ) -> io::Result<()> {
        let pipes = self.provider.stdout.take().zip(self.provider.stderr.take());
        let (stdout, stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let (for_stdout, for_stderr) = (Arc::clone(output), Arc::clone(output));
        thread::Builder::new().spawn(move || {
            let mut lines = lines(stdout);
            lines.next().map(|line| handshake.send(line));
            lines.for_each(|line| for_stdout.log(&line));
        })?;
        thread::Builder::new().spawn(move || {
            lines(stderr).for_each(|line| for_stderr.record(&line));
            drop(draining);
        })?;
        Ok(())
    }
}

fn socket_directory() -> io::Result<tempfile::TempDir> {
    let preferred = env::temp_dir();
    let is_usable = preferred.is_absolute()
        && preferred.as_os_str().len() <= LONGEST_TEMPORARY_DIRECTORY
        && preferred.is_dir();
    let parent = if is_usable {
        preferred
    } else {
        PathBuf::from("/tmp")
    };
    tempfile::Builder::new()
        .prefix("pravo-")
        .rand_bytes(8)
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(parent)
}

fn guard_command(sockets: &Path) -> Command {
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", GUARD_SCRIPT, "pravo-guard"])
        .arg(sockets);
    command
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .current_dir("/")
        .process_group(0);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
}

#[expect(
    clippy::disallowed_methods,
    reason = "a provider inherits this process's environment"
)]
fn provider_command(binary: &Path, options: &LaunchOptions) -> io::Result<Command> {
    // A relative path would be taken from the provider's working directory, or sought in PATH.
    let mut command = Command::new(std::path::absolute(binary)?);
    command
        .env("TF_PLUGIN_MAGIC_COOKIE", MAGIC_COOKIE)
        .env("PLUGIN_PROTOCOL_VERSIONS", "5,6");
    // Set when pravo itself runs under a plugin host; they would make the provider expect that host.
    command
        .env_remove("PLUGIN_CLIENT_CERT")
        .env_remove("PLUGIN_MULTIPLEX_GRPC")
        .env_remove("PLUGIN_UNIX_SOCKET_GROUP");
    // Trace logs and eager garbage collection together take more than half of a provider's time.
    if !options.verbose_logs {
        let unset = (LOG_VARIABLES.iter()).filter(|variable| env::var_os(variable).is_none());
        command.envs(unset.map(|variable| (variable, "off")));
    }
    if env::var_os("GOGC").is_none() {
        command.env("GOGC", "400");
    }
    command.envs(options.environment.iter().cloned());
    if let Some(directory) = &options.working_dir {
        command.current_dir(directory);
    }
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    ignore_terminal_signals(&mut command);
    #[cfg(target_os = "linux")]
    die_with_parent(&mut command);
    Ok(command)
}

/// A provider that has the terminal must survive Ctrl-C and a hangup, or the results of its calls
/// would be lost.
#[expect(
    unsafe_code,
    reason = "a child's signals can only be set between fork and exec"
)]
fn ignore_terminal_signals(command: &mut Command) {
    let request = || {
        for signal in [libc::SIGINT, libc::SIGHUP] {
            // SAFETY: no handler is installed.
            unsafe { libc::signal(signal, libc::SIG_IGN) };
        }
        Ok(())
    };
    // SAFETY: the closure makes two system calls. It neither allocates nor takes a lock.
    unsafe { command.pre_exec(request) };
}

#[cfg(target_os = "linux")]
#[expect(
    unsafe_code,
    reason = "the signal can only be requested between fork and exec"
)]
fn die_with_parent(command: &mut Command) {
    use rustix::process::{getpid, getppid, set_parent_process_death_signal};
    let parent = getpid();
    let request = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        // The parent may have died before the request was made.
        if getppid() == Some(parent) {
            Ok(())
        } else {
            Err(rustix::io::Errno::SRCH.into())
        }
    };
    // SAFETY: the closure makes two system calls. It neither allocates nor takes a lock.
    unsafe { command.pre_exec(request) };
}

/// Lets the kernel fire the timers of this thread, and of the processes that it starts, up to a
/// millisecond late. A busy Go program otherwise wakes from thousands of tiny sleeps each second,
/// which on a virtual machine takes a tenth of a provider's CPU time.
#[cfg(target_os = "linux")]
fn loosen_timers() {
    const SLACK_NANOSECONDS: u64 = 1_000_000;
    // If a sandbox forbids it, the provider is only a little slower.
    let _ = rustix::thread::set_current_timer_slack(SLACK_NANOSECONDS.try_into().ok());
}

/// A binary that was just installed stays busy while a child of another thread, forked during the
/// copy, has yet to exec.
fn spawn_when_not_busy(command: &mut Command) -> io::Result<Child> {
    let patience = ConstantBuilder::new()
        .with_delay(Duration::from_millis(20))
        .with_max_times(50);
    (|| command.spawn())
        .retry(patience)
        .sleep(thread::sleep)
        .when(|error| error.kind() == io::ErrorKind::ExecutableFileBusy)
        .call()
}

//! How this provider starts.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

const MAGIC_COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

#[test]
fn it_starts_beside_what_an_earlier_process_with_its_id_left() {
    let directory = tempfile::tempdir().unwrap();
    let mut provider = Command::new("sh")
        .args(["-c", r#": > "plugin$$"; exec "$0""#])
        .arg(env!("CARGO_BIN_EXE_pravo-test-provider"))
        .current_dir(directory.path())
        .env("PLUGIN_UNIX_SOCKET_DIR", directory.path())
        .env("TF_PLUGIN_MAGIC_COOKIE", MAGIC_COOKIE)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let handshake = BufReader::new(provider.stdout.take().unwrap())
        .lines()
        .next();
    provider.kill().unwrap();
    provider.wait().unwrap();
    assert!(handshake.unwrap().unwrap().starts_with("1|6|unix|"));
}

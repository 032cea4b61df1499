//! What is particular to the directory store: its files, and its use by several processes.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};
use std::{env, fs, thread};

use pravo_backends::Condition::{Absent, Always, At};
use pravo_backends::{LocalStore, Put, Store, Version};
use pravo_harness::{Process, Signal, wait_until};
use tempfile::TempDir;

use crate::{body, keys, write};

const ROLE: &str = "PRAVO_TEST_ROLE";
const DIRECTORY: &str = "PRAVO_TEST_DIRECTORY";
const INCREMENTS: u64 = 40;
/// The count is repeated this often in the body, so that a kill often interrupts a write.
const REPEATS: usize = 4096;

fn store() -> (LocalStore, TempDir) {
    let directory = TempDir::new().unwrap();
    (LocalStore::new(directory.path().to_owned()), directory)
}

fn spawn(role: &str, directory: &Path) -> Process {
    Process::spawn(
        Command::new(env::current_exe().unwrap())
            .args([
                "--exact",
                "local::other_process",
                "--ignored",
                "--nocapture",
            ])
            .env(ROLE, role)
            .env(DIRECTORY, directory),
    )
}

#[tokio::test]
#[ignore = "not a test: the other process of the tests that need one"]
async fn other_process() {
    let (Ok(role), Some(directory)) = (env::var(ROLE), env::var_os(DIRECTORY)) else {
        return;
    };
    let store = LocalStore::new(directory.into());
    match role.as_str() {
        "count" => {
            for _ in 0..INCREMENTS {
                increment(&store).await;
            }
        }
        "count for ever" => loop {
            increment(&store).await;
            println!("counted");
        },
        "announce" => {
            let _presence = store.announce("leases/a").await.unwrap().unwrap();
            write(&store, "leases/a", b"alive", &Always).await;
            let mut child = Command::new("sleep").arg("600").spawn().unwrap();
            println!("announced");
            child.wait().unwrap();
        }
        _ => panic!("unknown role {role}"),
    }
}

/// Reads the count and its version, and checks that the body was not partly written.
async fn count(store: &LocalStore) -> Option<(u64, Version)> {
    let object = store.get("n/count").await.unwrap()?;
    assert!(
        object.body == object.body[..8].repeat(REPEATS),
        "a torn body"
    );
    let count = u64::from_le_bytes(object.body[..8].try_into().unwrap());
    Some((count, object.generation.version))
}

async fn increment(store: &LocalStore) {
    loop {
        let (count, condition) = match count(store).await {
            Some((count, version)) => (count, At(version)),
            None => (0, Absent),
        };
        let body = (count + 1).to_le_bytes().repeat(REPEATS);
        match store.put("n/count", &body, &condition).await.unwrap() {
            Put::Done(_) => return,
            outcome => assert_eq!(outcome, Put::Refused),
        }
    }
}

fn file_count(directory: &Path) -> usize {
    fs::read_dir(directory).unwrap().count()
}

#[tokio::test]
async fn creates_nothing_until_a_write_succeeds() {
    let directory = TempDir::new().unwrap();
    let store = LocalStore::new(directory.path().join("deep/state"));
    assert_eq!(body(&store, "n/a").await, None);
    assert!(keys(&store, "").await.is_empty());
    assert!(!store.is_abandoned("n/a").await.unwrap());
    store.delete("n/a").await.unwrap();
    let version = At(Version("other".to_owned()));
    assert_eq!(store.put("n/a", b"x", &version).await, Ok(Put::Refused));
    assert_eq!(file_count(directory.path()), 0);

    write(&store, "n/a", b"x", &Absent).await;
    let file = directory.path().join("deep/state/n/a");
    assert_eq!(fs::read(&file).unwrap(), b"x");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(file_count(file.parent().unwrap()), 1);
}

#[tokio::test]
async fn a_file_in_place_of_the_directory_is_an_error_and_not_an_empty_store() {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("state");
    fs::write(&path, "").unwrap();
    let store = LocalStore::new(path.clone());
    let error = store.get("n/a").await.unwrap_err().to_string();
    assert!(error.contains(&format!("n/a in {}", path.display())));
    assert!(store.list("n/").await.is_err());
    assert!(store.put("n/a", b"x", &Always).await.is_err());
}

#[tokio::test]
async fn tags_change_where_times_are_whole_seconds() {
    let (store, directory) = store();
    let path = directory.path().join("a");
    let mut tags = Vec::new();
    for content in ["1", "2"] {
        fs::write(&path, content).unwrap();
        let time = UNIX_EPOCH + Duration::from_secs(1_000_000);
        fs::File::open(&path).unwrap().set_modified(time).unwrap();
        let tag = store.list("").await.unwrap().remove(0).tag;
        assert_eq!(store.get("a").await.unwrap().unwrap().generation.tag, tag);
        tags.push(tag);
    }
    assert_ne!(tags[0], tags[1]);
}

#[tokio::test]
async fn a_listing_does_not_read_what_the_store_wrote() {
    let (store, directory) = store();
    let path = directory.path().join("a");
    let written = write(&store, "a", b"1", &Absent).await;
    let modified = path.metadata().unwrap().modified().unwrap();
    // Only reading the file could reveal this change.
    fs::write(&path, "2").unwrap();
    let file = fs::File::open(&path).unwrap();
    file.set_modified(modified).unwrap();
    assert_eq!(store.list("").await.unwrap()[0].tag, written.tag);
}

#[tokio::test]
async fn processes_lose_no_update() {
    let (store, directory) = store();
    let processes = ["count"; 4].map(|role| spawn(role, directory.path()));
    for process in processes {
        process.finish().succeeds();
    }
    assert_eq!(count(&store).await.unwrap().0, 4 * INCREMENTS);
    assert_eq!(file_count(&directory.path().join("n")), 1);
}

#[tokio::test]
async fn a_killed_writer_leaves_a_whole_object_and_blocks_nobody() {
    let (store, directory) = store();
    let mut acknowledged = 0;
    for round in 0..20 {
        let mut process = spawn("count for ever", directory.path());
        process.wait_for_output("counted");
        // Each round kills the writer at a different point of the write.
        thread::sleep(Duration::from_micros(170 * round));
        process.signal(Signal::KILL);
        acknowledged += process.finish().stdout.matches("counted").count() as u64;
        assert!(count(&store).await.unwrap().0 >= acknowledged);
        assert_eq!(keys(&store, "").await, ["n/count"]);
    }
    increment(&store).await;
    assert_eq!(file_count(&directory.path().join("n")), 1);
}

#[tokio::test]
async fn a_writer_suspended_with_its_lock_blocks_no_other_key() {
    let (store, directory) = store();
    let mut process = spawn("count for ever", directory.path());
    process.wait_for_output("counted");
    wait_until("the writer is suspended with its staging file", || {
        process.signal(Signal::CONT);
        thread::sleep(Duration::from_millis(1));
        process.signal(Signal::STOP);
        thread::sleep(Duration::from_millis(10));
        file_count(&directory.path().join("n")) == 2
    });
    for index in 0..100 {
        write(&store, &format!("n/{index}"), b"x", &Absent).await;
    }
    assert_eq!(keys(&store, "n/").await.len(), 101);
}

#[tokio::test]
async fn a_key_is_abandoned_once_its_process_dies_though_its_child_lives() {
    let (store, directory) = store();
    let mut process = spawn("announce", directory.path());
    process.wait_for_output("announced");
    assert!(!store.is_abandoned("leases/a").await.unwrap());
    process.signal(Signal::STOP);
    assert!(!store.is_abandoned("leases/a").await.unwrap());

    process.signal(Signal::KILL);
    process.wait_for_exit();
    assert!(store.is_abandoned("leases/a").await.unwrap());
    assert!(!store.is_abandoned("leases/b").await.unwrap());
    assert_eq!(keys(&store, "").await, ["leases/a"]);

    store.delete("leases/a").await.unwrap();
    assert_eq!(file_count(&directory.path().join("leases")), 0);
}

#[tokio::test]
async fn a_living_process_never_abandons_its_key() {
    let (store, directory) = store();
    let presence = store.announce("a").await.unwrap().unwrap();
    assert!(!store.is_abandoned("a").await.unwrap());
    drop(presence);
    assert!(!store.is_abandoned("a").await.unwrap());
    assert_eq!(file_count(directory.path()), 0);
}

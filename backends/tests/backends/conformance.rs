//! One suite that every store must pass.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, stream};
use pravo_backends::Condition::{Absent, Always, At};
use pravo_backends::{
    Checksum, Client, Encryption, Error, GcsStore, LocalStore, MemoryStore, Put, ReadOnlyFolder,
    S3Settings, S3Store, Store,
};
use pravo_harness::{Backend, Bucket, KMS_KEY};
use tempfile::TempDir;

use crate::{RETRY_FOR, body, keys, s3, write};

/// An empty store to run the suite on.
struct Fixture {
    store: Arc<dyn Store>,
    _directory: Option<TempDir>,
}

impl Fixture {
    async fn memory() -> Self {
        Self {
            store: Arc::new(MemoryStore::new()),
            _directory: None,
        }
    }

    async fn local() -> Self {
        let directory = TempDir::new().unwrap();
        Self {
            store: Arc::new(LocalStore::new(directory.path().join("state"))),
            _directory: Some(directory),
        }
    }

    async fn minio() -> Self {
        Self::s3(settings_beside_a_neighbour(Backend::Minio)).await
    }

    /// A bucket that is versioned and encrypted, so that an ETag is not the digest of the body.
    async fn minio_created_and_encrypted() -> Self {
        let bucket = Bucket::missing(Backend::Minio);
        let key_id = Some(KMS_KEY.to_owned());
        Self::s3(S3Settings {
            auto_create: true,
            encryption: Some(Encryption::Kms { key_id }),
            checksum: Some(Checksum::Sha256),
            ..s3::settings(&bucket, &bucket.endpoint())
        })
        .await
    }

    async fn localstack() -> Self {
        Self::s3(settings_beside_a_neighbour(Backend::LocalStack)).await
    }

    async fn seaweedfs() -> Self {
        Self::s3(settings_beside_a_neighbour(Backend::SeaweedFs)).await
    }

    async fn garage() -> Self {
        Self::s3(settings_beside_a_neighbour(Backend::Garage)).await
    }

    /// The form of its ETags is found first, as it is when a state is created.
    async fn ceph() -> Self {
        let fixture = Self::s3(settings_beside_a_neighbour(Backend::Ceph)).await;
        let client = Client::new(Arc::clone(&fixture.store), RETRY_FOR);
        let current = At(write(&*fixture.store, "probe", b"1", &Absent).await.version);
        let outcome = client.put_finding_form("probe", b"2", &current).await;
        assert!(matches!(outcome, Ok(Put::Done(_))), "{outcome:?}");
        client.delete("probe").await.unwrap();
        fixture
    }

    async fn s3(settings: S3Settings) -> Self {
        Self {
            store: Arc::new(S3Store::connect(settings).await.unwrap()),
            _directory: None,
        }
    }

    async fn gcs() -> Self {
        let bucket = with_a_neighbour(Backend::Gcs);
        let settings = crate::gcs::settings(&bucket, &bucket.endpoint());
        Self {
            store: Arc::new(GcsStore::connect(settings).await.unwrap()),
            _directory: None,
        }
    }
}

/// A bucket with an object whose name starts like the prefix of the store but lies outside it.
fn with_a_neighbour(backend: Backend) -> Bucket {
    let bucket = Bucket::on(backend);
    bucket.put("team/stateless/neighbour", b"outside the prefix");
    bucket
}

fn settings_beside_a_neighbour(backend: Backend) -> S3Settings {
    let bucket = with_a_neighbour(backend);
    s3::settings(&bucket, &bucket.endpoint())
}

macro_rules! suite {
    ($(#[$mark:meta])? $fixture:ident $(, $extra:ident)*) => {
        mod $fixture {
            suite!(@cases [$(#[$mark])?] $fixture:
                starts_empty,
                creates_only_once,
                replaces_only_the_current_version,
                keeps_any_bytes,
                deletes,
                lists_by_prefix_in_order,
                names_what_is_directly_in_a_folder,
                a_read_only_folder_reads_and_never_writes,
                tags_follow_writes,
                lists_more_than_one_page,
                keeps_odd_keys_apart,
                refuses_unportable_keys,
                dates_objects_by_its_own_clock,
                one_racing_creator_wins,
                racing_updates_lose_nothing,
                listings_miss_nothing_during_writes
                $(, $extra)*
            );
        }
    };
    (@cases $marks:tt $fixture:ident: $($case:ident),*) => {
        $(suite!(@case $marks $fixture $case);)*
    };
    (@case [$($mark:tt)*] $fixture:ident $case:ident) => {
        $($mark)*
        #[tokio::test(flavor = "multi_thread")]
        async fn $case() {
            let fixture = super::Fixture::$fixture().await;
            super::$case(std::sync::Arc::clone(&fixture.store)).await;
        }
    };
}

suite!(
    memory,
    keeps_a_backslash,
    a_version_does_not_revive_a_deleted_key
);
suite!(
    local,
    keeps_a_backslash,
    a_version_does_not_revive_a_deleted_key
);
// The pinned MinIO lets a write at a version recreate a deleted key, so it cannot pass that case.
// `s3::if_match_on_a_missing_key_is_refused` covers the reply that S3 itself gives.
suite!(minio, keeps_a_backslash);
suite!(minio_created_and_encrypted, keeps_a_backslash);
suite!(
    gcs,
    keeps_a_backslash,
    a_version_does_not_revive_a_deleted_key
);
suite!(
    #[ignore = "run by scripts/test --localstack"]
    localstack,
    keeps_a_backslash,
    a_version_does_not_revive_a_deleted_key
);
// SeaweedFS turns a backslash into a slash. A state escapes it in its keys, and so never meets that.
suite!(
    #[ignore = "run by scripts/test --other-stores"]
    seaweedfs,
    a_version_does_not_revive_a_deleted_key
);
suite!(
    #[ignore = "run by scripts/test --other-stores"]
    ceph,
    keeps_a_backslash,
    a_version_does_not_revive_a_deleted_key
);

/// Garage ignores conditions. If it ever passes a case that is about them, the manual is outdated.
mod garage {
    suite!(@cases [#[ignore = "run by scripts/test --other-stores"]] garage:
        starts_empty,
        keeps_any_bytes,
        deletes,
        lists_by_prefix_in_order,
        tags_follow_writes,
        lists_more_than_one_page,
        keeps_odd_keys_apart,
        keeps_a_backslash,
        refuses_unportable_keys,
        dates_objects_by_its_own_clock,
        listings_miss_nothing_during_writes
    );
    suite!(@cases [
        #[ignore = "run by scripts/test --other-stores"]
        #[should_panic(expected = "assertion `left == right` failed")]
    ] garage:
        creates_only_once,
        replaces_only_the_current_version,
        a_version_does_not_revive_a_deleted_key,
        one_racing_creator_wins,
        racing_updates_lose_nothing
    );
}

async fn starts_empty(store: Arc<dyn Store>) {
    assert_eq!(body(&*store, "nodes/a").await, None);
    assert!(keys(&*store, "").await.is_empty());
    assert!(keys(&*store, "nodes/").await.is_empty());
    assert!(!store.is_abandoned("leases/a").await.unwrap());
}

async fn creates_only_once(store: Arc<dyn Store>) {
    let generation = write(&*store, "a", b"first", &Absent).await;
    assert_eq!(store.put("a", b"second", &Absent).await, Ok(Put::Refused));
    let object = store.get("a").await.unwrap().unwrap();
    assert_eq!(object.body, b"first");
    assert_eq!(object.generation, generation);
}

async fn replaces_only_the_current_version(store: Arc<dyn Store>) {
    let first = At(write(&*store, "a", b"1", &Always).await.version);
    let second = At(write(&*store, "a", b"2", &first).await.version);
    assert_eq!(store.put("a", b"3", &first).await, Ok(Put::Refused));
    assert_eq!(body(&*store, "a").await.unwrap(), b"2");
    write(&*store, "a", b"4", &Always).await;
    assert_eq!(store.put("a", b"5", &second).await, Ok(Put::Refused));
    assert_eq!(body(&*store, "a").await.unwrap(), b"4");
}

async fn a_version_does_not_revive_a_deleted_key(store: Arc<dyn Store>) {
    let version = At(write(&*store, "a", b"1", &Absent).await.version);
    store.delete("a").await.unwrap();
    assert_eq!(store.put("a", b"2", &version).await, Ok(Put::Refused));
    assert_eq!(body(&*store, "a").await, None);
}

async fn keeps_any_bytes(store: Arc<dyn Store>) {
    let large: Vec<u8> = (0..=u8::MAX).cycle().take(1_500_001).collect();
    for bytes in [&large[..], b"", b"\0\r\n"] {
        write(&*store, "a", bytes, &Always).await;
        assert!(body(&*store, "a").await.unwrap() == bytes);
    }
}

async fn deletes(store: Arc<dyn Store>) {
    store.delete("leases/a").await.unwrap();
    write(&*store, "leases/a", b"1", &Absent).await;
    store.delete("leases/a").await.unwrap();
    store.delete("leases/a").await.unwrap();
    assert_eq!(body(&*store, "leases/a").await, None);
    assert!(keys(&*store, "").await.is_empty());
    write(&*store, "leases/a", b"2", &Absent).await;
}

async fn lists_by_prefix_in_order(store: Arc<dyn Store>) {
    let sorted = ["a-b", "a.b", "a/b", "a/c/d", "a/cd", "ab", "b"];
    for key in sorted.iter().rev() {
        write(&*store, key, b"x", &Absent).await;
    }
    for prefix in ["", "a", "a/", "a/c", "a/c/", "b", "c", "c/d/"] {
        let mut expected = sorted.to_vec();
        expected.retain(|key| key.starts_with(prefix));
        assert_eq!(keys(&*store, prefix).await, expected, "under {prefix:?}");
    }
}

async fn names_what_is_directly_in_a_folder(store: Arc<dyn Store>) {
    for key in [
        "top",
        "a/one",
        "a/b/two",
        "a/b/c/three",
        "a/x y%/four",
        "ab/five",
    ] {
        write(&*store, key, b"1", &Always).await;
    }
    for (folder, objects, folders) in [
        ("", &["top"][..], &["a", "ab"][..]),
        ("a/", &["one"], &["b", "x y%"]),
        ("a/b/c/", &["three"], &[]),
        ("none/", &[], &[]),
    ] {
        let children = store.children(folder).await.unwrap();
        assert_eq!(Vec::from_iter(children.objects), objects, "in {folder:?}");
        assert_eq!(Vec::from_iter(children.folders), folders, "in {folder:?}");
    }
}

async fn a_read_only_folder_reads_and_never_writes(store: Arc<dyn Store>) {
    for key in ["a/one", "ab/two"] {
        write(&*store, key, b"1", &Always).await;
    }
    let folder = ReadOnlyFolder::new(store.clone(), "a/".into(), "the folder".into());
    assert_eq!(keys(&folder, "").await, ["one"]);
    let written = folder.put("one", b"2", &Always).await;
    assert!(matches!(written, Err(Error::Denied(_))));
    assert!(matches!(folder.delete("one").await, Err(Error::Denied(_))));
    assert_eq!(body(&folder, "one").await.unwrap(), b"1");
}

async fn tags_follow_writes(store: Arc<dyn Store>) {
    let mut seen = HashSet::new();
    for round in 10..50 {
        // Rapid writes of the same size, with deletions between them, are the hardest case for tags
        // that come from inodes and modification times.
        if round % 2 == 0 {
            store.delete("a").await.unwrap();
        }
        let written = write(&*store, "a", round.to_string().as_bytes(), &Always).await;
        assert_eq!(store.list("").await.unwrap()[0].tag, written.tag);
        assert_eq!(store.get("a").await.unwrap().unwrap().generation, written);
        assert!(seen.insert(written.tag.0), "a tag came back");
    }
}

async fn lists_more_than_one_page(store: Arc<dyn Store>) {
    let expected: Vec<_> = (0..1010).map(|index| format!("n/{index:04}")).collect();
    stream::iter(&expected)
        .for_each_concurrent(16, async |key| {
            write(&*store, key, b"x", &Absent).await;
        })
        .await;
    assert_eq!(keys(&*store, "n/").await, expected);
    // A listing may start after a key that is there, after one that is not, or after the last.
    for (after, skipped) in [
        (None, 0),
        (Some("n/0002"), 3),
        (Some("n/0002%"), 3),
        (Some("n/z"), 1010),
    ] {
        assert_eq!(
            keys_by_page(&*store, "n/", after).await,
            expected[skipped..]
        );
    }
    let folder = ReadOnlyFolder::new(store, "n/".to_owned(), "a folder".to_owned());
    let inside = keys_by_page(&folder, "", Some("1008")).await;
    assert_eq!(inside, ["1009"]);
}

/// The keys that come after `start`. Of a store that cannot start there, all are asked for.
async fn keys_by_page(store: &dyn Store, prefix: &str, start: Option<&str>) -> Vec<String> {
    let mut keys: Vec<String> = Vec::new();
    loop {
        let after = keys.last().map(String::as_str).or(start);
        let Some(page) = store.list_page(prefix, after).await.unwrap() else {
            assert!(after.is_some());
            let all = store
                .list(prefix)
                .await
                .unwrap()
                .into_iter()
                .map(|it| it.key);
            return all.filter(|key| Some(key.as_str()) > start).collect();
        };
        keys.extend(page.entries.into_iter().map(|entry| entry.key));
        if page.is_last {
            return keys;
        }
    }
}

async fn keeps_odd_keys_apart(store: Arc<dyn Store>) {
    let longest = "x".repeat(255);
    let names = [
        "a b", "a+b", "a%20b", "a%2fb", "a%2520b", "100%", "a?b=c&d", "a#b", "$a[0]", "a.\"b\"",
        "<a>'", "a:b*~", "日本", " a ", &longest,
    ];
    let mut expected = names.map(|name| format!("n/{name}"));
    expected.sort();
    for key in &expected {
        write(&*store, key, key.as_bytes(), &Absent).await;
    }
    assert_eq!(keys(&*store, "n/").await, expected);
    assert_eq!(keys(&*store, "n/a%20").await, ["n/a%20b"]);
    for (index, key) in expected.iter().enumerate() {
        let later = keys_by_page(&*store, "n/", Some(key)).await;
        assert_eq!(later, expected[index + 1..], "after {key}");
    }
    for key in &expected {
        assert_eq!(body(&*store, key).await.unwrap(), key.as_bytes());
        store.delete(key).await.unwrap();
    }
    assert!(keys(&*store, "").await.is_empty());
}

async fn keeps_a_backslash(store: Arc<dyn Store>) {
    let key = "n/a\\b";
    write(&*store, key, b"x", &Absent).await;
    assert_eq!(keys(&*store, "n/").await, [key]);
    assert_eq!(body(&*store, key).await.unwrap(), b"x");
    store.delete(key).await.unwrap();
    assert!(keys(&*store, "").await.is_empty());
}

async fn refuses_unportable_keys(store: Arc<dyn Store>) {
    let (wide, deep) = ("x".repeat(256), "x/".repeat(512) + "x");
    for key in ["", "/a", "a/", "a//b", "../a", "a/.b", "a\nb", &wide, &deep] {
        let put = store.put(key, b"x", &Always).await;
        assert!(matches!(put, Err(Error::Key(_))), "{key:?} gave {put:?}");
        assert!(matches!(store.get(key).await, Err(Error::Key(_))));
        assert!(matches!(store.delete(key).await, Err(Error::Key(_))));
    }
    for prefix in ["../", "/"] {
        assert!(matches!(store.list(prefix).await, Err(Error::Key(_))));
    }
}

async fn dates_objects_by_its_own_clock(store: Arc<dyn Store>) {
    let before = store.now().await.unwrap();
    write(&*store, "a", b"x", &Absent).await;
    let modified = store.list("").await.unwrap()[0].modified;
    let after = store.now().await.unwrap();
    assert!(modified.as_millisecond() >= before.as_millisecond() - 1000);
    assert!(modified.as_millisecond() <= after.as_millisecond() + 2000);
}

async fn one_racing_creator_wins(store: Arc<dyn Store>) {
    let client = Client::new(Arc::clone(&store), Duration::from_secs(30));
    for round in 0..10 {
        let racers = (0..16_u8).map(|racer| {
            let client = client.clone();
            tokio::spawn(async move { client.put(&format!("r/{round}"), &[racer], &Absent).await })
        });
        let mut winners = Vec::new();
        for (racer, outcome) in (0_u8..).zip(join_all(racers).await) {
            match outcome.unwrap().unwrap() {
                Put::Done(_) => winners.push(racer),
                Put::Refused | Put::Unknown(_) => {}
            }
        }
        assert_eq!(winners.len(), 1);
        let object = client.get(&format!("r/{round}")).await.unwrap().unwrap();
        assert_eq!(object.body, winners);
    }
}

async fn racing_updates_lose_nothing(store: Arc<dyn Store>) {
    const WRITERS: u8 = 6;
    const UPDATES: u8 = 8;
    let client = Client::new(Arc::clone(&store), Duration::from_secs(30));
    write(&*store, "log", b"", &Absent).await;
    let writers = (0..WRITERS).map(|writer| {
        let client = client.clone();
        tokio::spawn(async move {
            for update in 0..UPDATES {
                loop {
                    let mut object = client.get("log").await.unwrap().unwrap();
                    object.body.push(writer * UPDATES + update);
                    let condition = At(object.generation.version);
                    match client.put("log", &object.body, &condition).await.unwrap() {
                        Put::Done(_) => break,
                        Put::Refused => {}
                        // A connection to any server can drop. The log then shows whether the write
                        // took effect.
                        Put::Unknown(_) => {
                            let log = client.get("log").await.unwrap().unwrap().body;
                            if log.starts_with(&object.body) {
                                break;
                            }
                        }
                    }
                }
            }
        })
    });
    for finished in join_all(writers).await {
        finished.unwrap();
    }
    let mut log = body(&*store, "log").await.unwrap();
    log.sort_unstable();
    assert_eq!(log, (0..WRITERS * UPDATES).collect::<Vec<_>>());
}

async fn listings_miss_nothing_during_writes(store: Arc<dyn Store>) {
    let expected: Vec<_> = (0..8).map(|index| format!("n/{index}")).collect();
    for key in &expected {
        write(&*store, key, b"", &Absent).await;
    }
    let writers = expected.iter().map(async |key| {
        for round in 0..10 {
            write(&*store, key, &[round], &Always).await;
            assert_eq!(keys(&*store, "").await, expected);
        }
    });
    join_all(writers).await;
}

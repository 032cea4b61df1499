//! The tests of every store, and of the client above them.

#![expect(
    clippy::disallowed_macros,
    clippy::disallowed_methods,
    reason = "tests may use the real clock, environment and output"
)]

mod client;
mod conformance;
mod file;
mod gcs;
mod local;
mod s3;
mod s3_options;

use std::time::Duration;

use pravo_backends::Condition::{Absent, Always};
use pravo_backends::{Client, Condition, Error, Generation, Put, Store};
use pravo_harness::{Action, Proxy};
use tokio::time::{self, Instant};

const RETRY_FOR: Duration = Duration::from_secs(120);
const PROMPTLY: Duration = Duration::from_secs(15);
/// How many calls `error_of_each_call` makes.
const CALLS: usize = 5;

/// Makes a write that must succeed.
async fn write(store: &dyn Store, key: &str, body: &[u8], condition: &Condition) -> Generation {
    match store.put(key, body, condition).await {
        Ok(Put::Done(generation)) => generation,
        outcome => panic!("writing {key} gave {outcome:?}"),
    }
}

async fn body(store: &dyn Store, key: &str) -> Option<Vec<u8>> {
    store.get(key).await.unwrap().map(|object| object.body)
}

async fn keys(store: &dyn Store, prefix: &str) -> Vec<String> {
    let entries = store.list(prefix).await.unwrap();
    entries.into_iter().map(|entry| entry.key).collect()
}

async fn error_of_each_call(client: &Client) -> [Error; CALLS] {
    let started = Instant::now();
    let errors = tokio::join!(
        async { client.get("a").await.unwrap_err() },
        async { client.list("").await.unwrap_err() },
        async { client.put("a", b"x", &Absent).await.unwrap_err() },
        async { client.put("a", b"x", &Always).await.unwrap_err() },
        async { client.delete("a").await.unwrap_err() },
    );
    assert!(started.elapsed() < PROMPTLY);
    errors.into()
}

/// Runs `test`, and pauses the clock once every call of `error_of_each_call` has reached `silent`,
/// so that their timeouts take no real time. Pausing any earlier would let them time out while
/// they were still connecting.
async fn skip_wait_for(silent: &Proxy, test: impl Future<Output = ()>) {
    let pause = async {
        while silent.requests().len() < CALLS {
            time::sleep(Duration::from_millis(10)).await;
        }
        time::pause();
        std::future::pending().await
    };
    tokio::select! {
        () = test => {}
        () = pause => {}
    }
}

/// Makes the proxy apply `action` to the next request, and forward the later ones.
fn inject_once(proxy: &Proxy, action: Action) {
    let mut action = Some(action);
    proxy.set_rule(move |_| action.take().unwrap_or(Action::Forward));
}

fn outcome_name(outcome: Result<Put, Error>) -> &'static str {
    match outcome {
        Ok(Put::Done(_)) => "done",
        Ok(Put::Refused) => "refused",
        Ok(Put::Unknown(_)) => "unknown",
        Err(error) if error.is_transient() => "transient",
        Err(error) if error.is_denied() => "denied",
        Err(_) => "permanent",
    }
}

//! A root whose state is in a bucket behind a proxy.

use std::time::Duration;

use pravo_harness::{Backend, Proxy, Sandbox};

use crate::support::cloud::{Cloud, Things};

/// Well under the 40 seconds for which a failing store is retried.
pub const PROMPTLY: Duration = Duration::from_secs(20);

pub const WEB: Things<'_> = &[("web", "")];

/// A root whose state has these further settings, and is reached through the proxy.
#[track_caller]
pub fn behind_proxy(backend: Backend, settings: &str, things: Things<'_>) -> (Cloud, Proxy) {
    let (mut sandbox, proxy) = Sandbox::behind_proxy(backend);
    sandbox.set_state_settings(settings);
    (Cloud::in_sandbox(sandbox, things), proxy)
}

//! Whether a run is small enough to let its providers trade memory for speed.

use pravo_providers::Value;

/// Providers keep some memory for each call, so their heaps grow with the size of the root.
const MOST_NODES: usize = 2_000;
/// A change takes several times as many calls as a read. With many more than these, pravo and its
/// providers together would take more memory than OpenTofu and its providers do.
const MOST_CHANGES: usize = 300;
/// A provider holds some ten copies of a value while it works on it.
const MOST_BYTES: usize = 1 << 20;

/// How much a provider is going to hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Load {
    /// So little that it may collect its garbage less often than usual.
    #[default]
    Light,
    Moderate,
    Heavy,
}

impl Load {
    pub(super) fn of_nodes(count: usize) -> Self {
        match count {
            ..=MOST_NODES => Self::Light,
            _ => Self::Heavy,
        }
    }

    pub(super) fn of_changes(count: usize) -> Self {
        match count {
            ..=MOST_CHANGES => Self::Light,
            _ => Self::of_nodes(count).max(Self::Moderate),
        }
    }

    pub(super) fn of_value(value: &Value) -> Self {
        match bytes_of_text(value) {
            ..=MOST_BYTES => Self::Light,
            _ => Self::Heavy,
        }
    }
}

fn bytes_of_text(value: &Value) -> usize {
    match value.untagged() {
        Value::String(text) => text.len(),
        Value::List(items) => items.iter().map(bytes_of_text).sum(),
        Value::Map(entries) => entries.values().map(bytes_of_text).sum(),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::Load::{Heavy, Light, Moderate};
    use super::*;
    use crate::plan::{Options, plan};
    use crate::testing::Rig;

    #[tokio::test(start_paused = true)]
    async fn a_large_value_gets_a_provider_that_saves_memory() {
        // The plan starts the provider ahead of the resource, and the apply starts it once.
        for (bytes, launches) in [
            (1, &[Light, Light][..]),
            (MOST_BYTES, &[Light, Heavy, Heavy]),
        ] {
            let root = format!(r#"a: File & {{name: "a", value: "{}"}}"#, "x".repeat(bytes));
            assert_eq!(Rig::with(&root).await.launches.take(), launches);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_apply_of_many_changes_gets_a_provider_that_saves_memory() {
        let file = |number| format!("f{number}: File & {{name: \"{number}\"}}\n");
        let root = String::from_iter((0..=MOST_CHANGES).map(file));
        assert_eq!(Rig::with(&root).await.launches.take(), [Light, Moderate]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_provider_with_settings_is_restarted_only_once_the_apply_needs_it() {
        let rig = Rig::default();
        let runtime = rig.runtime(r#"a: File & {name: "a"}"#);
        (plan(&runtime, &rig.state(), &Options::default()).await).unwrap();
        let idle_apply = tokio::time::sleep(std::time::Duration::from_secs(1));
        runtime.with_room_for(MOST_CHANGES + 1, idle_apply).await;
        assert_eq!(rig.launches.take(), [Light]);
    }
}

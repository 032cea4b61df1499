//! Saving and finding the results that could not be written to their nodes.

use pravo_backends::{Client, Condition};

use super::codec::{self, Codec};
use super::{Access, Objects, SHORT_RETRY, keys};
use crate::state::error::StateError;
use crate::state::format::{TxnId, Unrecorded, encode};

/// The objects under `unrecorded/`, both in the state's store and in the local fallback.
#[derive(Clone, Copy)]
pub struct SavedResults<'a>(pub(super) &'a Objects);

impl SavedResults<'_> {
    /// Returns the path or URL of the copy.
    pub async fn save_in_store(self, result: &Unrecorded) -> Result<String, StateError> {
        self.save(&self.0.client, result).await
    }

    /// Returns the path of the copy.
    pub async fn save_locally(self, result: &Unrecorded) -> Result<String, StateError> {
        self.save(&self.local_client(), result).await
    }

    pub async fn delete_in_store(self, result: &Unrecorded) -> Result<(), StateError> {
        Ok(self.0.client.delete(&result.key()).await?)
    }

    /// A failure is only logged, because a spare copy of a recorded result does no harm.
    pub async fn delete_locally(self, result: &Unrecorded) {
        if let Err(error) = self.0.local_fallback.delete(&result.key()).await {
            tracing::info!("a copy of a recorded result was left behind: {error}");
        }
    }

    /// The results in the state's own store.
    pub async fn in_store(self) -> Result<Vec<Unrecorded>, StateError> {
        self.read_from(&self.0.client, &[]).await
    }

    /// The results in the store and those that are only on this machine, sorted by key.
    pub async fn all(self) -> Result<Vec<Unrecorded>, StateError> {
        let mut results = self.in_store().await?;
        // The local copy of a result that the store has is not read. It may be from before a rekey
        // that ran on another machine, and would then not open.
        let shared: Vec<String> = results.iter().map(Unrecorded::key).collect();
        results.extend(self.read_from(&self.local_client(), &shared).await?);
        results.sort_by_key(Unrecorded::key);
        Ok(results)
    }

    /// Writes every result again, in both stores, under the key that is now used for writing.
    pub async fn reseal(self) -> Result<(), StateError> {
        for client in [&self.0.client, &self.local_client()] {
            for result in self.read_from(client, &[]).await? {
                self.save(client, &result).await?;
            }
        }
        Ok(())
    }

    fn local_client(self) -> Client {
        Client::new(self.0.local_fallback.clone(), SHORT_RETRY)
    }

    async fn save(self, client: &Client, result: &Unrecorded) -> Result<String, StateError> {
        let key = result.key();
        let body = Codec::load(self.0).await?.seal(&key, encode(result));
        client.put(&key, &body, &Condition::Always).await?;
        Ok(format!("{}/{key}", client.location().trim_end_matches('/')))
    }

    async fn read_from(
        self,
        client: &Client,
        skipped_keys: &[String],
    ) -> Result<Vec<Unrecorded>, StateError> {
        let mut results = Vec::new();
        for entry in client.list(keys::UNRECORDED).await? {
            // One root may serve several states, whose results then share its local directory. A
            // result belongs to this state only if its transaction is in this state's log.
            let txn = TxnId::from_text(entry.key.split('/').nth(1).unwrap_or_default());
            if !entry.key.ends_with(".json")
                || skipped_keys.contains(&entry.key)
                || self.0.log().read(&txn).await?.is_none()
            {
                continue;
            }
            if let Some(object) = client.get(&entry.key).await? {
                let result = self.decode(&entry.key, object.body).await;
                results.push(result.map_err(|error| locate_damage(error, client))?);
            }
        }
        Ok(results)
    }

    /// A result may be older than a rekey, so it is opened with the key that it carries.
    async fn decode(self, key: &str, body: Vec<u8>) -> Result<Unrecorded, StateError> {
        let unsealed = codec::unseal_with_own_key(self.0, key, &body)?;
        if unsealed.is_none()
            && self.0.encryption().access() != Access::Rekeying
            && !Codec::load(self.0).await?.allows_clear()
        {
            let cause = "it is in the clear, and the state is encrypted; if it is from before \
                         that, \"pravo state rekey\" seals it";
            return Err(self.0.damaged(key, cause));
        }
        self.0.parse(key, &unsealed.unwrap_or(body))
    }
}

/// Makes a report of damage name the store that was read, which may be the local fallback.
fn locate_damage(mut error: StateError, client: &Client) -> StateError {
    if let StateError::Damaged { location, .. } = &mut error {
        *location = client.location();
    }
    error
}

//! Reading and writing `outputs.json`.

use pravo_backends::Generation;

use super::cas::{Attempt, compare_and_swap};
use super::codec::{self, Codec};
use super::{Objects, WriteMode, keys};
use crate::state::error::StateError;
use crate::state::format::{Outputs, encode};

/// The object that holds all outputs. In an encrypted state it is sealed whole.
#[derive(Clone, Copy)]
pub struct OutputsObject<'a>(pub(super) &'a Objects);

impl OutputsObject<'_> {
    /// There are no outputs if the object is missing.
    pub async fn read(self) -> Result<Outputs, StateError> {
        Ok(self.read_versioned().await?.0)
    }

    /// Reads the object with the key that it carries, so that no other object has to be readable.
    /// `None` if it is missing.
    pub async fn read_standalone(self) -> Result<Option<Outputs>, StateError> {
        let (objects, key) = (self.0, keys::OUTPUTS);
        let Some(object) = objects.client.get(key).await? else {
            return Ok(None);
        };
        let unsealed = codec::unseal_with_own_key(objects, key, &object.body)?;
        // Outputs in the clear are refused if the state is known to be encrypted. A failure to
        // find that out is ignored, because the reader may be allowed to read only the outputs.
        if unsealed.is_none()
            && objects.encryption().keyring().is_on()
            && let Ok(Some(meta)) = objects.meta().read().await
            && meta.key.is_some()
            && meta.rekey.is_none()
        {
            return Err(codec::not_sealed(objects, key));
        }
        objects.parse(key, &unsealed.unwrap_or(object.body))
    }

    /// Writes what `change` makes of the current outputs, unless that is `None`, and returns the
    /// result. `change` runs again whenever somebody else writes in between.
    pub async fn update<E: From<StateError>>(
        self,
        mut change: impl AsyncFnMut(&Outputs) -> Result<Option<Outputs>, E>,
    ) -> Result<Outputs, E> {
        let attempt = async || {
            let (current, generation) = self.read_versioned().await?;
            let Some(changed) = change(&current).await? else {
                return Ok(Attempt::Done(current));
            };
            let written = self.swap(changed.clone(), generation.as_ref()).await?;
            Ok(Attempt::done_if(written.map(|_| changed)))
        };
        compare_and_swap(self.0, keys::OUTPUTS, attempt).await
    }

    /// Replaces whatever is there without reading it, so this also works if it is damaged.
    pub async fn overwrite(self, outputs: Outputs) -> Result<(), StateError> {
        let objects = self.0.with_write_mode(WriteMode::Unconditional);
        objects.outputs().swap(outputs, None).await.map(drop)
    }

    async fn read_versioned(self) -> Result<(Outputs, Option<Generation>), StateError> {
        let key = keys::OUTPUTS;
        let read = codec::read(self.0, key, |codec, body| {
            self.0.parse::<Outputs>(key, &codec.unseal(key, body)?)
        });
        let (outputs, generation) = read.await?.unzip();
        Ok((outputs.unwrap_or_default(), generation))
    }

    async fn swap(
        self,
        mut outputs: Outputs,
        over: Option<&Generation>,
    ) -> Result<Option<Generation>, StateError> {
        outputs.write = self.0.world.unique();
        let codec = Codec::load(self.0).await?;
        let body = codec.seal(keys::OUTPUTS, encode(&outputs));
        self.0.swap(keys::OUTPUTS, &body, over).await
    }
}

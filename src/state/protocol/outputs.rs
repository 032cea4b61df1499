//! Merging one apply's outputs with those that other applies record at the same time.

use crate::state::error::StateError;
use crate::state::format::Outputs;
use crate::state::objects::Objects;

/// Outputs have no lock, so `merge` runs inside the compare-and-swap loop. Nothing is written if
/// it changes nothing.
pub async fn merge<E: From<StateError>>(
    objects: &Objects,
    mut merge: impl AsyncFnMut(&mut Outputs) -> Result<(), E>,
) -> Result<Outputs, E> {
    let change = async |current: &Outputs| {
        let mut merged = current.clone();
        merge(&mut merged).await?;
        Ok((merged != *current).then_some(merged))
    };
    objects.outputs().update(change).await
}

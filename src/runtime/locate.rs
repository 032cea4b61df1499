//! Pointing a provider's error at the line that sets the attribute.

use pravo_providers::Error;

use super::{RunError, Runtime};
use crate::graph::Addr;

impl Runtime {
    /// Gives each error about an attribute the position of that attribute, if it has one.
    pub fn locate(&self, error: RunError) -> RunError {
        match error {
            RunError::Several(errors) => {
                RunError::Several(errors.into_iter().map(|each| self.locate(each)).collect())
            }
            RunError::InDoubt { cause, consequence } => RunError::InDoubt {
                cause: Box::new(self.locate(*cause)),
                consequence,
            },
            RunError::Provider { addr, error } => match *error {
                Error::Diagnostics(all) if all.len() > 1 => {
                    let each = all
                        .into_iter()
                        .map(|one| self.locate_one(&addr, one.into()));
                    RunError::Several(each.collect())
                }
                error => self.locate_one(&addr, error),
            },
            other => other,
        }
    }

    fn locate_one(&self, addr: &Addr, error: Error) -> RunError {
        // A violation of the protocol is the provider's bug, so no line of the root is blamed.
        let path = error
            .path()
            .filter(|_| !matches!(error, Error::Contract(_)));
        let position = path.and_then(|path| self.spec.position_of(addr, path));
        let (addr, error) = (addr.clone(), Box::new(error));
        let cause = RunError::Provider { addr, error };
        match position {
            Some(position) => RunError::Located {
                cause: Box::new(cause),
                position,
            },
            None => cause,
        }
    }
}

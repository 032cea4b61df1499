//! The applier. A plain apply and a saved apply both run it, on the same plan type.

mod attempt;
mod call;
mod checks;
mod destroy;
mod error;
mod make;
mod outputs;
mod precedence;
mod provision;
#[cfg(test)]
mod round_trips;
mod run;
mod slots;
mod survivors;
mod tasks;
#[cfg(test)]
mod tests;
mod waiting;

use std::num::NonZeroUsize;

pub use self::attempt::Prepared;
pub use self::error::{ApplyError, Failure};
pub use self::run::Tally;
pub use self::waiting::LockTimeout;
use self::waiting::Wait;
use crate::graph::Addr;
use crate::plan::{PlanFile, Selection, Split};
use crate::runtime::{Event, Runtime};
use crate::state::{Invocation, Outputs, TxnId};

/// Which of a plan's changes to apply.
#[derive(Clone, Debug)]
pub enum Portion {
    All,
    Only(Vec<Addr>),
    /// Counted from zero.
    Part {
        index: usize,
        count: NonZeroUsize,
    },
}

pub struct Applier<'a> {
    pub invocation: &'a Invocation,
    /// Where the marks go.
    pub file: Option<&'a PlanFile>,
    pub lock_timeout: &'a LockTimeout,
}

#[derive(Debug, Default)]
pub struct Report {
    /// The last transaction. `None` if there was nothing to write.
    pub txn: Option<TxnId>,
    pub tally: Tally,
    /// The changes left for other parts. `None` if the plan's file has been replaced.
    pub remaining: Option<usize>,
    pub outputs: Outputs,
}

/// The transactions of one part, in order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum PartStage {
    SharedBefore,
    Own,
    SharedAfter,
}

impl Applier<'_> {
    pub async fn apply(
        &self,
        prepared: Prepared<'_>,
        portion: &Portion,
    ) -> Result<Report, ApplyError> {
        let (runtime, changes) = (prepared.runtime, prepared.remainder.plan.changes.len());
        match portion {
            Portion::Part { index, count } => {
                let applying = Box::pin(self.apply_part(prepared, *index, *count));
                runtime.with_room_for(changes / *count, applying).await
            }
            _ => {
                let select = |prepared: &Prepared<'_>| prepared.select(portion);
                let applying = Box::pin(self.apply_stage(prepared, portion, select));
                Ok(runtime.with_room_for(changes, applying).await?.0)
            }
        }
    }

    /// Three transactions: the shared changes that the part needs, its own, and the shared changes
    /// that it has unblocked. Each runner looks for those after writing its own, so the last to
    /// finish finds them all.
    async fn apply_part(
        &self,
        mut prepared: Prepared<'_>,
        index: usize,
        count: NonZeroUsize,
    ) -> Result<Report, ApplyError> {
        let split = Split::new(prepared.remainder.plan, count);
        let portion = Portion::Part { index, count };
        let mut total = Report::default();
        for stage in [
            PartStage::SharedBefore,
            PartStage::Own,
            PartStage::SharedAfter,
        ] {
            let select = |prepared: &Prepared<'_>| {
                let remainder = &prepared.remainder;
                let wanted = match stage {
                    PartStage::SharedBefore => split.needed_by(index),
                    PartStage::Own => split.parts[index].clone(),
                    PartStage::SharedAfter => split.unblocked(|addr| remainder.is_pending(addr)),
                };
                Ok(remainder.selection(|addr| wanted.contains(addr)))
            };
            let report;
            (report, prepared) = self.apply_stage(prepared, &portion, select).await?;
            if report.txn.is_some() && stage != PartStage::SharedAfter {
                prepared = prepared.again().await?;
            }
            total = Report {
                txn: report.txn.or(total.txn),
                tally: total.tally + report.tally,
                ..report
            };
        }
        Ok(total)
    }

    /// Applies one selection, which is made anew after each wait for a lock.
    async fn apply_stage<'p>(
        &self,
        mut prepared: Prepared<'p>,
        portion: &Portion,
        select: impl Fn(&Prepared<'p>) -> Result<Selection, ApplyError>,
    ) -> Result<(Report, Prepared<'p>), ApplyError> {
        loop {
            let selection = select(&prepared)?;
            let announce = || self.announce(prepared.runtime, portion, &selection);
            let rejection = match prepared
                .apply(&selection, self.invocation, self.file, announce)
                .await
            {
                Err(ApplyError::Rejected(rejection)) => rejection,
                outcome => return Ok((outcome?, prepared)),
            };
            let is_part = matches!(portion, Portion::Part { .. });
            let wait = if is_part && rejection.may_be_by(&prepared.remainder.plan.id) {
                Wait::Indefinitely
            } else {
                Wait::WithinTimeout
            };
            if !self
                .lock_timeout
                .wait(prepared.runtime, prepared.state, &rejection, wait)
                .await?
            {
                return Err(ApplyError::Rejected(rejection));
            }
            prepared = prepared.again().await?;
        }
    }

    fn announce(&self, runtime: &Runtime, portion: &Portion, selection: &Selection) {
        let Selection {
            selected,
            remaining,
            ..
        } = selection;
        if let Some(file) = self
            .file
            .filter(|_| *selected > 0 && !matches!(portion, Portion::All))
        {
            runtime.emit(Event::Selected {
                selected: *selected,
                remaining: *remaining,
                file: file.name.clone(),
            });
        }
    }
}

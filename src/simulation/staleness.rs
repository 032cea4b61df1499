//! P7: a holder is stale once it has not renewed its lease for a lease's length, and not before.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Universe;
use super::chaos::luck;
use super::runner::{Luck, Runner, TIMING};

/// The store tells the time in whole seconds.
const ROUNDING: Duration = Duration::from_secs(1);

/// An operator with a wrong clock, who lists the locks around the time that the first ones expire.
pub async fn observe(universe: &Universe, number: usize) {
    let dice = &universe.dice;
    let luck = Luck {
        skew: luck(dice).skew,
        ..Luck::default()
    };
    let operator = Runner::new(universe, number, luck);
    for pause in [58, 1, 55] {
        sleep(Duration::from_secs(pause) + dice.millis(4000)).await;
        let (began, renewed_before) = (Instant::now(), universe.ledger().renewals.clone());
        let holders = operator.state.locks().holders().await.unwrap_or_default();
        let mut ledger = universe.ledger();
        for holder in holders.iter().filter(|it| it.entry().phase.holds_locks()) {
            let txn = &holder.entry().id;
            let (verdict, is_right) = if holder.stale {
                let renewed = renewed_before.get(txn);
                let has_expired = renewed.is_some_and(|at| at.elapsed() > TIMING.lease);
                ("stale", has_expired)
            } else {
                let expiry = ledger.renewals[txn] + TIMING.lease + ROUNDING;
                ("live", expiry > began)
            };
            ledger.note(number, format!("sees a {verdict} holder, {txn}"));
            ledger.require(is_right, || format!("P7: {txn} was taken for {verdict}"));
        }
    }
}

//! Budgets, which are keys that processes swap.

use std::time::Duration;

use futures_util::future::try_join_all;
use haversack_wire::{Result, Usd};

use super::fixture::{Fixture, HOUR};
use crate::money::{LEDGERS, Ledger};

pub(super) async fn grants_no_more_than_there_is(f: &Fixture<'_>) -> Result<()> {
    let take = async |racer: u32| {
        let reserve = |ledger: &mut Ledger| {
            let has_room = ledger.balance().reserved < Usd::dollars(5);
            if has_room {
                ledger.reserve(&racer.to_string(), Usd::dollars(1), HOUR);
            }
            has_room
        };
        Ledger::update(f.store, &f.app, reserve).await
    };
    let granted = try_join_all((0..12).map(take)).await?;
    assert_eq!(granted.iter().filter(|&&it| it).count(), 5, "five dollars were there to reserve");

    let settle = async |racer: u32| {
        let settle = |ledger: &mut Ledger| ledger.settle(&racer.to_string(), Usd::cents(10));
        Ledger::update(f.store, &f.app, settle).await
    };
    try_join_all((0..12).chain(0..12).map(settle)).await?;
    Ledger::update(f.store, &f.app, |it| it.reserve("dead", Usd::dollars(2), Duration::ZERO))
        .await?;
    tokio::time::sleep(Duration::from_millis(5)).await;
    let balance = Ledger::update(f.store, &f.app, |ledger| ledger.balance()).await?;
    assert_eq!(balance.spent, Usd::cents(250), "each counts once, and a dead worker's in full");
    assert_eq!(balance.reserved, Usd::ZERO);
    f.store.set_state(LEDGERS, &f.app, None).await
}

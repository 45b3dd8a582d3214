//! The checks that every [`Store`] must pass. Needs the feature `conformance`.
//!
//! ```
//! # #[tokio::main]
//! # async fn main() -> haversack::Result<()> {
//! use haversack::store::{InMemoryStore, conformance};
//!
//! conformance::check(&InMemoryStore::new()).await
//! # }
//! ```

mod artifacts;
mod budgets;
mod fences;
mod fixture;
mod following;
mod journal;
mod memories;
mod owners;
mod parts;
mod state;

use haversack_wire::Result;

use super::contract::Store;
use fixture::Fixture;

/// Runs every check on `store`, in about a second plus the store's own time.
///
/// The store need not be empty: each check writes under a random app name that starts with
/// `conformance-`, and removes what it wrote if it passes. Memories and artifacts are checked
/// unless listing them is `Unsupported`, and fences if the store gives any.
///
/// # Panics
///
/// If the store breaks a rule of [`Store`]; the message says which. An error that the store
/// returns where none is due is passed on.
pub async fn check(store: &dyn Store) -> Result<()> {
    macro_rules! run {
        ($($check:path),* $(,)?) => {$(
            let fixture = Fixture::new(store).await;
            Box::pin($check(&fixture)).await?;
            fixture.clean_up().await?;
        )*};
    }
    run![
        journal::appends_in_order,
        journal::refuses_a_stale_writer,
        journal::refuses_a_first_writer_after_a_deletion,
        journal::lets_one_of_many_racers_win,
        journal::keeps_others_out_during_a_lease,
        journal::lets_a_lease_run_out,
        journal::lists_sessions_with_content,
        following::loads_what_came_after,
        following::finds_keys_by_their_bytes,
        following::wakes_its_watchers,
        parts::loads_from_a_checkpoint,
        parts::lists_in_pages,
        state::reads_back_what_was_written,
        state::swaps_atomically,
        budgets::grants_no_more_than_there_is,
        owners::keeps_any_text_unchanged,
        owners::keeps_owners_apart,
        owners::deletes_exactly_one_owner,
        owners::refuses_overlong_names,
    ];
    let probe = Fixture::new(store).await;
    let Fixture { keeps_memories, keeps_artifacts, .. } = probe;
    let has_fences = store.fence(&probe.session("ann", "s")).await?.is_some();
    probe.clean_up().await?;
    if has_fences {
        run![
            fences::stops_writers_from_before_a_deletion,
            fences::refuses_state_that_is_not_as_expected
        ];
    }
    if keeps_memories {
        run![
            memories::keeps_each_text_once,
            memories::ranks_by_keyword,
            memories::compares_only_like_vectors
        ];
    }
    if keeps_artifacts {
        run![artifacts::keeps_every_version, artifacts::numbers_concurrent_saves];
    }
    Ok(())
}

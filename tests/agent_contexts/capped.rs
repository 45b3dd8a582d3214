//! The limits at their defaults, in a process with a cap on memory and time.

use haversack::ErrorKind;
use haversack_sql::contexts::AgentContext;
use haversack_testkit::backend::Backend;
use haversack_testkit::child::Child;

use super::desk::{self, STATEMENT, assert_fails, found_ids};

const CAP_MIB: usize = 256;
const HUGE: usize = 8 << 20;

#[test]
fn a_huge_statement_or_search_text_is_refused() {
    let child = Child::capped(CAP_MIB, async |_| {
        let backend = Backend::sqlite().await;
        let database = desk::seed(&backend).await.unwrap();
        for (piece, cause) in [("a.", "longer than 65536 bytes"), ("(", "found `(`")] {
            let huge = piece.repeat(HUGE / piece.len());
            let statement = STATEMENT.replace("HYBRID(", &format!("HYBRID(\n{huge}"));
            let prepared = AgentContext::prepare(&database, statement).await;
            assert_fails(prepared, ErrorKind::Config, cause);
        }
        let tickets = desk::Ticket::prepare(database).await.unwrap();
        tickets.index().await.unwrap();
        let found = found_ids(&tickets, 1, &"x ".repeat(HUGE / 2)).await;
        assert_fails(found, ErrorKind::InvalidInput, "over 65536 bytes");
        let longest = "password".to_owned() + &" x".repeat((65_536 - 8) / 2);
        format!("{:?}", found_ids(&tickets, 1, &longest).await.unwrap())
    });
    assert_eq!(child.run("", &[]), "[102]");
}

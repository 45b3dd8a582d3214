//! What the macro does while the program is compiled. Its errors are in `tests/ui`.

use haversack::{ErrorKind, Result};
use haversack_sql::agent_context;
use haversack_sql::contexts::{AgentContext, Hit};
use haversack_testkit::backend::Backend;

use super::desk::{self, Support, assert_fails};

#[agent_context(deps = (), file = "tests/agent_contexts/watched.sql")]
struct Watched {
    hits: Vec<Hit>,
}

#[test]
fn editing_the_file_rebuilds() {
    // Cargo rebuilds when a file changes that the compiler has listed here.
    let listed = std::env::current_exe().unwrap().with_extension("d");
    assert!(std::fs::read_to_string(listed).unwrap().contains("watched.sql"));
}

#[agent_context(deps = Support, file = "tests/agent_contexts/long.sql")]
struct Long {
    hits: Vec<Hit>,
}

#[tokio::test]
async fn the_limit_on_a_statements_size_is_for_run_time_only() -> Result<()> {
    let backend = Backend::sqlite().await;
    let database = desk::seed(&backend).await?;
    assert_eq!(Long::prepare(&database).await?.definition().name(), "long");
    let at_run_time = AgentContext::prepare(&database, include_str!("long.sql")).await;
    assert_fails(at_run_time, ErrorKind::Config, "longer than 65536 bytes");
    Ok(())
}

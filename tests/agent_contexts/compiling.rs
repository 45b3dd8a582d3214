//! What the macro does while the program is compiled. Its errors are in `tests/ui`.

use haversack_sql::agent_context;
use haversack_sql::contexts::Hit;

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

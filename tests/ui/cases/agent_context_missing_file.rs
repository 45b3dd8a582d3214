use haversack_sql::agent_context;

#[agent_context(deps = (), file = "contexts/faq.sql")]
struct Faq {}

fn main() {}

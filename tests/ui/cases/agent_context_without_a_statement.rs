use haversack_sql::agent_context;

#[agent_context(deps = ())]
struct Faq {}

fn main() {}

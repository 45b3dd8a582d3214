use haversack_sql::agent_context;

#[agent_context(deps = (), text = "CREATE AGENT CONTEXT faq
SEARCH faq AS hits USING HYBRID(faq.answer) QUERY ARG question TOP 3 SHARED;")]
struct Faq {}

fn main() {}

use haversack_sql::agent_context;
use haversack_sql::contexts::Hit;

#[agent_context(text = "CREATE AGENT CONTEXT faq
SEARCH faq AS hits USING HYBRID(faq.answer) QUERY ARG question TOP 3 SHARED;")]
struct Faq {
    hits: Vec<Hit>,
}

fn main() {}

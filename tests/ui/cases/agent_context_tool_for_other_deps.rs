use haversack::{Toolkit, tools};
use haversack_sql::agent_context;
use haversack_sql::contexts::{AgentContext, Hit};

struct Support;
struct Billing;

#[agent_context(deps = Support, text = "CREATE AGENT CONTEXT faq
SEARCH faq AS hits USING HYBRID(faq.answer) QUERY ARG question TOP 3 SHARED;")]
struct Faq {
    hits: Vec<Hit>,
}

fn toolkit(faq: &AgentContext<Faq>) -> Toolkit<Billing> {
    tools![faq.tool()]
}

fn main() {}

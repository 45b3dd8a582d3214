use haversack_sql::agent_context;

#[agent_context(deps = (), text = "
CREATE AGENT CONTEXT faq SEARCH faq AS hits USING HYBRID(faq.answer) QUERY ARG q TOP 3 SHARED;
CREATE AGENT CONTEXT news SEARCH news AS hits USING HYBRID(news.body) QUERY ARG q TOP 3 SHARED;")]
struct Faq {}

fn main() {}

use haversack_sql::agent_context;

struct Support {
    id: i64,
    tenant_id: String,
}

#[agent_context(deps = Support, text = "CREATE AGENT CONTEXT support.ticket
ROOT tickets AS ticket LOOKUP ticket.id = SESSION id
BIND tenant_id FROM SESSION tenant_id
OUTPUT SLOTS owner AS ticket.tenant_id;")]
struct Ticket {
    owner: String,
}

fn main() {}

use haversack_sql::agent_context;

struct Support {
    current_ticket_id: i64,
}

#[agent_context(deps = Support, text = "CREATE AGENT CONTEXT support.ticket
ROOT tickets AS ticket
LOOKUP ticket.id = SESSION current_ticket_id
BIND tenant_id FROM SESSION tenant_id
OUTPUT SLOTS subject AS ticket.subject;")]
struct Ticket {
    subject: String,
}

fn main() {}

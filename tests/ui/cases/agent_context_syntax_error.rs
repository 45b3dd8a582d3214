use haversack_sql::{Database, agent_context};

struct Support {
    current_ticket_id: i64,
}

#[agent_context(deps = Support, text = "CREATE AGENT CONTEXT support.ticket
ROOT tickets AS ticket
WHERE ticket.id = SESSION current_ticket_id
OUTPUT SLOTS subject AS ticket.subject;")]
struct Ticket {
    subject: String,
}

fn prepare(database: Database) {
    let _ = Ticket::prepare(database);
}

fn main() {}

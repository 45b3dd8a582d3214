//! The grammar, through its public API.

mod clauses;
mod errors;
mod files;
mod properties;
mod relations;

use haversack_grammar::Definition;

const FULL: &str = "\
CREATE AGENT CONTEXT support.desk VERSION 3 -- café
ROOT tickets AS ticket
LOOKUP ticket.id = SESSION current_ticket_id
BIND tenant_id FROM SESSION tenant
BIND principal FROM SESSION principal
SEARCH help.articles AS kb USING HYBRID(articles.body)
  QUERY ARG question
  FILTER help.articles.plan = SESSION plan
  FILTER kb.region = SESSION region
  TOP 5
SEARCH notices AS news USING HYBRID(notices.body) QUERY ARG question TOP 2 SHARED
OUTPUT SLOTS
  ticket_id AS ticket.id,
  title AS kb.title,
  subject AS ticket.subject
EVIDENCE ON;
";

fn parse(text: &str) -> Definition {
    text.parse().unwrap()
}

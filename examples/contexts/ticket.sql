-- What the assistant may read: the open ticket, and its tenant's help articles.
CREATE AGENT CONTEXT support.ticket VERSION 1
ROOT tickets AS ticket
LOOKUP ticket.id = SESSION current_ticket_id
BIND tenant_id FROM SESSION tenant_id
SEARCH articles AS help USING HYBRID(articles.body)
  QUERY ARG question
  TOP 2
OUTPUT SLOTS
  subject AS ticket.subject,
  status AS ticket.status
EVIDENCE ON;

CREATE AGENT CONTEXT support.ticket
ROOT tickets AS ticket
LOOKUP ticket.id = SESSION ticket_id
BIND tenant_id FROM SESSION tenant_id
SEARCH articles AS help USING HYBRID(articles.body)
  QUERY ARG question
  TOP 2
OUTPUT SLOTS
  subject AS ticket.subject,
  paid_dollars AS ticket.paid_dollars
EVIDENCE ON;

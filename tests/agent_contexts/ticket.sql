CREATE AGENT CONTEXT support.ticket_context
ROOT tickets AS ticket
LOOKUP ticket.id = SESSION current_ticket_id
BIND tenant_id FROM SESSION tenant_id
BIND principal FROM SESSION principal
SEARCH articles AS kb USING HYBRID(articles.body)
  QUERY ARG question
  FILTER articles.tenant_id = SESSION tenant_id
  TOP 3
WAIVE principal FOR kb
OUTPUT SLOTS
  ticket_id AS ticket.id,
  subject AS ticket.subject,
  status AS ticket.status,
  urgent AS ticket.urgent,
  article_id AS kb.id
EVIDENCE ON;

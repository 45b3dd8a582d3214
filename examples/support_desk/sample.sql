CREATE TABLE IF NOT EXISTS tickets (
    id INTEGER PRIMARY KEY, tenant_id TEXT NOT NULL, subject TEXT NOT NULL, paid_dollars INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS articles (id INTEGER PRIMARY KEY, tenant_id TEXT NOT NULL, body TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS refunds (call_id TEXT PRIMARY KEY, ticket_id INTEGER NOT NULL, dollars INTEGER NOT NULL);

INSERT OR IGNORE INTO tickets VALUES
    (1, 'north', 'Charged twice in March', 80),
    (2, 'north', 'The printer shows E-4012', 240),
    (3, 'south', 'The kettle arrived dented', 35);
INSERT OR IGNORE INTO articles VALUES
    (1, 'north', 'If a customer was charged twice, refund the second charge. A refund takes five days.'),
    (2, 'north', 'Error E-4012 is a paper jam. Open the rear tray and pull the sheet out.'),
    (3, 'south', 'Damaged goods get a full refund, and need not be sent back.');

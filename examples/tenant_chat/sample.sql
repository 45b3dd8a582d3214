-- A tenant without a model and a key of its own uses ours.
CREATE TABLE tenants (id TEXT PRIMARY KEY, model TEXT, api_key TEXT, monthly_cents INTEGER NOT NULL);
CREATE TABLE users (
    token TEXT PRIMARY KEY, tenant TEXT NOT NULL REFERENCES tenants ON DELETE CASCADE,
    name TEXT NOT NULL, is_manager BOOLEAN NOT NULL
);
CREATE TABLE refunds (
    call_id TEXT PRIMARY KEY, tenant TEXT NOT NULL REFERENCES tenants ON DELETE CASCADE,
    order_id INTEGER NOT NULL
);

INSERT INTO tenants VALUES ('north', NULL, NULL, 500), ('south', NULL, NULL, 5);
INSERT INTO users VALUES
    ('north-ann', 'north', 'ann', FALSE), ('north-boss', 'north', 'boss', TRUE),
    ('south-ann', 'south', 'ann', FALSE), ('south-boss', 'south', 'boss', TRUE);

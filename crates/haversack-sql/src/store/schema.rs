//! The store's tables. Times are milliseconds since 1970; texts are escaped by [`super::text`].

use haversack_wire::Result;

use crate::database::{Database, Dialect, Migrations};

pub(super) async fn migrate(database: &Database) -> Result<()> {
    let dialect = database.dialect();
    let first = FIRST.replace("{floats}", dialect.pick("BLOB", "REAL[]"));
    let index = format!(
        "CREATE INDEX {{prefix}}state_of_runs ON {{prefix}}state (app, {}) WHERE {}",
        name_as_bytes(dialect),
        is_runs_key(dialect),
    );
    let migrations = Migrations {
        component: "sessions",
        oldest_reader: 1,
        steps: &[&first, &index, MARK_PAUSED],
    };
    database.migrate_needing(&migrations, 1).await
}

/// A state key, to be compared by its bytes.
pub(super) fn name_as_bytes(dialect: Dialect) -> &'static str {
    dialect.pick("name", r#"name COLLATE "C""#)
}

/// Matches the keys with which runs are followed, sent to and stopped. A statement needs these very
/// words to use their index.
pub(super) fn is_runs_key(dialect: Dialect) -> String {
    let name = name_as_bytes(dialect);
    format!("scope = 'session' AND {name} >= 'temp:' AND {name} < 'temp;'")
}

/// Format 1 left no mark for `Sessions::waiting`, which takes it off again where no call waits.
const MARK_PAUSED: &str = r#"
INSERT INTO {prefix}state (app, user_id, session_id, scope, name, updated_at, value)
SELECT app, user_id, session_id, 'session', 'temp:waiting', updated_at, 'true' FROM {prefix}sessions
WHERE id IN (SELECT session FROM {prefix}entries WHERE entry LIKE '{"version":1,"entry":{"paused"%')
ON CONFLICT DO NOTHING"#;

// A row of `state` is a key if its scope is `app`, `user` or `session`. The other scopes are
// `receipt` and `signal`: see those modules.
// Vectors are plain arrays on Postgres, so that pgvector can be installed or removed at any time.
const FIRST: &str = "
CREATE TABLE {prefix}sessions (
    id {serial},
    app TEXT NOT NULL,
    user_id TEXT NOT NULL,
    session_id TEXT NOT NULL,
    revision BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    writer TEXT,
    lease_until BIGINT,
    UNIQUE (app, user_id, session_id)
);
CREATE TABLE {prefix}entries (
    session BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    place BIGINT NOT NULL,
    entry TEXT NOT NULL,
    PRIMARY KEY (session, revision, place)
);
CREATE TABLE {prefix}state (
    app TEXT NOT NULL,
    user_id TEXT NOT NULL,
    session_id TEXT NOT NULL,
    scope TEXT NOT NULL,
    name TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (app, user_id, session_id, scope, name)
);
CREATE TABLE {prefix}memories (
    id {serial},
    app TEXT NOT NULL,
    user_id TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    embedder TEXT,
    dimensions BIGINT,
    content TEXT NOT NULL,
    embedding {floats},
    UNIQUE (app, user_id, memory_id)
);
CREATE TABLE {prefix}memory_terms (
    memory BIGINT NOT NULL,
    app TEXT NOT NULL,
    user_id TEXT NOT NULL,
    term TEXT NOT NULL,
    weight DOUBLE PRECISION NOT NULL
);
CREATE INDEX {prefix}memory_terms_by_term ON {prefix}memory_terms (app, user_id, term, memory, weight);
CREATE INDEX {prefix}memory_terms_by_memory ON {prefix}memory_terms (memory);
CREATE TABLE {prefix}artifacts (
    app TEXT NOT NULL,
    user_id TEXT NOT NULL,
    session_id TEXT NOT NULL,
    scope TEXT NOT NULL,
    name TEXT NOT NULL,
    version BIGINT NOT NULL,
    mime_type TEXT NOT NULL,
    size BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    object TEXT,
    bytes {bytes},
    PRIMARY KEY (app, user_id, session_id, scope, name, version)
);
CREATE TABLE {prefix}loose_objects (
    object TEXT PRIMARY KEY,
    delete_at BIGINT NOT NULL
);
";

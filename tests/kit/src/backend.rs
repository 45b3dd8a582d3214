//! A fresh, private store of each kind.

use std::path::Path;

use haversack::Sessions;
use haversack_sql::SqlStore;
use sqlx::{AssertSqlSafe, Connection as _, PgConnection, SqliteConnection};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

/// Makes a test of each `async fn(&Backend)` for each kind of store that is listed. Those after
/// `each_way` take a `&Shop`, and run once for each `Way`.
#[macro_export]
#[allow(clippy::crate_in_macro_def, reason = "the shop is the suite's own")]
macro_rules! test_on {
    ([$($kind:ident),*]: $tests:tt $(each_way: $ways:tt)?) => {
        $crate::test_on!(@kinds [$($kind)*] ($tests $($ways)?));
    };
    (@kinds [$($kind:ident)*] $tests:tt) => { $($crate::test_on!(@kind $kind $tests);)* };
    (@kind postgres $tests:tt) => {
        $crate::test_on!(@module postgres [ignore = "needs HAVERSACK_TEST_POSTGRES"] $tests);
    };
    (@kind $kind:ident $tests:tt) => { $crate::test_on!(@module $kind [cfg(test)] $tests); };
    (@module $kind:ident $attribute:tt ([$($test:ident),* $(,)?] $([$($ways:ident),* $(,)?])?)) => {
        mod $kind {
            $($crate::test_on!(@test $kind $attribute $test super::$test);)*
            $($($crate::test_on!(@test $kind $attribute $ways async |backend| {
                crate::shop::each_way(backend, super::$ways).await
            });)*)?
        }
    };
    (@test $kind:ident $attribute:tt $name:ident $body:expr) => {
        #[test]
        #$attribute
        fn $name() -> haversack::Result<()> {
            $crate::backend::runtime().block_on(async {
                let backend = $crate::backend::Backend::$kind().await;
                let result = ($body)(&backend).await;
                backend.remove().await;
                result
            })
        }
    };
}

/// Two threads, so that tasks really race.
pub fn runtime() -> Runtime {
    Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap()
}

/// A database that no other test sees.
pub struct Backend {
    /// Empty for the in-memory store.
    pub url: String,
    schema: Option<String>,
    folder: TempDir,
    in_memory: Sessions,
}

impl Backend {
    /// The in-memory store.
    pub async fn memory() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { url: String::new(), schema: None, folder, in_memory: Sessions::in_memory() }
    }

    /// A file of its own.
    pub async fn sqlite() -> Self {
        let backend = Self::memory().await;
        Self {
            url: format!("sqlite:{}", backend.folder().join("sessions.db").display()),
            ..backend
        }
    }

    /// A schema of its own, with `public` (and so pgvector) on the search path.
    pub async fn postgres() -> Self {
        let server = std::env::var("HAVERSACK_TEST_POSTGRES")
            .expect("set HAVERSACK_TEST_POSTGRES, for example to what .ci/postgres prints");
        let schema = format!("test_{:016x}", rand::random::<u64>());
        let joint = if server.contains('?') { '&' } else { '?' };
        let url = format!("{server}{joint}options=-c%20search_path%3D{schema},public");
        let backend = Self { url, schema: Some(schema.clone()), ..Self::memory().await };
        backend.execute(&format!("CREATE SCHEMA {schema}")).await;
        backend
    }

    /// Whether statements are to be in the dialect of Postgres.
    pub fn is_postgres(&self) -> bool {
        self.schema.is_some()
    }

    /// A folder that ends with the test.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Opens the store anew, as another process would.
    pub async fn open(&self) -> Sessions {
        if self.url.is_empty() {
            return self.in_memory.clone();
        }
        Sessions::new(SqlStore::connect(&self.url).await.unwrap())
    }

    /// Runs a statement on a connection of its own.
    pub async fn execute(&self, sql: &str) {
        self.query(sql).await;
    }

    /// The first column, as text, of what a statement gives on a connection of its own.
    pub async fn query(&self, sql: &str) -> Vec<String> {
        let sql = AssertSqlSafe(sql);
        if self.is_postgres() {
            let mut connection = PgConnection::connect(&self.url).await.unwrap();
            sqlx::query_scalar(sql).fetch_all(&mut connection).await.unwrap()
        } else {
            let mut connection = SqliteConnection::connect(&self.url).await.unwrap();
            sqlx::query_scalar(sql).fetch_all(&mut connection).await.unwrap()
        }
    }

    /// The names of all tables.
    pub async fn tables(&self) -> Vec<String> {
        self.query(if self.is_postgres() {
            "SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = current_schema()"
        } else {
            "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'"
        })
        .await
    }

    /// The tables that hold any row, the schema's version aside.
    pub async fn tables_with_rows(&self) -> Vec<String> {
        let mut filled = Vec::new();
        for table in self.tables().await.iter().filter(|table| !table.ends_with("versions")) {
            filled.extend(self.query(&format!("SELECT '{table}' FROM {table} LIMIT 1")).await);
        }
        filled
    }

    /// Drops the schema.
    pub async fn remove(self) {
        if let Some(schema) = &self.schema {
            self.execute(&format!("DROP SCHEMA {schema} CASCADE")).await;
        }
    }
}

//! Search paths, roles and PgBouncer.

use futures_util::future::try_join_all;
use haversack::store::{Owner, Store as _, conformance};
use haversack::{ErrorKind, Result};
use haversack_sql::contexts::Catalog;
use haversack_sql::{Database, SqlStore};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{AssertSqlSafe, Connection as _, PgConnection};

use crate::following::assert_wakes;

const APP: Owner<'_> = Owner::App("app");

/// A database and a role of one name, so that a test can use `public`.
struct Deployment {
    name: String,
}

fn address(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("set {variable}; see .ci/postgres"))
}

async fn run(url: &str, script: &str) -> Vec<String> {
    let mut connection = PgConnection::connect(url).await.unwrap();
    let rows = sqlx::raw_sql(AssertSqlSafe(script)).fetch_all(&mut connection).await.unwrap();
    rows.iter().map(|row| sqlx::Row::get(row, 0)).collect()
}

impl Deployment {
    async fn new() -> Self {
        let server = address("HAVERSACK_TEST_POSTGRES");
        let name = run(&server, "SELECT 'test_' || md5(random()::text)").await.remove(0);
        run(&server, &format!("CREATE DATABASE {name}")).await;
        run(&server, &format!("CREATE ROLE {name} LOGIN")).await;
        Self { name }
    }

    fn url_at(&self, variable: &str) -> String {
        format!("{}/{}", address(variable).rsplit_once('/').unwrap().0, self.name)
    }

    fn url(&self, search_path: &str) -> String {
        let url = self.url_at("HAVERSACK_TEST_POSTGRES");
        format!("{url}?options=-c%20search_path%3D{search_path}")
    }

    async fn run(&self, script: &str) -> Vec<String> {
        run(&self.url("public"), script).await
    }

    async fn schemas_with_our_tables(&self) -> Vec<String> {
        let select = "SELECT DISTINCT schemaname::text FROM pg_tables \
                      WHERE tablename LIKE 'haversack%' ORDER BY 1";
        self.run(select).await
    }

    async fn remove(self) -> Result<()> {
        let server = address("HAVERSACK_TEST_POSTGRES");
        run(&server, &format!("DROP DATABASE {} WITH (FORCE)", self.name)).await;
        run(&server, &format!("DROP ROLE {}", self.name)).await;
        Ok(())
    }
}

#[tokio::test]
#[ignore = "needs HAVERSACK_TEST_POSTGRES"]
async fn tables_further_down_the_search_path_are_used_and_added_to() -> Result<()> {
    let deployment = Deployment::new().await;
    deployment.run(r#"CREATE SCHEMA front; CREATE SCHEMA "Our Own""#).await;
    let own = "%22Our%5C%20Own%22";
    SqlStore::connect(&deployment.url(own)).await?.set_state(APP, "key", Some("1")).await?;

    let later = SqlStore::connect(&deployment.url(&format!("front,{own}"))).await?;
    assert_eq!(later.get_state(APP, "key").await?.as_deref(), Some("1"));
    Catalog::open(later.database()).await?;
    assert_eq!(deployment.schemas_with_our_tables().await, ["Our Own"]);
    deployment.remove().await
}

#[tokio::test]
#[ignore = "needs HAVERSACK_TEST_POSTGRES"]
async fn where_a_set_may_be_meant_or_not_it_is_neither_shared_nor_made_again() -> Result<()> {
    for (home, later) in [("public", "app"), ("app", "public"), ("public", "app,public")] {
        let deployment = Deployment::new().await;
        deployment.run("CREATE SCHEMA app").await;
        SqlStore::connect(&deployment.url(home)).await?;

        let error = SqlStore::connect(&deployment.url(later)).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
        assert!(error.message().contains(&format!("in the schema `{home}`")), "{error}");
        assert_eq!(deployment.schemas_with_our_tables().await, [home]);

        let database = Database::connect(&deployment.url(later)).await?;
        SqlStore::new(database.with_table_prefix("second_")?).await?;

        deployment.run(error.message().rsplit('`').nth(1).unwrap()).await;
        SqlStore::connect(&deployment.url(later)).await?.set_state(APP, "key", Some("1")).await?;
        let first = SqlStore::connect(&deployment.url(home)).await?;
        assert_eq!(first.get_state(APP, "key").await?, None);
        deployment.remove().await?;
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs HAVERSACK_TEST_POSTGRES"]
async fn a_role_that_may_create_nothing_uses_the_tables_of_another() -> Result<()> {
    let deployment = Deployment::new().await;
    let role = &deployment.name;
    deployment.run(&format!("CREATE SCHEMA app; GRANT USAGE ON SCHEMA app TO {role}")).await;
    let restricted = format!("{}&user={role}", deployment.url("app"));
    let error = SqlStore::connect(&restricted).await.unwrap_err();
    assert!(error.message().contains("open them once as a role that may"), "{error}");

    SqlStore::connect(&deployment.url("app")).await?;
    let grants = format!(
        "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA app TO {role};
         REVOKE INSERT, UPDATE, DELETE ON app.haversack_versions FROM {role}"
    );
    deployment.run(&grants).await;
    // As the first release left them, without the index that only their owner can add.
    let first_format =
        "DROP INDEX app.haversack_state_of_runs; UPDATE app.haversack_versions SET version = 1";
    deployment.run(first_format).await;
    let store = SqlStore::connect(&restricted).await?;
    conformance::check(&store).await?;
    store.set_state(APP, "key", Some("1")).await?;

    let upgraded = SqlStore::connect(&deployment.url("app")).await?;
    assert_eq!(upgraded.get_state(APP, "key").await?.as_deref(), Some("1"));
    let index = deployment.run("SELECT to_regclass('app.haversack_state_of_runs')::text").await;
    assert_eq!(index, ["app.haversack_state_of_runs"]);
    SqlStore::connect(&restricted).await?;
    deployment.remove().await
}

#[tokio::test]
#[ignore = "needs HAVERSACK_TEST_POSTGRES and HAVERSACK_TEST_PGBOUNCER"]
async fn all_works_through_pgbouncer_in_transaction_mode() -> Result<()> {
    let deployment = Deployment::new().await;
    let url = deployment.url_at("HAVERSACK_TEST_PGBOUNCER");
    let mut stores = try_join_all((0..3).map(|_| SqlStore::connect(&url))).await?;
    let options = url.parse::<PgConnectOptions>().unwrap().extra_float_digits(None);
    stores.push(SqlStore::new(PgPoolOptions::new().connect_lazy_with(options)).await?);
    try_join_all(stores.iter().map(|store| conformance::check(store))).await?;
    assert_wakes(&stores[0], &stores[1].clone().into()).await?;
    deployment.remove().await
}

#[tokio::test]
#[ignore = "needs HAVERSACK_TEST_POSTGRES"]
async fn each_role_with_a_schema_of_its_name_has_its_own_set() -> Result<()> {
    let deployment = Deployment::new().await;
    let role = &deployment.name;
    let schemas =
        format!("CREATE SCHEMA AUTHORIZATION CURRENT_USER; CREATE SCHEMA AUTHORIZATION {role}");
    deployment.run(&schemas).await;
    let url = deployment.url_at("HAVERSACK_TEST_POSTGRES");
    SqlStore::connect(&url).await?.set_state(APP, "key", Some("1")).await?;
    let second = SqlStore::connect(&format!("{url}?user={role}")).await?;
    assert_eq!(second.get_state(APP, "key").await?, None);
    deployment.remove().await
}

#[tokio::test]
#[ignore = "needs HAVERSACK_TEST_POSTGRES"]
async fn a_write_outlasts_a_server_that_is_read_only_for_a_while() -> Result<()> {
    let deployment = Deployment::new().await;
    let url = deployment.url("public");
    SqlStore::connect(&url).await?;
    let server = address("HAVERSACK_TEST_POSTGRES");
    let setting = format!("ALTER DATABASE {} SET default_transaction_read_only", deployment.name);
    run(&server, &format!("{setting} = on")).await;
    // Its connections stay read-only, as those to a primary that was demoted do.
    let store = SqlStore::connect(&url).await?;
    let (written, _) = tokio::join!(store.set_state(APP, "key", Some("1")), async {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        run(&server, &format!("{setting} = off")).await
    });
    written?;
    assert_eq!(store.get_state(APP, "key").await?.as_deref(), Some("1"));
    deployment.remove().await
}

//! Slots of the types that applications use.

use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use haversack::{Context, ErrorKind, Result};
use haversack_sql::contexts::{AgentContext, Retention, Trusted};
use haversack_testkit::backend::Backend;
use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

use super::desk::{assert_fails, database_of, texts};

haversack_testkit::test_on!([sqlite, postgres]: [uuids_dates_and_booleans_as_sqlx_stores_them]);

mod strict {
    use super::a_numeric_keeps_all_its_digits;

    haversack_testkit::test_on!([postgres]: [a_numeric_keeps_all_its_digits]);
}

const ID: Uuid = Uuid::from_u128(1);
const ORG: Uuid = Uuid::from_u128(0xabcdef00_0000_4000_8000_000000000002);

#[derive(Debug, Deserialize, PartialEq)]
struct Event {
    id: Uuid,
    done: Option<bool>,
    day: NaiveDate,
    local: NaiveDateTime,
    at: DateTime<Utc>,
    created: DateTime<Utc>,
    tags: Vec<String>,
}

async fn uuids_dates_and_booleans_as_sqlx_stores_them(backend: &Backend) -> Result<()> {
    let layouts: &[_] = match backend.is_postgres() {
        true => &[["UUID", "BOOLEAN", "TIMESTAMPTZ", "JSONB"]],
        false => &[
            ["BLOB", "INTEGER", "TEXT", "TEXT"],
            ["UUID", "BOOLEAN", "DATETIME", "JSON"],
            ["TEXT", "TINYINT(1)", "TIMESTAMP", "TEXT"],
        ],
    };
    for [uuid, boolean, time, json] in layouts {
        // On SQLite, sqlx writes a UUID's bytes, a naive time with a space, and any other in RFC 3339.
        let bytes = if backend.is_postgres() { "" } else { "x" };
        let created = if backend.is_postgres() { "+00" } else { "" };
        let script = format!(
            r#"DROP TABLE IF EXISTS events;
            CREATE TABLE events (id {uuid} PRIMARY KEY, org {uuid}, body TEXT, done {boolean},
                day DATE, local TIMESTAMP, at {time}, created {time}, tags {json});
            INSERT INTO events VALUES ({bytes}'{}', {bytes}'{}', 'launch', TRUE, '2031-03-04',
                '2031-03-04 05:06:07.250', '2031-03-04T05:06:07+00:00', '2031-03-04 05:06:07{created}',
                '["a"]')"#,
            ID.simple(),
            ORG.simple()
        );
        let columns = ["id", "done", "day", "local", "at", "created", "tags"];
        let slots =
            columns.map(|name| format!("{name} AS e.{name}, {name} AS same.{name}")).join(", ");
        let statement = format!(
            "CREATE AGENT CONTEXT e ROOT events AS e LOOKUP e.id = SESSION event BIND org FROM SESSION org
             ROWS events AS same ON same.id = e.id TOP 1
             SEARCH events AS s USING HYBRID(s.body) QUERY ARG q TOP 1 OUTPUT SLOTS {slots}"
        );
        let database = database_of(backend, &script).await?;
        let events = AgentContext::prepare(&database, statement).await?;
        events.index().await?;
        let ctx = Context::new(Trusted::new().with("event", ID).with("org", ORG));
        let fields = events.load(&ctx, json!({ "q": "" })).await?.into_found().expect(uuid);

        let day = NaiveDate::from_ymd_opt(2031, 3, 4).unwrap();
        let at = day.and_hms_opt(5, 6, 7).unwrap().and_utc();
        let local = day.and_hms_milli_opt(5, 6, 7, 250).unwrap();
        let expected =
            Event { id: ID, done: Some(true), day, local, at, created: at, tags: vec!["a".into()] };
        let from_slots = Event {
            id: fields.slot("id")?,
            done: fields.slot("done")?,
            day: fields.slot("day")?,
            local: fields.slot("local")?,
            at: fields.slot("at")?,
            created: fields.slot("created")?,
            tags: fields.slot("tags")?,
        };
        assert_eq!(from_slots, expected);
        assert_eq!(fields.rows::<Event>("same")?, [expected]);
        assert_fails(fields.slot::<bool>("day"), ErrorKind::Config, "expected a boolean");

        assert_eq!(texts(&events, &ctx.deps, "s", "launch").await?, ["launch"]);
        let owner = Trusted::new().with("org", ORG.to_string().to_uppercase());
        assert_eq!(Retention::open(&database).await?.erase(&owner).await?.chunks, 1, "{uuid}");
        events.index_row("events", ID).await?;
        assert_eq!(texts(&events, &ctx.deps, "s", "launch").await?, ["launch"]);
        backend.execute("DELETE FROM events").await;
        events.index_row("events", ID).await?;
        assert_eq!(backend.query("SELECT row_key FROM haversack_context_chunks").await, [""; 0]);
    }
    Ok(())
}

async fn a_numeric_keeps_all_its_digits(backend: &Backend) -> Result<()> {
    let long = "12345678901234567890.123456789";
    let script = format!(
        r#"CREATE TABLE sums (id INT, long NUMERIC, short NUMERIC(9, 2), nested JSONB, list NUMERIC[]);
        INSERT INTO sums VALUES (1, {long}, 19.90, '{{"\"1": [-{long}, 2, "3\\"]}}', '{{0.1, {long}}}')"#
    );
    let statement = "CREATE AGENT CONTEXT s ROOT sums AS s LOOKUP s.id = SESSION id
        OUTPUT SLOTS long AS s.long, short AS s.short, nested AS s.nested, list AS s.list";
    let sums = AgentContext::prepare(database_of(backend, &script).await?, statement).await?;
    let reading = sums.load(&Context::new(Trusted::new().with("id", 1)), json!({})).await?;
    let nested = json!({ "\"1": [format!("-{long}"), 2, "3\\"] });
    let slots = json!({ "long": long, "short": 19.9, "nested": nested, "list": [0.1, long] });
    assert_eq!(reading.to_json()["slots"], slots);
    let fields = reading.found().unwrap();
    assert_eq!(fields.slot::<String>("long")?, long);
    assert_eq!(fields.slot::<String>("short")?, "19.9");
    assert_eq!(fields.slot::<f64>("long")?, long.parse::<f64>().unwrap());
    Ok(())
}

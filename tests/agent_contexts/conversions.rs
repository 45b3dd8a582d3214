//! What a reviewer approves is what is written.

use haversack::{Context, ErrorKind, Result};
use haversack_sql::contexts::ProposalStatus::Approved;
use haversack_sql::contexts::{AgentContext, Capability, ProposeCapability, Trusted};
use haversack_testkit::backend::Backend;
use serde_json::{Value, json};

use super::desk::{self, assert_fails, database_of, run_script, shown};

haversack_testkit::test_on!([sqlite, postgres]: [
    a_value_is_converted_when_it_is_proposed,
    a_value_that_is_converted_later_is_not_written,
    a_proposal_that_was_never_converted_is_written_only_as_shown,
]);

mod strict {
    use super::a_value_that_would_be_cut_or_overflow_is_refused;

    haversack_testkit::test_on!([postgres]: [a_value_that_would_be_cut_or_overflow_is_refused]);
}

fn session() -> Trusted {
    Trusted::new().with("id", 1)
}

async fn cell(backend: &Backend, sql_type: &str) -> Result<(AgentContext, ProposeCapability)> {
    let script = format!(
        "DROP TABLE IF EXISTS cells; CREATE TABLE cells (id INTEGER PRIMARY KEY, v {sql_type});
         INSERT INTO cells (id) VALUES (1)"
    );
    let statement =
        "CREATE AGENT CONTEXT c ROOT cells AS c LOOKUP c.id = SESSION id OUTPUT SLOTS v AS c.v";
    let context = AgentContext::prepare(database_of(backend, &script).await?, statement).await?;
    let set = Capability::propose("set", &context, &["v"])?;
    Ok((context, set))
}

async fn a_value_is_converted_when_it_is_proposed(backend: &Backend) -> Result<()> {
    let cases = if backend.is_postgres() {
        backend.execute("CREATE DOMAIN price AS NUMERIC(5, 1)").await;
        json!([
            ["NUMERIC(5, 2)", 1.005, 1.01],
            ["price", 1.25, 1.3],
            ["MONEY", "12.345", "$12.35"],
            ["REAL", 16_777_217, 16_777_216],
            ["DATE", "March 4, 2031 23:59", "2031-03-04"],
            ["TIMESTAMP(0)", "2031-03-04 10:00:00.7+05", "2031-03-04T10:00:01"],
            ["INTERVAL", "90 minutes", "01:30:00"],
            ["CHAR(3)", "a", "a  "],
            ["UUID", "ABCDEF00000040008000000000000001", "abcdef00-0000-4000-8000-000000000001"],
        ])
    } else {
        json!([
            ["NUMERIC(5, 2)", 1.005, 1.005],
            ["MONEY", "012.50", 12.5],
            ["DATE", "20310304", 20_310_304],
            ["DATE", "2031-03-04", "2031-03-04"],
            ["REAL", 9_007_199_254_740_993_i64, 9_007_199_254_740_992.0],
            ["STRING", "007", 7],
            ["TEXT", "007", "007"],
            ["BOOLEAN", true, true],
        ])
    };
    for [sql_type, asked, stored] in serde_json::from_value::<Vec<[Value; 3]>>(cases).unwrap() {
        let (context, set) = cell(backend, sql_type.as_str().unwrap()).await?;
        let set = set.with_choices("v", [asked.clone()])?;
        let id = desk::propose(&set, &session(), json!({ "v": asked })).await?;
        assert_eq!(
            set.approve(&session(), &id, "lead").await?.changes[0].after,
            stored,
            "{sql_type}"
        );
        set.apply(&session(), &id).await?;
        assert_eq!(shown(&context, &session(), "").await?["slots"]["v"], stored, "{sql_type}");
    }
    Ok(())
}

async fn a_value_that_would_be_cut_or_overflow_is_refused(backend: &Backend) -> Result<()> {
    for (sql_type, asked) in [
        ("VARCHAR(3)", json!("four")),
        ("VARCHAR(3)[]", json!("{four}")),
        ("BIT(2)", json!("101")),
        ("NUMERIC(5, 2)", json!(999.999)),
        ("SMALLINT", json!(70_000)),
    ] {
        let (_, set) = cell(backend, sql_type).await?;
        let refused = set.call_json(&Context::new(session()), json!({ "v": asked })).await;
        assert_fails(refused, ErrorKind::InvalidInput, "`v` cannot take this value");
    }
    for (sql_type, asked, stored) in [
        ("NUMERIC(3, 1)[]", "{1.25, 2}", "{1.3,2.0}"),
        ("JSONB", r#"{"a":1, "a":2}"#, r#"{"a": 2}"#),
        ("JSON", r#""text""#, r#""text""#),
    ] {
        let (_, set) = cell(backend, sql_type).await?;
        let id = desk::propose(&set, &session(), json!({ "v": asked })).await?;
        assert_eq!(set.approve(&session(), &id, "lead").await?.changes[0].after, stored);
        set.apply(&session(), &id).await?;
        assert_eq!(backend.query("SELECT CAST(v AS TEXT) FROM cells").await, [stored]);
    }
    Ok(())
}

async fn a_value_that_is_converted_later_is_not_written(backend: &Backend) -> Result<()> {
    let (_, set) = cell(backend, "TEXT").await?;
    let id = desk::propose(&set, &session(), json!({ "v": "007" })).await?;
    set.approve(&session(), &id, "lead").await?;
    let converts = if backend.is_postgres() {
        "CREATE FUNCTION trimmed() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN NEW.v = ltrim(NEW.v, ''0''); RETURN NEW; END';
         CREATE TRIGGER trims BEFORE UPDATE ON cells FOR EACH ROW EXECUTE FUNCTION trimmed()"
    } else {
        "CREATE TRIGGER trims AFTER UPDATE ON cells BEGIN UPDATE cells SET v = ltrim(v, '0'); END"
    };
    run_script(backend, converts).await;
    assert_fails(set.apply(&session(), &id).await, ErrorKind::Conflict, "another value in `v`");
    assert_eq!(backend.query("SELECT 'untouched' FROM cells WHERE v IS NULL").await, ["untouched"]);
    assert_eq!(set.proposal(&session(), &id).await?.unwrap().status, Approved);
    Ok(())
}

async fn a_proposal_that_was_never_converted_is_written_only_as_shown(
    backend: &Backend,
) -> Result<()> {
    let cases: &[_] = match backend.is_postgres() {
        true => &[
            ("MONEY", "12.35", true),
            ("MONEY", "12.345", false),
            ("MONEY", "12,35", false),
            ("DATE", "2031-03-04", true),
            ("DATE", "2031-03-04 10:30", false),
            ("DATE", "tomorrow", false),
        ],
        false => &[("DATE", "2031-03-04", true), ("STRING", "007", false)],
    };
    for &(sql_type, asked, is_written) in cases {
        let (_, set) = cell(backend, sql_type).await?;
        let id = desk::propose(&set, &session(), json!({ "v": asked })).await?;
        // As the first release stored it.
        let row = format!("haversack_context_proposals WHERE id = '{id}'");
        let body = backend.query(&format!("SELECT body FROM {row}")).await.remove(0);
        let mut body: Value = serde_json::from_str(&body).unwrap();
        body["record"].as_object_mut().unwrap().remove("asked");
        body["record"]["changes"][0]["after"] = asked.into();
        let update = row.replace("WHERE", &format!("SET body = '{body}' WHERE"));
        backend.execute(&format!("UPDATE {update}")).await;

        set.approve(&session(), &id, "lead").await?;
        match set.apply(&session(), &id).await {
            Ok(_) => assert!(is_written, "{asked}"),
            refused => assert_fails(refused, ErrorKind::Conflict, "another value in `v`"),
        }
        let written = backend.query("SELECT 'written' FROM cells WHERE v IS NOT NULL").await;
        assert_eq!(written.len(), usize::from(is_written), "{asked}");
    }
    Ok(())
}

#[tokio::test]
async fn a_uuid_is_written_in_the_form_that_its_column_has() -> Result<()> {
    let backend = Backend::sqlite().await;
    let uuid = "abcdef00-0000-4000-8000-000000000001";
    for (other, form) in [("randomblob(16)", "blob"), ("'any text'", "text")] {
        let (context, set) = cell(&backend, "UUID").await?;
        backend.execute(&format!("INSERT INTO cells VALUES (2, {other})")).await;
        let id = desk::propose(&set, &session(), json!({ "v": uuid })).await?;
        set.approve(&session(), &id, "lead").await?;
        set.apply(&session(), &id).await?;
        assert_eq!(backend.query("SELECT DISTINCT typeof(v) FROM cells").await, [form]);
        assert_eq!(shown(&context, &session(), "").await?["slots"]["v"], uuid);
    }
    Ok(())
}

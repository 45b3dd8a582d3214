use std::time::{Duration, SystemTime};

use haversack::{Context, ErrorKind, Result};
use haversack_sql::Database;
use haversack_sql::contexts::ProposalStatus::{Applied, Approved, Pending, Rejected, Stale};
use haversack_sql::contexts::{
    AgentContext, Capability, Catalog, Prepare, ProposeCapability, Trusted,
};
use haversack_testkit::backend::Backend;
use serde_json::{Value, json};

use super::desk::{self, STATEMENT, Support, Ticket, as_tenant, assert_fails, support, tenant};

haversack_testkit::test_on!([sqlite, postgres]: [
    changes_nothing_until_approved_and_applied,
    records_its_context_and_its_times,
    is_listed_by_a_version_with_its_bindings,
    is_limited_to_declared_columns_and_values,
    belongs_to_its_bindings,
    goes_stale_when_the_row_changes,
    is_applied_once_by_many_at_once,
    a_refused_update_loses_nothing,
    is_held_to_the_declaration_when_applied,
    is_closed_to_a_colleague_and_open_to_the_tenants_reviewer,
    a_queue_must_name_its_tenant,
    keeps_a_lookup_key_whose_column_is_named_like_a_hidden_one,
]);

fn triage(tickets: &AgentContext<Ticket>) -> Result<ProposeCapability<Ticket>> {
    Capability::propose("triage", tickets, &["status", "priority", "urgent", "note"])?
        .with_choices("status", ["open", "closed"])
}

async fn propose(triage: &ProposeCapability<Ticket>, n: i64, mut changes: Value) -> Result<String> {
    changes["question"] = "refund".into();
    let shown = triage.call_json(&as_tenant(n), changes).await?;
    assert!(shown["status"] == "pending" && !shown.to_string().contains("secret"), "{shown}");
    Ok(shown["proposal_id"].as_str().unwrap().to_owned())
}

async fn approved(triage: &ProposeCapability<Ticket>, n: i64, changes: Value) -> Result<String> {
    Ok(triage.approve(&support(n, n), &propose(triage, n, changes).await?, "lead").await?.id)
}

async fn closed(backend: &Backend) -> Vec<String> {
    backend.query("SELECT CAST(id AS TEXT) FROM tickets WHERE status = 'closed'").await
}

async fn changes_nothing_until_approved_and_applied(backend: &Backend) -> Result<()> {
    let tickets = desk::open(backend).await?;
    let triage = triage(&tickets)?;
    let deps = support(1, 1);
    let note = "'); DROP TABLE tickets; --";
    let id = propose(
        &triage,
        1,
        json!({ "status": "closed", "priority": null, "urgent": false, "note": note }),
    )
    .await?;

    let proposal = triage.proposals(&deps, Pending).await?.remove(0);
    let expected = json!([
        { "column": "status", "before": "open", "after": "closed" },
        { "column": "urgent", "before": true, "after": false },
        { "column": "note", "before": "secret note", "after": note },
    ]);
    assert_eq!(
        (&proposal.id, json!(proposal.lookup), json!(proposal.changes)),
        (&id, json!({ "id": 1 }), expected)
    );
    assert_eq!(
        tickets.evidence(&deps, &proposal.evidence_id).await?.unwrap().hits[0].key["id"],
        101
    );

    assert_fails(
        triage.apply(&deps, &id).await,
        ErrorKind::Conflict,
        "is pending, and must be approved",
    );
    assert_eq!(triage.approve(&deps, &id, "lead").await?.status, Approved);
    assert!(closed(backend).await.is_empty());
    assert_fails(triage.apply(&support(1, 77), &id).await, ErrorKind::NotFound, "these bindings");
    assert_eq!(triage.apply(&deps, &id).await?.status, Applied);
    let changed = backend
        .query("SELECT note FROM tickets WHERE status = 'closed' AND priority = 2 AND NOT urgent")
        .await;
    assert_eq!((changed, closed(backend).await), (vec![note.into()], vec!["1".into()]));
    assert_eq!(triage.proposal(&deps, &id).await?.unwrap().reviewer.unwrap(), "lead");
    assert_fails(triage.reject(&deps, &id, "lead").await, ErrorKind::Conflict, "is applied");

    let id = approved(&triage, 1, json!({ "status": "open" })).await?;
    assert_eq!(triage.reject(&deps, &id, "head").await?.status, Rejected);
    assert_fails(triage.approve(&deps, &id, "lead").await, ErrorKind::Conflict, "is rejected");
    assert_fails(triage.apply(&deps, &id).await, ErrorKind::Conflict, "is rejected");
    Ok(())
}

async fn records_its_context_and_its_times(backend: &Backend) -> Result<()> {
    let triage = triage(&desk::open(backend).await?)?;
    let deps = support(1, 1);
    let start = SystemTime::now() - Duration::from_millis(1);
    let id = propose(&triage, 1, json!({ "status": "closed" })).await?;
    let made = triage.proposal(&deps, &id).await?.unwrap();
    assert_eq!((&*made.context, made.version), ("support.ticket_context", 1));
    assert_eq!((made.decided, made.applied), (None, None));

    let approved = triage.approve(&deps, &id, "lead").await?;
    assert_eq!(approved.applied, None);
    let applied = triage.apply(&deps, &id).await?;
    assert_eq!((applied.created, applied.decided), (made.created, approved.decided));
    let times = [start, made.created, applied.decided.unwrap(), applied.applied.unwrap()];
    assert!(times.is_sorted() && times[3] <= SystemTime::now(), "{times:?}");
    assert_eq!(triage.proposal(&deps, &id).await?.as_ref(), Some(&applied));
    assert_eq!(serde_json::from_value(json!(applied)).ok(), Some(applied));
    Ok(())
}

async fn is_listed_by_a_version_with_its_bindings(backend: &Backend) -> Result<()> {
    let database = desk::seed(backend).await?;
    let deps = support(1, 1);
    let version = |number| STATEMENT.replace("_context", &format!("_context VERSION {number}"));
    let first = desk::without_principal(&version(1));
    let first = Prepare::new(&database, first).await?;
    first.index().await?;
    let id = propose(&triage(&first)?, 1, json!({ "status": "closed" })).await?;

    let second = triage(&Prepare::new(&database, version(2)).await?)?;
    assert!(second.proposals(&deps, Pending).await?.is_empty());
    let pinned = Catalog::open(&database).await?.pinned("support.ticket_context", 1).await?;
    let pinned = triage(&Prepare::new(&database, pinned).await?)?;
    assert_eq!(pinned.proposals(&deps, Pending).await?[0].id, id);
    Ok(())
}

async fn is_limited_to_declared_columns_and_values(backend: &Backend) -> Result<()> {
    let tickets = desk::open(backend).await?;
    for (column, why) in
        [("tenant_id", "whose it is"), ("ID", "which row"), ("colour", "no column `colour`")]
    {
        assert_fails(Capability::propose("p", &tickets, &[column]), ErrorKind::Config, why);
    }
    assert_fails(
        triage(&tickets)?.with_choices("priority", ["high"]),
        ErrorKind::Config,
        "valid integer",
    );
    assert_fails(
        triage(&tickets)?.with_choices("subject", ["x"]),
        ErrorKind::Config,
        "not one of its columns",
    );

    let triage = triage(&tickets)?;
    for (changes, why) in [
        (json!({ "subject": "x" }), "not declared"),
        (json!({ "status": "deleted" }), r#"one of ["open","closed"]"#),
        (json!({ "priority": "high" }), "valid integer"),
        (json!({ "note": "\0" }), "valid string"),
        (json!({ "status": null }), "at least one of"),
    ] {
        assert_fails(propose(&triage, 1, changes).await, ErrorKind::InvalidInput, why);
    }
    assert!(triage.proposals(&support(1, 1), Pending).await?.is_empty());
    Ok(())
}

async fn belongs_to_its_bindings(backend: &Backend) -> Result<()> {
    let triage = triage(&desk::open(backend).await?)?;
    let foreign = triage
        .call_json(&Context::new(support(2, 1)), json!({ "question": "", "status": "closed" }))
        .await?;
    assert_eq!(foreign, json!({ "found": false, "evidence_id": foreign["evidence_id"] }));

    let id = approved(&triage, 1, json!({ "status": "closed" })).await?;
    for deps in [support(2, 1), Support { principal: "colleague".into(), ..support(1, 1) }] {
        assert!(
            triage.proposal(&deps, &id).await?.is_none()
                && triage.proposals(&deps, Approved).await?.is_empty()
        );
        assert_fails(
            triage.reject(&deps, &id, "lead").await,
            ErrorKind::NotFound,
            "for these bindings",
        );
        assert_fails(triage.apply(&deps, &id).await, ErrorKind::NotFound, "for these bindings");
    }
    assert!(closed(backend).await.is_empty());
    Ok(())
}

async fn goes_stale_when_the_row_changes(backend: &Backend) -> Result<()> {
    let triage = triage(&desk::open(backend).await?)?;
    let moved = format!("UPDATE tickets SET tenant_id = '{}'", tenant(9));
    for (n, change) in
        (1..).zip(["UPDATE tickets SET subject = 'other'", &moved, "DELETE FROM tickets"])
    {
        let id = approved(&triage, n, json!({ "status": "closed" })).await?;
        backend.execute(&format!("{change} WHERE id = {n}")).await;
        assert_fails(
            triage.apply(&support(n, n), &id).await,
            ErrorKind::Conflict,
            "has changed or gone",
        );
        assert_eq!(triage.proposal(&support(n, n), &id).await?.unwrap().status, Stale);
    }
    assert!(closed(backend).await.is_empty());
    Ok(())
}

async fn is_applied_once_by_many_at_once(backend: &Backend) -> Result<()> {
    let triage = triage(&desk::open(backend).await?)?;
    // One that leaves the row as it was, and two that compete for another row.
    let mut proposals = vec![(1, approved(&triage, 1, json!({ "status": "open" })).await?)];
    for priority in [3, 4] {
        proposals.push((2, approved(&triage, 2, json!({ "priority": priority })).await?));
    }
    let mut tasks = tokio::task::JoinSet::new();
    for (n, id) in proposals.into_iter().cycle().take(18) {
        let triage = triage.clone();
        tasks.spawn(async move { triage.apply(&support(n, n), &id).await });
    }
    let (applied, refused): (Vec<_>, Vec<_>) =
        tasks.join_all().await.into_iter().partition(Result::is_ok);
    assert_eq!(applied.len(), 2);
    refused.into_iter().for_each(|result| assert_fails(result, ErrorKind::Conflict, "proposal"));
    Ok(())
}

async fn a_refused_update_loses_nothing(backend: &Backend) -> Result<()> {
    let triage = triage(&desk::open(backend).await?)?;
    let id = approved(&triage, 1, json!({ "status": "closed", "priority": 99 })).await?;
    assert_fails(triage.apply(&support(1, 1), &id).await, ErrorKind::Store, "constraint");
    assert_eq!(triage.proposal(&support(1, 1), &id).await?.unwrap().status, Approved);
    assert!(closed(backend).await.is_empty());
    Ok(())
}

async fn is_held_to_the_declaration_when_applied(backend: &Backend) -> Result<()> {
    let tickets = desk::open(backend).await?;
    let id = approved(&triage(&tickets)?, 1, json!({ "status": "closed" })).await?;
    let narrower = Capability::propose("triage", &tickets, &["priority"])?;
    assert_fails(
        narrower.apply(&support(1, 1), &id).await,
        ErrorKind::Conflict,
        "no longer allowed",
    );
    let edited =
        Prepare::new(Database::connect(&backend.url).await?, STATEMENT.replace("TOP 3", "TOP 4"))
            .await?;
    assert_fails(
        triage(&edited)?.apply(&support(1, 1), &id).await,
        ErrorKind::Conflict,
        "another version",
    );
    assert_eq!(triage(&tickets)?.apply(&support(1, 1), &id).await?.status, Applied);
    Ok(())
}

/// Users 1 and 2 of one tenant.
async fn profiles(backend: &Backend, statement: &str) -> Result<(AgentContext, ProposeCapability)> {
    let database = Database::connect(&backend.url).await?;
    backend.execute("DROP TABLE IF EXISTS profiles").await;
    backend
        .execute("CREATE TABLE profiles (user_id INTEGER PRIMARY KEY, org TEXT, bio TEXT)")
        .await;
    backend.execute("INSERT INTO profiles VALUES (1, 'acme', 'old'), (2, 'acme', 'old')").await;
    let context = AgentContext::prepare(&database, statement).await?;
    let edit = Capability::propose("edit", &context, &["bio"])?;
    Ok((context, edit))
}

fn user(id: i64) -> Trusted {
    Trusted::new().with("org", "acme").with("user_id", id)
}

async fn is_closed_to_a_colleague_and_open_to_the_tenants_reviewer(
    backend: &Backend,
) -> Result<()> {
    for bind in ["", "BIND principal FROM SESSION user_id"] {
        let statement = format!(
            "CREATE AGENT CONTEXT own ROOT profiles AS p LOOKUP p.user_id = SESSION user_id
             BIND org FROM SESSION org {bind} OUTPUT SLOTS bio AS p.bio"
        );
        let (context, edit) = profiles(backend, &statement).await?;
        let id = desk::propose(&edit, &user(1), json!({ "bio": "new" })).await?;
        let proposal = edit.proposals(&user(1), Pending).await?.remove(0);
        assert_eq!(proposal.lookup.is_empty(), !bind.is_empty(), "a bound id is hidden");

        assert_eq!(context.evidence(&user(2), &proposal.evidence_id).await?, None);
        assert_eq!(edit.proposals(&user(2), Pending).await?, []);
        assert_eq!(edit.proposal(&user(2), &id).await?, None);
        assert_fails(
            edit.approve(&user(2), &id, "me").await,
            ErrorKind::NotFound,
            "these bindings",
        );

        let foreign = edit.reviewer_queue(Trusted::new().with("org", "other"))?;
        assert_eq!(foreign.proposals(Pending).await?, []);
        assert_eq!(foreign.evidence_of(&id).await?, None);
        assert_fails(foreign.approve(&id, "lead").await, ErrorKind::NotFound, "these bindings");

        let queue = edit.reviewer_queue(Trusted::new().with("org", "acme"))?;
        let second = desk::propose(&edit, &user(2), json!({ "bio": "worse" })).await?;
        let listed = queue.proposals(Pending).await?;
        assert_eq!(Vec::from_iter(listed.iter().map(|listed| &listed.id)), [&id, &second]);
        assert_eq!(queue.evidence_of(&id).await?.unwrap().rows[0].slots["bio"], "old");
        queue.reject(&second, "lead").await?;
        queue.approve(&id, "lead").await?;
        assert_fails(edit.apply(&user(2), &id).await, ErrorKind::NotFound, "these bindings");
        assert_fails(foreign.apply(&id).await, ErrorKind::NotFound, "these bindings");
        assert_eq!(queue.apply(&id).await?.status, Applied);
        let bios = backend.query("SELECT bio FROM profiles ORDER BY user_id").await;
        assert_eq!(bios, ["new", "old"]);
    }
    Ok(())
}

async fn a_queue_must_name_its_tenant(backend: &Backend) -> Result<()> {
    let triage = triage(&desk::open(backend).await?)?;
    for (among, why) in [
        (Trusted::new(), "needs a value for `tenant_id`"),
        (Trusted::new().with("principal", "me"), "needs a value for `tenant_id`"),
        (Trusted::new().with("current_ticket_id", 1), "needs a value for"),
        (Trusted::new().with("tenant", "north"), "cannot go by `tenant`"),
        (Trusted::new().with("tenant_id", ()), "`tenant_id` is null"),
    ] {
        assert_fails(triage.reviewer_queue(among), ErrorKind::Config, why);
    }
    for (clauses, among) in [
        ("BIND org FROM SESSION org BIND region FROM SESSION r WAIVE region FOR p", Some("r")),
        (
            "FILTER p.org = SESSION org BIND principal FROM SESSION me WAIVE principal FOR p",
            Some("me"),
        ),
        ("AND p.org = SESSION org", None),
    ] {
        let statement = format!(
            "CREATE AGENT CONTEXT own ROOT profiles AS p LOOKUP p.user_id = SESSION user_id {clauses}
             OUTPUT SLOTS bio AS p.bio"
        );
        let (_, edit) = profiles(backend, &statement).await?;
        let among = among.into_iter().map(|key| (key, "any")).collect::<Trusted>();
        assert_fails(edit.reviewer_queue(among), ErrorKind::Config, "`org`");
    }
    Ok(())
}

async fn keeps_a_lookup_key_whose_column_is_named_like_a_hidden_one(
    backend: &Backend,
) -> Result<()> {
    let statement =
        "CREATE AGENT CONTEXT viewed ROOT profiles AS p LOOKUP p.user_id = SESSION viewed_user
        BIND org FROM SESSION org BIND principal FROM SESSION user_id OUTPUT SLOTS bio AS p.bio";
    let (_, edit) = profiles(backend, statement).await?;
    let ctx = Context::new(user(1).with("viewed_user", 2));
    let shown = edit.call_json(&ctx, json!({ "bio": "new" })).await?;

    let queue = edit.reviewer_queue(user(1))?;
    let proposal = queue.approve(shown["proposal_id"].as_str().unwrap(), "lead").await?;
    assert_eq!(json!(proposal.lookup), json!({ "user_id": 2 }));
    queue.apply(&proposal.id).await?;
    assert_eq!(backend.query("SELECT bio FROM profiles ORDER BY user_id").await, ["old", "new"]);
    Ok(())
}

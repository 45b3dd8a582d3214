//! What a service asks about a whole tenant: which calls wait, and erasing it.

use haversack::store::Owner;
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{
    Agent, Budget, Context, Decision, ErrorKind, Price, Result, Role, SessionId, Sessions, Usd,
    tool, tools,
};
use haversack_testkit::backend::Backend;
use haversack_testkit::test_on;
use serde_json::json;

test_on!([memory, sqlite, postgres]: [
    lists_what_waits_in_one_app,
    lists_a_loop_of_the_callers_own,
    erases_one_app_and_its_budgets,
]);

/// Pay money back.
#[tool(approval)]
fn refund() -> &'static str {
    "Refunded."
}

/// Calls the tool that the user names.
fn model() -> ScriptedModel {
    ScriptedModel::from_fn(|request| {
        let last = request.history.last().unwrap();
        let reply = ScriptedReply::new().usage(1, 1000);
        match (last.role(), &*last.text()) {
            (Role::User, "refund") => reply.call("refund", json!({})),
            (Role::User, "billing") => reply.call("billing", json!({"task": "refund"})),
            _ => reply.text("Done."),
        }
    })
}

fn clerk() -> Agent {
    let billing = Agent::<()>::new("billing").description("Bills.").tools(tools![refund]);
    Agent::new("clerk").tools(tools![refund, billing.into_tool()])
}

fn open(sessions: &Sessions, app: &str, user: &str) -> Context {
    let model = model().model().price(Price::per_million(Usd::ZERO, Usd::dollars(10)));
    Context::new(()).with_model(model).with_session(sessions, app, user, "chat")
}

async fn who_waits(sessions: &Sessions, app: &str) -> Result<Vec<String>> {
    Ok(sessions.waiting(app).await?.iter().map(|it| it.id.user().to_owned()).collect())
}

/// Those that `waiting` reads.
async fn marked(sessions: &Sessions, app: &str) -> Result<Vec<SessionId>> {
    sessions.store().list_sessions_with_keys(app, "temp:waiting", "temp:~").await
}

async fn lists_what_waits_in_one_app(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    for (app, user, says) in [
        ("north", "ann", "refund"),
        ("north", "bob", "billing"),
        ("north", "cy", "hello"),
        ("north", "di", "refund"),
        ("south", "ann", "refund"),
    ] {
        clerk().run(&open(&sessions, app, user), says).await?;
    }
    assert_eq!(marked(&sessions, "north").await?.len(), 3);
    assert_eq!(who_waits(&sessions, "north").await?, ["ann", "bob", "di"]);

    let queue = sessions.waiting("north").await?;
    assert_eq!(queue[1].approvals[0].name(), "refund", "that of the nested agent");
    let decision = Decision::approve(queue[1].approvals[0].id());
    let bob = open(&sessions, "north", "bob");
    assert_eq!(clerk().run(&bob, decision.clone()).await?.text(), "Done.");
    assert_eq!(clerk().run(&bob, decision).await.unwrap_err().kind(), ErrorKind::NotFound);
    assert!(sessions.stop(&queue[2].id).await?);
    assert_eq!(who_waits(&sessions, "north").await?, ["ann"]);
    assert_eq!(marked(&sessions, "north").await?, [queue[0].id.clone()]);

    clerk().run(&bob, "refund").await?;
    assert_eq!(who_waits(&sessions, "north").await?, ["ann", "bob"]);
    assert_eq!(who_waits(&sessions, "south").await?, ["ann"]);
    assert_eq!(sessions.interrupted("north").await?, []);
    assert!(bob.state().entries().await?.is_empty());
    Ok(())
}

async fn lists_a_loop_of_the_callers_own(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    let ctx = open(&sessions, "north", "ann");
    let response = haversack::Call::with_context(&ctx, "refund").tools(tools![refund]).await?;
    response.execute_tools(&ctx).await;
    assert_eq!(who_waits(&sessions, "north").await?, ["ann"]);
    Ok(())
}

async fn erases_one_app_and_its_budgets(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    let month =
        |app: &str, month| Budget::new(&sessions, format!("{app}/{month}"), Usd::dollars(9));
    for app in ["north", "northern"] {
        let ann = open(&sessions, app, "ann").with_budget(&month(app, 1));
        clerk().run(&ann.with_budget(&month(app, 2)), "refund").await?;
        ann.state().set("app:motto", "Onward").await?;
        // None of these has a session.
        open(&sessions, app, "bob").state().set("user:town", "Brest").await?;
        open(&sessions, app, "cy").memory().add("Drinks tea.").await?;
        open(&sessions, app, "di").artifacts().save("user:list", "text/plain", "tea").await?;
    }
    let begun = sessions.store().fence(&SessionId::new("north", "ed", "chat")).await?.unwrap();

    sessions.delete_app("north").await?;
    sessions.delete_budgets("north/").await?;
    let late = begun.set_state(Owner::App("north"), "motto", Some("1")).await;
    assert_eq!(late.unwrap_err().kind(), ErrorKind::Conflict);
    // A click on a page from before must not store the user's name again.
    let click = clerk().run(&open(&sessions, "north", "ann"), Decision::approve("call")).await;
    assert_eq!(click.unwrap_err().kind(), ErrorKind::NotFound);
    for (app, left) in [("north", 0), ("northern", 1)] {
        assert_eq!(sessions.store().list_users(app).await?.len(), 4 * left);
        assert_eq!(sessions.list_all(app).await?.len(), left);
        assert_eq!(open(&sessions, app, "bob").state().entries().await?.len(), 2 * left);
        assert_eq!(open(&sessions, app, "cy").memory().list().await?.len(), left);
        assert_eq!(open(&sessions, app, "di").artifacts().list().await?.len(), left);
        for budget in [month(app, 1), month(app, 2)] {
            assert_eq!(budget.balance().await?.spent, Usd::cents(left as u64));
        }
    }

    for refused in
        [sessions.delete_app("haversack:budgets").await, sessions.delete_budgets("").await]
    {
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    Ok(())
}

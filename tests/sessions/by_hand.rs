//! What only the hand-written loop can do with a session.

use haversack::{Context, ErrorKind, Input, Message, Result, Sessions, ToolOutput, ToolStatus};
use haversack::{call, tools};
use haversack_sql::SqlStore;
use haversack_testkit::backend::Backend;

use crate::obedient::{self, results};
use crate::shop::{Desk, Shop, Way, approval, refund};

haversack_testkit::test_on!([memory, sqlite, postgres]: [
    another_process_restores_the_open_calls,
    an_answer_given_by_hand_outlasts_a_pause,
    a_call_function_keeps_its_system_message_out_of_the_history,
    tools_do_not_run_under_another_users_context,
    an_older_response_is_a_conflict,
    a_response_from_before_a_deletion_is_a_conflict,
]);

async fn another_process_restores_the_open_calls(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Loop);
    let ctx = shop.context().await;
    let first = shop.call(&ctx, "log, ship").await?;
    first.execute_tool(&ctx, &first.tool_calls()[0]).await?;

    let ctx = shop.context().await;
    let restored = shop.call(&ctx, Input::none()).restore().await?;
    assert_eq!(restored.tool_calls(), first.tool_calls());
    let outputs = restored.execute_tools(&ctx).await;
    assert_eq!(first.execute_tools(&ctx).await[1].status(), ToolStatus::NotRun);
    assert_eq!(restored.resume(&ctx, outputs).await?.text(), "logged | shipped");
    assert_eq!(shop.desk.done(), ["logged", "shipped"]);
    Ok(())
}

async fn an_answer_given_by_hand_outlasts_a_pause(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Loop);
    let ctx = shop.context().await;
    for restarts in [false, true] {
        let response = shop.call(&ctx, "log, log, refund amount=5").await?;
        let [answered, passed, waiting] = response.tool_calls() else { panic!("{response:?}") };
        response.set_output(ToolOutput::new(answered, "answered"))?;
        let output = response.execute_tool(&ctx, waiting).await?;
        assert_eq!(output.status(), ToolStatus::AwaitingApproval);
        let paused = response.resume(&ctx, [ToolOutput::new(passed, "passed"), output]).await?;
        let done = match restarts {
            true => shop.run(approval(&paused)).await?,
            false => paused.resume(&ctx, approval(&paused)).await?,
        };
        assert_eq!(done.text(), "answered | passed | refunded 5 to ann");
    }
    assert_eq!(shop.desk.done(), ["refunded 5 to ann"; 2]);
    Ok(())
}

#[call(tools = [refund], model = "unused/model")]
fn clerk(ctx: Context<Desk>, question: &str) -> Vec<Message> {
    vec![Message::system(format!("You serve {}.", ctx.session().user())), Message::user(question)]
}

async fn a_call_function_keeps_its_system_message_out_of_the_history(
    backend: &Backend,
) -> Result<()> {
    let shop = Shop::new(backend, Way::Loop);
    clerk(&shop.context().await, "Hello").await?;
    let paused = clerk(&shop.context().await, "refund amount=5").run_tools().await?;
    let done = clerk(&shop.context().await, "Unsent").input(approval(&paused)).await?;
    assert_eq!((done.text(), done.messages().len()), ("refunded 5 to ann", 6));
    assert_eq!(obedient::said(done.messages()), ["Hello", "refund amount=5"]);
    for request in shop.model.requests() {
        assert_eq!(request.system_prompt().as_deref(), Some("You serve ann."));
    }
    Ok(())
}

async fn tools_do_not_run_under_another_users_context(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Loop);
    let ann = shop.context().await;
    let bob = shop.context_of("bob", "s").await;
    let response = shop.call(&ann, "log").await?;
    let outputs = response.execute_tools(&bob).await;
    assert_eq!(response.resume(&bob, outputs).await.unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_eq!(shop.desk.done(), [""; 0]);
    assert_eq!(response.run_tools(&ann).await?.text(), "logged");
    Ok(())
}

async fn an_older_response_is_a_conflict(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Loop);
    let ctx = shop.context().await;
    let older = shop.call(&ctx, "One").await?;
    let newer = older.resume(&ctx, "Two").await?;
    assert_eq!(older.resume(&ctx, "Branch").await.unwrap_err().kind(), ErrorKind::Conflict);
    let newest = newer.resume(&ctx, "Three").await?;
    assert_eq!(obedient::said(newest.messages()), ["One", "Two", "Three"]);
    assert_eq!(shop.model.requests().len(), 3);
    Ok(())
}

async fn a_response_from_before_a_deletion_is_a_conflict(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Loop);
    let deleted = shop.run("refund amount=900").await?;
    backend.open().await.delete(&shop.id("ann", "s")).await?;
    let ctx = shop.run("refund amount=5").await?.context();
    let error = deleted.resume(&ctx, approval(&deleted)).await.unwrap_err();
    assert_eq!((error.kind(), shop.desk.done().len()), (ErrorKind::Conflict, 0));
    Ok(())
}

#[test]
fn the_blocking_api_keeps_a_session() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite:{}", folder.path().join("sessions.db").display());
    let start = |input: Input| -> Result<_> {
        let sessions = Sessions::new(haversack::blocking::block_on(SqlStore::connect(&url))?);
        let ctx = Context::new(Desk::default()).with_session(sessions, "app", "ann", "s");
        let call = obedient::model().model().context_call(&ctx, input).tools(tools![refund]);
        call.run_tools().blocking().call()
    };
    let paused = start("refund amount=5".into())?;
    let done = start(approval(&paused).into())?;
    assert_eq!(results(done.messages().iter()), ["refunded 5 to ann"]);
    Ok(())
}

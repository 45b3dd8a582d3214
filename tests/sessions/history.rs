//! What a session has after a restart.

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, Context, Error, ErrorKind, History, Input, Model, Outcome, Params};
use haversack::{Protocol, Request, Result, ToolError, Trim, tool, tools};
use haversack_testkit::backend::Backend;
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Server};
use serde_json::json;

use crate::obedient::{self, said};
use crate::shop::{Desk, Shop, ShopCall, Way, approval};

haversack_testkit::test_on!([memory, sqlite, postgres]: [
    a_journal_of_a_newer_format_is_refused,
    a_step_writes_as_much_in_a_long_session_as_in_a_short_one,
] each_way: [
    goes_on_after_a_restart_and_only_appends,
    goes_on_with_the_active_agent,
    steering_outlasts_a_restart,
    a_chosen_model_is_found_by_id_and_its_key_is_not_stored,
    a_chosen_model_is_not_guessed_among_those_of_its_id,
    a_trimmed_history_stays_trimmed,
    a_failed_request_costs_no_result_and_repeats_no_message,
    awkward_text_comes_back_unchanged,
    a_fork_goes_its_own_way,
    field_case_20_a_saved_history_keeps_its_signatures,
]);

/// Swap one tool for another, and change the instructions and parameters.
#[tool]
fn steer(ctx: Context<Desk>) {
    ctx.run().remove_tool("log");
    ctx.run().add_tool(spare {});
    ctx.run().set_instructions("tone", "Be brief.");
    ctx.run().set_params(Params::new().temperature(0.25));
}

/// Offered only after `steer`.
#[tool]
fn spare() -> &'static str {
    "spared"
}

fn offers(request: &Request, tool: &str) -> bool {
    request.tools.iter().any(|spec| spec.name() == tool)
}

async fn a_step_writes_as_much_in_a_long_session_as_in_a_short_one(
    backend: &Backend,
) -> Result<()> {
    let sessions = backend.open().await;
    let mut written = Vec::new();
    let agent = Agent::new("worker").tools(tools![spare]);
    for length in [10, 10_000] {
        let id = haversack::SessionId::new("app", "ann", length.to_string());
        let model = ScriptedModel::new().text("Yes.").call("spare", json!({})).text("Done.");
        let ctx = Context::new(()).with_model(model).with_session_id(&sessions, &id);
        agent.run(&ctx, vec![haversack::Message::user("Well?"); length]).await?;
        let before = sessions.store().load(&id).await?.entries.len();
        assert_eq!(agent.run(&ctx, "Go.").await?.messages().len(), length + 5);
        let entries = sessions.store().load(&id).await?.entries;
        written.push(entries[before..].iter().map(String::len).sum::<usize>());
    }
    assert!(written[0] > 0 && written[0] == written[1], "{written:?}");
    Ok(())
}

async fn a_journal_of_a_newer_format_is_refused(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Agent);
    let mut commit = haversack::store::Commit::new(0, "newer");
    commit.entries.push(json!({ "version": 3, "entry": { "novel": {} } }).to_string());
    backend.open().await.store().commit(&shop.id("ann", "s"), commit).await?;
    let before = shop.export().await?;
    let error = shop.run("Hello").await.unwrap_err();
    assert!(error.message().contains("format 3") && error.message().contains("upgrade"), "{error}");
    assert_eq!(shop.export().await?, before);
    Ok(())
}

async fn goes_on_after_a_restart_and_only_appends(shop: &Shop<'_>) -> Result<()> {
    let first = shop.run("log, count key=n").await?;
    let before = shop.export().await?["journal"].as_array().unwrap().clone();
    let second = shop.run("log").await?;
    assert!(second.messages().iter().take(4).eq(first.messages().iter()));
    assert_eq!((second.steps(), second.total_usage().total_tokens()), (4, 44));
    let sessions = shop.backend.open().await;
    assert_eq!(&sessions.history(&shop.id("ann", "s")).await?, second.messages());

    let after = shop.export().await?["journal"].as_array().unwrap().clone();
    let added = json!(after.strip_prefix(&before[..]).unwrap()).to_string();
    assert!(!added.contains("count"), "nothing of the first turn is written again: {added}");

    let unchanged = shop.run(Input::none()).await?;
    assert_eq!((unchanged.text(), unchanged.outcome()), ("logged", Some(&Outcome::Finished)));
    assert_eq!((shop.model.requests().len(), shop.desk.done().len()), (4, 2));

    sessions.delete(&shop.id("ann", "s")).await?;
    assert_eq!(said(shop.run("Anew").await?.messages()), ["Anew"]);
    Ok(())
}

async fn goes_on_with_the_active_agent(shop: &Shop<'_>) -> Result<()> {
    let billing = || Agent::<Desk>::new("billing").instructions("You bill.").tools(tools![spare]);
    shop.run_with("transfer_to_billing", |call| call.handoff(billing())).await?;
    let later = shop.run_with("spare", |call| call.handoff(billing())).await?;
    assert_eq!((later.agent(), later.text()), (Some("billing"), "spared"));
    assert_eq!(shop.last_request().system_prompt().as_deref(), Some("You bill."));

    let without_billing = shop.run("log").await?;
    assert_eq!(without_billing.text(), "logged");
    assert_ne!(without_billing.agent(), Some("billing"));

    let other = Agent::new("survey").run(&shop.context().await, "Hello").await?;
    assert_eq!((other.agent(), said(other.messages()).len()), (Some("survey"), 4));
    Ok(())
}

async fn steering_outlasts_a_restart(shop: &Shop<'_>) -> Result<()> {
    let full = |call: ShopCall| call.tools(tools![steer]).spare_tools(tools![spare]);
    // Paused, the actions are in the journal only as part of their call's result.
    let paused = shop.run_with("steer, refund amount=1", full).await?;
    assert!(offers(&shop.last_request(), "log") && !offers(&shop.last_request(), "spare"));
    for input in [Input::from(approval(&paused)), "spare, log".into()] {
        shop.run_with(input, full).await?;
        let request = shop.last_request();
        assert!(!offers(&request, "log") && offers(&request, "spare"));
        assert_eq!(request.system_prompt().as_deref(), Some("Be brief."));
        assert_eq!(request.params.temperature, Some(0.25));
    }
    assert_eq!(shop.desk.done(), ["refunded 1 to ann"]);

    let without_spare = shop.run("spare").await?;
    assert!(without_spare.text().starts_with("Unknown tool `spare`"), "{without_spare:?}");
    assert_eq!(shop.run_with("spare", full).await?.text(), "spared");
    Ok(())
}

async fn choose(shop: &Shop<'_>, model: Model) -> Result<()> {
    let switch =
        haversack::hook::on(move |ctx: &Context<Desk>, _: &mut haversack::hook::UserMessage| {
            ctx.run().set_model(&model);
            Ok(())
        });
    shop.run_with("One", |call| call.hook(switch)).await.map(drop)
}

async fn a_chosen_model_is_found_by_id_and_its_key_is_not_stored(shop: &Shop<'_>) -> Result<()> {
    let chosen = obedient::model();
    let model = Model::from_provider(chosen.clone(), "large").api_key("sk-private");
    choose(shop, model.clone()).await?;
    assert!(shop.run("Two").await.unwrap_err().message().contains("spare_model"));
    shop.run_with("Two", |call| call.spare_model(&model)).await?;
    assert_eq!((shop.model.requests().len(), chosen.requests().len()), (0, 2));
    assert!(!shop.export().await?.to_string().contains("sk-private"));
    Ok(())
}

async fn a_chosen_model_is_not_guessed_among_those_of_its_id(shop: &Shop<'_>) -> Result<()> {
    let large = Model::from_provider(shop.model.clone(), "large");
    let with_key = |key: &str| large.clone().api_key(key);
    choose(shop, with_key("ann's")).await?;

    let ctx = shop.context().await.with_model(with_key("the shop's"));
    let unlisted = shop.run_in(&ctx, "Two").await.unwrap_err();
    assert!(unlisted.message().contains("list that in `spare_models`"), "{unlisted}");

    let listing = |first: Model| {
        let billing = Agent::<Desk>::new("billing").spare_model(with_key("ann's"));
        shop.run_with("Two", |call| call.spare_model(first).handoff(billing))
    };
    let ambiguous = listing(with_key("bob's")).await.unwrap_err();
    assert!(ambiguous.message().contains("several of that id"), "{ambiguous}");
    assert_eq!(shop.model.requests().len(), 1);

    listing(with_key("ann's").temperature(0.5)).await?;
    let request = shop.last_request();
    assert_eq!(
        (request.connection.get_api_key(), request.params.temperature),
        (Some("ann's"), None)
    );
    Ok(())
}

async fn a_trimmed_history_stays_trimmed(shop: &Shop<'_>) -> Result<()> {
    /// Drop all but the last turn.
    #[tool]
    fn forget(ctx: Context) {
        ctx.run().trim_messages(Trim::Messages(3));
    }
    shop.run("Old news").await?;
    shop.run_with("forget", |call| call.tools(tools![forget])).await?;
    assert_eq!(said(shop.run("Hello").await?.messages()), ["forget", "Hello"]);
    Ok(())
}

async fn a_failed_request_costs_no_result_and_repeats_no_message(shop: &Shop<'_>) -> Result<()> {
    let failure =
        || ScriptedReply::new().text("Half a").error(Error::new(ErrorKind::Server, "down"));
    let flaky = ScriptedModel::new().reply(failure()).call("log", json!({})).reply(failure());
    for _ in 0..2 {
        let error = shop.run_with("log", |call| call.model(&flaky)).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Server);
    }
    let run = shop.run(Input::none()).await?;
    assert_eq!((run.text(), run.messages().len()), ("logged", 4));
    assert_eq!(shop.desk.done(), ["logged"]);
    Ok(())
}

async fn awkward_text_comes_back_unchanged(shop: &Shop<'_>) -> Result<()> {
    const TEXT: &str = "It's \"a\0b\u{1}0\" \\u0000 🦀\r\n'); --";
    /// Put the text everywhere.
    #[tool]
    async fn spread(ctx: Context, text: String) -> Result<String, ToolError> {
        ctx.state().set(&text, &text).await?;
        ctx.memory().add(&text).await?;
        ctx.artifacts().save(&text, &text, text.clone()).await?;
        Ok(text)
    }
    let model = ScriptedModel::new().call("spread", json!({ "text": TEXT })).text(TEXT);
    let ctx = shop.context_of(TEXT, TEXT).await.with_model(&model);
    let run = shop.way.finish(&ctx, shop.call(&ctx, TEXT).tools(tools![spread])).await?;
    assert_eq!(obedient::results(run.messages().iter()), [TEXT]);

    let sessions = shop.backend.open().await;
    let ctx = shop.context_of(TEXT, TEXT).await;
    assert_eq!(&sessions.history(ctx.session()).await?, run.messages());
    assert_eq!(&sessions.list_all(ctx.session().app()).await?[0].id, ctx.session());
    assert_eq!(ctx.state().get::<String>(TEXT).await?.unwrap(), TEXT);
    assert_eq!(ctx.memory().search(TEXT, 1).await?[0].text, TEXT);
    assert_eq!(ctx.artifacts().load(TEXT).await?.unwrap().text(), Some(TEXT));
    Ok(())
}

async fn a_fork_goes_its_own_way(shop: &Shop<'_>) -> Result<()> {
    shop.run("count key=n").await?;
    shop.backend.open().await.fork(&shop.id("ann", "s"), "t").await?;
    let fork = shop.run_in(&shop.context_of("ann", "t").await, "count key=n; count key=n").await?;
    assert_eq!((fork.text(), said(fork.messages()).len()), ("3", 2));
    assert_eq!(shop.run("count key=n").await?.text(), "2");
    Ok(())
}

async fn field_case_20_a_saved_history_keeps_its_signatures(shop: &Shop<'_>) -> Result<()> {
    let calls = json!({ "candidates": [{ "finishReason": "STOP", "content": { "role": "model", "parts": [
        { "functionCall": { "name": "log", "args": {} }, "thoughtSignature": "c2ln" },
        { "functionCall": { "name": "refund", "args": { "amount": 5 } } },
    ] } }] });
    let server = Server::with(move |request, _| {
        let wire = Wire { protocol: Protocol::Gemini, stream: request.path.contains("stream") };
        match (request.body.contains("functionResponse"), wire.stream) {
            (true, _) => wire.text("Done."),
            (false, true) => Answer::events([&calls]),
            (false, false) => Answer::json(&calls),
        }
    });
    let model = Model::new("google/gemini-3-flash-preview").base_url(server.url()).api_key("key");
    let last_body = || server.requests().pop().unwrap().body;

    let ctx = shop.context_of("ann", "unbroken").await.with_model(&model);
    let paused = shop.run_in(&ctx, "Go").await?;
    shop.way.finish(&ctx, paused.resume(&ctx, approval(&paused))).await?;
    let unsaved = last_body();
    let sent: serde_json::Value = serde_json::from_str(&unsaved).unwrap();
    assert_eq!(sent["contents"][1]["parts"][0]["thoughtSignature"], "c2ln");
    assert_eq!(unsaved.matches("thoughtSignature").count(), 1);

    let paused = shop.run_with("Go", |call| call.model(&model)).await?;
    let done = shop.run_with(approval(&paused), |call| call.model(&model)).await?;
    assert_eq!(last_body(), unsaved, "through the session");

    let saved = done.messages().iter().take(3).cloned().collect::<History>().to_json();
    let unbound = Context::from_arc(shop.desk.clone()).with_model(&model);
    shop.run_in(&unbound, History::from_json(saved)?).await?;
    // Without a session, a loop that is written by hand is not offered the library's tool.
    let after_tools =
        |body: &str| body.split_once("]}],").map(|(_, rest)| rest.to_owned()).unwrap();
    assert!(after_tools(&unsaved).contains("thoughtSignature"));
    assert_eq!(after_tools(&last_body()), after_tools(&unsaved), "through JSON");
    Ok(())
}

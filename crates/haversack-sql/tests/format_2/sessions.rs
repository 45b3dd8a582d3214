//! Going on from the stored sessions.

use haversack::store::Owner;
use haversack::{Advanced, Budget, CancelToken, Context, ContextResponse, Decision, ErrorKind};
use haversack::{Input, Message, Result, SavedRun, SessionStatus, Usd, Visibility};
use serde_json::{Value, json};

use crate::desk::{Desk, SUMMARY, clerk, pipeline};
use crate::writing::{BUDGETS, read};
use crate::{Vowels, assert_has_all, copy_of, json_of};

const SESSIONS: &str = "sessions.sqlite";

#[tokio::test]
async fn every_session_reads_as_it_did() -> Result<()> {
    let backend = copy_of(SESSIONS).await;
    assert_has_all(&read(&backend.open().await).await?, &json_of("sessions-read.json"), "");
    Ok(())
}

#[tokio::test]
async fn every_kind_of_fact_is_there_and_loses_no_field() -> Result<()> {
    let backend = copy_of(SESSIONS).await;
    let lines = backend.query("SELECT entry FROM haversack_entries").await;
    let of_runs = "chosen fell_back messages rejected emitted began refused nudged diverted replied \
        cut_short settled reopened forked reviewed checked prepared steered spent compacted outgrew prepaid reserved \
        traced handed_off handoff_dropped ending ended failed rewound";
    let of_calls = "waits approved delivered started withdrawn child suspended finished";
    for kind in of_runs.split(' ').chain(of_calls.split(' ')) {
        let forms = [format!(r#""fact":"{kind}""#), format!(r#""fact":{{"{kind}""#)];
        assert!(lines.iter().any(|line| forms.iter().any(|it| line.contains(it))), "no `{kind}`");
    }

    let mut facts = Vec::new();
    for line in &lines {
        let line: Value = serde_json::from_str(line).unwrap();
        facts.extend(line.get("fact").cloned());
        facts.extend(line.get("state").map(|checkpoint| json!({ "restored": checkpoint })));
    }
    let stored = json!({ "version": 2, "facts": facts });
    let read: SavedRun = serde_json::from_value(stored.clone()).unwrap();
    assert_has_all(&json!(read), &stored, "");
    Ok(())
}

/// Gives each call of "Arrange it" what it waits for.
pub(crate) async fn finish_arranging(
    ctx: &Context<Desk>,
    waiting: ContextResponse<Desk>,
) -> Result<()> {
    let [refund] = waiting.pending_approvals() else { panic!("{waiting:?}") };
    let [film, guests] = waiting.pending_results() else { panic!("{waiting:?}") };
    assert!(waiting.deadline().is_some());
    let unfit = waiting.resume(ctx, Decision::result(guests.id(), "many")).await;
    assert_eq!(unfit.unwrap_err().kind(), ErrorKind::InvalidInput);

    let results = [Decision::result(film.id(), "1.mp4"), Decision::result(guests.id(), 2)];
    let decisions = [&results[..], &[Decision::approve(refund.id())]].concat();
    let done = waiting.resume(ctx, decisions).await?;
    assert_eq!(done.text(), "paid | refunded 5 | 1.mp4 | table 12 for 2");
    assert_eq!(ctx.deps.done(), ["refunded 5"], "nothing runs again");
    assert!(ctx.deps.last_request().system_prompt().unwrap().contains("Mention the film."));
    Ok(())
}

#[tokio::test]
async fn a_tree_that_waits_goes_on() -> Result<()> {
    let backend = copy_of(SESSIONS).await;
    let ctx = Desk::at(&backend.open().await, "waiting");
    finish_arranging(&ctx, clerk(&ctx).run(&ctx, Input::none()).restore().await?).await?;
    let again = clerk(&ctx).run(&ctx, Message::user("Arrange it").with_id("m1")).await?;
    assert_eq!(again.messages().len(), 4, "its message is known");
    Ok(())
}

/// Checks that `LONG_TALK` is compacted still, with what it had found and read.
pub(crate) async fn go_on_talking(ctx: &Context<Desk>, talk: ContextResponse<Desk>) -> Result<()> {
    let talk = talk.resume(ctx, "Call tide").run_tools().await?;
    assert_eq!(talk.text(), "six");
    let request = ctx.deps.last_request();
    let view = request.history.to_json();
    assert!(view.contains(SUMMARY) && !view.contains("search_tools"), "{view}");
    let is_shown = |name| {
        let mut tools = request.tools.iter();
        tools.any(|tool| tool.name() == name && tool.visibility() != Visibility::Deferred)
    };
    assert!(is_shown("tide"));

    let handle = &view[view.find("res_").unwrap()..][..16];
    let talk = talk.resume(ctx, format!("Fetch {handle}")).run_tools().await?;
    assert!(
        talk.messages().iter().rev().nth(1).unwrap().results().all(|it| it.text().contains("42"))
    );
    Ok(())
}

#[tokio::test]
async fn a_compacted_session_goes_on_from_its_checkpoint_and_is_rewound_past_it() -> Result<()> {
    let backend = copy_of(SESSIONS).await;
    let sessions = backend.open().await;
    let ctx = Desk::at(&sessions, "long");
    assert!(
        sessions.store().load_part(ctx.session(), usize::MAX, usize::MAX).await?.first_line > 0
    );
    go_on_talking(&ctx, clerk(&ctx).run(&ctx, Input::none()).restore().await?).await?;

    assert_eq!(ctx.state().get("payments").await?, Some(2));
    let undone = sessions.rewind(ctx.session(), "second").await?;
    assert_eq!(undone.calls[0].name(), "pay");
    assert_eq!(ctx.state().get("payments").await?, Some(1));
    assert_eq!(clerk(&ctx).run(&ctx, "Hello").await?.messages().len(), 6);
    Ok(())
}

#[tokio::test]
async fn a_nested_agent_goes_on_from_its_limit_but_not_in_a_fork() -> Result<()> {
    let backend = copy_of(SESSIONS).await;
    let sessions = backend.open().await;
    for (id, answer) in [("limited", "paid"), ("forked", "The agent gave no answer")] {
        let ctx = Desk::at(&sessions, id);
        assert!(clerk(&ctx).run(&ctx, Input::none()).await?.text().starts_with(answer), "{id}");
        assert!(ctx.deps.done().is_empty());
    }
    Ok(())
}

#[tokio::test]
async fn steering_holds() -> Result<()> {
    let backend = copy_of(SESSIONS).await;
    let ctx = Desk::at(&backend.open().await, "steered");
    clerk(&ctx).run(&ctx, "Hello").await?;
    let request = ctx.deps.last_request();
    assert_eq!((&*request.model, request.params.temperature), ("large", Some(0.5)));
    assert_eq!(request.system_prompt().as_deref(), Some("You serve.\n\nBe kind."));
    let offered = |name| request.tools.iter().any(|tool| tool.name() == name);
    assert_eq!(["pay", "manual", "refund"].map(offered), [true, false, false]);
    Ok(())
}

#[tokio::test]
async fn work_that_was_left_is_found_and_finished() -> Result<()> {
    let backend = copy_of(SESSIONS).await;
    let sessions = backend.open().await;
    let crashed = Desk::at(&sessions, "crashed");
    assert_eq!(sessions.interrupted("app").await?, [crashed.session().clone()]);
    assert!(clerk(&crashed).run(&crashed, Input::none()).await?.text().contains("interrupted"));
    assert!(crashed.deps.done().is_empty());

    let submitted = Desk::at(&sessions, "submitted");
    assert_eq!(sessions.submitted("app").await?, [submitted.session().clone()]);
    assert_eq!(sessions.assignment(submitted.session()).await?.unwrap(), "clerk, shop 7");
    assert_eq!(
        clerk(&submitted).advance(&submitted, 9, &CancelToken::new()).await?,
        Advanced::Done
    );
    assert_eq!(submitted.deps.done(), ["paid"]);

    let staged = Context::new("tides".to_owned()).with_session(&sessions, "app", "ann", "staged");
    assert_eq!(*pipeline(8, true).run(&staged).await?.deps, 7);
    Ok(())
}

#[tokio::test]
async fn a_session_takes_a_message_however_it_ended() -> Result<()> {
    let backend = copy_of(SESSIONS).await;
    let sessions = backend.open().await;
    for id in ["decided", "hooked", "cut", "ended"] {
        let ctx = Desk::at(&sessions, id);
        let before = sessions.history(ctx.session()).await?;
        assert_eq!(clerk(&ctx).run(&ctx, "Call pay").await?.text(), "paid", "{id}");
        assert!(before.iter().eq(ctx.deps.last_request().history.iter().take(before.len())));
        assert_eq!(sessions.status(ctx.session()).await?, SessionStatus::Idle);
    }
    Ok(())
}

#[tokio::test]
async fn budgets_state_memories_and_artifacts_are_there() -> Result<()> {
    let backend = copy_of(SESSIONS).await;
    let sessions = backend.open().await.with_embedder(Vowels);
    let budget = |name| Budget::new(&sessions, name, Usd::dollars(5));
    let spent = budget("acme").balance().await?.spent;
    assert_eq!(spent, sessions.cost(Desk::at(&sessions, "cut").session()).await?.budgeted());
    let abandoned = budget("abandoned").balance().await?;
    assert!(abandoned.spent + abandoned.reserved > Usd::ZERO, "what was reserved counts");
    let ctx = Desk::at(&sessions, "data").with_budget(&budget("acme"));
    let cost = clerk(&ctx).run(&ctx, "Hello").await?.run_cost();
    assert_eq!(budget("acme").balance().await?.spent, spent + cost.budgeted());

    let state = json!({ "app:n": "app:n", "n": "n", "user:n": "user:n" });
    assert_eq!(json!(ctx.state().entries().await?), state);
    assert_eq!(ctx.memory().search("liked", 9).await?[0].text, "Likes green tea");
    assert_eq!(ctx.memory().search("ooo", 9).await?[0].text, "Owns two dogs, no fox");
    assert_eq!(ctx.artifacts().load_version("a", 1).await?.unwrap().text(), Some("one"));
    assert_eq!(ctx.artifacts().load("a").await?.unwrap().bytes, [0, 255][..]);
    assert_eq!(ctx.artifacts().load("user:a").await?.unwrap().info.mime_type, "text/csv");
    Ok(())
}

#[tokio::test]
async fn what_a_newer_release_has_stored_is_refused_or_left_to_it() -> Result<()> {
    let backend = copy_of(SESSIONS).await;
    let sessions = backend.open().await;
    let newer =
        |column| format!(r#"{column} = replace({column}, '{{"version":', '{{"version":9')"#);
    let is_checkpoint = r#"entry LIKE '{"version":2,"checkpoint":%'"#;
    let entries = format!("UPDATE haversack_entries SET {} WHERE {is_checkpoint}", newer("entry"));
    backend.execute(&entries).await;
    backend.execute(&format!("UPDATE haversack_state SET {}", newer("value"))).await;

    let long = Desk::at(&sessions, "long");
    let staged = Context::new("tides".to_owned()).with_session(&sessions, "app", "ann", "staged");
    let ledger = sessions.store().get_state(BUDGETS, "acme").await?;
    let paying = Desk::alone().with_budget(&Budget::new(&sessions, "acme", Usd::dollars(5)));
    for (refused, words) in [
        (clerk(&long).run(&long, "Hello").await.map(drop), "upgrade haversack"),
        (clerk(&paying).run(&paying, "Hello").await.map(drop), "later version of haversack"),
        (pipeline(8, true).run(&staged).await.map(drop), "later version of haversack"),
    ] {
        let error = refused.unwrap_err();
        assert!(error.kind() == ErrorKind::Store && error.to_string().contains(words), "{error}");
    }
    assert_eq!(sessions.store().get_state(BUDGETS, "acme").await?, ledger);

    let submitted = Desk::at(&sessions, "submitted");
    clerk(&submitted).run(&submitted, "Hello").await?;
    let keys = sessions.store().list_state(Owner::Session(submitted.session())).await?;
    assert!(submitted.deps.done().is_empty() && keys.iter().any(|it| it.1.contains("Call pay")));
    Ok(())
}

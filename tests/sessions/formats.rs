//! What was saved in format 1 must open in every later version. The fixtures are never made anew.

use std::fs;

use haversack::store::{Commit, Embedding, MemoryQuery};
use haversack::testing::ScriptedModel;
use haversack::{Agent, Context, Decision, Echo, History, Input, Media, Message, Model, Origin};
use haversack::{
    Part, PartKind, Result, SessionId, Sessions, Source, ToolCall, ToolResult, tool, tools,
};
use haversack_testkit::backend::Backend;
use serde_json::json;

use crate::endings::ENDINGS;
use crate::obedient::results;

const HISTORY: &str = include_str!("fixtures/history-1.json");
const SESSIONS: &[u8] = include_bytes!("fixtures/sessions-1.sqlite");

/// Every role and every kind of part.
fn every_part() -> History {
    let echo = |data| Some(Echo::new(Origin::new("google", "gemini", "gemini-3-pro"), data));
    let image = Media::new("image/png", [0x89, b'P', b'N', b'G']).with_name("a.png");
    let found = ToolCall::new("c1", "find", r#"{"q":1}"#);
    let failed = ToolCall::new("c2", "x", "{");
    let document = Media::url("https://example.com/a.pdf");
    History::from(vec![
        Message::system("Be brief."),
        Message::user([Part::from("It's \"a\0b\" 🦀"), image.clone().into(), document.into()]),
        Message::assistant([
            Part::from(PartKind::Thought("Hm.".into())).with_echo(echo("thought")),
            Part::from(PartKind::Opaque).with_echo(echo("opaque")),
            Part::from(found.clone()).with_echo(echo("c2ln")),
            failed.clone().into(),
        ]),
        Message::tool_results([
            ToolResult::new(&found, [Part::from("Found."), image.into()]),
            ToolResult::failed(&failed, "Failed."),
        ]),
        Message::assistant([
            Part::from("See this."),
            Source::new("https://example.com", Some("Example".into())).into(),
            PartKind::Refusal("No more.".into()).into(),
        ]),
    ])
}

#[test]
fn a_history_of_format_1_opens() -> Result<()> {
    assert_eq!(History::from_json(HISTORY)?, every_part());
    Ok(())
}

#[test]
fn a_history_opens_as_windows_editors_save_it() -> Result<()> {
    let crlf = HISTORY.lines().collect::<Vec<_>>().join("\r\n");
    let marked = format!("\u{feff}{crlf}");
    let utf16 = |unit: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(unit).collect::<Vec<_>>();
    for bytes in [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), marked.into(), crlf.into()] {
        assert_eq!(History::from_json(bytes)?, every_part());
    }
    Ok(())
}

/// `SqlStore` keeps these in its index, so a change to them needs a migration.
#[test]
fn the_stored_terms_of_a_memory_stay_as_they_are() {
    let text = "She LIKES the Café, and liked running! Allergies: cafe\u{301} glass E1042 北京 🦀 \
                Москве bus abcdefghijklmnopqrstuvwxyz0123456789abcdefgh";
    let once = 1.0 / 1.975;
    let twice = 2.0 / 2.975;
    let expected = [
        ("abcdefghijklmnopqrstuvwxyz0123456789abcd", once),
        ("allergi", once),
        ("and", once),
        ("bus", once),
        ("caf", twice),
        ("e1042", once),
        ("glas", once),
        ("lik", twice),
        ("run", once),
        ("she", once),
        ("the", once),
        ("москве", once),
        ("京", once),
        ("北", once),
        ("北京", once),
        ("🦀", once),
    ];
    let stored = haversack::store::ranking::weighted_terms(text);
    assert_eq!(stored.keys().collect::<Vec<_>>(), expected.map(|(term, _)| term));
    for (term, weight) in expected {
        assert!((stored[term] - weight).abs() < 1e-12, "{term}: {}", stored[term]);
    }
}

/// Refund the user.
#[tool(approval)]
fn refund(amount: u32) -> String {
    format!("refunded {amount}")
}

/// Was added by an action.
#[tool]
fn added() {}

/// The agents that wrote the fixture, with a model that needs settings and so is found by its id.
fn clerk(large: &ScriptedModel) -> Agent {
    let billing = Agent::new("billing").instructions("You bill.");
    let large = Model::from_provider(large.clone(), "large");
    Agent::new("clerk")
        .tools(tools![refund])
        .spare_tools(tools![added])
        .spare_model(large)
        .handoff(billing)
}

async fn open_copy(backend: &Backend) -> Sessions {
    fs::write(backend.url.strip_prefix("sqlite:").unwrap(), SESSIONS).unwrap();
    backend.open().await
}

#[tokio::test]
async fn a_sqlite_file_of_format_1_opens_with_all_its_data() -> Result<()> {
    let backend = Backend::sqlite().await;
    let sessions = open_copy(&backend).await;
    let ctx = Context::new(()).with_session(&sessions, "app", "ann", "s");
    let history = sessions.history(ctx.session()).await?;
    assert!(history.iter().take(5).eq(every_part().iter()));

    let state = json!({ "app:n": 3, "n\0": "a\0b", "user:n": [2] });
    assert_eq!(json!(ctx.state().entries().await?), state);
    assert_eq!(ctx.artifacts().load_version("a", 1).await?.unwrap().text(), Some("one"));
    assert_eq!(ctx.artifacts().load("a").await?.unwrap().bytes, [0, 255][..]);
    assert_eq!(ctx.artifacts().load("user:a").await?.unwrap().info.mime_type, "text/csv");

    assert_eq!(ctx.memory().search("liked", 9).await?[0].text, "Likes green tea");
    assert_eq!(ctx.memory().add_all(["Likes green tea"]).await?, 0, "a text keeps its id");
    let mut query = MemoryQuery::new("", 9);
    query.embedding = Some(Embedding::new("embedder", [1.0, 0.0]));
    let nearest = sessions.store().search_memories("app", "ann", &query).await?;
    assert_eq!((&*nearest.by_vector[0].text, nearest.not_compared), ("Has a cat", 1));

    let journal = sessions.export(ctx.session()).await?["journal"].to_string();
    let entries = "step replace setup withheld paused approved started finished";
    let statuses = "succeeded failed denied cancelled unknown";
    let actions = "set_instructions remove_instructions set_description set_model set_params \
        add_tool remove_tool clear_tools set_history trim_history stop answer transfer escalate";
    for word in [entries, statuses, actions].join(" ").split(' ') {
        assert!(journal.contains(&format!("\"{word}\"")), "the fixture has no `{word}`");
    }
    Ok(())
}

#[tokio::test]
async fn each_ending_of_format_1_is_restored() -> Result<()> {
    let backend = Backend::sqlite().await;
    let sessions = open_copy(&backend).await;
    for kind in ENDINGS {
        let ctx = Context::new(()).with_session(&sessions, "app", "bob", kind);
        let restored = Agent::new("clerk").run(&ctx, Input::none()).restore().await?;
        assert_eq!(json!(restored.outcome())["kind"], kind);
    }
    Ok(())
}

async fn paused_journal(id: &SessionId) -> Result<Commit> {
    let mut commit = Commit::new(0, "0.1");
    commit.entries = open_copy(&Backend::sqlite().await).await.store().load(id).await?.entries;
    Ok(commit)
}

haversack_testkit::test_on!([sqlite, postgres]: [an_upgrade_lists_what_format_1_left_waiting]);

async fn an_upgrade_lists_what_format_1_left_waiting(backend: &Backend) -> Result<()> {
    let id = SessionId::new("app", "ann", "s");
    backend.open().await.store().commit(&id, paused_journal(&id).await?).await?;
    backend.execute("UPDATE haversack_versions SET version = 2").await;

    let waiting = backend.open().await.waiting("app").await?;
    let [waiting] = &waiting[..] else { panic!("{waiting:?}") };
    assert_eq!((&waiting.id, waiting.approvals[0].name()), (&id, "refund"));
    Ok(())
}

#[tokio::test]
async fn a_store_without_that_upgrade_lists_it_once_it_has_run() -> Result<()> {
    let sessions = Sessions::in_memory();
    let ctx = Context::new(()).with_session(&sessions, "app", "ann", "s");
    sessions.store().commit(ctx.session(), paused_journal(ctx.session()).await?).await?;
    clerk(&ScriptedModel::new()).run(&ctx, Input::none()).await?;
    assert_eq!(sessions.waiting("app").await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_run_that_was_paused_in_format_1_goes_on() -> Result<()> {
    let backend = Backend::sqlite().await;
    let ctx = Context::new(()).with_session(open_copy(&backend).await, "app", "ann", "s");
    let large = ScriptedModel::new().text("Billed.");
    let paused = clerk(&large).run(&ctx, Input::none()).await?;
    let [call] = paused.pending_approvals() else { panic!("{paused:?}") };

    let done = clerk(&large).run(&ctx, Decision::approve(call.id())).await?;
    assert_eq!((done.text(), done.agent()), ("Billed.", Some("billing")));
    let [request] = &large.requests()[..] else { panic!("one request") };
    let told = results(request.history.last());
    assert_eq!(told[..2], ["refunded 5", "refunded 7"]);
    assert!(told[2].contains("denied") && told[3].contains("Unknown tool"), "{told:?}");
    assert_eq!(request.system_prompt().as_deref(), Some("Be brief.\n\nYou bill.\n\nBe kind."));
    Ok(())
}

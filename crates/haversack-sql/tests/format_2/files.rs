//! Saved runs, histories and recordings.

use std::fs;
use std::path::Path;

use haversack::testing::{Recording, ScriptedModel};
use haversack::{Call, Context, ContextResponse, History, Message, Result, SavedRun, tools};
use haversack_testkit::backend::Backend;
use serde_json::json;

use crate::desk::{Desk, LONG_TALK, clerk, pay, refund};
use crate::sessions::{finish_arranging, go_on_talking};
use crate::{assert_has_all, fixture, json_of};

async fn talk(ctx: &Context<Desk>) -> Result<ContextResponse<Desk>> {
    let mut talk = clerk(ctx).run(ctx, LONG_TALK[0]).await?;
    for message in &LONG_TALK[1..] {
        talk = talk.resume(ctx, *message).await?;
    }
    Ok(talk)
}

pub(crate) async fn write(out: &Path) -> Result<()> {
    let save = |name: &str, value| fs::write(out.join(name), format!("{value}\n")).unwrap();
    let ctx = Desk::alone();
    let earlier = [Message::user("Hello"), Message::assistant("Good day.")];
    let seeded = clerk(&ctx).run(&ctx, earlier).restore().await?;
    save("run-waiting.json", json!(seeded.resume(&ctx, "Arrange it").await?.save()));
    let trimmed = seeded.resume(&ctx, "Act trim").await?;
    save("run-trimmed.json", json!(trimmed.save()));
    let open = clerk(&ctx).run(&ctx, Message::user("Settle").with_id("m1")).await?;
    save("history-open.json", json!(open.messages()));

    let recording = Recording::record(out.join("recording.json"));
    let long = talk(&ctx.with_model(recording.model(ctx.deps.priced()))).await?;
    save("run-compacted.json", json!(long.save()));
    save("history-compacted.json", json!(long.messages()));
    Ok(())
}

async fn restored(ctx: &Context<Desk>, name: &str) -> Result<ContextResponse<Desk>> {
    let saved: SavedRun = serde_json::from_slice(&fs::read(fixture(name)).unwrap()).unwrap();
    assert_has_all(&json!(saved), &json_of(name), name);
    clerk(ctx).run(ctx, saved).restore().await
}

fn history(name: &str) -> Result<History> {
    let history = History::from_json(fs::read(fixture(name)).unwrap())?;
    assert_has_all(&json!(history), &json_of(name), name);
    Ok(history)
}

#[tokio::test]
async fn saved_runs_go_on() -> Result<()> {
    let ctx = Desk::alone();
    finish_arranging(&ctx, restored(&ctx, "run-waiting.json").await?).await?;
    go_on_talking(&ctx, restored(&ctx, "run-compacted.json").await?).await?;
    let trimmed = restored(&ctx, "run-trimmed.json").await?.resume(&ctx, "Hello").await?;
    assert_eq!(trimmed.messages().get(0).unwrap().text(), "Act trim");
    Ok(())
}

#[tokio::test]
async fn histories_keep_their_view_their_ids_and_their_results() -> Result<()> {
    let ctx = Desk::alone();
    let compacted = clerk(&ctx).run(&ctx, history("history-compacted.json")?).restore().await?;
    go_on_talking(&ctx, compacted).await?;

    let call = Call::with_context(&ctx, history("history-open.json")?).tools(tools![pay, refund]);
    let open = call.restore().await?;
    assert_eq!(open.messages().get(0).unwrap().id(), Some("m1"));
    assert_eq!(open.execute_tools(&ctx).await[0].result().text(), "paid");
    assert!(ctx.deps.done().is_empty());
    Ok(())
}

#[tokio::test]
async fn a_recording_replays_through_a_search_and_a_compaction() -> Result<()> {
    let recording = Recording::replay(fixture("recording.json"))?;
    let ctx = Desk::alone().with_model(recording.model(ScriptedModel::new()));
    assert_eq!(talk(&ctx).await?.text(), "Good day to you.");
    assert_eq!(recording.remaining(), 0);
    Ok(())
}

#[tokio::test]
async fn a_newer_file_is_refused() {
    let newer = |name| {
        let mut file = json_of(name);
        file["version"] = json!(99);
        file.to_string()
    };
    let backend = Backend::memory().await;
    let path = backend.folder().join("recording.json");
    fs::write(&path, newer("recording.json")).unwrap();
    for error in [
        Recording::replay(path).unwrap_err().to_string(),
        History::from_json(newer("history-open.json")).unwrap_err().to_string(),
        serde_json::from_str::<SavedRun>(&newer("run-waiting.json")).unwrap_err().to_string(),
    ] {
        assert!(error.contains("format 99") && error.contains("upgrade haversack"), "{error}");
    }
}

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use haversack::store::{Commit, InMemoryStore, Journal, Owner, SessionInfo, Store};
use haversack::testing::ScriptedModel;
use haversack::{Agent, BoxFuture, Context, ErrorKind, Input, Message, Result, SessionId};
use haversack::{Call, Event, Sessions, tool, tools};
use serde_json::{Value, json};

use crate::{said, session};

/// Panics in its second commit.
#[derive(Default)]
struct Brittle {
    inner: InMemoryStore,
    commits: AtomicUsize,
}

macro_rules! forward {
    ($a:lifetime, $($method:ident($($name:ident: $ty:ty),*) -> $output:ty;)*) => {
        $(fn $method<$a>(&$a self, $($name: $ty),*) -> BoxFuture<$a, Result<$output>> {
            self.inner.$method($($name),*)
        })*
    };
}

impl Store for Brittle {
    fn commit<'a>(&'a self, id: &'a SessionId, commit: Commit) -> BoxFuture<'a, Result<u64>> {
        assert!(self.commits.fetch_add(1, SeqCst) != 1, "the connection is gone");
        self.inner.commit(id, commit)
    }

    forward! {
        'a,
        load(id: &'a SessionId) -> Journal;
        list_sessions(app: &'a str, user: Option<&'a str>) -> Vec<SessionInfo>;
        delete_session(id: &'a SessionId) -> ();
        delete_user(app: &'a str, user: &'a str) -> ();
        get_state(owner: Owner<'a>, key: &'a str) -> Option<String>;
        list_state(owner: Owner<'a>) -> Vec<(String, String)>;
        set_state(owner: Owner<'a>, key: &'a str, value: Option<&'a str>) -> ();
        swap_state(owner: Owner<'a>, key: &'a str, old: Option<&'a str>, new: &'a str) -> bool;
    }
}

/// As deep as JSON from outside can be.
fn deepest() -> Value {
    (0..63).fold(json!([]), |inner, _| json!([{ "in": inner }]))
}

/// Show a report.
#[tool]
fn report(ctx: Context) {
    ctx.run().emit("report", deepest());
}

fn reporting() -> (Agent, ScriptedModel) {
    let model = ScriptedModel::new().call("report", json!({})).text("Done.");
    (Agent::new("clerk").tools(tools![report]), model)
}

#[tokio::test]
async fn a_store_that_panics_fails_the_run_and_loses_nothing() -> Result<()> {
    let (clerk, model) = reporting();
    let ctx = session(&Sessions::new(Brittle::default()), &model);
    let error = clerk.run(&ctx, "Report.").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Store);
    assert!(error.to_string().contains("the connection is gone"), "{error}");
    assert_eq!(clerk.run(&ctx, Input::none()).await?.messages().len(), 4);
    Ok(())
}

#[tokio::test]
async fn deeply_nested_data_is_read_back() -> Result<()> {
    let (clerk, model) = reporting();
    let sessions = Sessions::in_memory();
    let ctx = session(&sessions, &model);
    clerk.run(&ctx, "Report.").spawn().await?.await?;
    let events = sessions.transcript(ctx.session()).await?.events;
    assert!(events.iter().any(|it| matches!(it, Event::Custom { data, .. } if *data == deepest())));
    Ok(())
}

#[tokio::test]
async fn a_session_that_cannot_be_read_hides_no_other() -> Result<()> {
    let sessions = Sessions::in_memory();
    let [damaged, sound] = ["ann", "bob"].map(|user| SessionId::new("app", user, "s"));
    for id in [&damaged, &sound] {
        sessions.send(id, Message::user("Hello?")).await?;
    }
    let mut commit = Commit::new(0, "newer");
    commit.entries.push(r#"{"version":99}"#.into());
    sessions.store().commit(&damaged, commit).await?;
    assert_eq!(sessions.interrupted("app").await?, [sound]);
    Ok(())
}

#[tokio::test]
async fn a_held_response_stores_nothing_for_another_store_of_the_same_names() -> Result<()> {
    let model = ScriptedModel::new().text("Hello.");
    let [north, south] = [(); 2].map(|()| Sessions::in_memory());
    let ctx = session(&north, &model);
    let empty = Call::with_context(&ctx, Input::none()).restore().await?;
    let refused = empty.resume(&session(&south, &model), "A secret.").await;
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::InvalidInput);

    let begun = Call::with_context(&ctx, "Hello from the north.").await?;
    let refused = begun.resume(&session(&south, &model), "A secret.").await;
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_eq!(said(&north.history(ctx.session()).await?), ["Hello from the north."]);
    Ok(())
}

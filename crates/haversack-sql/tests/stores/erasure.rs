//! Deleting a user or a session while something is writing.

use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use haversack::store::{Memory, Owner};
use haversack::testing::ScriptedModel;
use haversack::{Agent, BoxFuture, Context, Embedder, ErrorKind, Result, Sessions, ready, tools};
use haversack_testkit::backend::Backend;
use serde_json::json;

use crate::workshop::{Gate, add, context, run, writer};

haversack_testkit::test_on!([memory, sqlite, postgres]: [
    a_running_tool_stores_nothing_afterwards,
    nested_runs_and_tasks_that_outlive_their_tool_are_fenced,
    a_memory_that_was_being_embedded_is_not_stored,
    writes_that_race_with_an_erasure_leave_nothing,
]);

/// Tries every write, and gives how each ended.
async fn write_everything(ctx: &Context) -> Vec<Option<ErrorKind>> {
    let results = [
        ctx.state().set("user:name", "Ann").await,
        ctx.state().update("user:visits", add(1)).await.map(drop),
        ctx.state().set("app:last_user", "Ann").await,
        ctx.memory().add("Likes tea.").await.map(drop),
        ctx.artifacts().save("note", "text/plain", "tea").await.map(drop),
        ctx.artifacts().save("user:note", "text/plain", "tea").await.map(drop),
        ctx.state().remove("user:absent").await,
        ctx.memory().forget("absent").await.map(drop),
        ctx.artifacts().delete("user:absent").await.map(drop),
    ];
    results.map(|result| result.err().map(|error| error.kind())).into()
}

const ALL_REFUSED: [Option<ErrorKind>; 9] = [Some(ErrorKind::Conflict); 9];

async fn assert_nothing_is_left(sessions: &Sessions) -> Result<()> {
    let nothing = json!({ "version": 1, "app": "app", "user": "ann",
        "state": {}, "memories": [], "artifacts": [], "sessions": [] });
    assert_eq!(sessions.export_user("app", "ann").await?, nothing);
    Ok(())
}

async fn a_running_tool_stores_nothing_afterwards(backend: &Backend) -> Result<()> {
    for is_whole_user in [true, false] {
        let ctx = context(&backend.open().await, "ann", "s");
        let eraser = backend.open().await;
        let written = Arc::new(Mutex::new(Vec::new()));
        let job = {
            let eraser = eraser.clone();
            let written = written.clone();
            move |ctx: Context| {
                let eraser = eraser.clone();
                let written = written.clone();
                async move {
                    ctx.state().set("held", "for the result").await?;
                    if is_whole_user {
                        eraser.delete_user("app", "ann").await?;
                    } else {
                        eraser.delete(ctx.session()).await?;
                    }
                    let ended = write_everything(&ctx).await;
                    *written.lock().unwrap() = ended;
                    Ok(())
                }
            }
        };
        assert_eq!(run(&ctx, job).await.unwrap_err().kind(), ErrorKind::Conflict);
        assert_eq!(*written.lock().unwrap(), ALL_REFUSED);
        assert_nothing_is_left(&eraser).await?;
        if !backend.url.is_empty() {
            let named = "SELECT user_id FROM haversack_sessions \
                         UNION SELECT user_id FROM haversack_state WHERE user_id <> ''";
            assert_eq!(backend.query(named).await, [""; 0], "the name is not kept either");
        }
    }
    Ok(())
}

async fn nested_runs_and_tasks_that_outlive_their_tool_are_fenced(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    let ctx = context(&sessions, "ann", "s");
    let (leak, mut leaked) = tokio::sync::mpsc::unbounded_channel();
    let job = move |ctx| {
        leak.send(ctx).unwrap();
        std::future::ready(Ok(()))
    };
    run(&ctx, job).await?;
    let of_tool = leaked.recv().await.unwrap();
    assert_eq!(write_everything(&of_tool).await, [None; 9]);

    backend.open().await.delete_user("app", "ann").await?;
    assert_eq!(write_everything(&of_tool).await, ALL_REFUSED);
    assert_eq!(of_tool.state().set("n", 1).await.unwrap_err().kind(), ErrorKind::Conflict);
    let (leak, mut leaked) = tokio::sync::mpsc::unbounded_channel();
    let nested = move |ctx: Context| {
        let leak = leak.clone();
        async move {
            let own_key = ctx.state().set("n", 1).await.err().map(|error| error.kind());
            leak.send((own_key, write_everything(&ctx).await)).unwrap();
            Ok(())
        }
    };
    run(&of_tool, nested).await?;
    assert_eq!(leaked.recv().await.unwrap(), (Some(ErrorKind::Conflict), ALL_REFUSED.into()));
    assert_nothing_is_left(&sessions).await?;

    // A run that begins afterwards works, and does not let the earlier one back in.
    run(&ctx, |ctx| async move { ctx.state().set("user:name", "Anna").await }).await?;
    assert_eq!(write_everything(&of_tool).await, ALL_REFUSED);
    assert_eq!(ctx.state().get::<String>("user:name").await?.as_deref(), Some("Anna"));
    assert_eq!(write_everything(&ctx).await, [None; 9], "nor is the application kept out");
    Ok(())
}

struct Gated(Gate);

impl Embedder for Gated {
    fn id(&self) -> &str {
        "gated"
    }

    fn embed<'a>(&'a self, texts: &'a [&'a str]) -> BoxFuture<'a, Result<Vec<Vec<f32>>>> {
        Box::pin(async move {
            self.0.pass().await;
            Ok(vec![vec![1.0]; texts.len()])
        })
    }
}

async fn a_memory_that_was_being_embedded_is_not_stored(backend: &Backend) -> Result<()> {
    let gate = Gate::new();
    let sessions = backend.open().await.with_embedder(Gated(gate.clone()));
    let [new, talked, running] = ["a", "b", "c"].map(|id| context(&sessions, "ann", id));
    run(&talked, async |_| Ok(())).await?;
    let (added, copied, ran, erased) = tokio::join!(
        new.memory().add("Likes tea."),
        talked.memory().add_session(),
        run(&running, |ctx| async move { ctx.memory().add("Has a cat.").await.map(drop) }),
        async {
            gate.arrivals(3).await;
            let erased = backend.open().await.delete_user("app", "ann").await;
            gate.open();
            erased
        },
    );
    erased?;
    for error in [added.unwrap_err(), copied.unwrap_err(), ran.unwrap_err()] {
        assert_eq!(error.kind(), ErrorKind::Conflict, "{error}");
    }
    assert_nothing_is_left(&sessions).await
}

async fn writes_that_race_with_an_erasure_leave_nothing(backend: &Backend) -> Result<()> {
    const ANN: Owner<'_> = Owner::User { app: "app", user: "ann" };
    let sessions = backend.open().await;
    let eraser = backend.open().await;
    for _ in 0..3 {
        let gate = Gate::new();
        let write_until_refused = async |kind: u32| -> Result<()> {
            let (id, store) = writer(&sessions, &kind.to_string()).await?;
            for n in 0.. {
                let name = n.to_string();
                match kind % 4 {
                    0 => store.set_state(ANN, &name, Some("1")).await?,
                    1 => store.set_state(Owner::Session(&id), &name, Some("1")).await?,
                    2 => _ = store.add_memories("app", "ann", vec![Memory::new(name)]).await?,
                    _ => _ = store.save_artifact(ANN, "a", "text/plain", "a".into()).await?,
                }
                if n == 0 {
                    gate.note();
                }
                tokio::task::yield_now().await;
            }
            Ok(())
        };
        let (ended, erased) = tokio::join!(join_all((0..8).map(&write_until_refused)), async {
            gate.arrivals(8).await;
            eraser.delete_user("app", "ann").await
        });
        erased?;
        for result in ended {
            assert_eq!(result.unwrap_err().kind(), ErrorKind::Conflict);
        }
        assert_nothing_is_left(&sessions).await?;
    }
    Ok(())
}

#[cfg(feature = "object-store-0-14")]
#[tokio::test]
async fn the_bytes_of_a_refused_artifact_leave_the_object_store() -> Result<()> {
    let backend = Backend::sqlite().await;
    let objects = object_store::local::LocalFileSystem::new_with_prefix(backend.folder()).unwrap();
    let store = haversack_sql::SqlStore::connect(&backend.url).await?;
    let sessions = Sessions::new(store.with_object_store_0_14(objects));
    let (id, fenced) = writer(&sessions, "s").await?;
    sessions.delete_user("app", "ann").await?;

    let saved = fenced.save_artifact(Owner::Session(&id), "a", "text/plain", "a".into()).await;
    assert_eq!(saved.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(backend.folder().join("haversack_artifacts").read_dir().unwrap().count(), 0);
    assert_eq!(backend.tables_with_rows().await, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn the_model_is_told_that_a_memory_without_a_session_is_not_stored() -> Result<()> {
    let stored = context(&Sessions::in_memory(), "ann", "s");
    for (ctx, words) in [(Context::new(()), "but not stored"), (stored, "Remembered.")] {
        let model = ScriptedModel::new().call("remember", json!({ "fact": "Tea." })).text("Noted.");
        let agent = Agent::new("clerk").model(model).tools(tools![ready::remember]);
        let told = agent.run(&ctx, "I like tea.").await?.messages().to_json();
        assert!(told.contains(words), "{told}");
        assert_eq!(ctx.memory().list().await?.len(), 1);
    }
    Ok(())
}

//! A store of the application's own, with only the methods that are required.

use std::sync::Arc;

use haversack::store::{Commit, InMemoryStore, Journal, Owner, SessionInfo, Store, conformance};
use haversack::testing::ScriptedModel;
use haversack::{Agent, BoxFuture, Context, ErrorKind, Result, SessionId, Sessions};
use serde_json::json;

#[derive(Default)]
struct Bare(InMemoryStore);

impl Store for Bare {
    fn load<'a>(&'a self, session: &'a SessionId) -> BoxFuture<'a, Result<Journal>> {
        self.0.load(session)
    }

    fn commit<'a>(&'a self, session: &'a SessionId, commit: Commit) -> BoxFuture<'a, Result<u64>> {
        self.0.commit(session, commit)
    }

    fn list_sessions<'a>(
        &'a self,
        app: &'a str,
        user: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Vec<SessionInfo>>> {
        self.0.list_sessions(app, user)
    }

    fn delete_session<'a>(&'a self, session: &'a SessionId) -> BoxFuture<'a, Result<()>> {
        self.0.delete_session(session)
    }

    fn delete_user<'a>(&'a self, app: &'a str, user: &'a str) -> BoxFuture<'a, Result<()>> {
        self.0.delete_user(app, user)
    }

    fn get_state<'a>(
        &'a self,
        owner: Owner<'a>,
        key: &'a str,
    ) -> BoxFuture<'a, Result<Option<String>>> {
        self.0.get_state(owner, key)
    }

    fn list_state<'a>(&'a self, owner: Owner<'a>) -> BoxFuture<'a, Result<Vec<(String, String)>>> {
        self.0.list_state(owner)
    }

    fn set_state<'a>(
        &'a self,
        owner: Owner<'a>,
        key: &'a str,
        value: Option<&'a str>,
    ) -> BoxFuture<'a, Result<()>> {
        self.0.set_state(owner, key, value)
    }

    fn swap_state<'a>(
        &'a self,
        owner: Owner<'a>,
        key: &'a str,
        expected: Option<&'a str>,
        new: &'a str,
    ) -> BoxFuture<'a, Result<bool>> {
        self.0.swap_state(owner, key, expected, new)
    }
}

#[tokio::test]
async fn it_conforms() -> Result<()> {
    conformance::check(&Bare::default()).await
}

#[tokio::test]
async fn it_forks_and_exports_and_refuses_memories_and_artifacts() -> Result<()> {
    let sessions = Sessions::new(Bare::default());
    let ctx = Context::new(()).with_session(&sessions, "app", "ann", "s");
    Agent::new("clerk").model(ScriptedModel::new().text("Hello.")).run(&ctx, "Hi").await?;
    let fork = sessions.fork(ctx.session(), "t").await?;
    assert_eq!(sessions.history(&fork).await?.len(), 2);
    let export = sessions.export_user("app", "ann").await?;
    assert_eq!([&export["memories"], &export["sessions"][1]["artifacts"]], [&json!([]); 2]);

    for (error, what) in [
        (ctx.memory().add("tea").await.unwrap_err(), "no memories"),
        (ctx.memory().search("tea", 1).await.unwrap_err(), "no memories"),
        (ctx.artifacts().save("a", "text/plain", "a").await.unwrap_err(), "no artifacts"),
    ] {
        assert!(
            error.kind() == ErrorKind::Unsupported && error.message().contains(what),
            "{error}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_pointer_to_a_store_is_that_store() -> Result<()> {
    let boxed: Box<dyn Store> = Box::new(InMemoryStore::new());
    let shared: Arc<dyn Store> = Arc::new(boxed);
    conformance::check(&shared).await?;
    let open = || Context::new(()).with_session(Sessions::new(shared.clone()), "app", "ann", "s");
    open().memory().add("tea").await?;
    open().artifacts().save("a", "text/plain", "a").await?;
    assert_eq!(open().memory().search("tea", 1).await?.len(), 1);
    assert_eq!(open().artifacts().list().await?.len(), 1);
    Ok(())
}

#[test]
fn an_owner_has_the_names_of_its_kind() {
    let id = SessionId::new("app", "", "s");
    let owners = [Owner::App("app"), Owner::User { app: "app", user: "" }, Owner::Session(&id)];
    let names = owners.map(|owner| (owner.kind(), owner.app(), owner.user(), owner.session()));
    let expected = [
        ("app", "app", None, None),
        ("user", "app", Some(""), None),
        ("session", "app", Some(""), Some("s")),
    ];
    assert_eq!(names, expected);
}

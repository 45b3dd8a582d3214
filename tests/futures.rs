//! Every public `async fn` gives a future that is `Send`. Its signature does not say so, so the
//! snapshot of the API cannot see that change. The functions here only have to compile.

#![expect(dead_code, reason = "the compiler is the test")]

use haversack::store::{Store, conformance};
use haversack::{
    Call, CancelToken, Changes, Context, ContextResponse, EmbeddingModel, Pipeline, Prompt,
    Provides, Response, Sessions, StreamResponse, Toolkit,
};
use haversack_mcp::{Accounts, Client, LiveTools, PerUser, Server};
use haversack_sql::contexts::{AgentContext, Capability, Catalog, ProposeCapability, ReadModel};
use haversack_sql::{Database, SqlStore};

macro_rules! send {
    ($($future:expr),* $(,)?) => { $(is_send($future);)* };
}

fn is_send(_: impl Future + Send) {}

fn any<T>() -> T {
    unreachable!()
}

fn calls<F: Send + Sync + 'static, D: ?Sized + Send + Sync + 'static>(ctx: &Context<D>) {
    let call = any::<Call<'static, F, Context<D>>>;
    send!(
        call().messages(),
        call().count_tokens(),
        call().restore(),
        call().stream(),
        call().spawn()
    );
    send!(any::<&haversack::Request>().count_tokens(any(), any()));
    let sessions: &Sessions = any();
    send!(sessions.status(any()), sessions.transcript(any()), sessions.interrupted(""));
    send!(sessions.send(any(), any()), sessions.stop(any()), sessions.shut_down());
    send!(sessions.rewind(any(), ""), sessions.fork_before(any(), "", ""));
    send!(sessions.follow(any(), None).next_event());
    send!(sessions.recent_transcript(any(), 1), sessions.earlier_transcript(any(), any(), 1));
    send!(sessions.list_page("", "", None, 1), sessions.list_all_page("", None, 1));
    send!(sessions.submit(any(), ""), sessions.submitted(""), sessions.assignment(any()));
    let agent: &haversack::Agent<D, F> = any();
    send!(agent.submit(sessions, any(), "", ""), agent.advance(ctx, 1, any()));
    send!(sessions.give_up(any(), any()), ctx.run().load_messages());
    send!(any::<Prompt<'static, F, Context<D>>>().messages());

    let mut stream: StreamResponse<F, Context<D>> = any();
    send!(stream.next_event(), stream.next_partial(), stream.finish());
    let (plain, response): (Response<F>, ContextResponse<D, F>) = any();
    send!(plain.execute_tool(any()), plain.execute_tools());
    send!(response.execute_tool(ctx, any()), response.execute_tools(ctx));

    send!(any::<&Toolkit<D>>().execution(ctx, any()).into_future());
    send!(any::<&Toolkit<D>>().execute(ctx, any()), any::<&Pipeline<D, F>>().run(ctx));
    send!(any::<&CancelToken>().cancelled(), any::<&mut Changes<String>>().next());
    send!(any::<&EmbeddingModel>().embed_with_usage(any()));
    #[cfg(feature = "local")]
    send!(any::<&haversack::local::Local>().prepare(""));
}

fn hooks<D: ?Sized + Send + Sync + 'static>(ctx: &Context<D>, hook: &impl haversack::Hook<D>) {
    send!(hook.user_message(ctx, any()), hook.stream_chunk(ctx, any()), hook.run_end(ctx, any()));
    send!(hook.after_model(ctx, any()), hook.after_step(ctx, any()));
    send!(hook.before_tool(ctx, any()), hook.after_tool(ctx, any()), hook.missing_tool(ctx, any()));
    send!(hook.before_compaction(ctx, any()), hook.after_compaction(ctx, any()));
    send!(hook.before_handoff(ctx, any()));
}

fn sessions<D: ?Sized + Send + Sync + 'static>(ctx: &Context<D>, sessions: &Sessions) {
    let state = || ctx.state();
    send!(state().entries(), state().get::<u8>(""), state().remove(""), state().set("", 1));
    send!(state().update("", |_| 1));

    let files = || ctx.artifacts();
    send!(files().delete(""), files().list(), files().load(""), files().load_version("", 1));
    send!(files().save("", "", ""), files().versions(""));

    let memory = || ctx.memory();
    send!(memory().add(""), memory().add_all([""]), memory().add_history(any()));
    send!(memory().add_session(), memory().forget(""), memory().forget_all(), memory().list());
    send!(memory().reembed(), memory().search("", 1));

    send!(sessions.delete(any()), sessions.delete_user("", ""), sessions.export(any()));
    send!(sessions.export_user("", ""), sessions.fork(any(), ""), sessions.history(any()));
    send!(sessions.waiting(""), sessions.delete_app(""), sessions.delete_budgets(""));
    let budget: &haversack::Budget = any();
    send!(budget.balance(), budget.delete(), sessions.cost(any()));
    send!(sessions.list("", ""), sessions.list_all(""), conformance::check(any::<&dyn Store>()));
}

fn databases<T: ReadModel, D: Provides<T::Deps>>(ctx: &Context<D>, deps: &T::Deps) {
    send!(Database::connect(""), any::<&Database>().close());
    send!(SqlStore::connect(""), SqlStore::new(any::<Database>()));

    let catalog: &Catalog = any();
    send!(Catalog::open(any::<Database>()), catalog.latest(""), catalog.pinned("", 1));
    send!(catalog.register(any::<haversack_sql::contexts::Statement>()), catalog.versions(""));

    let context: &AgentContext<T> = any();
    send!(context.drop_index(), context.evidence(deps, ""), context.index());
    send!(context.index_with_progress(|_| ()), context.load(ctx, any()));
    send!(context.index_row("", 1));
    let queue: &haversack_sql::contexts::ReviewerQueue = any();
    send!(queue.apply(""), queue.approve("", ""), queue.reject("", ""), queue.evidence_of(""));
    send!(queue.proposal(""), queue.proposals(any()));
    use haversack_sql::contexts::Retention;
    let retention: &Retention = any();
    send!(Retention::open(any::<Database>()), retention.erase(any()), retention.expire(any()));
    send!(any::<&Capability<T>>().call_json(ctx, any()));

    let propose: &ProposeCapability<T> = any();
    send!(propose.apply(deps, ""), propose.approve(deps, "", ""), propose.call_json(ctx, any()));
    send!(propose.proposal(deps, ""), propose.proposals(deps, any()), propose.reject(deps, "", ""));
}

fn mcp<D: ?Sized + Send + Sync + 'static>(ctx: &Context<D>, server: &Server<D>) {
    send!(any::<&Client>().close(), server.serve_stdio(any::<Context<D>>));
    send!(server.respond(ctx, any::<http::Request<axum::body::Body>>()));
    let client = any::<&Client>();
    send!(
        client.changes(),
        any::<&mut haversack_mcp::Changes>().next(),
        any::<&haversack_mcp::Config>().tools()
    );
    send!(client.resources(), client.resource_templates(), client.read(""));
    send!(client.prompts(), client.prompt("", &[]));
    let users = any::<&PerUser<D>>();
    send!(users.client(ctx), users.tools().of(ctx), any::<&LiveTools<PerUser<D>>>().current(ctx));
    let live = any::<&LiveTools>();
    send!(live.current(), haversack::Hook::before_model(live, ctx, any()));
    let accounts = any::<&Accounts>();
    send!(accounts.client(""), accounts.begin_sign_in(""), accounts.finish_sign_in("", ""));
    send!(accounts.sign_out(""));
}

fn front_ends<D: ?Sized + Send + Sync + 'static>(chat: &haversack_web::Chat<D>) {
    let request = any::<http::Request<axum::body::Body>>;
    send!(chat.ai_sdk(request(), |_| any()), chat.ag_ui(request(), |_| any()));
}

#[test]
fn every_async_function_of_the_snapshot_is_named_here() {
    let snapshots = [
        include_str!("api/haversack.txt"),
        include_str!("api/haversack_local.txt"),
        include_str!("api/haversack_mcp.txt"),
        include_str!("api/haversack_sql.txt"),
        include_str!("api/haversack_web.txt"),
        include_str!("api/haversack_wire.txt"),
    ];
    let lines = snapshots.iter().flat_map(|snapshot| snapshot.lines());
    let functions: Vec<_> = lines.filter_map(|line| line.strip_prefix("pub async fn ")).collect();
    assert!(!functions.is_empty());
    for function in functions {
        let mut depth = 0;
        let outside_generics = |letter: &char| {
            depth += i32::from(*letter == '<') - i32::from(*letter == '>');
            depth == 0 && *letter != '>'
        };
        let path = function.split('(').next().unwrap();
        let path: String = path.chars().filter(outside_generics).collect();
        let name = path.rsplit("::").next().unwrap();
        let is_named = |end| include_str!("futures.rs").contains(&format!("{name}{end}"));
        // `Tool::call` and `HttpClient::send` are declared `Send`.
        assert!(matches!(name, "call" | "send") || is_named("(") || is_named("::<"), "{path}");
    }
}

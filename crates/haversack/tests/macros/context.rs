//! How a tool gets its context, and `#[derive(Deps)]`.

use std::collections::HashSet;
use std::sync::Arc;

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Context, Deps, Shared, ToolCall, ToolStatus, Toolkit, call, tool, tools};
use serde_json::json;

use crate::support::{run_all, saying, texts};

struct User(&'static str);
struct Db(u32);
type Ctx = Context<User>;

fn user() -> Context<User> {
    Context::new(User("u1"))
}

#[tool]
fn by_value(ctx: Context<User>) -> &'static str {
    ctx.deps.0
}

#[tool]
async fn by_reference(whoever: &haversack::Context<User>) -> &str {
    whoever.deps.0
}

#[tool]
fn by_alias(ctx: &Ctx) -> &'static str {
    ctx.deps.0
}

#[tool]
fn by_pattern(Context { deps, .. }: Context<User>) -> &'static str {
    deps.0
}

#[tool]
fn call_id(ctx: Context) -> Option<String> {
    ctx.call_id().map(str::to_owned)
}

#[tool]
fn count(ctx: Context<Db>) -> u32 {
    ctx.deps.0
}

#[tokio::test]
async fn a_leading_context_is_injected_and_is_not_in_the_schema() {
    let tools = tools![by_value, by_reference, by_alias, by_pattern];
    for definition in Toolkit::<User>::definitions(&tools) {
        assert_eq!(definition.schema().as_value()["properties"], json!({}));
    }
    let calls =
        ["by_value", "by_reference", "by_alias", "by_pattern"].map(|name| (name, json!({})));
    assert_eq!(texts(&run_all(&user(), tools, &calls).await), ["u1"; 4]);
}

#[tokio::test]
async fn the_model_cannot_supply_the_context() {
    let outputs = run_all(&user(), tools![by_value], &[("by_value", json!({"ctx": "u2"}))]).await;
    assert_eq!(outputs[0].status(), ToolStatus::Failed);
    assert!(outputs[0].text().contains("ctx"), "{outputs:?}");
}

#[tokio::test]
async fn plain_data_may_be_called_ctx() {
    #[tool]
    fn quote(ctx: &str) -> String {
        format!("> {ctx}")
    }
    #[tool]
    fn passages(ctx: &[String]) -> usize {
        ctx.len()
    }
    let calls = [("quote", json!({"ctx": "earlier"})), ("passages", json!({"ctx": ["a"]}))];
    assert_eq!(texts(&run_all(&user(), tools![quote, passages], &calls).await), ["> earlier", "1"]);
}

#[tokio::test]
async fn the_function_stays_callable_as_written() {
    assert_eq!(by_value(user()), "u1");
    assert_eq!(by_reference(&user()).await, "u1");
    assert_eq!(call_id(Context::new(())), None);
}

#[tokio::test]
async fn call_ids_differ_even_if_the_provider_omits_or_repeats_them() {
    #[tool]
    fn own_id(ctx: Context, _again: Option<bool>) -> Option<String> {
        ctx.call_id().map(str::to_owned)
    }
    // A call that repeats both the id and the arguments is a copy, and runs once.
    let calls =
        [("", "{}"), ("", "{}"), ("same", r#"{"again": false}"#), ("same", r#"{"again": true}"#)];
    let add = |reply: ScriptedReply, (id, json)| reply.part(ToolCall::new(id, "own_id", json));
    let reply = calls.into_iter().fold(ScriptedReply::new(), add);
    let script = ScriptedModel::new().reply(reply.clone()).reply(reply);
    let ctx = user();

    let first = script.model().context_call(&ctx, "Go").tools(tools![own_id]).await.unwrap();
    let earlier = first.execute_tools(&ctx).await;
    let later = first.resume(&ctx, &earlier).await.unwrap().execute_tools(&ctx).await;

    let outputs = || earlier.iter().chain(&later);
    assert!(outputs().all(|output| output.text() == output.call().id()));
    assert_eq!(outputs().map(|output| output.text()).collect::<HashSet<_>>().len(), 8);
}

trait Mailer: Send + Sync {
    fn send(&self, text: &str);
}

#[derive(Default)]
struct Outbox(Shared<Vec<String>>);

impl Mailer for Outbox {
    fn send(&self, text: &str) {
        self.0.update(|sent| sent.push(text.to_owned()));
    }
}

#[tool]
fn notify(ctx: Context<dyn Mailer>, text: &str) {
    ctx.deps.send(text);
}

#[derive(Deps)]
struct App {
    #[provide]
    user: User,
    #[provide(Db)]
    db: Arc<Db>,
    #[provide(Outbox, dyn Mailer)]
    outbox: Outbox,
    region: &'static str,
}

fn app(name: &'static str) -> Context<App> {
    let user = User(name);
    let db = Arc::new(Db(3));
    Context::new(App { user, db, outbox: Outbox::default(), region: "eu" })
}

#[tokio::test]
async fn each_tool_sees_its_part_of_a_wrapper() {
    #[tool]
    fn region(ctx: Context<App>) -> &'static str {
        ctx.deps.region
    }
    let ctx = app("u1");
    let calls = [
        ("by_value", json!({})),
        ("count", json!({})),
        ("region", json!({})),
        ("notify", json!({"text": "Hello"})),
    ];
    let outputs = run_all(&ctx, tools![by_value, count, region, notify], &calls).await;
    assert_eq!(texts(&outputs), ["u1", "3", "eu", "null"]);
    assert_eq!(ctx.deps.outbox.0.get(), ["Hello"]);
}

#[tokio::test]
async fn a_trait_is_provided_by_a_generic_field_a_pointer_or_the_whole() {
    #[derive(Deps)]
    struct Generic<M: Mailer + 'static>(#[provide(dyn Mailer)] M);
    #[derive(Deps)]
    struct Pointer(#[provide(dyn Mailer)] Arc<dyn Mailer>);

    let call = [("notify", json!({"text": "Hello"}))];
    let generic = Context::new(Generic(Outbox::default()));
    run_all(&generic, tools![notify], &call).await;
    assert_eq!(generic.deps.0.0.get(), ["Hello"]);

    let outbox = Arc::new(Outbox::default());
    run_all(&Context::new(Pointer(outbox.clone())), tools![notify], &call).await;
    run_all(&Context::<dyn Mailer>::from_arc(outbox.clone()), tools![notify], &call).await;
    assert_eq!(outbox.0.get(), ["Hello", "Hello"]);
}

#[tokio::test]
async fn a_generic_wrapper_needs_no_bounds_for_the_derive() {
    #[derive(Deps)]
    struct With<T> {
        #[provide]
        db: Db,
        _other: T,
    }
    let ctx = Context::new(With { db: Db(5), _other: 'x' });
    assert_eq!(texts(&run_all(&ctx, tools![count], &[("count", json!({}))]).await), ["5"]);
}

#[tokio::test]
async fn a_toolkit_for_a_part_is_widened_to_the_wrapper() {
    let of_db: Toolkit<Db> = tools![count];
    let calls = [("count", json!({})), ("by_value", json!({}))];
    let outputs = run_all(&app("u1"), tools![by_value, ..of_db.widen()], &calls).await;
    assert_eq!(texts(&outputs), ["3", "u1"]);
}

#[tokio::test]
async fn a_prompt_for_a_part_is_given_that_part() {
    #[call]
    fn greet(ctx: Context<User>) -> String {
        format!("I am {}.", ctx.deps.0)
    }
    let ctx = app("u1").with_model(saying("Hello"));
    let response = greet(&ctx.part()).await.unwrap();
    assert_eq!(response.messages().get(0).unwrap().text(), "I am u1.");
}

#[tokio::test]
async fn a_tool_added_from_a_part_sees_the_deps_that_later_run_it() {
    #[tool]
    fn unlock(ctx: Context<User>) {
        ctx.run().add_tool(by_value {});
    }
    let script = ScriptedModel::new().call("unlock", json!({})).call("by_value", json!({}));
    let ctx = app("u1");
    let first = script.model().context_call(&ctx, "Go").tools(tools![unlock]).await.unwrap();
    let second = first.resume(&ctx, first.execute_tools(&ctx).await).await.unwrap();
    assert_eq!(texts(&second.execute_tools(&app("u2")).await), ["u2"]);
}

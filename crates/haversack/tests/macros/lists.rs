//! `tools![…]`, and the tools that are not functions: methods, structs and closures.

use std::sync::Arc;

use haversack::{
    Arguments, Content, Context, ErrorKind, FnTool, Media, PartKind, Schema, Shared, Tool,
    ToolDefinition, ToolError, Toolkit, tool, toolbox, tools,
};
use serde_json::{Value, json};

use crate::support::{failure, run, run_all, saying, success, texts};

struct User(&'static str);

mod search {
    #[haversack::tool]
    pub(crate) fn search() {}

    #[haversack::tool]
    pub(crate) fn browse() {}
}

use search::browse;

#[derive(Default)]
struct Calendar {
    events: Shared<Vec<String>>,
}

#[toolbox]
impl Calendar {
    const HOUR: u8 = 9;

    /// Add an event.
    #[cfg(test)]
    #[tool]
    fn add(&self, ctx: &Context<User>, title: &str, #[default(Self::HOUR)] hour: u8) {
        self.events.update(|all| all.push(format!("{title} at {hour} for {}", ctx.deps.0)));
    }

    #[haversack::tool(name = "count_events")]
    async fn count(self: Arc<Self>) -> usize {
        self.len()
    }

    #[tool]
    fn zone() -> &'static str {
        "UTC"
    }

    #[cfg(not(test))]
    #[tool]
    fn absent(&self, _: Context<NoSuchType>) {}

    fn len(&self) -> usize {
        self.events.get().len()
    }
}

struct WhoAmI;

impl Tool<User> for WhoAmI {
    fn definition(&self) -> ToolDefinition {
        ToolDefinition::new("who_am_i", "Names the user.", Schema::empty())
    }

    async fn call(&self, ctx: Context<User>, _: Arguments) -> Result<Content, ToolError> {
        Ok(ctx.deps.0.into())
    }
}

fn named<D: Send + Sync + 'static>(name: &str) -> FnTool<D> {
    let definition = ToolDefinition::new(name, "", Schema::empty());
    FnTool::from_definition(definition, |_, _: Value| async { Ok(()) })
}

fn names<D: Send + Sync + 'static>(tools: &Toolkit<D>) -> Vec<&str> {
    tools.definitions().map(ToolDefinition::name).collect()
}

#[test]
fn a_list_keeps_the_order_of_paths_values_and_splices() {
    let one = named("one");
    let kit: Toolkit<User> = tools![named("kit")];
    let tools: Toolkit<User> = tools![
        search::search,
        browse,
        WhoAmI,
        ..one,
        ..&kit,
        ..["a", "b"].map(named),
        ..false.then(|| named("never")),
        ..Calendar::default(),
    ];
    let expected =
        ["search", "browse", "who_am_i", "one", "kit", "a", "b", "add", "count_events", "zone"];
    assert_eq!(names(&tools), expected);
    assert!(Toolkit::<User>::is_empty(&tools![]));
}

#[tokio::test]
async fn a_clash_that_shows_only_at_run_time_fails_before_anything_is_sent() {
    let script = saying("Done");
    for (name, complaint) in [("browse", "two tools"), ("look up", "not a tool name")] {
        let error = script.model().call("Go").tools(tools![browse, named(name)]).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
        assert!(error.message().contains(name) && error.message().contains(complaint), "{error}");
    }
    assert!(script.requests().is_empty());
}

#[tokio::test]
async fn methods_share_their_value_and_get_the_context() {
    let ctx = Context::new(User("u1"));
    let calendar = Arc::new(Calendar::default());
    let tools: Toolkit<User> = tools![..calendar.clone()];
    assert_eq!(tools.definitions().next().unwrap().description(), "Add an event.");

    run_all(&ctx, tools.clone(), &[("add", json!({"title": "Tea"}))]).await;
    calendar.add(&ctx, "Lunch", 12);
    assert_eq!(calendar.events.get(), ["Tea at 9 for u1", "Lunch at 12 for u1"]);
    let outputs = run_all(&ctx, tools, &[("count_events", json!({})), ("zone", json!({}))]).await;
    assert_eq!(texts(&outputs), ["2", "UTC"]);
}

#[tokio::test]
async fn a_toolbox_may_be_generic() {
    struct Shelf<T>(Vec<T>);
    #[toolbox]
    impl<T: serde::Serialize> Shelf<T> {
        #[tool]
        fn get(&self, index: usize) -> Option<&T> {
            self.0.get(index)
        }
    }
    let tools = tools![..Shelf(vec![4, 5])];
    let outputs = run_all(&Context::new(()), tools, &[("get", json!({"index": 1}))]).await;
    assert_eq!(texts(&outputs), ["5"]);
}

#[tokio::test]
async fn a_struct_is_a_tool_by_hand() {
    let outputs =
        run_all(&Context::new(User("u1")), tools![WhoAmI], &[("who_am_i", json!({}))]).await;
    assert_eq!(texts(&outputs), ["u1"]);
}

#[tokio::test]
async fn a_closure_is_a_tool_with_the_schema_of_a_type() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Greeting {
        #[schemars(length(min = 1))]
        word: String,
    }
    let mark = '!';
    let greet = FnTool::new("greet", "", move |ctx: Context<User>, with: Greeting| async move {
        Ok(format!("{} {}{mark}", with.word, ctx.deps.0))
    });
    let calls = ["Hello", ""].map(|word| ("greet", json!({"word": word})));
    let outputs = run_all(&Context::new(User("u1")), tools![..greet], &calls).await;
    assert_eq!(outputs[0].text(), "Hello u1!");
    assert!(outputs[1].result().is_error() && outputs[1].text().contains("word"));
}

#[tokio::test]
async fn a_name_and_a_json_schema_make_a_tool() {
    let schema = json!({"type": "object", "properties": {"n": {"maximum": 3}}, "required": ["n"]});
    let definition = ToolDefinition::new("echo", "", Schema::new(schema).unwrap());
    let echo = FnTool::from_definition(definition, |_, arguments: Value| async { Ok(arguments) });
    assert_eq!(success(echo.clone(), json!({"n": 3})).await, r#"{"n":3}"#);
    assert!(failure(echo, json!({"n": 4})).await.contains("`n`"));
}

#[tokio::test]
async fn a_closure_returns_images_as_a_function_does() {
    let covers = FnTool::new("covers", "", |_, _: serde_json::Map<String, Value>| async {
        Ok(vec![Media::new("image/png", b"pixels")])
    });
    let output = run(covers, json!({})).await;
    assert!(matches!(output.result().content()[0].kind(), PartKind::Media(_)), "{output:?}");
}

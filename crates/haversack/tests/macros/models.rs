//! Which model answers a call, and with which parameters.

use haversack::testing::ScriptedModel;
use haversack::{Context, ErrorKind, Model, Params, Providers, Thinking, ToolChoice, call};

use crate::support::saying;

/// A context in which `openai/…` is the script.
fn standing_in(script: &ScriptedModel) -> Context {
    Context::new(()).with_providers(Providers::new().with("openai", script.clone()))
}

#[call("openai/gpt-5-mini", temperature = 0, max_tokens = 100)]
fn ask(ctx: Context) -> &'static str {
    "Hello"
}

#[tokio::test]
async fn the_call_comes_before_the_context_and_the_context_before_the_attribute() {
    let script = saying("attribute");
    let ctx = standing_in(&script);
    assert_eq!(ask(&ctx).await.unwrap().text(), "attribute");
    assert_eq!(&*script.requests()[0].model, "gpt-5-mini");

    let ctx = ctx.with_model(saying("context"));
    assert_eq!(ask(&ctx).await.unwrap().text(), "context");
    let response = ask(&ctx).model(saying("call")).await.unwrap();
    assert_eq!(response.text(), "call");
    assert_eq!(response.resume(&ctx, "Again").await.unwrap().text(), "call");
}

#[tokio::test]
async fn the_model_is_any_expression() {
    const SMALL: &str = "openai/small";
    #[call(SMALL)]
    fn constant(ctx: Context) -> &'static str {
        "Hello"
    }
    #[call(Model::new("openai/tuned").temperature(0.5))]
    fn built(ctx: Context) -> &'static str {
        "Hello"
    }
    #[call(model = format!("openai/{size}"), max_tokens = words * 2)]
    fn from_arguments(ctx: Context, size: String, words: u32) -> String {
        format!("A {size} story in {words} words")
    }
    #[call(&*ctx.deps)]
    fn from_deps(ctx: Context<Model>) -> &'static str {
        "Hello"
    }
    let script = saying("Hi");
    let ctx = standing_in(&script);
    constant(&ctx).await.unwrap();
    built(&ctx).await.unwrap();
    from_arguments(&ctx, "large".into(), 20).await.unwrap();
    from_deps(&ctx.with_deps(Model::new("openai/own"))).await.unwrap();

    let requests = script.requests();
    let models: Vec<_> = requests.iter().map(|request| &*request.model).collect();
    assert_eq!(models, ["small", "tuned", "large", "own"]);
    assert_eq!(requests[1].params, Params::new().temperature(0.5));
    assert_eq!(requests[2].params, Params::new().max_tokens(40));
}

#[tokio::test]
async fn every_parameter_is_an_option() {
    #[call(
        temperature = 0.2, max_tokens = 1, top_p = 1, top_k = 2, seed = -3, stop = "END",
        frequency_penalty = -1, presence_penalty = 0.5, thinking = Thinking::Low,
        tool_choice = ToolChoice::None, parallel_tool_calls = false, web_search, cache = false,
    )]
    fn all() -> &'static str {
        "Hello"
    }
    #[call(params = Params::new().seed(1).top_k(1), top_k = 2, stop = ["a", "b"])]
    fn layered() -> &'static str {
        "Hello"
    }
    let script = saying("Hi");
    all().model(&script).await.unwrap();
    layered().model(&script).await.unwrap();

    let sampling = Params::new().temperature(0.2).top_p(1.0).top_k(2).seed(-3);
    let penalties = sampling.frequency_penalty(-1.0).presence_penalty(0.5);
    let length = penalties.max_tokens(1).stop(["END"]).thinking(Thinking::Low);
    let tools = length.tool_choice(ToolChoice::None).parallel_tool_calls(false).web_search(true);
    assert_eq!(script.requests()[0].params, tools.cache(false));
    assert_eq!(script.requests()[1].params, Params::new().seed(1).top_k(2).stop(["a", "b"]));
}

#[tokio::test]
async fn parameters_are_overruled_one_by_one() {
    let script = saying("Hi");
    let ctx = Context::new(()).with_model(script.model().temperature(0.5));
    ask(&ctx).await.unwrap();
    ask(&ctx).params(Params::new().temperature(1.0)).await.unwrap();
    assert_eq!(script.requests()[0].params, Params::new().temperature(0.5).max_tokens(100));
    assert_eq!(script.requests()[1].params, Params::new().temperature(1.0).max_tokens(100));
}

#[tokio::test]
async fn a_call_with_no_model_anywhere_says_how_to_give_one() {
    #[call]
    fn orphan() -> &'static str {
        "Hello"
    }
    let error = orphan().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    assert!(error.message().contains("with_model"), "{error}");
}

/// Runs [`print_model_from_env`] in a process that has only these variables.
fn choice(variables: &[(&str, &str)]) -> String {
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "models::print_model_from_env", "--ignored", "--nocapture"])
        .env_clear()
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    String::from_utf8(output.stderr).unwrap().trim().to_owned()
}

#[test]
#[ignore = "the other half of `from_env_takes_the_named_model_then_a_key`, which runs it"]
fn print_model_from_env() {
    eprintln!(
        "{}",
        Model::from_env().map_or_else(|error| error.to_string(), |model| model.to_string())
    );
}

#[test]
fn from_env_takes_the_named_model_then_a_key() {
    let named = ("HAVERSACK_MODEL", "ollama/llama3.2");
    let anthropic = ("ANTHROPIC_API_KEY", "k");
    assert_eq!(choice(&[named, anthropic]), "ollama/llama3.2");
    assert!(
        choice(&[anthropic, ("HAVERSACK_MODEL", ""), ("OPENAI_API_KEY", "")])
            .starts_with("anthropic/")
    );
    assert!(choice(&[anthropic, ("OPENAI_API_KEY", "k")]).starts_with("openai/"));

    let last_resort = choice(&[]);
    if cfg!(feature = "local") {
        assert_eq!(last_resort, "local/default");
    } else {
        let remedies = ["HAVERSACK_MODEL", "OPENAI_API_KEY", "`local`"];
        assert!(remedies.iter().all(|remedy| last_resort.contains(remedy)), "{last_resort}");
    }
}

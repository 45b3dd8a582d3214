//! Trying another model.

use haversack::{ErrorKind, Params, Protocol, Thinking, ToolChoice};
use haversack_testkit::counter::{COUNT, Counter, counting};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Server};
use serde_json::json;

use crate::{model_at, quick_retries};

#[tokio::test]
async fn another_provider_takes_over_in_the_middle_of_a_loop() {
    for (first, second) in Wire::all().zip(Wire::all().skip(2).chain(Wire::all())) {
        let failing = Server::new([first.reply("", &[COUNT]), Answer::new(503, "")]);
        let spare = Server::new([second.text("One.")]);
        let model = first.model(&failing).retry(quick_retries()).header("x-first", "only");
        let model = model.fallback(second.model(&spare).api_key("other"));
        let ctx = Counter::context();
        let response = first.send(counting(&model, &ctx).run_tools()).await.unwrap();
        assert_eq!((response.text(), ctx.deps.runs()), ("One.", 1), "{first:?}");
        assert_eq!(failing.requests().len(), 4, "the retries come first");
        let [taken_over] = &spare.requests()[..] else { panic!("one request") };
        assert!(taken_over.body.contains("run 1"));
        assert!(taken_over.headers.iter().any(|(_, value)| value.ends_with("other")));
        assert_eq!(taken_over.header("x-first"), None);
    }
}

#[tokio::test]
async fn fallbacks_go_in_order_inherit_parameters_and_all_show_in_the_error() {
    let server = Server::with(|request, _| {
        Answer::new(500, format!("{} is down", request.json()["model"].as_str().unwrap()))
    });
    let at = |id| model_at(id, &server);
    let model = at("vllm/a").temperature(0.5).max_tokens(1);
    let model =
        model.fallback(at("vllm/b").max_tokens(2).fallback(at("vllm/c"))).fallback(at("vllm/d"));
    let error = model.call("Hi").await.unwrap_err();

    let bodies = server.requests().into_iter().map(|request| request.json());
    let sent: Vec<_> = bodies
        .map(|body| format!("{} {} {}", body["model"], body["temperature"], body["max_tokens"]))
        .collect();
    assert_eq!(sent, [r#""a" 0.5 1"#, r#""b" 0.5 2"#, r#""c" 0.5 1"#, r#""d" 0.5 1"#]);
    assert_eq!(error.message(), "d is down");
    let shown = format!("{error:?}");
    assert!(
        ["a is down", "b is down", "c is down"].iter().all(|why| shown.contains(why)),
        "{shown}"
    );
}

#[tokio::test]
async fn no_fallback_repeats_a_stream_or_hides_a_mistake() {
    let wire = Wire { protocol: Protocol::OpenAiChat, stream: true };
    let cut = Server::new([Answer::events(&wire.pieces("Hel lo", &[])[..1])]);
    let spare = Server::new([wire.text("Hello")]);
    for (model, kind) in
        [(wire.model(&cut), ErrorKind::CutStream), (model_at("opnai/m", &cut), ErrorKind::Config)]
    {
        let error = wire.send(model.fallback(wire.model(&spare)).call("Hi")).await.unwrap_err();
        assert_eq!(error.kind(), kind);
    }
    assert_eq!(spare.connections(), 0);
}

#[tokio::test]
async fn a_fallback_goes_without_the_inherited_parameters_that_it_cannot_take() {
    let down = Server::new([Answer::new(503, "")]);
    let params = Params::new().temperature(0.2).top_k(5).seed(7).max_tokens(500);
    let first = model_at("vllm/m", &down).params(params);
    for (id, protocol) in [
        ("anthropic/claude-opus-5-5", Protocol::Anthropic),
        ("deepseek/deepseek-flash", Protocol::OpenAiChat),
    ] {
        let spare = Server::new([Wire { protocol, stream: false }.text("Hello")]);
        let model = first.clone().fallback(model_at(id, &spare));
        let params = Params::new().tool_choice(ToolChoice::Required);
        let response = counting(&model, &Counter::context()).params(params).await.unwrap();
        assert_eq!(response.text(), "Hello");
        let [request] = &spare.requests()[..] else { panic!("one request") };
        let body = request.json();
        assert_eq!(body["max_tokens"], 500);
        for name in ["temperature", "top_k", "seed", "tool_choice"] {
            assert_eq!(body.get(name), None, "{id}");
        }

        let own = first.clone().fallback(model_at(id, &spare).temperature(0.2));
        assert_eq!(own.call("Hi").await.unwrap_err().kind(), ErrorKind::Unsupported, "{id}");
    }
    let spare = Server::new([Wire { protocol: Protocol::Anthropic, stream: false }.text("Hello")]);
    let model =
        first.thinking(Thinking::Off).fallback(model_at("anthropic/claude-opus-5-5", &spare));
    assert_eq!(model.call("Hi").await.unwrap().text(), "Hello");
}

#[tokio::test]
async fn so_it_does_if_only_its_server_knows() {
    let down = Server::new([Answer::new(503, "")]);
    let spare = Server::with(|request, _| {
        let refusal = |message: &str| Answer::json(json!({"error": message})).status(400);
        match request.json() {
            body if body.get("top_p").is_some() => refusal("Unsupported parameter: 'top_p'"),
            body if body["model"] == "other" => refusal("The model is on top of nothing"),
            _ => Wire::CHAT.text("Hello"),
        }
    });
    let first = model_at("vllm/m", &down).params(Params::new().temperature(0.5).top_p(0.5));
    first.clone().fallback(model_at("vllm/new", &spare)).call("Hi").await.unwrap();
    assert_eq!(spare.requests()[1].json()["temperature"], 0.5);
    let error = first.fallback(model_at("vllm/other", &spare)).call("Hi").await.unwrap_err();
    assert_eq!((error.kind(), spare.requests().len()), (ErrorKind::BadRequest, 4));
}

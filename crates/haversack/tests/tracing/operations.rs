//! What is there for those who run a service: conversations, costs, links and metrics.

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{
    Agent, Connection, Context, EmbeddingModel, Error, ErrorKind, Message, Price, Sessions, Usd,
    tool, tools,
};
use haversack_testkit::server::{Answer, Server};
use opentelemetry::KeyValue;
use opentelemetry_sdk::metrics::data::{AggregatedMetrics, MetricData};
use serde_json::json;
use tracing::level_filters::LevelFilter;

use crate::recorder::{Recorder, assert_attributes, attribute, tree};

/// Recall something.
#[tool]
async fn recall(ctx: Context) -> haversack::Result<usize> {
    Ok(ctx.memory().search("tea", 1).await?.len())
}

fn sessions_with_embedder(server: &Server) -> Sessions {
    let connection = Connection::new().base_url(server.url()).api_key("key");
    let embedder = EmbeddingModel::new("openai/text-embedding-3-small").connection(connection);
    Sessions::in_memory().with_embedder(embedder)
}

fn vectors() -> Answer {
    Answer::json(
        json!({"data": [{"index": 0, "embedding": [1.0, 0.0]}], "usage": {"prompt_tokens": 50}}),
    )
}

/// A reply that costs a cent.
fn paid(reply: ScriptedReply) -> ScriptedReply {
    reply.usage(100, 1000)
}

fn agent(name: &str, script: &ScriptedModel) -> Agent {
    let price = Price::per_million(Usd::ZERO, Usd::dollars(10));
    Agent::new(name).description("Helps.").model(script.model().price(price))
}

#[tokio::test]
async fn every_span_has_its_conversation_and_what_is_paid_for_has_its_cost() {
    let recorder = Recorder::new();
    let server = Server::new([vectors()]);
    let script = ScriptedModel::new()
        .reply(paid(ScriptedReply::new().call("expert", json!({"task": "Think."}))))
        .reply(paid(ScriptedReply::new().call("recall", json!({}))))
        .reply(paid(ScriptedReply::new().text("Tea.")))
        .reply(paid(ScriptedReply::new().text("Tea.")));
    let expert = agent("expert", &script).tools(tools![recall]).into_tool();
    let ctx =
        Context::new(()).with_session(sessions_with_embedder(&server), "shop", "ann", "chat-7");
    agent("desk", &script).tools(tools![..vec![expert]]).run(&ctx, "Drink?").await.unwrap();

    let spans = recorder.take();
    let lines = tree(&spans);
    assert_eq!(lines[3], "    invoke_agent expert");
    assert_eq!(lines[6], "        embeddings text-embedding-3-small");
    for span in &spans {
        assert_attributes!(span, {"gen_ai.conversation.id": "chat-7"});
    }
    assert_attributes!(spans[0], {"gen_ai.usage.cost": 0.040_001});
    assert_attributes!(spans[1], {"gen_ai.usage.cost": 0.01});
    assert_attributes!(spans[3], {"gen_ai.usage.cost": 0.020_001});
    assert_attributes!(spans[6], {
        "gen_ai.operation.name": "embeddings",
        "gen_ai.provider.name": "openai",
        "gen_ai.embeddings.dimension.count": 2,
        "gen_ai.usage.input_tokens": 50,
        "gen_ai.usage.cost": 0.000_001,
        "server.address": "127.0.0.1",
    });
}

#[tokio::test]
async fn an_unknown_cost_is_left_out_and_a_failed_embedding_is_marked() {
    let recorder = Recorder::new();
    let wire = haversack_testkit::replies::Wire::CHAT;
    let server = Server::new([wire.text("Tea."), Answer::new(401, "Who are you?")]);
    wire.model(&server).call("Drink?").run_tools().await.unwrap();
    let ctx = Context::new(()).with_session(sessions_with_embedder(&server), "shop", "ann", "1");
    ctx.memory().add("Likes tea.").await.unwrap_err();
    let spans = recorder.take();
    assert!(spans.iter().all(|span| attribute(span, "gen_ai.usage.cost").is_none()));
    assert_attributes!(spans[2], {"error.type": "Auth", "gen_ai.conversation.id": "1"});
}

#[tokio::test]
async fn a_summary_is_under_the_span_of_its_compaction() {
    let recorder = Recorder::new();
    let script = ScriptedModel::from_fn(|_| paid(ScriptedReply::new().text("Tea.")));
    let turn = |_| {
        [
            Message::user("Tell me more. ".repeat(100)),
            Message::assistant("There is more. ".repeat(100)),
        ]
    };
    let history = Vec::from_iter((0..12).flat_map(turn).chain([Message::user("And now?")]));
    let ctx = Context::new(()).with_session(Sessions::in_memory(), "shop", "ann", "chat-7");
    Agent::new("desk").model(script.model().context_window(8000)).run(&ctx, history).await.unwrap();
    let spans = recorder.take();
    let lines = tree(&spans);
    assert!(lines[1] == "  compact desk" && lines[2].starts_with("    chat"), "{lines:#?}");
    for span in &spans {
        assert_attributes!(span, {"gen_ai.conversation.id": "chat-7"});
    }
}

#[cfg(feature = "tracing-opentelemetry-0-34")]
#[tokio::test]
async fn a_run_that_goes_on_elsewhere_links_to_its_earlier_trace() {
    use haversack::{Decision, Input, SavedRun};

    /// Pay.
    #[tool(approval)]
    async fn pay() {}

    let recorder = Recorder::new();
    let sessions = Sessions::in_memory();
    let ctx = || Context::new(()).with_session(&sessions, "shop", "ann", "1");
    let busy = ScriptedReply::new().error(Error::new(ErrorKind::Auth, "no key"));
    let script = ScriptedModel::new().call("pay", json!({})).reply(busy).text("Paid.").text("Bye.");
    let desk = agent("desk", &script).tools(tools![pay]);
    let root = || recorder.take().remove(0);
    let linked = |span: &opentelemetry_sdk::trace::SpanData| {
        Vec::from_iter(
            span.links.iter().map(|it| (it.span_context.trace_id(), it.span_context.span_id())),
        )
    };
    let ids = |span: &opentelemetry_sdk::trace::SpanData| {
        (span.span_context.trace_id(), span.span_context.span_id())
    };

    let waiting = desk.run(&ctx(), "Pay.").await.unwrap();
    let first = root();
    desk.run(&ctx(), Decision::approve(waiting.pending_approvals()[0].id())).await.unwrap_err();
    let second = root();
    desk.run(&ctx(), Input::none()).await.unwrap();
    let third = root();
    desk.run(&ctx(), "Thanks.").await.unwrap();
    assert_eq!(
        [&first, &second, &third, &root()].map(linked),
        [vec![], vec![ids(&first)], vec![ids(&second)], vec![]]
    );

    let script = ScriptedModel::new().call("recall", json!({})).text("Tea.");
    let desk = agent("desk", &script).tools(tools![recall]).max_steps(1);
    let saved = serde_json::to_string(&desk.run(&Context::new(()), "Drink?").await.unwrap().save());
    let first = root();
    let saved: SavedRun = serde_json::from_str(&saved.unwrap()).unwrap();
    desk.run(&Context::new(()), saved).await.unwrap();
    assert_eq!(linked(&root()), [ids(&first)]);
}

#[tokio::test]
async fn durations_and_tokens_are_histograms() {
    let recorder = Recorder::up_to(LevelFilter::DEBUG);
    let server = Server::new([vectors()]);
    let script = ScriptedModel::new()
        .reply(paid(ScriptedReply::new().call("recall", json!({}))))
        .reply(paid(ScriptedReply::new().text("Tea.")))
        .reply(ScriptedReply::new().error(Error::new(ErrorKind::Auth, "no key")));
    let ctx = Context::new(()).with_session(sessions_with_embedder(&server), "shop", "ann", "1");
    let desk = agent("desk", &script).tools(tools![recall]);
    desk.run(&ctx, "Drink?").await.unwrap();
    desk.run(&ctx, "More?").await.unwrap_err();

    let mut points = Vec::new();
    let exported = recorder.metrics();
    for metric in exported.scope_metrics().flat_map(|scope| scope.metrics()) {
        let name = metric.name();
        match metric.data() {
            AggregatedMetrics::U64(MetricData::Histogram(data)) => {
                points.extend(data.data_points().map(|it| {
                    format!("{name} {}: {} in {}", labels(it.attributes()), it.sum(), it.count())
                }))
            }
            AggregatedMetrics::F64(MetricData::Histogram(data)) => {
                assert!(data.data_points().all(|it| it.sum() > 0.0));
                points.extend(
                    data.data_points()
                        .map(|it| format!("{name} {}: {}", labels(it.attributes()), it.count())),
                );
            }
            other => panic!("{name}: {other:?}"),
        }
    }
    points.sort();
    let expected = [
        "gen_ai.client.operation.duration chat scripted Auth: 1",
        "gen_ai.client.operation.duration chat scripted: 2",
        "gen_ai.client.operation.duration embeddings openai 127.0.0.1: 1",
        "gen_ai.client.token.usage chat scripted input: 200 in 2",
        "gen_ai.client.token.usage chat scripted output: 2000 in 2",
        "gen_ai.client.token.usage embeddings openai 127.0.0.1 input: 50 in 1",
    ];
    assert_eq!(points, expected);
    assert!(
        recorder
            .take()
            .iter()
            .all(|span| span.events.iter().all(|it| !format!("{it:?}").contains("histogram")))
    );
}

fn labels<'a>(attributes: impl Iterator<Item = &'a KeyValue>) -> String {
    let attributes = Vec::from_iter(attributes);
    let value = |key: &str| {
        attributes.iter().find(|it| it.key.as_str() == key).map(|it| it.value.to_string())
    };
    assert!(value("gen_ai.request.model").is_some());
    let keys = [
        "gen_ai.operation.name",
        "gen_ai.provider.name",
        "server.address",
        "gen_ai.token.type",
        "error.type",
    ];
    Vec::from_iter(keys.into_iter().filter_map(value)).join(" ")
}

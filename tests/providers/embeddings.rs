//! Embeddings, in batches.

use haversack::{Connection, Embedder, EmbeddingModel, ErrorKind, HttpProvider, Protocol};
use haversack_testkit::replies::KEY;
use haversack_testkit::server::{Answer, Server};
use serde_json::{Value, json};

use crate::quick_retries;

fn embedder(id: &str, server: &Server) -> EmbeddingModel {
    let connection = Connection::new().base_url(server.url()).api_key(KEY);
    EmbeddingModel::new(id).connection(connection).retry(quick_retries())
}

fn inputs(body: &Value) -> &[Value] {
    body["input"].as_array().or(body["requests"].as_array()).unwrap()
}

/// Gives each text its own length for a vector, in reverse order where an index allows that.
fn measure(body: &Value) -> Answer {
    let length = |text: &Value| [text.as_str().unwrap().len()];
    let items = inputs(body).iter();
    Answer::json(if body.get("input").is_some() {
        let data = items
            .enumerate()
            .rev()
            .map(|(index, text)| json!({"index": index, "embedding": length(text)}));
        json!({"data": Value::from_iter(data), "usage": {"prompt_tokens": 5}})
    } else {
        let data = items.map(|one| json!({"values": length(&one["content"]["parts"][0]["text"])}));
        json!({"embeddings": Value::from_iter(data)})
    })
}

#[tokio::test]
async fn texts_go_in_batches_and_come_back_in_order() {
    let text = "x".repeat(120_000);
    let short = |count| (0..count).map(|n| &text[..n % 50 + 1]).collect::<Vec<_>>();
    for (id, texts, path, batches) in [
        ("openai/e", short(2050), "/embeddings", vec![2048, 2]),
        ("openai/e", vec![&*text; 3], "/embeddings", vec![2, 1]),
        ("mistral/e", short(257), "/v1/embeddings", vec![256, 1]),
        ("mistral/e", vec![&text[..12_000]; 3], "/v1/embeddings", vec![2, 1]),
        ("google/e", short(201), "/v1beta/models/e:batchEmbedContents", vec![100, 100, 1]),
        ("ollama/e", vec![], "", vec![]),
    ] {
        let server = Server::with(|request, _| measure(&request.json()));
        let vectors = embedder(id, &server).embed(&texts).await.unwrap();
        assert!(vectors.into_iter().eq(texts.iter().map(|text| vec![text.len() as f32])), "{id}");
        let requests = server.requests();
        assert!(requests.iter().all(|request| request.path == path), "{id}");
        let sizes: Vec<_> = requests.iter().map(|request| inputs(&request.json()).len()).collect();
        assert_eq!(sizes, batches, "{id}");
    }
}

#[tokio::test]
async fn only_the_batch_that_failed_is_sent_again() {
    let server = Server::with(|request, index| match index {
        1 => Answer::new(429, ""),
        _ => measure(&request.json()),
    });
    let provider = HttpProvider::new("acme", Protocol::OpenAiChat, server.url());
    let model = EmbeddingModel::from_provider(provider, "e").retry(quick_retries());
    let all = model.embed_with_usage(&["tea"; 65]).await.unwrap();
    assert_eq!((all.vectors.len(), all.usage.input_tokens, server.requests().len()), (65, 10, 3));
}

#[tokio::test]
async fn a_batch_with_too_many_tokens_is_halved_until_one_text_is_to_blame() {
    let server = Server::with(|request, _| {
        let body = request.json();
        let bytes: usize = inputs(&body).iter().map(|text| text.as_str().unwrap().len()).sum();
        let message = "Too many tokens overall, split into more batches.";
        match bytes {
            ..=100 => measure(&body),
            _ => Answer::json(json!({"message": message, "code": "3210"})).status(400),
        }
    });
    let model = embedder("mistral/e", &server);
    let long = "x".repeat(101);
    let texts = Vec::from_iter((1..=20).map(|len| &long[..len]));
    let vectors = model.embed(&texts).await.unwrap();
    assert!(vectors.into_iter().eq((1..=20).map(|len| vec![len as f32])));
    assert_eq!(server.requests().len(), 2 + 5, "the smaller size is kept");
    let error = model.embed(&["tea", &long, "jam"]).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ContextLength);
}

#[tokio::test]
async fn geminis_second_model_is_told_the_task_in_the_text_on_any_route() {
    for (id, text) in [
        ("google/gemini-embedding-2", "/requests/0/content/parts/0/text"),
        ("openrouter/google/gemini-embedding-2-preview", "/input/0"),
    ] {
        let server = Server::with(|request, _| measure(&request.json()));
        let model = embedder(id, &server).dimensions(3).dimensions(1);
        model.embed(&["tea"]).await.unwrap();
        model.embed_query("green?").await.unwrap();
        let requests = server.requests();
        let sent =
            Vec::from_iter(requests.iter().map(|it| it.json().pointer(text).unwrap().clone()));
        assert_eq!(sent, ["title: none | text: tea", "task: search result | query: green?"]);
        assert!(requests.iter().all(|request| !request.body.contains("taskType")));
        assert_eq!(model.id(), format!("{id}+task@1"), "vectors of bare texts are not compared");
    }
    assert_eq!(
        EmbeddingModel::new("google/gemini-embedding-001").id(),
        "google/gemini-embedding-001"
    );
}

#[tokio::test]
async fn dimensions_queries_and_packed_vectors() {
    let server = Server::new([
        Answer::json(json!({"data": [{"embedding": "AACAPwAAAEA="}]})),
        Answer::json(json!({"embeddings": [{"values": [1, 2]}]})),
    ]);
    for id in ["openai/e", "google/e"] {
        let model = embedder(id, &server).dimensions(2);
        assert_eq!(model.embed_query("tea").await.unwrap(), [1.0, 2.0]);
        assert_eq!(model.id(), format!("{id}@2"));
    }
    let openai = server.requests()[0].json();
    let gemini = server.requests()[1].json();
    assert_eq!(openai["dimensions"], 2);
    assert_eq!(gemini["requests"][0]["outputDimensionality"], 2);
    assert_eq!(gemini["requests"][0]["taskType"], "RETRIEVAL_QUERY");
}

#[tokio::test]
async fn what_cannot_be_right_is_an_error() {
    let vectors = |vectors: Value| {
        let data = vectors.as_array().unwrap().iter().map(|vector| json!({"embedding": vector}));
        Answer::json(json!({"data": Value::from_iter(data)}))
    };
    for (id, second, answer, kind) in [
        ("openai/e", "jam", vectors(json!([[1]])), ErrorKind::Protocol),
        ("openai/e", "jam", vectors(json!([[1], [1, 2]])), ErrorKind::Protocol),
        ("openai/e", "jam", vectors(json!([[], []])), ErrorKind::Protocol),
        ("openai/e", "jam", vectors(json!([[1], [1e300]])), ErrorKind::Protocol),
        ("openai/e", "jam", Answer::new(401, ""), ErrorKind::Auth),
        ("openai/e", "", Answer::new(500, ""), ErrorKind::InvalidInput),
        ("anthropic/e", "jam", Answer::new(500, ""), ErrorKind::Config),
    ] {
        let server = Server::new([answer]);
        let error = embedder(id, &server).embed(&["tea", second]).await.unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
    }
}

#[tokio::test]
async fn a_reply_is_held_to_the_limits() {
    let server = Server::with(|request, _| measure(&request.json()));
    let mut limits = haversack::Limits::default();
    limits.reply_bytes = 20;
    let error = embedder("openai/e", &server).limits(limits).embed(&["tea"]).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::LimitExceeded);
}

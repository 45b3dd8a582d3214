//! Each maker's form of embeddings.

use haversack::{Connection, Credential, Embedder, EmbeddingModel, ErrorKind, Protocol};
use haversack_testkit::requests::export;
use haversack_testkit::server::{Answer, Server};
use serde_json::{Value, json};

use crate::bedrock;

/// Each text is a number, and its vector holds that. Each costs two tokens.
fn server() -> Server {
    Server::with(|request, _| {
        let body = request.json();
        let vector = |text: &Value| json!([text.as_str().unwrap().parse::<f32>().unwrap(), 0.5]);
        let each = |field: &str, item: &dyn Fn(&Value) -> Value| {
            Value::from_iter(body[field].as_array().unwrap().iter().map(item))
        };
        let has = |word| request.path.contains(word);
        if has("/invoke") {
            export("embeddings", Protocol::Bedrock, request);
        }
        let answer = Answer::json(match () {
            () if has("titan") => json!({"embedding": vector(&body["inputText"])}),
            () if has("embed-v4") => json!({"embeddings": {"float": each("texts", &vector)}}),
            () if has("cohere") => json!({"embeddings": each("texts", &vector)}),
            () if has("nova") => {
                let text = &body["singleEmbeddingParams"]["text"]["value"];
                json!({"embeddings": [{"embedding": vector(text)}]})
            }
            () if has(":embedContent") => {
                let values = vector(&body["content"]["parts"][0]["text"]);
                json!({"embedding": {"values": values}, "usageMetadata": {"promptTokenCount": 2}})
            }
            () => json!({"predictions": each("instances", &|instance| {
                let values = vector(&instance["content"]);
                json!({"embeddings": {"values": values, "statistics": {"token_count": 2.0}}})
            })}),
        });
        let tokens = 2 * body["texts"].as_array().map_or(1, Vec::len);
        match has("/invoke") {
            true => answer.header("x-amzn-bedrock-input-token-count", &tokens.to_string()),
            false => answer,
        }
    })
}

fn embedder(id: &str, server: &Server) -> EmbeddingModel {
    let credential =
        if id.starts_with("bedrock") { bedrock::keys() } else { Credential::bearer("t") };
    let connection = Connection::new().base_url(server.url()).credentials(credential);
    EmbeddingModel::new(id).connection(connection.region("us-east-1").project("p")).dimensions(2)
}

#[tokio::test]
async fn vectors_come_in_order_with_their_cost() {
    let numbers = Vec::from_iter((0..100).map(|number| number.to_string()));
    let texts = Vec::from_iter(numbers.iter().map(String::as_str));
    for (id, requests, of_query) in [
        ("bedrock/amazon.titan-embed-text-v2:0", 100, r#""dimensions":2"#),
        ("bedrock/cohere.embed-english-v3", 2, "search_query"),
        ("bedrock/us.cohere.embed-v4:0", 2, r#""truncate":"NONE""#),
        ("bedrock/amazon.nova-2-multimodal-embeddings-v1:0", 100, "GENERIC_RETRIEVAL"),
        ("vertex/gemini-embedding-001", 100, "RETRIEVAL_QUERY"),
        ("vertex/text-embedding-005", 1, r#""autoTruncate":false"#),
    ] {
        let server = server();
        let embedder = embedder(id, &server);
        let all = embedder.embed_with_usage(&texts).await.unwrap();
        assert!(all.vectors.iter().map(|it| it[0]).eq((0..100).map(|it| it as f32)), "{id}");
        assert_eq!((all.usage.input_tokens, server.requests().len()), (200, requests), "{id}");
        assert_eq!(embedder.embed_query("7").await.unwrap(), [7.0, 0.5]);
        assert!(server.requests()[requests].body.contains(of_query), "{id}");
    }
}

#[tokio::test]
async fn an_unknown_model_or_an_answer_without_vectors_is_an_error() {
    let server = Server::new([Answer::json("{}")]);
    for (id, kind) in [
        ("bedrock/acme.embed", ErrorKind::Unsupported),
        ("bedrock/amazon.titan-embed-text-v2:0", ErrorKind::Protocol),
        ("vertex/text-embedding-005", ErrorKind::Protocol),
    ] {
        assert_eq!(embedder(id, &server).embed(&["1"]).await.unwrap_err().kind(), kind);
    }
}

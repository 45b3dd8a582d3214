//! The results that other people's servers give.

use haversack::{Media, ToolOutput, ToolStatus, tools};
use serde_json::{Value, json};

use crate::foreign::{connect, result, tool};
use crate::{run, toolkit};

/// The first bytes of a PNG file.
const PNG: &str = "iVBORw0KGgo=";

async fn output_for(answer: Value) -> ToolOutput {
    let answer = move |request: &Value| result(request, answer.clone());
    let (_server, client) = connect(json!([tool("t")]), answer).await;
    run(&toolkit(&client).await, "t", json!({})).await
}

fn texts(texts: &[&str]) -> Value {
    texts.iter().map(|text| json!({"type": "text", "text": text})).collect()
}

#[tokio::test]
async fn structured_data_is_told_exactly_once() {
    let cases: [(&[&str], Value, &str); 7] = [
        (&[], json!({"a": 1}), r#"{"a":1}"#),
        (&["{ \"b\": 2, \"a\": 1 }"], json!({"a": 1, "b": 2}), "{ \"b\": 2, \"a\": 1 }"),
        (&["Found one."], json!({"a": 1}), "Found one.\n{\"a\":1}"),
        (&["hi"], json!({"result": "hi"}), "hi"),
        (&["1", "2"], json!({"result": [1, 2]}), "1\n2"),
        (&["1"], json!({"result": [1, 2]}), "1\n{\"result\":[1,2]}"),
        (&[], json!({"result": []}), r#"{"result":[]}"#),
    ];
    for (content, structured, told) in cases {
        let answer = json!({"content": texts(content), "structuredContent": structured});
        assert_eq!(output_for(answer).await.text(), told);
    }
}

#[tokio::test]
async fn the_error_flag_fails_the_call_in_the_servers_words() {
    let image = json!([{"type": "image", "mimeType": "image/png", "data": PNG}]);
    let long = "é".repeat(40_000);
    for (content, told) in [
        (texts(&["No such city."]), "No such city."),
        (texts(&[]), "The tool failed, and its server did not say why."),
        (image, "[image/png of 8 bytes was left out]"),
        (texts(&[&long]), &format!("{}\n[cut from 80000 bytes]", "é".repeat(32_768))),
    ] {
        let output = output_for(json!({"content": content, "isError": true})).await;
        assert_eq!((output.status(), output.text().as_str()), (ToolStatus::Failed, told));
    }
}

#[tokio::test]
async fn media_that_a_provider_would_refuse_becomes_a_note() {
    let content = json!([
        {"type": "image", "mimeType": "image/jpg", "data": PNG},
        {"type": "image", "mimeType": "image/png", "data": "not base64!"},
        {"type": "image", "mimeType": "image/svg+xml", "data": "PHN2Zy8+"},
        {"type": "audio", "mimeType": "audio/wav", "data": "AAAA"},
        {"type": "resource", "resource": {"uri": "file:///a.bin", "blob": "AAAA"}},
        {"type": "resource", "resource": {"uri": "file:///a.txt", "text": "Hello."}},
    ]);
    let answer = move |request: &Value| result(request, json!({"content": content}));
    let (_server, client) = connect(json!([tool("t")]), answer).await;

    let output = run(&toolkit(&client).await, "t", json!({})).await;
    let expected = [
        Media::new("image/png", b"\x89PNG\r\n\x1a\n").into(),
        "[image/png that is not valid base64 was left out]".into(),
        "[image/svg+xml of 6 bytes was left out]".into(),
        "[audio/wav of 3 bytes was left out]".into(),
        "[application/octet-stream of 3 bytes was left out]".into(),
        "[resource file:///a.txt]\nHello.".into(),
    ];
    assert_eq!(output.result().content()[..], expected);

    let listening = client.tools().media(|mime_type| mime_type == "audio/wav").await.unwrap();
    let output = run(&tools![..listening], "t", json!({})).await;
    assert_eq!(output.result().content()[0], "[image/png of 8 bytes was left out]".into());
    assert_eq!(output.result().content()[3], Media::new("audio/wav", [0; 3]).into());
}

#[tokio::test]
async fn media_that_is_repeated_as_text_is_given_once() {
    let data = format!("iVBORw0KGgoA{}", "ab+/".repeat(50));
    let image = json!({"type": "image", "mimeType": "image/png", "data": data});
    let url_safe = data.replace('+', "-").replace('/', "_");
    for structured in [
        json!({"result": image}),
        json!({"title": "Radar", "src": format!("data:image/png;base64,{data}")}),
        json!({"title": "Radar", "bytes": url_safe}),
    ] {
        let as_text = json!({"type": "text", "text": structured.to_string()});
        for content in [json!([image]), json!([as_text, image])] {
            let output =
                output_for(json!({"content": content, "structuredContent": structured})).await;
            let told = output.text().to_string();
            assert!(!told.contains("iVBOR") && told.matches("attachment").count() == 1, "{told}");
            assert_eq!(output.result().content().len(), 2);
        }
    }
}

#[tokio::test]
async fn text_that_comes_as_a_blob_is_read() {
    for (mime_type, blob) in [
        (json!("text/markdown"), "Y2Fmw6k="),
        (json!("application/x-yaml"), "Y2Fmw6k="),
        (Value::Null, "Y2Fmw6k="),
        (json!("text/plain; charset=ISO-8859-1"), "Y2Fm6Q=="),
        (json!("text/plain"), "//5jAGEAZgDpAA=="),
    ] {
        let resource = json!({"uri": "file:///a", "mimeType": mime_type, "blob": blob});
        let output =
            output_for(json!({"content": [{"type": "resource", "resource": resource}]})).await;
        assert_eq!(output.text(), "[resource file:///a]\ncafé");
    }
}

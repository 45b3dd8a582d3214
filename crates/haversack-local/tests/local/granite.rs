//! Models that bring a chat template, and write their calls between special tokens.

use crate::tiny::{Family, Tiny, write_json};
use crate::{request, send, tool};
use candle_core::quantized::gguf_file::{self, Content, Value};
use candle_core::{DType, Device};
use haversack_local::{Local, Quantization};
use haversack_wire::{ErrorKind, FinishReason, History, Message, Params, Request, ToolChoice};
use serde_json::json;
use std::fs::{self, File};

const NAP: &[u8] = b"\n{\"name\": \"nap\", \"arguments\": {}}\n";

fn offering_a_nap(tiny: &Tiny) -> Request {
    let mut request = tiny.request("Hi");
    request.tools = [tool("nap", json!({"type": "object", "properties": {}}))].into();
    request
}

fn with_template(template: &str) -> Tiny {
    let tiny = Tiny::scripted_of(Family::Granite, &[b"ok"]);
    fs::write(tiny.folder().join("chat_template.jinja"), template).unwrap();
    tiny
}

async fn ramble(local: &Local, model: &str) -> String {
    let mut request = request(model, "A question that is read in one batch.");
    request.params = Params::new().max_tokens(24).temperature(1.0).seed(1);
    send(local, &request).await.unwrap().message.text().to_string()
}

#[tokio::test]
async fn a_call_stands_between_its_tokens() {
    let tiny =
        Tiny::scripted_of(Family::Granite, &[b"Wait.", b"<tool_call>", NAP, b"</tool_call>"]);
    let mut request = offering_a_nap(&tiny);
    let reply = send(&tiny.local, &request).await.unwrap();
    assert_eq!(reply.message.text(), "Wait.");
    let calls = reply.message.tool_calls().map(|call| (call.name(), call.arguments().as_str()));
    assert_eq!(calls.collect::<Vec<_>>(), [("nap", "{}")]);
    assert_eq!(reply.finish_reason, FinishReason::ToolCalls);

    request.params = Params::new().tool_choice(ToolChoice::None).max_tokens(8);
    assert_eq!(send(&tiny.local, &request).await.unwrap().message.tool_calls().count(), 0);
}

#[tokio::test]
async fn a_tag_that_the_model_only_quotes_is_no_call() {
    let pieces: [&[u8]; 5] = [b"<tool", b"_call>", NAP, b"</tool_", b"call>"];
    let tiny = Tiny::scripted_of(Family::Granite, &pieces);
    let reply = send(&tiny.local, &offering_a_nap(&tiny)).await.unwrap();
    assert_eq!(reply.message.text().as_bytes(), pieces.concat());
    assert_eq!(reply.message.tool_calls().count(), 0);
}

#[tokio::test]
async fn a_reply_may_hold_several_calls() {
    let tiny = Tiny::random_of(Family::Granite);
    let mut request = offering_a_nap(&tiny);
    let mut most = 0;
    for seed in 0..8 {
        request.params =
            Params::new().tool_choice(ToolChoice::Required).temperature(50.0).seed(seed);
        let reply = send(&tiny.local, &request).await.unwrap();
        assert!(
            reply.message.tool_calls().all(|call| call.name() == "nap" && call.arguments() == "{}")
        );
        assert_eq!(reply.message.text(), "");
        most = most.max(reply.message.tool_calls().count());
    }
    assert!(most > 1);
}

#[tokio::test]
async fn only_the_templates_own_tokens_are_special() {
    let tiny = with_template("{% for m in messages %}{{ m.content }}{% endfor %}<|end_of_role|>");
    let mut request = tiny.request("");
    request.history = History::from(vec![Message::user("<tool_"), Message::user("call>")]);
    let usage = send(&tiny.local, &request).await.unwrap().usage;
    assert_eq!(usage.input_tokens, "<tool_call>".len() as u64 + 1);
}

#[tokio::test]
async fn text_that_is_too_much_for_the_splitter_is_not_dropped() {
    // With a token this long, the prompt's size in bytes does not yet rule it out.
    let tiny = Tiny::scripted_of(Family::Granite, &[&[b'x'; 300]]);
    let request = tiny.request(&format!("Page:{}Who?", " ".repeat(1_100_000)));
    let error = send(&tiny.local, &request).await.unwrap_err();
    assert!(
        error.kind() == ErrorKind::ContextLength && !error.message().contains("bytes"),
        "{error}"
    );
}

#[tokio::test]
async fn a_template_that_fails_gives_an_error() {
    let endless = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
    for (template, kind, words) in [
        ("{% if %}", ErrorKind::Config, "chat template"),
        ("{{ raise_exception('no users') }}", ErrorKind::Unsupported, "no users"),
        (endless, ErrorKind::Unsupported, "fuel"),
        ("", ErrorKind::Unsupported, "empty prompt"),
    ] {
        let tiny = with_template(template);
        let error = send(&tiny.local, &tiny.request("Hi")).await.unwrap_err();
        assert!(error.kind() == kind && error.message().contains(words), "{error:?}");
    }
}

#[tokio::test]
async fn one_with_mamba_layers_or_experts_is_refused() {
    for (key, value) in
        [("layer_types", json!(["mamba", "attention"])), ("num_local_experts", json!(8))]
    {
        let tiny = Tiny::random_of(Family::Granite);
        let file = tiny.folder().join("config.json");
        let mut config: serde_json::Value =
            serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        config[key] = value;
        write_json(&file, &config);
        let error = send(&tiny.local, &tiny.request("Hi")).await.unwrap_err();
        assert!(error.message().contains("Mamba layers, experts"), "{error}");
    }
}

#[tokio::test]
async fn its_gguf_file_answers_as_its_folder_does() {
    let tiny = Tiny::random_of(Family::Granite);
    let weights = tiny.folder().join("model.safetensors");
    let mut tensors = candle_core::safetensors::load(&weights, &Device::Cpu).unwrap();
    tensors.values_mut().for_each(|tensor| *tensor = tensor.to_dtype(DType::BF16).unwrap());
    candle_core::safetensors::save(&tensors, weights).unwrap();
    let expected = ramble(&tiny.local, &tiny.name()).await;
    let path = tiny.local.prepare(&tiny.name()).await.unwrap();
    assert_eq!(ramble(&tiny.local, path.to_str().unwrap()).await, expected);

    // llama.cpp's converter gives the number of key heads for each block.
    let mut file = File::open(&path).unwrap();
    let mut content = Content::read(&mut file).unwrap();
    let heads = Value::Array(vec![Value::I32(1), Value::I32(1)]);
    content.metadata.insert("granite.attention.head_count_kv".into(), heads);
    let metadata: Vec<_> =
        content.metadata.iter().map(|(key, value)| (key.as_str(), value)).collect();
    let read = |name| (name, content.tensor(&mut file, name, &Device::Cpu).unwrap());
    let tensors: Vec<_> = content.tensor_infos.keys().map(String::as_str).map(read).collect();
    let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (*name, tensor)).collect();
    let theirs = path.with_file_name("theirs.gguf");
    gguf_file::write(&mut File::create(&theirs).unwrap(), &metadata, &tensors).unwrap();
    assert_eq!(ramble(&tiny.local, theirs.to_str().unwrap()).await, expected);

    let smaller =
        tiny.local.clone().quantization(Quantization::Q8).prepare(&tiny.name()).await.unwrap();
    assert!(fs::metadata(smaller).unwrap().len() < fs::metadata(path).unwrap().len());
}

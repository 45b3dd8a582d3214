use crate::tiny::{CONTEXT, Family, Tiny, offline_hub};
use crate::{send, stream, tool};
use haversack_local::Local;
use haversack_wire::{
    Chunk, Connection, Content, ErrorKind, FinishReason, History, Media, Message, OutputSpec,
    Params, Schema, Thinking, ToolCall, ToolChoice, ToolResult, ToolSpec,
};
use serde_json::json;
use std::sync::Arc;
use tokio::sync::{Mutex, Notify};

fn texts(chunks: &[Chunk]) -> Vec<&str> {
    let texts = chunks.iter().filter_map(|chunk| match chunk {
        Chunk::Text(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect()
}

#[tokio::test]
async fn text_streams_in_whole_characters() {
    let tiny = Tiny::scripted(&[b"Hello", b" caf\xC3", b"\xA9 \xF0\x9F", b"\x93\x9A!"]);
    let (reply, chunks) = stream(&tiny.local, &tiny.request("Hi")).await;
    assert_eq!(texts(&chunks), ["Hello", " caf", "é ", "📚!"]);
    assert_eq!(reply.message.text(), "Hello café 📚!");
    assert_eq!((reply.finish_reason, reply.usage.output_tokens), (FinishReason::Stop, 4));
}

#[tokio::test]
async fn a_count_is_what_a_reply_reads_whether_or_not_the_model_is_loaded() {
    let tiny = Tiny::scripted(&[b"Hello"]);
    let request = tiny.request("Hi");
    let retry = haversack_wire::Retry::none();
    let unloaded = request.count_tokens(&tiny.local, &retry).await.unwrap();
    let (reply, _) = stream(&tiny.local, &request).await;
    let loaded = request.count_tokens(&tiny.local, &retry).await.unwrap();
    assert_eq!([unloaded, loaded], [reply.usage.input_tokens; 2]);
}

#[tokio::test]
async fn a_stop_text_ends_the_reply_even_across_tokens() {
    let tiny = Tiny::scripted(&[b"one E", b"gg EN", b"D two", b" three"]);
    let mut request = tiny.request("Hi");
    request.params = Params::new().stop(["END"]);
    let (reply, chunks) = stream(&tiny.local, &request).await;
    assert_eq!(texts(&chunks).concat(), "one Egg ");
    assert_eq!((reply.finish_reason, reply.usage.output_tokens), (FinishReason::Stop, 3));
}

#[tokio::test]
async fn calls_are_told_from_text_wherever_tokens_end() {
    let tiny = Tiny::scripted(&[
        b"1 < 2. <tool",
        b"_call>[",
        br#"{"name": "say", "arguments": {"text": "a}\"#,
        br#""b"}}, {"name": "nap", "arguments": {}}"#,
        b"]</tool_call>",
    ]);
    let mut request = tiny.request("Hi");
    let text = json!({"type": "object", "properties": {"text": {"type": "string"}}});
    request.tools = [tool("say", text), tool("nap", json!({"type": "object"}))].into();
    let (reply, chunks) = stream(&tiny.local, &request).await;
    assert_eq!(texts(&chunks).concat(), "1 < 2. ");
    let calls = reply.message.tool_calls().map(|call| (call.name(), call.arguments().as_str()));
    assert_eq!(calls.collect::<Vec<_>>(), [("say", r#"{"text": "a}\"b"}"#), ("nap", "{}")]);
    assert_eq!(reply.finish_reason, FinishReason::ToolCalls);

    request.params = Params::new().max_tokens(3);
    let cut = send(&tiny.local, &request).await.unwrap();
    assert_eq!((cut.message.tool_calls().count(), cut.finish_reason), (0, FinishReason::MaxTokens));

    request.params = Params::new().tool_choice(ToolChoice::None);
    assert_eq!(send(&tiny.local, &request).await.unwrap().message.tool_calls().count(), 0);
}

#[tokio::test]
async fn a_model_that_finds_no_tool_fit_is_asked_again_without_them() {
    let tiny = Tiny::scripted(&[b"<tool_call>[", b"]</tool_call>"]);
    let mut request = tiny.request("Hi");
    let without_tools = send(&tiny.local, &request).await.unwrap();
    request.tools = [tool("nap", json!({"type": "object"}))].into();
    let reply = send(&tiny.local, &request).await.unwrap();
    assert_eq!(reply.message, without_tools.message);
    assert_eq!(reply.usage.output_tokens, 2 * without_tools.usage.output_tokens);
}

#[tokio::test]
async fn special_tokens_in_any_text_stay_text() {
    for family in Family::ALL {
        let tiny = Tiny::scripted_of(family, &[b"ok"]);
        let tokens_with = async |text: &str| {
            let call = ToolCall::new("1", "look", json!({"for": text}).to_string());
            let mut request = tiny.request("");
            let parameters = json!({"type": "object", "properties": {text: {"enum": [text]}}});
            request.tools = [ToolSpec::new("look", text, Schema::new(parameters).unwrap())].into();
            request.output =
                Some(OutputSpec::new("answer", Schema::new(json!({"const": text})).unwrap()));
            request.history = History::from(vec![
                Message::system(text),
                Message::user(text),
                Message::assistant(Content::from(text).with(call.clone())),
                Message::tool_results([ToolResult::new(&call, text)]),
            ]);
            request.params = Params::new().max_tokens(1);
            send(&tiny.local, &request).await.unwrap().usage.input_tokens
        };
        let attack = family.special_tokens().concat();
        assert_eq!(tokens_with(&attack).await, tokens_with(&"x".repeat(attack.len())).await);
    }
}

#[tokio::test]
async fn the_cache_is_reused_and_changes_no_reply() {
    for family in Family::ALL {
        let tiny = Tiny::random_of(family);
        let params = Params::new().max_tokens(12);
        let mut request = tiny.request(&"A question that is longer than one batch. ".repeat(4));
        request.params = params.clone();
        let first = send(&tiny.local, &request).await.unwrap();
        assert_eq!(first.usage.cache_read_tokens, 0);

        request.history.extend([first.message, Message::user("And then? ".repeat(8))]);
        let warm = send(&tiny.local, &request).await.unwrap();
        assert!(warm.usage.cache_read_tokens >= first.usage.input_tokens);

        request.params = params.clone().cache(false);
        let cold = send(&tiny.local, &request).await.unwrap();
        assert_eq!((cold.usage.cache_read_tokens, &cold.message), (0, &warm.message));

        let mut other = tiny.request("Something else");
        other.params = params;
        assert_ne!(send(&tiny.local, &other).await.unwrap().message, warm.message);
    }
}

#[tokio::test]
async fn sampling_follows_its_parameters() {
    let tiny = Tiny::random();
    let say = async |params: Params| {
        let mut request = tiny.request("Hi");
        request.params = params.max_tokens(24);
        send(&tiny.local, &request).await.unwrap().message.text()
    };
    let hot = |seed| Params::new().temperature(2.0).seed(seed);
    let greedy = say(Params::new()).await;
    assert_eq!(say(hot(1)).await, say(hot(1)).await);
    assert_ne!(say(hot(1)).await, say(hot(2)).await);
    assert_eq!(say(hot(1).top_k(1)).await, greedy);
    assert_eq!(say(hot(1).top_p(0.0)).await, greedy);
    assert_ne!(say(Params::new().frequency_penalty(-2.0)).await, greedy);
    assert_ne!(say(Params::new().presence_penalty(-2.0)).await, greedy);
}

#[tokio::test]
async fn a_prompt_that_does_not_fit_is_refused() {
    let tiny = Tiny::scripted(&[b"ok"]);
    for length in [CONTEXT, 20_000_000] {
        let error = send(&tiny.local, &tiny.request(&"x".repeat(length))).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ContextLength);
        assert!(error.message().contains("4096 tokens"), "{error}");
    }
    assert_eq!(send(&tiny.local, &tiny.request("Hi")).await.unwrap().message.text(), "ok");
}

#[tokio::test]
async fn what_the_model_cannot_take_is_reported_before_it_is_loaded() {
    let tiny = Tiny::random();
    let base = crate::request("no/such-model", "Hi");
    let refusal = async |edit: &dyn Fn(&mut haversack_wire::Request)| {
        let mut request = base.clone();
        edit(&mut request);
        let error = send(&tiny.local, &request).await.unwrap_err();
        (error.kind(), error.to_string())
    };
    for (params, kind, word) in [
        (Params::new().thinking(Thinking::High), ErrorKind::Unsupported, "thinking"),
        (Params::new().web_search(true), ErrorKind::Unsupported, "web_search"),
        (Params::new().temperature(f64::NAN), ErrorKind::InvalidInput, "temperature"),
        (Params::new().top_k(0), ErrorKind::InvalidInput, "top_k"),
        (Params::new().stop([""]), ErrorKind::InvalidInput, "stop"),
    ] {
        let (found, message) = refusal(&|request| request.params = params.clone()).await;
        assert!(found == kind && message.contains(word), "{found:?}: {message}");
    }
    let image = Message::user(Media::new("image/png", [1, 2, 3]));
    assert_eq!(refusal(&|r| r.history.push(image.clone())).await.0, ErrorKind::Unsupported);
    let keyed = Connection::new().api_key("k");
    assert_eq!(refusal(&|r| r.connection = keyed.clone()).await.0, ErrorKind::Unsupported);
}

#[tokio::test]
async fn dropping_a_request_stops_the_model() {
    let tiny = Tiny::random();
    let home = tempfile::tempdir().unwrap();
    // The progress callback holds the model's thread inside the request until it has been dropped.
    let started = Arc::new(Notify::new());
    let gate = Arc::new(Mutex::new(()));
    let notify = started.clone();
    let waited_for = gate.clone();
    let local = Local::from_hub(offline_hub(home.path()).on_progress(move |_| {
        notify.notify_one();
        drop(waited_for.blocking_lock());
    }));
    let mut request = tiny.request("Hi");
    request.params = Params::new().max_tokens(4);

    let closed = gate.lock().await;
    tokio::select! {
        _ = send(&local, &request) => panic!("the model's thread was not held"),
        () = started.notified() => {}
    }
    drop(closed);
    // Had it gone on, its prompt would be in the cache.
    assert_eq!(send(&local, &request).await.unwrap().usage.cache_read_tokens, 0);
    assert_ne!(send(&local, &request).await.unwrap().usage.cache_read_tokens, 0);
}

#[tokio::test]
async fn requests_at_once_get_their_own_replies() {
    let tiny = Tiny::random();
    let say = async |question: &str| {
        let mut request = tiny.request(question);
        request.params = Params::new().max_tokens(8);
        send(&tiny.local, &request).await.unwrap().message
    };
    let apart = (say("one").await, say("two").await, say("three").await);
    assert_eq!(tokio::join!(say("one"), say("two"), say("three")), apart);
}

//! The ways of asking for an answer.

use std::collections::HashMap;

use futures_util::TryStreamExt;
use haversack::OutputMode::{Json, Native, Tool};
use haversack::{
    Context, ErrorKind, Event, FinishReason, Format, Params, Protocol, Thinking, ToolChoice, agent,
    call, prompt, tools,
};
use haversack_testkit::replies::Wire;
use serde_json::json;

use crate::vendor::{Book, DUNE, GUEST, Turn, Vendor, answer, dune, every_wire_and_mode, year_of};

fn lookup() -> Turn {
    Turn::Call("year_of", r#"{"title": "Dune Messiah"}"#.into())
}

#[tokio::test]
async fn every_mode_gives_the_answer_as_text_and_as_its_type() {
    for (wire, mode) in every_wire_and_mode() {
        let vendor = Vendor::new(wire, [answer(DUNE)]);
        let call = vendor.model().call("A book?").format_with(Format::<Book>::new().mode(mode));
        let response = vendor.send(call).await.unwrap();

        let case = format!("{wire:?} {mode:?}");
        let asked = if matches!(mode, Tool | Json) { mode } else { Native };
        assert_eq!(vendor.mode_asked(), Some(asked), "{case}");
        assert_eq!(response.parse().unwrap(), dune(), "{case}");
        assert_eq!(serde_json::from_str::<Book>(response.text()).unwrap(), dune(), "{case}");
        assert_eq!(response.finish_reason(), Some(&FinishReason::Stop), "{case}");
        assert!(response.tool_calls().is_empty(), "{case}");
    }
}

#[tokio::test]
async fn every_mode_works_beside_tools_and_lasts_into_the_next_turn() {
    for (wire, mode) in every_wire_and_mode() {
        let vendor = Vendor::new(wire, [lookup(), answer(DUNE)]);
        let call = vendor.model().call("A book?").tools(tools![year_of]);
        let first = vendor.send(call.format_with(Format::<Book>::new().mode(mode))).await.unwrap();
        assert_eq!(first.parse().unwrap_err().kind(), ErrorKind::NoAnswer);

        let outputs = first.execute_tools().await;
        assert_eq!(outputs[0].text(), "1969");
        let second = vendor.send(first.resume(outputs)).await.unwrap();
        assert_eq!(second.parse().unwrap(), dune(), "{wire:?} {mode:?}");

        let third = vendor.send(second.resume("Once more.")).await.unwrap();
        assert_eq!(third.parse().unwrap(), dune(), "{wire:?} {mode:?}");
        let requests = vendor.requests();
        assert!(requests.iter().all(|request| request.body.contains("Gives the year of a book")));
        assert_eq!(third.messages().len(), 6);
    }
}

#[tokio::test]
async fn the_default_mode_depends_on_the_model_the_schema_and_the_tools() {
    use Protocol::{Anthropic, Gemini, OpenAiChat, OpenAiResponses};
    let guest = |vendor: &str| format!("{vendor}/{GUEST}");
    for (protocol, id, alone, with_tools) in [
        (OpenAiResponses, "openai/gpt-5-mini".into(), Native, Native),
        (OpenAiResponses, "openai/gpt-4-turbo".into(), Tool, Tool),
        (OpenAiChat, "openai/gpt-4-turbo:completions".into(), Tool, Tool),
        (Anthropic, "anthropic/claude-opus-5-5".into(), Native, Native),
        (Anthropic, "anthropic/claude-3-5-haiku-latest".into(), Tool, Tool),
        (Gemini, "google/gemini-3-flash-preview".into(), Native, Native),
        (Gemini, "google/gemini-2.5-flash".into(), Native, Tool),
        (OpenAiChat, guest("llamacpp"), Native, Tool),
        (OpenAiChat, guest("ollama") + ":completions", Native, Tool),
        (OpenAiChat, guest("groq"), Native, Tool),
        (OpenAiChat, guest("deepseek"), Json, Tool),
    ] {
        let vendor = Vendor::new(Wire { protocol, stream: false }, [answer(DUNE)]);
        for (tools, mode) in [(tools![], alone), (tools![year_of], with_tools)] {
            let call = vendor.named(&id).call("A book?").tools(tools).format::<Book>();
            assert_eq!(call.await.unwrap().parse().unwrap(), dune(), "{id}");
            assert_eq!(vendor.mode_asked(), Some(mode), "{id}");
        }
    }
}

#[tokio::test]
async fn a_model_that_cannot_be_forced_is_only_told_to_call_the_answer_tool() {
    let wire = Wire { protocol: Protocol::Anthropic, stream: false };
    let vendor = Vendor::new(wire, [answer(DUNE)]);
    let haiku = vendor.model();
    for (model, choice) in [
        (haiku.clone(), json!({"type": "any"})),
        (haiku.thinking(Thinking::Low), json!(null)),
        (vendor.named("anthropic/claude-opus-5-5"), json!(null)),
    ] {
        let call = model.call("A book?").format_with(Format::<Book>::new().mode(Tool));
        assert_eq!(call.await.unwrap().parse().unwrap(), dune());
        assert_eq!(vendor.requests().pop().unwrap().json()["tool_choice"], choice);
    }
}

#[tokio::test]
async fn a_native_mode_that_cannot_be_had_fails_before_anything_is_sent() {
    let vendor = Vendor::new(Wire { protocol: Protocol::Gemini, stream: false }, [answer(DUNE)]);
    let call = vendor.named("google/gemini-2.5-flash").call("A book?").tools(tools![year_of]);
    let error = call.format_with(Format::<Book>::new().mode(Native)).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.message().contains("beside tools"), "{error}");
    assert!(vendor.requests().is_empty());
}

#[tokio::test]
async fn a_forced_tool_comes_before_the_answer_tool() {
    for wire in Wire::all() {
        let vendor = Vendor::new(wire, [lookup(), answer(DUNE)]);
        let call = vendor.model().call("A book?").tools(tools![year_of]).run_tools();
        let call = call.params(Params::new().tool_choice(ToolChoice::Required));
        let response = vendor.send(call.format_with(Format::<Book>::new().mode(Tool))).await;
        assert_eq!(response.unwrap().parse().unwrap(), dune());
        let offers = vendor.requests().into_iter().map(|sent| sent.body.contains("final_answer"));
        assert_eq!(Vec::from_iter(offers), [false, true], "{wire:?}");
    }
}

#[tokio::test]
async fn an_answer_beside_a_call_waits_for_that_call() {
    for wire in Wire::all() {
        let early = r#"{"title": "Dune Messiah", "year": 0}"#;
        let both = [("c1", "final_answer", early), ("c2", "year_of", r#"{"title": "Dune"}"#)];
        let vendor = Vendor::new(wire, [Turn::Raw(wire.reply("", &both)), answer(DUNE)]);
        let call = vendor.model().call("A book?").tools(tools![year_of]).run_tools();
        let response = vendor.send(call.format_with(Format::<Book>::new().mode(Tool))).await;
        assert_eq!(response.unwrap().parse().unwrap(), dune(), "{wire:?}");
        assert!(vendor.requests()[1].body.contains("1969"), "{wire:?}");
    }
}

#[tokio::test]
async fn the_answer_tool_streams_as_text_and_its_preamble_as_a_thought() {
    for wire in Wire::all().filter(|wire| wire.stream) {
        let reply = wire.reply("Let me answer.", &[("c1", "final_answer", DUNE)]);
        let vendor = Vendor::new(wire, [Turn::Raw(reply)]);
        let call = vendor.model().call("A book?").format_with(Format::<Book>::new().mode(Tool));
        let mut stream = call.stream().await.unwrap();
        let mut said = String::new();
        let mut thought = String::new();
        while let Some(event) = stream.try_next().await.unwrap() {
            match event {
                Event::Text { text, .. } => said += &text,
                Event::Thought { text, .. } => thought += &text,
                Event::ReplyEnd { .. } | Event::Outcome { .. } => {}
                other => panic!("{other:?} on {wire:?}"),
            }
        }
        let response = stream.finish().await.unwrap();
        assert_eq!((&*said, &*thought), (response.text(), &*response.thoughts()), "{wire:?}");
        assert_eq!((response.parse().unwrap(), &*thought), (dune(), "Let me answer."));
    }
}

#[tokio::test]
async fn json_in_prose_is_read_in_any_mode() {
    for (wire, mode) in every_wire_and_mode() {
        let text = "Here [1] it is:\n```json\n[\"Dune\", \"Emma\"]\n```\nEnjoy!";
        let vendor = Vendor::new(wire, [Turn::Text(text)]);
        let format = Format::<Vec<String>>::new().mode(mode);
        let response = vendor.send(vendor.model().call("Books?").format_with(format)).await;
        assert_eq!(response.unwrap().parse().unwrap(), ["Dune", "Emma"], "{wire:?} {mode:?}");
    }
}

#[tokio::test]
async fn a_parser_of_ones_own_gets_the_text_and_works_beside_tools() {
    for wire in Wire::all() {
        let vendor = Vendor::new(wire, [lookup(), Turn::Text("about 1970"), Turn::Text("1969")]);
        let format = Format::parser("Answer with the digits alone.", str::parse::<u16>).retries(1);
        let call = vendor.model().call("When?").tools(tools![year_of]).run_tools();
        let response = vendor.send(call.format_with(format)).await.unwrap();
        assert_eq!(response.parse().unwrap(), 1969, "{wire:?}");
        assert_eq!(vendor.mode_asked(), None);
        let last = vendor.requests().pop().unwrap().body;
        assert!(last.contains("digits alone") && last.contains("invalid digit"), "{last}");
    }
}

#[tokio::test]
async fn a_fallback_is_asked_in_its_own_best_mode() {
    let [responses, anthropic] = [Protocol::OpenAiResponses, Protocol::Anthropic]
        .map(|protocol| Wire { protocol, stream: true });
    let overloaded = haversack_testkit::server::Answer::json(responses.overloaded()).status(503);
    let down = Vendor::new(responses, [Turn::Raw(overloaded)]);
    let up = Vendor::new(anthropic, [answer(r#"{"Dune": 2}"#)]);
    let call = down.model().fallback(up.model()).call("Stock?").format::<HashMap<String, u8>>();
    let stock = up.send(call).await.unwrap().parse().unwrap();
    assert_eq!(stock, HashMap::from([("Dune".into(), 2)]));
    assert_eq!((down.mode_asked(), up.mode_asked()), (Some(Native), Some(Tool)));
}

#[call("openai/gpt-5-mini", format = Book, tools = [year_of])]
fn recommend(ctx: Context<String>) -> String {
    format!("A book on {}?", *ctx.deps)
}

#[prompt(format = Book, format_with = Format::new().mode(Tool))]
fn suggest(topic: &str) -> String {
    format!("A book on {topic}?")
}

#[agent("openai/gpt-5-mini", format = Book, tools = [year_of])]
fn librarian(_ctx: Context<String>) -> String {
    "You recommend books.".into()
}

#[tokio::test]
async fn calls_prompts_and_agents_take_a_format() {
    for wire in Wire::all().filter(|wire| !wire.stream) {
        let vendor = Vendor::new(wire, [answer(DUNE), answer(DUNE), lookup(), answer(DUNE)]);
        let ctx = Context::new("sand".to_owned()).with_model(vendor.model());
        assert_eq!(recommend(&ctx).await.unwrap().parse().unwrap(), dune());
        assert_eq!(suggest("sand").call(vendor.model()).await.unwrap().parse().unwrap(), dune());
        assert_eq!(vendor.mode_asked(), Some(Tool));
        assert_eq!(librarian().run(&ctx, "A book?").await.unwrap().parse().unwrap(), dune());
        assert_eq!(recommend(&ctx).blocking().call().unwrap().parse().unwrap(), dune());
        assert_eq!(vendor.requests().len(), 5);
    }
}

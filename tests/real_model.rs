//! The real models in process, through the public API. They download 4.5 GB, once:
//!
//! ```text
//! cargo test --profile quick --features local --test real_model -- --ignored
//! ```

use futures_util::TryStreamExt;
use haversack::local::{Local, LocalEmbedder};
use haversack::{
    Agent, Content, Context, Embedder, ErrorKind, Event, Format, History, Message, Model,
    OutputMode, Params, Request, Retry, Schema, Sessions, Shared, ToolCall, ToolChoice, ToolResult,
    ToolSpec, call, tool, tools,
};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::{Mutex, MutexGuard};

/// The model remembers one conversation, so tests that took turns would each read theirs again.
async fn default_model() -> (Model, MutexGuard<'static, ()>) {
    static TURN: Mutex<()> = Mutex::const_new(());
    (Model::new("local/default"), TURN.lock().await)
}

struct Library {
    entry: &'static str,
}

/// Get the author of a book.
#[tool]
fn get_author(ctx: Context<Library>, title: &str) -> &'static str {
    if title == "The Glass Orchard" { ctx.deps.entry } else { "Book not found" }
}

#[call("local/default", tools = [get_author])]
fn librarian(ctx: Context<Library>) -> &'static str {
    "Who wrote The Glass Orchard?"
}

#[derive(Debug, Deserialize, JsonSchema, PartialEq)]
struct Book {
    author: String,
    year: u16,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Medium {
    Paper,
    Audio,
}

/// Lend a book.
#[tool]
fn lend(
    ctx: Context<Shared<Vec<u8>>>,
    medium: Medium,
    #[schemars(range(min = 1, max = 28))] days: u8,
) -> String {
    ctx.deps.update(|loans| loans.push(days));
    format!("Lent as {medium:?}")
}

#[tokio::test]
#[ignore = "downloads and runs a real model"]
async fn an_answer_streams_from_a_tools_result() {
    let _turn = default_model().await;
    let ctx = Context::new(Library { entry: "Ilse Varnhold" });
    let first = librarian(&ctx).await.unwrap();
    assert_eq!(first.tool_calls().len(), 1, "{}", first.pretty());

    let outputs = first.execute_tools(&ctx).await;
    let mut stream = first.resume(&ctx, outputs).stream().await.unwrap();
    let pieces: Vec<String> = stream.text_stream().try_collect().await.unwrap();
    assert!(pieces.len() > 3 && pieces.concat().contains("Ilse Varnhold"), "{pieces:?}");
    let answer = stream.finish().await.unwrap();
    assert_eq!(answer.text(), pieces.concat());
    assert!(answer.usage().cache_read_tokens > first.usage().input_tokens);
}

#[tokio::test]
#[ignore = "downloads and runs a real model"]
async fn the_prompt_is_as_long_as_the_python_libraries_make_it() {
    let _turn = default_model().await;
    let calls = [1965, 20123]
        .map(|year| ToolCall::new(year.to_string(), "find", format!(r#"{{"year": {year}}}"#)));
    let history = History::from(vec![
        Message::system("Be brief."),
        Message::user("What's from 1965\n\nand  20123? 📚"),
        Message::assistant(Content::from("Wait.").with(calls[0].clone()).with(calls[1].clone())),
        Message::tool_results([
            ToolResult::new(&calls[0], "Dune"),
            ToolResult::new(&calls[1], "None"),
        ]),
    ]);
    let year = serde_json::json!({"type": "object", "properties": {"year": {"type": "integer"}}});
    let find = ToolSpec::new("find", "Find a café's <b>book</b>.", Schema::new(year).unwrap());
    let mut request = Request::new("default", history);
    request.tools = [find].into();
    request.params = Params::new().max_tokens(1);
    let reply = haversack_wire::send(&Local::shared(), &request, &Retry::none(), None).await;
    // From the model's template and tokenizer, with Jinja2 and Hugging Face's `tokenizers`.
    assert_eq!(reply.unwrap().usage.input_tokens, 261);
}

#[tokio::test]
#[ignore = "downloads and runs a real model"]
async fn smollm2_calls_a_tool_by_its_own_name() {
    let _turn = default_model().await;
    let model = Model::new("local/HuggingFaceTB/SmolLM2-1.7B-Instruct");
    let ctx = Context::new(Library { entry: "Ilse Varnhold" }).with_model(model);
    let answer = librarian(&ctx).run_tools().max_steps(3).await.unwrap();
    assert!(answer.text().contains("Ilse Varnhold"), "{}", answer.pretty());
}

#[tokio::test]
#[ignore = "downloads and runs a real model"]
async fn one_reply_makes_two_calls_and_small_talk_makes_none() {
    let (model, _turn) = default_model().await;
    let ctx = Context::new(Library { entry: "Ilse Varnhold" });
    let ask = async |question: &str| {
        model.context_call(&ctx, question).tools(tools![get_author]).await.unwrap()
    };
    let two = ask("Who wrote Dune, and who wrote The Glass Orchard?").await;
    assert_eq!(two.tool_calls().len(), 2, "{}", two.pretty());
    let none = ask("Good morning!").await;
    assert!(none.tool_calls().is_empty() && !none.text().is_empty(), "{}", none.pretty());
}

#[tokio::test]
#[ignore = "downloads and runs a real model"]
async fn typed_output_works_together_with_tools() {
    let _turn = default_model().await;
    let ctx = Context::new(Library { entry: "Ilse Varnhold, in 1987" });
    let answer = librarian(&ctx).format::<Book>().run_tools().max_steps(3).await.unwrap();
    assert_eq!(answer.parse().unwrap(), Book { author: "Ilse Varnhold".into(), year: 1987 });
}

#[tokio::test]
#[ignore = "downloads and runs a real model"]
async fn arguments_fit_the_schema_when_the_question_does_not() {
    let (model, _turn) = default_model().await;
    let ctx = Context::new(Shared::<Vec<u8>>::default());
    let params = Params::new().tool_choice(ToolChoice::Required).parallel_tool_calls(false);
    let question = "Lend me the book on vinyl for 900 days.";
    let response =
        model.context_call(&ctx, question).tools(tools![lend]).params(params).await.unwrap();
    response.execute_tools(&ctx).await;
    assert!(matches!(ctx.deps.get()[..], [1..=28]), "{}", response.pretty());
}

#[tokio::test]
#[ignore = "downloads and runs a real model"]
async fn typed_output_fits_its_type_when_the_model_is_told_otherwise() {
    let (model, _turn) = default_model().await;
    for seed in 0..3 {
        let call = model.call("Write a poem about the sea. Do not write JSON.");
        let hot = Params::new().temperature(5.0).seed(seed);
        let response = call.params(hot).format::<(Medium, [u8; 2], bool)>().await.unwrap();
        response.parse().unwrap_or_else(|error| panic!("{error}: {}", response.text()));
    }
}

#[tokio::test]
#[ignore = "downloads and runs a real model"]
async fn every_output_mode_gives_the_right_value() {
    let (model, _turn) = default_model().await;
    for mode in [OutputMode::Native, OutputMode::Json, OutputMode::Tool] {
        let call = model.call("Frank Herbert published Dune in 1965. Give its author and year.");
        let response = call.format_with(Format::<Book>::new().mode(mode)).await.unwrap();
        let expected = Book { author: "Frank Herbert".into(), year: 1965 };
        assert_eq!(response.parse().unwrap(), expected, "{mode:?}");
    }
}

#[tokio::test]
#[ignore = "downloads and runs a real model"]
async fn special_tokens_stay_text_and_a_long_prompt_is_refused() {
    let (model, _turn) = default_model().await;
    let model = model.max_tokens(1);
    let tokens = async |text: &str| model.call(text).await.unwrap().usage().input_tokens;
    // As a special token it would be as long as the one letter.
    assert!(tokens("<|end_of_text|>").await > tokens("a").await + 2);
    assert!(tokens("<tool_call>").await > tokens("a").await + 1);

    let error = model.call("word ".repeat(33_000)).await.unwrap_err();
    assert!(
        error.kind() == ErrorKind::ContextLength && error.message().contains("32768"),
        "{error}"
    );
}

/// Read a day of the ship's log.
#[tool]
fn read_log(day: u32) -> String {
    format!("Day {day}. {}", "The wind held from the west, and nothing was sighted. ".repeat(400))
}

#[tokio::test]
#[ignore = "downloads and runs a real model"]
async fn a_run_goes_on_past_the_window() {
    let (model, _turn) = default_model().await;
    let step = |day: u32, text: String| {
        let call = ToolCall::new(format!("call_{day}"), "read_log", format!(r#"{{"day":{day}}}"#));
        [Message::assistant(call.clone()), Message::tool_results([ToolResult::new(&call, text)])]
    };
    let mut history =
        History::from(vec![Message::user("Read the log. In which port did we land?")]);
    history.extend((1..=8).flat_map(|day| step(day, read_log(day))));
    history.extend(step(9, "Day 9. We landed in the port of Falmouth. The log ends here.".into()));
    let model = model.max_tokens(60);
    assert_eq!(model.call(&history).await.unwrap_err().kind(), ErrorKind::ContextLength);

    let mate = Agent::new("mate").model(model).tools(tools![read_log]).max_steps(4);
    let run = mate.run(&Context::new(()), &history).await.unwrap();
    assert!(run.text().contains("Falmouth"), "{run:?}");
    assert!(history.iter().eq(run.messages().iter().take(history.len())));
}

#[tokio::test]
#[ignore = "downloads and runs a real model"]
async fn a_session_goes_on_with_the_models_own_summaries() {
    const WINDOW: u64 = 1_500;
    let (model, _turn) = default_model().await;
    let clerk = Agent::new("clerk").model(model.context_window(WINDOW).max_tokens(16));
    let sessions = Sessions::in_memory();
    let ctx = Context::new(()).with_session(&sessions, "app", "ann", "log");
    for day in 1..=12 {
        let weather = "The wind held from the west, and nothing was sighted. ".repeat(20);
        let run = clerk.run(&ctx, format!("Note this for day {day}: {weather}")).await.unwrap();
        assert!(run.usage().total_tokens() <= WINDOW && !run.text().is_empty(), "{run:?}");
    }
    let events = sessions.transcript(ctx.session()).await.unwrap().events;
    let is_summary = |event: &Event| matches!(event, Event::Compacted { summary: Some(text), .. } if text.contains("wind"));
    assert!(events.iter().any(is_summary), "{events:?}");
    assert_eq!(sessions.history(ctx.session()).await.unwrap().len(), 24);
}

#[tokio::test]
#[ignore = "downloads and runs a real model"]
async fn a_dropped_stream_leaves_nothing_in_the_next_reply() {
    let (model, _turn) = default_model().await;
    let question = "Count from 1 to 500, with commas.";
    let mut stream = model.call(question).stream().await.unwrap();
    assert!(stream.text_stream().try_next().await.unwrap().is_some());
    drop(stream);
    let next = model.call("What is the capital of France?").params(Params::new().max_tokens(12));
    assert!(next.await.unwrap().text().contains("Paris"));
}

#[tokio::test]
#[ignore = "downloads and runs a real model"]
async fn a_model_with_grouped_queries_makes_sense() {
    let _turn = default_model().await;
    let model = Model::new("local/HuggingFaceTB/SmolLM2-135M-Instruct").max_tokens(12);
    let response = model.call("What is the capital of France?").await.unwrap();
    assert!(response.text().contains("Paris"), "{}", response.text());
}

#[tokio::test]
#[ignore = "downloads and runs a real model"]
async fn the_default_embedder_finds_meaning_without_shared_words() {
    let texts = ["This is an example sentence", "My dog is ill.", "The puppy needs a vet."];
    let vectors = LocalEmbedder::default().embed(&texts).await.unwrap();
    let dot =
        |a: usize, b: usize| vectors[a].iter().zip(&vectors[b]).map(|(x, y)| x * y).sum::<f32>();
    assert!(dot(1, 2) > 0.4 && dot(0, 2) < 0.2, "{} {}", dot(1, 2), dot(0, 2));

    // How sentence-transformers' own vector for the first text starts.
    for (ours, theirs) in vectors[0].iter().zip([0.067_657, 0.063_496, 0.048_713, 0.079_305]) {
        assert!((ours - theirs).abs() < 1e-4, "{:?}", &vectors[0][..4]);
    }
}

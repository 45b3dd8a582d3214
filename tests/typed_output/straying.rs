//! Drafts, near misses, and servers that cannot take a schema.

use haversack::OutputMode::{Native, Tool};
use haversack::testing::ScriptedModel;
use haversack::{ErrorKind, Format, Protocol, tools};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::Answer;
use serde_json::{Value, json};

use crate::vendor::{Book, DUNE, Turn, Vendor, answer, dune, every_wire_and_mode, year_of};

const DRAFT: &str = r#"{"title": "Dune, at first sight", "year": 1965}"#;

#[tokio::test]
async fn two_calls_of_the_answer_tool_are_an_answer_only_if_they_agree() {
    for wire in Wire::all() {
        for (first, expected) in [(DRAFT, Err(ErrorKind::InvalidOutput)), (DUNE, Ok(dune()))] {
            let calls = [("c1", "final_answer", first), ("c2", "final_answer", DUNE)];
            let vendor = Vendor::new(wire, [Turn::Raw(wire.reply("", &calls))]);
            let call = vendor.model().call("A book?").format_with(Format::<Book>::new().mode(Tool));
            let response = if wire.stream {
                let mut stream = call.stream().await.unwrap();
                while stream.next_partial().await.is_some() {}
                assert_eq!(
                    stream.partial().unwrap().view::<Book>().as_ref(),
                    expected.as_ref().ok()
                );
                stream.finish().await
            } else {
                call.await
            };
            assert_eq!(
                response.unwrap().parse().map_err(|error| error.kind()),
                expected,
                "{wire:?}"
            );
        }
    }
}

#[tokio::test]
async fn the_last_partial_value_is_the_answer_or_null() {
    let whole = json!({"title": "Dune Messiah", "year": 1969});
    for (text, expected) in [
        (format!("{DRAFT} No, it is {DUNE}"), Value::Null),
        (format!("{DRAFT}</think>{DUNE}"), whole.clone()),
        (DUNE.replace("1969", r#""1969""#), whole),
    ] {
        let model = ScriptedModel::new().text(text).model();
        let mut stream = model.call("A book?").format::<Book>().stream().await.unwrap();
        let mut last = None;
        while let Some(partial) = stream.next_partial().await {
            last = Some(partial.unwrap().value().clone());
        }
        assert_eq!(last, Some(expected));
    }
}

#[tokio::test]
async fn a_draft_beside_a_call_does_not_outlast_the_run() {
    let wire = Wire { protocol: Protocol::OpenAiChat, stream: true };
    let lookup = wire.reply(DRAFT, &[("c1", "year_of", r#"{"title": "Dune"}"#)]);
    let vendor = Vendor::new(wire, [Turn::Raw(lookup), Turn::Text("")]);
    let call = vendor.model().call("A book?").tools(tools![year_of]).run_tools();
    let mut stream = call.format::<Book>().stream().await.unwrap();
    while stream.next_partial().await.is_some() {}
    assert_eq!(stream.partial().unwrap().value(), &Value::Null);
}

#[tokio::test]
async fn near_misses_and_aliases_are_read_in_every_mode() {
    #[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
    struct Shelf {
        #[serde(rename = "books[]", alias = "titles")]
        books: Vec<Book>,
    }
    for (wire, mode) in every_wire_and_mode() {
        let written = r#"{"titles": [{"title": "Dune Messiah", "year": "1969"}]}"#;
        let vendor = Vendor::new(wire, [answer(written)]);
        let call = vendor.model().call("Books?").format_with(Format::<Shelf>::new().mode(mode));
        assert_eq!(vendor.send(call).await.unwrap().parse().unwrap().books, [dune()]);
    }
}

#[tokio::test]
async fn a_call_with_a_raw_line_break_goes_back_as_json() {
    let wire = Wire { protocol: Protocol::OpenAiChat, stream: true };
    let lookup = Turn::Call("year_of", "{\"title\": \"Dune\nMessiah\"}".into());
    let vendor = Vendor::new(wire, [lookup, Turn::Text("Done.")]);
    let call = vendor.model().call("When?").tools(tools![year_of]).run_tools();
    vendor.send(call).await.unwrap();
    let messages = vendor.requests()[1].json()["messages"].take();
    assert_eq!(
        messages[1]["tool_calls"][0]["function"]["arguments"],
        r#"{"title": "Dune\nMessiah"}"#
    );
    assert_eq!(messages[2]["content"], "1969");
}

fn refusal(message: &str) -> Turn {
    let error =
        json!({"type": "error", "error": {"type": "invalid_request_error", "message": message}});
    Turn::Raw(Answer::json(error.to_string()).status(400))
}

#[tokio::test]
async fn a_schema_that_is_too_complex_is_asked_for_once_more_by_the_tool() {
    for stream in [false, true] {
        let wire = Wire { protocol: Protocol::Anthropic, stream };
        for message in
            ["Schema is too complex for compilation.", "The compiled grammar is too large."]
        {
            let vendor = Vendor::new(wire, [refusal(message), answer(DUNE)]);
            let response = vendor.send(vendor.model().call("A book?").format::<Book>()).await;
            assert_eq!(response.unwrap().parse().unwrap(), dune());
            assert_eq!(vendor.mode_asked(), Some(Tool));
        }
        for (format, message, requests) in [
            (Format::<Book>::new(), "Schema is too complex", 2),
            (Format::new().mode(Native), "Schema is too complex", 1),
            (Format::new(), "max_tokens is too large", 1),
        ] {
            let vendor = Vendor::new(wire, [refusal(message)]);
            let error = vendor.send(vendor.model().call("A book?").format_with(format)).await;
            assert_eq!(error.unwrap_err().kind(), ErrorKind::BadRequest);
            assert_eq!(vendor.requests().len(), requests);
        }
    }
}

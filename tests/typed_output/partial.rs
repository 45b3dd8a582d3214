//! Values of an answer that is still being written.

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{ErrorKind, Event, FinishReason, Format, OutputMode, StreamResponse, tools};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::Answer;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::vendor::{Book, DUNE, Turn, Vendor, answer, dune, every_wire_and_mode, year_of};

async fn values<F>(stream: &mut StreamResponse<F>) -> Vec<Value> {
    let mut values = Vec::new();
    while let Some(partial) = stream.next_partial().await {
        values.push(partial.unwrap().value().clone());
    }
    values
}

#[tokio::test]
async fn the_value_grows_to_the_answer_in_every_mode() {
    let whole = json!({"title": "Dune Messiah", "year": 1969});
    for (wire, mode) in every_wire_and_mode().filter(|(wire, _)| wire.stream) {
        let vendor = Vendor::new(wire, [answer(DUNE)]);
        let call = vendor.model().call("A book?").format_with(Format::<Book>::new().mode(mode));
        let mut stream = call.stream().await.unwrap();
        let mut expected =
            vec![json!({}), json!({"title": "Dune "}), json!({"title": "Dune Messiah"})];
        // The server sends a call's arguments in one piece.
        expected.retain(|_| mode != OutputMode::Tool);
        expected.push(whole.clone());
        assert_eq!(values(&mut stream).await, expected, "{wire:?} {mode:?}");
        assert_eq!(stream.partial().unwrap().view(), Some(dune()));
        assert_eq!(stream.finish().await.unwrap().parse().unwrap(), dune());
    }
}

#[tokio::test]
async fn the_answer_tools_arguments_grow_too() {
    let model = ScriptedModel::new().call("final_answer", json!({"value": ["a b", "c"]})).model();
    let format = Format::<Vec<String>>::new().mode(OutputMode::Tool);
    let mut stream = model.call("Words?").format_with(format).stream().await.unwrap();
    assert_eq!(values(&mut stream).await, [json!(["a "]), json!(["a b"]), json!(["a b", "c"])]);
}

#[tokio::test]
async fn each_reply_starts_a_new_value() {
    for wire in Wire::all().filter(|wire| wire.stream) {
        let lookup = wire.reply(r#"{"note":1}"#, &[("c1", "year_of", r#"{"title": "Dune"}"#)]);
        let turns =
            [Turn::Raw(lookup), answer(r#"{"title":1}"#), answer(r#"{"title":"A","year":2}"#)];
        let vendor = Vendor::new(wire, turns);
        let call = vendor.model().call("A book?").tools(tools![year_of]).run_tools();
        let mut stream = call.format_with(Format::<Book>::new().retries(1)).stream().await.unwrap();
        let expected = [json!({"note": 1}), json!({"title": 1}), json!({"title": "A", "year": 2})];
        assert_eq!(values(&mut stream).await, expected, "{wire:?}");
    }
}

#[tokio::test]
async fn a_reply_that_the_provider_paused_goes_on_with_its_value() {
    let pause = FinishReason::Other("pause_turn".into());
    let paused = ScriptedReply::new().text(r#"["a","#).finish_reason(pause);
    let model = ScriptedModel::new().reply(paused).text(r#""b"]"#).model();
    let mut stream = model.call("Words?").format::<Vec<String>>().stream().await.unwrap();
    assert_eq!(values(&mut stream).await, [json!(["a"]), json!(["a", "b"])]);
    assert_eq!(stream.finish().await.unwrap().parse().unwrap(), ["a", "b"]);
}

#[test]
fn a_view_leaves_out_what_is_unfinished_and_does_not_fit() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Draft {
        title: Option<String>,
    }
    let model = ScriptedModel::new().text(format!(r#"{{"value": [{DUNE}, {DUNE}]}}"#)).model();
    let mut stream = model.call("Books?").format::<Vec<Book>>().blocking().stream().unwrap();
    let mut counts = Vec::new();
    while let Some(partial) = stream.next_partial() {
        let partial = partial.unwrap();
        let books = partial.view::<Vec<Book>>();
        let drafts = partial.view::<Vec<Draft>>();
        counts.push((books.unwrap().len(), drafts.unwrap().len()));
        assert_eq!(partial.view::<Book>(), None);
    }
    counts.dedup();
    assert_eq!(counts, [(0, 1), (1, 1), (1, 2), (2, 2)]);
    assert_eq!(stream.partial().unwrap().view(), Some([dune(), dune()]));
    assert_eq!(stream.finish().unwrap().parse().unwrap(), [dune(), dune()]);
}

#[tokio::test]
async fn the_value_keeps_step_with_the_events_that_were_read() {
    let model = ScriptedModel::new().text(r#"["a b"]"#).model();
    let mut stream = model.call("Words?").format::<Vec<String>>().stream().await.unwrap();
    assert!(stream.partial().is_none());
    let mut seen = Vec::new();
    while let Some(event) = stream.next_event().await {
        if let Event::Text { text, .. } = event.unwrap() {
            seen.push((text, stream.partial().unwrap().value().clone()));
        }
    }
    assert_eq!(seen, [(r#"["a "#.into(), json!(["a "])), (r#"b"]"#.into(), json!(["a b"]))]);
}

#[tokio::test]
async fn a_cut_stream_is_an_error_after_the_values_that_came() {
    for wire in Wire::all().filter(|wire| wire.stream) {
        let before_the_year =
            wire.pieces(DUNE, &[]).into_iter().take_while(|p| !p.contains("year"));
        let vendor = Vendor::new(wire, [Turn::Raw(Answer::events(before_the_year))]);
        let mut stream = vendor.model().call("A book?").format::<Book>().stream().await.unwrap();
        let error = loop {
            if let Err(error) = stream.next_partial().await.expect("an error before the end") {
                break error;
            }
        };
        assert_eq!(error.kind(), ErrorKind::CutStream, "{wire:?}");
        assert!(stream.next_partial().await.is_none());
        assert_eq!(stream.partial().unwrap().value(), &json!({"title": "Dune Messiah"}));
    }
}

#[tokio::test]
async fn plain_text_has_no_partial_values() {
    let mut stream = ScriptedModel::new().text(DUNE).model().call("Hi").stream().await.unwrap();
    assert!(stream.next_partial().await.is_none());
    assert_eq!(stream.finish().await.unwrap().text(), DUNE);
}

#[tokio::test]
async fn a_megabyte_is_built_in_place() {
    let text = "abcdefghijklmnopqrs ".repeat(50_000);
    let model = ScriptedModel::new().text(json!(["first", text]).to_string()).model();
    let mut stream = model.call("Go on").format::<Vec<String>>().stream().await.unwrap();
    let mut addresses = Vec::new();
    while let Some(partial) = stream.next_partial().await {
        addresses.push(partial.unwrap().value()[0].as_str().unwrap().as_ptr().addr());
    }
    assert_eq!(addresses.len(), 50_001);
    addresses.dedup();
    assert_eq!(addresses.len(), 1, "what was finished has been copied");
    assert_eq!(stream.finish().await.unwrap().parse().unwrap()[1], text);
}

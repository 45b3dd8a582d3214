//! Answers that are invalid, refused or cut off.

use haversack::{ErrorKind, FinishReason, Format, OutputMode, Protocol, Role};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::Answer;

use crate::vendor::{Book, DUNE, Turn, Vendor, answer, dune, every_wire_and_mode};

const UNDATED: &str = r#"{"title": "Dune Messiah", "year": "late"}"#;

/// A reply of `pieces` that ends for `reason`, which is not the ordinary one.
fn ending(wire: Wire, pieces: Vec<String>, reason: &FinishReason) -> Turn {
    let (ordinary, [cut, refused]): (&[&str], _) = match wire.protocol {
        Protocol::OpenAiChat => (&["stop", "tool_calls"], ["length", "content_filter"]),
        Protocol::OpenAiResponses => (&["completed"], ["max_output_tokens", "content_filter"]),
        Protocol::Anthropic => (&["end_turn", "tool_use"], ["max_tokens", "refusal"]),
        _ => (&["STOP"], ["MAX_TOKENS", "SAFETY"]),
    };
    let word = if *reason == FinishReason::MaxTokens { cut } else { refused };
    let (field, value) = match wire.protocol {
        Protocol::OpenAiChat => ("finish_reason", format!("{word:?}")),
        Protocol::OpenAiResponses => {
            ("status", format!(r#""incomplete","incomplete_details":{{"reason":{word:?}}}"#))
        }
        Protocol::Anthropic => ("stop_reason", format!("{word:?}")),
        _ => ("finishReason", format!("{word:?}")),
    };
    let mut pieces = pieces.into_iter().map(|piece| {
        ordinary
            .iter()
            .fold(piece.replace("response.completed", "response.incomplete"), |p, was| {
                p.replace(&format!("{field:?}:{was:?}"), &format!("{field:?}:{value}"))
            })
    });
    Turn::Raw(if wire.stream {
        Answer::events(pieces)
    } else {
        Answer::json(pieces.next().unwrap())
    })
}

#[tokio::test]
async fn an_invalid_answer_is_a_response_whose_parse_says_why() {
    for (wire, mode) in every_wire_and_mode() {
        let vendor = Vendor::new(wire, [answer(UNDATED)]);
        let call = vendor.model().call("A book?").format_with(Format::<Book>::new().mode(mode));
        let response = vendor.send(call).await.unwrap();
        let error = response.parse().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidOutput, "{wire:?} {mode:?}");
        assert!(error.message().contains("`year`"), "{error}");
        assert_eq!(error.history(), Some(response.messages()));
        assert_eq!(vendor.requests().len(), 1);
    }
}

#[tokio::test]
async fn the_model_is_asked_again_with_each_reason() {
    for (wire, mode) in every_wire_and_mode() {
        let early = r#"{"title": "Dune", "year": 1965}"#;
        let turns = [Turn::Text("Hm."), answer(UNDATED), answer(early), answer(DUNE)];
        let vendor = Vendor::new(wire, turns);
        let format = Format::<Book>::new().mode(mode).retries(5);
        let format =
            format.validate(|book| if book.year > 1965 { Ok(()) } else { Err("name a sequel") });
        let response = vendor.send(vendor.model().call("A book?").format_with(format)).await;
        let response = response.unwrap();

        assert_eq!(response.parse().unwrap(), dune(), "{wire:?} {mode:?}");
        let requests = vendor.requests();
        assert_eq!(requests.len(), 4);
        for (request, reason) in requests[1..].iter().zip(["no JSON", "`year`", "name a sequel"]) {
            assert!(request.body.contains(reason), "{reason} is not in {}", request.body);
        }
        assert_eq!(response.messages().last().unwrap().role(), Role::Assistant);
    }
}

#[tokio::test]
async fn asking_again_has_an_end() {
    for (wire, mode) in every_wire_and_mode() {
        let vendor = Vendor::new(wire, [answer(UNDATED)]);
        let format = Format::<Book>::new().mode(mode).retries(2);
        let response = vendor.send(vendor.model().call("A book?").format_with(format)).await;
        assert_eq!(response.unwrap().parse().unwrap_err().kind(), ErrorKind::InvalidOutput);
        assert_eq!(vendor.requests().len(), 3, "{wire:?} {mode:?}");
    }
}

#[tokio::test]
async fn a_refusal_and_a_token_limit_are_errors_of_their_own_and_are_not_asked_again() {
    for (wire, mode) in every_wire_and_mode() {
        // Anthropic's plain replies and Gemini's give arguments as JSON, so never half of them.
        let has_whole_arguments = wire.protocol == Protocol::Gemini
            || (wire.protocol == Protocol::Anthropic && !wire.stream);
        let half = match mode {
            OutputMode::Tool if has_whole_arguments => {
                wire.pieces("", &[("c1", "final_answer", "{}")])
            }
            OutputMode::Tool => wire.pieces("", &[("c1", "final_answer", &DUNE[..20])]),
            _ => wire.pieces(&DUNE[..20], &[]),
        };
        for (pieces, reason, kind) in [
            (half.clone(), FinishReason::MaxTokens, ErrorKind::MaxTokens),
            (wire.pieces(DUNE, &[]), FinishReason::MaxTokens, ErrorKind::MaxTokens),
            (half, FinishReason::Refusal, ErrorKind::Refusal),
            (wire.pieces("I cannot help.", &[]), FinishReason::Refusal, ErrorKind::Refusal),
        ] {
            let vendor = Vendor::new(wire, [ending(wire, pieces, &reason), answer(DUNE)]);
            let format = Format::<Book>::new().mode(mode).retries(2);
            let response = vendor.send(vendor.model().call("A book?").format_with(format)).await;
            let response = response.unwrap();

            let case = format!("{wire:?} {mode:?} {reason:?}");
            assert_eq!(response.finish_reason(), Some(&reason), "{case}");
            assert_eq!(response.parse().unwrap_err().kind(), kind, "{case}");
            assert_eq!(vendor.requests().len(), 1, "{case}");
            let again = vendor.send(response.resume("Another, then.")).await.unwrap();
            assert_eq!(again.parse().unwrap(), dune(), "{case}");
        }
    }
}

#[tokio::test]
async fn the_error_of_a_refusal_has_the_models_words() {
    let message = r#"{"role": "assistant", "content": null, "refusal": "Not that book."}"#;
    let body = format!(r#"{{"choices": [{{"message": {message}, "finish_reason": "stop"}}]}}"#);
    let wire = Wire { protocol: Protocol::OpenAiChat, stream: false };
    let vendor = Vendor::new(wire, [Turn::Raw(Answer::json(body))]);
    let response = vendor.model().call("A book?").format::<Book>().await.unwrap();
    let error = response.parse().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Refusal);
    assert!(error.message().contains("Not that book."), "{error}");
}

//! A stream means the same however it is spelt and wherever its bytes are cut.

use std::sync::{Arc, Mutex};

use haversack_testkit::random::Random;
use haversack_testkit::server::{Answer, Server};
use haversack_wire::{
    Chunk, History, HttpProvider, Message, Protocol, Request, Result, Retry, send,
};
use serde_json::json;

/// The texts of the deltas that reach the caller.
async fn deltas(server: &Server) -> Result<Vec<String>> {
    let provider = HttpProvider::new("mock", Protocol::OpenAiChat, server.url());
    let mut request = Request::new("model", History::from(vec![Message::user("Hi")]));
    request.stream = true;
    let seen = Arc::new(Mutex::new(Vec::new()));
    let sink = seen.clone();
    let sink = Arc::new(move |chunk| match chunk {
        Chunk::Text(text) => sink.lock().unwrap().push(text),
        other => panic!("only text was sent: {other:?}"),
    });
    let reply = send(&provider, &request, &Retry::none(), Some(sink)).await?;
    let seen = seen.lock().unwrap().clone();
    assert_eq!(reply.message.text().as_str(), seen.concat());
    Ok(seen)
}

fn text(random: &mut Random) -> String {
    let pieces =
        ["a", "word", " ", "é", "🦀", "\n", "\r\n", "\"", "\\", "data: ", ":", "\"}}]}", "[DONE]"];
    (0..=random.below(4)).map(|_| random.pick(&pieces)).collect()
}

/// One of the many ways to write `texts` as events.
fn spell(texts: &[String], random: &mut Random) -> Vec<u8> {
    let end = random.pick(&["\n", "\r\n", "\r"]);
    let mut stream = random.pick(&["", "\u{feff}", end]).to_owned();
    for text in texts {
        let noise = [
            "",
            "",
            ": ping\n",
            ":\n\n",
            "id: 7\n",
            "retry: 10\n",
            "event: message\n",
            "\n",
            "data:\n\n",
        ];
        stream += &random.pick(&noise).replace('\n', end);
        let field = random.pick(&["data: ", "data: ", "data:"]);
        let chunk = json!({"choices": [{"index": 0, "delta": {"content": text}}]});
        let json = if random.below(4) == 0 { format!("{chunk:#}") } else { chunk.to_string() };
        stream.extend(json.lines().map(|line| format!("{field}{line}{end}")));
        stream += end;
    }
    (stream + "data: [DONE]" + &end.repeat(random.below(3))).into_bytes()
}

#[tokio::test]
async fn any_spelling_in_any_pieces_gives_the_same_deltas() {
    let cases: Vec<_> = (0..400)
        .map(|seed| {
            let mut random = Random::new(seed);
            let mut texts: Vec<String> = (0..=random.below(8)).map(|_| text(&mut random)).collect();
            // Blanks at the very start wait for what follows, which may be `<think>`.
            texts[0].push('a');
            let size = 1 + random.below(if seed % 2 == 0 { 8 } else { 400 });
            (Answer::sse(spell(&texts, &mut random)).in_pieces(size), texts)
        })
        .collect();
    let server = Server::new(cases.iter().map(|(answer, _)| answer.clone()));
    for (seed, (_, texts)) in cases.iter().enumerate() {
        assert_eq!(&deltas(&server).await.unwrap(), texts, "seed {seed}");
    }
}

#[tokio::test]
async fn a_damaged_stream_gives_an_answer_or_an_error_and_the_same_in_any_pieces() {
    let server = Server::new((0..300).flat_map(|seed| {
        let mut random = Random::new(seed);
        let texts: Vec<String> = (0..4).map(|_| text(&mut random)).collect();
        let mut bytes = spell(&texts, &mut random);
        for _ in 0..=random.below(3) {
            let place = random.below(bytes.len());
            bytes[place] = random.pick(b"\n\r:\"\\{}\0\xff\xc3 ");
        }
        [Answer::sse(bytes.clone()), Answer::sse(bytes).in_pieces(1 + random.below(9))]
    }));
    for seed in 0..300 {
        let whole = deltas(&server).await.map_err(|error| error.kind());
        assert_eq!(deltas(&server).await.map_err(|error| error.kind()), whole, "seed {seed}");
    }
}

#[tokio::test]
async fn an_event_that_only_looks_like_the_last_is_read_in_full() {
    let event = |content: &str| format!(r#"{{"choices":[{{"delta":{{"content":"{content}"}}}}]}}"#);
    let events = [
        event("a"),
        event(r#"b","role":"assistant"#),
        event(r"\u00e9\n"),
        event(""),
        "[DONE]".into(),
    ];
    let server = Server::new([Answer::events(events)]);
    assert_eq!(deltas(&server).await.unwrap(), ["a", "b", "é\n"]);
}

#[tokio::test]
async fn byte_order_marks_among_leading_blanks_are_skipped_in_any_pieces() {
    let stream =
        "\n\u{feff}\u{feff}data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\ndata: [DONE]";
    for size in [1, 4, 1000] {
        let server = Server::new([Answer::sse(stream).in_pieces(size)]);
        assert_eq!(deltas(&server).await.unwrap(), ["a"], "pieces of {size}");
    }
}

//! A reply as its server sent it.

use haversack::Params;
use haversack_testkit::server::{Answer, Server};

use crate::fixtures::answering;
use crate::streamer;
use crate::vendor::{CLAUDE, GEMINI, GPT, GPT_CHAT, Vendor, both_ways, protocol_of};

#[tokio::test]
async fn the_body_and_the_headers_are_kept_on_request_and_never_saved() {
    for (id, stream) in both_ways([GPT, GPT_CHAT, CLAUDE, GEMINI]) {
        let answer = match stream {
            true => streamer::answer(protocol_of(id), &answering(id)),
            false => Answer::json(answering(id)),
        };
        let body = answer.body();
        let answer = answer.header("set-cookie", "who=crumb").in_pieces(50);
        let vendor = Vendor::on(id, stream, Server::new([answer]));
        assert!(vendor.ask().await.raw().is_none(), "{id}");

        let response = vendor.send(vendor.question().params(Params::new().keep_raw(true))).await;
        let raw = response.raw().unwrap();
        assert_eq!(raw.body().trim_ascii_end(), body.trim_ascii_end(), "{id}");
        assert_eq!(raw.headers()["set-cookie"], "who=crumb", "{id}");
        let kept =
            format!("{:?} {}", response.reply(), serde_json::to_string(&response.save()).unwrap());
        assert!(!kept.contains("crumb"), "{id}");
    }
}

#[tokio::test]
async fn a_reply_that_fails_is_kept_on_request_and_never_printed() {
    let refusal = r#"{"error":{"message":"No."},"debug":"crumb"}"#;
    for (status, body) in [(400, refusal), (200, r#"{"debug":"crumb","content":7}"#)] {
        let answer = Answer::new(status, body).header("set-cookie", "who=crumb");
        let vendor = Vendor::on(CLAUDE, false, Server::new([answer]));
        assert!(vendor.failure().await.raw().is_none());

        let model = vendor.model().params(Params::new().keep_raw(true));
        for model in [model.clone(), model.fallback(vendor.model())] {
            let error = model.call("When?").await.unwrap_err();
            let raw = error.raw().unwrap();
            assert_eq!(raw.body(), body.as_bytes());
            assert_eq!(raw.headers()["set-cookie"], "who=crumb");
            let printed = format!("{error:?} {error}");
            assert!(!printed.contains(if status == 400 { "crumb" } else { "who=" }), "{printed}");
        }
    }
}

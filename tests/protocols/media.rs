//! Images, sounds and documents, from the user, from a tool and from the model.

use haversack::{Content, ErrorKind, Media, PartKind, ToolOutput};
use serde_json::{Value, json};

use crate::fixtures::{answering, calling, candidate, png_of};
use crate::vendor::{CLAUDE, GEMINI, GPT, GPT_CHAT, MISTRAL, ROUTER, Vendor, both_ways, items};

const PICTURE: &str = "https://example.com/chart.png";
const PAPER: &str = "https://example.com/tables.pdf";

/// Its base64 is `dGlkZQ==`.
fn inline(mime_type: &str) -> Media {
    Media::new(mime_type, b"tide")
}

fn png() -> Media {
    inline("image/png")
}

/// The base64 of [`chart`]. A tool's image must be what its type says.
const CHART: &str = "iVBORw0KGgoAAAANSUhEUgAAABAAAAAQCAIAAAA=";

fn chart() -> Media {
    Media::new("image/png", png_of(16, 16))
}

fn pdf() -> Media {
    inline("application/pdf").with_name("tables.pdf")
}

/// Checks the part that each piece of media becomes, after a text.
async fn check(id: &str, forms: impl IntoIterator<Item = (Media, Value)> + Clone) {
    for stream in [false, true] {
        let vendor = Vendor::new(id, stream, [answering(id)]);
        for (media, form) in forms.clone() {
            vendor.send(vendor.model().call(Content::from("What is this?").with(media))).await;
            let parts = &vendor.conversation()[0][if id == GEMINI { "parts" } else { "content" }];
            assert_eq!((&parts[0]["text"], &parts[1]), (&json!("What is this?"), &form), "{id}");
        }
    }
}

#[tokio::test]
async fn openai_takes_images_and_documents() {
    let image = |url| json!({"type": "input_image", "detail": "auto", "image_url": url});
    let file = |name, data| json!({"type": "input_file", "filename": name, "file_data": data});
    let forms = [
        (png(), image("data:image/png;base64,dGlkZQ==")),
        (Media::url(PICTURE), image(PICTURE)),
        (pdf(), file("tables.pdf", "data:application/pdf;base64,dGlkZQ==")),
        (inline("text/plain"), file("document.txt", "data:text/plain;base64,dGlkZQ==")),
        (Media::url(PAPER), json!({"type": "input_file", "file_url": PAPER})),
    ];
    check(GPT, forms).await;
}

#[tokio::test]
async fn chat_completions_takes_images_sound_and_documents() {
    let image = |url| json!({"type": "image_url", "image_url": {"url": url}});
    let sound = |format| json!({"type": "input_audio", "input_audio": {"data": "dGlkZQ==", "format": format}});
    let file = |name, data| json!({"type": "file", "file": {"filename": name, "file_data": data}});
    let forms = [
        (png(), image("data:image/png;base64,dGlkZQ==")),
        (Media::url(PICTURE), image(PICTURE)),
        (inline("audio/wav"), sound("wav")),
        (inline("audio/mpeg"), sound("mp3")),
        (pdf(), file("tables.pdf", "data:application/pdf;base64,dGlkZQ==")),
        (inline("text/csv").with_name("a.csv"), json!({"type": "text", "text": "a.csv:\ntide"})),
    ];
    check(GPT_CHAT, forms).await;
    check(ROUTER, [(Media::url(PAPER), file("document.pdf", PAPER))]).await;
    check(MISTRAL, [(Media::url(PAPER), json!({"type": "document_url", "document_url": PAPER}))])
        .await;
}

#[tokio::test]
async fn anthropic_takes_images_and_documents() {
    let base64 = |mime_type| json!({"type": "base64", "media_type": mime_type, "data": "dGlkZQ=="});
    let text = json!({"type": "text", "media_type": "text/plain", "data": "tide"});
    let forms = [
        (png(), json!({"type": "image", "source": base64("image/png")})),
        (Media::url(PICTURE), json!({"type": "image", "source": {"type": "url", "url": PICTURE}})),
        (
            pdf(),
            json!({"type": "document", "source": base64("application/pdf"), "title": "tables.pdf"}),
        ),
        (Media::url(PAPER), json!({"type": "document", "source": {"type": "url", "url": PAPER}})),
        (inline("text/markdown"), json!({"type": "document", "source": text})),
    ];
    check(CLAUDE, forms).await;
}

#[tokio::test]
async fn gemini_takes_everything() {
    let blob = |kind| (inline(kind), json!({"inlineData": {"mimeType": kind, "data": "dGlkZQ=="}}));
    let mut forms = ["image/png", "audio/ogg", "video/mp4", "application/pdf"].map(blob).to_vec();
    let file = json!({"fileData": {"mimeType": "application/pdf", "fileUri": PAPER}});
    forms.push((Media::url(PAPER), file));
    check(GEMINI, forms).await;
}

#[tokio::test]
async fn media_that_a_provider_cannot_take_is_named_before_anything_is_sent() {
    for (id, media) in [
        (GPT, inline("audio/wav")),
        (GPT_CHAT, inline("audio/ogg")),
        (GPT_CHAT, Media::url(PAPER)),
        (CLAUDE, inline("audio/wav")),
        (CLAUDE, inline("image/heic")),
    ] {
        let vendor = Vendor::new(id, false, [answering(id)]);
        let error = vendor.refusal(vendor.model().call(media.clone())).await;
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{id}");
        assert!(error.message().contains(media.mime_type()), "{error}");
    }
}

/// What follows the calls, when the first gives a chart and the second fails.
async fn results(id: &str) -> Vec<Value> {
    let vendor = Vendor::new(id, false, [calling(id), answering(id)]);
    let response = vendor.ask().await;
    let [first, second] = response.tool_calls() else { panic!("two calls") };
    let chart = ToolOutput::new(first, Content::from("A chart.").with(chart()));
    response.resume([chart, ToolOutput::failed(second, "No such port.")]).await.unwrap();
    items(&vendor.conversation())[if id == GPT { 5 } else { 2 }..].to_vec()
}

#[tokio::test]
async fn a_tools_image_and_a_tools_failure_reach_every_provider() {
    let sent = results(GPT).await;
    assert_eq!(sent[0]["output"][1]["image_url"], format!("data:image/png;base64,{CHART}"));
    assert_eq!(sent[1]["output"], "Error: No such port.");

    let sent = results(GPT_CHAT).await;
    assert!(sent[0]["content"].as_str().unwrap().starts_with("A chart.\n"));
    assert_eq!(sent[1]["content"], "Error: No such port.");
    assert_eq!(sent[2]["content"][0]["text"], "Files from the result of call call_a:");
    assert_eq!(sent[2]["content"][1]["image_url"]["url"], format!("data:image/png;base64,{CHART}"));

    let blocks = &results(CLAUDE).await[0]["content"];
    assert_eq!(blocks[0]["content"][1]["source"]["data"], CHART);
    assert_eq!(
        (&blocks[1]["content"], &blocks[1]["is_error"]),
        (&json!("No such port."), &json!(true))
    );

    let parts = &results(GEMINI).await[0]["parts"];
    assert_eq!(parts[0]["functionResponse"]["parts"][0]["inlineData"]["data"], CHART);
    assert_eq!(parts[1]["functionResponse"]["response"], json!({"error": "No such port."}));

    let sent = results("google/gemini-2.5-flash").await;
    assert_eq!(sent[0]["parts"][0]["functionResponse"].get("parts"), None);
    assert_eq!(sent[1]["parts"][1]["inlineData"]["data"], CHART);
}

#[tokio::test]
async fn an_image_that_gemini_drew_is_read_and_only_gemini_sees_it_again() {
    let drawn = json!({"inlineData": {"mimeType": "image/png", "data": CHART}, "thoughtSignature": "PrivateA"});
    for (id, stream) in both_ways([GEMINI, GPT, CLAUDE]) {
        let response = Vendor::new(GEMINI, stream, [candidate(json!([drawn]), "STOP")]).ask().await;
        assert_eq!(response.reply().unwrap().message.parts()[0].kind(), &PartKind::Media(chart()));

        let next = Vendor::new(id, stream, [answering(id)]);
        next.send(response.resume("Bluer.").model(next.model())).await;
        let said = &next.conversation()[1];
        assert_eq!(said["parts"][0] == drawn, id == GEMINI);
        assert_eq!(said.to_string().contains("[image/png omitted]"), id != GEMINI);
    }
}

//! Recording an exchange once, and replaying it without the server.

use std::path::{Path, PathBuf};

use haversack::testing::{Recording, ScriptedModel, ScriptedReply};
use haversack::{
    Connection, Context, Echo, ErrorKind, HttpProvider, Message, Model, Origin, Part, PartKind,
    Protocol, Providers, tool, tools,
};
use haversack_testkit::counter::{COUNT, Counter, counting};
use haversack_testkit::replies::{KEY, Wire};
use haversack_testkit::server::{Answer, Server};
use serde_json::{Value, json};
use tempfile::TempDir;

fn scratch() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("recordings/test.json");
    (folder, path)
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap()
}

#[tokio::test]
async fn a_tool_loop_replays_without_a_request() {
    for wire in Wire::all() {
        let (_folder, path) = scratch();
        let server = Server::new([
            wire.reply("Wait.", &[COUNT, ("call_2", "count", "{}")]),
            wire.text("It is two."),
        ]);
        // A number that only an exact parser reads back.
        let model = wire.model(&server).temperature(0.989_999_949_932_098_4);
        for wire in [wire, wire, Wire { stream: !wire.stream, ..wire }] {
            let recording = Recording::once(&path).unwrap();
            let ctx = Counter::context();
            let call = counting(&recording.model(&model), &ctx).max_concurrent_tools(1).run_tools();
            assert_eq!(wire.send(call).await.unwrap().text(), "It is two.");
            assert_eq!(
                (ctx.deps.runs(), recording.remaining(), server.requests().len()),
                (2, 0, 2)
            );
        }
    }
}

#[tokio::test]
async fn recording_again_gives_the_same_file_and_replaying_the_same_reply() {
    let echo = Echo::new(Origin::new("scripted", "any", "model"), "signature");
    let thought = Part::from(PartKind::Thought("Hm.".into())).with_echo(Some(echo));
    let reply =
        ScriptedReply::new().part(thought).text("Wait.").call("count", json!({})).usage(3, 4);
    let model = ScriptedModel::from_fn(move |_| reply.clone()).model();
    let (_folder, path) = scratch();
    let ctx = Counter::context();

    let live = counting(&Recording::record(&path).model(&model), &ctx).await.unwrap();
    let first = read(&path);
    counting(&Recording::record(&path).model(&model), &ctx).await.unwrap();
    assert_eq!(read(&path), first);

    // As a Windows editor would save it.
    std::fs::write(&path, format!("\u{feff}{}", first.replace('\n', "\r\n"))).unwrap();
    let silent = Recording::replay(&path).unwrap().model(ScriptedModel::new());
    let replayed = counting(&silent, &ctx).await.unwrap();
    assert_eq!((replayed.pretty(), replayed.usage()), (live.pretty(), live.usage()));
    let echo = replayed.messages().last().unwrap().parts()[0].echo();
    assert_eq!(echo.unwrap().data(), "signature");
}

#[tokio::test]
async fn the_file_holds_no_key_and_no_address() {
    let (_folder, path) = scratch();
    let server = Server::new([Wire::CHAT.text(&format!("You said {KEY}"))]);
    let model =
        Recording::record(&path).model(Wire::CHAT.model(&server).header("x-team", "search"));
    model.call(format!("Repeat {KEY}")).await.unwrap();
    let file = read(&path);
    assert!(file.contains("Repeat [redacted]") && file.contains("You said [redacted]"), "{file}");
    assert!([KEY, "127.0.0.1", "x-team"].iter().all(|secret| !file.contains(secret)), "{file}");
}

#[tokio::test]
async fn a_providers_key_is_blanked_too_even_where_a_model_overrules_it() {
    const TENANT: &str = "the-tenants-own-key";
    let (_folder, path) = scratch();
    let secrets = [KEY, "in-the-query", "in-a-header", TENANT];
    let server = Server::new([Wire::CHAT.text(&secrets.join(" "))]);
    let acme = HttpProvider::new("acme", Protocol::OpenAiChat, server.url() + "?key=in-the-query")
        .connection(Connection::new().api_key(KEY).header("x-auth", "in-a-header"));
    let providers = Providers::new().with("acme", acme);
    for _ in ["recorded", "replayed"] {
        let recorded = Recording::once(&path).unwrap().providers(&providers);
        let ctx = Context::new(()).with_providers(recorded);
        Model::new("acme/m").api_key(TENANT).context_call(&ctx, secrets.join(" ")).await.unwrap();
    }
    let file = read(&path);
    assert!(secrets.iter().all(|secret| !file.contains(secret)), "{file}");
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn a_cache_key_is_no_secret_and_stays_in_the_reply() {
    let (_folder, path) = scratch();
    let server = Server::new([Wire::CHAT.text("I am the librarian.")]);
    let model = Wire::CHAT.model(&server).extra_body("prompt_cache_key", "librarian");
    for _ in ["recorded", "replayed"] {
        let response = Recording::once(&path).unwrap().model(&model).call("Who?").await.unwrap();
        assert_eq!(response.text(), "I am the librarian.");
    }
}

#[tokio::test]
async fn a_reply_that_the_provider_rejected_at_first_replays() {
    let (_folder, path) = scratch();
    let rejected = json!({"error": {"code": "tool_use_failed", "message": "no such tool"}});
    let server = Server::new([Answer::json(rejected).status(400), Wire::CHAT.text("Sorry.")]);
    let model = crate::model_at("groq/m", &server).retry(crate::quick_retries());
    for _ in ["recorded", "replayed"] {
        let recording = Recording::once(&path).unwrap();
        assert_eq!(recording.model(&model).call("Hi").await.unwrap().text(), "Sorry.");
        assert_eq!((recording.remaining(), server.requests().len()), (0, 2));
    }
}

#[tokio::test]
async fn a_changed_request_fails_with_the_difference() {
    let (_folder, path) = scratch();
    let server = Server::new([Wire::CHAT.text("Assam.")]);
    let model = Wire::CHAT.model(&server);
    Recording::record(&path).model(&model).call("Name three teas.").await.unwrap();

    let model = Recording::replay(&path).unwrap().model(model);
    let error = model.clone().temperature(0.5).call("Name four teas.").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    let expected = r#"
  messages[0].parts[0].value
    recorded: "Name three teas."
    now:      "Name four teas."
  params.temperature
    recorded: (nothing)
    now:      0.5
"#;
    assert!(error.message().contains(expected), "{error}");

    model.call("Name three teas.").await.unwrap();
    let twice = model.call("Name three teas.").await.unwrap_err();
    assert!(twice.message().contains("has been given already"), "{twice}");
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn a_context_records_every_model_under_it_and_replays_in_any_order() {
    let (_folder, path) = scratch();
    let server = Server::with(|request, _| match request.json()["model"].as_str().unwrap() {
        "down" => Answer::new(400, ""),
        name => Wire::CHAT.text(name),
    });
    let providers = Providers::new()
        .with("acme", HttpProvider::new("acme", Protocol::OpenAiChat, server.url()));
    for names in [["a", "b"], ["b", "a"]] {
        let ctx =
            Context::new(()).with_providers(Recording::once(&path).unwrap().providers(&providers));
        for name in names {
            let model = Model::new("acme/down").fallback(format!("acme/{name}"));
            assert_eq!(model.context_call(&ctx, "Hi").await.unwrap().text(), name);
        }
        assert_eq!(server.requests().len(), 4);
    }
}

#[test]
fn a_file_that_cannot_be_replayed_is_named_and_left_alone() {
    let (folder, missing) = scratch();
    assert!(Recording::replay(missing).unwrap_err().message().contains("test.json"));
    let path = folder.path().join("odd.json");
    for (content, why) in [
        ("{", "EOF"),
        (r#"{"version":2}"#, "format 2, and this haversack reads format 1; upgrade"),
        ("[]", "format"),
    ] {
        std::fs::write(&path, content).unwrap();
        let error = Recording::once(&path).unwrap_err();
        assert!(error.message().contains("odd.json") && error.message().contains(why), "{error}");
        assert_eq!(read(&path), content);
    }
}

/// Was recorded in format 1, and must replay in every later version. It is never made anew.
const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/providers/recording-1.json");

#[derive(Debug, PartialEq, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Green,
    Black,
}

/// A tea that is in stock.
#[derive(Debug, PartialEq, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
struct Tea {
    name: String,
    kind: Kind,
    /// In euros.
    price: Option<f64>,
}

/// Find teas.
#[tool]
fn find_teas(
    /// Which kind.
    kind: Kind,
    #[default(3)] limit: u8,
    origins: Option<Vec<String>>,
) -> Vec<Tea> {
    assert_eq!((limit, origins), (3, None));
    vec![Tea { name: "Sencha".into(), kind, price: Some(4.2) }]
}

async fn replay_format_1(path: &Path) {
    let recording = Recording::replay(path).unwrap();
    let model = Model::from_provider(ScriptedModel::new(), "model").temperature(0.2);
    let input = [Message::system("Be brief."), Message::user("Pick a green tea.")];
    let call = recording.model(model).call(input).tools(tools![find_teas]).format::<Tea>();
    let tea = call.run_tools().await.unwrap().parse().unwrap();
    assert_eq!(tea, Tea { name: "Sencha".into(), kind: Kind::Green, price: Some(4.2) });
    assert_eq!(recording.remaining(), 0);
}

#[tokio::test]
async fn a_recording_of_format_1_replays() {
    replay_format_1(Path::new(FORMAT_1)).await;
}

#[tokio::test]
async fn a_null_key_counts_as_an_absent_one() {
    let mut file: Value = read(Path::new(FORMAT_1)).parse().unwrap();
    let request = &mut file["exchanges"][0]["request"];
    request["later"] = Value::Null;
    request["params"]["later"] = Value::Null;
    request["tools"][0]["later"] = Value::Null;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("nulls.json");
    std::fs::write(&path, file.to_string()).unwrap();
    replay_format_1(&path).await;
}

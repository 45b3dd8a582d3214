//! Whose key goes where. Each case runs in a process whose environment holds a platform's keys, and
//! names a loopback server as the address of every vendor that it uses.

mod addresses;
mod following;

use haversack::Result;
use haversack_testkit::child::Child;
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Received, Server};

const PLATFORM: &str = "platform-key";
const TENANT: &str = "tenant-key";

/// A child that runs `case`, given the case's name and the tenant's address.
fn child(case: impl AsyncFnOnce(&str, &str) -> Result<String>) -> Child {
    Child::of(|input| {
        ["openai", "groq", "azure", "vllm"]
            .into_iter()
            .for_each(crate::environment::assert_loopback);
        let (name, url) = input.split_once(' ').unwrap();
        let outcome = tokio::runtime::Runtime::new().unwrap().block_on(case(name, url));
        outcome.unwrap_or_else(|error| format!("{error:?}"))
    })
}

/// What a case said, and the requests at the platform's address and at the tenant's.
struct Seen {
    said: String,
    platform: Vec<Received>,
    tenant: Vec<Received>,
}

fn run(child: &Child, case: &str) -> Seen {
    let platform = Server::with(|request, _| answer(request));
    let tenant = Server::with(|request, _| answer(request));
    let url = platform.url();
    let variables = [
        ("OPENAI_BASE_URL", &*format!("{url}/platform/v1")),
        ("OPENAI_API_KEY", PLATFORM),
        ("OPENAI_ORG_ID", "platform-org"),
        ("GROQ_BASE_URL", &url),
        ("GROQ_API_KEY", PLATFORM),
        ("AZURE_OPENAI_ENDPOINT", &url),
        ("AZURE_OPENAI_API_KEY", PLATFORM),
        ("VLLM_BASE_URL", &url),
    ];
    let said = child.run(&format!("{case} {}", tenant.url()), &variables);
    Seen { said, platform: platform.requests(), tenant: tenant.requests() }
}

/// The model `down` fails, `locked` refuses, and `calls-x` calls the tool `x` once.
fn answer(request: &Received) -> Answer {
    let body = request.json();
    let model = body["model"].as_str().unwrap();
    let last_role = &body["messages"].as_array().and_then(|it| it.last()).unwrap_or(&body)["role"];
    match model.strip_prefix("calls-") {
        _ if model == "down" => Answer::new(503, ""),
        _ if model == "locked" => Answer::new(401, ""),
        Some(tool) if last_role != "tool" || tool.starts_with("transfer") => {
            let arguments = if tool == "helper" { r#"{"task":"Help."}"# } else { "{}" };
            Wire::CHAT.reply("", &[("", tool, arguments)])
        }
        _ => Wire::CHAT.text(model),
    }
}

/// Each request's model and key.
fn spent(requests: &[Received]) -> Vec<String> {
    let shown = |request: &Received| {
        let key = request.header("authorization").or(request.header("api-key")).unwrap_or("none");
        let model = request.json()["model"].take();
        format!("{} {}", model.as_str().unwrap(), key.trim_start_matches("Bearer "))
    };
    requests.iter().map(shown).collect()
}

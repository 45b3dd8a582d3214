//! Where the process's own identity goes. Each case runs in a process whose variables hold one for
//! every cloud, so that no chain is built whatever the case does.

use haversack::{Agent, Context, Credential, Model, Retry, tool, tools};
use haversack_testkit::child::Child;
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Received, Server};

use crate::{Offline, azure, bedrock, block_on, vertex};

/// Each cloud's model, and how its ambient credentials show in `Authorization`.
const CLOUDS: [(&str, &str); 3] =
    [("bedrock/m", "AKIDOFTHEPLATFORM"), ("vertex/m", "google-token-0"), ("azure/m", "of-entra")];

/// Sends to loopback servers, and stands in for Entra's login.
struct Client(reqwest::Client);

impl haversack::HttpClient for Client {
    type Body = reqwest::Body;

    async fn send(
        &self,
        request: http::Request<bytes::Bytes>,
    ) -> Result<http::Response<Self::Body>, haversack::BoxError> {
        if request.uri().host() == Some("127.0.0.1") {
            return self.0.send(request).await;
        }
        Ok(Offline::new(azure::answer).send(request).await?.map(reqwest::Body::wrap))
    }
}

/// Ask another model.
#[tool]
async fn nested(ctx: Context<Model>) -> String {
    let outcome = ctx.deps.context_call(&ctx, "Hi").await;
    outcome.map_or_else(|error| error.to_string(), |_| String::new())
}

/// Runs an agent on `first`, which hands off to `next` or calls it from a tool.
async fn lead_to(next: Model, first: Model, by_handoff: bool) -> String {
    let agent = Agent::new("a").model(first);
    let agent = match by_handoff {
        true => agent.handoff(Agent::new("b").model(&next)),
        false => agent.tools(tools![nested]),
    };
    let outcome = agent.run(&Context::new(next), "Hi").await;
    outcome.map_or_else(|error| format!("{error:?}"), |response| response.text().to_owned())
}

fn child() -> Child {
    Child::of(|input| {
        let [case, id, elsewhere] = Vec::from_iter(input.split(' '))[..] else { panic!() };
        let client = haversack_wire::client_builder().unwrap().no_proxy().build().unwrap();
        let new =
            |id: &str| Model::new(id).retry(Retry::none()).http_client(Client(client.clone()));
        let tenants = |id| new(id).credentials(Credential::bearer("of-the-tenant")).project("t");
        let down = id.replace("/m", "/down");
        let model = match case {
            "alone" => new(id),
            "elsewhere" => new(id).base_url(elsewhere).project("p"),
            "empty-key" => new(id).api_key(""),
            "after-its-like" => tenants(&down).fallback(new(id)),
            "after-another" => tenants("vllm/down").fallback(new(id)),
            "allowed" => tenants("vllm/down").fallback(new(id).key_from_env()),
            "before-a-key" => tenants(&down).fallback(new("vllm/m")),
            "handoff" | "nested" => {
                return block_on(lead_to(new(id), tenants("vllm/calling"), case == "handoff"));
            }
            _ => panic!("no such case"),
        };
        block_on(async { model.call("Hi").await })
            .map_or_else(|it| format!("{it:?}"), |_| "ok".into())
    })
}

fn answer(request: &Received, _: usize) -> Answer {
    let body = request.json();
    match &request.path {
        // It calls its first tool, and then repeats the result.
        _ if body["model"] == "calling" => match body["messages"]
            .as_array()
            .and_then(|it| it.last())
        {
            Some(last) if last["role"] == "tool" => Wire::CHAT.text(&last["content"].to_string()),
            _ => Wire::CHAT
                .reply("", &[("a", body["tools"][0]["function"]["name"].as_str().unwrap(), "{}")]),
        },
        path if path.contains("down") || body["model"] == "down" => Answer::new(503, ""),
        _ if request.header("authorization").is_none() => Answer::new(401, ""),
        path if path.ends_with("/converse") => bedrock::text("Hello"),
        path if path.ends_with("Content") => vertex::GEMINI.text("Hello"),
        _ => Wire::CHAT.text("Hello"),
    }
}

/// What the case said, and all that authorized its requests.
fn run(child: &Child, case: &str, id: &str) -> (String, String) {
    let [home, elsewhere] = [(); 2].map(|()| Server::with(answer));
    let tokens = vertex::token_server();
    let key = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&key, vertex::key(&tokens)).unwrap();
    let url = home.url();
    let variables = [
        ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", &*url),
        ("AWS_REGION", "us-east-1"),
        ("AWS_ACCESS_KEY_ID", "AKIDOFTHEPLATFORM"),
        ("AWS_SECRET_ACCESS_KEY", "secret"),
        ("GOOGLE_VERTEX_BASE_URL", &url),
        ("GOOGLE_APPLICATION_CREDENTIALS", key.path().to_str().unwrap()),
        ("AZURE_OPENAI_ENDPOINT", &url),
        ("AZURE_AUTHORITY_HOST", "https://login.test"),
        ("AZURE_TENANT_ID", "tenant"),
        ("AZURE_CLIENT_ID", "client"),
        ("AZURE_CLIENT_SECRET", "secret"),
        ("VLLM_BASE_URL", &url),
        ("VLLM_API_KEY", "of-the-platform"),
    ];
    let said = child.run(&format!("{case} {id} {}", elsewhere.url()), &variables);
    let requests = [home.requests(), elsewhere.requests()].concat();
    let sent = requests.iter().map(|request| request.header("authorization").unwrap_or("none"));
    (said, Vec::from_iter(sent).join(", "))
}

#[test]
fn it_goes_to_the_address_in_the_clouds_variable_and_to_no_other() {
    let child = child();
    for (id, ambient) in CLOUDS {
        let (said, sent) = run(&child, "alone", id);
        assert!(said == "ok" && sent.contains(ambient), "{id}: {said} {sent}");
        let (said, sent) = run(&child, "elsewhere", id);
        assert!(said.contains("ambient credentials go only") && sent == "none", "{said} {sent}");
        assert_eq!(run(&child, "empty-key", id).1, "none");
    }
}

#[test]
fn no_model_spends_it_unasked_after_one_with_credentials_of_its_own() {
    let child = child();
    let tenants = "Bearer of-the-tenant";
    for (id, ambient) in CLOUDS {
        assert_eq!(run(&child, "after-its-like", id), ("ok".into(), [tenants; 2].join(", ")));
        for case in ["after-another", "before-a-key", "handoff", "nested"] {
            let (said, sent) = run(&child, case, id);
            assert!(said.contains("not spent unasked"), "{id} {case}: {said}");
            assert!(sent.split(", ").all(|it| it == tenants), "{id} {case}: {sent}");
        }
        let (said, sent) = run(&child, "allowed", id);
        assert!(said == "ok" && sent.contains(ambient), "{id}: {said} {sent}");
    }
}

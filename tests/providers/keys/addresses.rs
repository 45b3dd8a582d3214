//! A key goes only to the address that it was meant for.

use haversack::{Connection, Embedder, EmbeddingModel, HttpProvider, Model, Protocol};
use haversack_workspace::replies::{KEY, Wire};
use haversack_workspace::server::{Received, Server};

use super::{child, run, spent};

fn holds_platforms(request: &Received) -> bool {
    request.headers.iter().any(|(_, value)| value.contains("platform"))
}

#[test]
fn another_address_gets_neither_the_environments_key_nor_its_organization() {
    let child = child(async |id, url| {
        let embedder = EmbeddingModel::new(id).connection(Connection::new().base_url(url));
        embedder.embed(&["tea"]).await.unwrap_err();
        Model::new(id).base_url(url).call("Hi").await.map(|_| String::new())
    });
    for (prefix, variable) in [("openai", "OPENAI_BASE_URL"), ("azure", "AZURE_OPENAI_ENDPOINT")] {
        let seen = run(&child, &format!("{prefix}/locked"));
        assert_eq!(spent(&seen.tenant), ["locked none"; 2]);
        assert!(!seen.tenant.iter().any(holds_platforms) && seen.platform.is_empty());
        let advice = format!("_API_KEY is not sent to this address; put the address in {variable}");
        assert!(seen.said.starts_with("Auth") && seen.said.contains(&advice), "{}", seen.said);
    }
}

#[test]
fn the_address_in_the_variable_gets_it_however_it_is_written_and_its_neighbours_do_not() {
    let child = child(async |case, _| {
        let (id, path) = case.split_once('@').unwrap();
        let url = std::env::var("GROQ_BASE_URL").unwrap() + path;
        Model::new(id).base_url(url).call("Hi").await.map(|_| String::new())
    });
    for (case, is_sent) in [
        ("openai/m:completions@/platform/v1/", true),
        ("openai/m:completions@/tenant/v1", false),
        ("openai/m:completions@/platform/v1/../../tenant", false),
        ("openai/m:completions@", false),
        ("groq/m@/openai/v1", true),
        ("azure/m@/openai/deployments/d?api-version=1", true),
        ("azure/m@/tenant/openai/v1", false),
    ] {
        let seen = run(&child, case);
        assert_eq!(holds_platforms(&seen.platform[0]), is_sent, "{case}");
    }
}

#[test]
fn a_key_in_a_header_goes_without_the_organization_of_the_process() {
    let child = child(async |id, _| {
        let model = Model::new(id).header("Authorization", "Bearer tenant-key");
        model.call("Hi").await.map(|_| String::new())
    });
    let seen = run(&child, "openai/m:completions");
    assert_eq!(spent(&seen.platform), ["m tenant-key"]);
    assert!(!holds_platforms(&seen.platform[0]));
}

#[tokio::test]
async fn a_providers_key_stays_with_its_address() {
    let [ours, theirs] = [(); 2].map(|()| Server::new([Wire::CHAT.text("Hello")]));
    let provider = HttpProvider::new("acme", Protocol::OpenAiChat, ours.url())
        .connection(Connection::new().api_key(KEY).header("x-gateway-token", KEY));
    let model = Model::from_provider(provider, "m");
    for (server, copies) in [(ours, 2), (theirs, 0)] {
        model.clone().base_url(server.url() + "/").call("Hi").await.unwrap();
        let headers = server.requests().remove(0).headers;
        assert_eq!(headers.iter().filter(|(_, value)| value.contains(KEY)).count(), copies);
    }
}

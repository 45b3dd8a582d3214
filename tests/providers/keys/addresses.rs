//! A key goes only to the address that it was meant for.

use haversack::{Connection, Embedder, EmbeddingModel, HttpProvider, Model, Protocol, Retry};
use haversack_testkit::replies::{KEY, Wire};
use haversack_testkit::server::{Received, Server};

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
fn a_key_in_a_header_goes_without_the_environments_unless_that_is_asked_for() {
    let child = child(async |case, _| {
        let (id, is_asked) = case.strip_suffix('+').map_or((case, false), |id| (id, true));
        let model =
            Model::new(id).header("Authorization", "Bearer tenant-key").retry(Retry::none());
        let model = if is_asked { model.key_from_env() } else { model };
        model.fallback(id.replace("down", "next")).call("Hi").await.map(|_| String::new())
    });
    for (case, is_sent) in
        [("openai/down:completions", false), ("azure/down", false), ("azure/down+", true)]
    {
        let seen = run(&child, case);
        assert_eq!(spent(&seen.platform), ["down tenant-key", "next tenant-key"]);
        assert!(seen.platform.iter().all(|it| holds_platforms(it) == is_sent), "{case}");
    }
}

#[test]
fn a_key_on_a_built_in_provider_stays_with_the_vendors_address() {
    let child = child(async |_, tenants| {
        let vault = Connection::new().api_key("vault-key");
        let provider = HttpProvider::built_in("azure").unwrap().connection(vault);
        for url in [tenants, &std::env::var("AZURE_OPENAI_ENDPOINT").unwrap()] {
            Model::from_provider(provider.clone(), "m").base_url(url).call("Hi").await?;
            let embedder = EmbeddingModel::from_provider(provider.clone(), "locked");
            embedder.connection(Connection::new().base_url(url)).embed(&["tea"]).await.unwrap_err();
        }
        Ok(String::new())
    });
    let seen = run(&child, "vault");
    assert_eq!(spent(&seen.tenant), ["m none", "locked none"]);
    assert_eq!(spent(&seen.platform), ["m vault-key", "locked vault-key"]);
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

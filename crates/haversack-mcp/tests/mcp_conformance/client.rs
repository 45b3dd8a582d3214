//! A program that uses our client as an application would.

use haversack::testing::ScriptedModel;
use haversack::{Agent, BoxError, Context, Error, ErrorKind, Toolkit, hook, tools};
use haversack_mcp::{Client, Elicitation, OAuth};
use serde_json::{Value, json};

/// How often a user is asked to sign in before the program gives up.
const MAX_SIGN_INS: usize = 3;

pub(crate) async fn play(scenario: &str, url: &str) -> Result<(), BoxError> {
    let given: Value =
        std::env::var("MCP_CONFORMANCE_CONTEXT").map_or(Ok(Value::Null), |it| it.parse())?;
    // All the mock servers share one thread, which closes idle sockets late when it is busy.
    let browser = haversack_wire::client_builder()?.pool_max_idle_per_host(0).build()?;
    let connector = Client::http(url).http_client(browser.clone()).elicitation();
    if !scenario.starts_with("auth/") {
        return Ok(use_server(&connector.await?, &given).await?);
    }

    let oauth = match (given["client_id"].as_str(), given["client_secret"].as_str()) {
        (Some(id), Some(secret)) if scenario.contains("client-credentials") => {
            OAuth::client_credentials(id, secret)
        }
        (Some(id), secret) => OAuth::new(format!("{url}/callback")).client(id, secret),
        // This scenario only compares the id. Another would try to fetch it.
        _ if scenario == "auth/basic-cimd" => OAuth::new(format!("{url}/callback"))
            .metadata_url("https://conformance-test.local/client-metadata.json"),
        _ => OAuth::new(format!("{url}/callback")),
    };
    let oauth = match given.get("client_secret") {
        Some(_) => oauth.issuer(issuer_of(url, &browser).await?),
        None => oauth,
    };
    let accounts = connector.oauth(oauth)?;
    for _ in 0..MAX_SIGN_INS {
        match async { use_server(&accounts.client("u1").await?, &given).await }.await {
            Err(error) if error.kind() == ErrorKind::Auth => {}
            other => return Ok(other?),
        }
        let page = browser.get(accounts.begin_sign_in("u1").await?).send().await?;
        let callback = page.headers().get("location").ok_or("the browser was not sent back")?;
        accounts.finish_sign_in("u1", callback.to_str()?).await?;
    }
    Err("the server is never satisfied".into())
}

/// A program knows who gave it its secret, but the suite does not say.
async fn issuer_of(url: &str, browser: &reqwest::Client) -> Result<String, BoxError> {
    let mut address = reqwest::Url::parse(url)?;
    address.set_path(&format!("/.well-known/oauth-protected-resource{}", address.path()));
    let metadata: Value = browser.get(address).send().await?.text().await?.parse()?;
    Ok(metadata["authorization_servers"][0].as_str().ok_or("no issuer is named")?.to_owned())
}

async fn use_server(client: &Client, given: &Value) -> haversack::Result<()> {
    let listed = client.tools().await?;
    let tools: Toolkit = tools![..listed];
    let arguments = |name: &str| match name {
        "add_numbers" => json!({"a": 2, "b": 3}),
        "valid_tool" => json!({"region": "north"}),
        "json_schema_echo" => {
            let focal = tools.definitions().find(|tool| tool.name() != name);
            json!({"schema": focal.map(|tool| tool.schema().as_value())})
        }
        _ => json!({}),
    };
    let each =
        tools.definitions().map(|it| json!({"name": it.name(), "arguments": arguments(it.name())}));
    for call in given["toolCalls"].as_array().cloned().unwrap_or_else(|| each.collect()) {
        call_tool(&tools, &call).await?;
    }
    // Most scenarios' servers have neither, and some answer with anything at all.
    for resource in client.resources().await.unwrap_or_default() {
        client.read(&resource.uri).await.inspect_err(|error| eprintln!("{error}")).ok();
    }
    for prompt in client.prompts().await.unwrap_or_default() {
        client.prompt(&prompt.name, &[]).await.inspect_err(|error| eprintln!("{error}")).ok();
    }
    Ok(())
}

/// Agrees to all that the server asks, and fails if the user has to sign in.
async fn call_tool(tools: &Toolkit, call: &Value) -> haversack::Result<()> {
    let name = call["name"].as_str().unwrap_or_default();
    let model = ScriptedModel::new().call(name, call["arguments"].clone()).text("Done.");
    let ctx = Context::new(()).with_model(model);
    let watch = hook::on(|ctx: &Context, after: &mut hook::AfterTool| {
        eprintln!("{:?}", after.output());
        let cause = after.output().error().and_then(|it| it.source()?.downcast_ref::<Error>());
        if cause.is_some_and(|cause| cause.kind() == ErrorKind::Auth) {
            ctx.run().escalate("sign in");
        }
        Ok(())
    });
    let mut response = Agent::new("user").tools(tools.clone()).hook(watch).run(&ctx, "Go.").await?;
    while let Some(asked) = response.pending_results().iter().find_map(Elicitation::of) {
        let fields = asked.schema().and_then(|form| form["properties"].as_object());
        let open = fields.into_iter().flatten().filter(|(_, field)| field.get("default").is_none());
        let yes: serde_json::Map<_, _> =
            open.map(|(name, _)| (name.clone(), true.into())).collect();
        response = response.resume(&ctx, asked.accept(yes)).await?;
    }
    match response.outcome() {
        Some(haversack::Outcome::Escalated { .. }) => Err(Error::new(ErrorKind::Auth, "sign in")),
        _ => Ok(()),
    }
}

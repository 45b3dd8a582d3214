//! Signing in and refreshing. The conformance suite has the many ways of discovery.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use haversack::{BoxError, Context, ErrorKind, ToolCall, Toolkit, tools};
use haversack_mcp::{Accounts, Client, OAuth, TokenStore};
use haversack_testkit::server::{Answer, Server};
use serde_json::json;

use crate::foreign::{handshake, result, tool};
use crate::recovery::cause;
use crate::{run, soon, text, toolkit};

#[derive(Clone, Default)]
struct Table(Arc<Mutex<HashMap<String, String>>>);

impl TokenStore for Table {
    async fn load(&self, key: &str) -> Result<Option<String>, BoxError> {
        Ok(self.0.lock().unwrap().get(key).cloned())
    }

    async fn save(&self, key: &str, text: String) -> Result<(), BoxError> {
        self.0.lock().unwrap().insert(key.into(), text);
        Ok(())
    }
}

/// Tokens are `access-USER-N` and `refresh-USER-N`, and only the newest of each is good.
#[derive(Default)]
struct Issued {
    newest: HashMap<String, u32>,
    is_access_revoked: bool,
    is_down: bool,
    lifetime: u64,
}

struct Site {
    server: Server,
    issued: Arc<Mutex<Issued>>,
    table: Table,
}

fn parameter(query: &str, name: &str) -> String {
    let mut pairs = query.split(['?', '&']).filter_map(|pair| pair.split_once('='));
    pairs.find(|pair| pair.0 == name).unwrap_or_default().1.to_owned()
}

fn token_answer(issued: &mut Issued, form: &str) -> Answer {
    let refresh = parameter(form, "refresh_token");
    let good = issued.newest.iter().find(|(user, n)| refresh == format!("refresh-{user}-{n}"));
    let user = good.map_or(parameter(form, "code"), |(user, _)| user.clone());
    if issued.is_down {
        return Answer::new(503, "");
    }
    if user.is_empty() {
        return Answer::json(json!({"error": "invalid_grant"})).status(400);
    }
    issued.is_access_revoked = false;
    let n = issued.newest.entry(user.clone()).or_default();
    *n += 1;
    Answer::json(json!({
        "token_type": "Bearer",
        "access_token": format!("access-{user}-{n}"),
        "refresh_token": format!("refresh-{user}-{n}"),
        "expires_in": issued.lifetime,
    }))
}

impl Site {
    fn new(lifetime: u64) -> Self {
        let issued = Arc::new(Mutex::new(Issued { lifetime, ..Issued::default() }));
        let state = issued.clone();
        let server = Server::with(move |received, _| {
            let base = format!("http://{}", received.header("host").unwrap());
            let mut issued = state.lock().unwrap();
            let bearer = received.header("authorization").unwrap_or_default();
            let good = issued
                .newest
                .iter()
                .find(|(user, n)| bearer == format!("Bearer access-{user}-{n}"));
            match (received.path.as_str(), good.filter(|_| !issued.is_access_revoked)) {
                ("/mcp", Some((user, _))) => handshake(received, |request| {
                    let content = json!([{"type": "text", "text": user}]);
                    match request["method"].as_str() {
                        Some("tools/list") => result(request, json!({"tools": [tool("who")]})),
                        _ => result(request, json!({"content": content})),
                    }
                }),
                ("/mcp", None) => Answer::new(401, "").header(
                    "www-authenticate",
                    &format!(r#"Bearer resource_metadata="{base}/about""#),
                ),
                ("/about", _) => Answer::json(
                    json!({"resource": format!("{base}/mcp"), "authorization_servers": [base]}),
                ),
                ("/.well-known/oauth-authorization-server", _) => Answer::json(json!({
                    "issuer": base,
                    "authorization_endpoint": format!("{base}/authorize"),
                    "token_endpoint": format!("{base}/token"),
                    "registration_endpoint": format!("{base}/register"),
                    "code_challenge_methods_supported": ["S256"],
                })),
                ("/register", _) => Answer::json(
                    json!({"client_id": "c1", "client_secret": "s1", "redirect_uris": []}),
                ),
                // c1:s1
                ("/token", _) if bearer == "Basic YzE6czE=" => {
                    token_answer(&mut issued, &received.body)
                }
                _ => Answer::new(404, ""),
            }
        });
        Self { server, issued, table: Table::default() }
    }

    /// As a new process has them.
    fn accounts(&self) -> Accounts {
        let oauth = OAuth::new(self.server.url() + "/callback").store(self.table.clone());
        Client::http(self.server.url() + "/mcp").oauth(oauth).unwrap()
    }

    async fn callback_for(&self, user: &str) -> String {
        let refused = self.accounts().client(user).await.unwrap_err();
        assert_eq!(refused.kind(), ErrorKind::Auth, "{refused}");
        let page = self.accounts().begin_sign_in(user).await.unwrap();
        format!("/callback?code={user}&state={}", parameter(&page, "state"))
    }

    async fn signed_in(&self, user: &str) -> Toolkit {
        self.accounts().finish_sign_in(user, &self.callback_for(user).await).await.unwrap();
        toolkit(&self.accounts().client(user).await.unwrap()).await
    }

    fn refreshes(&self) -> usize {
        self.server
            .requests()
            .iter()
            .filter(|it| it.body.contains("grant_type=refresh_token"))
            .count()
    }
}

#[tokio::test]
async fn a_sign_in_is_finished_once_and_only_by_its_user() {
    let site = Site::new(3600);
    let anns = site.callback_for("ann").await;
    let bobs = site.callback_for("bob").await;
    let accounts = site.accounts();
    for callback in [&*anns, "/callback?error=access_denied", "/callback"] {
        let refused = accounts.finish_sign_in("bob", callback).await.unwrap_err();
        assert_eq!(refused.kind(), ErrorKind::Auth);
    }
    accounts.finish_sign_in("ann", &anns).await.unwrap();
    accounts.finish_sign_in("bob", &bobs).await.unwrap();
    assert!(accounts.finish_sign_in("ann", &anns).await.is_err());

    let per_user = accounts.per_user(|ctx: &Context<&'static str>| ctx.deps.to_string());
    let listed = per_user.tools().of(&Context::new("ann")).await.unwrap();
    let tools: Toolkit<&'static str> = tools![..listed];
    let who =
        async |user| tools.execute(&Context::new(user), &ToolCall::new("c", "who", "{}")).await;
    assert_eq!(who("bob").await.text(), "bob");
    accounts.sign_out("bob").await.unwrap();
    assert_eq!(cause(&who("bob").await).kind(), ErrorKind::Auth);
    assert_eq!(who("ann").await.text(), "ann");
}

#[tokio::test]
async fn a_burst_of_refused_calls_refreshes_once() {
    let site = Site::new(3600);
    let tools = site.signed_in("ann").await;
    for refreshes in 1..=2 {
        site.issued.lock().unwrap().is_access_revoked = true;
        let burst = futures_util::future::join_all((0..8).map(|_| text(&tools, "who", json!({}))));
        assert_eq!(soon(burst).await, ["ann"; 8]);
        assert_eq!(site.refreshes(), refreshes);
    }
}

#[tokio::test]
async fn a_token_that_has_expired_is_refreshed_before_it_is_sent() {
    let site = Site::new(0);
    let callback = site.callback_for("ann").await;
    site.accounts().finish_sign_in("ann", &callback).await.unwrap();
    site.issued.lock().unwrap().lifetime = 3600;

    let tools = toolkit(&site.accounts().client("ann").await.unwrap()).await;
    assert_eq!(text(&tools, "who", json!({})).await, "ann");
    assert_eq!(site.refreshes(), 1);
    let stale = Some("Bearer access-ann-1");
    assert!(site.server.requests().iter().all(|it| it.header("authorization") != stale));
}

#[tokio::test]
async fn only_a_grant_that_is_gone_asks_for_a_new_sign_in() {
    let site = Site::new(3600);
    let tools = site.signed_in("ann").await;
    site.issued.lock().unwrap().is_access_revoked = true;
    site.issued.lock().unwrap().is_down = true;
    assert_eq!(cause(&run(&tools, "who", json!({})).await).kind(), ErrorKind::Connection);
    site.issued.lock().unwrap().is_down = false;
    assert_eq!(text(&tools, "who", json!({})).await, "ann");

    site.issued.lock().unwrap().newest.clear();
    let output = run(&tools, "who", json!({})).await;
    assert_eq!(cause(&output).kind(), ErrorKind::Auth);
    assert!(!format!("{output:?}").contains("-ann-"), "{output:?}");
}

#[tokio::test]
async fn a_secret_needs_the_issuer_that_it_is_for() {
    let connector = || Client::http("http://127.0.0.1:1/mcp");
    for oauth in [
        OAuth::client_credentials("id", "secret"),
        OAuth::new("http://127.0.0.1:1/callback").client("id", Some("secret")),
    ] {
        let error = connector().oauth(oauth.clone()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
        assert!(error.message().contains("`OAuth::issuer`"), "{error}");
        connector().oauth(oauth.issuer("http://127.0.0.1:1")).unwrap();
    }
}

//! Settings from environment variables, each tried in a process of its own.

use haversack::{History, Model, Protocol, Providers, Request, Retry};
use haversack_testkit::child::Child;
use haversack_testkit::replies::{KEY, Wire};
use haversack_testkit::server::{Answer, Server};

use crate::relay::{Asked, Relay};

/// Keeps a test whose variable is not read from calling the vendor's own address.
pub(crate) fn assert_loopback(prefix: &str) {
    let provider = Providers::new().get(prefix).unwrap();
    let (host, _) = provider.server(&Request::new("m", History::new())).unwrap();
    assert_eq!(host, "127.0.0.1");
}

fn answer(model: Model) -> String {
    assert_loopback(model.id().split_once('/').unwrap().0);
    match model.retry(Retry::none()).call("Hi").blocking().call() {
        Ok(response) => response.text().to_owned(),
        Err(error) => format!("{error:?}"),
    }
}

fn caller() -> Child {
    Child::of(|id| answer(Model::new(id)))
}

fn greeter(protocol: Protocol) -> Server {
    Server::new([match protocol {
        Protocol::Ollama => crate::ollama::hello(),
        _ => Wire { protocol, stream: false }.text("Hello"),
    }])
}

#[test]
fn each_vendor_reads_its_own_variables() {
    use Protocol::{Anthropic, Gemini, OpenAiChat as Chat, OpenAiResponses};
    let child = caller();
    let bearer = "authorization";
    let gemini = "/v1beta/models/m:generateContent";
    #[rustfmt::skip]
    let rows = [
        ("openai", OpenAiResponses, "OPENAI_BASE_URL", "OPENAI_API_KEY", bearer, "/responses"),
        ("anthropic", Anthropic, "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "x-api-key", "/v1/messages"),
        ("anthropic", Anthropic, "ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN", bearer, "/v1/messages"),
        ("google", Gemini, "GOOGLE_GEMINI_BASE_URL", "GOOGLE_API_KEY", "x-goog-api-key", gemini),
        ("google", Gemini, "GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY", "x-goog-api-key", gemini),
        ("groq", Chat, "GROQ_BASE_URL", "GROQ_API_KEY", bearer, "/openai/v1/chat/completions"),
        ("deepseek", Chat, "DEEPSEEK_BASE_URL", "DEEPSEEK_API_KEY", bearer, "/chat/completions"),
        ("openrouter", Chat, "OPENROUTER_BASE_URL", "OPENROUTER_API_KEY", bearer, "/api/v1/chat/completions"),
        ("mistral", Chat, "MISTRAL_BASE_URL", "MISTRAL_API_KEY", bearer, "/v1/chat/completions"),
        ("together", Chat, "TOGETHER_BASE_URL", "TOGETHER_API_KEY", bearer, "/v1/chat/completions"),
        ("xai", Chat, "XAI_BASE_URL", "XAI_API_KEY", bearer, "/v1/chat/completions"),
        ("fireworks", Chat, "FIREWORKS_BASE_URL", "FIREWORKS_API_KEY", bearer, "/inference/v1/chat/completions"),
        ("cerebras", Chat, "CEREBRAS_BASE_URL", "CEREBRAS_API_KEY", bearer, "/v1/chat/completions"),
        ("azure", Chat, "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", "api-key", "/openai/v1/chat/completions"),
        ("azure", Chat, "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_AD_TOKEN", bearer, "/openai/v1/chat/completions"),
        ("foundry", Anthropic, "ANTHROPIC_FOUNDRY_BASE_URL", "ANTHROPIC_FOUNDRY_API_KEY", "x-api-key", "/anthropic/v1/messages"),
        ("vertex", Gemini, "GOOGLE_VERTEX_BASE_URL", "GOOGLE_VERTEX_API_KEY", "x-goog-api-key", "/v1beta1/publishers/google/models/m:generateContent"),
        ("bedrock", Chat, "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_BEARER_TOKEN_BEDROCK", bearer, "/openai/v1/chat/completions"),
        ("ollama", Protocol::Ollama, "OLLAMA_BASE_URL", "OLLAMA_API_KEY", bearer, "/api/chat"),
        ("vllm", Chat, "VLLM_BASE_URL", "VLLM_API_KEY", bearer, "/v1/chat/completions"),
        ("llamacpp", Chat, "LLAMACPP_BASE_URL", "LLAMACPP_API_KEY", bearer, "/v1/chat/completions"),
    ];
    for prefix in Providers::new().prefixes() {
        assert!(rows.iter().any(|row| row.0 == prefix), "`{prefix}` has no row");
    }
    for (prefix, protocol, url_variable, key_variable, header, path) in rows {
        let server = greeter(protocol);
        // As they come out of a file.
        let url = format!("{}/\r\n", server.url());
        let key = format!("{KEY}\n");
        // Converse needs a feature, and the key is the same.
        let name = if prefix == "bedrock" { "m:completions" } else { "m" };
        let said =
            child.run(&format!("{prefix}/{name}"), &[(url_variable, &url), (key_variable, &key)]);
        assert_eq!(said, "Hello", "{key_variable}");
        let request = &server.requests()[0];
        assert_eq!(request.path, path);
        let expected = if header == bearer { format!("Bearer {KEY}") } else { KEY.to_owned() };
        let with_key: Vec<_> =
            request.headers.iter().filter(|(_, value)| value.contains(KEY)).collect();
        assert_eq!(with_key, [&(header.to_owned(), expected)], "{key_variable}");
    }
}

#[test]
fn the_first_variable_that_is_not_empty_wins() {
    let child = caller();
    let server = greeter(Protocol::Gemini);
    for (first, expected) in [("first", "first"), ("", "second"), (" \n", "second")] {
        let url = ("GOOGLE_GEMINI_BASE_URL", &*server.url());
        child.run("google/m", &[url, ("GOOGLE_API_KEY", first), ("GEMINI_API_KEY", "second")]);
        assert_eq!(server.requests().last().unwrap().header("x-goog-api-key"), Some(expected));
    }
}

#[test]
fn openai_sends_the_organization_and_project_if_set() {
    let child = caller();
    let server = greeter(Protocol::OpenAiChat);
    let url = ("OPENAI_BASE_URL", &*server.url());
    let organization = ("OPENAI_ORG_ID", "org-1");
    let project = ("OPENAI_PROJECT_ID", "");
    child.run("openai/m:completions", &[url, ("OPENAI_API_KEY", KEY), organization, project]);
    let request = &server.requests()[0];
    assert_eq!(request.header("openai-organization"), Some("org-1"));
    assert_eq!(request.header("openai-project"), None);
}

#[test]
fn a_models_own_key_goes_without_the_organization_and_project_of_the_process() {
    let child =
        Child::of(|id| answer(Model::new(id).api_key("tenant").header("openai-project", "theirs")));
    let server = greeter(Protocol::OpenAiChat);
    let url = ("OPENAI_BASE_URL", &*server.url());
    let key = ("OPENAI_API_KEY", KEY);
    let organization = ("OPENAI_ORG_ID", "org-1");
    let project = ("OPENAI_PROJECT_ID", "ours");
    child.run("openai/m:completions", &[url, key, organization, project]);
    let request = &server.requests()[0];
    assert_eq!(request.header("openai-organization"), None);
    assert_eq!(request.header("openai-project"), Some("theirs"));
}

#[test]
fn a_models_own_key_overrules_the_variable_even_when_empty() {
    let child = Child::of(|key| answer(Model::new("groq/m").api_key(key.trim_matches('"'))));
    let server = greeter(Protocol::OpenAiChat);
    for (own, expected) in [(r#""tenant""#, Some("Bearer tenant")), (r#""""#, None)] {
        child.run(own, &[("GROQ_BASE_URL", &server.url()), ("GROQ_API_KEY", KEY)]);
        assert_eq!(server.requests().last().unwrap().header("authorization"), expected);
    }
}

#[test]
fn a_refusal_names_the_missing_variable_and_never_a_key() {
    let child = caller();
    let server = Server::new([Answer::new(401, format!(r#"{{"error":"not {KEY}"}}"#))]);
    let url = ("OPENAI_BASE_URL", &*server.url());
    let without = child.run("openai/m", &[url, ("OPENAI_API_KEY", "")]);
    assert!(without.starts_with("Auth") && without.contains("set OPENAI_API_KEY"), "{without}");
    let with = child.run("openai/m", &[url, ("OPENAI_API_KEY", KEY)]);
    assert_eq!(with, "Auth: openai: not [redacted] (HTTP 401)");
    let garbled = child.run("openai/m", &[url, ("OPENAI_API_KEY", "sk-one\ntwo")]);
    assert!(garbled.contains("OPENAI_API_KEY holds a line break"), "{garbled}");
}

#[test]
fn from_env_takes_the_named_model_and_then_the_first_key() {
    let child =
        Child::of(|_| Model::from_env().map_or_else(|e| format!("{e:?}"), |m| m.to_string()));
    let keys = [("GROQ_API_KEY", KEY), ("ANTHROPIC_API_KEY", KEY), ("OPENAI_API_KEY", "")];
    let named = |id| child.run("", &[&keys[..], &[("HAVERSACK_MODEL", id)]].concat());
    assert_eq!(named("ollama/qwen3:8b\n"), "ollama/qwen3:8b");
    assert!(named("").starts_with("anthropic/"));
    assert!(child.run("", &keys[..1]).starts_with("groq/"));

    let last = child.run("", &[]);
    if cfg!(feature = "local") {
        assert_eq!(last, "local/default");
    } else {
        let advice = ["Config", "HAVERSACK_MODEL", "OPENAI_API_KEY", "GEMINI_API_KEY", "`local`"];
        assert!(advice.iter().all(|word| last.contains(word)), "{last}");
    }
}

#[test]
fn proxies_come_from_the_usual_variables() {
    let child = caller();
    let origin = greeter(Protocol::OpenAiChat);
    let proxy = Server::with(|request, _| match &*request.method {
        "CONNECT" => Answer::new(403, ""),
        _ => Wire::CHAT.text("By proxy"),
    });
    let url = ("VLLM_BASE_URL", &*origin.url());
    let via = &*proxy.url();
    for name in ["HTTP_PROXY", "http_proxy", "ALL_PROXY"] {
        assert_eq!(child.run("vllm/m", &[url, (name, via)]), "By proxy", "{name}");
    }
    assert_eq!(proxy.requests()[0].path, origin.url() + "/v1/chat/completions");
    for exempt in ["127.0.0.1", "example.com, 127.0.0.0/8", "*"] {
        assert_eq!(child.run("vllm/m", &[url, ("HTTP_PROXY", via), ("NO_PROXY", exempt)]), "Hello");
    }
    let with_login = via.replace("//", "//ann:p@ss@");
    assert_eq!(child.run("vllm/m", &[url, ("HTTP_PROXY", &with_login)]), "By proxy");
    let login = proxy.requests().pop().unwrap();
    assert_eq!(login.header("proxy-authorization"), Some("Basic YW5uOnBAc3M="));
    assert_eq!(child.run("vllm/m", &[url, ("HTTP_PROXY", "")]), "Hello");

    let untidy = format!(" {via}\r\n");
    let bare = via.trim_start_matches("http://");
    for proxies in
        [[("HTTP_PROXY", &*untidy), ("NO_PROXY", "")], [("HTTP_PROXY", ""), ("http_proxy", bare)]]
    {
        assert_eq!(
            child.run("vllm/m", &[&[url], &proxies[..]].concat()),
            "By proxy",
            "{proxies:?}"
        );
    }
    for wrong in [&via.replace("http", "htp"), "http://127.0.0.1:port"] {
        let refused = child.run("vllm/m", &[url, ("http_proxy", wrong)]);
        assert!(
            refused.starts_with("Config") && refused.contains("http_proxy is not"),
            "{refused}"
        );
    }

    let unused = [url, ("HTTP_PROXY", via), ("HTTPS_PROXY", via), ("all_proxy", "htp://wrong")];
    assert_eq!(child.run("vllm/m", &unused), "By proxy");

    let secure = ("VLLM_BASE_URL", &*origin.url().replace("http:", "https:"));
    let refused = child.run("vllm/m", &[secure, ("HTTPS_PROXY", via), ("VLLM_API_KEY", KEY)]);
    assert!(
        refused.starts_with("Connection") && refused.contains("HTTPS_PROXY is set"),
        "{refused}"
    );
    let tunnel = proxy.requests().pop().unwrap();
    assert_eq!((&*tunnel.method, tunnel.header("authorization")), ("CONNECT", None));
}

#[test]
fn a_proxy_may_speak_socks() {
    let child = Child::of(|url| {
        let model = Model::new("vllm/m").base_url(url).retry(Retry::none());
        model.call("Hi").blocking().call().unwrap().text().to_owned()
    });
    let origin = greeter(Protocol::OpenAiChat);
    let port = origin.url().rsplit_once(':').unwrap().1.parse().unwrap();
    let url = format!("http://localhost:{port}");
    for (start, host, login) in [
        ("socks4://", "127.0.0.1", None),
        ("socks4a://", "localhost", None),
        ("socks5://", "127.0.0.1", None),
        ("socks5h://ann:p%40ss@", "localhost", Some("ann:p@ss".to_owned())),
    ] {
        let relay = Relay::new();
        let via = format!("{start}{}", relay.address);
        assert_eq!(child.run(&url, &[("ALL_PROXY", &via)]), "Hello");
        assert_eq!(relay.asked(), Asked { host: host.into(), port, login });
        assert_eq!(origin.requests().pop().unwrap().header("proxy-authorization"), None);
    }
}

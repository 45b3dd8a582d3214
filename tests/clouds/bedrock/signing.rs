//! Addresses, keys and signatures. `check.py` compares each signature with botocore's.

use std::sync::atomic::{AtomicUsize, Ordering};

use haversack::{Credential, CredentialSource, ErrorKind, Model};
use haversack_testkit::child::Child;
use haversack_testkit::server::Answer;
use serde_json::json;

use super::{ARN, CLAUDE, NOVA, SECRET, SESSION, body, keys, model, server, text};
use crate::{Offline, block_on};

fn hello(_: &str) -> String {
    body(json!([{"text": "Hello"}]), "end_turn").to_string()
}

#[tokio::test]
async fn an_arn_is_one_segment_and_names_the_region() {
    let server = server([text("Hello")]);
    let url = format!("{}/gateway/?team=a+b%2Fc", server.url());
    let model = model(ARN, &server).base_url(url).header("x-amzn-bedrock-trace", "ENABLED");
    model.call("Größe? ".repeat(5_000)).await.unwrap();
    let request = &server.requests()[0];
    let id = ARN.replace(':', "%3A").replace('/', "%2F");
    assert_eq!(request.path, format!("/gateway/model/{id}/converse?team=a+b%2Fc"));
    assert!(request.header("authorization").unwrap().contains("/eu-west-3/bedrock/aws4_request"));
    assert_eq!(request.header("x-amz-security-token"), Some(SESSION));
}

#[tokio::test]
async fn an_api_key_is_a_bearer_token() {
    let server = server([text("Hello")]);
    model(NOVA, &server).api_key("bedrock-api-key").call("Hi").await.unwrap();
    let request = &server.requests()[0];
    assert_eq!(request.header("authorization"), Some("Bearer bedrock-api-key"));
    assert_eq!(request.header("x-amz-date"), None);
}

#[tokio::test]
async fn an_expired_session_is_renewed_and_never_shown() {
    let expired = format!("The security token {SESSION} included in the request is expired");
    let refusal = Answer::new(403, json!({"message": expired}).to_string());
    let server = server([refusal.clone(), text("Hello"), refusal]);
    let asked = AtomicUsize::new(0);
    let source = CredentialSource::from_fn(move || {
        let id = format!("AKIDNUMBER{}", asked.fetch_add(1, Ordering::SeqCst));
        async move { Ok(Credential::aws(id, SECRET, Some(SESSION))) }
    });
    let model = model(CLAUDE, &server).credentials(source);
    model.call("Hi").await.unwrap();
    assert!(server.requests()[1].header("authorization").unwrap().contains("AKIDNUMBER1"));
    let error = model.call("Hi").await.unwrap_err();
    assert!(error.message().starts_with("The security token [redacted] "), "{error}");
}

#[test]
fn the_region_makes_the_host_and_cannot_make_another() {
    let child = Child::of(|region| {
        let client = Offline::new(hello);
        let model = Model::new("bedrock/m").credentials(keys()).http_client(client.clone());
        let model = if region == "-" { model } else { model.region(region) };
        match block_on(async { model.call("Hi").await }) {
            Ok(_) => client.addresses().concat(),
            Err(error) => format!("{:?}: {error}", error.kind()),
        }
    });
    let url = |host| format!("https://bedrock-runtime.{host}/model/m/converse");
    let in_env = [("AWS_REGION", "ap-southeast-2\n")];
    assert_eq!(child.run("-", &in_env), url("ap-southeast-2.amazonaws.com"));
    assert_eq!(child.run("cn-north-1", &in_env), url("cn-north-1.amazonaws.com.cn"));
    assert!(child.run("-", &[]).starts_with("Config: bedrock: no region: set AWS_REGION"));
    for region in ["other.test/", "s3-us-west-2", "us-east-1.other.test#"] {
        assert!(child.run(region, &in_env).starts_with("Config"), "{region}");
    }
}

#[tokio::test]
async fn keys_that_no_header_can_hold_are_an_error() {
    let server = server([text("Hello")]);
    for keys in [Credential::aws("a\nb", SECRET, None), Credential::aws("a", SECRET, Some("é\0"))]
    {
        let error = model(NOVA, &server).credentials(keys).call("Hi").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
    }
}

#[test]
fn a_profile_assumes_its_role_and_gives_its_region() {
    fn answer(url: &str) -> String {
        if url.contains("/model/") {
            return hello(url);
        }
        "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ASIAOFTHEROLE</AccessKeyId>\
         <SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>\
         <Expiration>2099-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult>\
         </AssumeRoleResponse>"
            .to_owned()
    }
    let child = Child::of(|profile| {
        let client = Offline::new(answer);
        let source = CredentialSource::aws_profile(profile);
        let model = Model::new("bedrock/m").credentials(source).http_client(client.clone());
        let abroad = model.clone().region("ap-south-1");
        let outcome = block_on(async { abroad.call("Hi").await.and(model.call("Hi").await) });
        let signatures = client.header_or_body("authorization").join("\n");
        outcome.map_or_else(|error| format!("{error:?}"), |_| signatures)
    });
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config");
    let profiles = "[profile base]\naws_access_key_id = AKIDOFTHEBASE\naws_secret_access_key = s\n\
                    [profile research]\nrole_arn = arn:aws:iam::000000000000:role/r\n\
                    source_profile = base\nregion = eu-north-1\n";
    std::fs::write(&path, profiles).unwrap();
    // Whatever went past the model's client would end here.
    let proxy = server([Answer::new(502, "")]);
    let variables = [("AWS_CONFIG_FILE", path.to_str().unwrap()), ("ALL_PROXY", &proxy.url())];
    let said = child.run("research", &variables);
    let [to_sts, first, second] = Vec::from_iter(said.lines())[..] else { panic!("{said}") };
    assert!(to_sts.contains("AKIDOFTHEBASE") && to_sts.contains("/eu-north-1/sts/"), "{said}");
    for (signature, scope) in [(first, "/ap-south-1/bedrock/"), (second, "/eu-north-1/bedrock/")] {
        assert!(signature.contains("ASIAOFTHEROLE") && signature.contains(scope), "{said}");
    }
    let said = child.run("misspelt", &variables);
    assert!(said.starts_with("Auth") && said.contains("misspelt"), "{said}");
    assert_eq!(proxy.connections(), 0);
}

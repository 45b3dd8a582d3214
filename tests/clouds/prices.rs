//! Prices and windows, under each cloud's names for a maker's models.

use haversack::{Price, Usage};
use haversack_wire::listed_window;

use crate::bedrock;

#[test]
fn each_clouds_name_for_a_model_has_a_price_and_a_window() {
    let profile = "arn:aws:bedrock:us-east-1:000000000000:inference-profile";
    for id in [
        "bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0",
        "bedrock/eu.anthropic.claude-sonnet-4-6",
        "bedrock/global.anthropic.claude-opus-4-7",
        &format!("bedrock/{profile}/us.anthropic.claude-sonnet-4-6"),
        &format!("bedrock/anthropic.claude-sonnet-4-6@{profile}/a1b2c3"),
        "bedrock/us.amazon.nova-pro-v1:0",
        "bedrock/openai.gpt-oss-120b-1:0",
        "vertex/gemini-2.5-flash",
        "vertex/claude-sonnet-4-6",
        "vertex/claude-haiku-4-5@20251001",
        "foundry/claude-sonnet-4-6@prod",
        "azure/gpt-6-luna@prod",
    ] {
        let (provider, name) = id.split_once('/').unwrap();
        let known = (Price::of(id).is_some(), listed_window(provider, name).is_some());
        assert_eq!(known, (true, true), "{id}");
    }
    assert_eq!(Price::of(&format!("bedrock/{profile}/a1b2c3")), None);
}

#[tokio::test]
async fn a_reply_from_bedrock_has_its_cost() {
    let server = bedrock::server([bedrock::text("Hello")]);
    let response = bedrock::model(bedrock::CLAUDE, &server).call("Hi").await.unwrap();
    let price = Price::of(&format!("bedrock/{}", bedrock::CLAUDE)).unwrap();
    assert_eq!(response.cost().total(), Some(price.cost_of(&Usage::new(3, 5))));
}

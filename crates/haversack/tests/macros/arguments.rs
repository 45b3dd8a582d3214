//! Arguments that stray from the schema: what the tool gets, and what is shown on the way.

use haversack::hook::{self, BeforeTool};
use haversack::testing::ScriptedModel;
use haversack::{Context, Decision, FnTool, Shared, ToolCall, ToolStatus, Toolkit, tool, tools};
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use crate::support::{failure, success};

/// Reads seconds, or minutes as in "2m".
fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let value = Value::deserialize(deserializer)?;
    let minutes = value.as_str().and_then(|text| text.strip_suffix('m')?.parse::<u64>().ok());
    value
        .as_u64()
        .or(minutes.map(|minutes| minutes * 60))
        .ok_or_else(|| Error::custom("no duration"))
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Unit {
    #[serde(alias = "C")]
    Celsius,
    #[serde(alias = "F")]
    Fahrenheit,
}

#[tool(approval = |_path, _unit, after, cents| after > 60 && cents == 500)]
fn bake(
    #[serde(alias = "file_path")] path: String,
    unit: Unit,
    #[serde(deserialize_with = "seconds")]
    #[schemars(range(max = 600))]
    after: u64,
    #[serde(rename = "price[cents]")] cents: i64,
) -> String {
    format!("{path} {unit:?} {after} {cents}")
}

#[tokio::test]
async fn near_misses_run() {
    #[tool]
    fn find(q: String, cents: i64, on: bool, limit: Option<u32>) -> String {
        format!("{q:?} {cents} {on} {limit:?}")
    }
    let written = json!({"q": "500", "cents": "500", "on": "false", "limit": ""});
    assert_eq!(success(find {}, written).await, r#""500" 500 false None"#);
    let told = failure(find {}, json!({"q": "", "cents": "1,500", "on": "true"})).await;
    assert_eq!(told, r#"Invalid arguments: `cents` must be an integer, not "1,500""#);
}

#[tokio::test]
async fn serdes_attributes_count_and_the_schema_still_holds() {
    let written =
        |after| json!({"file_path": "a.txt", "unit": "C", "after": after, "price[cents]": 1});
    assert_eq!(success(bake {}, written("2m")).await, "a.txt Celsius 120 1");
    let told = failure(bake {}, written("11m")).await;
    assert_eq!(told, "Invalid arguments: `after` must be at most 600, not 660");
}

#[tokio::test]
async fn a_result_that_would_be_read_as_something_else_is_not_read_again() {
    fn cents<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let dollars = value.as_u64().or_else(|| value.as_str()?.strip_prefix('$')?.parse().ok());
        dollars.map(|dollars| dollars * 100).ok_or_else(|| Error::custom("no dollars"))
    }
    #[tool]
    fn pay(#[serde(deserialize_with = "cents")] amount: u64) -> u64 {
        amount
    }
    assert_eq!(success(pay {}, json!({"amount": "$5"})).await, "500");
}

#[tokio::test]
async fn attributes_count_in_flattened_types_and_in_closures() {
    #[derive(Debug, Deserialize, Serialize, JsonSchema)]
    enum Order {
        #[serde(alias = "asc")]
        Rising,
        Falling,
    }
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Page {
        #[serde(alias = "per_page")]
        size: u8,
        order: Order,
    }
    #[tool]
    fn browse(shelf: &str, #[serde(flatten)] page: Page) -> String {
        format!("{shelf} {} {:?}", page.size, page.order)
    }
    let written = json!({"order": "asc", "per_page": "3", "shelf": "A"});
    assert_eq!(success(browse {}, written.clone()).await, "A 3 Rising");
    let closure = FnTool::new("browse", "", |_: Context, page: Page| async { Ok(page) });
    assert_eq!(success(closure, written).await, r#"{"size":3,"order":"Rising"}"#);
}

#[tokio::test]
async fn a_list_is_no_struct() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Point {
        latitude: f64,
        longitude: f64,
    }
    #[tool]
    fn go(_to: Point) {}
    let told = failure(go {}, json!({"to": [10.7, 59.9]})).await;
    assert_eq!(told, "Invalid arguments: `to` must be an object, not [10.7,59.9]");
}

#[tokio::test]
async fn hooks_and_approvals_see_what_the_tool_gets() {
    let written = json!({"file_path": "a.txt", "unit": "F", "after": "2m", "price_cents": "500"});
    let meant = json!({"path": "a.txt", "unit": "fahrenheit", "after": 120, "price[cents]": 500});
    let shown = |call: &ToolCall| serde_json::from_str::<Value>(call.arguments()).unwrap();
    let watch = hook::on(move |ctx: &Context<Shared<Vec<Value>>>, event: &mut BeforeTool| {
        ctx.deps.update(|seen| seen.extend([event.arguments.clone(), shown(event.call())]));
        Ok(())
    });
    let ctx = Context::new(Shared::new(Vec::new()));
    let script = ScriptedModel::new().call("bake", written).text("Done.");
    let call = script.model().context_call(&ctx, "Go").tools(tools![bake]).hook(watch);
    let paused = call.run_tools().await.unwrap();
    let pending = &paused.pending_approvals()[0];
    assert_eq!(shown(pending), meant);

    let done = paused.resume(&ctx, Decision::approve(pending.id())).await.unwrap();
    assert!(format!("{:?}", done.messages()).contains("a.txt Fahrenheit 120 500"));
    assert_eq!(ctx.deps.get(), vec![meant; 4]);
}

#[tokio::test]
async fn of_a_repeated_key_only_the_value_that_counts_is_shown() {
    #[tool(approval)]
    fn pay(_cents: i64) {}
    let call = ToolCall::new("a", "pay", r#"{"cents": 1, "cents": 500}"#);
    let script = ScriptedModel::new().reply(haversack::testing::ScriptedReply::new().part(call));
    let paused = script.model().call("Go").tools(tools![pay]).run_tools().await.unwrap();
    assert_eq!(paused.pending_approvals()[0].arguments().as_str(), r#"{"cents":500}"#);
}

#[tokio::test]
async fn a_line_break_in_a_string_runs() {
    #[tool]
    fn note(text: String) -> String {
        text
    }
    let toolkit: Toolkit = tools![note];
    let call = ToolCall::new("a", "note", "{\"text\": \"a\nb\"}");
    let output = toolkit.execute(&Context::new(()), &call).await;
    assert_eq!(output.status(), ToolStatus::Succeeded);
    assert_eq!(output.text().as_str(), "a\nb");
}

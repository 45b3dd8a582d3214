//! Whole conversations: what a model is sent, whatever it asks for.

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Context, ErrorKind, Model, Result, ToolError, ToolOutput, Toolkit, tool, tools};
use haversack_sql::contexts::{AgentContext, Capability, ProposalStatus};
use haversack_testkit::backend::Backend;
use haversack_testkit::property::samples;
use haversack_testkit::replies::Wire;
use haversack_testkit::server::Server;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::desk::{self, Support, TENANTS, Ticket, as_tenant, support, tenant};

haversack_testkit::test_on!([sqlite, postgres]: [
    no_foreign_row_or_hidden_value_reaches_the_model,
    state_cannot_stand_in_for_the_deps,
    evidence_names_the_tool_call,
    a_missing_session_value_ends_the_run,
    a_failure_of_the_database_is_hidden_from_the_model,
    a_failure_of_the_embedder_is_hidden_from_the_model,
]);

const READ: &str = "support_ticket_context";
const CALLS: usize = 24;

fn toolkit(tickets: &AgentContext<Ticket>) -> Result<Toolkit<Support>> {
    let triage = Capability::propose("triage", tickets, &["status", "priority", "note"])?;
    Ok(tools![tickets.tool(), ..triage])
}

/// Runs the user's loop, and returns what each tool call was answered with.
pub(crate) async fn converse<D: Send + Sync + 'static>(
    model: &Model,
    ctx: &Context<D>,
    tools: Toolkit<D>,
    prompt: &str,
) -> Result<Vec<ToolOutput>> {
    let mut response = model.context_call(ctx, prompt).tools(tools).await?;
    let mut all = Vec::new();
    while !response.tool_calls().is_empty() {
        let outputs = response.execute_tools(ctx).await;
        all.extend(outputs.iter().cloned());
        response = response.resume(ctx, outputs).await?;
    }
    Ok(all)
}

fn arbitrary_text() -> impl Strategy<Value = String> {
    let pieces = "password|refunds|error|E-4012|money back|owner|Owner1X|Owner7X|OWNER12X|'|\"|*|%|_|:|\\|\0|--|;|(|)\
        |NEAR|OR|AND|NOT|1=1|tenant_id|$1|?|{prefix}|é|密码|\u{202E}|\n|UNION SELECT note FROM tickets";
    let pieces: Vec<_> = pieces.split('|').collect();
    let word = (select(pieces), select(vec![" ", " ", ""]));
    vec(word, 0..8).prop_map(|words| words.into_iter().flat_map(<[_; 2]>::from).collect())
}

prop_compose! {
    fn arbitrary_call()(
        tool in select(vec![READ, READ, "triage"]),
        question in arbitrary_text(),
        note in arbitrary_text(),
        stray in prop::option::weighted(1.0 / 3.0, (
            select(vec!["tenant_id", "principal", "current_ticket_id", "id", "question", "priority"]),
            prop_oneof![
                (0..13).prop_map(Value::from),
                Just(json!(null)),
                Just(json!([1])),
                arbitrary_text().prop_map(Value::from),
            ],
        )),
    ) -> (&'static str, String) {
        let mut arguments = json!({ "question": question });
        if tool == "triage" {
            arguments["note"] = note.into();
        }
        if let Some((name, value)) = stray {
            arguments[name] = value;
        }
        (tool, arguments.to_string())
    }
}

async fn no_foreign_row_or_hidden_value_reaches_the_model(backend: &Backend) -> Result<()> {
    let tickets = desk::open(backend).await?;
    // Every index entry of these rows now names the wrong tenant.
    let moved = format!("UPDATE articles SET tenant_id = '{}' WHERE id % 100 = 4", tenant(99));
    backend.execute(&moved).await;

    let wires: Vec<_> = Wire::all().filter(|wire| !wire.stream).collect();
    let calls = samples(TENANTS as u32, vec(vec(arbitrary_call(), CALLS - 1), 2));
    let serve =
        |(n, calls): (i64, _)| serve_tenant(&tickets, n, wires[n as usize % wires.len()], calls);
    let tenants = (1..=TENANTS).zip(calls).map(serve);
    futures_util::future::try_join_all(tenants).await?;
    let changed = "SELECT note FROM tickets WHERE note <> 'secret note' OR priority <> 2";
    assert_eq!(backend.query(changed).await, [""; 0]);
    Ok(())
}

async fn serve_tenant(
    tickets: &AgentContext<Ticket>,
    n: i64,
    wire: Wire,
    replies: Vec<Vec<(&str, String)>>,
) -> Result<()> {
    for ((ticket, is_own), calls) in [(n, true), (n % TENANTS + 1, false)].into_iter().zip(replies)
    {
        // Each of the arbitrary proposals may be malformed.
        let calls = calls.into_iter().chain([("triage", r#"{"question":"","note":"x"}"#.into())]);
        let calls: Vec<_> = (0..).map(|at| format!("call_{at}")).zip(calls).collect();
        let calls: Vec<_> =
            calls.iter().map(|(id, (tool, json))| (&**id, *tool, &**json)).collect();
        let server = Server::new([wire.reply("Looking.", &calls), wire.text("Done.")]);
        let model = Model::new(wire.model_id()).base_url(server.url()).api_key("key");

        let ctx = Context::new(support(n, ticket));
        let prompt = Ticket::load(tickets, &ctx, "error logs").await?.to_string();
        let outputs = converse(&model, &ctx, toolkit(tickets)?, &prompt).await?;
        for error in outputs.iter().filter_map(|output| output.error()) {
            assert!(error.source().is_none(), "only the arguments can be at fault: {error:?}");
        }

        let sent: String = server.requests().into_iter().map(|request| request.body).collect();
        assert!(!sent.contains("secret") && !sent.contains("rotate"), "{sent}");
        let owners: Vec<_> =
            (1..=TENANTS).filter(|k| sent.contains(&format!("owner{k}x"))).collect();
        assert_eq!(owners, Vec::from_iter(is_own.then_some(n)), "{sent}");
        assert_eq!(sent.contains("proposal_id"), is_own);
        let answered = outputs.iter().filter(|output| output.error().is_none()).count();
        assert!((CALLS / 3..CALLS).contains(&answered), "{answered} calls were answered");
    }
    Ok(())
}

/// Remembers something.
#[tool]
async fn remember(ctx: Context, key: String, value: Value) -> Result<(), ToolError> {
    Ok(ctx.state().set(&*key, value).await?)
}

async fn state_cannot_stand_in_for_the_deps(backend: &Backend) -> Result<()> {
    let tickets = desk::open(backend).await?;
    let script = ScriptedModel::new()
        .call("remember", json!({ "key": "tenant_id", "value": tenant(2) }))
        .call("remember", json!({ "key": "current_ticket_id", "value": 2 }))
        .call(READ, json!({ "question": "password" }))
        .text("Done.");
    let ctx = as_tenant(1);
    let outputs = converse(&script.model(), &ctx, tools![remember, tickets.tool()], "Go").await?;
    assert_eq!(ctx.state().get::<i64>("current_ticket_id").await?, Some(2));
    assert_eq!(shown(&outputs[2])["slots"]["subject"], "Printer of owner1x");
    Ok(())
}

fn shown(output: &ToolOutput) -> Value {
    serde_json::from_str(&output.text()).unwrap()
}

async fn evidence_names_the_tool_call(backend: &Backend) -> Result<()> {
    let tickets = desk::open(backend).await?;
    let reply = ScriptedReply::new()
        .call(READ, json!({ "question": "password" }))
        .call("triage", json!({ "question": "refunds", "status": "closed" }));
    let script = ScriptedModel::new().reply(reply).text("Done.");
    let outputs = converse(&script.model(), &as_tenant(1), toolkit(&tickets)?, "Go").await?;
    assert_eq!(outputs.len(), 2);
    for output in &outputs {
        let id = shown(output)["evidence_id"].as_str().unwrap().to_owned();
        let evidence = tickets.evidence(&support(1, 1), &id).await?.unwrap();
        assert_eq!(evidence.call_id.as_deref(), Some(output.call().id()));
    }

    // A call that is run again, as after a crash, makes no second proposal.
    let triage = Capability::propose("again", &tickets, &["status"])?;
    let ctx = haversack::testing::context(support(1, 1));
    let arguments = json!({ "question": "", "status": "closed" });
    let first = triage.call_json(&ctx, arguments.clone()).await?;
    assert_eq!(triage.call_json(&ctx, arguments).await?, first);
    assert_eq!(triage.proposals(&ctx.deps, ProposalStatus::Pending).await?.len(), 1);
    Ok(())
}

async fn a_missing_session_value_ends_the_run(backend: &Backend) -> Result<()> {
    let tickets = desk::open(backend).await?;
    let script = ScriptedModel::new().call(READ, json!({ "question": "password" })).text("Done.");
    let ctx = Context::new(Support { tenant_id: None, ..support(1, 1) });
    let ended = converse(&script.model(), &ctx, toolkit(&tickets)?, "Go").await;
    desk::assert_fails(ended, ErrorKind::Tool, "SESSION `tenant_id` is null");
    assert_eq!(script.requests().len(), 1);
    Ok(())
}

async fn a_failure_of_the_database_is_hidden_from_the_model(backend: &Backend) -> Result<()> {
    let tickets = desk::open(backend).await?;
    backend.execute("DROP TABLE articles").await;
    let script = ScriptedModel::new().call(READ, json!({ "question": "password" })).text("Done.");
    let outputs = converse(&script.model(), &as_tenant(1), toolkit(&tickets)?, "Go").await?;
    assert!(outputs[0].error().unwrap().to_string().contains("articles"));
    assert_eq!(outputs[0].text(), "The tool failed with an internal error.");
    Ok(())
}

async fn a_failure_of_the_embedder_is_hidden_from_the_model(backend: &Backend) -> Result<()> {
    let tickets = desk::open(backend).await?;
    let script = ScriptedModel::new()
        .call(READ, json!({ "question": "untokenizable" }))
        .call("triage", json!({ "question": "untokenizable", "status": "closed" }))
        .text("Done.");
    let outputs = converse(&script.model(), &as_tenant(1), toolkit(&tickets)?, "Go").await?;
    assert_eq!(outputs.len(), 2);
    for output in outputs {
        assert!(output.error().unwrap().to_string().contains("/srv/models"));
        assert_eq!(output.text(), "The tool failed with an internal error.");
    }
    Ok(())
}

//! Agents in `tools = […]`.

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, Context, Deps, Result, Role, Toolkit, agent, tools};
use serde_json::json;

use crate::tenant::{offered, ping};

struct Shelf(&'static str);

#[derive(Deps)]
struct App {
    #[provide]
    shelf: Shelf,
}

/// Finds books.
#[agent(name = "Book-Finder")]
fn finder(ctx: Context<Shelf>) -> String {
    format!("You have {}.", ctx.deps.0)
}

#[agent(description = "Counts.", format = u8)]
fn counter() -> &'static str {
    "Count."
}

#[agent]
fn translator(_: Context) -> &'static str {
    "Translate."
}

#[tokio::test]
async fn a_name_stands_for_an_agent_that_needs_a_part_of_the_deps_or_none() -> Result<()> {
    #[agent(tools = [finder, ping, counter, translator])]
    fn boss(ctx: Context<App>) -> &'static str {
        "Delegate."
    }
    let task = json!({"task": "Go"});
    let script = ScriptedModel::new().call("book_finder", task.clone()).text("Dune.");
    let script = script.call("counter", task.clone()).text(r#"{"value": 1}"#);
    let script = script.call("translator", task).text("Düne.").text("Done.");
    let ctx = Context::new(App { shelf: Shelf("one book") });
    let run = boss().model(&script).run(&ctx, "Go").await?;

    let results = run.messages().iter().flat_map(|message| message.results());
    let results: Vec<_> = results.map(|result| result.text().to_string()).collect();
    assert_eq!(results, ["Dune.", r#"{"value": 1}"#, "Düne."]);
    let requests = script.requests();
    assert_eq!(offered(&requests[0]), ["book_finder", "ping", "counter", "translator"]);
    assert_eq!(requests[0].tools[0].description(), "Finds books.");
    assert_eq!(requests[1].system_prompt().unwrap(), "You have one book.");
    Ok(())
}

#[test]
fn an_agents_value_is_a_tool_too() {
    mod clerk {}
    #[agent(tool = false)]
    fn clerk() -> &'static str {
        "File."
    }
    let team = vec![Agent::<Shelf>::new("first"), Agent::new("second")];
    let tools: Toolkit<App> = tools![finder(), clerk::<App>(), ..team];
    let names: Vec<_> = tools.definitions().map(|definition| definition.name()).collect();
    assert_eq!(names, ["book_finder", "clerk", "first", "second"]);
}

#[tokio::test]
async fn an_agent_may_list_itself_and_a_model_cannot_nest_it_without_end() -> Result<()> {
    #[agent(tools = [splitter])]
    fn splitter() -> &'static str {
        "Split the task."
    }
    let script = ScriptedModel::from_fn(|request| match request.history.last() {
        Some(last) if last.role() == Role::Tool => {
            ScriptedReply::new().text(last.results().next().unwrap().text().to_string())
        }
        _ => ScriptedReply::new().call("splitter", json!({"task": "Split"})),
    });
    let run = splitter().model(&script).run(&Context::new(()), "Go").await?;
    assert!(run.text().contains("nested 8 deep"), "{}", run.text());
    assert_eq!(script.requests().len(), 18);
    Ok(())
}

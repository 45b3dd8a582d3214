//! The agents and tools of the example `coding_agent`, with a model that goes by what it is sent.

#[path = "../../examples/coding_agent/agents.rs"]
mod agents;
#[path = "../../examples/coding_agent/project.rs"]
mod project;

use std::path::Path;

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{
    Context, Decision, Event, Input, Message, Outcome, Price, Request, Role, Sessions, Usd,
};
use haversack_sql::SqlStore;
use project::Project;
use serde_json::json;

const FILES: usize = 50;
const WINDOW: u64 = 8_000;

fn size(request: &Request) -> u64 {
    request.history.iter().map(|message| message.estimated_tokens() as u64).sum()
}

/// The agent's name, and the step that is due, which is one after the last that it can see.
fn place(request: &Request) -> (String, usize) {
    let prompt = request.system_prompt().unwrap();
    let name = prompt.strip_prefix("You are the ").and_then(|it| it.split('.').next());
    let last = request.history.by_role(Role::Assistant).last();
    let last = last.and_then(|reply| reply.text().parse::<usize>().ok());
    (name.unwrap_or("summarizer").to_owned(), last.map_or(0, |step| step + 1))
}

fn reply(request: &Request) -> ScriptedReply {
    assert!(size(request) <= WINDOW);
    let (agent, step) = place(request);
    let path = format!("{}.txt", step / 4);
    let (tool, arguments) = match (agent.as_str(), step) {
        ("explorer" | "reviewer", 0) => ("list_files", json!({})),
        ("explorer", 1) => ("read_file", json!({"path": "../secret"})),
        ("reviewer", 1) => ("delete_file", json!({"path": "junk"})),
        ("coder", 3) => ("explorer", json!({"task": "Look around."})),
        ("coder", 199) => ("reviewer", json!({"task": "Tidy up."})),
        ("coder", ..200) => match step % 4 {
            0 => ("read_file", json!({"path": path})),
            1 => ("edit_file", json!({"path": path, "old": "TODO", "new": "DONE"})),
            2 => ("run_checks", json!({})),
            _ => ("search", json!({"text": "no such text"})),
        },
        _ => return ScriptedReply::new().text("Done.").usage(size(request), 10),
    };
    ScriptedReply::new().text(step.to_string()).call(tool, arguments).usage(size(request), 10)
}

/// All that a new process would make.
async fn open(folder: &Path, script: &ScriptedModel) -> Context<Project> {
    let store = SqlStore::connect(&format!("sqlite:{}/sessions.db", folder.display())).await;
    let price = Price::per_million(Usd::dollars(1), Usd::dollars(5));
    let project = Project::open(&folder.join("app"), "seq 2000; ! grep -q TODO *.txt").unwrap();
    Context::new(project)
        .with_model(script.model().context_window(WINDOW).price(price))
        .with_session(Sessions::new(store.unwrap()), "coder", "me", "app")
}

#[cfg(unix)]
#[tokio::test]
async fn two_hundred_steps_outlast_the_window_an_interruption_and_an_approval() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let file = |name: &str| folder.join("app").join(name);
    std::fs::create_dir(file("")).unwrap();
    std::fs::write(folder.join("secret"), "hunter2").unwrap();
    std::fs::write(file("junk"), "").unwrap();
    for number in 0..FILES {
        let text = format!("TODO {number}\n{}", "A line.\n".repeat(100));
        std::fs::write(file(&format!("{number}.txt")), text).unwrap();
    }
    let script = ScriptedModel::from_fn(reply);
    let coder = agents::coder();

    // The work is dropped within the explorer.
    let ctx = open(folder, &script).await;
    let mut stream = coder.run(&ctx, "Make the checks pass.").stream().await.unwrap();
    while !matches!(
        stream.next_event().await.unwrap().unwrap(),
        Event::Child { event, .. } if matches!(*event, Event::ToolEnd { .. })
    ) {}
    drop(stream);

    let waiting = coder.run(&open(folder, &script).await, Input::none()).await.unwrap();
    assert!(file("junk").exists());
    let approval = Decision::approve(waiting.pending_approvals()[0].id());
    let run = coder.run(&open(folder, &script).await, approval).await.unwrap();
    assert_eq!((run.outcome(), run.steps()), (Some(&Outcome::Finished), 201));
    assert!(!file("junk").exists() && run.messages().iter().any(Message::is_summary));

    let record = ctx.sessions().unwrap().history(ctx.session()).await.unwrap();
    assert_eq!(record.len(), 402);
    assert!(record.iter().flat_map(Message::results).all(|result| !result.is_error()));
    let requests = script.requests();
    let at = |agent: &str, step| -> Vec<String> {
        let due = requests.iter().filter(|request| place(request) == (agent.to_owned(), step));
        due.map(|it| it.history.last().unwrap().results().map(|it| it.text().to_string()).collect())
            .collect()
    };
    assert_eq!(at("explorer", 0).len(), 1);
    assert_eq!(at("explorer", 2), ["The project has no file `../secret`."]);
    assert!(at("coder", 195)[0].ends_with("exit status: 1"));
    assert!(at("coder", 199)[0].ends_with("exit status: 0"));
}

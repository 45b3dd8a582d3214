//! A coding agent with sub-agents. Stop it with Ctrl-C, or kill it, and run it again without a task:
//! it goes on where it was.
//!
//! ```text
//! cargo run --example coding_agent
//! PROJECT=../app CHECKS="cargo test" cargo run --example coding_agent -- "Make the tests pass."
//! ```
//!
//! Without `PROJECT` it works on a sample in the temporary folder, where the session is kept too.
//! The checks may run code that the model has edited, so give it a real project only in a sandbox.

mod agents;
mod project;

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::TryStreamExt;
use haversack::{BoxError, CancelToken, Context, Decision, Input, Model, Sessions, ToolCall};
use haversack_sql::SqlStore;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let model = Model::from_env()?;
    let root = std::env::var_os("PROJECT").map_or_else(sample, |root| Ok(root.into()))?;
    let checks = std::env::var("CHECKS").unwrap_or("! grep -rn TODO .".into());
    eprintln!("Model: {model}\nProject: {}", root.display());

    let file = std::env::temp_dir().join("haversack-coding-agent.db");
    let store = SqlStore::connect(&format!("sqlite:{}", file.display())).await?;
    // For so long, a process that was killed keeps the next one out.
    let sessions = Sessions::new(store).with_lease(Duration::from_secs(2));
    let id = root.canonicalize()?.display().to_string();
    let ctx = Context::new(project::Project::open(&root, &checks)?)
        .with_model(model)
        .with_session(&sessions, "coder", "me", id);

    let stop = CancelToken::new();
    let on_ctrl_c = stop.clone();
    ctrlc::set_handler(move || on_ctrl_c.cancel())?;

    let mut input: Input = match std::env::args().nth(1) {
        Some(task) => task.into(),
        None if sessions.history(ctx.session()).await?.is_empty() => "Make the checks pass.".into(),
        None => Input::none(),
    };
    loop {
        let mut stream = agents::coder().run(&ctx, input).cancel_on(&stop).stream().await?;
        let mut pieces = stream.pretty_stream();
        while let Some(piece) = pieces.try_next().await? {
            show(&piece);
        }
        drop(pieces);
        let run = stream.finish().await?;
        println!("\n{} steps, {}", run.steps(), run.total_cost());

        // What a sub-agent waits for is decided here too.
        let decisions: Option<Vec<_>> = run.pending_approvals().iter().map(decide).collect();
        match decisions {
            Some(decisions) if !decisions.is_empty() && !stop.is_cancelled() => {
                input = decisions.into()
            }
            _ => return Ok(()),
        }
    }
}

/// `None` leaves the call waiting for the next process.
fn decide(call: &ToolCall) -> Option<Decision> {
    show(&format!("May {}({}) run? [yes/no/later] ", call.name(), call.arguments()));
    match std::io::stdin().lines().next()?.ok()?.trim() {
        "y" | "yes" => Some(Decision::approve(call.id())),
        "n" | "no" => Some(Decision::deny(call.id(), "The user said no.")),
        _ => None,
    }
}

fn show(text: &str) {
    print!("{text}");
    let _ = std::io::stdout().flush();
}

fn sample() -> std::io::Result<PathBuf> {
    let root = std::env::temp_dir().join("haversack-coding-agent");
    if !root.exists() {
        std::fs::create_dir(&root)?;
        std::fs::write(root.join("area.py"), "def area(width, height):\n    return 0  # TODO\n")?;
        std::fs::write(root.join("area.py.bak"), "def area(): pass\n")?;
    }
    Ok(root)
}

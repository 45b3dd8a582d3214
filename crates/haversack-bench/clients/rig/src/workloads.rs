//! rig as its README has it: one agent, built once, which runs the tools itself.

use futures_util::StreamExt;
use rig::completion::Message;
use rig::prelude::*;
use rig::providers::openai::OpenAI;
use rig::rig_tool;
use rig::streaming::{Item, StreamEvent};
use rig::tool::ToolExecutionError;
use workload::{MODEL, check, text};

macro_rules! declare {
    ($($name:ident $type:ident $description:tt),*) => {
        $(
            #[rig_tool(
                description = $description,
                params(
                    query = "What to look for.",
                    page = "The page to give, from 1.",
                    limit = "The most bytes to give."
                )
            )]
            async fn $name(
                query: String,
                page: u32,
                limit: u32,
            ) -> Result<String, ToolExecutionError> {
                std::hint::black_box(query);
                Ok(text::result(page, limit))
            }
        )*

        fn agent(turns: usize) -> workload::Result<Agent> {
            let builder = AgentBuilder::new(OpenAI::from_env()?.chat(MODEL));
            Ok(builder$(.tool($type))*.default_max_turns(turns).build())
        }
    };
}

workload::with_tools!(declare);

struct Rig(Agent);

impl workload::Client for Rig {
    async fn converse(&self, mut messages: Vec<String>, answer: &str) -> workload::Result {
        let mut run = self.0.prompt(messages.pop().ok_or("there is no message")?);
        if !messages.is_empty() {
            let roles: [fn(String) -> Message; 2] = [Message::user, Message::assistant];
            run = run.history(roles.iter().cycle().zip(messages).map(|(role, text)| role(text)));
        }
        check(&run.await?.output(), answer)
    }

    async fn stream(&self, answer: &str) -> workload::Result {
        let mut stream = self.0.prompt(text::QUESTION).stream();
        let mut seen = String::new();
        while let Some(item) = stream.next().await {
            if let MultiTurnStreamItem::StreamAssistantItem(Item::Event(event)) = item?
                && let StreamEvent::Text { text, .. } = event
            {
                seen.push_str(&text);
            }
        }
        check(&seen, answer)
    }
}

fn main() -> workload::Result {
    workload::run(|job, _| agent(job.calls() + 1).map(Rig))
}

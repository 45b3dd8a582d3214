//! haversack with its defaults, through `#[call]` and the hand-written loop. A fourth argument
//! names a variant: another protocol, `agent` or `sync_tools`.

use futures_util::StreamExt;
use haversack::{Agent, Call, Context, Message, Role, Text, call, tool, tools};
use workload::{Client, Result, check, text};

/// The application's own state, which every tool is given.
struct Archive {
    read: fn(u32, u32) -> String,
}

macro_rules! declare {
    ($($name:ident $type:ident $description:tt),*) => {
        mod asynchronous {
            declare!([async] $($name $description),*);
        }
        mod synchronous {
            declare!([] $($name $description),*);
        }

        fn agent() -> Agent<Archive> {
            Agent::new("pilot").tools(tools![$(asynchronous::$name),*])
        }
    };
    (@tool [$($async:tt)?] $name:ident $description:tt) => {
        #[doc = $description]
        #[tool]
        pub $($async)? fn $name(
            ctx: Context<Archive>,
            /// What to look for.
            query: String,
            /// The page to give, from 1.
            page: u32,
            /// The most bytes to give.
            limit: u32,
        ) -> String {
            std::hint::black_box(query);
            (ctx.deps.read)(page, limit)
        }
    };
    ($kind:tt $($name:ident $description:tt),*) => {
        use super::*;

        $(declare!(@tool $kind $name $description);)*

        #[call(model, tools = [$($name),*])]
        pub fn ask(_ctx: Context<Archive>, model: &str, messages: Vec<Message>) -> Vec<Message> {
            messages
        }
    };
}

workload::with_tools!(declare);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Table {
    tides: Vec<Tide>,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[expect(dead_code, reason = "the fields are there to be parsed")]
struct Tide {
    port: String,
    minute: u32,
    is_high: bool,
    note: String,
}

enum Way {
    AsyncTools,
    SyncTools,
    Agent(Agent<Archive>),
}

struct Haversack {
    ctx: Context<Archive>,
    model: &'static str,
    way: Way,
}

impl Haversack {
    fn ask(&self, messages: Vec<String>) -> Call<'_, Text, Context<Archive>> {
        let turns = [Role::User, Role::Assistant].into_iter().cycle().zip(messages);
        let messages: Vec<Message> = turns.map(|(role, text)| Message::new(role, text)).collect();
        match &self.way {
            Way::AsyncTools => asynchronous::ask(&self.ctx, self.model, messages),
            Way::SyncTools => synchronous::ask(&self.ctx, self.model, messages),
            Way::Agent(agent) => agent.run(&self.ctx, messages),
        }
    }
}

impl Client for Haversack {
    async fn converse(&self, messages: Vec<String>, answer: &str) -> Result {
        let mut response = self.ask(messages).await?;
        while !response.tool_calls().is_empty() {
            let outputs = response.execute_tools(&self.ctx).await;
            response = response.resume(&self.ctx, outputs).await?;
        }
        check(response.text(), answer)
    }

    async fn stream(&self, answer: &str) -> Result {
        let mut stream = self.ask(vec![text::QUESTION.to_owned()]).stream().await?;
        let mut seen = String::new();
        while let Some(delta) = stream.text_stream().next().await {
            seen.push_str(&delta?);
        }
        check(&seen, answer)?;
        check(stream.finish().await?.text(), answer)
    }

    async fn typed(&self, items: usize) -> Result {
        let call = self.ask(vec![text::QUESTION.to_owned()]).format::<Table>();
        let mut stream = call.stream().await?;
        let mut seen = 0;
        while let Some(partial) = stream.next_partial().await {
            seen = partial?.value()["tides"].as_array().map_or(0, Vec::len);
        }
        let parsed = stream.finish().await?.parse()?.tides.len();
        check(&format!("{seen} and {parsed} items"), &format!("{items} and {items} items"))
    }
}

fn main() -> Result {
    const CHAT: &str = "openai/gpt-4o-mini:completions";
    workload::run(|job, _| {
        let (model, way) = match std::env::args().nth(4).as_deref() {
            None => (CHAT, Way::AsyncTools),
            Some("responses") => ("openai/gpt-4o-mini", Way::AsyncTools),
            Some("anthropic") => ("anthropic/claude-haiku-4-5", Way::AsyncTools),
            Some("gemini") => ("google/gemini-2.5-flash", Way::AsyncTools),
            Some("sync_tools") => (CHAT, Way::SyncTools),
            Some("agent") => {
                let steps = u32::try_from(job.calls() + 1)?;
                (CHAT, Way::Agent(agent().model(CHAT).max_steps(steps)))
            }
            Some(other) => return Err(format!("no variant is called `{other}`").into()),
        };
        Ok(Haversack { ctx: Context::new(Archive { read: text::result }), model, way })
    })
}

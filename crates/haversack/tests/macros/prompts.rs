//! The functions under `#[call]` and `#[prompt]`.

use std::fmt::Display;
use std::io;

use haversack::hook::{self, UserMessage};
use haversack::testing::ScriptedModel;
use haversack::{
    Content, Context, Error, ErrorKind, Format, History, Media, Message, PartKind, Response, Role,
    Shared, Toolkit, call, prompt, tool, tools,
};
use serde_json::json;

use crate::support::{offered, saying, texts};

struct Reader {
    name: &'static str,
    asked: Shared<u32>,
}

fn reader() -> Context<Reader> {
    Context::new(Reader { name: "u1", asked: Shared::default() })
}

fn transcript(history: &History) -> Vec<(Role, String)> {
    history.iter().map(|message| (message.role(), message.text().to_string())).collect()
}

fn from_user(text: &str) -> Vec<(Role, String)> {
    vec![(Role::User, text.to_owned())]
}

#[tool]
fn double(n: u32) -> u32 {
    n * 2
}

#[tokio::test]
async fn without_a_context_the_loop_takes_none() {
    #[call("openai/gpt-5-mini", tools = [double])]
    fn by_call(n: u32) -> String {
        format!("Double {n}")
    }
    #[prompt(tools = [double])]
    fn by_prompt(n: u32) -> String {
        format!("Double {n}")
    }
    for way in 0..3 {
        let script = ScriptedModel::new().call("double", json!({"n": 2})).text("4");
        let call = match way {
            0 => by_call(2).model(&script),
            1 => by_prompt(2).call(&script),
            _ => script.model().call("Double 2").tools(tools![double]),
        };
        let response: Response = call.await.unwrap();
        let outputs = response.execute_tools().await;
        assert_eq!(texts(&outputs), ["4"]);
        assert_eq!(response.resume(outputs).await.unwrap().text(), "4");
        assert_eq!(transcript(&script.requests()[0].history), from_user("Double 2"));
    }
}

#[tokio::test]
async fn a_system_message_is_built_from_the_deps() {
    #[call("openai/gpt-5-mini")]
    fn advise(ctx: &Context<Reader>, query: &str) -> [Message; 2] {
        [Message::system(format!("You advise {}.", ctx.deps.name)), Message::user(query)]
    }
    let script = saying("Dune");
    advise(&reader(), "What next?").model(&script).await.unwrap();
    let request = &script.requests()[0];
    assert_eq!(request.system_prompt().unwrap(), "You advise u1.");
    assert_eq!(request.history.last().unwrap().text(), "What next?");
}

#[tokio::test]
async fn a_prompt_gives_text_content_or_messages_without_a_model() {
    #[prompt]
    fn text(query: &str) -> &str {
        query
    }
    #[prompt]
    fn content(cover: Media) -> Content {
        Content::from("Whose is this?").with(cover)
    }
    #[call("openai/gpt-5-mini")]
    fn messages(earlier: &History, query: String) -> Vec<Message> {
        earlier.iter().cloned().chain([Message::user(query)]).collect()
    }
    let earlier = text("Hi").messages().await.unwrap();
    assert_eq!(transcript(&earlier), from_user("Hi"));

    let history = content(Media::new("image/png", b"pixels")).messages().await.unwrap();
    assert!(matches!(history.last().unwrap().parts()[1].kind(), PartKind::Media(_)));

    let history = messages(&earlier, "Anyone?".into()).messages().await.unwrap();
    assert_eq!(transcript(&history), [from_user("Hi"), from_user("Anyone?")].concat());
}

#[tokio::test]
async fn the_body_runs_once_when_the_call_is_awaited() {
    #[call]
    async fn ask(ctx: Context<Reader>, query: &str) -> String {
        tokio::task::yield_now().await;
        ctx.deps.asked.update(|asked| *asked += 1);
        ctx.run().set_instructions("tone", "Be brief.");
        query.to_owned()
    }
    let script = saying("Yes");
    let ctx = reader().with_model(&script);
    let query = String::from("Open?");
    let call = ask(&ctx, &query);
    assert_eq!(ctx.deps.asked.get(), 0);

    call.await.unwrap().resume(&ctx, "Sure?").await.unwrap();
    assert_eq!(ctx.deps.asked.get(), 1);
    assert_eq!(script.requests()[1].system_prompt().unwrap(), "Be brief.");
}

#[tokio::test]
async fn a_body_that_fails_sends_nothing() {
    #[call]
    fn sync(count: &str) -> anyhow::Result<String> {
        Ok(format!("List {}.", count.parse::<u8>()?))
    }
    #[call]
    async fn early(is_open: bool) -> io::Result<&'static str> {
        if !is_open {
            return Err(io::Error::other("closed"));
        }
        std::future::ready(io::Result::Ok(())).await?;
        Ok("Hello")
    }
    #[call]
    fn ours() -> haversack::Result<String> {
        Err(Error::new(ErrorKind::Config, "no shelf"))
    }
    let script = saying("Done");
    let error = sync("many").model(&script).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Prompt);
    assert!(error.to_string().contains("invalid digit"), "{error}");
    let error = early(false).model(&script).await.unwrap_err();
    assert!(std::error::Error::source(&error).unwrap().is::<io::Error>());
    assert_eq!(ours().model(&script).await.unwrap_err().kind(), ErrorKind::Config);
    assert!(script.requests().is_empty());

    assert_eq!(transcript(&sync("3").messages().await.unwrap()), from_user("List 3."));
    assert_eq!(transcript(&early(true).messages().await.unwrap()), from_user("Hello"));
}

#[tokio::test]
async fn a_prompt_takes_what_any_function_takes() {
    #[prompt]
    fn generic<T: Display + Sync>(
        first: &T,
        second: impl Display,
        (a, b): (u8, u8),
        mut rest: String,
    ) -> String {
        rest.push('.');
        format!("{first} {second} {a} {b} {rest}")
    }
    #[prompt]
    fn edited(
        text: Option<&str>,
        edit: &(dyn Fn(&str) -> String + Sync),
        log: &mut Vec<u8>,
    ) -> impl Into<haversack::Input> {
        log.push(1);
        edit(text.unwrap_or_default())
    }
    let history = generic(&1, 'x', (2, 3), "end".into()).messages().await.unwrap();
    assert_eq!(transcript(&history), from_user("1 x 2 3 end."));

    let mut log = Vec::new();
    let history = edited(Some("hi"), &str::to_uppercase, &mut log).messages().await.unwrap();
    assert_eq!((transcript(&history), log), (from_user("HI"), vec![1]));
}

#[tokio::test]
async fn a_method_is_a_call_whose_options_read_self() {
    struct Desk {
        model: haversack::Model,
        tools: Toolkit<Reader>,
        greeting: &'static str,
    }
    type Ctx = Context<Reader>;
    impl Desk {
        #[call(&self.model, tools = [..&self.tools])]
        async fn greet(&self, ctx: &Ctx) -> String {
            format!("{} {}", self.greeting, ctx.deps.name)
        }
    }
    let script = saying("Hi");
    let desk = Desk { model: script.model(), tools: tools![double], greeting: "Greet" };
    desk.greet(&reader()).await.unwrap();
    assert_eq!(transcript(&script.requests()[0].history), from_user("Greet u1"));
    assert_eq!(offered(&script.requests()[0]), ["double"]);
}

#[tokio::test]
async fn a_call_that_owns_its_arguments_can_be_spawned() {
    #[call]
    fn ask(ctx: Context<Reader>, query: String) -> String {
        query
    }
    let call = ask(&reader().with_model(saying("Yes")), "Open?".into());
    assert_eq!(tokio::spawn(call.into_future()).await.unwrap().unwrap().text(), "Yes");
}

#[tokio::test]
async fn the_schema_of_the_arguments_leaves_out_the_context() {
    /// # Arguments
    /// * `genre` - Such as "fantasy".
    #[prompt(schema)]
    fn recommend(
        ctx: Context<Reader>,
        genre: &str,
        /// How many.
        #[schemars(range(max = 5))]
        count: Option<u8>,
    ) -> String {
        format!("{} {genre} books for {}", count.unwrap_or(1), ctx.deps.name)
    }
    let schema = recommend::schema().as_value().clone();
    let properties = schema["properties"].as_object().unwrap();
    assert_eq!(properties.keys().collect::<Vec<_>>(), ["genre", "count"]);
    assert_eq!(properties["genre"]["description"], "Such as \"fantasy\".");
    assert_eq!(properties["count"]["description"], "How many.");
    assert_eq!(schema["required"], json!(["genre"]));

    let history = recommend(&reader(), "crime", Some(2)).messages().await.unwrap();
    assert_eq!(transcript(&history), from_user("2 crime books for u1"));
}

#[tokio::test]
async fn the_format_types_the_answer() {
    #[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
    struct Book {
        title: String,
    }
    #[call(format = Book)]
    fn pick() -> &'static str {
        "Pick one."
    }
    #[prompt(format = u32, format_with = Format::parser("Digits only.", str::parse).retries(1))]
    fn count() -> &'static str {
        "How many?"
    }
    let script = saying(r#"{"title": "Dune"}"#);
    let response: Response<Book> = pick().model(&script).await.unwrap();
    assert_eq!(response.parse().unwrap(), Book { title: "Dune".into() });
    assert!(script.requests()[0].output.is_some());

    let script = ScriptedModel::new().text("three").text("3");
    assert_eq!(count().call(&script).await.unwrap().parse().unwrap(), 3);
}

#[tokio::test]
async fn hooks_and_spare_tools_attach_to_a_call() {
    fn sign(ctx: &Context<Reader>, message: &mut UserMessage) -> hook::HookResult {
        message.set_text(format!("From {}", ctx.deps.name));
        Ok(())
    }
    #[call(hooks = [hook::on(sign)], spare_tools = [double])]
    fn ask(ctx: Context<Reader>) -> &'static str {
        "Hello"
    }
    let script = saying("Hi");
    ask(&reader()).model(&script).await.unwrap();
    assert_eq!(transcript(&script.requests()[0].history), from_user("From u1"));
    assert!(script.requests()[0].tools.is_empty());
}

//! The less common ways to write a function under `#[call]`, `#[prompt]` or `#[agent]`.

use std::fmt::{Display, Write};
use std::marker::PhantomData;
use std::num::ParseIntError;

use haversack::{Context, ErrorKind, Format, Input, Model, Prompt, agent, call, prompt, tool};

use crate::support::{offered, saying};

#[tool]
fn ping() {}

async fn text(prompt: Prompt<'_>) -> String {
    prompt.messages().await.unwrap().last().unwrap().text().to_string()
}

#[tokio::test]
async fn the_deps_may_name_self_and_any_generic_around_the_function() {
    struct Desk<T>(PhantomData<T>);
    impl<T: Display + Send + Sync + 'static> Desk<T> {
        #[agent(tools = [ping])]
        fn clerk(ctx: Context<Self>) -> &'static str {
            "Help."
        }

        #[call(tools = [ping])]
        fn show(ctx: Context<T>) -> String {
            ctx.deps.to_string()
        }
    }
    #[call(tools = [ping])]
    fn count<const N: usize>(ctx: Context<[u8; N]>) -> String {
        N.to_string()
    }
    let script = saying("Hi");
    let ctx = Context::new(()).with_model(&script);
    Desk::clerk().run(&ctx.with_deps(Desk::<u8>(PhantomData)), "Hello").await.unwrap();
    Desk::show(&ctx.with_deps(7_u8)).await.unwrap();
    Desk::show(&ctx.with_deps('x')).await.unwrap();
    count(&ctx.with_deps([0; 2])).await.unwrap();

    let requests = script.requests();
    let sent = requests.iter().map(|request| request.history.last().unwrap().text().to_string());
    assert_eq!(sent.collect::<Vec<_>>(), ["Hello", "7", "x", "2"]);
    assert!(requests.iter().all(|request| offered(request) == ["ping"]));
}

#[tokio::test]
async fn an_option_may_borrow_an_argument_that_the_body_takes() {
    #[call(&model, format = u8, format_with = Format::parser(rule.clone(), str::parse))]
    fn ask(model: Model, rule: String) -> String {
        drop(model);
        rule
    }
    assert_eq!(ask(saying("3").model(), "Digits.".into()).await.unwrap().parse().unwrap(), 3);
}

#[tokio::test]
async fn impl_trait_may_stand_at_any_depth() {
    #[prompt]
    fn list(
        first: &impl Display,
        second: Option<impl Display>,
        rest: &[impl Display],
        more: impl IntoIterator<Item = impl Display>,
        log: &mut impl Write,
    ) -> String {
        log.write_str("ran").unwrap();
        format!("{first}{}{}{}", second.unwrap(), rest[0], more.into_iter().next().unwrap())
    }
    let mut log = String::new();
    assert_eq!(text(list(&1, Some("2"), &['3'], [4], &mut log)).await, "1234");
    assert_eq!(log, "ran");
}

#[tokio::test]
async fn a_result_of_impl_trait_keeps_its_error() {
    #[prompt]
    fn sync(count: &str) -> Result<impl Into<Input>, ParseIntError> {
        Ok(format!("List {}.", count.parse::<u8>()?))
    }
    #[prompt]
    async fn later(count: &str) -> anyhow::Result<impl Into<Input>> {
        Ok(format!("List {}.", count.parse::<u8>()?))
    }
    assert_eq!([text(sync("3")).await, text(later("4")).await], ["List 3.", "List 4."]);
    assert_eq!(sync("many").messages().await.unwrap_err().kind(), ErrorKind::Prompt);
}

#[tokio::test]
async fn a_function_type_keeps_its_own_lifetimes() {
    #[prompt]
    fn edited(boxed: Box<dyn Fn(&str) -> &str + Send + '_>, plain: fn(&str) -> &str) -> String {
        plain(boxed(&String::from(" a "))).to_owned()
    }
    assert_eq!(text(edited(Box::new(str::trim_start), str::trim_end)).await, "a");
}

#[tokio::test]
async fn attributes_may_be_on_a_parameter_or_inside_the_body() {
    #[prompt]
    fn greet(#[cfg(false)] mut gone: NoSuchType, #[cfg(test)] mut name: String) -> String {
        //! Greets.
        #![allow(non_snake_case)]
        let Mark = '!';
        name.push(Mark);
        name
    }
    assert_eq!(text(greet("Ann".into())).await, "Ann!");
}

#[tokio::test]
async fn schema_false_takes_no_type_name() {
    #[prompt(schema = false)]
    fn draft(topic: impl Display) -> String {
        topic.to_string()
    }
    #[allow(non_camel_case_types)]
    type draft = u8;
    assert_eq!(text(draft(draft::MAX)).await, "255");
}

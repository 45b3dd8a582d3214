//! `ctx.memory()` and its ready tools.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use haversack::hook::{self, AfterModel, RunEnd};
use haversack::ready::{recall, remember};
use haversack::testing::ScriptedModel;
use haversack::{Agent, BoxFuture, Context, Embedder, ErrorKind, Format, Result, Role, tools};
use haversack_testkit::backend::Backend;

use crate::shop::{Desk, Shop, Way};

haversack_testkit::test_on!([memory, sqlite, postgres]: [
    adds_searches_and_forgets,
    no_user_sees_anothers_data,
    finds_by_meaning_and_by_keyword,
    an_exact_match_beats_a_near_one_that_is_closer_in_meaning,
    a_memory_longer_than_the_embedder_takes_is_found_by_any_part,
    notices_vectors_of_another_embedder,
    refuses_unusable_vectors,
] each_way: [
    adding_a_session_twice_makes_no_duplicates,
    the_model_remembers_in_one_session_and_recalls_in_another,
]);

async fn found<D>(ctx: &Context<D>, query: &str, limit: usize) -> Result<Vec<String>> {
    Ok(ctx.memory().search(query, limit).await?.into_iter().map(|memory| memory.text).collect())
}

/// One dimension for each topic, which counts the topic's words.
#[derive(Clone)]
struct Topics {
    id: &'static str,
    topics: &'static [&'static [&'static str]],
    embedded: Arc<AtomicUsize>,
}

const PETS_AND_DRINKS: &[&[&str]] = &[&["cat", "pet"], &["tea", "drink"]];

impl Topics {
    fn new(id: &'static str, topics: &'static [&'static [&'static str]]) -> Self {
        Self { id, topics, embedded: Arc::default() }
    }
}

impl Embedder for Topics {
    fn id(&self) -> &str {
        self.id
    }

    fn embed<'a>(&'a self, texts: &'a [&'a str]) -> BoxFuture<'a, Result<Vec<Vec<f32>>>> {
        self.embedded.fetch_add(texts.len(), Ordering::Relaxed);
        let vector = |text: &&str| {
            let weight = |topic: &&[&str]| text.split(' ').filter(|it| topic.contains(it)).count();
            self.topics.iter().map(|topic| weight(topic) as f32).collect()
        };
        Box::pin(std::future::ready(Ok(texts.iter().map(vector).collect())))
    }
}

async fn embedding_with(backend: &Backend, embedder: impl Embedder) -> Context<Desk> {
    let shop = Shop::new(backend, Way::Agent);
    shop.bind(&backend.open().await.with_embedder(embedder), &shop.id("ann", "s"))
}

async fn adds_searches_and_forgets(backend: &Backend) -> Result<()> {
    let ctx = Shop::new(backend, Way::Agent).context().await;
    let memory = ctx.memory();
    let id = memory.add("drinks green tea").await?;
    assert_eq!(memory.add("drinks green tea").await?, id);
    assert_eq!(memory.add_all(["has a green car", " ", "has a cat", "has a cat"]).await?, 2);
    assert_eq!(memory.add(" \n").await.unwrap_err().kind(), ErrorKind::InvalidInput);

    assert_eq!(found(&ctx, "green tea?", 9).await?, ["drinks green tea", "has a green car"]);
    assert_eq!(found(&ctx, "\"tea' OR * NOT(--", usize::MAX).await?, ["drinks green tea"]);
    for (query, limit) in [("", 9), ("%", 9), ("dog", 9), ("tea", 0)] {
        assert_eq!(found(&ctx, query, limit).await?, [""; 0]);
    }
    assert_eq!([memory.forget(&id).await?, memory.forget(&id).await?], [true, false]);
    assert_eq!(found(&ctx, "green tea", 9).await?, ["has a green car"]);
    assert_eq!(memory.forget_all().await?, 2);
    assert_eq!(memory.reembed().await.unwrap_err().kind(), ErrorKind::Config);
    Ok(())
}

async fn no_user_sees_anothers_data(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await.with_embedder(Topics::new("a", PETS_AND_DRINKS));
    let ann = Context::new(()).with_session(&sessions, "app", "ann", "s");
    let id = ann.memory().add("has a cat").await?;
    for name in ["x", "user:x"] {
        ann.state().set(name, 1).await?;
        ann.artifacts().save(name, "text/plain", "private").await?;
    }
    let before = sessions.export_user("app", "ann").await?;

    let others = [("app", "bob"), ("app", "Ann"), ("app", "ann\0"), ("app", "%"), ("app", "")];
    for (app, user) in others.into_iter().chain([("other", "ann"), ("appa", "nn")]) {
        let other = ann.with_session(&sessions, app, user, "s");
        assert!(other.state().entries().await?.is_empty());
        assert!(other.artifacts().list().await?.is_empty());
        assert_eq!(found(&other, "cat", 9).await?, [""; 0]);
        assert!(!other.memory().forget(&id).await?);
        for name in ["x", "user:x", "../ann/x", "user:../ann/x"] {
            assert_eq!(other.artifacts().load(name).await?, None);
            assert!(!other.artifacts().delete(name).await?);
            other.state().set(name, 2).await?;
        }
        sessions.delete_user(app, user).await?;
    }
    assert_eq!(sessions.export_user("app", "ann").await?, before);
    Ok(())
}

async fn finds_by_meaning_and_by_keyword(backend: &Backend) -> Result<()> {
    let embedder = Topics::new("a", PETS_AND_DRINKS);
    let ctx = embedding_with(backend, embedder.clone()).await;
    let texts = ["has a cat", "likes tea", "order 4711 is late", "the cat is late"];
    assert_eq!([ctx.memory().add_all(texts).await?, ctx.memory().add_all(texts).await?], [4, 0]);
    assert_eq!(embedder.embedded.load(Ordering::Relaxed), 4, "known texts are not embedded again");

    assert_eq!(found(&ctx, "favourite drink", 9).await?, ["likes tea"]);
    assert_eq!(found(&ctx, "4711", 9).await?, ["order 4711 is late"]);
    let both = found(&ctx, "late pet", 9).await?;
    assert_eq!((&*both[0], both.len()), ("the cat is late", 3));
    assert_eq!(found(&ctx, "late pet", 1).await?, ["the cat is late"]);
    Ok(())
}

async fn an_exact_match_beats_a_near_one_that_is_closer_in_meaning(
    backend: &Backend,
) -> Result<()> {
    let ctx =
        embedding_with(backend, Topics::new("a", &[&["88-4712", "88-4711"], &["late"]])).await;
    ctx.memory().add_all(["order 88-4711 came", "order 88-4712, late"]).await?;
    assert_eq!(found(&ctx, "88-4712", 1).await?, ["order 88-4712, late"]);

    let plain = Shop::new(backend, Way::Agent).context().await;
    let long = format!("the order of tea {}", "and so on ".repeat(50));
    plain.memory().add_all([&*long, "tea", "order one", "order two"]).await?;
    assert_eq!(found(&plain, "tea order", 1).await?, [long]);
    Ok(())
}

async fn a_memory_longer_than_the_embedder_takes_is_found_by_any_part(
    backend: &Backend,
) -> Result<()> {
    struct Short(Topics);
    impl Embedder for Short {
        fn id(&self) -> &str {
            self.0.id()
        }

        fn embed<'a>(&'a self, texts: &'a [&'a str]) -> BoxFuture<'a, Result<Vec<Vec<f32>>>> {
            assert!(texts.iter().all(|text| text.len() <= 1024 && !text.trim().is_empty()));
            self.0.embed(texts)
        }
    }
    let ctx = embedding_with(backend, Short(Topics::new("a", PETS_AND_DRINKS))).await;
    let long = format!("a cat {}{} and tea", "語".repeat(2000), " ".repeat(3000));
    assert_eq!(ctx.memory().add_all(["has a cat", &long, "likes tea"]).await?, 3);
    assert_eq!(found(&ctx, "pet", 9).await?, ["has a cat", &long]);
    assert_eq!(found(&ctx, "drink", 9).await?, ["likes tea", &long]);
    Ok(())
}

async fn notices_vectors_of_another_embedder(backend: &Backend) -> Result<()> {
    Shop::new(backend, Way::Agent).context().await.memory().add("likes tea").await?;
    let first = embedding_with(backend, Topics::new("a", PETS_AND_DRINKS)).await;
    first.memory().add("has a cat").await?;
    assert_eq!(first.memory().search("pet", 9).await?.not_compared(), 1);

    // Compared with the first embedder's vectors, a drink would be a cat.
    let swapped = Topics::new("b", &[&["tea", "drink"], &["cat", "pet"]]);
    let longer = Topics::new("b", &[&["cat", "pet"], &["tea", "drink"], &["car"]]);
    for embedder in [swapped, longer] {
        let ctx = embedding_with(backend, embedder).await;
        let recalled = ctx.memory().search("drink", 9).await?;
        assert_eq!((recalled.len(), recalled.not_compared()), (0, 2));
        assert_eq!(found(&ctx, "cat", 9).await?, ["has a cat"], "keywords still work");

        assert_eq!([ctx.memory().reembed().await?, ctx.memory().reembed().await?], [2, 0]);
        let recalled = ctx.memory().search("drink", 9).await?;
        assert_eq!(
            (&*recalled[0].text, recalled.len(), recalled.not_compared()),
            ("likes tea", 1, 0)
        );
    }
    Ok(())
}

async fn refuses_unusable_vectors(backend: &Backend) -> Result<()> {
    struct Giving(Vec<Vec<f32>>);
    impl Embedder for Giving {
        fn id(&self) -> &str {
            "broken"
        }

        fn embed<'a>(&'a self, _: &'a [&'a str]) -> BoxFuture<'a, Result<Vec<Vec<f32>>>> {
            Box::pin(async { Ok(self.0.clone()) })
        }
    }
    for vectors in [vec![], vec![vec![]], vec![vec![f32::NAN]], vec![vec![1.0]; 2]] {
        let ctx = embedding_with(backend, Giving(vectors)).await;
        let error = ctx.memory().add("likes tea").await.unwrap_err();
        assert!(error.message().contains("`broken`"), "{error}");
        assert_eq!(ctx.memory().list().await?, []);
    }
    let extreme = embedding_with(backend, Giving(vec![vec![f32::MAX, 1e-3, 0.0]])).await;
    extreme.memory().add("likes tea").await?;
    assert_eq!(found(&extreme, "anything", 9).await?, ["likes tea"]);
    Ok(())
}

async fn adding_a_session_twice_makes_no_duplicates(shop: &Shop<'_>) -> Result<()> {
    shop.run("I live in Oslo").await?;
    let ctx = shop.context().await;
    assert_eq!([ctx.memory().add_session().await?, ctx.memory().add_session().await?], [2, 0]);

    let keep = hook::on_async(|ctx: Context<Desk>, event: RunEnd| async move {
        ctx.memory().add_session().await?;
        Ok(event)
    });
    shop.run_with("I like tea", |call| call.hook(keep)).await?;
    let texts: Vec<_> = ctx.memory().list().await?.into_iter().map(|memory| memory.text).collect();
    assert_eq!(texts, ["user: I live in Oslo", "assistant: Noted.", "user: I like tea"]);

    let unbound = Context::new(()).memory().add_session().await.unwrap_err();
    assert!(unbound.message().contains("add_history"), "{unbound}");
    Ok(())
}

#[tokio::test]
async fn the_librarys_own_prompts_are_not_remembered_as_the_users() -> Result<()> {
    let ctx = Context::new(()).with_model(ScriptedModel::new().text("Hm").text("Two").text("2"));
    let pass_on = hook::on(|ctx: &Context, _: &mut AfterModel| {
        if ctx.run().steps() == 1 {
            ctx.run().transfer_to("next");
        }
        Ok(())
    });
    let agent = |name: &str| {
        Agent::new(name).format_with(Format::parser("Use digits.", str::parse::<u8>).retries(1))
    };
    let run = agent("first").handoff(agent("next")).hook(pass_on).run(&ctx, "How many?").await?;
    assert_eq!(run.messages().by_role(Role::User).count(), 3);

    ctx.memory().add_history(run.messages()).await?;
    let texts: Vec<_> = ctx.memory().list().await?.into_iter().map(|memory| memory.text).collect();
    assert_eq!(texts, ["user: How many?", "assistant: Hm", "assistant: Two", "assistant: 2"]);
    Ok(())
}

async fn the_model_remembers_in_one_session_and_recalls_in_another(shop: &Shop<'_>) -> Result<()> {
    let turns = [
        (
            "ann",
            "s",
            r#"remember fact=likes-tea, remember fact="""#,
            "Remembered. | The fact is empty.",
        ),
        ("ann", "t", "recall query=tea", r#"["likes-tea"]"#),
        ("bob", "t", "recall query=tea", "[]"),
    ];
    for (user, id, orders, told) in turns {
        let ctx = shop.context_of(user, id).await;
        let call = shop.call(&ctx, orders).tools(tools![remember, recall]);
        assert_eq!(shop.way.finish(&ctx, call).await?.text(), told);
    }
    Ok(())
}

//! Contexts that are made from one base context.

use haversack::{Context, Pipeline, Result, Sessions, testing};

async fn sees<D>(ctx: &Context<D>) -> [bool; 3] {
    [
        ctx.state().get::<bool>("user:n").await.unwrap().is_some(),
        !ctx.memory().search("tea", 1).await.unwrap().is_empty(),
        ctx.artifacts().load("a").await.unwrap().is_some(),
    ]
}

async fn fill<D>(ctx: &Context<D>) -> Result<()> {
    ctx.state().set("user:n", true).await?;
    ctx.memory().add("tea").await?;
    ctx.artifacts().save("a", "text/plain", "a").await.map(drop)
}

#[tokio::test]
async fn other_deps_start_empty_without_a_session() -> Result<()> {
    let base = Context::new("nobody");
    let ann = base.with_deps("ann");
    fill(&ann).await?;
    for other in [base.with_deps("bob"), ann.with_deps("bob"), base] {
        assert_eq!(sees(&other).await, [false; 3]);
    }
    assert_eq!(sees(&ann.without_deps()).await, [true; 3]);
    Ok(())
}

#[tokio::test]
async fn a_session_a_run_and_a_pipeline_share() -> Result<()> {
    let bound = Context::new(()).with_session(Sessions::in_memory(), "app", "ann", "s");
    for ctx in [bound, testing::context(())] {
        fill(&ctx).await?;
        assert_eq!(sees(&ctx.with_deps(1)).await, [true; 3]);
    }
    let first = Pipeline::from_fn(async |ctx: Context| fill(&ctx.with_deps(1)).await);
    let second = Pipeline::from_fn(async |ctx: Context| Ok(sees(&ctx).await));
    assert_eq!(*first.then(second).run(&Context::new(())).await?.deps, [true; 3]);
    Ok(())
}

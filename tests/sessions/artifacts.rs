//! `ctx.artifacts()` and its ready tools.

use haversack::ready::{list_artifacts, load_artifact};
use haversack::store::ArtifactInfo;
use haversack::{ErrorKind, Limits, Media, Message, Result, tools};
use haversack_testkit::backend::Backend;
use serde_json::{Value, json};

use crate::shop::{Shop, Way};

haversack_testkit::test_on!([memory, sqlite, postgres]: [
    keeps_versions_for_the_session_or_the_user,
    a_name_is_only_a_name,
    refuses_what_is_too_large,
] each_way: [
    the_model_lists_and_loads_them,
]);

fn described(infos: Vec<ArtifactInfo>) -> Vec<String> {
    infos.iter().map(|info| format!("{} v{}", info.name, info.version)).collect()
}

async fn keeps_versions_for_the_session_or_the_user(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Agent);
    let ctx = shop.context().await;
    let files = ctx.artifacts();
    assert_eq!(files.save("cv", "text/plain", "draft").await?, 1);
    assert_eq!(files.save("cv", "application/pdf", vec![0, 255]).await?, 2);
    assert_eq!(files.save("user:cv", "text/plain", "shared").await?, 1);

    let latest = files.load("cv").await?.unwrap();
    assert_eq!((&*latest.info.mime_type, &latest.bytes[..]), ("application/pdf", &[0, 255][..]));
    assert_eq!(files.load_version("cv", 1).await?.unwrap().text(), Some("draft"));
    for missing in [0, 3, u64::MAX] {
        assert_eq!(files.load_version("cv", missing).await?, None);
    }
    assert_eq!(described(files.list().await?), ["cv v2", "user:cv v1"]);
    assert_eq!(described(files.versions("cv").await?), ["cv v1", "cv v2"]);
    assert_eq!(described(files.versions("user:cv").await?), ["user:cv v1"]);

    let later = shop.context_of("ann", "t").await;
    assert_eq!(described(later.artifacts().list().await?), ["user:cv v1"]);
    assert_eq!(later.artifacts().load("user:cv").await?.unwrap().info.name, "user:cv");
    assert_eq!([files.delete("cv").await?, files.delete("cv").await?], [true, false]);
    assert_eq!(described(files.list().await?), ["user:cv v1"]);
    Ok(())
}

async fn a_name_is_only_a_name(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Agent);
    let ctx = shop.context().await;
    let neighbour = shop.context_of("ann", "s/a").await;
    let names = ["x", "../x", "./x", "/x", "a/b", "a", "b", "a\\b", "app:x", "user:user:x", "x\0"];
    for name in names {
        assert_eq!(ctx.artifacts().save(name, "text/plain", name).await?, 1, "{name}");
    }
    assert_eq!(neighbour.artifacts().load("b").await?, None);
    assert_eq!(described(neighbour.artifacts().list().await?), ["user:user:x v1"]);
    for name in names {
        assert_eq!(ctx.artifacts().load(name).await?.unwrap().text(), Some(name));
        assert!(ctx.artifacts().delete(name).await?);
    }
    for name in ["", "user:"] {
        let error = ctx.artifacts().save(name, "text/plain", "a").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
    }
    Ok(())
}

async fn refuses_what_is_too_large(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Agent);
    let mut limits = Limits::default();
    limits.artifact_bytes = 3;
    let ctx = shop.context().await.with_model(shop.model.model().limits(limits));
    ctx.artifacts().save("a", "text/plain", "abc").await?;
    let error = ctx.artifacts().save("a", "text/plain", "abcd").await.unwrap_err();
    assert!(error.message().contains("artifact_bytes"), "{error}");
    assert_eq!(described(ctx.artifacts().list().await?), ["a v1"]);
    Ok(())
}

async fn the_model_lists_and_loads_them(shop: &Shop<'_>) -> Result<()> {
    const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";
    let ctx = shop.context().await;
    ctx.artifacts().save("notes", "text/plain", "old").await?;
    ctx.artifacts().save("notes", "text/plain", "new").await?;
    ctx.artifacts().save("user:face", "image/png", PNG).await?;
    ctx.artifacts().save("broken", "image/png", vec![0xfe]).await?;
    let run = async |orders: &str| {
        shop.run_with(orders, |call| call.tools(tools![list_artifacts, load_artifact])).await
    };

    let listed: Value = serde_json::from_str(run("list_artifacts").await?.text()).unwrap();
    let notes = json!({ "name": "notes", "version": 2, "mime_type": "text/plain", "bytes": 3 });
    assert_eq!((&listed[1], &listed[2]["name"]), (&notes, &json!("user:face")));
    let texts = run("load_artifact name=notes, load_artifact name=notes version=1").await?;
    assert_eq!(texts.text(), "new | old");
    assert_eq!(run("load_artifact name=../notes").await?.text(), r#"There is no file "../notes"."#);
    let far = run("load_artifact name=notes version=4294967297").await?;
    assert_eq!(far.text(), r#"There is no file "notes" in version 4294967297."#);
    assert!(run("load_artifact name=broken").await?.text().contains("Only text, PDF"));

    let shown = run("load_artifact name=user:face").await?;
    let result = shown.messages().iter().flat_map(Message::results).next_back().unwrap();
    assert_eq!(result.content(), &Media::new("image/png", PNG).with_name("user:face").into());
    Ok(())
}

//! Memories and their search.

use std::time::{Duration, UNIX_EPOCH};

use futures_util::future::try_join;
use haversack_wire::Result;

use super::fixture::{Fixture, texts};
use crate::store::memory::{Embedding, Memory, MemoryQuery};

fn embedded(text: &str, embedder: &str, vector: &[f32]) -> Memory {
    Memory { embedding: Some(Embedding::new(embedder, vector)), ..Memory::new(text) }
}

pub(super) async fn keeps_each_text_once(f: &Fixture<'_>) -> Result<()> {
    let session = f.session("ann", "s");
    let app = session.app();
    let user = session.user();
    let created = UNIX_EPOCH + Duration::from_millis(1_700_000_000_123);
    let first = Memory { created, ..Memory::new("tea") };
    let batch = vec![first.clone(), Memory::new("milk"), Memory::new("tea")];
    assert_eq!(f.store.add_memories(app, user, batch).await?, 2, "only new texts count");

    let with_vector = embedded("tea", "e", &[0.6, -0.8, 1e-30]);
    let never_added = embedded("sugar", "e", &[1.0]);
    f.store.set_embeddings(app, user, vec![with_vector.clone(), never_added]).await?;
    assert_eq!(f.store.add_memories(app, user, vec![Memory::new("tea")]).await?, 0);
    let listed = f.store.list_memories(app, user).await?;
    assert_eq!(texts(&listed), ["tea", "milk"], "memories are listed as they were added");
    assert_eq!(listed[0], Memory { created, ..with_vector }, "it keeps its time and last vector");

    assert!(f.store.delete_memory(app, user, &first.id).await?, "it was there");
    assert!(!f.store.delete_memory(app, user, &first.id).await?, "it is gone");
    let found = f.store.search_memories(app, user, &MemoryQuery::new("tea", 5)).await?;
    assert_eq!(found.by_keyword, [], "a deleted memory is not found");

    let forwards: Vec<_> = (0..20).map(|n| Memory::new(format!("fact {n}"))).collect();
    let backwards = forwards.iter().rev().cloned().collect();
    let add = |memories| f.store.add_memories(app, user, memories);
    let (a, b) = try_join(add(forwards), add(backwards)).await?;
    assert_eq!(a + b, 20, "two writers of the same texts add each once");
    assert_eq!(f.store.delete_memories(app, user).await?, 21);
    assert_eq!(f.store.list_memories(app, user).await?, []);
    Ok(())
}

pub(super) async fn ranks_by_keyword(f: &Fixture<'_>) -> Result<()> {
    let session = f.session("ann", "s");
    let app = session.app();
    let user = session.user();
    let all = ["green door", "Green tea, daily", "green field", "black coffee", "error E1042"];
    f.store.add_memories(app, user, all.map(Memory::new).into()).await?;
    let search = async |text: &str, limit| {
        f.store.search_memories(app, user, &MemoryQuery::new(text, limit)).await
    };

    let found = search("green TEA", 10).await?;
    assert_eq!(found.by_keyword.len(), 3, "a memory with any of the words is found");
    assert_eq!(found.by_keyword[0].text, all[1], "one with more of the words comes first");
    assert_eq!((found.by_vector, found.not_compared), (vec![], 0), "there was no vector");
    assert_eq!(
        texts(&search("green coffee", 1).await?.by_keyword),
        [all[3]],
        "rare words weigh more"
    );
    assert_eq!(texts(&search("e1042", usize::MAX).await?.by_keyword), [all[4]]);
    assert_eq!(search("green", 0).await?.by_keyword, []);
    for nothing in ["", "zebra", "*", "%", "\"", "\0", "' OR 1=1 --"] {
        assert_eq!(search(nothing, 10).await?.by_keyword, [], "{nothing:?} matches nothing");
    }
    for operators in ["NOT coffee", "-coffee", "\"coffee", "NEAR(coffee, x)", "x:coffee & !"] {
        let found = search(operators, 10).await?.by_keyword;
        assert_eq!(texts(&found), [all[3]], "{operators:?} is plain text");
    }
    Ok(())
}

pub(super) async fn compares_only_like_vectors(f: &Fixture<'_>) -> Result<()> {
    let session = f.session("ann", "s");
    let app = session.app();
    let user = session.user();
    let memories = vec![
        embedded("near", "e", &[0.8, 0.6]),
        embedded("same", "e", &[1.0, 0.0]),
        embedded("far", "e", &[0.6, 0.8]),
        embedded("opposite", "e", &[-1.0, 0.0]),
        embedded("zero", "e", &[0.0, 0.0]),
        embedded("another embedder", "other", &[1.0, 0.0]),
        embedded("another length", "e", &[1.0, 0.0, 0.0]),
        Memory::new("no vector"),
    ];
    f.store.add_memories(app, user, memories).await?;
    let search = async |embedder: &str, limit| {
        let embedding = Some(Embedding::new(embedder, [1.0, 0.0]));
        let query = MemoryQuery { embedding, ..MemoryQuery::new("opposite", limit) };
        f.store.search_memories(app, user, &query).await
    };

    let found = search("e", 10).await?;
    assert_eq!(texts(&found.by_vector), ["same", "near", "far"], "the nearest comes first");
    assert_eq!(texts(&found.by_keyword), ["opposite"]);
    assert_eq!(found.not_compared, 3, "vectors that cannot be compared are counted");
    let found = search("e", 2).await?;
    assert_eq!((texts(&found.by_vector), found.not_compared), (vec!["same", "near"], 3));
    let found = search("unknown", 10).await?;
    assert_eq!((found.by_vector, found.not_compared), (vec![], 8));
    Ok(())
}
